"""From a person's motion to the robot's: the same directions of the limbs, on planted feet."""

from __future__ import annotations

import numpy as np

from rlrun.motions.clip import Clip
from rlrun.motions.convert import from_qpos, stretch
from rlrun.motions.geometry import (
    UP,
    dot,
    frame_from,
    length,
    quat_from_matrix,
    to_local,
    to_world,
    unit,
)
from rlrun.motions.human.person import Person, Poses
from rlrun.motions.series import smoothstep
from rlrun.motions.solver.body import NEARBY, Body, body_of
from rlrun.motions.solver.footing import Ground, find_ground, flattened, plan_footing, without_leaps
from rlrun.motions.solver.goals import Direction, Goals, Orientation, Position
from rlrun.motions.solver.guess import limb_angles
from rlrun.motions.solver.solve import solve, working_rows
from rlrun.robots import g1
from rlrun.robots.robot import Robot, named
from rlrun.robots.state import Array

LEG = ("hip_roll", "knee", "ankle_pitch")  # the robot's joints where a person's limb has its three
ARM = ("shoulder_roll", "elbow", "wrist_roll")
CHEST_SHARE = 0.35  # the robot's back is rigid: it leans between a person's chest and whole trunk
LIMIT_MARGIN = 0.02  # rad
STRAIGHT_ELBOW = 1.5  # rad; the robot's could bend backwards
STRAIGHT_KNEE = 0.06  # rad; a straighter one cannot change the leg's length without a snap
# How far the flesh reaches below a joint that lies on the floor, m at the robot's size.
FLESH = {"hips": 0.07, "knees": 0.04, "shoulders": 0.05, "elbows": 0.03, "wrists": 0.03}


def retarget(person: Person, robot: Robot, places: Array, fps: float) -> tuple[Clip, float]:
    """A frame for each of the `places`, which are evenly spaced rows of the person's file.

    `fps` is the rate of those frames. Also returns the height of the file's floor, in its unit.
    """
    body = body_of(robot)
    rows, rate = working_rows(len(places), fps)
    poses = person.poses(np.interp(rows, np.arange(len(places)), places))
    ground = ground_under(body, poses, rate)
    qpos = solve(body, _goals(body, poses, ground, rate))
    qpos[:, :2] -= qpos[0, :2]
    floor = np.median(ground.origin[:, 2]) / leg_length(body) * person.limbs.leg_length
    return stretch(from_qpos(robot, qpos, fps), len(places)), float(floor)


def leg_length(body: Body) -> float:
    """The robot's thigh plus shin, m. The person is scaled to it."""
    joints = body.zero.origins[0, [body.pair(joint)[0] for joint in LEG]]
    return float(length(np.diff(joints, axis=0)).sum())


def ground_under(body: Body, poses: Poses, fps: float) -> Ground:
    """The floor and the footsteps of the person at the robot's size, with the robot's feet."""
    scale = leg_length(body)
    soles = _soles(body, poses, poses.feet)
    joints = np.concatenate([poses.legs[:, :, :2], poses.arms], axis=2) * scale
    lowest = (joints[..., 2] - list(FLESH.values())).min((1, 2))
    lowest = np.minimum(lowest, soles[..., 2].min((1, 2)))
    lowest = np.minimum(lowest, poses.head[:, 2] * scale)
    # Near the centre of mass, which flies on a parabola however the body tumbles.
    centre = np.average(joints.mean(1), axis=1, weights=[4, 2, 3, 0.6, 0.4])
    return find_ground(soles, lowest, centre, fps)


def _soles(body: Body, poses: Poses, feet: Array) -> Array:
    """The corners of the robot's soles under the person's ankles, [frame, foot, 4, 3]."""
    ankle = body.zero.origins[0, body.pair(LEG[2])] - body.zero.origins[0, body.feet]
    return body.soles(poses.legs[:, :, 2] * leg_length(body) - to_world(feet, ankle), feet)


