"""An export translated into native settings, not yet checked, with the origin of each."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from rlrun.errors import InputError, bad_input, nearest
from rlrun.policy.settings import Entry, Settings

OVERRIDDEN = "--set"


@dataclass
class Draft:
    """What a reader yields. `values` is plain data, as a config.yaml would hold it."""

    name: str
    producer: str
    file: Path  # the export's main description; file names in `values` are relative to its folder
    values: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, tuple[str, str]] = field(default_factory=dict)  # key: (file, its field)
    notes: list[str] = field(default_factory=list)
    questions: dict[str, InputError] = field(default_factory=dict)  # raised unless overridden
    witness: Draft | None = None  # a second description of the same policy, to check against

    def put(self, key: str, value: Any, origin: Path | str, its_field: str = "") -> None:
        self.values[key] = value
        self.sources[key] = (str(origin), its_field or key)

    def put_conventions(self, **values: Any) -> None:
        """Facts that are fixed in the producer's code."""
        for key, value in values.items():
            self.put(key, value, f"{self.producer}'s convention")

    def error(
        self, key: str, *, found: str, expected: str, fix: str, kind: str = "load"
    ) -> InputError:
        """An error that points at where the user wrote this setting."""
        top = key.partition(".")[0]
        file, its_field = self.sources.get(top, (str(self.file), top))
        where = key if its_field == top else f"{its_field} (read as {key})"
        return bad_input(file, where, found=found, expected=expected, fix=fix, kind=kind)

    def overridden(self, overrides: Mapping[str, Any]) -> Draft:
        """A copy with settings replaced. A dotted key reaches inside one; None removes it."""
        draft = copy.copy(self)
        draft.values, draft.sources = copy.deepcopy(self.values), dict(self.sources)
        draft.notes, draft.questions = list(self.notes), dict(self.questions)
        for key, value in overrides.items():
            path = key.split(".")
            if path[0] not in Settings.model_fields and path[0] not in draft.values:
                fix = f"did you mean {nearest(path[0], Settings.model_fields)!r}?"
                raise bad_input(
                    OVERRIDDEN, key, found="an unknown key", expected="a setting", fix=fix
                )
            try:
                _assign(
                    draft.values, path, np.asarray(value).tolist() if _is_numpy(value) else value
                )
            except (LookupError, TypeError, ValueError):
                expected = "a path such as rl_kp.3 or observations.gait_phase.params.period"
                fix = "`rlrun import` writes out every setting"
                raise bad_input(
                    OVERRIDDEN, key, found="no such item", expected=expected, fix=fix
                ) from None
            draft.sources[path[0]] = (OVERRIDDEN, path[0])
            draft.questions.pop(path[0], None)
        return draft

    def settings(self) -> Settings:
        for question in self.questions.values():
            raise question
        try:
            return Settings.model_validate({k: v for k, v in self.values.items() if v is not None})
        except ValidationError as error:
            # A misspelt key also shows as a missing one; the misspelling is the cause.
            problems = sorted(error.errors(), key=lambda p: p["type"] != "extra_forbidden")
            raise self._explain(problems[0]) from None

    def _explain(self, problem: Mapping[str, Any]) -> InputError:
        where = [str(part) for part in problem["loc"] if "[" not in str(part)]
        key = ".".join(where)
        if problem["type"] in ("extra_forbidden", "invalid_key"):
            known = Settings.model_fields if len(where) == 1 else Entry.model_fields
            fix = (
                f"did you mean {nearest(where[-1], known)!r}? If unused, --set {key}=null drops it"
            )
            return self.error(key, found="an unknown key", expected="a setting", fix=fix)
        if problem["type"] == "missing":
            fix = f"add it, or pass --set {key}=VALUE"
            return self.error(key, found="nothing", expected="the value used in training", fix=fix)
        expected = problem["msg"].removeprefix("Input should be ").removeprefix("Value error, ")
        found = repr(problem["input"])[:200]
        return self.error(key, found=found, expected=expected, fix="correct it")


def _is_numpy(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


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
