"""How much of each disturbance a policy survives, and when aborting a skill ends in a fall."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.validation.rollout import AFTER_S, falling_aborts, full_rollout
from rlrun.validation.trials import PolicyUnderTest, Trial
from rlrun.validation.verdict import Validator

LONGEST_S = 40.0  # at most this much of a motion is played at each level
PUSH_AT_S = 4.0
MAX_ABORTS = 60  # moments of a motion at which an abort is tried
_ABORT_JOBS = 2  # each plays the motion once
# By field of Disturbances: its unit, and its levels from mild to harsh.
LEVELS: dict[str, tuple[str, Sequence[float]]] = {
    "delay": ("s", [0.005 * n for n in range(1, 16)]),
    "friction": ("", [0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1]),
    "payload": ("kg", [1.0, 2.0, 3.0, 5.0, 7.0, 10.0, 15.0]),
    "encoder_offset": ("rad", [0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15]),
}
_PUSH_SPEEDS = [0.25 * n for n in range(1, 13)]  # m/s
_SIDES = {"forward": (1, 0), "backward": (-1, 0), "left": (0, 1), "right": (0, -1)}


def measure_margins(policy: PolicyUnderTest, validator: Validator) -> dict[str, Any]:
    """The limit of each disturbance, by bisection with one run a level and all else nominal."""
    nominal = _nominal(policy, validator)
    duration = policy.spec.duration
    base = replace(nominal, until=LONGEST_S) if LONGEST_S < duration < math.inf else nominal
    jobs: dict[str, Callable[[], Any]] = {}
    for name, (unit, levels) in LEVELS.items():
        jobs[name] = partial(_bisect, policy, partial(_disturbed, base, name), levels, unit)
    moments = []
    if duration < math.inf and not policy.role:  # which cannot be aborted
        step = max(0.2, round(duration / MAX_ABORTS, 1))
        moments = np.arange(step, duration - 0.05, step).round(1).tolist()
        for job in range(_ABORT_JOBS):
            times = moments[job::_ABORT_JOBS]
            jobs[f"aborts {job}"] = partial(falling_aborts, policy, nominal, times)
    for side, direction in _SIDES.items():
        jobs[f"push_{side}"] = partial(
            _bisect, policy, partial(_pushed, base, duration, *direction), _PUSH_SPEEDS, "m/s"
        )
    results = validator.workers.map("margins", lambda job: job(), list(jobs.values()))
    found = dict(zip(jobs, results, strict=True))
    falling = sorted(t for job in range(_ABORT_JOBS) for t in found.pop(f"aborts {job}", []))
    return {
        "seed": base.seed,
        "played_s": base.until if base.until < math.inf else None,
        "push_at_s": _push_time(duration),
        "limits": found,
        "aborts": {"tried_s": moments, "falls_s": falling} if moments else None,
    }


def trials_at(
    policy: PolicyUnderTest,
    validator: Validator,
    delay: float,
    push: float,
    offset: float,
    payload: float,
) -> list[tuple[str, Trial]]:
    """The runs that a policy with these margins (s, m/s, rad, kg) completes, by what they try."""
    base = _nominal(policy, validator)
    duration = policy.spec.duration
    return [
        ("delay", _disturbed(base, "delay", delay)),
        ("offset", _disturbed(base, "encoder_offset", offset)),
        *(("push", _pushed(base, duration, *side, push)) for side in _SIDES.values()),
        *([("payload", _disturbed(base, "payload", payload))] if payload else []),
    ]


def _nominal(policy: PolicyUnderTest, validator: Validator) -> Trial:
    return replace(validator.trials(policy)[0], full_stick=(), sweep=None)


def _disturbed(base: Trial, name: str, level: float) -> Trial:
    return replace(base, disturbances=replace(Disturbances(), **{name: level}))


def _push_time(duration: float) -> float:
    return round(min(PUSH_AT_S, 0.4 * duration), 2)


def _pushed(base: Trial, duration: float, forward: float, left: float, speed: float) -> Trial:
    when = _push_time(duration)
    return replace(base, push=(when, forward * speed, left * speed), until=when + AFTER_S)


def _bisect(
    policy: PolicyUnderTest, trial_at: Callable[[float], Trial], levels: Sequence[float], unit: str
) -> dict[str, Any]:
    endings = {}

    def fails(level: float) -> bool:
        endings[level] = full_rollout(policy, trial_at(level)).ending
        return not endings[level].completed

    first = bisect_left(levels, True, key=fails)
    return {
        "unit": unit,
        "survives": levels[first - 1] if first else None,
        "fails": levels[first] if first < len(levels) else None,
        "trials": [{"level": level, "ending": endings[level].reason} for level in sorted(endings)],
    }
