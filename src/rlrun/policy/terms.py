"""Observation terms: each is one function from the current step to some numbers.

A built-in term is written once, by component, and runs for one robot or for a batch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from rlrun.errors import bad_input
from rlrun.policy.commands import VELOCITY, Commands
from rlrun.policy.reference import Ahead, AlignedReference, ReferenceTable
from rlrun.robots import components
from rlrun.robots.components import FLOATS, Component, Components, Ops
from rlrun.robots.robot import Robot
from rlrun.robots.state import STILL, Array, RobotState

Values = Array | Components  # an array with the values along its last axis, or their components
Function = TypeVar("Function", bound=Callable[..., Values])
NEEDS = ("motion", "duration", VELOCITY, "lin_vel", "torso_pos")
FIXED_TERMS = ("constant", "encoded")  # the same on every step
MAX_CONSTANTS = 100_000


@dataclass(slots=True)
class TermContext:
    """All that a term may look at. In a batch, arrays have a leading axis of environments."""

    robot: Robot  # the order of `state`'s joints
    state: RobotState
    action: Array  # the network's previous output, as a rule after clipping
    period: float  # s
    duration: float  # of the skill, s; infinite where it has no end
    commands: Commands
    reference: AlignedReference = None  # type: ignore[assignment]  # set wherever there is a motion
    ops: Ops = FLOATS
    index: Component = 0  # policy steps since entry
    first: Component = 0  # the index of the first step. In training it may be later than 0
    velocity: Components = STILL  # forward and left in m/s, yaw rate in rad/s
    # A term's own state. Entry clears it; in a batch, entry zeroes that environment's rows.
    memory: dict[str, Any] = field(default_factory=dict)


def resting_context(
    robot: Robot,
    actions: int,
    period: float,
    duration: float,
    commands: Commands,
    motion: ReferenceTable | None,
) -> TermContext:
    """The first step of one upright robot at rest, with every optional reading present."""
    zero = np.zeros(3)
    still = np.zeros(robot.joints)
    upright = np.array([1.0, 0, 0, 0])
    state = RobotState(robot.default_dof_pos, still, upright, zero, zero, zero, zero, still)
    context = TermContext(robot, state, np.zeros(actions), period, duration, commands)
    if motion:
        context.reference = AlignedReference(motion, robot)
    return context


@dataclass(frozen=True)
class Term:
    """A registered function; `observation_term` describes the fields."""

    function: Callable[..., Values]
    per_joint: bool
    needs: frozenset[str]  # with those that a user's term was seen to read
    declared: frozenset[str]  # without them
    batched: bool

    @property
    def built_in(self) -> bool:
        """Whether it is rlrun's, and not a user's."""
        return getattr(self.function, "__module__", None) == __name__


TERMS: dict[str, Term] = {}


def observation_term(
    name: str, *, per_joint: bool = False, needs: Collection[str] = (), batched: bool = False
) -> Callable[[Function], Function]:
    """Register `function(step, **params)` under a name that a config's `observations` can list.

    `per_joint` says that it gives the robot's joints, from which the policy's are picked.
    `batched` says that it also works on a batch. `needs` names inputs that it reads, of NEEDS;
    those that it reads itself are also found when a policy loads.
    """
    if isinstance(needs, str) or not set(needs) <= set(NEEDS):
        expected = f"a list with any of {', '.join(NEEDS)}"
        raise bad_input(name, "needs", found=repr(needs), expected=expected, fix="correct it")
    if name in TERMS and TERMS[name].built_in:
        fix = "choose another name, and list that in `observations`"
        raise bad_input(name, "name", found="a built-in term's", expected="a new one", fix=fix)

    def register(function: Function) -> Function:
        TERMS[name] = Term(function, per_joint, frozenset(needs), frozenset(needs), batched)
        return function

    return register


@observation_term("ang_vel", batched=True)
def ang_vel(step: TermContext) -> Values:
    """Of the pelvis in its own frame, rad/s."""
    return step.state.gyro


@observation_term("gravity_vec", batched=True)
def gravity_vec(step: TermContext) -> Values:
    """The unit vector that points down, in the pelvis frame."""
    x, y, z = components.up(step.ops.columns(step.state.quat))
    return -x, -y, -z


@observation_term("roll_pitch", batched=True)
def roll_pitch(step: TermContext) -> Values:
    """Of the pelvis, rad."""
    return components.roll_pitch(step.ops, step.ops.columns(step.state.quat))


@observation_term("lin_vel", needs=["lin_vel"], batched=True)
def lin_vel(step: TermContext, point: Sequence[float] = (0, 0, 0)) -> Values:
    """Of a point fixed in the pelvis (m), in the pelvis frame, m/s."""
    vx, vy, vz = step.ops.columns(np.asarray(step.state.lin_vel))
    wx, wy, wz = step.ops.columns(step.state.gyro)
    x, y, z = point
    return vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x


@observation_term("commands", needs=[VELOCITY], batched=True)
def velocity_command(step: TermContext) -> Values:
    """Forward and left in m/s, then the yaw rate in rad/s."""
    return step.velocity


@observation_term("named_command", batched=True)
def named_command(step: TermContext, name: str) -> Values:
    """The values of one of the policy's named commands."""
    try:
        return step.commands[name]
    except KeyError:
        raise ValueError(f"named_commands has no {name!r}") from None


