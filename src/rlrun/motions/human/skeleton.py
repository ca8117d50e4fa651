"""A tree of joints and its motion, in the axes and the unit of its file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlrun.motions.geometry import to_world
from rlrun.robots.state import Array


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A parent comes before its children. The end of a last bone counts as a joint."""

    path: Path
    format: str  # in words
    names: list[str]
    parents: list[int]  # -1 for the root
    offsets: Array  # [joint, 3], from the parent when every rotation is zero
    frames: int
    fps: float | None  # None where the file does not say
    # A joint's position [row, 3] and rotation [row, 3, 3] in its parent's frame, at some rows.
    local: Callable[[int, Array], tuple[Array, Array]]
    up: str | None = None  # the axis, such as "y", where the format fixes it
    usual_up: str | None = None  # where it only has a convention

    def ancestry(self, joint: int) -> list[int]:
        """The joint, its parent, and so on up to the root."""
        line = [joint]
        while self.parents[line[-1]] >= 0:
            line.append(self.parents[line[-1]])
        return line

    def poses(self, joints: Sequence[int], rows: Array) -> tuple[Array, Array]:
        """These joints' positions [row, joint, 3] and frames [row, joint, 3, 3] in the world."""
        world = {-1: (np.zeros(3), np.eye(3))}
        needed = {each for joint in joints for each in self.ancestry(joint)}
        for joint in sorted(needed):
            origin, frame = world[self.parents[joint]]
            position, rotation = self.local(joint, rows)
            world[joint] = (origin + to_world(frame, position), frame @ rotation)
        positions, frames = zip(*(world[joint] for joint in joints), strict=True)
        return np.stack(positions, axis=1), np.stack(frames, axis=1)
