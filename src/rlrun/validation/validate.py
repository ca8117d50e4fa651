"""One export from its path to its verdict and, if that fails, its cause."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlrun.errors import InputError
from rlrun.exports.formats import read_export
from rlrun.exports.resolve import build_spec
from rlrun.fsm.skills import Skill
from rlrun.validation.diagnosis.causes import Diagnosis, diagnose, diagnose_load
from rlrun.validation.trials import Environment
from rlrun.validation.verdict import Validator, Verdict


@dataclass(frozen=True, eq=False)
class ValidationResult:
    path: Path
    verdict: Verdict | None  # None where it does not load
    diagnosis: Diagnosis
    error: InputError | None = None

    @property
    def passed(self) -> bool:
        return bool(self.verdict and self.verdict.passed)


def validate(
    path: Path,
    overrides: Mapping[str, Any],
    setting: Environment,
    validator: Validator,
    search: bool = True,
    tell: Callable[[InputError], None] = lambda _: None,  # at once, as the search takes a while
) -> ValidationResult:
    draft = None
    try:
        draft = read_export(path).overridden(overrides)
        spec = build_spec(draft)
        Skill(spec.name, spec, setting.robot or spec.robot)
    except InputError as error:
        tell(error)
        return ValidationResult(
            path, None, diagnose_load(draft if search else None, error, setting, validator), error
        )
    verdict = validator.judge(setting.subject(spec))  # a bad scene or walker is not its fault
    wanted = search and not verdict.passed
    return ValidationResult(
        path, verdict, diagnose(verdict, setting, validator) if wanted else Diagnosis([])
    )
