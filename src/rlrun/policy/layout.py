"""The observation's layout: which value of which term, how old and how scaled, is where."""

from __future__ import annotations

import math
from dataclasses import dataclass
from inspect import signature
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import InputError, nearest
from rlrun.policy.draft import AS_TRAINED, Draft
from rlrun.policy.network import Wiring
from rlrun.policy.settings import Entry, Settings
from rlrun.policy.terms import TERMS, Step, Term
from rlrun.robots.state import Array

# rl_sar keeps these terms' scales in keys of their own.
SCALE_KEYS = {
    name: f"{name}_scale" for name in ("lin_vel", "ang_vel", "dof_pos", "dof_vel", "commands")
}


@dataclass(frozen=True, eq=False)
class Block:
    """One entry of `observations`, resolved: clip((value[select] - offset) * scale)."""

    name: str
    term: Term
    params: dict[str, Any]
    select: Array  # into the term's values; for a per-joint term, into the policy's joints
    offset: Array
    scale: Array
    bounds: Array  # [(lower, upper), value]
    ages: tuple[int, ...]  # in policy steps, 0 being now, in the order of the input
    input: str | None

    @property
    def width(self) -> int:
        return len(self.select)

    @property
    def size(self) -> int:
        """With its history."""
        return self.width * len(self.ages)


@dataclass(frozen=True)
class Span:
    """Where one frame of one block lies in the network's input."""

    block: Block
    age: int
    start: int

    @property
    def slice(self) -> slice:
        return slice(self.start, self.start + self.block.width)


def check_terms(draft: Draft, settings: Settings) -> None:
    if unknown := [entry.term for entry in settings.observations if entry.term not in TERMS]:
        found = f"the unknown term{'s' * (len(unknown) > 1)} {', '.join(map(repr, unknown))}"
        fix = f"did you mean {nearest(unknown[0], TERMS)!r}? --terms FILE.py adds your own"
        raise draft.error("observations", found, f"one of {', '.join(TERMS)}", fix)


def resolve_blocks(
    draft: Draft, settings: Settings, default_pos: Array, probe: Step
) -> tuple[Block, ...]:
    """`probe` is a made-up step on which each term shows its width."""
    blocks = []
    for entry in settings.observations:
        term, key = TERMS[entry.term], f"observations.{entry.term}"
        for name, parameter in list(signature(term.function).parameters.items())[1:]:
            if parameter.default is parameter.empty and name not in entry.params:
                raise draft.missing(f"{key}.params.{name}", AS_TRAINED, "VALUE")
        try:
            (width,) = np.asarray(term.function(probe, **entry.params), float).shape
            if term.per_joint and width != probe.robot.joints:
                raise ValueError(f"{width} values for {probe.robot.joints} joints")
        except Exception as error:  # a user's term may raise anything
            found, fix = f"{error} (params: {entry.params})", "correct the term or its params"
            raise draft.error(key, found, "a flat list of numbers from the term", fix) from None
        width = len(default_pos) if term.per_joint else width
        blocks.append(_block(draft, settings, entry, default_pos, width))
    return tuple(blocks)


def _block(draft: Draft, settings: Settings, entry: Entry, default_pos: Array, width: int) -> Block:
    name = entry.term
    if entry.select is not None and max(entry.select, default=width) >= width:
        expected = f"indices below {width}"
        raise draft.error(f"observations.{name}.select", str(entry.select), expected)
    select = np.array(entry.select or range(width), np.intp)
    given, key = entry.scale, f"observations.{name}.scale"
    if given is None and name in SCALE_KEYS:
        key = SCALE_KEYS[name]
        given = getattr(settings, key)
        if given is None:
            raise draft.missing(key, "the scale used in training", "VALUE", "observation_scale")
        if len(given) == width:
            given = [given[index] for index in select]
    if given is not None and len(given) not in (1, len(select)):
        expected = f"1 or {len(select)}"
        raise draft.error(key, f"{len(given)} values", expected, kind="observation_scale")
    scale = np.broadcast_to(given or 1.0, select.shape)
    bounds = np.tile([[-math.inf], [math.inf]], len(select))
    if entry.clip:
        if entry.clip[0] >= entry.clip[1]:
            raise draft.error(f"observations.{name}.clip", str(entry.clip), "lower, upper")
        factor = np.where((scale == 0) | entry.scale_first, 1, scale)
        bounds = np.sort(np.outer(entry.clip, factor), axis=0)
    if settings.clip_obs:
        bounds = bounds.clip(-settings.clip_obs, settings.clip_obs)
    offset = default_pos[select] if name == "dof_pos" else np.zeros(len(select))
    ages = tuple((settings.observations_history if entry.history is None else entry.history) or [0])
    return Block(name, TERMS[name], entry.params, select, offset, scale, bounds, ages, entry.input)


