"""One run's verdict and its best iteration."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from rlrun.curves.collapse import crash, fall
from rlrun.curves.findings import Finding
from rlrun.curves.logs import Log
from rlrun.curves.progress import progress
from rlrun.curves.standing import standing_still
from rlrun.curves.symptoms import symptoms
from rlrun.curves.trends import CLEAR, Trends, number

MIN_BLOCKS = 8  # of 5 iterations
MIN_TO_BLAME = 150  # iterations; healthy runs can begin with a hundred that show little


@dataclass(frozen=True)
class Judgement:
    """What the rules made of a log. It keeps the trends, which are far smaller than the log."""

    name: str
    iterations: tuple[int, int]  # the first and the last
    notes: list[str]
    trends: Trends
    findings: list[Finding]  # the verdict comes first
    best_iteration: int | None = None
    best_reward: float | None = None
    checkpoint: str | None = None

    @property
    def verdict(self) -> str:
        """The first finding's kind."""
        return self.findings[0].kind

    @property
    def headline(self) -> str:
        """The verdict, the run and its extent."""
        first, last = self.iterations
        return f"{self.verdict.upper().replace('_', ' ')}  {self.name}: iterations {first}-{last}"

    @property
    def best(self) -> str:
        """The best iteration in words, if there is one."""
        if self.best_reward is None:
            return ""
        saved = f"; the nearest checkpoint is {self.checkpoint}" if self.checkpoint else ""
        return f"iteration {self.best_iteration}, with reward {number(self.best_reward)}{saved}"


def judge(log: Log) -> Judgement:
    """Apply every rule."""
    last = max(int(curve.steps[-1]) for curve in log.curves.values())
    iterations = (min(log.starts), last)
    crashed = crash(log)
    trends = Trends(log, until=crashed.iteration if crashed else None)
    text = f"The run is too short to tell: it has only iterations {iterations[0]} to {last}."
    if "reward" not in log.curves:
        text = "No episode's reward has been logged, so there is no telling yet."
    remedy = f"Look again after {MIN_TO_BLAME} iterations or more."
    too_short = Finding("too_short", last, text, remedy)
    if len(trends.steps) < MIN_BLOCKS:
        return Judgement(log.name, iterations, log.notes, trends, [crashed or too_short])
    early = last - iterations[0] + 1 < MIN_TO_BLAME
    dip = fall(trends)
    collapse = dip if dip and dip.kind == "collapsing" else None
    verdict = crashed or collapse or (None if early else standing_still(trends)) or progress(trends)
    if early and not crashed and verdict.kind != "learning":
        # A fall says enough by itself, but only from a level that was worth having.
        verdict = collapse if collapse and trends.all["reward"].smooth.max() > 0 else too_short
    if verdict is too_short:
        return Judgement(log.name, iterations, log.notes, trends, [too_short])
    findings = [verdict]
    if dip and dip is not verdict:
        findings.append(dip)
    findings += symptoms(trends, verdict.kind)
    until = min((found.iteration for found in (crashed, collapse) if found), default=last + 1)
    block = _best_block(trends, until)
    best = int(trends.steps[block])
    reward = float(trends.all["reward"].smooth[block])
    checkpoint = _checkpoint(log, best, until)
    return Judgement(log.name, iterations, log.notes, trends, findings, best, reward, checkpoint)


def _best_block(trends: Trends, until: int) -> int:
    """The highest smoothed reward, among blocks with the hardest task and with long episodes."""
    blocks = np.flatnonzero(trends.steps <= until)
    for trend in trends.group("curriculum").values():
        level = np.abs(trend.smooth)
        margin = max(CLEAR * trend.noise, 0.1 * np.ptp(level))
        blocks = blocks[level[blocks] >= level[blocks[-1]] - margin]
    if length := trends.all.get("length"):
        blocks = blocks[np.abs(length.smooth[blocks]) >= length.smooth[blocks[-1]] / 2]
    latest_first = blocks[::-1]
    return int(latest_first[np.argmax(trends.all["reward"].smooth[latest_first])])


def _checkpoint(log: Log, best: int, until: int) -> str | None:
    """The nearest of rsl_rl's checkpoints beside the log, by its name alone."""
    matches = (re.fullmatch(r"model_([0-9]+)\.pt", path.name) for path in log.folder.glob("*.pt"))
    saved = {int(m[1]): m[0] for m in matches if m and int(m[1]) <= until}
    return saved[min(saved, key=lambda iteration: abs(iteration - best))] if saved else None
