"""Builds the network's input on every step, with as few array operations as the layout allows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rlrun.errors import bad_input
from rlrun.policy.spec import PolicyIO, TermSpec
from rlrun.policy.terms import FIXED_TERMS, TermContext, Values
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

_Source = Callable[[TermContext], Values]


class _Place(NamedTuple):
    """Where in a row of the history one function writes."""

    source: _Source
    start: int
    shape: tuple[int, ...]  # of its values
    fixed: bool  # it is written only once

    def cells(self, row: Array) -> Array:
        """A view of `row`, which may have a leading axis of environments."""
        cells = row[..., self.start : self.start + math.prod(self.shape)]
        return cells.reshape(*row.shape[:-1], *self.shape)


class Observer:
    """Terms write raw values into the newest row of a history; one gather then orders them all."""

    def __init__(self, io: PolicyIO, robot: Robot, out: Array) -> None:
        """`out` takes the observation: float32, [value] for one robot or [environment, value]."""
        self._out = out
        self._fill = io.history_fill
        batch = out.shape[:-1]
        self._write = _write_batch if batch else _write_one
        if batch:
            _check_batched(io)
        # A joint that this robot lacks reads as at its default, at rest, from these constant cells.
        constants = np.append(io.default_pos, 0.0)
        places, cells, kept, width = _place_terms(io, robot, len(constants))

        depth = 1 + max(part.age for part in io.slices)
        self._has_history = depth > 1
        blank = np.zeros(width, np.float32)  # a row from before entry
        for term in io.terms:
            blank[cells[term]] = term.offset + term.fill
        blank[: len(constants)] = constants
        for place in places:
            if place.fixed:
                place.cells(blank)[...] = place.source(io.resting_context(robot))
        self._history = np.tile(blank, (*batch, depth, 1))
        self._first = np.tile(blank, (*batch, 1))  # what fills the history at entry
        self._flat = self._history.reshape(*batch, -1)
        self._older = self._history[..., 1:, :kept]
        self._newer = self._history[..., :-1, :kept]
        self._writers, self._first_writers = (
            [(place.source, place.cells(row)) for place in places if not place.fixed]
            for row in (self._history[..., 0, :], self._first)
        )
        self._index = np.concatenate(
            [p.age * width + cells[p.term][p.term.ahead.index(p.ahead)] for p in io.slices]
        )
        self._operations = _operations(io)

    def observe(self, step: TermContext) -> None:
        """Write this step's observation. A robot on its first step starts a new history."""
        if self._has_history:
            entering = step.index == step.first
            if step.ops.any(entering):
                self._start_history(step, entering)
            self._older[...] = self._newer
        self._write(self._writers, step)
        out = self._out
        self._flat.take(self._index, -1, out, "clip")  # "raise" would buffer the result
        for operation, operand in self._operations:
            operation(out, operand, out=out)

    def _start_history(self, step: TermContext, entering: Any) -> None:
        if self._fill != "zeros":
            index = step.index - 1 if self._fill == "previous" else step.index
            first = replace(step, index=index, memory={})
            self._write(self._first_writers, first)
        where = np.asarray(entering)[..., None, None]
        np.copyto(self._history, self._first[..., None, :], where=where)


def _write_one(writers: list[tuple[_Source, Array]], step: TermContext) -> None:
    for source, cells in writers:
        cells[...] = source(step)


def _write_batch(writers: list[tuple[_Source, Array]], step: TermContext) -> None:
    for source, cells in writers:
        values = source(step)
        if isinstance(values, np.ndarray):
            cells[...] = values
        else:
            for column, component in zip(cells.T, values, strict=True):
                column[...] = component


def _check_batched(io: PolicyIO) -> None:
    for term in io.terms:
        if not term.definition.batched:
            raise bad_input(
                io.name,
                f"term {term.name}",
                found="a term for one robot",
                expected="one that also runs on a batch",
                fix="write it with step.ops, and register it with batched=True",
            )


def _place_terms(
    io: PolicyIO, robot: Robot, constants: int
) -> tuple[list[_Place], dict[TermSpec, Array], int, int]:
    """Lay out a row of the history after its first `constants` cells.

    Returns the places, each term's cells as [step ahead, value], how many cells have a history,
    and the row's width.
    """
    context = io.resting_context(robot)
    names = robot.joint_names
    width = kept = constants
    places: dict[tuple[str, str, tuple[int, ...]], _Place] = {}
    cells = {}
    for term in sorted(io.terms, key=lambda term: not any(term.ages)):
        key = term.name, repr(term.params), term.ahead  # one that is listed twice is computed once
        if key not in places:
            source = term.source()
            fixed = term.name in FIXED_TERMS and not any(term.ages)
            places[key] = _Place(source, width, np.shape(source(context)), fixed)
            width += math.prod(places[key].shape)
        kept = width if any(term.ages) else kept
        start, shape = places[key].start, places[key].shape
        own = start + term.select
        if term.definition.per_joint:
            is_angle = term.name in ("dof_pos", "dof_pos_absolute")
            for place, joint in enumerate(term.select):
                if io.joints[joint] in names:
                    own[place] = start + names.index(io.joints[joint])
                else:
                    own[place] = joint if is_angle else constants - 1
        cells[term] = own + shape[-1] * np.arange(len(term.ahead))[:, None]
    return list(places.values()), cells, kept, width


def _operations(io: PolicyIO) -> list[tuple[np.ufunc, Array]]:
    """Offset, scale and clip, without those that would change nothing."""

    def joined(field: str) -> Array:
        return np.hstack([getattr(part.term, field) for part in io.slices]).astype(np.float32)

    lower, upper = joined("bounds")
    operations: list[tuple[np.ufunc, Array, float]] = [
        (np.subtract, joined("offset"), 0),
        (np.multiply, joined("scale"), 1),
        (np.maximum, lower, -np.inf),
        (np.minimum, upper, np.inf),
    ]
    return [(apply, operand) for apply, operand, idle in operations if (operand != idle).any()]
