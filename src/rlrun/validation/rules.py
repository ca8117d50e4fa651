"""The rules on simulated runs. docs/validation.md gives each limit with the good exports' worst."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rlrun.robots.robot import named, pick, short_name
from rlrun.runtime.guards import Cause
from rlrun.validation.findings import NAN, Finding
from rlrun.validation.measures import Measures, Segment, Tracking
from rlrun.validation.trace import SAMPLE_S, Ending, Phase, Trace
from rlrun.validation.trials import PolicyUnderTest, Trial

MAX_CHATTER = 0.8  # rad/s
MAX_SATURATED = 0.1  # share of steps
MAX_AT_STOP = 0.1  # share of steps
MAX_JOINT_RMS = 0.21  # rad
MAX_GENERAL_RMS = 0.3  # for a tracker of any clip, rad
MAX_ASTRAY = 0.6  # likewise, in any one second
MAX_JOINT_OFFSET = 0.3  # rad
MAX_LOOSE_OFFSET = 0.42  # for ankles and wrists, which trackers follow loosely, rad
USUAL_OFFSET = 0.15  # of the other joints, rad
MAX_TILT_ERROR = 0.3  # rad
SLOWEST = (0.65, 0.25, 0.25)  # reached / commanded, on each axis
FASTEST = 1.4
MAX_DRIFT = 0.45  # m/s
MAX_OFF_AXIS = 0.55  # m/s
DRIFT_WARNING = 0.15  # for both of those, m/s
SMALLEST_COMMAND = 0.15  # a smaller one says nothing of speed
DEAD_ZONES = (0.45, 0.25, 0.3)  # a walker may ignore commands under these, m/s and rad/s
DEAF = 0.6  # the share of a moderate command that it reaches, over the share at full stick
SMALLEST_HEIGHT = 0.05  # a smaller change says nothing, m
LEAST_HEIGHT = 0.5  # reached / commanded
AXES = ("vx", "vy", "wz")


@dataclass(frozen=True, eq=False)
class Run:
    """A trial, what happened in it, and its figures."""

    trial: Trial
    trace: Trace
    measures: Measures | None

    @property
    def measured(self) -> bool:
        """Whether all that the rules measure was played, even if the robot fell after that."""
        ending = self.trace.ending
        at_full_stick = self.measures and any(s.full_stick for s in self.measures.segments)
        return ending.completed or ending.phase == Phase.AFTER or bool(at_full_stick)


def ending_rule(policy: PolicyUnderTest, ending: Ending) -> str:
    """The name of the rule that this early ending breaks."""
    if ending.cause in (Cause.SENSOR, Cause.COMMAND, Cause.EXCEPTION):
        return NAN
    if ending.reason == "left" and policy.role:  # it did not lie down
        return "fall"
    if ending.phase == Phase.AFTER:
        return "hand_back"
    if ending.phase == Phase.ACTIVE:
        return "estimate" if ending.reason == "left" else "fall"  # a guard's damping drops it too
    return "walker" if policy.walker else "get_up"


def describe_ending(policy: PolicyUnderTest, ending: Ending) -> str:
    """How and when a run ended, in words."""
    if ending.completed:
        return "completed"
    if ending.reason == "left" and policy.role:
        return f"ended standing: {ending.text}"
    walker = f"the walker ({policy.walker.name})" if policy.walker else "get_up"
    when = {
        Phase.ACTIVE: _when(policy, ending.time),
        Phase.AFTER: f"{ending.time:.1f} s after the hand-over back to {walker}",
    }.get(ending.phase, f"in {walker}, before this policy began")
    if ending.command:
        when += ", told ({:g}, {:g}, {:g})".format(*ending.command)
    if ending.named_command:
        when += f", with {ending.named_command}"
    verb = "fell" if ending.reason == "fell" else "stopped"
    return f"{verb} {when}: {ending.text}"


def _when(policy: PolicyUnderTest, since_entry: float) -> str:
    """A clip that is led in has a clock of its own."""
    motion = policy.spec.motion
    if not (motion and policy.spec.settings.motion_stands):
        return f"{since_entry:.1f} s in"
    seconds = _clip_time(policy, since_entry)
    if since_entry < motion.lead_in:
        return f"while leading in to the clip at {seconds:.1f} s"
    if since_entry - motion.lead_in > seconds - policy.spec.settings.motion_start + SAMPLE_S:
        return f"while leading out of the clip, which ends at {seconds:.1f} s"
    return f"at {seconds:.1f} s of the clip"


def _clip_time(policy: PolicyUnderTest, since_entry: float) -> float:
    """The nearest moment of the motion's file, s."""
    motion = policy.spec.motion
    settings = policy.spec.settings
    assert motion
    end = min(settings.motion_end or np.inf, (motion.frames - 1) / motion.fps)
    return min(max(since_entry - motion.lead_in, 0) + settings.motion_start, end)


