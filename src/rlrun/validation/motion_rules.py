"""Rules on a policy's motion: where it contradicts its own file, and where it is only unusual."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from rlrun.exports.motion import PlayedMotion
from rlrun.exports.resolve import Export
from rlrun.fsm.skills import floor_role
from rlrun.robots import g1, rotations
from rlrun.robots.kinematics import link_poses
from rlrun.robots.robot import load_robot, named, short_name
from rlrun.robots.state import Array
from rlrun.validation.findings import Finding

G1_29 = load_robot(g1.FULL)  # has every joint, in the SDK's slots
FRAME_RATES = [30.0, 50.0, 60.0]  # the usual ones
PACES = (0.81, 1.24)  # played over stated rate; rl_sar plays 60 fps files at 50
FLAT_FOOT = 0.3  # rad


def motion_findings(spec: Export) -> Iterator[Finding]:
    """Those on the motion's rate, posture and joints."""
    if spec.settings.motion_file and (motion := spec.motion):
        yield from _rate(spec, motion)
        if not floor_role(spec):
            yield from _posture(motion)
        yield from _joints(spec, motion)


def stated_rate(motion: PlayedMotion) -> float | None:
    """The frame rate that the motion's file states, inside or in its name, Hz."""
    if motion.path.suffix == ".onnx":
        return None
    in_name = re.search(r"(\d+)[_ ]?(hz|fps)", motion.path.name.lower())
    named_rate = float(in_name[1]) if in_name and motion.path.suffix != ".npz" else None
    return motion.file_fps or named_rate


def _moves(spec: Export, motion: PlayedMotion) -> tuple[Array, Array]:
    """How far each joint moves in a few steps: by its angles, and by its recorded speeds, rad."""
    angles, speeds = np.hsplit(motion.command[:3000].astype(float), 2)
    span = 10  # steps; over several, it matters little how the speeds were smoothed
    summed = np.cumsum(speeds, axis=0) * spec.period
    return angles[span:] - angles[:-span], summed[span:] - summed[:-span]


def speed_ratio(spec: Export, motion: PlayedMotion) -> float:
    """The rate of change of the motion's angles over its recorded speeds; 1 if unclear."""
    moved, recorded = (np.abs(series).mean(1) for series in _moves(spec, motion))
    moving = np.minimum(moved, recorded) > 0.01
    if moving.sum() < 25:
        return 1.0
    # A wrong rate shows throughout. A padded or spliced stretch does not.
    low, middle, high = np.percentile(moved[moving] / recorded[moving], [15, 50, 85])
    return float(middle) if high < 1.25 * low else 1.0


def _rate(spec: Export, motion: PlayedMotion) -> Iterator[Finding]:
    stated = stated_rate(motion) or (1 / spec.period if motion.path.suffix == ".onnx" else None)
    pace = motion.fps / (stated or motion.fps)
    played = f"{motion.path.name} is for {stated or 0:g} fps, but is played at {motion.fps:g}"
    moved, recorded = _moves(spec, motion)
    if np.sum(moved * recorded) < -0.5 * np.sum(moved * moved):
        yield Finding("clip_speeds", "the motion's joint speeds run against its angles")
    elif not PACES[0] < pace < PACES[1]:
        yield Finding("clip_rate", played)
    elif not PACES[0] < (ratio := speed_ratio(spec, motion)) < PACES[1]:
        text = f"the motion is played at {ratio:.2f} times the joint speeds that it records"
        yield Finding("clip_rate", text)
    elif abs(pace - 1) > 0.03:
        yield Finding("clip_pace", played)
    elif not stated and round(motion.fps) not in FRAME_RATES:
        text = f"the motion is played at {motion.fps:g} fps; usual is 30, 50 or 60"
        yield Finding("clip_pace", text)


def _rows(motion: PlayedMotion) -> Array:
    return np.linspace(0, len(motion) - 1, 40).astype(int)


def _posture(motion: PlayedMotion) -> Iterator[Finding]:
    pose = motion.angles(G1_29.joint_names, _rows(motion))
    qpos = np.hstack([np.tile([0, 0, 0, 1, 0, 0, 0], (len(pose), 1)), pose])
    feet = link_poses(G1_29, qpos)[1][:, 1:][:, named(G1_29.joint_names, *g1.FEET)]

    def flatter_foot_tilt(root_quat: Array) -> Array:
        return rotations.tilt(rotations.multiply(root_quat[:, None], feet)).min(1)

    quat = motion.root_quat[_rows(motion)]
    as_read = flatter_foot_tilt(quat).mean()
    readings = [(np.roll(quat, shift, axis=-1), "in the other order") for shift in (1, -1)]
    readings.append((rotations.inverse(quat), "inverted"))
    other, how = min((flatter_foot_tilt(each).mean(), how) for each, how in readings)
    if other < FLAT_FOOT and as_read > 2 * other + 0.05:
        text = f"the motion's flatter foot is tilted by {as_read:.2f} rad on average"
        yield Finding("clip_feet", f"{text}, but by {other:.2f} with quaternions {how}")
    elif (tilt := rotations.tilt(motion.root_quat[0])) > 1:
        yield Finding("clip_upright", f"the motion starts with the pelvis tilted by {tilt:.2f} rad")


def _joints(spec: Export, motion: PlayedMotion) -> Iterator[Finding]:
    pose = motion.angles(G1_29.joint_names, _rows(motion))
    beyond = (np.maximum(G1_29.lower_limits - pose, pose - G1_29.upper_limits) > 0.1).mean(0)
    # A motion inside a network has only the policy's own joint names to go by.
    evident = motion.evident_columns if motion.path.suffix != ".onnx" else None
    moved = sum(a != b for a, b in zip(evident or motion.columns, motion.columns, strict=True))
    if moved == 2:  # the contents tell one standard order from another, and no more
        text = f"{motion.path.name} is read with two of its joints swapped"
        yield Finding("joint_order", text, "motion_joint_order")
    elif moved:
        text = f"the contents of {motion.path.name} contradict the joint order it is read in"
        yield Finding("clip_order", text)
    elif beyond.max() > 0.7:
        name = short_name(G1_29.joint_names[beyond.argmax()])
        text = f"the motion takes {name} out of its range in {beyond.max():.0%} of frames"
        yield Finding("clip_order", text)
    if motion.anchor_body == g1.TORSO and {*g1.WAIST} & {*spec.joints} > {*motion.waist}:
        text = "waist_joint_indices leaves out joints of the waist that the policy moves"
        yield Finding("waist_joints", text, "", {"waist_joint_indices": None})
    absent = [name for name in g1.WAIST if name not in spec.joints]
    bend = np.abs(motion.angles(absent)).max(initial=0)
    if motion.anchor_body == g1.TORSO and bend > 0.1:
        names = " and ".join(map(short_name, absent))
        text = f"the motion bends {names} by up to {bend:.2f} rad, which the policy cannot"
        locked = {"motion_locked_joints": absent}
        yield Finding("clip_waist", f"{text}, and that turns the reference torso", "", locked)
