"""The task of walking at a commanded velocity, with the arms commanded too."""

from __future__ import annotations

from collections import ChainMap

import numpy as np

from rlrun.fsm.skills import MODEST_RANGES
from rlrun.policy.spec import PolicyIO
from rlrun.robots import g1, rotations
from rlrun.robots.kinematics import standing_root
from rlrun.robots.robot import Robot, named, pick
from rlrun.robots.state import Array
from rlrun.training.common_terms import COMMON
from rlrun.training.environment import Environment, bell, squared
from rlrun.training.task import Task

WALKING = Task(ChainMap({}, COMMON.terms))
NEW_VELOCITY_S = 3.0  # on average
NEW_POSE_S = 1.5  # likewise
STANDING_SHARE = 0.15  # of the velocities that are drawn
SLOWEST = 0.15  # a smaller command counts as none, m/s or rad/s
STEP_HEIGHT = 0.06  # m


class Walking(Environment):
    """Velocities are drawn from the policy's ranges, often with an axis at zero or at its end."""

    def __init__(
        self, io: PolicyIO, robot: Robot, task: Task, count: int, threads: int, seed: int
    ) -> None:
        super().__init__(io, robot, task, count, threads, seed)
        pose = self.pipeline.command.q
        upright = np.eye(1, 4)
        self._stand = np.hstack([standing_root(robot, upright, pose[None])[0], upright[0], pose])
        self._ranges = np.transpose(io.command_ranges or MODEST_RANGES)
        self._feet = [self.robots.model.body(f"{side}_ankle_roll_link").id for side in g1.SIDES]
        self._feet_before = np.zeros((count, 2, 3))
        self.asked = np.zeros((count, 3))  # forward and left in m/s, yaw rate in rad/s
        self.velocity = tuple(self.asked.T)
        channels = io.named_commands
        self._values = {name: np.tile(each.default, (count, 1)) for name, each in channels.items()}
        self._goals = {name: values.copy() for name, values in self._values.items()}
        self.commands = {name: tuple(values.T) for name, values in self._values.items()}
        self.reset(np.arange(count))

    def begin(self, rows: Array) -> tuple[Array, Array]:
        """Near the stand."""
        count = len(rows)
        qpos = np.tile(self._stand, (count, 1))
        qpos[:, 7:] += self.rng.uniform(-0.06, 0.06, (count, self.robot.joints))
        qpos[:, 2] += 0.015
        qvel = np.zeros((count, self.robots.model.nv))
        qvel[:, :6] = self.rng.uniform(-0.2, 0.2, (count, 6))
        self.restart_pipeline(rows, self._stand)
        self._draw_velocity(rows)
        for name, channel in self.io.named_commands.items():
            self._values[name][rows] = self._goals[name][rows] = channel.default
        return qpos, qvel

    def measure(self) -> Array:
        """The errors that the terms read. Then the commands move on."""
        quat = self.qpos[:, 3:7]
        ground = (self.qvel[:, 0] + 1j * self.qvel[:, 1]) * np.exp(-1j * rotations.heading(quat))
        self.velocity_error = np.stack([ground.real, ground.imag, self.qvel[:, 5]], 1) - self.asked
        self.walks = squared(self.asked) > 0
        self.tilt = rotations.tilt(quat)  # rad
        self.height_error = self.qpos[:, 2] - self._stand[2]  # m
        self.angle_error = self.qpos[:, 7:] - self._stand[7:]  # from the stand or a command, rad
        for name, channel in self.io.named_commands.items():
            moved = self._values[name] - channel.default
            self.angle_error -= pick(moved, channel.joints, self.robot.joint_names)
        self.feet = self.robots.xpos[:, self._feet]  # [robot, side, 3], m
        travel = (self.feet - self._feet_before) * (self.age > 1)[:, None, None]
        self.foot_velocity = travel / self.io.period  # m/s
        self._feet_before = self.feet

        self._draw_velocity(self._every(NEW_VELOCITY_S))
        for name, channel in self.io.named_commands.items():
            rows = self._every(NEW_POSE_S)
            drawn = self._draw(len(rows), np.array([channel.low, channel.high]), channel.default)
            share = self.difficulty * (self.rng.random((len(rows), 1)) < 0.75)
            self._goals[name][rows] = channel.default + (drawn - channel.default) * share
            most = channel.rate * self.io.period
            self._values[name] += np.clip(self._goals[name] - self._values[name], -most, most)
        return np.zeros(self.count, bool)

    def privileged(self) -> list[Array]:
        """The pelvis's height, and how far the commanded joints have yet to go."""
        return [self.qpos[:, 2:3], *(self._goals[name] - v for name, v in self._values.items())]

    def end_iteration(self) -> dict[str, float]:
        """With the error of the velocity over the ground, m/s."""
        error = float(np.sqrt(squared(self.velocity_error[:, :2])).mean())
        return super().end_iteration() | {"Metrics/error_vel_xy": error}

    def _every(self, seconds: float) -> Array:
        return np.flatnonzero(self.rng.random(self.count) < self.io.period / seconds)

    def _draw(self, count: int, ranges: Array, usual: Array | tuple[float, ...]) -> Array:
        """Within the ranges, with a quarter at `usual` and some at the very ends."""
        low, high = ranges
        shares = np.clip(self.rng.uniform(-0.1, 1.1, (count, len(low))), 0, 1)
        return np.where(self.rng.random(shares.shape) < 0.25, usual, low + shares * (high - low))

    def _draw_velocity(self, rows: Array) -> None:
        drawn = self._draw(len(rows), self._ranges, np.zeros(3))
        moving = np.linalg.norm(drawn, axis=1) > SLOWEST
        moving &= self.rng.random(len(rows)) > STANDING_SHARE
        self.asked[rows] = drawn * moving[:, None]