def moment_of_failure(policy: PolicyUnderTest, runs: Sequence[Run]) -> float | None:
    """In the motion's file: the first fall, or else the second with the largest error, s."""
    if not (policy.spec.motion and policy.spec.steps):
        return None
    endings = [run.trace.ending for run in runs if not run.trace.ending.completed]
    times = [
        e.time if e.phase == Phase.ACTIVE else np.inf for e in endings if e.phase >= Phase.ACTIVE
    ]
    if endings:
        return _clip_time(policy, min(times)) if times else None
    tracked = [run.measures.tracking for run in runs if run.measures and run.measures.tracking]
    return _clip_time(policy, _worst_second(tracked)[0]) if tracked else None


def _worst_second(tracked: list[Tracking]) -> tuple[float, float]:
    """When since entry the runs are furthest from the motion on average, s; and how far, rad."""
    steps = min(len(tracking.astray) for tracking in tracked)
    astray = np.mean([tracking.astray[:steps] for tracking in tracked], axis=0)
    return float(astray.argmax() * SAMPLE_S), float(astray.max())


def early_endings(policy: PolicyUnderTest, runs: Sequence[Run]) -> Iterator[Finding]:
    """One finding for each rule under which runs ended early."""
    by_rule = defaultdict(list)
    for run in runs:
        if not run.trace.ending.completed:
            by_rule[ending_rule(policy, run.trace.ending)].append(run)
    for rule, failed in by_rule.items():
        first = min((run.trace.ending for run in failed), key=lambda ending: ending.time)
        count = f"{len(failed)} of {len(runs)} runs"
        if sides := [run.trial.lying for run in failed if run.trial.lying]:
            count += f", from {' and '.join(dict.fromkeys(sides))}"
        if all(run.trial.disturbances.delay > 0 for run in failed):
            count += ", all with delay and noise"
        text = f"{count}; the first {describe_ending(policy, first)}"
        tried = [run.trace.ending.named_command for run in failed if run.trace.ending.named_command]
        if tried and not first.named_command:
            text += f"; {len(tried)} fell at a command's range, such as with {tried[0]}"
        yield Finding(rule, text)


def behaviour(policy: PolicyUnderTest, runs: Sequence[Run]) -> Iterator[Finding]:
    """Findings on the means over the measured runs, so that no single run's luck decides."""
    completed = [run for run in runs if run.measures and run.measured]
    measures = [run.measures for run in completed if run.measures]
    if not measures:
        return
    if tracked := [m.tracking for m in measures if m.tracking]:
        yield from _tracking(policy, tracked)
    if policy.role:  # getting up is short and takes all the torque there is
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
    for asked, reached in (change for measured in measures for change in measured.heights):
        if abs(asked) > SMALLEST_HEIGHT and reached / asked < LEAST_HEIGHT:
            text = f"told to change its height by {asked:+.2f} m, it does by {reached:+.2f}"
            yield Finding("height", f"{text} (at least {LEAST_HEIGHT:.0%} is needed)")
            break
    if segments := mean_segments(measures):
        yield from (found for found in speed_findings(segments) if found.rule == "speed")
        yield from drift_findings(segments, MAX_DRIFT, MAX_OFF_AXIS)
        at_stop = np.mean([m.at_stop for m in measures], axis=0)
        if at_stop.max() > MAX_AT_STOP:
            name = short_name(policy.robot.joint_names[at_stop.argmax()])
            share = at_stop.max()
            text = f"{name} is at its stop in {share:.0%} of steps (limit {MAX_AT_STOP:.0%})"
            yield Finding("joint_stop", text)


