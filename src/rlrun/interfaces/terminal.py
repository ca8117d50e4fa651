"""The terminal's keyboard and screen. Neither ever blocks, and losing either is survivable."""

from __future__ import annotations

import os
import queue
import re
import select
import shutil
import termios
import threading
import tty
from contextlib import suppress
from typing import Any

from rlrun.interfaces.keys import Keys
from rlrun.runtime.mux import OperatorInput

_STDIN, _STDOUT = 0, 1
_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|O.|.)?")  # an arrow key is not "[" and "A"
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_CLEAR_LINE = "\r\x1b[K"


class Keyboard:
    """Only a terminal is read: text piped in by accident must not drive a robot."""

    def __init__(self) -> None:
        self._keys = Keys()
        self._saved: list[Any] | None = None
        self._usable = os.isatty(_STDIN)
        self._open()

    def _open(self) -> None:
        if self._usable and not _in_background():
            with suppress(termios.error):
                self._saved = termios.tcgetattr(_STDIN)
                tty.setcbreak(_STDIN, termios.TCSANOW)
                termios.tcflush(_STDIN, termios.TCIFLUSH)  # keys typed before they could count

    @property
    def can_stop(self) -> bool:
        return self._saved is not None

    def poll(self, now: float) -> list[OperatorInput]:
        if not self._saved:  # started in the background, or suspended
            self._open()
        if not self._saved or not select.select([_STDIN], [], [], 0)[0] or _in_background():
            return []
        typed = b""
        with suppress(OSError):
            typed = os.read(_STDIN, 256)
        if not typed:  # hung up
            self._usable = False
            self.close()
        text = _ESCAPE_SEQUENCE.sub("", typed.decode(errors="ignore"))
        return self._keys.read(now, text.replace("\r", "\n"))

    def close(self) -> None:
        saved, self._saved = self._saved, None
        if saved and not _in_background():
            with suppress(termios.error):
                termios.tcsetattr(_STDIN, termios.TCSANOW, saved)


def _in_background() -> bool:
    """Touching the terminal from the background would suspend the process."""
    try:
        return os.tcgetpgrp(_STDIN) != os.getpgrp()
    except OSError:
        return False


class Screen:
    """Messages above a live status line. A thread writes them, and drops what cannot be written."""

    def __init__(self) -> None:
        self._live = os.isatty(_STDOUT)
        self._queue: queue.Queue[str | None] = queue.Queue(1000)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def say(self, text: str) -> None:
        self._put(_CLEAR_LINE * self._live + _CONTROL.sub("?", text) + "\n")

    def status(self, text: str) -> None:
        if self._live and self._queue.empty():
            self._put(
                _CLEAR_LINE + _CONTROL.sub("?", text)[: shutil.get_terminal_size().columns - 1]
            )

    def close(self) -> None:
        self._put(_CLEAR_LINE * self._live)
        self._put(None)
        self._writer.join(0.5)

    def _put(self, text: str | None) -> None:
        with suppress(queue.Full):
            self._queue.put_nowait(text)

    def _write(self) -> None:
        while (text := self._queue.get()) is not None:
            with suppress(OSError):
                os.write(_STDOUT, text.encode(errors="replace"))
