"""One export from its path to its verdict and, if that fails, its cause."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlrun.errors import InputError, bad_input
from rlrun.exports import trackers
from rlrun.exports.formats import read_export
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import build_spec
from rlrun.fsm.skills import GET_UP, LOCOMOTION, Skill, check_role, floor_role, postures_of
from rlrun.validation.diagnosis.causes import Diagnosis, diagnose, diagnose_load
from rlrun.validation.floor import with_tried_postures
from rlrun.validation.trials import Environment
from rlrun.validation.verdict import Validator, Verdict


@dataclass(frozen=True, eq=False)
class ValidationResult:
    """An export's verdict or load error, and the diagnosis of a failure."""

    path: Path
    verdict: Verdict | None  # None where it does not load
    diagnosis: Diagnosis
    error: InputError | None = None

    @property
    def passed(self) -> bool:
        """Whether the export loads and breaks no rule."""
        return bool(self.verdict and self.verdict.passed)


def validate(
    path: Path,
    overrides: Mapping[str, Any],
    environment: Environment,
    validator: Validator,
    search: bool = True,
    on_load_error: Callable[[InputError], None] = lambda _: None,
    waived: Collection[str] = (),
    tracker: RawSettings | None = None,
    fps: float | None = None,
) -> ValidationResult:
    """Load and judge an export. With `search`, look for the cause of a failure.

    `on_load_error` is called before that search, which takes a while. `waived` are rules to
    waive besides those that the export does. A clip is played by `tracker`, and `fps` is its rate
    if it records none.
    """
    raw = None
    try:
        raw = _read(path, overrides, tracker, fps, environment.role)
        if waived:
            raw = raw.overridden(
                {"waive": dict.fromkeys(waived, "given with --waive") | raw.settings().waive}
            )
        spec = build_spec(raw)
        robot = environment.robot or spec.robot
        Skill(LOCOMOTION, spec, robot)
        check_role(spec, environment.role or floor_role(spec))
        if environment.role == GET_UP and not postures_of(spec):
            spec = with_tried_postures(spec, robot, environment.walker)
    except InputError as error:
        on_load_error(error)
        diagnosis = diagnose_load(raw if search else None, error, environment, validator)
        return ValidationResult(path, None, diagnosis, error)
    # Outside the try: a bad scene or walker is not the export's fault.
    verdict = validator.judge(environment.policy_under_test(spec))
    if verdict.passed or not search:
        return ValidationResult(path, verdict, Diagnosis([]))
    return ValidationResult(path, verdict, diagnose(verdict, environment, validator))


def _read(
    path: Path,
    overrides: Mapping[str, Any],
    tracker: RawSettings | None,
    fps: float | None,
    role: str | None,
) -> RawSettings:
    if trackers.is_clip(path):
        return trackers.with_clip(tracker, path, fps).overridden(overrides)
    raw = read_export(path).overridden(overrides)
    if raw.values.get("any_motion") and not raw.values.get("motion_file"):
        if role:
            fix = f"validate a clip, with --tracker {path}"
            raise bad_input(path, "--role", found="a tracker alone", expected="a clip", fix=fix)
        return trackers.with_trial_clip(raw)
    return trackers.as_played(raw)