def _goals(body: Body, poses: Poses, ground: Ground, fps: float) -> Goals:
    robot = body.robot
    names = robot.joint_names
    scale = leg_length(body)
    lower = robot.lower_limits + LIMIT_MARGIN
    upper = robot.upper_limits - LIMIT_MARGIN
    lower[named(names, "knee")] = STRAIGHT_KNEE
    upper[named(names, "elbow")] = STRAIGHT_ELBOW

    centre = poses.legs[:, :, 0].mean(1) * scale
    trunk = unit(poses.arms[:, :, 0].mean(1) * scale - centre)
    spine = trunk + CHEST_SHARE * (poses.chest[..., 2] - trunk)
    torso = frame_from(np.cross(poses.chest[..., 1], spine), spine)
    hips = without_leaps(centre - ground.origin, fps)
    angles = _first_angles(body, poses, torso, lower, upper, fps)
    root = [hips - to_world(poses.pelvis, body.hips), quat_from_matrix(poses.pelvis)]

    # A straight limb does not show how it is twisted, and then these choose.
    posture_weight = 0.02 + 0.08 * named(names, "shoulder_yaw", "hip_yaw", "wrist")
    posture = np.zeros(angles.shape)
    goals = Goals(fps, np.hstack([*root, angles]), posture, posture_weight, lower, upper)
    goals.gap = NEARBY  # a policy's hand strays a little, and must not catch on a hip

    feet = flattened(poses.feet, ground.planted, fps)
    goals.footing = plan_footing(ground, _soles(body, poses, feet), fps)
    # The torso counts for more, so that the pelvis leans for a waist that cannot bend.
    goals.orientations += [
        Orientation(0, poses.pelvis, (0.7, 0.7, 1.0)),
        Orientation(body.torso, torso, (1.5, 1.5, 1.0)),
    ]
    goals.positions.append(Position(0, body.hips, hips, 4 * UP))
    for side in range(2):
        for joints, points in ((LEG, poses.legs), (ARM, poses.arms)):
            links = [body.pair(joint)[side] for joint in joints]
            bones = unit(np.diff(points[:, side], axis=1))
            goals.directions += [
                Direction(links[n], links[n + 1], bones[:, n], 1.0) for n in range(2)
            ]
        goals.orientations += [
            Orientation(body.feet[side], feet[:, side], (0.7, 0.7, 0.7)),
            Orientation(body.hands[side], poses.hands[:, side], (0.25, 0.2, 0.2)),
        ]
        # The robot's hips are wider than a person's. This keeps its feet under its weight.
        ankle = poses.legs[:, side, 2] * scale - centre
        link = body.pair(LEG[2])[side]
        goals.positions.append(Position(link, np.zeros(3), ankle, np.full(3, 2.5), from_hips=True))
        # Its arms are shorter, and must still reach the floor where the person leans on a hand.
        wrist = poses.arms[:, side, 2, 2] * scale - ground.origin[:, 2]
        leaning = 8 * (1 - smoothstep(wrist, 0.06, 0.14))[:, None] * UP
        floor = np.tile(body.palm_radius * UP, (len(hips), 1))
        goals.positions.append(Position(body.hands[side], body.palms[side], floor, leaning))
    return goals


def _first_angles(
    body: Body, poses: Poses, torso: Array, lower: Array, upper: Array, fps: float
) -> Array:
    """Near enough for the solver to start from. A link's joint is the column before its number."""

    def ball_joint(link: int, carrier: Array, bones: Array) -> Array:
        mount = body.zero.frames[0, link]
        tilt = np.array([0, np.arctan2(mount[2, 1], mount[1, 1]), 0])  # the roll takes it back
        first, second, bends = to_local((carrier @ mount)[:, None], bones).swapaxes(0, 1)
        three = slice(link - 1, link + 2)
        return tilt + limb_angles(
            first, second, bends, lower[three] - tilt, upper[three] - tilt, fps
        )

    angles = np.zeros((len(torso), body.robot.joints))
    left = to_local(poses.pelvis, torso[..., 1])
    angles[:, body.robot.joint_names.index(g1.WAIST[0])] = np.arctan2(-left[:, 0], left[:, 1])
    for side in range(2):
        thigh, shin = unit(np.diff(poses.legs[:, side], axis=1)).swapaxes(0, 1)
        hip = body.pair("hip_pitch")[side]
        # A knee bends backwards and away from the toes, where an elbow bends forwards.
        bones = np.stack([thigh, -shin, poses.feet[:, side, :, 0] / 2], axis=1)
        angles[:, hip - 1 : hip + 2] = ball_joint(hip, poses.pelvis, bones)
        angles[:, hip + 2] = np.arccos(dot(thigh, shin).clip(-1, 1))

        arm, forearm = unit(np.diff(poses.arms[:, side], axis=1)).swapaxes(0, 1)
        shoulder = body.pair("shoulder_pitch")[side]
        bones = np.stack([arm, forearm, 0 * arm], axis=1)
        angles[:, shoulder - 1 : shoulder + 2] = ball_joint(shoulder, torso, bones)
        angles[:, shoulder + 2] = STRAIGHT_ELBOW - np.arccos(dot(arm, forearm).clip(-1, 1))
    return angles
