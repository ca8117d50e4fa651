"""holosoma: one ONNX file with JSON metadata. Newer ones hold the whole experiment's config."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from rlrun.errors import InputError, bad_input
from rlrun.exports.formats import isaac
from rlrun.exports.raw import RawSettings
from rlrun.files import File
from rlrun.motions.embedded import anchor_body
from rlrun.policy.network import TIME_STEP, open_session

_DEFAULT_POSE = {  # by part of the joint's name, rad; the rest are 0
    "hip_pitch": -0.312,
    "knee": 0.669,
    "ankle_pitch": -0.363,
    "shoulder_pitch": 0.2,
    "left_shoulder_roll": 0.2,
    "right_shoulder_roll": -0.2,
    "elbow": 0.6,
}
_CLOCK = {"term": "feet_phase", "params": {"period": 1.0, "start": 1, "still_below": 0.01}}
_ENTRIES: dict[str, dict[str, Any]] = {
    "command_lin_vel": {"term": "commands", "select": [0, 1]},
    "command_ang_vel": {"term": "commands", "select": [2]},
    "cos_phase": _CLOCK | {"select": [0, 1]},
    "sin_phase": _CLOCK | {"select": [2, 3]},
}
# Each term's scale, in files without an experiment config.
_BOTH = {"actions": 1.0, "base_ang_vel": 1.0, "dof_pos": 1.0, "dof_vel": 1.0}
_TRACKING = _BOTH | {"motion_command": 1.0, "motion_ref_ori_b": 1.0}
_WALKING = (
    _BOTH
    | dict.fromkeys([*_ENTRIES, "projected_gravity"], 1.0)
    | {"base_ang_vel": 0.25, "dof_vel": 0.05}
)


def read(file: File, recorded: dict[str, str]) -> RawSettings:
    """`recorded` is the network's metadata."""
    path = file.path
    raw = RawSettings(isaac.export_name(path), "holosoma", path)
    raw.files[path] = file
    values = {}
    key = ""
    try:
        for key in recorded.keys() & {
            "dof_names",
            "kp",
            "kd",
            "action_scale",
            "command_ranges",
            "experiment_config",
        }:
            values[key] = json.loads(recorded[key])
        key = "dof_names, command_ranges or experiment_config"
        _translate(raw, values)
    except InputError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        found, expected = f"{type(error).__name__}: {error}", "JSON as holosoma writes it"
        raise bad_input(
            path, f"metadata {key}", found=found, expected=expected, fix="export the policy again"
        ) from None
    if anchor := anchor_body(recorded):
        raw.put("anchor_body", anchor, path, "metadata body_name_ref")
    return raw


def _translate(raw: RawSettings, values: dict[str, Any]) -> None:
    path = raw.file
    joints = values["dof_names"]
    tracks = any(port.name == TIME_STEP for port in open_session(raw.files[path]).get_inputs())
    raw.put("model_name", path.name, path)
    for key, its_key in (("joint_names", "dof_names"), ("rl_kp", "kp"), ("rl_kd", "kd")):
        raw.put(key, values.get(its_key), path, f"metadata {its_key}")
    raw.put_conventions(
        dt=0.005,
        decimation=4,
        default_dof_pos=[
            next((q for part, q in _DEFAULT_POSE.items() if part in name), 0.0) for name in joints
        ],
        action_scale=1.0 if tracks else 0.25,
        clip_actions_lower=-100.0,
        clip_actions_upper=100.0,
    )
    scales = _TRACKING if tracks else _WALKING
    _put_terms(
        raw,
        {"terms": {name: {"scale": scale} for name, scale in scales.items()}},
        {},
        "holosoma's convention",
    )
    if config := values.get("experiment_config"):
        _put_experiment(raw, config, values)
    if (scale := values.get("action_scale")) is not None:
        raw.put("action_scale", scale, path, "metadata action_scale")
    if ranges := values.get("command_ranges"):
        axes = [ranges[axis] for axis in ("lin_vel_x", "lin_vel_y", "ang_vel_yaw")]
        raw.put("command_ranges", axes, path, "metadata command_ranges")
    if tracks:
        raw.put("motion_file", path.name, path, "the graph's constants")
        raw.put_conventions(motion_sampling="linear", motion_lag=1)


def _put_experiment(raw: RawSettings, config: dict[str, Any], values: dict[str, Any]) -> None:
    path = raw.file
    where = "metadata experiment_config"
    robot = config["robot"]
    control = robot["control"]
    scale = control["action_scale"]
    if control.get("action_scales_by_effort_limit_over_p_gain"):
        limits = zip(robot["dof_effort_limit_list"], values["kp"], strict=True)
        scale = [scale * limit / kp if kp else 0.0 for limit, kp in limits]
    raw.put("action_scale", scale, path, f"{where}.robot.control")
    if control.get("clip_actions") and (limit := control.get("action_clip_value")):
        raw.put("clip_actions_lower", -limit, path, f"{where}.robot.control")
        raw.put("clip_actions_upper", limit, path, f"{where}.robot.control")
    if pose := robot.get("init_state", {}).get("default_joint_angles"):
        raw.put(
            "default_dof_pos",
            [pose[name] for name in values["dof_names"]],
            path,
            f"{where}.robot.init_state",
        )
    if sim := config.get("simulator", {}).get("config", {}).get("sim"):
        isaac.put_period(raw, sim["control_decimation"] / sim["fps"], path, f"{where}.simulator")
    if group := config.get("observation", {}).get("groups", {}).get("actor_obs"):
        commands = (config.get("command") or {}).get("setup_terms", {}).values()
        periods = [
            term["params"]["gait_period"]
            for term in commands
            if "gait_period" in term.get("params", {})
        ]
        _put_terms(raw, group, {"period": periods[0]} if periods else {}, path)


def _put_terms(
    raw: RawSettings, group: dict[str, Any], clock: dict[str, float], origin: Path | str
) -> None:
    history = isaac.oldest_first(group.get("history_length", 1))
    entries = []
    for name, term in sorted(group["terms"].items()):  # by name, whatever order the config has
        entry = dict(_ENTRIES.get(name) or {"term": isaac.TERM_NAMES.get(name, name)})
        if "params" in entry:
            entry["params"] = entry["params"] | clock
        clip = term.get("clip")
        entries.append(
            entry
            | {"scale": term["scale"], "clip": clip, "scale_first": bool(clip), "history": history}
        )
    if len(history) > 1:
        raw.put_conventions(observations_history_priority="term")
    isaac.put_observations(raw, entries, origin, "observations")
