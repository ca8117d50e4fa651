"""The terminal's keyboard and screen. Neither ever blocks, and losing either is survivable."""

from __future__ import annotations

import math
import os
import queue
import re
import select
import shutil
import termios
import threading
import time
import tty
from contextlib import suppress
from typing import Any

from rlrun.fsm.events import Event
from rlrun.interfaces.keys import Keys
from rlrun.runtime.mux import OperatorInput

_STDIN, _STDOUT = 0, 1
ANSWER_S = 2.0  # within which a terminal that is there answers
_ASK_EVERY_S = 0.5
_TRIES = 3
_STATUS_QUESTION, _STATUS_ANSWER = b"\x1b[5n", "\x1b[0n"  # ECMA-48's device status report
# An arrow key is not "[" and "A". Escape and then P, though, is a stop.
_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|O.|[^pP\x1b])?")
_UNFINISHED = re.compile(r"\x1b(\[[0-?]*[ -/]*|O)?\Z")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_CLEAR_LINE = "\r\x1b[K"


class Keyboard:
    """Only a terminal is read: text piped in by accident must not drive a robot."""

    def __init__(self, check_link: bool = False) -> None:
        """With `check_link` it keeps asking the terminal for its status.

        A dead SSH link does not hang up for minutes, but it stops answering at once.
        """
        self._keys = Keys()
        self._saved: list[Any] | None = None
        self._usable = os.isatty(_STDIN)
        self._unfinished = ""  # the start of an escape sequence
        self._questions = _StatusQuestions() if check_link and self._usable else None
        self._open()

    def _open(self) -> None:
        if self._usable and not _in_background():
            with suppress(termios.error):
                self._saved = termios.tcgetattr(_STDIN)
                tty.setcbreak(_STDIN, termios.TCSANOW)
                termios.tcflush(_STDIN, termios.TCIFLUSH)  # keys typed before they could count

    @property
    def can_stop(self) -> bool:
        """Whether a key pressed now would arrive."""
        lost = self._questions is not None and self._questions.unanswered
        return self._saved is not None and not lost and not _in_background()

    def poll(self, now: float) -> list[OperatorInput]:
        """The keys typed since the last call."""
        if not self._saved:  # started in the background, or suspended
            self._open()
        if not self._saved or _in_background():
            return []
        was_lost = self._questions is not None and self._questions.unanswered
        typed = self._read() if select.select([_STDIN], [], [], 0)[0] else ""
        if self._questions and self._saved:
            self._questions.ask()
        inputs = self._keys.read(now, typed.replace("\r", "\n"))
        # What was typed into a dead link is no longer meant when it arrives.
        return [each for each in inputs if each.events == Event.STOP or not was_lost]

    def _read(self) -> str:
        data = b""
        with suppress(OSError):
            data = os.read(_STDIN, 4096)
        if not data:  # hung up
            self._usable = False
            self.close()
        text = self._unfinished + data.decode(errors="ignore")
        self._unfinished = ""
        if self._questions and _STATUS_ANSWER in text:
            self._questions.answered()
        if unfinished := _UNFINISHED.search(text):
            text = text[: unfinished.start()]
            self._unfinished = unfinished[0]
        return _ESCAPE_SEQUENCE.sub("", text)

    def close(self) -> None:
        """Restore the terminal. A later `poll` takes it again."""
        saved = self._saved
        self._saved = None
        if saved and not _in_background():
            with suppress(termios.error, OSError):
                if self._questions and self._questions.pending:  # or the shell gets the answer
                    select.select([_STDIN], [], [], 0.2)
                    termios.tcflush(_STDIN, termios.TCIFLUSH)
                termios.tcsetattr(_STDIN, termios.TCSANOW, saved)


class _StatusQuestions:
    """A terminal that has never answered may not be able to, and is not judged by this."""

    def __init__(self) -> None:
        self._asked = 0
        self._asked_at = -math.inf
        self._waiting_since = math.inf
        self._answers = False

    @property
    def pending(self) -> bool:
        return self._answers and self._waiting_since < math.inf

    @property
    def unanswered(self) -> bool:
        return self._answers and self._asked_at - self._waiting_since >= ANSWER_S

    def answered(self) -> None:
        self._answers = True
        self._waiting_since = math.inf

    def ask(self) -> None:
        now = time.monotonic()
        interval = ANSWER_S if self._waiting_since < math.inf else _ASK_EVERY_S
        if now - self._asked_at < interval or (self._asked >= _TRIES and not self._answers):
            return
        self._asked += 1
        self._asked_at = now
        self._waiting_since = min(self._waiting_since, now)
        with suppress(OSError):  # opened anew, so that only this write does not block
            terminal = os.open(os.ttyname(_STDIN), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
            try:
                os.write(terminal, _STATUS_QUESTION)
            finally:
                os.close(terminal)


def _in_background() -> bool:
    """Touching the terminal from the background would suspend the process."""
    try:
        return os.tcgetpgrp(_STDIN) != os.getpgrp()
    except OSError:
        return False


class TerminalScreen:
    """Messages above a live status line. A thread writes them, and drops what cannot be written."""

    def __init__(self) -> None:
        self._clear = _CLEAR_LINE if os.isatty(_STDOUT) else ""
        self._queue: queue.Queue[str | None] = queue.Queue(1000)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def say(self, text: str, urgent: bool = False) -> None:
        """Print a message."""
        self._put(self._clear + _CONTROL.sub("?", text) + "\n")

    def status(self, text: str) -> None:
        """Replace the status line, on a terminal."""
        if self._clear and self._queue.empty():
            width = shutil.get_terminal_size().columns - 1
            self._put(self._clear + _CONTROL.sub("?", text)[:width])

    def close(self) -> None:
        """Write what is left, within half a second."""
        self._put(self._clear)
        self._put(None)
        self._writer.join(0.5)

    def _put(self, text: str | None) -> None:
        with suppress(queue.Full):
            self._queue.put_nowait(text)

    def _write(self) -> None:
        while (text := self._queue.get()) is not None:
            with suppress(OSError):
                os.write(_STDOUT, text.encode(errors="replace"))
