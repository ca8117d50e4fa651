"""From paths to the judgement of every run in them, and its JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rlrun.curves import seeds
from rlrun.curves.logs import find_runs, printable, read_log
from rlrun.curves.verdict import Judgement, judge
from rlrun.errors import InputError

FORMAT_VERSION = 1


class Review:
    """Every run under some paths, judged and compared. Each path must hold one that is readable."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.runs: list[Judgement] = []
        self.skipped: list[str] = []
        for found in find_runs(paths):
            errors = []
            for path, files in found.items():
                try:
                    self.runs.append(judge(read_log(path, files)))
                except InputError as error:  # a folder of runs has some that died at once
                    errors.append(error)
                    self.skipped.append(printable(path))
            if errors and len(errors) == len(found):
                raise errors[0]
        self.comparisons = list(seeds.compare(self.runs))
        self.best = seeds.best_run(self.runs)

    def as_json(self) -> dict[str, Any]:
        """Plain values, as docs/curves.md describes them."""
        findings: list[dict[str, Any]] = [
            asdict(found) | {"run": run.name} for run in self.runs for found in run.findings
        ]
        findings += [asdict(found) | {"run": None} for found in self.comparisons]
        return {
            "format_version": FORMAT_VERSION,
            "findings": findings,
            "best_iteration": self.best.best_iteration if self.best else None,
            "best_run": self.best.name if self.best else None,
            "runs": [_run_json(run) for run in self.runs],
            "skipped": self.skipped,
        }


def _run_json(run: Judgement) -> dict[str, Any]:
    return {
        "name": run.name,
        "verdict": run.verdict,
        "iterations": run.iterations,
        "best_iteration": run.best_iteration,
        "best_reward": run.best_reward,
        "checkpoint": run.checkpoint,
        "final": {name: trend.final for name, trend in run.trends.all.items()},
        "notes": run.notes,
    }
