"""Takes each of a walker's named commands to both ends of its range."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlrun.policy.commands import Channel, Commands
from rlrun.policy.spec import PolicyIO
from rlrun.robots.robot import mirror, short_name

HOLD_S = 1.0  # at each end
JOINT_HOLD_S = 0.3


class Stage(NamedTuple):
    """One stretch of the sweep."""

    seconds: float
    commands: Commands
    text: str


def sweep(spec: PolicyIO) -> list[Stage]:
    """One command at a time, and of its values one at a time. A joint goes with its twin."""
    return [stage for channel in spec.named_commands.values() for stage in _stages(channel)]


def _stages(channel: Channel) -> Iterator[Stage]:
    default = np.array(channel.default)
    twins, signs = np.arange(len(default)), np.ones(len(default))
    if channel.joints:
        twins, signs = mirror(channel.joints)
    before = default
    for place in np.flatnonzero(twins >= np.arange(len(default))):
        for end in (channel.low[place], channel.high[place]):
            values = default.copy()
            values[twins[place]] = end * signs[place]
            values[place] = end
            if (values == default).all():
                continue
            seconds = np.abs(values - before).max() / channel.rate
            seconds += JOINT_HOLD_S if channel.joints else HOLD_S
            what = f"{channel.name}[{place}]" if len(default) > 1 else channel.name
            if channel.joints:
                what = short_name(channel.joints[place])
            yield Stage(seconds, {channel.name: tuple(values.tolist())}, f"{what} at {end:.3g}")
            before = values
    if (before != default).any():
        seconds = np.abs(before - default).max() / channel.rate + JOINT_HOLD_S
        yield Stage(seconds, {}, f"{channel.name} on the way back")
