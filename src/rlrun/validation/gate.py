"""Keeps a policy that has not passed off the robot, and caches the passes."""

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
from pydantic import BaseModel

from rlrun.errors import Refused
from rlrun.exports.raw import OVERRIDDEN
from rlrun.exports.resolve import Export, build_spec
from rlrun.exports.trackers import tries_tracker, with_trial_clip
from rlrun.exports.write import native_files
from rlrun.files import cache_dir
from rlrun.fsm.skills import Skills
from rlrun.policy.network import onnxruntime
from rlrun.validation.contradictions import metadata_findings
from rlrun.validation.findings import NAN
from rlrun.validation.trials import PolicyUnderTest, bundled_walker, cached_scene
from rlrun.validation.verdict import Validator, Verdict
from rlrun.validation.workers import Workers


class _PassRecord(BaseModel):
    format_version: Literal[1]
    waived: list[str]
    warnings: list[str]

    @staticmethod
    def of(verdict: Verdict) -> _PassRecord:
        waived = sorted({found.rule for found in verdict.waived})
        warnings = [f"{found.rule}: {found.text}" for found in verdict.warnings]
        return _PassRecord(format_version=1, waived=waived, warnings=warnings)


def file_hashes(spec: Export) -> dict[str, str]:
    """SHA-256 of the weights, the motion, and the settings in native form, as they were read."""
    files = native_files(replace(spec, name=""))
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


def require_pass(skills: Skills, say: Callable[[str], None], locked: tuple[str, ...] = ()) -> None:
    """Raise Refused unless the walker passes, and each skill passes with that walker.

    They are judged as they are in memory, on a robot with the joints `locked` fixed.
    """
    scene = cached_scene(skills.robot, None, locked)
    walker = skills.locomotion.spec
    for skill in skills.all:
        spec = build_spec(with_trial_clip(skill.spec.draft)) if skill.stream else skill.spec
        role = skill.name if skill.on_floor else None
        policy = PolicyUnderTest(spec, scene, None if skill is skills.locomotion else walker, role)
        key = _pass_key(policy)
        record = _read_record(key) if key else None
        if record is None:
            note = " (a pass is remembered)" if key else ""
            say(f"validating {skill.name}{note}")
            verdict = Validator(Workers()).judge(policy)
            if not verdict.passed:
                raise _refusal(skill.name, verdict)
            remember(verdict)
            record = _PassRecord.of(verdict)
        for rule in record.waived:
            reason = skill.spec.settings.waive.get(rule)
            say(f"{skill.name} passed with {rule} waived" + (f": {reason}" if reason else ""))
        for warning in record.warnings:
            say(f"warning: {skill.name}: {warning}")


def remember(verdict: Verdict) -> None:
    """Cache a verdict that was reached on rlrun's own model. Waivers are part of the settings."""
    if key := _pass_key(verdict.policy):
        with suppress(OSError):  # without a cache, the gate runs the verdict every time
            if verdict.passed:
                _record_path(key).write_text(_PassRecord.of(verdict).model_dump_json(), "utf-8")
            else:
                _record_path(key).unlink(missing_ok=True)


def _pass_key(policy: PolicyUnderTest) -> list[object] | None:
    """All that the verdict depends on. A user's term may depend on anything, so it has none."""
    specs = [spec for spec in (policy.spec, policy.walker) if spec]
    if not all(term.definition.built_in for spec in specs for term in spec.terms):
        return None
    robot = [policy.robot.name, policy.scene.locked, policy.role, tries_tracker(policy.spec)]
    # The same value may contradict the metadata in a file, and only be unusual as an override.
    standing = [[found.rule for found in metadata_findings(spec)] for spec in specs]
    return ["pass", [file_hashes(spec) for spec in specs], standing, robot, _code_hash()]


@cache
def _code_hash() -> str:
    """A hash of rlrun's code and robot models, and of MuJoCo's and ONNX Runtime's versions."""
    digest = hashlib.sha256(f"{mujoco.__version__} {onnxruntime.__version__}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.suffix in (".py", ".xml") or path.name == "base.yaml":
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _record_path(key: list[object]) -> Path:
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    return cache_dir("passes") / f"{digest}.json"


def _read_record(key: list[object]) -> _PassRecord | None:
    with suppress(OSError, ValueError):
        return _PassRecord.model_validate_json(_record_path(key).read_bytes())
    return None


def _refusal(name: str, verdict: Verdict) -> Refused:
    policy = verdict.policy
    spec = policy.spec
    words: list[object] = ["rlrun", "validate", spec.draft.file, "--robot", policy.robot.name]
    if spec.motion and spec.settings.motion_stands and not tries_tracker(spec):
        words[2:3] = spec.draft.locate("motion_file"), "--tracker", spec.draft.file
        words += [] if spec.motion.file_fps else ["--fps", f"{spec.motion.fps:g}"]
    elif policy.role:
        words += ["--role", policy.role]
    if policy.walker and policy.walker.draft.file != bundled_walker(policy.robot).draft.file:
        words += ["--locomotion", policy.walker.draft.file]
    command = shlex.join(map(str, words))
    given = (key for key, (file, _) in spec.draft.sources.items() if file == OVERRIDDEN)
    if any(key in spec.draft.values for key in given):
        command += " --set ..."
    broken = "".join(f"\n  {found.rule}: {found.text}" for found in verdict.broken)
    fix = f"`{command}` looks for the cause"
    if all(found.rule != NAN for found in verdict.broken):
        fix += ". If this is as intended, list the rule under `waive` in its config or skill table"
    return Refused(f"{name} fails validation{broken}\n  next: {fix}", fix=fix)
