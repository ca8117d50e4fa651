"""Keys to events: the same in the terminal and in the viewer."""

from __future__ import annotations

import math
from collections.abc import Iterable

from rlrun.fsm.events import SKILL_EVENTS, Event
from rlrun.fsm.skills import Skills
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.pad import SKILL_CHORDS

TWICE_S = 2.0
_BINDINGS = {
    "0": Event.GET_UP,
    "1": Event.LOCOMOTION,
    **dict(zip("2345678", SKILL_EVENTS, strict=True)),
    "9": Event.GET_DOWN,
    "p": Event.STOP,
    "w": Event.FORWARD,
    "s": Event.BACKWARD,
    "a": Event.LEFT,
    "d": Event.RIGHT,
    "q": Event.TURN_LEFT,
    "e": Event.TURN_RIGHT,
    " ": Event.HALT,
    "n": Event.NAVIGATION,
    "y": Event.CONFIRM,
    "r": Event.RESET,
    "\n": Event.PAUSE,
    "]": Event.GANTRY_UP,
    "[": Event.GANTRY_DOWN,
}


class Keys:
    def __init__(self) -> None:
        self._get_down_at = -math.inf

    def read(self, now: float, typed: Iterable[str]) -> list[OperatorInput]:
        readings = []
        for key in typed:
            event = _BINDINGS.get(key.lower())
            if event is Event.GET_DOWN:
                if now - self._get_down_at < TWICE_S:
                    event = Event.GET_DOWN_HELD
                self._get_down_at = now
            if event:
                readings.append(OperatorInput(event))
        return readings


def bindings(skills: Skills, hardware: bool) -> list[tuple[str, str, str]]:
    """What, key and pad button, for showing."""
    rows = [("get up", "0", "A"), ("locomotion", "1", "RB+Up")]
    rows += [(skill.name, str(n + 2), SKILL_CHORDS[n]) for n, skill in enumerate(skills.skills)]
    rows += [
        ("get down", "9 twice", "hold B") if hardware else ("get down", "9", "B"),
        ("STOP (go limp)", "P", "LB+X, LB+RB, L2+B"),
        ("walk and turn", "W/S A/D Q/E", "sticks"),
        ("stand still", "Space", ""),
        ("navigation mode", "N", "X"),
    ]
    if not hardware:
        rows += [("reset", "R", "RB+Y"), ("pause", "Enter", "RB+X"), ("gantry down, up", "[ ]", "")]
    return [*rows, ("quit", "Ctrl-C", "")]
