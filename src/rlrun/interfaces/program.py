"""A user's program as one of a run's inputs. It runs beside the ticks; Session is its far end."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rlrun.errors import Refused
from rlrun.fsm.events import GET_DOWN_EVENTS, LIBRARY, NO_EVENTS, Event
from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import PASSIVE, STREAM
from rlrun.interfaces.sequencer import Sequencer, Steps
from rlrun.policy.commands import VELOCITY, checked_commands
from rlrun.robots.state import STILL, Array
from rlrun.runtime.mux import SILENCE_S, OperatorInput, Source
from rlrun.runtime.operator_io import OperatorIO

_OVERRULING = Event.STOP | Event.HALT | GET_DOWN_EVENTS


class Status(NamedTuple):
    """What a program is told with every call."""

    state: str
    fault: str | None
    ticket: int  # counts its requests
    busy: bool  # the last has yet to be granted or refused
    refusal: str | None  # of the last


class Program(Sequencer):
    """Its commands hold until it has been silent for SILENCE_S, or the state changes.

    On hardware, once a person has stopped or halted the robot or a fault has, the program can only
    stop it too, until a person confirms that it may go on.
    """

    def __init__(self, io: OperatorIO, hardware: bool) -> None:
        super().__init__(io, hardware)
        self._ticket = 0
        self._refusal: str | None = None
        self.waiting = False  # as good as calling all the time
        self._steps: Steps | None = None
        self._stopping = False  # its last request was a stop, which nothing overrules
        self._changed = False  # its commands, since they were last sent
        self._frame: tuple[float, ...] | None = None  # that has yet to be sent
        self._called = False  # since the last poll
        self._called_at = -math.inf
        self._overruled: str | None = None

    def status(self, fault: str | None) -> Status:
        """How things stand. `fault` is the one that is latched."""
        return Status(
            self._io.states[-1], fault, self._ticket, self._steps is not None, self._refusal
        )

    def keep_alive(self) -> None:
        """The program has called."""
        self._called = True

    def leave(self) -> None:
        """The program has ended: drop its commands, and any request but a stop."""
        self._held = self._input()
        self._changed = True
        if not self._stopping:
            self._give_up("the program has ended")

    def request(self, name: str) -> None:
        """Begin asking for a state, in place of any earlier request."""
        events = {"stop": Event.STOP} | LIBRARY | self._skills.requests
        if not self._hardware:
            events["reset"] = Event.RESET | Event.STOP
        if name == STREAM and name not in events:
            raise Refused(f"{name} refused: the Session has no tracker")
        if name not in list(events):  # it may be anything, even unhashable
            raise Refused(f"{name} refused: the requests are {', '.join(events)}")
        stops = Event.STOP in events[name]
        if not stops:
            self._check_allowed(name)
        if name == self._io.states[-1] and name in (skill.name for skill in self._skills.skills):
            raise Refused(f"{name} refused: it is playing already; ask for locomotion first")
        self._give_up("another request took its place")
        self._steps = self._request(PASSIVE if stops else name, events[name])
        self._stopping = stops
        self._refusal = None
        self._ticket += 1
        self.keep_alive()

    def command(self, given: Mapping[str, Any]) -> None:
        """Replace every command: one that is left out has its default."""
        state = self._io.states[-1]
        skill = self._skills.by_name.get(state)
        if given:
            self._check_allowed(", ".join(given))
        commands = checked_commands(given, skill.channels if skill else {}, state)
        vx, vy, wz = commands.pop(VELOCITY, STILL)
        self._held = self._input()._replace(velocity=(vx, vy, wz), commands=commands)
        self._changed = True
        self.keep_alive()

    def stream(self, frame: Sequence[float]) -> None:
        """Take the newest frame: position, wxyz and the joints' angles."""
        self._check_allowed("the frame")
        if (state := self._io.states[-1]) != STREAM:
            raise Refused(f"the frame is refused: this is {state}; ask for {STREAM} first")
        self._frame = tuple(frame)
        self.keep_alive()

    def follow(self, records: Array, notices: Sequence[Notice]) -> None:
        """Take in what the ticks have made of its requests, and of anybody else's."""
        super().follow(records, notices)
        others = self._from_others
        if others & _OVERRULING or any(notice.kind is Kind.ENTERED for notice in notices):
            self._held = self._input()
        if not self._hardware:
            self._from_others = NO_EVENTS
        elif faults := [notice for notice in notices if notice.kind is Kind.FAULT]:
            self._overrule(f"there was a fault: {faults[0].text}")
        elif others & _OVERRULING and Event.QUIT not in others:
            self._overrule("the operator has taken over")
        elif self._overruled and _confirmed(records):
            self._overruled = None
            self._io.say("the program may go on", urgent=True)

    def poll(self, now: float) -> list[OperatorInput]:
        """What it has to say at `now` s on the run's clock."""
        self._now = now
        if self._called or self.waiting:
            self._called = False
            self._called_at = now
        elif now - self._called_at > SILENCE_S:
            self._changed |= self._held != self._input()
            self._held = self._input()
            if self._question:  # a Start pressed later must not act for a program that is gone
                self._give_up("the program fell silent while it waited for a person")
        given = None
        if self._steps:
            try:
                given = next(self._steps)
            except StopIteration:
                self._steps = None
            except Refused as refusal:
                self._give_up(str(refusal))
        if self._changed and not given:
            given = self._held
            self._changed = False
        frame = [OperatorInput(source=Source.PROGRAM, frame=self._frame)] if self._frame else []
        self._frame = None
        return self._send(given) + frame

    def _check_allowed(self, what: str) -> None:
        if self._overruled:
            fix = "press Start on the remote to let the program go on"
            raise Refused(f"{what} refused: {self._overruled}; {fix}")

    def _overrule(self, reason: str) -> None:
        self._from_others = NO_EVENTS
        self._overruled = reason
        if not self._stopping:
            self._give_up(f"the request was given up: {reason}")

    def _give_up(self, reason: str) -> None:
        if self._steps:
            self._steps = None
            self._refusal = reason
        self.close()


def _confirmed(records: Array) -> bool:
    """While the link has a problem, Start answers the takeover's question and no other."""
    return bool((records["events"][records["problem"] == b""] & Event.CONFIRM).any())
