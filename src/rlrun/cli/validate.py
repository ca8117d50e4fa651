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
    add_fps,
    export_options,
    natural,
    tell_notes,
)
from rlrun.errors import InputError, bad_input
from rlrun.outputs import write_json
from rlrun.robots import ROBOTS
from rlrun.validation.findings import CONTRADICTIONS, check_waivers

if TYPE_CHECKING:
    from rlrun.exports.raw import RawSettings
    from rlrun.exports.resolve import Export
    from rlrun.validation.validate import ValidationResult

MAX_BROKEN = 6  # lines in the terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="an export; several, or a run's checkpoints, are ranked. Or clips, or their folder",
    )
    add("--robot", choices=ROBOTS, help="default: the one that the export is for")
    add("--json", type=Path, metavar="FILE", help="write the verdict, causes and evidence")
    add("--report", type=Path, metavar="FILE.html", help="write a page; one export gets --margins")
    add("--margins", action="store_true", help="also find how much delay, push, etc. it survives")
    add("--fix", type=Path, metavar="OUT_DIR", help="write the repaired export, if a repair passes")
    add("--apply-suspects", action="store_true", help="let --fix write a change that only helps")
    add("--export", type=Path, metavar="OUT_DIR", help="write the best that passes as an export")
    add("--waive", action="append", default=[], metavar="RULE", help="accept it in this verdict")
    add("--locomotion", type=Path, metavar="PATH", help="the walker that a skill hands over with")
    add("--tracker", type=Path, metavar="PATH", help="the export that plays the clips")
    add_fps(parser)
    add("--role", choices=["get_up", "get_down"], help="judge a policy that has no motion as this")
    add("--scene", type=Path, metavar="FILE.xml", help="your own MJCF of the robot and its world")
    add("--seed", type=natural, default=0, metavar="N", help="other headings and noise (default 0)")
    add("--jobs", type=natural, default=0, metavar="N", help="processes (default: one a core)")
    add_export_options(parser)


def run(args: argparse.Namespace) -> int:
    from rlrun.exports.checkpoints import checkpoints_in
    from rlrun.exports.loading import load_spec
    from rlrun.exports.trackers import clips_in
    from rlrun.robots.robot import load_robot
    from rlrun.validation import gate
    from rlrun.validation.margins import measure_margins
    from rlrun.validation.ranking import ranked
    from rlrun.validation.result import result_of
    from rlrun.validation.trials import Environment
    from rlrun.validation.validate import validate
    from rlrun.validation.verdict import Validator
    from rlrun.validation.workers import Workers, cores

    waived = [rule for rules in args.waive for rule in rules.split(",")]
    listed = clips_in if args.tracker else checkpoints_in
    paths = [each for path in args.paths for each in listed(path) or [path]]
    single = paths == args.paths and len(paths) == 1
    _check_arguments(args, waived, single)
    overrides = export_options(args)
    walker = load_spec(args.locomotion) if args.locomotion else None
    robot = load_robot(args.robot) if args.robot else None
    environment = Environment(robot, args.scene, walker, args.role)
    tracker = _tracker(args, paths, overrides) if args.tracker else None
    results = []
    told: set[str] = set()

    def tell(error: InputError) -> None:
        if str(error) not in told:  # the checkpoints of a run share their config's errors
            told.add(str(error))
            print(f"rlrun: {error}", file=sys.stderr)

    passing = {}  # by path
    for number, path in enumerate(paths, 1):
        with _progress("" if single else f"{number} of {len(paths)}: ") as progress:
            validator = Validator(Workers(args.jobs or cores(), progress), args.seed)
            validation = validate(
                path, overrides, environment, validator, single, tell, waived, tracker, args.fps
            )
            verdict = validation.verdict
            margins = None
            wanted = args.margins or (args.report and single)
            if wanted and verdict and verdict.runs[0].trace.ending.completed:
                margins = measure_margins(verdict.policy, validator)
        if verdict and not args.scene and not args.seed:  # as the gate would run it
            gate.remember(verdict)
        results.append(result_of(validation, margins))
        if verdict and verdict.passed and args.export:
            passing[str(path)] = verdict.export()
    if single:
        _tell_one(args, validation, results[0])
    elif tracker:
        return _tell_library(args, results)
    else:
        results = ranked(results)
        _tell_many(args, results)
    for folder in (path for path in args.paths if path not in paths):
        _say(f"Only the checkpoints in {folder} were judged, not any network exported there.")
    written = not args.export or _export(args.export, results, passing)
    # Of a run's checkpoints, the newest may still be being written.
    broken = [Path(result["path"]) for result in results if result["load_error"]]
    if len(broken) == len(paths) or set(broken) & set(args.paths):
        return 2
    return int(results[0]["verdict"] != "pass" or not written)


