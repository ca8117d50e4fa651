"""Observation terms: each is one function from the current step to some numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from rlrun.policy.tracking import Tracker
from rlrun.robots.robot import Robot
from rlrun.robots.state import STILL, Array, RobotState, Velocity

Values = Array | Sequence[float]
Function = TypeVar("Function", bound=Callable[..., Values])


@dataclass(slots=True)
class Step:
    """All that a term may look at."""

    robot: Robot  # the order of `state`'s joints
    state: RobotState
    action: Array  # the network's previous output, after clipping
    period: float  # s
    duration: float  # of the skill, s; infinite where it has no end
    tracker: Tracker = None  # type: ignore[assignment]  # set wherever a term needs a motion
    index: int = 0  # policy steps since entry
    velocity: Velocity = STILL
    memory: dict[str, Any] = field(default_factory=dict)  # for a term's own state; cleared at entry


@dataclass(frozen=True)
class Term:
    function: Callable[..., Values]
    per_joint: bool  # gives the robot's joints; the policy's are picked from them
    needs: tuple[str, ...]


TERMS: dict[str, Term] = {}


def observation_term(
    name: str, *, per_joint: bool = False, needs: Sequence[str] = ()
) -> Callable[[Function], Function]:
    """Register `function(step, **params)` under a name that `observations` can list.

    `needs` may hold "motion", "duration", "velocity", "lin_vel" and "torso_pos".
    """

    def register(function: Function) -> Function:
        TERMS[name] = Term(function, per_joint, tuple(needs))
        return function

    return register


@observation_term("ang_vel")
def ang_vel(step: Step) -> Values:
    return step.state.gyro


@observation_term("gravity_vec")
def gravity_vec(step: Step) -> Values:
    w, x, y, z = step.state.quat.tolist()
    return 2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1


@observation_term("lin_vel", needs=["lin_vel"])
def lin_vel(step: Step, point: Sequence[float] = (0, 0, 0)) -> Values:
    """Of a point fixed in the pelvis (m), in the pelvis frame."""
    vx, vy, vz = np.asarray(step.state.lin_vel).tolist()
    wx, wy, wz = step.state.gyro.tolist()
    x, y, z = point
    return vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x


@observation_term("commands", needs=["velocity"])
def commands(step: Step) -> Values:
    return step.velocity


@observation_term("dof_pos", per_joint=True)  # the layout subtracts the default pose
@observation_term("dof_pos_absolute", per_joint=True)
def dof_pos(step: Step) -> Values:
    return step.state.q


@observation_term("dof_vel", per_joint=True)
def dof_vel(step: Step) -> Values:
    return step.state.dq


@observation_term("actions")
def actions(step: Step) -> Values:
    return step.action


@observation_term("gait_phase")
def gait_phase(step: Step, period: float, start: float = 0, still_below: float = 0) -> Values:
    """Sine and cosine of a clock that is `start` steps ahead; zeros while the command is small."""
    if math.hypot(*step.velocity) < still_below:
        return 0.0, 0.0
    angle = math.tau * (step.index + start) * step.period / period
    return math.sin(angle), math.cos(angle)


@observation_term("feet_phase")
def feet_phase(step: Step, period: float, start: float = 0, still_below: float = 0) -> Values:
    """Cosines, then sines, of two clocks half a turn apart. Standing parks and restarts them."""
    vx, vy, wz = step.velocity
    if math.hypot(vx, vy) < still_below and abs(wz) < still_below:
        step.memory["feet_start"] = -step.index - 1
        return -1.0, -1.0, 0.0, 0.0
    angle = math.tau * (step.index + step.memory.get("feet_start", start)) * step.period / period
    cos, sin = math.cos(angle), math.sin(angle)
    return cos, -cos, sin, -sin


@observation_term("RoboMimic_Deploy/phase", needs=["duration"])
def progress(step: Step, start: float = 1) -> Values:
    return ((step.index + start) * step.period / step.duration,)


@observation_term("whole_body_tracking/motion_command", needs=["motion"])
def motion_command(step: Step) -> Values:
    """The reference's joint angles, then its joint speeds, in the policy's order."""
    return step.tracker.motion.command[step.tracker.row]


@observation_term("whole_body_tracking/motion_joint_pos", needs=["motion"])
def motion_joint_pos(step: Step) -> Values:
    command = motion_command(step)
    return command[: len(command) // 2]


@observation_term("whole_body_tracking/motion_joint_vel", needs=["motion"])
def motion_joint_vel(step: Step) -> Values:
    command = motion_command(step)
    return command[len(command) // 2 :]


@observation_term("whole_body_tracking/motion_anchor_ori_b", needs=["motion"])
def motion_anchor_ori_b(step: Step) -> Values:
    return step.tracker.anchor_orientation(step.state)


@observation_term("whole_body_tracking/motion_anchor_pos_b", needs=["motion", "torso_pos"])
def motion_anchor_pos_b(step: Step) -> Values:
    return step.tracker.anchor_position(step.state)
