"""The values that G1 trainers commonly use. They guide a diagnosis, and never fail an export."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from rlrun.exports.resolve import Export
from rlrun.robots.robot import load_robot
from rlrun.robots.state import Array
from rlrun.validation.file_rules import FULL, TORQUE_SHARE, mirror, named, slots, stated_rate
from rlrun.validation.trials import scene_of

SMALL = load_robot("g1_23")
TERM_SCALES: dict[str, list[float | list[float]]] = {
    "ang_vel": [1.0, 0.25, 0.2],
    "dof_vel": [1.0, 0.05, 0.1],
    "lin_vel": [1.0, 2.0],
    "commands": [1.0, [2.0, 2.0, 0.25]],
}
SPEED_SCALES = [(1.0, 1.0), (0.25, 0.05), (0.2, 0.05)]  # of ang_vel and dof_vel, which go together
ACTION_SCALES = [0.25, 0.5, 1.0]
FRAME_RATES = [30.0, 50.0, 60.0]
_TERM_ORDERS = [
    # Isaac Lab and mjlab, with the gait clock in either of its places
    "motion_command motion_joint_pos motion_joint_vel motion_anchor_pos_b motion_anchor_ori_b "
    "lin_vel ang_vel gravity_vec commands dof_pos dof_vel actions gait_phase feet_phase phase",
    "lin_vel ang_vel gravity_vec commands gait_phase dof_pos dof_vel actions",
    "lin_vel ang_vel gravity_vec dof_pos dof_vel actions commands",
    # holosoma and ASAP, which sort by their own names
    "actions ang_vel commands feet_phase dof_pos dof_vel motion_command motion_anchor_ori_b "
    "gravity_vec phase",
]
# Hip pitch, knee, ankle pitch; shoulder pitch, shoulder roll, elbow, wrist roll. Of the left side.
_POSE_PARTS = "hip_pitch knee ankle_pitch shoulder_pitch shoulder_roll elbow wrist_roll"
_POSES = [
    (-0.312, 0.669, -0.363, 0.2, 0.2, 0.6, 0),
    (-0.1, 0.3, -0.2, 0.35, 0.18, 0.87, 0),
    (-0.1, 0.3, -0.2, 0.3, 0.25, 0.97, 0.15),
    (-0.1, 0.3, -0.2, 0.2, 0.2, 1.28, 0),
    (-0.2, 0.42, -0.23, 0.35, 0.18, 0.87, 0),
    (-0.1, 0.3, -0.2, 0, 0, 0, 0),
]
_LEG_GAINS = [  # kp and kd, from the hip pitch to the ankle roll
    ((100, 100, 100, 150, 40, 40), (2, 2, 2, 4, 2, 2)),
    ((200, 150, 150, 200, 20, 20), (5, 5, 5, 5, 2, 2)),
    ((100, 100, 100, 200, 20, 20), (2.5, 2.5, 2.5, 5, 0.2, 0.1)),
    ((75, 75, 75, 75, 20, 2), (2, 2, 2, 2, 1, 0.2)),
]


def term_name(term: str) -> str:
    return term.rpartition("/")[2]


def term_orders(terms: Sequence[str]) -> list[list[int]]:
    """The usual ways to sort these terms, as indices."""
    names = [term_name(term) for term in terms]
    orders = [order.split() for order in _TERM_ORDERS]
    ranks = [[order.index(n) for n in names] for order in orders if set(names) <= set(order)]
    return [np.argsort(rank, kind="stable").tolist() for rank in ranks]


def joint_orders(joints: Sequence[str]) -> dict[str, tuple[str, ...]]:
    robot = SMALL if set(joints) == set(SMALL.joint_names) else FULL  # its arms come earlier
    return {
        name: tuple(joint for joint in order if joint in joints)
        for name, order in (
            ("the SDK's", robot.joint_names),
            ("Isaac Lab's", robot.isaac_lab_names),
        )
    }


@cache
def poses() -> Array:
    """[pose, SDK slot]"""
    parts = np.array([named(FULL.joint_names, part) for part in _POSE_PARTS.split()])
    signs = np.where(named(FULL.joint_names, "right"), mirror(FULL.joint_names)[1], 1)
    return np.array(_POSES) @ parts * signs + 0.0


@cache
def motor_gains() -> Array:
    """kp and kd by SDK slot that give each rotor a 10 Hz response, damped twice critically."""
    scene = scene_of(FULL, None)
    inertia, frequency = scene.model.dof_armature[scene.joint_qvel], 2 * np.pi * 10
    return np.array([inertia * frequency**2, 4 * inertia * frequency])


def gain_factors(spec: Export) -> tuple[float | None, float | None]:
    """The left leg's kp and kd over a usual set, where they are multiples of one."""
    if not set(FULL.joint_names[:6]) <= set(spec.joints):
        return None, None
    leg = [spec.joints.index(name) for name in FULL.joint_names[:6]]
    gains = np.array([spec.per_joint(key)[leg] for key in ("rl_kp", "rl_kd")])
    ratios = gains / np.array([motor_gains()[:, :6], *_LEG_GAINS])  # [set, kp or kd, joint]
    even = (np.ptp(ratios, axis=2) < 0.05 * ratios.mean(2)) & (ratios.min(2) > 0)
    best = even.sum(1).argmax()
    kp, kd = (float(r.mean()) if e else None for r, e in zip(ratios[best], even[best], strict=True))
    return kp, kd


