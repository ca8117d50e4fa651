"""Checks of this computer and of the robot. Libraries are imported late: they may be broken."""

from __future__ import annotations

import platform
import time
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from rlrun import __version__
from rlrun.errors import InputError
from rlrun.robots import g1

if TYPE_CHECKING:
    from rlrun.robots.unitree.network import Network
    from rlrun.robots.unitree.probe import LinkStats

OK, NOTE, FAIL = "ok", "note", "FAIL"
Findings = Iterator[tuple[str, str]]  # one of those, and what was found with its remedy
_LONG_S = 0.1  # a pause that the robot feels
_PACKAGES = ("numpy", "onnxruntime", "mujoco", "mcap")


def diagnose(interface: str | None, domain: int, seconds: float) -> Iterator[tuple[str, str, str]]:
    """Topic, mark and finding. It times the tick and listens, each for `seconds`."""
    for topic, findings in (
        ("installation", _installation()),
        ("display", _display()),
        ("gamepad", _gamepad()),
        ("DDS", _dds()),
        ("loop", _loop(seconds)),
        ("robot", _robot(interface, domain, seconds)),
    ):
        for mark, found in _caught(findings):
            yield topic, mark, found


def _caught(findings: Findings) -> Findings:
    try:
        yield from findings
    except InputError as error:
        yield FAIL, str(error)
    except Exception as error:  # a broken library can raise anything
        yield FAIL, f"{error!r}: install rlrun again, in a fresh virtual environment"


def _ms(seconds: float) -> str:
    return f"{round(seconds * 1e3, 2):g} ms"


def _installation() -> Findings:
    for package in _PACKAGES:
        import_module(package)
    versions = ", ".join(f"{package} {version(package)}" for package in _PACKAGES)
    yield OK, f"rlrun {__version__}, Python {platform.python_version()}, {versions}"


def _display() -> Findings:
    from rlrun.interfaces.viewer.window import has_display

    if has_display():
        yield OK, "there is one for the simulator's window"
    else:
        yield NOTE, "none: use --viewer web, --video or --headless"


def _gamepad() -> Findings:
    from rlrun.interfaces.gamepad import Gamepads

    found: list[str] = []
    with closing(Gamepads(found.append)) as pads:
        mark = OK if pads.can_stop else NOTE
        yield mark, "; ".join(found) or "none: plug one in, or use the keyboard or the remote"


def _dds() -> Findings:
    from rlrun.robots.unitree.dds import check_types

    check_types()
    yield OK, f"cyclonedds {version('cyclonedds')}, with the type ids of Unitree's SDK"


def _loop(seconds: float) -> Findings:
    """The bundled walk in simulation, paced like the real loop. Only the tick is timed."""
    from rlrun.exports.loading import load_spec
    from rlrun.fsm.skills import Skills
    from rlrun.robots.robot import load_robot
    from rlrun.runtime.controller import Controller, TickInput
    from rlrun.runtime.hardware import realtime
    from rlrun.runtime.pacing import Pacer
    from rlrun.sim_bridge.lockstep import Lockstep
    from rlrun.sim_bridge.scene import load_scene
    from rlrun.sim_bridge.simulator import Simulator

    robot = load_robot(g1.FULL)
    controller = Controller(Skills(robot, load_spec(robot.starter("walk")), []))
    simulator = Simulator(load_scene(robot))
    simulator.reset(robot.default_dof_pos, clearance=0.005)
    controller.machine.start(controller.skills.locomotion, simulator.read())
    lockstep = Lockstep(simulator, controller)
    if not realtime.lock_memory():
        yield NOTE, realtime.NO_LOCK
    if not realtime.raise_priority(realtime.LOOP_PRIORITY):
        yield NOTE, realtime.NO_PRIORITY
    pacer = Pacer(robot.dt)
    longest = latest = 0.0
    for _ in range(max(round(seconds / robot.dt), 1)):
        pacer.sleep(robot.dt)
        latest = max(latest, pacer.lag)
        woke = time.monotonic()
        lockstep.tick(TickInput())
        longest = max(longest, time.monotonic() - woke)
        simulator.advance()
    realtime.raise_priority(0)
    found = f"a tick takes up to {_ms(longest)}, and starts up to {_ms(latest)} late"
    if controller.fault:
        yield FAIL, f"{controller.fault.text}: install rlrun again"
    elif longest + latest < robot.dt:
        yield OK, found
    else:
        mark = NOTE if longest + latest < _LONG_S else FAIL
        yield mark, f"{found}: close other programs, and choose the `performance` CPU governor"


