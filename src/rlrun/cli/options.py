"""Options that several commands share."""

from __future__ import annotations

import argparse
import math
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.errors import bad_input

if TYPE_CHECKING:
    from rlrun.exports.resolve import Export


def positive(text: str) -> float:
    """An argument type: a finite number above 0."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def natural(text: str) -> int:
    """An argument type: an integer from 0."""
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative")
    return int(text)


def add_export_options(parser: argparse.ArgumentParser, keys: str = "") -> None:
    """--set and --terms. `keys` ends the help of --set."""
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=f"supply or override a setting without editing the export; VALUE is YAML{keys}",
    )
    parser.add_argument(
        "--terms",
        action="append",
        default=[],
        type=Path,
        metavar="FILE.py",
        help="run this Python file of yours first, to define terms of your own",
    )


def add_fps(parser: argparse.ArgumentParser) -> None:
    """--fps, for the clips that a tracker plays."""
    parser.add_argument("--fps", type=positive, metavar="N", help="of clips that record no rate")


def add_export(parser: argparse.ArgumentParser) -> None:
    """One export's path, and its options."""
    parser.add_argument("path", type=Path, metavar="PATH", help="an export's folder or file")
    add_export_options(parser)


def load_export(args: argparse.Namespace) -> Export:
    """The export that `add_export` took. Its notes are printed."""
    from rlrun.exports.loading import load_spec

    spec = load_spec(args.path, export_options(args))
    tell_notes(spec.name, spec.draft.notes)
    return spec


def export_options(args: argparse.Namespace) -> dict[str, Any]:
    """Define the user's terms, and return the overrides."""
    from rlrun.files import MEGABYTE, check_file, parse_yaml

    for path in args.terms:
        check_file(path, MEGABYTE)
        try:
            runpy.run_path(str(path))
        except Exception as error:  # the user's own code
            found = f"{type(error).__name__}: {error}"
            raise bad_input(
                path, "--terms", found=found, expected="Python that runs", fix="correct it"
            ) from None
    overrides = {}
    for assignment in args.set:
        key, equals, value = assignment.partition("=")
        if not (equals and key and value):
            fix = "for example --set action_scale=0.25"
            raise bad_input(
                "--set", "argument", found=repr(assignment), expected="KEY=VALUE", fix=fix
            )
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def check_video(path: Path | None) -> None:
    """Refuse a bad --video now, and not when its first frame is ready."""
    if path:
        from rlrun.interfaces.viewer.video import check_target

        check_target(path)


def tell_notes(name: str, notes: list[str]) -> None:
    """Print an export's notes on stderr."""
    for note in notes:
        print(f"note: {name}: {note}", file=sys.stderr)
