"""Runs an unusual setting against the usual one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlrun.errors import InputError
from rlrun.exports.resolve import Export, build_spec
from rlrun.robots.state import STILL, Array
from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.validation.diagnosis.input_repairs import input_repairs
from rlrun.validation.diagnosis.repairs import Repair, joint_repairs, suggested_repairs
from rlrun.validation.findings import Finding
from rlrun.validation.measures import measure
from rlrun.validation.motion_rules import stated_rate
from rlrun.validation.priors import unusual_count
from rlrun.validation.rollout import quick_rollout, waiting_pose
from rlrun.validation.static import static_findings
from rlrun.validation.trials import STRESS, PolicyUnderTest, Trial
from rlrun.validation.workers import Workers

# Clearly better is by this factor and by this amount, in one measure, and not so much worse in
# the other.
CLEARLY = {"rad": (1.4, 0.02), "m/s": (1.5, 0.06), "chatter": (2.5, 0.15)}
MAX_ALTERNATIVES = 3  # for each unusual setting
_SCHEDULE = ((1, STILL), (3, (0.6, 0, 0)), (2, (0, 0.5, 0)), (2, (0.3, 0, 0.8)))
_TRIALS = [Trial(n, Disturbances(delay=STRESS.delay * (n - 1)), _SCHEDULE, until=8) for n in (1, 2)]


class Figures(NamedTuple):
    """What two settings are compared by."""

    error: float  # rad or m/s; infinite after a fall
    chatter: float  # rad/s


def outdone(
    policy: PolicyUnderTest, findings: Sequence[Finding], workers: Workers
) -> dict[str, Finding]:
    """Those of these unusual `findings` whose usual value does clearly better, by their text."""
    options = list(_alternatives(policy.spec, findings))
    if not options:
        return {}
    policies = [policy, *(replace(policy, spec=spec) for _, _, spec in options)]
    pose = waiting_pose(policy)  # they share the walker
    jobs = [(each, trial, pose) for each in policies for trial in _TRIALS]
    figures = workers.map("trying usual values", lambda job: quick_figures(*job), jobs)
    own, *others = (figures[n : n + len(_TRIALS)] for n in range(0, len(jobs), len(_TRIALS)))
    unit = "rad" if policy.spec.motion else "m/s"
    worse = {}
    for (found, repair, _), theirs in reversed(list(zip(options, others, strict=True))):
        gains = [_gain(a, b, unit) for a, b in zip(own, theirs, strict=True)]
        if all(gains):
            text = f"{found.text}. To {repair.text} does clearly better: {gains[0]}"
            worse[found.text] = replace(found, text=text, overrides=repair.overrides)
    return worse


def _alternatives(
    spec: Export, findings: Sequence[Finding]
) -> Iterator[tuple[Finding, Repair, Export]]:
    """For each finding, the most usual repairs that settle it and bring no other."""
    kinds = {found.mistake for found in findings}
    repairs = [*suggested_repairs(findings), *joint_repairs(spec, None), *input_repairs(spec)]
    before = {found.rule for found in static_findings(spec)}
    stated = stated_rate(spec.motion) if spec.motion else None
    built = []
    for repair in {repr(r.overrides): r for r in repairs if r.kind in kinds}.values():
        if repair.kind == "motion_rate" and repair.overrides.get("motion_fps") != stated:
            continue  # a slower motion helps any policy
        with suppress(InputError):
            other = build_spec(spec.draft.overridden(repair.overrides))
            left = static_findings(other)
            if {found.rule for found in left} <= before:
                built.append((unusual_count(other) + 0.25 * repair.rough, repair, other, left))
    built.sort(key=lambda option: option[0])
    for found in findings:
        if found.rule == "pose_offset":  # which only the runs show
            yield from (
                (found, r, other) for _, r, other, _ in built if r.overrides == found.overrides
            )
            continue
        same_rule = sum(each.rule == found.rule for each in findings)
        settling = [
            (found, repair, other)
            for _, repair, other, left in built
            if repair.kind == found.mistake
            and found not in left
            and sum(each.rule == found.rule for each in left) < same_rule
        ]
        yield from settling[:MAX_ALTERNATIVES]


def quick_figures(policy: PolicyUnderTest, trial: Trial, pose: Array | None) -> Figures:
    """Of the policy alone, from standing in `pose` (rad) or in its default."""
    trace = quick_rollout(policy, trial, pose)
    measures = measure(policy, trial, trace)
    if not (measures and trace.ending.completed):
        return Figures(np.inf, np.inf)
    return Figures(measures.error or 0.0, measures.chatter)


def _gain(own: Figures, usual: Figures, unit: str) -> str | None:
    """In what the usual value does clearly better, if it does."""

    def beats(a: float, b: float, measure: str) -> bool:
        factor, amount = CLEARLY[measure]
        return b > max(factor * a, a + amount)

    if np.inf in (own.error, usual.error):  # a fall is for the verdict's own runs to show
        return None
    if beats(own.error, usual.error, unit) or beats(own.chatter, usual.chatter, "chatter"):
        return None
    if beats(usual.error, own.error, unit):
        return f"an error of {usual.error:.2f} {unit}, not {own.error:.2f}"
    if beats(usual.chatter, own.chatter, "chatter"):
        return f"chatter of {usual.chatter:.2f} rad/s, not {own.chatter:.2f}"
    return None
