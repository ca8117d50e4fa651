"""The supervisor's watch over the loop, and the standby writer that damps when the loop is gone."""

from __future__ import annotations

import select
import threading
import time
from multiprocessing.process import BaseProcess

from rlrun.robots.unitree.link import CommandWriter
from rlrun.runtime.hardware import realtime
from rlrun.runtime.hardware.memory import Flags

STALL_S = 0.06  # with one more look, damping is on the wire well within 100 ms
_LOOK_EVERY_S = 0.01
_START_S = 1.0  # for the first tick, which can only be damping


class Watchdog(threading.Thread):
    """A thread, so that nothing on the desk can hold it up. However the loop ends, it damps."""

    def __init__(self, loop: BaseProcess, flags: Flags, standby: CommandWriter) -> None:
        super().__init__()
        self._loop, self._flags, self._standby = loop, flags, standby
        self.stalled = False

    def run(self) -> None:
        realtime.raise_priority(realtime.WATCHDOG_PRIORITY)  # above a loop that spins
        try:
            self._watch()
        finally:
            self._loop.kill()  # first, or it could wake up and send an old command
            self._standby.damp()

    def _watch(self) -> None:
        ticks, silence, looked_at = 0, -_START_S, time.monotonic()
        while not select.select([self._loop.sentinel], [], [], _LOOK_EVERY_S)[0]:
            now, beat = time.monotonic(), self._flags.ticks
            # Time in which this thread did not run either is no evidence against the loop.
            silence = silence + min(now - looked_at, 2 * _LOOK_EVERY_S) if beat == ticks else 0.0
            ticks, looked_at = beat, now
            if silence >= STALL_S:
                self.stalled = True
                return
