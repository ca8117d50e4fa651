"""GMR's pickled dictionary, read without calling anything that the file names."""

from __future__ import annotations

import io
import pickle
import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import File
from rlrun.motions.checks import Fields, QuaternionOrder
from rlrun.motions.clip import Clip

_NUMPY = re.compile(r"numpy(\._?core\.(multiarray|numeric))?")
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


class _Call:
    """A call that the pickle asks for, written down instead of made.

    Even numpy's own constructors are unsafe: they can make object arrays out of raw pointers.
    """

    def __init__(self, name: str, *arguments: Any) -> None:
        self.name = name
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        arrays = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar")
        if (_NUMPY.fullmatch(module) and name in arrays) or (module, name) == ("_codecs", "encode"):
            return lambda *arguments: _Call(name, *arguments)
        raise pickle.UnpicklingError(f"a reference to {module}.{name}, which could run code")


def _array(value: Any) -> Any:
    if not isinstance(value, _Call):
        return value
    if value.name == "_reconstruct":
        _, shape, dtype, fortran, data = value.state
    elif value.name == "_frombuffer":
        data, dtype, shape, order = value.arguments
        fortran = order == "F"
    else:
        dtype, data = value.arguments
        shape = ()
        fortran = False
    if isinstance(data, _Call):  # protocol 2 writes bytes as text
        data = data.arguments[0].encode("latin-1")
    code = dtype.state[1] + dtype.arguments[0]
    if not re.fullmatch(r"[<>|][fiu][1248]", code):
        raise ValueError(f"an array of {code}, not of numbers")
    return np.frombuffer(data, code).reshape(shape, order="F" if fortran else "C")


def _unpickle(path: Path, data: bytes) -> dict[str, Any]:
    try:
        if b"joblib.numpy_pickle" in data[:1000]:
            raise ValueError("a joblib file, as PHC, ASAP and PBHC write")
        # The unpickler allocates by the sizes and indices in the file before it checks them.
        for code, argument, _ in pickletools.genops(data):
            if code.name.endswith("PUT") and int(argument or 0) > len(data):
                raise ValueError("damaged data")
        motion = _Unpickler(io.BytesIO(data)).load()
        if not isinstance(motion, dict):
            raise ValueError("a pickle of something other than a dictionary")
        return {key: _array(value) if key in _KEYS else None for key, value in motion.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise bad_input(
            path,
            "contents",
            found=str(error)[:200],
            expected=f"GMR's whole pickle: a dictionary of numpy arrays ({', '.join(_KEYS)})",
            fix="copy the file again, or save only numpy arrays with pickle.dump",
        ) from None
