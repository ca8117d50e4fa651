"""Writing results. Each is whole or absent, and replaces only an earlier one of its own kind."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from rlrun.errors import bad_input

_MAX_EARLIER_BYTES = 256 << 20


class OutputKind(NamedTuple):
    """A kind of result that may be written again."""

    name: str
    recognises: Callable[[bytes], bool]  # an earlier one's contents


def _json_with(*keys: str) -> Callable[[bytes], bool]:
    def recognises(data: bytes) -> bool:
        with suppress(ValueError, RecursionError):
            parsed = json.loads(data)
            return isinstance(parsed, dict) and parsed.keys() >= set(keys)
        return False

    return recognises


RUN_JSON = OutputKind("run's JSON", _json_with("states", "fault", "sim_time_s", "loop_wall_s"))
VERDICT_JSON = OutputKind("validation's JSON", _json_with("format_version", "verdict"))
REPORT = OutputKind("report", lambda data: b"<footer>Written by rlrun " in data[-100:])


def check_new(path: Path | None, option: str) -> None:
    """Refuse now, before the work, anything but a new file that can be written."""
    if path and os.path.lexists(path):
        fix = "choose another name; it is never overwritten"
        raise bad_input(path, option, found="an existing file", expected="a new one", fix=fix)
    if path:
        _check_folder(path, option)


def check_replaceable(path: Path | None, option: str, kind: OutputKind) -> None:
    """Likewise, but an empty file or an earlier result of this kind will do too."""
    if not path or _is_stream(path):
        return
    if path.exists():
        size = path.stat().st_size if path.is_file() else _MAX_EARLIER_BYTES
        if size and not (size < _MAX_EARLIER_BYTES and kind.recognises(path.read_bytes())):
            found = "a folder" if path.is_dir() else "a file of another kind"
            expected = f"a new file, or an earlier {kind.name}"
            raise bad_input(path, option, found=found, expected=expected, fix="choose another name")
    _check_folder(path, option)


def check_distinct(outputs: dict[str, Path | None]) -> None:
    """Refuse two options that name one file."""
    seen: dict[Path, str] = {}
    for option, path in outputs.items():
        if path and seen.setdefault(path.resolve(), option) != option:
            found = f"the same file twice: also for {seen[path.resolve()]}"
            raise bad_input(path, option, found=found, expected="its own", fix="rename one")


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yields a file to write in place of `path`, which it becomes only if all goes well."""
    if _is_stream(path):
        yield path
        return
    target = path.resolve()
    partial = _partial(target)
    try:
        yield partial
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path | None, data: Any) -> None:
    """If there is a path."""
    if path:
        with whole(path) as partial:
            text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
            partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which has nothing to lose and must not be replaced."""
    by_number = str(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return by_number or path.is_char_device() or path.is_fifo()


def _partial(path: Path) -> Path:
    """Hidden, and with no ending by which it could pass for the result if it is left behind."""
    return path.with_name(f".rlrun-{secrets.token_hex(4)}.part")


def _check_folder(path: Path, option: str) -> None:
    probe = _partial(path.resolve())
    try:
        with suppress(FileNotFoundError):
            path.stat()  # the name may be too long
        probe.write_bytes(b"?")
    except OSError as error:
        found = str(error.strerror).lower() if path.parent.is_dir() else f"no folder {path.parent}"
        expected = "a file in a folder that you can write to"
        raise bad_input(
            path, option, found=found, expected=expected, fix="check the path"
        ) from None
    finally:
        with suppress(OSError):
            probe.unlink()
