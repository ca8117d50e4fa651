"""Motion files: one reader per format, all yielding a Clip."""

from __future__ import annotations

from pathlib import Path

from rlrun.errors import bad_input
from rlrun.files import File, read_file
from rlrun.motions.checks import FOR_A_PERSON, MAX_MOTION_BYTES, QuaternionOrder
from rlrun.motions.clip import Clip
from rlrun.motions.csv import read_csv
from rlrun.motions.embedded import read_embedded
from rlrun.motions.gmr import read_gmr
from rlrun.motions.npz import read_npz
from rlrun.motions.sonic import is_clip_folder, read_clip_folder
from rlrun.onnx_file import read_onnx

READERS = {
    ".csv": read_csv,
    ".tsv": read_csv,
    ".txt": read_csv,
    ".npz": read_npz,
    ".pkl": read_gmr,
    ".pickle": read_gmr,
    ".onnx": read_embedded,
}


def read_motion_file(path: Path) -> File:
    """Refuses a file that is too large, or whose ending no reader knows."""
    if is_clip_folder(path):
        return read_clip_folder(path)
    if path.suffix.lower() not in READERS:
        raise bad_input(
            path,
            "format",
            found="a folder" if path.is_dir() else f"the ending {path.suffix!r}",
            expected=f"a motion file: {', '.join(READERS)}",
            fix=FOR_A_PERSON
            if path.suffix.lower() in (".bvh", ".pt")
            else "name the motion file itself",
        )
    return read_onnx(path) if path.suffix.lower() == ".onnx" else read_file(path, MAX_MOTION_BYTES)


def read_clip(source: Path | File, quaternion: QuaternionOrder | None = None) -> Clip:
    """`quaternion` says how the file stores rotations, in place of its format's convention."""
    file = source if isinstance(source, File) else read_motion_file(source)
    return READERS[file.path.suffix.lower()](file, quaternion)
