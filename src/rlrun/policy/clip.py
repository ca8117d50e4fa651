"""A motion as its file holds it, before any policy's timing is applied."""

from __future__ import annotations

from dataclasses import dataclass

from rlrun.robots.state import Array


@dataclass(frozen=True, eq=False)
class Clip:
    """One row per frame, float64. Quaternions are unit wxyz; positions are in the world, m."""

    fps: float | None  # None where the file does not say
    root_pos: Array
    root_quat: Array
    joint_pos: Array  # rad, in the file's column order
    joint_vel: Array | None = None  # rad/s, where the file has them
    joint_names: tuple[str, ...] | None = None  # of the columns, where the file names them
    body_pos: Array | None = None  # [frame, body, 3], where the file has every link
    torso_pos: Array | None = None  # where the file gives the anchor's pose itself
    torso_quat: Array | None = None
