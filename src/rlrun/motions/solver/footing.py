"""Finds the floor under a motion, and when each foot is planted on it.

The motion may hover, sink, drift or walk on the spot, as captures and videos do. Lengths are the
robot's, in metres.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rlrun.motions.geometry import frame_from, length
from rlrun.motions.series import lasting, moving, runs, smoothstep
from rlrun.motions.solver.goals import Footing
from rlrun.robots.state import Array

LONGEST_FLIGHT = 1.2  # s
FLIGHT_HEIGHT = 0.02  # m
TIPTOE = 0.06  # by which a foot that still touches may seem to be off the floor, m
FALLING = 3.0  # a body in flight accelerates downwards by more than this, m/s²
# A foot is planted within the ellipse that these two span.
PLANTED_HEIGHT = 0.025  # m
PLANTED_SPEED = 0.35  # m/s
UNEVEN = 0.035  # between two planted feet, m
SHORTEST_STEP = 0.12  # s
LEAP = 2.0  # no body changes its speed by this much for a single frame, m/s
SWING_HEIGHT = 0.035  # that a foot clears once it has left the floor, m
LIFT_SPEED = 0.35  # at which it gets there, m/s


@dataclass(frozen=True)
class Ground:
    """What is under a motion, with a row for each frame."""

    origin: Array  # the floor's own drift and height, m: take it from the motion
    planted: Array  # [frame, foot]
    airborne: Array


def find_ground(soles: Array, lowest: Array, centre: Array, fps: float) -> Ground:
    """From the soles' corners [frame, foot, 4, 3], the body's lowest height, and its centre."""
    airborne = _flights(lowest, centre[:, 2], fps)
    rows = np.arange(len(lowest))
    floor = np.interp(rows, rows[~airborne], lowest[~airborne])
    heights = soles[..., 2].min(2) - floor[:, None]

    velocities = moving(np.mean, np.gradient(soles[..., :2], axis=0), 0.025 * fps) * fps
    drift = _drift(velocities, heights, airborne, fps)
    speeds = length(velocities - drift[:, None, None]).min(2)
    # A foot may stand a little higher than the other, if the file's legs are not the person's.
    raised = heights - np.minimum(moving(np.min, heights, 0.4 * fps), UNEVEN)
    looseness = np.hypot(raised / PLANTED_HEIGHT, speeds / PLANTED_SPEED)
    planted = looseness < 1
    # Unless the body is in the air or lies on the floor, some foot carries it.
    carried = ~airborne & (heights.min(1) < 0.01)
    planted[rows, moving(np.mean, looseness + heights / UNEVEN, 0.04 * fps).argmin(1)] |= carried
    planted &= ~airborne[:, None]
    for foot in planted.T:
        foot[:] = ~lasting(~foot, SHORTEST_STEP * fps) & ~airborne
    for foot, other in (planted.T, planted.T[::-1]):
        foot[:] = lasting(foot, 0.5 * SHORTEST_STEP * fps) | (foot & ~other)
    origin = np.column_stack([np.cumsum(drift, axis=0) / fps, moving(np.mean, floor, 0.05 * fps)])
    return Ground(origin, planted, airborne)


def _flights(lowest: Array, centre: Array, fps: float) -> Array:
    """Where all of the body rises for a moment, and falls back as a thrown thing does."""
    reach = LONGEST_FLIGHT * fps / 2
    above = lowest - moving(np.max, moving(np.min, lowest, reach), reach)
    rising = np.gradient(centre) * fps
    falling = -moving(np.mean, np.gradient(rising) * fps, 0.04 * fps) > FALLING
    # On tiptoe before a jump, or between two, the feet seem high but still push.
    free = moving(np.max, falling, 0.04 * fps) | (above > TIPTOE)
    airborne = free & (above > FLIGHT_HEIGHT / 2)
    for first, after in runs(airborne):
        flight = slice(first, after)
        airborne[flight] = falling[flight].mean() > 0.4 and above[flight].max() > FLIGHT_HEIGHT
    return airborne


def _drift(velocities: Array, heights: Array, airborne: Array, fps: float) -> Array:
    """The floor's level velocity, m/s: that of the lower foot, over a second or so."""
    rows = np.arange(len(heights))
    lower = velocities[rows, heights.argmin(1)]
    stillest = lower[rows, length(lower).argmin(1)]
    standing = ~airborne & (heights.min(1) < 0.01)
    if not standing.any():
        return np.zeros((len(rows), 2))
    usual = moving(np.median, stillest[standing], 0.6 * fps)
    return np.column_stack([np.interp(rows, rows[standing], each) for each in usual.T])


def plan_footing(ground: Ground, soles: Array, fps: float) -> Footing:
    """`soles` are the corners as they should be: they tell which touch, and which stays put."""
    planted = ground.planted
    raised = soles[..., 2] - soles[..., 2].min(2, keepdims=True)
    touching = (1 - smoothstep(raised, 0, 0.004)) ** 2

    # A foot that turns does so about its slowest corner on the floor.
    level = soles[..., :2] - ground.origin[:, None, None, :2]
    speeds = moving(np.mean, length(np.gradient(level, axis=0)), 0.1 * fps) * fps
    pivot = (speeds + 50 * raised).argmin(2)

    rows = np.arange(len(planted))[:, None]
    since = rows - np.maximum.accumulate(np.where(planted, rows, -np.inf))
    until = np.minimum.accumulate(np.where(planted, rows, np.inf)[::-1])[::-1] - rows
    clearance = np.minimum(np.minimum(since, until) / fps * LIFT_SPEED, SWING_HEIGHT)
    resting = ~ground.airborne & ~planted.any(1)
    return Footing(planted, touching.reshape(-1, 8), pivot, clearance, resting)


def flattened(feet: Array, planted: Array, fps: float) -> Array:
    """The feet's frames, with a planted foot flat unless it clearly stands on its toes or heel."""
    left = feet[..., 1].copy()
    forward = feet[..., 0].copy()
    share = moving(np.mean, planted.astype(float), 0.04 * fps)
    share *= smoothstep(feet[..., 2, 2], 0, 0.4)  # not a foot that lies on its side or instep
    forward[..., 2] *= 1 - share * (1 - smoothstep(np.abs(forward[..., 2]), 0.12, 0.45))
    left[..., 2] *= 1 - share * (1 - smoothstep(np.abs(left[..., 2]), 0.35, 0.7))
    return frame_from(forward, np.cross(forward, left))


def without_leaps(path: Array, fps: float) -> Array:
    """Where a capture was spliced or lost its track, the path carries on from where it is."""
    steps = np.diff(path[:, :2], axis=0)
    usual = moving(np.median, steps, 2)
    steps = np.where(length(steps - usual)[:, None] * fps > LEAP, usual, steps)
    return np.column_stack([np.cumsum(np.vstack([path[0, :2], steps]), axis=0), path[:, 2]])
