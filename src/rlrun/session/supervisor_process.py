"""The process of a Session's run on the robot. It outlives the program until the robot is limp."""

from __future__ import annotations

import pickle
import sys
from collections import deque
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from rlrun.child import parent_connection
from rlrun.errors import InputError
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import PASSIVE
from rlrun.interfaces.program import Program, Status
from rlrun.recording.layout import tick_dtype
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.records import recorded_states, text
from rlrun.session.backends import Outcome
from rlrun.session.real import HardwareRun
from rlrun.session.supervised import Reply

_SETTLE_S = 0.1  # for the program's last request to show, before a limp robot ends the run


class ProgramLink:
    """The run's screen and one of its inputs. It only ever answers, so it never has to wait."""

    can_stop = False

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._messages: deque[tuple[str, bool]] = deque(maxlen=200)
        self._left_at: float | None = None
        self.run: HardwareRun | None = None
        self.program: Program | None = None  # once the run is in control

    def say(self, text: str, urgent: bool = False) -> None:
        """Keep a message for the next reply."""
        self._messages.append((text, urgent))

    def warn(self, text: str) -> None:
        """Likewise, for one that is urgent."""
        self.say(text, urgent=True)

    def status(self, text: str) -> None:
        """A program has no status line."""

    def close(self) -> None:
        """The pipe stays open for `finish`."""

    def poll(self, now: float) -> list[OperatorInput]:
        """Answer a call, if there is one."""
        events = NO_EVENTS
        try:
            if not self._pipe.closed and self._pipe.poll():
                method, arguments = self._pipe.recv()
                if method == "press":
                    (events,) = arguments
                self._pipe.send(self._answer(method, arguments, now))
        except (EOFError, OSError):
            self._pipe.close()
            self._leave(now)
        if self._left_at is not None and self._limp(now - self._left_at):
            events |= Event.QUIT
        return [OperatorInput(events)] if events else []

    def finish(self, result: Outcome | None, error: InputError | None) -> None:
        """Send the last reply."""
        status = self._status(result.fault) if result else None
        with suppress(OSError):
            self._pipe.send(Reply(list(self._messages), status, None, result, error, ended=True))

    def _answer(self, method: str, arguments: tuple[Any, ...], now: float) -> Reply:
        assert self.run
        io = self.run.io
        result = error = status = None
        if self.program and io.latest is not None:
            try:
                result = self._call(self.program, method, arguments, now)
            except InputError as refusal:
                error = refusal
            except Exception as failure:  # the program must get an answer, whatever it sent
                error = InputError(f"{method} failed: {failure!r}")
            status = self._status(text(io.latest["fault"]) or None)
        messages = list(self._messages)
        self._messages.clear()
        return Reply(messages, status, io.question, result, error)

    def _call(self, program: Program, method: str, arguments: tuple[Any, ...], now: float) -> Any:
        assert self.run
        program.keep_alive()
        if method in ("request", "command", "stream"):
            getattr(program, method)(*arguments)
        elif method == "reading":
            record: Any = self.run.io.latest
            layout = tick_dtype(self.run.io.skills.robot.joints)
            (state,) = recorded_states(np.frombuffer(record.tobytes(), layout, 1))
            state.problem = text(record["problem"]) or None
            return state
        elif method == "leave":
            self._leave(now)
            return self.run.outcome()
        return None

    def _status(self, fault: str | None) -> Status | None:
        return self.program.status(fault) if self.program else None

    def _leave(self, now: float) -> None:
        if self._left_at is None:
            self._left_at = now
            if self.program:
                self.program.leave()

    def _limp(self, since_leaving: float) -> bool:
        if not (self.run and self.program):
            return True
        return since_leaving > _SETTLE_S and self.run.io.states[-1] == PASSIVE


def main() -> None:
    """Run what the parent sends."""
    pipe = parent_connection()
    sys.path[:], pickled = pipe.recv()  # a user's term may be in a module of theirs
    link = ProgramLink(pipe)
    result = error = None
    try:
        config = pickle.loads(pickled)
        with closing(HardwareRun(config, config.backend, lambda: link, link.warn)) as run:
            link.run = run
            run.io.inputs.append(link)
            run.take_control()
            link.program = Program(run.io, hardware=True)
            # First, so that a call reaches the loop in the same round.
            run.io.inputs.sort(key=lambda source: source is not link)
            run.serve([pipe])
            result = run.outcome()
    except InputError as refusal:
        error = refusal
    except OSError as failure:
        error = InputError(
            f"{failure.filename or 'input or output'}: {failure.strerror or failure}"
        )
    link.finish(result, error)


if __name__ == "__main__":
    main()
