"""BVH: a hierarchy of joints, then a line of channel values for each frame."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from pathlib import Path

import numpy as np

from rlrun.errors import InputError, bad_input
from rlrun.files import File
from rlrun.motions.checks import MAX_FPS, MAX_FRAMES, MIN_FPS
from rlrun.motions.human.skeleton import Skeleton
from rlrun.robots.state import Array

MAX_JOINTS = 1000  # with the End Sites
MAX_LINE_LENGTH = 200_000
MAX_LINES = 2 * MAX_FRAMES + 20 * MAX_JOINTS  # every other one may be blank
MAX_VALUES = 40_000_000  # frames times channels
LARGEST = 1e9  # of any number, so that no later product overflows
BLOCK = 1000  # lines
_CHANNELS = [axis + kind for kind in ("position", "rotation") for axis in "xyz"]
_WORD = re.compile(r"[{}]|[^\s{}]+")
_FIX = "correct it there; if the file was cut short, copy or export it again"
_CUT = "the file may have been cut short: copy or export it again"


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float]
    channels: list[str] = field(default_factory=list)
    column: int = -1  # of its first channel


class _Text:
    """A file's lines that are not blank, or their words, with the place for an error."""

    def __init__(self, file: File) -> None:
        self.path: Path = file.path
        self.number = 0  # of the latest line
        self.words: list[str] = []  # what is left of it, last first
        self.lines = self._filled(file)

    def _filled(self, file: File) -> Iterator[str]:
        for number, line in enumerate(file.lines(MAX_LINE_LENGTH + 1), 1):
            self.number = number
            if len(line) > MAX_LINE_LENGTH or self.number > MAX_LINES:
                expected = f"up to {MAX_LINES} lines of {MAX_LINE_LENGTH} characters"
                raise self.refuse("more than that", expected, "cut the motion into parts")
            if line.strip(" \t\0\x1a"):  # old exporters end with a NUL or Ctrl-Z
                yield line

    def refuse(self, found: str, expected: str, fix: str = _FIX, part: str = "") -> InputError:
        place = f"line {self.number}{part}"
        return bad_input(self.path, place, found=found, expected=expected, fix=fix)

    def word(self, expected: str) -> str:
        while not self.words:
            if (line := next(self.lines, None)) is None:
                raise self.refuse("the end of the file", expected, _CUT)
            self.words = _WORD.findall(line)[::-1]
        return self.words.pop()

    def keyword(self, *allowed: str) -> str:
        expected = " or ".join(allowed)
        word = self.word(expected)
        for each in allowed:
            if word.lower().rstrip(":") == each.lower().rstrip(":"):
                if self.words[-1:] == [":"]:
                    self.words.pop()
                return each
        raise self.refuse(repr(word[:40]), expected)

    def value(self, word: str, meaning: str, part: str = "") -> float:
        try:
            number = float(word.replace(",", "."))
        except ValueError:
            number = math.nan
        if not abs(number) < LARGEST or "_" in word or not word.isascii():
            raise self.refuse(repr(word[:40]), meaning, part=part)
        return number

    def count(self, meaning: str, low: int, high: int) -> int:
        meaning = f"{meaning}, from {low} to {high}"
        word = self.word(meaning)
        number = self.value(word, meaning)
        if not (word.isdigit() and low <= number <= high):
            raise self.refuse(word[:40], meaning)
        return int(number)


