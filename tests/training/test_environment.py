"""Training's robots, terms and networks, against the deployment's code and the real simulator."""

from dataclasses import fields, replace
from pathlib import Path

import mujoco
import numpy as np
import public_exports
import pytest
from made_exports import G1_29

pytest.importorskip("rsl_rl")

import torch

import rlrun
from rlrun.exports.loading import load_spec
from rlrun.policy.pipeline import Pipeline
from rlrun.policy.policy import Policy
from rlrun.robots.robot import load_robot
from rlrun.robots.state import RobotState
from rlrun.sim_bridge.scene import load_scene
from rlrun.training import jobs, tracking
from rlrun.training.learner import Learner, Peers
from rlrun.training.mlp import read_mlp
from rlrun.training.physics import Robots
from rlrun.training.settings import LearnerSettings
from rlrun.training.tracking import TRACKING, Tracking
from rlrun.training.walking import WALKING, Walking
from rlrun.validation.rollout import no_mujoco_warnings

torch.set_num_threads(1)
DANCE = load_spec(G1_29.starter("dance"))
SMALL = LearnerSettings(robots=16, steps=4, critic_first=0, minibatches=1, averaged=1)


def run_layers(mlp, observation):
    values = torch.tensor(observation * mlp.scale + mlp.shift)
    for weight, bias in mlp.layers[:-1]:
        values = getattr(torch.nn.functional, mlp.activation)(
            values @ torch.tensor(weight.T) + torch.tensor(bias)
        )
    weight, bias = mlp.layers[-1]
    direct = observation @ mlp.feed_forward[0].T + mlp.feed_forward[1] if mlp.feed_forward else 0
    return values.numpy() @ weight.T + bias + direct


def one_of(state, row):
    readings = (getattr(state, field.name) for field in fields(state)[:6])
    return RobotState(*(None if values is None else values[row].copy() for values in readings))


@pytest.mark.parametrize("name", ["g1_29", "g1_23"])
@pytest.mark.parametrize("walks", [False, True])
def test_the_written_export_commands_what_training_did_step_by_step(
    name, walks, tmp_path, monkeypatch
):
    robot = load_robot(name)
    job = jobs.walker(tmp_path, robot)
    if not walks:
        job = jobs.continued(tmp_path, load_spec(robot.starter("dance")))
    spec = job.trained()
    monkeypatch.setattr(tracking, "FROM_THE_START", 1)
    env = (Walking if walks else Tracking)(spec, robot, WALKING if walks else TRACKING, 16, 1, 0)
    mlp = read_mlp(spec.network)
    learner = Learner(env, mlp, SMALL, "cpu", Peers())
    for _ in range(3):
        learner.iterate()
    network = mlp.with_layers(learner.layers())
    assert network != job.files[jobs.NETWORK]
    for file, data in {**job.files, jobs.NETWORK: network}.items():
        (tmp_path / file).write_bytes(data)
    deployed = rlrun.load_policy(tmp_path)

    env.difficulty = 1
    env.reset(np.arange(16))
    state = env.sense()
    monkeypatch.setattr(env, "sense", lambda: state)
    deployed.reset(RobotState(spec.default_pos, np.zeros(robot.joints), *heading_of(spec)))
    for step in range(40):
        learner._observe()
        with torch.no_grad():
            learnt = learner.actor(learner._inputs)
        commands = {key: [part[3] for part in value] for key, value in env.commands.items()}
        velocity = env.asked[3] if walks else (0, 0, 0)
        deployed.advance(one_of(state, 3), tuple(velocity), commands)
        learner._step(learnt)
        assert env.age[3] == step + 1
        assert deployed.command.q == pytest.approx(env.pipeline.targets[3], abs=2e-4)
        state = type(env).sense(env)


def heading_of(spec):
    return spec.motion.root_quat[0] if spec.motion else np.eye(4)[0], np.zeros(3)


def standing(count, lift=0.0):
    gains = Pipeline(DANCE, G1_29).command
    robots = Robots(G1_29, gains, 0.02, count, 1)
    qpos = np.tile([0, 0, 0.757 + lift, 1, 0, 0, 0, *gains.q], (count, 1))
    return robots, qpos, gains


@pytest.mark.parametrize("delay", [0, 0.0125, 0.04])
def test_the_lean_model_moves_as_the_real_simulators_does(delay):
    robots, qpos, gains = standing(1)
    robots.delay[:] = delay
    robots.place(np.arange(1), qpos, np.zeros((1, 35)))
    model = load_scene(G1_29).model
    data = mujoco.MjData(model)
    model.actuator_biasprm[:, 1:3] = -np.column_stack([gains.kp, gains.kd])
    data.qpos[:] = qpos[0]
    phases = np.random.default_rng(0).uniform(0, 6, 29)
    targets = gains.q + 0.2 * np.sin(np.arange(15)[:, None] * 0.4 + phases) * G1_29.is_arm
    late = np.vstack([np.tile(gains.q, (round(delay / 0.0025), 1)), np.repeat(targets, 8, axis=0)])
    worst = 0
    for step, target in enumerate(targets):
        assert not robots.step(target[None]).any()
        for held in late[8 * step : 8 * step + 8]:
            data.ctrl[:] = gains.kp * held
            mujoco.mj_step(model, data)
        worst = max(worst, np.sqrt(np.mean((robots.qpos[0] - data.qpos) ** 2)))
    assert worst < 0.008 and np.abs(data.qpos - qpos[0]).max() > 0.1


