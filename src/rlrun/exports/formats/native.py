"""rl_sar's config.yaml over its base.yaml, which is also rlrun's own format."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rlrun.exports.raw import AS_TRAINED, RawSettings
from rlrun.files import folders_above, folders_of, read_yaml
from rlrun.robots.robot import ROBOTS, load_robot

_MARKS = {"model_name", "observations", "rl_kp", "format_version"}
_OFTEN_IN_BASE = ("joint_names", "dt", "decimation", "default_dof_pos")
_RL_SAR_PERIOD = {"dt": 0.005, "decimation": 4}
_VERSION_3_TERMS = {
    "g1_phase": {"term": "gait_phase", "params": {"period": 0.8, "start": 1}},
    "g1_mimic_phase": "RoboMimic_Deploy/phase",
}


def _split(document: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The top key (`robot/name`), which may be left out, and the settings under it."""
    if len(document) == 1:
        ((key, values),) = document.items()
        if isinstance(values, dict):
            return str(key), values
    return "", document


def recognises(document: dict[str, Any]) -> bool:
    """Also where the indentation is off, so that the keys at fault get named."""
    sections = [document, *(value for value in document.values() if isinstance(value, dict))]
    return any(_MARKS & section.keys() for section in sections)


def names_model(document: dict[str, Any], name: str) -> bool:
    """Whether this parsed config is for the network file of that name."""
    return _split(document)[1].get("model_name") == name


def read(path: Path, document: dict[str, Any]) -> RawSettings:
    """The settings in a config.yaml, and in any base.yaml that it relies on."""
    top, values = _split(document)
    family = top.partition("/")[0]
    stands_alone = "format_version" in values
    raw = RawSettings(folders_of(path)[0].name, "rlrun" if stands_alone else "rl_sar", path)
    robot = values.get("robot") or {"g1": "g1_29"}.get(family, family)
    base = None if stands_alone else _find_base(path, family)
    if base:
        for key, value in _split(read_yaml(base))[1].items():
            raw.put(key, value, base)
    elif robot in ROBOTS:
        raw.put("joint_names", list(load_robot(robot).joint_names), f"rlrun's {robot}")
        if not stands_alone:
            raw.put_conventions(**_RL_SAR_PERIOD)
            raw.notes.append(
                f"no base.yaml lies above it, so it has rlrun's for {robot}: no encoder bias"
            )
    inherited = {key: value for key, value in raw.values.items() if key not in values}
    base_mapping = raw.values.get("joint_mapping")
    for key, value in values.items():
        raw.put(key, value, path)
    if robot in ROBOTS and family != "g1" and "robot" not in raw.values:
        raw.put("robot", robot, path, "top key")
    lacking = [key for key in _OFTEN_IN_BASE if key not in raw.values]
    for key in lacking if not (base or stands_alone) else ():
        found = f"nothing, and no base.yaml for {family or 'its robot'} lies in a folder above"
        fix = f"copy base.yaml from the export, or add {', '.join(lacking)}. Only a G1's can run"
        raw.unresolved[key] = raw.error(key, found, AS_TRAINED, fix)
    _reorder_stance(raw, inherited, base_mapping)
    if isinstance(terms := values.get("observations"), list):
        raw.values["observations"] = [_VERSION_3_TERMS.get(str(term), term) for term in terms]
    return raw


def _find_base(config: Path, family: str) -> Path | None:
    """The nearest base.yaml above that is this robot's."""
    for folder in folders_above(config):
        if (base := folder / "base.yaml").is_file():
            top, values = _split(read_yaml(base))
            if family in (top, folder.name) if top and family else "joint_names" in values:
                return base
    return None


def _reorder_stance(raw: RawSettings, inherited: dict[str, Any], base_mapping: Any) -> None:
    """base.yaml's standing gains and limits are in its own joint order, not in the policy's."""
    mapping = raw.values.get("joint_mapping")
    if not (isinstance(mapping, list) and isinstance(base_mapping, list)):
        return
    for key in ("fixed_kp", "fixed_kd", "torque_limits"):
        values = inherited.get(key)
        complete = isinstance(values, list) and len(values) == len(base_mapping)
        if values and complete and all(joint in base_mapping for joint in mapping):
            raw.values[key] = [values[base_mapping.index(joint)] for joint in mapping]
