"""All that faces the operator: inputs, displays and the recorder. Each part fails alone."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import PASSIVE, Skills
from rlrun.robots.state import Array
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.records import TickRecord, text

SHOW_EVERY_S = 0.02
STATUS_EVERY_S = 0.1
_RATE_WINDOW_S = 1.0
Result = TypeVar("Result")


class Input(Protocol):
    """A keyboard, a gamepad, a script, or another process."""

    @property
    def can_stop(self) -> bool:
        """Whether a person could stop the robot through it right now."""

    def poll(self, now: float) -> Iterable[OperatorInput]:
        """Never blocks. `now` is the run's clock, s."""

    def close(self) -> None:
        """Release what it holds."""


class Display(Protocol):
    """Something that shows the run."""

    def show(self, record: TickRecord) -> None:
        """Take the newest tick, about 50 times a second. Never blocks."""

    def close(self) -> None:
        """Release what it holds."""


class Listener(Protocol):
    """Something that follows the run's ticks."""

    def follow(self, records: Array, notices: Sequence[Notice]) -> None:
        """Take ticks in order, with their notices. It copies what it keeps."""

    def close(self) -> None:
        """Release what it holds."""


class Screen(Protocol):
    """Where text for the operator goes. It never blocks."""

    def say(self, text: str, urgent: bool = False) -> None:
        """A message. An urgent one is a warning, a fault or a question."""

    def status(self, text: str) -> None:
        """A line that replaces the last one."""

    def close(self) -> None:
        """Release what it holds."""


class OperatorIO:
    """Add parts to the four lists. One object may be in several."""

    def __init__(self, skills: Skills, screen: Screen) -> None:
        self.skills = skills
        self.inputs: list[Input] = []
        self.displays: list[Display] = []
        self.listeners: list[Listener] = []  # get every tick with an event or a notice
        self.recorders: list[Listener] = []  # get every tick
        self.say = screen.say
        self.question: str | None = None  # what a person is being asked to confirm
        # As far as the ticks so far tell.
        self.states = [PASSIVE]
        self.first_fault: str | None = None
        self.latest: TickRecord | None = None
        self.status = ""
        self._screen = screen
        self._show_at = self._status_at = 0.0
        self._rate = self._rate_since = math.nan  # ticks a second, and since when they are counted
        self._rate_tick = 0

    @property
    def can_stop(self) -> bool:
        """Whether a person could stop the robot through any input."""
        return any(source.can_stop for source in self.inputs)

    @property
    def show_due(self) -> bool:
        """Whether the displays want another tick."""
        return time.monotonic() >= self._show_at

    def ask(self, question: str) -> None:
        """Put a question that Y, Start or ROS confirms. Whoever asks clears `question` again."""
        self.question = question
        self.say(question, urgent=True)

    def poll(self, now: float) -> list[OperatorInput]:
        """What every input has to say. `now` is the run's clock, s."""
        inputs: list[OperatorInput] = []
        for source in tuple(self.inputs):
            inputs += self._guarded(source, source.poll, now) or ()
        return inputs

    def take(self, records: Array, notices: Sequence[Notice] = ()) -> None:
        """Record and show these ticks. Without a recorder, uneventful ones may be left out."""
        for notice in notices:
            self.say(str(notice), urgent=notice.kind in (Kind.WARNING, Kind.FAULT, Kind.LEFT))
            if notice.kind is Kind.ENTERED:
                self.states.append(notice.subject)
            elif notice.kind is Kind.FAULT:
                self.first_fault = self.first_fault or notice.text
        if len(records):
            self.latest = records[-1].copy()
            state = self.skills.state_names[self.latest["state"]]
            if state != self.states[-1]:  # its notice was lost in a long stall
                self.states.append(state)
        for listener in (*self.recorders, *self.listeners):
            self._guarded(listener, listener.follow, records, notices)
        if len(records) and self.show_due:
            self._show(self.latest)

    def close(self) -> None:
        """Close every part, and then the screen."""
        for part in dict.fromkeys([*self.inputs, *self.displays, *self.listeners, *self.recorders]):
            self._guarded(part, lambda closing: closing.close(), part)
        self._screen.close()

    def _guarded(self, part: Any, call: Callable[..., Result], *arguments: Any) -> Result | None:
        try:
            return call(*arguments)
        except Exception as error:
            name = type(part).__name__
            self.say(f"{name} stopped, and the run goes on without it: {error}", urgent=True)
            for parts in (self.inputs, self.displays, self.listeners, self.recorders):
                with suppress(ValueError):
                    parts.remove(part)
            with suppress(Exception):
                part.close()
            return None

    def _show(self, record: TickRecord) -> None:
        now = time.monotonic()
        self._show_at = max(self._show_at + SHOW_EVERY_S, now)
        for display in tuple(self.displays):
            self._guarded(display, display.show, record)
        if not now - self._rate_since < _RATE_WINDOW_S:
            self._rate = (record["tick"] - self._rate_tick) / (now - self._rate_since)
            self._rate_since = now
            self._rate_tick = record["tick"]
        if now >= self._status_at:
            self._status_at = now + STATUS_EVERY_S
            self.status = self._status(record)
            self._screen.status(self.status)

    def _status(self, record: TickRecord) -> str:
        state = self.skills.state_names[record["state"]]
        if not math.isnan(record["progress"]):
            state += f" {record['progress']:4.0%}"
        velocity = "vx {:+.2f} vy {:+.2f} yaw {:+.2f}".format(*record["velocity"])
        if record["navigating"]:
            velocity += " nav"
        parts = [state, velocity]
        if not math.isnan(self._rate):
            parts.append(f"{self._rate:.0f} Hz")
        if not math.isnan(casing := record["temperature"][0].max()):
            parts.append(f"{casing:.0f} °C")
        if not math.isnan(record["battery"]):
            parts.append(f"battery {record['battery']:.0f}%")
        if record["fault"]:
            parts.append(f"FAULT: {text(record['fault'])}")
        return " | ".join(parts)
