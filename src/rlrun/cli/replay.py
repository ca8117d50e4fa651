"""`rlrun replay RUN.mcap`: compare a recorded run with the tick, and show or export it."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun import outputs
from rlrun.cli.options import add_export_options, add_fps, check_video, export_options
from rlrun.errors import bad_input

if TYPE_CHECKING:
    from rlrun.fsm.skills import Skills
    from rlrun.recording.reader import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN.mcap")
    add("--locomotion", type=Path, metavar="PATH", help="in place of the recorded one")
    add(
        "--skill", type=Path, action="append", default=[], metavar="PATH", help="likewise, in order"
    )
    add_fps(parser)
    add_export_options(parser, "; write NAME:KEY=VALUE for a recorded policy")
    add("--csv", type=Path, metavar="FILE", help="write a row for every tick")
    add("--report", type=Path, metavar="FILE.html", help="write plots and an animation")
    add("--video", type=Path, metavar="FILE", help="write an .mp4 or .gif")
    add("--view", action="store_true", help="play it in a window")


def run(args: argparse.Namespace) -> int:
    from rlrun.policy.comparison import TOLERANCE
    from rlrun.recording.reader import Recording
    from rlrun.recording.replay import Replay

    outputs.check_distinct({"--csv": args.csv, "--video": args.video, "--report": args.report})
    outputs.check_new(args.csv, "--csv")
    check_video(args.video)
    outputs.check_replaceable(args.report, "--report", outputs.REPORT)
    recording = Recording(args.run)
    with tempfile.TemporaryDirectory() as folder:
        recording.unpack_policies(Path(folder))
        skills = _skills(args, recording, Path(folder))
    replay = Replay(recording, skills)
    difference = replay.run()
    controller = replay.controller
    if not controller.ticks and not difference:
        raise bad_input(
            args.run, "contents", found="no ticks", expected="a run", fix="record it again"
        )
    print(recording.description)
    print(" → ".join(controller.machine.entered))
    if difference:
        print(f"differs at {difference}")
    else:
        if fault := controller.first_fault.text if controller.first_fault else replay.ending:
            print(f"fault: {fault}")
        if recording.cut_short:
            print("the recording was not closed: the run was killed, or the disk was full")
        seconds = controller.ticks * recording.robot.dt
        print(f"{controller.ticks} ticks ({seconds:.1f} s) agree within {TOLERANCE:g}")
    _export(args, recording, skills)
    if recording.damaged:
        found = f"damage after tick {controller.ticks}"
        fix = "copy it again; the rest was not compared"
        raise bad_input(args.run, "contents", found=found, expected="a whole file", fix=fix)
    return 1 if difference else 0


def _skills(args: argparse.Namespace, recording: Recording, folder: Path) -> Skills:
    from rlrun.session.choices import ROLES, Choice
    from rlrun.session.policies import Policies

    choices = [Choice(folder / Path(name).name, name, named=False) for name in recording.policies]
    if len(args.skill) >= len(choices):
        found, expected = f"{len(args.skill)} skills", f"at most the recording's {len(choices) - 1}"
        raise bad_input(args.run, "--skill", found=found, expected=expected, fix="drop some")
    for place, path in enumerate((args.locomotion, *args.skill)):
        if path:
            choices[place] = Choice(path, choices[place].name)
    choices += [
        Choice(folder / role, name, named=False, role=role)
        for name, role in ROLES.items()
        if role in recording.roles
    ]
    return Policies(recording.robot, choices, export_options(args), args.fps).skills()


def _export(args: argparse.Namespace, recording: Recording, skills: Skills) -> None:
    if args.csv:
        recording.write_csv(args.csv)
    if args.report:
        from rlrun.reports.run import write_run_report

        write_run_report(recording, skills, args.report)
    if args.video or args.view:
        _show(args, recording)
    for path in filter(None, (args.csv, args.report, args.video)):
        print(f"wrote {path}")


def _show(args: argparse.Namespace, recording: Recording) -> None:
    import numpy as np

    from rlrun.interfaces.viewer.player import VIDEO_FPS, play, write_video
    from rlrun.interfaces.viewer.process import RenderFrame
    from rlrun.sim_bridge.scene import load_scene

    scene = load_scene(recording.robot)
    every = round(1 / VIDEO_FPS / recording.robot.dt)
    qpos = []
    captions = []
    for batch in recording.batches():
        ticks = batch.ticks[::every]
        qpos.append(recording.poses(ticks))
        captions += [f"{tick['time']:.2f} s  {recording.states[tick['state']]}" for tick in ticks]
    poses = np.concatenate(qpos)

    def pose(frame: int) -> RenderFrame:
        return RenderFrame(scene.qpos(*np.split(poses[frame], [3, 7])), caption=captions[frame])

    if args.video:
        write_video(scene, pose, len(poses), args.video)
    if args.view:
        play(scene, pose, len(poses), VIDEO_FPS)
