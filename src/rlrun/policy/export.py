"""Writes any spec as a native folder that commands exactly the same."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any

import yaml

from rlrun.errors import bad_input
from rlrun.policy.graph import external_files
from rlrun.policy.settings import FORMAT_VERSION, Settings
from rlrun.policy.spec import PolicySpec


def native_files(spec: PolicySpec) -> dict[str, Path | bytes]:
    """The folder's contents by file name: config.yaml, the weights and the motion."""
    network = spec.wiring.path
    files: dict[str, Path | bytes] = {}
    values = spec.settings.model_dump(exclude_defaults=True)
    values |= {
        "model_name": "policy.onnx",
        "joint_names": list(spec.joints),
        "robot": spec.robot.name,
    }
    for key in ("joint_mapping", "joint_controller_names", "debug_print_obs"):
        values.pop(key, None)
    files["policy.onnx"] = network
    files |= {
        file.resolve().relative_to(network.resolve().parent).as_posix(): file
        for file in external_files(network)
    }
    if motion := spec.motion:
        name = (
            "policy.onnx"
            if motion.path.resolve() == network.resolve()
            else f"motion{motion.path.suffix}"
        )
        files[name] = motion.path
        values.pop("motion_joint_mapping", None)
        values |= {
            "motion_file": name,
            "motion_fps": motion.fps,
            "motion_joint_order": list(motion.columns),
        }
    plain = _plain(values | {"format_version": FORMAT_VERSION})
    ordered = {key: plain[key] for key in Settings.model_fields if key in plain}
    document = {f"{spec.robot.name}/{spec.name}": ordered}
    text = yaml.safe_dump(
        document, sort_keys=False, default_flow_style=None, width=100, allow_unicode=True
    )
    return {"config.yaml": text.encode(), **files}


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    """Use the short forms: a bare term name, and one number for a list of one."""
    values["observations"] = [
        entry["term"] if len(entry) == 1 else entry for entry in values["observations"]
    ]
    for holder in (values, *(entry for entry in values["observations"] if isinstance(entry, dict))):
        for key, value in holder.items():
            if isinstance(value, list) and len(value) == 1 and isinstance(value[0], float):
                holder[key] = value[0]
    return values


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        found, expected = "something already there", "a new or empty folder"
        raise bad_input(
            folder,
            "OUT_DIR",
            found=found,
            expected=expected,
            fix="choose another; nothing was written",
        )


def write_native(spec: PolicySpec, folder: Path) -> None:
    """All or nothing, and never over existing files."""
    check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        for name, content in native_files(spec).items():
            target = Path(staging, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content) if isinstance(content, bytes) else shutil.copyfile(
                content, target
            )
        for item in Path(staging).iterdir():
            item.rename(folder / item.name)
