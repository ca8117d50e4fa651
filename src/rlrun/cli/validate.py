"""`rlrun validate PATH...`: the verdict, the evidence and the cause."""

from __future__ import annotations

import argparse
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun import outputs
from rlrun.cli.options import (
    add_export_options,
    export_options,
    natural,
    tell_notes,
)
from rlrun.errors import InputError, bad_input, nearest
from rlrun.outputs import write_json
from rlrun.robots import ROBOTS
from rlrun.validation.findings import WAIVABLE_RULES

if TYPE_CHECKING:
    from rlrun.validation.validate import ValidationResult

MAX_BROKEN = 6  # lines in the terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="an export; several are ranked")
    add("--robot", choices=ROBOTS, help="default: the one that the export is for")
    add("--json", type=Path, metavar="FILE", help="write the verdict, causes and evidence")
    add("--report", type=Path, metavar="FILE.html", help="write a page; one export gets --margins")
    add("--margins", action="store_true", help="also find how much delay, push, etc. it survives")
    add("--fix", type=Path, metavar="OUT_DIR", help="write the repaired export, if a repair passes")
    add(
        "--waive", action="append", default=[], metavar="RULE", help="accept this broken convention"
    )
    add("--locomotion", type=Path, metavar="PATH", help="the walker that a skill hands over with")
    add("--scene", type=Path, metavar="FILE.xml", help="your own MJCF of the robot and its world")
    add("--seed", type=natural, default=0, metavar="N", help="other headings and noise (default 0)")
    add("--jobs", type=natural, default=0, metavar="N", help="processes (default: one a core)")
    add_export_options(parser)


def run(args: argparse.Namespace) -> int:
    from rlrun.exports.loading import load_spec
    from rlrun.robots.robot import load_robot
    from rlrun.validation import gate
    from rlrun.validation.margins import measure_margins
    from rlrun.validation.result import result_of
    from rlrun.validation.trials import Environment
    from rlrun.validation.validate import validate
    from rlrun.validation.verdict import Validator
    from rlrun.validation.workers import Workers, cores

    waived = [rule for rules in args.waive for rule in rules.split(",")]
    _check_arguments(args, waived)
    overrides = export_options(args)
    single = len(args.paths) == 1
    walker = load_spec(args.locomotion) if args.locomotion else None
    environment = Environment(load_robot(args.robot) if args.robot else None, args.scene, walker)
    results = []
    for number, path in enumerate(args.paths, 1):
        with _progress("" if single else f"{number} of {len(args.paths)}: ") as progress:
            validator = Validator(Workers(args.jobs or cores(), progress), waived, args.seed)
            validation = validate(path, overrides, environment, validator, single, _tell_error)
            verdict = validation.verdict
            margins = None
            wanted = args.margins or (args.report and single)
            if wanted and verdict and verdict.runs[0].trace.ending.completed:
                margins = measure_margins(verdict.policy, validator)
        if verdict and not args.scene and not args.seed:  # as the gate would run it
            gate.remember(verdict)
        results.append(result_of(validation, margins))
    if single:
        _tell_one(args, validation, results[0])
    else:
        _tell_many(args, results)
    if any(result["load_error"] for result in results):
        return 2
    return int(any(result["verdict"] != "pass" for result in results))


def _check_arguments(args: argparse.Namespace, waived: list[str]) -> None:
    outputs.check_distinct({"--json": args.json, "--report": args.report, "--fix": args.fix})
    outputs.check_replaceable(args.json, "--json", outputs.VERDICT_JSON)
    outputs.check_replaceable(args.report, "--report", outputs.REPORT)
    outputs.check_new_folder(args.fix, "--fix")
    for rule in waived:
        if rule not in WAIVABLE_RULES:
            expected = f"a rule of convention: {', '.join(WAIVABLE_RULES)}"
            meant = nearest(rule, WAIVABLE_RULES)
            fix = f"did you mean {meant!r}? Rules on the runs cannot be waived"
            raise bad_input("rlrun", "--waive", found=repr(rule), expected=expected, fix=fix)
    if args.fix and len(args.paths) > 1:
        found, fix = f"{len(args.paths)} exports", "repair them one at a time"
        raise bad_input("rlrun", "--fix", found=found, expected="one", fix=fix)


@contextmanager
def _progress(prefix: str) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal. It has no thread of its own, as workers are forked."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = "{task.description}", BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True
    ) as bar:
        task = bar.add_task("")
        yield lambda label, done, total: bar.update(
            task, description=prefix + label, completed=done, total=total, refresh=True
        )


def _say(text: str, indent: str = "") -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    print(textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent + "    "))


def _tell_error(error: InputError) -> None:
    print(f"rlrun: {error}", file=sys.stderr)


def _tell_one(
    args: argparse.Namespace, validation: ValidationResult, result: dict[str, Any]
) -> None:
    from rlrun.exports.write import write_native
    from rlrun.reports import summary

    repaired = validation.diagnosis.repaired
    if repaired and args.fix:  # first, as the other outputs may go into its folder
        write_native(repaired.policy.spec, args.fix)
    write_json(args.json, result)
    if validation.verdict:
        tell_notes(result["name"], result["export"]["notes"])
    _say(summary.headline(result))
    lines = list(summary.findings(result))
    if (hidden := len(result.get("broken", [])) - MAX_BROKEN) > 1:
        lines[MAX_BROKEN : MAX_BROKEN + hidden] = [f"and {hidden} more, which --report lists"]
    if validation.passed:
        lines += summary.figures(result)
    if result.get("estimator"):
        lines.append(summary.estimator_line(result["estimator"]))
    for line in lines:
        _say(line, "  ")
    for sentence, diff in (
        [(summary.NOT_PROOF, [])] if validation.passed else summary.causes(result)
    ):
        _say(sentence)
        for line in diff:
            _say(line, "  ")
    broken = result.get("broken")
    if broken and all(found["waivable"] for found in broken):
        rules = ",".join(dict.fromkeys(found["rule"] for found in broken))
        _say(f"The runs were fine. If it was trained this way, pass --waive {rules}")
    if repaired:
        _say(f"Wrote the repaired export to {args.fix}" if args.fix else "--fix OUT_DIR writes it.")
    elif args.fix:
        _say(f"There is no repair, so nothing was written to {args.fix}")
    if args.report:
        from rlrun.reports.validation import write_report

        write_report(args.report, result, validation.verdict)
        _say(f"Wrote {args.report}")


def _tell_many(args: argparse.Namespace, results: list[dict[str, Any]]) -> None:
    from rlrun.reports import summary
    from rlrun.validation.result import FORMAT_VERSION, ranked

    results = ranked(results)
    passed = all(result["verdict"] == "pass" for result in results)
    verdict = "pass" if passed else "fail"
    write_json(
        args.json, {"format_version": FORMAT_VERSION, "verdict": verdict, "ranking": results}
    )
    rows = summary.ranking(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if not passed:
        _say("Validate a failing export alone to look for its cause.")
    _say(summary.NOT_PROOF)
    if args.report:
        from rlrun.reports.validation import write_comparison

        write_comparison(args.report, results)
        _say(f"Wrote {args.report}")
