"""Leads a clip in from a stand, and back out to one, by blending poses."""

from __future__ import annotations

import math

import numpy as np

from rlrun.motions.clip import Clip
from rlrun.robots import rotations
from rlrun.robots.state import Array

BLEND_S = (0.6, 2.0)  # the shortest and the longest
BLEND_SPEED = 1.5  # the mean of the joint that has furthest to go, rad/s
HOLD_S = 0.5  # of standing still, before the first blend and after the last
JOINTS_STOP_S = 0.08  # the time constant with which the joints lose their speed
TRAVEL_STOPS_S = 0.2  # likewise for the pelvis's speed over the ground


def with_stands(
    clip: Clip, fps: float, angles: Array, height: float, start: bool = True, end: bool = True
) -> tuple[Clip, int]:
    """The clip with a stand at its `start` and its `end`, and how many frames now precede it.

    The stand has these `angles` (rad, in the clip's columns) and this pelvis `height` (m). Stored
    speeds and links are dropped.
    """
    poses = clip.qpos
    before = _to_stand(poses[1::-1], fps, angles, height)[::-1] if start else poses[:0]
    after = _to_stand(poses[-2:], fps, angles, height) if end else poses[:0]
    position, quat, joints = np.hsplit(np.vstack([before, poses, after]), [3, 7])
    return Clip(clip.fps, position, quat, joints, joint_names=clip.joint_names), len(before)


def _to_stand(last_two: Array, fps: float, angles: Array, height: float) -> Array:
    """The rows of qpos that follow these two. They start at the speed that those have."""
    position, quat, joints = np.split(last_two[1], [3, 7])
    speed = (last_two[1] - last_two[0]) * fps
    seconds = float(np.clip(np.abs(joints - angles).max() / BLEND_SPEED, *BLEND_S))
    time = np.arange(1, math.ceil((seconds + HOLD_S) * fps) + 1)[:, None] / fps
    progress = np.minimum(time / seconds, 1)
    share = progress**2 * (3 - 2 * progress)

    def coasting(velocity: Array, stop_s: float) -> Array:
        return velocity * stop_s * (1 - np.exp(-time / stop_s))

    upright = rotations.about(rotations.Z, rotations.heading(quat))
    return np.hstack(
        [
            position[:2] + coasting(speed[:2], TRAVEL_STOPS_S),
            position[2] + share * (height - position[2]),
            rotations.slerp(quat, upright, share[:, 0]),
            (1 - share) * (joints + coasting(speed[7:], JOINTS_STOP_S)) + share * angles,
        ]
    )
