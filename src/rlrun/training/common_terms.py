"""The terms of every task: how real robots differ from the model, and what none should do."""

from __future__ import annotations

import numpy as np

from rlrun.robots import g1
from rlrun.robots.state import Array
from rlrun.training.environment import Environment, squared
from rlrun.training.physics import MAX_DELAY
from rlrun.training.task import Task

COMMON = Task()
PUSH_EVERY_S = 3.0  # on average
DIFFICULTY_STEP = 0.008  # in one iteration


@COMMON.reward(weight=4.0)
def alive(env: Environment) -> Array:
    """It makes a fall cost more, beside the errors."""
    return np.ones(env.count)


@COMMON.reward(weight=-1.0)
def action_rate(env: Environment) -> Array:
    """Changes of the torque that the policy asks for."""
    return squared(env.effort_change)


@COMMON.reward(weight=-1.5)
def self_collision(env: Environment) -> Array:
    """An arm against the body, or one leg against the other."""
    return env.robots.self_contacts > 0


@COMMON.reward(weight=-5.0)
def joint_limits(env: Environment) -> Array:
    """How far the joints are into the last 0.02 rad of their ranges, rad."""
    angles = env.qpos[:, 7:]
    room = np.minimum(angles - env.robot.lower_limits, env.robot.upper_limits - angles)
    return np.maximum(0.02 - room, 0).sum(1)


@COMMON.randomisation(size=0.03)
def delay(env: Environment, rows: Array, size: float) -> None:
    """Of every command, from 0 to this, s."""
    longest = min(size * (1 + env.difficulty) / 2, MAX_DELAY)
    env.robots.delay[rows] = env.rng.uniform(0, longest, len(rows))


@COMMON.randomisation(size=0.04)
def encoder_offsets(env: Environment, rows: Array, size: float) -> None:
    """Of the legs and the waist, rad. The arms, which matter less, get a third as much."""
    sizes = np.where(env.robot.is_arm, 1 / 3, 1) * size * env.difficulty
    env.robots.encoder_offset[rows] = env.rng.uniform(-1, 1, (len(rows), len(sizes))) * sizes


@COMMON.randomisation(size=0.4)
def friction(env: Environment, rows: Array, size: float) -> None:
    """Of the floor, within ± this of 0.8."""
    drawn = 0.8 + env.rng.uniform(-size, size, (len(rows), 1, 1))
    env.robots.field("pair_friction")[rows, :, :2] = np.maximum(drawn, 0.05)


@COMMON.randomisation(size=2.0)
def payload(env: Environment, rows: Array, size: float) -> None:
    """On the torso, from 1 kg less than the model's mass to this much more, kg."""
    torso = env.robots.model.body(g1.TORSO)
    env.robots.field("body_mass")[rows, torso.id] = torso.mass + env.rng.uniform(
        -1, size, len(rows)
    )


@COMMON.randomisation(size=0.025)
def centre_of_mass(env: Environment, rows: Array, size: float) -> None:
    """Of the torso, along each axis, m."""
    torso = env.robots.model.body(g1.TORSO)
    shift = env.rng.uniform(-size, size, (len(rows), 3))
    env.robots.field("body_ipos")[rows, torso.id] = torso.ipos + shift


@COMMON.randomisation(size=0.1)
def gains(env: Environment, rows: Array, size: float) -> None:
    """Of each motor, as a share."""
    factor = 1 + env.rng.uniform(-size, size, (len(rows), env.robot.joints, 1))
    for name in ("actuator_gainprm", "actuator_biasprm"):
        env.robots.field(name)[rows] = getattr(env.robots.model, name) * factor


@COMMON.disturbance(size=0.6)
def push(env: Environment, size: float) -> None:
    """A sudden change of speed over the ground, along each axis, m/s."""
    rows = np.flatnonzero(env.rng.random(env.count) < env.io.period / PUSH_EVERY_S)
    env.robots.qvel[rows, :2] += env.rng.uniform(-1, 1, (len(rows), 2)) * size * env.difficulty


@COMMON.curriculum(number=0.2)
def falls_per_second(env: Environment, number: float) -> None:
    """Raise the difficulty for as long as the robots fall less often than this."""
    if env.falls < number:
        env.difficulty = min(env.difficulty + DIFFICULTY_STEP, 1.0)
