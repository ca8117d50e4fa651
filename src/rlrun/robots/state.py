"""What crosses between the controller and a robot. Joints are in SDK order, gaps closed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rlrun.robots.g1 import DAMPING_KD

Array = NDArray[Any]
Velocity = tuple[float, float, float]  # forward and left in m/s, yaw rate in rad/s

STILL: Velocity = (0.0, 0.0, 0.0)


@dataclass(slots=True)
class RobotState:
    """One reading of the robot. A backend may overwrite its arrays with the next one."""

    q: Array  # rad
    dq: Array  # rad/s
    quat: Array  # pelvis orientation in the world, wxyz
    gyro: Array  # pelvis angular velocity in the pelvis frame, rad/s
    lin_vel: Array | None = None  # of the pelvis origin in the pelvis frame, m/s
    torso_pos: Array | None = None  # of torso_link in the world, m
    accel: Array | None = None  # specific force at the pelvis IMU in the pelvis frame, m/s²
    tau: Array | None = None  # the motors' estimated torques, N·m
    temperature: Array | None = None  # [joint, (casing, winding)], °C
    motor_error: Array | None = None  # each motor's error flags; 0 is healthy
    motor_enabled: Array | None = None  # 1 for each motor that is switched on, else 0
    battery: float | None = None  # its charge, %
    robot_tick: int | None = None  # the robot's own clock, ms
    gap: float = 0.0  # where this reading is too old to act on: the time since one that was not, s
    problem: str | None = None  # why the backend cannot vouch for the robot at all

    def __post_init__(self) -> None:
        self.q = np.asarray(self.q)
        self.dq = np.asarray(self.dq)
        self.quat = np.asarray(self.quat)
        self.gyro = np.asarray(self.gyro)


class JointCommand:
    """PD targets: each motor applies tau + kp (q - its angle) + kd (dq - its speed).

    A new command is damping. The five fields are views of the rows of `values`: write into them.
    """

    __slots__ = ("dq", "kd", "kp", "q", "tau", "values")

    def __init__(self, joints: int) -> None:
        self.values: Array = np.zeros((5, joints))
        self.q, self.dq, self.tau, self.kp, self.kd = self.values
        self.kd[:] = DAMPING_KD


class Backend(Protocol):
    """A robot, real, simulated or recorded. Each tick reads it once and writes to it once."""

    def read(self) -> RobotState:
        """The newest reading. It never waits."""

    def write(self, command: JointCommand) -> None:
        """The motors follow this command until the next."""
