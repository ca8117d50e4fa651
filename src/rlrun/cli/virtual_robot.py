"""`rlrun virtual-robot`: a simulated G1 on loopback, worked from stdin or its window."""

from __future__ import annotations

import argparse
import math
import sys
import threading
import time
from collections import deque
from contextlib import closing, nullcontext, suppress
from typing import TYPE_CHECKING

from rlrun.cli.options import ROBOTS, whole

if TYPE_CHECKING:
    from rlrun.interfaces.viewer.window import Window
    from rlrun.sim_bridge.virtual_robot import VirtualRobot

_REV_1 = {"g1_23": 4, "g1_29": 5}
_PRESS_S = 0.1
_MAX_LAG_S = 0.02
_SHOW_EVERY_S = 0.02
_LINES = """lines on stdin:
  press BUTTON[+BUTTON] [SECONDS]   start, A, B, X, Y, L1, L2, R1, R2, up, down, left, right
  sticks FORWARD LEFT TURN_LEFT     each from -1 to 1
  fault NAME; clear                 `fault` alone lists them
  gantry auto|hold|off|up|down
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
    "]": "gantry up",
    "[": "gantry down",
    "f": "fault silent",
    "c": "clear",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _LINES, argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("--robot", choices=ROBOTS, default="g1_29", help="default: g1_29")
    add("--domain", type=whole, default=0, metavar="N", help="of DDS (default 0)")
    add("--rate", type=int, choices=(200, 500, 1000), default=500, help="of states (default 500)")
    add("--mode-machine", type=int, choices=range(256), metavar="N", help="pose as this variant")
    add("--headless", action="store_true", help="open no window")


def run(args: argparse.Namespace) -> int:
    from rlrun.interfaces.viewer.window import Window, has_display
    from rlrun.robots.robot import load_robot
    from rlrun.robots.unitree.dds import Bus
    from rlrun.robots.unitree.network import find_network
    from rlrun.runtime.hardware import realtime
    from rlrun.sim_bridge.scene import load_scene
    from rlrun.sim_bridge.simulator import Simulator
    from rlrun.sim_bridge.virtual_robot import VirtualRobot

    network = find_network("lo", args.domain)  # never where a real robot could hear it
    scene = load_scene(load_robot(args.robot))
    simulator = Simulator(scene)
    keys = "\n".join(f"{key.upper().strip() or 'Space'}: {line}" for key, line in _KEYS.items())
    shown = has_display() and not args.headless
    with closing(Window(scene, keys)) if shown else nullcontext() as window:
        mode_machine = _REV_1[args.robot] if args.mode_machine is None else args.mode_machine
        robot = VirtualRobot(simulator, Bus(network), mode_machine, args.rate, _say)
        realtime.raise_all_threads(realtime.SIMULATOR_PRIORITY)
        domain = f" --domain {args.domain}" * bool(args.domain)
        print(_LINES)
        _say(f"ready for: rlrun --robot {args.robot} --real --interface lo{domain}")
        with suppress(KeyboardInterrupt):
            Console(robot, window).run()
    return 0


def _say(text: str) -> None:
    """Stamped with the monotonic clock, which all programs on this computer share."""
    print(f"{time.monotonic():.6f} {text}", flush=True)


class Console:
    def __init__(self, robot: VirtualRobot, window: Window | None) -> None:
        self._robot, self._window = robot, window
        self._lines: deque[str] = deque()
        self._resume_at = self._show_at = 0.0
        self._running = True
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        # Not sys.stdin, whose lock would be held while the interpreter shuts down.
        with (
            suppress(OSError),
            open(0, encoding="utf-8-sig", errors="replace", closefd=False) as lines,
        ):
            for line in lines:
                self._lines.append(line)

    def run(self) -> None:
        robot, deadline = self._robot, time.monotonic()
        while self._running:
            while self._lines and robot.time >= self._resume_at:
                self._take(self._lines.popleft().partition("#")[0].strip())
            robot.step()
            if self._window and robot.time >= self._show_at:
                self._show(self._window)
            deadline = max(deadline + robot.dt, time.monotonic() - _MAX_LAG_S)
            time.sleep(max(deadline - time.monotonic(), 0))

    def _show(self, window: Window) -> None:
        from rlrun.interfaces.viewer.process import RenderFrame

        robot, simulator = self._robot, self._robot.simulator
        self._show_at = robot.time + _SHOW_EVERY_S
        caption = " | ".join([f"commands: {robot.commands}", *sorted(robot.faults)])
        window.show(RenderFrame(simulator.data.qpos.copy(), simulator.gantry.pose, None, caption))
        for key in window.keys():  # noqa: SIM118
            self._take(_KEYS.get(key, ""))
        self._running &= not window.closed
        if window.error:
            _say(f"running without the window: {window.error}")
            self._window = None

    def _take(self, line: str) -> None:
        try:
            if line:
                _say(self._do(line.split()) or line)
        except ValueError:
            print(f"not understood: {line!r}\n{_LINES}", file=sys.stderr)

    def _do(self, words: list[str]) -> str | None:
        from rlrun.robots.unitree.remote import BUTTONS
        from rlrun.sim_bridge.faults import FAULTS

        robot, simulator = self._robot, self._robot.simulator
        match words:
            case ["press", chord, *seconds] if set(chord.split("+")) <= set(BUTTONS):
                (duration,) = _numbers(seconds) or [_PRESS_S]
                robot.pressed |= dict.fromkeys(chord.split("+"), robot.time + duration)
            case ["sticks", *values]:
                forward, left, turn_left = (min(max(x, -1.0), 1.0) for x in _numbers(values))
                robot.sticks = -left, -turn_left, 0.0, forward
            case ["fault", name] if name in FAULTS:
                robot.faults.add(name)
            case ["fault", *_]:
                return "the faults are:" + "".join(f"\n  {k:10} {v}" for k, v in FAULTS.items())
            case ["clear"]:
                robot.faults.clear()
            case ["gantry", "auto" | "hold" | "off" as mode]:
                robot.gantry_mode = mode
            case ["gantry", "up" | "down" as way]:
                simulator.gantry.raise_by(1 if way == "up" else -1)
            case ["push", vx, vy]:
                simulator.push(*_numbers([vx, vy]))
            case ["where"]:
                held = "in the gantry" if simulator.gantry.carrying else "free"
                return "pelvis at {:.2f} {:.2f} {:.2f}, ".format(*simulator.root_pos) + held
            case ["wait", seconds]:
                self._resume_at = robot.time + _numbers([seconds])[0]
            case ["quit"]:
                self._running = False
            case _:
                raise ValueError
        return None


def _numbers(words: list[str]) -> list[float]:
    numbers = [float(word) for word in words]
    if not math.isfinite(sum(numbers)):
        raise ValueError
    return numbers
