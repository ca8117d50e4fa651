"""Pass or fail: the rules on the files, and the rules on a few whole runs."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from rlrun.exports.resolve import Export
from rlrun.runtime.guards import Cause
from rlrun.validation import rules
from rlrun.validation.file_rules import file_findings
from rlrun.validation.findings import Finding
from rlrun.validation.measures import measure
from rlrun.validation.normalizer_rules import training_findings
from rlrun.validation.rollout import full_rollout
from rlrun.validation.rules import Run
from rlrun.validation.trials import FAST_SCHEDULE, NORMAL_SCHEDULE, STRESS, PolicyUnderTest, Trial
from rlrun.validation.workers import Workers

RUNS = 4
LONG_S = 60
# Over minutes of dancing even a good policy may trip. So that the seed does not decide, a long
# motion with few falls is played more often, and may fall once in this many seconds, up to a limit.
MORE_RUNS = 12
SECONDS_PER_FALL = 400
MOST_FALLS = 4


@dataclass(frozen=True)
class Validator:
    """How to judge. The verdict does not depend on `workers`."""

    workers: Workers
    waived: Collection[str] = ()  # of WAIVABLE_RULES
    seed: int = 0
    true_state: bool = False

    def trials(self, count: int = RUNS) -> list[Trial]:
        """Nominal trials alternating with stressed ones, each at its own heading."""
        trials = [Trial(1000 * self.seed + n + 1, true_state=self.true_state) for n in range(count)]
        return [
            replace(
                trial,
                disturbances=STRESS if n % 2 else trial.disturbances,
                schedule=FAST_SCHEDULE if n % 4 > 1 else NORMAL_SCHEDULE,
            )
            for n, trial in enumerate(trials)
        ]

    def judge(self, policy: PolicyUnderTest, label: str = "verdict") -> Verdict:
        """Run the trials and apply every rule. `label` names the work in the progress display."""
        policy.skills()  # refuses here, not in a worker, what cannot be run
        runs = self.workers.map(label, partial(run, policy), self.trials())
        duration = policy.spec.duration
        allowed = 0
        if LONG_S <= duration < math.inf:
            allowed = min(int(MORE_RUNS * duration // SECONDS_PER_FALL), MOST_FALLS)
        if 0 < _falls(runs) <= min(allowed, RUNS // 2):
            runs += self.workers.map(label, partial(run, policy), self.trials(MORE_RUNS)[RUNS:])
        else:
            allowed = 0
        endings = list(rules.early_endings(policy, runs))
        rare = [found for found in endings if found.rule == "fall" and _falls(runs) <= allowed]
        findings = [found for found in endings if found not in rare]
        findings += [*rules.behaviour(policy, runs), *static_findings(policy.spec)]
        broken = [found for found in findings if found.rule not in self.waived]
        segments = rules.mean_segments([run.measures for run in runs if run.measures])
        warnings = list(rare)
        if not broken:
            warnings += rules.drift_findings(segments, rules.DRIFT_WARNING, rules.DRIFT_WARNING)
        waived = [found for found in findings if found.rule in self.waived]
        return Verdict(policy, runs, broken, waived, warnings)


@dataclass(frozen=True, eq=False)
class Verdict:
    """The runs of a policy, with its broken rules, waived rules and warnings."""

    policy: PolicyUnderTest
    runs: list[Run]
    broken: list[Finding]
    waived: list[Finding]
    warnings: list[Finding]

    @property
    def passed(self) -> bool:
        """Whether no rule is broken, other than waived ones."""
        return not self.broken


def run(policy: PolicyUnderTest, trial: Trial) -> Run:
    """Play and measure one trial."""
    trace = full_rollout(policy, trial)
    return Run(trial, trace, measure(policy, trace))


def static_findings(spec: Export) -> list[Finding]:
    """The findings that need no simulation."""
    return [*file_findings(spec), *training_findings(spec)]


def _falls(runs: Sequence[Run]) -> float:
    """How many runs ended early. Infinite after a NaN or an exception, which is never bad luck."""
    endings = [run.trace.ending for run in runs if not run.trace.ending.completed]
    broke = any(
        ending.cause in (Cause.SENSOR, Cause.COMMAND, Cause.EXCEPTION) for ending in endings
    )
    return math.inf if broke else len(endings)
