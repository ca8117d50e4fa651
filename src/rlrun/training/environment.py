"""A batch of robots that observe and act through the deployment's `Pipeline`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter

import numpy as np

from rlrun.policy.commands import NO_COMMANDS, Commands
from rlrun.policy.pipeline import Pipeline
from rlrun.policy.spec import PolicyIO
from rlrun.robots import g1, rotations
from rlrun.robots.components import Components
from rlrun.robots.robot import Robot
from rlrun.robots.state import STILL, Array, RobotState
from rlrun.training.physics import Robots
from rlrun.training.task import Task

EPISODE_S = 8.0
FIRST_DIFFICULTY = 0.2
TIME_OUT = "time_out"
# Uniform, within ± these: rad, rad/s, rad/2, rad/s, m/s and m.
NOISE = {"q": 0.01, "dq": 0.5, "quat": 0.012, "gyro": 0.12, "lin_vel": 0.1, "torso_pos": 0.02}
_NOISE_ROWS = 8  # that are drawn beforehand, for each robot


class Environment(ABC):
    """What terms may read. A subclass says where episodes start, and what the robots are told."""

    def __init__(
        self, io: PolicyIO, robot: Robot, task: Task, count: int, threads: int, seed: int
    ) -> None:
        self.io = io
        self.robot = robot
        self.task = task
        self.count = count
        self.rng = np.random.default_rng(seed)
        self.pipeline = Pipeline(io, robot, count)
        self.robots = Robots(robot, self.pipeline.command, io.period, count, threads, self.on_floor)
        # From 0 to 1. It scales pushes, delays and offsets.
        self.difficulty = FIRST_DIFFICULTY if any(task.of_kind("curriculum")) else 1.0
        self.diverged = np.zeros(count, bool)  # in the last step
        self.falls = 0.0  # per second of simulation, in the last iteration
        self.age = np.zeros(count, int)  # of each episode, in steps
        self.effort_change = np.zeros((count, len(io.driven)))  # of the last step; see `step`
        self.velocity: Components = STILL
        self.commands: Commands = NO_COMMANDS
        self.qpos = self.robots.qpos.copy()  # contiguous, and so faster to read
        self.qvel = self.robots.qvel.copy()
        self._effort = np.zeros_like(self.effort_change)
        self._return = np.zeros(count)
        self._totals: Counter[str] = Counter()
        sizes = {"q": robot.joints, "dq": robot.joints, "quat": 4}
        self._noise = {
            name: self.rng.uniform(-size, size, (count * _NOISE_ROWS, sizes.get(name, 3)))
            for name, size in NOISE.items()
        }

    @property
    def on_floor(self) -> bool:
        """Whether more than the soles may touch the floor."""
        return False

    @abstractmethod
    def begin(self, rows: Array) -> tuple[Array, Array]:
        """The qpos and qvel with which these robots start. Restarts the pipeline for them."""

    @abstractmethod
    def measure(self) -> Array:
        """After each step, compute what the terms share. Returns which robots are at their end."""

    @abstractmethod
    def privileged(self) -> list[Array]:
        """What the critic sees and the policy does not, each as [robot, value]."""

    def failed(self, rows: Array) -> None:  # noqa: B027 (optional)
        """These robots have just failed."""

    def restart_pipeline(self, rows: Array, qpos: Array) -> None:
        """As if these robots entered the policy in this pose."""
        chosen = np.zeros(self.count, bool)
        chosen[rows] = True
        at_rest = np.zeros_like(self.qvel[0])
        self.pipeline.restart(self._state(qpos, at_rest), chosen)

    def reset(self, rows: Array) -> None:
        """Start new episodes."""
        for _, function, size in self.task.of_kind("randomisation"):
            function(self, rows, size)
        qpos, qvel = self.begin(rows)
        self.robots.place(rows, qpos, qvel)
        self.qpos[rows], self.qvel[rows] = qpos, qvel
        self.age[rows] = self._return[rows] = 0

    def sense(self) -> RobotState:
        """The robots as their imperfect sensors report them."""
        state = self._state(self.qpos, self.qvel)
        first = self.rng.integers(self.count * (_NOISE_ROWS - 1))
        for name, noise in self._noise.items():
            if (reading := getattr(state, name)) is not None:
                setattr(state, name, reading + noise[first : first + self.count])
        state.q += self.robots.encoder_offset
        state.quat /= np.linalg.norm(state.quat, axis=1, keepdims=True)
        return state

    def observe(self) -> tuple[Array, Array]:
        """The policy's observation, which the next call overwrites, and the critic's addition."""
        robots = self.robots
        quat = self.qpos[:, 3:7]
        own_velocity = rotations.rotate(rotations.inverse(quat), self.qvel[:, :3])
        hidden = [own_velocity, rotations.up(quat), robots.delay[:, None], *self.privileged()]
        seen = self.pipeline.observe(self.sense(), self.velocity, self.commands)
        return seen, np.concatenate(hidden, axis=1, dtype=np.float32)

    def step(self, action: Array, effort: Array) -> tuple[Array, Array, Array]:
        """Each robot's reward, and whether it failed or timed out. Those start again.

        `effort` is the torque that the action's learnt part asks for, as a share of each limit.
        """
        targets = self.pipeline.act(action)
        for _, function, size in self.task.of_kind("disturbances"):
            function(self, size)
        self.diverged = diverged = self.robots.step(targets)
        self.qpos[:], self.qvel[:] = self.robots.qpos, self.robots.qvel
        self.qpos[diverged], self.qvel[diverged] = self.robots.model.qpos0, 0
        self.effort_change = (effort - self._effort) * (self.age > 0)[:, None]
        self._effort = effort
        self.age += 1
        finished = self.measure() | (self.age * self.io.period >= EPISODE_S)

        totals = self._totals
        reward = np.zeros(self.count)
        for name, function, weight in self.task.of_kind("rewards"):
            earned = weight * np.where(diverged, 0, function(self))
            totals[f"Episode_Reward/{name}"] += earned.sum()
            reward += earned
        reward = np.maximum(reward, 0) * self.io.period  # or falling would pay
        failed = diverged.copy()
        totals["Episode_Termination/diverged"] += diverged.sum()
        for name, function, limit in self.task.of_kind("terminations"):
            beyond = (function(self) > limit) & ~failed
            totals[f"Episode_Termination/{name}"] += beyond.sum()
            failed |= beyond
        finished &= ~failed
        totals[f"Episode_Termination/{TIME_OUT}"] += finished.sum()

        self._return += reward
        ended = np.flatnonzero(failed | finished)
        totals.update(steps=self.count, episodes=len(ended), falls=failed.sum())
        totals.update(returns=self._return[ended].sum(), lengths=self.age[ended].sum())
        if len(ended):
            self.failed(np.flatnonzero(failed))
            self.reset(ended)
        return reward, failed, finished

    def end_iteration(self) -> dict[str, float]:
        """Apply the curriculum, and return the iteration's figures by their TensorBoard tags."""
        totals, self._totals = self._totals, Counter()
        episodes = max(totals["episodes"], 1)
        self.falls = float(totals["falls"] / (totals["steps"] * self.io.period))
        for _, function, number in self.task.of_kind("curriculum"):
            function(self, number)
        figures = {"Train/falls_per_second": self.falls, "Curriculum/difficulty": self.difficulty}
        if totals["episodes"]:
            figures["Train/mean_reward"] = totals["returns"] / episodes
            figures["Train/mean_episode_length"] = totals["lengths"] / episodes
        for tag, total in totals.items():
            if "/" in tag:
                figures[tag] = total / episodes * (self.io.period if "Reward" in tag else 1)
        return figures

    def _state(self, qpos: Array, qvel: Array) -> RobotState:
        quat = qpos[..., 3:7]
        state = RobotState(qpos[..., 7:], qvel[..., 6:], quat, qvel[..., 3:6])
        if self.io.needs_estimate:
            state.lin_vel = rotations.rotate(rotations.inverse(quat), qvel[..., :3])
            yaw = state.q[..., 2 * g1.LEG_JOINTS]
            state.torso_pos = qpos[..., :3] + rotations.torso_offset(quat, yaw)
        return state


def squared(values: Array) -> Array:
    """The sum of each robot's squares."""
    flat = values.reshape(len(values), -1)
    return np.einsum("ij,ij->i", flat, flat)


def bell(square: Array, width: float) -> Array:
    """1 where an error is zero, and 0.37 where it is `width`. It takes the error's square."""
    return np.exp(square * (-1 / width**2))
