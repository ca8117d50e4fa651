"""The layers of an ONNX policy as arrays, and the same file with other arrays in their place."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from rlrun.errors import InputError, bad_input
from rlrun.exports.actor_graph import ACTIVATIONS
from rlrun.policy.network import NetworkPorts
from rlrun.robots.state import Array

Layer = tuple[Array, Array]  # a weight as [output, input], and a bias
_ELEMENTWISE = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


@dataclass(frozen=True, eq=False)
class Mlp:
    """action = layers(observation * scale + shift) + feed_forward(observation)."""

    layers: list[Layer]
    activation: str  # by rsl_rl's name
    scale: Array
    shift: Array
    feed_forward: Layer | None  # it is never trained
    _model: Any
    _nodes: list[Any]  # of the layers

    def with_layers(self, layers: list[Layer]) -> bytes:
        """The ONNX file with these weights. All else in it, such as a motion, stays."""
        stored = {tensor.name: tensor for tensor in self._model.graph.initializer}
        for node, (weight, bias) in zip(self._nodes, layers, strict=True):
            arrays = weight if _attributes(node).get("transB") else weight.T, bias
            for name, array in zip(node.input[1:], arrays, strict=True):
                shaped = array.astype(np.float32).reshape(stored[name].dims)
                stored[name].CopyFrom(numpy_helper.from_array(shaped, name))
        return bytes(self._model.SerializeToString())


def read_mlp(network: NetworkPorts) -> Mlp:
    """Raises InputError for a network that is anything else."""
    model = onnx.load_from_string(network.file.data)
    graph = _Graph(model, network)
    if network.recurrent or len(network.inputs) > 1:
        raise graph.error("a memory" if network.recurrent else "several inputs")
    node = graph.maker(network.action_output)
    feed_forward = None
    if node.op_type == "Add":
        node, direct = sorted(map(graph.maker, node.input), key=graph.reads_observation)
        if not graph.reads_observation(direct):
            raise graph.error("two branches")
        feed_forward = graph.layer(direct)
    names = {operator: name for name, operator in ACTIVATIONS.items()}
    nodes = [node]
    activations = set()
    while (before := graph.makers.get(node.input[0])) and before.op_type in names:
        usual = {"Elu": 1.0, "Celu": 1.0, "LeakyRelu": 0.01}.get(before.op_type)
        if usual and not np.isclose(_attributes(before).get("alpha", usual), usual):
            raise graph.error(f"{before.op_type} with an unusual alpha")
        activations.add(names[before.op_type])
        nodes.insert(0, node := graph.maker(before.input[0]))
    layers = list(map(graph.layer, nodes))
    if len(activations) != 1:
        raise graph.error(f"{len(activations)} kinds of activation")
    shift, one, two = (graph.value(node.input[0], np.full(network.width, x)) for x in (0, 1, 2))
    if shift.shape != (network.width,) or not np.allclose(two - one, one - shift):
        raise graph.error("more than a normalizer before its first layer")
    return Mlp(layers, activations.pop(), one - shift, shift, feed_forward, model, nodes)


class _Graph:
    def __init__(self, model: Any, network: NetworkPorts) -> None:
        self._network = network
        self._stored = {tensor.name: tensor for tensor in model.graph.initializer}
        self.makers = {output: node for node in model.graph.node for output in node.output}

    def error(self, found: str) -> InputError:
        return bad_input(
            self._network.file.path,
            "--from",
            found=f"a network with {found}",
            expected="a plain MLP, with or without a normalizer",
            fix="continue it where it was trained, or train a new skill from its clip",
        )

    def maker(self, name: str) -> Any:
        if name not in self.makers:
            raise self.error(f"a constant ({name}) where a layer should be")
        node = self.makers[name]
        return self.maker(node.input[0]) if node.op_type == "Identity" else node

    def reads_observation(self, node: Any) -> bool:
        return bool(node.input) and node.input[0] in self._network.inputs

    def layer(self, node: Any) -> Layer:
        options = _attributes(node)
        plain = [options.get(key, usual) == usual for key, usual in _PLAIN_GEMM.items()]
        operands: list[Any] = [self._stored.get(name) for name in node.input[1:]]
        if node.op_type != "Gemm" or not all(plain) or len(operands) != 2 or None in operands:
            raise self.error(f"the operator {node.op_type}")
        weight, bias = (numpy_helper.to_array(tensor).astype(float) for tensor in operands)
        return weight if options.get("transB") else weight.T, bias.ravel()

    def value(self, name: str, observation: Array) -> Array:
        if name in self._network.inputs:
            return observation
        if name in self._stored:
            return np.squeeze(numpy_helper.to_array(self._stored[name])).astype(float)
        node = self.makers[name]
        if node.op_type == "Constant" and "value" in _attributes(node):
            return np.squeeze(numpy_helper.to_array(_attributes(node)["value"])).astype(float)
        if node.op_type != "Identity" and node.op_type not in _ELEMENTWISE:
            raise self.error(f"the operator {node.op_type}")
        values = [self.value(operand, observation) for operand in node.input]
        return values[0] if node.op_type == "Identity" else _ELEMENTWISE[node.op_type](*values)


_PLAIN_GEMM = {"alpha": 1.0, "beta": 1.0, "transA": 0}


def _attributes(node: Any) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
