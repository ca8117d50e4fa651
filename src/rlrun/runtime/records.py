"""One tick as a fixed-size record: all that displays show, and all that a replay needs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rlrun.fsm.events import Event
from rlrun.fsm.skills import Skills
from rlrun.robots.state import Array, RobotState
from rlrun.runtime.controller import Controller
from rlrun.runtime.mux import CommandMux

TickRecord = Any  # one element of an array of `frame_dtype`
TEXT_BYTES = 200
OPTIONAL_READINGS = ("lin_vel", "torso_pos", "accel", "tau", "temperature")  # NaN where absent


def record_dtype(skills: Skills) -> np.dtype[Any]:
    joints = skills.robot.joints
    policies = [skill.policy for skill in skills.all]
    return np.dtype(
        [
            ("tick", "i8"),  # from 0
            ("time", "f8"),  # on the run's clock, s
            ("latency", "f4"),  # from taking the state to having sent the command, s
            # What went into the tick.
            ("q", "f8", joints),
            ("dq", "f8", joints),
            ("quat", "f8", 4),
            ("gyro", "f8", 3),
            ("lin_vel", "f8", 3),
            ("torso_pos", "f8", 3),
            ("accel", "f8", 3),
            ("tau", "f8", joints),
            ("temperature", "f4", (joints, 2)),
            ("motor_error", "u4", joints),
            ("problem", f"S{TEXT_BYTES}"),
            ("events", "u4"),
            ("velocity", "f8", 3),
            # What came out.
            ("command", "f4", (5, joints)),  # JointCommand.values
            ("state", "u1"),  # into Skills.state_names
            ("progress", "f4"),  # NaN in a state without an end
            ("step", "i4"),  # the policy step taken on this tick, or -1
            ("observation", "f4", max(len(policy.observation) for policy in policies)),
            ("action", "f4", max(len(policy.action) for policy in policies)),
            ("navigating", "?"),
            ("fault", f"S{TEXT_BYTES}"),  # the latched one
            ("message", f"S{TEXT_BYTES}"),  # one a tick; more wait their turn
            ("root_pos", "f4", 3),  # for drawing; only a simulator knows it, else NaN
        ],
        align=True,
    )


def fill_record(
    frame: TickRecord,
    controller: Controller,
    operator: CommandMux,
    state: RobotState,
    events: Event,
    time: float,
    latency: float = 0.0,
    root_pos: Array | float = math.nan,
) -> None:
    """Describe the tick that `controller` has just made, and take its next message."""
    machine = controller.machine
    frame["tick"], frame["time"], frame["latency"] = controller.ticks - 1, time, latency
    frame["q"], frame["dq"], frame["quat"], frame["gyro"] = (
        state.q,
        state.dq,
        state.quat,
        state.gyro,
    )
    for name in OPTIONAL_READINGS:
        reading = getattr(state, name)
        frame[name] = math.nan if reading is None else reading
    frame["motor_error"] = 0 if state.motor_error is None else state.motor_error
    frame["problem"] = (state.problem or "").encode()
    frame["events"], frame["velocity"] = events, controller.velocity
    frame["command"] = machine.command.values
    frame["state"] = controller.skills.state_names.index(machine.state)
    progress = machine.progress
    frame["progress"] = math.nan if progress is None else progress
    frame["step"] = -1
    if machine.stepped and machine.skill:
        policy = machine.skill.policy
        frame["step"] = policy.index - 1
        frame["observation"][: len(policy.observation)] = policy.observation
        frame["action"][: len(policy.action)] = policy.action
    frame["navigating"] = operator.navigating
    frame["fault"] = (controller.fault or "").encode()
    frame["message"] = controller.messages.popleft().encode() if controller.messages else b""
    frame["root_pos"] = root_pos


def text(field: bytes) -> str:
    return field.decode(errors="ignore")  # a long text may have been cut inside a character
