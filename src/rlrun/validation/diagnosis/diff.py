"""A repair as a diff of the settings, to compare with the training config."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rlrun.exports.raw import RawSettings
from rlrun.robots.robot import all_joints, short_name
from rlrun.validation.findings import term_name

MAX_NAMED = 6  # up to this many changed joints are named one by one


def settings_diff(before: RawSettings, after: RawSettings) -> list[str]:
    """The changed native settings as - and + lines, with lists in the policy's joint order.

    A `#` line names the file and field that a setting came from.
    """
    lines = []
    old, new = _comparable(before), _comparable(after)
    joints = [short_name(all_joints()[slot]) for slot in new.get("joint_mapping", [])]
    for key in {**old, **new}:
        was, now = old.get(key), new.get(key)
        if _text(was) == _text(now) or _stays_with_joints(old, new, key):
            continue
        source = "joint_names" if key == "joint_mapping" and key not in before.sources else key
        if source in before.sources:
            file, its_field = before.sources[source]
            lines.append(f"# {its_field} in {Path(file).name}")
        pairs = [(key, was, now)]
        if isinstance(was, list) and isinstance(now, list) and len(was) == len(now) == len(joints):
            each = zip((f"{key}[{name}]" for name in joints), was, now, strict=True)
            changed = [(name, a, b) for name, a, b in each if _text(a) != _text(b)]
            pairs = changed if len(changed) <= MAX_NAMED else pairs
        for name, a, b in pairs:
            lines += [
                f"{sign} {name}: {_text(v)}" for sign, v in (("-", a), ("+", b)) if v is not None
            ]
    return lines


def _stays_with_joints(old: dict[str, Any], new: dict[str, Any], key: str) -> bool:
    """Whether only the joints' order changed, and each joint keeps its value."""
    if key == "joint_mapping" or not all(isinstance(v.get(key), list) for v in (old, new)):
        return False
    was, now = (dict(zip(v.get("joint_mapping", []), v[key], strict=False)) for v in (old, new))
    return old.get("joint_mapping") != new.get("joint_mapping") and was == now


def _comparable(raw: RawSettings) -> dict[str, Any]:
    """The settings with joints as SDK sdk_slots, however they were written."""
    sdk = all_joints()
    values = {key: value for key, value in raw.values.items() if value != []}
    names = values.pop("joint_names", [])
    mapping = values.get("joint_mapping")
    if not mapping or max(mapping) < len(names):
        joints = [names[index] for index in mapping] if mapping else names
        values["joint_mapping"] = [sdk.index(name) for name in joints if name in sdk]
    for name, held in (values.pop("held_joints", None) or {}).items():
        values |= {f"held_joints.{name}.{key}": value for key, value in held.items()}
    if isinstance(columns := values.get("motion_joint_order"), list):
        values["motion_joint_order"] = [sdk.index(name) for name in columns if name in sdk]
    return values


def _text(value: Any) -> str:
    if isinstance(value, dict) and "term" in value:
        rest = [f"{key}={_text(item)}" for key, item in sorted(value.items()) if key != "term"]
        return term_name(value["term"]) + (f"({', '.join(rest)})" if rest else "")
    if isinstance(value, list | tuple):
        items = [_text(item) for item in value]
        return items[0] if len(set(items)) == 1 else f"[{', '.join(items)}]"
    if isinstance(value, str):
        return term_name(value)
    return f"{value + 0.0:.4g}" if isinstance(value, float) else str(value)
