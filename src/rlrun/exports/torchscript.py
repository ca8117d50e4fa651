"""TorchScript networks, converted to ONNX once and then taken from the cache."""

from __future__ import annotations

import io
import re
import subprocess
import sys
import tempfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

from rlrun.errors import InputError, bad_input
from rlrun.files import File, cache_dir, open_zip
from rlrun.onnx_file import MAX_NETWORK_BYTES, read_onnx

CONVERTER_VERSION = 1
MAX_CONVERSION_SECONDS = 180

# TorchScript has no imports: it reaches only the operators and classes built into torch. These are
# the ways to those with effects, and to code that runs on loading. An operator can be spelled as a
# function, a method or a getattr, so any use of the word counts.
_EFFECTS = re.compile(
    rb"\b(save|from_file|_?[pP]rint|\w*PythonOp|fork|awaitable|rpc_\w+|__setstate__|classes)\b"
    rb"|\bops\b(?!\.(prim|aten)\.)[\w.]*"
    rb'|\bgetattr\b(?!\(\w+, "[\w/.:-]+"\))'
)


def to_onnx(file: File, inputs: int) -> File:
    """The network as `obs` -> `actions`, with its state as `h_in`, `c_in` -> `h_out`, `c_out`.

    A network that does not take `inputs` values is converted with the width that it does take.
    """
    path = file.path
    name = f"{file.sha256[:32]}-{inputs}-v{CONVERTER_VERSION}.onnx"
    converted = cache_dir("onnx") / name
    if converted.exists():
        return read_onnx(converted)
    archive = checked_archive(file)
    if find_spec("torch") is None:
        raise bad_input(
            path,
            "format",
            found="TorchScript, and torch is not installed",
            expected="torch, to convert it to ONNX once",
            fix="in rlrun's checkout, run `pip install '.[torch]'`; or export the network as ONNX",
        )
    with tempfile.TemporaryDirectory(dir=converted.parent) as folder:
        _convert_apart(path, archive, inputs, Path(folder, name).absolute()).replace(converted)
    return read_onnx(converted)


def checked_archive(file: File) -> bytes:
    """The archive packed anew, so that torch sees exactly the members that were checked."""
    path = file.path
    try:
        with open_zip(file, MAX_NETWORK_BYTES) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    except Exception as error:  # zip and each of its codecs have their own
        if file.data.startswith(b"\x80"):  # a bare pickle, as torch.save once wrote
            raise _checkpoint(path) from None
        found, expected = f"a cut or foreign file ({error})", "a whole TorchScript archive"
        fix = "copy or export the file again"
        raise bad_input(path, "contents", found=found, expected=expected, fix=fix) from None
    if not any(name.endswith("/constants.pkl") for name in members):
        raise _checkpoint(path)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in members.items():
            code = name.lower().endswith(".py")
            pickled = name.lower().endswith(".pkl")
            effect = (
                _EFFECTS.search(data) if code else pickled and re.search(rb"torch\.classes", data)
            )
            if effect:
                raise bad_input(
                    path,
                    name.partition("/")[2],
                    found=f"code that uses `{effect[0].decode()}`; nothing was run",
                    expected="tensor arithmetic only",
                    fix="export the network without it, or as ONNX",
                )
            archive.writestr(name, data)
    return packed.getvalue()


def _checkpoint(path: Path) -> InputError:
    return bad_input(
        path,
        "format",
        found="a training checkpoint or other saved data, with no network code",
        expected="TorchScript or ONNX",
        fix="export it with its trainer; or, if that is rsl_rl, keep its name model_N.pt",
    )


def _convert_apart(path: Path, archive: bytes, inputs: int, target: Path) -> Path:
    """Another process keeps torch's threads, memory, warnings and crashes out of the controller.

    It starts in an empty folder, because Python imports from the working one.
    """
    command = [sys.executable, "-m", "rlrun.exports.torch_convert", str(inputs), str(target)]
    try:
        result = subprocess.run(
            command,
            input=archive,
            capture_output=True,
            cwd=target.parent,
            timeout=MAX_CONVERSION_SECONDS,
        )
        if result.returncode == 0:
            return target
        said = result.stderr.decode(errors="replace").strip().splitlines()
        found = said[-1][:400] if said else f"torch stopped with status {result.returncode}"
    except subprocess.TimeoutExpired:
        found = f"no result after {MAX_CONVERSION_SECONDS} s"
    expected = "a network from one observation to actions, which behaves the same in ONNX"
    fix = "export it as ONNX from the trainer"
    raise bad_input(path, "conversion to ONNX", found=found, expected=expected, fix=fix)
