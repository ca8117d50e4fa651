"""`rlrun motion`: check, convert or play a motion file."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.cli.options import check_video
from rlrun.errors import bad_input
from rlrun.outputs import check_ending, check_new, whole

if TYPE_CHECKING:
    from rlrun.motions.clip import Clip
    from rlrun.robots.robot import Robot

TRAINING_FPS = 50.0
SPANS_SHOWN = 5
ORDERS = {"sdk": "SDK", "isaac_lab": "Isaac Lab"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = argparse.ArgumentParser(add_help=False)
    add = source.add_argument
    add("path", type=Path, help="a CSV, an NPZ, GMR's pickle, or an ONNX with a motion inside")
    add("--fps", type=float, help="the file's frame rate, where it records none (CSV and ONNX)")
    add("--joint-order", choices=ORDERS, help="of its columns, where the evidence does not decide")
    add("--quaternion", choices=("xyzw", "wxyz"), help="where it breaks its format's convention")
    add("--robot", help="g1_23 or g1_29 (default: the one with as many joints as the file)")

    actions = parser.add_subparsers(dest="action", required=True)

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, parents=[source], help=summary, description=summary)

    action("info", "show the motion's facts, and where it breaks the robot's limits")
    add = action("convert", "write the motion as a CSV, or as an NPZ to train on").add_argument
    add("output", type=Path, help="a new .csv or .npz file")
    add("--layout", choices=("beyondmimic", "mjlab"), help="the trainer that an NPZ is for")
    add("--output-fps", type=float, help="default: 50 for an NPZ, and the file's own for a CSV")
    add = action("play", "show the motion in a window, or write it as a video").add_argument
    add("--video", type=Path, metavar="FILE", help="a new .mp4 or .gif file, in place of a window")


def run(args: argparse.Namespace) -> int:
    if args.action == "convert":
        _check_output(args)
    check_video(getattr(args, "video", None))
    {"info": _info, "convert": _convert, "play": _play}[args.action](args, *_load(args))
    return 0


def _check_output(args: argparse.Namespace) -> None:
    check_new(args.output, "output")
    check_ending(args.output, (".csv", ".npz"))
    if (args.output.suffix.lower() == ".npz") != bool(args.layout):
        raise bad_input(
            args.output,
            "--layout",
            found=args.layout or "none",
            expected="one for an NPZ only: trainers order its joints differently and name none",
            fix="leave it out" if args.layout else "add --layout beyondmimic or --layout mjlab",
        )
    if args.output_fps is not None:
        _checked_rate(args.output, "--output-fps", args.output_fps)


def _load(args: argparse.Namespace) -> tuple[Robot, Clip, float]:
    """Says what the file holds, and returns it in the robot's joint order."""
    import numpy as np

    from rlrun.motions.checks import layout_robot
    from rlrun.motions.convert import for_robot
    from rlrun.motions.readers import read_clip
    from rlrun.robots.robot import load_robot
    from rlrun.robots.rotations import tilt

    clip = read_clip(args.path, args.quaternion)
    frames, joints = clip.joint_pos.shape
    fps = _frame_rate(args, clip)
    own = layout_robot(joints)
    robot = load_robot(args.robot) if args.robot else own
    names, order = _columns(args, clip, own)
    print(args.path)
    print(f"  robot   {robot.name}")
    print(f"  frames  {frames} at {fps:g} fps, {(frames - 1) / fps:.2f} s")
    print(f"  joints  {joints} in {order}")
    for name, angles in zip(names, np.abs(clip.joint_pos).T, strict=True):
        if name not in robot.joint_names and angles.max() > 0.01:
            _warn(f"{robot.name} has no {name}: its motion, up to {angles.max():.2f} rad, is lost")
    if (lean := np.degrees(tilt(clip.root_quat[0]))) > 60:
        _warn(f"the pelvis starts {lean:.0f}° from upright; if it should not, see --quaternion")
    return robot, for_robot(clip, names, robot), fps


def _warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _checked_rate(path: Path, option: str, fps: float) -> float:
    from rlrun.motions.checks import MAX_FPS, MIN_FPS

    if not MIN_FPS <= fps <= MAX_FPS:
        expected = f"{MIN_FPS} to {MAX_FPS} frames per second"
        raise bad_input(path, option, found=f"{fps:g}", expected=expected, fix="correct it")
    return fps


