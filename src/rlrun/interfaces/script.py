"""An operator written down: one line per request, played in order."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rlrun.errors import bad_input, nearest
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.machine import RAMP_S
from rlrun.fsm.skills import GET_DOWN, GET_UP, PASSIVE, Skills
from rlrun.robots.state import STILL
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.operator_io import OperatorIO

PATIENCE_S = 4.0  # for a requested state to begin
_SETTLE_S = 0.3  # after get_up's ramp
_IN_SIMULATION = {
    "reset": Event.RESET | Event.STOP,
    "gantry_up": Event.GANTRY_UP,
    "gantry_down": Event.GANTRY_DOWN,
}
_EVENTS = {"navigation": Event.NAVIGATION, **_IN_SIMULATION}
_HARMLESS = Event.PAUSE | Event.GANTRY_UP | Event.GANTRY_DOWN | Event.CONFIRM | Event.QUIT
_DONE = OperatorInput(Event.QUIT)


@dataclass(frozen=True)
class Line:
    word: str
    state: str = ""
    numbers: tuple[float, ...] = ()


def demo(skills: Skills) -> list[Line]:
    walk = "velocity 0.5 0 0\nwait 3\nvelocity 0.3 0 0.7\nwait 2.5\nvelocity 0 0.3 0\nwait 1.5\n"
    dances = "".join(
        f"{skill.name}\n"
        + ("until locomotion\n" if skill.policy.spec.steps else f"{walk}locomotion\n")
        for skill in skills.skills
    )
    back = "wait 1\nvelocity -0.3 0 0\nwait 2\nget_down\nuntil passive\nwait 0.3"
    return parse_script(
        f"wait 0.5\nget_up\nlocomotion\nwait 1\n{walk}{dances}{back}", "--demo", skills
    )


def parse_script(
    source: str, origin: Path | str, skills: Skills, hardware: bool = False
) -> list[Line]:
    forms = {"wait": "wait SECONDS", "velocity": "velocity VX VY YAW_RATE", "until": "until STATE"}
    forms |= {
        word: word
        for word in ("stop", *skills.state_names, *_EVENTS)
        if not (hardware and word in _IN_SIMULATION)
    }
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
    """An input that ends the run when it is done, unless that would drop a real robot.

    It never overrules anybody: a person's request ends it and leaves them in control.
    """

    can_stop = False

    def __init__(self, lines: list[Line], io: OperatorIO, hardware: bool) -> None:
        self._io, self._skills, self._hardware = io, io.skills, hardware
        self._now = 0.0
        self._velocity = STILL
        self._asked = NO_EVENTS  # and not yet seen to have reached the tick
        self._playing: Iterator[OperatorInput | None] | None = self._play(lines)
        self.failure: str | None = None  # why it was given up

    def poll(self, now: float) -> list[OperatorInput]:
        io, self._now = self._io, now
        if self._playing and io.events:
            if io.events & ~self._asked & ~_HARMLESS:
                return self._hand_over()
            self._asked, io.events = self._asked & ~io.events, NO_EVENTS
        if not self._playing:
            return []
        if io.first_fault:
            return [_DONE]
        reading = _DONE if self.failure else next(self._playing, _DONE)
        if reading is _DONE:
            return self._hand_over() if self._hardware and io.states[-1] != PASSIVE else [_DONE]
        if reading:
            self._asked |= reading.events
            return [reading]
        return [] if self._velocity == STILL else [OperatorInput(velocity=self._velocity)]

    def close(self) -> None:
        self._playing = None

    def _hand_over(self) -> list[OperatorInput]:
        self.close()
        self._io.say("the script has ended: you are in control")
        return [OperatorInput(velocity=STILL)]

    def _play(self, lines: list[Line]) -> Iterator[OperatorInput | None]:
        for line in lines:
            if line.word == "wait":
                yield from self._wait(line.numbers[0])
            elif line.word == "velocity":
                self._velocity = line.numbers[0], line.numbers[1], line.numbers[2]
                yield OperatorInput(velocity=self._velocity)
            elif line.word == "until":
                yield from self._await(line.state, self._longest_state())
            elif line.word in _EVENTS:
                yield OperatorInput(_EVENTS[line.word])
            else:
                yield from self._request(PASSIVE if line.word == "stop" else line.word)

    def _request(self, state: str) -> Iterator[OperatorInput | None]:
        self._velocity = STILL
        event = Event.GET_DOWN_HELD if state == GET_DOWN else self._skills.requests[state]
        yield OperatorInput(event, STILL)
        yield from self._await(state, PATIENCE_S)
        if state == GET_UP:
            yield from self._wait(RAMP_S + _SETTLE_S)

    def _wait(self, seconds: float) -> Iterator[None]:
        end = self._now + seconds - 1e-9
        while self._now < end:
            yield None

    def _await(self, state: str, patience: float) -> Iterator[None]:
        end = self._now + patience
        while self._io.states[-1] != state:
            if self._now > end:
                self.failure = f"{state} did not begin"
            yield None

    def _longest_state(self) -> float:
        return PATIENCE_S + max(
            RAMP_S, *(s.spec.duration if s.policy.spec.steps else 0 for s in self._skills.all)
        )
