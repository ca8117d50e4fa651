"""Writes any spec as a native folder that commands exactly the same."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Any

import yaml

from rlrun.exports.resolve import Export
from rlrun.exports.settings import FORMAT_VERSION, PER_ACTION, PER_JOINT, Settings
from rlrun.motions.order import order_name
from rlrun.outputs import write_folder

# Names replace the mappings, and the others have no effect.
_LEFT_OUT = {"joint_mapping", "motion_joint_mapping"}
_LEFT_OUT |= {"activation", "joint_controller_names", "debug_print_obs", "preset"}


def native_files(spec: Export) -> dict[str, bytes]:
    """The folder's contents by file name: config.yaml, the weights and the motion."""
    network = spec.network.file
    files = {"policy.onnx": network.data}
    values = spec.settings.model_dump(exclude_defaults=True, exclude=_LEFT_OUT)
    values |= {"format_version": FORMAT_VERSION, "robot": spec.robot.name}
    values |= {"model_name": "policy.onnx", "joint_names": list(spec.joints)}
    if not spec.settings.use_encoder_bias:
        values.pop("encoder_bias", None)
    for number, (name, encoder) in enumerate(spec.encoders.items(), 1):
        values["encoders"][name] = f"encoder_{number}.onnx"
        files[values["encoders"][name]] = encoder.file.data
    if spec.standing_network:
        values["standing_model"] = "standing.onnx"
        files["standing.onnx"] = spec.standing_network.file.data
    if spec.settings.motion_file and (motion := spec.motion):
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


def write_native(spec: Export, folder: Path) -> None:
    """All or nothing, and never over existing files."""
    # The config comes last, so that not even a killed process leaves a folder that loads.
    write_folder(folder, dict(reversed(native_files(spec).items())))
