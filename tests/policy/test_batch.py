"""A batch of robots against as many single ones, on descriptions that have no network."""

import numpy as np
import pytest

import rlrun
from rlrun.exports.formats import read_export
from rlrun.exports.resolve import describe_policy
from rlrun.policy.pipeline import Pipeline
from rlrun.policy.terms import BODY_TERMS, FIXED_TERMS, TERMS
from rlrun.robots.robot import load_robot

ENVS, STEPS = 5, 30
PARAMS = {
    "lin_vel": {"point": [0.1, 0.02, -0.08]},
    "constant": {"values": [0.1, -0.2], "size": 2},
    "encoded": {"encoder": "any", "size": 3},
    "named_command": {"name": "reach"},
    "gait_phase": {"period": 0.7, "start": 2, "times": "reach", "still_below": 0.9},
    "feet_phase": {"period": 0.7, "start": 1, "still_below": 0.7},
}
SETTINGS = {
    "model_name": "not trained yet.onnx",
    "motion_start": 5.0,
    "motion_end": 5.3,  # shorter than the run, which then holds its last row
    "num_observations": None,
    "lin_vel_scale": 2.0,
    "commands_scale": [2.0, 2.0, 0.25],
    "command_ranges": [[-0.5, 1], [-0.5, 0.5], [-1, 1]],
    "named_commands": {"reach": {"default": [0, 0.1], "low": -0.5, "high": [0.5, 0.7]}},
    "clip_obs": 2.5,
    "clip_actions_lower": -1.5,
    "clip_actions_upper": 1.5,
    "clip_targets_lower": -0.7,
    "clip_targets_upper": 0.9,
}


def described(terms, **settings):
    observations = [{"term": name, "params": PARAMS.get(name, {})} for name in terms]
    raw = read_export(load_robot("g1_29").starter("dance"))
    raw = raw.overridden(SETTINGS | {"observations": observations} | settings)
    return describe_policy(raw, raw.settings())


def random_state(random, joints):
    q, dq, quat, gyro, lin_vel, torso_pos = (
        random.normal(size=(ENVS, width)) for width in (joints, joints, 4, 3, 3, 3)
    )
    quat /= np.linalg.norm(quat, axis=1, keepdims=True)
    return rlrun.RobotState(q, dq, quat, gyro, lin_vel, torso_pos)


def one_of(state, env):
    fields = ("q", "dq", "quat", "gyro", "lin_vel", "torso_pos")
    return rlrun.RobotState(*(getattr(state, field)[env] for field in fields))


def compare(io, robot):
    random = np.random.default_rng(0)
    batch, singles = Pipeline(io, robot, ENVS), [Pipeline(io, robot) for _ in range(ENVS)]
    seen = []
    for step in range(STEPS):
        state = random_state(random, robot.joints)
        entering = (random.random(ENVS) < 0.1) | (step == 0)
        velocity, reach = random.normal(0, 0.6, (3, ENVS)), random.normal(size=(2, ENVS))
        action = random.normal(size=(ENVS, len(io.driven))).astype(np.float32)
        batch.restart(state, entering)
        observation = batch.observe(state, tuple(velocity), {"reach": tuple(reach)})
        targets = batch.act(action)
        seen.append(observation.copy())
        for env, single in enumerate(singles):
            if entering[env]:
                single.restart(one_of(state, env))
            commands = {"reach": reach[:, env].tolist()}
            own = single.observe(one_of(state, env), velocity[:, env].tolist(), commands)
            np.testing.assert_allclose(observation[env], own, atol=1e-6)
            np.testing.assert_allclose(targets[env], single.act(action[env]), atol=1e-12)
    varies = np.ptp(seen, axis=(0, 1)).max() > 0.001
    assert varies == any(term.name not in FIXED_TERMS for term in io.terms)
    assert len(set(batch.index)) > 2


@pytest.mark.parametrize("term", TERMS)
def test_every_term_on_a_batch_equals_single_runs(term):
    compare(described([term]), load_robot("g1_29"))


@pytest.mark.parametrize("fill", ["zeros", "first", "previous"])
@pytest.mark.parametrize(("robot", "anchor"), [("g1_29", "pelvis"), ("g1_23", "torso_link")])
def test_each_robot_has_its_own_history(fill, robot, anchor):
    history = {"observations_history": [3, 1, 0], "observations_history_priority": "time"}
    io = described(TERMS, **history, observations_history_fill=fill, anchor_body=anchor)
    compare(io, load_robot(robot))


@pytest.mark.parametrize("frame", ["robot", "heading", "motion_heading"])
def test_steps_ahead_on_a_batch(frame):
    ahead = {"ahead": [0, 3, 20], "history": [1, 0]}
    terms = [{"term": name, "params": {"body": "pelvis"}, **ahead} for name in BODY_TERMS]
    terms.append({"term": "whole_body_tracking/motion_joint_vel", "ahead": 2})
    for steps in (2, [1, 4]):
        anchor = "whole_body_tracking/motion_anchor_ori_b"
        terms.append({"term": anchor, "params": {"frame": frame}, "ahead": steps})
    io = described([], observations=terms, observations_history_priority="time")
    compare(io, load_robot("g1_29"))


@pytest.mark.parametrize("base", ["default", "reference", "present"])
@pytest.mark.parametrize("robot", ["g1_29", "g1_23"])
def test_every_kind_of_target_on_a_batch(base, robot):
    reach = SETTINGS["named_commands"]["reach"] | {"from_default": True}
    reach["joints"] = ["left_elbow_joint", "left_wrist_yaw_joint"]
    settings = {"action_relative_to": base, "action_filter": 0.4, "clip_last_action": False}
    compare(described(["actions"], named_commands={"reach": reach}, **settings), load_robot(robot))


def test_the_filter_starts_from_the_joints_angles():
    robot = load_robot("g1_29")
    unclipped = dict.fromkeys(("clip_targets_lower", "clip_targets_upper"))
    pipeline = Pipeline(described(["actions"], action_filter=0.25, **unclipped), robot)
    state = one_of(random_state(np.random.default_rng(0), 29), 0)
    for _ in range(2):
        pipeline.restart(state)
        for step in range(1, 4):
            pipeline.observe(state)
            expected = robot.default_dof_pos + 0.75**step * (state.q - robot.default_dof_pos)
            assert pipeline.act(np.zeros(29)) == pytest.approx(expected)


def test_a_users_term_runs_on_a_batch_only_if_it_says_so():
    def travelled(step):
        step.memory["sum"] = step.memory.get("sum", 0.0) + step.ops.columns(step.state.gyro)[0]
        return step.ops.sin(step.memory["sum"]), 1.0

    rlrun.observation_term("travelled")(travelled)
    with pytest.raises(rlrun.InputError, match=r"(?s)term travelled.*batched=True"):
        Pipeline(described(["travelled"]), load_robot("g1_29"), ENVS)
    rlrun.observation_term("travelled", batched=True)(travelled)
    compare(described(["travelled"]), load_robot("g1_29"))
