"""What an ONNX file holds besides its arithmetic: metadata, motion tables and the normalizer."""

from __future__ import annotations

import math
from functools import cache, lru_cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import InputError, bad_input
from rlrun.files import MEGABYTE, check_file, stamp
from rlrun.robots.state import Array

MAX_NETWORK_BYTES = 512 * MEGABYTE

# By TensorProto.DataType: the numpy type, and the field that holds values which are not raw bytes.
_TYPES = {
    1: ("<f4", "float_data"),
    6: ("<i4", "int32_data"),
    7: ("<i8", "int64_data"),
    10: ("<f2", "int32_data"),
    11: ("<f8", "double_data"),
}
_SAME_VALUES = {"Cast", "CastLike", "Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze"}
_ARITHMETIC = {"Add": np.add, "Sqrt": np.sqrt, "Reciprocal": np.reciprocal}


@cache
def _schema() -> Any:
    """The onnx package's generated messages alone: `import onnx` takes half a second."""
    package = find_spec("onnx")
    assert package and package.origin
    spec = spec_from_file_location(
        "onnx.onnx_ml_pb2", Path(package.origin).with_name("onnx_ml_pb2.py")
    )
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_graph(path: Path) -> Any:
    """The file's ModelProto, without external data. Callers share it: do not change it."""
    check_file(path, MAX_NETWORK_BYTES)
    return _parse(path, stamp(path))


@lru_cache(maxsize=2)
def _parse(path: Path, _stamp: tuple[int, ...]) -> Any:
    from google.protobuf.message import DecodeError

    try:
        model = _schema().ModelProto.FromString(path.read_bytes())
        if model.graph.output and model.opset_import:
            return model
    except DecodeError:
        pass
    raise bad_input(
        path,
        "contents",
        found=f"{path.stat().st_size} bytes that are cut short, or are not ONNX",
        expected="a whole ONNX model",
        fix="copy or export the file again",
    )


def metadata(path: Path) -> dict[str, str]:
    return {entry.key: entry.value for entry in read_graph(path).metadata_props}


def output_names(path: Path) -> list[str]:
    return [output.name for output in read_graph(path).graph.output]


def external_files(path: Path) -> list[Path]:
    """The files beside the model that hold its weights, each checked to be there and whole."""
    stored = _stored(read_graph(path).graph).values()
    return sorted({_extent(path, tensor)[0] for tensor in stored if tensor.data_location})


def output_table(path: Path, output: str) -> Array | None:
    """The constant table, one row per time step, that this output is looked up in."""
    graph = _Graph(path)
    node = graph.makers.get(graph.origin(output))
    if node is None or node.op_type not in ("Gather", "GatherND"):
        return None
    if any(attribute.name == "axis" and attribute.i for attribute in node.attribute):
        return None
    return graph.constant(node.input[0]) if graph.constant(node.input[1]) is None else None


def normalizer(path: Path) -> tuple[Array, Array] | None:
    """Each input's mean and standard deviation in training, where the graph starts with them."""
    graph = _Graph(path)
    for node in graph.makers.values():
        if node.op_type not in ("Div", "Mul"):
            continue
        for centred, factor in (node.input, node.input[::-1])[: 1 + (node.op_type == "Mul")]:
            sub = graph.makers.get(graph.origin(centred))
            if sub is None or sub.op_type != "Sub" or graph.origin(sub.input[0]) not in graph.fed:
                continue
            mean, scale = graph.constant(sub.input[1]), graph.constant(factor)
            if mean is None or scale is None or mean.size < 2 or scale.size not in (1, mean.size):
                continue
            with np.errstate(divide="ignore"):
                std = scale.astype(float) ** (1 if node.op_type == "Div" else -1)
            return mean.astype(float).ravel(), np.resize(std, mean.size)
    return None


