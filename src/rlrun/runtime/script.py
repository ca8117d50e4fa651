"""An operator written down: one line per request, played in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rlrun.errors import bad_input, nearest
from rlrun.files import MEGABYTE, read_text
from rlrun.fsm.events import Event
from rlrun.fsm.machine import RAMP_S
from rlrun.fsm.skills import GET_DOWN, GET_UP, PASSIVE, Skills
from rlrun.robots.state import STILL
from rlrun.runtime.operator import Reading

PATIENCE_S = 3.0  # for a requested state to begin
_SETTLE_S = 0.3  # after get_up's ramp
_EVENTS = {
    event.name.lower(): event
    for event in (Event.NAVIGATION, Event.RESET, Event.GANTRY_UP, Event.GANTRY_DOWN)
    if event.name
}


@dataclass(frozen=True)
class Line:
    word: str
    state: str = ""
    numbers: tuple[float, ...] = ()


def demo(skills: Skills) -> list[Line]:
    walk = "velocity 0.5 0 0\nwait 3\nvelocity 0.3 0 0.7\nwait 2.5\nvelocity 0 0.3 0\nwait 1.5\n"
    dances = "".join(
        f"{skill.name}\n" + ("until locomotion\n" if skill.policy.length else f"{walk}locomotion\n")
        for skill in skills.skills
    )
    back = "wait 1\nvelocity -0.3 0 0\nwait 2\nget_down\nuntil passive\nwait 0.3"
    return parse_script(
        f"wait 0.5\nget_up\nlocomotion\nwait 1\n{walk}{dances}{back}", "--demo", skills
    )


def read_script(path: Path, skills: Skills) -> list[Line]:
    return parse_script(read_text(path, MEGABYTE), path, skills)


def parse_script(source: str, origin: Path | str, skills: Skills) -> list[Line]:
    forms = {"wait": "wait SECONDS", "velocity": "velocity VX VY YAW_RATE", "until": "until STATE"}
    forms |= {word: word for word in ("stop", *skills.state_names, *_EVENTS)}
    lines = []
    for number, written in enumerate(source.splitlines(), 1):
        word, *rest = written.partition("#")[0].split() or [""]
        if not word:
            continue
        try:
            if len(rest) != forms[word].count(" ") or (
                word == "until" and rest[0] not in skills.state_names
            ):
                raise ValueError
            numbers = () if word == "until" else tuple(map(float, rest))
            if not math.isfinite(sum(numbers)) or (word == "wait" and numbers[0] < 0):
                raise ValueError
        except (KeyError, ValueError):
            expected, fix = (
                ", ".join(forms.values()),
                f"did you mean `{forms[nearest(word, forms)]}`?",
            )
            raise bad_input(
                origin, f"line {number}", found=repr(written), expected=expected, fix=fix
            ) from None
        lines.append(Line(word, rest[0] if word == "until" else "", numbers))
    return lines


class Script:
    """An input that ends the run when it is done, unless that would drop a real robot."""

    can_stop = False

    def __init__(
        self, lines: list[Line], skills: Skills, state: Callable[[], str], hardware: bool
    ) -> None:
        self._skills, self._state, self._hardware = skills, state, hardware
        self._now = 0.0
        self._velocity = STILL
        self._may_go_limp = True
        self._playing = self._play(lines)
        self.failure: str | None = None  # why it was given up

    def poll(self, now: float) -> list[Reading]:
        self._now = now
        if self._state() == PASSIVE and not self._may_go_limp and not self.failure:
            # Somebody stopped the robot, or it faulted: never get it up again unasked.
            self.failure = "the robot went passive"
        reading = Reading(Event.QUIT) if self.failure else next(self._playing, Reading(Event.QUIT))
        if reading and Event.QUIT in reading.events and self._hardware and self._state() != PASSIVE:
            self._playing = iter(())
            return []
        reading = reading or (Reading(velocity=self._velocity) if self._velocity != STILL else None)
        return [reading] if reading else []

    def close(self) -> None:
        self._playing = iter(())

    def _play(self, lines: list[Line]) -> Iterator[Reading | None]:
        for line in lines:
            if line.word == "wait":
                yield from self._wait(line.numbers[0])
            elif line.word == "velocity":
                self._velocity = line.numbers[0], line.numbers[1], line.numbers[2]
                yield Reading(velocity=self._velocity)
            elif line.word == "until":
                yield from self._await(line.state, self._longest_state())
            elif line.word in _EVENTS:
                self._may_go_limp |= line.word == "reset"
                yield Reading(_EVENTS[line.word])
            else:
                yield from self._request(PASSIVE if line.word == "stop" else line.word)

    def _request(self, state: str) -> Iterator[Reading | None]:
        self._velocity = STILL
        self._may_go_limp |= state == PASSIVE
        event = Event.GET_DOWN_HELD if state == GET_DOWN else self._skills.requests[state]
        yield Reading(event, STILL)
        yield from self._await(state, PATIENCE_S)
        self._may_go_limp = state in (PASSIVE, GET_DOWN)
        if state == GET_UP:
            yield from self._wait(RAMP_S + _SETTLE_S)

    def _wait(self, seconds: float) -> Iterator[None]:
        end = self._now + seconds - 1e-9
        while self._now < end:
            yield None

    def _await(self, state: str, patience: float) -> Iterator[None]:
        end = self._now + patience
        while self._state() != state:
            if self._now > end:
                self.failure = f"{state} did not begin"
            yield None

    def _longest_state(self) -> float:
        return PATIENCE_S + max(
            RAMP_S, *(s.spec.duration if s.policy.length else 0 for s in self._skills.all)
        )
