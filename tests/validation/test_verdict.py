import math
from importlib.util import find_spec

import numpy as np
import public_exports
import pytest

from rlrun.exports.loading import load_spec
from rlrun.policy.terms import observation_term
from rlrun.robots.robot import ROBOTS, load_robot
from rlrun.validation.result import result_of
from rlrun.validation.trace import Phase
from rlrun.validation.trials import Environment
from rlrun.validation.validate import validate
from rlrun.validation.verdict import Validator, static_findings
from rlrun.validation.workers import Workers

WEAK = {  # the rules that each breaks, and those that warn of it
    "rl_sar/g1_23_locomotion": ({"chatter", "speed", "joint_stop"}, set()),
    "unitree_rl_gym/g1": ({"fall", "chatter"}, set()),
    "mujoco_playground/joystick": (set(), {"drift", "off_axis"}),
}
DANCE = load_spec(load_robot("g1_23").starter("dance"))


def judge(path, overrides=None):
    return validate(path, overrides or {}, Environment(), Validator(Workers(1)), search=False)


def broken(validation):
    return {found.rule for found in validation.verdict.broken}


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("skill", ["walk", "dance"])
def test_the_bundled_skills_pass(robot, skill):
    verdict = judge(load_robot(robot).starter(skill)).verdict
    assert (verdict.broken, verdict.warnings) == ([], [])


@pytest.mark.parametrize("name", public_exports.NAMES)
def test_each_public_export_gets_its_known_verdict(name, shared, tmp_path):
    if public_exports.needs_torch(shared, name):
        pytest.importorskip("torch")
    path, overrides = public_exports.locate(shared, name, tmp_path)
    validation = judge(path, overrides | ({"motion_end": 8.0} if "danc" in name else {}))
    if name in WEAK:
        warned = {found.rule for found in validation.verdict.warnings}
        assert (broken(validation), warned) == WEAK[name]
    else:
        assert not validation.verdict.broken


def test_every_planted_mistake_fails(planted):
    runnable = {
        n: p for n, (p, kind) in planted.items() if kind != "encoder_bias" or find_spec("torch")
    }
    assert len(runnable) >= 23
    judged = {name: judge(path) for name, path in runnable.items()}
    assert [name for name, validation in judged.items() if validation.passed] == []
    # One that does not load must be refused for its mistake, and not for anything else.
    refused = {name: each.error.kind for name, each in judged.items() if each.error}
    assert refused == {name: planted[name][1] for name in refused}


def test_a_skill_is_played_whole_between_two_hand_overs_at_several_headings(starter):
    runs = starter("dance").verdict.runs
    for run in runs:
        assert list(dict.fromkeys(run.trace.phase)) == list(Phase)
        assert list(run.trace.motion_row[run.trace.active]) == list(range(150))
    assert len({round(run.trace.root_quat[0, 3], 1) for run in runs}) > 2
    assert {run.trial.disturbances.delay > 0 for run in runs} == {False, True}


def test_the_result_is_the_same_for_any_number_of_jobs(starter):
    assert result_of(starter("dance", jobs=1)) == result_of(starter("dance", jobs=3))


def test_staying_up_is_not_enough(starter):
    bias = [0.6 * ("elbow" in name) for name in DANCE.joints]
    validation = starter("dance", encoder_bias=bias, use_encoder_bias=True)
    assert all(run.trace.ending.completed for run in validation.verdict.runs)
    assert "joint_offset" in broken(validation)


def test_a_tight_clip_fails_only_if_it_acts(starter):
    assert starter("dance", clip_actions_lower=-4.0, clip_actions_upper=4.0).passed
    validation = starter("dance", clip_actions_lower=-4.0, clip_actions_upper=[4.0] * 22 + [-0.2])
    assert broken(validation) == {"tight_clip"}


@pytest.mark.parametrize("scale", [0.4, 1.8])
def test_a_walker_must_go_at_the_commanded_speed(starter, scale):
    assert "speed" in broken(starter("walk", commands_scale=scale))


