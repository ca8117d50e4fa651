"""Where an export describes itself twice, in YAML and in ONNX metadata, the two must agree."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.errors import InputError
from rlrun.policy.draft import OVERRIDDEN, Draft
from rlrun.policy.layout import SCALE_KEYS
from rlrun.policy.settings import Settings

_KINDS = {
    "rl_kp": "gains",
    "rl_kd": "gains",
    "default_dof_pos": "default_pose",
    "action_scale": "action_scale",
}
_POSE_NOISE = 0.01  # Isaac Lab exports the default pose of one randomised robot, rad


class Disagreement(InputError):
    """`overrides` would make the settings follow the metadata."""

    overrides: dict[str, Any]


def cross_check(draft: Draft, settings: Settings, joints: tuple[str, ...]) -> None:
    """An override settles a disagreement. rlrun's own folders, being for editing, get a note."""
    witness = draft.witness
    if not witness:
        return
    overridden = {key for key, (file, _) in draft.sources.items() if file == OVERRIDDEN}
    found = [item for item in _differences(settings, joints, witness) if item[0] not in overridden]
    if draft.producer == "rlrun":
        draft.notes += [
            f"{key} differs from the network's metadata: {text}" for key, _, text, _ in found
        ]
    elif found:
        key, kind, text, _ = found[0]
        others = "".join(f"\n{'':12}also {other}: {what}" for other, _, what, _ in found[1:])
        flags = " ".join(
            f"--set {shlex.quote(f'{other}={json.dumps(value)}')}" for other, _, _, value in found
        )
        error = draft.error(
            key,
            found=text + others,
            expected=f"what the metadata of {witness.file.name} says, within rounding",
            fix=f"correct whichever does not match training. To follow the metadata: {flags}",
        )
        disagreement = Disagreement(str(error), kind, error.fix)
        disagreement.overrides = {other: value for other, _, _, value in found}
        raise disagreement


def _differences(
    settings: Settings, joints: tuple[str, ...], witness: Draft
) -> Iterator[tuple[str, str, str, Any]]:
    """Each as the key, the kind of mistake, a description, and the metadata's value."""
    other = witness.values
    names = other.get("joint_names") or list(joints)
    if settings.action_joints is None and len(names) == len(joints) and tuple(names) != joints:
        place = next(i for i, name in enumerate(names) if name != joints[i])
        key, value = "joint_names", names
        if settings.joint_mapping and set(names) <= set(settings.joint_names):
            key, value = "joint_mapping", [settings.joint_names.index(name) for name in names]
        yield key, "joint_order", f"joint {place} is {joints[place]}, not {names[place]}", value
    for key, kind in _KINDS.items():
        ours, theirs = np.array(getattr(settings, key)), np.array(other.get(key, []), ndmin=1)
        if {len(ours), len(theirs)} - {1, len(joints)} or len(names) != len(joints):
            continue
        bias = np.array(
            settings.encoder_bias if key == "default_dof_pos" and settings.use_encoder_bias else 0.0
        )
        room = _rounding(ours) + _POSE_NOISE * (key == "default_dof_pos")
        ours, theirs, bias, room = (
            np.broadcast_to(a, len(joints)) for a in (ours, theirs, bias, room)
        )
        if (off := np.flatnonzero(np.abs(ours - bias - theirs) > room)).size:
            text = ", ".join(f"{names[j]} {(ours - bias)[j]:g}, not {theirs[j]:g}" for j in off[:3])
            yield (
                key,
                kind,
                text + f" ({off.size} joints differ)" * (off.size > 3),
                (theirs + bias).tolist(),
            )
    yield from _term_differences(settings, witness)


def _term_differences(settings: Settings, witness: Draft) -> Iterator[tuple[str, str, str, Any]]:
    ours = [entry.term for entry in settings.observations]
    theirs = [entry["term"] for entry in witness.values.get("observations", [])]
    if ours != theirs and sorted(ours) == sorted(theirs):  # other names may be a fork's aliases
        entries = {
            entry.term: entry.model_dump(exclude_defaults=True) for entry in settings.observations
        }
        value = [entries[name] if len(entries[name]) > 1 else name for name in theirs]
        yield "observations", "term_order", f"{', '.join(ours)}, not {', '.join(theirs)}", value
    for key in SCALE_KEYS.values():
        mine, recorded = getattr(settings, key), witness.values.get(key, [])
        if not mine or witness.sources.get(key, ("",))[0] != str(witness.file):
            continue  # older metadata records no scales
        sizes = {len(mine), np.size(recorded)} - {1}
        if len(sizes) < 2 and (np.abs(mine - np.array(recorded)) > 0.001).any():
            yield key, "observation_scale", f"{mine[:3]}, not {recorded}", recorded


def _rounding(values: np.ndarray) -> np.ndarray:
    """How far off numbers can be that were rounded to fixed decimals, or to three digits."""
    decimals = next((d for d in range(1, 4) if np.allclose(values, values.round(d), 0, 1e-9)), 4)
    return 0.5 * 10.0**-decimals + 0.005 * np.abs(values) + 0.0006
