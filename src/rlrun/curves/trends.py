"""A run's curves on one grid of blocks, and their changes measured against their own noise."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlrun.curves.logs import Curve, Log
from rlrun.curves.tags import GOOD_ENDING
from rlrun.robots.state import Array

CLEAR = 3  # a change counts from this many times the noise
_EDGE_BLOCKS = 3
# Trainers take at least 16 steps an iteration, and episodes last up to about 1,000.
_STEPS_PER_ITERATION = 16
_MAX_WARM_UP = 64


@dataclass(frozen=True)
class Trend:
    """One curve, with a value for each block of iterations."""

    values: Array

    @cached_property
    def noise(self) -> float:
        """The standard deviation of a block about the line through others some way off.

        Neighbours would not do: logged means are running means, so they wander together.
        """
        gap = max(1, len(self.values) // 20)
        bend = self.values[gap:-gap] - (self.values[: -2 * gap] + self.values[2 * gap :]) / 2
        return float(1.21 * np.median(np.abs(bend))) if len(bend) else 0.0

    @cached_property
    def smooth(self) -> Array:
        """A running median, so that no lucky or unlucky block decides anything."""
        reach = min(max(1, len(self.values) // 60), 10)
        padded = np.pad(self.values, reach, "reflect")
        return np.median(np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1), axis=1)

    @property
    def first(self) -> float:
        """The level in the first few blocks."""
        return float(np.median(self.values[:_EDGE_BLOCKS]))

    @property
    def last(self) -> float:
        """The level in the last few blocks."""
        return float(np.median(self.values[-_EDGE_BLOCKS:]))

    @property
    def final(self) -> float:
        """The level in the last tenth of the run."""
        return self.at(1)

    def at(self, share: float) -> float:
        """The level in the tenth of the run that ends at `share` of it."""
        end = max(1, round(share * len(self.values)))
        return float(np.median(self.values[max(0, end - max(2, len(self.values) // 10)) : end]))

    def exceeds(self, high: float, low: float, share: float) -> bool:
        """Whether two levels differ clearly, and by `share` of the larger."""
        return bool(high - low > max(CLEAR * self.noise, share * max(abs(high), abs(low))))


class Trends:
    """The finite values of a log that has a reward, without the false ones after each start."""

    def __init__(self, log: Log, until: int | None = None) -> None:
        curves = {}
        for name, (steps, values) in log.curves.items():
            kept = np.isfinite(values) if until is None else np.isfinite(values) & (steps < until)
            if kept.any():
                curves[name] = Curve(steps[kept], values[kept])
        steps = curves["reward"].steps if "reward" in curves else np.zeros(0, int)
        for start in log.starts if "length" in curves else ():
            steps = steps[(steps < start) | (steps >= start + _warm_up(curves["length"], start))]
        size = min(max(5, len(steps) // 200), 25)
        blocks = steps[len(steps) % size :].reshape(-1, size)
        self.steps: Array = blocks[:, size // 2]  # each block's middle iteration
        self.resumed = min(log.starts) > _MAX_WARM_UP  # its beginning is in another folder
        self.all: dict[str, Trend] = {}
        for name, curve in curves.items() if len(blocks) else ():
            # Endings may be rare counts, whose median is zero.
            average = np.mean if name.startswith("ending/") else np.median
            self.all[name] = Trend(average(np.interp(blocks, *curve), axis=1))

    def group(self, group: str, pattern: re.Pattern[str] | str = "") -> dict[str, Trend]:
        """The curves of a group such as `term`, under their own names, that match `pattern`."""
        prefix = f"{group}/"
        own = {k.removeprefix(prefix): v for k, v in self.all.items() if k.startswith(prefix)}
        return {name: trend for name, trend in own.items() if re.search(pattern, name)}

    @cached_property
    def endings(self) -> dict[str, Trend]:
        """Each ending's share of all, whether the log has counts or shares."""
        endings = self.group("ending")
        total = np.maximum(sum(trend.values for trend in endings.values()), 1e-12)
        return {name: Trend(trend.values / total) for name, trend in endings.items()}

    @cached_property
    def completed(self) -> float | None:
        """The share of episodes that end well by the end of the run, if the log tells."""
        good = [trend.final for name, trend in self.endings.items() if GOOD_ENDING.search(name)]
        known = good and any(trend.final for trend in self.endings.values())
        return min(sum(good), 1.0) if known else None

    def harder(self, start: int = 0, end: int = -1) -> str | None:
        """A curriculum that rose by a tenth of its range between two blocks, in words."""
        for name, trend in self.group("curriculum").items():
            before, after = trend.smooth[[start, end]]
            if abs(after) - abs(before) > max(CLEAR * trend.noise, 0.1 * np.ptp(trend.smooth)):
                return f"the curriculum's {name} went from {number(before)} to {number(after)}"
        return None


def _warm_up(length: Curve, start: int) -> int:
    """For how many iterations only the short episodes have had time to end."""
    # A new policy's episodes are truly short, and their early growth is learning.
    near = np.abs(length.steps - start) < (100 if start > 1 else 20)
    full = length.values[near].max(initial=0)
    reached = length.steps[near & (length.steps >= start) & (length.values >= 0.9 * full)] - start
    return int(min(full / _STEPS_PER_ITERATION, reached.min(initial=_MAX_WARM_UP)))


def number(value: float) -> str:
    """Three figures, with no exponent for everyday sizes."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value + 0.0:.3g}"
