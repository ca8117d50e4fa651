"""The lines by which a person works the virtual robot, and the loop that keeps it to real time."""

from __future__ import annotations

import math
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from rlrun.errors import nearest
from rlrun.robots.robot import short_name
from rlrun.robots.unitree.remote import BUTTONS
from rlrun.runtime.pacing import Pacer
from rlrun.sim_bridge.virtual_faults import FAULTS
from rlrun.sim_bridge.virtual_robot import VirtualRobot

PRESS_S = 0.1
RESTART_S = 1.0
SHOW_EVERY_S = 0.02
MAX_LAG_S = 2.0  # a real robot does not wait for a computer, so lost time is made up
COAST_LAG_S = 0.01  # while it is further behind than this, it only moves


class Console:
    """Lines come from stdin, and from `show`, which is called 50 times a second."""

    def __init__(
        self, robot: VirtualRobot, say: Callable[[str], None], show: Callable[[], list[str]]
    ) -> None:
        self._robot = robot
        self._say = say
        self._show = show
        self._lines: deque[str] = deque()
        self._resume_at = 0.0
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
        """Until the line `quit`."""
        robot = self._robot
        pacer = Pacer(MAX_LAG_S)
        show_at = 0.0
        while self._running:
            if pacer.lag > COAST_LAG_S:
                robot.coast()
            else:
                while self._lines and robot.time >= self._resume_at:
                    self._take(self._lines.popleft())
                robot.step()
                if robot.time >= show_at:
                    show_at = robot.time + SHOW_EVERY_S
                    for line in self._show():
                        self._take(line)
            pacer.sleep(robot.dt)

    def _take(self, line: str) -> None:
        line = line.partition("#")[0].strip()
        try:
            if line:
                self._say(self._do(line.split()) or line)
        except (ValueError, OverflowError) as error:
            print(f"not understood: {line!r} ({error}); --help lists the lines", file=sys.stderr)

    def _do(self, words: list[str]) -> str | None:
        robot = self._robot
        simulator = self._robot.simulator
        match words:
            case ["press", chord, *seconds] if set(chord.split("+")) <= set(BUTTONS):
                robot.pressed |= dict.fromkeys(
                    chord.split("+"), robot.time + _one(seconds, PRESS_S)
                )
            case ["sticks", *values]:
                forward, left, turn_left = (min(max(x, -1.0), 1.0) for x in _numbers(values))
                robot.sticks = -left, -turn_left, 0.0, forward
            case ["fault", name] if name in FAULTS:
                robot.faults.add(name)
            case ["fault", *_]:
                return "the faults are:" + "".join(f"\n  {k:10} {v}" for k, v in FAULTS.items())
            case ["gap", seconds]:
                robot.silent_until = robot.time + _one([seconds])
            case ["flag", joint, bits, *seconds] if 0 <= int(bits, 0) < 2**32:
                robot.flags[self._joint(joint)] = int(bits, 0), robot.time + _one(seconds, math.inf)
            case ["battery", charge] if charge == "off" or 0 <= float(charge) <= 100:
                robot.battery = None if charge == "off" else float(charge)
            case ["restart", *seconds]:
                robot.restart(_one(seconds, RESTART_S))
            case ["clear"]:
                robot.faults.clear()
                robot.flags.clear()
            case ["gantry", "auto" | "hold" | "off" as mode]:
                robot.gantry.mode = mode
            case ["gantry", "up" | "down" as way]:
                simulator.gantry.raise_by(1 if way == "up" else -1)
            case ["push", vx, vy]:
                simulator.push(*_numbers([vx, vy]))
            case ["where"]:
                held = "in the gantry" if simulator.gantry.carrying else "free"
                return "pelvis at {:.2f} {:.2f} {:.2f}, ".format(*simulator.root_pos) + held
            case ["wait", seconds]:
                self._resume_at = robot.time + _one([seconds])
            case ["quit"]:
                self._running = False
            case _:
                raise ValueError("no such line, or a value out of range")
        return None

    def _joint(self, name: str) -> int:
        names = [short_name(each) for each in self._robot.simulator.scene.robot.joint_names]
        name = short_name(name)
        if name not in names:
            raise ValueError(f"did you mean {nearest(name, names)}?")
        return names.index(name)


def _numbers(words: list[str]) -> list[float]:
    numbers = [float(word) for word in words]
    if not math.isfinite(sum(numbers)):
        raise ValueError("a number that is not finite")
    return numbers


def _one(words: list[str], default: float = 0.0) -> float:
    (number,) = _numbers(words) or [default]
    return number
