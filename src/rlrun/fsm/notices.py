"""What a tick has to tell: typed facts for programs, which print as sentences for people."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    """Each value is how a notice of that kind is printed. Recordings store the names."""

    ENTERED = "→ {subject}"
    DONE = "{subject} is done"
    SELECTED = "next to play: {subject} ({text})"
    REFUSED = "{subject} refused: {text}"
    LEFT = "leaving {subject}: {text}"
    WARNING = "warning: {text}"
    FAULT = "FAULT: {text}"
    INFO = "{text}"


class Notice(NamedTuple):
    """`subject` is the state or request that it is about; for a fault, the name of its Cause."""

    kind: Kind
    subject: str = ""
    text: str = ""
    tick: int = -1  # set by the controller

    def __str__(self) -> str:
        return self.kind.value.format(subject=self.subject, text=self.text)


Notify = Callable[[Notice], None]


def warning(text: str) -> Notice:
    """Something is amiss, and the robot carries on."""
    return Notice(Kind.WARNING, text=text)
