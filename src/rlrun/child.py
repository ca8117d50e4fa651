"""A side process and the line to it: one JSON object per line, over a socket pair.

This module needs only the standard library, because the far end may run in a Python that has
ROS and none of rlrun's dependencies.
"""

from __future__ import annotations

import json
import os
import select
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

Message = dict[str, Any]
GRACE_S = 1.0  # for a side process to end in order
_NICENESS = 10
_READ_BYTES = 16384  # at one go, so that a flood cannot hold up the desk
# Its own process group keeps the terminal's signals away. A new session would too, but Linux
# shares the processor evenly between sessions, whatever their niceness. Of rlrun's environment
# only the package itself is borrowed, and the working folder is never searched.
_BOOT = """
import os, sys
os.setpgid(0, 0)
sys.path[:] = filter(None, sys.path)
import importlib.machinery, importlib.util, runpy
spec = importlib.machinery.PathFinder.find_spec("rlrun", [sys.argv[1]])
sys.modules["rlrun"] = importlib.util.module_from_spec(spec)
runpy.run_module(sys.argv[2], run_name="__main__")
"""


class Ended(Exception):
    """The side process is gone. The text is its last words."""


class Child:
    """The desk's end. Only `await_ready` and `close` ever wait."""

    def __init__(
        self, python: Sequence[str], module: str, settings: Message, **options: Any
    ) -> None:
        """`options` go to `subprocess.Popen`."""
        self._socket, far_end = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._unsent = self._unread = b""
        self._started = False
        with far_end:
            self._process = subprocess.Popen(
                [*python, "-c", _BOOT, str(Path(__file__).parents[1]), module],
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                **options,
            )
        self._socket.setblocking(False)
        self.send(settings)

    def await_ready(self, patience: float) -> None:
        """Wait for the first message, and leave it there."""
        if not select.select([self._socket], [], [], patience)[0]:
            raise Ended(f"it did not start within {patience:g} s")
        self._read(socket.MSG_PEEK)

    def send(self, message: Message) -> None:
        """Dropped if the other end is behind, but never sent in part."""
        self._flush()
        if not self._unsent:
            self._unsent = _line(message)
            self._flush()

    def receive(self) -> list[Message]:
        *lines, self._unread = (self._unread + self._read()).split(b"\n")
        return [json.loads(line) for line in lines]

    def close(self) -> None:
        self._socket.close()
        self._log.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_S if self._started else 0)
        self._process.kill()
        self._process.wait()

    def _read(self, flags: int = 0) -> bytes:
        try:
            data = self._socket.recv(_READ_BYTES, flags)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        if not data:
            raise self._ended()
        if not self._started:  # only now, so that it starts quickly on a busy computer too
            self._started = True
            with suppress(OSError):
                os.setpriority(os.PRIO_PGRP, self._process.pid, _NICENESS)  # every thread
        return data

    def _flush(self) -> None:
        if self._unsent:
            with suppress(OSError):  # full, or ended, which `receive` reports
                self._unsent = self._unsent[self._socket.send(self._unsent) :]

    def _ended(self) -> Ended:
        self._process.kill()  # it is on its way out, and keeps its own status
        if (status := self._process.wait()) < 0:
            return Ended(signal.strsignal(-status))
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 1000, 0))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return Ended(lines[-1] if lines else f"exit status {status}")


class Parent:
    """The side process's end. When rlrun goes, however it goes, this process follows."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=os.dup(0))
        self._lines = self._socket.makefile("rb")
        self._sending = threading.Lock()
        self.settings: Message = json.loads(self._lines.readline())
        self.gone = threading.Event()

    def listen(self, take: Callable[[Message], None]) -> None:
        """Call `take` with each message, on a thread."""
        threading.Thread(target=self._listen, args=(take,), daemon=True).start()

    def send(self, **message: Any) -> None:
        """Waits if the desk is behind: nothing is lost on this way, since it may be a stop."""
        line = _line({**message, "at": time.monotonic()})  # one clock for all processes
        with self._sending, suppress(OSError):
            self._socket.sendall(line)

    def _listen(self, take: Callable[[Message], None]) -> None:
        try:
            with suppress(OSError):
                for line in self._lines:
                    if line.endswith(b"\n"):
                        take(json.loads(line))
        finally:
            self.gone.set()
            time.sleep(GRACE_S)
            os._exit(1)


def _line(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"
