"""An ONNX network, run on one thread over buffers that are bound once."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from rlrun.errors import InputError, bad_input
from rlrun.files import check_file, stamp
from rlrun.policy.draft import Draft
from rlrun.policy.graph import MAX_NETWORK_BYTES, external_files
from rlrun.policy.settings import Settings
from rlrun.robots.state import Array

TIME_STEP = "time_step"  # the input by which tracking exports look up their own motion
_FLOAT = "tensor(float)"
_DTYPES = {_FLOAT: np.float32, "tensor(int64)": np.int64, "tensor(int32)": np.int32}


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
    return _session(path, tuple(map(stamp, (path, *path.parent.glob("*.data")))))


@lru_cache(maxsize=16)  # policies made from one file share its weights
def _session(path: Path, _stamps: object) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures are reported below
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        external_files(path)  # names a cut file or missing weights better
        fix = "export it again, or upgrade onnxruntime"
        raise bad_input(path, "network", found=str(error), expected="ONNX", fix=fix) from None


@lru_cache(maxsize=16)
def _shapes(path: Path, session: onnxruntime.InferenceSession) -> dict[str, tuple[int, ...]]:
    """Of each input and output, for a batch of one. Outputs' declared shapes may be symbolic."""
    ports = session.get_inputs()
    for port in ports:
        if port.type != _FLOAT and not (port.name == TIME_STEP and port.type in _DTYPES):
            raise _not_float(path, port)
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


def _not_float(path: Path, port: Any) -> InputError:
    return bad_input(path, port.name, found=port.type, expected="float32", fix="export it so")


def wire(draft: Draft, settings: Settings, path: Path) -> Wiring:
    session = open_session(path)
    shapes = _shapes(path, session)
    inputs = [port.name for port in session.get_inputs()]
    outputs = {port.name: port for port in session.get_outputs()}
    # h_in is fed by h_out, memory by next_memory, and so on.
    recurrent = {
        name: twin
        for name in inputs
        for twin in ("out".join(name.rsplit("in", 1)), f"{name}_out", f"next_{name}", f"new_{name}")
        if twin in outputs and shapes[twin] == shapes[name]
    } | settings.recurrent_state
    for name, twin in recurrent.items():
        if name not in inputs or twin not in outputs or shapes[name] != shapes[twin]:
            expected = f"one of {inputs} and one of {list(outputs)} of the same shape"
            raise draft.error("recurrent_state", f"{name}: {twin}", expected)
    free = [name for name in outputs if name not in recurrent.values()]
    action = settings.action_output or next((n for n in free if "action" in n), "".join(free[:1]))
    if action not in free:
        raise draft.error("action_output", repr(action), f"one of {free}", "name one")
    for name in (action, *recurrent.values()):
        if outputs[name].type != _FLOAT:
            raise _not_float(path, outputs[name])
    observed = {n: math.prod(shapes[n]) for n in inputs if n not in (*recurrent, TIME_STEP)}
    return Wiring(path, observed, action, math.prod(shapes[action]), recurrent)


class Network:
    """Write `observation` (all inputs, end to end), call `run`, read `action`."""

    def __init__(self, wiring: Wiring) -> None:
        self._session = open_session(wiring.path)
        self._binding = self._session.io_binding()
        self.observation = np.zeros(sum(wiring.inputs.values()), np.float32)
        self.action = np.zeros(wiring.actions, np.float32)
        self.time_step: Array | None = None
        self._memory: list[tuple[Array, Array]] = []

        shapes = _shapes(wiring.path, self._session)
        parts = np.split(self.observation, np.cumsum(list(wiring.inputs.values()))[:-1])
        buffers = dict(zip(wiring.inputs, parts, strict=False))
        results = {wiring.action_output: self.action}
        for name, twin in wiring.recurrent.items():
            buffers[name], results[twin] = np.zeros((2, math.prod(shapes[name])), np.float32)
            self._memory.append((buffers[name], results[twin]))
        for port in self._session.get_inputs():
            if port.name == TIME_STEP:
                self.time_step = np.zeros(math.prod(shapes[TIME_STEP]), _DTYPES[port.type])
                buffers[TIME_STEP] = self.time_step
        for bind, arrays in (
            (self._binding.bind_input, buffers),
            (self._binding.bind_output, results),
        ):
            for name, array in arrays.items():
                bind(name, "cpu", 0, array.dtype.type, list(shapes[name]), array.ctypes.data)

    def reset(self) -> None:
        for before, _ in self._memory:
            before.fill(0)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)
        for before, after in self._memory:
            before[...] = after
