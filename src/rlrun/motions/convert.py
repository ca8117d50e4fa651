"""A motion for another robot, at another rate, or in the file that a trainer or runner reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from rlrun.motions.clip import Clip, sample
from rlrun.robots import rotations
from rlrun.robots.kinematics import link_poses, model_of
from rlrun.robots.robot import Robot, pick
from rlrun.robots.state import Array

BLOCK = 5000  # frames whose links are held in float64 at once


def for_robot(clip: Clip, names: Sequence[str], robot: Robot) -> Clip:
    """With the robot's joints in SDK order, given the columns' names. Absent joints are at 0."""
    angles = pick(clip.joint_pos, names, robot.joint_names)
    return Clip(clip.fps, clip.root_pos, clip.root_quat, angles, joint_names=robot.joint_names)


def resample(clip: Clip, step: float) -> Clip:
    """A frame every `step` rows, from the first row to no later than the last."""
    return at_rows(clip, np.arange(int((len(clip.joint_pos) - 1) / step + 1e-9) + 1) * step)


def stretch(clip: Clip, frames: int) -> Clip:
    """This many frames, evenly from the first row to the last."""
    return at_rows(clip, np.linspace(0, len(clip.joint_pos) - 1, frames))


def at_rows(clip: Clip, places: Array) -> Clip:
    """A frame at each of these rows, which need not be whole."""
    return sample(clip, places.astype(int), places % 1)


def from_qpos(robot: Robot, qpos: Array, fps: float | None) -> Clip:
    """The opposite of `Clip.qpos`."""
    return Clip(fps, qpos[:, :3], qpos[:, 3:7], qpos[:, 7:], joint_names=robot.joint_names)


def write_csv(file: BinaryIO, clip: Clip) -> None:
    """A row per frame: the pelvis's position (m) and xyzw, then the joint angles (rad)."""
    table = np.hstack([clip.root_pos, np.roll(clip.root_quat, -1, axis=1), clip.joint_pos])
    np.savetxt(file, table, fmt="%.8f", delimiter=",")


def write_npz(file: BinaryIO, clip: Clip, fps: float, robot: Robot, order: Array) -> None:
    """`order` lists the robot's joints as the trainer does; its links follow the same order."""
    frames = len(clip.joint_pos)
    arrays: dict[str, Array] = {}
    for start in range(0, frames, BLOCK):
        rows = slice(max(start - 1, 0), start + BLOCK + 1)  # a velocity needs both neighbours
        qpos = np.hstack([clip.root_pos[rows], clip.root_quat[rows], clip.joint_pos[rows]])
        for key, values in _training_arrays(robot, qpos, fps, order).items():
            if key not in arrays:
                arrays[key] = np.empty((frames, *values.shape[1:]), np.float32)
            arrays[key][start : start + BLOCK] = values[start - rows.start :][:BLOCK]
    model = model_of(robot)
    bodies = [model.body(body).name for body in model.jnt_bodyid[[0, *(order + 1)]]]
    arrays |= {"joint_names": np.array(robot.joint_names)[order], "body_names": np.array(bodies)}
    np.savez(file, fps=np.array([fps], float), **arrays)  # type: ignore[arg-type]


def _training_arrays(robot: Robot, qpos: Array, fps: float, order: Array) -> dict[str, Array]:
    links = [0, *(order + 1)]
    positions, quats = (values[:, links] for values in link_poses(robot, qpos))
    angles = qpos[:, 7 + order]
    spins = [_angular_velocity(link, fps) for link in quats.swapaxes(0, 1)]
    return {
        "joint_pos": angles,
        "joint_vel": np.gradient(angles, 1 / fps, axis=0),
        "body_pos_w": positions,
        "body_quat_w": quats,
        "body_lin_vel_w": np.gradient(positions, 1 / fps, axis=0),
        "body_ang_vel_w": np.stack(spins, axis=1),
    }


def _angular_velocity(quats: Array, fps: float) -> Array:
    """In the world frame, by central differences (one-sided at the ends), rad/s."""
    frames = np.arange(len(quats))
    before, after = np.maximum(frames - 1, 0), np.minimum(frames + 1, frames[-1])
    return rotations.between(quats[before], quats[after]) * (fps / (after - before))[:, None]
