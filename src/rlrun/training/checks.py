"""How good a network in training is, by the real verdict and the real simulator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from rlrun.exports.resolve import Export
from rlrun.validation.margins import trials_at
from rlrun.validation.rollout import full_rollout
from rlrun.validation.trace import Phase
from rlrun.validation.trials import Environment
from rlrun.validation.verdict import Validator, Verdict
from rlrun.validation.workers import Workers


@dataclass(frozen=True)
class Margins:
    """What a finished policy must survive, each by itself."""

    delay: float = 0.025  # s
    push: float = 0.5  # from each of four sides, m/s
    offset: float = 0.05  # of every encoder, rad
    payload: float = 0.0  # kg

    def describe(self, name: str) -> str:
        """One of them, in words."""
        return {
            "delay": f"{1000 * self.delay:g} ms of delay",
            "push": f"a push of {self.push:g} m/s",
            "offset": f"offsets of {self.offset:g} rad",
            "payload": f"a payload of {self.payload:g} kg",
        }[name]


@dataclass(frozen=True)
class Check:
    """Plain values only, so that a checkpoint can hold it."""

    problem: str  # the first broken rule; empty if the verdict is a pass
    played: float  # the mean share of the verdict's runs before any fall
    error: float | None  # as the verdict gives it: rad for a skill, m/s for a walker
    chatter: float | None  # rad/s
    survived: float = 0.0  # the share of the runs at the margins
    missed: tuple[str, ...] = ()  # the margins at which it fell

    @property
    def passed(self) -> bool:
        """Whether it passes the verdict."""
        return not self.problem

    @property
    def finished(self) -> bool:
        """Whether it also has its margins."""
        return self.survived == 1

    @property
    def rank(self) -> tuple[bool, float, float]:
        """The greater, the better."""
        return self.passed, self.survived, self.played


def check(exports: Sequence[Export], margins: Margins, workers: Workers, seed: int) -> Check:
    """The verdict on each export and, if all pass, the runs at the margins on two seeds."""
    policies = list(map(Environment().policy_under_test, exports))
    verdicts = list(map(Validator(workers, seed).judge, policies))
    if all(verdict.passed for verdict in verdicts):  # then also as `validate` and the gate will
        verdicts += map(Validator(workers).judge, policies)
    measures = [run.measures for verdict in verdicts for run in verdict.runs if run.measures]
    errors = [each.error for each in measures if each.error is not None]
    error = fmean(errors) if errors else None
    chatter = fmean(each.chatter for each in measures) if measures else None
    for verdict in verdicts:
        if verdict.broken:
            name = f"{verdict.policy.spec.name}: " if len(exports) > 1 else ""
            return Check(
                name + verdict.broken[0].text, fmean(map(_played, verdicts)), error, chatter
            )
    trials = [
        (name, policy, trial)
        for fresh in (seed + 1, seed + 2)  # one alone would be passed by luck, in so many checks
        for policy in policies
        for name, trial in trials_at(policy, Validator(workers, fresh), **vars(margins))
    ]
    stood = workers.map("margins", lambda job: full_rollout(*job[1:]).ending.completed, trials)
    missed = dict.fromkeys(job[0] for job, stands in zip(trials, stood, strict=True) if not stands)
    return Check("", 1.0, error, chatter, fmean(stood), tuple(missed))


def _played(verdict: Verdict) -> float:
    shares = []
    for run in verdict.runs:
        ending = run.trace.ending
        length = sum(seconds for seconds, _ in verdict.policy.commands(run.trial))
        during = ending.phase == Phase.ACTIVE and not ending.completed
        shares.append(min(ending.time / length, 1) if during else ending.phase >= Phase.ACTIVE)
    return fmean(shares)
