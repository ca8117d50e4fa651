"""`rlrun virtual-robot`: a simulated G1 on loopback, worked from stdin or its window."""

from __future__ import annotations

import argparse
import time
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

from rlrun.cli.options import natural
from rlrun.robots import ROBOTS, STARTS, g1

if TYPE_CHECKING:
    from rlrun.interfaces.viewer.window import Window
    from rlrun.sim_bridge.virtual_robot import VirtualRobot

_LINES = """lines on stdin:
  press BUTTON[+BUTTON] [SECONDS]   start, A, B, X, Y, L1, L2, R1, R2, up, down, left, right
  sticks FORWARD LEFT TURN_LEFT     each from -1 to 1
  gantry auto|hold|off|up|down      `hold` brings it to the robot and takes up the slack
  fault NAME; clear                 `fault` alone lists them
  flag JOINT BITS [SECONDS]         a motor's error flags, such as: flag left_knee 0x200
  gap SECONDS; restart [SECONDS]; battery PERCENT|off
  push VX VY; where; wait SECONDS; quit"""
_KEYS = {
    "y": "press start",
    "0": "press A",
    "1": "press R1+up",
    "2": "press R1+down",
    "9": "press B 1",
    "p": "press L1+X",
    "w": "sticks 0.5 0 0",
    "s": "sticks -0.5 0 0",
    "q": "sticks 0 0 0.5",
    "e": "sticks 0 0 -0.5",
    " ": "sticks 0 0 0",
    "h": "gantry hold",
    "g": "gantry auto",
    "]": "gantry up",
    "[": "gantry down",
    "f": "fault silent",
    "c": "clear",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _LINES
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("--robot", choices=ROBOTS, default=g1.FULL, help=f"default: {g1.FULL}")
    add("--domain", type=natural, default=0, metavar="N", help="of DDS (default 0)")
    rates = (200, 500, 1000, 1045)
    add(
        "--rate", type=int, choices=rates, default=500, help="of states (default 500; a G1's: 1045)"
    )
    add("--mode-machine", type=int, choices=range(256), metavar="N", help="pose as this variant")
    add("--start", choices=STARTS, default=STARTS[0], help="in the gantry, or lying with none")
    add("--headless", action="store_true", help="open no window")


def run(args: argparse.Namespace) -> int:
    from rlrun.interfaces.viewer.window import Window, has_display
    from rlrun.robots.robot import load_robot, standard_robot
    from rlrun.robots.unitree.dds import Bus
    from rlrun.robots.unitree.network import find_network
    from rlrun.robots.unitree.variants import REV_1, locked_joints
    from rlrun.runtime.hardware import realtime
    from rlrun.sim_bridge.scene import load_scene
    from rlrun.sim_bridge.simulator import Simulator
    from rlrun.sim_bridge.virtual_console import Console
    from rlrun.sim_bridge.virtual_robot import VirtualRobot

    network = find_network("lo", args.domain)  # never where a real robot could hear it
    names = load_robot(args.robot).joint_names
    variant = REV_1[standard_robot(names).name] if args.mode_machine is None else args.mode_machine
    locked = tuple(name for name in locked_joints(variant) if name in names)
    scene = load_scene(load_robot(args.robot), locked=locked)
    simulator = Simulator(scene, lying=None if args.start == STARTS[0] else args.start)
    with ExitStack() as stack:
        window = None
        if has_display() and not args.headless:
            keys = (f"{key.upper().strip() or 'Space'}: {line}" for key, line in _KEYS.items())
            window = stack.enter_context(closing(Window(scene, "\n".join(keys))))
        robot = VirtualRobot(simulator, Bus(network), variant, args.rate, _say)
        realtime.raise_all_threads(realtime.SIMULATOR_PRIORITY)
        domain = f" --domain {args.domain}" if args.domain else ""
        print(_LINES)
        _say(f"ready for: rlrun --robot {args.robot} --real --interface lo{domain}")
        with suppress(KeyboardInterrupt):
            Console(robot, _say, lambda: _show(robot, window) if window else []).run()
    return 0


def _say(text: str) -> None:
    """Stamped with the monotonic clock, which all programs on this computer share."""
    print(f"{time.monotonic():.6f} {text}", flush=True)


def _show(robot: VirtualRobot, window: Window) -> list[str]:
    """Draw the robot, and return the lines that the window's keys stand for."""
    from rlrun.interfaces.viewer.process import RenderFrame

    if window.error:
        return []
    simulator = robot.simulator
    parts = [f"commands: {robot.commands}", f"gantry {robot.gantry.mode}", *sorted(robot.faults)]
    if robot.gantry.falls:
        parts.append(f"FALLS: {robot.gantry.falls}")
    qpos = simulator.data.qpos.copy()
    window.show(RenderFrame(qpos, simulator.gantry.pose, None, " | ".join(parts)))
    lines = [_KEYS.get(key, "") for key in window.keys()]  # noqa: SIM118
    if window.error:
        _say(f"running without the window: {window.error}")
    return ["quit"] if window.closed else lines
