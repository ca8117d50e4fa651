"""A validation as JSON, from which the terminal's summary and the report are drawn too."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import mujoco
import numpy as np

from rlrun import __version__
from rlrun.exports.resolve import Export, build_spec
from rlrun.fsm.skills import GET_UP, postures_of
from rlrun.robots import rotations
from rlrun.robots.robot import all_joints
from rlrun.runtime.guards import Cause
from rlrun.validation import evidence, rules
from rlrun.validation.findings import NAN, RUN_RULES, Finding
from rlrun.validation.gate import file_hashes
from rlrun.validation.measures import joint_errors, rms, tracked_joints
from rlrun.validation.rules import Run
from rlrun.validation.trace import SAMPLE_S
from rlrun.validation.trials import PolicyUnderTest
from rlrun.validation.unusual import gait_periods
from rlrun.validation.validate import ValidationResult
from rlrun.validation.verdict import Verdict, run

FORMAT_VERSION = 1
Result = dict[str, Any]
_BASELINE_S = 20.0  # of the run with zero actions
_SERIES_S = 0.5  # between the values of an error over time


def result_of(validation: ValidationResult, margins: Result | None = None) -> Result:
    """The validation and its margins as plain values, ready for `json.dumps`."""
    result: Result = {
        "format_version": FORMAT_VERSION,
        "rlrun": __version__,
        "path": str(validation.path),
        "verdict": "pass" if validation.passed else "fail",
        "causes": [asdict(cause) for cause in validation.diagnosis.causes],
        "suspects": [asdict(cause) for cause in validation.diagnosis.suspects],
        "repairs_tried": validation.diagnosis.tried,
        "load_error": str(validation.error) if validation.error else None,
    }
    if validation.verdict:
        result |= (
            _verdict(validation.verdict) | _evidence(validation.verdict) | {"margins": margins}
        )
        if result["estimator"]:
            result["estimator"]["passes_on_ground_truth"] = validation.diagnosis.passes_on_truth
    return _plain(result)


def _verdict(verdict: Verdict) -> Result:
    policy = verdict.policy
    spec = policy.spec
    model = policy.scene.model
    walker = policy.walker
    in_runs = any(found.rule in RUN_RULES for found in verdict.broken)
    return {
        "name": spec.name,
        "robot": policy.robot.name,
        "role": policy.role,
        "goes_wrong_at_s": rules.moment_of_failure(policy, verdict.runs) if in_runs else None,
        "broken": [_finding(f) | {"waivable": f.rule != NAN} for f in verdict.broken],
        "waived": [_finding(f) | {"reason": spec.settings.waive[f.rule]} for f in verdict.waived],
        "warnings": [_finding(found) for found in verdict.warnings],
        "export": {
            "producer": spec.draft.producer,
            "made_for": spec.robot.name,
            "notes": spec.draft.notes,
            "duration_s": spec.duration if spec.duration < math.inf else None,
            "motion_fps": spec.motion.fps if spec.motion else None,
            "get_up_from": postures_of(spec) if policy.role == GET_UP else None,
            "gait_periods_s": gait_periods(spec),
            "task": _task(spec),
            "default_pose": dict(zip(spec.joints, spec.default_pos, strict=True)),
            "sha256": file_hashes(spec),
        },
        "walker": {"name": walker.name, "sha256": file_hashes(walker)} if walker else None,
        "model": {
            "path": str(policy.scene.path),
            "sha256": hashlib.sha256(policy.scene.path.read_bytes()).hexdigest(),
            "mujoco": mujoco.__version__,
            "timestep_s": model.opt.timestep,
            "mass_kg": model.body_subtreemass[policy.scene.pelvis],
        },
        "runs": [_run(policy, each) for each in verdict.runs],
    }


def _task(spec: Export) -> str:
    """Equal for policies that are asked to do the same, so that their errors can be compared."""
    if spec.motion:
        angles = spec.motion.angles(all_joints()).round(3) + 0.0
        return f"motion {hashlib.sha256(angles.tobytes()).hexdigest()[:8]}"
    return "walking" if spec.duration == math.inf else f"a skill of {spec.duration:g} s"


def _finding(found: Finding) -> Result:
    return {"rule": found.rule, "text": found.text}


def _run(policy: PolicyUnderTest, run: Run) -> Result:
    trace = run.trace
    ending = trace.ending
    diverged = ending.cause in (Cause.SENSOR, Cause.COMMAND) or not np.isfinite(trace.dq).all()
    result = {
        "seed": run.trial.seed,
        "start": run.trial.lying or "gantry",
        "heading": rotations.heading(trace.root_quat[0]),
        "disturbances": asdict(run.trial.disturbances),
        "ending": ending.reason,
        "why": rules.describe_ending(policy, ending),
        "played_s": (trace.active.stop - trace.active.start) * SAMPLE_S,
        "error": run.measures.error if run.measures else None,
        "comparable_error": run.measures.comparable_error if run.measures else None,
        "chatter": run.measures.chatter if run.measures else None,
    }
    if diverged:
        result["last_steps"] = evidence.last_steps(trace)
    return result


def _evidence(verdict: Verdict) -> Result:
    policy = verdict.policy
    runs = [each for each in verdict.runs if each.measures]
    if not runs:
        return {"score": None, "estimator": None}
    traces = [each.trace for each in runs]
    measures = [each.measures for each in runs if each.measures]
    errors = [measured.error for measured in measures if measured.error is not None]
    velocity_unit = "m/s" if errors else ""
    idle = replace(policy, spec=build_spec(policy.spec.draft.overridden({"action_scale": 0.0})))
    return {
        "score": {
            "completed": np.mean([each.trace.ending.completed for each in verdict.runs]),
            "error": np.mean(errors) if errors else None,
            "error_unit": "rad" if policy.spec.motion else velocity_unit,
            "chatter": np.mean([measured.chatter for measured in measures]),
            "saturation": np.mean([measured.saturation for measured in measures]),
        },
        "velocity": [
            {"command": s.command, "reached": s.reached, "error": np.linalg.norm(s.error)}
            | {"full_stick": s.full_stick}
            for s in rules.mean_segments(measures)
        ],
        "tracking": _tracking(policy, runs) if policy.spec.motion else None,
        "joints": evidence.joint_table(policy, traces),
        "foot_slip": evidence.foot_slip(policy, traces[0]),
        "contacts": evidence.contacts(policy, traces),
        "hand_overs": evidence.hand_overs(policy, traces),
        "estimator": evidence.estimator_table(traces) if traces[0].estimate.size else None,
        "zero_action": _run(idle, run(idle, replace(verdict.runs[0].trial, until=_BASELINE_S))),
    }


def _tracking(policy: PolicyUnderTest, runs: Sequence[Run]) -> Result:
    tracked = [each.measures.tracking for each in runs if each.measures and each.measures.tracking]
    by_joint = zip(
        policy.robot.joint_names,
        np.mean([tracking.joint_rms for tracking in tracked], axis=0),
        np.mean([tracking.joint_mean for tracking in tracked], axis=0),
        tracked_joints(policy),
        strict=True,
    )
    errors = joint_errors(policy, runs[0].trace)[:, tracked_joints(policy)]
    windows = np.split(errors, range(0, len(errors), round(_SERIES_S / SAMPLE_S))[1:])
    return {
        "by_joint": {name: {"rms": a, "mean": b} for name, a, b, used in by_joint if used},
        "over_time": {"every_s": _SERIES_S, "rms": [rms(window) for window in windows]},
        "lean": np.mean([tracking.tilt for tracking in tracked]),
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they are written as text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else str(value)
    return value
