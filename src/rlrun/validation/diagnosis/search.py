"""Looks for the repair that makes an export pass: by its files first, then by short rollouts."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from rlrun.errors import InputError
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import Export, build_spec
from rlrun.exports.settings import PER_ACTION
from rlrun.robots import rotations
from rlrun.robots.robot import pick
from rlrun.robots.state import STILL, Array
from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.validation import rules
from rlrun.validation.diagnosis.input_repairs import input_repairs
from rlrun.validation.diagnosis.repairs import Repair, joint_repairs, suggested_repairs
from rlrun.validation.findings import UNUSUAL, Finding
from rlrun.validation.measures import measure
from rlrun.validation.priors import unusual_count
from rlrun.validation.rollout import quick_rollout, waiting_pose
from rlrun.validation.static import static_findings
from rlrun.validation.trials import STRESS, Environment, Trial
from rlrun.validation.verdict import Validator, Verdict

_SHORT_SCHEDULE = ((0.4, STILL), (2.6, (0.6, 0, 0)), (2, (0, 0.5, 0)), (2, (0.3, 0, 0.8)))
_DELAYED = Disturbances(delay=STRESS.delay)
# The trial of each elimination round, and how many candidates it keeps. 0 keeps all.
ROUNDS = (
    (Trial(1, _DELAYED, _SHORT_SCHEDULE, until=1.6), 14),
    (Trial(1, _DELAYED, _SHORT_SCHEDULE, until=6.0), 4),
    (Trial(1, _DELAYED, until=20.0), 0),
)
MAX_SUSPECTS = 40  # repairs that are run at each step of the greedy search
MAX_VERDICTS = 4
FALL_SCORE = 2.0  # a score above that of any run that stays up


@dataclass(frozen=True, eq=False)
class Candidate:
    """A sequence of repairs, with what is known so far of the export that it gives."""

    repairs: tuple[Repair, ...]
    findings: int = 0  # contradictions; it cannot pass while there are any
    unusual_count: float = math.inf
    score: float = math.inf  # of its last round; lower is better
    promising: bool = False  # that round broke no rule
    offsets: Array | None = None  # from the motion in that round, rad, in the policy's order

    @property
    def rank(self) -> tuple[bool, float]:
        """The sort key, lowest best: whether it fell, then its score plus a penalty.

        The penalty is for unusual settings, since most good exports have a "repair" that scores
        better than they do.
        """
        doubt: float = sum(map(helps_any_policy, self.repairs))
        doubt += 0.25 * sum(repair.rough for repair in self.repairs)
        return self.score >= FALL_SCORE, self.score + 0.06 * (self.unusual_count + doubt)


class Search:
    """The search for one export's repair. `run` fills in `tried`, `repairs` and `verdict`."""

    def __init__(
        self,
        raw: RawSettings,
        environment: Environment,
        validator: Validator,
        findings: Iterable[Finding] = (),
    ) -> None:
        """`findings` are the verdict's, some of which bring a repair of their own."""
        self._suggested = list(suggested_repairs(findings))
        self._raw = raw
        self._environment = environment
        self._validator = validator
        self._map = validator.workers.map
        self._verdicts = 0
        self.tried = 0
        self.repairs: tuple[Repair, ...] = ()  # those that pass, or else the most likely ones
        self.verdict: Verdict | None = None  # of the repaired export, once one passes

    def run(self, first: Iterable[Repair] | None = None, thorough: bool = True) -> None:
        """Search until a repair passes. Unless `thorough`, try only those toward usual values.

        `first` are the repairs to start from, where the export itself does not load.
        """
        root = Candidate(())
        if first is None:
            root = self._score(ROUNDS[-1][0], self._check_statically(root)[0])
        # What the evidence itself points to comes first.
        if self._suggested and self._try(self._options(root, self._suggested)) and self.verdict:
            return
        path = [root]
        options = {root: self._options(root, first)}
        # Greedily take repairs that make the settings more usual: there may be several mistakes.
        while len(path) < 4:
            last = path[-1]
            suspects = [c for c in options[last] if c.unusual_count < last.unusual_count - 0.1]
            best = self._try(sorted(suspects, key=lambda c: c.unusual_count)[:MAX_SUSPECTS])
            if self.verdict or not best:
                break
            if not (last.findings or last.unusual_count == math.inf or best.rank < last.rank):
                break
            path.append(best)
            options[best] = self._options(best)
        if self.verdict:
            return
        # Then everything else, from the first state without findings and from the best after it.
        clean = [c for c in path if not c.findings and c.unusual_count < math.inf]
        if clean and thorough:
            start = clean[0]
            others = [c for c in options[start] if c.unusual_count >= start.unusual_count - 0.1]
            best = self._try([c for c in others if not c.findings])
            if not self.verdict:
                improved = [c for c in (*clean[1:], best) if c and c.rank < start.rank]
                if improved:
                    closest = min(improved, key=lambda c: c.rank)
                    further = options.get(closest) or self._options(closest)
                    self._try([c for c in further if not c.findings])
        if not self.verdict and len(path) > 1 and path[1].findings < root.findings:
            self.repairs = path[1].repairs

    def prove_first(self, repairs: Iterable[Repair]) -> None:
        """Put each to the verdict until one passes, for what the short rollouts cannot show."""
        for repair in repairs:
            self.tried += 1
            if self._prove(Candidate((repair,))):
                return

    def spec(self, candidate: Candidate) -> Export:
        """The export with the candidate's repairs. Raises InputError if it does not load."""
        changes = (repair.overrides for repair in candidate.repairs)
        return build_spec(reduce(RawSettings.overridden, changes, self._raw))

    def _options(self, base: Candidate, given: Iterable[Repair] | None = None) -> list[Candidate]:
        """Every repair on top of `base` that loads and changes something, without repeats."""
        seen: set[int] = set()
        if given is None:
            spec = self.spec(base)
            given = [*joint_repairs(spec, base.offsets), *input_repairs(spec)]
            given += suggested_repairs(static_findings(spec))
            seen.add(_fingerprint(spec))
        distinct = {repr(repair.overrides): repair for repair in reversed(list(given))}
        candidates = [Candidate((*base.repairs, repair)) for repair in reversed(distinct.values())]
        options = []
        for option, fingerprint in self._map("reading repairs", self._check_statically, candidates):
            if fingerprint is not None and fingerprint not in seen:
                seen.add(fingerprint)
                options.append(option)
        return options

    def _check_statically(self, candidate: Candidate) -> tuple[Candidate, int | None]:
        """The candidate with its static findings, and its fingerprint, or None if it won't load."""
        try:
            spec = self.spec(candidate)
        except InputError:
            return candidate, None
        found = [f.rule for f in static_findings(spec) if f.rule not in spec.settings.waive]
        broken = sum(rule not in UNUSUAL for rule in found)
        count = unusual_count(spec) + 0.75 * len(found) + 1.25 * broken
        return replace(candidate, findings=broken, unusual_count=count), _fingerprint(spec)

    def _try(self, candidates: list[Candidate]) -> Candidate | None:
        """Rank them by rollouts, and put the best two to the verdict. Returns the best."""
        self.tried += len(candidates)
        finalists = self._eliminate(candidates)
        for finalist in [c for c in finalists if c.promising and not c.findings][:2]:
            if self._verdicts < MAX_VERDICTS:
                self._verdicts += 1
                if self._prove(finalist):
                    self._prune()
                    break
        return finalists[0] if finalists else None

    def _prove(self, candidate: Candidate) -> bool:
        policy = self._environment.policy_under_test(self.spec(candidate))
        verdict = self._validator.judge(policy, "proving a repair")
        if verdict.passed:
            self.verdict = verdict
            self.repairs = candidate.repairs
        return verdict.passed

    def _prune(self) -> None:
        """Drop each earlier repair without which the export still passes."""
        for step in self.repairs[:-1]:
            others = tuple(repair for repair in self.repairs if repair is not step)
            rest, fingerprint = self._check_statically(Candidate(others))
            if fingerprint is not None and not rest.findings:
                self._prove(rest)

    def _eliminate(self, candidates: list[Candidate]) -> list[Candidate]:
        for trial, kept in ROUNDS:
            if len(candidates) > kept:
                ran = self._map("trying repairs", partial(self._score, trial), candidates)
                candidates = sorted(ran, key=lambda c: c.rank)[: kept or None]
        return candidates

    def _score(self, trial: Trial, candidate: Candidate) -> Candidate:
        policy = self._environment.policy_under_test(self.spec(candidate))
        trace = quick_rollout(policy, trial, waiting_pose(policy))
        measures = measure(policy, trial, trace)
        if not measures or not trace.ending.completed:
            return replace(candidate, score=FALL_SCORE + 2 / (1 + trace.ending.time))
        score = 0.1 * measures.chatter + 0.2 * measures.saturation
        offsets = None
        if tracking := measures.tracking:
            score += tracking.rms + tracking.tilt
            offsets = pick(tracking.joint_mean, policy.robot.joint_names, policy.spec.joints)
        else:
            errors = [float(np.linalg.norm(segment.error)) for segment in measures.segments[1:]]
            score += float(np.mean(errors or [0]) + 0.5 * rotations.tilt(trace.root_quat).mean())
        broken = rules.behaviour(policy, [rules.Run(trial, trace, measures)])
        promising = all(found.rule in policy.spec.settings.waive for found in broken)
        return replace(
            candidate, score=min(score, FALL_SCORE), promising=promising, offsets=offsets
        )


def helps_any_policy(repair: Repair) -> bool:
    """A slower motion, or gentler commands."""
    return repair.kind == "command_ranges" or (
        repair.kind == "motion_rate" and "motion_fps" in repair.overrides
    )


def _fingerprint(spec: Export) -> int:
    """Equal for two spellings of one policy. Forked workers share the seed of `hash`."""
    arrays = [spec.default_pos, *map(spec.per_joint, ("rl_kp", "rl_kd", *PER_ACTION))]
    arrays += [array for term in spec.terms for array in (term.scale, term.bounds)]
    arrays += [spec.motion.command, spec.motion.anchor_quat] if spec.motion else []
    layout = [(part.term.name, part.age, part.term.select.tolist()) for part in spec.slices]
    plain = spec.joints, spec.period, spec.duration, layout, [t.params for t in spec.terms]
    others = spec.settings.held_joints, spec.settings.fixed_kp, spec.command_ranges
    waist = spec.motion.waist if spec.motion else None
    return hash((repr((plain, others, waist)), *(array.tobytes() for array in arrays)))