class _Graph:
    """Follows a value back to where it comes from."""

    def __init__(self, path: Path) -> None:
        graph = read_graph(path).graph
        self.path = path
        self.stored = _stored(graph)
        self.fed = {value.name for value in graph.input} - self.stored.keys()
        self.makers = {name: node for node in graph.node if node.input for name in node.output}

    def origin(self, name: str) -> str:
        for _ in self.makers:  # bounded, as a damaged graph may have a cycle
            if name not in self.makers or not _keeps_values(self.makers[name]):
                break
            name = self.makers[name].input[0]
        return name

    def constant(self, name: str, depth: int = 4) -> Array | None:
        """In its stored shape. Exporters may leave `sqrt(variance + epsilon)` unfolded."""
        name = self.origin(name)
        if name in self.stored:
            return _array(self.path, self.stored[name])
        node = self.makers.get(name)
        if node is None or node.op_type not in _ARITHMETIC or not depth:
            return None
        operands = [self.constant(operand, depth - 1) for operand in node.input]
        if any(operand is None for operand in operands):
            return None
        return np.asarray(_ARITHMETIC[node.op_type](*operands))  # type: ignore[operator]


def _keeps_values(node: Any) -> bool:
    if node.op_type == "Transpose":  # the dynamo exporter wraps a lookup in idle ones
        return any(list(a.ints) == sorted(a.ints) for a in node.attribute)
    return node.op_type in _SAME_VALUES


def _stored(graph: Any) -> dict[str, Any]:
    """Every tensor in the file by name, including those in the branches of If and Loop."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                tensors |= _stored(attribute.g)
            elif node.op_type == "Constant" and attribute.HasField("t") and node.output:
                tensors[node.output[0]] = attribute.t
    return tensors


def _array(path: Path, tensor: Any) -> Array | None:
    if tensor.data_type not in _TYPES:
        return None
    dtype, field = _TYPES[tensor.data_type]
    try:
        if tensor.data_location:
            file, offset = _extent(path, tensor)
            values = np.fromfile(file, dtype, math.prod(tensor.dims), offset=offset)
        elif tensor.raw_data:
            values = np.frombuffer(tensor.raw_data, dtype)
        else:  # half precision is listed as its bits
            values = np.array(getattr(tensor, field), "<u2" if dtype == "<f2" else dtype)
        return values.view(dtype).reshape(tuple(tensor.dims))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        expected = f"values that fill {list(tensor.dims)}"
        fix = "copy or export the file again"
        raise bad_input(path, tensor.name, found=str(error), expected=expected, fix=fix) from None


def _extent(path: Path, tensor: Any) -> tuple[Path, int]:
    """The file that holds an external tensor, and the offset in it."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name = entries.get("location", "")
    offset, length = entries.get("offset", "0"), entries.get("length", "0")
    file = path.parent / name
    # Resolved on both sides: download caches link a model and its data into one other folder.
    folders = (path.parent.resolve(), path.resolve().parent)
    plain = "\0" not in name and ".." not in Path(name).parts and not Path(name).is_absolute()
    inside = plain and any(file.resolve().is_relative_to(f) for f in folders)
    if not (inside and offset.isdecimal() and length.isdecimal()):
        raise bad_input(
            path,
            "external data",
            found=f"{name!r} at offset {offset}",
            expected="a place in a file inside the model's folder",
            fix="export the model again, with its weights inside it or beside it",
        )
    if not file.exists():
        raise bad_input(
            path,
            "external data",
            found=f"no {name} beside it",
            expected=f"{name}, which holds the weights",
            fix=f"copy {name} from the export into {path.parent}",
        )
    check_file(file, MAX_NETWORK_BYTES)
    size, needed = file.stat().st_size, int(offset) + int(length)
    if size < needed:
        found, expected = f"{size} bytes: it is cut short", f"at least {needed} bytes"
        raise bad_input(file, "size", found=found, expected=expected, fix="copy the file again")
    return file, int(offset)
