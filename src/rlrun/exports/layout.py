"""From the `observations` setting to terms, and whether those fill a network's inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from itertools import combinations

import numpy as np

from rlrun.errors import InputError, nearest, plural
from rlrun.exports.raw import AS_TRAINED, RawSettings
from rlrun.exports.settings import Settings, TermConfig
from rlrun.policy.needs import inputs_read
from rlrun.policy.network import NetworkPorts
from rlrun.policy.spec import TermSpec
from rlrun.policy.terms import BODY_TERMS, TERMS, Term, TermContext
from rlrun.robots.g1 import PELVIS, TORSO
from rlrun.robots.state import Array

# rl_sar keeps these terms' scales in keys of their own.
SCALE_KEYS = {
    name: f"{name}_scale" for name in ("lin_vel", "ang_vel", "dof_pos", "dof_vel", "commands")
}


def check_terms(raw: RawSettings, settings: Settings) -> None:
    """Refuse a term that is neither built in nor registered."""
    if unknown := [entry.term for entry in settings.observations if entry.term not in TERMS]:
        found = f"the unknown {plural('term', len(unknown))} {', '.join(map(repr, unknown))}"
        fix = f"did you mean {nearest(unknown[0], TERMS)!r}? --terms FILE.py adds your own"
        raise raw.error("observations", found, f"one of {', '.join(TERMS)}", fix)


def resolve_terms(
    raw: RawSettings, settings: Settings, default_pos: Array, probe: TermContext
) -> tuple[TermSpec, ...]:
    """`probe` is a made-up step on which each term shows its width, and what it reads.

    `default_pos` is as the encoders read it, rad.
    """
    terms = []
    for entry in settings.observations:
        term = TERMS[entry.term]
        key = f"observations.{entry.term}"
        for name, parameter in list(signature(term.function).parameters.items())[1:]:
            if parameter.default is parameter.empty and name not in entry.params:
                raise raw.missing(f"{key}.params.{name}", AS_TRAINED, "VALUE")
        if entry.ahead and (term.per_joint or "ahead" not in signature(term.function).parameters):
            raise raw.error(f"{key}.ahead", str(entry.ahead), "none: only a motion has a future")
        if "ahead" in entry.params and term.built_in:
            raise raw.error(f"{key}.params.ahead", "a parameter", "`ahead` beside `params`")
        if entry.params.get("body") not in (None, PELVIS, TORSO) and entry.term in BODY_TERMS:
            raise raw.error(
                f"{key}.params.body", repr(entry.params["body"]), f"{PELVIS} or {TORSO}"
            )
        try:
            (width,) = np.asarray(term.function(probe, **entry.params), float).shape
            if term.per_joint and width != probe.robot.joints:
                raise ValueError(f"{width} values for {probe.robot.joints} joints")
            if not term.built_in:
                term = replace(term, needs=term.needs | inputs_read(term, entry.params, probe))
        except Exception as error:  # a user's term may raise anything
            found, fix = f"{error} (params: {entry.params})", "correct the term or its params"
            raise raw.error(key, found, "a flat list of numbers from the term", fix) from None
        width = len(default_pos) if term.per_joint else width
        terms.append(_resolve(raw, settings, entry, term, default_pos, width))
    if settings.observations_history_priority is None and any(t.size > t.width for t in terms):
        expected = "time (whole frames) or term (each term's frames), as in training"
        raise raw.missing("observations_history_priority", expected, "VALUE", "history")
    return tuple(terms)


def _resolve(
    raw: RawSettings,
    settings: Settings,
    entry: TermConfig,
    definition: Term,
    default_pos: Array,
    width: int,
) -> TermSpec:
    name = entry.term
    if entry.select is not None and max(entry.select, default=width) >= width:
        expected = f"indices below {width}"
        raise raw.error(f"observations.{name}.select", str(entry.select), expected)
    select = np.array(entry.select or range(width), np.intp)
    given = entry.scale
    key = f"observations.{name}.scale"
    if given is None and name in SCALE_KEYS:
        key = SCALE_KEYS[name]
        given = getattr(settings, key)
        if given is None:
            raise raw.missing(key, "the scale used in training", "VALUE", "observation_scale")
        if len(given) == width:
            given = [given[index] for index in select]
    if given is not None and len(given) not in (1, len(select)):
        expected = f"1 or {len(select)}"
        raise raw.error(key, f"{len(given)} values", expected, kind="observation_scale")
    scale = np.broadcast_to(given or 1.0, select.shape)
    bounds = np.tile([[-math.inf], [math.inf]], len(select))
    if entry.clip:
        if entry.clip[0] >= entry.clip[1]:
            raise raw.error(f"observations.{name}.clip", str(entry.clip), "lower, upper")
        factor = np.where((scale == 0) | entry.scale_first, 1, scale)
        bounds = np.sort(np.outer(entry.clip, factor), axis=0)
    if settings.clip_obs:
        bounds = bounds.clip(-settings.clip_obs, settings.clip_obs)
    offset = np.zeros(len(select))
    if name == "dof_pos":
        offset = default_pos[select]
    elif name == "dof_pos_absolute":  # the encoder bias, negated
        offset = (default_pos - settings.default_dof_pos)[select]
    ages = tuple((settings.observations_history if entry.history is None else entry.history) or [0])
    if len(entry.fill) not in (1, len(select)):
        raise raw.error(f"observations.{name}.fill", str(entry.fill), f"1 or {len(select)} values")
    ahead = tuple(entry.ahead or [0])
    return TermSpec(
        *(name, definition, entry.params, select, offset, scale, bounds, ages),
        input=entry.input,
        ahead=ahead,
        group=entry.group,
        fill=np.array(entry.fill),
    )


def fit_inputs(
    raw: RawSettings,
    settings: Settings,
    terms: tuple[TermSpec, ...],
    ports: NetworkPorts,
    encoders: Mapping[str, NetworkPorts],
) -> tuple[TermSpec, ...]:
    """The terms in the order of the networks' inputs, which they must fill exactly."""
    _check_encoded(raw, terms, encoders, ports)
    inputs = ports.inputs | {name: encoder.width for name, encoder in encoders.items()}
    first = next(iter(inputs), "")
    named = {term.input or first for term in terms}
    if named != set(inputs):
        found = f"terms for the inputs {sorted(named)}"
        expected = f"terms for each of {ports.file.path.name}'s inputs {list(inputs)}"
        fix = "give terms an `input`, or pair a state input with its output in `recurrent_state`"
        raise raw.error("observations", found, expected, fix, "observation_width")
    ordered: list[TermSpec] = []
    for name, width in inputs.items():
        own = [replace(term, input=name) for term in terms if (term.input or first) == name]
        if sum(term.size for term in own) != width:
            model = raw.locate(f"encoders.{name}" if name in encoders else "model_name").name
            raise _width_error(raw, own, f"{model} takes {width} in {name!r}", width, ports.actions)
        ordered += own
    frame = sum(term.width for term in terms)
    whole = sum(term.size for term in terms)
    if settings.num_observations not in (None, frame, whole):  # rl_sar's forks count either way
        expected = f"{frame}, the width of one frame of the terms"
        found = str(settings.num_observations)
        raise raw.error("num_observations", found, expected, kind="observation_width")
    return tuple(ordered)


