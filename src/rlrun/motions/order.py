"""Which joint each column of a motion is, where the file does not name them."""

from __future__ import annotations

import numpy as np

from rlrun.motions.checks import layout_robot
from rlrun.motions.clip import Clip
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

LIMIT_SLACK = 0.05  # retargeting overshoots a limit by about this much, rad


def column_orders(joints: int) -> dict[str, tuple[str, ...]]:
    """The usual orders of a motion with this many joints, as `motion_joint_order` names them."""
    robot = layout_robot(joints)
    return {"sdk": robot.joint_names, "isaac_lab": robot.isaac_lab_names}


def order_name(columns: tuple[str, ...] | None) -> str | None:
    """The key in `column_orders` of this order, if it is a usual one."""
    usual = column_orders(len(columns)) if columns else {}
    return next((name for name, order in usual.items() if order == columns), None)


def joint_order(clip: Clip) -> tuple[str, ...] | None:
    """The names of the columns: the file's own, or else those that the evidence decides on."""
    if clip.joint_names:
        return clip.joint_names
    robot = layout_robot(clip.joint_pos.shape[1])
    orders = tuple(column_orders(robot.joints).values())
    readings = (slice(None), np.argsort(robot.isaac_lab_order))  # the columns in SDK order
    angles = clip.joint_pos[_spread(len(clip.joint_pos), 2000)]
    excesses = [_excess(robot, angles[:, r]) for r in readings]
    winner = _decide(excesses, fits=0.01, margin=0.2)  # a plain case saves importing MuJoCo
    if winner is None and clip.body_pos is not None:
        rows = _spread(len(clip.joint_pos), 5)
        errors = [
            _link_error(robot, clip.joint_pos[rows][:, r], clip.body_pos[rows]) for r in readings
        ]
        winner = _decide(errors, fits=0.01, margin=0.001)
    if winner is None:
        winner = _decide(excesses, fits=0.15, margin=0.05)
        likelier = _decide([_contortion(angles[:, r]) for r in readings], fits=0.6, margin=0.5)
        if winner is None and likelier is not None and excesses[likelier] == min(excesses):
            winner = likelier
    return None if winner is None else orders[winner]


def _spread(frames: int, count: int) -> Array:
    return np.linspace(0, frames - 1, min(frames, count)).astype(int)


def _decide(errors: list[float], fits: float, margin: float) -> int | None:
    """One reading must fit, and the other must be far worse."""
    best, worst = sorted(errors)
    return errors.index(best) if best < fits and worst > 3 * best + margin else None


def _excess(robot: Robot, angles: Array) -> float:
    """How far a frame's joints are beyond their limits in all, on average, rad."""
    beyond = np.maximum(robot.lower_limits - angles, angles - robot.upper_limits) - LIMIT_SLACK
    return float(np.maximum(beyond, 0).sum(1).mean())


def _contortion(angles: Array) -> float:
    """How unlike a person's the legs are on average: uneven, splayed or twisted, rad."""
    legs = angles[:, :12].mean(0).reshape(2, 6)
    left, right = legs[:, [0, 3, 4]]  # pitch
    sideways = legs[:, [1, 2, 5]]  # roll and yaw
    return float(np.abs(left - right).sum() + np.abs(sideways).sum())


def _link_error(robot: Robot, angles: Array, stored: Array) -> float:
    """How far the stored links are from where these angles put them, m.

    Sorted distances between links depend on neither the order of the bodies nor the root's pose.
    """
    from rlrun.robots.kinematics import link_poses

    def distances(points: Array) -> Array:
        between = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)
        return np.sort(between.reshape(len(points), -1))

    qpos = np.hstack([np.tile([0, 0, 0, 1, 0, 0, 0], (len(angles), 1)), angles])
    return float(np.abs(distances(link_poses(robot, qpos)[0]) - distances(stored)).mean())
