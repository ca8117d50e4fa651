"""Judges the motors' error flags by what they mean, where they are, and how long they last."""

from __future__ import annotations

import numpy as np

from rlrun.fsm.notices import Notify, warning
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array
from rlrun.robots.unitree.motor_errors import HOST_TIMEOUT, MILD, describe_error

SERIOUS_S = 0.05  # for which an error must last to count
MILD_S = 0.5  # likewise for a flag that Unitree calls transient or a warning
REPEAT_S = 5.0  # between warnings about the same flags on one joint


class MotorFlags:
    """Call `update` on every tick. Any flag warns; one that lasts sets `impaired` or `broken`."""

    def __init__(self, robot: Robot, notify: Notify) -> None:
        self._robot = robot
        self._notify = notify
        self._is_arm = robot.is_arm
        self.broken: str | None = None  # a leg or the waist: the robot cannot balance
        self.impaired: str | None = None  # it can still stand
        self.switched_off: str | None = None  # under a policy; likewise
        self._off_ticks = 0
        self._healthy = True
        self._ticks = 0
        self._serious_ticks = np.zeros(robot.joints, int)
        self._mild_ticks = np.zeros(robot.joints, int)
        # Host timeouts that have been set ever since the robot was last limp are no fault.
        self._excused = np.zeros(robot.joints, np.uint32)
        self._warned_at: dict[tuple[int, int], int] = {}

    def update(self, errors: Array, limp: bool) -> None:
        """`errors` has each joint's flags. `limp` says that the robot is being damped."""
        self._ticks += 1
        flagged = np.count_nonzero(errors)
        if self._healthy and not flagged:
            return
        self._healthy = not flagged
        errors = errors.astype(np.uint32)
        self._excused = errors & (np.uint32(HOST_TIMEOUT) if limp else self._excused)
        errors &= ~self._excused
        self._serious_ticks = np.where(errors & ~np.uint32(MILD), self._serious_ticks + 1, 0)
        self._mild_ticks = np.where(errors & np.uint32(MILD), self._mild_ticks + 1, 0)
        dt = self._robot.dt
        serious = self._serious_ticks > round(SERIOUS_S / dt)
        lasting = serious | (self._mild_ticks > round(MILD_S / dt))
        self.broken = self._first(errors, serious & ~self._is_arm)
        self.impaired = self._first(errors, lasting)
        self._warn(errors)

    @property
    def unheard(self) -> str | None:
        """A motor that has had a host timeout ever since the robot was limp."""
        return self._first(self._excused, self._excused != 0)

    def check_enabled(self, enabled: Array | None) -> None:
        """Call it on every tick, with None unless a policy is in control."""
        if enabled is None or np.count_nonzero(enabled) == len(enabled):
            self._off_ticks = 0
            self.switched_off = None
            return
        self._off_ticks += 1
        if self._off_ticks > round(SERIOUS_S / self._robot.dt):
            self.switched_off = f"{self._robot.joint_names[enabled.argmin()]} has switched off"

    def _first(self, errors: Array, among: Array) -> str | None:
        joints = np.flatnonzero(among).tolist()
        if not joints:
            return None
        text = describe_error(self._robot.joint_names[joints[0]], int(errors[joints[0]]))
        return f"{text}; {len(joints) - 1} more joints report errors" if joints[1:] else text

    def _warn(self, errors: Array) -> None:
        """Of flags that have just been set. One that flickers is not told every time."""
        appeared = (self._serious_ticks == 1) | (self._mild_ticks == 1)
        for joint in np.flatnonzero(appeared).tolist():
            key = joint, int(errors[joint])
            if (self._ticks - self._warned_at.get(key, -np.inf)) * self._robot.dt < REPEAT_S:
                appeared[joint] = False
            else:
                self._warned_at[key] = self._ticks
        if text := self._first(errors, appeared):
            self._notify(warning(text))
