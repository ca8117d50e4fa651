"""The figures that the rules judge, taken while the validated policy is in control."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rlrun.policy.commands import HEIGHT
from rlrun.robots import rotations
from rlrun.robots.robot import Robot
from rlrun.robots.state import STILL, Array
from rlrun.validation.sweep import sweep
from rlrun.validation.trace import SAMPLE_S, Trace, samples_in
from rlrun.validation.trials import PolicyUnderTest, Trial

_CATCH_UP_S = 0.5  # left out of a tracker's error, while it reaches the motion's first pose
_STOP_MARGIN = 0.01  # a joint this near the end of its range is at its stop, rad
_AXIS_WEIGHTS = np.array([1, 1, 0.5])
_DOWN = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True, eq=False)
class Tracking:
    """Robot minus reference, rad. Joints that the policy or the robot lacks read zero."""

    rms: float
    joint_rms: Array
    joint_mean: Array
    tilt: float  # mean angle between the two pelvises' verticals
    astray: Array  # by step, over the second around it: the worse of RMS error and that angle


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of a run with one velocity command."""

    command: Array  # vx, vy in m/s and wz in rad/s, in the heading's frame
    reached: Array  # the mean, once settled
    asked: Array  # of every walker alike, before its ranges made that `command`
    full_stick: bool

    @property
    def error(self) -> Array:
        """Reached minus command, (3,). The yaw rate is halved, to be comparable with m/s."""
        return (self.reached - self.command) * _AXIS_WEIGHTS

    @property
    def shortfall(self) -> float:
        """The distance from what was asked, m/s. Narrow ranges do not flatter it."""
        return float(np.linalg.norm((self.reached - self.asked) * _AXIS_WEIGHTS))


@dataclass(frozen=True, eq=False)
class Measures:
    """The figures of one run. A tracker has `tracking`, and a walker has `segments`."""

    chatter: float  # rad/s
    saturation: float  # the share of steps with any motor at its limit
    at_stop: Array  # each joint's share of steps at the end of its range
    tracking: Tracking | None
    segments: list[Segment]
    heights: list[tuple[float, float]]  # changes that were asked for and reached, m

    @property
    def error(self) -> float | None:
        """From the motion in rad, or from the moderate commands in m/s."""
        if self.tracking:
            return self.tracking.rms
        errors = [np.linalg.norm(s.error) for s in self.segments if not s.full_stick]
        return float(np.mean(errors)) if errors else None

    @property
    def comparable_error(self) -> float | None:
        """The same, but for a walker from what every walker is asked."""
        shortfalls = [s.shortfall for s in self.segments if not s.full_stick]
        return float(np.mean(shortfalls)) if shortfalls else self.error


def rms(values: Array, axis: int | None = None) -> Array:
    """The root mean square along `axis`, or of all values."""
    return np.sqrt(np.mean(np.square(values), axis))


def jerks(trace: Trace) -> Array:
    """Second differences of joint speed, [step, joint] in rad/s.

    Their median is chatter; an RMS would count landings.
    """
    return np.diff(trace.dq[trace.active], 2, axis=0)


def saturated(policy: PolicyUnderTest, trace: Trace) -> Array:
    """Whether the torque demand reaches the motor's limit, [step, joint]."""
    return np.abs(trace.demand[trace.active]) >= policy.robot.torque_limits


def clipped(policy: PolicyUnderTest, trace: Trace) -> Array:
    """Whether the network's output is clipped, [step, action]."""
    lower, upper = policy.spec.actions.unclipped_range()
    return (trace.action[trace.active] < lower) | (trace.action[trace.active] > upper)


def at_stop(robot: Robot, q: Array) -> Array:
    """Whether each angle of `q`, [step, joint] in rad, is at an end of the joint's range."""
    return np.minimum(q - robot.lower_limits, robot.upper_limits - q) < _STOP_MARGIN


def tracked_joints(policy: PolicyUnderTest) -> Array:
    """For each of the robot's joints, whether the policy drives it."""
    driven = [policy.spec.joints[joint] for joint in policy.spec.driven]
    return np.isin(policy.robot.joint_names, driven)


