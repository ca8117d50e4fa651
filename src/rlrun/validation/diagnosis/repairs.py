"""Changes that would undo a common mistake, each as overrides of the native settings.

They set usual values where there are any, and try plain factors for exports that are unusual.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlrun.exports.motion import PlayedMotion
from rlrun.exports.resolve import Export
from rlrun.exports.settings import PER_ACTION, PER_JOINT
from rlrun.fsm.skills import MODEST_RANGES
from rlrun.robots import g1
from rlrun.robots.robot import load_robot, mirror, named, short_name
from rlrun.robots.state import Array
from rlrun.validation import priors
from rlrun.validation.findings import Finding
from rlrun.validation.motion_rules import FRAME_RATES, G1_29, speed_ratio, stated_rate
from rlrun.validation.normalizer_rules import trained_angles, trained_pose
from rlrun.validation.priors import PERIOD, sdk_slots

MAX_SWAPS = 4  # of two of a motion's columns, that are tried
_MOTOR_KEYS = [key for key in PER_JOINT if key.endswith(("_kp", "_kd", "_limits", "_cap"))]
_CLIP_KEYS = [key for key in PER_ACTION if key.startswith("clip_")]
_POSE_KEYS = [  # the lists that place a joint's target
    key
    for key in (*PER_JOINT, *PER_ACTION)
    if key not in (*_MOTOR_KEYS, *_CLIP_KEYS, "motion_joint_mapping")
]


@dataclass(frozen=True)
class Repair:
    """One change to try: the kind of mistake, advice in words, and the overrides that make it."""

    kind: str
    text: str
    overrides: dict[str, Any]
    rough: bool = False  # it changes more than it may need to, so an equally good other one wins


def repair(kind: str, text: str, rough: bool = False, /, **values: Any) -> Repair:
    """A Repair that overrides `values`. Arrays become lists, rounded and without -0.0."""
    plain = {
        key: (value.round(6) + 0).tolist() if isinstance(value, np.ndarray) else value
        for key, value in values.items()
    }
    return Repair(kind, text, plain, rough)


def suggested_repairs(findings: Iterable[Finding]) -> Iterator[Repair]:
    """Those that the findings themselves bring."""
    for found in findings:
        if found.overrides and found.mistake:
            keys = " and ".join(key for key, value in found.overrides.items() if value is not None)
            text = f"correct {keys}" if keys else f"drop {' and '.join(found.overrides)}"
            yield Repair(found.mistake, text, found.overrides)


def joint_repairs(spec: Export, offsets: Array | None) -> Iterator[Repair]:
    """Repairs of the joint order, gains, actions, default pose, period and motion.

    `offsets` is a tracker's mean error from its motion, in rad and the policy's joint order.
    """
    yield from _joint_order(spec)
    yield from _gains(spec)
    yield from _actions(spec)
    yield from _pose(spec, offsets)
    yield from _timing(spec)
    yield from _motion(spec)


def range_repairs(spec: Export) -> Iterator[Repair]:
    """Ever narrower command ranges."""
    ranges = np.array(spec.command_ranges or MODEST_RANGES)
    for share in (2 / 3, 1 / 2, 1 / 3):
        text = f"narrow the command ranges to {share:.0%}"
        yield repair("command_ranges", text, command_ranges=(ranges * share).round(2))


def _order_conversions(joints: Sequence[str]) -> list[Array]:
    """The indices that turn a list in the SDK's order into Isaac Lab's, and the reverse."""
    sdk, isaac = priors.joint_orders(joints).values()
    forward = np.array([sdk.index(name) for name in isaac])
    return [forward, np.argsort(forward)]


def _reordered(spec: Export, keys: Sequence[str], order: Array) -> dict[str, Array]:
    lists = {key: getattr(spec.settings, key) for key in keys}
    return {key: np.array(v)[order] for key, v in lists.items() if len(v) == len(order)}


def joint_order_repair(whose: str, joints: Sequence[str], **more: Any) -> Repair:
    """The repair that puts the policy's joints in this order, which `whose` names."""
    names = list(G1_29.joint_names)
    text = f"list the policy's joints in {whose} order"
    mapping = [names.index(name) for name in joints]
    return repair("joint_order", text, joint_names=names, joint_mapping=mapping, **more)


