"""`rlrun --robot R (--sim mujoco | --real)`: the flags of a run, and its result."""

from __future__ import annotations

import argparse
import dataclasses
import math
import sys
from pathlib import Path
from typing import Any

from rlrun.cli.options import (
    add_export_options,
    add_fps,
    check_video,
    export_options,
    natural,
    positive,
)
from rlrun.errors import bad_input
from rlrun.robots import ROBOTS, STARTS

_SIMULATION_ONLY = ("fast", "seed", "scene", "video", "start")
_HARDWARE_ONLY = (
    "interface",
    "domain",
    "state_timeout",
    "mode_machine",
    "yes",
    "hand_back",
    "skip_validation",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--robot", choices=ROBOTS, required=True)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--sim", choices=["mujoco"], help="run in simulation")
    where.add_argument("--real", action="store_true", help="run on the robot, over DDS")

    add = parser.add_argument_group(
        "policies (with none named: the bundled walk and dance)"
    ).add_argument
    add("--locomotion", type=Path, metavar="PATH", help="the export that stands and walks")
    add(
        "--skill",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="PATH",
        help="exports, or clips for the tracker",
    )
    add("--tracker", type=Path, metavar="PATH", help="the export that follows any clip or stream")
    add("--get-up", type=Path, metavar="PATH", help="an export or a clip that starts on the floor")
    add("--get-down", type=Path, metavar="PATH", help="likewise, that ends there")
    add("--skills", type=Path, metavar="FILE.yaml", help="a table of all these, with settings")
    add_fps(parser)
    add_export_options(parser, "; with several exports, write NAME:KEY=VALUE")

    group = parser.add_argument_group("operating")
    player = group.add_mutually_exclusive_group()
    add = group.add_argument
    player.add_argument("--demo", action="store_true", help="play the whole sequence and exit")
    player.add_argument("--script", type=Path, metavar="FILE", help="play these requests and exit")
    add("--max-speed", type=positive, default=math.inf, metavar="M/S", help="caps every source")
    add("--viewer", choices=["window", "web"], help="default: a window, in simulation")
    add("--port", type=natural, default=8080, help="of the web viewer on 127.0.0.1 (default 8080)")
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
    add("--seed", type=natural, metavar="N", help="decides the starting heading (default 0)")
    add("--start", choices=STARTS, help="default: lying if there is a --get-up, else the gantry")
    add("--scene", type=Path, metavar="FILE.xml", help="your own MJCF of the robot and its world")
    add("--video", type=Path, metavar="FILE", help="write an .mp4 or .gif")

    add = parser.add_argument_group("hardware").add_argument
    add("--interface", metavar="IFACE", help="default: the one on 192.168.123.x")
    add("--domain", type=natural, metavar="N", help="of DDS (default 0)")
    add(
        "--state-timeout",
        type=positive,
        metavar="S",
        help="fault after this long without a valid state, or with a stalled loop (default 0.3)",
    )
    add(
        "--mode-machine",
        type=natural,
        metavar="N",
        help="vouch for a variant that rlrun does not know",
    )
    add("--hand-back", action="store_true", help="on a clean exit, restart the built-in controller")
    add("--yes", action="store_true", help="take control without asking")
    add("--skip-validation", action="store_true", help="run policies that have not passed")


def run(args: argparse.Namespace) -> int:
    from rlrun.outputs import RUN_JSON, check_distinct, check_replaceable, write_json
    from rlrun.session.backends import Real, Sim
    from rlrun.session.session import Session

    mode, other = ("--real", _SIMULATION_ONLY) if args.real else ("--sim", _HARDWARE_ONLY)
    for name in _given(args, other):
        flag = "--" + name.replace("_", "-")
        found = f"it with {mode}"
        raise bad_input("rlrun", flag, found=found, expected="the other mode", fix="drop it")
    check_distinct({"--record": args.record, "--video": args.video, "--json": args.json})
    check_replaceable(args.json, "--json", RUN_JSON)
    check_video(args.video)
    if args.real:
        backend: Real | Sim = Real(**_given(args, _HARDWARE_ONLY))
    else:
        backend = Sim(headless=args.headless, **_given(args, _SIMULATION_ONLY))
    session = Session(
        args.robot,
        backend,
        locomotion=args.locomotion,
        skills=args.skill or None,
        tracker=args.tracker,
        get_up=args.get_up,
        get_down=args.get_down,
        fps=args.fps,
        table=args.skills,
        overrides=export_options(args),
        record=args.record,
        max_speed=args.max_speed,
        viewer=args.viewer,
        port=args.port,
        ros=args.ros,
        ros_args=args.ros_args,
    )
    for note in session.notes:
        print(f"note: {note}", file=sys.stderr)
    outcome = session.operate(args.script, args.demo)
    write_json(args.json, dataclasses.asdict(outcome))
    return 1 if outcome.fault else 0


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    values = {name: getattr(args, name) for name in names}
    return {
        name: value for name, value in values.items() if value is not None and value is not False
    }
