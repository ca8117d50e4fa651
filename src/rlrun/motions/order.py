"""Which joint each column of a motion is, where the file does not name them."""

from __future__ import annotations

import numpy as np

from rlrun.motions.checks import layout_robot, wristless_joints
from rlrun.motions.clip import Clip
from rlrun.motions.series import spread
from rlrun.robots import g1
from rlrun.robots.robot import Robot, load_robot, pick, reflection_signs
from rlrun.robots.state import Array

LIMIT_SLACK = 0.05  # retargeting overshoots a limit by about this much, rad
# The usual angles in people's motions and their deviations, rad: of the waist's roll and pitch, and
# of the left arm's shoulder pitch, roll and yaw, elbow and wrist roll.
USUAL_WAIST = np.array([[0.0, 0.05], [0.12, 0.2]])
USUAL_ARM = np.array([[-0.1, 0.45, -0.1, 0.6, 0.0], [0.6, 0.4, 0.6, 0.6, 0.5]])
CLEARLY = 2.5  # the difference in oddness that decides between two readings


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
    sdk, isaac_lab = column_orders(robot.joints).values()
    angles = clip.joint_pos[spread(len(clip.joint_pos), 2000)]
    reduced = robot.name == g1.REDUCED
    limb_by_limb, sure = _which_23(angles, sdk) if reduced else (sdk, True)
    orders = (limb_by_limb, isaac_lab)
    full = load_robot(g1.FULL)
    readings = [pick(angles, order, full.joint_names) for order in orders]
    excesses = [_excess(full, reading) for reading in readings]
    winner = _decide(excesses, fits=0.01, margin=0.2)  # a plain case saves importing MuJoCo
    if clip.body_pos is not None and (winner is None or reduced):
        rows = spread(len(clip.joint_pos), 5)
        errors = [
            _link_error(robot, pick(clip.joint_pos[rows], order, sdk), clip.body_pos[rows])
            for order in (sdk, isaac_lab)
        ]
        if (linked := _decide(errors, fits=0.01, margin=0.001)) is not None:
            return (sdk, isaac_lab)[linked]
    if winner is None:
        winner = _decide(excesses, fits=0.15, margin=0.05)
    if winner is None:
        winner = _by_posture(readings, excesses, full)
    return None if winner is None or (winner == 0 and not sure) else orders[winner]


def _by_posture(readings: list[Array], excesses: list[float], robot: Robot) -> int | None:
    """The legs must be far less contorted, or clearly less with the upper body agreeing."""
    contortions = [_contortion(reading) for reading in readings]
    best, other = np.argsort(contortions).tolist()
    legs_tell = _decide(contortions, fits=0.6, margin=0.5) is not None
    legs_suggest = contortions[other] > 2 * contortions[best] + 0.5 and excesses[best] < 0.15
    arms_agree = _oddness(readings[best], robot) + CLEARLY < _oddness(readings[other], robot)
    told = legs_tell or (legs_suggest and arms_agree)
    return best if told and excesses[best] <= excesses[other] else None


def _which_23(angles: Array, own: tuple[str, ...]) -> tuple[tuple[str, ...], bool]:
    """Limb by limb, they are g1_23's `own` or the other 23. The likelier, and if it is sure."""
    layouts = (own, wristless_joints())
    full = load_robot(g1.FULL)
    readings = [pick(angles, names, full.joint_names) for names in layouts]
    if np.abs(readings[0] - readings[1]).max() < 0.01:  # the upper body is at zero in both
        return own, True
    costs = [_oddness(each, full) for each in readings]
    if costs[0] <= costs[1]:
        return own, costs[1] - costs[0] > CLEARLY
    # For a few seconds, a dancer's two arms can be unlike enough to favour the other 23.
    return layouts[1], costs[0] - costs[1] > 2 * CLEARLY


def _oddness(angles: Array, robot: Robot) -> float:
    """How unlike a person's the upper body is. Over a clip, two arms do much the same."""
    names = robot.joint_names
    arm = [name for name in names if "left" in name][g1.LEG_JOINTS :][: USUAL_ARM.shape[1]]
    left = pick(angles, names, arm)
    right = pick(angles, names, [name.replace("left", "right") for name in arm])
    right *= reflection_signs(arm)
    surprises = (
        (pick(angles, names, g1.WAIST[1:]) - USUAL_WAIST[0]) / USUAL_WAIST[1],
        (left - USUAL_ARM[0]) / USUAL_ARM[1],
        (right - USUAL_ARM[0]) / USUAL_ARM[1],
        (left - right).mean(0, keepdims=True) / (0.4 * USUAL_ARM[1]),
        np.log((left.std(0, keepdims=True) + 0.03) / (right.std(0) + 0.03)) / 0.4,
    )
    # The logarithm keeps one odd joint from outweighing all the others.
    oddness = sum(np.log1p(each**2).mean(0).sum() for each in surprises)
    return float(oddness + min(100 * _excess(robot, angles), 10))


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
