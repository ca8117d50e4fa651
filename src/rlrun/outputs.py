"""Writing results. Each is whole or absent, and replaces only an earlier one of its own kind."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from rlrun.errors import InputError, bad_input

PARTIAL = ".rlrun-*.part"  # a file that is still being written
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
TRAINING_JSON = OutputKind("training's JSON", _json_with("passed", "samples", "cpu_s"))
CURVES_JSON = OutputKind("JSON of curves", _json_with("findings", "best_iteration"))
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


def check_new_folder(folder: Path | None, option: str) -> None:
    """Likewise for a folder, which must be new or empty. Its parents need not exist."""
    if not folder:
        return
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise bad_input(
            folder,
            option,
            found="something already there",
            expected="a new or empty folder",
            fix="choose another; nothing was written",
        )
    try:
        with ExitStack() as undo:
            _make_folder(folder, undo)
            _probe(folder / "file")
    except OSError as error:
        raise _unwritable(folder, option, str(error.strerror).lower()) from None


def check_ending(path: Path, endings: Collection[str]) -> None:
    """Refuse a name that asks for none of the formats. `endings` are in lower case, with a dot."""
    if path.suffix.lower() not in endings:
        expected = " or ".join(endings)
        raise bad_input(
            path, "ending", found=path.suffix or "none", expected=expected, fix="rename it"
        )


def check_distinct(outputs: dict[str, Path | None]) -> None:
    """Refuse two options that name one file."""
    seen: dict[Path, str] = {}
    for option, path in outputs.items():
        if path and (first := seen.setdefault(_real(path), option)) != option:
            found = f"the same file twice: also for {first}"
            raise bad_input(path, option, found=found, expected="its own", fix="rename one")


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yields a file to write in place of `path`, which it becomes only if all goes well."""
    if _is_stream(path):
        yield path
        return
    target = _real(path)
    partial = _partial(target)
    try:
        yield partial
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # which would hide the error that matters
            partial.unlink()


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """All of `files`, in their order, or none of them. The folder must be new or empty."""
    check_new_folder(folder, "OUT_DIR")
    with ExitStack() as undo:
        _make_folder(folder, undo)
        for name, data in files.items():
            undo.callback((folder / name).unlink, missing_ok=True)
            with whole(folder / name) as partial:
                partial.write_bytes(data)
        undo.pop_all()


def write_json(path: Path | None, data: Any) -> None:
    """Write `data` whole, as UTF-8. With no path, do nothing."""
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
    return path.with_name(PARTIAL.replace("*", secrets.token_hex(4)))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises RuntimeError on a loop of links


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for each in [*reversed(folder.parents), folder]:
        if not os.path.lexists(each):
            each.mkdir()
            undo.callback(_remove_if_empty, each)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):  # another program may be writing there too
        folder.rmdir()


def _probe(path: Path) -> None:
    """Raises the OSError that beginning to write this file would."""
    with suppress(FileNotFoundError):
        path.stat()  # the name may be too long
    probe = _partial(_real(path))
    try:
        probe.write_bytes(b"?")
    finally:
        with suppress(OSError):
            probe.unlink()


def _check_folder(path: Path, option: str) -> None:
    try:
        _probe(path)
    except OSError as error:
        found = str(error.strerror).lower() if path.parent.is_dir() else f"no folder {path.parent}"
        raise _unwritable(path, option, found) from None


def _unwritable(path: Path, option: str, found: str) -> InputError:
    expected = "a place in a folder that you can write to"
    fix = "check the path, and the free space on its disk"
    return bad_input(path, option, found=found, expected=expected, fix=fix)
