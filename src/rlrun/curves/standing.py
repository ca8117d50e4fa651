"""Runs whose reward rises because the robot stops moving."""

from __future__ import annotations

import numpy as np

from rlrun.curves import tags
from rlrun.curves.findings import Finding
from rlrun.curves.trends import Trend, Trends, number

_PROGRESS = 0.15
_REMEDY = (
    "Weaken the penalties on motion and any reward for staying alive, or raise the task's reward. "
    "Watch the policy first: if it was meant to stand, or already knew its task, all is well."
)


def standing_still(trends: Trends) -> Finding | None:
    """The robot stays up and earns more, but does its task no better or takes no steps."""
    reward = trends.all["reward"]
    length = trends.all.get("length")
    if not length or (trends.completed is not None and trends.completed < 0.5):
        return None
    longer = length.exceeds(length.final, length.first, 0.5)
    if not (longer or reward.exceeds(reward.final, reward.first, 0.1)):
        return None
    if not (evidence := _no_steps(trends) or _no_progress(trends)):
        return None
    text = (
        f"The reward went from {number(reward.first)} to {number(reward.final)} and episodes "
        f"last {length.final:.0f} steps, but {evidence}."
    )
    upright = np.argmax(length.smooth >= 0.9 * length.final)
    return Finding("standing_still", int(trends.steps[upright]), text, _REMEDY)


def _per_step(trends: Trends, trend: Trend) -> Trend:
    """A sum over an episode grows with survival alone. This is it for one of the final length."""
    length = trends.all["length"]
    return Trend(trend.values * length.final / np.maximum(length.values, 1))


def _no_steps(trends: Trends) -> str | None:
    if not trends.group("term", tags.SPEED_TERM):
        return None
    for name, term in trends.group("term", tags.STEPPING_TERM).items():
        term = _per_step(trends, term)
        peak = term.smooth.max()
        if term.smooth.min() >= 0 and term.exceeds(peak, term.final, 0.9):
            share = term.final / peak
            return f"the feet stay down: per step, {name} earns {share:.0%} of what it once did"
    return None


def _no_progress(trends: Trends) -> str | None:
    task = _task(trends)
    # A policy that began trained, or whose task grew harder, does well to hold its level.
    lenient = trends.resumed or trends.harder()
    for trend, sign in task.values():
        better, worse = (trend.final, trend.first)[::sign]
        if better - worse > _PROGRESS * abs(better):  # clear or not: noise must not convict
            return None
        if lenient and not trend.exceeds(worse, better, 0.4):
            return None
    calmer = []
    if penalties := [term.values for term in trends.group("term").values() if term.final < 0]:
        cost = _per_step(trends, Trend(-np.sum(penalties, axis=0)))
        if not cost.exceeds(cost.first, cost.final, 0.2):
            return None
        calmer.append(f"penalties per step shrank by {1 - cost.final / cost.first:.0%}")
    if std := trends.all.get("std"):
        if not std.exceeds(std.first, std.final, 0.2):
            return None
        calmer.append(f"the action noise fell from {number(std.first)} to {number(std.final)}")
    if not (task and calmer):
        return None
    name, (trend, _) = next(iter(task.items()))
    change = f"{name} went from {number(trend.first)} to {number(trend.final)}"
    return f"the task is done no better: {change}, while {' and '.join(calmer)}"


def _task(trends: Trends) -> dict[str, tuple[Trend, int]]:
    """The measures of the task, each with 1 if more is better and -1 if less is."""
    task = {}
    for name, error in (trends.group("error", tags.SPEED_ERROR) or trends.group("error")).items():
        # Isaac Lab and mjlab sum the speed's error over the episode, so it climbs with its length.
        if tags.SPEED_ERROR.search(name) and error.smooth.max() > 1.5 * error.first:
            task[f"{name}, at equal episode length,"] = (_per_step(trends, error), -1)
        else:
            task[name] = (error, -1)
    named = trends.group("term", tags.SPEED_TERM) or trends.group("term", tags.TRACKING_TERM)
    for name, term in named.items():
        if term.smooth.max() > 0:
            task[f"{name}, at equal episode length,"] = (_per_step(trends, term), 1)
    if task:
        return task
    # With no telling what the task is, any rise of what is paid for counts as progress.
    terms = trends.group("term").items()
    paid = [t.values for name, t in terms if t.final > 0 and not tags.SURVIVAL_TERM.search(name)]
    return {"the sum of its rewards": (Trend(np.sum(paid, axis=0)), 1)} if paid else {}
