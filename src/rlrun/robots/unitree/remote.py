"""The Unitree remote: the 40 bytes of `wireless_remote` in every state."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import NamedTuple

BUTTONS = (  # by bit
    *("R1", "L1", "start", "select", "R2", "L2", "F1", "F2"),
    *("A", "B", "X", "Y", "up", "right", "down", "left"),
)
SILENT = bytes(40)  # what the robot reports with no remote in range
LOST_AFTER = 3.0  # s of silence, as in Unitree's SDK
_LAYOUT = struct.Struct("<2sHfff4xf16x")
_HEADER = b"\x55\x51"  # any bytes but zeros: they tell an idle remote from none


class Remote(NamedTuple):
    """Sticks run from -1 to 1, right and forward positive."""

    buttons: int = 0
    lx: float = 0.0
    rx: float = 0.0
    ry: float = 0.0
    ly: float = 0.0


def decode_remote(data: bytes) -> Remote:
    """From a state's 40 bytes of `wireless_remote`."""
    _, bits, *sticks = _LAYOUT.unpack(data)
    # Far out of range, or NaN, is garbage and not a wish for full speed.
    return Remote(bits, *(x if abs(x) < 1.5 else 0.0 for x in sticks))


def encode_remote(pressed: Iterable[str], sticks: Iterable[float]) -> bytes:
    """`sticks` are lx, rx, ry, ly."""
    return _LAYOUT.pack(_HEADER, sum(1 << BUTTONS.index(name) for name in set(pressed)), *sticks)
