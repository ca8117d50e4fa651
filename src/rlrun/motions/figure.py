"""A person as a stick figure at the robot's size, to be drawn beside it."""

from __future__ import annotations

import numpy as np

from rlrun.motions.human.person import Poses
from rlrun.motions.retarget import ground_under, leg_length
from rlrun.motions.solver.body import body_of
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

TOES = (0.13, 0.0, -0.03)  # from the ankle, in the foot's frame, m
FINGERS = (0.1, 0.0, 0.0)  # likewise from the wrist
THUMB = (0.04, 0.0, 0.05)


def stick_figure(poses: Poses, robot: Robot, pelvis: Array, fps: float) -> Array:
    """Bones [frame, bone, end, 3] on the floor, with the hips over the robot's `pelvis`, m."""
    body = body_of(robot)
    legs, arms, head = (each * leg_length(body) for each in (poses.legs, poses.arms, poses.head))
    hips = legs[:, :, 0].mean(1)
    neck = arms[:, :, 0].mean(1)
    bones = [(hips, neck), (neck, head)]
    for side in range(2):
        hip, knee, ankle = legs[:, side].swapaxes(0, 1)
        shoulder, elbow, wrist = arms[:, side].swapaxes(0, 1)
        bones += [(hips, hip), (hip, knee), (knee, ankle)]
        bones += [(neck, shoulder), (shoulder, elbow), (elbow, wrist)]
        bones.append((ankle, ankle + poses.feet[:, side] @ TOES))
        bones += [(wrist, wrist + poses.hands[:, side] @ part) for part in (FINGERS, THUMB)]
    floor = ground_under(body, poses, fps).origin[:, 2]
    shift = np.column_stack([pelvis[:, :2] - hips[:, :2], -floor])
    return np.array(bones).transpose(2, 0, 1, 3) + shift[:, None, None]