def lay_out(
    draft: Draft, settings: Settings, blocks: tuple[Block, ...], wiring: Wiring
) -> tuple[Span, ...]:
    """Place the blocks in the network's inputs, which they must fill exactly."""
    if settings.observations_history_priority is None and any(len(b.ages) > 1 for b in blocks):
        expected = "time (whole frames) or term (each term's frames), as in training"
        raise draft.missing("observations_history_priority", expected, "VALUE", "history")
    first = next(iter(wiring.inputs), "")
    named = {block.input or first for block in blocks}
    if named != set(wiring.inputs):
        found = f"terms for the inputs {sorted(named)}"
        expected = f"terms for each of {wiring.path.name}'s inputs {list(wiring.inputs)}"
        fix = "give terms an `input`, or pair a state input with its output in `recurrent_state`"
        raise draft.error("observations", found, expected, fix, "observation_width")
    spans: list[Span] = []
    start = 0
    for name, width in wiring.inputs.items():
        own = [block for block in blocks if (block.input or first) == name]
        if sum(block.size for block in own) != width:
            raise _width_error(draft, own, name, wiring)
        frames = [(place, block, age) for block in own for place, age in enumerate(block.ages)]
        if settings.observations_history_priority == "time":
            frames.sort(key=lambda frame: frame[0])
        for _, block, age in frames:
            spans.append(Span(block, age, start))
            start += block.width
    frame = sum(block.width for block in blocks)
    if settings.num_observations not in (None, frame, start):  # rl_sar's forks count either way
        expected = f"{frame}, the width of one frame of the terms"
        found = str(settings.num_observations)
        raise draft.error("num_observations", found, expected, kind="observation_width")
    return tuple(spans)


def _width_error(draft: Draft, blocks: list[Block], name: str, wiring: Wiring) -> InputError:
    built, width = sum(block.size for block in blocks), wiring.inputs[name]
    frame, depth = sum(block.width for block in blocks), max(len(block.ages) for block in blocks)
    present = {block.name: block.width for block in blocks}
    usual = {"lin_vel": 3, "ang_vel": 3, "gravity_vec": 3, "commands": 3, "gait_phase": 2}
    if any("motion" in block.term.needs for block in blocks):
        anchor = "whole_body_tracking/motion_anchor"
        del usual["commands"], usual["gait_phase"]
        usual = {f"{anchor}_pos_b": 3, f"{anchor}_ori_b": 6} | usual
    usual |= dict.fromkeys(("dof_pos", "dof_vel", "actions"), wiring.actions)
    pool = present if built > width else {n: size for n, size in usual.items() if n not in present}
    hints = [
        f"{'removing' if built > width else 'adding'} {' and '.join(names)}"
        for count in (1, 2)
        for names in combinations(pool, count)
        if sum(pool[name] for name in names) * depth == abs(width - built)
    ][:3]
    if width % frame == 0:
        hints.insert(0, f"a history of {width // frame} frames")
    table = "".join(f"\n{'':14}{block.size:5}  {block.name}" for block in blocks)
    expected = f"{Path(str(draft.values['model_name'])).name} takes {width} in {name!r}"
    if draft.witness:
        terms = ", ".join(entry["term"] for entry in draft.witness.values["observations"])
        expected += f"; its metadata lists {terms}"
    fix = "list the terms used in training" + f"; {', or '.join(hints)} would fit" * bool(hints)
    kind = "history" if width % frame == 0 else "observation_width"
    return draft.error("observations", f"{built} values:{table}", expected, fix, kind)
