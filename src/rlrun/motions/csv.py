"""Motions as text: a row per frame with the root's position and quaternion, then the joints."""

from __future__ import annotations

import csv
import math
import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import InputError, bad_input
from rlrun.files import File
from rlrun.motions.checks import MAX_FRAMES, Fields, QuaternionOrder
from rlrun.motions.clip import Clip
from rlrun.robots.g1 import BY_JOINT_COUNT
from rlrun.robots.robot import all_joints, short_name
from rlrun.robots.state import Array

ROOT_COLUMNS = 7
MAX_LINES = 2 * MAX_FRAMES + 100  # every other one may be blank
MAX_LINE_LENGTH = 10_000
BLOCK = 2000  # rows
_FILLER = ' \t,;"'  # a spreadsheet writes an empty row as its separators
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_COUNTERS = {"", "unnamed0", "index", "frame", "step", "t", "time", "times", "timestamp"}
_NAMES_COLUMNS = re.compile(r"knee.*knee|(q|quat|rot)_?w\b", re.IGNORECASE)
_POSITION = re.compile(r"(root|base|pelvis)?(p|pos|position|t|trans|translation)?w?[xyz]")
_QUATERNION = re.compile(r"[a-z]*?(q|quat|quaternion|rot|rotation|ori|orientation)w?[wxyz]|r[wxyz]")


def read_csv(file: File, quaternion: QuaternionOrder | None) -> Clip:
    """Quaternions are xyzw, unless a header or `quaternion` says otherwise."""
    path = file.path
    lines = list(islice(file.lines(MAX_LINE_LENGTH + 1), MAX_LINES + 1))
    if len(lines) > MAX_LINES or max(map(len, lines), default=0) > MAX_LINE_LENGTH:
        found = "too many lines" if len(lines) > MAX_LINES else "a line that is too long"
        expected = f"up to {MAX_LINES} lines of {MAX_LINE_LENGTH} characters, one for each frame"
        raise bad_input(path, "size", found=found, expected=expected, fix="check the file")
    above, rows = _find_rows(path, lines)
    if len(rows) > MAX_FRAMES:
        found, fix = f"{len(rows)} frames", "cut it into parts, or lower its frame rate"
        raise bad_input(path, "size", found=found, expected=f"at most {MAX_FRAMES}", fix=fix)
    separator = _separator(lines[rows[0]])
    widths = [len(_cells(lines[row], separator)) for row in rows[:9]]
    width = max(widths, key=widths.count)
    columns, order, names = _layout(path, lines, above, separator, width)
    if len(columns) - ROOT_COLUMNS not in BY_JOINT_COUNT:
        counts = " or ".join(f"{ROOT_COLUMNS + joints}" for joints in BY_JOINT_COUNT)
        raise bad_input(
            path,
            f"line {rows[0] + 1}",
            found=f"{len(columns)} columns",
            expected=f"{counts}: position (3), quaternion (4), then the G1's joints",
            fix="remove the other columns, or add a header that names each column",
        )
    table = _table(path, lines, rows, separator, set(range(width)) - set(columns), width)
    position, rotation, joints = np.hsplit(table[:, columns], [3, ROOT_COLUMNS])
    values = {"position": position, "joints": joints}
    fields = Fields(path, values, lambda row: f"line {rows[row] + 1}")
    return Clip(
        fps=None,
        root_pos=fields.metres("position", fields.frames("position", 3)),
        root_quat=fields.rotations("quaternion", rotation, quaternion or order or "xyzw"),
        joint_pos=fields.joints("joints"),
        joint_names=fields.joint_names("header", names, joints.shape[1]) if names else None,
        assumed_order=None if quaternion or order else "xyzw",
    )


def _find_rows(path: Path, lines: list[str]) -> tuple[list[int], list[int]]:
    """The indices of the titles and header, and of the frames."""
    filled = [index for index, line in enumerate(lines) if line.strip(_FILLER)]
    for start, index in enumerate(filled[:100]):
        words = re.split(r'[\s,;"]+', lines[index].strip(_FILLER))
        numbers = [word for word in words if _NUMBER.fullmatch(word)]
        numbering = len(words) > 3 and words == [str(n) for n in range(len(words))]  # from pandas
        if 2 * len(numbers) > len(words) and not numbering and words[0] != "#":
            return filled[:start], [i for i in filled[start:] if not lines[i].startswith("# ")]
    found, fix = "no rows of numbers at its start", "check that this is a motion"
    raise bad_input(path, "contents", found=found, expected="a row per frame", fix=fix)


def _separator(row: str) -> str | None:
    """None stands for runs of spaces."""
    if re.search(r"\d +[-+.\d]", row) and ";" not in row and "\t" not in row:
        return None
    return next((mark for mark in ";\t" if re.search(f"[^,]{mark}", row.strip())), ",")


