"""The memory that the loop and the supervisor share. Each field has one writer, and no lock."""

from __future__ import annotations

import ctypes
import mmap
from typing import Any

import numpy as np

from rlrun.robots.state import Array
from rlrun.runtime.records import TickRecord

RING_FRAMES = 6000  # a supervisor may stall for 30 s before any is lost
_MARGIN = 200  # the loop may be overwriting these oldest frames while they are copied


class Flags(ctypes.Structure):
    _fields_ = (
        ("ticks", ctypes.c_int64),  # the loop's heartbeat, and how many frames it has finished
        ("attended_at", ctypes.c_double),  # when the desk could last stop the robot (monotonic)
        ("quit", ctypes.c_bool),  # set by either, and never cleared
    )


class LoopMemory:
    """Make it before the fork."""

    def __init__(self, frame: np.dtype[Any]) -> None:
        self.flags = Flags.from_buffer(mmap.mmap(-1, ctypes.sizeof(Flags)))
        memory = mmap.mmap(-1, RING_FRAMES * frame.itemsize, mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self._ring = np.frombuffer(memory, frame)
        self.taken = self.lost = 0  # the supervisor's own counts

    def frame(self, tick: int) -> TickRecord:
        return self._ring[tick % RING_FRAMES]

    def take(self) -> Array:
        """A copy of the frames finished since the last call."""
        end = self.flags.ticks
        start = max(self.taken, end - RING_FRAMES + _MARGIN)
        self.lost += start - self.taken
        self.taken = end
        return self._ring.take(np.arange(start, end) % RING_FRAMES)
