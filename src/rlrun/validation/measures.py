"""The figures that the rules judge, taken while the validated policy is in control."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rlrun.robots import rotations
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array
from rlrun.validation.trace import SAMPLE_S, Trace
from rlrun.validation.trials import PolicyUnderTest

ENTRY_S = 0.5  # a tracker's first moments go into reaching the clip's pose
AT_STOP = 0.01  # rad
_DOWN = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True, eq=False)
class Tracking:
    """Robot minus reference, rad. Joints that the policy or the robot lacks read zero."""

    rms: float
    joint_rms: Array
    joint_mean: Array
    tilt: float  # mean angle between the two pelvises' verticals


@dataclass(frozen=True, eq=False)
class Segment:
    command: Array  # vx, vy in m/s and wz in rad/s, in the heading's frame
    reached: Array  # the mean, once settled

    @property
    def error(self) -> Array:
        """A yaw rate counts half, to be comparable with a speed."""
        return (self.reached - self.command) * [1, 1, 0.5]


@dataclass(frozen=True, eq=False)
class Measures:
    chatter: float  # rad/s
    saturation: float  # the share of steps with any motor at its limit
    at_stop: Array  # each joint's share of steps at the end of its range
    tracking: Tracking | None
    segments: list[Segment]


def rms(values: Array, axis: int | None = None) -> Array:
    return np.sqrt(np.mean(np.square(values), axis))


def jerks(trace: Trace) -> Array:
    """Second differences of joint speed. Their median is chatter; an RMS would count landings."""
    return np.diff(trace.dq[trace.own], 2, axis=0)


def saturated(subject: PolicyUnderTest, trace: Trace) -> Array:
    return np.abs(trace.demand[trace.own]) >= subject.robot.torque_limits


def clipped(subject: PolicyUnderTest, trace: Trace) -> Array:
    """[step, action]"""
    lower, upper = subject.spec.actions.unclipped_range()
    return (trace.action[trace.own] < lower) | (trace.action[trace.own] > upper)


def at_stop(robot: Robot, q: Array) -> Array:
    return np.minimum(q - robot.lower_limits, robot.upper_limits - q) < AT_STOP


def tracked_joints(subject: PolicyUnderTest) -> Array:
    driven = [subject.spec.joints[joint] for joint in subject.spec.driven]
    return np.isin(subject.robot.joint_names, driven)


def joint_errors(subject: PolicyUnderTest, trace: Trace) -> Array:
    assert subject.spec.motion
    reference = subject.spec.motion.angles(subject.robot.joint_names, trace.row[trace.own])
    return (trace.q[trace.own] - reference) * tracked_joints(subject)


def velocities(trace: Trace) -> Array:
    """What a command asks for: forward, left and yaw rate."""
    quat = trace.root_quat[trace.own]
    unturn = rotations.about(rotations.Z, -rotations.heading(quat))
    planar = rotations.rotate(unturn, trace.root_vel[trace.own])[:, :2]
    return np.hstack([planar, rotations.rotate(quat, trace.gyro[trace.own])[:, 2:]])


def measure(subject: PolicyUnderTest, trace: Trace) -> Measures | None:
    """None where the policy was hardly in control, or the physics diverged."""
    robot, q = subject.robot, trace.q[trace.own]
    if len(q) < 5 or not np.abs(trace.dq[trace.own]).max() < 1e6:
        return None
    return Measures(
        chatter=float(np.median(rms(jerks(trace), 1))),
        saturation=float(saturated(subject, trace).any(1).mean()),
        at_stop=at_stop(robot, q).mean(0),
        tracking=_tracking(subject, trace) if subject.spec.motion else None,
        segments=_segments(trace) if subject.spec.duration == np.inf else [],
    )


def _tracking(subject: PolicyUnderTest, trace: Trace) -> Tracking:
    assert subject.spec.motion
    errors = joint_errors(subject, trace)
    skip = min(round(ENTRY_S / SAMPLE_S), len(errors) // 2)
    errors = errors[skip:]
    ours, theirs = (
        rotations.rotate(rotations.inverse(quat[skip:]), _DOWN)
        for quat in (
            trace.root_quat[trace.own],
            subject.spec.motion.root_quat[trace.row[trace.own]],
        )
    )
    tilt = np.arccos(np.clip((ours * theirs).sum(1), -1, 1)).mean()
    overall = rms(errors[:, tracked_joints(subject)])
    return Tracking(float(overall), rms(errors, 0), errors.mean(0), float(tilt))


def _segments(trace: Trace) -> list[Segment]:
    commands, actual = trace.command[trace.own], velocities(trace)
    edges = np.flatnonzero(np.diff(commands, axis=0).any(1)) + 1
    settle = round(1 / SAMPLE_S)
    return [
        Segment(asked[0], reached[min(settle, len(reached) // 2) :].mean(0))
        for asked, reached in zip(np.split(commands, edges), np.split(actual, edges), strict=True)
    ]
