"""One reader per producer. Each translates its files into native settings, and nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rlrun.errors import InputError, bad_input
from rlrun.files import read_yaml
from rlrun.policy.draft import Draft
from rlrun.policy.formats import holosoma, metadata, native
from rlrun.policy.network import open_session

_SEARCH_DEPTH = 8
_SEARCH_FOLDERS = 2000
_CONSTANTS_IN_CODE = (
    "write a config.yaml beside the network (docs/config.md); rlrun's examples/ folder has ready "
    "ones for unitree_rl_gym, MuJoCo Playground and ASAP"
)


def read_export(path: Path) -> Draft:
    """`path` is a description, a network, or a folder that holds exactly one export."""
    if path.is_dir():
        path = _main_file(path) or _only_export_under(path)
    if path.suffix in (".yaml", ".yml"):
        return _read_description(path)
    if path.exists() and (description := _description_of(path)):
        return _read_description(description, path)
    if draft := _read_metadata(path) if path.suffix == ".onnx" else None:
        return draft
    found = (
        "a file that says nothing of how to run it" if path.exists() else "no such file or folder"
    )
    fix = _CONSTANTS_IN_CODE if path.exists() else "check the path"
    raise bad_input(
        path, "export", found=found, expected="an export's folder, YAML or ONNX file", fix=fix
    )


def _read_description(path: Path, network: Path | None = None) -> Draft:
    document = read_yaml(path)
    if document.keys() & {"joint_ids_map", "step_dt"}:
        from rlrun.policy.formats import unitree

        draft = unitree.read(path, document, network)
    elif native.recognises(document):
        draft = native.read(path, document)
    else:
        found = f"the keys {', '.join(map(str, list(document)[:5]))}"
        expected = "an rl_sar or rlrun config.yaml, or Unitree's deploy.yaml"
        raise bad_input(path, "top level", found=found, expected=expected, fix=_CONSTANTS_IN_CODE)
    network = path.parent / str(draft.values.get("model_name"))
    if network.suffix == ".onnx":
        with suppress(InputError):  # a bad network is reported once the settings have been checked
            draft.witness = _read_metadata(network)
    return draft


def _read_metadata(path: Path) -> Draft | None:
    recorded = open_session(path).get_modelmeta().custom_metadata_map
    if "dof_names" in recorded:
        return holosoma.read(path, recorded)
    if recorded.keys() & {"joint_names", "observation_names"}:
        return metadata.read(path, recorded)
    return None


def _description_of(network: Path) -> Path | None:
    folder = network.resolve().parent
    if folder.name == "exported" and (deploy := folder.parent / "params/deploy.yaml").is_file():
        return deploy
    config = folder / "config.yaml"
    return (
        config if config.is_file() and native.names_model(read_yaml(config), network.name) else None
    )


def _main_file(folder: Path) -> Path | None:
    beside = folder.resolve().parent if folder.resolve().name in ("exported", "params") else folder
    for deploy in (beside / "params/deploy.yaml", folder / "deploy.yaml"):
        if deploy.is_file():
            return deploy
    config = folder / "config.yaml"
    return config if config.is_file() and "FSM" not in read_yaml(config) else None


def _only_export_under(folder: Path) -> Path:
    versions = sorted(folder.glob("*/exported"))
    if versions and (newest := _main_file(versions[-1].parent)):  # as Unitree's runner chooses
        return newest
    found = list(_exports_under(folder))
    if len(found) != 1:
        listing = "".join(f"\n{'':14}{path}" for path in found[:10])
        raise bad_input(
            folder,
            "export",
            found=f"{len(found)} exports:{listing}"
            if found
            else "no config.yaml, deploy.yaml or network",
            expected="one export",
            fix="pass the one that you mean" if found else "pass the folder that training exported",
        )
    return found[0]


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
