"""The ways in which a G1 lies on the floor."""

from __future__ import annotations

import math

from rlrun.robots import components, g1
from rlrun.robots.components import Components

# By what it lies on: the world's vertical in the pelvis frame.
LYING = {"back": (1, 0, 0), "front": (-1, 0, 0), "left": (0, -1, 0), "right": (0, 1, 0)}
LYING_TILTS = (1.0, 2.3)  # less is sitting or kneeling, and more is a headstand, rad


def side_down(up: Components) -> str | None:
    """The key of LYING that is nearest to this vertical in the pelvis frame, if the robot lies."""
    x, y, z = up
    if not math.cos(LYING_TILTS[1]) < z < math.cos(LYING_TILTS[0]):
        return None
    return max(LYING, key=lambda side: LYING[side][0] * x + LYING[side][1] * y)


def lies_on(height: float, quat: Components) -> str | None:
    """The same for a frame of a motion, from its pelvis's height in m and its wxyz."""
    return side_down(components.up(quat)) if height < g1.FALLEN_HEIGHT else None


def describe_posture(side: str) -> str:
    """Such as "its left side"."""
    return f"its {side} side" if side in ("left", "right") else f"its {side}"
