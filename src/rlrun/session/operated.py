"""A run for a person at a terminal, perhaps with a script. It takes terminal and signals."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from rlrun.files import MEGABYTE, read_file
from rlrun.fsm.skills import Skills
from rlrun.interfaces.keys import bindings
from rlrun.interfaces.script import Line, Script, demo, parse_script
from rlrun.interfaces.terminal import Keyboard, TerminalScreen
from rlrun.runtime.operator_io import OperatorIO
from rlrun.session.backends import Outcome, Real, Sim
from rlrun.session.config import RunConfig
from rlrun.session.interfaces import add_gamepads


def operate(config: RunConfig, skills: Skills, script: Path | None, play_demo: bool) -> Outcome:
    """Until the script or the operator ends the run."""
    lines = demo(skills) if play_demo else None
    if script:
        lines = parse_script(read_file(script, MEGABYTE).text(), script, skills, config.hardware)
    if isinstance(config.backend, Real):
        return _on_hardware(config, config.backend, lines)
    return _in_simulation(config, config.backend, skills, lines)


def _on_hardware(config: RunConfig, real: Real, lines: list[Line] | None) -> Outcome:
    from rlrun.session.real import HardwareRun

    def say(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    with closing(HardwareRun(config, real, TerminalScreen, say)) as run:
        _add_keyboard(run.io, hardware=True)
        run.take_control()
        return _play(run.io, lines, True, run.serve, run.outcome)


def _in_simulation(
    config: RunConfig, sim: Sim, skills: Skills, lines: list[Line] | None
) -> Outcome:
    from rlrun.session.simulated import Simulation

    with ExitStack() as stack:
        simulation = stack.enter_context(closing(Simulation(config, sim, skills, TerminalScreen())))
        keyboard = _add_keyboard(simulation.io, hardware=False)
        add_gamepads(simulation.io)

        def finish(*_: object) -> None:
            simulation.running = False

        def suspend(*_: object) -> None:
            keyboard.close()  # its next poll opens it again
            os.kill(os.getpid(), signal.SIGSTOP)

        # End in order on any signal, so that the terminal is restored and the files are whole.
        for number in (
            signal.SIGINT,
            signal.SIGTERM,
            signal.SIGHUP,
            signal.SIGQUIT,
            signal.SIGTSTP,
        ):
            previous = signal.signal(number, suspend if number == signal.SIGTSTP else finish)
            stack.callback(signal.signal, number, previous)
        return _play(simulation.io, lines, False, simulation.run, simulation.outcome)


def _add_keyboard(io: OperatorIO, hardware: bool) -> Keyboard:
    keyboard = Keyboard(check_link=hardware)
    io.inputs.append(keyboard)
    rows = [("", "keyboard", "gamepad or remote"), *bindings(io.skills, hardware)]
    for row in [*rows, ("quit", "Ctrl-C", "")]:
        io.say("  {:20} {:20} {}".format(*row).rstrip())
    return keyboard


def _play(
    io: OperatorIO,
    lines: list[Line] | None,
    hardware: bool,
    run: Callable[[], None],
    outcome: Callable[[], Outcome],
) -> Outcome:
    script = None if lines is None else Script(lines, io, hardware)
    run()
    result = outcome()
    if script and script.failure and not result.fault:
        result = replace(result, fault=f"the script was given up: {script.failure}")
        io.say(str(result.fault))
    return result