def _joint_order(spec: Export) -> Iterator[Repair]:
    orders = priors.joint_orders(spec.joints)
    reduced = load_robot(g1.REDUCED)
    if (
        len(spec.joints) == reduced.joints == sdk_slots(spec).max() + 1
    ):  # indices taken for SDK slots
        orders = priors.joint_orders(reduced.joint_names)
    motions: list[dict[str, Any]] = [{}]
    if spec.motion:
        columns: list[Any] = [list(spec.motion.columns)]
        if spec.motion.columns == spec.joints:
            columns.append("policy")
        motions = [{"motion_joint_order": c, "motion_joint_mapping": None} for c in columns]
    for whose, joints in orders.items():
        if joints == spec.joints:
            continue
        # Other lists may have been written by position, or by joint, as deploy.yaml's gains are.
        variants: list[dict[str, Array]] = [{}]
        if set(joints) == set(spec.joints):
            moved = np.array([spec.joints.index(name) for name in joints])
            for keys in (_MOTOR_KEYS, _POSE_KEYS, _MOTOR_KEYS + _POSE_KEYS):
                variants.append(_reordered(spec, keys, moved))
        for lists in variants:
            for motion in motions:
                yield joint_order_repair(whose, joints, **lists, **motion)


def _gains(spec: Export) -> Iterator[Repair]:
    kp, kd = spec.per_joint("rl_kp"), spec.per_joint("rl_kd")
    usual = tuple(1 / (factor or 1) for factor in priors.gain_factors(spec))
    factors = [(f, f) for f in (0.25, 0.5, 2 / 3, 1.5, 2, 4)]
    factors += [(0.5, 1), (2, 1), (1, 0.25), (1, 0.5), (1, 2), (1, 4), (1, 10)]
    for by in [tuple(float(f"{f:.3g}") for f in usual), *factors]:
        pairs = zip(("kp", "kd"), (kp, kd), by, strict=True)
        changed = {name: (gains, f) for name, gains, f in pairs if abs(f - 1) > 0.03}
        text = " and ".join(f"{name} by {f:.3g}" for name, (_, f) in changed.items())
        values = {f"rl_{name}": gains * f for name, (gains, f) in changed.items()}
        yield repair("gains", f"multiply {text}", **values)
    formula = priors.motor_gains()[:, sdk_slots(spec)].round(3)
    text = "use the gains that BeyondMimic and mjlab derive from the motors"
    yield repair("gains", text, True, rl_kp=formula[0], rl_kd=formula[1])
    yield repair("gains", "swap kp and kd", rl_kp=kd, rl_kd=kp)
    for order in _order_conversions(spec.joints):
        for keys in (("rl_kp", "rl_kd"), ("rl_kp",), ("rl_kd",)):
            text = f"put {' and '.join(key[3:] for key in keys)} in the joints' order"
            yield repair("gains", text, **_reordered(spec, keys, order))
    for side, source in _sides(spec.joints):
        text = f"use the {side} side's gains on both sides"
        yield repair("gains", text, rl_kp=kp[source], rl_kd=kd[source])


def _sides(joints: tuple[str, ...]) -> Iterator[tuple[str, Array]]:
    """For each joint, itself or its twin: whichever is on that side."""
    for side in ("left", "right"):
        yield side, np.where(named(joints, side), np.arange(len(joints)), mirror(joints)[0])


def _actions(spec: Export) -> Iterator[Repair]:
    scale = spec.per_joint("action_scale")
    driven = spec.actions.joints
    for usual in priors.ACTION_SCALES:
        text = f"set the action scale to {usual:g}"
        yield repair("action_scale", text, bool(np.ptp(scale)), action_scale=usual)
    text = "set each action scale to 0.25 * torque limit / kp"
    yield repair("action_scale", text, action_scale=priors.torque_scale(spec).round(4))
    for factor in (0.25, 0.5, 2 / 3, 1.5, 2, 4, -1):
        text = f"multiply the action scale by {factor:.3g}"
        yield repair("action_scale", text, action_scale=scale * factor)
    for order in _order_conversions(driven):
        yield repair(
            "action_scale", "put the scales in the joints' order", action_scale=scale[order]
        )
    for side, source in _sides(driven):
        text = f"use the {side} side's action scales on both sides"
        yield repair("action_scale", text, action_scale=scale[source])
    clips = [key for key in _CLIP_KEYS if getattr(spec.settings, key)]
    yield repair("action_clip", "do not clip the actions", **dict.fromkeys(clips))


