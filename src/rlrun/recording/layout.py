"""The layout of a recorded run in MCAP, format version 1. docs/recording.md describes it.

Numbers are ROS 2 messages (CDR) of fixed size, which viewers decode from the schema in the file and
which are, byte for byte, numpy records. A change to these layouts needs a new version.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

FORMAT_VERSION = 1
TICK, POLICY, LOG = "/tick", "/policy", "/log"
ABOUT = "rlrun"  # the metadata record
CDR_HEADER = b"\x00\x01\x00\x00"  # little-endian
LOG_SCHEMA = {
    "type": "object",
    "properties": {
        "tick": {"type": "integer"},
        "events": {"type": "array", "items": {"type": "string"}},
        **{name: {"type": "string"} for name in ("problem", "fault", "message")},
    },
}
COMMAND_FIELDS = ("q_target", "dq_target", "tau_target", "kp", "kd")
_ROS_TYPES = {"<i8": "int64", "<f8": "float64", "<f4": "float32", "<u4": "uint32", "<i4": "int32"}


def tick_dtype(joints: int) -> np.dtype[Any]:
    """Wider fields come first, so that CDR needs no padding."""
    return np.dtype(
        [
            ("tick", "<i8"),
            ("time", "<f8"),
            *((name, "<f8", joints) for name in ("q", "dq", "tau")),
            ("quat", "<f8", 4),
            *((name, "<f8", 3) for name in ("gyro", "accel", "lin_vel", "torso_pos", "velocity")),
            *((name, "<f4", joints) for name in (*COMMAND_FIELDS, "casing", "winding")),
            ("motor_error", "<u4", joints),
            ("root_pos", "<f4", 3),
            ("latency", "<f4"),
            ("progress", "<f4"),
            ("state", "<i4"),
            ("step", "<i4"),
        ]
    )


def policy_dtype(observations: int, actions: int) -> np.dtype[Any]:
    return np.dtype(
        [("tick", "<i8"), ("observation", "<f4", (observations,)), ("action", "<f4", (actions,))]
    )


def ros_schema(dtype: np.dtype[Any], joint_names: Sequence[str] = ()) -> str:
    """Per-joint arrays become messages with a field for each joint, so that plots have names."""
    lines, nested = [], {}
    for name in dtype.names or ():
        kind, shape = _ROS_TYPES[dtype[name].base.str], dtype[name].shape
        if joint_names and shape == (len(joint_names),):
            fields = "".join(f"{kind} {joint.removesuffix('_joint')}\n" for joint in joint_names)
            kind = f"rlrun/Joints{kind.capitalize()}"
            nested[kind] = f"{'=' * 80}\nMSG: {kind}\n{fields}"
        elif shape:
            kind += f"[{shape[0]}]"
        lines.append(f"{kind} {name}\n")
    return "".join([*lines, *nested.values()])