def _cells(line: str, separator: str | None) -> list[str]:
    line = line.rstrip(f" \t{separator or ''}") if separator else " ".join(line.split())
    reader = csv.reader([line.replace("\0", "?")], delimiter=separator or " ")  # 3.10 fails on NUL
    return [cell.strip() for cell in next(reader)]


def _table(
    path: Path,
    lines: list[str],
    rows: list[int],
    separator: str | None,
    ignored: set[int],
    width: int,
) -> Array:
    # Where commas do not separate cells they are decimal commas.
    comma = "," if separator == "," else "."

    def parse(block: list[str]) -> Array | None:
        skip: Any = dict.fromkeys(ignored, lambda _: 0.0)
        try:
            table = np.loadtxt(
                block, delimiter=separator, comments=None, quotechar='"', ndmin=2, converters=skip
            )
        except ValueError:
            return None
        return table if table.shape == (len(block), width) and np.isfinite(table).all() else None

    table = np.empty((len(rows), width))
    for start in range(0, len(rows), BLOCK):  # in blocks, so that a fault is quickly found
        block = rows[start : start + BLOCK]
        texts = [lines[row].rstrip(" \t,;").replace(",", comma) for row in block]
        if (values := parse(texts)) is None:
            bad = next((n for n, text in enumerate(texts) if parse([text]) is None), 0)
            raise _bad_row(path, block[bad] + 1, _cells(texts[bad], separator), ignored, width)
        table[start : start + BLOCK] = values
    return table


def _bad_row(path: Path, line: int, cells: list[str], ignored: set[int], width: int) -> InputError:
    place = f"line {line}"
    fix = "correct that line, or write the motion again"
    for column, cell in enumerate(cells):
        if column not in ignored and not (_NUMBER.fullmatch(cell) and math.isfinite(float(cell))):
            place = f"{place}, column {column + 1}"
            found = repr(cell[:40]) if cell else "nothing"
            if "," in cell:
                fix = "with decimal commas, separate the cells by semicolons"
            return bad_input(path, place, found=found, expected="a finite number", fix=fix)
    found, expected = f"{len(cells)} values", f"{width} plain numbers, as in the other rows"
    return bad_input(path, place, found=found, expected=expected, fix=fix)


def _layout(
    path: Path, lines: list[str], above: list[int], separator: str | None, width: int
) -> tuple[list[int], str, list[str]]:
    """The columns of position, quaternion and joints, and any order and joints that are named."""
    headers = {row: _cells(lines[row].lstrip("#% "), separator) for row in above}
    headers = {
        row: cells
        for row, cells in headers.items()
        if len(cells) == width or _NAMES_COLUMNS.search(lines[row])
    }
    if not headers:
        return list(range(width)), "", []
    row = max(headers, key=lambda row: len(set(headers[row])))  # not a row of units or groups
    place = f"header, line {row + 1}"
    fix = "correct the header, or remove it"
    if len(headers[row]) != width or 2 * len(set(headers[row])) < width:  # or a row of "#N/A"
        found = f"{len(headers[row])} names, {len(set(headers[row]))} of them different"
        expected = f"{width}, one for each column"
        raise bad_input(path, place, found=found, expected=expected, fix=fix)
    keys = [re.sub(r"[(\[].*|[\W_]", "", cell.lower()) for cell in headers[row]]
    stems = {short_name(name).replace("_", ""): name for name in all_joints()}
    named = {n: name for n, key in enumerate(keys) for stem, name in stems.items() if stem in key}
    columns = [n for n, key in enumerate(keys) if key not in _COUNTERS]
    others = [n for n in columns if n not in named]
    if len(named) in BY_JOINT_COUNT and len(others) > ROOT_COLUMNS:  # more than a motion needs
        others = [
            n for n in others if _POSITION.fullmatch(keys[n]) or _QUATERNION.fullmatch(keys[n])
        ]
        columns = sorted([*others, *named])
        root = others
    else:
        root = others[:ROOT_COLUMNS]
    joints = [n for n in columns if n not in root]
    rotation = [n for n in root if _QUATERNION.fullmatch(keys[n])] or root[3:]
    position = [n for n in root if n not in rotation]
    order = "".join(keys[n][-1:] for n in rotation)
    if len(rotation) != 4 or len(position) != 3:
        found = ", ".join(headers[row][n] for n in root) or "neither"
        expected = "the root's position (3 columns) and quaternion (4)"
        raise bad_input(path, place, found=found, expected=expected, fix=fix)
    if sorted(keys[n][-1:] for n in position) == list("xyz"):
        position.sort(key=lambda n: keys[n][-1])
    # Names that are not understood must not be ignored: they may be in another order.
    anatomical = any(re.search("hip|knee|ankle|shoulder|elbow", keys[n]) for n in joints)
    names = [named.get(n, headers[row][n]) for n in joints] if anatomical else []
    return position + rotation + joints, order if sorted(order) == list("wxyz") else "", names