def test_a_walker_is_asked_only_for_what_its_ranges_allow(starter):
    validation = starter("walk", command_ranges=[[0, 0.6], [0, 0], [0, 0]])
    assert validation.passed
    assert {tuple(row["command"]) for row in result_of(validation)["velocity"]} == {
        (vx, 0, 0) for vx in (0, 0.3, 0.5, 0.6)
    }


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ({"default_dof_pos.0": 0.2}, "pose_symmetry"),
        ({"default_dof_pos": 0.0}, "straight_knees"),
        ({"action_offset": 0.0}, "action_offset"),
        ({"rl_kp.3": 50}, "gain_symmetry"),
        ({"rl_kd": 0.2}, "damping_ratio"),
        ({"rl_kp.13": 0, "rl_kp.18": 0}, "limp_joint"),
        ({"action_scale.3": 0.5}, "scale_symmetry"),
        ({"action_scale": DANCE.per_joint("action_scale") * 1.5}, "scale_to_torque"),
        ({"decimation": 2}, "period"),
        ({"motion_quaternion": "wxyz"}, "clip_feet"),
        ({"default_dof_pos.3": 1.2, "default_dof_pos.9": 1.2}, "flat_feet"),
        ({"motion_joint_order": "isaac_lab"}, "clip_order"),
    ],
)
def test_conventions(overrides, rule):
    spec = load_spec(load_robot("g1_23").starter("dance"), overrides)
    assert rule in {found.rule for found in static_findings(spec)}


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ({"dof_vel_scale": 0.05}, "trained_scales"),
        ({"observations.1": "ang_vel", "observations.2": DANCE.terms[1].name}, "trained_terms"),
        ({"motion_fps": 25}, "clip_rate"),
        ({"decimation": 8}, "clip_rate"),
        ({"motion_joint_order": "sdk"}, "trained_clip"),
        ({"default_dof_pos": 0.6}, "trained_pose"),
    ],
)
def test_what_a_network_remembers_of_training(shared, overrides, rule):
    spec = load_spec(shared / "exports/beyondmimic/jump", overrides)
    assert rule in {found.rule for found in static_findings(spec)}


def test_a_motion_file_is_held_against_its_rate_and_training(shared, tmp_path):
    path = shared / "exports/unitree_rl_mjlab/g1_23dof_swallow_balance"

    def rules(**overrides):
        return {found.rule for found in static_findings(load_spec(path, overrides))}

    assert rules(motion_fps=100) == {"clip_rate"}
    clip = dict(np.load(next(path.rglob("swallow*.npz"))))
    np.savez(tmp_path / "fast.npz", **clip | {"fps": [100], "joint_vel": 2 * clip["joint_vel"]})
    assert rules(motion_file=tmp_path / "fast.npz") == {"trained_rate"}


def test_a_walker_s_arms_are_judged_by_its_files():
    elbows = [0.9 * ("elbow" in name) for name in DANCE.joints]
    for overrides, rule in (
        ({"encoder_bias": elbows, "use_encoder_bias": True}, "large_bias"),
        ({"default_dof_pos": DANCE.default_pos - elbows}, "arm_pose"),
    ):
        spec = load_spec(load_robot("g1_23").starter("walk"), overrides)
        assert [found.rule for found in static_findings(spec)] == [rule]


def test_a_waiver_is_shown_and_covers_only_its_rule(starter):
    assert broken(starter("dance", decimation=2, waived=["pose_symmetry"])) == {"period"}
    result = result_of(starter("dance", decimation=2, waived=["period"]))
    assert (result["verdict"], result["waived"][0]["rule"]) == ("pass", "period")


def test_a_nan_fails_with_the_steps_that_led_to_it(starter):
    def spoiled(step):
        return step.state.gyro * (math.nan if step.index == 40 else 1)

    observation_term("spoiled")(spoiled)
    run = result_of(starter("walk", **{"observations.0": "spoiled"}))["runs"][0]
    assert "NaN" in run["why"]
    *before, last = run["last_steps"]
    assert last["time_s"] == 0.8 and last["observation"][:3] == ["nan"] * 3
    assert len(before) == 9 and np.isfinite([step["observation"] for step in before]).all()
