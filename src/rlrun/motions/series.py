"""Values over time, with a row for each frame."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rlrun.robots.state import Array


def spread(frames: int, count: int) -> Array:
    """At most `count` rows, evenly from the first to the last."""
    return np.linspace(0, frames - 1, min(frames, count)).astype(int)


def interpolate(values: Array, places: Array) -> Array:
    """Linearly, at rows that need not be whole."""
    rows = np.minimum(places.astype(int), len(values) - 1)
    fraction = (places - rows).reshape(-1, *[1] * (values.ndim - 1))
    return values[rows] + fraction * (values[np.minimum(rows + 1, len(values) - 1)] - values[rows])


def moving(statistic: Callable[..., Array], values: Array, reach: float) -> Array:
    """A statistic such as np.mean over the `reach` rows on either side of each row."""
    rows = round(reach)
    padded = np.pad(values, [(rows, rows)] + [(0, 0)] * (values.ndim - 1), mode="symmetric")
    return statistic(sliding_window_view(padded, 2 * rows + 1, axis=0), axis=-1)


def runs(flags: Array) -> Array:
    """The first row of each stretch of true flags, and the row after its last, [stretch, 2]."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def lasting(flags: Array, rows: float) -> Array:
    """The flags without their stretches of fewer than `rows` rows."""
    kept = flags.copy()
    for first, after in runs(flags):
        kept[first:after] = after - first >= rows
    return kept


def smoothstep(values: Array, low: float, high: float) -> Array:
    """0 up to `low` and 1 from `high`, with no corner between."""
    share = np.clip((values - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)
