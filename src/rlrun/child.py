"""Child processes: the window, the video, the browser view, ROS, and a Session's supervisor.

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
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

Message = dict[str, Any]
GRACE_S = 1.0  # for a child to end in order
_NICENESS = 10
_READ_BYTES = 16384  # at one go, so that a flood cannot hold up the parent
# Its own process group keeps the terminal's signals away. A new session would too, but Linux
# shares the processor evenly between sessions, whatever their niceness. Of rlrun's environment
# only the package itself is borrowed, and the working folder is never searched.
_BOOT = """
import os, sys
if os.getpgrp() != os.getpid():
    os.setpgid(0, 0)
sys.path[:] = filter(None, sys.path)
import importlib.machinery, importlib.util, runpy
spec = importlib.machinery.PathFinder.find_spec("rlrun", [sys.argv[1]])
sys.modules["rlrun"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["rlrun"])
runpy.run_module(sys.argv[2], run_name="__main__")
"""


class Ended(Exception):
    """The child is gone. The text is its last words."""


class Child:
    """A module of rlrun in a fresh process, whose stdin is the far end of `socket`."""

    def __init__(self, python: Sequence[str], module: str, **options: Any) -> None:
        """`options` go to `subprocess.Popen`."""
        self.socket, far_end = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with far_end:
            self.process = subprocess.Popen(
                [*python, "-c", _BOOT, str(Path(__file__).parents[1]), module],
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                **options,
            )

    def connection(self) -> Connection:
        """Turn the socket into a pipe of Python objects, for a child in this same Python."""
        return Connection(self.socket.detach())

    def finish(self, timeout: float | None = None) -> str | None:
        """Wait for the process, and kill it after `timeout` s. Returns what went wrong in it."""
        if self._log.closed:
            return None
        with self._log:
            try:
                status = self.process.wait(timeout)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
                return None
            if status <= 0:
                return signal.strsignal(-status) if status else None
            self._log.seek(max(self._log.seek(0, os.SEEK_END) - 1000, 0))
            lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else f"exit status {status}"


def parent_connection() -> Connection:
    """In a child: its end of `Child.connection`, which closes when the parent ends."""
    return Connection(os.dup(0))


class Channel(Child):
    """A child that speaks JSON, an object a line. Only `await_ready` and `close` ever wait."""

    def __init__(
        self, python: Sequence[str], module: str, settings: Message, **options: Any
    ) -> None:
        super().__init__(python, module, **options)
        self._unsent = self._unread = b""
        self._started = False
        self.socket.setblocking(False)
        self.send(settings)

    def await_ready(self, patience: float) -> None:
        """Wait for the first message, and leave it there."""
        if not select.select([self.socket], [], [], patience)[0]:
            raise Ended(f"it did not start within {patience:g} s")
        self._read(socket.MSG_PEEK)

    def send(self, message: Message) -> None:
        """Dropped if the other end is behind, but never sent in part."""
        self._flush()
        if not self._unsent:
            self._unsent = _line(message)
            self._flush()

    def receive(self) -> list[Message]:
        """What has arrived. Raises Ended once the process is gone."""
        *lines, self._unread = (self._unread + self._read()).split(b"\n")
        return [json.loads(line) for line in lines]

    def close(self) -> None:
        """Hang up, and give the process a moment to end in order."""
        self.socket.close()
        self.finish(GRACE_S if self._started else 0)

    def _read(self, flags: int = 0) -> bytes:
        try:
            data = self.socket.recv(_READ_BYTES, flags)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        if not data:
            raise Ended(self.finish(GRACE_S) or "it has ended")
        if not self._started:  # only now, so that it starts quickly on a busy computer too
            self._started = True
            with suppress(OSError):
                os.setpriority(os.PRIO_PGRP, self.process.pid, _NICENESS)  # every thread
        return data

    def _flush(self) -> None:
        if self._unsent:
            with suppress(OSError):  # full, or ended, which `receive` reports
                self._unsent = self._unsent[self.socket.send(self._unsent) :]


class Parent:
    """The child's end of a Channel. When rlrun goes, however it goes, this process follows."""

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
        """Waits if the parent is behind: nothing is lost on this way, since it may be a stop."""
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
