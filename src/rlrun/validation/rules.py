"""What the runs must show. docs/validation.md gives each limit with the good exports' worst."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rlrun.validation.findings import Finding, short
from rlrun.validation.measures import Measures, Segment, Tracking, clipped
from rlrun.validation.priors import clips_tightly
from rlrun.validation.trace import Ending, Phase, Trace
from rlrun.validation.trials import PolicyUnderTest, Trial

CHATTER = 0.8  # rad/s
SATURATION = 0.1
CLIPPED = 0.05
JOINT_RMS = 0.21  # rad
JOINT_OFFSET = 0.3  # rad
LOOSE_OFFSET = 0.42  # for ankles and wrists, which trackers follow loosely
TILT_ERROR = 0.3  # rad
SLOWEST = (0.65, 0.25, 0.25)  # of the command, on each axis
FASTEST = 1.4
DRIFT, OFF_AXIS, SLOPPY = 0.45, 0.55, 0.15  # m/s; the last only warns
AT_STOP = 0.1
SMALLEST_COMMAND = 0.15  # a smaller one says nothing of speed
AXES = ("vx", "vy", "wz")


@dataclass(frozen=True, eq=False)
class Run:
    trial: Trial
    trace: Trace
    measures: Measures | None


def ending_rule(subject: PolicyUnderTest, ending: Ending) -> str:
    if ending.phase == Phase.AFTER:
        return "hand_back"
    if ending.phase == Phase.OWN:
        return "estimate" if ending.reason == "left" else "fall"  # a guard's damping drops it too
    return "walker" if subject.walker else "get_up"


def describe(subject: PolicyUnderTest, ending: Ending) -> str:
    if ending.completed:
        return "completed"
    walker = f"the walker ({subject.walker.name})" if subject.walker else "get_up"
    when = {
        Phase.OWN: f"{ending.time:.1f} s in",
        Phase.AFTER: f"{ending.time:.1f} s after the hand-over back to {walker}",
    }.get(ending.phase, f"in {walker}, before this policy began")
    verb = "fell" if ending.reason == "fell" else "stopped"
    return f"{verb} {when}: {ending.text}"


def early_endings(subject: PolicyUnderTest, runs: Sequence[Run]) -> Iterator[Finding]:
    by_rule = defaultdict(list)
    for run in runs:
        if not run.trace.ending.completed:
            by_rule[ending_rule(subject, run.trace.ending)].append(run)
    for rule, failed in by_rule.items():
        first = min((run.trace.ending for run in failed), key=lambda ending: ending.time)
        stressed = ", all with delay and noise" * all(
            r.trial.disturbances.delay > 0 for r in failed
        )
        count = f"{len(failed)} of {len(runs)} runs{stressed}"
        yield Finding(rule, f"{count}; the first {describe(subject, first)}")


def behaviour(subject: PolicyUnderTest, runs: Sequence[Run]) -> Iterator[Finding]:
    """Judges means over the whole runs: one run's luck does not decide, and a fall says enough."""
    whole = [run for run in runs if run.measures and run.trace.ending.completed]
    measures = [run.measures for run in whole if run.measures]
    if not measures:
        return
    by_condition = defaultdict(list)
    for run, measured in zip(whole, measures, strict=True):
        by_condition[run.trial.disturbances].append(measured.chatter)
    if (chatter := max(np.mean(values) for values in by_condition.values())) > CHATTER:
        yield Finding("chatter", f"the joints shake: {chatter:.2f} rad/s (limit {CHATTER})")
    if (share := np.mean([m.saturation for m in measures])) > SATURATION:
        text = f"a motor is at its torque limit in {share:.0%} of steps (limit {SATURATION:.0%})"
        yield Finding("saturation", text)
    if clips_tightly(spec := subject.spec):
        rates = np.concatenate([clipped(subject, run.trace) for run in whole]).mean(0)
        if rates.max() > CLIPPED:
            name = short(spec.joints[spec.driven[rates.argmax()]])
            text = f"the action of {name} is clipped in {rates.max():.0%} of steps; few trainers do"
            yield Finding("tight_clip", text)
    if tracked := [m.tracking for m in measures if m.tracking]:
        yield from _tracking(subject, tracked)
    if segments := mean_segments(measures):
        yield from _speeds(segments)
        yield from sloppiness(segments, DRIFT, OFF_AXIS)
        at_stop = np.mean([m.at_stop for m in measures], axis=0)
        if at_stop.max() > AT_STOP:
            name, share = short(subject.robot.joint_names[at_stop.argmax()]), at_stop.max()
            text = f"{name} is at its stop in {share:.0%} of steps (limit {AT_STOP:.0%})"
            yield Finding("joint_stop", text)


def _tracking(subject: PolicyUnderTest, tracked: list[Tracking]) -> Iterator[Finding]:
    if (error := np.mean([t.rms for t in tracked])) > JOINT_RMS:
        text = f"the joints miss the motion by {error:.2f} rad RMS (limit {JOINT_RMS})"
        yield Finding("tracking", text)
    names, offsets = subject.robot.joint_names, np.mean([t.joint_mean for t in tracked], axis=0)
    limits = np.array(
        [LOOSE_OFFSET if "ankle" in n or "wrist" in n else JOINT_OFFSET for n in names]
    )
    off = [j for j in np.argsort(-np.abs(offsets)) if abs(offsets[j]) > limits[j]]
    if off:
        listed = ", ".join(f"{short(names[j])} {offsets[j]:+.2f}" for j in off[:3])
        more = f" and {len(off) - 3} more" * (len(off) > 3)
        text = f"off the motion on average: {listed} rad{more} (limit {limits[off[0]]})"
        yield Finding("joint_offset", text)
    if (tilt := np.mean([t.tilt for t in tracked])) > TILT_ERROR:
        text = f"the pelvis leans {tilt:.2f} rad away from the motion's (limit {TILT_ERROR})"
        yield Finding("lean", text)


def mean_segments(measures: Sequence[Measures]) -> list[Segment]:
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


def sloppiness(segments: list[Segment], drift: float, off_axis: float) -> Iterator[Finding]:
    for segment in segments:
        if not segment.command.any() and (speed := np.linalg.norm(segment.error)) > drift:
            yield Finding("drift", f"told to stand, it moves at {speed:.2f} m/s (limit {DRIFT})")
    strays = [
        (float(np.linalg.norm(s.error * (s.command == 0))), tuple(s.command.tolist()))
        for s in segments
        if s.command.any()
    ]
    if strays and max(strays)[0] > off_axis:
        stray, asked = max(strays)
        yield Finding("off_axis", f"told {asked}, it strays at {stray:.2f} m/s (limit {OFF_AXIS})")
