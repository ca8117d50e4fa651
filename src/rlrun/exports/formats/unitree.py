"""unitree_rl_lab and unitree_rl_mjlab: params/deploy.yaml beside exported/policy.onnx."""

from __future__ import annotations

import difflib
import math
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from rlrun.errors import bad_input
from rlrun.exports.formats import isaac
from rlrun.exports.formats.sections import parse
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Index, Number, Numbers, Positive
from rlrun.files import folders_of, read_yaml
from rlrun.robots.robot import ROBOTS, all_joints, load_robot

_FLAGS = ("scale_first", "use_gym_history")  # these sit among the terms
_TERM_NAMES = isaac.TERM_NAMES | {"joint_pos": "dof_pos_absolute", "gait_phase_my": "gait_phase"}
_TIMING = {"motion_start": "time_start", "motion_end": "time_end", "motion_fps": "fps"}


class _Section(BaseModel):
    model_config = ConfigDict(extra="allow")


class _Deploy(_Section):
    joint_ids_map: Annotated[list[Index], Field(min_length=1)]
    step_dt: Positive
    stiffness: list[Number]
    damping: list[Number]
    default_joint_pos: list[Number]
    commands: dict[str, dict[str, Any]] | None = None
    actions: Annotated[dict[str, dict[str, Any]], Field(min_length=1, max_length=1)]
    observations: dict[str, dict[str, Any] | bool]


class _Action(_Section):
    scale: Numbers
    offset: Numbers
    clip: list[tuple[float, float]] | None = None
    joint_ids: list[Index] | None = None
    joint_names: Any = None


class _Term(_Section):
    params: dict[str, Any] | None = None
    scale: Numbers | None
    clip: tuple[float, float] | None = None
    history_length: Index | None = 1


Section = TypeVar("Section", bound=_Section)


def _parse(
    raw: RawSettings, model: type[Section], data: dict[str, Any], where: str = ""
) -> Section:
    """A fork's own keys are tolerated, and told; one that looks like a slip is not."""
    known = model.model_fields.keys()
    for key in sorted(map(str, data.keys() - known)):
        if close := difflib.get_close_matches(key, known - data.keys(), 1, 0.75):
            fix = f"did you mean {close[0]!r}?"
            raise raw.error(where + key, "an unknown key", "a setting", fix)
        raw.notes.append(
            f"{raw.file.name} has the key {where}{key}, which rlrun does not know and ignores"
        )
    return parse(raw.file, model, data, where)


def recognises(path: Path, document: dict[str, Any]) -> bool:
    """By keys that only its deploy.yaml has."""
    return (
        bool(document.keys() & {"joint_ids_map", "step_dt"})
        and "pd_torque_clipping" not in document
    )


def read(path: Path, document: dict[str, Any], network: Path | None) -> RawSettings:
    """The settings in a deploy.yaml, whose parsed contents are `document`."""
    holders = folders_of(path)
    folder = next((holder.parent for holder in holders if holder.name == "params"), holders[0])
    raw = RawSettings(isaac.export_name(folder / "policy"), "unitree_rl_lab", path)
    deploy = _parse(raw, _Deploy, document)
    if deploy.joint_ids_map == sorted(deploy.joint_ids_map):  # Isaac Lab goes breadth first
        raw.producer = "unitree_rl_mjlab"
    places = [folder / name for name in isaac.NETWORKS]
    isaac.put_file(raw, "model_name", network or next(filter(Path.exists, places), places[0]))
    isaac.put_period(raw, deploy.step_dt, path, "step_dt")
    _put_joints(raw, deploy)
    _put_actions(raw, deploy)
    entries = _put_observations(raw, deploy)
    for name, command in (deploy.commands or {}).items():
        if isinstance(ranges := command.get("ranges"), dict) and "lin_vel_x" in ranges:
            axes = [ranges.get(axis) for axis in ("lin_vel_x", "lin_vel_y", "ang_vel_z")]
            raw.put("command_ranges", axes, path, f"commands.{name}.ranges")
            break
    if any("/motion_" in entry["term"] for entry in entries):
        _put_motion(raw, folder, deploy.step_dt)
    return raw


