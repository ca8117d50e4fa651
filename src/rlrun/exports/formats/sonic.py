"""SONIC: observation_config.yaml beside model_encoder.onnx and model_decoder.onnx."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rlrun.exports.formats import isaac, presets
from rlrun.exports.formats.sections import parse
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Index
from rlrun.robots import g1
from rlrun.robots.robot import all_joints, load_robot

CONFIG = "observation_config.yaml"
_ENCODER = "encoder"
_JOINTS = load_robot(g1.FULL).isaac_lab_names
_FRAMES = re.compile(r"(.+?)(?:_(\d{1,3})frame_step(\d{1,2}))?")
_ROBOT_TERMS: dict[str, dict[str, Any]] = {
    "base_angular_velocity": {"term": "ang_vel"},
    "body_joint_positions": {"term": "dof_pos"},
    "body_joint_velocities": {"term": "dof_vel"},
    "last_actions": {"term": "actions"},
    "gravity_dir": {"term": "gravity_vec", "fill": [0, 0, 1]},  # from a quaternion of zeros
}
_PARTS = {  # of the joints, in the order of the term
    "": list(range(len(_JOINTS))),
    "_lowerbody": [_JOINTS.index(name) for name in all_joints()[: 2 * g1.LEG_JOINTS]],
    "_wrists": list(range(23, 29)),
}
_FRAME_NAMES = {"": "robot", "_heading": "heading", "_refheading": "motion_heading"}
# Each with the width of one frame. Those that come from a person have no term.
_MOTION_TERMS: dict[str, tuple[int, dict[str, Any] | None]] = {
    "motion_root_z_position": (1, {"term": "motion_height"}),
    "vr_3point_local_target": (9, None),
    "vr_3point_local_orn_target": (12, None),
    "smpl_joints": (72, None),
}
_entry: dict[str, Any]
for _suffix, _joints in _PARTS.items():
    for _name, _term in (("positions", "motion_joint_pos"), ("velocities", "motion_joint_vel")):
        _entry = {"term": isaac.TERM_NAMES[_term], "select": _joints if _suffix else None}
        _MOTION_TERMS[f"motion_joint_{_name}{_suffix}"] = len(_joints), _entry
for _suffix, _frame in _FRAME_NAMES.items():
    _entry = {"term": isaac.TERM_NAMES["motion_anchor_ori_b"], "params": {"frame": _frame}}
    _MOTION_TERMS[f"motion_anchor_orientation{_suffix}"] = 6, _entry
    _MOTION_TERMS[f"smpl_anchor_orientation{_suffix}"] = 6, None


class _Term(BaseModel):
    name: str
    enabled: bool = True


class _Mode(BaseModel):
    mode_id: Index
    required_observations: list[str]


class _Encoder(BaseModel):
    dimension: Index
    encoder_observations: list[_Term]
    encoder_modes: list[_Mode] = []


class _Config(BaseModel):
    observations: list[_Term]
    encoder: _Encoder | None = None


def recognises(path: Path, document: dict[str, Any]) -> bool:
    """Its terms are each a name and a switch."""
    terms = document.get("observations")
    return isinstance(terms, list) and any(isinstance(t, dict) and "enabled" in t for t in terms)


def description_of(network: Path) -> Path | None:
    """The config beside either of its networks."""
    return path if (path := network.with_name(CONFIG)).is_file() else None


def read(path: Path, document: dict[str, Any], network: Path | None) -> RawSettings:
    """The settings for following a robot's clip, which is its mode 0."""
    config = parse(path, _Config, document)
    raw = RawSettings(isaac.export_name(path.with_name("policy")), "SONIC", path)
    name = network.name if network else "model_decoder.onnx"
    raw.put("model_name", name.replace("encoder", "decoder"), path)
    raw.put_conventions(**_robot(path), **isaac.GENERAL_TRACKER)
    entries = [_entry_of(raw, term.name, config) for term in config.observations if term.enabled]
    if config.encoder and any(entry["term"] == "encoded" for entry in entries):
        file = raw.values["model_name"].replace("decoder", "encoder")
        raw.put("encoders", {_ENCODER: file}, path, "encoder")
        entries += _encoder_entries(raw, config.encoder, config)
    raw.put("observations", [{k: v for k, v in e.items() if v} for e in entries], path)
    return raw


def _robot(path: Path) -> dict[str, Any]:
    """The constants of its C++: AMP_mjlab's, but for the motors of the wrists' pitch and yaw."""
    values = presets.read("amp_mjlab", path).values
    armature, effort, frequency = 0.00425, 5.0, 20 * math.pi  # kg·m², N·m, rad/s
    kp = armature * frequency**2
    wrists = {"rl_kp": kp, "rl_kd": 4 * armature * frequency, "action_scale": 0.25 * effort / kp}
    constants: dict[str, Any] = {}
    for key in ("default_dof_pos", *wrists):
        by_name = dict(zip(all_joints(), values[key], strict=True))
        if key in wrists:
            by_name |= {n: wrists[key] for n in by_name if re.search("wrist_(pitch|yaw)", n)}
        constants[key] = [by_name[name] for name in _JOINTS]
    scales = dict.fromkeys(("ang_vel_scale", "dof_pos_scale", "dof_vel_scale"), 1.0)
    return (constants | scales) | {
        "joint_names": list(_JOINTS),
        "dt": 0.005,
        "decimation": 4,
        "anchor_body": g1.PELVIS,
        "observations_history_priority": "term",
    }


def _encoder_entries(raw: RawSettings, encoder: _Encoder, config: _Config) -> list[dict[str, Any]]:
    """The terms that mode 0 does not require are zeros."""
    names = [term.name for term in encoder.encoder_observations if term.enabled]
    modes = {mode.mode_id: mode.required_observations for mode in encoder.encoder_modes}
    if modes and 0 not in modes:
        raise raw.error("encoder.encoder_modes", str(list(modes)), "mode 0, for a robot's clips")
    entries = [_entry_of(raw, name, config, name in modes.get(0, names)) for name in names]
    return [entry | {"input": _ENCODER} for entry in entries]


def _entry_of(raw: RawSettings, name: str, config: _Config, used: bool = True) -> dict[str, Any]:
    match = _FRAMES.fullmatch(name)
    stem, count, stride = (
        (match[1], int(match[2] or 1), int(match[3] or 1)) if match else ("", 0, 0)
    )
    steps = [frame * stride for frame in range(count)]
    if stem == "token_state" and config.encoder:
        params = {"encoder": _ENCODER, "size": config.encoder.dimension}
        return {"term": "encoded", "params": params}
    if stem in ("encoder_mode", "encoder_mode_4"):  # the mode's number, and then zeros
        return {"term": "constant", "params": {"size": 4 if stem.endswith("4") else 3}}
    if entry := _ROBOT_TERMS.get(stem.removeprefix("his_")):
        return entry | {"history": steps[::-1]}
    width, entry = _MOTION_TERMS.get(stem, (0, None))
    if width and not used:
        return {"term": "constant", "params": {"size": width * count}}
    if entry:
        return entry | {"ahead": steps if count > 1 else None}
    expected = "a term of SONIC's runner that a robot's clip can fill"
    fix = "use the config that goes with its runner, not one with the names of training"
    raise raw.error("observations", repr(name), expected, fix)
