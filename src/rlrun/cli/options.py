"""Options that several commands share."""

from __future__ import annotations

import argparse
import json
import math
import runpy
import sys
from pathlib import Path
from typing import Any

from rlrun.errors import bad_input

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


def check_writable(path: Path | None, option: str) -> None:
    """Refuse now what would otherwise fail after the work is done."""
    if path and (path.is_dir() or not path.parent.is_dir()):
        found = "a folder" if path.is_dir() else f"no folder {path.parent}"
        raise bad_input(
            path,
            option,
            found=found,
            expected="a file in a folder that exists",
            fix="check the path",
        )


def write_json(path: Path | None, data: Any) -> None:
    if path:
        path.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
