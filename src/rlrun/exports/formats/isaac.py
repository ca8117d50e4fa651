"""What trainers built on Isaac Lab's managers (mjlab too) share: term names, history, naming."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path
from typing import Any

from rlrun.exports.layout import SCALE_KEYS
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import MAX_HISTORY
from rlrun.files import folders_of

_TRACKING = "whole_body_tracking/"
TERM_NAMES = {
    "base_lin_vel": "lin_vel",
    "base_ang_vel": "ang_vel",
    "projected_gravity": "gravity_vec",
    "velocity_commands": "commands",
    "keyboard_velocity_commands": "commands",
    "joint_pos_rel": "dof_pos",
    "joint_vel_rel": "dof_vel",
    "joint_vel": "dof_vel",
    "last_action": "actions",
    "motion_ref_pos_b": _TRACKING + "motion_anchor_pos_b",
    "motion_ref_ori_b": _TRACKING + "motion_anchor_ori_b",
    "ref_base_height": "motion_height",
    "ref_base_lin_vel_b": "motion_lin_vel",
    "ref_base_ang_vel_b": "motion_ang_vel",
    "ref_gravity_b": "motion_gravity_vec",
    "ref_joint_pos": _TRACKING + "motion_joint_pos",
    "ref_joint_vel": _TRACKING + "motion_joint_vel",
} | {
    f"motion_{name}": f"{_TRACKING}motion_{name}"
    for name in ("command", "joint_pos", "joint_vel", "anchor_pos_b", "anchor_ori_b")
}
NETWORKS = ("exported/policy.onnx", "policy.onnx", "exported/policy.pt")  # in a run's folder
GENERAL_TRACKER = {"any_motion": True, "motion_sampling": "linear", "motion_velocity": "central"}
STILL_BELOW = 0.1  # mjlab's gait clock reads zero under this command
_TICK = 0.005  # s
_GENERIC_NAME = re.compile(r"v\d+|policy|model|exported|params")


def export_name(path: Path) -> str:
    """The innermost part of the path that says something."""
    parts = [*folders_of(path)[0].parts, path.stem]
    return next((part for part in reversed(parts) if not _GENERIC_NAME.fullmatch(part)), "policy")


def collapsed(values: list[Any]) -> Any:
    """A list of one value as that value, which then stands for every joint."""
    return values[0] if len(values) == 1 else values


def put_file(raw: RawSettings, key: str, file: Path) -> None:
    """Name a file as from the export's main description."""
    name = os.path.relpath(file.parent.resolve() / file.name, raw.file.parent.resolve())
    raw.put(key, name, file)


def put_period(raw: RawSettings, period: float, origin: Path | str, its_field: str) -> None:
    """Express a policy's period, s, as `dt` and `decimation`."""
    whole = math.isclose(period / _TICK, round(period / _TICK))
    raw.put("dt", _TICK if whole else period, origin, its_field)
    raw.put("decimation", round(period / _TICK) if whole else 1, origin, its_field)


def oldest_first(length: int) -> list[int]:
    """The ages, in policy steps, of a history of this length."""
    return list(reversed(range(min(max(length, 1), MAX_HISTORY + 1))))


def put_observations(
    raw: RawSettings, entries: list[dict[str, Any]], origin: Path | str, its_field: str
) -> None:
    """Store entries, moving their `scale` and `history` to rl_sar's keys where those can say it."""
    terms = [entry["term"] for entry in entries]
    histories = {tuple(entry["history"]) for entry in entries}
    if len(histories) == 1 and histories != {(0,)}:
        raw.put("observations_history", entries[0]["history"], origin, its_field)
    for entry in entries:
        scale = entry.pop("scale")
        if isinstance(scale, list) and len(set(scale)) == 1:
            scale = scale[0]
        if entry["term"] in SCALE_KEYS and terms.count(entry["term"]) == 1:
            source = origin if scale is not None else f"{raw.producer}'s convention"
            raw.put(SCALE_KEYS[entry["term"]], 1.0 if scale is None else scale, source, its_field)
        elif entry["term"] in SCALE_KEYS or scale not in (None, 1):
            entry["scale"] = 1.0 if scale is None else scale
        if len(histories) == 1:
            del entry["history"]
    raw.put(
        "observations",
        [{k: v for k, v in e.items() if v not in (None, {}) and v is not False} for e in entries],
        origin,
        its_field,
    )