def _tracking(policy: PolicyUnderTest, tracked: list[Tracking]) -> Iterator[Finding]:
    moment, worst = _worst_second(tracked)
    limit = MAX_GENERAL_RMS if policy.spec.any_motion else MAX_JOINT_RMS
    if (error := np.mean([t.rms for t in tracked])) > limit:
        text = f"the joints miss the motion by {error:.2f} rad RMS (limit {limit})"
        yield Finding("tracking", f"{text}, most {_when(policy, moment)}")
    elif policy.spec.any_motion and worst > MAX_ASTRAY:
        text = f"for a second, the joints or the pelvis miss the motion by {worst:.2f} rad"
        yield Finding("tracking", f"{text} (limit {MAX_ASTRAY}), {_when(policy, moment)}")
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


def offset_findings(policy: PolicyUnderTest, runs: Sequence[Run]) -> Iterator[Finding]:
    """A joint that is off the motion by the same angle throughout suggests a wrong default pose."""
    completed = (run.measures for run in runs if run.measured)
    tracked = [m.tracking for m in completed if m and m.tracking]
    if not tracked or policy.spec.any_motion:  # which bends each clip to what it can do
        return
    spec = policy.spec
    means = np.mean([t.joint_mean for t in tracked], axis=0)
    offsets = pick(means, policy.robot.joint_names, spec.joints)
    offsets[named(spec.joints, "ankle", "wrist") | (np.abs(offsets) < USUAL_OFFSET)] = 0
    if offsets.any():
        worst = np.abs(offsets).argmax()
        text = f"{short_name(spec.joints[worst])} is off the motion by {offsets[worst]:+.2f} rad"
        if spec.settings.use_encoder_bias:
            bias = (spec.per_joint("encoder_bias") + offsets).round(3).tolist()
            yield Finding(
                "pose_offset", f"{text} on average", "encoder_bias", {"encoder_bias": bias}
            )
        else:
            pose = (spec.per_joint("default_dof_pos") - offsets).round(3).tolist()
            yield Finding("pose_offset", f"{text} on average", "", {"default_dof_pos": pose})


def mean_segments(measures: Sequence[Measures]) -> list[Segment]:
    """One segment for each distinct command, with the mean of what was reached."""
    alike = defaultdict(list)
    for segment in (segment for measured in measures for segment in measured.segments):
        alike[tuple(segment.command), segment.full_stick].append(segment)
    return [
        replace(each[0], reached=np.mean([s.reached for s in each], axis=0))
        for each in alike.values()
    ]


def speed_findings(segments: list[Segment]) -> Iterator[Finding]:
    """Too slow means at every command on an axis. At the moderate ones only, it is a dead zone."""
    for axis, name in enumerate(AXES):
        along = [
            s
            for s in segments
            if abs(s.command[axis]) >= SMALLEST_COMMAND
            and not s.command[axis + 1 :].any()
            and not (s.full_stick and s.command[:axis].any())
        ]
        ratios = {s: s.reached[axis] / s.command[axis] for s in along}
        moderate = {s: ratio for s, ratio in ratios.items() if not s.full_stick}
        if not moderate:
            continue
        best = max(moderate, key=moderate.__getitem__)
        text = f"{name} {best.command[axis]:g} gives {best.reached[axis]:.2f}"
        decisive = max(abs(s.command[axis]) for s in along) >= DEAD_ZONES[axis]
        slow = decisive and max(ratios.values()) < SLOWEST[axis]
        wrong_way = moderate[best] < -SLOWEST[1]
        if slow or wrong_way or np.mean(list(moderate.values())) > FASTEST:
            yield Finding("speed", f"{text} (allowed: {SLOWEST[axis]} to {FASTEST} times)")
        elif moderate[best] < SLOWEST[axis] or moderate[best] < DEAF * max(ratios.values()):
            yield Finding("dead_zone", f"it ignores small commands: {text}")


def drift_findings(segments: list[Segment], drift: float, off_axis: float) -> Iterator[Finding]:
    """Findings for moving when told to stand, or along an axis not commanded. Limits in m/s."""
    segments = [segment for segment in segments if not segment.full_stick]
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
