"""An ONNX network, run on one thread over buffers that are bound once."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from rlrun.errors import bad_input
from rlrun.files import MEGABYTE, check_file
from rlrun.policy.draft import Draft
from rlrun.policy.settings import Settings
from rlrun.robots.state import Array

MAX_NETWORK_BYTES = 512 * MEGABYTE
TIME_STEP = "time_step"  # the input by which tracking exports look up their own motion
_DTYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(int32)": np.int32}


@dataclass(frozen=True)
class Wiring:
    """What each of a network's inputs and outputs is for."""

    path: Path
    inputs: dict[str, int]  # those that take observations, with their widths
    action_output: str
    actions: int
    recurrent: dict[str, str]  # input: the output that feeds it on the next step


def open_session(path: Path) -> onnxruntime.InferenceSession:
    check_file(path, MAX_NETWORK_BYTES)
    return _session(path, tuple(file.stat().st_mtime_ns for file in path.parent.glob("*.onnx*")))


@lru_cache(maxsize=16)  # policies made from one file share its weights
def _session(path: Path, _modified: tuple[int, ...]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures are reported below
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        from rlrun.policy.graph import external_files

        external_files(path)  # names a cut file or missing weights better
        fix = "export it again, or upgrade onnxruntime"
        raise bad_input(path, "network", found=str(error), expected="ONNX", fix=fix) from None


def _shape(port: Any) -> list[int]:
    return [size if isinstance(size, int) else 1 for size in port.shape]  # a batch of one


def wire(draft: Draft, settings: Settings, path: Path) -> Wiring:
    session = open_session(path)
    inputs = {port.name: port for port in session.get_inputs()}
    outputs = {port.name: port for port in session.get_outputs()}
    # h_in is fed by h_out, memory by next_memory, and so on.
    recurrent = {
        name: twin
        for name, port in inputs.items()
        for twin in (name.replace("in", "out"), f"{name}_out", f"next_{name}", f"new_{name}")
        if twin in outputs and _shape(outputs[twin]) == _shape(port)
    } | settings.recurrent_state
    for name, twin in recurrent.items():
        if (
            name not in inputs
            or twin not in outputs
            or _shape(inputs[name]) != _shape(outputs[twin])
        ):
            expected = f"one of {list(inputs)} and one of {list(outputs)} of the same shape"
            raise draft.error(
                "recurrent_state", found=f"{name}: {twin}", expected=expected, fix="correct it"
            )
    free = [name for name in outputs if name not in recurrent.values()]
    action = settings.action_output or next((n for n in free if "action" in n), "".join(free[:1]))
    if action not in outputs:
        expected = f"one of {list(outputs)}"
        raise draft.error("action_output", found=repr(action), expected=expected, fix="name one")
    for port in (*inputs.values(), outputs[action]):
        if port.type != "tensor(float)" and not (port.name == TIME_STEP and port.type in _DTYPES):
            raise bad_input(
                path, port.name, found=port.type, expected="float32", fix="export it so"
            )
    observed = {
        name: math.prod(_shape(port))
        for name, port in inputs.items()
        if name not in recurrent and name != TIME_STEP
    }
    return Wiring(path, observed, action, math.prod(_shape(outputs[action])), recurrent)


class Network:
    """Write `observation` (all inputs, end to end), call `run`, read `action`."""

    def __init__(self, wiring: Wiring) -> None:
        self._session = open_session(wiring.path)
        self._binding = self._session.io_binding()
        self.observation = np.zeros(sum(wiring.inputs.values()), np.float32)
        self.action = np.zeros(wiring.actions, np.float32)
        self.time_step: Array | None = None
        self._memory: list[tuple[Array, Array]] = []

        parts = np.split(self.observation, np.cumsum(list(wiring.inputs.values()))[:-1])
        buffers = dict(zip(wiring.inputs, parts, strict=False))
        results = {wiring.action_output: self.action}
        for port in self._session.get_inputs():
            if port.name == TIME_STEP:
                self.time_step = buffers[port.name] = np.zeros(1, _DTYPES[port.type])
            elif port.name in wiring.recurrent:
                before, after = np.zeros((2, math.prod(_shape(port))), np.float32)
                buffers[port.name], results[wiring.recurrent[port.name]] = before, after
                self._memory.append((before, after))
            _bind(self._binding.bind_input, port, buffers[port.name])
        for port in self._session.get_outputs():
            if port.name in results:
                _bind(self._binding.bind_output, port, results[port.name])

    def reset(self) -> None:
        for before, _ in self._memory:
            before.fill(0)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)
        for before, after in self._memory:
            before[...] = after


def _bind(bind: Any, port: Any, buffer: Array) -> None:
    bind(port.name, "cpu", 0, buffer.dtype.type, _shape(port), buffer.ctypes.data)
