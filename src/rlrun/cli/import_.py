"""`rlrun import PATH OUT_DIR`."""

from __future__ import annotations

import argparse
from pathlib import Path

from rlrun.cli.options import add_export, load_export
from rlrun.outputs import check_new_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_export(parser)
    parser.add_argument("folder", type=Path, metavar="OUT_DIR", help="a new or empty folder")


def run(args: argparse.Namespace) -> int:
    from rlrun.exports.write import write_native

    check_new_folder(args.folder, "OUT_DIR")
    write_native(load_export(args), args.folder)
    names = sorted(file.name for file in args.folder.iterdir())
    print(f"wrote {', '.join(names)} in {args.folder}")
    return 0