@observation_term("constant", batched=True)
def constant(step: TermContext, values: float | Sequence[float] = 0, size: int = 1) -> Values:
    """These values, `size` times over."""
    if not 0 < size * np.size(values) <= MAX_CONSTANTS:
        raise ValueError(f"not 1 to {MAX_CONSTANTS} values")
    return np.tile(np.asarray_chkfinite(values, float), size)


@observation_term("encoded", batched=True)
def encoded(step: TermContext, encoder: str, size: int) -> Values:
    """The place of an encoder's output, which that network fills."""
    return constant(step, 0, size)


@observation_term("dof_pos", per_joint=True, batched=True)  # its offset is the default pose
@observation_term("dof_pos_absolute", per_joint=True, batched=True)
def dof_pos(step: TermContext) -> Values:
    """Joint angles, rad."""
    return step.state.q


@observation_term("dof_vel", per_joint=True, batched=True)
def dof_vel(step: TermContext) -> Values:
    """Joint speeds, rad/s."""
    return step.state.dq


@observation_term("actions", batched=True)
def actions(step: TermContext) -> Values:
    """The network's previous output, after clipping."""
    return step.action


@observation_term("gait_phase", batched=True)
def gait_phase(
    step: TermContext, period: float, start: float = 0, still_below: float = 0, times: str = ""
) -> Values:
    """Sine and cosine of a clock that is `start` steps ahead; zeros while the command is small.

    `times` names a command, such as a flag, that the clock's angle is multiplied by.
    """
    ops = step.ops
    vx, vy, wz = step.velocity
    still = ops.sqrt(vx * vx + vy * vy + wz * wz) < still_below
    angle = math.tau * (step.index + start) * step.period / period
    if times:
        angle = angle * named_command(step, times)[0]
    return ops.where(still, 0.0, ops.sin(angle)), ops.where(still, 0.0, ops.cos(angle))


@observation_term("feet_phase", batched=True)
def feet_phase(
    step: TermContext, period: float, start: float = 0, still_below: float = 0
) -> Values:
    """Cosines, then sines, of two clocks half a turn apart. Standing parks and restarts them."""
    ops = step.ops
    vx, vy, wz = step.velocity
    still = (ops.sqrt(vx * vx + vy * vy) < still_below) & (abs(wz) < still_below)
    steps = step.index + start
    step.memory["feet_phase"] = ops.where(still, steps + 1, step.memory.get("feet_phase", 0))
    angle = math.tau * (steps - step.memory["feet_phase"]) * step.period / period
    cos = ops.cos(angle)
    sin = ops.where(still, 0.0, ops.sin(angle))
    return ops.where(still, -1.0, cos), ops.where(still, -1.0, -cos), sin, -sin


@observation_term("RoboMimic_Deploy/phase", needs=["duration"], batched=True)
def progress(step: TermContext, start: float = 1) -> Values:
    """The share of the skill that has been played, by a clock that is `start` steps ahead."""
    return ((step.index + start) * step.period / step.duration,)


@observation_term("whole_body_tracking/motion_command", needs=["motion"], batched=True)
def motion_command(step: TermContext, ahead: Ahead = 0) -> Array:
    """The reference's joint angles (rad), then its joint speeds (rad/s), in the policy's order."""
    return step.reference.at(step.reference.motion.command, ahead)


@observation_term("whole_body_tracking/motion_joint_pos", needs=["motion"], batched=True)
def motion_joint_pos(step: TermContext, ahead: Ahead = 0) -> Values:
    """The reference's joint angles in the policy's order, rad."""
    command = motion_command(step, ahead)
    return command[..., : command.shape[-1] // 2]


@observation_term("whole_body_tracking/motion_joint_vel", needs=["motion"], batched=True)
def motion_joint_vel(step: TermContext, ahead: Ahead = 0) -> Values:
    """The reference's joint speeds in the policy's order, rad/s."""
    command = motion_command(step, ahead)
    return command[..., command.shape[-1] // 2 :]


@observation_term("whole_body_tracking/motion_anchor_ori_b", needs=["motion"], batched=True)
def motion_anchor_ori_b(step: TermContext, ahead: Ahead = 0, frame: str = "robot") -> Values:
    """The first two columns of robot anchor⁻¹ · reference anchor, row by row."""
    return step.reference.orientation_error(step.state, ahead, frame)


@observation_term(
    "whole_body_tracking/motion_anchor_pos_b", needs=["motion", "torso_pos"], batched=True
)
def motion_anchor_pos_b(step: TermContext) -> Values:
    """The reference anchor minus the robot's, in the robot anchor's frame, m."""
    return step.reference.position_error(step.state)


def _body_term(quantity: str) -> str:
    """Register one of `body_values` as a term."""

    def term(step: TermContext, body: str | None = None, ahead: Ahead = 0) -> Values:
        motion = step.reference.motion
        return step.reference.at(motion.bodies[body or motion.anchor_body][quantity], ahead)

    observation_term(f"motion_{quantity}", needs=["motion"], batched=True)(term)
    return f"motion_{quantity}"


BODY_TERMS = tuple(map(_body_term, ("height", "roll_pitch", "gravity_vec", "lin_vel", "ang_vel")))
