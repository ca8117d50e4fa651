import math
from importlib.util import find_spec
from itertools import product

import numpy as np
import public_exports
import pytest

from rlrun.errors import InputError
from rlrun.exports.loading import load_spec
from rlrun.policy.terms import observation_term
from rlrun.robots.robot import ROBOTS, load_robot
from rlrun.validation.result import result_of
from rlrun.validation.trace import Phase
from rlrun.validation.trials import Environment
from rlrun.validation.validate import validate
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers

WEAK = {  # the rules that each breaks
    "rl_sar/g1_23_locomotion": {"chatter", "speed", "joint_stop"},
    "unitree_rl_gym/g1": {"fall", "chatter"},
    "mujoco_playground/joystick": {"fall"},  # in the corners of its ranges
}
WARNED = {"rl_sar/dance_102": {"clip_pace"}, "beyondmimic/violin": {"pose_offset"}}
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
    verdict = judge(path, overrides).verdict
    assert {found.rule for found in verdict.broken} == WEAK.get(name, set())
    warned = {found.rule for found in verdict.warnings}
    assert name in WEAK or warned == WARNED.get(name, set())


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


@pytest.mark.parametrize("scale", [0.4, 1.8])
def test_a_walker_must_go_at_the_commanded_speed(starter, scale):
    assert "speed" in broken(starter("walk", commands_scale=scale))


def test_a_walker_is_asked_for_all_that_its_ranges_allow_and_no_more(starter):
    ranges = [[-0.4, 0.9], [-0.3, 0.35], [-0.7, 0.6]]
    validation = starter("walk", command_ranges=ranges)
    assert validation.passed
    told = np.vstack([run.trace.commanded_velocity for run in validation.verdict.runs])
    assert np.column_stack([told.min(0), told.max(0)]).tolist() == ranges
    assert set(product(*ranges)) <= set(map(tuple, told.tolist()))
    assert np.abs(np.diff(told, axis=0)).max(0) == pytest.approx(np.ptp(ranges, axis=1))


def test_one_fall_in_a_long_clip_fails(starter, tmp_path):
    entries = []

    @observation_term("gyro_that_fails_once")
    def gyro(step):
        entries.extend([step.index] if step.index == 3000 else [])
        return step.state.gyro * (-8 if step.index > 3000 and len(entries) == 1 else 1)

    rows = np.loadtxt(DANCE.motion.path, delimiter=",")[:1]
    np.savetxt(tmp_path / "long.csv", rows.repeat(3300, 0), delimiter=",")
    motion = {"motion_file": tmp_path / "long.csv", "motion_fps": 50, "motion_end": None}
    validation = starter("dance", **motion, **{"observations.ang_vel": "gyro_that_fails_once"})
    assert [run.trace.ending.completed for run in validation.verdict.runs] == [0, 1, 1, 1]
    assert "fall" in broken(validation)


def test_any_rule_can_be_waived_and_a_waiver_covers_only_its_rule(starter):
    slow = {"commands_scale": 0.4, "command_ranges": [[0, 0.8], [0, 0], [0, 0]]}
    assert "speed" in broken(starter("walk", waived=["fall"], **slow))
    result = result_of(starter("walk", waive={"speed": "geared down", "term_scale": None}, **slow))
    assert result["verdict"] == "pass"
    assert [(w["rule"], w["reason"]) for w in result["waived"]][:1] == [("speed", "geared down")]
    for rule, words in (("sped", "did you mean 'speed'"), ("nan", "cannot be waived")):
        with pytest.raises(InputError, match=words):
            starter("walk", waive=[rule])


def test_a_waived_fall_after_the_skill_does_not_excuse_its_errors(shared):
    path = shared / "exports/mjlab/spinkick"
    bias = [0.9 * ("elbow" in name) for name in load_spec(path).joints]
    settings = {"motion_end": 2.15, "use_encoder_bias": True, "encoder_bias": bias}
    validation = judge(path, settings | {"waive": ["hand_back"]})
    assert "joint_offset" in broken(validation) and validation.verdict.waived


def test_turning_the_wrong_way_fails_however_narrow_the_range(shared):
    path, _ = public_exports.locate(shared, "unitree_rl_lab/velocity", None)  # up to 0.2 rad/s
    assert "speed" in broken(judge(path, {"commands_scale": [1, 1, -1]}))


def test_a_nan_fails_with_the_steps_that_led_to_it(starter):
    def spoiled(step):
        return step.state.gyro * (math.nan if step.index == 40 else 1)

    observation_term("spoiled")(spoiled)
    validation = starter("walk", waived=["fall"], **{"observations.0": "spoiled"})
    assert broken(validation) == {"nan"}
    run = result_of(validation)["runs"][0]
    assert "NaN" in run["why"]
    *before, last = run["last_steps"]
    assert last["time_s"] == 0.8 and last["observation"][:3] == ["nan"] * 3
    assert len(before) == 9 and np.isfinite([step["observation"] for step in before]).all()
