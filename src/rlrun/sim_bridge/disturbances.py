"""Ways in which a real robot differs from its model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rlrun.robots.state import RobotState

# Standard deviations at `noise` 1. They are assumed, not measured on a robot.
NOISE = {"q": 0.005, "dq": 0.3, "gyro": 0.05, "quat": 0.005, "accel": 0.2, "tau": 0.5}
_BATCH = 256  # ticks of noise drawn at once


@dataclass(frozen=True)
class Disturbances:
    """How a simulated robot differs from the ideal one."""

    delay: float = 0.0  # of every command, s; rounded to physics steps
    noise: float = 0.0  # multiplies NOISE
    friction: float | None = None  # of every surface
    payload: float = 0.0  # on the torso, kg
    encoder_offset: float = 0.0  # each joint's is drawn once, within ± this, rad
    accel_bias: float = 0.0  # likewise for each axis, m/s²


class SensorErrors:
    """Adds noise and offsets to one state's readings."""

    def __init__(
        self, disturbances: Disturbances, state: RobotState, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        self._quat = state.quat
        self._readings = [getattr(state, name) for name in NOISE]
        sizes = [len(reading) for reading in self._readings]
        self._splits = np.cumsum(sizes)[:-1]
        self._deviation = np.repeat(list(NOISE.values()), sizes) * disturbances.noise
        limits = {"q": disturbances.encoder_offset, "accel": disturbances.accel_bias}
        self._bias = rng.uniform(-1, 1, sum(sizes)) * np.repeat(
            [limits.get(n, 0) for n in NOISE], sizes
        )
        self.encoder_offset = self._bias[: len(state.q)]
        self._batch: list[tuple[np.ndarray, ...]] = []

    def apply(self) -> None:
        """Spoil the clean readings that the state holds now."""
        if not self._batch:
            errors = (
                self._rng.standard_normal((_BATCH, len(self._bias))) * self._deviation + self._bias
            )
            self._batch = list(zip(*np.split(errors, self._splits, axis=1), strict=True))
        for reading, error in zip(self._readings, self._batch.pop(), strict=True):
            reading += error
        self._quat *= self._quat.dot(self._quat) ** -0.5
