"""The ground truth of one run, sampled at 50 Hz whatever the policy's own rate."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rlrun.policy.policy import Policy
from rlrun.robots.state import Array, Velocity
from rlrun.runtime.guards import Cause
from rlrun.sim_bridge.simulator import Simulator

SAMPLE_S = 0.02
LAST_STEPS = 10


def samples_in(seconds: float) -> int:
    """How many samples cover this time."""
    return math.ceil(seconds / SAMPLE_S - 1e-6)


class Phase(IntEnum):
    """What is in control of the robot, in the order of a run."""

    GET_UP = 0
    BEFORE = 1  # the walker, before a skill
    ACTIVE = 2  # the policy under test
    AFTER = 3  # the walker, after a skill


@dataclass(frozen=True)
class Ending:
    """How and when a run ended."""

    reason: str  # completed, fell, fault (a guard), refused (entry) or left (a skill, early)
    text: str = ""
    phase: Phase = Phase.ACTIVE
    time: float = 0.0  # since that phase began, s
    cause: Cause | None = None  # of a guard's fault
    command: Velocity | None = None  # the velocity that it was told then, unless that was to stand
    named_command: str = ""  # the one that was being tried, in words

    @property
    def completed(self) -> bool:
        """Whether the run went to its planned end."""
        return self.reason == "completed"


@dataclass(frozen=True, eq=False)
class Trace:
    """One row per sample. Joints are the robot's; quaternions are wxyz."""

    ending: Ending
    phase: Array
    motion_row: Array
    commanded_velocity: Array  # vx, vy in m/s and wz in rad/s
    root_pos: Array  # in the world, m
    root_quat: Array
    root_vel: Array  # in the world, m/s
    gyro: Array  # in the pelvis, rad/s
    q: Array  # rad
    dq: Array  # rad/s
    demand: Array  # the torque that the PD law asks for, before the motor's limit, N·m
    action: Array  # the network's raw output
    feet: Array  # [sample, side, position and quaternion]
    torso_pos: Array  # in the world, m
    estimate: Array  # lin_vel, then torso_pos; no columns where no estimator ran
    contact_sample: Array  # these three have one row per contact
    contact_geoms: Array
    contact_pos: Array
    last_observations: Array  # of the last LAST_STEPS samples only

    @property
    def active(self) -> slice:
        """The rows in which the policy under test is in control."""
        start, end = np.searchsorted(self.phase, [Phase.ACTIVE, Phase.AFTER]).tolist()
        return slice(start, end)


class Tracer:
    """Collects a Trace. `estimate` is the estimator's live lin_vel and torso_pos, or empty."""

    def __init__(self, simulator: Simulator, policy: Policy, estimate: tuple[Array, ...]) -> None:
        data = simulator.data
        self._data = data
        self._scene = simulator.scene
        self._policy = policy
        feet = [pose[foot] for foot in self._scene.feet for pose in (data.xpos, data.xquat)]
        self._views = (
            *(data.qpos, data.qvel, data.actuator_force, policy.action, simulator.torso_pos),
            *feet,
            *estimate,
        )
        self._rows: list[Array] = []
        self._labels: list[tuple[float, ...]] = []
        self._geoms: list[Array] = []
        self._points: list[Array] = []
        self._observations: deque[Array] = deque(maxlen=LAST_STEPS)

    def sample(self, phase: Phase, command: Velocity) -> None:
        """Append a row for the present moment."""
        reference = self._policy.reference
        contacts = self._data.contact
        self._rows.append(np.concatenate(self._views))
        self._labels.append((phase, reference.row if reference else 0, *command))
        self._geoms.append(contacts.geom.copy())
        self._points.append(contacts.pos.copy())
        self._observations.append(self._policy.observation.copy())

    def trace(self, ending: Ending) -> Trace:
        """All the rows so far."""
        scene = self._scene
        labels = np.array(self._labels)
        edges = np.cumsum([len(view) for view in self._views[:5]])
        qpos, qvel, demand, action, torso_pos, rest = np.hsplit(np.array(self._rows), edges)
        root_pos, root_quat = np.hsplit(qpos[:, scene.root_qpos], [3])
        root_vel, gyro = np.hsplit(qvel[:, scene.root_qvel], [3])
        return Trace(
            ending,
            phase=labels[:, 0].astype(int),
            motion_row=labels[:, 1].astype(int),
            commanded_velocity=labels[:, 2:],
            root_pos=root_pos,
            root_quat=root_quat,
            root_vel=root_vel,
            gyro=gyro,
            q=qpos[:, scene.joint_qpos],
            dq=qvel[:, scene.joint_qvel],
            demand=demand,
            action=action,
            feet=rest[:, :14].reshape(-1, 2, 7),
            torso_pos=torso_pos,
            estimate=rest[:, 14:],
            contact_sample=np.repeat(np.arange(len(labels)), [len(g) for g in self._geoms]),
            contact_geoms=np.concatenate(self._geoms),
            contact_pos=np.concatenate(self._points),
            last_observations=np.array(self._observations),
        )
