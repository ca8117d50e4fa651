"""Pickles, and joblib's and torch's files, read without calling anything that they name."""

from __future__ import annotations

import io
import math
import pickle
import re
import struct
import zlib
from collections.abc import Callable
from operator import index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlrun.files import File, open_zip

_NUMPY = re.compile(r"numpy(\._?core\.(multiarray|numeric))?")
_NUMPY_NAMES = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar")
_TORCH = re.compile(r"torch\.(\w+Storage|Size|device|_utils\._rebuild_(tensor_v2|parameter))")
_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2"}


class Call:
    """A call that the pickle asks for, written down instead of made.

    Even numpy's own constructors are unsafe: they can make object arrays out of raw pointers.
    """

    def __init__(self, name: str, *arguments: Any) -> None:
        self.name = name
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Dictionary(dict[Any, Any]):
    """In place of an OrderedDict, on which torch sets an attribute."""


class _Unpickler(pickle._Unpickler):
    """The one written in Python. The other allocates by a file's numbers before it checks them."""

    dispatch = pickle._Unpickler.dispatch.copy()

    def __init__(self, stream: io.BytesIO, torch: bool) -> None:
        super().__init__(stream)
        self._stream = stream
        self._torch = torch  # whether its tensors may occur

    def _load_bytearray(self: Any) -> None:
        self.append(self.read(int.from_bytes(self.read(8), "little")))

    dispatch[pickle.BYTEARRAY8[0]] = _load_bytearray  # type: ignore[assignment]

    def find_class(self, module: str, name: str) -> Any:
        # Each is made anew, since a pickle can set attributes on what it is given.
        if (module, name) == ("collections", "OrderedDict"):
            return lambda *arguments: _Dictionary(*arguments)
        if (module, name) == ("joblib.numpy_pickle", "NumpyArrayWrapper"):
            return type(name, (Call,), {"__setstate__": lambda *both: self._fill(*both)})
        if (
            (_NUMPY.fullmatch(module) and name in _NUMPY_NAMES)
            or (module, name) == ("_codecs", "encode")
            or (self._torch and _TORCH.fullmatch(f"{module}.{name}"))
        ):
            return lambda *arguments: Call(name, *arguments)
        raise pickle.UnpicklingError(f"a reference to {module}.{name}, which could run code")

    def persistent_load(self, identity: Any) -> Any:
        return identity

    def _fill(self, array: Call, state: dict[str, Any]) -> None:
        """joblib describes an array, and then writes its bytes into the middle of the pickle."""
        stream = self._stream
        dtype = state["dtype"]
        kind, size = dtype.arguments[0][0], dtype.arguments[0][1:]
        if kind == "O":  # as a pickle of its own
            data = _Unpickler(stream, self._torch).load()
        else:
            if state.get("numpy_array_alignment_bytes"):
                stream.read(stream.read(1)[0])
            count = math.prod(map(index, state["shape"][:64]))
            data = stream.read(count * int(size) * (4 if kind == "U" else 1))
        Call.__init__(array, "_frombuffer", data, dtype, state["shape"], state["order"])


def load_dictionary(data: bytes, torch: bool = False) -> dict[Any, Any]:
    """Arrays and tensors come as Calls. A damaged pickle can raise any exception."""
    try:
        found = _Unpickler(io.BytesIO(data), torch).load()
    except EOFError:
        raise ValueError("a pickle that ends too soon") from None
    except (KeyError, IndexError, TypeError, AttributeError, OverflowError, struct.error):
        raise ValueError("a damaged pickle, or a file of another kind") from None
    if not isinstance(found, dict):
        raise ValueError("a pickle of something other than a dictionary")
    return found


def load_names(data: bytes) -> list[str]:
    """The items of a pickled array of text. A damaged pickle can raise any exception."""
    items = _Unpickler(io.BytesIO(data), torch=False).load().state[-1]
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError("pickled objects other than text")
    return items


def unpacked(data: bytes, max_bytes: int) -> bytes:
    """A pickle that joblib may have compressed, as it does by default with zlib, or with gzip."""
    if data.startswith((b"\xfd7zXZ", b"BZh", b"\x04\x22\x4d\x18")):
        raise ValueError("xz, bz2 or lz4 compression; only zlib and gzip are read")
    if not data.startswith((b"\x78", b"\x1f\x8b")):
        return data
    data = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(data, max_bytes + 1)
    if len(data) > max_bytes:
        raise ValueError(f"more than {max_bytes >> 20} MB once unpacked")
    return data


def to_array(value: Any) -> Any:
    """The numpy array that a Call stands for. Any other value stays as it is."""
    if not isinstance(value, Call):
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
    if isinstance(data, Call):  # protocol 2 writes bytes as text
        data = data.arguments[0].encode("latin-1")
    code = dtype.state[1] + dtype.arguments[0]
    if not re.fullmatch(r"[<>|][fiu][1248]", code):
        raise ValueError(f"an array of {code}, not of numbers")
    return np.frombuffer(data, code).reshape(shape, order="F" if fortran else "C")


def load_torch(file: File, max_bytes: int) -> tuple[dict[Any, Any], Callable[[Call], NDArray[Any]]]:
    """What torch.save wrote, and a function that reads one of its tensors of floats."""
    archive = open_zip(file, max_bytes)
    (main,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))

    storages: dict[str, bytes] = {}
    sizes = []  # of the tensors so far, which may all be views of one storage

    def tensor(call: Call) -> NDArray[Any]:
        if call.name == "_rebuild_parameter":
            call = call.arguments[0]
        (_, kind, key, _, _), offset, shape, strides = call.arguments[:4]
        dtype = np.dtype(_STORAGES[kind().name])
        if key not in storages:
            storages[key] = archive.read(f"{main.removesuffix('.pkl')}/{key}")
        offset, *steps = (index(number) * dtype.itemsize for number in (offset, *strides))
        array = np.ndarray(shape, dtype, storages[key], offset, steps)
        sizes.append(array.nbytes)
        if sum(sizes) > max_bytes:
            raise ValueError(f"more than {max_bytes >> 20} MB of weights")
        return array

    return load_dictionary(archive.read(main), torch=True), tensor
