"""What a run needs in simulation and on hardware alike, loaded before anything moves."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from rlrun.cli.interfaces import attach
from rlrun.cli.options import check_new, check_writable, tell_notes
from rlrun.cli.table import load_skills
from rlrun.files import MEGABYTE, read_file
from rlrun.fsm.skills import Skills
from rlrun.interfaces.keys import bindings
from rlrun.interfaces.script import Line, Script, demo, parse_script
from rlrun.interfaces.terminal import Keyboard
from rlrun.runtime.operator_io import OperatorIO


@dataclass
class Outcome:
    """A run's JSON."""

    states: list[str]
    fault: str | None
    sim_time_s: float  # ticks times their period, on hardware too
    loop_wall_s: float


@dataclass
class Setup:
    args: argparse.Namespace
    skills: Skills
    lines: list[Line] | None
    recording: Path | None
    script: Script | None = None

    @contextmanager
    def io(self) -> Iterator[OperatorIO]:
        """Open the terminal and every other input and display. The terminal is restored on exit."""
        with closing(OperatorIO(self.skills)) as io:
            if self.recording:
                from rlrun.recording.writer import Recorder

                about = {
                    "hardware": self.args.real,
                    "validation_skipped": self.args.skip_validation,
                }
                io.recorders.append(Recorder(self.recording, self.skills, about))
                io.say(f"recording to {self.recording}")
            io.inputs.append(Keyboard())
            for row in [
                ("", "keyboard", "gamepad or remote"),
                *bindings(self.skills, self.args.real),
            ]:
                io.say("  {:20} {:20} {}".format(*row).rstrip())
            attach(self.args, self.skills, io)
            yield io

    def start_script(self, io: OperatorIO) -> None:
        """Begin --demo or --script, if either was given. Call it once the loop is in control."""
        if self.lines is not None:
            self.script = Script(self.lines, io, self.args.real)
            io.inputs.insert(0, self.script)

    def outcome(
        self, io: OperatorIO, ticks: int, wall_s: float, fault: str | None = None
    ) -> Outcome:
        fault = io.first_fault or fault
        if not fault and self.script and self.script.failure:
            fault = f"the script was given up: {self.script.failure}"
            io.say(fault)
        return Outcome(io.states, fault, round(ticks * self.skills.robot.dt, 6), wall_s)


def prepare(args: argparse.Namespace) -> Setup:
    check_new(args.record, "--record")
    check_writable(args.json, "--json", args.record, args.script, args.skills)
    skills = load_skills(args)
    for skill in skills.all:
        tell_notes(skill.name, skill.spec.draft.notes)
        if absent := [name for name in skill.spec.joints if name not in skills.robot.joint_names]:
            note = f"{len(absent)} of its joints are not on {args.robot}"
            tell_notes(
                skill.name, [f"{note}. `rlrun validate --robot {args.robot}` tells if it copes"]
            )
    lines = demo(skills) if args.demo else None
    if args.script:
        lines = parse_script(
            read_file(args.script, MEGABYTE).text(), args.script, skills, args.real
        )
    return Setup(
        args, skills, lines, args.record or (_new_recording(args.robot) if args.real else None)
    )


def _new_recording(robot: str) -> Path:
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "rlrun/runs"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{robot}_{os.getpid()}.mcap"
