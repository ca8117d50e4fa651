"""unitree_rl_lab and unitree_rl_mjlab: params/deploy.yaml beside exported/policy.onnx."""

from __future__ import annotations

import difflib
import math
import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rlrun.errors import bad_input
from rlrun.files import read_yaml
from rlrun.policy.draft import Draft
from rlrun.policy.formats import isaac
from rlrun.policy.settings import Index, Number, Numbers, Positive
from rlrun.robots.robot import ROBOTS, load_robot, sdk_joint_names

_FLAGS = ("scale_first", "use_gym_history")  # these sit among the terms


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


def _parse(draft: Draft, model: type[Section], data: Any, where: str = "") -> Section:
    """A fork's own keys are tolerated, and told; one that looks like a slip is not."""
    for key in (
        sorted(map(str, data.keys() - model.model_fields.keys())) if isinstance(data, dict) else ()
    ):
        if close := difflib.get_close_matches(
            key, model.model_fields.keys() - data.keys(), 1, 0.75
        ):
            raise bad_input(
                draft.file,
                where + key,
                found="an unknown key",
                expected="a setting",
                fix=f"did you mean {close[0]!r}?",
            )
        draft.notes.append(
            f"{draft.file.name} has the key {where}{key}, which rlrun does not know and ignores"
        )
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        missing = problem["type"] == "missing"
        raise bad_input(
            draft.file,
            where + ".".join(map(str, problem["loc"])),
            found="nothing" if missing else repr(problem["input"])[:200],
            expected="the value used in training"
            if missing
            else problem["msg"].removeprefix("Input should be "),
            fix="correct it, or export the policy again",
        ) from None


def read(path: Path, document: dict[str, Any], network: Path | None) -> Draft:
    folder = path.resolve().parent
    folder = folder.parent if folder.name == "params" else folder
    draft = Draft(isaac.export_name(folder / "policy"), "unitree_rl_lab", path)
    deploy = _parse(draft, _Deploy, document)
    slots = deploy.joint_ids_map
    if slots == sorted(slots):  # Isaac Lab goes breadth first, mjlab in SDK order
        draft.producer = "unitree_rl_mjlab"
    places = [
        folder / "exported/policy.onnx",
        folder / "policy.onnx",
        folder / "exported/policy.pt",
    ]
    network = network or next((place for place in places if place.exists()), places[0])
    draft.put("model_name", os.path.relpath(network.resolve(), path.parent.resolve()), network)
    isaac.put_period(draft, deploy.step_dt, path, "step_dt")
    _put_joints(draft, deploy)
    _put_actions(draft, deploy)
    entries = _put_observations(draft, deploy)
    ranges = next(iter((deploy.commands or {}).values()), {}).get("ranges")
    if isinstance(ranges, dict):
        axes = [ranges.get(axis) for axis in ("lin_vel_x", "lin_vel_y", "ang_vel_z")]
        draft.put("command_ranges", axes, path, "commands.*.ranges")
    if any("/motion_" in entry["term"] for entry in entries):
        _put_motion(draft, folder, deploy.step_dt)
    return draft


def _put_joints(draft: Draft, deploy: _Deploy) -> None:
    slots, path = deploy.joint_ids_map, draft.file
    draft.put("joint_names", list(sdk_joint_names()), "the Unitree SDK's slots")
    draft.put("joint_mapping", slots, path, "joint_ids_map")
    variants = [set(load_robot(name).sdk_slots.tolist()) for name in ROBOTS]
    if len(set(slots)) == len(slots) and set(slots) not in variants:
        draft.questions["joint_mapping"] = draft.error(
            "joint_mapping",
            found=f"{len(slots)} slots up to {max(slots)}",
            expected="a G1's: 0-28, or 0-12, 15-19 and 22-26 for 23 joints",
            fix="if it is for a G1, give each joint's SDK slot: --set joint_mapping=[...]",
            kind="joint_order",
        )
    draft.put("default_dof_pos", deploy.default_joint_pos, path, "default_joint_pos")
    for key, its_key in (("rl_kp", "stiffness"), ("rl_kd", "damping")):
        gains = getattr(deploy, its_key)
        by_slot = max(slots) < len(gains) <= len(sdk_joint_names())  # else in the policy's order
        draft.put(key, [gains[slot] for slot in slots] if by_slot else gains, path, its_key)


def _put_actions(draft: Draft, deploy: _Deploy) -> None:
    ((name, data),) = deploy.actions.items()
    where, path = f"actions.{name}.", draft.file
    if "pos" not in name.lower() or "relative" in name.lower():
        raise bad_input(
            path,
            "actions",
            found=name,
            expected="JointPositionAction",
            fix="rlrun sends only absolute joint positions",
        )
    action = _parse(draft, _Action, data, where)
    draft.put(
        "action_scale",
        action.scale[0] if len(action.scale) == 1 else action.scale,
        path,
        where + "scale",
    )
    if action.joint_ids not in (None, list(range(len(deploy.joint_ids_map)))):
        draft.put("action_joints", action.joint_ids, path, where + "joint_ids")
    if action.offset != deploy.default_joint_pos:
        draft.put(
            "action_offset",
            action.offset[0] if len(action.offset) == 1 else action.offset,
            path,
            where + "offset",
        )
    if action.clip:
        draft.put("clip_targets_lower", [lower for lower, _ in action.clip], path, where + "clip")
        draft.put("clip_targets_upper", [upper for _, upper in action.clip], path, where + "clip")


