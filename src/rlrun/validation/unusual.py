"""Where an export's settings depart from what nearly every G1 policy has. None of it is wrong."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.exports.layout import SCALE_KEYS
from rlrun.exports.resolve import Export
from rlrun.robots.robot import mirror, named, pick, short_name
from rlrun.robots.state import Array
from rlrun.validation import priors
from rlrun.validation.findings import Finding, term_name

GAIT_PERIODS = (0.5, 1.2)  # the shortest and the longest that are usual, s
FASTEST = (2.5, 1.2, 3.2)  # the largest commands that are usual, m/s and rad/s
_ARM_REST_RANGES = {  # rad; the right side has to mirror this
    "left_shoulder_pitch_joint": (-0.25, 0.65),
    "left_shoulder_roll_joint": (-0.1, 0.6),
    "left_elbow_joint": (-0.2, 1.6),
}


def unusual_findings(spec: Export) -> Iterator[Finding]:
    """Those on the pose, the gains, the actions, the observation and the clocks."""
    draft = spec.draft
    if draft.preset and not any(map(draft.is_overridden, draft.values.keys() - {"preset"})):
        return  # they are its producer's own
    yield from _pose(spec)
    yield from _stance(spec)
    yield from _gains(spec)
    yield from _actions(spec)
    yield from _terms(spec)
    if abs(spec.period - priors.PERIOD) > 1e-6:
        text = f"it runs every {spec.period * 1000:g} ms; nearly all are trained at 20 ms"
        yield Finding("period", text)
    if spec.command_ranges and (np.abs(spec.command_ranges).max(1) > FASTEST).any():
        text = f"its commands reach {np.abs(spec.command_ranges).max(1).round(2).tolist()}"
        yield Finding("command_ranges", f"{text}; few go beyond {list(FASTEST)}")


def _asymmetry(
    rule: str, what: str, joints: tuple[str, ...], values: Array, excess: Array
) -> Iterator[Finding]:
    """A finding for the joint whose left-right difference is furthest over its tolerance."""
    joint = int(excess.argmax())
    if excess[joint] > 0:
        twin = mirror(joints)[0][joint]
        pair = ", ".join(f"{short_name(joints[j])} {values[j]:.3g}" for j in (joint, twin))
        yield Finding(rule, f"left and right differ in {what}: {pair}")


def _pose(spec: Export) -> Iterator[Finding]:
    pose = spec.default_pos
    twins, signs = mirror(spec.joints)
    excess = np.abs(pose - pose[twins] * signs) - 0.1
    yield from _asymmetry("pose_symmetry", "the default pose", spec.joints, pose, excess)
    default = spec.per_joint("default_dof_pos")[spec.driven]
    gaps = np.abs(spec.per_joint("action_offset", default) - default)
    if gaps.max() > 0.1:
        name = short_name(spec.joints[spec.driven[gaps.argmax()]])
        text = f"the action offset of {name} is {gaps.max():.2f} rad from its default pose"
        yield Finding("action_offset", text)


def _stance(spec: Export) -> Iterator[Finding]:
    pose = spec.per_joint("default_dof_pos")
    knees = pose[named(spec.joints, "knee")]
    leg = named(spec.joints, "left_hip_pitch", "left_knee", "left_ankle_pitch")
    if knees.size and knees.min() < 0.1:
        text = f"the default knee angle is {knees.min():.2f} rad; usual is 0.3 to 0.7"
        yield Finding("straight_knees", text)
    elif leg.sum() == 3 and abs(pitch := pose[leg].sum()) > 0.2:
        text = f"in the default pose the feet are pitched by {pitch:.2f} rad, so it cannot stand"
        yield Finding("flat_feet", text)
    if spec.motion:  # a tracker's wrong arm pose shows in its tracking error
        return
    for name, angle in zip(spec.joints, pose, strict=True):
        lower, upper = _ARM_REST_RANGES.get(name, (-np.inf, np.inf))
        if not lower <= angle <= upper:
            text = f"{short_name(name)} rests at {angle:.2f} rad; usual is {lower:g} to {upper:g}"
            yield Finding("arm_pose", text)
    if (bias := np.abs(pose - spec.default_pos)).max() > 0.2:
        name = short_name(spec.joints[bias.argmax()])
        text = f"the encoder bias of {name} is {bias.max():.2f} rad: too large for a calibration"
        yield Finding("large_bias", text)


def _gains(spec: Export) -> Iterator[Finding]:
    kp, kd, scale = (spec.per_joint(key) for key in ("rl_kp", "rl_kd", "action_scale"))
    for rule, what, joints, values in (
        ("gain_symmetry", "kp", spec.joints, kp),
        ("gain_symmetry", "kd", spec.joints, kd),
        ("scale_symmetry", "action scale", spec.actions.joints, scale),
    ):
        others = values[mirror(joints)[0]]
        excess = np.abs(values - others) - 0.1 * np.maximum(np.abs(values), np.abs(others))
        yield from _asymmetry(rule, what, joints, values, excess)
    # Not every G1 has the wrists' and the waist's motors.
    if (limp := (kp == 0) & ~named(spec.joints, "wrist", "waist_roll", "waist_pitch")).any():
        yield Finding("limp_joint", f"{short_name(spec.joints[limp.argmax()])} has a kp of 0")
    if (big := named(spec.joints, "hip", "knee")).any():
        ratio = np.median(kd[big] / np.maximum(kp[big], 1e-6))
        if not 0.014 < ratio < 0.11:
            text = f"kd / kp is {ratio:.3g} s at the hips and knees; usual is 0.02 to 0.07"
            yield Finding("damping_ratio", text)
    for name, factor in zip(("kp", "kd"), priors.gain_factors(spec), strict=True):
        if factor and not 0.8 < factor < 1.25:
            yield Finding("gain_size", f"{name} is {factor:.2g} times a set that trainers use")
    if spec.hold_kp is not None:
        own = pick(priors.G1_29.fixed_kp, priors.G1_29.joint_names, spec.joints)
        if not 0.25 < (factor := np.median(spec.hold_kp / own)) < 4:
            text = f"fixed_kp is {factor:.2g} times the robot's usual standing gains"
            yield Finding("standing_gains", text, "", {"fixed_kp": None, "fixed_kd": None})


def _actions(spec: Export) -> Iterator[Finding]:
    scale = spec.per_joint("action_scale")
    if scale.min() < 0:
        name = short_name(spec.actions.joints[scale.argmin()])
        text = f"the action_scale of {name} is negative: {scale.min():.3g}"
        yield Finding("action_scale", text, "", {"action_scale": np.abs(scale).tolist()})
    elif not priors.is_usual_action_scale(spec):
        text = f"the action_scale is {np.median(scale):.3g} at the median; usual is 0.25, 0.5"
        yield Finding("action_scale", f"{text}, 1, or a quarter of each torque limit over kp")
    if priors.clips_tightly(spec):
        width = np.median(np.subtract(*spec.actions.unclipped_range()[::-1]))
        yield Finding("tight_clip", f"actions are clipped to a span of {width:.2g}; few are at all")


def _terms(spec: Export) -> Iterator[Finding]:
    unusual = priors.unusual_term_scales(spec)
    for name, scale in unusual.items():
        values = ", ".join(f"{value:.3g}" for value in list(dict.fromkeys(scale))[:4])
        text = f"{term_name(name)} is scaled by {values}, as by few trainers"
        yield Finding("term_scale", text, "", _without_signs(spec) if scale.min() < 0 else {})
    if not unusual and (pair := priors.mismatched_speed_scales(spec)):
        text = "ang_vel is scaled by {:g} and dof_vel by {:g}".format(*pair)
        yield Finding("term_scale", f"{text}, which few trainers combine")
    if (bound := priors.observation_bound(spec)) < 5:
        yield Finding("term_scale", f"observations are clipped at {bound:g}; usual is 100")
    for period in gait_periods(spec):
        if not GAIT_PERIODS[0] <= period <= GAIT_PERIODS[1]:
            usual = "usual is {:g} to {:g}".format(*GAIT_PERIODS)
            yield Finding("gait_period", f"the gait period is {period:g} s; {usual}")


def _without_signs(spec: Export) -> dict[str, Any]:
    """The overrides that make every scale of the observation positive."""
    overrides: dict[str, Any] = {
        f"observations.{place}.scale": np.abs(entry.scale).tolist()
        for place, entry in enumerate(spec.settings.observations)
        if entry.scale and min(entry.scale) < 0
    }
    for key in SCALE_KEYS.values():
        if min(scale := getattr(spec.settings, key) or [0]) < 0:
            overrides[key] = np.abs(scale).tolist()
    return overrides


def gait_periods(spec: Export) -> list[float]:
    """Of its built-in clocks, s."""
    terms = (term for term in spec.terms if term.name in ("gait_phase", "feet_phase"))
    return sorted({float(term.params["period"]) for term in terms})
