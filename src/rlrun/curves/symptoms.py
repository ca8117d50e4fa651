"""Findings beside the verdict: exploration, the size of updates, the critic, endings and speed."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rlrun.curves.findings import Finding
from rlrun.curves.tags import GOOD_ENDING
from rlrun.curves.trends import Trends, number

_LOWEST_RATE = 1.01e-5  # rsl_rl's adaptive schedule stops at 1e-5


def symptoms(trends: Trends, verdict: str) -> Iterator[Finding]:
    """Some are common in healthy runs, and are told only where they may explain a bad one."""
    if verdict == "converged":
        yield from _slipping(trends)
    yield from _endings(trends)
    yield from _exploration(trends, verdict)
    if verdict in ("stalled", "collapsing"):
        yield from _updates(trends, verdict)
    yield from _critic(trends, verdict)
    speed = trends.all.get("speed")
    if speed and speed.exceeds(speed.at(0.3), speed.final, 0.3):
        text = f"Samples per second fell from {number(speed.at(0.3))} to {number(speed.final)}."
        remedy = "Look for a leak of memory, heavy logging, or other work on the machine."
        yield Finding("slowing", int(trends.steps[-1]), text, remedy)


def _slipping(trends: Trends) -> Iterator[Finding]:
    reward = trends.all["reward"]
    peak = max(reward.at(tenth / 10) for tenth in range(1, 10))
    if reward.exceeds(peak, reward.final, 0.1) and not trends.harder():
        text = f"The reward has slipped from {number(peak)} to {number(reward.final)}."
        since = trends.steps[np.argmax(reward.smooth)]
        yield Finding("slipping", int(since), text, "Use the best iteration, and not the last.")


def _endings(trends: Trends) -> Iterator[Finding]:
    bad = {name: t.last for name, t in trends.endings.items() if not GOOD_ENDING.search(name)}
    if trends.completed is not None and sum(bad.values()) > 0.2:
        worst = sorted(bad, key=lambda name: -bad[name])[:3]
        shares = ", ".join(f"{bad[name]:.0%} by {name!r}" for name in worst if bad[name] >= 0.01)
        remedy = f"If that lasts, watch the episodes that {worst[0]!r} ends, and check its limit."
        yield Finding("endings", int(trends.steps[-1]), f"Episodes end early: {shares}.", remedy)


def _exploration(trends: Trends, verdict: str) -> Iterator[Finding]:
    if not (std := trends.all.get("std")):
        return
    lowest = int(np.argmin(std.smooth))
    if std.exceeds(std.last, std.smooth[lowest], 1 / 3):
        text = (
            f"The action noise (standard deviation) climbed from {number(std.smooth[lowest])} "
            f"at iteration {trends.steps[lowest]} to {number(std.last)}."
        )
        remedy = "Check whether actions are clipped or have no cost, and lower the entropy bonus."
        yield Finding("std_growing", int(trends.steps[lowest]), text, remedy)
    elif verdict == "stalled" and std.exceeds(std.first, std.final, 0.7):
        text = (
            f"The action noise (standard deviation) fell from {number(std.first)} to "
            f"{number(std.final)}, so the policy has almost stopped exploring."
        )
        remedy = "Raise the entropy bonus, lower the learning rate, and check the action scale."
        since = trends.steps[np.argmax(std.smooth < std.first / 2)]
        yield Finding("std_vanishing", int(since), text, remedy)


def _updates(trends: Trends, verdict: str) -> Iterator[Finding]:
    last = int(trends.steps[-1])
    final = {name: trend.final for name, trend in trends.all.items()}
    labels = {"kl": "KL", "clip_fraction": "clip fraction", "learning_rate": "learning rate"}
    sizes = ", ".join(f"{labels[name]} {number(final[name])}" for name in labels if name in final)
    if final.get("kl", 0) > 0.1 or final.get("clip_fraction", 0) > 0.5:
        remedy = "Lower the learning rate or the epochs, or use a larger batch."
        yield Finding("large_updates", last, f"Updates are large: {sizes}.", remedy)
    elif verdict == "stalled" and min(final.get("kl", 1), final.get("clip_fraction", 1)) < 1e-3:
        text = f"Updates hardly change the policy: {sizes}."
        yield Finding("small_updates", last, text, "Raise the learning rate or the epochs.")
    elif "kl" not in final and final.get("learning_rate", 1) < _LOWEST_RATE:
        text = "The learning rate is at 1e-5 or less, where a large KL drives an adaptive one."
        remedy = "If it is fixed, raise it. If it adapts, log KL and try a larger batch."
        yield Finding("low_rate", last, text, remedy)


def _critic(trends: Trends, verdict: str) -> Iterator[Finding]:
    explained = trends.all.get("explained_variance")
    loss = trends.all.get("value_loss")
    if explained and explained.final < 0.1:
        text = f"The critic predicts little: its explained variance is {explained.final:.2f}."
    elif loss and verdict != "learning" and loss.exceeds(loss.final, loss.at(0.5), 0.9):
        text = f"The value loss grew from {number(loss.at(0.5))} to {number(loss.final)}."
    else:
        return
    remedy = "Check the reward's scale, the handling of time-outs and the critic's learning rate."
    yield Finding("critic", int(trends.steps[-1]), text, remedy)
