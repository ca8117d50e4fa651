"""What the terminal shows of a training run."""

from __future__ import annotations

import shutil
import sys
import time
from pathlib import Path

from rlrun.exports.resolve import Export
from rlrun.reports.summary import NOT_PROOF
from rlrun.training.checks import Check, Margins
from rlrun.training.trainer import Progress


class Display:
    """A line for each check and, on a terminal, a status line under them."""

    def __init__(self, spec: Export, margins: Margins, deadline: float) -> None:
        self._spec = spec
        self._margins = margins
        self._deadline = deadline
        self._live = bool(sys.stdout and sys.stdout.isatty())

    def begin(self, progress: Progress) -> None:
        """Say what is trained, and until when."""
        spec = self._spec
        what = f"{spec.duration:.1f} s of motion" if spec.motion else "a walker"
        verb = (
            f"Resuming, after {progress.samples / 1e6:.1f} M samples,"
            if progress.samples
            else "Training"
        )
        given = [name for name, size in vars(self._margins).items() if size]
        *others, last = map(self._margins.describe, given)
        print(f"{verb} {what} for {spec.robot.name}.")
        print(f"It stops once it passes the verdict, and survives {', '.join(others)} and {last}.")

    def show(self, progress: Progress, checked: bool) -> None:
        """After an iteration or a check."""
        if self._live:
            print("\r\x1b[K", end="")
        so_far = f"{_clock(progress.wall_s):>6} {progress.samples / 1e6:5.1f} M"
        if checked and progress.latest:
            error = progress.latest.error
            unit = "rad" if self._spec.motion else "m/s"
            measured = "" if error is None else f", error {error:.3f} {unit}"
            if progress.too_loose(progress.latest):
                measured += ", which is too far over the original's"
            print(f"{so_far}  {_state(progress.latest, self._margins)}{measured}", flush=True)
        elif self._live:
            left = f"at most {_clock(self._deadline - time.monotonic())} left"
            falls = f"{progress.figures['Train/falls_per_second']:.2f} falls/s"
            difficulty = f"{progress.figures['Curriculum/difficulty']:.0%} difficulty"
            line = f"{so_far}  {left}, {falls} at {difficulty}{_hardest(progress, ', hardest at')}"
            print(line[: shutil.get_terminal_size().columns - 1], end="", flush=True)


def conclusion(progress: Progress, margins: Margins, folder: Path, tracks: bool) -> str:
    """What the folder now holds, and what to do next."""
    best = progress.best
    assert best
    kept = "the original" if progress.holds_original else "the best policy"
    lines = [f"{folder} holds {kept}, which {_state(best, margins)}."]
    if not best.finished and (hard := _hardest(progress, "In training it falls most at")):
        lines.append(f"{hard} of the motion, which includes its lead-in.")
    if progress.hopeless:
        millions = (progress.samples - progress.best_at) / 1e6
        advice = " Cut or slow the part where it fails, with `rlrun motion convert`." * tracks
        lines.append(f"It has got no further in {millions:.0f} M samples.{advice}")
    elif not best.finished:
        lines.append("The time is up. The same command goes on from here.")
    return "\n".join([*lines, NOT_PROOF] if best.passed else lines)


def _state(check: Check, margins: Margins) -> str:
    if check.problem:
        return f"fails ({check.problem})"
    if check.missed:
        return f"passes, but falls with {' or '.join(map(margins.describe, check.missed))}"
    return "passes, with its margins"


def _hardest(progress: Progress, words: str) -> str:
    moments = ", ".join(f"{moment:.1f}" for moment in progress.hard_moments)
    return f"{words} {moments} s" if moments else ""


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(max(round(seconds), 0), 60))
