"""A Session on the robot. The run has a fresh process, of which the program is only one input.

So nothing that the program does, with threads, signals or its own death, can reach the robot.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from rlrun.child import Child
from rlrun.errors import InputError, Refused
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import GET_DOWN, PASSIVE
from rlrun.interfaces.program import Status
from rlrun.interfaces.terminal import Keyboard
from rlrun.robots.state import RobotState
from rlrun.session.backends import Outcome
from rlrun.session.config import RunConfig
from rlrun.session.drivers import LOG, LogScreen

CALL_EVERY_S = 0.02  # while the program waits
GET_DOWN_S = 20.0  # for which leaving the block waits for a get_down that is under way
_ANSWERS = Event.CONFIRM | Event.STOP
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}


class Reply(NamedTuple):
    """From the run's process, to each call and once more at its end."""

    messages: list[tuple[str, bool]]  # for the operator, and whether each is urgent
    status: Status | None  # None until the run is in control
    question: str | None = None  # that a person is being asked
    result: Any = None
    error: InputError | None = None
    ended: bool = False  # `result` is then the Outcome, unless there is an error


_Call = tuple[str, tuple[Any, ...], "SimpleQueue[Reply]"]  # method, arguments, and for its reply


class RealDriver:
    """Making it returns once the run is in control, or raises Refused."""

    def __init__(self, config: RunConfig) -> None:
        try:
            pickled = cloudpickle.dumps(config)  # with the very bytes and terms that were loaded
        except Exception as error:  # a user's term may hold anything
            fix = "let it keep its state in `step.memory`, and use no lock, socket or open file"
            raise InputError(
                f"a term cannot be sent to the run's process ({error}): {fix}"
            ) from None
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self._messages: SimpleQueue[tuple[str, bool]] = SimpleQueue()
        self._last = Reply([], None)
        self._keyboard: Keyboard | None = None
        self._child = Child(
            [sys.executable],
            f"{__package__}.supervisor_process",
            env={**_ENVIRONMENT, **os.environ},
            start_new_session=True,  # beyond the terminal's signals, and a kill of the whole job
        )
        self._pipe = self._child.connection()
        # A signal may interrupt the program's main thread anywhere, and its handler may call too.
        self._caller = threading.Thread(target=self._make_calls, daemon=True)
        try:
            self._caller.start()
            with suppress(OSError):
                self._pipe.send((sys.path, pickled))
            while self._exchange("keep_alive").status is None:
                self._check_running()
                self._answer_from_terminal(_ANSWERS | Event.NAVIGATION)
                time.sleep(CALL_EVERY_S)
            self._release_terminal()
        except BaseException:
            self._release_terminal()
            self._calls.put(None)  # which cancels the takeover
            self._child.finish(10.0)
            raise

    def call(self, method: str = "keep_alive", *arguments: Any) -> Status:
        """Call a method of the run's Program."""
        reply = self._exchange(method, *map(_plain, arguments))
        if method != "keep_alive":
            self._check_running()
            if reply.error:
                raise reply.error
        status = reply.status or Status(PASSIVE, str(reply.error), 0, False, None)
        if not (status.busy and reply.question):
            self._release_terminal()
        return status

    def advance(self, seconds: float) -> None:
        """While a request of this program's waits for a person, Y on the terminal confirms it."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._check_running()
            if self._last.status and self._last.status.busy:
                self._answer_from_terminal(_ANSWERS)
            time.sleep(min(left, CALL_EVERY_S))
            self._exchange("keep_alive")

    def reading(self) -> RobotState:
        """A copy of the newest state."""
        reply = self._exchange("reading")
        self._check_running()
        state: RobotState = reply.result
        return state

    def close(self) -> Outcome:
        """End the run if the robot is limp, and else leave it standing under its operator."""
        self._release_terminal()
        try:
            end = time.monotonic() + GET_DOWN_S
            while self.call().state == GET_DOWN and time.monotonic() < end:
                time.sleep(CALL_EVERY_S)
            reply = self._exchange("leave")
            while not reply.ended and reply.status and reply.status.state == PASSIVE:
                time.sleep(CALL_EVERY_S)
                reply = self._exchange("leave")
        finally:
            self._calls.put(None)
        self._caller.join()
        if reply.ended:
            self._child.finish(10.0)
        else:
            LOG.warning(
                "the robot is still up, under its operator: rlrun (pid %d) goes on until a person "
                "gets it down or stops it",
                self._child.process.pid,
            )
            threading.Thread(target=self._child.finish, daemon=True).start()
        return reply.result or Outcome([PASSIVE], str(reply.error), 0.0, 0.0)

    def _exchange(self, method: str, *arguments: Any) -> Reply:
        """Once the run has ended, every call gets its last reply."""
        replies: SimpleQueue[Reply] = SimpleQueue()
        self._calls.put((method, arguments, replies))
        reply = None
        while reply is None:
            if not self._caller.is_alive() and replies.empty():
                raise Refused("the Session has been closed")
            with suppress(Empty):
                reply = replies.get(timeout=1.0)
        with suppress(Empty):
            while True:
                LogScreen().say(*self._messages.get_nowait())
        return reply

    def _make_calls(self) -> None:
        """Send each call and await its reply, until a None comes. Then hang up."""
        with self._pipe:
            for method, arguments, replies in iter(self._calls.get, None):
                if not self._last.ended:
                    self._last = self._send(method, arguments)
                    for message in self._last.messages:
                        self._messages.put(message)
                replies.put(self._last)

    def _send(self, method: str, arguments: tuple[Any, ...]) -> Reply:
        with suppress(OSError):  # its last reply may still be there to read
            self._pipe.send((method, arguments))
        try:
            reply: Reply = self._pipe.recv()
        except (EOFError, OSError):
            died = Refused(f"rlrun's process died: {self._child.finish(5.0)}")
            return Reply([], None, error=died, ended=True)
        return reply

    def _check_running(self) -> None:
        last = self._last
        if last.ended:
            fault = last.status and last.status.fault
            raise Refused(
                str(last.error or f"the run has ended: {fault or 'rlrun was told to quit'}")
            )

    def _answer_from_terminal(self, answers: Event) -> None:
        """The terminal is the program's own, so it is read only while a question is open."""
        if not self._last.question:
            self._release_terminal()
            return
        self._keyboard = self._keyboard or Keyboard()
        events = NO_EVENTS
        for each in self._keyboard.poll(time.monotonic()):
            events |= each.events & answers
        if events:
            self._exchange("press", events)

    def _release_terminal(self) -> None:
        keyboard = self._keyboard
        self._keyboard = None
        if keyboard:
            keyboard.close()


def _plain(value: Any) -> Any:
    """In built-in types, since the run's process cannot import the program's own classes."""
    if isinstance(value, dict):
        return {_plain(name): _plain(item) for name, item in value.items()}
    if isinstance(value, str):
        return str.__str__(value)
    try:
        return np.asarray(value, float).tolist()
    except (TypeError, ValueError):
        return repr(value)
