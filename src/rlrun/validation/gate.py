"""Keeps a policy that has not passed off the robot, and remembers those that have."""

from __future__ import annotations

import hashlib
import json
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import mujoco
import onnxruntime
from pydantic import BaseModel

from rlrun.errors import Refused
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


def require_pass(skills: Skills, say: Callable[[str], None], locked: tuple[str, ...] = ()) -> None:
    """Raise Refused unless the walker passes, and each skill passes with that walker.

    They are judged as they are in memory, on a robot with the joints `locked` fixed.
    """
    scene, walker = scene_of(skills.robot, None, locked), skills.locomotion.spec
    for skill in skills.all:
        subject = PolicyUnderTest(skill.spec, scene, None if skill is skills.locomotion else walker)
        key = _pass_key(subject)
        record = _recall(key) if key else None
        if record is None:
            say(
                f"validating {skill.name} (a pass is remembered)"
                if key
                else f"validating {skill.name}"
            )
            earlier = _recall(_waiver_key(skill.spec))
            verdict = Validator(Workers(), earlier.waived if earlier else ()).judge(subject)
            if not verdict.passed:
                raise _refusal(skill.name, verdict)
            remember(verdict)
            record = _Pass.of(verdict)
        if record.waived:
            say(f"{skill.name} passed with {', '.join(record.waived)} waived")
        for warning in record.warnings:
            say(f"warning: {skill.name}: {warning}")


def remember(verdict: Verdict) -> None:
    """Keep a verdict that was reached on rlrun's own model. Waivers stay whatever the walker."""
    pass_key, waiver_key = _pass_key(verdict.subject), _waiver_key(verdict.subject.spec)
    with suppress(OSError):  # without a cache, the gate runs the verdict every time
        if verdict.passed:
            for key in filter(None, (pass_key, waiver_key)):
                _record(key).write_text(_Pass.of(verdict).model_dump_json(), "utf-8")
            return
        if pass_key:
            _record(pass_key).unlink(missing_ok=True)
        if any(found.rule in CONVENTIONS for found in verdict.broken):  # no longer waived
            _record(waiver_key).unlink(missing_ok=True)


def _pass_key(subject: PolicyUnderTest) -> list[object] | None:
    """All that the verdict depends on. A user's term may depend on anything, so it has none."""
    specs = [spec for spec in (subject.spec, subject.walker) if spec]
    if not all(term.definition.built_in for spec in specs for term in spec.terms):
        return None
    robot = [subject.robot.name, subject.scene.locked]
    return ["pass", [file_hashes(spec) for spec in specs], robot, _code_hash()]


@cache
def _code_hash() -> str:
    """Of rlrun's code and robot models, with the versions of the libraries that compute."""
    digest = hashlib.sha256(f"{mujoco.__version__} {onnxruntime.__version__}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.suffix in (".py", ".xml") or path.name == "base.yaml":
            digest.update(path.read_bytes())
    return digest.hexdigest()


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


def _refusal(name: str, verdict: Verdict) -> Refused:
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
    return Refused(f"{name} fails validation{broken}\n  next: {fix}", fix=fix)
