"""The rules on simulated runs. docs/validation.md gives each limit with the good exports' worst."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rlrun.robots.robot import named, short_name
from rlrun.validation.findings import Finding
from rlrun.validation.measures import Measures, Segment, Tracking, clipped
from rlrun.validation.priors import clips_tightly
from rlrun.validation.trace import Ending, Phase, Trace
from rlrun.validation.trials import PolicyUnderTest, Trial

MAX_CHATTER = 0.8  # rad/s
MAX_SATURATED = 0.1  # share of steps
MAX_CLIPPED = 0.05  # share of steps
MAX_AT_STOP = 0.1  # share of steps
MAX_JOINT_RMS = 0.21  # rad
MAX_JOINT_OFFSET = 0.3  # rad
MAX_LOOSE_OFFSET = 0.42  # for ankles and wrists, which trackers follow loosely, rad
MAX_TILT_ERROR = 0.3  # rad
SLOWEST = (0.65, 0.25, 0.25)  # reached / commanded, on each axis
FASTEST = 1.4
MAX_DRIFT = 0.45  # m/s
MAX_OFF_AXIS = 0.55  # m/s
DRIFT_WARNING = 0.15  # for both of those, m/s
SMALLEST_COMMAND = 0.15  # a smaller one says nothing of speed
AXES = ("vx", "vy", "wz")


@dataclass(frozen=True, eq=False)
class Run:
    """A trial, what happened in it, and its figures."""

    trial: Trial
    trace: Trace
    measures: Measures | None


def ending_rule(policy: PolicyUnderTest, ending: Ending) -> str:
    """The name of the rule that this early ending breaks."""
    if ending.phase == Phase.AFTER:
        return "hand_back"
    if ending.phase == Phase.ACTIVE:
        return "estimate" if ending.reason == "left" else "fall"  # a guard's damping drops it too
    return "walker" if policy.walker else "get_up"


def describe_ending(policy: PolicyUnderTest, ending: Ending) -> str:
    """How and when a run ended, in words."""
    if ending.completed:
        return "completed"
    walker = f"the walker ({policy.walker.name})" if policy.walker else "get_up"
    when = {
        Phase.ACTIVE: f"{ending.time:.1f} s in",
        Phase.AFTER: f"{ending.time:.1f} s after the hand-over back to {walker}",
    }.get(ending.phase, f"in {walker}, before this policy began")
    verb = "fell" if ending.reason == "fell" else "stopped"
    return f"{verb} {when}: {ending.text}"


def early_endings(policy: PolicyUnderTest, runs: Sequence[Run]) -> Iterator[Finding]:
    """One finding for each rule under which runs ended early."""
    by_rule = defaultdict(list)
    for run in runs:
        if not run.trace.ending.completed:
            by_rule[ending_rule(policy, run.trace.ending)].append(run)
    for rule, failed in by_rule.items():
        first = min((run.trace.ending for run in failed), key=lambda ending: ending.time)
        count = f"{len(failed)} of {len(runs)} runs"
        if all(run.trial.disturbances.delay > 0 for run in failed):
            count += ", all with delay and noise"
        yield Finding(rule, f"{count}; the first {describe_ending(policy, first)}")


def behaviour(policy: PolicyUnderTest, runs: Sequence[Run]) -> Iterator[Finding]:
    """Findings on the means over the completed runs, so that no single run's luck decides."""
    completed = [run for run in runs if run.measures and run.trace.ending.completed]
    measures = [run.measures for run in completed if run.measures]
    if not measures:
        return
    by_condition = defaultdict(list)
    for run, measured in zip(completed, measures, strict=True):
        by_condition[run.trial.disturbances].append(measured.chatter)
    if (chatter := max(np.mean(values) for values in by_condition.values())) > MAX_CHATTER:
        text = f"the joints shake: {chatter:.2f} rad/s (limit {MAX_CHATTER})"
        yield Finding("chatter", text)
    if (share := np.mean([m.saturation for m in measures])) > MAX_SATURATED:
        text = f"a motor is at its torque limit in {share:.0%} of steps"
        yield Finding("saturation", f"{text} (limit {MAX_SATURATED:.0%})")
    if clips_tightly(spec := policy.spec):
        rates = np.concatenate([clipped(policy, run.trace) for run in completed]).mean(0)
        if rates.max() > MAX_CLIPPED:
            name = short_name(spec.joints[spec.driven[rates.argmax()]])
            text = f"the action of {name} is clipped in {rates.max():.0%} of steps; few trainers do"
            yield Finding("tight_clip", text)
    if tracked := [m.tracking for m in measures if m.tracking]:
        yield from _tracking(policy, tracked)
    if segments := mean_segments(measures):
        yield from _speeds(segments)
        yield from drift_findings(segments, MAX_DRIFT, MAX_OFF_AXIS)
        at_stop = np.mean([m.at_stop for m in measures], axis=0)
        if at_stop.max() > MAX_AT_STOP:
            name = short_name(policy.robot.joint_names[at_stop.argmax()])
            share = at_stop.max()
            text = f"{name} is at its stop in {share:.0%} of steps (limit {MAX_AT_STOP:.0%})"
            yield Finding("joint_stop", text)


