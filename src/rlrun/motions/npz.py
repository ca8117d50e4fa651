"""The NPZ that BeyondMimic, mjlab and holosoma train on."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import File, open_zip
from rlrun.motions.checks import MAX_MOTION_BYTES, Fields, QuaternionOrder
from rlrun.motions.clip import Clip
from rlrun.pickles import load_names
from rlrun.robots import g1
from rlrun.robots.g1 import BY_JOINT_COUNT
from rlrun.robots.state import Array

_KEYS = {"fps", "joint_pos", "joint_vel", "body_pos_w", "body_quat_w", "joint_names", "body_names"}
_MAX_NAMES_BYTES = 100_000
_TWIST = ("body_lin_vel_w", "body_ang_vel_w")


def read_npz(file: File, quaternion: QuaternionOrder | None) -> Clip:
    """Quaternions are wxyz, unless `quaternion` says otherwise."""
    arrays = read_arrays(file, {*_KEYS, *_TWIST}, MAX_MOTION_BYTES, ("joint_names", "body_names"))
    fields = Fields(file.path, arrays)
    stored = fields.frames("joint_pos", None)
    if stored.shape[1] - 7 in BY_JOINT_COUNT:  # holosoma: MuJoCo's qpos and qvel, root first
        position, rotation, arrays["joint_pos"] = np.hsplit(stored, [3, 7])
        if "joint_vel" in arrays:
            arrays["joint_vel"] = fields.frames("joint_vel", stored.shape[1] - 1)[:, 6:]
        bodies = None
        rotation_key = "joint_pos"
    else:
        bodies = fields.frames("body_pos_w", None, 3)
        rotation_key = "body_quat_w"
        body_names = _names(arrays.get("body_names")) or [g1.PELVIS]
        if g1.PELVIS not in body_names[: bodies.shape[1]]:
            raise fields.refuse("body_names", ", ".join(body_names)[:200], "a body named pelvis")
        pelvis = body_names.index(g1.PELVIS)
        position = bodies[:, pelvis]
        rotation = fields.frames("body_quat_w", bodies.shape[1], 4)[:, pelvis]
    joints = fields.joints("joint_pos")
    count = joints.shape[1]
    names = _names(arrays.get("joint_names"))
    if bodies is not None and bodies.shape[1] != count + 1:
        bodies = None
    return Clip(
        fps=fields.fps(),
        root_pos=fields.metres("pelvis position", position),
        root_quat=fields.rotations(rotation_key, rotation, quaternion or "wxyz"),
        joint_pos=joints,
        joint_vel=fields.frames("joint_vel", count) if "joint_vel" in arrays else None,
        joint_names=fields.joint_names("joint_names", names, count) if names else None,
        body_pos=bodies,
        body_twist=None if bodies is None else _twist(arrays, bodies.shape),
        assumed_order=None if quaternion else "wxyz",
    )


def _twist(arrays: dict[str, Array], shape: tuple[int, ...]) -> Array | None:
    """The links' stored velocities, if they are whole. Few policies read them."""
    parts = [arrays.get(key, np.empty(0)) for key in _TWIST]
    whole = all(p.shape == shape and p.dtype.kind == "f" and np.isfinite(p).all() for p in parts)
    return np.concatenate(parts, axis=-1) if whole else None


def _names(array: Array | None) -> list[str]:
    names = [] if array is None else array.ravel()[:1000].tolist()
    return [name.decode("latin-1") if isinstance(name, bytes) else str(name) for name in names]


def read_arrays(
    file: File, keys: Collection[str], max_bytes: int, names: Collection[str] = ()
) -> dict[str, Array]:
    """An NPZ's arrays that are named in `keys`, and an empty one in place of each other.

    One that is named in `names` may also be a pickled array of text.
    """
    arrays = {}
    key = "contents"
    try:
        with open_zip(file, max_bytes) as archive:
            for member in archive.infolist():
                key = member.filename.removesuffix(".npy")
                with archive.open(member) as stream:
                    if key in names and b"'|O'" in stream.readline(1024):  # the header's dtype
                        arrays[key] = np.array(load_names(stream.read(_MAX_NAMES_BYTES)))
                    else:
                        stream.seek(0)
                        arrays[key] = (
                            np.lib.format.read_array(stream) if key in keys else np.empty(0)
                        )
    except Exception as error:  # zip, zlib and numpy's header parser each have their own
        pickled = "allow_pickle" in str(error)
        raise bad_input(
            file.path,
            key,
            found="pickled objects, which could run code" if pickled else str(error),
            expected="a whole NPZ of plain arrays",
            fix="save it without dtype=object" if pickled else "copy or write the file again",
        ) from None
    return arrays
