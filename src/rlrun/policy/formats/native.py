"""rl_sar's config.yaml over its base.yaml, which is also rlrun's own format."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rlrun.files import read_yaml
from rlrun.policy.draft import Draft
from rlrun.robots.robot import ROBOTS, load_robot

_MARKS = {"model_name", "observations", "rl_kp", "format_version"}
_RL_SAR_PERIOD = {"dt": 0.005, "decimation": 4}


def _split(document: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The top key (`robot/name`), which may be left out, and the settings under it."""
    if len(document) == 1:
        ((key, values),) = document.items()
        if isinstance(values, dict):
            return str(key), values
    return "", document


def recognises(document: dict[str, Any]) -> bool:
    return bool(_MARKS & _split(document)[1].keys())


def names_model(document: dict[str, Any], name: str) -> bool:
    return _split(document)[1].get("model_name") == name


def read(path: Path, document: dict[str, Any]) -> Draft:
    top, values = _split(document)
    family = top.partition("/")[0]
    stands_alone = "format_version" in values
    draft = Draft(path.resolve().parent.name, "rlrun" if stands_alone else "rl_sar", path)
    robot = values.get("robot") or {"g1": "g1_29"}.get(family, family)
    base = None if stands_alone else _find_base(path, family)
    if base:
        for key, value in _split(read_yaml(base))[1].items():
            draft.put(key, value, base)
    elif robot in ROBOTS:
        draft.put("joint_names", list(load_robot(robot).joint_names), f"rlrun's {robot}")
        if not stands_alone:
            draft.put_conventions(**_RL_SAR_PERIOD)
            draft.notes.append(
                f"no base.yaml lies above it, so it has rlrun's for {robot}: no encoder bias"
            )
    inherited = {key: value for key, value in draft.values.items() if key not in values}
    base_mapping = draft.values.get("joint_mapping")
    for key, value in values.items():
        draft.put(key, value, path)
    if robot in ROBOTS and family != "g1" and "robot" not in draft.values:
        draft.put("robot", robot, path, "top key")
    _reorder_stance(draft, inherited, base_mapping)
    _default_motion_columns(draft)
    return draft


def _find_base(config: Path, family: str) -> Path | None:
    """The nearest base.yaml above, unless it is another robot's."""
    for folder in config.resolve().parents:
        base = folder / "base.yaml"
        if base.is_file():
            top = _split(read_yaml(base))[0]
            return base if top == family or folder.name == family or not (top and family) else None
    return None


def _reorder_stance(draft: Draft, inherited: dict[str, Any], base_mapping: Any) -> None:
    """base.yaml's standing gains and limits are in its own joint order, not in the policy's."""
    mapping = draft.values.get("joint_mapping")
    if not (isinstance(mapping, list) and isinstance(base_mapping, list)):
        return
    for key in ("fixed_kp", "fixed_kd", "torque_limits"):
        values = inherited.get(key)
        complete = isinstance(values, list) and len(values) == len(base_mapping)
        if values and complete and all(joint in base_mapping for joint in mapping):
            draft.values[key] = [values[base_mapping.index(joint)] for joint in mapping]


def _default_motion_columns(draft: Draft) -> None:
    """Without `motion_joint_mapping`, rl_sar takes `joint_mapping` as columns of the motion."""
    values = draft.values
    mapping, names = values.get("joint_mapping"), values.get("joint_names")
    if values.keys() & {"motion_joint_mapping", "motion_joint_order"} or not values.get(
        "motion_file"
    ):
        return
    if (
        isinstance(mapping, list)
        and isinstance(names, list)
        and len(names) == 23
        and all(j in range(23) for j in mapping)
    ):
        draft.put(
            "motion_joint_mapping", mapping, draft.sources["joint_mapping"][0], "joint_mapping"
        )
