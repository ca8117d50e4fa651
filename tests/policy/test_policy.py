"""`rlrun.Policy` as a user's program calls it."""

import copy
import dataclasses
import shutil

import made_exports as made
import mujoco
import numpy as np
import pytest
from driving import upright

import rlrun
from rlrun.exports.write import native_files
from rlrun.robots.robot import load_robot

ROBOT = load_robot("g1_23")
WALK = ROBOT.starter("walk")
ANCHOR_POSITION = "whole_body_tracking/motion_anchor_pos_b"


def observing(folder, width, *terms, **settings):
    return rlrun.load_policy(made.rl_sar(folder, width, observations=list(terms), **settings))


@pytest.mark.parametrize(
    ("flaw", "velocity", "words"),
    [
        ({"quat": np.zeros(4)}, (0, 0, 0), "length of 0"),
        ({"quat": np.array([1.2, 0, 0, 0])}, (0, 0, 0), "length of 1.2"),
        ({"quat": np.array([1.0, 0, 0])}, (0, 0, 0), r"shape \(3,\)"),
        ({"q": np.zeros(29)}, (0, 0, 0), r"shape \(29,\)"),
        ({"q": np.zeros((1, 23))}, (0, 0, 0), r"shape \(1, 23\)"),
        ({"q": ["bent"] * 23}, (0, 0, 0), "bent"),
        ({"dq": np.r_[0, 0, np.inf, np.zeros(20)]}, (0, 0, 0), "inf at index 2"),
        ({"gyro": [0, np.nan, 0]}, (0, 0, 0), "nan at index 1"),
        ({}, (np.nan, 0, 0), "velocity"),
        ({}, (1, 0), "velocity"),
        ({}, "fast", "velocity"),
        ({}, None, "velocity"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_policy_unharmed(flaw, velocity, words):
    harmed, spared = rlrun.load_policy(WALK), rlrun.load_policy(WALK)
    for _ in range(3):
        with pytest.raises(rlrun.InputError, match=words):
            harmed.step(upright(ROBOT, **flaw), velocity)
        commands = [policy.step(upright(ROBOT), [0.5, 0, 0]).values for policy in (harmed, spared)]
        np.testing.assert_array_equal(*commands)


def test_named_commands_have_defaults_and_others_are_refused_by_name(tmp_path):
    named = {"height": {"default": 0.75, "low": 0.4, "high": 0.8}}
    term = {"term": "named_command", "params": {"name": "height"}}
    policy = observing(tmp_path, 1, term, named_commands=named)
    for given, observed in (({"height": 0.6}, 0.6), ({}, 0.75), ({"height": [0.1]}, 0.1)):
        policy.step(upright(ROBOT), **given)
        assert policy.observation == pytest.approx([observed])
    with pytest.raises(rlrun.Refused, match="arms refused: walk takes only height"):
        policy.step(upright(ROBOT), arms=[0] * 10)
    with pytest.raises(rlrun.InputError, match="one finite number"):
        policy.step(upright(ROBOT), height=[0.5, 0.6])


def forward_speed(step):
    return step.velocity[0]


@pytest.mark.parametrize(
    ("term", "needs"),
    [
        (lambda step: [forward_speed(step)], {"velocity"}),
        (lambda step: [step.velocity[0] if step.index > 9 else 0], {"velocity"}),
        (lambda step: [step.state.lin_vel[0]], {"lin_vel"}),
        (lambda step: [step.index], set()),
    ],
)
def test_what_a_users_term_reads_is_found_at_load(tmp_path, term, needs):
    rlrun.observation_term("mine")(term)
    assert observing(tmp_path, 1, "mine").spec.needs == needs


def test_a_users_term_may_copy_the_state_and_do_without_an_estimate(tmp_path):
    @rlrun.observation_term("mine")
    def mine(step):
        step.memory["before"] = copy.deepcopy(dataclasses.replace(step.state))
        return [7 if step.state.lin_vel is None else step.state.lin_vel[0]]

    policy = observing(tmp_path, 1, "mine")
    policy.step(rlrun.RobotState(ROBOT.default_dof_pos, np.zeros(23), [1, 0, 0, 0], [0, 0, 0]))
    assert policy.observation == [7]


def test_a_misspelt_need_and_a_built_in_name_are_refused():
    with pytest.raises(rlrun.InputError, match="velocty"):
        rlrun.observation_term("mine", needs=["velocty"])
    with pytest.raises(rlrun.InputError, match="built-in"):
        rlrun.observation_term("ang_vel")


def test_an_encoder_bias_shifts_absolute_angles_as_it_does_relative_ones(tmp_path):
    bias = {"use_encoder_bias": True, "encoder_bias": made.by_slot(made.SLOTS, 0.1)}
    policy = observing(tmp_path, 46, "dof_pos", "dof_pos_absolute", **bias)
    policy.step(upright(ROBOT, q=np.zeros(23)))
    relative, absolute = np.split(policy.observation, 2)
    np.testing.assert_allclose(absolute, bias["encoder_bias"], atol=1e-6)
    np.testing.assert_allclose(absolute - relative, made.by_slot(made.SLOTS, 0), atol=1e-6)


@pytest.mark.parametrize("anchor", ["pelvis", "torso_link"])
def test_a_robot_that_follows_its_motion_exactly_has_no_position_error(tmp_path, anchor):
    robot, rows = load_robot("g1_29"), 40
    turn = np.linspace(0, 0.4, rows)[:, None]
    qpos = np.hstack([turn * [1, 0.5, 0] + [0, 0, 0.7], np.cos(turn), np.sin(turn) * [0, 1, 0]])
    qpos = np.hstack([qpos, robot.default_dof_pos + turn])
    np.savetxt(tmp_path / "lean.csv", qpos[:, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]], delimiter=",")
    settings = {"motion_file": tmp_path / "lean.csv", "motion_fps": 50, "anchor_body": anchor}
    settings |= {"observations": [ANCHOR_POSITION], "num_observations": None}
    settings |= {
        "motion_sampling": "linear",
        "model_name": made.network(tmp_path / "n.onnx", 3, 29),
    }
    policy = rlrun.load_policy(robot.starter("dance"), overrides=settings)
    model = mujoco.MjModel.from_xml_path(str(robot.model_path))
    data = mujoco.MjData(model)
    for row in qpos:
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        torso = data.body("torso_link").xpos.copy()
        policy.step(upright(robot, q=row[7:], quat=row[3:7], torso_pos=torso))
        np.testing.assert_allclose(policy.observation, 0, atol=1e-5)


def test_files_that_change_after_loading_change_nothing(tmp_path):
    folder = shutil.copytree(ROBOT.starter("dance"), tmp_path / "dance")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    first = rlrun.load_policy(folder)
    shutil.copy(WALK / "policy.onnx", folder)
    (folder / "motion.csv").unlink()
    second = rlrun.Policy(first.spec, ROBOT)
    np.testing.assert_array_equal(*(p.step(upright(ROBOT)).values for p in (first, second)))
    files = native_files(first.spec)
    assert all(files[name] == before[name] for name in ("policy.onnx", "motion.csv"))
