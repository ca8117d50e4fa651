"""Gauss-Newton over all frames together, so that each pose suits those before and after it."""

from __future__ import annotations

import numpy as np

from rlrun.motions.geometry import quat_from_vector, unit
from rlrun.motions.solver.body import ROOT, Body
from rlrun.motions.solver.errors import Errors
from rlrun.motions.solver.goals import Goals
from rlrun.motions.solver.system import System
from rlrun.robots import rotations
from rlrun.robots.state import Array

MAX_FPS = 60  # a faster clip is solved at this rate, and interpolated
WINDOW = 600  # frames that are solved at once, which bounds the memory
LOOKAHEAD = 1.0  # solved beyond a window and then solved again, so that no seam shows, s
# The share of their weights that the floor and collisions have in each step. Starting softly lets
# the limbs find their places first.
FIRMNESS = (0.0, 0.05, 0.2, 0.5, 1, 1, 1, 1, 1, 1)
SETTLED = 0.004  # a step that is smaller everywhere is the last, rad
MAX_STEP = 0.4  # rad
DAMPING = 0.15  # of a step, per rad

SMOOTHING = 4e-4  # per rad/s², which against a weight of 1 halves a wave of 8 Hz
HIPS_SMOOTHING = 6e-3  # per m/s²
TRAVEL = 0.5  # per m/s by which the hips' level velocity differs from that of the first guess
MAX_ACCELERATION = 150.0  # of a joint, above which a motion is a jerk, rad/s²
MAX_HIPS_ACCELERATION = 25.0  # m/s²
SPEED_SHARE = 0.9  # of a joint's rated speed
EXCESS = 10.0  # per rad by which a step or its change breaks those bounds, at 30 fps
RANGE = 20.0  # per rad beyond a joint's range
NEAR_LIMIT = 0.008  # rad


def working_rows(frames: int, fps: float) -> tuple[Array, float]:
    """The places at which a clip is solved, from its first row to its last, and their rate."""
    count = min(frames, int(np.ceil((frames - 1) * MAX_FPS / fps - 1e-9)) + 1)
    return np.linspace(0, frames - 1, count), fps * (count - 1) / (frames - 1)


def solve(body: Body, goals: Goals, fixed: int = 0) -> Array:
    """The qpos of each frame, within the joints' ranges and rated speeds.

    The first `fixed` frames stay as they are in the goals.
    """
    qpos = goals.qpos.copy()
    qpos[:, 7:] = qpos[:, 7:].clip(goals.lower, goals.upper)
    start = 0
    while True:
        rows = slice(start, start + WINDOW + round(LOOKAHEAD * goals.fps))
        qpos[rows] = _solve_window(body, goals, qpos[rows], rows, 2 if start else fixed)
        if rows.stop >= len(qpos):
            break
        start += WINDOW - 2
        if goals.footing:  # planted feet may have carried the robot off the path of the first guess
            last = rows.stop - 1
            ahead = slice(rows.stop, rows.stop + WINDOW)
            qpos[ahead, :2] = goals.qpos[ahead, :2] + qpos[last, :2] - goals.qpos[last, :2]
    qpos[:, 7:] = qpos[:, 7:].clip(body.robot.lower_limits, body.robot.upper_limits)
    _cap_speeds(qpos[:, 7:], 0.99 * body.robot.speed_limits / goals.fps)
    return qpos


def _solve_window(body: Body, goals: Goals, qpos: Array, rows: slice, fixed: int) -> Array:
    """The first `fixed` frames are already solved."""
    first_steps = _steps(body, goals.qpos[rows])
    damping = np.full((len(qpos), body.size), DAMPING)
    damping[:, :2] = 0.01  # nothing else says where on the floor the whole clip lies
    previous = np.zeros((len(qpos), body.size - 3))
    system = System(len(qpos), body.size)
    for firmness in FIRMNESS:
        errors = Errors(body, body.pose(qpos, collide=firmness > 0), rows, system)
        errors.add_pose(goals)
        errors.add_collisions(goals.gap, firmness)
        if goals.footing and firmness:
            errors.add_footing(goals.footing, goals.fps, firmness)
        _add_timing(system, body, goals, _steps(body, qpos), first_steps, firmness)
        posture = np.pad(qpos[:, 7:] - goals.posture[rows], [(0, 0), (ROOT, 0)])
        system.add_differences((1,), posture, np.pad(goals.posture_weight, (ROOT, 0)))
        system.add_differences((1,), 0 * posture, damping)
        _add_ranges(system, goals, qpos[:, 7:], firmness)

        step = system.solve(fixed)
        largest = np.abs(step[:, 3:]).max(1, keepdims=True)
        step[:, 3:] *= MAX_STEP / np.maximum(largest, MAX_STEP)
        qpos = _moved(body, qpos, step)
        # A freedom that swings back and forth takes smaller steps from then on.
        swings = (step[:, 3:] * previous < -0.3 * previous**2) & (np.abs(previous) > SETTLED)
        damping[:, 3:] = np.where(swings, 2 * damping[:, 3:] + 0.7, damping[:, 3:])
        previous = step[:, 3:] * (firmness > 0.1)
        if firmness == 1 and largest.max() < SETTLED:
            break
    return qpos


