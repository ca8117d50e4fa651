"""An operator written down: one line per request, played in order."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from rlrun.errors import InputError, Refused, bad_input, nearest
from rlrun.fsm.events import LIBRARY, Event
from rlrun.fsm.floor import PATIENCE_S as FLOOR_PATIENCE_S
from rlrun.fsm.machine import RAMP_S
from rlrun.fsm.skills import PASSIVE, Skills
from rlrun.interfaces.sequencer import PATIENCE_S, Sequencer, Steps
from rlrun.policy.commands import checked_commands
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.operator_io import OperatorIO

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
    """Its first word, the state that `until` names, and its numbers."""

    word: str
    state: str = ""
    numbers: tuple[float, ...] = ()


def demo(skills: Skills) -> list[Line]:
    """Get up, walk, play every skill, and get down."""
    walk = ["velocity 0.5 0 0", "wait 3", "velocity 0.3 0 0.7", "wait 2.5"]
    walk += ["velocity 0 0.3 0", "wait 1.5"]
    lines = ["wait 0.5", "get_up", "locomotion", "wait 1", *walk]
    for skill in skills.skills:
        lines += (
            [skill.name, "until locomotion"] if skill.steps else [skill.name, *walk, "locomotion"]
        )
    lines += ["wait 1", "velocity -0.3 0 0", "wait 2", "get_down", "until passive", "wait 0.3"]
    return parse_script("\n".join(lines), "--demo", skills)


def parse_script(
    source: str, origin: Path | str, skills: Skills, hardware: bool = False
) -> list[Line]:
    """Raises InputError for the first line that is not understood. `origin` names the text."""
    forms = {"wait": "wait SECONDS", "velocity": "velocity VX VY YAW_RATE", "until": "until STATE"}
    forms |= {
        name: name + " VALUE" * len(channel.default)
        for skill in skills.all
        for name, channel in skill.channels.items()
        if name not in forms
    }
    forms |= {
        word: word
        for word in ("stop", *skills.state_names, *LIBRARY, *_EVENTS)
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
            expected = ", ".join(forms.values())
            fix = f"did you mean `{forms[nearest(word, forms)]}`?"
            raise bad_input(
                origin, f"line {number}", found=repr(written), expected=expected, fix=fix
            ) from None
        lines.append(Line(word, rest[0] if word == "until" else "", numbers))
    return lines


class Script(Sequencer):
    """An input that ends the run when it is done, unless that would drop a real robot.

    It never overrules anybody: a person's request ends it and leaves them in control.
    """

    def __init__(self, lines: list[Line], io: OperatorIO, hardware: bool) -> None:
        super().__init__(io, hardware)
        self._playing: Steps | None = self._play(lines)
        self.failure: str | None = None  # why it was given up

    def poll(self, now: float) -> list[OperatorInput]:
        """What it has to say at `now` s on the run's clock."""
        self._now = now
        if not self._playing:
            return []
        if self._from_others & ~_HARMLESS:
            return self._hand_over()
        if self._io.first_fault:
            return [_DONE]
        try:
            return self._send(next(self._playing))
        except StopIteration:
            pass
        except InputError as refusal:
            self.failure = str(refusal)
        return self._hand_over() if self._hardware and self._io.states[-1] != PASSIVE else [_DONE]

    def close(self) -> None:
        """Play no more."""
        super().close()
        self._playing = None

    def _hand_over(self) -> list[OperatorInput]:
        self.close()
        self._io.say("the script has ended: you are in control")
        return [self._input()]

    def _play(self, lines: list[Line]) -> Steps:
        for line in lines:
            if line.word == "wait":
                yield from self._wait(line.numbers[0])
            elif line.word == "velocity":
                vx, vy, wz = line.numbers
                self._held = self._held._replace(velocity=(vx, vy, wz))
                yield self._held
            elif line.numbers:
                yield self._command(line)
            elif line.word == "until":
                yield from self._until(line.state)
            elif line.word in _EVENTS:
                yield OperatorInput(_EVENTS[line.word])
            else:
                if line.word not in ("next", "previous"):
                    self._held = self._input()
                yield from self._request(PASSIVE if line.word == "stop" else line.word)

    def _command(self, line: Line) -> OperatorInput:
        state = self._io.states[-1]
        skill = self._skills.by_name.get(state)
        given = checked_commands({line.word: line.numbers}, skill.channels if skill else {}, state)
        self._held = self._held._replace(commands={**(self._held.commands or {}), **given})
        return self._held

    def _until(self, state: str) -> Steps:
        lengths = [skill.spec.duration for skill in self._skills.all if skill.steps]
        floor = [FLOOR_PATIENCE_S for skill in self._skills.all if skill.on_floor]
        patience = PATIENCE_S + 2 * max([RAMP_S, *lengths, *floor])  # gaps make a state take longer
        end = self._now + patience
        while self._io.states[-1] != state:
            if self._now > end:
                raise Refused(f"{state} did not begin within {patience:.0f} s")
            yield None
