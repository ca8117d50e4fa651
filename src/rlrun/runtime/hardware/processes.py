"""Forking the loop and the watchdog, and telling at once when a process is on its way out."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from rlrun.runtime.hardware.memory import Flags

QUIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGTSTP)
_EXITING = 0x4  # PF_EXITING, in a task's flags


class ProcessWatch:
    """A killed process lingers until it has had the processor and freed its memory.

    On a busy computer that is too long to wait, but /proc shows the signal as soon as it is sent.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._stat = os.open(f"/proc/{pid}/task/{pid}/stat", os.O_RDONLY)  # never a later process's

    @property
    def ending(self) -> bool:
        """Whether it has been killed, is exiting, or is gone."""
        try:
            fields = os.pread(self._stat, 1024, 0).rpartition(b")")[2].split(maxsplit=29)
        except ProcessLookupError:
            return True
        state = fields[0]
        flags = int(fields[6])
        pending = int(fields[28])
        return state in b"ZX" or bool(flags & _EXITING or pending >> (signal.SIGKILL - 1) & 1)

    def kill(self) -> None:
        """With SIGKILL, which also ends a stopped process."""
        if not self.ending:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def close(self) -> None:
        """Stop watching."""
        os.close(self._stat)


def detach(flags: Flags) -> None:
    """The first step of a forked process: leave the terminal, and turn signals into `quit`."""
    # In a group of its own, it outlives a SIGKILL or SIGSTOP sent to the user's whole job.
    os.setpgid(0, 0)
    for number in QUIT_SIGNALS:
        signal.signal(number, lambda *_: setattr(flags, "quit", True))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # DDS logs a failed send, and a full pipe would block it
        os.dup2(nowhere, stream)
