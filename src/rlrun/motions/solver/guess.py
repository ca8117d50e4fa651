"""First angles for a hip and knee, or a shoulder and elbow, from the directions of the two bones.

Pitch, roll and yaw can give a limb its direction in two ways, and in any number of ways when it
points straight out to the side. Choosing frame by frame makes the limb flip from one to another. So
the pitch is chosen for the whole clip, as the cheapest path through a grid of its values.
"""

from __future__ import annotations

import numpy as np

from rlrun.motions.geometry import dot
from rlrun.motions.series import interpolate
from rlrun.robots.state import Array

RATE = 15  # at which the path is chosen, per second
PITCHES = 36
MOVING = 0.3  # the cost of a squared rad from one choice to the next, against one of aim
TWISTED = 0.02  # likewise of a squared rad of yaw or pitch


def limb_angles(
    upper: Array, lower: Array, bends: Array, low: Array, high: Array, fps: float
) -> Array:
    """Pitch, roll and yaw, [frame, 3], within `low` and `high`, rad.

    The directions are in the frame that carries the pitch joint, whose axis is y. At zero the limb
    hangs along -z, and its joint bends it towards +x. `bends` is where the joint would bend it to
    if it is straight, or zero if that is not known.
    """
    frames = len(upper)
    count = max(min(frames, round(frames * RATE / fps)), 2)
    places = np.linspace(0, frames - 1, count)
    upper, lower, bends = (interpolate(each, places)[:, None] for each in (upper, lower, bends))

    pitch = np.linspace(low[0], high[0], PITCHES)
    zero = np.zeros(PITCHES)
    forward = np.column_stack([np.cos(pitch), zero, -np.sin(pitch)])
    down = np.column_stack([-np.sin(pitch), zero, -np.cos(pitch)])
    roll = np.arctan2(upper[..., 1], dot(upper, down)).clip(low[1], high[1])
    aim = np.cos(roll) * dot(upper, down) + np.sin(roll) * upper[..., 1]

    bend = lower - dot(lower, upper)[..., None] * upper + bends
    x = dot(bend, forward) + 0.15
    y = np.cos(roll) * bend[..., 1] - np.sin(roll) * dot(bend, down)
    wanted = np.arctan2(y, x)
    yaw = wanted.clip(low[2], high[2])
    costs = 2 * (1 - aim) + (x**2 + y**2) * (wanted - yaw) ** 2 + TWISTED * (yaw**2 + pitch**2 / 4)

    choices = np.stack(np.broadcast_arrays(pitch, roll, yaw), axis=-1)
    path = _cheapest(costs, choices)
    return interpolate(choices[np.arange(count), path], np.linspace(0, count - 1, frames))


def _cheapest(costs: Array, choices: Array) -> Array:
    """Viterbi's algorithm: the choice in each row, of [row, choice, angle]."""
    squares = dot(choices, choices)
    total = costs[0]
    best = np.zeros(costs.shape, int)
    for row in range(1, len(costs)):
        moves = squares[row - 1] - 2 * choices[row] @ choices[row - 1].T
        ways = total + MOVING * moves
        best[row] = ways.argmin(1)
        total = ways.min(1) + MOVING * squares[row] + costs[row]
    path = np.full(len(costs), total.argmin())
    for row in range(len(costs) - 1, 0, -1):
        path[row - 1] = best[row, path[row]]
    return path
