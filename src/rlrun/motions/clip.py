"""A motion as its file holds it, before any policy's timing is applied."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlrun.robots.rotations import slerp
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
    body_twist: Array | None = None  # [frame, body, 6]: their stored m/s and rad/s, in the world
    torso_pos: Array | None = None  # where the file gives the anchor's pose itself
    torso_quat: Array | None = None
    assumed_order: str | None = None  # "xyzw" or "wxyz", where only a convention says so

    @property
    def qpos(self) -> Array:
        """Rows of pelvis position, wxyz and joint angles: MuJoCo's qpos, if in a robot's order."""
        return np.hstack([self.root_pos, self.root_quat, self.joint_pos])


def sample(clip: Clip, rows: Array, fraction: Array) -> Clip:
    """Blend each of `rows` with the next row; a fraction outside 0..1 extrapolates.

    The last row is its own successor. `fps` is left as it was, and the links are dropped.
    """
    following = np.minimum(rows + 1, len(clip.joint_pos) - 1)
    blended: dict[str, Any] = {}
    for name in ("root_pos", "root_quat", "joint_pos", "joint_vel", "torso_pos", "torso_quat"):
        if (values := getattr(clip, name)) is not None:
            a, b = values[rows], values[following]
            rotation = name.endswith("quat")
            blended[name] = slerp(a, b, fraction) if rotation else a + fraction[:, None] * (b - a)
    return replace(clip, body_pos=None, body_twist=None, **blended)
