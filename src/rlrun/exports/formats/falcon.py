"""FALCON: a network under sim2real/models, and one of the YAML files under sim2real/config."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rlrun.errors import bad_input
from rlrun.exports.formats import isaac
from rlrun.exports.formats.sections import parse
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Index, Number, Positive
from rlrun.files import folders_above, read_yaml
from rlrun.onnx_file import read_onnx
from rlrun.policy.network import widths
from rlrun.robots.robot import all_joints

_GROUP = "actor_obs"
_ARMS = slice(15, 29)  # in SDK order, as all of its lists are
# By place in an arm: the shoulder's roll and yaw, rad. Further in, the arm pushes the robot over.
_INWARDS = {1: 0.3, 2: 1.5}
_NAMED = {  # by term
    "command_base_height": "height",
    "command_stand": "stepping",
    "command_waist_dofs": "waist",
    "ref_upper_dof_pos": "arms",
}
_KEYS = {
    "rl_kp": "MOTOR_KP",
    "rl_kd": "MOTOR_KD",
    "default_dof_pos": "DEFAULT_DOF_ANGLES",
    "joint_mapping": "JOINT2MOTOR",
}


class _Config(BaseModel):
    model_config = {"protected_namespaces": ()}

    model_path: str = ""
    obs_dict: dict[str, list[str]]
    obs_dims: dict[str, Index]
    obs_scales: dict[str, Number]
    history_length_dict: dict[str, Index]
    JOINT2MOTOR: list[Index] | None = None
    MOTOR_KP: list[Number]
    MOTOR_KD: list[Number]
    DEFAULT_DOF_ANGLES: list[Number]
    motor_pos_lower_limit_list: list[Number]
    motor_pos_upper_limit_list: list[Number]
    DESIRED_BASE_HEIGHT: Positive | None = None
    GAIT_PERIOD: Positive | None = None
    residual_upper_body_action: bool = False

    @property
    def widths(self) -> tuple[int, int]:
        """Of the network's input and output."""
        frame = sum(self.obs_dims.get(term, 1) for term in self.obs_dict.get(_GROUP, ()))
        return frame * self.history_length_dict.get(_GROUP, 1), self.obs_dims.get("actions", 0)


def recognises(path: Path, document: dict[str, Any]) -> bool:
    """ASAP's YAML, from which this one comes, has no `obs_dict`."""
    return document.keys() >= {"obs_dict", "MOTOR_KP"}


def description_of(network: Path) -> Path | None:
    """The G1's YAML that fits a network. `model_path` may be stale, so it only breaks a tie."""
    root = next((up for up in folders_above(network) if (up / "config/g1").is_dir()), None)
    paths = sorted(root.glob("config/g1/*.yaml")) if root else []
    documents = {path: read_yaml(path) for path in paths}
    configs = {p: parse(p, _Config, d) for p, d in documents.items() if recognises(p, d)}
    if root and len(configs) > 1:
        own = widths(read_onnx(network))
        fitting = [path for path, config in configs.items() if config.widths == own]
        naming = [
            p for p in fitting if (root / configs[p].model_path).resolve() == network.resolve()
        ]
        if len(naming or fitting) != 1:
            found = f"{len(fitting)} of {', '.join(path.name for path in configs)} fit its widths"
            fix = (
                f"pass the YAML that it was trained with, and --set model_name={network.absolute()}"
            )
            raise bad_input(network, "export", found=found, expected="one", fix=fix)
        return (naming or fitting)[0]
    return next(iter(configs), None)


