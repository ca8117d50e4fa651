"""Merges every input into one tick's events, one velocity and one set of named commands."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.notices import Kind, Notice, Notify, warning
from rlrun.fsm.skills import PASSIVE, STREAM, Skills
from rlrun.fsm.stream import frame_width
from rlrun.policy.commands import FRAME, HEIGHT, NO_COMMANDS, VELOCITY, Channel, Commands
from rlrun.robots.state import STILL, Velocity
from rlrun.runtime.controller import TickInput

SILENCE_S = 0.5  # after which a streamed command lapses
KEY_LAPSE_S = 1.0  # on hardware
KEY_STEP = 0.1  # m/s or rad/s
HEIGHT_STEP = 0.05  # m
REACH = 0.8  # of an outstretched hand, which turning moves no faster than the speed limit, m
_NUDGES = {
    Event.FORWARD: (0, KEY_STEP),
    Event.BACKWARD: (0, -KEY_STEP),
    Event.LEFT: (1, KEY_STEP),
    Event.RIGHT: (1, -KEY_STEP),
    Event.TURN_LEFT: (2, KEY_STEP),
    Event.TURN_RIGHT: (2, -KEY_STEP),
}
_IDLE = TickInput()


class Source(IntEnum):
    """Who steers. For SILENCE_S after one has, those before it in this list are not heard."""

    PLANNER = 0  # counts only in navigation mode
    PROGRAM = 1  # a script, or a Session
    PERSON = 2


class OperatorInput(NamedTuple):
    """What an input has to say. A command must be repeated, or it lapses."""

    events: Event = NO_EVENTS
    velocity: Velocity | None = None  # in m/s and rad/s
    sticks: Velocity | None = None  # the same from -1 to 1, as a share of the policy's range
    source: Source = Source.PERSON
    commands: Commands | None = None  # all of this source's named ones
    frame: tuple[float, ...] | None = None  # of a stream: position, wxyz and the joints' angles
    skill: str | None = None  # the one that PLAY_SKILL is for, if not the selected one


class CommandMux:
    """Among equals, the input that moved last sets the velocity. A change of state zeroes it.

    Each named command comes from the highest source that gives it.
    """

    def __init__(
        self, skills: Skills, notify: Notify, hardware: bool = False, max_speed: float = math.inf
    ) -> None:
        self._skills = skills
        self._notify = notify
        self._key_lapse = KEY_LAPSE_S if hardware else math.inf
        self._max_speed = max_speed
        self.navigating = False
        self._state = PASSIVE
        self._channels: dict[str, Channel] = {}  # of the policy in control
        self._held = _IDLE  # the commands, with no events
        self._velocity_until = self._commands_until = math.inf
        self._named: dict[Source, tuple[Commands, float]] = {}  # and until when they hold
        self._height_set_at = -math.inf  # by a person
        self._frame: Commands = NO_COMMANDS
        self._frames = 0
        self._streamer = Source.PLANNER
        self._streamer_until = -math.inf
        self._steerer = Source.PLANNER
        self._steerer_until = -math.inf

    def follow(self, notices: Iterable[Notice]) -> None:
        """Take each tick's notices."""
        for notice in notices:
            if notice.kind is Kind.ENTERED:
                skill = self._skills.by_name.get(notice.subject)
                self._state = notice.subject
                self._channels = skill.channels if skill else {}
                self._clear()
                if skill and skill.stream and self._max_speed < math.inf:
                    self._notify(
                        warning("--max-speed cannot slow a stream: its frames set the pace")
                    )

    def update(
        self, now: float, inputs: Iterable[OperatorInput] = (), attended: bool = True
    ) -> TickInput:
        """`now` is in s. `attended` says whether any input could still stop the robot."""
        if now > self._velocity_until:
            self._hold_velocity(STILL, math.inf)
        if now > self._commands_until:
            self._named = {s: held for s, held in self._named.items() if now <= held[1]}
            self._merge()
        events = NO_EVENTS
        skill = None
        for given in inputs:
            if given.events:
                events |= given.events
                if Event.PLAY_SKILL in given.events and given.skill in self._skills.by_name:
                    skill = given.skill
                self._press(now, given.events)
            self._steer(now, given)
        if not attended:
            self._clear()
            events |= Event.UNATTENDED
        return self._held._replace(events=events, skill=skill) if events else self._held

    def _clear(self) -> None:
        self._held = _IDLE
        self._named = {}
        self._frame = NO_COMMANDS

    def _press(self, now: float, events: Event) -> None:
        halted = bool(events & (Event.STOP | Event.HALT))
        if Event.NAVIGATION in events or (self.navigating and halted):
            self.navigating = not self.navigating and not halted
            self._hold_velocity(STILL, math.inf)
            mode = "on" if self.navigating else "off"
            self._notify(Notice(Kind.INFO, text=f"navigation mode {mode}"))
        if halted:
            self._clear()
        if steps := (Event.HIGHER in events) - (Event.LOWER in events):
            self._nudge_height(now, steps * HEIGHT_STEP)
        for event, (axis, step) in _NUDGES.items():
            if event not in events:
                continue
            if VELOCITY not in self._channels:
                reason = f"{self._state} takes none; ask for locomotion first"
                self._notify(Notice(Kind.REFUSED, VELOCITY, reason))
            velocity = list(self._held.velocity)
            velocity[axis] = round(velocity[axis] + step, 6)
            self._set_velocity(now, Source.PERSON, velocity, self._key_lapse)

    def _nudge_height(self, now: float, step: float) -> None:
        """A height is a posture, so it does not lapse as a velocity does."""
        if not (channel := self._channels.get(HEIGHT)):
            self._notify(Notice(Kind.REFUSED, HEIGHT, f"{self._state} takes none"))
            return
        before = channel.clamp(self._held.commands.get(HEIGHT, channel.default))
        height = channel.clamp([round(value + step, 6) for value in before])
        self._set_commands(now, Source.PERSON, {HEIGHT: height}, math.inf)
        self._notify(Notice(Kind.INFO, text=f"height {height[0]:.2f} m"))

    def _steer(self, now: float, given: OperatorInput) -> None:
        channel = self._channels.get(VELOCITY)
        if given.sticks and channel:
            ranges = zip(given.sticks, channel.low, channel.high, strict=True)
            velocity = [share * (high if share > 0 else -low) for share, low, high in ranges]
            self._set_velocity(now, given.source, velocity, SILENCE_S)
        elif given.velocity and (self.navigating or given.source is not Source.PLANNER):
            self._set_velocity(now, given.source, given.velocity, SILENCE_S)
        if given.frame and self._state == STREAM:
            self._set_frame(now, given.source, given.frame)
        if given.commands is not None and (self.navigating or given.source is not Source.PLANNER):
            # They may have been meant for the state before.
            fitting = {
                name: values
                for name, values in given.commands.items()
                if name in self._channels
                and len(values) == len(self._channels[name].default)
                and math.isfinite(sum(values))
            }
            self._set_commands(now, given.source, fitting, SILENCE_S)

    def _set_commands(self, now: float, source: Source, commands: Commands, lasts: float) -> None:
        """A person's height holds until they have let go, and another source changes its own."""
        before, _ = self._named.get(source, (NO_COMMANDS, 0.0))
        if source is Source.PERSON:
            self._height_set_at = now
        elif commands.get(HEIGHT) != before.get(HEIGHT) and now > self._height_set_at + SILENCE_S:
            self._named.pop(Source.PERSON, None)
        self._named[source] = commands, now + lasts
        self._merge()

    def _set_frame(self, now: float, source: Source, frame: tuple[float, ...]) -> None:
        """Frames from two sources would be one jump after another."""
        if source < self._streamer and now <= self._streamer_until:
            return
        self._streamer = source
        self._streamer_until = now + SILENCE_S
        if len(frame) + 1 == frame_width(self._skills.robot):
            self._frames += 1
            finite = (value if math.isfinite(value) else math.inf for value in frame)
            self._frame = {FRAME: (*finite, self._frames)}  # a recording takes NaN for left out
            self._merge()

    def _merge(self) -> None:
        merged = dict(self._frame)
        for source in sorted(self._named):
            merged |= self._named[source][0]
        self._held = TickInput(NO_EVENTS, self._held.velocity, merged)
        self._commands_until = min((until for _, until in self._named.values()), default=math.inf)

    def _set_velocity(
        self, now: float, source: Source, velocity: Iterable[float], lasts: float
    ) -> None:
        if source < self._steerer and now <= self._steerer_until:
            return
        self._steerer = source
        self._steerer_until = now + SILENCE_S
        vx, vy, wz = velocity
        channel = self._channels.get(VELOCITY)
        if not channel or not math.isfinite(vx + vy + wz):
            self._hold_velocity(STILL, math.inf)
            return
        vx, vy, wz = channel.clamp((vx, vy, wz))
        speed = math.hypot(vx, vy)
        share = self._max_speed / speed if speed > self._max_speed else 1.0
        turn = math.copysign(min(abs(wz * share), self._max_speed / REACH), wz)
        self._hold_velocity((vx * share, vy * share, turn), now + lasts)

    def _hold_velocity(self, velocity: Velocity, until: float) -> None:
        self._held = TickInput(NO_EVENTS, velocity, self._held.commands)
        self._velocity_until = until
