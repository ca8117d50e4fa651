"""SONIC's clips: a folder of CSV files, at 50 frames a second and in Isaac Lab's joint order."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import File, read_file
from rlrun.motions.checks import MAX_MOTION_BYTES, layout_robot
from rlrun.robots.state import Array

FPS = 50.0
_JOINTS = 29


def is_clip_folder(path: Path) -> bool:
    """Whether it is such a folder."""
    return (path / "joint_pos.csv").is_file()


def read_clip_folder(folder: Path) -> File:
    """The clip as one NPZ file, so that it is hashed and recorded like any other."""
    arrays = {
        "fps": np.array([FPS]),
        "joint_names": np.array(layout_robot(_JOINTS).isaac_lab_names),
        "joint_pos": _table(folder / "joint_pos.csv"),
        "joint_vel": _table(folder / "joint_vel.csv"),
        "body_pos_w": _table(folder / "body_pos.csv")[:, None, :3],  # the pelvis comes first
        "body_quat_w": _table(folder / "body_quat.csv")[:, None, :4],
    }
    packed = io.BytesIO()
    np.savez(packed, **arrays)  # type: ignore[arg-type]
    return File(folder.with_name(f"{folder.name}.npz"), packed.getvalue())


def _table(path: Path) -> Array:
    rows = [
        line for line in read_file(path, MAX_MOTION_BYTES).text().split("\n") if line.strip(" ,")
    ]
    header = any(character.isalpha() and character not in "eE" for character in "".join(rows[:1]))
    try:
        if not rows[header:]:
            raise ValueError("no rows")
        return np.loadtxt(rows[header:], delimiter=",", ndmin=2, quotechar='"', comments=None)
    except ValueError as error:
        expected, fix = "a header, and rows of numbers between commas", "write the clip again"
        raise bad_input(path, "contents", found=str(error), expected=expected, fix=fix) from None
