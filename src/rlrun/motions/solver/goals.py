"""What the solver is asked for. Arrays have a row for each frame.

A weight multiplies an error before it is squared. A limb that points 1 rad amiss is the unit.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rlrun.robots.state import Array


@dataclass(frozen=True)
class Direction:
    """The line from one link's origin to that of a link further out should point this way."""

    start: int
    end: int
    target: Array  # unit vectors in the world
    weight: float


@dataclass(frozen=True)
class Orientation:
    """A link should have these frames in the world."""

    link: int
    target: Array
    weight: tuple[float, float, float]  # about the link's own axes


@dataclass(frozen=True)
class Position:
    """A point of a link should be here."""

    link: int
    local: Array  # m
    target: Array  # in the world, m
    weight: Array  # per m along the world's axes: [3], or [frame, 3]
    from_hips: bool = False  # whether the target is measured from the centre of the hips


@dataclass(frozen=True)
class Footing:
    """How the robot meets the floor."""

    planted: Array  # [frame, foot]
    touching: Array  # [frame, 8], 0 to 1: how far each corner of the soles belongs on the floor
    pivot: Array  # [frame, foot]: the corner of a planted foot that stays where it is
    clearance: Array  # [frame, foot]: the least height of the sole, m
    resting: Array  # whether the body lies on the floor with no foot planted

    @classmethod
    def floor_alone(cls, frames: int) -> Footing:
        """Nothing goes under the floor, and nothing is held on it."""
        feet = np.zeros((frames, 2), int)
        return cls(feet > 0, np.zeros((frames, 8)), feet, feet, np.zeros(frames, bool))


@dataclass
class Goals:
    """`qpos` is where the solver starts. The way that its hips travel is a goal too."""

    fps: float
    qpos: Array
    posture: Array  # [frame, joint], rad
    posture_weight: Array  # for each joint
    lower: Array  # each joint's range, rad
    upper: Array
    # Accelerations of `qpos` up to this size are kept, and not smoothed: rad/s².
    detail: float = 0.0
    directions: list[Direction] = field(default_factory=list)
    orientations: list[Orientation] = field(default_factory=list)
    positions: list[Position] = field(default_factory=list)
    footing: Footing | None = None  # without one, the floor is ignored
    gap: float = 0.003  # that the robot's parts keep between them, up to body.NEARBY, m
