"""A motion for another robot, at another rate, or in the file that a trainer or runner reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from rlrun.motions.clip import Clip, sample
from rlrun.robots.kinematics import link_poses
from rlrun.robots.robot import Robot, pick
from rlrun.robots.rotations import inverse, multiply
from rlrun.robots.state import Array


def for_robot(clip: Clip, names: Sequence[str], robot: Robot) -> Clip:
    """With the robot's joints in SDK order, given the columns' names. Absent joints are at 0."""
    angles = pick(clip.joint_pos, names, robot.joint_names)
    return Clip(clip.fps, clip.root_pos, clip.root_quat, angles, joint_names=robot.joint_names)


def resample(clip: Clip, step: float) -> Clip:
    """A frame every `step` rows, from the first row to no later than the last."""
    places = np.arange(int((len(clip.joint_pos) - 1) / step + 1e-9) + 1) * step
    return sample(clip, places.astype(int), places % 1)


def write_csv(file: BinaryIO, clip: Clip) -> None:
    table = np.hstack([clip.root_pos, np.roll(clip.root_quat, -1, axis=1), clip.joint_pos])
    np.savetxt(file, table, fmt="%.8f", delimiter=",")


def write_npz(file: BinaryIO, clip: Clip, fps: float, robot: Robot, order: Array) -> None:
    """`order` lists the robot's joints as the trainer does; its links follow the same order."""
    positions, quats = link_poses(robot, clip.qpos)
    links, angles = [0, *(order + 1)], clip.joint_pos[:, order]
    per_link = {
        "body_pos_w": (positions[:, link] for link in links),
        "body_quat_w": (quats[:, link] for link in links),
        "body_lin_vel_w": (np.gradient(positions[:, link], 1 / fps, axis=0) for link in links),
        "body_ang_vel_w": (_angular_velocity(quats[:, link], fps) for link in links),
    }
    arrays = {
        key: np.stack([v.astype(np.float32) for v in each], 1) for key, each in per_link.items()
    }
    np.savez(
        file,
        fps=np.array([fps], float),
        joint_pos=angles.astype(np.float32),
        joint_vel=np.gradient(angles, 1 / fps, axis=0).astype(np.float32),
        **arrays,  # type: ignore[arg-type]
    )


def _angular_velocity(quats: Array, fps: float) -> Array:
    """In the world frame, by central differences (one-sided at the ends), rad/s."""
    frames = np.arange(len(quats))
    before, after = np.maximum(frames - 1, 0), np.minimum(frames + 1, frames[-1])
    turn = multiply(quats[after], inverse(quats[before]))
    half_angle = np.arctan2(np.linalg.norm(turn[:, 1:], axis=1), np.abs(turn[:, 0]))
    rate = np.copysign(2, turn[:, 0]) / np.sinc(half_angle / np.pi) * fps / (after - before)
    return turn[:, 1:] * rate[:, None]
