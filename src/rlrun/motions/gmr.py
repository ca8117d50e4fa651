"""A pickled clip, from GMR or by joblib from PHC, ASAP or PBHC. Nothing in it is called."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rlrun.errors import bad_input
from rlrun.files import File
from rlrun.motions.checks import MAX_MOTION_BYTES, Fields, QuaternionOrder
from rlrun.motions.clip import Clip
from rlrun.pickles import load_dictionary, to_array, unpacked

_POSITION = ("root_pos", "root_trans_offset")  # as GMR names it, and as the others do
_JOINTS = ("dof_pos", "dof")
_KEYS = ("fps", "root_rot", *_POSITION, *_JOINTS)


def read_gmr(file: File, quaternion: QuaternionOrder | None) -> Clip:
    """Quaternions are xyzw, unless `quaternion` says otherwise."""
    fields = Fields(file.path, _unpickle(file.path, file.data))
    rotation = fields.frames("root_rot", 4)
    position = fields.spelling(_POSITION)
    return Clip(
        fps=fields.fps(),
        root_pos=fields.metres(position, fields.frames(position, 3)),
        root_quat=fields.rotations("root_rot", rotation, quaternion or "xyzw"),
        joint_pos=fields.joints(fields.spelling(_JOINTS)),
        assumed_order=None if quaternion else "xyzw",
    )


def _unpickle(path: Path, data: bytes) -> dict[str, Any]:
    try:
        motion = load_dictionary(unpacked(data, MAX_MOTION_BYTES))
        clips = {k: v for k, v in motion.items() if isinstance(v, dict) and "root_rot" in v}
        if len(clips) == 1:  # under its own name
            (motion,) = clips.values()
        values = {key: to_array(value) if key in _KEYS else None for key, value in motion.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise bad_input(
            path,
            "contents",
            found=str(error)[:200],
            expected="a whole pickle of numpy arrays: root_pos, root_rot, dof_pos and fps",
            fix="copy the file again, or save only numpy arrays with pickle.dump or joblib.dump",
        ) from None
    if len(clips) > 1:
        found = f"{len(clips)} clips: {', '.join(map(str, clips))[:200]}"
        fix = "save the one that you want to a file of its own"
        raise bad_input(path, "contents", found=found, expected="one clip", fix=fix)
    return values
