"""Which of a network's inputs and outputs is for what."""

from __future__ import annotations

import math

from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Settings
from rlrun.files import File
from rlrun.policy.network import (
    FLOAT,
    TIME_STEP,
    NetworkPorts,
    not_float,
    open_session,
    port_shapes,
)


def find_ports(raw: RawSettings, settings: Settings | None, file: File) -> NetworkPorts:
    """By any settings where they name one, and else by the usual names."""
    session = open_session(file)
    shapes = port_shapes(file)
    inputs = [port.name for port in session.get_inputs()]
    outputs = {port.name: port for port in session.get_outputs()}
    # h_in is fed by h_out, memory by next_memory, and so on.
    recurrent = {
        name: twin
        for name in inputs
        for twin in ("out".join(name.rsplit("in", 1)), f"{name}_out", f"next_{name}", f"new_{name}")
        if twin in outputs and shapes[twin] == shapes[name]
    } | (settings.recurrent_state if settings else {})
    for name, twin in recurrent.items():
        if name not in inputs or twin not in outputs or shapes[name] != shapes[twin]:
            expected = f"one of {inputs} and one of {list(outputs)} of the same shape"
            raise raw.error("recurrent_state", f"{name}: {twin}", expected)
    free = [name for name in outputs if name not in recurrent.values()]
    usual = next((name for name in free if "action" in name), "".join(free[:1]))
    action = (settings and settings.action_output) or usual
    if action not in free:
        raise raw.error("action_output", repr(action), f"one of {free}", "name one")
    for name in (action, *recurrent.values()):
        if outputs[name].type != FLOAT:
            raise not_float(file.path, outputs[name])
    observed = {n: math.prod(shapes[n]) for n in inputs if n not in (*recurrent, TIME_STEP)}
    return NetworkPorts(file, observed, action, math.prod(shapes[action]), recurrent)
