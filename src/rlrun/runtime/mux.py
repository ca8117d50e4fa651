"""Merges every input into one tick's events and one velocity."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.robots.state import STILL, Velocity
from rlrun.runtime.controller import Controller

SILENCE_S = 0.5  # after which a streamed velocity lapses
KEY_LAPSE_S = 1.0  # on hardware
KEY_STEP = 0.1  # m/s or rad/s
_NUDGES = {
    Event.FORWARD: (0, KEY_STEP),
    Event.BACKWARD: (0, -KEY_STEP),
    Event.LEFT: (1, KEY_STEP),
    Event.RIGHT: (1, -KEY_STEP),
    Event.TURN_LEFT: (2, KEY_STEP),
    Event.TURN_RIGHT: (2, -KEY_STEP),
}


class OperatorInput(NamedTuple):
    """What an input has to say. A velocity must be repeated, or it lapses."""

    events: Event = NO_EVENTS
    velocity: Velocity | None = None  # in m/s and rad/s
    sticks: Velocity | None = None  # the same from -1 to 1, as a share of the policy's range
    navigation: bool = False  # from a planner: counts only in navigation mode


class Input(Protocol):
    @property
    def can_stop(self) -> bool:
        """Whether a person could stop the robot through it right now."""

    def poll(self, now: float) -> Iterable[OperatorInput]:
        """Never blocks. `now` is the run's clock, s."""

    def close(self) -> None: ...


class CommandMux:
    """The last input to move sets the velocity. A person overrules a planner for 0.5 s."""

    def __init__(
        self, controller: Controller, hardware: bool = False, max_speed: float = math.inf
    ) -> None:
        self._machine, self._say = controller.machine, controller.messages.append
        self._key_lapse = KEY_LAPSE_S if hardware else math.inf
        self._max_speed = max_speed
        self.navigating = False
        self.velocity = STILL
        self._lapses_at = self._person_until = -math.inf
        self._entries = 1

    def update(
        self, now: float, readings: Iterable[OperatorInput], attended: bool = True
    ) -> tuple[Event, Velocity]:
        """`attended` says whether any input could still stop the robot."""
        if now > self._lapses_at or self._entries != len(self._machine.entered):
            self.velocity, self._entries = STILL, len(self._machine.entered)
        events = NO_EVENTS
        for reading in readings:
            if reading.events:
                events |= reading.events
                self._press(now, reading.events)
            if not reading.navigation:
                self._steer(now, reading)
            elif self.navigating and now > self._person_until and reading.velocity:
                self._set(reading.velocity, now + SILENCE_S)
        if not attended:
            self.velocity = STILL
            events |= Event.UNATTENDED
        return events, self.velocity

    def _press(self, now: float, events: Event) -> None:
        if Event.NAVIGATION in events or (self.navigating and events & (Event.STOP | Event.HALT)):
            self.navigating = not self.navigating and not events & (Event.STOP | Event.HALT)
            self.velocity = STILL
            self._say(f"navigation mode {'on' if self.navigating else 'off'}")
        if events & (Event.HALT | Event.STOP):
            self.velocity = STILL
        for event, (axis, step) in _NUDGES.items():
            if event not in events:
                continue
            if not (self._machine.skill and self._machine.skill.velocity_ranges):
                self._say(f"velocity refused: {self._machine.state} takes none")
            vx, vy, wz = (round(v + step * (i == axis), 6) for i, v in enumerate(self.velocity))
            self._set((vx, vy, wz), now + self._key_lapse)
            self._person_until = now + SILENCE_S

    def _steer(self, now: float, reading: OperatorInput) -> None:
        velocity, skill = reading.velocity, self._machine.skill
        if reading.sticks and skill and skill.velocity_ranges:
            pairs = zip(reading.sticks, skill.velocity_ranges, strict=True)
            vx, vy, wz = (share * (high if share > 0 else -low) for share, (low, high) in pairs)
            velocity = vx, vy, wz
        if velocity:
            self._set(velocity, now + SILENCE_S)
            self._person_until = now + SILENCE_S

    def _set(self, velocity: Velocity, lapses_at: float) -> None:
        skill = self._machine.skill
        if not skill or not skill.velocity_ranges or not math.isfinite(sum(velocity)):
            self.velocity = STILL
            return
        pairs = zip(velocity, skill.velocity_ranges, strict=True)
        vx, vy, wz = (min(max(value, low), high) for value, (low, high) in pairs)
        speed = math.hypot(vx, vy)
        slowing = self._max_speed / speed if speed > self._max_speed else 1.0
        self.velocity, self._lapses_at = (vx * slowing, vy * slowing, wz), lapses_at
