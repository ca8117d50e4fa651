"""Where an export describes itself twice, in YAML and in ONNX metadata, the two must agree."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rlrun.errors import InputError
from rlrun.exports.formats import read_metadata
from rlrun.exports.layout import SCALE_KEYS
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Settings
from rlrun.files import File
from rlrun.policy.terms import TERMS

_KINDS = {
    "rl_kp": "gains",
    "rl_kd": "gains",
    "default_dof_pos": "default_pose",
    "action_scale": "action_scale",
}
# Within these a lab may be tuning on purpose: a share of a gain or a scale, and an angle in rad.
_TUNING = 0.2
_POSE_TUNING = 0.1
_POSE_NOISE = 0.01  # Isaac Lab exports the default pose of one randomised robot, rad


class Disagreement(InputError):
    """`overrides` would make the settings follow the metadata."""

    overrides: dict[str, Any]


class Difference(NamedTuple):
    """In one setting."""

    key: str
    kind: str  # of mistake
    text: str
    recorded: Any  # the value that follows the metadata


def find_metadata(raw: RawSettings, network: File) -> RawSettings | None:
    """What the network says of itself."""
    with suppress(InputError):  # unreadable metadata does not matter beside a YAML
        return read_metadata(network)
    return None


def differences(
    raw: RawSettings, settings: Settings, joints: tuple[str, ...], tuning: bool = False
) -> Iterator[Difference]:
    """Between the settings and the network's metadata. `tuning` lets small ones pass."""
    if recorded := raw.onnx_metadata:
        own = str(recorded.file)  # the rest is only its producer's convention
        values = {k: v for k, v in recorded.values.items() if recorded.sources[k][0] == own}
        yield from _in_joints(settings, joints, values, tuning)
        yield from _in_terms(settings, recorded)
        tracks = settings.motion_file or settings.any_motion
        for key, kind in (("anchor_body", "anchor_body"), ("action_relative_to", "default_pose")):
            ours, theirs = getattr(settings, key), values.get(key)
            if theirs not in (None, ours) and (tracks or key != "anchor_body"):
                yield Difference(key, kind, f"{ours}, not {theirs}", theirs)


def cross_check(raw: RawSettings, settings: Settings, joints: tuple[str, ...]) -> None:
    """An override settles a disagreement. rlrun's own folders, being for editing, get a note."""
    if not (onnx_metadata := raw.onnx_metadata) or onnx_metadata.file == raw.file:
        return
    refusal = onnx_metadata.unresolved.get("action_relative_to")
    if refusal and "action_relative_to" not in raw.values:
        raise refusal
    found = [d for d in differences(raw, settings, joints) if not raw.is_overridden(d.key)]
    if raw.producer == "rlrun":
        raw.notes += [f"{d.key} differs from the network's metadata: {d.text}" for d in found]
    elif found:
        text = found[0].text + "".join(f"\n{'':12}also {d.key}: {d.text}" for d in found[1:])
        flags = " ".join(f"--set {shlex.quote(f'{d.key}={json.dumps(d.recorded)}')}" for d in found)
        expected = f"what the metadata of {onnx_metadata.file.name} says, within rounding"
        fix = f"correct whichever does not match training. To follow the metadata: {flags}"
        error = Disagreement(str(raw.error(found[0].key, text, expected, fix)), found[0].kind, fix)
        error.overrides = {d.key: d.recorded for d in found}
        raise error


def _in_joints(
    settings: Settings, joints: tuple[str, ...], recorded: dict[str, Any], tuning: bool
) -> Iterator[Difference]:
    names = recorded.get("joint_names") or list(joints)
    if len(names) != len(joints):
        return
    if settings.action_joints is None and tuple(names) != joints:
        place = next(i for i, name in enumerate(names) if name != joints[i])
        text = f"joint {place} is {joints[place]}, not {names[place]}"
        key = "joint_names"
        value = names
        if settings.joint_mapping and set(names) <= set(settings.joint_names):
            key = "joint_mapping"
            value = [settings.joint_names.index(name) for name in names]
        yield Difference(key, "joint_order", text, value)
    for key, kind in _KINDS.items():
        ours, theirs = getattr(settings, key), recorded.get(key)
        if theirs is None or {len(ours), np.size(theirs)} - {1, len(joints)}:
            continue
        is_pose = key == "default_dof_pos"
        bias = np.array(settings.bias if is_pose else 0.0)
        room = _rounding(np.array(ours)) + _POSE_NOISE * is_pose
        if tuning:
            room = room + (_POSE_TUNING if is_pose else _TUNING * np.abs(theirs))
        ours, theirs = np.resize(ours, len(joints)) - bias, np.resize(theirs, len(joints))
        if (off := np.flatnonzero(np.abs(ours - theirs) > room)).size:
            text = ", ".join(f"{names[j]} {ours[j]:g}, not {theirs[j]:g}" for j in off[:3])
            if off.size > 3:
                text += f" ({off.size} joints differ)"
            if tuning and (np.abs(ours + bias - theirs) <= room).all():
                yield Difference("use_encoder_bias", "encoder_bias", f"it makes {text}", False)
            else:
                yield Difference(key, kind, text, (theirs + bias).tolist())


def _in_terms(settings: Settings, onnx_metadata: RawSettings) -> Iterator[Difference]:
    ours = [entry.term for entry in settings.observations]
    theirs = [entry["term"] for entry in onnx_metadata.values["observations"]]
    # A name that rlrun does not know may be a fork's own for one that it does.
    if len(ours) == len(theirs) and ours != theirs and set(theirs) <= TERMS.keys():
        entries = {e.term: e.model_dump(exclude_defaults=True) for e in settings.observations}
        value = [entries[name] if len(entries.get(name, ())) > 1 else name for name in theirs]
        text = f"{', '.join(ours)}, not {', '.join(theirs)}"
        yield Difference("observations", "term_order", text, value)
    for key in SCALE_KEYS.values():
        mine = getattr(settings, key)
        recorded = onnx_metadata.values.get(key, [])
        if not mine or onnx_metadata.sources.get(key, ("",))[0] != str(onnx_metadata.file):
            continue  # older metadata records no scales
        sizes = {len(mine), np.size(recorded)} - {1}
        if len(sizes) < 2 and (np.abs(mine - np.array(recorded)) > 0.001).any():
            yield Difference(key, "observation_scale", f"{mine[:3]}, not {recorded}", recorded)


def _rounding(values: np.ndarray) -> np.ndarray:
    """How far off numbers can be that were rounded to fixed decimals, or to three digits."""
    decimals = next((d for d in range(1, 4) if np.allclose(values, values.round(d), 0, 1e-9)), 4)
    return 0.5 * 10.0**-decimals + 0.005 * np.abs(values) + 0.0006
