"""Why an export fails: a mistake in its files, or the circumstances that it was run in."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from rlrun.errors import InputError
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import network_file
from rlrun.validation import rules
from rlrun.validation.diagnosis.diff import settings_diff
from rlrun.validation.diagnosis.input_repairs import WIDTH_KINDS, load_repairs
from rlrun.validation.diagnosis.search import Search
from rlrun.validation.findings import WAIVABLE_RULES
from rlrun.validation.measures import measure
from rlrun.validation.priors import unusual_count
from rlrun.validation.rollout import quick_rollout
from rlrun.validation.trace import Phase
from rlrun.validation.trials import Environment, PolicyUnderTest, bundled_walker
from rlrun.validation.verdict import Validator, Verdict

EARLY_FALL_S = 3.0  # a fall this early may be the hand-over's doing
TUNING_CAVEAT = (
    "it then passes, but nothing was unusual before, so this may only hide a weak policy"
)


@dataclass(frozen=True)
class Cause:
    """One reason for a failure, with advice and, for a repair, the settings that it changes."""

    kind: str
    fix: str
    verified: bool  # shown by running it; otherwise it is a suspicion
    diff: list[str] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The causes that were found for a failure, and what the search for them showed."""

    causes: list[Cause]  # best first
    repaired: Verdict | None = None  # the pass of the export with every verified repair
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
            return Diagnosis(_causes(raw, search) or [stated], search.verdict, search.tried)
    return Diagnosis([stated])


def diagnose(verdict: Verdict, environment: Environment, validator: Validator) -> Diagnosis:
    """Why a verdict failed: first the circumstances of the runs, then repairs of the settings."""
    policy = verdict.policy
    suspected = any(found.rule in WAIVABLE_RULES for found in verdict.broken)
    outside = [] if suspected else list(_circumstances(verdict, environment, validator))
    on_truth = None
    if policy.spec.needs_estimate and not suspected:
        on_truth = any(cause.kind == "state_estimate" for cause in outside)
    if outside:
        return Diagnosis(outside, passes_on_truth=on_truth)

    hand_over = [] if suspected else list(_hand_over(verdict, validator))
    search = Search(policy.spec.draft, environment, validator)
    search.run(thorough=not hand_over)
    causes = _causes(policy.spec.draft, search)
    if search.verdict and _is_tuning(verdict, search.verdict):
        causes = [
            replace(cause, fix=f"{cause.fix} ({TUNING_CAVEAT})", verified=False) for cause in causes
        ]
    if not search.verdict:
        causes += hand_over
        for found in verdict.broken:
            kind = WAIVABLE_RULES.get(found.rule)
            if kind and kind not in (cause.kind for cause in causes):
                causes.append(Cause(kind, f"check against training: {found.text}", verified=False))
    return Diagnosis(causes, search.verdict, search.tried, on_truth)


def _is_tuning(failed: Verdict, repaired: Verdict) -> bool:
    """Whether the repair may be luck: of many changes, some make a marginal policy pass."""
    return (
        {found.rule for found in failed.broken} <= {"fall", "chatter"}
        and 2 * sum(run.trace.ending.completed for run in failed.runs) >= len(failed.runs)
        and unusual_count(repaired.policy.spec) > unusual_count(failed.policy.spec) - 0.1
    )


def _causes(raw: RawSettings, search: Search) -> list[Cause]:
    """Steps of one kind, such as a rough repair and its refinement, make one cause."""
    causes = []
    for kind in dict.fromkeys(repair.kind for repair in search.repairs):
        steps = [repair for repair in search.repairs if repair.kind == kind]
        overrides = {key: value for step in steps for key, value in step.overrides.items()}
        after = reduce(RawSettings.overridden, (step.overrides for step in steps), raw)
        fix = ", then ".join(step.text for step in steps)
        causes.append(Cause(kind, fix, bool(search.verdict), settings_diff(raw, after), overrides))
        raw = after
    return causes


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
        for trial in validator.trials():
            trace = quick_rollout(policy, trial, pose)
            if not trace.ending.completed:
                return
            runs.append(rules.Run(trial, trace, measure(policy, trace)))
        if not any(rules.behaviour(policy, runs)):
            fix = "it plays from its own first pose, but not from the walker's stance"
            fix += ": start the motion standing (motion_start)"
            yield Cause("hand_over", fix, verified=True)
