"""The task of following a motion."""

from __future__ import annotations

from collections import ChainMap

import mujoco
import numpy as np

from rlrun.policy.spec import PolicyIO
from rlrun.robots import g1, rotations
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array
from rlrun.training.common_terms import COMMON
from rlrun.training.environment import Environment, bell, squared
from rlrun.training.task import Task

TRACKING = Task(ChainMap({}, COMMON.terms))
LEGS = 2 * g1.LEG_JOINTS
# The feet come first.
LINKS = [f"{side}_{part}_link" for part in ("ankle_roll", "knee", "elbow") for side in g1.SIDES]
LINKS.append(g1.TORSO)
BIN_S = 0.5  # failures are counted by stretches of this length
FROM_THE_START = 0.03  # the share of episodes that begin where the motion does
NEAR_FLOOR = 0.04  # a link that is lower may touch it. A standing robot's shins end at 0.06 m
PENDULUM_S = 0.26  # the root of the centre of mass's height over gravity
_OCTAVES = 2.0 ** np.arange(7)  # of the clock by which the critic knows where in the motion it is


class Tracking(Environment):
    """Episodes start anywhere in the motion, and more often shortly before where robots fail.

    The errors are the robot's value minus the motion's, with the motion turned to the robot's
    heading, so that drifting over the floor costs nothing.
    """

    def __init__(
        self, io: PolicyIO, robot: Robot, task: Task, count: int, threads: int, seed: int
    ) -> None:
        assert io.motion
        self._motion = motion = io.motion
        super().__init__(io, robot, task, count, threads, seed)
        driven = np.isin(robot.joint_names, io.actions.joints)
        angles = np.where(driven, motion.angles(robot.joint_names), self.pipeline.command.q)
        self._qpos = np.hstack([motion.root_pos, motion.root_quat, angles])[: motion.steps]
        self._links = [self.robots.model.body(name).id for name in LINKS]
        self._qvel, self._places, lowest = self._follow()
        self._qpos[:, 2] -= np.median(lowest)
        self._places[..., 2] -= np.median(lowest)
        self._lift = np.maximum(np.median(lowest) - lowest, 0)  # out of the floor, m
        clock = np.pi * np.linspace(0, 1, motion.steps)[:, None] * _OCTAVES
        self._clock = np.hstack([np.sin(clock), np.cos(clock)])
        self._bin = round(BIN_S / io.period)
        self.failures = np.full(motion.steps // self._bin + 1, 0.1)  # in an iteration, smoothed
        self._new_failures = np.zeros_like(self.failures)
        self._weigh_starts()
        self.reset(np.arange(count))

    @property
    def on_floor(self) -> bool:
        """Where the motion kneels or lies."""
        from rlrun.robots.kinematics import link_heights

        motion = self._motion
        qpos = np.hstack([motion.root_pos, motion.root_quat, motion.angles(self.robot.joint_names)])
        heights = link_heights(self.robot, qpos[::5])
        return any(z.min() < NEAR_FLOOR for name, z in heights.items() if "ankle" not in name)

    def begin(self, rows: Array) -> tuple[Array, Array]:
        """Near the motion's own pose and speed."""
        rng = self.rng
        count = len(rows)
        bins = np.searchsorted(self._cumulative, rng.random(count))
        frames = bins * self._bin + rng.integers(self._bin, size=count)
        frames[(frames > len(self._qpos) - 3) | (rng.random(count) < FROM_THE_START)] = 0
        self.restart_pipeline(rows, self._qpos[0])
        self.pipeline.skip_to(rows, frames)

        qpos, qvel = self._qpos[frames], self._qvel[frames]
        size = rng.random((count, 1))
        angles = qpos[:, 7:] + rng.uniform(-0.08, 0.08, (count, self.robot.joints)) * size
        qpos[:, 7:] = np.clip(angles, self.robot.lower_limits, self.robot.upper_limits)
        turn = rng.uniform(-1, 1, (count, 4)) * size * [0, 0.03, 0.03, 0.1] + [1, 0, 0, 0]
        turn /= np.linalg.norm(turn, axis=1, keepdims=True)
        qpos[:, 3:7] = rotations.multiply(turn, qpos[:, 3:7])
        qpos[:, 2] += self._lift[frames] + 0.012 * size[:, 0]
        qvel[:, :6] += rng.uniform(-1, 1, (count, 6)) * size * [0.2, 0.2, 0.05, 0.3, 0.3, 0.3]
        return qpos, qvel

    def measure(self) -> Array:
        """The errors that the terms read."""
        frames = self.pipeline.index
        qpos, qvel = self._qpos[frames], self._qvel[frames]
        w, x, y, z = rotations.multiply(self.qpos[:, 3:7], rotations.inverse(qpos[:, 3:7])).T
        turn = (w + 1j * z) ** 2
        turn /= np.abs(turn) + 1e-12  # from the motion's heading to the robot's
        self.tilt_error = 2 * np.hypot(x, y)  # rad
        self.heading_error = np.angle(turn)  # rad
        self.height_error = self.qpos[:, 2] - qpos[:, 2]  # m
        self.angle_error = self.qpos[:, 7:] - qpos[:, 7:]  # rad
        _turn(qvel, turn)
        self.velocity_error = self.qvel - qvel  # as qvel
        places = self._places[frames]
        _turn(places, turn[:, None])
        self.link_error = self.robots.xpos[:, self._links] - places  # [robot, link of LINKS, 3], m
        self.link_error[..., :2] -= self.robots.xpos[:, 1:2, :2]
        return np.asarray(frames >= len(self._qpos) - 1)

    def privileged(self) -> list[Array]:
        """The true errors, and where in the motion each robot is."""
        frames = self.pipeline.index
        qpos, qvel = self._qpos[frames], self._qvel[frames]
        lag = rotations.rotate(rotations.inverse(self.qpos[:, 3:7]), qvel[:, :3] - self.qvel[:, :3])
        errors = self.qpos - qpos
        return [lag, errors[:, 2:3], errors[:, 7 : 7 + LEGS], self._clock[frames]]

    def failed(self, rows: Array) -> None:
        """Count where."""
        np.add.at(self._new_failures, self.pipeline.index[rows] // self._bin, 1)  # type: ignore[index]

    def end_iteration(self) -> dict[str, float]:
        """Also draws the coming starts anew."""
        share = min(0.05, 5 / len(self.failures) + 0.005)
        self.failures += share * (self._new_failures - self.failures) + 1e-5
        self._new_failures[:] = 0
        self._weigh_starts()
        error = float(np.sqrt(np.mean(self.angle_error**2)))
        return super().end_iteration() | {"Metrics/error_joint_pos": error}

    def hard_moments(self) -> list[float]:
        """Up to three times, in s, around which robots fail far more often than elsewhere."""
        counts = self.failures.copy()
        moments: list[float] = []
        while len(moments) < 3 and counts.max() > 2.5 * self.failures.mean():
            worst = int(counts.argmax())
            moments.append((worst + 0.5) * self._bin * self.io.period)
            counts[max(worst - 2, 0) : worst + 3] = 0
        return moments

    def _weigh_starts(self) -> None:
        ahead = np.convolve([*self.failures, 0, 0], [0.2, 0.3, 0.5], "valid")
        self._cumulative = np.cumsum(ahead / ahead.sum() + 1 / len(ahead)) / 2

    def _follow(self) -> tuple[Array, Array, Array]:
        """By frame: the motion's qvel, its LINKS from under the pelvis, and its lowest sole."""
        model = self.robots.model
        data = mujoco.MjData(model)
        frames = len(self._qpos)
        qvel = np.zeros((frames, model.nv))
        places = np.zeros((frames, len(LINKS), 3))
        lowest = np.zeros(frames)
        soles = np.flatnonzero(model.geom_size[:, 0] == model.geom("left_toe_outer").size[0])
        for frame, qpos in enumerate(self._qpos):
            before, after = max(frame - 1, 0), min(frame + 1, frames - 1)
            seconds = (after - before) * self.io.period
            mujoco.mj_differentiatePos(model, qvel[frame], seconds, *self._qpos[[before, after]])
            data.qpos[:] = qpos
            mujoco.mj_integratePos(model, data.qpos, qvel[frame], -model.opt.timestep)  # as xpos is
            mujoco.mj_kinematics(model, data)
            places[frame] = data.xpos[self._links] - data.qpos[:3] * [1, 1, 0]
            lowest[frame] = (data.geom_xpos[soles, 2] - model.geom_size[soles, 0]).min()
        return qvel, places, lowest


def _turn(vectors: Array, turn: Array) -> None:
    """Turn the first two components about the vertical, by these unit complex numbers."""
    turned = (vectors[..., 0] + 1j * vectors[..., 1]) * turn
    vectors[..., 0], vectors[..., 1] = turned.real, turned.imag


@TRACKING.reward(weight=2.5)
def leg_angles(env: Tracking) -> Array:
    """Of the hips, knees and ankles. Precision counts for more once the robots stay up."""
    return env.difficulty * bell(squared(env.angle_error[:, :LEGS]) / LEGS, 0.2)


@TRACKING.reward(weight=3.5)
def upper_angles(env: Tracking) -> Array:
    """Of the waist and the arms, likewise."""
    square = squared(env.angle_error[:, LEGS:]) / (env.robot.joints - LEGS)
    return env.difficulty * bell(square, 0.2)


@TRACKING.reward(weight=1.0)
def link_positions(env: Tracking) -> Array:
    """Of the feet, knees, elbows and torso."""
    return bell(squared(env.link_error) / len(LINKS), 0.1)


@TRACKING.reward(weight=1.0)
def foot_heights(env: Tracking) -> Array:
    """So that it steps when the motion does."""
    return bell(squared(env.link_error[:, :2, 2]) / 2, 0.05)


@TRACKING.reward(weight=1.0)
def tilt(env: Tracking) -> Array:
    """Of the pelvis."""
    return bell(env.tilt_error**2, 0.2)


@TRACKING.reward(weight=0.5)
def heading(env: Tracking) -> Array:
    """Of the pelvis."""
    return bell(env.heading_error**2, 0.4)


@TRACKING.reward(weight=1.0)
def linear_velocity(env: Tracking) -> Array:
    """Of the pelvis."""
    return bell(squared(env.velocity_error[:, :3]), 0.5)


@TRACKING.reward(weight=1.0)
def balance(env: Tracking) -> Array:
    """The capture point, where a step would stop the body, lies over the feet as the motion's."""
    body = env.link_error[:, -1, :2] / 2  # between the pelvis and the torso
    feet = env.link_error[:, :2, :2].mean(1)
    return bell(squared(body - feet + PENDULUM_S * env.velocity_error[:, :2]), 0.1)


@TRACKING.reward(weight=0.5)
def angular_velocity(env: Tracking) -> Array:
    """Of the pelvis."""
    return bell(squared(env.velocity_error[:, 3:6]), 2)


@TRACKING.reward(weight=0.5)
def joint_speeds(env: Tracking) -> Array:
    """Of all joints."""
    return bell(squared(env.velocity_error[:, 6:]) / env.robot.joints, 2)


@TRACKING.termination(limit=0.2)
def wrong_height(env: Tracking) -> Array:
    """Of the pelvis, m."""
    return np.abs(env.height_error)


@TRACKING.termination(limit=0.6)
def wrong_tilt(env: Tracking) -> Array:
    """Of the pelvis, rad."""
    return env.tilt_error


@TRACKING.termination(limit=0.25)
def wrong_foot_height(env: Tracking) -> Array:
    """Of the foot that is further off, m."""
    return np.abs(env.link_error[:, :2, 2]).max(1)
