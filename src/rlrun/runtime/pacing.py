"""Keeping a loop to real time, by deadlines that do not drift."""

from __future__ import annotations

import time


class Pacer:
    """Time that is lost is made up by not sleeping; beyond `max_lag` seconds it is given up."""

    def __init__(self, max_lag: float) -> None:
        self._max_lag = max_lag
        self.deadline = time.monotonic()  # at which the current period began

    @property
    def lag(self) -> float:
        """How far the loop is behind, s."""
        return time.monotonic() - self.deadline

    def sleep(self, period: float) -> None:
        """Until `period` seconds after the last deadline."""
        now = time.monotonic()
        self.deadline = (self.deadline if now - self.deadline < self._max_lag else now) + period
        time.sleep(max(self.deadline - now, 0))
