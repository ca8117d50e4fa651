"""What an ONNX file holds besides its arithmetic: metadata, motion tables and the normalizer."""

from __future__ import annotations

from functools import cache, lru_cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import MEGABYTE, File, read_file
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
    """The onnx package's generated messages alone: `import onnx` would double a start."""
    package = find_spec("onnx")
    assert package and package.origin
    spec = spec_from_file_location(
        "onnx.onnx_ml_pb2", Path(package.origin).with_name("onnx_ml_pb2.py")
    )
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_onnx(path: Path) -> File:
    """The model as one whole, with any weights that lie in files beside it taken in."""
    file = read_file(path, MAX_NETWORK_BYTES)
    if b"location" not in file.data:  # the key that external data has; parsing can be skipped
        return file
    model = _parse(file)
    external = [tensor for tensor in _stored(model.graph).values() if tensor.data_location]
    if not external:
        return file
    neighbours: dict[str, File] = {}
    total = 0
    for tensor in external:
        data = _external_data(path, tensor, neighbours)
        total += len(data)
        if total > MAX_NETWORK_BYTES:
            found, expected = "larger weights", f"up to {MAX_NETWORK_BYTES // MEGABYTE} MB in all"
            raise bad_input(path, "size", found=found, expected=expected, fix="check the export")
        tensor.raw_data = data
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return File(path, model.SerializeToString())


@lru_cache(maxsize=2)
def read_graph(file: File) -> Any:
    """The file's ModelProto. Callers share it: do not change it."""
    return _parse(file)


def _parse(file: File) -> Any:
    from google.protobuf.message import DecodeError

    try:
        model = _schema().ModelProto.FromString(file.data)
        if model.graph.output and model.opset_import:
            return model
    except DecodeError:
        pass
    raise bad_input(
        file.path,
        "contents",
        found=f"{len(file.data)} bytes that are cut short, or are not ONNX",
        expected="a whole ONNX model",
        fix="copy or export the file again",
    )


def metadata(file: File) -> dict[str, str]:
    """The keys and values that the exporter attached."""
    return {entry.key: entry.value for entry in read_graph(file).metadata_props}


def output_names(file: File) -> list[str]:
    """In the graph's order."""
    return [output.name for output in read_graph(file).graph.output]


def output_table(file: File, output: str) -> Array | None:
    """The constant table, one row per time step, that this output is looked up in."""
    graph = _Graph(file)
    node = graph.makers.get(graph.origin(output))
    if node is None or node.op_type not in ("Gather", "GatherND"):
        return None
    if any(attribute.name == "axis" and attribute.i for attribute in node.attribute):
        return None
    return graph.constant(node.input[0]) if graph.constant(node.input[1]) is None else None


@lru_cache(maxsize=2)
def normalizer(file: File) -> tuple[Array, Array] | None:
    """Each input's mean and standard deviation in training, where the graph starts with them."""
    graph = _Graph(file)
    for node in graph.makers.values():
        if node.op_type not in ("Div", "Mul"):
            continue
        for centred, factor in (node.input, node.input[::-1])[: 1 + (node.op_type == "Mul")]:
            sub = graph.makers.get(graph.origin(centred))
            if sub is None or sub.op_type != "Sub" or graph.origin(sub.input[0]) not in graph.fed:
                continue
            mean = graph.constant(sub.input[1])
            scale = graph.constant(factor)
            if mean is None or scale is None or mean.size < 2 or scale.size not in (1, mean.size):
                continue
            with np.errstate(divide="ignore"):
                std = scale.astype(float) ** (1 if node.op_type == "Div" else -1)
            return mean.astype(float).ravel(), np.resize(std, mean.size)
    return None


class _Graph:
    """Follows a value back to where it comes from."""

    def __init__(self, file: File) -> None:
        graph = read_graph(file).graph
        self.path = file.path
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
        if tensor.raw_data:
            values = np.frombuffer(tensor.raw_data, dtype)
        else:  # half precision is listed as its bits
            values = np.array(getattr(tensor, field), "<u2" if dtype == "<f2" else dtype)
        return values.view(dtype).reshape(tuple(tensor.dims))
    except (ValueError, OverflowError) as error:
        expected = f"values that fill {list(tensor.dims)}"
        fix = "copy or export the file again"
        raise bad_input(path, tensor.name, found=str(error), expected=expected, fix=fix) from None


def _external_data(path: Path, tensor: Any, neighbours: dict[str, File]) -> bytes:
    """An external tensor's bytes. `neighbours` keeps the files that were read for others."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name = entries.get("location", "")
    offset = entries.get("offset", "0")
    length = entries.get("length", "0")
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
    if name not in neighbours:
        neighbours[name] = read_file(file, MAX_NETWORK_BYTES)
    size = len(neighbours[name].data)
    needed = int(offset) + int(length)
    if size < needed:
        found, expected = f"{size} bytes: it is cut short", f"at least {needed} bytes"
        raise bad_input(file, "size", found=found, expected=expected, fix="copy the file again")
    return neighbours[name].data[int(offset) : needed if int(length) else None]
