"""Where a motion asks for more than the robot can do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rlrun.motions.clip import Clip
from rlrun.robots.kinematics import link_heights
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

LIMIT_TOLERANCE = 0.005  # a joint clamped to its limit and rounded is not beyond it, rad
GROUND_TOLERANCE = 0.01  # models' soles differ by about this much, m


@dataclass(frozen=True)
class Violation:
    """One limit that one joint or link exceeds."""

    kind: str
    part: str  # the joint or link
    worst: str  # with its unit and the bound
    worst_time: float  # s
    spans: list[tuple[float, float]]  # first and last time of each stretch, s


def find_violations(robot: Robot, clip: Clip, fps: float) -> list[Violation]:
    """Of a clip that is in the robot's joint order."""
    found = []

    def check(kind: str, part: str, excess: Array, values: Array, wording: str) -> None:
        frame = int(excess.argmax())
        if excess[frame] > 0:
            edges = np.flatnonzero(np.diff(excess > 0, prepend=False, append=False))
            spans = [(first / fps, (after - 1) / fps) for first, after in edges.reshape(-1, 2)]
            found.append(Violation(kind, part, wording.format(values[frame]), frame / fps, spans))

    for name, angles, low, high in zip(
        robot.joint_names, clip.joint_pos.T, robot.lower_limits, robot.upper_limits, strict=True
    ):
        excess = np.maximum(low - angles, angles - high) - LIMIT_TOLERANCE
        check("joint limit", name, excess, angles, f"{{:.3f}} rad (range {low:.3f} to {high:.3f})")
    # From the angles, frame to frame: stored velocities are smoothed, and hide a jump.
    speeds = np.abs(np.diff(clip.joint_pos, axis=0)).T * fps
    for name, speed, rated in zip(robot.joint_names, speeds, robot.speed_limits, strict=True):
        check("joint speed", name, speed - rated, speed, f"{{:.1f}} rad/s (rated {rated:g})")
    for name, height in link_heights(robot, clip.qpos).items():
        excess = -height - GROUND_TOLERANCE
        check("ground penetration", name, excess, -100 * height, "{:.1f} cm below the floor")
    return found