def _tracking(policy: PolicyUnderTest, tracked: list[Tracking]) -> Iterator[Finding]:
    if (error := np.mean([t.rms for t in tracked])) > MAX_JOINT_RMS:
        text = f"the joints miss the motion by {error:.2f} rad RMS (limit {MAX_JOINT_RMS})"
        yield Finding("tracking", text)
    names = policy.robot.joint_names
    offsets = np.mean([t.joint_mean for t in tracked], axis=0)
    limits = np.where(named(names, "ankle", "wrist"), MAX_LOOSE_OFFSET, MAX_JOINT_OFFSET)
    off = [j for j in np.argsort(-np.abs(offsets)) if abs(offsets[j]) > limits[j]]
    if off:
        listed = ", ".join(f"{short_name(names[j])} {offsets[j]:+.2f}" for j in off[:3])
        more = f" and {len(off) - 3} more" if len(off) > 3 else ""
        text = f"off the motion on average: {listed} rad{more} (limit {limits[off[0]]})"
        yield Finding("joint_offset", text)
    if (tilt := np.mean([t.tilt for t in tracked])) > MAX_TILT_ERROR:
        text = f"the pelvis leans {tilt:.2f} rad away from the motion's (limit {MAX_TILT_ERROR})"
        yield Finding("lean", text)


def mean_segments(measures: Sequence[Measures]) -> list[Segment]:
    """One segment for each distinct command, with the mean of what was reached."""
    reached = defaultdict(list)
    for segment in (segment for measured in measures for segment in measured.segments):
        reached[tuple(segment.command)].append(segment.reached)
    return [Segment(np.array(asked), np.mean(got, axis=0)) for asked, got in reached.items()]


def _speeds(segments: list[Segment]) -> Iterator[Finding]:
    """A dead zone is allowed: too slow means too slow at every command on that axis."""
    for axis, name in enumerate(AXES):
        ratios = {
            s.command[axis]: s.reached[axis] / s.command[axis]
            for s in segments
            if abs(s.command[axis]) >= SMALLEST_COMMAND and not s.command[axis + 1 :].any()
        }
        if not ratios:
            continue
        asked, best = max(ratios.items(), key=lambda item: item[1])
        if best < SLOWEST[axis] or np.mean(list(ratios.values())) > FASTEST:
            allowed = f"allowed: {SLOWEST[axis]} to {FASTEST} times"
            yield Finding("speed", f"{name} {asked:g} gives {asked * best:.2f} ({allowed})")


def drift_findings(segments: list[Segment], drift: float, off_axis: float) -> Iterator[Finding]:
    """Findings for moving when told to stand, or along an axis not commanded. Limits in m/s."""
    for segment in segments:
        if not segment.command.any() and (speed := np.linalg.norm(segment.error)) > drift:
            text = f"told to stand, it moves at {speed:.2f} m/s (limit {MAX_DRIFT})"
            yield Finding("drift", text)
    strays = [
        (float(np.linalg.norm(s.error * (s.command == 0))), tuple(s.command.tolist()))
        for s in segments
        if s.command.any()
    ]
    if strays and max(strays)[0] > off_axis:
        stray, asked = max(strays)
        text = f"told {asked}, it strays at {stray:.2f} m/s (limit {MAX_OFF_AXIS})"
        yield Finding("off_axis", text)
