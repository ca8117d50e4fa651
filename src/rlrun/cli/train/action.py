"""Runs the training that the options ask for, and says how it goes."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path

import torch

from rlrun import outputs
from rlrun.cli.options import export_options
from rlrun.cli.train import setup
from rlrun.cli.train.display import Display, conclusion
from rlrun.cli.train.report import write_report_and_video
from rlrun.errors import bad_input
from rlrun.training import run_folder
from rlrun.training.learner import Peers
from rlrun.training.tracking import TRACKING
from rlrun.training.trainer import Resources, Trainer
from rlrun.training.walking import WALKING
from rlrun.validation.workers import Workers, cores

FORMAT_VERSION = 1  # of the JSON


def train(args: argparse.Namespace) -> int:
    """The exit status: 0 if the export that it leaves passes the verdict."""
    deadline = time.monotonic() + 60 * args.minutes
    margins = setup.choose_margins(args)
    device = _checked_device(args.device)
    threads = args.jobs or max(cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    with _peers() as peers, ExitStack() as stack:
        if peers.rank:
            stack.enter_context(redirect_stdout(None))
        elif args.json:
            _check_json(args.json, args.out)
        overrides = export_options(args)
        of_export = {
            key: value for key, value in overrides.items() if not setup.is_of_training(key)
        }
        job = setup.choose_job(args, of_export)
        saved = peers.from_first(None if peers.rank else run_folder.read_checkpoint(job))
        job = run_folder.resumed(job, saved) if saved else job
        spec = job.trained()
        task = setup.choose_task(TRACKING if spec.motion else WALKING, job, margins, overrides)
        settings = setup.choose_settings(args, overrides)
        if not peers.rank:
            stack.enter_context(run_folder.locked(job.folder))
        resources = Resources(threads, device, peers)
        trainer = Trainer(job, spec, task, settings, margins, args.seed, resources, saved)
        display = Display(spec, margins, deadline)
        display.begin(trainer.progress)
        samples_before = trainer.progress.samples
        try:
            trainer.run(deadline, display.show)
        except (KeyboardInterrupt, OSError, SystemExit):
            print("\nStopped. The same command resumes.", file=sys.stderr)
            raise
    if peers.rank:
        return 0

    progress = trainer.progress
    assert progress.best
    outcome = {
        "format_version": FORMAT_VERSION,
        "passed": progress.best.passed,
        "margins_met": progress.best.finished,
        "margins": asdict(margins),
    }
    outputs.write_json(args.json, outcome | asdict(progress))
    print(conclusion(progress, margins, args.out, bool(spec.motion)))
    if progress.best.finished and progress.samples == samples_before:
        print("It had them already, so nothing was trained. Raise --delay, --push or --payload.")
    if not args.no_report:
        write_report_and_video(job.judged(trainer.network)[0], args.out, Workers(threads))
    return int(not progress.best.passed)


def _check_json(path: Path, folder: Path) -> None:
    """It may go into the run's folder, which need not exist yet."""
    inside = path.absolute().parent == folder.absolute()
    if inside:
        outputs.check_ending(path, [".json"])
    if folder.exists() or not inside:
        outputs.check_replaceable(path, "--json", outputs.TRAINING_JSON)


def _checked_device(name: str) -> str:
    try:
        torch.ones(1, device=name).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        found = f"{name}: {str(error).splitlines()[0]:.120}"
        expected = "cpu, or a cuda or mps device that torch can use"
        raise bad_input(
            "rlrun", "--device", found=found, expected=expected, fix="drop it"
        ) from None
    return f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name


@contextmanager
def _peers() -> Iterator[Peers]:
    """Joins the other processes, if torchrun started any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Peers()
        return
    if os.environ.get("LOCAL_WORLD_SIZE") == os.environ["WORLD_SIZE"]:  # all on this computer
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torch.distributed.init_process_group("gloo")
    try:
        yield Peers(torch.distributed.get_rank(), torch.distributed.get_world_size())
    finally:
        torch.distributed.destroy_process_group()
