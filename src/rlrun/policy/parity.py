"""Replays a trace from training through a policy. docs/exports.md describes the format."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import MEGABYTE, read_file
from rlrun.motions.npz import read_arrays
from rlrun.policy.comparison import action_names, describe, observation_names
from rlrun.policy.policy import QUAT_TOLERANCE, Policy
from rlrun.robots.robot import all_joints
from rlrun.robots.state import Array, RobotState

MAX_TRACE_BYTES = 1024 * MEGABYTE  # unpacked
OUTPUTS = ("obs", "action", "q_target", "kp", "kd")
_WIDTHS = {"quat": 4, "gyro": 3, "command": 3, "lin_vel": 3, "torso_pos": 3}
_BY_JOINT = ("q", "dq", "q_target", "kp", "kd", "controlled")
_FIX = "record the trace as docs/exports.md shows"


def read_trace(path: Path, policy: Policy) -> dict[str, Array]:
    """One row per step in every array, with per-joint ones in the robot's order."""
    channels = policy.spec.named_commands
    widths = _WIDTHS | {f"command_{name}": len(each.default) for name, each in channels.items()}
    keys = (*widths, *_BY_JOINT, *OUTPUTS)
    arrays = read_arrays(read_file(path, MAX_TRACE_BYTES), keys, MAX_TRACE_BYTES)
    trace = {key: _numbers(path, key, arrays.pop(key)) for key in keys if key in arrays}
    needs = policy.spec.needs
    required = ["q", "dq", "quat", "gyro", *(needs & _WIDTHS.keys())]
    if policy.spec.takes_velocity:
        required.append("command")
    missing = [key for key in required if key not in trace]
    if missing or not trace.keys() & OUTPUTS:
        expected = f"{', '.join(required)}, and some of {', '.join(OUTPUTS)}"
        raise bad_input(
            path, "keys", found=f"no {', '.join(missing or OUTPUTS)}", expected=expected, fix=_FIX
        )
    steps = len(np.atleast_2d(trace["q"]))
    robot = policy.robot
    for key, values in trace.items():
        if key in ("kp", "kd", "controlled") and values.ndim == 1:
            values = np.broadcast_to(values, (steps, len(values)))
        if widths.get(key) == values.ndim == 1:
            values = values[:, None]
        if key in _BY_JOINT and values.shape[1:] == (len(all_joints()),):
            values = values[:, robot.sdk_slots]
        width = robot.joints if key in _BY_JOINT else widths.get(key)
        if (
            not steps
            or values.ndim != 2
            or len(values) != steps
            or width not in (None, values.shape[1])
        ):
            expected = f"{steps or 'some'} rows of {width or 'some'} values"
            raise bad_input(path, key, found=f"shape {values.shape}", expected=expected, fix=_FIX)
        trace[key] = values
        if key not in OUTPUTS and (bad := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
            found = f"a NaN or an infinity at step {bad[0]}"
            raise bad_input(path, key, found=found, expected="finite numbers", fix=_FIX)
    lengths = np.linalg.norm(trace["quat"], axis=1)
    if (bad := np.flatnonzero(abs(lengths - 1) > QUAT_TOLERANCE)).size:
        found = f"a length of {lengths[bad[0]]:.3g} at step {bad[0]}"
        raise bad_input(path, "quat", found=found, expected="unit quaternions, wxyz", fix=_FIX)
    return trace


def _numbers(path: Path, key: str, values: Array) -> Array:
    if values.dtype.kind not in "biuf":
        raise bad_input(path, key, found=str(values.dtype), expected="numbers", fix=_FIX)
    return values.astype(float, copy=False)


def first_difference(policy: Policy, trace: dict[str, Array], tolerance: float) -> str | None:
    """Causes come before effects: the observation, then the action, then the command."""
    joints = [f"of {name}" for name in policy.robot.joint_names]
    inputs = observation_names(policy.spec)
    actions = action_names(policy.spec)
    for step in range(len(trace["q"])):
        row = {key: values[step] for key, values in trace.items()}
        state = RobotState(
            row["q"], row["dq"], row["quat"], row["gyro"], row.get("lin_vel"), row.get("torso_pos")
        )
        named = {k.removeprefix("command_"): row[k] for k in row if k.startswith("command_")}
        command = policy.step(state, row.get("command", (0.0, 0.0, 0.0)), **named)
        controlled = row.get("controlled", 1.0)
        for key, what, names, ours in (
            ("obs", "observation", inputs, policy.observation),
            ("action", "action", actions, policy.action),
            ("q_target", "q_target", joints, command.q * controlled),
            ("kp", "kp", joints, command.kp * controlled),
            ("kd", "kd", joints, command.kd * controlled),
        ):
            if key in row and (difference := describe(what, names, ours, row[key], tolerance)):
                return f"step {step}: {difference}"
    return None
