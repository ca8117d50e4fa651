"""The memory that a run's processes share. There is no lock, so none can be left held."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Iterable
from typing import Any

import numpy as np

from rlrun.fsm.notices import Kind, Notice
from rlrun.robots.state import Array
from rlrun.runtime.records import TickRecord, text

RING_SIZE = 6000  # a supervisor may stall for 30 s before any tick is lost
_MARGIN = 200  # the loop may be overwriting these oldest entries while they are copied
_NOTICE = np.dtype([("kind", "S8"), ("subject", "S200"), ("text", "S400"), ("tick", "i8")])


class Flags(ctypes.Structure):
    """Each is one machine word, but for the verdict. Times are on the monotonic clock, s."""

    _fields_ = (
        # The loop writes these.
        ("ticks", ctypes.c_int64),  # how many records it has finished
        ("notices", ctypes.c_int64),
        ("beat_at", ctypes.c_double),  # when it last sent a command
        ("state", ctypes.c_int64),  # then: into Skills.state_names
        ("row", ctypes.c_int64),  # and of the motion in play
        ("righting", ctypes.c_int64),  # and the controller's
        ("ended_limp", ctypes.c_int64),  # it was passive when it was told to quit
        ("stop_sent", ctypes.c_double),  # the `stop_at` that it has sent damping for
        ("control_loss", ctypes.c_int64),  # its link's
        ("resets", ctypes.c_int64),  # the `takeovers` that it has acted on
        # The supervisor writes these.
        ("mode_machine", ctypes.c_int64),  # -1 until it is known; the loop then keeps it current
        ("engaged", ctypes.c_int64),  # the robot may have no other controller: every exit must damp
        ("release_until", ctypes.c_double),  # a requested release may happen until then
        ("takeovers", ctypes.c_int64),  # how many have passed; the first starts the loop
        ("attended_at", ctypes.c_double),  # when one of its inputs could last stop the robot
        ("watchdog", ctypes.c_int64),  # its pid
        # The watchdog writes these, or the supervisor in its place.
        ("watched_at", ctypes.c_double),
        ("verdict", ctypes.c_char * 400),  # the fault for which it ended the loop
        ("ended_stalled", ctypes.c_int64),  # it did end the loop, for a fault or for `quit`
        # Any of the three writes these.
        ("stop_at", ctypes.c_double),  # when a stop was last seen outside the loop
        ("quit", ctypes.c_int64),  # never cleared
    )


class LoopMemory:
    """Make it before the fork. The loop fills two rings, which the supervisor empties."""

    def __init__(self, record: np.dtype[Any]) -> None:
        self.flags = Flags.from_buffer(mmap.mmap(-1, ctypes.sizeof(Flags)))
        self.flags.mode_machine = -1
        self._records = _ring(record)
        self._notices = _ring(_NOTICE)
        self._notices_written = 0  # the loop's own count
        self._notices_taken = 0  # these three are the supervisor's
        self.taken = 0
        self.lost = 0

    def record(self, tick: int) -> TickRecord:
        """The place in the ring of that tick's record."""
        return self._records[tick % RING_SIZE]

    def add_notices(self, notices: Iterable[Notice]) -> None:
        """For the loop."""
        for kind, subject, words, tick in notices:
            entry = (
                kind.name,
                subject.encode(errors="replace"),
                words.encode(errors="replace"),
                tick,
            )
            self._notices[self._notices_written % RING_SIZE] = entry
            self._notices_written += 1

    def publish(self, ticks: int) -> None:
        """For the loop: let the supervisor take this many ticks' records and notices."""
        self.flags.notices = self._notices_written
        self.flags.ticks = ticks

    def take(self) -> tuple[Array, list[Notice]]:
        """For the supervisor: copies of the records and notices published since the last call."""
        end = self.flags.ticks
        records = _span(self._records, self.taken, end)
        self.lost += end - self.taken - len(records)
        self.taken = end
        published = self.flags.notices
        if published == self._notices_taken:
            return records, []
        entries = _span(self._notices, self._notices_taken, published).tolist()
        notices = [
            Notice(Kind[text(kind)], text(subject), text(words), tick)
            for kind, subject, words, tick in entries
            if tick < end  # the others wait for their records
        ]
        self._notices_taken = published - (len(entries) - len(notices))
        return records, notices


def _ring(dtype: np.dtype[Any]) -> Array:
    memory = mmap.mmap(-1, RING_SIZE * dtype.itemsize, mmap.MAP_SHARED | mmap.MAP_POPULATE)
    return np.frombuffer(memory, dtype)


def _span(ring: Array, start: int, end: int) -> Array:
    """Copying bytes is many times quicker than copying a record field by field."""
    places = np.arange(max(start, end - RING_SIZE + _MARGIN), end) % RING_SIZE
    return ring.view(f"V{ring.itemsize}").take(places).view(ring.dtype)