def read(path: Path, document: dict[str, Any], network: Path | None) -> RawSettings:
    """The settings in one of its YAML files, whose parsed contents are `document`."""
    config = parse(path, _Config, document)
    network = network or path.absolute().parent.parent.parent / config.model_path
    name = isaac.export_name(network.with_name("policy"))  # its files are named after the robot
    raw = RawSettings(name, "FALCON", path)
    isaac.put_file(raw, "model_name", network)
    raw.put("joint_names", list(all_joints()), "the Unitree SDK's slots")
    for key, its_key in _KEYS.items():
        raw.put(key, getattr(config, its_key), path, its_key)
    raw.put_conventions(
        dt=0.005,
        decimation=4,
        action_scale=0.25,
        clip_actions_lower=-100.0,
        clip_actions_upper=100.0,
        command_ranges=[[-1.0, 1.0]] * 3,
    )
    driven = min(config.widths[1], len(all_joints()))
    if driven < len(all_joints()):
        raw.put("action_joints", list(range(driven)), path, "obs_dims.actions")
    for side in ("lower", "upper"):
        its_key = f"motor_pos_{side}_limit_list"
        raw.put(f"clip_targets_{side}", getattr(config, its_key)[:driven], path, its_key)
    terms = sorted(config.obs_dict.get(_GROUP, ()))  # as its runner does
    _put_observations(raw, config, terms)
    _put_commands(raw, config, terms, drives_arms=driven > _ARMS.start)
    return raw


def _put_observations(raw: RawSettings, config: _Config, terms: list[str]) -> None:
    clock = {"period": config.GAIT_PERIOD} | (
        {"times": "stepping"} if "command_stand" in terms else {}
    )
    known: dict[str, dict[str, Any]] = {
        "command_lin_vel": {"term": "commands", "select": [0, 1]},
        "command_ang_vel": {"term": "commands", "select": [2]},
        "sin_phase": {"term": "gait_phase", "params": clock, "select": [0]},
        "cos_phase": {"term": "gait_phase", "params": clock, "select": [1]},
    }
    known |= {term: {"term": "named_command", "params": {"name": n}} for term, n in _NAMED.items()}
    history = isaac.oldest_first(config.history_length_dict.get(_GROUP, 1))
    entries = []
    for term in terms:
        if term not in config.obs_scales:
            raise raw.error(f"obs_scales.{term}", "nothing", "the scale used in training")
        entry = known.get(term) or {"term": isaac.TERM_NAMES.get(term, term)}
        entries.append(entry | {"scale": config.obs_scales[term], "history": history})
    if history[1:]:
        raw.put_conventions(observations_history_priority="time")
    isaac.put_observations(raw, entries, raw.file, f"obs_dict.{_GROUP}")


def _put_commands(raw: RawSettings, config: _Config, terms: list[str], drives_arms: bool) -> None:
    """Height and waist have the ranges of its training, and the arms those of their joints."""
    height = config.DESIRED_BASE_HEIGHT
    pose = config.DEFAULT_DOF_ANGLES[_ARMS]
    low = config.motor_pos_lower_limit_list[_ARMS]
    high = config.motor_pos_upper_limit_list[_ARMS]
    for place, inwards in _INWARDS.items() if len(low) == len(high) == 14 else ():
        low[place] = max(low[place], -inwards)
        high[place + 7] = min(high[place + 7], inwards)
    arms: dict[str, Any] = {"default": pose, "low": low, "high": high, "rate": 3.0}
    if config.residual_upper_body_action or not drives_arms:
        arms |= {"joints": list(all_joints()[_ARMS]), "from_default": not drives_arms}
    commands = {
        "height": {
            "default": height,
            "low": min(0.5, height or 0.5),
            "high": max(0.75, height or 0.75),
            "rate": 0.3,
        },
        "stepping": {"default": 0, "low": 0, "high": 1, "walking": 1},
        "waist": {"default": [0, 0, 0], "low": [-1, 0, 0], "high": [1, 0, 0], "rate": 1.0},
        "arms": arms,
    }
    used = {_NAMED[term] for term in terms if term in _NAMED} | (
        {"arms"} if "joints" in arms else set()
    )
    chosen = {name: command for name, command in commands.items() if name in used}
    raw.put("named_commands", chosen, raw.file, "DESIRED_BASE_HEIGHT, and FALCON's conventions")
