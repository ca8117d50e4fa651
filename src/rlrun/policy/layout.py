"""The observation's layout: which value of which term, how old and how scaled, is where."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from inspect import signature
from itertools import combinations
from typing import Any

import numpy as np

from rlrun.errors import InputError, nearest
from rlrun.policy.draft import Draft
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


@dataclass(frozen=True)
class Span:
    """Where one frame of one block lies in the network's input."""

    block: Block
    age: int
    start: int

    @property
    def slice(self) -> slice:
        return slice(self.start, self.start + self.block.width)


def resolve_blocks(
    draft: Draft, settings: Settings, default_pos: Array, probe: Step
) -> list[Block]:
    """`probe` is a made-up step on which each term shows its width."""
    blocks = []
    for entry in settings.observations:
        term = TERMS[entry.term]
        for name, parameter in list(signature(term.function).parameters.items())[1:]:
            if parameter.default is parameter.empty and name not in entry.params:
                key = f"observations.{entry.term}.params.{name}"
                fix = f"add it, or pass --set {key}=VALUE"
                raise draft.error(
                    key, found="nothing", expected="the value used in training", fix=fix
                )
        try:
            values = np.asarray(partial(term.function, **entry.params)(probe), float)
            (width,) = values.shape
            if term.per_joint and width != probe.robot.joints:
                raise ValueError(f"{width} values for {probe.robot.joints} joints")
        except Exception as error:  # a user's term may raise anything
            raise draft.error(
                f"observations.{entry.term}",
                found=f"{error} (params: {entry.params})",
                expected="a flat list of numbers from the term",
                fix="correct the term or its params",
            ) from None
        blocks.append(
            _block(
                draft, settings, entry, default_pos, len(default_pos) if term.per_joint else width
            )
        )
    return blocks


def check_terms(draft: Draft, settings: Settings) -> None:
    for entry in settings.observations:
        if entry.term not in TERMS:
            raise draft.error(
                "observations",
                found=f"the unknown term {entry.term!r}",
                expected=f"one of {', '.join(TERMS)}",
                fix=f"did you mean {nearest(entry.term, TERMS)!r}? --terms FILE.py adds your own",
            )


def _block(draft: Draft, settings: Settings, entry: Entry, default_pos: Array, width: int) -> Block:
    key = f"observations.{entry.term}"
    select = np.array(range(width) if entry.select is None else entry.select, np.intp)
    if not select.size or select.max() >= width:
        expected = f"indices below {width}"
        raise draft.error(
            f"{key}.select", found=str(entry.select), expected=expected, fix="correct it"
        )
    given, key = entry.scale, f"{key}.scale"
    if given is None and entry.term in SCALE_KEYS:
        key = SCALE_KEYS[entry.term]
        given = getattr(settings, key)
        if given is None:
            fix, expected = f"add it, or pass --set {key}=VALUE", "the scale used in training"
            raise draft.error(
                key, found="nothing", expected=expected, fix=fix, kind="observation_scale"
            )
        if len(given) == width and entry.select is not None:
            given = [given[index] for index in select]
    if given is not None and len(given) not in (1, len(select)):
        found, expected = f"{len(given)} values", f"1 or {len(select)}"
        raise draft.error(
            key, found=found, expected=expected, fix="correct it", kind="observation_scale"
        )
    scale = np.broadcast_to(given or 1.0, select.shape)
    bounds = np.tile([[-math.inf], [math.inf]], len(select))
    if entry.clip:
        if entry.clip[0] >= entry.clip[1]:
            raise draft.error(
                "observations",
                found=f"clip {entry.clip}",
                expected="lower, upper",
                fix="correct it",
            )
        factor = np.where((scale == 0) | entry.scale_first, 1, scale)
        bounds = np.sort(np.outer(entry.clip, factor), axis=0)
    if settings.clip_obs:
        bounds = bounds.clip(-settings.clip_obs, settings.clip_obs)
    offset = default_pos[select] if entry.term == "dof_pos" else np.zeros(len(select))
    ages = tuple((settings.observations_history if entry.history is None else entry.history) or [0])
    return Block(
        entry.term,
        TERMS[entry.term],
        entry.params,
        select,
        offset,
        scale,
        bounds,
        ages,
        entry.input,
    )


def lay_out(draft: Draft, settings: Settings, blocks: list[Block], wiring: Wiring) -> list[Span]:
    """Place the blocks in the network's inputs, which they must fill exactly."""
    if settings.observations_history_priority is None and any(len(b.ages) > 1 for b in blocks):
        expected, fix = "time (whole frames) or term (each term's frames)", "set it as in training"
        raise draft.error(
            "observations_history_priority",
            found="nothing",
            expected=expected,
            fix=fix,
            kind="history",
        )
    first = next(iter(wiring.inputs), "")
    named = {block.input or first for block in blocks}
    if named != set(wiring.inputs):
        raise draft.error(
            "observations",
            found=f"terms for the inputs {sorted(named)}",
            expected=f"terms for each of {wiring.path.name}'s inputs {list(wiring.inputs)}",
            fix="give terms an `input`, or pair a state input with its output in `recurrent_state`",
            kind="observation_width",
        )
    spans: list[Span] = []
    start = 0
    for name, width in wiring.inputs.items():
        own = [block for block in blocks if (block.input or first) == name]
        if sum(block.width * len(block.ages) for block in own) != width:
            raise _width_error(
                draft, own, f"{wiring.path.name} takes {width} in {name!r}", width, wiring
            )
        frames = [(place, block, age) for block in own for place, age in enumerate(block.ages)]
        if settings.observations_history_priority == "time":
            frames.sort(key=lambda frame: frame[0])
        for _, block, age in frames:
            spans.append(Span(block, age, start))
            start += block.width
    frame = sum(block.width for block in blocks)
    if settings.num_observations not in (None, frame):
        found, expected = (
            str(settings.num_observations),
            f"{frame}, the width of one frame of the terms",
        )
        raise draft.error(
            "num_observations",
            found=found,
            expected=expected,
            fix="correct it",
            kind="observation_width",
        )
    return spans


def _width_error(
    draft: Draft, blocks: list[Block], expected: str, width: int, wiring: Wiring
) -> InputError:
    built = sum(block.width * len(block.ages) for block in blocks)
    frame, depth = sum(block.width for block in blocks), max(len(block.ages) for block in blocks)
    present = {block.name: block.width for block in blocks}
    usual = {"lin_vel": 3, "ang_vel": 3, "gravity_vec": 3, "commands": 3, "gait_phase": 2}
    if any("motion" in block.term.needs for block in blocks):
        anchor = "whole_body_tracking/motion_anchor"
        usual = {
            f"{anchor}_pos_b": 3,
            "lin_vel": 3,
            f"{anchor}_ori_b": 6,
            "ang_vel": 3,
            "gravity_vec": 3,
        }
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
    table = "".join(f"\n{'':14}{b.width * len(b.ages):5}  {b.name}" for b in blocks)
    fix = "list the terms used in training" + (
        f"; {', or '.join(hints)} would fit" if hints else ""
    )
    kind = "history" if width % frame == 0 else "observation_width"
    return draft.error(
        "observations", found=f"{built} values:{table}", expected=expected, fix=fix, kind=kind
    )
