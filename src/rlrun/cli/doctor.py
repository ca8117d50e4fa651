"""`rlrun doctor`: is this computer fit to run the robot? It listens, and sends no command."""

from __future__ import annotations

import argparse
import platform
import time
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from importlib.metadata import version

from rlrun import __version__
from rlrun.cli.options import positive, whole
from rlrun.errors import InputError

Findings = Iterator[tuple[str, str]]  # ok, note or FAIL, and what was found with its remedy
_PACKAGES = ("numpy", "onnxruntime", "mujoco", "mcap")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--interface", metavar="IFACE", help="default: the one on 192.168.123.x")
    add("--domain", type=whole, default=0, metavar="N", help="of DDS (default 0)")
    add("--seconds", type=positive, default=2.0, help="to listen, and to time (default 2)")


def run(args: argparse.Namespace) -> int:
    failed = False
    for topic, findings in (
        ("installation", _installation()),
        ("display", _display()),
        ("gamepad", _gamepad()),
        ("DDS", _dds()),
        ("loop", _loop(args.seconds)),
        ("robot", _robot(args)),
    ):
        for mark, found in _caught(findings):
            print(f"{mark:5}{topic:13}" + found.replace("\n", "\n" + " " * 16), flush=True)
            failed |= mark == "FAIL"
    return int(failed)


def _caught(findings: Findings) -> Findings:
    try:
        yield from findings
    except InputError as error:
        yield "FAIL", str(error)
    except Exception as error:  # a broken library can raise anything
        yield "FAIL", f"{error!r}: install rlrun again, in a fresh virtual environment"


def _ms(seconds: float) -> str:
    return f"{round(seconds * 1e3, 2):g} ms"


def _installation() -> Findings:
    for package in _PACKAGES:
        import_module(package)
    versions = ", ".join(f"{package} {version(package)}" for package in _PACKAGES)
    yield "ok", f"rlrun {__version__}, Python {platform.python_version()}, {versions}"


def _display() -> Findings:
    from rlrun.interfaces.viewer.window import has_display

    if has_display():
        yield "ok", "there is one for the simulator's window"
    else:
        yield "note", "none: use --viewer web, --video or --headless"


def _gamepad() -> Findings:
    from rlrun.interfaces.gamepad import Gamepads

    found: list[str] = []
    with closing(Gamepads(found.append)) as pads:
        mark = "ok" if pads.can_stop else "note"
        yield mark, "; ".join(found) or "none: plug one in, or use the keyboard or the remote"


def _dds() -> Findings:
    from rlrun.robots.unitree.dds import check_types

    check_types()
    yield "ok", f"cyclonedds {version('cyclonedds')}, with the type ids of Unitree's SDK"


def _loop(seconds: float) -> Findings:
    """The bundled walk on a robot that stands still, paced like the real loop."""
    import numpy as np

    from rlrun.exports.formats import read_export
    from rlrun.exports.resolve import build_spec
    from rlrun.fsm.events import Event
    from rlrun.fsm.skills import Skills
    from rlrun.robots.robot import load_robot
    from rlrun.robots.state import RobotState
    from rlrun.runtime.controller import Controller
    from rlrun.runtime.hardware import realtime

    robot = load_robot("g1_29")
    controller = Controller(Skills(robot, build_spec(read_export(robot.starter("walk"))), []))
    state = RobotState(robot.default_dof_pos, np.zeros(robot.joints), np.eye(4)[0], np.zeros(3))
    controller.tick(state, Event.GET_UP)
    while not (controller.machine.skill or controller.fault):
        controller.tick(state, Event.LOCOMOTION)
    if not realtime.lock_memory():
        yield "note", realtime.NO_LOCK
    if not realtime.raise_priority(realtime.LOOP_PRIORITY):
        yield "note", realtime.NO_PRIORITY
    work, lateness, deadline = list[float](), [], time.monotonic()
    while len(work) * robot.dt < seconds:
        deadline = max(deadline + robot.dt, time.monotonic())
        time.sleep(max(deadline - time.monotonic(), 0))
        woke = time.monotonic()
        controller.tick(state)
        work.append(time.monotonic() - woke)
        lateness.append(woke - deadline)
    realtime.raise_priority(0)
    found = f"a tick takes up to {_ms(max(work))}, and starts up to {_ms(max(lateness))} late"
    worst = max(np.add(work, lateness))
    if controller.fault:
        yield "FAIL", f"{controller.fault}: install rlrun again"
    elif worst < robot.dt:
        yield "ok", found
    else:
        mark = "note" if worst < 4 * robot.dt else "FAIL"
        yield mark, f"{found}: close other programs, and choose the `performance` CPU governor"


def _robot(args: argparse.Namespace) -> Findings:
    from rlrun.robots.robot import all_joints
    from rlrun.robots.unitree.network import find_network

    network = find_network(args.interface, args.domain)
    from rlrun.robots.unitree.dds import Bus
    from rlrun.robots.unitree.probe import LinkProbe
    from rlrun.robots.unitree.variants import SIMULATOR, VARIANTS, describe
    from rlrun.runtime.guards import HOT, WARM
    from rlrun.runtime.hardware.loop import STATE_TIMEOUT_S
    from rlrun.runtime.hardware.realtime import LOOP_PRIORITY, raise_all_threads

    listener = LinkProbe(Bus(network))
    raise_all_threads(LOOP_PRIORITY)  # to meet the gaps that the loop would
    heard = listener.survey(args.seconds)
    raise_all_threads(0)
    found = f"{describe(heard.mode_machine)} on {network}"
    if heard.mode_machine in VARIANTS or (heard.mode_machine == SIMULATOR and network.loopback):
        yield "ok", found
    else:
        yield "FAIL", f"{found}: check --interface and --domain"
    found = f"{heard.rate:.0f} Hz, {heard.loss:.1%} lost, longest gap {_ms(heard.longest_gap)}"
    if heard.longest_gap < STATE_TIMEOUT_S / 2:
        yield "ok", found
    else:
        remedy = "use a cable, not Wi-Fi; or raise --state-timeout"
        yield "FAIL", f"{found}, and {_ms(STATE_TIMEOUT_S)} is a fault: {remedy}"
    names = all_joints()
    motors = heard.motors[: len(names)]
    heat = motors["temperature"]
    hottest = int((heat - WARM).max(1).argmax())
    found = "hottest motor {}: casing {} °C, winding {} °C".format(names[hottest], *heat[hottest])
    if (heat < WARM).all():
        yield "ok", found
    else:
        yield "note" if (heat < HOT).all() else "FAIL", f"{found}: let it cool"
    for name, flags in zip(names, motors["motorstate"], strict=True):
        if flags:
            yield "note", f"{name} reports error {flags:#x}: if it is fitted, restart the robot"
    yield ("ok", "the remote is on") if heard.remote else ("note", "no remote: switch it on")
    if heard.controllers:
        yield (
            "note",
            "commands are being sent: unless by the built-in controller, stop that program",
        )
