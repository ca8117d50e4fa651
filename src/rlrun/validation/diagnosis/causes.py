"""Why an export fails: a mistake in its files, or the circumstances that it was run in."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from rlrun.errors import InputError
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import build_spec, network_file
from rlrun.exports.trackers import tries_tracker, with_trial_clip
from rlrun.validation import rules
from rlrun.validation.diagnosis.diff import settings_diff
from rlrun.validation.diagnosis.input_repairs import WIDTH_KINDS, load_repairs
from rlrun.validation.diagnosis.repairs import range_repairs
from rlrun.validation.diagnosis.search import Search, helps_any_policy
from rlrun.validation.findings import Finding
from rlrun.validation.measures import measure
from rlrun.validation.priors import unusual_count
from rlrun.validation.rollout import quick_rollout
from rlrun.validation.static import static_findings
from rlrun.validation.trace import Phase
from rlrun.validation.trials import Environment, PolicyUnderTest, bundled_walker
from rlrun.validation.verdict import Validator, Verdict

EARLY_FALL_S = 3.0  # a fall this early may be the hand-over's doing
# Warnings that no setting can settle. They are the evidence once no repair has helped.
_BEYOND_REPAIR = ("blank_normalizer", "clip_direction")
DECISIVE = 1.5  # the error before a repair over that after it, for the runs to count as evidence


@dataclass(frozen=True)
class Cause:
    """One reason for a failure, with advice and, for a repair, the settings that it changes."""

    kind: str
    fix: str
    verified: bool  # by a pass with this changed
    diff: list[str] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The causes that were found for a failure, and what the search for them showed."""

    causes: list[Cause]  # with evidence against that very setting; best first
    suspects: list[Cause] = field(default_factory=list)  # what only helps, or is only unusual
    repaired: Verdict | None = None  # the pass of the export with every verified repair of both
    tried: int = 0  # repairs that were run
    passes_on_truth: bool | None = None  # with ground truth in place of the state estimate


def diagnose_load(
    raw: RawSettings | None, error: InputError, environment: Environment, validator: Validator
) -> Diagnosis:
    """Why an export does not load. Repairs are searched for only if `raw` is given."""
    stated = Cause(error.kind, error.fix or str(error), verified=False)
    if raw:
        with suppress(InputError):
            if error.kind in WIDTH_KINDS and raw.locate("model_name").suffix.lower() != ".onnx":
                # Else TorchScript is converted anew for each width that a repair gives.
                raw = raw.overridden({"model_name": network_file(raw, 0).path})
            search = Search(raw, environment, validator)
            search.run(load_repairs(raw, error))
            causes, suspects = _sorted_by_evidence(raw, search, None)
            return Diagnosis(causes or [stated], suspects, search.verdict, search.tried)
    return Diagnosis([stated])


def diagnose(verdict: Verdict, environment: Environment, validator: Validator) -> Diagnosis:
    """Why a verdict failed: first the circumstances of the runs, then repairs of the settings."""
    policy = verdict.policy
    if clip := _clip_cause(verdict, environment, validator):
        return Diagnosis([clip])
    if policy.role:  # the search's short runs start upright
        return Diagnosis([_unverified(found) for found in verdict.broken if found.mistake])
    suspected = any(found.mistake for found in verdict.broken)
    outside = [] if suspected else list(_circumstances(verdict, environment, validator))
    on_truth = None
    if policy.spec.needs_estimate and not suspected:
        on_truth = any(cause.kind == "state_estimate" for cause in outside)
    if outside:
        return Diagnosis(outside, passes_on_truth=on_truth)

    hand_over = [] if suspected else list(_hand_over(verdict, validator))
    findings = [*verdict.broken, *verdict.warnings]
    search = Search(policy.spec.draft, environment, validator, findings)
    # Narrower ranges hide any mistake that shows only at full stick, so they come last.
    too_wide = any(found.rule == "command_ranges" for found in findings)
    at_full_stick = _falls_only_at_full_stick(verdict)
    if not (too_wide and at_full_stick):
        search.run(thorough=not hand_over)
    if not search.verdict and at_full_stick:
        search.prove_first(range_repairs(policy.spec))
    causes, suspects = _sorted_by_evidence(policy.spec.draft, search, verdict)
    if not search.verdict:
        causes += hand_over
    if not (search.verdict and causes):
        for found in findings:
            if found.mistake and found.mistake not in (c.kind for c in (*causes, *suspects)):
                evident = found in verdict.broken
                evident |= found.rule in _BEYOND_REPAIR and not search.verdict
                cause = _unverified(found)
                if evident:
                    causes.append(cause)
                elif not (found.overrides or search.verdict):  # overrides have been tried
                    suspects.append(cause)
        if policy.spec.motion and not causes and not suspects:
            fix = f"check that {policy.spec.motion.path.name} is the motion that it was trained on"
            suspects.append(Cause("motion_file", fix, verified=False))
    return Diagnosis(causes, suspects, search.verdict, search.tried, on_truth)


def _unverified(found: Finding) -> Cause:
    return Cause(str(found.mistake), f"check against training: {found.text}", verified=False)


def _clip_cause(verdict: Verdict, environment: Environment, validator: Validator) -> Cause | None:
    """A tracker that passes on the bundled dance is sound, so the clip is beyond it."""
    spec = verdict.policy.spec
    if not (spec.any_motion and spec.motion and spec.steps) or tries_tracker(spec):
        return None
    other = replace(environment, role=None).policy_under_test(
        build_spec(with_trial_clip(spec.draft))
    )
    if not validator.judge(other, "trying the tracker").passed:
        return None
    if mistake := next((found for found in verdict.broken if found.mistake), None):
        return Cause(str(mistake.mistake), f"correct the clip: {mistake.text}", verified=False)
    moment = rules.moment_of_failure(verdict.policy, verdict.runs)
    where = "" if moment is None else f" at {moment:.1f} s"
    fix = f"the tracker passes on the bundled dance, but cannot follow this clip{where}"
    return Cause("motion_file", f"{fix}: cut that part, slow it or clean it", verified=True)


