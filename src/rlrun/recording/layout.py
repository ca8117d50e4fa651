"""The layout of a recorded run in MCAP. docs/recording.md describes it.

Numbers are ROS 2 messages (CDR) of fixed size, which viewers decode from the schema in the file and
which are, byte for byte, numpy records. A change to these layouts needs a new version.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlrun.runtime.records import FIELDS

FORMAT_VERSION = 2
TICK, POLICY, COMMANDS, LOG = "/tick", "/policy", "/commands", "/log"
ABOUT = "rlrun"  # the metadata record
SAME_AS = "inode/symlink"  # the type of an attachment that only names an earlier, equal one
CDR_HEADER = b"\x00\x01\x00\x00"  # little-endian
_TEXT = {"type": "string"}
_NOTICE = {"type": "object", "properties": dict.fromkeys(("kind", "subject", "text"), _TEXT)}
LOG_SCHEMA = {
    "type": "object",
    "properties": {
        "tick": {"type": "integer"},
        "events": {"type": "array", "items": _TEXT},
        **dict.fromkeys(("skill", "problem", "fault", "message"), _TEXT),
        "notices": {"type": "array", "items": _NOTICE},
    },
}
_ROS_TYPES = {
    "<i8": "int64",
    "<f8": "float64",
    "<f4": "float32",
    "<u4": "uint32",
    "<i4": "int32",
    "|i1": "int8",
}


def tick_dtype(joints: int, version: int = FORMAT_VERSION) -> np.dtype[Any]:
    """A /tick message in that format. Each row of a field is a field of its own."""
    return np.dtype(
        [
            (name, field.type, field.shape(joints))
            for field in FIELDS
            if field.since <= version
            for name in field.rows or [field.name]
        ]
    )


def commands_dtype(widths: Mapping[str, int]) -> np.dtype[Any]:
    """A /commands message: every named vector, from that tick until the next message."""
    return np.dtype([("tick", "<i8"), *((name, "<f8", (width,)) for name, width in widths.items())])


def policy_dtype(observations: int, actions: int) -> np.dtype[Any]:
    """A /policy message."""
    return np.dtype(
        [("tick", "<i8"), ("observation", "<f4", (observations,)), ("action", "<f4", (actions,))]
    )


def ros_schema(dtype: np.dtype[Any], joint_names: Sequence[str] = ()) -> str:
    """Per-joint arrays become messages with a field for each joint, so that plots have names."""
    lines = []
    nested = {}
    for name in dtype.names or ():
        kind = _ROS_TYPES[dtype[name].base.str]
        shape = dtype[name].shape
        if joint_names and shape == (len(joint_names),):
            fields = "".join(f"{kind} {joint.removesuffix('_joint')}\n" for joint in joint_names)
            kind = f"rlrun/Joints{kind.capitalize()}"
            nested[kind] = f"{'=' * 80}\nMSG: {kind}\n{fields}"
        elif shape:
            kind += f"[{shape[0]}]"
        lines.append(f"{kind} {name}\n")
    return "".join([*lines, *nested.values()])
