"""Where a motion asks for more than the robot can do, or than physics allows."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from rlrun.motions.clip import Clip
from rlrun.motions.geometry import length
from rlrun.motions.series import lasting, moving, runs
from rlrun.motions.solver.body import Body, body_of
from rlrun.robots import rotations
from rlrun.robots.g1 import SIDES
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

LIMIT_TOLERANCE = 0.005  # a joint clamped to its limit and rounded is not beyond it, rad
GROUND_TOLERANCE = 0.01  # models' soles differ by about this much, m
OVERLAP_TOLERANCE = 0.01  # and their other shapes too, m
HOVERING = 0.02  # m
LONGEST_JUMP = 0.8  # s
SLIDING = 0.15  # m/s
SHORTEST_SLIDE = 0.1  # s
JOINT_JUMP = 0.3  # by which one frame's step differs from those around it, rad
PELVIS_JUMP = 0.05  # likewise, m
BLOCK = 5000  # frames that are posed at once
LIMITS = ("joint limit", "joint speed", "ground penetration")  # the kinds that are the robot's own


@dataclass(frozen=True)
class Violation:
    """One limit that one joint or link exceeds."""

    kind: str
    part: str  # the joint or link
    worst: str  # with its unit and the bound
    worst_time: float  # s
    spans: list[tuple[float, float]]  # first and last time of each stretch, s


@dataclass(frozen=True)
class Quality:
    """What is wrong with a clip, and how much."""

    violations: list[Violation]
    sliding: float  # the mean speed of a foot that is on the floor, m/s
    floating: float  # the share of the frames
    colliding: float  # likewise


def assess(robot: Robot, clip: Clip, fps: float) -> Quality:
    """Of a clip that is in the robot's joint order."""
    found = []

    def check(kind: str, part: str, excess: Array, values: Array, wording: str) -> None:
        frame = int(excess.argmax())
        if excess[frame] > 0:
            spans = [(first / fps, (after - 1) / fps) for first, after in runs(excess > 0)]
            found.append(Violation(kind, part, wording.format(values[frame]), frame / fps, spans))

    names = robot.joint_names
    for name, angles, low, high in zip(
        names, clip.joint_pos.T, robot.lower_limits, robot.upper_limits, strict=True
    ):
        excess = np.maximum(low - angles, angles - high) - LIMIT_TOLERANCE
        check("joint limit", name, excess, angles, f"{{:.3f}} rad (range {low:.3f} to {high:.3f})")
    # From the angles, frame to frame: stored velocities are smoothed, and hide a jump.
    steps = np.diff(clip.joint_pos, axis=0)
    for name, speed, rated in zip(names, np.abs(steps).T * fps, robot.speed_limits, strict=True):
        check("joint speed", name, speed - rated, speed, f"{{:.1f}} rad/s (rated {rated:g})")

    body = body_of(robot)
    heights, corners, overlaps = _shapes(body, clip.qpos)
    for link in np.unique(body.ball_links):
        depth = -heights[:, body.ball_links == link].min(1)
        wording = "{:.1f} cm below the floor"
        check(LIMITS[2], body.link_names[link], depth - GROUND_TOLERANCE, 100 * depth, wording)
    colliding = np.zeros(len(heights), bool)
    for pair, depth in sorted(overlaps.items()):
        part = " and ".join(body.link_names[link] for link in pair)
        check("self-collision", part, depth - OVERLAP_TOLERANCE, 100 * depth, "{:.1f} cm deep")
        colliding |= depth > OVERLAP_TOLERANCE

    lowest = heights.min(1)
    floating = lasting(lowest > HOVERING, LONGEST_JUMP * fps + 1)
    check(
        "floating", "the whole robot", floating * lowest, 100 * lowest, "{:.1f} cm above the floor"
    )

    # Where the clip floats or sinks, its lowest point stands for the floor.
    floor = np.where(floating, lowest, np.minimum(lowest, 0))
    down = corners[..., 2].min(2) < floor[:, None] + GROUND_TOLERANCE / 2
    down = down[:-1] & down[1:]
    # The slowest corner counts, since turning on a heel or a toe is no slide.
    speeds = length(np.diff(corners[..., :2], axis=0)).min(2) * fps
    for side, standing, speed in zip(SIDES, down.T, speeds.T, strict=True):
        slides = lasting(standing & (speed > SLIDING), SHORTEST_SLIDE * fps)
        check("sliding", f"{side} foot", slides * speed, 100 * speed, "{:.0f} cm/s")

    for name, step in zip(names, steps.T, strict=True):
        odd = np.abs(_unlike_neighbours(step))
        check("jump", name, odd - JOINT_JUMP, odd, "{:.2f} rad in one frame")
    odd = length(_unlike_neighbours(np.diff(clip.root_pos, axis=0)))
    check("jump", "pelvis", odd - PELVIS_JUMP, 100 * odd, "{:.0f} cm in one frame")
    odd = length(_unlike_neighbours(rotations.between(clip.root_quat[:-1], clip.root_quat[1:])))
    check("jump", "pelvis", odd - JOINT_JUMP, odd, "{:.2f} rad in one frame")
    sliding = float(speeds[down].mean()) if down.any() else 0.0
    return Quality(found, sliding, float(floating.mean()), float(colliding.mean()))


def _unlike_neighbours(steps: Array) -> Array:
    return steps - moving(np.median, steps, 2)


def _shapes(body: Body, qpos: Array) -> tuple[Array, Array, dict[tuple[int, int], Array]]:
    """Each ball's height, the soles' corners, and the depth by which pairs of links overlap, m."""
    heights = []
    corners = []
    overlaps: dict[tuple[int, int], Array] = defaultdict(lambda: np.zeros(len(qpos), np.float32))
    for start in range(0, len(qpos), BLOCK):
        posed = body.pose(qpos[start : start + BLOCK], collide=True)
        balls = body.balls(posed)
        heights.append(balls[..., 2].copy())
        corners.append(balls[:, :8].reshape(-1, 2, 4, 3).copy())
        found = posed.contacts
        for n in np.flatnonzero(found.distance < -OVERLAP_TOLERANCE):
            depths = overlaps[found.links[n].min(), found.links[n].max()]
            frame = start + found.frame[n]
            depths[frame] = max(depths[frame], -found.distance[n])
    return np.vstack(heights), np.vstack(corners), overlaps
