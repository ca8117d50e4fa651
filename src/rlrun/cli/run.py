"""`rlrun --robot R (--sim mujoco | --real)`: the flags of a run, and its result."""

from __future__ import annotations

import argparse
import dataclasses
import math
from pathlib import Path

from rlrun.cli.options import ROBOTS, add_export_options, positive, whole, write_json
from rlrun.errors import bad_input

_SIMULATION_ONLY = ("fast", "seed", "scene", "video")
_HARDWARE_ONLY = ("interface", "domain", "state_timeout", "yes", "skip_validation")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--robot", choices=ROBOTS, required=True)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--sim", choices=["mujoco"], help="run in simulation")
    where.add_argument("--real", action="store_true", help="run on the robot, over DDS")

    add = parser.add_argument_group("policies (default: the bundled walk and dance)").add_argument
    add("--locomotion", type=Path, metavar="PATH", help="the export that stands and walks")
    add("--skill", type=Path, action="append", default=[], metavar="PATH", help="up to seven")
    add("--skills", type=Path, metavar="FILE.yaml", help="a table of both, with their settings")
    add_export_options(parser, "; with several exports, write NAME:KEY=VALUE")

    group = parser.add_argument_group("operating")
    player, add = group.add_mutually_exclusive_group(), group.add_argument
    player.add_argument("--demo", action="store_true", help="play the whole sequence and exit")
    player.add_argument("--script", type=Path, metavar="FILE", help="play these requests and exit")
    add("--max-speed", type=positive, default=math.inf, metavar="M/S", help="caps every source")
    add("--viewer", choices=["window", "web"], help="default: a window, in simulation")
    add("--port", type=whole, default=8080, help="of the web viewer on 127.0.0.1 (default 8080)")
    add(
        "--ros",
        nargs="?",
        const="",
        metavar="PYTHON",
        help="run the ROS 2 node, in this Python (default: the one of the `ros2` command)",
    )
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="last; the rest goes to the node")
    add("--record", type=Path, metavar="FILE.mcap", help="--real always records; this says where")
    add("--json", type=Path, metavar="FILE", help="write the states entered, any fault, and times")

    add = parser.add_argument_group("simulation").add_argument
    add("--headless", action="store_true", help="open no window")
    add("--fast", action="store_true", help="do not keep to real time")
    add("--seed", type=whole, metavar="N", help="decides the starting heading (default 0)")
    add("--scene", type=Path, metavar="FILE.xml", help="your own MJCF of the robot and its world")
    add("--video", type=Path, metavar="FILE", help="write an .mp4 or .gif")

    add = parser.add_argument_group("hardware").add_argument
    add("--interface", metavar="IFACE", help="default: the one on 192.168.123.x")
    add("--domain", type=whole, metavar="N", help="of DDS (default 0)")
    add(
        "--state-timeout",
        type=positive,
        metavar="S",
        help="fault after this long without a valid state (default 0.05)",
    )
    add("--yes", action="store_true", help="take control without asking")
    add("--skip-validation", action="store_true", help="run policies that have not passed")


def run(args: argparse.Namespace) -> int:
    from rlrun.cli.setup import prepare

    mode, other = ("--real", _SIMULATION_ONLY) if args.real else ("--sim", _HARDWARE_ONLY)
    for name in other:
        given = getattr(args, name)
        if given is not None and given is not False:
            flag = "--" + name.replace("_", "-")
            raise bad_input(
                "rlrun", flag, found=f"it with {mode}", expected="the other mode", fix="drop it"
            )
    setup = prepare(args)
    if args.real:
        from rlrun.cli.real import run_real

        outcome = run_real(args, setup)
    else:
        from rlrun.cli.simulate import run_simulation

        outcome = run_simulation(args, setup)
    write_json(args.json, dataclasses.asdict(outcome))
    return 1 if outcome.fault else 0
