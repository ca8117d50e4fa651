"""TWIST2: a network under assets/ckpts, and the robot's g1.yaml. The rest is in its code."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from rlrun.exports.formats import isaac, presets
from rlrun.exports.formats.sections import parse
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Index, Number, Positive
from rlrun.files import folders_above

_CONFIG = Path("deploy_real/robot_control/configs/g1.yaml")
_KEYS = {
    "joint_mapping": "joint2motor_idx",
    "rl_kp": "kps",
    "rl_kd": "kds",
    "default_dof_pos": "default_angles",
    "action_scale": "action_scale",
}


class _Robot(BaseModel):
    control_dt: Positive
    joint2motor_idx: list[Index]
    kps: list[Number]
    kds: list[Number]
    default_angles: list[Number]
    action_scale: Number
    imu_type: Literal["pelvis"] = "pelvis"


def recognises(path: Path, document: dict[str, Any]) -> bool:
    """unitree_rl_gym's YAML has much the same keys, so the place decides."""
    return path.absolute().match(str(_CONFIG)) and "kps" in document


def description_of(network: Path) -> Path | None:
    """The g1.yaml of the repository that a network lies in."""
    return next(filter(Path.is_file, (up / _CONFIG for up in folders_above(network))), None)


def read(path: Path, document: dict[str, Any], network: Path | None) -> RawSettings:
    """The settings for the network, or else for the repository's only one."""
    robot = parse(path, _Robot, document)
    folder = path.absolute().parents[len(_CONFIG.parts) - 1] / "assets/ckpts"
    networks = [network] if network else sorted(folder.glob("*.onnx"))
    raw = presets.read("twist2", networks[0] if networks else folder / "twist2.onnx")
    if networks[1:]:
        found = ", ".join(each.name for each in networks)
        raw.unresolved["model_name"] = raw.error("model_name", found, "one", "pass that network")
    for key, its_key in _KEYS.items():
        raw.put(key, getattr(robot, its_key), path, its_key)
    isaac.put_period(raw, robot.control_dt, path, "control_dt")
    return raw