def _add_ranges(system: System, goals: Goals, angles: Array, firmness: float) -> None:
    """A joint near the end of its range is slowed, and one beyond it is pushed back."""
    inside = np.minimum(angles - goals.lower, goals.upper - angles).clip(0)
    weights = RANGE * max(firmness, 0.1) / (1 + (inside / NEAR_LIMIT) ** 2)
    beyond = angles - angles.clip(goals.lower, goals.upper)
    root = [(0, 0), (ROOT, 0)]
    system.add_differences((1,), np.pad(beyond, root), np.pad(weights, root))


def _add_timing(
    system: System, body: Body, goals: Goals, steps: Array, first_steps: Array, firmness: float
) -> None:
    """Smoothness, the bounds on speed and acceleration, and the way that the hips travel."""
    fps = goals.fps
    hips = np.arange(body.size) < 3
    excess = firmness * EXCESS * fps / 30

    system.add_differences((-1, 1), steps - first_steps, TRAVEL * fps * (np.arange(body.size) < 2))
    bound = np.pad(SPEED_SHARE * body.robot.speed_limits, (ROOT, 0), constant_values=np.inf) / fps
    over = steps - steps.clip(-bound, bound)
    system.add_differences((-1, 1), over, excess * (over != 0))

    changes = np.diff(steps, axis=0)
    bound = np.where(hips, MAX_HIPS_ACCELERATION, MAX_ACCELERATION) / fps**2
    bound *= (np.clip(fps, 24, 30) / 30) ** 2  # at 24 fps, no more in one frame than at 30
    most = bound * goals.detail / MAX_ACCELERATION
    kept = np.diff(first_steps, axis=0).clip(-most, most)
    smoothing = np.where(hips, HIPS_SMOOTHING, SMOOTHING) * fps**2
    system.add_differences((1, -2, 1), changes - kept, smoothing)
    over = changes - changes.clip(-bound, bound)
    system.add_differences((1, -2, 1), over, excess * fps / 30 * np.where(hips, 6, 1) * (over != 0))


def _hips(body: Body, qpos: Array) -> Array:
    return qpos[:, :3] + rotations.rotate(qpos[:, 3:7], body.hips)


def _steps(body: Body, qpos: Array) -> Array:
    """From each frame to the next, in each freedom."""
    turns = rotations.between(qpos[:-1, 3:7], qpos[1:, 3:7])
    return np.hstack([np.diff(_hips(body, qpos), axis=0), turns, np.diff(qpos[:, 7:], axis=0)])


def _moved(body: Body, qpos: Array, step: Array) -> Array:
    """The pelvis turns about the centre of the hips, so tilting it leaves the legs in place."""
    quat = unit(rotations.multiply(quat_from_vector(step[:, 3:ROOT]), qpos[:, 3:7]))
    position = _hips(body, qpos) + step[:, :3] - rotations.rotate(quat, body.hips)
    return np.hstack([position, quat, qpos[:, 7:] + step[:, ROOT:]])


def _cap_speeds(angles: Array, most: Array) -> None:
    """In place. A weight makes a step that is too large rare, and this makes it impossible."""
    broken = np.flatnonzero((np.abs(np.diff(angles, axis=0)) > most).any(1))
    for row in range(broken.min(initial=len(angles)), len(angles) - 1):
        angles[row + 1] = angles[row + 1].clip(angles[row] - most, angles[row] + most)
