"""Leads a clip in from the robot's stand and back out to it, on feet that do not slide.

The poses come from the plain blend in stand.py. One foot stays where the clip left it, the weight
moves over that foot, and the other steps up beside it. A start is an end played backwards.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rlrun.motions.clip import Clip
from rlrun.motions.convert import from_qpos
from rlrun.motions.edit import near_clip
from rlrun.motions.geometry import UP, length, matrix_from_quat, quat_from_matrix, vector_between
from rlrun.motions.series import smoothstep
from rlrun.motions.solver.body import Body, body_of
from rlrun.motions.solver.goals import Footing, Orientation, Position
from rlrun.motions.solver.solve import solve
from rlrun.motions.stand import with_stands
from rlrun.robots import g1, rotations
from rlrun.robots.kinematics import standing_root
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

SHIFT_S = 0.4  # to move the weight onto one foot, and again to move it back
STEP_S = 0.55
REST_S = 0.4  # of standing still, at least
STEP_HEIGHT = 0.05  # m
ON_FLOOR = 0.015  # a foot that is no further above the other bears weight too, m
IN_PLACE = (0.02, 0.12)  # a foot that is this near to its place does not step: m, rad
OVER_FOOT = 0.75  # the share of the way to the standing foot that the hips go
MAX_TILT = 1.2  # of a pelvis that is not lying, rad


@dataclass(frozen=True)
class FromStand:
    """How far one end of a clip is from standing still."""

    joint: str  # the one that is furthest from its angle in the stand
    angle: float  # by this much, rad
    tilt: float  # of the pelvis, rad
    speed: float  # of the pelvis, m/s
    lying: bool  # if so, it takes a get-up and not a step


def from_stand(clip: Clip, robot: Robot, fps: float) -> tuple[FromStand, FromStand]:
    """Of the start and the end of a clip that is in the robot's joint order."""

    def of(last_two: Array) -> FromStand:
        last = last_two[1]
        offsets = np.abs(last[7:] - robot.default_dof_pos)
        tilt = float(rotations.tilt(last[3:7]))
        speed = float(length(last[:3] - last_two[0, :3]) * fps)
        height = standing_root(robot, last[None, 3:7], last[None, 7:])[0, 2]
        lying = tilt > MAX_TILT or height < g1.FALLEN_HEIGHT
        return FromStand(robot.joint_names[offsets.argmax()], offsets.max(), tilt, speed, lying)

    qpos = clip.qpos
    return of(qpos[1::-1]), of(qpos[-2:])


def between_stands(clip: Clip, robot: Robot, fps: float) -> Clip:
    """The clip's own frames stay as they are. An end that lies on the floor gets no stand."""
    body = body_of(robot)
    qpos = clip.qpos
    start, end = from_stand(clip, robot, fps)
    before = qpos[:0] if start.lying else _to_stand(body, qpos[1::-1], fps)[::-1]
    after = qpos[:0] if end.lying else _to_stand(body, qpos[-2:], fps)
    return from_qpos(robot, np.vstack([before, qpos, after]), fps)


