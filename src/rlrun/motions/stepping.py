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
from rlrun.motions.geometry import (
    UP,
    length,
    matrix_from_quat,
    quat_from_matrix,
    to_local,
    to_world,
)
from rlrun.motions.series import smoothstep
from rlrun.motions.solver.body import Body, Posed, body_of
from rlrun.motions.solver.goals import Footing, Orientation, Position
from rlrun.motions.solver.solve import solve
from rlrun.motions.stand import with_stands
from rlrun.robots import g1, rotations
from rlrun.robots.kinematics import standing_root
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

SHIFT_S = 0.4  # to move the weight onto one foot, and again to move it back
STEP_S = 0.55
EASE_S = 0.08  # by which a foot rises before it moves on, and arrives before it lands
REST_S = 0.4  # of standing still, at least
STEP_HEIGHT = 0.05  # m
ON_FLOOR = 0.015  # a foot that is no further above the other bears weight too, m
IN_PLACE = (0.02, 0.12)  # a foot that is this near to its place does not step: m, rad
OVER_FOOT = 0.75  # the share of the way to the standing foot that the hips go
MAX_TILT = 1.2  # of a pelvis that is not lying, rad
MAX_BOW = 1.7  # likewise of one that the legs hold higher than ALL_FOURS
ALL_FOURS = 0.5  # m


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
        lying = tilt > (MAX_BOW if height > ALL_FOURS else MAX_TILT) or height < g1.FALLEN_HEIGHT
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


@dataclass(frozen=True)
class _Steps:
    """Where the feet go. Each is followed by the corner of its sole that is lowest at first."""

    levers: Array  # [foot, 3]: that corner, in its foot, m
    begins: Array  # [foot, 3], in the world, m
    ends: Array
    velocities: Array  # at first, m/s
    flat: Array  # wxyz of the feet and the pelvis in the stand
    pelvis: Array  # its position in the stand, m
    stays: int  # the foot that keeps its place
    stepping: bool  # whether the other one needs a step
    lift: float  # when it leaves the floor, s


def _plan(body: Body, qpos: Array, posed: Posed, fps: float) -> _Steps:
    """From the plain blend, whose second row is the clip's last."""
    origins = posed.origins[:, body.feet]
    frames = posed.frames[1, body.feet]
    heights = body.balls(posed)[1, :8, 2].reshape(2, 4)
    down = heights.min(1) < heights.min() + ON_FLOOR
    levers = body.soles(np.zeros((1, 2, 3)), np.eye(3)[None, None])[0, [0, 1], heights.argmin(1)]
    begins = origins[1] + to_world(frames, levers)
    stays = int(np.where(down, length((origins[1] - qpos[-1, :3])[:, :2]), np.inf).argmin())
    other = 1 - stays

    # The stand goes where the foot that stays will be, once it has rolled flat.
    forward, left = frames[stays, :2, :2].T
    flat = rotations.about(rotations.Z, np.arctan2(forward[1] - left[0], forward[0] + left[1]))
    in_pelvis = to_local(posed.frames[-1, 0], origins[-1] - qpos[-1, :3])
    ends = rotations.rotate(flat, in_pelvis + levers)
    pelvis = np.append((begins[stays] - ends[stays])[:2], qpos[-1, 2])
    ends += pelvis

    far = length((ends - begins)[other, :2]) > IN_PLACE[0]
    turned = length(rotations.between(quat_from_matrix(frames)[other], flat)) > IN_PLACE[1]
    stepping = bool(far or turned or not down[other])
    if not stepping:
        ends[other, :2] = begins[other, :2]
    velocities = (origins[1] - origins[0]) * fps * [1, 1, 0] * ~down[:, None]
    lift = SHIFT_S if down[other] else 0.0  # a foot that is in the air need not wait
    return _Steps(levers, begins, ends, velocities, flat, pelvis, stays, stepping, lift)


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
    plan = _plan(body, qpos, posed, fps)
    land = plan.lift + STEP_S

    settled = smoothstep(time, 0, land + SHIFT_S)
    turn = settled * rotations.between(qpos[-1, 3:7], plan.flat)[2]
    qpos[:, :3] += settled[:, None] * (plan.pelvis - qpos[-1, :3])
    qpos[:, 3:7] = rotations.multiply(rotations.about(rotations.Z, turn), qpos[:, 3:7])
    hips = qpos[:, :3] + rotations.rotate(qpos[:, 3:7], body.hips)
    if plan.stepping:
        to_centre = np.array([g1.SOLE_CENTRE, 0, 0]) - plan.levers[plan.stays]
        sole = plan.ends[plan.stays] + rotations.rotate(plan.flat, to_centre)
        over = smoothstep(time, 0, SHIFT_S + EASE_S) - smoothstep(
            time, land - EASE_S, land + SHIFT_S
        )
        hips[:, :2] += OVER_FOOT * over[:, None] * (sole - hips)[:, :2]

    goals = near_clip(body, qpos, fps, np.where(robot.is_arm, 1.0, 0.3))
    goals.positions.append(Position(0, body.hips, hips, np.array([15.0, 15.0, 6.0])))
    goals.orientations.append(Orientation(0, matrix_from_quat(qpos[:, 3:7]), (2.0, 2.0, 2.0)))
    goals.footing = Footing.floor_alone(len(qpos))
    for foot, link in enumerate(body.feet):
        path, share = _path(plan, foot, time)
        quat = rotations.slerp(quat_from_matrix(posed.frames[1:2, link]), plan.flat, share)
        goals.positions.append(Position(link, plan.levers[foot], path, np.array([150, 150, 15.0])))
        goals.orientations.append(Orientation(link, matrix_from_quat(quat), (8.0, 8.0, 8.0)))
    return solve(body, goals, fixed=2)[2:]


def _path(plan: _Steps, foot: int, time: Array) -> tuple[Array, Array]:
    """Where a foot's corner is at each time, m, and the share of its way that it has gone."""
    way = plan.ends[foot] - plan.begins[foot]
    if foot == plan.stays or not plan.stepping:
        share = smoothstep(time, 0, SHIFT_S)
        return plan.begins[foot] + np.outer(share, way), share
    swing = time - plan.lift
    share = smoothstep(swing, EASE_S, STEP_S - EASE_S)
    rise = STEP_HEIGHT * np.sin(np.pi * (swing / STEP_S).clip(0, 1))
    coasting = time * (1 - smoothstep(time, 0, STEP_S / 2))
    path = np.outer(share, way) + np.outer(rise, UP) + np.outer(coasting, plan.velocities[foot])
    return plan.begins[foot] + path, share