def _robot(interface: str | None, domain: int, seconds: float) -> Findings:
    from rlrun.robots.unitree.network import find_network

    network = find_network(interface, domain)
    from rlrun.robots.unitree.dds import Bus
    from rlrun.robots.unitree.probe import LinkProbe
    from rlrun.runtime.hardware.realtime import LOOP_PRIORITY, raise_all_threads

    probe = LinkProbe(Bus(network))
    raise_all_threads(LOOP_PRIORITY)  # to meet the gaps that the loop would
    try:
        heard = probe.listen(seconds)
    finally:
        raise_all_threads(0)
    yield from _link(heard, network)
    yield from _health(heard)
    yield (OK, "the remote is on") if heard.remote else (NOTE, "no remote: switch it on")
    if heard.controllers:
        yield NOTE, "commands are being sent: unless by the built-in controller, stop that program"


def _link(heard: LinkStats, network: Network) -> Findings:
    from rlrun.robots.unitree.link import STATE_TIMEOUT_S, WARN_S
    from rlrun.robots.unitree.variants import SIMULATOR, VARIANTS, describe

    found = f"{describe(heard.mode_machine)} on {network}"
    if heard.mode_machine in VARIANTS or (heard.mode_machine == SIMULATOR and network.loopback):
        yield OK, found
    else:
        vouch = f"vouch for it with `rlrun --real --mode-machine {heard.mode_machine}`"
        yield FAIL, f"{found}: if its motors are in the usual slots, {vouch}"
    found = f"{heard.rate:.0f} Hz, {heard.loss:.1%} lost, longest gap {_ms(heard.longest_gap)}"
    if heard.longest_gap < WARN_S:
        yield OK, found
    else:
        mark = NOTE if heard.longest_gap < STATE_TIMEOUT_S else FAIL
        limits = f"{_ms(WARN_S)} is a warning, and {_ms(STATE_TIMEOUT_S)} a fault"
        yield mark, f"{found}; {limits}: use a cable, not Wi-Fi, and close other programs"


def _health(heard: LinkStats) -> Findings:
    from rlrun.robots.robot import load_robot
    from rlrun.robots.unitree.variants import VARIANTS

    variant = VARIANTS.get(heard.mode_machine)
    reduced = variant is not None and variant.robot == g1.REDUCED
    robot = load_robot(g1.REDUCED if reduced else g1.FULL)
    heat = heard.state(robot).temperature
    assert heat is not None
    hottest = int((heat - g1.WARM).max(1).argmax())
    casing, winding = heat[hottest]
    found = f"hottest motor {robot.joint_names[hottest]}: casing {casing} °C, winding {winding} °C"
    if (heat < g1.WARM).all():
        yield OK, found
    else:
        yield FAIL if (heat > g1.HOT).any() else NOTE, f"{found}: let it cool"
    for error in heard.motor_errors(robot):
        yield FAIL, f"{error}: restart the robot; if the error stays, have that motor checked"
    if heard.battery is None:
        yield NOTE, "it publishes no battery state, so rlrun cannot warn of a flat one"
    elif heard.battery < g1.LOW_BATTERY:
        yield (
            FAIL,
            f"battery {heard.battery:.0f}%: change it; under {g1.LOW_BATTERY}% no skill starts",
        )
    else:
        yield OK, f"battery {heard.battery:.0f}%"
