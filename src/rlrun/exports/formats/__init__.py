"""One reader per producer. Each translates its files into native settings, and nothing else."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlrun.errors import bad_input
from rlrun.exports.checkpoints import exported_networks, is_checkpoint
from rlrun.exports.formats import (
    falcon,
    holosoma,
    io_descriptors,
    metadata,
    native,
    presets,
    sonic,
    twist2,
    unitree,
    wbc,
)
from rlrun.exports.raw import RawSettings
from rlrun.files import File, folders_of, read_yaml
from rlrun.onnx_file import read_onnx
from rlrun.policy.network import open_session, port_shapes, widths

# Each has the functions `recognises`, `read`, and `description_of` a network.
_FAMILIES: tuple[Any, ...] = (wbc, sonic, io_descriptors, falcon, twist2)
_SEARCH_DEPTH = 8
_SEARCH_FOLDERS = 2000
_CONSTANTS_IN_CODE = (
    "write a config.yaml beside the network (docs/config.md); rlrun's examples/ folder has ready "
    "ones for unitree_rl_gym, MuJoCo Playground and ASAP"
)


def read_export(path: Path) -> RawSettings:
    """`path` is a description, a network, or a folder that holds exactly one export."""
    if path.is_dir():
        path = _main_file(path) or _only_export_under(path)
    if path.suffix in (".yaml", ".yml"):
        alias = path.is_symlink() and path.name not in ("config.yaml", "deploy.yaml")
        return _read_description(path.resolve() if alias else path)
    found, fix = "no such file or folder", "check the path"
    if path.exists():
        if raw := _read_beside(path):
            return raw
        if is_checkpoint(path):
            return _read_checkpoint(path)
        found, fix = "a file that says nothing of how to run it", _CONSTANTS_IN_CODE
        network = read_onnx(path) if path.suffix == ".onnx" else None
        if network:
            if raw := read_metadata(network):
                return raw
            shapes = port_shapes(network).items()
            sizes = ", ".join(f"{name} {math.prod(shape)}" for name, shape in shapes)
            found = f"a network ({sizes}) that says nothing of how to run it"
        if path.parent.name == "exported":
            fix = f"copy the run's params/deploy.yaml beside exported/, or {fix}"
        if raw := presets.offer(path, widths(network) if network else None, found, fix):
            return raw
    expected = "an export's folder, YAML or ONNX file"
    raise bad_input(path, "export", found=found, expected=expected, fix=fix)


def read_metadata(file: File) -> RawSettings | None:
    """What an ONNX file says of how to run it, if anything."""
    recorded = open_session(file).get_modelmeta().custom_metadata_map
    if "dof_names" in recorded:
        raw = holosoma.read(file, recorded)
    elif recorded.keys() & {"joint_names", "observation_names"}:
        raw = metadata.read(file.path, recorded)
    else:
        return None
    raw.files[raw.locate("model_name")] = file
    return raw


def _read_description(path: Path, network: Path | None = None) -> RawSettings:
    document = read_yaml(path)
    for family in (*_FAMILIES, unitree):
        if family.recognises(path, document):
            return family.read(path, document, network)
    if native.recognises(document):
        return native.read(path, document)
    found = f"the keys {', '.join(map(str, list(document)[:5]))}"
    expected = "an rl_sar or rlrun config.yaml, or Unitree's deploy.yaml"
    fix = (
        "pass the folder of one policy"
        if "FSM" in document or path.stem == "base"
        else _CONSTANTS_IN_CODE
    )
    raise bad_input(path, "top level", found=found, expected=expected, fix=fix)


def _read_checkpoint(path: Path) -> RawSettings:
    """The settings of the run's export, with these weights in place of its own."""
    run = path.parent
    main = _main_file(run) or _main_file(run / "exported")
    described = (read_metadata(read_onnx(network)) for network in exported_networks(run))
    raw = _read_description(main) if main else next(filter(None, described), None)
    if raw is None:
        found = "a checkpoint, which says nothing of how to run it"
        expected = "params/deploy.yaml, a config.yaml, or an ONNX file with metadata, in its folder"
        fix = f"export the run once with its trainer, or {_CONSTANTS_IN_CODE}"
        raise bad_input(path, "export", found=found, expected=expected, fix=fix)
    raw.put("model_name", str(path.absolute()), path)
    return raw


def _read_beside(network: Path) -> RawSettings | None:
    """The YAML that belongs to a network, if it has one."""
    for folder, name in zip(
        folders_of(network), (network.name, network.resolve().name), strict=False
    ):
        main = _main_file(folder)
        if main and main.name == "deploy.yaml" and network.suffix in (".onnx", ".pt"):
            return _read_description(main, folder / name)
        if main and native.names_model(read_yaml(main), name):
            return _read_description(main)
    if network.suffix not in (".onnx", ".pt") or is_checkpoint(network):
        return None
    for family in _FAMILIES:
        if description := family.description_of(network):
            # Metadata is nearer to the weights than any of these, but wbc-mjlab's has no gains.
            has_metadata = network.suffix == ".onnx" and read_metadata(read_onnx(network))
            if has_metadata and family is not wbc:
                return None
            return family.read(description, read_yaml(description), network)
    return None


def _main_file(folder: Path) -> Path | None:
    deploys = [folder / "params/deploy.yaml", folder / "deploy.yaml"]
    for named in folders_of(folder / "deploy.yaml"):
        if named.name == "exported":
            deploys.append(named.parent / "params/deploy.yaml")
    if deploy := next(filter(Path.is_file, deploys), None):
        return deploy
    if (folder / sonic.CONFIG).is_file():
        return folder / sonic.CONFIG
    # The robot's list of states, or a trainer's log of its run, may have this name too.
    config = folder / "config.yaml"
    return config if config.is_file() and native.recognises(read_yaml(config)) else None


_EXPORT_OR_CLIPS = "pass the folder that training exported; for a folder of clips, add --tracker"


def _only_export_under(folder: Path) -> Path:
    versions = sorted(folder.glob("*/exported"))
    if versions and (newest := _main_file(versions[-1].parent)):  # as Unitree's runner chooses
        return newest
    found = list(_exports_under(folder))
    found = [path for path in found if not _is_second_network(path)]
    if len(found) == 1:
        return found[0]
    listing = f"{len(found)} exports:" + "".join(f"\n{'':14}{path}" for path in found[:10])
    what = listing if found else "no config.yaml, deploy.yaml or network"
    fix = "pass the one that you mean" if found else _EXPORT_OR_CLIPS
    raise bad_input(folder, "export", found=what, expected="one export", fix=fix)


def _is_second_network(path: Path) -> bool:
    """Whether it only goes with another in its folder."""
    return any(
        mark in path.name and path.with_name(path.name.replace(mark, other)).is_file()
        for mark, other in (("Balance", "Walk"), ("encoder", "decoder"))
    )


def _exports_under(top: Path) -> Iterator[Path]:
    folders = [(top, 0)]
    for visited, (folder, depth) in enumerate(folders):
        if visited > _SEARCH_FOLDERS:
            raise bad_input(
                top, "export", found="a very large folder", expected="one export", fix="pass that"
            )
        if depth and (main := _main_file(folder)):
            yield main
            continue
        for child in sorted(folder.iterdir()):
            if child.is_dir() and depth < _SEARCH_DEPTH and not child.name.startswith("."):
                folders.append((child, depth + 1))
            elif child.suffix == ".onnx" or (
                child.suffix == ".pt" and not any(folder.glob("*.onnx"))
            ):
                yield child
