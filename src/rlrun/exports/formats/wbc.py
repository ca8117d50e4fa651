"""wbc-mjlab: params/config.yaml beside policy.onnx, under the robot's robot_defaults.yaml."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from rlrun.exports.formats import isaac
from rlrun.exports.formats.sections import parse
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Index, Number, Numbers, Positive
from rlrun.files import folders_above, read_yaml
from rlrun.robots.robot import all_joints

_PER_JOINT = {"rl_kp": "stiffness", "rl_kd": "damping", "default_dof_pos": "default_joint_pos"}
# The parts of the term `command`, with their widths. The last has one value for each joint.
_COMMAND = {
    "ref_base_height": 1,
    "ref_base_lin_vel_b": 3,
    "ref_base_ang_vel_b": 3,
    "ref_gravity_b": 3,
    "ref_joint_pos": 1000,
}


class _Action(BaseModel):
    action_mode: Literal["reference_residual", "default_relative"]
    scale: Numbers
    offset: Numbers | None = None


class _Term(BaseModel):
    scale: Numbers | None = None
    clip: tuple[float, float] | None = None


class _Tracking(BaseModel):
    anchor_body_name: str
    actor_history_length: Index = 1


class _Policy(BaseModel):
    schema_version: Literal["wbc_tracking_params_v1"]
    policy_step_dt: Positive
    joint_names: list[str]
    default_joint_pos: list[Number]
    stiffness: list[Number]
    damping: list[Number]
    action: _Action
    actor_observations: dict[str, _Term]
    tracking: _Tracking


class _Cap(BaseModel):
    enabled: bool = False
    fraction: Positive = 1.0
    joint_max_torque: list[Positive] = []


class _Robot(BaseModel):
    joint_ids_map: list[Index] | None = None
    default_joint_pos: list[Number] | None = None
    stiffness: list[Number] | None = None
    damping: list[Number] | None = None
    pd_torque_clipping: _Cap = _Cap()


def recognises(path: Path, document: dict[str, Any]) -> bool:
    """Of any version, so that a later one is refused by name."""
    return str(document.get("schema_version")).startswith("wbc_tracking_params")


def description_of(network: Path) -> Path | None:
    """The config.yaml beside a network, or in params/ beside its folder."""
    for path in (network.parent / "config.yaml", network.parent.parent / "params/config.yaml"):
        if path.is_file() and recognises(path, read_yaml(path)):
            return path
    return None


def read(path: Path, document: dict[str, Any], network: Path | None) -> RawSettings:
    """The settings in a policy's config.yaml, whose parsed contents are `document`."""
    policy = parse(path, _Policy, document)
    raw = RawSettings(isaac.export_name(path.with_name("policy")), "wbc-mjlab", path)
    places = [path.with_name("policy.onnx"), path.parent.parent / "exported/policy.onnx"]
    isaac.put_file(raw, "model_name", network or next(filter(Path.exists, places), places[0]))
    isaac.put_period(raw, policy.policy_step_dt, path, "policy_step_dt")
    raw.put("joint_names", policy.joint_names, path)
    for key, its_key in _PER_JOINT.items():
        raw.put(key, getattr(policy, its_key), path, its_key)
    action = policy.action
    raw.put("action_scale", isaac.collapsed(action.scale), path, "action.scale")
    if action.action_mode == "reference_residual":
        raw.put("action_relative_to", "reference", path, "action.action_mode")
    else:
        raw.put("action_offset", isaac.collapsed(action.offset or [0.0]), path, "action.offset")
    raw.put("anchor_body", policy.tracking.anchor_body_name, path, "tracking.anchor_body_name")
    raw.put_conventions(**isaac.GENERAL_TRACKER)
    _put_observations(raw, policy)
    defaults = (folder / "robot_defaults.yaml" for folder in folders_above(path))
    if robot := next(filter(Path.is_file, defaults), None):
        _put_robot(raw, robot, policy)
    else:
        raw.notes.append("no robot_defaults.yaml lies above it, so it has no torque cap")
    return raw


def _put_observations(raw: RawSettings, policy: _Policy) -> None:
    history = isaac.oldest_first(policy.tracking.actor_history_length)
    entries = []
    for name, term in policy.actor_observations.items():
        scales = term.scale or [1.0]
        for part, width in (_COMMAND if name == "command" else {name: len(scales)}).items():
            native = isaac.TERM_NAMES.get(part, "dof_pos" if part == "joint_pos" else part)
            # Each term's frames are joined, and `command` is one term.
            entry = {"term": native, "clip": term.clip, "history": history}
            entries.append(
                entry | {"scale": scales[:width], "group": (history[1:] and name) or None}
            )
            scales = scales[width:] or scales[-1:]
    if history[1:]:
        raw.put_conventions(observations_history_priority="time", observations_history_fill="first")
    isaac.put_observations(raw, entries, raw.file, "actor_observations")


def _put_robot(raw: RawSettings, path: Path, policy: _Policy) -> None:
    robot = parse(path, _Robot, read_yaml(path))
    for key, its_key in _PER_JOINT.items():
        if values := getattr(robot, its_key):
            raw.put(key, values, path, its_key)
    if (cap := robot.pd_torque_clipping).enabled:
        caps = [round(cap.fraction * torque, 6) for torque in cap.joint_max_torque]
        raw.put("torque_cap", caps, path, "pd_torque_clipping")
    slots = [all_joints().index(name) for name in policy.joint_names if name in all_joints()]
    if robot.joint_ids_map not in (None, slots) and len(slots) == len(policy.joint_names):
        raw.put("joint_mapping", robot.joint_ids_map, path, "joint_ids_map")
        expected = f"the SDK slots of the policy's joint_names: {slots}"
        found = str(robot.joint_ids_map)
        raise raw.error("joint_mapping", found, expected, kind="joint_order")
