"""All that faces the operator: inputs, displays and the recorder. Each part fails alone."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import numpy as np

from rlrun.fsm.events import NO_EVENTS
from rlrun.fsm.skills import PASSIVE, Skills
from rlrun.interfaces.terminal import Screen
from rlrun.robots.state import Array
from rlrun.runtime.mux import Input, OperatorInput
from rlrun.runtime.records import TickRecord, text

SHOW_EVERY_S = 0.02
STATUS_EVERY_S = 0.1
_RATE_WINDOW_S = 1.0
Result = TypeVar("Result")


class Display(Protocol):
    def show(self, frame: TickRecord) -> None:
        """Take the newest frame, about 50 times a second. Never blocks."""

    def close(self) -> None: ...


class Sink(Protocol):
    def write(self, frames: Array) -> None:
        """Take every frame, in order. Never blocks, and copies what it keeps."""

    def close(self) -> None: ...


class OperatorIO:
    def __init__(self, skills: Skills) -> None:
        self.skills = skills
        self.inputs: list[Input] = []
        self.displays: list[Display] = []
        self.recorders: list[Sink] = []
        # As far as the frames so far tell.
        self.states = [PASSIVE]
        self.first_fault: str | None = None
        self.events = NO_EVENTS  # all that reached the tick, until a script clears them
        self.status = ""
        self._screen = Screen()
        self.say = self._screen.say
        self._show_at = self._status_at = 0.0
        self._rate, self._rate_since = math.nan, (math.nan, 0)

    @property
    def can_stop(self) -> bool:
        return any(source.can_stop for source in self.inputs)

    @property
    def show_due(self) -> bool:
        return time.monotonic() >= self._show_at

    def poll(self, now: float) -> list[OperatorInput]:
        readings: list[OperatorInput] = []
        for source in tuple(self.inputs):
            readings += self._guarded(source, source.poll, now) or ()
        return readings

    def take(self, frames: Array) -> None:
        """Record and show these ticks. Without a recorder, uneventful ones may be skipped."""
        for recorder in tuple(self.recorders):
            self._guarded(recorder, recorder.write, frames)
        if events := int(np.bitwise_or.reduce(frames["events"])):
            self.events |= events
        for message in map(text, frames["message"][frames["message"] != b""]):
            self.say(message)
            if message.startswith("→ "):
                self.states.append(message[2:])
            elif message.startswith("FAULT: "):
                self.first_fault = self.first_fault or message.removeprefix("FAULT: ")
        if len(frames) and self.show_due:
            self._show(frames[-1])

    def close(self) -> None:
        for part in dict.fromkeys([*self.inputs, *self.displays, *self.recorders]):
            self._guarded(part, lambda closing: closing.close(), part)
        self._screen.close()

    def _guarded(self, part: Any, call: Callable[[Any], Result], argument: Any) -> Result | None:
        try:
            return call(argument)
        except Exception as error:
            self.say(f"{type(part).__name__} stopped, and the run goes on without it: {error}")
            for parts in (self.inputs, self.displays, self.recorders):
                with suppress(ValueError):
                    parts.remove(part)
            with suppress(Exception):
                part.close()
            return None

    def _show(self, frame: TickRecord) -> None:
        now = time.monotonic()
        self._show_at = max(self._show_at + SHOW_EVERY_S, now)
        for display in tuple(self.displays):
            self._guarded(display, display.show, frame)
        since, tick = self._rate_since
        if not now - since < _RATE_WINDOW_S:
            self._rate, self._rate_since = (
                (frame["tick"] - tick) / (now - since),
                (now, frame["tick"]),
            )
        if now >= self._status_at:
            self._status_at = now + STATUS_EVERY_S
            self.status = self._status(frame)
            self._screen.status(self.status)

    def _status(self, frame: TickRecord) -> str:
        parts = [self.skills.state_names[frame["state"]]]
        if not math.isnan(frame["progress"]):
            parts[0] += f" {frame['progress']:4.0%}"
        parts.append(
            "vx {:+.2f} vy {:+.2f} yaw {:+.2f}".format(*frame["velocity"])
            + " nav" * bool(frame["navigating"])
        )
        if not math.isnan(self._rate):
            parts.append(f"{self._rate:.0f} Hz")
        if not math.isnan(casing := frame["temperature"][:, 0].max()):
            parts.append(f"{casing:.0f} °C")
        if frame["fault"]:
            parts.append(f"FAULT: {text(frame['fault'])}")
        return " | ".join(parts)
