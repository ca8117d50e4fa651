"""Comparing runs of one task."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from rlrun.curves.findings import HEALTHY, Finding
from rlrun.curves.trends import CLEAR, Trend, number
from rlrun.curves.verdict import Judgement

_SPREAD = 0.25  # of the best reward, or of its gain if that is larger


def by_task(runs: Sequence[Judgement]) -> list[list[Judgement]]:
    """The runs that could be judged, grouped by their reward terms: only such rewards compare."""
    tasks = defaultdict(list)
    for run in runs:
        if run.best_iteration is not None:
            tasks[frozenset(run.trends.group("term"))].append(run)
    return list(tasks.values())


def best_run(runs: Sequence[Judgement]) -> Judgement | None:
    """The one with the highest reward at its best iteration. None among several tasks."""
    tasks = by_task(runs)
    if len(tasks) != 1:
        return None
    # The reward of a robot that stands still flatters it.
    return max(tasks[0], key=lambda run: (run.verdict != "standing_still", run.best_reward))


def compare(runs: Sequence[Judgement]) -> Iterator[Finding]:
    """Whether the seeds of each task agree, at the last iteration that all of them reached."""
    tasks = by_task(runs)
    if len(tasks) > 1:
        text = f"The runs have {len(tasks)} different sets of reward terms, which do not compare."
        yield Finding("not_comparable", max(run.iterations[1] for run in runs), text)
    for seeds in tasks:
        if len(seeds) > 1:
            yield _compare_seeds(seeds)


def _compare_seeds(seeds: Sequence[Judgement]) -> Finding:
    common = int(min(run.trends.steps[-1] for run in seeds))
    if late := [run.name for run in seeds if run.trends.steps[0] >= common]:
        text = f"{late[0]} begins after another run ends, so they are not compared as seeds."
        return Finding("not_comparable", common, text)
    rewards = [Trend(run.trends.all["reward"].values[run.trends.steps <= common]) for run in seeds]
    levels = [reward.final for reward in rewards]
    low, high = int(np.argmin(levels)), int(np.argmax(levels))
    scale = max(abs(levels[high]), levels[high] - rewards[high].first)
    noise = max(reward.noise for reward in rewards)
    text = (
        f"At iteration {common} the rewards of {len(seeds)} runs have a mean of "
        f"{number(float(np.mean(levels)))}, and range from {number(levels[low])} "
        f"({seeds[low].name}) to {number(levels[high])} ({seeds[high].name})."
    )
    unwell = [f"{run.name} ({run.verdict})" for run in seeds if run.verdict not in HEALTHY]
    mixed = 0 < len(unwell) < len(seeds)
    if mixed:
        text += f" Not all of them learn: {', '.join(unwell)}."
    if mixed or levels[high] - levels[low] > max(CLEAR * noise, _SPREAD * scale):
        remedy = (
            "If only the seed differs, lower the learning rate or use a larger batch, and judge "
            "any change on 3 to 5 seeds."
        )
        return Finding("seeds_differ", common, text, remedy)
    remedy = "Two runs may agree by chance: use 3 to 5." if len(seeds) < 3 else ""
    return Finding("seeds_agree", common, text, remedy)
