"""Requests by name from ROS or the browser, each answered by what the ticks then show."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rlrun.fsm.events import LIBRARY, NO_EVENTS, Event
from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import PASSIVE
from rlrun.robots.state import Array
from rlrun.runtime.mux import SILENCE_S
from rlrun.runtime.operator_io import OperatorIO
from rlrun.runtime.records import TickRecord, text

PATIENCE_S = 10.0  # taking control is the slowest


@dataclass
class _Pending:
    ticket: int
    name: str
    event: Event
    deadline: float
    taken: bool = False  # a tick has had the event


class Requests:
    """`answer` gets the ticket, whether it succeeded, and a reason."""

    def __init__(
        self, io: OperatorIO, hardware: bool, answer: Callable[[int, bool, str], None]
    ) -> None:
        self._io = io
        self._answer = answer
        self._events = (
            LIBRARY
            | io.skills.requests
            | {
                "stop": Event.STOP,
                "confirm": Event.CONFIRM,
                "navigation on": Event.NAVIGATION,
                "navigation off": Event.NAVIGATION,
            }
        )
        if not hardware:
            self._events["reset"] = Event.RESET
        self._pending: list[_Pending] = []
        self._in_control = not hardware
        self._state = PASSIVE
        self._navigating = False

    def ask(self, ticket: int, name: str, asked_at: float) -> Event:
        """The event to give the next tick, if any. `asked_at` is on the monotonic clock."""
        event = self._events[name]
        if not self._in_control and event is Event.STOP:
            self._answer(ticket, True, "cancelled before taking control")
        elif not self._in_control and event is Event.CONFIRM:
            self._pending.append(_Pending(ticket, name, event, asked_at + PATIENCE_S))
            return NO_EVENTS  # `confirmation` gives it
        elif refusal := self._refusal(event, asked_at):
            self._answer(ticket, False, refusal)
            return NO_EVENTS
        elif event is Event.CONFIRM:
            self._answer(ticket, True, "confirmed")
        elif event is Event.NAVIGATION and self._reached(name):  # the event only toggles
            self._answer(ticket, True, name)
            return NO_EVENTS
        else:
            self._pending.append(_Pending(ticket, name, event, asked_at + PATIENCE_S))
        return event

    def _refusal(self, event: Event, asked_at: float) -> str | None:
        if not self._in_control:
            return "rlrun is not in control yet: confirm first"
        if event is Event.CONFIRM and not self._io.question:
            return "there is nothing to confirm"
        if time.monotonic() - asked_at > SILENCE_S and event is not Event.STOP:
            return "rlrun was held up, and it may no longer be meant: ask again"
        if event is Event.NAVIGATION and any(each.event is event for each in self._pending):
            return "navigation mode is being switched: ask again"
        return None

    def follow(self, records: Array, notices: Sequence[Notice]) -> None:
        """Take every tick in order, with its notices."""
        self._in_control = True
        refusals = {(n.tick, n.subject): str(n) for n in notices if n.kind is Kind.REFUSED}
        for notice in notices:
            self._answer_in_library(notice, records)
        for record in records if self._pending else records[-1:]:
            self._state = self._io.skills.state_names[record["state"]]
            self._navigating = bool(record["navigating"])
            for request in tuple(self._pending):
                refusal = refusals.get((record["tick"], request.name))
                if verdict := self._verdict(request, record, refusal):
                    self._settle(request, *verdict)

    def _answer_in_library(self, notice: Notice, records: Array) -> None:
        """Only the ticks know which skill "next", "previous" and "play" are about."""
        skills = [skill.name for skill in self._io.skills.skills]
        for request in self._pending:
            if request.name in self._io.skills.requests or request.name not in LIBRARY:
                continue
            asked = records["events"][records["tick"] <= notice.tick] & request.event
            if request.event is Event.PLAY_SKILL:
                about = notice.subject in skills or not skills
                settles = about and notice.kind in (Kind.ENTERED, Kind.REFUSED)
            else:
                settles = notice.kind is Kind.SELECTED or notice.subject == request.name
            if settles and (request.taken or asked.any()):
                refused = notice.kind is Kind.REFUSED
                self._settle(request, not refused, str(notice) if refused else notice.subject)
                return

    def confirmation(self) -> Event:
        """Give up on overdue requests. Confirming the takeover counts while its caller waits."""
        for request in tuple(self._pending):
            if time.monotonic() > request.deadline:
                self._settle(request, False, f"{request.name} did not happen in {PATIENCE_S:g} s")
        return Event.CONFIRM if any(p.event is Event.CONFIRM for p in self._pending) else NO_EVENTS

    def _verdict(
        self, request: _Pending, record: TickRecord, refusal: str | None
    ) -> tuple[bool, str] | None:
        if request.event is Event.CONFIRM:
            return True, "in control, and passive"
        request.taken |= bool(record["events"] & request.event)
        if not request.taken:
            return None
        if refusal:
            return False, refusal
        if self._reached(request.name):
            return True, request.name if request.event is Event.NAVIGATION else self._state
        if record["events"] & Event.STOP:
            return False, "a stop came first"
        if record["fault"] and request.event is not Event.GET_UP:  # whose refusal says more
            return False, f"fault: {text(record['fault'])}"
        return None

    def _reached(self, name: str) -> bool:
        mode = "navigation on" if self._navigating else "navigation off"
        return name in (self._state, mode) or (name in ("stop", "reset") and self._state == PASSIVE)

    def _settle(self, request: _Pending, success: bool, reason: str) -> None:
        self._pending.remove(request)
        self._answer(request.ticket, success, reason)
