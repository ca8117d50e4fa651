"""One tick as a fixed-size record: all that displays show, and all that a replay needs.

FIELDS is the one table of what a tick holds. A record begins with exactly the bytes of the
recording's /tick message, so a change to the table needs a new format version.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rlrun.fsm.skills import Skills
from rlrun.robots.state import Array, RobotState
from rlrun.runtime.controller import Controller

TickRecord = Any  # one element of an array of `record_dtype`
TEXT_BYTES = 240
JOINTS = -1  # as a width: one value for each of the robot's joints


class Field(NamedTuple):
    """One entry of FIELDS."""

    name: str
    type: str
    width: int = 0  # 0 is a single value
    absent: float = math.nan  # stands for a reading that the robot did not give
    since: int = 1  # the recording format that added it
    rows: tuple[str, ...] = ()  # the names that its rows have in a recording, if it has several

    def shape(self, joints: int) -> tuple[int, ...]:
        """Of one row."""
        return () if not self.width else (joints if self.width == JOINTS else self.width,)


COMMAND_ROWS = ("q_target", "dq_target", "tau_target", "kp", "kd")
# Wider types come first, so that the message needs no padding. See RobotState for the readings.
FIELDS = (
    Field("tick", "<i8"),  # from 0
    Field("time", "<f8"),  # on the run's clock, s
    Field("q", "<f8", JOINTS),
    Field("dq", "<f8", JOINTS),
    Field("tau", "<f8", JOINTS),
    Field("quat", "<f8", 4),
    Field("gyro", "<f8", 3),
    Field("accel", "<f8", 3),
    Field("lin_vel", "<f8", 3),
    Field("torso_pos", "<f8", 3),
    Field("velocity", "<f8", 3),  # the operator's
    Field("gap", "<f8", absent=0, since=2),
    Field("robot_tick", "<i8", absent=-1, since=2),
    Field("command", "<f4", JOINTS, rows=COMMAND_ROWS),  # JointCommand.values
    Field("temperature", "<f4", JOINTS, rows=("casing", "winding")),
    Field("motor_error", "<u4", JOINTS, absent=0),
    Field("root_pos", "<f4", 3),  # for drawing; only a simulator knows it
    Field("latency", "<f4"),  # from taking the state to having sent the command, s
    Field("progress", "<f4"),  # NaN in a state without an end
    Field("state", "<i4"),  # into Skills.state_names
    Field("step", "<i4"),  # the policy step taken on this tick, or -1
    Field("battery", "<f4", since=2),
    Field("motor_enabled", "|i1", JOINTS, absent=-1, since=2),
)
_STATE_FIELDS = RobotState.__dataclass_fields__
READINGS = tuple(field for field in FIELDS if field.name in _STATE_FIELDS)


def record_dtype(skills: Skills) -> np.dtype[Any]:
    """FIELDS, and then what a recording keeps in its other topics, or not at all."""
    joints = skills.robot.joints
    policies = [skill.policy for skill in skills.all]
    fields: list[Any] = []
    for field in FIELDS:
        rows = (len(field.rows),) if field.rows else ()
        fields.append((field.name, field.type, rows + field.shape(joints)))
    fields += [
        ("events", "i8"),
        ("skill", "i4"),  # that PLAY_SKILL was for, into Skills.state_names; else -1
        ("navigating", "?"),
        ("problem", f"S{TEXT_BYTES}"),
        ("fault", f"S{TEXT_BYTES}"),  # the latched one
        ("observation", "f4", (max(len(policy.observation) for policy in policies),)),
        ("action", "f4", (max(len(policy.action) for policy in policies),)),
        # NaN where a command was left out, and beyond the width that the running policy takes.
        ("commands", [(name, "f8", (width,)) for name, width in skills.command_widths.items()]),
    ]
    return np.dtype(fields, align=True)


def fill_record(
    record: TickRecord,
    controller: Controller,
    state: RobotState,
    time: float,
    navigating: bool = False,
    latency: float = 0.0,
    root_pos: Array | float = math.nan,
) -> None:
    """Describe the tick that `controller` has just made on `state`."""
    machine = controller.machine
    given = controller.input
    for field in READINGS:
        reading = getattr(state, field.name)
        if reading is None:
            reading = field.absent
        elif field.rows:
            reading = reading.T
        record[field.name] = reading
    record["tick"] = controller.ticks - 1
    record["time"] = time
    record["velocity"] = given.velocity
    record["command"] = machine.command.values
    record["root_pos"] = root_pos
    record["latency"] = latency
    progress = machine.progress
    record["progress"] = math.nan if progress is None else progress
    record["state"] = controller.skills.state_names.index(machine.state)
    record["events"] = given.events
    record["skill"] = controller.skills.state_names.index(given.skill) if given.skill else -1
    record["navigating"] = navigating
    record["problem"] = state.problem.encode() if state.problem else b""
    record["fault"] = controller.fault.text.encode() if controller.fault else b""
    record["step"] = -1
    if machine.stepped and machine.skill:
        policy = machine.skill.policy
        record["step"] = policy.index - 1
        record["observation"][: len(policy.observation)] = policy.observation
        record["action"][: len(policy.action)] = policy.action
    for name in record.dtype["commands"].names:
        values = given.commands.get(name, ())
        record["commands"][name] = math.nan
        record["commands"][name][: len(values)] = values


def recorded_states(ticks: Array) -> list[RobotState]:
    """The states in a recording's /tick messages, without their `problem`."""
    columns: dict[str, list[Any]] = {}
    for field in READINGS:
        if field.rows:
            values = np.stack([ticks[row] for row in field.rows], axis=-1)
        else:
            values = np.array(ticks[field.name], order="C")
        column = values.tolist() if values.ndim == 1 else list(values)
        optional = _STATE_FIELDS[field.name].default is None
        if optional and field.absent != 0:  # zero is also a valid reading
            unread = np.isnan(values) if math.isnan(field.absent) else values == field.absent
            for row in np.flatnonzero(unread.all(axis=tuple(range(1, unread.ndim)))).tolist():
                column[row] = None
        columns[field.name] = column
    return list(map(RobotState, *(columns[name] for name in _STATE_FIELDS if name in columns)))


def text(field: bytes) -> str:
    """A record's `problem` or `fault`."""
    return field.decode(errors="ignore")  # a long text may have been cut inside a character
