"""An export translated into native settings, not yet checked, with the origin of each."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from rlrun.errors import InputError, bad_input, nearest
from rlrun.exports.settings import HeldJoint, NamedCommand, Settings, TermConfig
from rlrun.files import File

OVERRIDDEN = "--set"
AS_TRAINED = "the value used in training"
_MODELS: dict[str, type[BaseModel]] = {
    "held_joints": HeldJoint,
    "named_commands": NamedCommand,
    "observations": TermConfig,
}


@dataclass
class RawSettings:
    """What a reader yields. `values` is plain data, as a config.yaml would hold it."""

    name: str
    producer: str
    file: Path  # the export's main description; file names in `values` are relative to its folder
    values: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, tuple[str, str]] = field(default_factory=dict)  # key: (file, its field)
    notes: list[str] = field(default_factory=list)
    unresolved: dict[str, InputError] = field(default_factory=dict)  # raised unless overridden
    onnx_metadata: RawSettings | None = None  # a second description, to check against
    preset: str | None = None  # the one that was offered for a bare network
    files: dict[Path, File] = field(default_factory=dict)  # as first read; copies share them

    @property
    def is_native(self) -> bool:
        """Written in these settings, and not translated into them."""
        return self.producer in ("rl_sar", "rlrun")

    def put(self, key: str, value: Any, origin: Path | str, its_field: str = "") -> None:
        """Set a value, and note the file and the field that it came from."""
        self.values[key] = value
        self.sources[key] = (str(origin), its_field or key)

    def put_conventions(self, **values: Any) -> None:
        """Facts that are fixed in the producer's code."""
        for key, value in values.items():
            self.put(key, value, f"{self.producer}'s convention")

    def is_overridden(self, key: str) -> bool:
        """Whether the user gave it, in place of the export."""
        return self.sources.get(key, ("",))[0] == OVERRIDDEN

    def locate(self, key: str) -> Path:
        """The file that a setting names. An override may also name it as the shell would."""
        top, _, item = key.partition(".")
        name = str(self.values[top][item] if item else self.values[key])
        path = self.file.parent / name
        if self.is_overridden(top) and (name.startswith("./") or not path.exists()):
            path = Path(name) if Path(name).exists() else path
        return path.parent.resolve() / path.name if ".." in path.parts else path

    def open(self, key: str, read: Callable[[Path], File]) -> File:
        """The file that a setting names, as it was when this export first read it."""
        path = self.locate(key)
        if path not in self.files:
            self.files[path] = read(path)
        return self.files[path]

    def error(
        self, key: str, found: str, expected: str, fix: str = "correct it", kind: str = "load"
    ) -> InputError:
        """An error that points at where the user wrote this setting."""
        top = key.partition(".")[0]
        file, its_field = self.sources.get(top, (str(self.file), top))
        where = key if its_field == top else f"{its_field} (read as {key})"
        return bad_input(file, where, found=found, expected=expected, fix=fix, kind=kind)

    def missing(self, key: str, expected: str, hint: str, kind: str = "load") -> InputError:
        """The error for a setting that is required. `hint` stands for its value."""
        return self.error(key, "nothing", expected, f"add it, or pass --set {key}={hint}", kind)

    def overridden(self, overrides: Mapping[str, Any]) -> RawSettings:
        """A copy with settings replaced. A dotted key reaches inside one; None removes it."""
        raw = copy.copy(self)
        raw.values = copy.deepcopy(self.values)
        raw.sources = dict(self.sources)
        raw.notes = list(self.notes)
        raw.unresolved = dict(self.unresolved)
        if "motion_file" in overrides:
            raw._forget_motion(Path(str(overrides["motion_file"])).name)
        for key, value in overrides.items():
            path = key.split(".")
            if path[0] not in Settings.model_fields and path[0] not in raw.values:
                fix = f"did you mean {nearest(path[0], Settings.model_fields)!r}?"
                raise bad_input(
                    OVERRIDDEN, key, found="an unknown key", expected="a setting", fix=fix
                )
            plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            try:
                _assign(raw.values, path, os.fspath(plain) if isinstance(plain, Path) else plain)
            except (LookupError, TypeError, ValueError):
                expected = "a path such as rl_kp.3 or observations.gait_phase.params.period"
                fix = "`rlrun import` writes out every setting"
                raise bad_input(
                    OVERRIDDEN, key, found="no such item", expected=expected, fix=fix
                ) from None
            raw.sources[path[0]] = (OVERRIDDEN, path[0])
            raw.unresolved.pop(path[0], None)
        return raw

    def _forget_motion(self, new_name: str) -> None:
        """Drop what describes the export's own motion file, since it may not suit another.

        Settings that the export records stay for a file that takes the place of a missing one.
        """
        own = self.locate("motion_file") if self.values.get("motion_file") else None
        replaced = own is not None and own.is_file() and own.name != new_name
        for key in ("motion_fps", "motion_joint_order", "motion_quaternion"):
            origin = self.sources.get(key, ("",))[0]
            if origin != OVERRIDDEN and (replaced or origin.endswith("convention")):
                self.values.pop(key, None)

    def settings(self) -> Settings:
        """The values, checked. Raises InputError for the first that is wrong or unresolved."""
        if (chosen := self.values.get("preset")) not in (None, self.preset):
            expected = self.preset or "none: a preset is for a bare network whose widths fit it"
            raise self.error("preset", repr(chosen), expected)
        for question in self.unresolved.values():
            raise question
        try:
            return Settings.model_validate({k: v for k, v in self.values.items() if v is not None})
        except ValidationError as error:
            raise self._explain(error.errors()) from None

    def _explain(self, problems: Sequence[Mapping[str, Any]]) -> InputError:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        unknown = [_key(p) for p in problems if p["type"] in ("extra_forbidden", "invalid_key")]
        if unknown:
            parent, _, name = unknown[0].rpartition(".")
            model = _MODELS.get(parent.partition(".")[0], Settings)
            flags = " ".join(f"--set {key}=null" for key in unknown)
            fix = f"did you mean {nearest(name, model.model_fields)!r}? If unused, pass {flags}"
            others = f", as are {', '.join(unknown[1:])}" if unknown[1:] else ""
            return self.error(unknown[0], f"an unknown key{others}", "a setting", fix)
        if problems[0]["type"] == "missing":
            return self.missing(_key(problems[0]), AS_TRAINED, "VALUE")
        return self.error(*describe(problems[0]))


def _key(problem: Mapping[str, Any]) -> str:
    return ".".join(str(part) for part in problem["loc"] if "[" not in str(part))


def describe(problem: Mapping[str, Any]) -> tuple[str, str, str]:
    """One of pydantic's findings as the key, what was found, and what was expected."""
    if problem["type"] == "missing":
        return _key(problem), "nothing", AS_TRAINED
    expected = problem["msg"].removeprefix("Input should be ").removeprefix("Value error, ")
    return _key(problem), repr(problem["input"])[:200], expected


def _assign(node: Any, path: list[str], value: Any) -> None:
    key: Any = path[0]
    if isinstance(node, list):
        terms = [item.get("term") if isinstance(item, dict) else item for item in node]
        key = int(key) if key.isdigit() else terms.index(key)
    if len(path) > 1:
        if isinstance(node, dict):
            node.setdefault(key, {})
        elif isinstance(node[key], str):
            node[key] = {"term": node[key]}
        _assign(node[key], path[1:], value)
    elif value is not None:
        node[key] = copy.deepcopy(value)
    elif isinstance(node, list) or key in node:
        del node[key]
