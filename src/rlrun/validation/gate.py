"""Keeps a policy that has not passed off the robot, and remembers those that have."""

from __future__ import annotations

import hashlib
import json
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from rlrun import __version__
from rlrun.errors import InputError
from rlrun.exports.raw import OVERRIDDEN
from rlrun.exports.resolve import Export
from rlrun.exports.write import native_files
from rlrun.files import cache_dir
from rlrun.fsm.skills import Skills
from rlrun.validation.findings import CONVENTIONS
from rlrun.validation.trials import PolicyUnderTest, bundled_walker, scene_of
from rlrun.validation.verdict import Validator, Verdict
from rlrun.validation.workers import Workers


class _Pass(BaseModel):
    format_version: Literal[1]
    waived: list[str]
    warnings: list[str]

    @staticmethod
    def of(verdict: Verdict) -> _Pass:
        waived = sorted({found.rule for found in verdict.waived})
        warnings = [f"{found.rule}: {found.text}" for found in verdict.warnings]
        return _Pass(format_version=1, waived=waived, warnings=warnings)


def file_hashes(spec: Export) -> dict[str, str]:
    """SHA-256 of the weights, the motion, and the settings in native form, as they were read."""
    files = native_files(replace(spec, name=""))
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


def require_pass(skills: Skills) -> None:
    """Raise InputError unless the walker passes, and each skill passes with that walker."""
    scene, walker = scene_of(skills.robot, None), skills.locomotion.spec
    for skill in skills.all:
        subject = PolicyUnderTest(skill.spec, scene, None if skill is skills.locomotion else walker)
        record = _recall(_pass_key(subject))
        if record is None:
            print(f"validating {skill.name} (a pass is remembered)", file=sys.stderr, flush=True)
            earlier = _recall(_waiver_key(skill.spec))
            verdict = Validator(Workers(), earlier.waived if earlier else ()).judge(subject)
            if not verdict.passed:
                raise _refusal(skill.name, verdict)
            remember(verdict)
            record = _Pass.of(verdict)
        if record.waived:
            print(f"{skill.name} passed with {', '.join(record.waived)} waived", file=sys.stderr)
        for warning in record.warnings:
            print(f"warning: {skill.name}: {warning}", file=sys.stderr)


def remember(verdict: Verdict) -> None:
    """Of a verdict on rlrun's own model. Waivers stay with the files, whatever the walker."""
    subject = verdict.subject
    with suppress(OSError):  # without a cache, the gate runs the verdict every time
        if verdict.passed:
            for key in (_pass_key(subject), _waiver_key(subject.spec)):
                _record(key).write_text(_Pass.of(verdict).model_dump_json(), "utf-8")
            return
        _record(_pass_key(subject)).unlink(missing_ok=True)
        if any(found.rule in CONVENTIONS for found in verdict.broken):  # no longer waived
            _record(_waiver_key(subject.spec)).unlink(missing_ok=True)


def _pass_key(subject: PolicyUnderTest) -> list[object]:
    walker = subject.walker and file_hashes(subject.walker)
    return ["pass", file_hashes(subject.spec), walker, subject.robot.name, __version__]


def _waiver_key(spec: Export) -> list[object]:
    return ["waivers", file_hashes(spec)]


def _record(key: list[object]) -> Path:
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    return cache_dir("passes") / f"{digest}.json"


def _recall(key: list[object]) -> _Pass | None:
    with suppress(OSError, ValueError):
        record = _Pass.model_validate_json(_record(key).read_bytes())
        if set(record.waived) <= CONVENTIONS.keys():
            return record
    return None


def _refusal(name: str, verdict: Verdict) -> InputError:
    subject = verdict.subject
    words = ["rlrun", "validate", subject.spec.draft.file, "--robot", subject.robot.name]
    if subject.walker and subject.walker.draft.file != bundled_walker(subject.robot).draft.file:
        words += ["--locomotion", subject.walker.draft.file]
    command = shlex.join(map(str, words))
    if any(file == OVERRIDDEN for file, _ in subject.spec.draft.sources.values()):
        command += " --set ..."
    broken = "".join(f"\n  {found.rule}: {found.text}" for found in verdict.broken)
    fix = f"`{command}` looks for the cause"
    if all(found.rule in CONVENTIONS for found in verdict.broken):
        fix += "; a pass with its --waive RULE counts here too"
    return InputError(
        f"{name} fails validation, so nothing was sent{broken}\n  next: {fix}", fix=fix
    )
