"""SMPL, SMPL+H and SMPL-X motions: AMASS's NPZ and GVHMR's results.

Their rotations do not depend on the lengths of the bones, so a plain skeleton of ordinary
proportions stands in for the body model.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import File
from rlrun.motions.checks import MAX_MOTION_BYTES, Fields
from rlrun.motions.geometry import matrix_from_quat, quat_from_vector
from rlrun.motions.human.skeleton import Skeleton
from rlrun.motions.npz import read_arrays
from rlrun.pickles import load_torch
from rlrun.robots.state import Array

# The 22 joints that the models share, in their order, with each one's parent and its offset in a
# T-pose: metres to the left, up and forward. A pair is listed by its left joint.
_TREE = (
    ("pelvis", "", (0, 0, 0)),
    ("left_hip", "pelvis", (0.08, -0.09, 0)),
    ("spine1", "pelvis", (0, 0.11, -0.02)),
    ("left_knee", "left_hip", (0.03, -0.38, 0)),
    ("spine2", "spine1", (0, 0.13, 0)),
    ("left_ankle", "left_knee", (-0.02, -0.40, -0.03)),
    ("spine3", "spine2", (0, 0.06, 0.02)),
    ("left_foot", "left_ankle", (0.02, -0.06, 0.12)),
    ("neck", "spine3", (0, 0.20, -0.03)),
    ("left_collar", "spine3", (0.07, 0.11, -0.02)),
    ("head", "neck", (0, 0.10, 0.03)),
    ("left_shoulder", "left_collar", (0.10, 0.04, -0.01)),
    ("left_elbow", "left_shoulder", (0.26, -0.02, -0.03)),
    ("left_wrist", "left_elbow", (0.25, 0.01, 0)),
)
_ROOT = ("root_orient", "global_orient")
_BODY = ("pose_body", "body_pose")
_TRANSLATION = ("trans", "transl")
_RATE = ("mocap_framerate", "mocap_frame_rate", "fps")
_MODELS = {66: "SMPL", 72: "SMPL", 156: "SMPL+H", 165: "SMPL-X"}  # by the width of `poses`
_GLOBAL = "smpl_params_global"
MAX_TRAVEL = 1e4  # m
MAX_ANGLE = 4 * np.pi  # of an axis-angle's component, rad


def read_amass(file: File) -> Skeleton:
    """An NPZ with `poses`, or with the root's and the body's rotations apart."""
    arrays = read_arrays(file, {"poses", *_ROOT, *_BODY, *_TRANSLATION, *_RATE}, MAX_MOTION_BYTES)
    if "joint_pos" in arrays and "poses" not in arrays:
        raise bad_input(
            file.path,
            "contents",
            found="a robot's clip",
            expected="a person's motion",
            fix="use `rlrun motion convert` for a clip",
        )
    return replace(_skeleton(Fields(file.path, arrays)), usual_up="z")


def read_gvhmr(file: File) -> Skeleton:
    """The motion in the world's frame, from what GVHMR's demo saves with torch."""
    try:
        saved, tensor = load_torch(file, MAX_MOTION_BYTES)
        if _GLOBAL not in saved:
            raise ValueError(f"only the keys {', '.join(map(str, saved))}")
        wanted = (*_ROOT, *_BODY, *_TRANSLATION)
        arrays = {key: tensor(value) for key, value in saved[_GLOBAL].items() if key in wanted}
    except Exception as error:  # a damaged zip or pickle can raise anything
        raise bad_input(
            file.path,
            "contents",
            found=(str(error) or type(error).__name__)[:200],
            expected=f"GVHMR's whole hmr4d_results.pt, with {_GLOBAL}",
            fix="copy it again if it was cut short, or run GVHMR's demo again",
        ) from None
    return replace(_skeleton(Fields(file.path, arrays)), format="GVHMR", up="y")


def _skeleton(fields: Fields) -> Skeleton:
    key = fields.spelling
    if "poses" not in fields.values and key(_BODY) in fields.values:
        root = _rotations(fields, key(_ROOT), (3,))
        turns = np.hstack([root, _rotations(fields, key(_BODY), (63, 69))])
    else:
        turns = _rotations(fields, "poses", tuple(_MODELS))
    translation = fields.frames(key(_TRANSLATION), 3)
    if (farthest := np.abs(translation).max()) > MAX_TRAVEL:
        raise fields.refuse(key(_TRANSLATION), f"{farthest:.4g}", f"up to {MAX_TRAVEL:g} m")
    names, parents, offsets = _joints()

    def local(joint: int, rows: Array) -> tuple[Array, Array]:
        position = np.tile(offsets[joint], (len(rows), 1)) if joint else translation[rows]
        return position, matrix_from_quat(quat_from_vector(turns[rows, 3 * joint : 3 * joint + 3]))

    kind = _MODELS[turns.shape[1]]
    fps = fields.fps(key(_RATE))
    return Skeleton(fields.path, kind, names, parents, offsets, len(turns), fps, local)


def _rotations(fields: Fields, key: str, widths: tuple[int, ...]) -> Array:
    """Axis-angles side by side, whether they were stored so or as [frame, joint, 3]."""
    stored: Any = fields.values.get(key)
    turns = fields.frames(key, None, 3) if np.ndim(stored) == 3 else fields.frames(key, None)
    turns = turns.reshape(len(turns), -1)
    if turns.shape[1] not in widths:
        expected = f"{' or '.join(map(str, widths))}: an axis-angle for each joint"
        raise fields.refuse(key, f"{turns.shape[1]} numbers in a frame", expected)
    if (largest := np.abs(turns[:, :66]).max()) > MAX_ANGLE:
        found = f"angles up to {largest:.4g}, as if in degrees"
        raise fields.refuse(key, found, "radians", "convert the angles to radians")
    return turns


def _joints() -> tuple[list[str], list[int], Array]:
    names: list[str] = []
    parents = []
    offsets = []
    for name, parent, (x, y, z) in _TREE:
        for side, sign in (("left", 1), ("right", -1))[: 2 if "left" in name else 1]:
            parents.append(names.index(parent.replace("left", side)) if parent else -1)
            names.append(name.replace("left", side))
            offsets.append((sign * x, y, z))
    return names, parents, np.array(offsets, float)
