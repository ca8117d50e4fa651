"""Repairs of the observation: its terms' order, scales and history, and a width that is wrong."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

import numpy as np

from rlrun.errors import InputError
from rlrun.exports.crosscheck import Disagreement
from rlrun.exports.layout import SCALE_KEYS
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import Export
from rlrun.exports.settings import Settings
from rlrun.policy.terms import BODY_TERMS, FIXED_TERMS, TERMS
from rlrun.robots import g1
from rlrun.robots.robot import load_robot
from rlrun.validation import priors
from rlrun.validation.diagnosis.repairs import Repair, joint_order_repair, repair
from rlrun.validation.findings import term_name
from rlrun.validation.motion_rules import G1_29

TermConfigs = list[dict[str, Any]]  # the items of `observations`
GAIT_PERIODS = (0.6, 0.7, 0.8, 1.0)  # s
MAX_SWAPPED = 12  # terms; with more, only the usual orders are tried
MAX_MOVED = 8  # terms; with more, moving a single one is not tried
MAX_FRAMES_TRIED = 25  # of history
_SELDOM_FORGOTTEN = ("dof_pos_absolute", "roll_pitch", *FIXED_TERMS, *BODY_TERMS)
WIDTH_KINDS = ("observation_width", "history")


def _term_configs(settings: Settings) -> TermConfigs:
    return [config.model_dump(exclude_defaults=True) for config in settings.observations]


def _without(configs: TermConfigs, key: str) -> TermConfigs:
    return [{k: value for k, value in config.items() if k != key} for config in configs]


def input_repairs(spec: Export) -> Iterator[Repair]:
    """Repairs of the terms' order, scales and history, and of a gait clock's period."""
    configs = _term_configs(spec.settings)
    yield from _order(configs)
    yield from _scales(spec, configs)
    yield from _history(spec.settings, configs)
    for period in GAIT_PERIODS:
        clocks = [
            config | {"params": config["params"] | {"period": period}}
            if "period" in config.get("params", {})
            else config
            for config in configs
        ]
        yield repair("control_period", f"set the gait period to {period:g} s", observations=clocks)


def _order(configs: TermConfigs) -> Iterator[Repair]:
    names = [term_name(config["term"]) for config in configs]
    count = len(configs)
    orders: list[tuple[str, list[int]]] = []
    if count <= MAX_SWAPPED:
        for a, b in combinations(range(count), 2):
            swapped = list(range(count))
            swapped[a], swapped[b] = b, a
            orders.append((f"swap the terms {names[a]} and {names[b]}", swapped))
    if count <= MAX_MOVED:
        for a, b in permutations(range(count), 2):
            moved = [place for place in range(count) if place != a]
            moved.insert(b, a)
            orders.append((f"move the term {names[a]} to place {b + 1}", moved))
    orders += [("list the terms in the usual order", o) for o in priors.term_orders(names)]
    for text, order in orders:
        yield repair("term_order", text, observations=[configs[place] for place in order])


def _scales(spec: Export, configs: TermConfigs) -> Iterator[Repair]:
    def scaled(scales: dict[str, Any]) -> Repair:
        text = " and ".join(f"{term_name(term)} by {scale}" for term, scale in scales.items())
        values = {SCALE_KEYS[term]: scale for term, scale in scales.items() if term in SCALE_KEYS}
        rescaled = [  # a term's own scale wins over its key
            config | {"scale": scales[config["term"]]}
            if config["term"] in scales and ("scale" in config or config["term"] not in SCALE_KEYS)
            else config
            for config in configs
        ]
        if rescaled != configs:
            values["observations"] = rescaled
        return repair("observation_scale", f"scale {text}", len(scales) > 1, **values)

    present = {term.name: term.scale for term in spec.terms}
    for term, scale in present.items():
        factors = (0.5, 2) if term in SCALE_KEYS and not np.ptp(scale) else ()
        for new in [*priors.TERM_SCALES.get(term, [1.0]), *(float(scale[0] * f) for f in factors)]:
            if np.size(new) in (1, len(scale)) and (scale != new).any():
                yield scaled({term: new})
    if {"ang_vel", "dof_vel"} <= present.keys():
        for gyro, speeds in priors.SPEED_SCALES:
            if present["ang_vel"][0] != gyro and present["dof_vel"][0] != speeds:
                yield scaled({"ang_vel": gyro, "dof_vel": speeds})
    text = "do not clip the observation"
    yield repair("observation_scale", text, observations=_without(configs, "clip"), clip_obs=None)


def _history(settings: Settings, configs: TermConfigs) -> Iterator[Repair]:
    if max(len(config.get("history", settings.observations_history)) for config in configs) < 2:
        return
    other = "term" if settings.observations_history_priority == "time" else "time"
    joined = f"join the history by {'term' if other == 'term' else 'whole frames'}"
    layout: dict[str, Any] = {"observations_history_priority": other}
    flipped = {
        "observations_history": settings.observations_history[::-1],
        "observations": [
            e | {"history": e["history"][::-1]} if "history" in e else e for e in configs
        ],
    }
    yield repair("history", joined, **layout)
    yield repair("history", "reverse the history's order in time", **flipped)
    yield repair("history", f"{joined}, and reverse it in time", True, **layout, **flipped)
    frames = list(range(len(settings.observations_history)))
    if len(frames) > 1:
        for ages in (frames, frames[::-1]):
            yield repair("history", f"use the frames {ages}", observations_history=ages)


def load_repairs(raw: RawSettings, error: InputError) -> Iterator[Repair]:
    """Repairs for an export that does not load. Most will not load either, and are dropped."""
    if isinstance(error, Disagreement):
        text = f"follow the network's metadata in {', '.join(error.overrides)}"
        yield Repair(error.kind, text, error.overrides)
    elif error.kind == "control_period":
        yield repair(error.kind, "run the policy every 20 ms", dt=0.005, decimation=4)
    elif error.kind == "motion_joint_order":
        for order in ("sdk", "isaac_lab"):
            text = f"read the motion's joints in {order} order"
            yield repair(error.kind, text, motion_joint_order=order)
    elif error.kind == "joint_order":
        for robot in (G1_29, load_robot(g1.REDUCED)):
            for whose, joints in priors.joint_orders(robot.joint_names).items():
                yield joint_order_repair(whose, joints)
    elif error.kind in WIDTH_KINDS:
        yield from _width(raw.settings())


def _width(settings: Settings) -> Iterator[Repair]:
    configs = _term_configs(settings)

    def listed(text: str, terms: TermConfigs, **more: Any) -> Repair:
        return repair("observation_width", text, observations=terms, num_observations=None, **more)

    yield listed("drop num_observations, which does not match the terms", configs)
    if not settings.observations_history_priority:
        for way in ("term", "time"):
            yield repair("history", f"join the history by {way}", observations_history_priority=way)
    for frames in range(1, MAX_FRAMES_TRIED + 1):
        for priority in ("term", "time") if frames > 1 else (None,):
            for ages in (list(range(frames))[::-1], list(range(frames))):
                yield repair(
                    "history",
                    f"keep a history of {frames} frames" if frames > 1 else "keep no history",
                    observations=_without(configs, "history"),
                    observations_history=ages,
                    observations_history_priority=priority,
                    observations_history_fill="first" if priority == "term" else "zeros",
                )
    for count in (1, 2):
        for extra in combinations(range(min(len(configs), MAX_SWAPPED)), count):
            names = " and ".join(term_name(configs[place]["term"]) for place in extra)
            yield listed(f"remove {names}", [e for n, e in enumerate(configs) if n not in extra])

    present = {config["term"] for config in configs}
    absent = [term for term in TERMS if term not in (*present, *_SELDOM_FORGOTTEN)]
    for term in absent:
        for config, scale in _likely_configs(term, settings):
            for place in range(len(configs) + 1):
                where = f"after {term_name(configs[place - 1]['term'])}" if place else "first"
                terms = [*configs[:place], config, *configs[place:]]
                yield listed(f"add the term {term_name(term)} {where}", terms, **scale)
    for pair in combinations(absent, 2):
        (a, scale_a), (b, scale_b) = (next(_likely_configs(term, settings)) for term in pair)
        terms = [*configs, a, b]
        text = f"add the terms {' and '.join(map(term_name, pair))}"
        for order in priors.term_orders([config["term"] for config in terms])[:1]:
            yield listed(text, [terms[place] for place in order], **scale_a, **scale_b)


def _likely_configs(
    term: str, settings: Settings
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """A missing term's likely configs, each with the override that its scale needs."""
    if term in ("gait_phase", "feet_phase"):
        for period in GAIT_PERIODS:
            for still in ({"still_below": 0.1}, {}):
                yield {"term": term, "params": {"period": period, **still}}, {}
    elif term in SCALE_KEYS and getattr(settings, SCALE_KEYS[term]) is None:
        for scale in priors.TERM_SCALES.get(term, [1.0]):
            yield {"term": term}, {SCALE_KEYS[term]: scale}
    else:
        yield {"term": term}, {}
