"""The motion inside a tracking network from BeyondMimic, mjlab or holosoma."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from rlrun.policy import graph
from rlrun.policy.clip import Clip
from rlrun.policy.clips.checks import Fields, QuaternionOrder
from rlrun.robots.legs import TORSO_POSITION
from rlrun.robots.rotations import X, Y, Z, about, inverse, multiply, rotate
from rlrun.robots.state import Array

PELVIS, TORSO = "pelvis", "torso_link"
STANDING = (0.0, 0.0, 0.76)  # the pelvis of a motion that records no position, m


def read_embedded(path: Path, quaternion: QuaternionOrder | None) -> Clip:
    tables = {name: graph.output_table(path, name) for name in graph.output_names(path)}
    fields, metadata = Fields(path, tables), graph.metadata(path)
    if tables.get("joint_pos") is None:
        found, expected = "a network with no motion inside", "a joint_pos table, by time_step"
        fix = "name the motion's own file instead; for a policy, with --set motion_file=FILE"
        raise fields.refuse("outputs", found, expected, fix)
    joints = fields.joints("joint_pos")
    key = "dof_names" if "dof_names" in metadata else "joint_names"
    names = (
        fields.joint_names(key, _words(metadata[key]), joints.shape[1]) if key in metadata else None
    )

    anchor = metadata.get("anchor_body_name", TORSO).strip()
    if anchor not in (PELVIS, TORSO):
        fix = "train with one of them as the anchor"
        raise fields.refuse("anchor_body_name", repr(anchor), f"{TORSO} or {PELVIS}", fix)
    poses = _poses(fields, _words(metadata.get("body_names", "")), anchor, quaternion)
    torso_pos, torso_quat = poses[TORSO] if anchor == TORSO else (None, None)
    if PELVIS in poses:
        root_pos, root_quat = poses[PELVIS]
    elif names:
        root_pos, root_quat = _pelvis(*poses[TORSO], dict(zip(names, joints.T, strict=True)))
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
    torso_pos: Array | None, torso_quat: Array, angles: dict[str, Array]
) -> tuple[Array | None, Array]:
    quat = carrier = torso_quat  # `carrier` is the link in which the torso's offset is fixed
    for axis, joint in ((Y, "waist_pitch_joint"), (X, "waist_roll_joint"), (Z, "waist_yaw_joint")):
        if joint in angles:
            carrier, quat = quat, multiply(quat, inverse(about(axis, angles[joint])))
    carrier = carrier if "waist_roll_joint" in angles else quat
    return None if torso_pos is None else torso_pos - rotate(
        carrier, np.array(TORSO_POSITION)
    ), quat
