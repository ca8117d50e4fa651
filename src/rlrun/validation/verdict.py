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
from rlrun.validation.rollout import play
from rlrun.validation.rules import Run
from rlrun.validation.trials import BRISK, STRESS, USUAL, PolicyUnderTest, Trial
from rlrun.validation.workers import Workers

RUNS = 4
LONG_S = 60
# Over minutes of dancing even a good policy may trip. So that the seed does not decide, a long
# clip with few falls is played more often, and may fall once in this many seconds, up to a limit.
MORE_RUNS, SECONDS_PER_FALL, MOST_FALLS = 12, 400, 4


@dataclass(frozen=True)
class Validator:
    """How to judge. Equal examiners give equal verdicts, whatever their workers."""

    workers: Workers
    waived: Collection[str] = ()  # of CONVENTIONS
    seed: int = 0
    true_state: bool = False

    def trials(self, count: int = RUNS) -> list[Trial]:
        """Nominal runs alternate with stressed ones. Each has its own heading."""
        trials = [Trial(1000 * self.seed + n + 1, true_state=self.true_state) for n in range(count)]
        return [
            replace(
                trial,
                disturbances=STRESS if n % 2 else trial.disturbances,
                schedule=BRISK if n % 4 > 1 else USUAL,
            )
            for n, trial in enumerate(trials)
        ]

    def judge(self, subject: PolicyUnderTest, label: str = "verdict") -> Verdict:
        subject.skills()  # refuses here, not in a worker, what cannot be run
        runs = self.workers.map(label, partial(run, subject), self.trials())
        length = subject.spec.duration if subject.spec.duration < math.inf else 0
        allowed = (
            min(int(MORE_RUNS * length // SECONDS_PER_FALL), MOST_FALLS) if length >= LONG_S else 0
        )
        if 0 < _falls(runs) <= min(allowed, RUNS // 2):
            runs += self.workers.map(label, partial(run, subject), self.trials(MORE_RUNS)[RUNS:])
        else:
            allowed = 0
        endings = list(rules.early_endings(subject, runs))
        rare = [found for found in endings if found.rule == "fall" and _falls(runs) <= allowed]
        findings = [found for found in endings if found not in rare]
        findings += [*rules.behaviour(subject, runs), *static_findings(subject.spec)]
        broken = [found for found in findings if found.rule not in self.waived]
        segments = rules.mean_segments([run.measures for run in runs if run.measures])
        sloppy = [] if broken else rules.sloppiness(segments, rules.SLOPPY, rules.SLOPPY)
        waived = [found for found in findings if found.rule in self.waived]
        return Verdict(subject, runs, broken, waived, [*rare, *sloppy])


@dataclass(frozen=True, eq=False)
class Verdict:
    subject: PolicyUnderTest
    runs: list[Run]
    broken: list[Finding]
    waived: list[Finding]
    warnings: list[Finding]

    @property
    def passed(self) -> bool:
        return not self.broken


def run(subject: PolicyUnderTest, trial: Trial) -> Run:
    trace = play(subject, trial)
    return Run(trial, trace, measure(subject, trace))


def static_findings(spec: Export) -> list[Finding]:
    return [*file_findings(spec), *training_findings(spec)]


def _falls(runs: Sequence[Run]) -> float:
    """A NaN or an exception is never bad luck."""
    endings = [run.trace.ending for run in runs if not run.trace.ending.completed]
    broke = any(
        ending.cause in (Cause.SENSOR, Cause.COMMAND, Cause.EXCEPTION) for ending in endings
    )
    return math.inf if broke else len(endings)
