"""Buttons and sticks to events: the same for a gamepad, the Unitree remote and ROS's /joy."""

from __future__ import annotations

import math

from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.robots.state import STILL
from rlrun.robots.unitree.remote import BUTTONS
from rlrun.runtime.mux import OperatorInput

# The Unitree remote's bits. LB is its L1 and RB its R1.
BITS = {name: 1 << bit for bit, name in enumerate(BUTTONS)}
RB, LB, R2, L2 = BITS["R1"], BITS["L1"], BITS["R2"], BITS["L2"]
A, B, X, Y = BITS["A"], BITS["B"], BITS["X"], BITS["Y"]
UP, DOWN, LEFT, RIGHT = BITS["up"], BITS["down"], BITS["left"], BITS["right"]
START, SELECT = BITS["start"], BITS["select"]

DEAD_ZONE = 0.1
HOLD_S = 0.8
_MODIFIERS = RB | LB | R2 | L2
_STOPS = ((LB, X), (LB, RB), (L2, B))
_BINDINGS = {  # (modifier held, button pressed)
    (0, A): Event.GET_UP,
    (0, B): Event.GET_DOWN,
    (0, X): Event.NAVIGATION,
    (0, START): Event.CONFIRM,
    (RB, UP): Event.LOCOMOTION,
    (RB, DOWN): Event.SKILL_1,
    (RB, LEFT): Event.SKILL_2,
    (RB, RIGHT): Event.SKILL_3,
    (LB, UP): Event.SKILL_4,
    (LB, DOWN): Event.SKILL_5,
    (LB, LEFT): Event.SKILL_6,
    (LB, RIGHT): Event.SKILL_7,
    (R2, RIGHT): Event.NEXT_SKILL,
    (R2, LEFT): Event.PREVIOUS_SKILL,
    (R2, A): Event.PLAY_SKILL,
    (R2, Y): Event.STREAM,
    (R2, UP): Event.HIGHER,
    (R2, DOWN): Event.LOWER,
    (RB, Y): Event.RESET,
    (RB, X): Event.PAUSE,
}
_LABELS = {bit: name.capitalize() for name, bit in BITS.items()} | {RB: "RB", LB: "LB", R2: "RT"}


def chords(event: Event) -> str:
    """The buttons that give this event, as a gamepad labels them. Empty if there are none."""
    bound = [pair for pair, given in _BINDINGS.items() if given is event]
    pairs = _STOPS if event is Event.STOP else bound
    return ", ".join("+".join(_LABELS[bit] for bit in pair if bit) for pair in pairs)


class Pad:
    """Make a new one when the device comes back: what is held at first is not a press."""

    def __init__(self) -> None:
        self._held = -1
        self._b_pressed_at = math.inf
        self._steering = False

    def read(
        self, now: float, buttons: int, forward: float, left: float, turn_left: float
    ) -> OperatorInput | None:
        """Sticks run from -1 to 1. None means that there is nothing to say."""
        pressed = buttons & ~self._held
        self._held = buttons
        events = self._events(now, buttons, pressed) if buttons else NO_EVENTS
        sticks = _past_dead_zone(forward), _past_dead_zone(left), _past_dead_zone(turn_left)
        was_steering = self._steering
        self._steering = sticks != STILL
        if self._steering or was_steering:  # a released stick says zero once, then yields
            return OperatorInput(events, sticks=sticks)
        return OperatorInput(events) if events else None

    def _events(self, now: float, buttons: int, pressed: int) -> Event:
        if buttons != B or pressed:
            self._b_pressed_at = now if buttons == pressed == B else math.inf
        if any(buttons & first and buttons & second for first, second in _STOPS):
            return Event.STOP
        if now - self._b_pressed_at >= HOLD_S:
            self._b_pressed_at = math.inf
            return Event.GET_DOWN_HELD
        return _BINDINGS.get((buttons & _MODIFIERS, pressed & ~_MODIFIERS), NO_EVENTS)


def _past_dead_zone(value: float) -> float:
    if not abs(value) > DEAD_ZONE:  # NaN too
        return 0.0
    return math.copysign((min(abs(value), 1.0) - DEAD_ZONE) / (1 - DEAD_ZONE), value)
