"""Isaac Lab's IO descriptors: IO_descriptors.yaml, in the folder of a run that has exported/."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from rlrun.exports.formats import isaac
from rlrun.exports.formats.sections import parse
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Index, Number, Numbers, Positive

_PLACES = ("*IO_descriptors.yaml", "io_descriptors/*IO_descriptors.yaml")
_ACTIONS = {"JointPositionAction": "default", "RelativeJointPositionAction": "present"}
_TERM_NAMES = isaac.TERM_NAMES | {"joint_pos": "dof_pos_absolute"}


class _Action(BaseModel):
    full_path: str
    joint_names: list[str] = []
    scale: Numbers | None = None  # a tensor, for scales by joint, is not written as numbers
    offset: Numbers = [0.0]
    clip: list[tuple[float, float]] | None = None


class _Overloads(BaseModel):
    scale: Numbers | None = None
    clip: tuple[float, float] | None = None
    history_length: Index | None = 0
    flatten_history_dim: bool = True


class _Term(BaseModel):
    name: str
    shape: list[Index] | None = None
    joint_names: list[str] | None = None
    overloads: _Overloads = _Overloads()
    extras: dict[str, Any] = {}


class _Robot(BaseModel):
    joint_names: list[str]
    default_joint_pos: list[Number]
    default_joint_stiffness: list[Number]
    default_joint_damping: list[Number]


class _Scene(BaseModel):
    dt: Positive


class _Descriptors(BaseModel):
    actions: Annotated[list[_Action], Field(min_length=1, max_length=1)]
    observations: dict[str, list[_Term]]
    articulations: dict[str, Any]
    scene: _Scene


def recognises(path: Path, document: dict[str, Any]) -> bool:
    """By its sections."""
    return document.keys() >= {"observations", "actions", "articulations"}


def description_of(network: Path) -> Path | None:
    """The descriptors beside a network, or those of the run that exported it."""
    folder = network.absolute().parent
    folders = [folder, folder.parent] if folder.name == "exported" else [folder]
    found = [path for each in folders for place in _PLACES for path in sorted(each.glob(place))]
    return found[0] if len(found) == 1 else None


def read(path: Path, document: dict[str, Any], network: Path | None) -> RawSettings:
    """The settings in the descriptors, whose parsed contents are `document`."""
    described = parse(path, _Descriptors, document)
    robot = parse(path, _Robot, described.articulations.get("robot"), "articulations.robot.")
    folder = path.absolute().parent
    run = folder.parent if folder.name == "io_descriptors" else folder
    raw = RawSettings(isaac.export_name(run / "policy"), "Isaac Lab", path)
    places = [run / name for name in isaac.NETWORKS]
    isaac.put_file(raw, "model_name", network or next(filter(Path.exists, places), places[0]))
    isaac.put_period(raw, described.scene.dt, path, "scene.dt")
    raw.put("joint_names", robot.joint_names, path, "articulations.robot.joint_names")
    for key, its_key in (("default_dof_pos", "pos"), ("rl_kp", "stiffness"), ("rl_kd", "damping")):
        its_key = f"default_joint_{its_key}"
        raw.put(key, getattr(robot, its_key), path, f"articulations.robot.{its_key}")
    (action,) = described.actions
    _put_action(raw, action, robot)
    if not all(robot.default_joint_stiffness[joint] for joint in _places(raw, action.joint_names)):
        found = "zeros, which Isaac Lab writes for a motor whose PD law is not the simulator's"
        for key in ("rl_kp", "rl_kd"):
            fix = f"pass --set {key}=[...] with the actuators' own values, from params/env.yaml"
            raw.unresolved[key] = raw.error(key, found, "the gains used in training", fix)
    if "policy" not in described.observations:
        raise raw.error("observations", str(list(described.observations)), "a group named policy")
    _put_observations(raw, described.observations["policy"])
    return raw


def _places(raw: RawSettings, names: list[str]) -> list[int]:
    joints = raw.values["joint_names"]
    sizes = {len(raw.values[key]) for key in ("joint_names", "rl_kp")}
    if len(sizes) > 1 or not set(names) <= set(joints):
        found = f"{', '.join(sorted(set(names) - set(joints))) or 'lists of different lengths'}"
        raise raw.error("joint_names", found, "a value for each joint that a term names")
    return [joints.index(name) for name in names]


def _put_action(raw: RawSettings, action: _Action, robot: _Robot) -> None:
    kind = action.full_path.rpartition(".")[2]
    if kind not in _ACTIONS or (action.clip and _ACTIONS[kind] == "present"):
        fix = "describe it in a config.yaml (docs/config.md)"
        raise raw.error("actions", kind, "JointPositionAction, or the relative one unclipped", fix)
    raw.put("action_relative_to", _ACTIONS[kind], raw.file, "actions.full_path")
    if action.joint_names != robot.joint_names:
        raw.put("action_joints", _places(raw, action.joint_names), raw.file, "actions.joint_names")
    raw.put(
        "action_scale", action.scale and isaac.collapsed(action.scale), raw.file, "actions.scale"
    )
    if action.offset != robot.default_joint_pos:
        raw.put("action_offset", isaac.collapsed(action.offset), raw.file, "actions.offset")
    if action.clip:
        for side, bounds in zip(("lower", "upper"), zip(*action.clip, strict=True), strict=True):
            raw.put(f"clip_targets_{side}", list(bounds), raw.file, "actions.clip")


def _put_observations(raw: RawSettings, terms: list[_Term]) -> None:
    entries = []
    for term in terms:
        if term.extras.get("modifiers"):
            fix = "write it as a term of your own (docs/config.md)"
            raise raw.error(f"observations.{term.name}", "modifiers", "none", fix)
        name = _TERM_NAMES.get(term.name, term.name)
        if term.name == "generated_commands" and term.shape == [3]:
            name = "commands"
        partial = term.joint_names and term.joint_names != raw.values["joint_names"]
        entries.append(
            {
                "term": name,
                "select": _places(raw, term.joint_names or []) if partial else None,
                "scale": term.overloads.scale,
                "clip": term.overloads.clip,
                "history": isaac.oldest_first(term.overloads.history_length or 1),
            }
        )
    if any(entry["history"] != [0] for entry in entries):
        flattened = any(term.overloads.flatten_history_dim for term in terms)
        raw.put_conventions(
            observations_history_priority="term" if flattened else "time",
            observations_history_fill="first",
        )
    isaac.put_observations(raw, entries, raw.file, "observations.policy")
