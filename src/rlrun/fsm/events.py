"""What an operator can ask for. Every input yields these same events."""

from __future__ import annotations

from enum import IntFlag, auto


class Event(IntFlag):
    """One tick's events fit in one integer. Recordings store the names, not the values."""

    STOP = auto()
    GET_UP = auto()
    GET_DOWN = auto()
    GET_DOWN_HELD = auto()  # the button held, or the key pressed twice
    LOCOMOTION = auto()
    SKILL_1 = auto()
    SKILL_2 = auto()
    SKILL_3 = auto()
    SKILL_4 = auto()
    SKILL_5 = auto()
    SKILL_6 = auto()
    SKILL_7 = auto()
    NEXT_SKILL = auto()  # these two choose the one for PLAY_SKILL
    PREVIOUS_SKILL = auto()
    PLAY_SKILL = auto()
    STREAM = auto()
    UNATTENDED = auto()  # no input is left that could stop the robot
    # For the operator's velocity and height.
    FORWARD = auto()
    BACKWARD = auto()
    LEFT = auto()
    RIGHT = auto()
    TURN_LEFT = auto()
    TURN_RIGHT = auto()
    HIGHER = auto()
    LOWER = auto()
    HALT = auto()
    NAVIGATION = auto()
    # For whatever hosts the tick.
    CONFIRM = auto()
    QUIT = auto()
    RESET = auto()
    PAUSE = auto()
    GANTRY_UP = auto()
    GANTRY_DOWN = auto()


NO_EVENTS = Event(0)
SKILL_EVENTS = tuple(Event[f"SKILL_{number}"] for number in range(1, 8))
GET_DOWN_EVENTS = Event.GET_DOWN | Event.GET_DOWN_HELD
# All that ask for a state, but for the stop.
REQUESTS = GET_DOWN_EVENTS | Event.GET_UP | Event.LOCOMOTION | sum(SKILL_EVENTS)
REQUESTS |= Event.PLAY_SKILL | Event.STREAM
# The requests that are no state's name, by the word that scripts, programs and ROS use.
LIBRARY = {"next": Event.NEXT_SKILL, "previous": Event.PREVIOUS_SKILL, "play": Event.PLAY_SKILL}
