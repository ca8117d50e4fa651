"""Looks for the repair that makes an export pass: by its files first, then by short races."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from rlrun.errors import InputError
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import Export, build_spec
from rlrun.robots import rotations
from rlrun.robots.state import STILL, Array
from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.validation import rules
from rlrun.validation.diagnosis.input_repairs import input_repairs
from rlrun.validation.diagnosis.repairs import Repair, joint_repairs
from rlrun.validation.measures import measure
from rlrun.validation.priors import unusual_count
from rlrun.validation.rollout import quick_rollout, waiting_pose
from rlrun.validation.trials import STRESS, Environment, Trial
from rlrun.validation.verdict import Validator, Verdict, static_findings

_HASTY = ((0.4, STILL), (2.6, (0.6, 0, 0)), (2, (0, 0.5, 0)), (2, (0.3, 0, 0.8)))
_DELAYED = Disturbances(delay=STRESS.delay)
# Each heat of a race, and how many candidates go on from it.
ROUNDS = (
    (Trial(1, _DELAYED, _HASTY, until=1.6), 14),
    (Trial(1, _DELAYED, _HASTY, until=6.0), 4),
    (Trial(1, _DELAYED, until=20.0), 0),
)
MAX_SUSPECTS = 40
MAX_VERDICTS = 4
FELL = 2.0  # a score above that of any run that stays up


@dataclass(frozen=True, eq=False)
class Candidate:
    repairs: tuple[Repair, ...]
    findings: int = 0  # of the rules on files; it cannot pass while there are any
    unusual_count: float = math.inf
    score: float = math.inf  # of its last heat; lower is better
    promising: bool = False  # that heat broke no rule
    offsets: Array | None = None  # from the motion in that heat, in the policy's joint order

    @property
    def rank(self) -> tuple[bool, float]:
        """The score alone will not do: most good exports have a "repair" that beats them."""
        doubt = sum(_helps_any_policy(repair) + 0.25 * repair.rough for repair in self.repairs)
        return self.score >= FELL, self.score + 0.06 * (self.unusual_count + doubt)


class Search:
    def __init__(self, draft: RawSettings, setting: Environment, validator: Validator) -> None:
        self._draft, self._setting, self._examiner = draft, setting, validator
        self._map = validator.workers.map
        self._verdicts = 0
        self.tried = 0
        self.repairs: tuple[Repair, ...] = ()  # those that pass, or else the best lead
        self.verdict: Verdict | None = None  # of the repaired export, once one passes

    def run(self, first: Iterable[Repair] | None = None, thorough: bool = True) -> None:
        """`first` are the repairs to start from, where the export itself does not load."""
        root = Candidate(())
        if first is None:
            root = self._heat(ROUNDS[-1][0], self._examine(root)[0])
        trail = [root]
        options = {root: self._options(root, first)}
        # Follow the files' evidence for as long as it leads on: there may be several mistakes.
        while len(trail) < 4:
            last = trail[-1]
            suspects = [c for c in options[last] if c.unusual_count < last.unusual_count - 0.1]
            best = self._try(sorted(suspects, key=lambda c: c.unusual_count)[:MAX_SUSPECTS])
            if self.verdict or not best:
                break
            if not (last.findings or last.unusual_count == math.inf or best.rank < last.rank):
                break
            trail.append(best)
            options[best] = self._options(best)
        if self.verdict:
            return
        # Then everything else, from the first state without findings and from the best after it.
        clean = [c for c in trail if not c.findings and c.unusual_count < math.inf]
        if clean and thorough:
            start = clean[0]
            others = [c for c in options[start] if c.unusual_count >= start.unusual_count - 0.1]
            best = self._try([c for c in others if not c.findings])
            if not self.verdict:
                leads = [c for c in (*clean[1:], best) if c and c.rank < start.rank]
                if leads:
                    lead = min(leads, key=lambda c: c.rank)
                    further = options.get(lead) or self._options(lead)
                    self._try([c for c in further if not c.findings])
        if not self.verdict and len(trail) > 1 and trail[1].findings < root.findings:
            self.repairs = trail[1].repairs

    def spec(self, candidate: Candidate) -> Export:
        changes = (repair.overrides for repair in candidate.repairs)
        return build_spec(reduce(RawSettings.overridden, changes, self._draft))

    def _options(self, base: Candidate, given: Iterable[Repair] | None = None) -> list[Candidate]:
        """Every repair on top of `base` that loads and changes something, without repeats."""
        seen: set[int] = set()
        if given is None:
            spec = self.spec(base)
            given = [*joint_repairs(spec, base.offsets), *input_repairs(spec)]
            seen.add(_fingerprint(spec))
        distinct = {repr(repair.overrides): repair for repair in reversed(list(given))}
        candidates = [Candidate((*base.repairs, repair)) for repair in reversed(distinct.values())]
        options = []
        for option, fingerprint in self._map("reading repairs", self._examine, candidates):
            if fingerprint is not None and fingerprint not in seen:
                seen.add(fingerprint)
                options.append(option)
        return options

    def _examine(self, candidate: Candidate) -> tuple[Candidate, int | None]:
        try:
            spec = self.spec(candidate)
        except InputError:
            return candidate, None
        broken = [f for f in static_findings(spec) if f.rule not in self._examiner.waived]
        odd = unusual_count(spec) + 1.5 * len(broken)
        return replace(candidate, findings=len(broken), unusual_count=odd), _fingerprint(spec)

    def _try(self, candidates: list[Candidate]) -> Candidate | None:
        """Race them, and put the best two to the verdict. Returns the winner."""
        self.tried += len(candidates)
        finalists = self._race(candidates)
        for finalist in [c for c in finalists if c.promising and not c.findings][:2]:
            if self._verdicts < MAX_VERDICTS:
                self._verdicts += 1
                if self._prove(finalist):
                    self._prune()
                    break
        return finalists[0] if finalists else None

    def _prove(self, candidate: Candidate) -> bool:
        subject = self._setting.subject(self.spec(candidate))
        verdict = self._examiner.judge(subject, "proving a repair")
        if verdict.passed:
            self.verdict, self.repairs = verdict, candidate.repairs
        return verdict.passed

    def _prune(self) -> None:
        """A step on the way may have only eased the real mistake, and is then no cause."""
        for step in self.repairs[:-1]:
            rest, loads = self._examine(Candidate(tuple(r for r in self.repairs if r is not step)))
            if loads is not None and not rest.findings:
                self._prove(rest)

    def _race(self, candidates: list[Candidate]) -> list[Candidate]:
        for trial, places in ROUNDS:
            if len(candidates) > places:
                ran = self._map("trying repairs", partial(self._heat, trial), candidates)
                candidates = sorted(ran, key=lambda c: c.rank)[: places or None]
        return candidates

    def _heat(self, trial: Trial, candidate: Candidate) -> Candidate:
        subject = self._setting.subject(self.spec(candidate))
        trace = quick_rollout(subject, trial, waiting_pose(subject))
        measures = measure(subject, trace)
        if not measures or not trace.ending.completed:
            return replace(candidate, score=FELL + 2 / (1 + trace.ending.time))
        score, offsets = 0.1 * measures.chatter + 0.2 * measures.saturation, None
        if tracking := measures.tracking:
            score += tracking.rms + tracking.tilt
            by_name = dict(zip(subject.robot.joint_names, tracking.joint_mean, strict=True))
            offsets = np.array([by_name.get(name, 0.0) for name in subject.spec.joints])
        else:
            errors = [float(np.linalg.norm(segment.error)) for segment in measures.segments[1:]]
            score += float(np.mean(errors or [0]) + 0.5 * rotations.tilt(trace.root_quat).mean())
        broken = rules.behaviour(subject, [rules.Run(trial, trace, measures)])
        promising = all(found.rule in self._examiner.waived for found in broken)
        return replace(candidate, score=min(score, FELL), promising=promising, offsets=offsets)


def _helps_any_policy(repair: Repair) -> bool:
    """A slower clip or another gait helps any policy. The rule on the period covers the loop's."""
    return repair.kind in ("motion_rate", "control_period") and "dt" not in repair.overrides


def _fingerprint(spec: Export) -> int:
    """Equal for two spellings of one policy. Forked workers share the seed of `hash`."""
    keys = ("rl_kp", "rl_kd", "action_scale", "action_offset", "clip_actions_upper")
    arrays = [spec.default_pos, *map(spec.per_joint, (*keys, "clip_targets_upper"))]
    arrays += [array for term in spec.terms for array in (term.scale, term.bounds)]
    arrays += [spec.motion.command, spec.motion.anchor_quat] if spec.motion else []
    layout = [(part.term.name, part.age, part.term.select.tolist()) for part in spec.slices]
    plain = spec.joints, spec.period, spec.duration, layout, [b.params for b in spec.terms]
    return hash((repr((plain, spec.settings.held_joints)), *(array.tobytes() for array in arrays)))