def _to_stand(body: Body, last_two: Array, fps: float) -> Array:
    """The rows of qpos that follow these two."""
    robot = body.robot
    angles = robot.default_dof_pos
    height = standing_root(robot, np.array([[1.0, 0, 0, 0]]), angles[None])[0, 2]
    ending = from_qpos(robot, last_two, fps)
    qpos = with_stands(ending, fps, angles, height, start=False)[0].qpos
    missing = int(np.ceil((2 * SHIFT_S + STEP_S + REST_S) * fps)) + 2 - len(qpos)
    qpos = np.pad(qpos, [(0, max(missing, 0)), (0, 0)], mode="edge")
    time = (np.arange(len(qpos)) - 1) / fps

    posed = body.pose(qpos)
    origins = posed.origins[:, body.feet]
    quats = np.stack([quat_from_matrix(posed.frames[:, foot]) for foot in body.feet], axis=1)
    corners = body.balls(posed)[1, :8].reshape(2, 4, 3)
    lows = corners[..., 2].min(1)
    down = lows < lows.min() + ON_FLOOR
    stays = int(np.argmin(length(origins[1, :, :2] - qpos[-1, :2]) + 10 * ~down))
    steps = 1 - stays

    # The stand goes where the foot that stays will be, once it rolls flat on its low corner.
    forward, left = posed.frames[1, body.feet[stays], :2, :2].T
    heading = np.arctan2(forward[1] - left[0], forward[0] + left[1])
    flat = rotations.about(rotations.Z, heading)
    turn = vector_between(qpos[-1, 3:7], flat)[2]
    sole_corners = body.soles(np.zeros((1, 2, 3)), np.eye(3)[None, None])[0]
    levers = sole_corners[[0, 1], corners[..., 2].argmin(1)]
    begins = origins[1] + rotations.rotate(quats[1], levers)
    yaw = rotations.about(rotations.Z, turn)
    places = rotations.rotate(yaw, origins[-1] - qpos[-1, :3]) + rotations.rotate(flat, levers)
    pelvis = np.append((begins[stays] - places[stays])[:2], height)
    places += pelvis

    far = length((places - begins)[steps, :2]) > IN_PLACE[0]
    turned = length(vector_between(quats[1, steps], flat)) > IN_PLACE[1]
    stepping = bool(far or turned or not down[steps])
    lift = SHIFT_S if down[steps] else 0.0  # a foot that is in the air need not wait
    land = lift + STEP_S
    if not stepping:
        places[steps, :2] = begins[steps, :2]

    settled = smoothstep(time, 0, land + SHIFT_S)
    qpos[:, :2] += settled[:, None] * (pelvis - qpos[-1, :3])[:2]
    qpos[:, 3:7] = rotations.multiply(rotations.about(rotations.Z, settled * turn), qpos[:, 3:7])
    hips = qpos[:, :3] + rotations.rotate(qpos[:, 3:7], body.hips)
    over = smoothstep(time, 0, SHIFT_S + 0.1) * (1 - smoothstep(time, land - 0.15, land + SHIFT_S))
    sole = places[stays] - rotations.rotate(flat, levers[stays] - [g1.SOLE_CENTRE, 0, 0])
    hips[:, :2] += stepping * OVER_FOOT * over[:, None] * (sole - hips)[:, :2]

    goals = near_clip(body, qpos, fps, np.where(robot.is_arm, 1.0, 0.3))
    goals.positions.append(Position(0, body.hips, hips, np.array([15.0, 15.0, 6.0])))
    goals.orientations.append(Orientation(0, matrix_from_quat(qpos[:, 3:7]), (2.0, 2.0, 2.0)))
    goals.footing = Footing.floor_alone(len(qpos))
    for foot, link in enumerate(body.feet):
        swings = stepping and foot == steps
        first, last = (lift, land) if swings else (0, SHIFT_S)
        share = smoothstep(time, first + 0.08 * swings, last - 0.08)[:, None]
        quat = rotations.slerp(quats[1, foot], flat, share[:, 0])
        path = begins[foot] + share * (places[foot] - begins[foot])
        if swings:
            path += STEP_HEIGHT * np.sin(np.pi * ((time - lift) / STEP_S).clip(0, 1))[:, None] * UP
            speed = (origins[1, foot] - origins[0, foot]) * fps * [1, 1, 0] * (not down[foot])
            path += speed * (time * (1 - smoothstep(time, 0, STEP_S / 2)))[:, None]
        goals.positions.append(Position(link, levers[foot], path, np.array([150.0, 150.0, 15.0])))
        goals.orientations.append(Orientation(link, matrix_from_quat(quat), (8.0, 8.0, 8.0)))
    return solve(body, goals, fixed=2)[2:]
