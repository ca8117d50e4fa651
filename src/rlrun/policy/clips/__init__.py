"""Motion files: one reader per format, all yielding a Clip."""

from __future__ import annotations

from pathlib import Path

from rlrun.errors import bad_input
from rlrun.policy.clip import Clip
from rlrun.policy.clips.checks import QuaternionOrder
from rlrun.policy.clips.embedded import read_embedded
from rlrun.policy.clips.gmr import read_gmr
from rlrun.policy.clips.npz import read_npz
from rlrun.policy.clips.order import joint_order
from rlrun.policy.clips.text import read_csv

__all__ = ["READERS", "joint_order", "read_clip"]

READERS = {
    ".csv": read_csv,
    ".tsv": read_csv,
    ".txt": read_csv,
    ".npz": read_npz,
    ".pkl": read_gmr,
    ".pickle": read_gmr,
    ".onnx": read_embedded,
}


def read_clip(path: Path, quaternion: QuaternionOrder | None = None) -> Clip:
    """`quaternion` says how the file stores rotations, in place of its format's convention."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise bad_input(
            path,
            "format",
            found="a folder" if path.is_dir() else f"the ending {path.suffix!r}",
            expected=f"a motion file: {', '.join(READERS)}",
            fix="name the motion file itself",
        )
    return reader(path, quaternion)