def _put_joints(raw: RawSettings, deploy: _Deploy) -> None:
    slots = deploy.joint_ids_map
    path = raw.file
    raw.put("joint_names", list(all_joints()), "the Unitree SDK's slots")
    raw.put("joint_mapping", slots, path, "joint_ids_map")
    variants = [load_robot(name).sdk_slots.tolist() for name in ROBOTS]
    own = None  # the robot's slots, if the map numbers its joints with the gaps closed
    if len(set(slots)) == len(slots) and sorted(slots) not in variants:
        found = f"{len(slots)} slots up to {max(slots)}"
        expected = "a G1's: 0-28, or 0-12, 15-19 and 22-26 for 23 joints"
        own = next((v for v in variants if len(v) == len(slots) > max(slots)), None)
        meant = ",".join(str(own[slot]) for slot in slots) if own else "..."
        fix = f"if it is for a G1, give each joint's SDK slot: --set 'joint_mapping=[{meant}]'"
        raw.unresolved["joint_mapping"] = raw.error(
            "joint_mapping", found, expected, fix, "joint_order"
        )
    raw.put("default_dof_pos", deploy.default_joint_pos, path, "default_joint_pos")
    for key, its_key in (("rl_kp", "stiffness"), ("rl_kd", "damping")):
        gains = getattr(deploy, its_key)
        by_slot = max(slots) < len(gains) <= len(all_joints())  # else in the policy's order
        places = [own[slot] for slot in slots] if own and own[-1] < len(gains) else slots
        raw.put(key, [gains[place] for place in places] if by_slot else gains, path, its_key)


def _put_actions(raw: RawSettings, deploy: _Deploy) -> None:
    ((name, data),) = deploy.actions.items()
    if "pos" not in name.lower() or "relative" in name.lower():
        fix = "rlrun sends only absolute joint positions"
        raise raw.error("actions", name, "JointPositionAction", fix)
    action = _parse(raw, _Action, data, f"actions.{name}.")

    def put(key: str, values: list[Any], its_key: str) -> None:
        value = values[0] if len(values) == 1 and its_key != "joint_ids" else values
        raw.put(key, value, raw.file, f"actions.{name}.{its_key}")

    put("action_scale", action.scale, "scale")
    if action.joint_ids and action.joint_ids != list(range(len(deploy.joint_ids_map))):
        put("action_joints", action.joint_ids, "joint_ids")
    if action.offset != deploy.default_joint_pos:
        put("action_offset", action.offset, "offset")
    if action.clip:
        put("clip_targets_lower", [lower for lower, _ in action.clip], "clip")
        put("clip_targets_upper", [upper for _, upper in action.clip], "clip")
    if name != "JointPositionAction" and action.offset == [0]:
        expected = "the offset in training, which is exported only under JointPositionAction"
        fix = "pass --set action_offset=null for the default pose, or =0"
        raw.unresolved["action_offset"] = raw.error("action_offset", "0", expected, fix)


def _put_observations(raw: RawSettings, deploy: _Deploy) -> list[dict[str, Any]]:
    top = deploy.observations
    sections = {name: data for name, data in top.items() if isinstance(data, dict)}
    nested = all(not data.keys() & _Term.model_fields.keys() for data in sections.values())
    groups: dict[str, dict[str, Any]] = sections if nested else {"": top}
    entries = []
    by_frame = set()
    for group, terms in groups.items():
        scale_first, gym_history = (bool(terms.get(flag, top.get(flag))) for flag in _FLAGS)
        if "joint_pos" in terms and terms.keys() & {"joint_vel", "actions"}:
            found = "joint_pos beside names of the training config, where it may mean either"
            expected = "joint_pos_rel for angles minus the default pose"
            fix = "rename it. For absolute angles, call the others joint_vel_rel and last_action"
            raw.unresolved["observations"] = raw.error("observations", found, expected, fix)
        for name, data in terms.items():
            if name in _FLAGS:
                continue
            if not isinstance(data, dict):
                expected = f"a term's settings, or one of the flags {' and '.join(_FLAGS)}"
                raise raw.error(f"observations.{name}", repr(data), expected)
            term = _parse(raw, _Term, data, f"observations.{name}.")
            entry = _entry(raw, name, term) | {"scale_first": scale_first and bool(term.clip)}
            entries.append(entry | {"input": group if len(groups) > 1 else None})
            if (term.history_length or 1) > 1:
                by_frame.add(gym_history)
    if by_frame:
        if len(by_frame) == 1:  # else it is asked for
            priority = "time" if True in by_frame else "term"
            raw.put("observations_history_priority", priority, raw.file, "use_gym_history")
        has_clock = any(entry["term"] == "gait_phase" for entry in entries)
        raw.put_conventions(observations_history_fill="previous" if has_clock else "first")
    isaac.put_observations(raw, entries, raw.file, "observations")
    return entries


