"""GMR's pickled dictionary, read without calling anything that the file names."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rlrun.errors import bad_input
from rlrun.files import File
from rlrun.motions.checks import Fields, QuaternionOrder
from rlrun.motions.clip import Clip
from rlrun.pickles import load_dictionary, to_array

_COMPRESSED = (b"\x78", b"\x1f\x8b")  # by zlib or gzip
_KEYS = ("fps", "root_pos", "root_rot", "dof_pos")


def read_gmr(file: File, quaternion: QuaternionOrder | None) -> Clip:
    """Quaternions are xyzw, unless `quaternion` says otherwise."""
    fields = Fields(file.path, _unpickle(file.path, file.data))
    rotation = fields.frames("root_rot", 4)
    return Clip(
        fps=fields.fps(),
        root_pos=fields.metres("root_pos", fields.frames("root_pos", 3)),
        root_quat=fields.rotations("root_rot", rotation, quaternion or "xyzw"),
        joint_pos=fields.joints("dof_pos"),
    )


def _unpickle(path: Path, data: bytes) -> dict[str, Any]:
    expected = f"GMR's whole pickle: a dictionary of numpy arrays ({', '.join(_KEYS)})"
    if b"joblib.numpy_pickle" in data[:1000] or data.startswith(_COMPRESSED):
        found = "a joblib or compressed file, as PHC, ASAP and PBHC write"
        fix = "rlrun does not read those: load it with joblib, and save a CSV (docs/motions.md)"
        raise bad_input(path, "format", found=found, expected=expected, fix=fix)
    try:
        motion = load_dictionary(data)
        return {key: to_array(value) if key in _KEYS else None for key, value in motion.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise bad_input(
            path,
            "contents",
            found=str(error)[:200],
            expected=expected,
            fix="copy the file again, or save only numpy arrays with pickle.dump",
        ) from None