def _pose(spec: Export, offsets: Array | None) -> Iterator[Repair]:
    pose = spec.per_joint("default_dof_pos")
    bias = np.array(spec.settings.encoder_bias)
    has_bias = len(bias) == len(pose)
    in_use = bias if has_bias and spec.settings.use_encoder_bias else np.zeros(len(pose))

    def posed(text: str, values: Array, rough: bool = True) -> Repair:
        return repair("default_pose", text, rough, default_dof_pos=values, action_offset=None)

    def biased(text: str, values: Array) -> Repair:
        return repair("encoder_bias", text, encoder_bias=values, use_encoder_bias=True)

    if spec.settings.action_offset:
        yield repair("default_pose", "use the default pose as action offset", action_offset=None)
        if len(spec.driven) == len(pose):
            offset = spec.per_joint("action_offset")
            yield posed("use the action offset as default pose", offset, rough=False)
    for order in _order_conversions(spec.joints):
        yield posed("put the default pose in the joints' order", pose[order], rough=False)
    for side, source in _sides(spec.joints):
        signs = np.where(source == np.arange(len(pose)), 1, mirror(spec.joints)[1])
        yield posed(f"mirror the {side} side's default pose", pose[source] * signs, rough=False)
    knee, elbow = (G1_29.joint_names.index(f"left_{part}_joint") for part in ("knee", "elbow"))
    for usual in priors.poses():
        angles = f"knees at {usual[knee]:g}, elbows at {usual[elbow]:g}"
        yield posed(f"use the common default pose with {angles}", usual[sdk_slots(spec)])
    if (implied := trained_pose(spec)) is not None:
        yield posed("use the default pose that the normalizer implies", (implied + in_use).round(2))
    if has_bias:
        yield biased("apply the encoder bias", bias)
        yield biased("flip the encoder bias's sign", -bias)
        yield repair(
            "encoder_bias", "use no encoder bias", encoder_bias=None, use_encoder_bias=None
        )
        for order in _order_conversions(spec.joints):
            yield biased("put the encoder bias in the joints' order", bias[order])
    if offsets is not None:
        clear = np.where(np.abs(offsets) > max(0.12, 0.25 * np.abs(offsets).max()), offsets, 0)
        if has_bias:
            text = "add the measured offsets to the encoder bias"
            yield replace(biased(text, (in_use + clear).round(2)), rough=True)
        else:
            yield posed("take the measured offsets off the default pose", pose - clear.round(2))


def _timing(spec: Export) -> Iterator[Repair]:
    motion = spec.motion
    for period in (PERIOD, PERIOD / 2):
        values: dict[str, Any] = {"dt": G1_29.dt, "decimation": round(period / G1_29.dt)}
        text = f"run the policy every {period * 1000:g} ms"
        if motion and spec.settings.motion_fps and abs(motion.fps * spec.period - 1) < 1e-6:
            yield repair("control_period", text, **values, motion_fps=1 / period)  # a row a step
        yield repair("control_period", text, **values)


def _likely_swaps(spec: Export, motion: PlayedMotion) -> list[tuple[str, str]]:
    """The pairs of columns that would each be nearer to where the other's joint usually is."""
    slots = sdk_slots(spec)
    lower, upper = G1_29.lower_limits[slots], G1_29.upper_limits[slots]
    mean, std = trained_angles(spec) or (spec.default_pos, (upper - lower) / 10)
    angles = motion.angles(spec.joints, slice(None, None, len(motion) // 100 + 1))[:, :, None]
    beyond = np.maximum(lower - angles, angles - upper) > 0.05
    costs = np.mean(np.abs(angles - mean) / std + 10 * beyond, axis=0)  # [column, joint]
    gains = np.triu(np.diag(costs) + np.diag(costs)[:, None] - costs - costs.T)
    best = np.unravel_index(np.argsort(-gains, axis=None)[:MAX_SWAPS], gains.shape)
    return [(spec.joints[a], spec.joints[b]) for a, b in zip(*best, strict=True) if gains[a, b] > 0]


def _motion(spec: Export) -> Iterator[Repair]:
    motion = spec.motion
    if not motion:
        if "duration" in spec.needs:
            for length in spec.duration * np.array([0.5, 2 / 3, 0.8, 1.25, 1.5, 2]):
                yield repair(
                    "motion_rate", f"set the length to {length:g} s", motion_length=length.item()
                )
        return
    for body in (g1.TORSO, g1.PELVIS):
        yield repair("anchor_body", f"compare the motion with the {body}", anchor_body=body)
    for order in ("xyzw", "wxyz"):
        text = f"read the motion's quaternions as {order}"
        yield repair("motion_quaternion", text, motion_quaternion=order)
    readings = {f"{whose} order": o for whose, o in priors.joint_orders(motion.columns).items()}
    sdk, isaac = readings.values()
    forward, back = _order_conversions(motion.columns)
    for how, names, conversion in (("twice", isaac, forward), ("backwards", sdk, back)):
        readings[f"the order of a conversion made {how}"] = tuple(names[n] for n in conversion)
    for a, b in _likely_swaps(spec, motion):
        swap = {a: b, b: a}
        what = f"their order, but with {short_name(a)} and {short_name(b)} swapped"
        readings[what] = tuple(swap.get(name, name) for name in motion.columns)
    for what, names in readings.items():
        text = f"read the motion's joints in {what}"
        values = {"motion_joint_order": list(names), "motion_joint_mapping": None}
        yield repair("motion_joint_order", text, **values)
    rates = [stated_rate(motion), round(motion.fps / speed_ratio(spec, motion), -1)]
    usual = FRAME_RATES if motion.path.suffix != ".onnx" else []
    for rate in filter(None, [*rates, *usual]):
        if rate != motion.fps:
            yield repair("motion_rate", f"play the motion at {rate:g} fps", motion_fps=rate)
