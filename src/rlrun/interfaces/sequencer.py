"""What scripts and users' programs share: one request or wait at a time, over many ticks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rlrun.errors import Refused
from rlrun.fsm.events import LIBRARY, NO_EVENTS, Event
from rlrun.fsm.machine import RAMP_S
from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import GET_DOWN, GET_UP, LOCOMOTION, PASSIVE
from rlrun.policy.commands import NO_COMMANDS
from rlrun.robots.state import STILL, Array
from rlrun.runtime.mux import OperatorInput, Source
from rlrun.runtime.operator_io import OperatorIO

PATIENCE_S = 6.0  # for a requested state to begin
SETTLE_S = 0.3  # after get_up's ramp
Steps = Iterator[OperatorInput | None]  # one item for each poll; raises Refused to give up
_HOW = "Press Y, or Start on the remote, to go on."
QUESTIONS = {
    LOCOMOTION: "The robot is about to balance by itself. Lower it until its feet carry it, and "
    f"slacken the straps once it stands. {_HOW}",
    GET_DOWN: f"get_down does not balance. Is the robot in its gantry, with no slack? {_HOW}",
}


class Sequencer:
    """An input and a listener. It is no way for a person to stop the robot."""

    can_stop = False

    def __init__(self, io: OperatorIO, hardware: bool) -> None:
        self._io = io
        self._skills = io.skills
        self._hardware = hardware
        self._now = 0.0
        self._held = self._input()  # the commands in force
        self._asked = NO_EVENTS  # and not yet seen to have reached a tick
        self._from_others = NO_EVENTS  # the events that were not its own, until cleared
        self._notices: list[Notice] = []  # since its last request
        self._question: str | None = None
        self._lies_down = GET_DOWN in self._skills.by_name  # by a policy, with no gantry
        io.inputs.insert(0, self)
        io.listeners.append(self)

    def follow(self, records: Array, notices: Sequence[Notice]) -> None:
        """Take in what the ticks have made of its requests, and of anybody else's."""
        for events in records["events"][records["events"] != 0].tolist():
            self._from_others |= Event(events) & ~self._asked
            self._asked &= ~Event(events)
        self._notices = [*self._notices[-100:], *notices]

    def poll(self, now: float) -> list[OperatorInput]:
        """What it has to say at `now` s on the run's clock."""
        raise NotImplementedError

    def close(self) -> None:
        """Take back any question that it has put."""
        if self._question and self._io.question == self._question:
            self._io.question = None
        self._question = None

    def _input(self, events: Event = NO_EVENTS) -> OperatorInput:
        """These events, with every command at its default."""
        return OperatorInput(events, STILL, source=Source.PROGRAM, commands=NO_COMMANDS)

    def _send(self, given: OperatorInput | None) -> list[OperatorInput]:
        """`given`, or else the commands in force, which would lapse if they were not repeated."""
        if given:
            self._asked |= given.events
            return [given]
        return [self._held] if self._held.velocity != STILL or self._held.commands else []

    def _heard(self, kind: Kind, subject: str) -> Notice | None:
        return next((n for n in self._notices if n.kind is kind and n.subject == subject), None)

    def _request(self, state: str, event: Event | None = None) -> Steps:
        """Until the state has begun, and for get_up until it is done."""
        if state not in self._skills.requests:
            yield from self._in_library(LIBRARY[state])
            return
        if self._hardware:
            yield from self._ask_for_hands(state)
        self._notices.clear()
        already = self._io.states[-1] == state
        event = event or self._skills.requests[state]
        yield self._held._replace(events=event, skill=state)
        end = self._now + PATIENCE_S
        while not (self._heard(Kind.ENTERED, state) or (already and not self._asked & event)):
            if refusal := self._heard(Kind.REFUSED, state):
                raise Refused(str(refusal))
            if state != PASSIVE and self._heard(Kind.ENTERED, PASSIVE):
                raise Refused(f"{state} did not begin: {self._why_passive()}")
            if self._now > end:
                raise Refused(f"{state} did not begin within {PATIENCE_S:g} s")
            yield None
        if not already:
            self._held = self._input()
        if state == GET_UP:
            yield from self._finish_get_up(already)

    def _in_library(self, event: Event) -> Steps:
        """Until another skill is selected, or the selected one has begun."""
        self._notices.clear()
        yield self._held._replace(events=event)
        end = self._now + PATIENCE_S
        wanted = Kind.ENTERED if event is Event.PLAY_SKILL else Kind.SELECTED
        while not (told := [n for n in self._notices if n.kind in (wanted, Kind.REFUSED)]):
            if self._now > end:
                raise Refused(f"nothing came of it within {PATIENCE_S:g} s")
            yield None
        if told[0].kind is Kind.REFUSED:
            raise Refused(str(told[0]))
        if told[0].subject == PASSIVE:
            raise Refused(f"the skill did not begin: {self._why_passive()}")
        if wanted is Kind.ENTERED:
            self._held = self._input()

    def _finish_get_up(self, already: bool) -> Steps:
        """A gap in the states makes the ramp take longer. A policy hands on to the walker."""
        end = self._now + RAMP_S + SETTLE_S - 1e-9
        while self._now < end or not (already or self._heard(Kind.DONE, GET_UP)):
            if self._io.states[-1] == LOCOMOTION and self._heard(Kind.DONE, GET_UP):
                return
            if self._io.states[-1] != GET_UP:
                raise Refused(f"get_up was cut short: {self._why_passive()}")
            yield None

    def _why_passive(self) -> str:
        faults = [notice for notice in self._notices if notice.kind is Kind.FAULT]
        return str(faults[-1]) if faults else f"the operator asked for {self._io.states[-1]}"

    def _ask_for_hands(self, state: str) -> Steps:
        """The first policy after the ramp, and the ramp down, need a person at the gantry."""
        current = self._io.states[-1]
        if state == GET_DOWN and self._lies_down and current != GET_UP:
            return
        if state == GET_DOWN and current not in (PASSIVE, GET_UP, LOCOMOTION, GET_DOWN):
            yield from self._request(LOCOMOTION)  # nobody can walk up to a dancing robot
            current = LOCOMOTION
        if (current, state) not in (
            (GET_UP, LOCOMOTION),
            (GET_UP, GET_DOWN),
            (LOCOMOTION, GET_DOWN),
        ):
            return
        self._held = self._input()
        yield self._held
        self._from_others &= ~Event.CONFIRM  # an answer counts only after the question
        self._question = QUESTIONS[state]
        self._io.ask(self._question)
        while Event.CONFIRM not in self._from_others and self._io.states[-1] == current:
            yield None
        Sequencer.close(self)
        self._from_others &= ~Event.CONFIRM
        if self._io.states[-1] not in (current, state):
            raise Refused(f"{state} did not begin: {self._why_passive()}")

    def _wait(self, seconds: float) -> Steps:
        end = self._now + seconds - 1e-9
        while self._now < end:
            yield None
