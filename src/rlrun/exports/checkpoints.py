"""rsl_rl's `model_N.pt` checkpoints: the actor's weights, and nothing else, as an ONNX network."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from rlrun.errors import bad_input
from rlrun.exports.actor_graph import ACTIVATIONS, actor_graph
from rlrun.exports.raw import RawSettings
from rlrun.files import File, read_yaml
from rlrun.onnx_file import MAX_NETWORK_BYTES, read_graph, read_onnx
from rlrun.pickles import load_torch
from rlrun.robots.state import Array

_NAME = re.compile(r"model_(\d+)\.pt")
# Where each version of rsl_rl keeps the policy. A distilled one is the student.
_SECTIONS = ("student_state_dict", "actor_state_dict", "model_state_dict")
_PREFIXES = {
    "layers": r"(actor|student|mlp)\.(?=\d+\.(weight|bias)$)",
    "normalizer": r"(actor_|student_)?obs_normalizer\.(?=_mean$|_std$)",
    "memory": r"(memory_a|memory_s|rnn)\.rnn\.",
}
_NOT_THE_POLICY = re.compile(
    r"(critic|teacher|memory_[ct]\.).*|.*obs_normalizer\..*|(distribution\.)?(log_)?std(_param)?"
)
_MEAN_FIRST = "HeteroscedasticGaussianDistribution"  # its outputs are the means, then the spreads


def is_checkpoint(path: Path) -> bool:
    """By its name, as rsl_rl gives it."""
    return bool(_NAME.fullmatch(path.name))


def checkpoints_in(folder: Path) -> list[Path]:
    """Those of a training run, oldest first."""
    paths = filter(is_checkpoint, folder.glob("model_*.pt")) if folder.is_dir() else ()
    return sorted(paths, key=lambda path: int(path.stem.removeprefix("model_")))


def checkpoint_network(raw: RawSettings, file: File) -> File:
    """What the weights do not say comes from the run's other files, and is never guessed."""
    agent = _agent(file.path.parent)
    activation = raw.values.get("activation") or agent.get("activation")
    activation = str(activation or _exported_activation(file.path.parent)).lower()
    if activation not in ACTIVATIONS:
        found = "none in params/agent.yaml" if activation == "none" else repr(activation)
        expected = f"the one used in training, of {', '.join(ACTIVATIONS)}"
        fix = "copy the run's params/ beside it, or pass --set activation=NAME"
        raise bad_input(file.path, "activation", found=found, expected=expected, fix=fix)
    distribution = agent.get("distribution_cfg")
    kind = str(distribution.get("class_name")) if isinstance(distribution, dict) else ""
    kind = re.split("[.:]", kind)[-1]
    if kind not in ("", "GaussianDistribution", _MEAN_FIRST):
        fix = "export it as ONNX with its trainer"
        raise bad_input(file.path, "distribution", found=kind, expected="a Gaussian", fix=fix)
    halved = bool(agent.get("state_dependent_std")) or kind == _MEAN_FIRST
    return _convert(file, activation, halved)


def _agent(run: Path) -> dict[str, Any]:
    """The policy's section of params/agent.yaml."""
    path = run / "params/agent.yaml"
    agent = read_yaml(path) if path.is_file() else {}
    sections = (agent.get(key) for key in ("student", "actor", "policy"))
    return next((each for each in sections if isinstance(each, dict) and "activation" in each), {})


def exported_networks(run: Path) -> list[Path]:
    """The ONNX files that were exported from a run."""
    return sorted([*run.glob("*.onnx"), *run.glob("exported/*.onnx")])


def _exported_activation(run: Path) -> str | None:
    for path in exported_networks(run)[:1]:
        used = {node.op_type for node in read_graph(read_onnx(path)).graph.node}
        names = [name for name, operator in ACTIVATIONS.items() if operator in used]
        if len(names) == 1 and "Mul" not in used:  # which would be part of the activation
            return names[0]
    return None


@lru_cache(maxsize=2)  # a diagnosis builds many variants of one export
def _convert(file: File, activation: str, halved: bool) -> File:
    try:
        return File(file.path, actor_graph(**_weights(file), activation=activation, halved=halved))
    except Exception as error:  # a damaged zip or pickle can raise anything
        raise bad_input(
            file.path,
            "contents",
            found=(str(error) or type(error).__name__)[:200],
            expected="a whole rsl_rl checkpoint of an MLP, with or without an LSTM or a GRU",
            fix="copy it again if it was cut short, or export it as ONNX with its trainer",
        ) from None


def _weights(file: File) -> dict[str, dict[str, Array]]:
    saved, tensor = load_torch(file, MAX_NETWORK_BYTES)
    section = next((saved[key] for key in _SECTIONS if key in saved), None)
    if section is None:
        raise ValueError(f"no policy, but the keys {', '.join(map(str, saved))}")
    older = {f"obs_normalizer.{k}": v for k, v in saved.get("obs_norm_state_dict", {}).items()}
    parts: dict[str, dict[str, Array]] = {part: {} for part in _PREFIXES}
    for name, value in {**section, **older}.items():
        for part, prefix in _PREFIXES.items():
            if match := re.match(prefix, name):
                parts[part][name[match.end() :]] = tensor(value)
                break
        else:
            if not _NOT_THE_POLICY.fullmatch(name):
                raise ValueError(f"weights named {name}, of a network that rlrun does not know")
    return parts
