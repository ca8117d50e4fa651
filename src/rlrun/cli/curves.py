"""`rlrun curves LOG_DIR...`: say from its logs whether training goes well."""

from __future__ import annotations

import argparse
import shutil
import textwrap
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun import outputs
from rlrun.errors import bad_input

if TYPE_CHECKING:
    from rlrun.curves.findings import Finding
    from rlrun.curves.review import Review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "logs",
        type=Path,
        nargs="+",
        metavar="LOG_DIR",
        help="a run's folder, a folder of runs, or a TensorBoard event file",
    )
    add("--json", type=Path, metavar="FILE", help="write the findings and the best iteration")
    add("--report", type=Path, metavar="FILE.html", help="write the findings with plots")


def run(args: argparse.Namespace) -> int:
    if not find_spec("tensorboard"):
        raise bad_input(
            "curves",
            "tensorboard",
            found="not installed",
            expected="the library that decodes event files",
            fix="pip install tensorboard",
        )
    from rlrun.curves.review import Review

    outputs.check_distinct({"--json": args.json, "--report": args.report})
    outputs.check_replaceable(args.json, "--json", outputs.CURVES_JSON)
    outputs.check_replaceable(args.report, "--report", outputs.REPORT)
    review = Review(args.logs)
    _print(review)
    outputs.write_json(args.json, review.as_json())
    if args.report:
        from rlrun.reports.curves import write_curves_report

        write_curves_report(review, args.report)
    for path in filter(None, (args.json, args.report)):
        print(f"wrote {path}")
    return 0


def _print(review: Review) -> None:
    for place, run in enumerate(review.runs):
        if place:
            print()
        print(run.headline)
        _print_findings(run.findings)
        if run.best:
            _wrapped(f"best: {run.best}")
        for note in run.notes:
            _wrapped(f"note: {note}")
    if review.comparisons:
        print("\nCOMPARISON")
        _print_findings(review.comparisons)
        if review.best:
            _wrapped(f"best: {review.best.name}, {review.best.best}")
    for name in review.skipped:
        print(f"skipped {name}: no readable curves; name it alone to see why")


def _print_findings(findings: Sequence[Finding]) -> None:
    for found in findings:
        _wrapped(f"{found.kind}: {found.text}")
        if found.remedy:
            _wrapped(f"next: {found.remedy}", "    ")


def _wrapped(text: str, indent: str = "  ") -> None:
    wrapper = textwrap.TextWrapper(
        min(shutil.get_terminal_size((100, 0)).columns, 100),
        initial_indent=indent,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    print(wrapper.fill(text))