def _check_encoded(
    raw: RawSettings,
    terms: tuple[TermSpec, ...],
    encoders: Mapping[str, NetworkPorts],
    ports: NetworkPorts,
) -> None:
    """Each encoder writes straight into the one place where a later network reads its output."""
    places = [term for term in terms if term.name == "encoded"]
    found = [str(term.params["encoder"]) for term in places]
    if sorted(found) != sorted(encoders) or encoders.keys() & ports.inputs.keys():
        expected = "one `encoded` term for each, and names that no input of the network has"
        raise raw.error("encoders", f"{list(encoders)}, and terms for {found}", expected)
    order = list(encoders)
    for name, term in zip(found, places, strict=True):
        key = "observations.encoded"
        if term.input in order[: order.index(name) + 1]:
            raise raw.error(key, f"{name} feeding {term.input}", "a network that runs after it")
        if term.ages != (0,) or (term.scale != 1).any() or np.isfinite(term.bounds).any():
            raise raw.error(key, "a history, a scale or a clip", "the encoder's output as it is")
        if not np.array_equal(term.select, range(encoders[name].actions)):
            expected = f"all {encoders[name].actions} of {encoders[name].file.path.name}"
            raise raw.error(key, f"{term.width} values", expected)


def _width_error(
    raw: RawSettings, terms: list[TermSpec], expected: str, width: int, actions: int
) -> InputError:
    built = sum(term.size for term in terms)
    frame = sum(term.width for term in terms)
    depth = max(len(term.ages) for term in terms)
    present = {term.name: term.width for term in terms}
    usual = {"lin_vel": 3, "ang_vel": 3, "gravity_vec": 3, "commands": 3, "gait_phase": 2}
    if any("motion" in term.definition.needs for term in terms):
        anchor = "whole_body_tracking/motion_anchor"
        del usual["commands"], usual["gait_phase"]
        usual = {f"{anchor}_pos_b": 3, f"{anchor}_ori_b": 6} | usual
    usual |= dict.fromkeys(("dof_pos", "dof_vel", "actions"), actions)
    pool = present if built > width else {n: size for n, size in usual.items() if n not in present}
    hints = [
        f"{'removing' if built > width else 'adding'} {' and '.join(names)}"
        for count in (1, 2)
        for names in combinations(pool, count)
        if sum(pool[name] for name in names) * depth == abs(width - built)
    ][:3]
    if width % frame == 0:
        hints.insert(0, f"a history of {width // frame} frames")
    table = "".join(f"\n{'':14}{term.size:5}  {term.name}" for term in terms)
    if raw.onnx_metadata:
        listed = ", ".join(entry["term"] for entry in raw.onnx_metadata.values["observations"])
        expected += f"; its metadata lists {listed}"
    fix = "list the terms used in training"
    if hints:
        fix += f"; {', or '.join(hints)} would fit"
    kind = "history" if width % frame == 0 else "observation_width"
    return raw.error("observations", f"{built} values:{table}", expected, fix, kind)
