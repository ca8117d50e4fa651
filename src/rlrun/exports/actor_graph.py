"""An actor's weights as ONNX: a normalizer, any recurrent layers, and an MLP."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlrun.robots.state import Array

# By rsl_rl's name. ONNX and torch give each the same constants.
ACTIVATIONS = {
    "elu": "Elu",
    "selu": "Selu",
    "relu": "Relu",
    "crelu": "Celu",
    "lrelu": "LeakyRelu",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
    "gelu": "Gelu",
    "mish": "Mish",
}
NORMALIZER_EPSILON = 0.01  # added to the standard deviation
_OPSET = 20
_IR_VERSION = 9
# By the number of gates: the operator, where it finds each of torch's gates, and its states.
_CELLS = {4: ("LSTM", [0, 3, 1, 2], "hc"), 3: ("GRU", [1, 0, 2], "h")}


def actor_graph(
    layers: Mapping[str, Array],
    normalizer: Mapping[str, Array],
    memory: Mapping[str, Array],
    activation: str,
    halved: bool = False,
) -> bytes:
    """The weights are named as in torch. With `halved`, the first half of the output is used."""
    places = sorted({int(name.partition(".")[0]) for name in layers})
    if not places:
        raise ValueError("no layers of an actor")
    graph = _Builder()
    width = memory.get("weight_ih_l0", layers[f"{places[0]}.weight"]).shape[1]
    value = graph.port(graph.inputs, "obs", [1, width])
    if normalizer:
        value = graph.node("Sub", value, normalizer["_mean"])
        value = graph.node("Div", value, normalizer["_std"] + NORMALIZER_EPSILON)
    for layer in range(len(memory) // 4):
        value = _recurrent(graph, value, memory, layer)
    for place in places:
        weight, bias = layers[f"{place}.weight"], layers[f"{place}.bias"]
        if place == places[-1] and halved:
            weight, bias = weight[: len(bias) // 2], bias[: len(bias) // 2]
        value = graph.node("Gemm", value, weight, bias, transB=1)
        if place != places[-1]:
            value = graph.node(ACTIVATIONS[activation], value)
    graph.node("Identity", value, outputs=[graph.port(graph.outputs, "actions", [1, len(bias)])])
    return graph.model()


def _recurrent(graph: _Builder, value: str, memory: Mapping[str, Array], layer: int) -> str:
    size = memory[f"weight_hh_l{layer}"].shape[1]
    operator, order, states = _CELLS[len(memory[f"bias_ih_l{layer}"]) // size]

    def gates(name: str) -> Array:
        parts = np.split(memory[f"{name}_l{layer}"], len(order))
        return np.concatenate([parts[gate] for gate in order])[None]

    before, after = (
        [graph.port(ports, f"{state}{layer}_{end}", [1, 1, size]) for state in states]
        for ports, end in ((graph.inputs, "in"), (graph.outputs, "out"))
    )
    biases = np.hstack([gates("bias_ih"), gates("bias_hh")])
    first_axis = np.array([0])
    operands = graph.node("Unsqueeze", value, first_axis), gates("weight_ih"), gates("weight_hh")
    options = {"linear_before_reset": 1} if operator == "GRU" else {}
    graph.node(
        operator, *operands, biases, "", *before, outputs=["", *after], hidden_size=size, **options
    )
    return graph.node("Squeeze", after[0], first_axis)


class _Builder:
    def __init__(self) -> None:
        import onnx  # which is slow, and needed for nothing else

        self._onnx = onnx
        self._nodes: list[Any] = []
        self._weights: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def port(self, ports: list[Any], name: str, shape: list[int]) -> str:
        onnx = self._onnx
        ports.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def node(
        self,
        operator: str,
        *operands: str | Array,
        outputs: list[str] | None = None,
        **options: Any,
    ) -> str:
        names = [each if isinstance(each, str) else self._stored(each) for each in operands]
        outputs = outputs or [f"value{len(self._nodes)}"]
        self._nodes.append(self._onnx.helper.make_node(operator, names, outputs, **options))
        return outputs[0]

    def _stored(self, array: Array) -> str:
        name = f"weight{len(self._weights)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._weights.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def model(self) -> bytes:
        helper = self._onnx.helper
        graph = helper.make_graph(self._nodes, "actor", self.inputs, self.outputs, self._weights)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())
