"""BeyondMimic and mjlab: one ONNX file, with comma-separated metadata and any motion inside."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from rlrun.errors import bad_input
from rlrun.exports.formats import isaac
from rlrun.exports.raw import RawSettings
from rlrun.robots.g1 import IMU_POSITION
from rlrun.robots.robot import all_joints

_ACTION_MODES = {"default_relative": "default", "reference_residual": "reference"}
_PER_JOINT = {
    "rl_kp": "joint_stiffness",
    "rl_kd": "joint_damping",
    "default_dof_pos": "default_joint_pos",
    "action_scale": "action_scale",
}


def read(path: Path, recorded: dict[str, str]) -> RawSettings:
    """The settings in an ONNX file's metadata, which is `recorded`."""

    def words(key: str) -> list[str]:
        return [
            word.strip() for word in recorded.get(key, "").strip("[]").split(",") if word.strip()
        ]

    def numbers(key: str) -> list[Any]:
        """An entry that is itself a list has semicolons."""
        try:
            entries = [[float(part) for part in word.split(";")] for word in words(key)]
        except ValueError:
            found, fix = recorded[key][:200], "export the policy again"
            raise bad_input(
                path, f"metadata {key}", found=found, expected="numbers", fix=fix
            ) from None
        return [entry if len(entry) > 1 else entry[0] for entry in entries]

    def per_term(key: str) -> list[Any]:
        values = numbers(key) or [None] * len(names)
        if len(values) != len(names):
            found, expected = (
                f"{len(values)} values",
                f"{len(names)}, one for each of observation_names",
            )
            fix = "export the policy again"
            kind = "observation_width"
            raise bad_input(
                path, f"metadata {key}", found=found, expected=expected, fix=fix, kind=kind
            )
        return values

    joints = words("joint_names")
    names = words("observation_names")
    in_sdk_order = joints == [name for name in all_joints() if name in joints]
    raw = RawSettings(isaac.export_name(path), "mjlab" if in_sdk_order else "BeyondMimic", path)
    raw.put("model_name", path.name, path)
    raw.put("joint_names", joints or None, path, "metadata joint_names")
    for key, its_key in _PER_JOINT.items():
        values = numbers(its_key)
        if joints and values == values[: len(joints)] * (len(values) // len(joints)):
            values = values[: len(joints)]  # wbc-mjlab repeats them for each environment
        raw.put(key, isaac.collapsed(values) if values else None, path, f"metadata {its_key}")
    raw.put_conventions(dt=0.005, decimation=4)

    if (mode := recorded.get("action_mode")) in _ACTION_MODES:
        raw.put("action_relative_to", _ACTION_MODES[mode], path, "metadata action_mode")
    elif mode:
        fix = "if that is one of rlrun's kinds of target, pass --set action_relative_to=KIND"
        raw.unresolved["action_relative_to"] = bad_input(
            path,
            "metadata action_mode",
            found=repr(mode),
            expected=" or ".join(_ACTION_MODES),
            fix=fix,
        )

    tracks = "motion" in words("command_names") or "anchor_body_name" in recorded
    aliases = isaac.TERM_NAMES | {"joint_pos": "dof_pos", "phase": "gait_phase"}
    aliases["command"] = aliases["motion_command" if tracks else "velocity_commands"]
    newer = "observation_terms_history_length"
    params: dict[str, Any] = {"phase": {"still_below": isaac.STILL_BELOW}}
    if in_sdk_order and newer in recorded:  # these versions of mjlab read a sensor at the IMU
        params["base_lin_vel"] = {"point": list(IMU_POSITION)}
    lengths = per_term(newer if newer in recorded else "observation_history_lengths")
    entries = [
        {
            "term": aliases.get(name, name),
            "params": params.get(name),
            "scale": scale,
            "clip": clip if clip not in (None, [-math.inf, math.inf]) else None,
            "history": isaac.oldest_first(
                int(length) if isinstance(length, float) and math.isfinite(length) else 1
            ),
        }
        for name, scale, clip, length in zip(
            names,
            per_term("observation_terms_scale"),
            per_term("observation_terms_clip"),
            lengths,
            strict=True,
        )
    ]
    if any(len(entry["history"]) > 1 for entry in entries):
        # Unflattened histories are joined as [frame, value].
        flags = set(words("observation_terms_flatten_history_dim"))
        priority = "time" if flags and flags <= {"False", "0.000"} else "term"
        raw.put_conventions(
            observations_history_priority=priority, observations_history_fill="first"
        )
    isaac.put_observations(raw, entries, path, "metadata observation_names")
    if tracks:
        if "wbc_command_dim" in recorded:
            raw.put_conventions(**isaac.GENERAL_TRACKER)
        else:
            raw.put("motion_file", path.name, path, "the graph's constants")
        raw.put(
            "anchor_body",
            recorded.get("anchor_body_name", "torso_link"),
            path,
            "metadata anchor_body_name",
        )
        raw.put_conventions(motion_sampling="linear")
    return raw
