"""What a policy can be told: a velocity, and any further commands by name."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.errors import Refused, bad_input
from rlrun.robots.components import FLOATS, Components, Ops
from rlrun.robots.state import STILL

VELOCITY = "velocity"
HEIGHT = "height"  # the one named command that keys and buttons give
FRAME = "frame"  # of a stream, which travels with the named commands
Commands = Mapping[str, Components]  # by name; the velocity travels beside them
NO_COMMANDS: Commands = {}


@dataclass(frozen=True)
class Channel:
    """One command: a few numbers, each with a default and a range."""

    name: str
    default: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    rate: float = math.inf  # at which the runtime lets it change, per s
    joints: tuple[str, ...] = ()  # whose targets its values move
    from_default: bool = False  # they are added to those joints' default, and do not replace it
    walking: float | None = None  # of a flag: its value while the robot walks
    stands_below: float = -math.inf  # a value under which the runtime gives it no velocity

    def clamp(self, values: Components, ops: Ops = FLOATS) -> Components:
        """The values, each brought within its range."""
        return tuple(map(ops.clip, values, self.low, self.high))


def velocity_channel(ranges: Sequence[tuple[float, float]]) -> Channel:
    """From the low and high of forward and left in m/s, and of the yaw rate in rad/s."""
    low, high = zip(*ranges, strict=True)
    return Channel(VELOCITY, STILL, low, high)


def checked_values(name: str, given: Any, width: int) -> tuple[float, ...]:
    """A user's value for a command, as `width` finite floats. Raises InputError otherwise."""
    try:
        values = np.asarray(given, float).tolist()
        values = values if values.__class__ is list else [values]
        if len(values) == width and math.isfinite(sum(values)):  # a nested list raises
            return tuple(values)
    except (OverflowError, TypeError, ValueError):
        pass
    expected = "one finite number" if width == 1 else f"{width} finite numbers"
    raise bad_input("command", name, found=repr(given)[:200], expected=expected, fix="correct it")


def checked_commands(
    given: Mapping[str, Any], channels: Mapping[str, Channel], policy: str
) -> dict[str, tuple[float, ...]]:
    """Raises Refused for a command that `policy` does not take, and InputError for a bad value."""
    checked = {}
    for name, values in given.items():
        if name not in channels:
            taken = f"only {', '.join(channels)}" if channels else "no commands"
            raise Refused(f"{name} refused: {policy} takes {taken}")
        checked[name] = checked_values(name, values, len(channels[name].default))
    return checked
