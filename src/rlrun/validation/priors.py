"""The values that G1 trainers commonly use. They guide warnings and a diagnosis."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from rlrun.exports.resolve import Export
from rlrun.robots import g1
from rlrun.robots.robot import mirror, named, standard_robot
from rlrun.robots.state import Array
from rlrun.validation.findings import term_name
from rlrun.validation.motion_rules import FRAME_RATES, G1_29, stated_rate
from rlrun.validation.trials import cached_scene

PERIOD = 0.02  # s
TORQUE_SHARE = 0.25  # of a motor's limit, that an action of 1 asks for where scales go by joint
TERM_SCALES: dict[str, list[float | list[float]]] = {
    "ang_vel": [1.0, 0.25, 0.2],
    "dof_vel": [1.0, 0.05, 0.1],
    "lin_vel": [1.0, 2.0],
    "commands": [1.0, [2.0, 2.0, 0.25]],
}
SPEED_SCALES = [(1.0, 1.0), (0.25, 0.05), (0.2, 0.05)]  # of ang_vel and dof_vel, which go together
ACTION_SCALES = [0.25, 0.5, 1.0]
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
# Default poses: the angles of these joints on the left side, rad.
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


def sdk_slots(spec: Export) -> Array:
    """The SDK slot of each of the policy's joints."""
    return np.array([G1_29.joint_names.index(name) for name in spec.joints])


def term_orders(terms: Sequence[str]) -> list[list[int]]:
    """The usual ways to sort these terms, as indices."""
    names = [term_name(term) for term in terms]
    orders = [order.split() for order in _TERM_ORDERS]
    ranks = [[order.index(n) for n in names] for order in orders if set(names) <= set(order)]
    return [np.argsort(rank, kind="stable").tolist() for rank in ranks]