def joint_errors(policy: PolicyUnderTest, trace: Trace) -> Array:
    """Robot minus motion, [step, joint] in rad. Zero for joints that the policy does not drive."""
    assert policy.spec.motion
    reference = policy.spec.motion.angles(policy.robot.joint_names, trace.motion_row[trace.active])
    return (trace.q[trace.active] - reference) * tracked_joints(policy)


def velocities(trace: Trace) -> Array:
    """The reached vx, vy in m/s and wz in rad/s, [step, 3], in the heading's frame."""
    quat = trace.root_quat[trace.active]
    unturn = rotations.about(rotations.Z, -rotations.heading(quat))
    planar = rotations.rotate(unturn, trace.root_vel[trace.active])[:, :2]
    return np.hstack([planar, rotations.rotate(quat, trace.gyro[trace.active])[:, 2:]])


def measure(policy: PolicyUnderTest, trial: Trial, trace: Trace) -> Measures | None:
    """The run's figures, or None if the policy was hardly in control or the physics diverged.

    Chatter, saturation and stops are those under the moderate commands.
    """
    q = trace.q[trace.active]
    if len(q) < 5 or not np.abs(trace.dq[trace.active]).max() < 1e6:
        return None
    walks = policy.walks
    rows = round(sum(seconds for seconds, _ in trial.schedule) / SAMPLE_S) if walks else None
    return Measures(
        chatter=float(np.median(rms(jerks(trace)[:rows], 1))),
        saturation=float(saturated(policy, trace)[:rows].any(1).mean()),
        at_stop=at_stop(policy.robot, q[:rows]).mean(0),
        tracking=_tracking(policy, trace) if policy.spec.motion else None,
        segments=_segments(policy, trial, trace) if walks else [],
        heights=list(_heights(policy, trial, trace)) if walks and trial.sweep == STILL else [],
    )


def _heights(policy: PolicyUnderTest, trial: Trial, trace: Trace) -> Iterator[tuple[float, float]]:
    """How far the height was asked to change at each end of its range, and how far it did, m."""
    heights = trace.root_pos[trace.active, 2]
    end = start = sum(samples_in(seconds) for seconds, _ in policy.commands(trial))
    for stage in sweep(policy.spec):
        end += samples_in(stage.seconds)
        if HEIGHT in stage.commands and end <= len(heights):
            asked = stage.commands[HEIGHT][0] - policy.spec.named_commands[HEIGHT].default[0]
            yield asked, float(heights[end - 1] - heights[start - 1])


def _tracking(policy: PolicyUnderTest, trace: Trace) -> Tracking:
    assert policy.spec.motion
    errors = joint_errors(policy, trace)
    skip = min(round(_CATCH_UP_S / SAMPLE_S), len(errors) // 2)
    errors = errors[skip:]
    root_quat = trace.root_quat[trace.active][skip:]
    reference_quat = policy.spec.motion.root_quat[trace.motion_row[trace.active]][skip:]
    down = rotations.rotate(rotations.inverse(root_quat), _DOWN)
    reference_down = rotations.rotate(rotations.inverse(reference_quat), _DOWN)
    tilts = np.arccos(np.clip((down * reference_down).sum(1), -1, 1))
    by_step = rms(errors[:, tracked_joints(policy)], 1)
    second = np.ones(min(round(1 / SAMPLE_S), len(errors)))
    astray = np.convolve(np.maximum(by_step, tilts), second / len(second), "same")
    astray = np.pad(astray, (skip, 0))
    return Tracking(
        float(rms(by_step)), rms(errors, 0), errors.mean(0), float(tilts.mean()), astray
    )


def _segments(policy: PolicyUnderTest, trial: Trial, trace: Trace) -> list[Segment]:
    schedule = policy.commands(trial)
    edges = np.cumsum([round(seconds / SAMPLE_S) for seconds, _ in schedule], dtype=int)
    settle = round(1 / SAMPLE_S)
    segments = []
    for place, actual in enumerate(np.split(velocities(trace), edges)[:-1]):
        if len(actual):
            command = np.array(schedule[place][1], float)
            reached = actual[min(settle, len(actual) // 2) :].mean(0)
            full_stick = place >= len(trial.schedule)
            asked = command if full_stick else np.array(trial.schedule[place][1])
            segments.append(Segment(command, reached, asked, full_stick))
    return segments
