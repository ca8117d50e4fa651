"""A person's motion in one form, whichever file and skeleton it came from."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import read_file
from rlrun.motions.checks import MAX_MOTION_BYTES
from rlrun.motions.geometry import frame_from, length, to_world
from rlrun.motions.human import axes
from rlrun.motions.human.bvh import read_bvh
from rlrun.motions.human.limbs import Limbs, find_limbs
from rlrun.motions.human.skeleton import Skeleton
from rlrun.motions.human.smpl import read_amass, read_gvhmr
from rlrun.motions.series import interpolate, spread
from rlrun.robots.state import Array

READERS = {".bvh": read_bvh, ".npz": read_amass, ".pt": read_gvhmr}
SAMPLE = 400  # frames in which the body is looked for
BLOCK = 4000  # frames that are posed at once
SETTLING = 3  # the first frames, which may be a calibration pose
FASTEST = 30  # legs a second, which is twice a sprinter's speed
_UNITS = {"metres": 1.0, "centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254}
_LEG = 0.82  # a usual thigh plus shin, m


@dataclass(frozen=True, eq=False)
class Poses:
    """A row for each frame, z up, in lengths of a leg. Pairs are left, then right.

    A frame's columns are the part's forward, left and up. A hand's up is its thumb's side.
    """

    legs: Array  # [frame, side, 3, 3]: the positions of hip, knee and ankle
    arms: Array  # likewise of shoulder, elbow and wrist
    head: Array  # [frame, 3]
    pelvis: Array  # [frame, 3, 3]
    chest: Array
    feet: Array  # [frame, side, 3, 3]
    hands: Array


class Person:
    """The body that a file holds. `up` is the key of an axis, where the file leaves that open."""

    def __init__(self, skeleton: Skeleton, up: str | None = None) -> None:
        self.skeleton = skeleton
        everything = range(len(skeleton.names))
        self.first = _first_row(skeleton)
        rows = self.first + spread(skeleton.frames - self.first, SAMPLE)
        positions, frames = skeleton.poses(everything, rows)
        self.limbs: Limbs = find_limbs(skeleton, positions)
        limbs = self.limbs
        axes.check_rotations(skeleton, limbs, positions, frames)
        fps = skeleton.fps or 30
        ahead = round(fps / 15 + 0.5)
        later = np.minimum(rows + ahead, skeleton.frames - 1)
        speeds = length(skeleton.poses(everything, later)[0] - positions) * fps / ahead
        if (speed := np.percentile(speeds[:, limbs.pelvis], 75) / limbs.leg_length) > FASTEST:
            raise bad_input(
                skeleton.path,
                "the root's positions",
                found=f"a person who travels {speed:.3g} lengths of their legs in a second",
                expected="positions in the unit of the bones, which for SMPL is metres",
                fix="convert them to that unit, or correct the file's frame rate",
            )
        self.up = up or skeleton.up or axes.find_up(skeleton, limbs, positions)
        vertical = axes.AXES[self.up]
        self._to_z_up = frame_from(axes.AXES["y" if "x" in self.up else "x"], vertical).T

        pelvis, chest = axes.trunk_axes(limbs, positions, frames)
        facing = to_world(frames[:, limbs.chest], chest[:, 0])
        feet = [
            axes.foot_axes(limbs, leg, positions, frames, speeds, vertical) for leg in limbs.legs
        ]
        hands = [axes.hand_axes(arm, positions, frames, facing) for arm in limbs.arms]
        self._axes = np.array([pelvis, chest, *feet, *hands])

    @property
    def unit(self) -> str:
        """In words, from the length of the legs. Nothing depends on it."""
        leg = self.limbs.leg_length
        for name, metres in _UNITS.items():
            if 0.8 < leg * metres / _LEG < 1.25:
                return f"{name}, with legs of {leg * metres:.2f} m"
        return f"about {100 * _LEG / leg:.3g} cm, if legs of {leg:.3g} are {_LEG} m"

    def poses(self, places: Array) -> Poses:
        """At these rows of the file, which rise and need not be whole."""
        places = np.clip(places, self.first, self.skeleton.frames - 1)
        blocks = [self._block(places[n : n + BLOCK]) for n in range(0, len(places), BLOCK)]
        points, frames = (np.concatenate(each) for each in zip(*blocks, strict=True))
        legs, arms = points[:, :12].reshape(-1, 2, 2, 3, 3).swapaxes(0, 1)
        return Poses(
            legs, arms, points[:, 12], frames[:, 0], frames[:, 1], frames[:, 2:4], frames[:, 4:]
        )

    def _block(self, places: Array) -> tuple[Array, Array]:
        limbs = self.limbs
        four = (*limbs.legs, *limbs.arms)
        points = [*(joint for limb in four for joint in limb[:3]), limbs.head or limbs.chest]
        turning = [limbs.pelvis, limbs.chest, *(limb.end for limb in four)]
        rows = np.union1d(np.floor(places), np.ceil(places)).astype(int)
        positions, frames = self.skeleton.poses(points + turning, rows)
        between = np.interp(places, rows, np.arange(len(rows)))
        positions = interpolate(positions[:, : len(points)], between) @ self._to_z_up.T
        frames = self._to_z_up @ interpolate(frames[:, len(points) :], between) @ self._axes
        return positions / limbs.leg_length, frame_from(frames[..., 0], frames[..., 2])


def read_person(path: Path, up: str | None = None) -> Person:
    """From a BVH file, an NPZ of SMPL or SMPL-X parameters, or GVHMR's results."""
    if path.suffix.lower() not in READERS:
        raise bad_input(
            path,
            "format",
            found="a folder" if path.is_dir() else f"the ending {path.suffix!r}",
            expected="a person's motion: .bvh, .npz (SMPL or SMPL-X) or .pt (GVHMR)",
            fix="export it as BVH; for a video, see docs/retargeting.md",
        )
    return Person(READERS[path.suffix.lower()](read_file(path, MAX_MOTION_BYTES)), up)


def _first_row(skeleton: Skeleton) -> int:
    """The first that belongs to the motion: some exporters put a calibration pose before it."""
    rows = np.arange(min(skeleton.frames, SETTLING + 6))
    positions = skeleton.poses(range(len(skeleton.names)), rows)[0]
    size = np.percentile(length(positions[-1] - np.median(positions[-1], axis=0)), 85)
    steps = np.percentile(length(np.diff(positions, axis=0)), 90, axis=1)
    for row in range(min(SETTLING, len(steps) - 1), 0, -1):
        if steps[row - 1] > 0.12 * size + 4 * steps[row:].max():
            return row
    return 0
