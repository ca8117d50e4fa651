"""The motion inside a tracking network from BeyondMimic, mjlab or holosoma."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from rlrun import onnx_file
from rlrun.files import File
from rlrun.motions.checks import Fields, QuaternionOrder
from rlrun.motions.clip import Clip
from rlrun.robots import rotations
from rlrun.robots.g1 import PELVIS, STANDING_HEIGHT, TORSO, TORSO_POSITION, WAIST
from rlrun.robots.robot import pick
from rlrun.robots.state import Array

STANDING = (0.0, 0.0, STANDING_HEIGHT)  # the pelvis of a motion that records no position, m


def read_embedded(file: File, quaternion: QuaternionOrder | None) -> Clip:
    """The motion is the tables that the network's outputs are looked up in."""
    tables = {name: onnx_file.output_table(file, name) for name in onnx_file.output_names(file)}
    fields = Fields(file.path, tables)
    metadata = onnx_file.metadata(file)
    if tables.get("joint_pos") is None:
        found, expected = "a network with no motion inside", "a joint_pos table, by time_step"
        fix = "name the motion's own file instead; for a policy, with --set motion_file=FILE"
        raise fields.refuse("outputs", found, expected, fix)
    joints = fields.joints("joint_pos")
    key = "dof_names" if "dof_names" in metadata else "joint_names"
    names = (
        fields.joint_names(key, _words(metadata[key]), joints.shape[1]) if key in metadata else None
    )

    anchor = anchor_body(metadata) or TORSO
    if anchor not in (PELVIS, TORSO):
        fix = "train with one of them as the anchor"
        raise fields.refuse("anchor_body_name", repr(anchor), f"{TORSO} or {PELVIS}", fix)
    poses = _poses(fields, _words(metadata.get("body_names", "")), anchor, quaternion)
    torso_pos, torso_quat = poses[TORSO] if anchor == TORSO else (None, None)
    if PELVIS in poses:
        root_pos, root_quat = poses[PELVIS]
    elif names:
        root_pos, root_quat = _pelvis(*poses[TORSO], pick(joints, names, WAIST), WAIST[1] in names)
    else:
        raise fields.refuse(key, "no such metadata", "the joints' names", "export it again")
    return Clip(
        fps=None,
        root_pos=np.tile(STANDING, (len(joints), 1)) if root_pos is None else root_pos,
        root_quat=root_quat,
        joint_pos=joints,
        joint_vel=fields.frames("joint_vel", joints.shape[1]) if "joint_vel" in tables else None,
        joint_names=names,
        torso_pos=torso_pos,
        torso_quat=torso_quat,
    )


def anchor_body(metadata: Mapping[str, str]) -> str | None:
    """The body whose pose the policy follows, if a network's metadata names it."""
    # holosoma has it deep in its experiment's JSON, as a list of one.
    deep = re.search(r'"body_name_ref":\s*\[?\s*"([^"]+)"', metadata.get("experiment_config", ""))
    return deep[1] if deep else metadata.get("anchor_body_name", "").strip() or None


def _words(text: str) -> list[str]:
    """The names in a list, whether it is JSON or only has commas."""
    return re.findall(r"[^\s,\[\]\"']+", text)


def _poses(
    fields: Fields, bodies: list[str], anchor: str, order: QuaternionOrder | None
) -> dict[str, tuple[Array | None, Array]]:
    """Position and rotation of the anchor, and of the pelvis where the file has it."""
    if "ref_quat_xyzw" in fields.values:
        stored = fields.frames("ref_quat_xyzw", 4)
        position = fields.frames("ref_pos_xyz", 3) if "ref_pos_xyz" in fields.values else None
        return {anchor: (position, fields.rotations("ref_quat_xyzw", stored, order or "xyzw"))}
    if anchor not in bodies:
        found = ", ".join(bodies) or "no such metadata"
        raise fields.refuse("body_names", found, f"a list with {anchor}", "export it again")
    positions = fields.frames("body_pos_w", len(bodies), 3)
    stored = fields.frames("body_quat_w", len(bodies), 4)
    return {
        body: (positions[:, n], fields.rotations("body_quat_w", stored[:, n], order or "wxyz"))
        for n, body in enumerate(bodies)
        if body in (PELVIS, anchor)
    }


def _pelvis(
    torso_pos: Array | None, torso_quat: Array, waist: Array, has_roll: bool
) -> tuple[Array | None, Array]:
    """Its position and rotation, from the torso's and the waist's yaw, roll and pitch."""
    quat = rotations.multiply(torso_quat, rotations.inverse(rotations.waist(waist)))
    if torso_pos is None:
        return None, quat
    # With one waist joint the offset is fixed in the pelvis; with three, it turns with the yaw.
    carrier = (
        rotations.multiply(quat, rotations.about(rotations.Z, waist[:, 0])) if has_roll else quat
    )
    return torso_pos - rotations.rotate(carrier, np.array(TORSO_POSITION)), quat
