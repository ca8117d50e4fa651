"""Options that several commands share."""

from __future__ import annotations

import argparse
import json
import math
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.errors import bad_input

if TYPE_CHECKING:
    from rlrun.exports.resolve import Export

ROBOTS = tuple(
    sorted(path.parent.name for path in Path(__file__).parents[1].glob("robots/*/base.yaml"))
)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def whole(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative")
    return int(text)


def add_export_options(parser: argparse.ArgumentParser, keys: str = "") -> None:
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
        help="run this Python file of yours first, to define observation terms",
    )


def add_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="an export's folder or file")
    add_export_options(parser)


def load_export(args: argparse.Namespace) -> Export:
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


def tell_notes(name: str, notes: list[str]) -> None:
    for note in notes:
        print(f"note: {name}: {note}", file=sys.stderr)


def check_writable(path: Path | None, option: str, *precious: Path | None) -> None:
    """Refuse now what would otherwise fail after the work is done."""
    if path and any(other and path.resolve() == other.resolve() for other in precious):
        raise bad_input(
            path, option, found="the same file twice", expected="its own", fix="rename it"
        )
    if path and (path.is_dir() or not path.parent.is_dir()):
        found = "a folder" if path.is_dir() else f"no folder {path.parent}"
        raise bad_input(
            path,
            option,
            found=found,
            expected="a file in a folder that exists",
            fix="check the path",
        )
    if path and path.is_file():
        with path.open("rb") as file:
            if file.read(1) not in b"{[<":  # empty, JSON or HTML
                found, expected = "a file of another kind", "a new one, or an earlier result"
                raise bad_input(
                    path, option, found=found, expected=expected, fix="choose another name"
                )


def check_new(path: Path | None, option: str) -> None:
    if path and path.exists():
        fix = "choose another name; it is never overwritten"
        raise bad_input(path, option, found="an existing file", expected="a new one", fix=fix)
    check_writable(path, option)


def write_json(path: Path | None, data: Any) -> None:
    if path:
        path.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
