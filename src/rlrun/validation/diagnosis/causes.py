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
from rlrun.validation.findings import CONVENTIONS
from rlrun.validation.measures import measure
from rlrun.validation.priors import unusual_count
from rlrun.validation.rollout import quick_rollout
from rlrun.validation.trace import Phase
from rlrun.validation.trials import Environment, PolicyUnderTest, bundled_walker
from rlrun.validation.verdict import Validator, Verdict

ENTRY_S = 3.0  # a fall this early may be the hand-over's doing
TUNING = "it then passes, but nothing was unusual before, so this may only hide a weak policy"


@dataclass(frozen=True)
class Cause:
    kind: str
    fix: str
    verified: bool  # shown by running it; otherwise it is a suspicion
    diff: list[str] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    causes: list[Cause]  # best first
    repaired: Verdict | None = None  # the pass of the export with every verified repair
    tried: int = 0  # repairs that were run
    passes_on_truth: bool | None = None  # with ground truth in place of the state estimate


def diagnose_load(
    draft: RawSettings | None, error: InputError, setting: Environment, validator: Validator
) -> Diagnosis:
    stated = Cause(error.kind, error.fix or str(error), verified=False)
    if draft:
        with suppress(InputError):
            if error.kind in WIDTH_KINDS and draft.locate("model_name").suffix.lower() != ".onnx":
                # Else TorchScript is converted anew for each width that a repair gives.
                draft = draft.overridden({"model_name": network_file(draft, 0).path})
            search = Search(draft, setting, validator)
            search.run(load_repairs(draft, error))
            return Diagnosis(_causes(draft, search) or [stated], search.verdict, search.tried)
    return Diagnosis([stated])


def diagnose(verdict: Verdict, setting: Environment, validator: Validator) -> Diagnosis:
    """Of a verdict that failed. After a pass there is nothing to look for."""
    subject, broken = verdict.subject, [found.rule for found in verdict.broken]
    suspected = [rule for rule in broken if rule in CONVENTIONS]
    outside = [] if suspected else list(_circumstances(verdict, setting, validator))
    on_truth = None
    if subject.spec.needs_estimate and not suspected:
        on_truth = any(cause.kind == "state_estimate" for cause in outside)
    if outside:
        return Diagnosis(outside, passes_on_truth=on_truth)

    hand_over = [] if suspected else list(_hand_over(verdict, validator))
    search = Search(subject.spec.draft, setting, validator)
    search.run(thorough=not hand_over)
    causes = _causes(subject.spec.draft, search)
    if search.verdict and _is_tuning(verdict, search.verdict):
        causes = [replace(cause, fix=f"{cause.fix} ({TUNING})", verified=False) for cause in causes]
    if not search.verdict:
        causes += hand_over
        for found in verdict.broken:
            kind = CONVENTIONS.get(found.rule)
            if kind and kind not in (cause.kind for cause in causes):
                causes.append(Cause(kind, f"check against training: {found.text}", verified=False))
    return Diagnosis(causes, search.verdict, search.tried, on_truth)


def _is_tuning(failed: Verdict, repaired: Verdict) -> bool:
    """Among a hundred changes, some carry a policy that nearly passes over the line."""
    return (
        {found.rule for found in failed.broken} <= {"fall", "chatter"}
        and 2 * sum(run.trace.ending.completed for run in failed.runs) >= len(failed.runs)
        and unusual_count(repaired.subject.spec) > unusual_count(failed.subject.spec) - 0.1
    )


def _causes(draft: RawSettings, search: Search) -> list[Cause]:
    """Steps of one kind, such as a rough repair and its refinement, make one cause."""
    causes = []
    for kind in dict.fromkeys(repair.kind for repair in search.repairs):
        steps = [repair for repair in search.repairs if repair.kind == kind]
        overrides = {key: value for step in steps for key, value in step.overrides.items()}
        after = reduce(RawSettings.overridden, (step.overrides for step in steps), draft)
        fix = ", then ".join(step.text for step in steps)
        causes.append(
            Cause(kind, fix, bool(search.verdict), settings_diff(draft, after), overrides)
        )
        draft = after
    return causes


def _circumstances(verdict: Verdict, setting: Environment, validator: Validator) -> Iterator[Cause]:
    """Each is shown by a pass with that one thing changed."""
    subject, spec = verdict.subject, verdict.subject.spec

    def passes(other: PolicyUnderTest, true_state: bool = False) -> bool:
        return replace(validator, true_state=true_state).judge(other, "ruling out causes").passed

    walker = subject.walker
    if setting.scene and passes(replace(setting, scene=None).subject(spec)):
        fix = f"it passes on rlrun's own model: compare {setting.scene.name} with the training's"
        yield Cause("scene", fix, verified=True)
    elif walker and any(found.rule == "walker" for found in verdict.broken):
        fix = f"the walker ({walker.name}) fails before this policy starts: validate it alone"
        yield Cause("walker", fix, verified=True)
    elif spec.needs_estimate and passes(subject, true_state=True):
        fix = "it passes on ground truth and fails on the state estimate: train it with more noise"
        yield Cause("state_estimate", f"{fix} on base velocity and position, or without them", True)
    elif setting.walker and passes(replace(subject, walker=bundled_walker(subject.robot))):
        fix = "it passes with the bundled walker: use that one, or make yours hand over better"
        yield Cause("walker", fix, verified=True)
    elif subject.robot is not spec.robot and passes(Environment().subject(spec)):
        fix = f"it passes on {spec.robot.name}, for which it was made: train it for this robot"
        yield Cause("robot", fix, verified=True)


def _hand_over(verdict: Verdict, validator: Validator) -> Iterator[Cause]:
    subject, broken = verdict.subject, {found.rule for found in verdict.broken}
    endings = [run.trace.ending for run in verdict.runs if not run.trace.ending.completed]
    if broken == {"hand_back"}:
        fix = "the skill plays through, but the walker cannot take over from its last pose"
        yield Cause("hand_over", f"{fix}: end the motion standing still (motion_end)", True)
    elif broken == {"fall"} and subject.walker and subject.spec.duration < math.inf:
        if any(ending.phase != Phase.OWN or ending.time > ENTRY_S for ending in endings):
            return
        motion = subject.spec.motion
        pose = motion.angles(subject.robot.joint_names, 0) if motion else None
        runs = []
        for trial in validator.trials():
            trace = quick_rollout(subject, trial, pose)
            if not trace.ending.completed:
                return
            runs.append(rules.Run(trial, trace, measure(subject, trace)))
        if not any(rules.behaviour(subject, runs)):
            fix = "it plays from its own first pose, but not from the walker's stance"
            yield Cause("hand_over", f"{fix}: start the motion standing (motion_start)", True)
