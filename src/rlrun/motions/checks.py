"""What every motion must satisfy, whichever file it came from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rlrun.errors import InputError, bad_input, nearest
from rlrun.files import MEGABYTE
from rlrun.robots.g1 import BY_JOINT_COUNT
from rlrun.robots.robot import Robot, all_joints, load_robot
from rlrun.robots.state import Array

QuaternionOrder = Literal["xyzw", "wxyz"]

MAX_MOTION_BYTES = 256 * MEGABYTE  # on disk, and again once unpacked
MAX_FRAMES = 500_000  # in a file, and policy steps in a played motion: 2.8 hours at 50 Hz
MAX_HEIGHT = 15.0  # of the pelvis in most frames, m; a clip that is higher is in another unit
MAX_DISTANCE = 1e7  # from the origin, m; a map's coordinates are within it
MIN_FPS, MAX_FPS = 1, 2000
FOR_A_PERSON = "if it is a person's motion, make a clip of it with `rlrun motion retarget`"
UNIT_TOLERANCE = 0.05  # of a quaternion's length, which allows two decimals
SHORTEST_BLEND = 0.7  # the length halfway between two quaternions that are half a turn apart


def layout_robot(joints: int) -> Robot:
    """The standard variant whose joints are the columns of a motion that has this many."""
    return load_robot(BY_JOINT_COUNT[joints])


def wristless_joints() -> tuple[str, ...]:
    """The other 23 joints: the 29 without the wrists, as ASAP, PBHC and GMT have them."""
    return tuple(name for name in all_joints() if "wrist" not in name)


@dataclass
class Fields:
    """A motion file's named values, handed out once they are checked."""

    path: Path
    values: Mapping[str, Any]
    place: Callable[[int], str] = "frame {}".format  # where the user finds a row
    length: int | None = None

    def refuse(self, key: str, found: str, expected: str, fix: str = "") -> InputError:
        """The error for a bad value under `key`."""
        fix = fix or "write the motion again from its source"
        return bad_input(self.path, key, found=found, expected=expected, fix=fix)

    def spelling(self, keys: Sequence[str]) -> str:
        """The first of these that the file has, or else the first."""
        return next((key for key in keys if key in self.values), keys[0])

    def frames(self, key: str, *shape: int | None) -> Array:
        """Finite numbers with this shape per frame (None: any), and as long as the others."""
        array = self.values.get(key)
        if array is None:
            found = f"only {', '.join(map(str, self.values))[:200] or 'an empty set of keys'}"
            person = key == "joint_pos" and "trans" in self.values
            fix = FOR_A_PERSON if person else "check that this is a motion"
            raise self.refuse(key, found, f"a motion with {key}", fix)
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiu":
            raise self.refuse(key, "something other than numbers", "an array of numbers")
        wanted = (self.length, *shape)
        if array.ndim != len(wanted) or any(
            not size or want not in (None, size)
            for want, size in zip(wanted, array.shape, strict=True)
        ):
            expected = ", ".join(str(size or "any") for size in wanted)
            raise self.refuse(key, f"shape {list(array.shape)}", f"[{expected}], a row per frame")
        self.length = len(array)
        if self.length < 2:
            raise self.refuse(key, "1 frame", "at least 2 frames")
        if self.length > MAX_FRAMES:
            fix = "cut it into parts, or lower its frame rate"
            raise self.refuse(key, f"{self.length} frames", f"at most {MAX_FRAMES}", fix)
        if not (finite := np.isfinite(array)).all():
            index = tuple(np.argwhere(~finite)[0])
            raise self.refuse(f"{key}, {self.place(index[0])}", str(array[index]), "a number")
        return array.astype(float)

    def metres(self, key: str, positions: Array) -> Array:
        """The pelvis's positions, unless their height shows another unit, or one is no place."""
        if (far := np.argwhere(np.abs(positions) > MAX_DISTANCE)).size:
            found = f"{positions[tuple(far[0])]:.4g}"
            raise self.refuse(f"{key}, {self.place(far[0, 0])}", found, f"up to {MAX_DISTANCE:g} m")
        height = np.median(positions[:, 2])
        if height > MAX_HEIGHT:
            unit, factor = (
                ("centimetres", 100) if height < 10 * MAX_HEIGHT else ("millimetres", 1000)
            )
            found = f"a pelvis about {height:.4g} high, as if in {unit}"
            raise self.refuse(key, found, "metres", f"divide the positions by {factor}")
        return positions

    def joints(self, key: str) -> Array:
        """Angles of as many joints as a G1 has, rad."""
        angles = self.frames(key, None)
        if angles.shape[1] not in BY_JOINT_COUNT:
            expected = " or ".join(map(str, BY_JOINT_COUNT))
            raise self.refuse(key, f"{angles.shape[1]} joints", expected, "retarget it to the G1")
        if np.abs(angles).mean() > np.pi:
            found = f"angles up to {np.abs(angles).max():.4g}, as if in degrees"
            raise self.refuse(key, found, "radians", "convert the angles to radians")
        return angles

    def rotations(self, key: str, stored: Array, order: str) -> Array:
        """Unit wxyz, from quaternions whose components are stored in `order`.

        Blending without normalising shortens some of them, and makes none longer.
        """
        norm = np.hypot.reduce(stored, axis=1)
        mostly_unit = np.median(norm) >= 1 - UNIT_TOLERANCE
        shortest = SHORTEST_BLEND if mostly_unit else 1 - UNIT_TOLERANCE
        if (bad := np.flatnonzero((norm < shortest) | (norm > 1 + UNIT_TOLERANCE))).size:
            raise self.refuse(
                f"{key}, {self.place(bad[0])}",
                f"{stored[bad[0]].round(4).tolist()}, of length {norm[bad[0]]:.3g}",
                "a quaternion of length 1",
                "check that these four values are the rotation",
            )
        return stored[:, [order.index(axis) for axis in "wxyz"]] / norm[:, None]

    def fps(self, key: str = "fps") -> float | None:
        """The file's own rate, frames per second, if it records one."""
        if self.values.get(key) is None:
            return None
        fps = self.values[key]
        fps = fps.item() if isinstance(fps, np.ndarray) and fps.size == 1 else fps
        if not isinstance(fps, int | float) or not MIN_FPS <= fps <= MAX_FPS:
            found = str(fps) if isinstance(fps, int | float) else f"a {type(fps).__name__}"
            raise self.refuse(key, found, f"one number from {MIN_FPS} to {MAX_FPS}")
        return float(fps)

    def joint_names(self, key: str, names: Sequence[str], count: int) -> tuple[str, ...]:
        """The names of `count` columns: each joint of the G1 with that many, once."""
        if len(names) != count:
            raise self.refuse(key, f"{len(names)} names", f"{count}, one for each joint column")
        known = layout_robot(count)
        if set(names) == set(wristless_joints()) and count == len(set(names)):
            return tuple(names)
        for index, name in enumerate(names):
            if name in names[:index]:
                raise self.refuse(key, f"{name} twice", "each joint once", "correct the names")
            if name not in known.joint_names:
                fix = f"did you mean {nearest(name, known.joint_names)}?"
                fix = "retarget the motion to that robot" if name in all_joints() else fix
                raise self.refuse(key, repr(name), f"a joint of {known.name}", fix)
        return tuple(names)
