"""The conversion of a checked TorchScript archive, run as a process of its own by `to_onnx`."""

from __future__ import annotations

import io
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

MAX_WIDTH = 8192
CHECK_STEPS = 100
TOLERANCE = 1e-4  # as a share of the largest action, or of 1


def convert(archive: bytes, inputs: int) -> bytes:
    """A TorchScript file's network as ONNX. `inputs` is the observation's width."""

    def load(shapes: bool = False) -> Any:  # anew for each use, because running it changes it
        return torch.jit.load(
            io.BytesIO(archive), map_location="cpu", _restore_shapes=shapes
        ).eval()

    with torch.no_grad():
        obs = torch.zeros(1, _width(load(shapes=True), inputs))
        network = load()
        state = _state(network, obs)
        example = (obs, *(torch.zeros_like(_tensors(network)[key]) for key in state))
        names = ["h", "c", *(f"state{n}" for n in range(2, len(state)))][: len(state)]
        converted = io.BytesIO()
        torch.onnx.export(
            _with_explicit_state(load(), state, example) if state else load(),
            example,
            converted,  # type: ignore[arg-type]
            input_names=["obs", *(f"{name}_in" for name in names)],
            output_names=["actions", *(f"{name}_out" for name in names)],
            opset_version=17,
            dynamo=False,  # the newer exporter does not take TorchScript
        )
        original = load()
        for key in state:
            _tensors(original)[key].zero_()
        _verify(original, converted.getvalue(), [value.numpy() for value in example])
    return converted.getvalue()


def _width(network: Any, inputs: int) -> int:
    """`inputs` if the network takes that many, or else the number that it does take."""
    arguments = [a.name for a in network.forward.schema.arguments[1:] if not a.has_default_value()]
    if len(arguments) > 1:
        raise ValueError(f"forward takes several inputs: {', '.join(arguments)}")
    # A network that slices its input runs on any wider one, so a traced width comes first.
    traced = list(network.graph.inputs())[1].type().sizes() or []
    errors = []
    for width in (*traced[-1:], inputs, *range(2, MAX_WIDTH)):
        try:
            actions = network(torch.zeros(1, width))
        except (RuntimeError, torch.jit.Error) as error:
            errors.append(_last_line(error))
            continue
        if not isinstance(actions, torch.Tensor):
            raise ValueError(f"forward returns a {type(actions).__name__}, not one tensor")
        return int(width)
    raise ValueError(f"it runs on no input of shape [1, n]: {errors[0]}")


def _tensors(network: Any) -> dict[tuple[str, str], torch.Tensor]:
    """Every tensor that forward may use, by module and attribute, whether a buffer or not."""
    names = dict.fromkeys(re.findall(r'etAttr\[name="([^"]+)"', str(network.inlined_graph)))
    return {
        (owner, name): value
        for owner, module in network.named_modules()
        for name in names
        if isinstance(value := getattr(module, name, None), torch.Tensor)
    }


def _state(network: Any, obs: torch.Tensor) -> list[tuple[str, str]]:
    """The tensors that running the network changes."""
    saved = {key: value.clone() for key, value in _tensors(network).items()}
    code = str(network.inlined_graph)
    for assigned in re.findall(r'SetAttr\[name="([^"]+)"', code):
        if assigned not in {name for _, name in saved}:
            raise ValueError(f"it keeps state in `{assigned}`, which is not a tensor")
    generator = torch.Generator().manual_seed(0)
    for _ in range(CHECK_STEPS):
        network(torch.randn(obs.shape, generator=generator))
    state = [key for key, value in _tensors(network).items() if not value.equal(saved[key])]
    # A recurrent layer starts from zero, whatever was saved. Of other state that is not known.
    recurrent = re.search("aten::(lstm|gru|rnn)", code)
    for key in state:
        if saved[key].any() and not recurrent:
            raise ValueError(f"it keeps state in `{key[1]}`, which does not start from zero")
    return state


def _with_explicit_state(
    network: Any, state: list[tuple[str, str]], example: tuple[torch.Tensor, ...]
) -> Any:
    """One step recorded operator by operator, with the state passed in and out.

    Exported as it is, the network would convert without an error and never update its state.
    """
    from torch._decomp import get_decompositions
    from torch.fx.experimental.proxy_tensor import make_fx

    modules = dict(network.named_modules())

    def step(obs: torch.Tensor, *values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        for (owner, name), value in zip(state, values, strict=True):
            setattr(modules[owner], name, value.clone())
        return network(obs), *(getattr(modules[owner], name) for owner, name in state)

    # The exporter loses writes through views, so they are first rewritten as plain arithmetic.
    aten = torch.ops.aten
    plain: dict[Any, Any] = {
        **get_decompositions([aten.native_batch_norm, aten.native_layer_norm]),
        aten.copy.default: lambda old, new, *_: (
            new if new.shape == old.shape else new.expand(old.shape)
        ).to(old.dtype),
        aten._to_copy.default: lambda value, dtype=None, **_: (
            value if dtype in (None, value.dtype) else NotImplemented
        ),
        aten.slice_scatter.default: _slice_scatter,
        aten.select_scatter.default: lambda old, new, dim, index: _slice_scatter(
            old, new.unsqueeze(dim), dim, index, index + 1 or None
        ),
    }
    # Both would fuse operators into ones that ONNX lacks.
    with torch.backends.mkldnn.flags(enabled=False), torch.jit.optimized_execution(False):
        return make_fx(torch.func.functionalize(step), plain)(*example)


def _slice_scatter(
    old: torch.Tensor, new: torch.Tensor, dim: int = 0, *bounds: int | None
) -> torch.Tensor:
    start, end = (*bounds, None, None)[:2]
    start, end, _ = slice(start, end).indices(old.shape[dim])
    parts = (old.narrow(dim, 0, start), new, old.narrow(dim, end, old.shape[dim] - end))
    return torch.cat([part for part in parts if part.numel()], dim)


def _verify(original: Any, converted: bytes, example: list[Any]) -> None:
    session = onnxruntime.InferenceSession(converted, providers=["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    random = np.random.default_rng(0)
    zeros, *state = example
    for step in range(CHECK_STEPS):
        obs = random.normal(0, (0.1, 0.3, 1, 3)[step % 4], zeros.shape).astype(np.float32)
        actions, *state = session.run(None, dict(zip(names, [obs, *state], strict=True)))
        expected = original(torch.from_numpy(obs)).numpy()
        error = np.abs(actions - expected).max()
        if not np.isfinite(expected).all():
            raise ValueError(f"the network itself returns NaN or infinity at step {step}")
        if not error <= TOLERANCE * max(1, np.abs(expected).max()):
            raise ValueError(f"the converted network is off by {error:.2g} at step {step}")


def _last_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_bytes(convert(sys.stdin.buffer.read(), int(sys.argv[1])))
    except Exception as error:  # torch has no common base class for its own
        sys.exit(_last_line(error))
