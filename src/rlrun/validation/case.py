"""One export from its path to its verdict and, if that fails, its cause."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlrun.errors import InputError
from rlrun.policy.formats import read_export
from rlrun.policy.spec import build_spec
from rlrun.validation.diagnosis import Diagnosis, diagnose, diagnose_load
from rlrun.validation.subject import Setting
from rlrun.validation.verdict import Examiner, Verdict


@dataclass(frozen=True, eq=False)
class Case:
    path: Path
    verdict: Verdict | None  # None where it does not load
    diagnosis: Diagnosis
    error: InputError | None = None

    @property
    def passed(self) -> bool:
        return bool(self.verdict and self.verdict.passed)


def examine(
    path: Path,
    overrides: Mapping[str, Any],
    setting: Setting,
    examiner: Examiner,
    search: bool = True,
    tell: Callable[[InputError], None] = lambda _: None,  # at once, as the search takes a while
) -> Case:
    draft = None
    try:
        draft = read_export(path).overridden(overrides)
        subject = setting.subject(build_spec(draft))
        subject.skills()
    except InputError as error:
        tell(error)
        return Case(
            path, None, diagnose_load(draft if search else None, error, setting, examiner), error
        )
    verdict = examiner.judge(subject)
    wanted = search and not verdict.passed
    return Case(path, verdict, diagnose(verdict, setting, examiner) if wanted else Diagnosis([]))