def _tracker(args: argparse.Namespace, paths: list[Path], overrides: dict[str, Any]) -> RawSettings:
    from rlrun.exports.formats import read_export
    from rlrun.exports.resolve import build_spec
    from rlrun.exports.trackers import check_tracker, is_clip, without_clip

    for path in paths:
        if not is_clip(path):
            expected, fix = (
                "a motion file, or a folder of them",
                "validate exports without --tracker",
            )
            found = "no clip" if path.exists() else "no such file or folder"
            raise bad_input(path, "--tracker", found=found, expected=expected, fix=fix)
    if args.export and len(paths) > 1:
        found, fix = f"{len(paths)} clips", "export one at a time"
        raise bad_input("rlrun", "--export", found=found, expected="one", fix=fix)
    tracker = without_clip(read_export(args.tracker).overridden(overrides))
    check_tracker(tracker)
    build_spec(tracker)
    return tracker


def _export(folder: Path, results: list[dict[str, Any]], passing: dict[str, Export]) -> bool:
    from rlrun.exports.write import write_native
    from rlrun.validation.ranking import best_by_task

    best = best_by_task(results)
    if len(best) == 1:
        write_native(passing[best[0]["path"]], folder)
        _say(f"Wrote {best[0]['path']} as an export to {folder}")
        _tell_waivers(passing[best[0]["path"]])
    else:
        _say(f"There is no one best that passes, so nothing was written to {folder}")
    return len(best) == 1


def _tell_waivers(spec: Export) -> None:
    for rule, reason in spec.settings.waive.items():
        _say(f"Its config waives {rule}: {reason or 'no reason given'}", "  ")


def _check_arguments(args: argparse.Namespace, waived: list[str], single: bool) -> None:
    folders = {"--fix": args.fix, "--export": args.export}
    outputs.check_distinct({"--json": args.json, "--report": args.report} | folders)
    outputs.check_replaceable(args.json, "--json", outputs.VERDICT_JSON)
    outputs.check_replaceable(args.report, "--report", outputs.REPORT)
    for option, folder in folders.items():
        outputs.check_new_folder(folder, option)
    check_waivers(waived, "rlrun", "--waive")
    if args.fix and not single:
        found, fix = (
            "several exports, or a run's folder",
            "repair one at a time; --export writes the best",
        )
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


def _tell_one(
    args: argparse.Namespace, validation: ValidationResult, result: dict[str, Any]
) -> None:
    from rlrun.exports.write import write_native
    from rlrun.reports import summary

    repaired = validation.diagnosis.repaired
    doubtful = bool(validation.diagnosis.suspects) and not args.apply_suspects
    if repaired and args.fix and not doubtful:  # first, as other outputs may go into its folder
        write_native(repaired.export(), args.fix)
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
    broken = validation.verdict.broken if validation.verdict else []
    completed = all(run["ending"] == "completed" for run in result.get("runs", []))
    if broken and completed and all(found.rule in CONTRADICTIONS for found in broken):
        rules = ", ".join(dict.fromkeys(found.rule for found in broken))
        _say(f"The runs were fine. If this is as trained, add `waive: [{rules}]` to its config.")
    elif validation.passed and args.waive:
        _say("The gate takes waivers only from `waive` in the config or the skill table.")
    if repaired and doubtful:
        _say("Nothing was written. --fix OUT_DIR --apply-suspects writes it all the same.")
    elif repaired:
        _say(f"Wrote the repaired export to {args.fix}" if args.fix else "--fix OUT_DIR writes it.")
        if args.fix:
            _tell_waivers(repaired.export())
    elif args.fix:
        _say(f"There is no repair, so nothing was written to {args.fix}")
    if args.report:
        from rlrun.reports.validation import write_report

        write_report(args.report, result, validation.verdict)
        _say(f"Wrote {args.report}")


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _tell_library(args: argparse.Namespace, results: list[dict[str, Any]]) -> int:
    """Clips are no rivals, so they keep their order, and any that fails gives status 1."""
    from rlrun.reports import summary
    from rlrun.validation.ranking import ranked
    from rlrun.validation.result import FORMAT_VERSION

    passed = sum(result["verdict"] == "pass" for result in results)
    verdict = "pass" if passed == len(results) else "fail"
    ranking = ranked(results)
    header = {"format_version": FORMAT_VERSION, "verdict": verdict, "best": None}
    write_json(args.json, header | {"ranking": ranking})
    _print_table(summary.library(results))
    _say(f"The tracker can do {passed} of these {len(results)} clips. {summary.NOT_PROOF}")
    if args.report:
        from rlrun.reports.validation import write_comparison

        write_comparison(args.report, ranking)
        _say(f"Wrote {args.report}")
    return 2 if any(result["load_error"] for result in results) else int(verdict != "pass")


def _tell_many(args: argparse.Namespace, results: list[dict[str, Any]]) -> None:
    from rlrun.reports import summary
    from rlrun.validation.ranking import best_by_task
    from rlrun.validation.result import FORMAT_VERSION

    verdict = results[0]["verdict"]
    bests = best_by_task(results)
    best = bests[0]["path"] if len(bests) == 1 else None
    header = {"format_version": FORMAT_VERSION, "verdict": verdict, "best": best}
    write_json(args.json, header | {"ranking": results})
    _print_table(summary.ranking(results))
    for line in summary.advice(results):
        _say(line)
    _say(summary.NOT_PROOF)
    if args.report:
        from rlrun.reports.validation import write_comparison

        write_comparison(args.report, results)
        _say(f"Wrote {args.report}")
