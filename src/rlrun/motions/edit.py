"""Changes to a G1 clip. Each takes and returns one that is in its robot's joint order."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rlrun.motions.clip import Clip
from rlrun.motions.convert import for_robot, from_qpos, stretch
from rlrun.motions.geometry import UP
from rlrun.motions.series import moving
from rlrun.motions.solver.body import Body, body_of
from rlrun.motions.solver.footing import find_ground, flattened, plan_footing, without_leaps
from rlrun.motions.solver.goals import Goals, Orientation, Position
from rlrun.motions.solver.solve import solve, working_rows
from rlrun.robots.robot import Robot, mirror, reflection_signs
from rlrun.robots.state import Array

STILL = 0.01  # a joint that stays nearer to zero does not move, rad
GLITCH = 0.4  # a joint that leaves its path by more for a frame or two has not really, rad
DETAIL = 100.0  # accelerations up to this are the motion's own, rad/s²
LIMIT_MARGIN = 0.006  # rad


def mirrored(clip: Clip, robot: Robot) -> Clip:
    """Left for right, in the world's x-z plane."""
    angles = clip.joint_pos[:, mirror(robot.joint_names)[0]] * reflection_signs(robot.joint_names)
    position = clip.root_pos * [1, -1, 1]
    return replace(
        clip, root_pos=position, root_quat=clip.root_quat * [1, -1, 1, -1], joint_pos=angles
    )


def lost_joints(clip: Clip, robot: Robot) -> dict[str, float]:
    """The clip's joints that move and that the robot lacks, with each one's largest angle, rad."""
    largest = zip(clip.joint_names or (), np.abs(clip.joint_pos).max(0), strict=True)
    return {name: top for name, top in largest if name not in robot.joint_names and top > STILL}


def adapted(clip: Clip, source: Robot, robot: Robot, fps: float) -> Clip:
    """For another robot, whose joints take over from any that it lacks.

    The feet, the torso and the hands keep their places in the world.
    """
    if not lost_joints(clip, robot):
        return for_robot(clip, source.joint_names, robot)
    slowed, rate = _at_working_rate(clip, fps)
    original = body_of(source)
    posed = original.pose(slowed.qpos)
    body = body_of(robot)
    qpos = for_robot(slowed, source.joint_names, robot).qpos
    goals = near_clip(body, qpos, rate, np.where(robot.is_arm, 0.3, 0.1))

    def keep(link: int, twin: int, points: tuple[Array, Array], place: float, turn: float) -> None:
        target = posed.points(twin, points[1])
        goals.positions.append(Position(link, points[0], target, np.full(3, place)))
        goals.orientations.append(Orientation(link, posed.frames[:, twin], (turn, turn, turn)))

    origins = (np.zeros(3), np.zeros(3))
    keep(body.torso, original.torso, origins, 8, 4)
    for side in range(2):
        keep(body.feet[side], original.feet[side], origins, 150, 8)
        palms = (body.palms[side], original.palms[side])
        keep(body.hands[side], original.hands[side], palms, 12, 0.3)
    goals.orientations.append(Orientation(0, posed.frames[:, 0], (0.1, 0.1, 1.0)))
    return stretch(from_qpos(robot, solve(body, goals), fps), len(clip.joint_pos))


def cleaned(clip: Clip, robot: Robot, fps: float) -> Clip:
    """On the floor with planted feet, out of itself, and within the joints' ranges and speeds."""
    slowed, rate = _at_working_rate(clip, fps)
    body = body_of(robot)
    qpos = slowed.qpos
    usual = moving(np.median, qpos[:, 7:], min(2, rate / 15))
    qpos[:, 7:] = np.where(np.abs(qpos[:, 7:] - usual) > GLITCH, usual, qpos[:, 7:])
    qpos[:, :3] = without_leaps(qpos[:, :3], rate)

    posed = body.pose(qpos)
    balls = body.balls(posed)
    soles = balls[:, :8].reshape(-1, 2, 4, 3)
    hips = posed.points(0, body.hips)
    centre = (hips + posed.origins[:, body.torso] + posed.origins.mean(1)) / 3
    ground = find_ground(soles, balls[..., 2].min(1), centre, rate)
    qpos[:, :3] -= ground.origin

    goals = near_clip(body, qpos, rate, np.where(robot.is_arm, 0.7, 0.5))
    feet = flattened(posed.frames[:, body.feet], ground.planted, rate)
    goals.footing = plan_footing(ground, body.soles(posed.origins[:, body.feet], feet), rate)
    goals.positions.append(Position(0, body.hips, hips - ground.origin, 4 * UP))
    for link in (0, body.torso):
        goals.orientations.append(Orientation(link, posed.frames[:, link], (1.5, 1.5, 1.5)))
    for side in range(2):
        goals.orientations.append(Orientation(body.feet[side], feet[:, side], (0.7, 0.7, 0.7)))
        for link, point in ((body.feet[side], np.zeros(3)), (body.hands[side], body.palms[side])):
            target = posed.points(link, point) - hips
            goals.positions.append(Position(link, point, target, np.full(3, 3.0), from_hips=True))
    solved = solve(body, goals)
    solved[:, :2] += clip.root_pos[0, :2] - solved[0, :2]
    return stretch(from_qpos(robot, solved, fps), len(clip.joint_pos))


def near_clip(body: Body, qpos: Array, fps: float, weight: Array) -> Goals:
    """Goals that so far ask only for these joint angles, each with its weight."""
    lower = body.robot.lower_limits + LIMIT_MARGIN
    upper = body.robot.upper_limits - LIMIT_MARGIN
    return Goals(fps, qpos, qpos[:, 7:], weight, lower, upper, DETAIL)


def _at_working_rate(clip: Clip, fps: float) -> tuple[Clip, float]:
    rows, rate = working_rows(len(clip.joint_pos), fps)
    return stretch(clip, len(rows)), rate
