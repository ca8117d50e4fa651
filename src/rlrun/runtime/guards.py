"""The checks on every state. Damping drops a standing robot, so a false trip is an accident too."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from rlrun.fsm.notices import Notify, warning
from rlrun.fsm.skills import Skill
from rlrun.robots import components, g1
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array, RobotState
from rlrun.runtime.motor_flags import MotorFlags

TILT_LIMIT = 1.0  # rad
REFERENCE_TILT = 0.6  # by which a robot that is tilted further may differ from its motion, rad
FLIP_TILT = 1.0  # likewise in a flip, rad
UPSIDE_DOWN = math.cos(2.5)
REFERENCE_S = 0.5  # by which it may be early or late
TILT_TICKS = 3
SPEED_TICKS = 8  # landings and hard pushes exceed the speed limit for less
Playing = Sequence[tuple[Skill, int]]  # skills, each with the row of its motion
BEFORE_ITS_MOTION = -1  # the row while limbs move to a motion's first pose, on the floor


class Cause(Enum):
    """What kind of fault it is."""

    LINK = auto()
    SENSOR = auto()
    COMMAND = auto()  # NaN or infinity from a policy
    EXCEPTION = auto()
    TILT = auto()
    SPEED = auto()
    HEAT = auto()
    MOTOR = auto()


REMEDIES = {
    Cause.LINK: "wait until that is over",
    Cause.SENSOR: "restart the robot",
    Cause.TILT: "lift the robot upright in its gantry",
    Cause.SPEED: "wait until the joint is at rest",
    Cause.HEAT: "let it cool",
    Cause.MOTOR: "restart the robot, and have that motor checked",
}


class Fault(NamedTuple):
    """A reason to damp."""

    cause: Cause
    text: str


class Guards:
    """`check` returns any fault, and sets the attributes that call for a milder response."""

    def __init__(self, robot: Robot, notify: Notify = lambda _: None) -> None:
        self._names = robot.joint_names
        self._notify = notify
        self.motors = MotorFlags(robot, notify)
        self.unstable: Fault | None = None  # no fault for a robot that is already limp
        self.overheating: str | None = None  # a motor is too warm for a skill
        self.low_battery: str | None = None  # too low to start one
        self._tilted_ticks = self._fast_ticks = 0
        self._hot: str | None = None
        self._temperatures = b""
        self._battery: float | None = None

    def check(self, state: RobotState, limp: bool = True, playing: Playing = ()) -> Fault | None:
        """The fault that this state shows, if any. The tilt may be what any of `playing` allows."""
        if state.problem:
            return Fault(Cause.LINK, state.problem)
        quat = w, x, y, z = state.quat.tolist()
        norm = w * w + x * x + y * y + z * z
        speed_squared = state.dq.dot(state.dq)
        total = speed_squared + state.q.dot(state.q) + sum(state.gyro.tolist()) + norm
        if not math.isfinite(total):
            return Fault(Cause.SENSOR, f"NaN or infinity in the state's {self._not_finite(state)}")
        if not 0.8 < norm < 1.2:
            return Fault(Cause.SENSOR, f"the IMU's quaternion has length {math.sqrt(norm):.2f}")

        self.unstable = None
        self._check_tilt(quat, math.acos(max(1 - 2 * (x * x + y * y) / norm, -1)), playing)
        if speed_squared > g1.RUNAWAY_SPEED**2 or self._fast_ticks:
            self._check_speed(state.dq, playing)
        # Temperatures rarely change, and comparing bytes is quicker than looking at them.
        if state.temperature is not None and state.temperature.tobytes() != self._temperatures:
            self._check_heat(state.temperature)
        if state.battery != self._battery:
            self._check_battery(state.battery)
        if state.motor_error is not None:
            self.motors.update(state.motor_error, limp)
            self.motors.check_enabled(state.motor_enabled if playing else None)
        if self._hot:
            return Fault(Cause.HEAT, self._hot)
        return Fault(Cause.MOTOR, self.motors.broken) if self.motors.broken else None

    def _not_finite(self, state: RobotState) -> str:
        bad = np.flatnonzero(~np.isfinite(state.q * state.q + state.dq * state.dq))
        return self._names[bad[0]] if bad.size else "IMU"

    def _check_tilt(self, quat: list[float], tilt: float, playing: Playing) -> None:
        excess = None
        if not playing and tilt > TILT_LIMIT:
            excess = f"(limit {TILT_LIMIT:.2f})"
        for skill, row in playing:
            excess = _excess_tilt(quat, tilt, skill, row)
            if not excess:
                break
        self._tilted_ticks = self._tilted_ticks + 1 if excess else 0
        if self._tilted_ticks >= TILT_TICKS:
            self.unstable = Fault(Cause.TILT, f"tilt of {tilt:.2f} rad {excess}")

    def _check_speed(self, dq: Array, playing: Playing) -> None:
        joint = np.abs(dq).argmax()
        fast = abs(dq[joint]) > g1.RUNAWAY_SPEED and not any(_flips(*each) for each in playing)
        self._fast_ticks = self._fast_ticks + 1 if fast else 0
        if self._fast_ticks >= SPEED_TICKS:
            speed = f"{dq[joint]:.0f} rad/s (limit {g1.RUNAWAY_SPEED:.0f})"
            self.unstable = Fault(Cause.SPEED, f"{self._names[joint]} speed of {speed}")

    def _check_heat(self, temperature: Array) -> None:
        self._temperatures = temperature.tobytes()
        before = self.overheating
        self.overheating = self._hottest(temperature, g1.WARM, temperature >= g1.WARM)
        self._hot = self.overheating and self._hottest(temperature, g1.HOT, temperature > g1.HOT)
        if self.overheating and not (before or self._hot):
            self._notify(warning(self.overheating))

    def _hottest(self, temperature: Array, limits: tuple[int, int], over: Array) -> str | None:
        if not over.any():
            return None
        joint, part = divmod(int((temperature - limits).argmax()), 2)
        where = f"{self._names[joint]} {('casing', 'winding')[part]}"
        return f"{where} temperature of {temperature[joint, part]:.0f} °C (limit {limits[part]})"

    def _check_battery(self, charge: float | None) -> None:
        self._battery = charge
        self.low_battery = None
        if charge is not None and charge < g1.LOW_BATTERY:
            self.low_battery = f"the battery is at {charge:.0f}%, under {g1.LOW_BATTERY}%"
            self._notify(warning(f"{self.low_battery}; get down, and change it"))


def _nearby(skill: Skill, row: int) -> Array:
    """The verticals of its motion's pelvis around this row."""
    assert skill.reference_up is not None
    rows = round(REFERENCE_S / skill.spec.period)
    return skill.reference_up[max(row - rows, 0) : row + rows + 1]


def _flips(skill: Skill, row: int) -> bool:
    """Whether its motion turns upside down about now. To damp in the air is a certain fall."""
    return skill.reference_up is not None and _nearby(skill, row)[:, 2].min() < UPSIDE_DOWN


def _excess_tilt(quat: list[float], tilt: float, skill: Skill, row: int) -> str | None:
    """What this tilt goes beyond, if it is more than the skill allows at that row of its motion."""
    limit = skill.spec.tilt_limit or TILT_LIMIT
    if tilt <= limit or (skill.on_floor and skill.reference_up is None) or row == BEFORE_ITS_MOTION:
        return None
    if (skill.spec.tilt_limit and not skill.on_floor) or skill.reference_up is None:
        return f"(limit {limit:.2f})"
    nearby = _nearby(skill, row)
    away = math.acos(min(max((nearby @ components.up(quat)).max(), -1), 1))
    if away <= REFERENCE_TILT or (away <= FLIP_TILT and _flips(skill, row)):
        return None
    return f"(limit {limit:.2f}), {away:.2f} rad away from the motion's"
