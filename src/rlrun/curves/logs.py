"""Finding runs, and joining each one's event files into curves."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlrun.curves.events import EventFile
from rlrun.curves.tags import REWARD_TAGS, name_of
from rlrun.errors import InputError, bad_input
from rlrun.files import MEGABYTE, check_file
from rlrun.robots.state import Array

MAX_BYTES = 2048 * MEGABYTE  # of all event files together
MAX_FOLDERS = 10_000


class Curve(NamedTuple):
    """Values, which may be NaN, at rising iterations."""

    steps: Array
    values: Array


@dataclass(frozen=True)
class Log:
    """One run. Its name, its notes and its curves' names are safe to print."""

    name: str
    folder: Path
    curves: dict[str, Curve]  # by `tags.name_of`
    starts: list[int]  # the iterations at which the trainer was started
    notes: list[str]


def printable(text: object) -> str:
    """With control characters and undecodable bytes spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def find_runs(paths: Sequence[Path]) -> list[dict[Path, list[Path]]]:
    """For each path, the event files of each run in it that no earlier path led to."""
    seen: set[str] = set()
    found = []
    total = 0
    for path in paths:
        runs = defaultdict(list)
        for file in _event_files(path):
            if (real := os.path.realpath(file)) not in seen:  # wandb links to the run's own file
                seen.add(real)
                runs[file.parent if path.is_dir() else file].append(file)
                total += file.stat().st_size
        if total > MAX_BYTES:
            size = f"{total // MEGABYTE} MB of event files"
            expected = f"at most {MAX_BYTES // MEGABYTE} MB in all"
            raise _refusal(path, "size", size, expected, "name fewer runs, or single event files")
        found.append(dict(runs))
    return found


def _event_files(path: Path) -> list[Path]:
    if not path.exists():
        raise _refusal(path, "LOG_DIR", "no such folder", "a run's folder", "check the path")
    if not path.is_dir():
        return [path]
    files = []
    visited: set[str] = set()
    for folder, inner, names in os.walk(path, followlinks=True):
        visited.add(os.path.realpath(folder))
        inner[:] = sorted(n for n in inner if os.path.realpath(Path(folder, n)) not in visited)
        files += [Path(folder, name) for name in sorted(names) if "tfevents" in name]
        if len(visited) > MAX_FOLDERS:
            found = f"more than {MAX_FOLDERS} folders"
            raise _refusal(path, "size", found, "a folder of runs", "name one nearer to the runs")
    if not (files := [file for file in files if file.is_file()]):
        expected = "files named events.out.tfevents.*, in it or below it"
        fix = "name the folder that the trainer logged to, with TensorBoard as its logger"
        raise _refusal(path, "contents", "no event files", expected, fix)
    return files


def read_log(path: Path, files: Sequence[Path]) -> Log:
    """The run at `path`, which is its folder or its only file. Refuses one with no known curve."""
    read = sorted(map(EventFile, files), key=lambda file: file.began)
    notes = [printable(f"{file.path.name} {what}") for file in read for what in file.problems]
    parts = defaultdict(list)
    starts = []
    for file in read:
        known = {name: part for tag, part in file.scalars.items() if (name := name_of(tag))}
        for name, part in known.items():
            parts[printable(name)].append(part)
        if known:
            starts.append(min(steps[0] for steps, _ in known.values()))
    if not parts:
        check_file(files[0], MAX_BYTES)  # it knows an empty file and a Git LFS pointer
        tags = sorted({tag for file in read for tag in file.scalars})
        found = f"other tags, such as {', '.join(tags[:3])}" if tags else "no scalars"
        expected = f"the curves of a training run, such as {' or '.join(REWARD_TAGS)}"
        fix = "check the path; if the run has only just begun, wait for its first iterations"
        raise _refusal(path, "contents", "; ".join([found, *notes]), expected, fix)
    curves = {name: _join(each) for name, each in parts.items()}
    if len(starts) > 1:
        later = ", ".join(map(str, starts[1:]))
        notes.append(f"started again at iteration {later}; the later file counts from there on")
    if blank := [name for name, curve in curves.items() if not np.isfinite(curve.values).any()]:
        notes.append(f"no finite value was logged for {', '.join(blank)}")
    return Log(printable(path), files[0].parent, curves, starts, notes)


def _join(parts: Sequence[tuple[Sequence[int], Sequence[float]]]) -> Curve:
    """A run that goes back to a checkpoint abandons all that it logged from there on."""
    steps, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    earliest_to_come = np.minimum.accumulate(steps[::-1])[::-1]
    kept = np.append(steps[:-1] < earliest_to_come[1:], True)
    return Curve(steps[kept], values[kept])


def _refusal(path: Path, field: str, found: str, expected: str, fix: str) -> InputError:
    return bad_input(printable(path), field, found=printable(found), expected=expected, fix=fix)
