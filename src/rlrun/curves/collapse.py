"""Runs that lose what they had learnt, and dips that only look like it."""

from __future__ import annotations

import numpy as np

from rlrun.curves.findings import Finding
from rlrun.curves.logs import Log
from rlrun.curves.trends import CLEAR, Trends, number

FALL = 0.25  # of the reward's peak, or of its gain if that is larger
_DEEP_FALL = 0.6
_LAG = 50  # iterations that the mean over ended episodes may trail a change
_GENTLER = "lower the learning rate, the clip range or the epochs, or use a larger batch"


def crash(log: Log) -> Finding | None:
    """The learner's numbers became NaN or infinite, and stayed so."""
    broken = {}
    for name in ("reward", "value_loss", "policy_loss", "std"):
        if curve := log.curves.get(name):
            since = int(np.flatnonzero(np.isfinite(curve.values)).max(initial=-1)) + 1
            # A reward may be NaN for a while only because no episode ended.
            if len(curve.steps) - since >= (1 if name != "reward" else 5 if since else _LAG):
                broken[name] = int(curve.steps[since])
    if not broken:
        return None
    first = min(broken.values())
    text = f"From iteration {first} the log has NaN or infinity for {', '.join(broken)}."
    remedy = (
        "Go back to a checkpoint from before it. Look for an observation or a reward term that "
        "is not finite, or physics that blows up; then lower the learning rate."
    )
    return Finding("collapsing", first, text, remedy)


def fall(trends: Trends) -> Finding | None:
    """The reward ends far below its peak, or else its deepest passing fall."""
    reward = trends.all["reward"]
    peaks = np.maximum.accumulate(reward.smooth)
    scale = np.maximum(np.abs(peaks), peaks - np.minimum.accumulate(reward.smooth))
    levels = np.append(reward.smooth[:-1], reward.last)
    drops = peaks - levels
    shares = np.where(drops > 2 * CLEAR * reward.noise, drops / np.maximum(scale, 1e-12), 0)
    lasts = shares[-1] > FALL
    low = len(levels) - 1 if lasts else int(np.argmax(shares))
    if not lasts and shares[low] < 2 * FALL:
        return None
    peak = int(np.argmax(levels[: low + 1]))
    onset, steep, landed = (
        peak + int(np.flatnonzero(levels[peak : low + 1] >= peaks[low] - part * drops[low])[-1])
        for part in (0.1, 0.25, 0.75)
    )
    iteration = int(trends.steps[onset])
    evidence = [
        f"After iteration {iteration} the reward fell from {number(peaks[low])} to "
        f"{number(levels[low])}, against a noise of {number(reward.noise)}"
    ]
    shorter = True
    if length := trends.all.get("length"):
        before, after = length.smooth[[peak, low]]
        if length.exceeds(after, before, 0.2):
            return None  # while penalties outweigh rewards, surviving longer costs reward
        shorter = after < before / 2
        evidence.append(f"episodes went from {before:.0f} to {after:.0f} steps")
    start = min(max(steep - 1, 0), int(np.searchsorted(trends.steps, trends.steps[steep] - _LAG)))
    end = min(landed + 1, low)
    jump = _kl_jump(trends, min(start, onset), end)
    harder = trends.harder(start, end)
    text = "; ".join(filter(None, [*evidence, jump, harder])) + "."
    if harder and not jump and not (shorter and shares[low] > _DEEP_FALL):
        remedy = "A harder task pays less. Compare checkpoints with `rlrun validate` first."
        return Finding("curriculum_dip", iteration, text, remedy)
    if not lasts:
        return Finding("setback", iteration, f"{text} It came back.", f"If it recurs, {_GENTLER}.")
    slower = ", and slow the curriculum" if harder else ""
    remedy = f"Go back to the best iteration. Then {_GENTLER}{slower}."
    return Finding("collapsing", iteration, text, remedy)


def _kl_jump(trends: Trends, start: int, end: int) -> str | None:
    if kl := trends.all.get("kl"):
        before = kl.values[start // 2 : max(start + 1, len(kl.values) // 10)]  # it may begin at 0
        usual = float(np.median(before))
        highest = kl.values[start : end + 1].max()
        if kl.exceeds(highest, usual, 2 / 3):
            return f"KL jumped from {number(usual)} to {number(highest)}"
    return None