def _put_observations(draft: Draft, deploy: _Deploy) -> list[dict[str, Any]]:
    top = deploy.observations
    sections = {name: data for name, data in top.items() if isinstance(data, dict)}
    nested = all(not data.keys() & _Term.model_fields.keys() for data in sections.values())
    groups: dict[str, dict[str, Any]] = sections if nested else {"": top}
    entries, by_frame = [], set()
    for group, terms in groups.items():
        scale_first, gym_history = (bool(terms.get(flag, top.get(flag))) for flag in _FLAGS)
        for name, data in terms.items():
            if name in _FLAGS:
                continue
            if not isinstance(data, dict):
                expected = f"a term's settings, or one of the flags {' and '.join(_FLAGS)}"
                raise bad_input(
                    draft.file,
                    f"observations.{name}",
                    found=repr(data),
                    expected=expected,
                    fix="correct it",
                )
            term = _parse(draft, _Term, data, f"observations.{name}.")
            entries.append(
                _entry(draft, name, term) | {"scale_first": scale_first and bool(term.clip)}
            )
            entries[-1]["input"] = group if len(groups) > 1 else None
            if (term.history_length or 1) > 1:
                by_frame.add(gym_history)
    if by_frame:
        if len(by_frame) == 1:  # else it is asked for
            priority = "time" if True in by_frame else "term"
            draft.put("observations_history_priority", priority, draft.file, "use_gym_history")
        has_clock = any(entry["term"] == "gait_phase" for entry in entries)
        draft.put_conventions(observations_history_fill="previous" if has_clock else "first")
    isaac.put_observations(draft, entries, draft.file, "observations")
    return entries


def _entry(draft: Draft, name: str, term: _Term) -> dict[str, Any]:
    native = (isaac.TERM_NAMES | {"joint_pos": "dof_pos_absolute"}).get(name, name)
    params = dict(term.params or {})
    asset = params.pop("asset_cfg", None)
    if native == "gait_phase":  # the runner advances it on reset, and again before the first step
        params = {"start": 2} | ({"period": params["period"]} if "period" in params else {})
        params |= {"still_below": isaac.STILL_BELOW} if draft.producer == "unitree_rl_mjlab" else {}
    elif native != name:
        params = {}  # they name sensors and commands of the training scene
    return {
        "term": native,
        "params": params,
        "select": asset.get("joint_ids") if isinstance(asset, dict) else None,
        "scale": term.scale,
        "clip": term.clip,
        "history": isaac.oldest_first(term.history_length or 1),
    }


def _put_motion(draft: Draft, folder: Path, period: float) -> None:
    """The file is in params/, but its rate and times are in the robot's config.yaml."""
    here = draft.file.resolve().parent
    clips = sorted(file for file in here.iterdir() if file.suffix in (".csv", ".npz"))
    config, states = _robot_states(folder, clips)
    if (
        len(
            {
                repr([state.get(key) for key in ("motion_file", "fps", "time_start", "time_end")])
                for state in states.values()
            }
        )
        > 1
    ):
        found, fix = (
            f"{' and '.join(states)} differ",
            "keep one, or pass --set motion_start=SECONDS with motion_end and motion_fps",
        )
        draft.questions["motion_start"] = bad_input(
            config, "FSM", found=found, expected="one state for this policy", fix=fix
        )
    name, state = next(iter(states.items()), ("", {}))
    named = config.parent.parent / str(state.get("motion_file"))
    own = [clip for clip in clips if clip.name == named.name]
    choices = own or ([named] if named.is_file() else clips)
    if len(choices) != 1:
        return  # the spec asks for motion_file
    draft.put("motion_file", os.path.relpath(choices[0], here), choices[0])
    for key, its_key in (("motion_start", "time_start"), ("motion_end", "time_end")):
        if its_key in state:
            draft.put(key, state[its_key], config, f"FSM.{name}.{its_key}")
    if choices[0].suffix == ".npz":  # one row a step, whatever rate the file states
        draft.put_conventions(
            motion_sampling="linear",
            motion_align="pelvis",
            motion_joint_order="policy",
            motion_fps=1 / period,
        )
        if isinstance(start := state.get("time_start"), float) and math.isfinite(start):
            draft.values["motion_start"] = math.floor(start / period + 1e-6) * period
        return
    draft.put_conventions(motion_sampling="nearest", motion_align="pelvis_frame_0")
    draft.put("motion_fps", state.get("fps"), config, f"FSM.{name}.fps")
    if "fps" not in state:
        draft.questions["motion_fps"] = bad_input(
            choices[0],
            "motion_fps",
            found="no rate: a CSV has none, and no config.yaml above it gives this policy an fps",
            expected="the frame rate used in training",
            fix="pass --set motion_fps=RATE",
            kind="motion_rate",
        )


def _robot_states(folder: Path, clips: list[Path]) -> tuple[Path, dict[str, dict[str, Any]]]:
    """The robot's config.yaml, and its states that run this policy. Its paths may be stale."""
    for config in (parent / "config.yaml" for parent in (folder, *folder.parents)):
        table = read_yaml(config).get("FSM") if config.is_file() else None
        if not isinstance(table, dict):
            continue
        states = {
            str(n): s
            for n, s in table.items()
            if isinstance(s, dict) and "policy_dir" in s and "motion_file" in s
        }
        by_folder = {
            n: s
            for n, s in states.items()
            if (config.parent.parent / str(s["policy_dir"])).resolve() in (folder, folder.parent)
        }
        by_clip = {
            n: s
            for n, s in states.items()
            if Path(str(s["motion_file"])).name in (c.name for c in clips)
        }
        return config, by_folder or by_clip
    return folder / "config.yaml", {}
