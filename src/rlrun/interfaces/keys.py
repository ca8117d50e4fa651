"""Keys to events: the same in the terminal and in the viewer."""

from __future__ import annotations

import math
from collections.abc import Iterable

from rlrun.fsm.events import LIBRARY, SKILL_EVENTS, Event
from rlrun.fsm.skills import STREAM, Skills
from rlrun.policy.commands import HEIGHT
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.pad import chords

TWICE_S = 2.0
_BINDINGS = {
    "0": Event.GET_UP,
    "1": Event.LOCOMOTION,
    **dict(zip("2345678", SKILL_EVENTS, strict=True)),
    "9": Event.GET_DOWN,
    ",": Event.PREVIOUS_SKILL,
    ".": Event.NEXT_SKILL,
    "/": Event.PLAY_SKILL,
    "t": Event.STREAM,
    "-": Event.LOWER,
    "=": Event.HIGHER,
    "+": Event.HIGHER,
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
_LABELS = {" ": "Space", "\n": "Enter"}


class Keys:
    """One keyboard."""

    def __init__(self) -> None:
        self._get_down_at = -math.inf

    def read(self, now: float, typed: Iterable[str]) -> list[OperatorInput]:
        """`typed` are characters, and `now` is in s."""
        inputs = []
        for key in typed:
            event = _BINDINGS.get(key.lower())
            if event is Event.GET_DOWN:
                if now - self._get_down_at < TWICE_S:
                    event = Event.GET_DOWN_HELD
                self._get_down_at = now
            if event:
                inputs.append(OperatorInput(event))
        return inputs


def bindings(skills: Skills, hardware: bool) -> list[tuple[str, str, str]]:
    """What, key and pad button, for showing."""

    def row(what: str, *events: Event) -> tuple[str, str, str]:
        keys = (key for event in events for key, given in _BINDINGS.items() if given is event)
        return what, " ".join(_LABELS.get(key, key.upper()) for key in keys), chords(events[0])

    rows = [row("get up", Event.GET_UP), row("locomotion", Event.LOCOMOTION)]
    rows += map(row, (skill.name for skill in skills.skills), SKILL_EVENTS)
    if len(skills.skills) > len(SKILL_EVENTS):
        rows += [row(f"{word} skill", event) for word, event in LIBRARY.items()]
    if STREAM in skills.by_name:
        rows.append(row(STREAM, Event.STREAM))
    if any(HEIGHT in skill.channels for skill in skills.all):
        rows += [row("lower", Event.LOWER), row("higher", Event.HIGHER)]
    what, key, button = row("get down", Event.GET_DOWN)
    rows += [
        (what, f"{key} twice", f"hold {button}") if hardware else (what, key, button),
        row("STOP (go limp)", Event.STOP),
        ("walk and turn", "W/S A/D Q/E", "sticks"),
        row("stand still", Event.HALT),
        row("navigation mode", Event.NAVIGATION),
    ]
    if hardware:
        return [*rows, row("confirm", Event.CONFIRM)]
    rows += [row("reset", Event.RESET), row("pause", Event.PAUSE)]
    return [*rows, row("gantry down, up", Event.GANTRY_DOWN, Event.GANTRY_UP)]
