from dataclasses import replace

import numpy as np
import pytest

from rlrun.exports.loading import load_spec
from rlrun.robots.robot import load_robot
from rlrun.validation import evidence
from rlrun.validation.margins import measure_margins
from rlrun.validation.result import result_of
from rlrun.validation.rollout import falling_aborts, full_rollout
from rlrun.validation.trace import SAMPLE_S
from rlrun.validation.trials import Environment, Trial
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers


def under_test(path, **overrides):
    return Environment().policy_under_test(load_spec(path, overrides))


def test_slip_is_the_speed_at_which_a_standing_foot_is_dragged():
    walker = under_test(load_robot("g1_23").starter("walk"))
    trace = full_rollout(walker, Trial(1, schedule=((2, (0, 0, 0)),)))
    assert evidence.foot_slip(walker, trace)["left"]["mean_speed"] < 0.02
    feet = trace.feet.copy()
    feet[:, 0, 0] += 0.5 * SAMPLE_S * np.arange(len(feet))
    slip = evidence.foot_slip(walker, replace(trace, feet=feet))
    assert slip["left"]["mean_speed"] == pytest.approx(0.5, abs=0.02)
    assert slip["left"]["spans_s"] and not slip["right"]["spans_s"]


def test_contacts_are_listed_with_their_times(starter):
    assert result_of(starter("dance"))["contacts"] == []
    pose = load_spec(load_robot("g1_23").starter("walk")).default_pos.copy()
    pose[[14, 19]] = -0.1, 0.1  # both shoulders roll inwards
    touches = result_of(starter("walk", default_dof_pos=pose))["contacts"]
    assert touches[0]["kind"] == "self" and touches[0]["spans_s"][0][0] < 1
    assert any("arm" in part for part in touches[0]["parts"])
    limp = result_of(starter("walk", rl_kp=1.0))["contacts"]
    assert "ground" in {touch["kind"] for touch in limp}


def test_joint_figures_and_the_baseline(starter):
    upper = [100.0] * 22 + [-50.0]
    result = result_of(starter("dance", clip_actions_lower=-100.0, clip_actions_upper=upper))
    wrist, knee = (result["joints"][f"right_{name}_joint"] for name in ("wrist_roll", "knee"))
    assert (wrist["action_clip_rate"], knee["action_clip_rate"]) == (1, 0)
    assert wrist["saturation_rate"] > 0.5 and wrist["limit_hit_rate"] > 0.5
    assert 2 < knee["rms_torque"] < 30
    assert result["zero_action"]["ending"] == "fell"
    assert result["hand_overs"][0]["joint"] == "right_wrist_roll_joint"


def test_a_margin_lies_between_a_run_that_ends_well_and_one_that_does_not():
    dance = under_test(load_robot("g1_23").starter("dance"), motion_end=1.5)
    margins = measure_margins(dance, Validator(Workers(1)))
    limit = margins["limits"]["push_backward"]
    assert limit["fails"] == limit["survives"] + 0.25
    when = margins["push_at_s"]
    for kick, stays_up in ((limit["survives"], True), (limit["fails"], False)):
        assert full_rollout(dance, Trial(1, push=(when, -kick, 0))).ending.completed == stays_up
    assert margins["aborts"] == {"tried_s": [0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4], "falls_s": []}


def test_an_abort_falls_where_a_clip_cut_there_does(shared):
    path, moments = shared / "exports/mjlab/spinkick", [0.2, 2.2, 4.4]
    cut = [
        t
        for t in moments
        if not full_rollout(under_test(path, motion_end=t), Trial(1)).ending.completed
    ]
    assert falling_aborts(under_test(path), Trial(1), moments) == cut == [2.2]
