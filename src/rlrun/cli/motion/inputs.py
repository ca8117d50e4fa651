"""Reads a clip or a person's motion as the options say, and prints what was found."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from rlrun.errors import bad_input
from rlrun.motions.checks import MAX_FPS, MAX_FRAMES, MIN_FPS, wristless_joints
from rlrun.motions.clip import Clip
from rlrun.motions.convert import for_robot
from rlrun.motions.human.person import Person
from rlrun.motions.order import column_orders, joint_order
from rlrun.motions.upright import read_upright
from rlrun.robots.robot import Robot, standard_robot
from rlrun.robots.rotations import tilt
from rlrun.robots.state import Array

ORDERS = {
    "sdk": "SDK order",
    "isaac_lab": "Isaac Lab order",
    "no_wrists": "SDK order with three in the waist and no wrists",
}
_USUAL_RATES = "the rate it was made at (LAFAN1: 30; unitree_rl_lab: 60; in an ONNX: 50)"
_VIDEO_RATE = "the rate of the video or capture that it was made from (`ffprobe VIDEO` shows it)"


def warn(message: str) -> None:
    """On stderr, after all that was printed before it."""
    sys.stdout.flush()
    print(f"warning: {message}", file=sys.stderr)


def load_clip(args: argparse.Namespace) -> tuple[Robot, Clip, float]:
    """The robot that has the file's joints, the clip in that robot's order, and its rate."""
    clip, quaternion = read_upright(args.path, args.quaternion)
    frames, joints = clip.joint_pos.shape
    fps = _frame_rate(args.path, clip.fps, "--fps", args.fps, _USUAL_RATES)
    names, order = _columns(args, clip)
    robot = standard_robot(names)
    print(args.path)
    print(f"  robot   {args.robot or robot.name}")
    _print_frames(frames, fps)
    print(f"  joints  {joints} in {order}")
    if quaternion:
        print(f"  pelvis  rotations are {quaternion}: read the usual way, it would not stand")
    if (lean := np.degrees(tilt(clip.root_quat[0]))) > 60:
        warn(f"the pelvis starts {lean:.0f}° from upright; if it should not, see --quaternion")
    return robot, for_robot(replace(clip, fps=fps), names, robot), fps


def person_rate(person: Person, option: str, given: float | None) -> float:
    """The file's own, or else the one that the option gives."""
    return _frame_rate(person.skeleton.path, person.skeleton.fps, option, given, _VIDEO_RATE)


def describe_person(person: Person, fps: float) -> None:
    """What was found in the file, so that the user can check it."""
    skeleton = person.skeleton
    print(skeleton.path)
    print(f"  format  {skeleton.format}")
    _print_frames(skeleton.frames, fps)
    if person.first:
        print(f"  start   frame {person.first} replaces the calibration pose before it")
    print(f"  up      {person.up}")
    print(f"  unit    {person.unit}")
    for label, pair in (("legs", person.limbs.legs), ("arms", person.limbs.arms)):
        for heading, side, limb in zip((label, ""), ("left", "right"), pair, strict=True):
            print(f"  {heading:8}{side:7}{', '.join(skeleton.names[j] for j in limb[:3])}")


def chosen_rows(args: argparse.Namespace, frames: int, fps: float, rate: float) -> Array:
    """The place in the input of each frame of the output, from --start, --end and --speed."""
    duration = (frames - 1) / fps
    end = min(args.end or duration, duration)
    if args.start >= end:
        expected = f"a time before {end:g} s, where " + (
            "--end is" if end < duration else "it ends"
        )
        raise bad_input(
            args.path, "--start", found=f"{args.start:g} s", expected=expected, fix="correct it"
        )
    if (args.end or 0) > frames / fps:
        warn(f"--end is {args.end:g} s, but the motion ends at {duration:.2f} s")
    step = args.speed * fps / rate
    count = np.floor((end - args.start) * fps / step + 1e-9) + 1
    if not 2 <= count <= MAX_FRAMES:
        found, expected = f"{count:g} at {rate:g} fps", f"2 to {MAX_FRAMES}"
        fix = "set --output-fps, or choose another stretch or speed"
        raise bad_input(args.output, "frames", found=found, expected=expected, fix=fix)
    return args.start * fps + np.arange(count) * step


def checked_rate(path: Path, option: str, fps: float) -> float:
    """Refuses one that is out of range."""
    if not MIN_FPS <= fps <= MAX_FPS:
        expected = f"{MIN_FPS} to {MAX_FPS} frames per second"
        raise bad_input(path, option, found=f"{fps:g}", expected=expected, fix="correct it")
    return fps


def _print_frames(frames: int, fps: float) -> None:
    print(f"  frames  {frames} at {fps:g} fps, {(frames - 1) / fps:.2f} s")


def _frame_rate(
    path: Path, own: float | None, option: str, given: float | None, wanted: str
) -> float:
    if own is None:
        if given is None:
            found = "none: the file does not record it"
            raise bad_input(path, "frame rate", found=found, expected=wanted, fix=f"add {option} N")
        return checked_rate(path, option, given)
    if given is not None and not abs(given - own) < 0.01:
        fix = f"leave {option} out; to resample, use `rlrun motion convert --output-fps N`"
        raise bad_input(
            path, option, found=f"{given:g}", expected=f"the file's own {own:g}", fix=fix
        )
    return own


def _columns(args: argparse.Namespace, clip: Clip) -> tuple[tuple[str, ...], str]:
    """The columns' names, and in words their order and how it is known."""
    count = clip.joint_pos.shape[1]
    orders = column_orders(count)
    if count == len(wristless_joints()):
        orders["no_wrists"] = wristless_joints()
    evident = joint_order(clip)
    label = next((ORDERS[key] for key in orders if orders[key] == evident), "its own order")
    how = "the file's names" if clip.joint_names else "joint limits, posture or link positions"
    choices = " or ".join(f"--joint-order {key}" for key in orders)
    if args.joint_order:
        if args.joint_order not in orders:
            expected = f"an order of {count} joints"
            raise bad_input(
                args.path,
                "--joint-order",
                found=args.joint_order,
                expected=expected,
                fix=f"use {choices}",
            )
        if evident not in (None, orders[args.joint_order]):
            warn(f"--joint-order is followed, but {how} show {label}")
        return orders[args.joint_order], f"{ORDERS[args.joint_order]}, from --joint-order"
    if evident is None:
        expected = "SDK order (left leg first) or Isaac Lab order (left, right, waist in turn)"
        if "no_wrists" in orders:
            expected += ", or three waist joints and no wrists (ASAP, PBHC, GMT)"
        raise bad_input(
            args.path,
            "joint order",
            found="unnamed columns, whose values do not show their order",
            expected=expected,
            fix=f"add {choices}",
        )
    return evident, f"{label}, from {how}"