@WALKING.reward(weight=3.0)
def linear_velocity(env: Walking) -> Array:
    """Over the ground. The wider bell draws a robot that is far too slow."""
    square = squared(env.velocity_error[:, :2])
    return bell(square, 0.25) + bell(square, 0.7)


@WALKING.reward(weight=2.0)
def yaw_rate(env: Walking) -> Array:
    """Of the pelvis."""
    return bell(env.velocity_error[:, 2] ** 2, 0.5)


@WALKING.reward(weight=1.0)
def upright(env: Walking) -> Array:
    """The pelvis level, steady and at its standing height."""
    return bell(env.tilt**2 + 4 * env.height_error**2 + 0.01 * squared(env.qvel[:, 3:5]), 0.2)


@WALKING.reward(weight=1.0)
def posture(env: Walking) -> Array:
    """The waist and the hips' roll and yaw near the stand."""
    joints = named(env.robot.joint_names, "waist", "hip_roll", "hip_yaw")
    return bell(squared(env.angle_error[:, joints]) / joints.sum(), 0.15)


@WALKING.reward(weight=2.0)
def arms(env: Walking) -> Array:
    """Where they are commanded to be."""
    return bell(squared(env.angle_error[:, env.robot.is_arm]) / env.robot.is_arm.sum(), 0.25)


@WALKING.reward(weight=1.0)
def steps(env: Walking) -> Array:
    """One foot well above the other while it walks, and both at rest while it stands."""
    lift = np.minimum(np.abs(env.feet[:, 0, 2] - env.feet[:, 1, 2]) / STEP_HEIGHT, 1)
    return np.where(env.walks, 0.7 * lift, bell(squared(env.foot_velocity), 0.3))


@WALKING.reward(weight=-0.5)
def foot_slip(env: Walking) -> Array:
    """The speed of feet that are on the floor, m/s."""
    speeds = np.hypot(env.foot_velocity[..., 0], env.foot_velocity[..., 1])
    return (speeds * (env.feet[..., 2] < g1.SOLE_DEPTH + 0.01)).sum(1)


@WALKING.termination(limit=0.25)
def wrong_height(env: Walking) -> Array:
    """Of the pelvis, m."""
    return np.abs(env.height_error)


@WALKING.termination(limit=0.7)
def wrong_tilt(env: Walking) -> Array:
    """Of the pelvis, rad."""
    return env.tilt