def read_bvh(file: File) -> Skeleton:
    """Rotations are intrinsic, in their channels' order. Position channels replace the OFFSET."""
    text = _Text(file)
    joints = _hierarchy(text)
    labels = [f"{joint.name} {channel}" for joint in joints for channel in joint.channels]
    if text.keyword("MOTION", "ROOT") == "ROOT":
        raise text.refuse("a second skeleton", "one", "export each person to a file of their own")
    text.keyword("Frames:")
    frames = text.count(
        "the number of frames", 2, min(MAX_FRAMES, MAX_VALUES // (len(labels) or 1))
    )
    text.keyword("Frame")
    text.keyword("Time:")
    fps = _rate(text)
    table = _table(text, frames, labels)

    def local(index: int, rows: Array) -> tuple[Array, Array]:
        joint = joints[index]
        position = np.tile(joint.offset, (len(rows), 1))
        rotation = np.tile(np.eye(3), (len(rows), 1, 1))
        for column, channel in enumerate(joint.channels, joint.column):
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                position[:, axis] = table[rows, column]
            else:
                _turn(rotation, axis, np.radians(table[rows, column]))
        return position, rotation

    names = [joint.name for joint in joints]
    parents = [joint.parent for joint in joints]
    offsets = np.array([joint.offset for joint in joints])
    return Skeleton(file.path, "BVH", names, parents, offsets, frames, fps, local)


def _turn(frames: Array, axis: int, angles: Array) -> None:
    """Turn the frames about one of their own axes, in place."""
    cos = np.cos(angles)[:, None]
    sin = np.sin(angles)[:, None]
    first = frames[:, :, axis - 2].copy()
    second = frames[:, :, axis - 1]
    frames[:, :, axis - 2] = cos * first + sin * second
    frames[:, :, axis - 1] = cos * second - sin * first


def _hierarchy(text: _Text) -> list[_Joint]:
    text.keyword("HIERARCHY")
    joints: list[_Joint] = []
    nesting = [-1]
    column = 0
    keyword = text.keyword("ROOT")
    while True:
        if keyword == "}":
            nesting.pop()
            if len(nesting) == 1:
                return joints
        elif keyword == "CHANNELS":
            joint = joints[nesting[-1]]
            if joint.column >= 0 or joint is not joints[-1]:
                raise text.refuse("CHANNELS", f"one such line, after {joint.name}'s OFFSET")
            count = text.count("the number of channels", 0, len(_CHANNELS))
            joint.channels = [text.keyword(*_CHANNELS) for _ in range(count)]
            joint.column = column
            column += count
        else:
            if len(joints) == MAX_JOINTS:
                raise text.refuse("more joints", f"at most {MAX_JOINTS}", "export the body alone")
            words = []  # a name may have spaces
            while text.words and text.words[-1] != "{":
                words.append(text.words.pop())
            name = f"the end of {joints[nesting[-1]].name}" if keyword == "End" else " ".join(words)
            text.keyword("{")
            text.keyword("OFFSET")
            meaning = f"three finite numbers as the OFFSET of {name[:80]}"
            offset = [text.value(text.word(meaning), meaning) for _ in range(3)]
            joints.append(_Joint(name[:80], nesting[-1], offset))
            nesting.append(len(joints) - 1)
        keyword = text.keyword("CHANNELS", "JOINT", "End", "}")


def _rate(text: _Text) -> float | None:
    """A whole number if the time is that one's, with fewer digits. A time of 0 says nothing."""
    expected = f"the seconds from one frame to the next, {1 / MAX_FPS:g} to {1 / MIN_FPS:g}"
    word = text.word(expected)
    period = text.value(word, expected)
    if text.words:
        raise text.refuse(repr(text.words[-1][:40]), "the end of the line after the frame time")
    if period == 0:
        return None
    if not 1 / MAX_FPS <= period <= 1 / MIN_FPS:
        raise text.refuse(word[:40], expected)
    last_digit = 10.0 ** int(Decimal(word.replace(",", ".")).as_tuple().exponent)
    whole = round(1 / period)
    rounded = abs(1 / whole - period) < min(max(last_digit, 1e-8), 0.005 * period)
    return float(whole) if rounded else 1 / period


def _table(text: _Text, frames: int, labels: list[str]) -> Array:
    """The channels' values, [frame, channel]."""
    table = np.empty((frames, len(labels)))
    for start in range(0, frames, BLOCK):
        rows = table[start : start + BLOCK]
        lines = [(text.number, line) for line in islice(text.lines, len(rows))]
        plain = [line.replace(",", ".") for _, line in lines]  # decimal commas
        try:
            block = np.loadtxt(plain or ["?"], comments=None, ndmin=2)
        except ValueError:
            block = np.empty(0)
        if block.shape == rows.shape and (np.abs(block) < LARGEST).all():
            rows[:] = block
            continue
        for row, (number, line) in zip(rows, lines, strict=False):
            text.number = number
            row[:] = _row(text, line, labels)
        if len(lines) < len(rows):
            found = f"the end of the file after {start + len(lines)} frames"
            raise text.refuse(found, f"{frames}, as `Frames:` says", _CUT)
    if next(text.lines, None):
        fix = "correct that number, or remove the extra lines"
        raise text.refuse("more lines", f"the end after {frames} frames, as `Frames:` says", fix)
    return table


def _row(text: _Text, line: str, labels: list[str]) -> list[float]:
    """Slowly, but with the place of a fault."""
    words = line.split()
    if len(words) != len(labels):
        expected = f"{len(labels)}, one for each channel, with spaces or tabs between them"
        raise text.refuse(f"{len(words)} values", expected, _CUT)
    return [
        text.value(word, "a finite number", f", {label}")
        for word, label in zip(words, labels, strict=True)
    ]