def joint_orders(joints: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """These joints in the SDK's order and in Isaac Lab's, by a name for messages."""
    robot = standard_robot(joints)  # Isaac Lab lists the 23-joint robot's arms earlier
    orders = {"the SDK's": robot.joint_names, "Isaac Lab's": robot.isaac_lab_names}
    return {name: tuple(j for j in order if j in joints) for name, order in orders.items()}


@cache
def poses() -> Array:
    """The usual default poses, [pose, SDK slot] in rad."""
    parts = np.array([named(G1_29.joint_names, part) for part in _POSE_PARTS.split()])
    signs = np.where(named(G1_29.joint_names, "right"), mirror(G1_29.joint_names)[1], 1)
    return np.array(_POSES) @ parts * signs + 0.0  # the sum turns -0.0 into 0.0


@cache
def motor_gains() -> Array:
    """[kp or kd, SDK slot]: the gains that give each rotor 10 Hz and a damping ratio of 2."""
    scene = cached_scene(G1_29, None)
    inertia = scene.model.dof_armature[scene.joint_qvel]
    frequency = 2 * np.pi * 10  # rad/s
    return np.array([inertia * frequency**2, 4 * inertia * frequency])


def gain_factors(spec: Export) -> tuple[float | None, float | None]:
    """The left leg's kp and kd over a usual set, where they are multiples of one."""
    left_leg = G1_29.joint_names[: g1.LEG_JOINTS]
    if not set(left_leg) <= set(spec.joints):
        return None, None
    leg = [spec.joints.index(name) for name in left_leg]
    gains = np.array([spec.per_joint(key)[leg] for key in ("rl_kp", "rl_kd")])
    usual = np.array([motor_gains()[:, : g1.LEG_JOINTS], *_LEG_GAINS])
    ratios = gains / usual  # [set, kp or kd, joint]
    uniform = (np.ptp(ratios, axis=2) < 0.05 * ratios.mean(2)) & (ratios.min(2) > 0)
    best = uniform.sum(1).argmax()
    kp, kd = (
        float(r.mean()) if e else None for r, e in zip(ratios[best], uniform[best], strict=True)
    )
    return kp, kd


def torque_scale(spec: Export) -> Array:
    """The action scale with which an action of 1 asks for the usual share of each motor's limit."""
    kp = spec.per_joint("rl_kp")
    limits = G1_29.torque_limits[sdk_slots(spec)]
    return np.divide(TORQUE_SHARE * limits, kp, out=np.zeros(len(kp)), where=kp > 0)[spec.driven]


def clips_tightly(spec: Export) -> bool:
    """Whether the action clip is tighter than the usual 100, the joints' ranges, or none."""
    lower, upper = spec.actions.unclipped_range()
    ranges = (G1_29.upper_limits - G1_29.lower_limits)[sdk_slots(spec)][spec.driven]
    reach = (upper - lower) * np.maximum(np.abs(spec.per_joint("action_scale")), 1e-9) / ranges
    return bool(np.median(upper - lower) < 9 and not np.allclose(reach, 1, atol=0.15))


def observation_bound(spec: Export) -> float:
    """The tightest clip of any observation."""
    return float(np.concatenate([np.abs(term.bounds).min(0) for term in spec.terms]).min())


def unusual_count(spec: Export) -> float:
    """A weighted count of the settings that differ from the usual values."""
    terms = list(dict.fromkeys(term.name for term in spec.terms))
    return _weighted(
        (1.0, list(range(len(terms))) not in term_orders(terms)),
        (1.5, spec.joints not in joint_orders(spec.joints).values()),
        (0.5, sum(factor is None or abs(factor - 1) > 0.03 for factor in gain_factors(spec))),
        (1.0, clips_tightly(spec)),
        (1.0, observation_bound(spec) < 5),
        (1.0, _unusual_term_scales(spec)),
        (1.0, _unusual_action_scale(spec)),
        (1.0, _unusual_pose(spec)),
        (1.0, _unusual_rate(spec)),
    )


def _weighted(*counts: tuple[float, float]) -> float:
    """The sum of weight * count, where a true condition counts as one."""
    return sum(weight * float(count) for weight, count in counts)


def unusual_term_scales(spec: Export) -> dict[str, Array]:
    """The scales that are none of the usual ones, by term."""
    return {
        term.name: term.scale
        for term in spec.terms
        if term.name != "named_command"  # which has no usual scale
        and not any(  # a scale of zero hides a value
            np.size(usual) in (1, term.width)
            and term.scale.any()
            and np.abs(term.scale * (term.scale - usual)).max() < 1e-6
            for usual in TERM_SCALES.get(term.name, [1.0])
        )
    }


def mismatched_speed_scales(spec: Export) -> tuple[float, ...]:
    """The scales of ang_vel and dof_vel, if they are not a usual pair."""
    scales = {term.name: float(term.scale[0]) for term in spec.terms}
    pair = tuple(scales[name] for name in ("ang_vel", "dof_vel") if name in scales)
    return pair if len(pair) == 2 and pair not in SPEED_SCALES else ()


def _unusual_term_scales(spec: Export) -> float:
    unusual = unusual_term_scales(spec)
    scales = {term.name: float(term.scale[0]) for term in spec.terms}
    rare = sum(scales.get(term, 1) != 1 for term in ("commands", "lin_vel"))
    mismatched = bool(mismatched_speed_scales(spec))
    return _weighted((1.0, len(unusual)), (1.0, mismatched), (0.3, rare))


def _scales_by_torque(spec: Export) -> bool:
    scale = spec.per_joint("action_scale")
    by_motor = (TORQUE_SHARE * G1_29.torque_limits / motor_gains()[0])[sdk_slots(spec)][spec.driven]
    return any(np.isclose(scale, s, 0.1).mean() > 0.75 for s in (by_motor, torque_scale(spec)))


def is_usual_action_scale(spec: Export) -> bool:
    """Whether it is one of the usual numbers for all joints, or goes by their torque limits."""
    scale = spec.per_joint("action_scale")
    return (not np.ptp(scale) and scale[0] in ACTION_SCALES) or _scales_by_torque(spec)


def _unusual_action_scale(spec: Export) -> float:
    scale = spec.per_joint("action_scale")
    if _scales_by_torque(spec):
        return 0.0
    if not is_usual_action_scale(spec):
        return 1.0
    return _weighted((0.4, scale[0] != ACTION_SCALES[0]), (0.4, bool(spec.motion)))


def _unusual_pose(spec: Export) -> float:
    gaps = np.abs(poses()[:, sdk_slots(spec)] - spec.per_joint("default_dof_pos")) > 0.08
    legs = sdk_slots(spec) < 2 * g1.LEG_JOINTS
    unknown = [gaps[:, part].any(1).all() for part in (legs, ~legs, slice(None))]
    biased = spec.settings.use_encoder_bias or np.abs(spec.settings.encoder_bias or 0).max() > 0.1
    return _weighted((0.4, sum(unknown)), (0.5, biased))


def _unusual_rate(spec: Export) -> float:
    if not spec.motion:
        return 0.0
    stated = stated_rate(spec.motion)
    if stated:
        return 0.5 if abs(spec.motion.fps - stated) > 1 else 0.0
    return 0.0 if round(spec.motion.fps) in FRAME_RATES else 1.0