def torque_scale(spec: Export) -> Array:
    """The action scale with which an action of 1 asks for the usual share of each motor's limit."""
    kp, limits = spec.per_joint("rl_kp"), FULL.torque_limits[slots(spec)]
    return np.divide(TORQUE_SHARE * limits, kp, out=np.zeros(len(kp)), where=kp > 0)[spec.driven]


def clips_tightly(spec: Export) -> bool:
    """Trainers clip at 100, at the joints' ranges, or not at all."""
    lower, upper = spec.actions.unclipped_range()
    ranges = (FULL.upper_limits - FULL.lower_limits)[slots(spec)][spec.driven]
    reach = (upper - lower) * np.maximum(np.abs(spec.per_joint("action_scale")), 1e-9) / ranges
    return bool(np.median(upper - lower) < 9 and not np.allclose(reach, 1, atol=0.15))


def unusual_count(spec: Export) -> float:
    """Roughly, how many settings are unusual."""
    terms = list(dict.fromkeys(term.name for term in spec.terms))
    return float(
        (list(range(len(terms))) not in term_orders(terms))
        + 1.5 * (spec.joints not in joint_orders(spec.joints).values())
        + sum(0.5 * (f is None or abs(f - 1) > 0.03) for f in gain_factors(spec))
        + clips_tightly(spec)
        + (np.concatenate([np.abs(term.bounds).min(0) for term in spec.terms]).min() < 5)
        + _odd_term_scales(spec)
        + _odd_action_scale(spec)
        + _odd_pose(spec)
        + _odd_rate(spec)
    )


def _odd_term_scales(spec: Export) -> float:
    odd = {
        term.name
        for term in spec.terms
        if not any(
            np.size(usual) in (1, term.width) and np.abs(term.scale - usual).max() < 1e-6
            for usual in TERM_SCALES.get(term.name, [1.0])
        )
    }
    scales = {term.name: float(term.scale[0]) for term in spec.terms}
    pair = scales.get("ang_vel"), scales.get("dof_vel")
    rare = sum(scales.get(term, 1) != 1 for term in ("commands", "lin_vel"))
    return len(odd) + (None not in pair and pair not in SPEED_SCALES) + 0.3 * rare


def _odd_action_scale(spec: Export) -> float:
    scale = spec.per_joint("action_scale")
    by_motor = (TORQUE_SHARE * FULL.torque_limits / motor_gains()[0])[slots(spec)][spec.driven]
    if any(np.isclose(scale, usual, 0.1).mean() > 0.85 for usual in (by_motor, torque_scale(spec))):
        return 0.0
    if np.ptp(scale) or scale[0] not in ACTION_SCALES:
        return 1.0
    return 0.4 * (scale[0] != ACTION_SCALES[0]) + 0.4 * bool(spec.motion)


def _odd_pose(spec: Export) -> float:
    gaps = np.abs(poses()[:, slots(spec)] - spec.per_joint("default_dof_pos")) > 0.08
    legs, bias = slots(spec) < 12, np.abs(spec.settings.encoder_bias or 0).max()
    unknown = [gaps[:, part].any(1).all() for part in (legs, ~legs, slice(None))]
    return 0.4 * sum(unknown) + 0.5 * (spec.settings.use_encoder_bias or bias > 0.1)


def _odd_rate(spec: Export) -> float:
    if not spec.motion:
        return 0.0
    stated = stated_rate(spec.motion)
    if stated:
        return 0.5 * (abs(spec.motion.fps - stated) > 1)
    return float(round(spec.motion.fps) not in FRAME_RATES)
