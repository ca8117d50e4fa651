"""Writes any spec as a native folder that commands exactly the same."""

from __future__ import annotations

import tempfile
import textwrap
from pathlib import Path
from typing import Any

import yaml

from rlrun.errors import bad_input
from rlrun.exports.resolve import Export
from rlrun.exports.settings import FORMAT_VERSION, PER_ACTION, PER_JOINT, Settings
from rlrun.motions.order import order_name

# Names replace the mappings, and the other two have no effect.
_LEFT_OUT = {"joint_mapping", "motion_joint_mapping", "joint_controller_names", "debug_print_obs"}


def native_files(spec: Export) -> dict[str, bytes]:
    """The folder's contents by file name: config.yaml, the weights and the motion."""
    network = spec.network.file
    files = {"policy.onnx": network.data}
    values = spec.settings.model_dump(exclude_defaults=True, exclude=_LEFT_OUT)
    values |= {"format_version": FORMAT_VERSION, "robot": spec.robot.name}
    values |= {"model_name": "policy.onnx", "joint_names": list(spec.joints)}
    if not spec.settings.use_encoder_bias:
        values.pop("encoder_bias", None)
    if motion := spec.motion:
        name = "policy.onnx" if motion.file.data == network.data else f"motion{motion.path.suffix}"
        files[name] = motion.file.data
        order = order_name(motion.columns) or list(motion.columns)
        values |= {"motion_file": name, "motion_fps": motion.fps, "motion_joint_order": order}
    text = "".join(_lines(spec, key, values[key]) for key in Settings.model_fields if key in values)
    top = yaml.safe_dump({f"{spec.robot.name}/{spec.name}": 0}, allow_unicode=True)[:-3]
    return {"config.yaml": f"{top}\n{textwrap.indent(text, '  ')}".encode(), **files}


def _lines(spec: Export, key: str, value: Any) -> str:
    """A line for each term, and for each joint where the joints differ."""
    if key == "observations":
        items = [_flow(entry["term"] if len(entry) == 1 else entry) for entry in value]
    elif key == "joint_names":
        items = value
    elif key in PER_JOINT + PER_ACTION and len(set(value)) > 1:
        names = spec.joints if key in PER_JOINT else spec.actions.joints
        items = [
            f"{_flow(number):<8}  # {name}" for number, name in zip(value, names, strict=False)
        ]
    else:
        return f"{key}: {_flow(value)}\n"
    return f"{key}:\n" + "".join(f"  - {item}\n" for item in items)


def _flow(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], float):
        (value,) = value  # one number stands for all
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=10**6)
    return text.strip()[1:-1]


def check_unused(folder: Path) -> None:
    """Refuse anything but a new or empty folder."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        found, expected = "something already there", "a new or empty folder"
        fix = "choose another; nothing was written"
        raise bad_input(folder, "OUT_DIR", found=found, expected=expected, fix=fix)


def write_native(spec: Export, folder: Path) -> None:
    """All or nothing, and never over existing files."""
    check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        for name, content in native_files(spec).items():
            Path(staging, name).write_bytes(content)
        for item in Path(staging).iterdir():
            item.rename(folder / item.name)