def _falls_only_at_full_stick(verdict: Verdict) -> bool:
    return {f.rule for f in verdict.broken} == {"fall"} and all(r.measured for r in verdict.runs)


def _sorted_by_evidence(
    raw: RawSettings, search: Search, failed: Verdict | None
) -> tuple[list[Cause], list[Cause]]:
    """The search's repairs as causes and suspects. Steps of one kind make one of them.

    The evidence is that a repair lets the export load, or settles a finding, or decides the runs.
    """
    causes: list[Cause] = []
    suspects: list[Cause] = []
    repaired = search.verdict
    settled = set()
    if failed and repaired:
        left = {found.rule for found in repaired.warnings}
        settled = {f.mistake for f in (*failed.broken, *failed.warnings) if f.rule not in left}
    for kind in dict.fromkeys(repair.kind for repair in search.repairs):
        steps = [repair for repair in search.repairs if repair.kind == kind]
        overrides = {key: value for step in steps for key, value in step.overrides.items()}
        after = reduce(RawSettings.overridden, (step.overrides for step in steps), raw)
        before = _findings(raw)
        evident = before is None or kind in settled or len(_findings(after) or ()) < len(before)
        if not evident and failed and repaired and not any(map(helps_any_policy, steps)):
            evident = _decides(failed, repaired)
        fix = ", then ".join(step.text for step in steps)
        cause = Cause(kind, fix, bool(repaired), settings_diff(raw, after), overrides)
        (causes if evident else suspects).append(cause)
        raw = after
    return causes, suspects


def _findings(raw: RawSettings) -> list[Finding] | None:
    """None if the export does not load."""
    with suppress(InputError):
        return static_findings(build_spec(raw))
    return None


def _decides(failed: Verdict, repaired: Verdict) -> bool:
    """Whether the runs go from hopeless to sound, with settings that are no more unusual.

    Less than that may be luck: of a hundred changes, some make a marginal policy pass.
    """
    old, new = failed.policy.spec, repaired.policy.spec
    known = {found.rule for found in static_findings(old)}
    if any(found.rule not in known for found in static_findings(new)):
        return False
    if unusual_count(new) > unusual_count(old) + 0.5:
        return False
    before, after = _errors(failed), _errors(repaired)
    fell = not any(run.trace.ending.completed for run in failed.runs)
    return fell or bool(before and after and np.mean(before) > DECISIVE * np.mean(after))


def _errors(verdict: Verdict) -> list[float]:
    return [run.measures.error or 0.0 for run in verdict.runs if run.measures]


def _circumstances(
    verdict: Verdict, environment: Environment, validator: Validator
) -> Iterator[Cause]:
    """A cause outside the export, shown by a pass with that one thing changed."""
    policy = verdict.policy
    spec = policy.spec

    def passes(other: PolicyUnderTest, true_state: bool = False) -> bool:
        return replace(validator, true_state=true_state).judge(other, "ruling out causes").passed

    walker = policy.walker
    if environment.scene and passes(replace(environment, scene=None).policy_under_test(spec)):
        fix = (
            f"it passes on rlrun's own model: compare {environment.scene.name} with the training's"
        )
        yield Cause("scene", fix, verified=True)
    elif walker and any(found.rule == "walker" for found in verdict.broken):
        fix = f"the walker ({walker.name}) fails before this policy starts: validate it alone"
        yield Cause("walker", fix, verified=True)
    elif spec.needs_estimate and passes(policy, true_state=True):
        fix = "it passes on ground truth and fails on the state estimate: train it with more noise"
        fix += " on base velocity and position, or without them"
        yield Cause("state_estimate", fix, verified=True)
    elif environment.walker and passes(replace(policy, walker=bundled_walker(policy.robot))):
        fix = "it passes with the bundled walker: use that one, or make yours hand over better"
        yield Cause("walker", fix, verified=True)
    elif policy.robot is not spec.robot and passes(Environment().policy_under_test(spec)):
        fix = f"it passes on {spec.robot.name}, for which it was made: train it for this robot"
        yield Cause("robot", fix, verified=True)


def _hand_over(verdict: Verdict, validator: Validator) -> Iterator[Cause]:
    policy = verdict.policy
    broken = {found.rule for found in verdict.broken}
    endings = [run.trace.ending for run in verdict.runs if not run.trace.ending.completed]
    if broken == {"hand_back"}:
        fix = "the skill plays through, but the walker cannot take over from its last pose"
        yield Cause(
            "hand_over", f"{fix}: end the motion standing still (motion_end)", verified=True
        )
    elif broken == {"fall"} and policy.walker and policy.spec.duration < math.inf:
        if any(ending.phase != Phase.ACTIVE or ending.time > EARLY_FALL_S for ending in endings):
            return
        motion = policy.spec.motion
        pose = motion.angles(policy.robot.joint_names, 0) if motion else None
        runs = []
        for trial in validator.trials(policy):
            trace = quick_rollout(policy, trial, pose)
            if not trace.ending.completed:
                return
            runs.append(rules.Run(trial, trace, measure(policy, trial, trace)))
        if not any(rules.behaviour(policy, runs)):
            fix = "it plays from its own first pose, but not from the walker's stance"
            fix += ": start the motion standing (motion_start)"
            yield Cause("hand_over", fix, verified=True)