def _entry(raw: RawSettings, name: str, term: _Term) -> dict[str, Any]:
    native = _TERM_NAMES.get(name, name)
    params = dict(term.params or {})
    asset = params.pop("asset_cfg", None)
    if native == "gait_phase":  # the runner advances it on reset, and again before the first step
        params = {"start": 2} | {key: params[key] for key in params if key != "command_name"}
        if raw.producer == "unitree_rl_mjlab":
            params.setdefault("still_below", isaac.STILL_BELOW)
    elif native != name:
        params = {}  # they name sensors and commands of the training scene
    return {
        "term": native,
        "params": params,
        "select": asset.get("joint_ids") or None if isinstance(asset, dict) else None,
        "scale": term.scale,
        "clip": term.clip,
        "history": isaac.oldest_first(term.history_length or 1),
    }


def _put_motion(raw: RawSettings, folder: Path, period: float) -> None:
    """The file is in params/, but its rate and times are in the robot's config.yaml."""
    clips = sorted(file for file in raw.file.parent.iterdir() if file.suffix in (".csv", ".npz"))
    config, states = _robot_states(folder, clips)
    keys = ("motion_file", *_TIMING.values())
    if len({repr([state.get(key) for key in keys]) for state in states.values()}) > 1:
        found, expected = f"{' and '.join(states)} differ", "one state for this policy"
        fix = "keep one, or pass --set motion_start=SECONDS with motion_end and motion_fps"
        raw.unresolved["motion_start"] = bad_input(
            config, "FSM", found=found, expected=expected, fix=fix
        )
    name, state = next(iter(states.items()), ("", {}))
    for key, its_key in _TIMING.items():
        if its_key in state:
            raw.put(key, state[its_key], config, f"FSM.{name}.{its_key}")
    if state:
        named = config.parent.parent / str(state["motion_file"])
        own = [clip for clip in clips if clip.name == named.name]
        clips = own or (clips if clips and not named.is_file() else [named])
    elif not config.is_file():
        raw.notes.append("no robot's config.yaml lies above it, so no time_start or time_end")
    if len(clips) == 1:  # else the spec asks for it
        isaac.put_file(raw, "motion_file", clips[0])
    csv = clips[0].suffix == ".csv" if len(clips) == 1 else raw.producer == "unitree_rl_lab"
    if csv:
        raw.put_conventions(motion_sampling="nearest", motion_align="pelvis_frame_0")
        return
    raw.put_conventions(motion_sampling="linear", motion_align="pelvis")
    # One row a step, whatever rate the file states.
    raw.put_conventions(motion_joint_order="policy", motion_fps=1 / period)
    if isinstance(start := state.get("time_start"), float) and math.isfinite(start):
        raw.values["motion_start"] = math.floor(start / period + 1e-6) * period


def _robot_states(folder: Path, clips: list[Path]) -> tuple[Path, dict[str, dict[str, Any]]]:
    """The robot's config.yaml, and its states that run this policy. Its paths may be stale."""
    real = folder.resolve()
    names = {clip.name for clip in clips}
    for config in (up / "config.yaml" for up in (folder, *folder.parents, *real.parents)):
        table = read_yaml(config).get("FSM") if config.is_file() else None
        if not isinstance(table, dict):
            continue
        by_folder = {}
        by_clip = {}
        for name, state in table.items():
            if isinstance(state, dict) and state.keys() >= {"policy_dir", "motion_file"}:
                target = (config.parent.parent / str(state["policy_dir"])).resolve()
                if target in (real, real.parent):
                    by_folder[str(name)] = state
                if Path(str(state["motion_file"])).name in names:
                    by_clip[str(name)] = state
        return config, by_folder or by_clip
    return folder / "config.yaml", {}
