"""Builds the network's input on every step, with as few array operations as the layout allows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rlrun.errors import bad_input
from rlrun.policy.spec import PolicyIO, TermSpec
from rlrun.policy.terms import TermContext, Values
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

_Source = Callable[[TermContext], Values]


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
        sources, cells, width = _place_terms(io, robot, len(constants))

        depth = 1 + max(part.age for part in io.slices)
        self._has_history = depth > 1
        self._blank = np.zeros(width, np.float32)  # a row that is observed as zeros
        for term in io.terms:
            self._blank[cells[term]] = term.offset
        self._blank[: len(constants)] = constants
        self._history = np.tile(self._blank, (*batch, depth, 1))
        self._first = np.tile(self._blank, (*batch, 1))  # what fills the history at entry
        self._flat = self._history.reshape(*batch, -1)
        self._older = self._history[..., 1:, :]
        self._newer = self._history[..., :-1, :]
        self._writers = [(source, self._history[..., 0, place]) for source, place in sources]
        self._first_writers = [(source, self._first[..., place]) for source, place in sources]
        self._index = np.concatenate([part.age * width + cells[part.term] for part in io.slices])
        self._operations = _operations(io)

    def observe(self, step: TermContext) -> None:
        """Write this step's observation. A robot whose `step.index` is 0 starts a new history."""
        if self._has_history:
            entering = step.index == 0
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
) -> tuple[list[tuple[_Source, slice]], dict[TermSpec, Array], int]:
    """Lay out a row of the history after its first `constants` cells.

    Returns each function with the cells that it writes, each term's cells, and the row's width.
    """
    context = io.resting_context(robot)
    names = robot.joint_names
    width = constants
    sources: dict[tuple[str, str], tuple[_Source, slice]] = {}
    cells = {}
    for term in io.terms:
        key = term.name, repr(term.params)  # a term that is listed twice is computed once
        if key not in sources:
            function = term.definition.function
            source = partial(function, **term.params) if term.params else function
            start = width
            width = width + len(source(context))
            sources[key] = source, slice(start, width)
        start = sources[key][1].start
        cells[term] = start + term.select
        if term.definition.per_joint:
            is_angle = term.name in ("dof_pos", "dof_pos_absolute")
            for place, joint in enumerate(term.select):
                if io.joints[joint] in names:
                    cells[term][place] = start + names.index(io.joints[joint])
                else:
                    cells[term][place] = joint if is_angle else constants - 1
    return list(sources.values()), cells, width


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
