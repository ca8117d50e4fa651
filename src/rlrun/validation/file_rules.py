"""Rules on an export's files: what nearly every G1 policy has in common."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from rlrun.exports.motion import PlayedMotion
from rlrun.exports.resolve import Export
from rlrun.robots import g1, rotations
from rlrun.robots.kinematics import link_poses
from rlrun.robots.robot import load_robot, mirror, named, short_name
from rlrun.robots.state import Array
from rlrun.validation.findings import Finding

PERIOD = 0.02  # s
TORQUE_SHARE = 0.25  # of a motor's limit, that an action of 1 asks for where scales go by joint
G1_29 = load_robot(g1.FULL)  # has every joint, in the SDK's slots
_ARM_REST_RANGES = {  # rad; the right side has to mirror this
    "left_shoulder_pitch_joint": (-0.25, 0.65),
    "left_shoulder_roll_joint": (-0.1, 0.6),
    "left_elbow_joint": (-0.2, 1.6),
}


def sdk_slots(spec: Export) -> Array:
    """The SDK slot of each of the policy's joints."""
    return np.array([G1_29.joint_names.index(name) for name in spec.joints])


def file_findings(spec: Export) -> Iterator[Finding]:
    """Where the pose, gains, period and motion depart from what is usual."""
    yield from _pose(spec)
    yield from _stance(spec)
    yield from _gains(spec)
    if abs(spec.period - PERIOD) > 1e-6:
        text = f"it runs every {spec.period * 1000:g} ms; nearly all are trained at 20 ms"
        yield Finding("period", text)
    if spec.motion:
        yield from _motion_rate(spec, spec.motion)
        yield from _motion_posture(spec, spec.motion)


def _asymmetry(
    rule: str, what: str, joints: tuple[str, ...], values: Array, excess: Array
) -> Iterator[Finding]:
    """A finding for the joint whose left-right difference is furthest over its tolerance."""
    excess = np.where(named(joints, "wrist"), 0, excess)  # ASAP leaves one wrist limp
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
    driven = tuple(spec.joints[joint] for joint in spec.driven)
    for rule, what, joints, values in (
        ("gain_symmetry", "kp", spec.joints, kp),
        ("gain_symmetry", "kd", spec.joints, kd),
        ("scale_symmetry", "action scale", driven, scale),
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
    # Scales that differ this much among the legs come from 0.25 * torque limit / kp.
    legs = np.abs(scale[named(driven, "hip", "knee", "ankle")])
    share = scale * (kp / G1_29.torque_limits[sdk_slots(spec)])[spec.driven]
    if len(set(legs.round(3))) > 2 and not 0.2 < np.median(share) < 0.31:
        text = f"action scale * kp is {np.median(share):.2f} of the torque limits; usual is 0.25"
        yield Finding("scale_to_torque", text)


def stated_rate(motion: PlayedMotion) -> float | None:
    """The frame rate that the motion's file states, inside or in its name, Hz."""
    if motion.path.suffix == ".onnx":
        return None
    in_name = re.search(r"(\d+)[_ ]?(hz|fps)", motion.path.name.lower())
    named_rate = float(in_name[1]) if in_name and motion.path.suffix != ".npz" else None
    return motion.file_fps or named_rate


def speed_ratio(spec: Export, motion: PlayedMotion) -> float:
    """The rate of change of the motion's angles over its recorded speeds; 1 if unclear."""
    angles, speeds = np.hsplit(motion.command[:3000].astype(float), 2)
    span = 10  # steps; over several, it matters little how the speeds were smoothed
    summed = np.cumsum(speeds, axis=0) * spec.period
    moved, recorded = (
        np.abs(series[span:] - series[:-span]).mean(1) for series in (angles, summed)
    )
    moving = np.minimum(moved, recorded) > 0.01
    if moving.sum() < 25:
        return 1.0
    # A wrong rate shows throughout. A padded or spliced stretch does not.
    low, middle, high = np.percentile(moved[moving] / recorded[moving], [15, 50, 85])
    return float(middle) if high < 1.25 * low else 1.0


def _motion_rate(spec: Export, motion: PlayedMotion) -> Iterator[Finding]:
    stated = stated_rate(motion)
    if stated and not 0.79 < motion.fps / stated < 1.25:  # rl_sar plays 60 fps files at 50
        text = f"{motion.path.name} is for {stated:g} fps, but is played at {motion.fps:g}"
        yield Finding("clip_rate", text)
    elif not 0.79 < (ratio := speed_ratio(spec, motion)) < 1.25:
        text = f"the motion is played at {ratio:.2f} times the joint speeds that it records"
        yield Finding("clip_rate", text)


def _motion_posture(spec: Export, motion: PlayedMotion) -> Iterator[Finding]:
    rows = np.linspace(0, len(motion) - 1, 40).astype(int)
    pose = motion.angles(G1_29.joint_names, rows)
    qpos = np.hstack([np.tile([0, 0, 0, 1, 0, 0, 0], (len(pose), 1)), pose])
    feet = link_poses(G1_29, qpos)[1][:, 1:][:, named(G1_29.joint_names, *g1.FEET)]

    def flatter_foot_tilt(root_quat: Array) -> Array:
        return rotations.tilt(rotations.multiply(root_quat[:, None], feet)).min(1)

    quat = motion.root_quat[rows]
    as_read = flatter_foot_tilt(quat)
    # With the quaternion's w at the other end.
    misread = [flatter_foot_tilt(np.roll(quat, shift, axis=-1)) for shift in (1, -1)]
    if (tilt := rotations.tilt(motion.root_quat[0])) > 1:
        yield Finding("clip_upright", f"the motion starts with the pelvis tilted by {tilt:.2f} rad")
    elif np.median(as_read) > 0.3 or as_read.mean() > 2 * np.mean(misread, axis=1).min() + 0.05:
        text = f"the motion's flatter foot is tilted by {as_read.mean():.2f} rad on average"
        yield Finding("clip_feet", text)
    beyond = (np.maximum(G1_29.lower_limits - pose, pose - G1_29.upper_limits) > 0.1).mean(0)
    # A motion inside a network has only the policy's own joint names to go by.
    if motion.path.suffix != ".onnx" and motion.evident_columns not in (None, motion.columns):
        text = f"the contents of {motion.path.name} contradict the joint order it is read in"
        yield Finding("clip_order", text)
    elif beyond.max() > 0.7:
        name = short_name(G1_29.joint_names[beyond.argmax()])
        text = f"the motion takes {name} out of its range in {beyond.max():.0%} of frames"
        yield Finding("clip_order", text)
