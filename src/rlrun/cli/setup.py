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
from rlrun.files import MEGABYTE, read_text
from rlrun.fsm.skills import Skills
from rlrun.runtime.desk import Desk
from rlrun.runtime.keys import bindings
from rlrun.runtime.script import Line, Script, demo, parse_script
from rlrun.runtime.terminal import Keyboard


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
    def desk(self) -> Iterator[Desk]:
        """Open the terminal and every other input and display. The terminal is restored on exit."""
        with closing(Desk(self.skills)) as desk:
            if self.recording:
                from rlrun.runtime.recorder import Recorder

                about = {
                    "hardware": self.args.real,
                    "validation_skipped": self.args.skip_validation,
                }
                desk.recorders.append(Recorder(self.recording, self.skills, about))
                desk.say(f"recording to {self.recording}")
            desk.inputs.append(Keyboard())
            for row in [
                ("", "keyboard", "gamepad or remote"),
                *bindings(self.skills, self.args.real),
            ]:
                desk.say("  {:20} {:20} {}".format(*row).rstrip())
            attach(self.args, self.skills, desk)
            yield desk

    def start_script(self, desk: Desk) -> None:
        """Begin --demo or --script, if either was given. Call it once the loop is in control."""
        if self.lines is not None:
            self.script = Script(self.lines, desk, self.args.real)
            desk.inputs.insert(0, self.script)

    def outcome(self, desk: Desk, ticks: int, wall_s: float, fault: str | None = None) -> Outcome:
        fault = desk.first_fault or fault
        if not fault and self.script and self.script.failure:
            fault = f"the script was given up: {self.script.failure}"
            desk.say(fault)
        return Outcome(desk.states, fault, round(ticks * self.skills.robot.dt, 6), wall_s)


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
        lines = parse_script(read_text(args.script, MEGABYTE), args.script, skills, args.real)
    return Setup(
        args, skills, lines, args.record or (_new_recording(args.robot) if args.real else None)
    )


def _new_recording(robot: str) -> Path:
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "rlrun/runs"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{robot}_{os.getpid()}.mcap"
