"""The checks on every state. Damping drops a standing robot, so a false trip is an accident too."""

from __future__ import annotations

import math

import numpy as np

from rlrun.robots.robot import Robot
from rlrun.robots.state import Array, RobotState

TILT_TICKS = 3
SPEED_LIMIT = 35.0  # rad/s
SPEED_TICKS = 8  # landings and hard pushes exceed the limit for less
WARM = np.array([75, 100])  # casing and winding, °C
HOT = np.array([85, 120])  # where Unitree's own controllers stop


class Guards:
    def __init__(self, robot: Robot) -> None:
        self._names = robot.joint_names
        self.warm: str | None = None  # a motor is too warm for a skill
        self.upset: str | None = (
            None  # tilted or whirling: no fault for a robot that is already limp
        )
        self._tilted_ticks = self._fast_ticks = 0
        self._hot: str | None = None
        self._flagged: str | None = None
        self._temperatures = self._errors = b""
        self._known_errors: Array | None = None

    def check(self, state: RobotState, tilt_limit: float) -> str | None:
        """The fault that this state shows, if any. Also sets `warm` and `upset`."""
        if state.problem:
            return state.problem
        w, x, y, z = state.quat.tolist()
        speed_squared, leaning = state.dq.dot(state.dq), x * x + y * y
        norm = w * w + z * z + leaning
        if not math.isfinite(
            speed_squared + state.q.dot(state.q) + sum(state.gyro.tolist()) + norm
        ):
            return f"NaN or infinity in the state's {self._not_finite(state)}"
        if not 0.8 < norm < 1.2:
            return f"the IMU's quaternion has length {math.sqrt(norm):.2f}"

        self.upset = None
        cosine = 1 - 2 * leaning / norm
        self._tilted_ticks = self._tilted_ticks + 1 if cosine < math.cos(tilt_limit) else 0
        if self._tilted_ticks >= TILT_TICKS:
            self.upset = f"tilt of {math.acos(max(cosine, -1)):.2f} rad (limit {tilt_limit:.2f})"
        fast = speed_squared > SPEED_LIMIT**2 and np.abs(state.dq).max() > SPEED_LIMIT
        self._fast_ticks = self._fast_ticks + 1 if fast else 0
        if self._fast_ticks >= SPEED_TICKS:
            joint = np.abs(state.dq).argmax()
            speed = f"{state.dq[joint]:.0f} rad/s (limit {SPEED_LIMIT:.0f})"
            self.upset = f"{self._names[joint]} speed of {speed}"

        # These two rarely change, and comparing bytes is quicker than looking at them.
        if state.temperature is not None and state.temperature.tobytes() != self._temperatures:
            self._temperatures = state.temperature.tobytes()
            self.warm = self._over(state.temperature, WARM)
            self._hot = self.warm and self._over(state.temperature, HOT)
        if state.motor_error is not None and state.motor_error.tobytes() != self._errors:
            self._errors = state.motor_error.tobytes()
            self._flagged = self._new_error(state.motor_error)
        return self._hot or self._flagged

    def _not_finite(self, state: RobotState) -> str:
        bad = np.flatnonzero(~np.isfinite(state.q * state.q + state.dq * state.dq))
        return self._names[bad[0]] if bad.size else "IMU"

    def _over(self, temperature: Array, limits: Array) -> str | None:
        excess = temperature - limits
        joint, part = divmod(int(excess.argmax()), 2)
        if excess[joint, part] < 0:
            return None
        where = f"{self._names[joint]} {('casing', 'winding')[part]}"
        return f"{where} temperature of {temperature[joint, part]:.0f} °C (limit {limits[part]})"

    def _new_error(self, errors: Array) -> str | None:
        """Flags that have been set since the first state are not news."""
        self._known_errors = (
            errors.copy() if self._known_errors is None else self._known_errors & errors
        )
        new = np.flatnonzero(errors & ~self._known_errors)
        return (
            f"{self._names[new[0]]} reports motor error {errors[new[0]]:#x}" if new.size else None
        )
