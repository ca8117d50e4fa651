"""Configs that ship with rlrun, for families whose constants are in their producers' code."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from rlrun.errors import bad_input
from rlrun.exports.formats import isaac, native
from rlrun.exports.raw import RawSettings
from rlrun.files import read_yaml

FOLDER = Path(__file__).parents[1] / "presets"


def read(name: str, network: Path) -> RawSettings:
    """The preset's settings, with this network in place of its usual one."""
    path = FOLDER / f"{name}.yaml"
    shipped = native.read(path, read_yaml(path))
    raw = RawSettings(isaac.export_name(network), name, network, shipped.values, shipped.sources)
    raw.put("model_name", network.name, network)
    if "standing_model" in raw.values:  # either of the pair may have been named
        raw.put("model_name", network.name.replace("Balance", "Walk"), network)
        raw.put("standing_model", standing_twin(network).name, network)
        if "Walk" not in raw.values["model_name"]:
            expected = "the Balance network that goes with this Walk one"
            raw.unresolved["standing_model"] = raw.missing("standing_model", expected, "FILE")
    return raw


def standing_twin(network: Path) -> Path:
    """Where NVIDIA's decoupled controller keeps the network that stands."""
    return network.with_name(network.name.replace("Walk", "Balance"))


def offer(
    network: Path, widths: tuple[int, int] | None, found: str, fix: str
) -> RawSettings | None:
    """A preset that fits a bare network, which loads only once the user has chosen it.

    `widths` are its input's and output's, or None for TorchScript, which does not state them.
    `found` and `fix` are what would be said of the network without a preset.
    """
    for name, usual, own in _shipped():
        if own == widths or (widths is None and network.suffix == usual.suffix != ".onnx"):
            raw = read(name, network)
            fix = (
                f"if it is {name}'s ({own[0]} inputs, {own[1]} actions), pass --set preset={name}, "
                f"which takes the settings in {FOLDER / name}.yaml. Otherwise {fix}"
            )
            expected = "a description, since equal widths do not prove equal settings"
            question = bad_input(network, "export", found=found, expected=expected, fix=fix)
            raw.unresolved = {"preset": question} | raw.unresolved
            raw.preset = name
            return raw
    return None


def _shipped() -> Iterator[tuple[str, Path, tuple[int, int]]]:
    """Each preset's name, its usual network, and the widths of that."""
    for path in sorted(FOLDER.glob("*.yaml")):
        (values,) = read_yaml(path).values()
        actions = len(values.get("action_joints", values["default_dof_pos"]))
        yield path.stem, Path(values["model_name"]), (values["num_observations"], actions)