def test_a_hand_against_the_hip_is_felt_and_the_floor_is_not():
    robots, qpos, gains = standing(2)
    robots.place(np.arange(2), qpos, np.zeros((2, 35)))
    inwards = np.tile(gains.q, (2, 1))
    inwards[1, [G1_29.joint_names.index(f"left_{j}_joint") for j in ("shoulder_roll", "elbow")]] = (
        -0.5,
        1.5,
    )
    for _ in range(20):
        robots.step(inwards)
    assert (robots.self_contacts > 0).tolist() == [False, True]


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e12])
def test_one_robots_nan_resets_that_robot_alone(bad, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = Tracking(DANCE, G1_29, TRACKING, 16, 2, 0)
    mlp = read_mlp(DANCE.network)
    action = run_layers(mlp, env.observe()[0])
    env.robots.qvel[5, 9] = bad
    with no_mujoco_warnings():
        reward, failed, _ = env.step(action, action)
    assert np.flatnonzero(failed).tolist() == [5] and reward[5] == 0 and env.age[5] == 0
    assert all(np.isfinite(values).all() for values in (reward, *env.observe()))
    assert env.end_iteration()["Episode_Termination/diverged"] > 0
    assert not list(tmp_path.iterdir())


def test_an_episode_that_starts_in_mid_motion_has_a_history_of_its_own():
    terms = tuple(replace(term, ages=(0, 1)) for term in DANCE.terms)
    io = replace(DANCE, terms=terms, history_by_time=True, history_fill="first")
    env = Tracking(io, G1_29, TRACKING, 16, 1, 0)
    assert not env.on_floor
    for _ in range(2):
        env.reset(np.arange(16))
        now, before = np.hsplit(env.observe()[0], 2)
        assert env.pipeline.index.max() > 100 and np.array_equal(now, before)


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda env: np.full(env.count, np.nan), "a NaN"),
        (lambda env: env.qpos, r"the shape \(16, 36\)"),
        (lambda env: env.missing, "AttributeError"),
    ],
)
def test_a_users_term_that_fails_is_named(function, named):
    task = TRACKING.with_numbers({})
    task.reward(weight=1)(function)
    env = Tracking(DANCE, G1_29, task, 16, 1, 0)
    with pytest.raises(rlrun.InputError, match=f"(?s)test_environment.py: rewards.*{named}"):
        env.step(np.zeros((16, 29)), np.zeros((16, 29)))


def test_weights_that_blow_up_end_the_run_before_they_can_be_saved():
    env = Tracking(DANCE, G1_29, TRACKING, 16, 1, 0)
    wild = SMALL.model_copy(update={"critic_learning_rate": 1e12})
    with pytest.raises(rlrun.InputError, match="grown without bound"):
        Learner(env, read_mlp(DANCE.network), wild, "cpu", Peers()).iterate()


def test_episodes_start_shortly_before_where_robots_fail():
    env = Tracking(DANCE, G1_29, TRACKING, 512, 1, 0)
    env.measure()
    for _ in range(20):
        env.pipeline.index[:] = 510
        env.failed(np.arange(50))
        env._totals["steps"] = 1
        env.end_iteration()
    env.reset(np.arange(512))
    near = (env.pipeline.index >= 450) & (env.pipeline.index < 525)
    assert 0.4 < near.mean() < 0.6 and env.hard_moments() == [pytest.approx(10.25)]


@pytest.mark.parametrize(
    "name", ["unitree_rl_lab/dance_102", "unitree_rl_mjlab/velocity", "beyondmimic/jump"]
)
def test_a_public_network_is_read_and_written_back_unchanged_in_effect(shared, name, tmp_path):
    job = jobs.continued(tmp_path, load_spec(*public_exports.locate(shared, name, tmp_path)))
    spec = job.trained()
    mlp = read_mlp(spec.network)
    (again,) = job.judged(mlp.with_layers(mlp.layers))
    policy = Policy(again, again.robot)
    state = RobotState(again.robot.default_dof_pos, np.full(29, 0.3), np.eye(4)[0], np.ones(3))
    state.lin_vel = state.torso_pos = np.full(3, 0.1)
    policy.reset(state)
    policy.step(state)
    assert run_layers(mlp, policy.observation) == pytest.approx(policy.action, abs=1e-3)


def test_the_manual_lists_every_term_and_setting():
    page = (Path(__file__).parents[2] / "docs/training.md").read_text(encoding="utf-8")
    names = [key.partition(".")[2] for key in (*TRACKING.terms, *WALKING.terms)]
    assert [
        name for name in (*names, *LearnerSettings.model_fields) if f"`{name}`" not in page
    ] == []
