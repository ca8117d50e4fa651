"""Names where a policy's step differs from one that was recorded."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rlrun.policy.spec import PolicySpec
from rlrun.robots.state import Array

TOLERANCE = 1e-3  # absolute; processors and inference engines differ by about 1e-5


def differing(ours: Array, recorded: Array, tolerance: float = TOLERANCE) -> Array:
    """Flat indices. NaN differs from everything but NaN."""
    return np.flatnonzero(~np.isclose(ours, recorded, 1e-6, tolerance, equal_nan=True))


def describe(
    what: str, names: Sequence[str], ours: Array, recorded: Array, tolerance: float = TOLERANCE
) -> str | None:
    """The first difference between two vectors whose items have these names."""
    if ours.shape != recorded.shape:
        return f"{what} has {ours.size} values, and the recorded one {recorded.size}"
    off = differing(ours, recorded, tolerance)
    if not off.size:
        return None
    first = off[0]
    others = f" ({off.size - 1} more values differ)" if off.size > 1 else ""
    return f"{what} {names[first]} is {ours[first]:.5g}, recorded {recorded[first]:.5g}{others}"


def observation_names(spec: PolicySpec) -> list[str]:
    """For each of the network's inputs: its term, its item, and its age if any."""
    names = []
    for part in spec.slices:
        term = part.term
        age = f" from {part.age} steps before" if part.age else ""
        if part.ahead:
            age += f" {part.ahead} steps ahead"
        items = [spec.joints[i] if term.definition.per_joint else i for i in term.select]
        names += [f"term {term.name}[{item}]{age}" for item in items]
    return names


def action_names(spec: PolicySpec) -> list[str]:
    """For each of the network's outputs: the joint that it drives."""
    return [f"for {name}" for name in spec.actions.joints]
