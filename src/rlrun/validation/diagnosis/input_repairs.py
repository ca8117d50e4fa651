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
from rlrun.policy.terms import TERMS
from rlrun.validation import priors
from rlrun.validation.diagnosis.repairs import Repair, listing, repair
from rlrun.validation.priors import term_name

Entries = list[dict[str, Any]]
GAIT_PERIODS = (0.6, 0.7, 0.8, 1.0)  # s
MAX_SHUFFLED = 12  # terms; with more, only the usual orders are tried
MAX_HISTORY = 25  # frames
WIDTH_KINDS = ("observation_width", "history")


def _entries(settings: Settings) -> Entries:
    return [entry.model_dump(exclude_defaults=True) for entry in settings.observations]


def input_repairs(spec: Export) -> Iterator[Repair]:
    entries = _entries(spec.settings)
    yield from _order(entries)
    yield from _scales(spec, entries)
    yield from _history(spec.settings, entries)
    for period in GAIT_PERIODS:
        clocks = [
            entry | {"params": entry["params"] | {"period": period}}
            if "period" in entry.get("params", {})
            else entry
            for entry in entries
        ]
        yield repair("control_period", f"set the gait period to {period:g} s", observations=clocks)


def _order(entries: Entries) -> Iterator[Repair]:
    names, count = [term_name(entry["term"]) for entry in entries], len(entries)
    orders: list[tuple[str, list[int]]] = []
    for a, b in combinations(range(count if count <= MAX_SHUFFLED else 0), 2):
        swapped = [{a: b, b: a}.get(place, place) for place in range(count)]
        orders.append((f"swap the terms {names[a]} and {names[b]}", swapped))
    for a, b in permutations(range(count if count <= 8 else 0), 2):
        moved = [place for place in range(count) if place != a]
        moved.insert(b, a)
        orders.append((f"move the term {names[a]} to place {b + 1}", moved))
    orders += [("list the terms in the usual order", o) for o in priors.term_orders(names)]
    for text, order in orders:
        yield repair("term_order", text, observations=[entries[place] for place in order])


def _scales(spec: Export, entries: Entries) -> Iterator[Repair]:
    def scaled(scales: dict[str, Any]) -> Repair:
        text = " and ".join(f"{term_name(term)} by {scale}" for term, scale in scales.items())
        values = {SCALE_KEYS[term]: scale for term, scale in scales.items() if term in SCALE_KEYS}
        own = [  # a term's own scale wins over its key
            entry | {"scale": scales[entry["term"]]}
            if entry["term"] in scales and ("scale" in entry or entry["term"] not in SCALE_KEYS)
            else entry
            for entry in entries
        ]
        values |= {"observations": own} if own != entries else {}
        return repair("observation_scale", f"scale {text}", len(scales) > 1, **values)

    present = {term.name: term.scale for term in spec.terms}
    for term, scale in present.items():
        factors = (0.5, 2) if term in SCALE_KEYS and not np.ptp(scale) else ()
        for new in [*priors.TERM_SCALES.get(term, [1.0]), *(float(scale[0] * f) for f in factors)]:
            if np.size(new) in (1, len(scale)) and (scale != new).any():
                yield scaled({term: new})
    for gyro, speeds in priors.SPEED_SCALES if {"ang_vel", "dof_vel"} <= present.keys() else ():
        if present["ang_vel"][0] != gyro and present["dof_vel"][0] != speeds:
            yield scaled({"ang_vel": gyro, "dof_vel": speeds})
    unclipped = [{key: value for key, value in e.items() if key != "clip"} for e in entries]
    text = "do not clip the observation"
    yield repair("observation_scale", text, observations=unclipped, clip_obs=None)


