"""`rlrun motion`: retarget a person's motion, and check, edit or play a clip."""

from __future__ import annotations

import argparse
import math
from pathlib import Path

from rlrun.cli.options import positive
from rlrun.robots import g1


def seconds(text: str) -> float:
    """An argument type: a finite time from 0."""
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a time from 0 s")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary)

    _add_clip(action("info", "show a clip's facts, and what is wrong with it"))

    convert = action("convert", "edit a clip, and write it as a CSV or as an NPZ to train on")
    _add_clip(convert)
    _add_output(convert, "")
    add = convert.add_argument
    add("--speed", type=positive, default=1.0, metavar="X", help="play it X times as fast")
    add("--mirror", action="store_true", help="swap left and right")
    add("--clean", action="store_true", help="put it on the floor and within the robot's limits")
    add("--stand", action="store_true", help="lead in from a stand, and back out to one")

    retarget = action("retarget", "make a clip from a person's motion")
    add = retarget.add_argument
    add("path", type=Path, help="a BVH, an NPZ of SMPL or SMPL-X, or GVHMR's hmr4d_results.pt")
    add("--robot", default=g1.FULL, help=f"{g1.REDUCED} or {g1.FULL} (default)")
    add("--fps", type=float, help="the file's frame rate, where it records none: GVHMR's video's")
    _add_up(retarget)
    _add_output(retarget, " (default: mjlab)")
    retarget.set_defaults(speed=1.0)

    play = action("play", "show a clip in a window, or write it as a video")
    _add_clip(play)
    add = play.add_argument
    add("--video", type=Path, metavar="FILE", help="a new .mp4 or .gif file, in place of a window")
    add("--person", type=Path, metavar="FILE", help="show this person's motion beside the robot")
    add("--person-fps", type=float, metavar="N", help="that file's rate, where it records none")
    add("--person-start", type=seconds, default=0.0, metavar="S", help="as retarget's --start")
    _add_up(play)


def _add_clip(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, help="a CSV, an NPZ, a pickle, or an ONNX with a motion inside")
    add("--fps", type=float, help="the file's frame rate, where it records none (CSV and ONNX)")
    orders = ("sdk", "isaac_lab", "no_wrists")
    add("--joint-order", choices=orders, help="of its columns, where the evidence does not decide")
    add("--quaternion", choices=("xyzw", "wxyz"), help="likewise, of its rotations")
    add("--robot", help="g1_23 or g1_29 (default: the one that has the file's joints)")


def _add_up(parser: argparse.ArgumentParser) -> None:
    axes = ("x", "y", "z", "-x", "-y", "-z")
    parser.add_argument("--up", choices=axes, help="the person's file's up axis (default: found)")


def _add_output(parser: argparse.ArgumentParser, layout: str) -> None:
    add = parser.add_argument
    add("output", type=Path, help="a new .csv or .npz file")
    add(
        "--layout", choices=("beyondmimic", "mjlab"), help=f"the trainer that an NPZ is for{layout}"
    )
    add("--output-fps", type=float, help="default: 50 for an NPZ, and the file's own for a CSV")
    add("--start", type=seconds, default=0.0, metavar="S", help="leave out what is before, in s")
    add("--end", type=positive, metavar="S", help="leave out what is after, in s of the input")


def run(args: argparse.Namespace) -> int:
    from rlrun.cli.motion import actions

    getattr(actions, args.action)(args)
    return 0
