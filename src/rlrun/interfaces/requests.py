"""Requests by name, each answered with what the frames then show: done, or why not."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import GET_DOWN, PASSIVE, Skills
from rlrun.runtime.mux import SILENCE_S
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
        self, skills: Skills, hardware: bool, answer: Callable[[int, bool, str], None]
    ) -> None:
        self._names, self._answer = skills.state_names, answer
        self._events = skills.requests | {
            GET_DOWN: Event.GET_DOWN_HELD,  # asking by name is as deliberate as holding B
            "stop": Event.STOP,
            "confirm": Event.CONFIRM,
            "navigation on": Event.NAVIGATION,
            "navigation off": Event.NAVIGATION,
        }
        if not hardware:
            self._events["reset"] = Event.RESET
        self._pending: list[_Pending] = []
        self._in_control = not hardware
        self._state, self._navigating = PASSIVE, False

    def ask(self, ticket: int, name: str, asked_at: float) -> Event:
        """`asked_at` is on the monotonic clock."""
        event = self._events[name]
        if event is Event.STOP and not self._in_control:
            self._answer(ticket, True, "cancelled before taking control")
            return event
        if event is Event.CONFIRM and self._in_control:
            self._answer(ticket, False, "there is nothing to confirm")
        elif event is not Event.CONFIRM and not self._in_control:
            self._answer(ticket, False, "rlrun is not in control yet: confirm first")
        elif time.monotonic() - asked_at > SILENCE_S and not event & (Event.STOP | Event.CONFIRM):
            self._answer(ticket, False, "rlrun was held up, and it may no longer be meant")
        elif event is Event.NAVIGATION and any(p.event is event for p in self._pending):
            self._answer(ticket, False, "navigation mode is being switched: ask again")
        elif event is Event.NAVIGATION and self._reached(name):  # the event only toggles
            self._answer(ticket, True, name)
        else:
            self._pending.append(_Pending(ticket, name, event, asked_at + PATIENCE_S))
            return event & ~Event.CONFIRM  # which `standing` gives
        return NO_EVENTS

    def follow(self, frames: TickRecord) -> None:
        """Take every frame, in order."""
        self._in_control = True
        for frame in frames if self._pending else frames[-1:]:
            self._state, self._navigating = self._names[frame["state"]], bool(frame["navigating"])
            for request in tuple(self._pending):
                if verdict := self._verdict(request, frame):
                    self._settle(request, *verdict)

    def standing(self) -> Event:
        """Give up on overdue requests. A confirmation stands while its caller waits for it."""
        for request in tuple(self._pending):
            if time.monotonic() > request.deadline:
                self._settle(request, False, f"{request.name} did not happen in {PATIENCE_S:g} s")
        return Event.CONFIRM if any(p.name == "confirm" for p in self._pending) else NO_EVENTS

    def _verdict(self, request: _Pending, frame: TickRecord) -> tuple[bool, str] | None:
        if request.event is Event.CONFIRM:
            return True, "in control, and passive"
        request.taken |= bool(frame["events"] & request.event)
        if not request.taken:
            return None
        if (message := text(frame["message"])).startswith(f"{request.name} refused: "):
            return False, message
        if self._reached(request.name):
            return True, request.name if request.event is Event.NAVIGATION else self._state
        if frame["events"] & Event.STOP:
            return False, "a stop came first"
        if frame["events"] & Event.UNATTENDED:
            return False, "no input is left that could stop the robot"
        if frame["fault"] and request.event is not Event.GET_UP:  # whose refusal says more
            return False, f"fault: {text(frame['fault'])}"
        return None

    def _reached(self, name: str) -> bool:
        mode = "navigation on" if self._navigating else "navigation off"
        return name in (self._state, mode) or (name in ("stop", "reset") and self._state == PASSIVE)

    def _settle(self, request: _Pending, success: bool, reason: str) -> None:
        self._pending.remove(request)
        self._answer(request.ticket, success, reason)