def _history(settings: Settings, entries: Entries) -> Iterator[Repair]:
    if max(len(entry.get("history", settings.observations_history)) for entry in entries) < 2:
        return
    other = "term" if settings.observations_history_priority == "time" else "time"
    joined = f"join the history by {'term' if other == 'term' else 'whole frames'}"
    layout: dict[str, Any] = {"observations_history_priority": other}
    flipped = {
        "observations_history": settings.observations_history[::-1],
        "observations": [
            e | {"history": e["history"][::-1]} if "history" in e else e for e in entries
        ],
    }
    yield repair("history", joined, **layout)
    yield repair("history", "reverse the history's order in time", **flipped)
    yield repair("history", f"{joined}, and reverse it in time", True, **layout, **flipped)
    count = len(settings.observations_history)
    for ages in (list(range(count)), list(range(count))[::-1]) if count > 1 else ():
        yield repair("history", f"use the frames {ages}", observations_history=ages)


def load_repairs(draft: RawSettings, error: InputError) -> Iterator[Repair]:
    """For an export that does not load. Most of these will not load either, and drop out."""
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
        for robot in (priors.FULL, priors.SMALL):
            for whose, joints in priors.joint_orders(robot.joint_names).items():
                yield listing(whose, joints)
    elif error.kind in WIDTH_KINDS:
        yield from _width(draft.settings())


def _width(settings: Settings) -> Iterator[Repair]:
    entries = _entries(settings)

    def listed(text: str, terms: Entries, **more: Any) -> Repair:
        return repair("observation_width", text, observations=terms, num_observations=None, **more)

    yield listed("drop num_observations, which does not match the terms", entries)
    for way in () if settings.observations_history_priority else ("term", "time"):
        yield repair("history", f"join the history by {way}", observations_history_priority=way)
    for frames in range(1, MAX_HISTORY + 1):
        bare = [{key: value for key, value in e.items() if key != "history"} for e in entries]
        for priority in ("term", "time") if frames > 1 else (None,):
            for ages in (list(range(frames))[::-1], list(range(frames))):
                yield repair(
                    "history",
                    f"keep a history of {frames} frames" if frames > 1 else "keep no history",
                    observations=bare,
                    observations_history=ages,
                    observations_history_priority=priority,
                    observations_history_fill="first" if priority == "term" else "zeros",
                )
    for count in (1, 2):
        for extra in combinations(range(min(len(entries), MAX_SHUFFLED)), count):
            names = " and ".join(term_name(entries[place]["term"]) for place in extra)
            yield listed(f"remove {names}", [e for n, e in enumerate(entries) if n not in extra])

    present = {entry["term"] for entry in entries}
    absent = [term for term in TERMS if term not in present and term != "dof_pos_absolute"]
    for term in absent:
        for entry, scale in _forms(term, settings):
            for place in range(len(entries) + 1):
                where = f"after {term_name(entries[place - 1]['term'])}" if place else "first"
                terms = [*entries[:place], entry, *entries[place:]]
                yield listed(f"add the term {term_name(term)} {where}", terms, **scale)
    for pair in combinations(absent, 2):
        (a, scale_a), (b, scale_b) = (next(_forms(term, settings)) for term in pair)
        terms, text = [*entries, a, b], f"add the terms {' and '.join(map(term_name, pair))}"
        for order in priors.term_orders([entry["term"] for entry in terms])[:1]:
            yield listed(text, [terms[place] for place in order], **scale_a, **scale_b)


def _forms(term: str, settings: Settings) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """A missing term's likely entries, each with the setting that its scale needs."""
    if term in ("gait_phase", "feet_phase"):
        for period in GAIT_PERIODS:
            for still in ({"still_below": 0.1}, {}):
                yield {"term": term, "params": {"period": period, **still}}, {}
    elif term in SCALE_KEYS and getattr(settings, SCALE_KEYS[term]) is None:
        for scale in priors.TERM_SCALES.get(term, [1.0]):
            yield {"term": term}, {SCALE_KEYS[term]: scale}
    else:
        yield {"term": term}, {}
