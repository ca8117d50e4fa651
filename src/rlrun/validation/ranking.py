"""Orders several results like for like, with ties where the runs cannot tell two apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.robots.state import Array
from rlrun.validation.result import Result

CHATTER_WEIGHT = 0.1  # of a rad/s of chatter, against a rad or a m/s of error
TIE_SHARE = 0.05  # of the cost; a smaller difference is a tie, however steady it is
TIE_ERRORS = 2.0  # standard errors of the differences between runs of the same seed


def ranked(results: Sequence[Result]) -> list[Result]:
    """Best first, each with its `rank`, `error` and `spread`. Ties share a rank.

    The order is by verdict, runs completed, the unit of the error, and cost.
    """
    places: list[Result] = []
    leader: Result | None = None  # of those that tie
    for place, result in enumerate(sorted(results, key=_order), 1):
        errors = _column(result, "comparable_error")
        entry = result | {
            "rank": leader["rank"] if leader and _ties(leader, result) else place,
            "error": round(float(errors.mean()), 6) if errors.size else None,
            "spread": round(float(errors.std(ddof=1)), 6) if errors.size > 1 else None,
        }
        leader = entry if entry["rank"] == place else leader
        places.append(entry)
    return places


def best_by_task(ranking: Sequence[Result]) -> list[Result]:
    """Of those that pass, the first for each thing that they are asked to do."""
    best: dict[str, Result] = {}
    for result in ranking:
        if result["verdict"] == "pass":
            best.setdefault(result["export"]["task"], result)
    return list(best.values())


def _column(result: Result, key: str) -> Array:
    return np.array([run[key] for run in result.get("runs", []) if isinstance(run[key], float)])


def _costs(result: Result) -> Array:
    """Of each run that has figures."""
    chatter = CHATTER_WEIGHT * _column(result, "chatter")
    errors = _column(result, "comparable_error")
    return chatter + errors if len(errors) == len(chatter) else chatter


def _standing(result: Result) -> tuple[Any, ...]:
    completed = result["score"]["completed"] if result.get("score") else -1
    unit = result["score"]["error_unit"] if result.get("score") else ""
    return result["verdict"] != "pass", -completed, unit


def _order(result: Result) -> tuple[Any, ...]:
    """Among those that fall as often, the one that stays up longest comes first."""
    costs = _costs(result)
    played = sum(run["played_s"] for run in result.get("runs", []) if run["ending"] != "completed")
    return *_standing(result), -round(played), costs.mean() if costs.size else np.inf


def _ties(better: Result, worse: Result) -> bool:
    ours, theirs = _costs(better), _costs(worse)
    if _order(better)[:-1] != _order(worse)[:-1] or len(ours) != len(theirs) or len(ours) < 2:
        return False
    if better["export"]["task"] != worse["export"]["task"]:
        return False
    gaps = theirs - ours
    noise = TIE_ERRORS * gaps.std(ddof=1) / np.sqrt(len(gaps))
    return bool(gaps.mean() <= max(noise, TIE_SHARE * ours.mean()))
