"""An ONNX network, run on one thread over buffers that are bound once."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import InputError, bad_input
from rlrun.files import File
from rlrun.onnx_file import read_graph
from rlrun.robots.state import Array

# onnxruntime starts a telemetry thread, and writes files, unless this is set at its import.
_quiet = {} if "ORT_DISABLE_TELEMETRY" in os.environ else {"ORT_DISABLE_TELEMETRY": "1"}
os.environ.update(_quiet)
import onnxruntime  # noqa: E402

for _name in _quiet:
    del os.environ[_name]

TIME_STEP = "time_step"  # the input by which tracking exports look up their own motion
FLOAT = "tensor(float)"
_DTYPES = {FLOAT: np.float32, "tensor(int64)": np.int64, "tensor(int32)": np.int32}


@dataclass(frozen=True)
class NetworkPorts:
    """What each of a network's inputs and outputs is for."""

    file: File
    inputs: dict[str, int]  # those that take observations, with their widths
    action_output: str
    actions: int
    recurrent: dict[str, str]  # input: the output that feeds it on the next step

    @property
    def width(self) -> int:
        """Of all its inputs that take observations."""
        return sum(self.inputs.values())


@lru_cache(maxsize=16)  # policies made from one file share its weights
def open_session(file: File) -> onnxruntime.InferenceSession:
    """Raises InputError if onnxruntime cannot load the model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures are reported below
    try:
        return onnxruntime.InferenceSession(file.data, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        read_graph(file)  # names a cut file better
        fix = "export it again, or upgrade onnxruntime"
        raise bad_input(file.path, "network", found=str(error), expected="ONNX", fix=fix) from None


@lru_cache(maxsize=16)
def port_shapes(file: File) -> dict[str, tuple[int, ...]]:
    """Of each input and output, for a batch of one. Outputs' declared shapes may be symbolic."""
    path = file.path
    session = open_session(file)
    ports = session.get_inputs()
    for port in ports:
        if port.type != FLOAT and not (port.name == TIME_STEP and port.type in _DTYPES):
            raise not_float(path, port)
    shapes = {p.name: tuple(n if isinstance(n, int) else 1 for n in p.shape) for p in ports}
    try:
        results = session.run(
            None, {p.name: np.zeros(shapes[p.name], _DTYPES[p.type]) for p in ports}
        )
    except Exception as error:
        expected = f"one that runs on inputs of the shapes {shapes}"
        fix = "export it with every size fixed, or only the batch's left open"
        raise bad_input(path, "network", found=str(error), expected=expected, fix=fix) from None
    return shapes | {
        p.name: np.shape(r) for p, r in zip(session.get_outputs(), results, strict=True)
    }


def widths(file: File) -> tuple[int, int]:
    """Of the network's first input and first output."""
    session = open_session(file)
    shapes = port_shapes(file)
    inputs, outputs = (
        [math.prod(shapes[p.name]) for p in ports]
        for ports in (session.get_inputs(), session.get_outputs())
    )
    return sum(inputs[:1]), outputs[0]


def not_float(path: Path, port: Any) -> InputError:
    """The error for an input or output of another type."""
    return bad_input(path, port.name, found=port.type, expected="float32", fix="export it so")


class Network:
    """Write `observation` (all inputs, end to end), call `run`, and read `action`."""

    def __init__(
        self, ports: NetworkPorts, observation: Array, action: Array | None = None
    ) -> None:
        """`action` is where the output is to go, if that array exists already. Both are float32."""
        self._session = open_session(ports.file)
        self._shapes = port_shapes(ports.file)
        self.action = np.zeros(ports.actions, np.float32) if action is None else action
        parts = np.split(observation, np.cumsum(list(ports.inputs.values()))[:-1])
        inputs = dict(zip(ports.inputs, parts, strict=False))
        outputs = {ports.action_output: self.action}
        self._memory: list[tuple[Array, Array]] = []
        for name, twin in ports.recurrent.items():
            inputs[name], outputs[twin] = np.zeros((2, math.prod(self._shapes[name])), np.float32)
            self._memory.append((inputs[name], outputs[twin]))
        self._time_step: Array | None = None
        for port in self._session.get_inputs():
            if port.name == TIME_STEP:
                size = math.prod(self._shapes[TIME_STEP])
                inputs[TIME_STEP] = self._time_step = np.zeros(size, _DTYPES[port.type])
        self._binding = self._bind(inputs, outputs)
        self._spare_outputs = {name: array.copy() for name, array in outputs.items()}
        self._spare_binding = self._bind(inputs, self._spare_outputs)

    def _bind(self, inputs: dict[str, Array], outputs: dict[str, Array]) -> Any:
        """The binding holds bare pointers, so the arrays must be kept alive."""
        binding = self._session.io_binding()
        for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
            for name, array in arrays.items():
                bind(name, "cpu", 0, array.dtype.type, list(self._shapes[name]), array.ctypes.data)
        return binding

    def reset(self) -> None:
        """Clear the recurrent state."""
        for before, _ in self._memory:
            before.fill(0)

    def run(self, time_step: int) -> None:
        """One inference. `time_step` goes to a network that has an input for it."""
        if self._time_step is not None:
            self._time_step[0] = time_step
        self._session.run_with_iobinding(self._binding)
        for before, after in self._memory:
            before[...] = after

    def prefetch(self) -> None:
        """One inference whose outputs are thrown away."""
        self._session.run_with_iobinding(self._spare_binding)
