"""Opening users' files, within stated limits and without running anything in them."""

from __future__ import annotations

import hashlib
import io
import os
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs
import yaml

from rlrun.errors import bad_input, nearest

MEGABYTE = 1 << 20
MAX_YAML_BYTES = MEGABYTE
MAX_YAML_VALUES = 100_000  # with aliases expanded
MAX_YAML_DEPTH = 32


@dataclass(frozen=True)
class File:
    """A file as it was when it was read. These bytes are hashed, validated, run and recorded."""

    path: Path
    data: bytes = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        """In hexadecimal."""
        return hashlib.sha256(self.data).hexdigest()

    def text(self) -> str:
        """As UTF-8, without a byte order mark, and with every line ending a newline."""
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), "utf-8-sig").read()
        except UnicodeDecodeError as error:
            raise bad_input(
                self.path,
                "encoding",
                found=f"byte {error.object[error.start]:#x} at offset {error.start}",
                expected="UTF-8 text",
                fix="save the file as UTF-8",
            ) from None

    def lines(self, max_length: int) -> Iterator[str]:
        """`text` without holding all of it. A line of more than `max_length` comes in parts."""
        stream = io.TextIOWrapper(io.BytesIO(self.data), "utf-8-sig")
        try:
            while line := stream.readline(max_length):
                yield line.removesuffix("\n")
        except UnicodeDecodeError:
            self.text()  # its error has the offset in the whole file


def cache_dir(topic: str) -> Path:
    """Where results that can be computed again are kept."""
    folder = platformdirs.user_cache_path("rlrun") / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def folders_of(path: Path) -> list[Path]:
    """The folder that holds it as it was named, then the one that any links lead to."""
    named = Path(os.path.normpath(path.absolute()))
    return list(dict.fromkeys([named.parent, path.resolve().parent]))


def folders_above(path: Path) -> list[Path]:
    """Every folder that holds it, the nearest first, for each of `folders_of`."""
    return [above for own in folders_of(path) for above in (own, *own.parents)]


def check_file(path: Path, max_bytes: int) -> None:
    """Refuse a file that is missing, empty, too large, or only a Git LFS pointer."""
    if not path.is_file():
        found = "a folder" if path.is_dir() else "no such file"
        alike = [f.name for f in path.parent.glob("*.*") if f.suffix == path.suffix and f.is_file()]
        hint = f"; did you mean {nearest(path.name, alike)}?" if alike else ""
        raise bad_input(path, "file", found=found, expected="a file", fix=f"check the path{hint}")
    size = path.stat().st_size
    if not 0 < size <= max_bytes:
        raise bad_input(
            path,
            "size",
            found=f"{size} bytes" if size else "an empty file",
            expected=f"1 byte to {max_bytes // MEGABYTE} MB",
            fix="check that this is the right file, and that it was copied whole",
        )
    with path.open("rb") as file:
        if file.read(23) == b"version https://git-lfs":
            raise bad_input(
                path,
                "contents",
                found="a Git LFS pointer",
                expected="the file itself",
                fix="run `git lfs pull` in its repository",
            )


def read_file(path: Path, max_bytes: int) -> File:
    """The whole file, after `check_file`."""
    check_file(path, max_bytes)
    return File(path, path.read_bytes())


def open_zip(file: File, max_bytes: int) -> zipfile.ZipFile:
    """Raises ValueError if it would unpack to more than `max_bytes`, or zipfile's own errors."""
    archive = zipfile.ZipFile(io.BytesIO(file.data))
    if sum(member.file_size for member in archive.infolist()) > max_bytes:
        raise ValueError(f"more than {max_bytes // MEGABYTE} MB once unpacked")
    return archive


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen and key.value != "<<":
                # PyYAML keeps the last value and yaml-cpp the first, so neither can be trusted.
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# Isaac Lab dumps Python objects such as slices; only tuples are constructed, as lists.
_Loader.add_multi_constructor("tag:yaml.org,2002:python/", lambda *_: None)
_Loader.yaml_constructors = _Loader.yaml_constructors | {
    "tag:yaml.org,2002:python/tuple": _Loader.construct_yaml_seq
}
# YAML 1.1 reads 2e-2 as text; the producers' C++ reads it as a number.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


def _construct_int(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    """YAML 1.1 would read 040 as the octal 32, and 1:30 as 90."""
    text = node.value.replace("_", "")
    if text.lstrip("+-").isdecimal():
        return int(text)
    return node.value if ":" in text else loader.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _construct_int)


def _check_expansion(text: str) -> None:
    """Count values as if aliases were written out, before anything is built."""
    total = 0
    sizes: dict[str | None, int] = {}
    nesting: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, MAX_YAML_VALUES)
        elif isinstance(event, yaml.ScalarEvent):
            total = total + 1
            sizes[event.anchor] = 1
        elif isinstance(event, yaml.CollectionStartEvent):
            nesting.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = nesting.pop()
            sizes[anchor] = total - before
        if total > MAX_YAML_VALUES or len(nesting) > MAX_YAML_DEPTH:
            problem = (
                f"an alias without an anchor, or more than the limit of {MAX_YAML_VALUES} values "
                f"(aliases expanded) or {MAX_YAML_DEPTH} levels"
            )
            raise ValueError(problem)


def parse_yaml(text: str, origin: Path | str) -> Any:
    """Plain data only. `origin` names the text in an error."""
    try:
        _check_expansion(text)
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = "".join(text.split("\n")[mark.line : mark.line + 1]) if mark else ""
        quoted = f", in {line[:60]!r}" if line else ""  # repr shows a tab or an odd space
        raise bad_input(
            origin,
            f"line {mark.line + 1}" if mark else "contents",
            found=(getattr(error, "problem", None) or str(error)) + quoted,
            expected="valid YAML, indented with spaces",
            fix="correct it there; if the file was cut short, copy it again",
        ) from None


def read_yaml(path: Path) -> dict[str, Any]:
    """A file whose top level is keys with values."""
    data = parse_yaml(read_file(path, MAX_YAML_BYTES).text(), path)
    if not isinstance(data, dict):
        raise bad_input(
            path,
            "top level",
            found="nothing" if data is None else f"a {type(data).__name__}",
            expected="keys with values",
            fix="check that this is the right file",
        )
    return data
