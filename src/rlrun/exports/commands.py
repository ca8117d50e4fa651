"""From the settings of a policy's commands to their defaults and limits."""

from __future__ import annotations

import math

import numpy as np

from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import NamedCommand, Settings
from rlrun.policy.commands import FRAME, VELOCITY, Channel

_TAKEN = (VELOCITY, FRAME, "state", "self", "tick")  # by `Policy.step`, or in a recording
RANGE_S = 1.0  # in which a command without a `rate` may cross its whole range


def velocity_ranges(raw: RawSettings, settings: Settings) -> tuple[tuple[float, float], ...] | None:
    """As trained, but always with zero: a request to stand must not walk."""
    if not settings.command_ranges:
        return None
    for axis, (low, high) in zip(("vx", "vy", "yaw"), settings.command_ranges, strict=True):
        if low > high:
            raise raw.error("command_ranges", f"{axis} {low:g} to {high:g}", "low, high")
        if not low <= 0 <= high:
            raw.notes.append(f"it was trained for {axis} {low:g} to {high:g}, and also gets 0")
    return tuple((min(low, 0.0), max(high, 0.0)) for low, high in settings.command_ranges)


def named_channels(
    raw: RawSettings, settings: Settings, joints: tuple[str, ...]
) -> dict[str, Channel]:
    """`joints` are the policy's."""
    channels = {}
    free = set(joints)
    for name, command in settings.named_commands.items():
        key = f"named_commands.{name}"
        if name in _TAKEN:
            raise raw.error(key, "a name that is taken", "another", "rename the command")
        channels[name] = _channel(raw, key, name, command)
        if not command.joints:
            continue
        if not len(command.default) == len(command.joints) == len(free & set(command.joints)):
            expected = "one of the policy's joints for each default, and none in two commands"
            raise raw.error(f"{key}.joints", str(command.joints), expected)
        free -= set(command.joints)
        pose = np.broadcast_to(settings.default_dof_pos, len(joints))
        own = pose[[joints.index(joint) for joint in command.joints]]
        if not command.from_default and not np.allclose(command.default, own):
            expected = f"those joints' default_dof_pos, {own.tolist()}, or from_default: true"
            raise raw.error(f"{key}.default", str(command.default), expected)
    return channels


def _channel(raw: RawSettings, key: str, name: str, command: NamedCommand) -> Channel:
    width = len(command.default)
    if not width or not {len(command.low), len(command.high)} <= {1, width}:
        found = f"{width} defaults, {len(command.low)} lows and {len(command.high)} highs"
        raise raw.error(key, found, "one low and high for all defaults, or one for each")
    low = np.broadcast_to(command.low, width)
    high = np.broadcast_to(command.high, width)
    if not ((low <= command.default) & (high >= command.default)).all():
        raise raw.error(key, f"the default {command.default}", "one from low to high")
    is_flag = command.walking is not None
    if is_flag and not (width == 1 and low[0] <= command.walking <= high[0]):
        expected = "a value from low to high, of a command with one number"
        raise raw.error(f"{key}.walking", str(command.walking), expected)
    return Channel(
        name,
        tuple(command.default),
        tuple(low.tolist()),
        tuple(high.tolist()),
        rate=command.rate or (math.inf if is_flag else float((high - low).max()) / RANGE_S),
        joints=tuple(command.joints),
        from_default=command.from_default,
        walking=command.walking,
        stands_below=-math.inf if command.stands_below is None else command.stands_below,
    )
