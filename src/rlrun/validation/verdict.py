"""Pass or fail, on three kinds of evidence: the runs, contradictions, and unusual settings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rlrun.exports.resolve import Export, build_spec
from rlrun.exports.trackers import tries_tracker, without_clip
from rlrun.fsm.skills import GET_UP, postures_of
from rlrun.robots.state import STILL
from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.validation import alternatives, reflections, rules
from rlrun.validation.findings import UNUSUAL, Finding, check_waivers
from rlrun.validation.measures import measure
from rlrun.validation.mirror import mirror_findings
from rlrun.validation.rollout import full_rollout
from rlrun.validation.rules import Run
from rlrun.validation.static import static_findings
from rlrun.validation.trials import (
    AXES_SCHEDULE,
    CORNERS_SCHEDULE,
    FAST_SCHEDULE,
    NORMAL_SCHEDULE,
    STRESS,
    PolicyUnderTest,
    Trial,
)
from rlrun.validation.workers import Workers

RUNS = 4
_SCHEDULES = (
    Trial(0, schedule=NORMAL_SCHEDULE, full_stick=AXES_SCHEDULE, sweep=STILL),
    Trial(0, schedule=FAST_SCHEDULE, full_stick=CORNERS_SCHEDULE, sweep=(0.4, 0, 0)),
)


@dataclass(frozen=True)
class Validator:
    """How to judge. The verdict does not depend on `workers`."""

    workers: Workers
    seed: int = 0
    true_state: bool = False

    def trials(self, policy: PolicyUnderTest) -> list[Trial]:
        """Nominal trials alternating with stressed ones, each at its own heading.

        A policy that gets up has at least one of each from every posture that it is meant for.
        """
        postures = postures_of(policy.spec) if policy.role == GET_UP else ()
        return [
            replace(
                _SCHEDULES[n // 2 % 2],
                seed=1000 * self.seed + n + 1,
                disturbances=STRESS if n % 2 else Disturbances(),
                lying=postures[n // 2 % len(postures)] if postures else None,
                true_state=self.true_state,
            )
            for n in range(max(RUNS, 2 * len(postures)))
        ]

    def judge(self, policy: PolicyUnderTest, label: str = "verdict") -> Verdict:
        """Run the trials and apply every rule. `label` names the work in the progress display."""
        spec = policy.spec
        waivers = spec.settings.waive
        check_waivers(waivers, *spec.draft.sources.get("waive", ("", "")))
        policy.skills()  # refuses here, not in a worker, what cannot be run
        trials = self.trials(policy)
        jobs: list[Callable[[], Any]] = [partial(run, policy, trial) for trial in trials]
        jobs.append(lambda: [*static_findings(spec), *mirror_findings(spec)])
        if spec.motion and not (spec.any_motion or spec.motion.bodies or policy.role):
            jobs += [partial(reflections.error_when_played, policy, w) for w in reflections.WAYS]
        results = self.workers.map(label, lambda job: job(), jobs)
        runs, (static, *directions) = results[: len(trials)], results[len(trials) :]

        unusual = [found for found in static if found.rule in UNUSUAL]
        unusual += rules.offset_findings(policy, runs)
        failing = [*rules.early_endings(policy, runs), *rules.behaviour(policy, runs)]
        failing += [found for found in static if found not in unusual]
        if directions and (reversal := reflections.reflection_finding(directions)):
            (failing if reversal[1] else unusual).append(reversal[0])
        if all(found.rule in waivers for found in failing):
            doubtful = [found for found in unusual if found.rule not in waivers]
            if policy.role or (spec.any_motion and not tries_tracker(spec)):
                doubtful = []  # these short runs start upright, and a tracker gets them only once
            worse = alternatives.outdone(policy, doubtful, self.workers) if doubtful else {}
            failing += worse.values()
            unusual = [found for found in unusual if found.text not in worse]
            unusual += _mild_findings(runs, {found.rule for found in failing})
        return Verdict(
            policy,
            runs,
            broken=[found for found in failing if found.rule not in waivers],
            waived=[found for found in (*failing, *unusual) if found.rule in waivers],
            warnings=[found for found in unusual if found.rule not in waivers],
        )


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

    def export(self) -> Export:
        """The policy to write as a folder. Its overrides of the metadata stay deliberate there."""
        spec = self.policy.spec
        if tries_tracker(spec):
            spec = build_spec(without_clip(spec.draft))
        if reasons := [found.text for found in self.warnings if found.rule == "override"]:
            waive = {"metadata": "; ".join(reasons)} | spec.settings.waive
            return build_spec(spec.draft.overridden({"waive": waive}))
        return spec


def run(policy: PolicyUnderTest, trial: Trial) -> Run:
    """Play and measure one trial."""
    trace = full_rollout(policy, trial)
    return Run(trial, trace, measure(policy, trial, trace))


def _mild_findings(runs: list[Run], broken: set[str]) -> list[Finding]:
    """What a walker does that is within the limits, and still worth knowing."""
    segments = rules.mean_segments([run.measures for run in runs if run.measures])
    drifts = rules.drift_findings(segments, rules.DRIFT_WARNING, rules.DRIFT_WARNING)
    return [f for f in (*rules.speed_findings(segments), *drifts) if f.rule not in broken]
