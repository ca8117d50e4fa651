"""The pose and the velocities of a motion's pelvis and torso."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rlrun.exports.settings import Settings
from rlrun.motions.clip import Clip
from rlrun.policy.reference import body_values
from rlrun.robots import g1, rotations
from rlrun.robots.components import COLUMNS
from rlrun.robots.robot import pick
from rlrun.robots.state import Array


def body_pose(clip: Clip, columns: tuple[str, ...], body: str) -> tuple[Array, Array]:
    """Position and rotation. The torso's are the file's own, or else from pelvis and waist."""
    if body == g1.PELVIS:
        return clip.root_pos, clip.root_quat
    waist = pick(clip.joint_pos, columns, g1.WAIST)
    position = clip.torso_pos
    quat = clip.torso_quat
    if position is None:
        position = clip.root_pos + rotations.torso_offset(clip.root_quat, waist[:, 0])
    if quat is None:
        quat = rotations.multiply(clip.root_quat, rotations.waist(waist))
    return position, quat


def with_stored_torso(clip: Clip, columns: tuple[str, ...]) -> Clip:
    """With the torso where a trainer's file has it, since models of the G1 differ there."""
    if clip.body_pos is None or clip.body_twist is None:
        return clip
    return replace(clip, torso_pos=clip.body_pos[:, _torso_link(columns)])


def _torso_link(columns: tuple[str, ...]) -> int:
    """A file's links are the pelvis, and then that of each column's joint."""
    return 1 + columns.index([name for name in g1.WAIST if name in columns][-1])


def body_twist(
    clip: Clip, columns: tuple[str, ...], body: str, fps: float, settings: Settings
) -> Array:
    """[frame, 6] in the world, m/s and rad/s: as stored, or else by differences at `fps`."""
    if clip.body_twist is not None:
        return clip.body_twist[:, 0 if body == g1.PELVIS else _torso_link(columns)]
    position, quat = body_pose(clip, columns, body)
    frames = np.arange(len(position))
    after = np.minimum(frames + 1, frames[-1])
    before = np.maximum(frames - 1, 0) if settings.motion_velocity == "central" else after - 1
    moved = position[after] - position[before], rotations.between(quat[before], quat[after])
    twist = np.hstack(moved) * (fps / (after - before))[:, None]
    window = settings.motion_smoothing
    sums = np.pad(twist, ((window // 2 + 1, (window - 1) // 2), (0, 0))).cumsum(0)
    return (sums[window:] - sums[:-window]) / window


def body_tables(position: Array, quat: Array, twist: Array) -> dict[str, Array]:
    """`body_values`, each as [row, value]."""
    vectors = map(COLUMNS.columns, (quat, twist[:, :3], twist[:, 3:]))
    values = body_values(COLUMNS, position[:, 2], *vectors)
    return {name: np.stack(parts, axis=-1, dtype=np.float32) for name, parts in values.items()}