def _frame_rate(args: argparse.Namespace, clip: Clip) -> float:
    if clip.fps is None and args.fps is None:
        raise bad_input(
            args.path,
            "frame rate",
            found="none: this format does not record it",
            expected="the rate it was made at (LAFAN1: 30; unitree_rl_lab: 60; in an ONNX: 50)",
            fix="add --fps N",
        )
    if clip.fps and args.fps is not None and not abs(args.fps - clip.fps) < 0.01:
        found, expected = f"{args.fps:g}", f"the file's own {clip.fps:g}"
        fix = "leave --fps out; to resample, use `rlrun motion convert --output-fps N`"
        raise bad_input(args.path, "--fps", found=found, expected=expected, fix=fix)
    return clip.fps or _checked_rate(args.path, "--fps", args.fps)


def _columns(args: argparse.Namespace, clip: Clip, own: Robot) -> tuple[tuple[str, ...], str]:
    """The columns' names, and in words their order and how it is known."""
    from rlrun.motions.order import column_orders, joint_order, order_name

    orders = column_orders(own.joints)
    evident = joint_order(clip)
    label = ORDERS.get(str(order_name(evident)), "its own")
    how = "the file's names" if clip.joint_names else "joint limits or link positions"
    if args.joint_order:
        if evident not in (None, orders[args.joint_order]):
            _warn(f"--joint-order is followed, but {how} show {label} order")
        return orders[args.joint_order], f"{ORDERS[args.joint_order]} order, from --joint-order"
    if evident is None:
        raise bad_input(
            args.path,
            "joint order",
            found="unnamed columns, whose values do not show their order",
            expected="SDK order (left leg first) or Isaac Lab order (left, right, waist in turn)",
            fix="add --joint-order sdk or --joint-order isaac_lab",
        )
    return evident, f"{label} order, from {how}"


def _info(args: argparse.Namespace, robot: Robot, clip: Clip, fps: float) -> None:
    from rlrun.motions.violations import find_violations

    heights = clip.root_pos[:, 2]
    print(f"  pelvis  {heights.min():.2f} to {heights.max():.2f} m high\n")
    violations = find_violations(robot, clip, fps)
    for found in violations:
        spans = [f"{a:.2f}" if a == b else f"{a:.2f}-{b:.2f}" for a, b in found.spans]
        more = f" and {len(spans) - SPANS_SHOWN} more" if len(spans) > SPANS_SHOWN else ""
        print(f"{found.kind}: {found.part}, {found.worst} at {found.worst_time:.2f} s")
        print(f"  during {', '.join(spans[:SPANS_SHOWN])} s{more}")
    if not violations:
        print("Within the joints' ranges and rated speeds, and above the floor.")


def _convert(args: argparse.Namespace, robot: Robot, clip: Clip, fps: float) -> None:
    import numpy as np

    from rlrun.motions.checks import MAX_FRAMES, MAX_MOTION_BYTES
    from rlrun.motions.convert import resample, write_csv, write_npz

    output = args.output
    rate = args.output_fps or (TRAINING_FPS if args.layout else fps)
    frames = int((len(clip.joint_pos) - 1) * rate / fps + 1e-9) + 1
    if not 2 <= frames <= MAX_FRAMES:
        found, expected = f"{frames} at {rate:g} fps", f"2 to {MAX_FRAMES}"
        raise bad_input(output, "frames", found=found, expected=expected, fix="set --output-fps")

    clip = resample(clip, fps / rate)
    isaac = args.layout == "beyondmimic"
    with whole(output) as partial, partial.open("wb") as file:
        if args.layout:
            order = robot.isaac_lab_order if isaac else np.arange(robot.joints)
            write_npz(file, clip, rate, robot, order)
        else:
            write_csv(file, clip)
    joints = f"{robot.joints} joints in {ORDERS['isaac_lab' if isaac else 'sdk']} order"
    print(f"Wrote {output}: {frames} frames at {rate:g} fps, {joints}.")
    if output.stat().st_size > MAX_MOTION_BYTES:
        _warn(f"{output} is over {MAX_MOTION_BYTES >> 20} MB, so rlrun itself will not read it")


def _play(args: argparse.Namespace, robot: Robot, clip: Clip, fps: float) -> None:
    from rlrun.interfaces.viewer.player import VIDEO_FPS, play, write_video
    from rlrun.interfaces.viewer.process import RenderFrame
    from rlrun.motions.convert import resample
    from rlrun.sim_bridge.scene import load_scene

    scene = load_scene(robot)
    if args.video:
        clip = resample(clip, fps / VIDEO_FPS)
        fps = VIDEO_FPS

    def pose(frame: int) -> RenderFrame:
        qpos = scene.qpos(clip.root_pos[frame], clip.root_quat[frame], clip.joint_pos[frame])
        return RenderFrame(qpos, caption=f"{args.path.name}  {frame / fps:.2f} s")

    if args.video:
        write_video(scene, pose, len(clip.joint_pos), args.video)
        print(f"Wrote {args.video}.")
    else:
        play(scene, pose, len(clip.joint_pos), fps)
