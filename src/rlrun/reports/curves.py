"""The HTML report of training runs: findings, and the curves that they rest on."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rlrun.curves.findings import HEALTHY, Finding
from rlrun.curves.review import Review
from rlrun.curves.seeds import by_task
from rlrun.curves.trends import Trend, number
from rlrun.curves.verdict import Judgement
from rlrun.reports import plots
from rlrun.reports.page import Page

MAX_PLOTTED_RUNS = 10
_MAX_LINES = 6  # in a panel
_MAX_LABEL = 32
_TASK = {"reward": "reward", "length": "episode, steps", "falls": "falls per second"}
_LEARNER = {
    "std": "action noise",
    "kl": "KL",
    "clip_fraction": "clip fraction",
    "learning_rate": "learning rate",
    "value_loss": "value loss",
    "explained_variance": "explained variance",
    "speed": "samples per second",
}


@plots.styled
def write_curves_report(review: Review, path: Path) -> None:
    """Write one page for all the runs."""
    page = Page("Training curves")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables have the name in full
        if len(review.runs) > 1:
            _comparison(page, review)
        for place, run in enumerate(review.runs):
            _run(page, run, plotted=place < MAX_PLOTTED_RUNS)
    for name in review.skipped:
        page.text(f"Skipped {name}: it has no readable curves.", "note")
    page.write(path)


def _comparison(page: Page, review: Review) -> None:
    numbers = {run.name: place for place, run in enumerate(review.runs, 1)}
    rows = [
        (numbers[run.name], run.name, run.verdict, run.best_iteration, run.best_reward)
        for run in review.runs
    ]
    page.table(("run", "folder", "verdict", "best iteration", "reward there"), rows)
    _findings(page, review.comparisons)
    for seeds in [seeds for seeds in by_task(review.runs) if len(seeds) > 1][:MAX_PLOTTED_RUNS]:
        steps = np.unique(np.concatenate([run.trends.steps for run in seeds]))
        panels: dict[str, dict[str, np.ndarray]] = {}
        for name, label in _TASK.items():
            if all(name in run.trends.all for run in seeds):
                panels[label] = {
                    f"run {numbers[run.name]}": np.interp(
                        steps, run.trends.steps, run.trends.all[name].values, np.nan, np.nan
                    )
                    for run in seeds[:MAX_PLOTTED_RUNS]
                }
        figure = plots.lines(steps, panels, "iteration")
        for axes in figure.axes[1:]:  # one legend serves all, and may be taller than a panel
            axes.legend([], []).remove()
        page.figure(figure, "The runs side by side")


def _run(page: Page, run: Judgement, plotted: bool) -> None:
    page.heading(run.name)
    if run.verdict == "too_short":
        page.text(run.headline)
    else:
        page.text(run.headline, "good" if run.verdict in HEALTHY else "bad")
    _findings(page, run.findings)
    if run.best:
        page.text(f"Best: {run.best}.")
    for note in run.notes:
        page.text(f"Note: {note}.", "note")
    trends = run.trends
    if plotted and len(trends.steps) > 1:
        terms = trends.group("term").items()
        task = _single(run, _TASK) | {
            "endings, share": trends.endings,
            "curriculum": trends.group("curriculum"),
            "task error": trends.group("error"),
            "largest rewards": {name: term for name, term in terms if term.final > 0},
            "largest penalties": {name: term for name, term in terms if term.final < 0},
        }
        page.text("Curves are medians of blocks of iterations. Dashes mark the best one.", "note")
        page.figure(_figure(run, task), "Reward, episodes and their terms")
        if learner := _single(run, _LEARNER):
            page.figure(_figure(run, learner), "The learner")
    rows = [(name, number(trend.first), number(trend.final)) for name, trend in trends.all.items()]
    page.table(("curve", "at first", "in the last tenth"), rows, folded="Every curve")


def _findings(page: Page, findings: Sequence[Finding]) -> None:
    rows = [(found.kind, found.iteration, found.text, found.remedy) for found in findings]
    page.table(("finding", "iteration", "evidence", "next step"), rows)


def _single(run: Judgement, labels: Mapping[str, str]) -> dict[str, dict[str, Trend]]:
    trends = run.trends.all
    return {label: {"": trends[name]} for name, label in labels.items() if name in trends}


def _figure(run: Judgement, groups: Mapping[str, Mapping[str, Trend]]) -> Figure:
    panels = {}
    for label, group in groups.items():
        largest = sorted(group.items(), key=lambda item: -np.abs(item[1].smooth).max())
        if largest:
            panels[label] = {name[-_MAX_LABEL:]: t.values for name, t in largest[:_MAX_LINES]}
    figure = plots.lines(run.trends.steps, panels, "iteration")
    for axes, curves in zip(figure.axes, panels.values(), strict=True):
        if len(curves) == 1 and "" not in curves:
            axes.legend(list(curves), loc="upper left", bbox_to_anchor=(1, 1))
        if run.best_iteration is not None:
            axes.axvline(run.best_iteration, color="grey", linestyle="--")
    return figure
