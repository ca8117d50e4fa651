"""Builds the network's input on every step, with as few array operations as the layout allows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rlrun.policy.layout import Block
from rlrun.policy.spec import PolicySpec
from rlrun.policy.terms import Step, Values
from rlrun.robots.state import Array


class Observer:
    """Terms write raw values into the newest row of a history; one gather then orders them all."""

    def __init__(self, spec: PolicySpec, probe: Step, out: Array) -> None:
        self._out = out
        self._fill = spec.settings.observations_history_fill
        names = probe.robot.joint_names
        # A joint that this robot lacks reads as at its default, at rest, from these constant cells.
        constants = np.append(spec.default_pos, 0.0)
        width = len(constants)
        places: dict[tuple[str, str], tuple[Callable[[Step], Values], slice]] = {}
        columns: dict[Block, Array] = {}
        for block in spec.blocks:
            key = (block.name, repr(block.params))
            if key not in places:
                function = (
                    partial(block.term.function, **block.params)
                    if block.params
                    else block.term.function
                )
                places[key] = function, slice(width, width := width + len(function(probe)))
            start = places[key][1].start
            columns[block] = start + block.select
            if block.term.per_joint:
                is_angle = block.name.startswith("dof_pos")
                absent = block.select if is_angle else np.full(block.width, len(constants) - 1)
                joints = [spec.joints[index] for index in block.select]
                present = [start + names.index(name) if name in names else -1 for name in joints]
                columns[block] = np.where(np.less(present, 0), absent, present)

        self._history = np.zeros((1 + max(span.age for span in spec.spans), width), np.float32)
        self._history[:, : len(constants)] = constants
        self._blank = self._history[0].copy()  # a row that is observed as zeros
        for block in spec.blocks:
            self._blank[columns[block]] = block.offset
        self._blank[: len(constants)] = constants
        self._writers = [(function, self._history[0, cells]) for function, cells in places.values()]
        self._flat = self._history.reshape(-1)
        self._older, self._newer = self._flat[width:].data, self._flat[:-width].data
        self._has_history = len(self._history) > 1

        def joined(field: str) -> Array:
            return np.hstack([getattr(span.block, field) for span in spec.spans]).astype(np.float32)

        self._index = np.concatenate(
            [span.age * width + columns[span.block] for span in spec.spans]
        )
        lower, upper = joined("bounds")
        operations = [
            (np.subtract, joined("offset"), 0),
            (np.multiply, joined("scale"), 1),
            (np.maximum, lower, -np.inf),
            (np.minimum, upper, np.inf),
        ]
        self._operations = [
            (apply, by) for apply, by, neutral in operations if (by != neutral).any()
        ]

    def observe(self, step: Step) -> None:
        if self._has_history:
            if not step.index:
                self._start_history(step)
            self._older[:] = self._newer  # a memmove; numpy would copy the overlap twice
        for function, cells in self._writers:
            cells[...] = function(step)
        out = self._out
        self._flat.take(self._index, None, out, "clip")  # "raise" would buffer the result
        for apply, by in self._operations:
            apply(out, by, out=out)

    def _start_history(self, step: Step) -> None:
        self._history[0] = self._blank
        if self._fill != "zeros":
            first = replace(step, index=-1 if self._fill == "previous" else 0, memory={})
            for function, cells in self._writers:
                cells[...] = function(first)
        self._history[1:] = self._history[0]
