"""The few kinds of plot that reports are made of. Labels are plain text, never TeX."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlrun.robots.state import Array

WIDTH = 9.0  # inches
# For building figures and for drawing them, as a decorator.
styled = matplotlib.rc_context(
    {
        "font.size": 9,
        "text.parse_math": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "lines.linewidth": 1.2,
    }
)


def _figure(height: float, rows: int = 1, columns: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=rows > 1, sharey=columns > 1, squeeze=False)
    return figure, list(grid.ravel())


def lines(x: Array, panels: Mapping[str, Mapping[str, Array]], xlabel: str = "time, s") -> Figure:
    """Stacked panels, each under its y label, of curves by name. Short curves end early."""
    figure, axes = _figure(0.7 + 1.5 * len(panels), rows=len(panels))
    for panel, (ylabel, curves) in zip(axes, panels.items(), strict=True):
        drawn = [panel.plot(x[: len(y)], y)[0] for y in curves.values()]
        panel.set_ylabel(ylabel)
        panel.grid(alpha=0.3)
        if len(curves) > 1:
            panel.legend(drawn, list(curves), loc="upper left", bbox_to_anchor=(1, 1))
    axes[-1].set_xlabel(xlabel)
    return figure


def heatmap(x: Array, names: Sequence[str], values: Array, label: str) -> Figure:
    """`values` is [x, name], with x evenly spaced in s. Signed values get a diverging scale."""
    figure, (axes,) = _figure(0.8 + 0.15 * len(names))
    top = max(float(np.nanpercentile(np.abs(values), 99.5)), 1e-6)
    signed = np.nanmin(values) < 0
    image = axes.imshow(
        values.T,
        "RdBu_r" if signed else "magma_r",
        vmin=-top if signed else 0,
        vmax=top,
        aspect="auto",
        interpolation="nearest",
        extent=(x[0], x[-1] + 1e-6, len(names) - 0.5, -0.5),
    )
    axes.set_yticks(range(len(names)), names, fontsize=7)
    axes.set_xlabel("time, s")
    figure.colorbar(image, label=label, aspect=40)
    return figure


def bars(names: Sequence[str], panels: Mapping[str, Sequence[float] | Array]) -> Figure:
    """Panels side by side, each with one bar per name."""
    figure, axes = _figure(1.0 + len(names) * (0.15 if len(names) > 12 else 0.3), 1, len(panels))
    for panel, (label, values) in zip(axes, panels.items(), strict=True):
        panel.barh(range(len(names)), values)
        panel.set_xlabel(label)
        panel.set_xlim(left=0)
        panel.grid(axis="x", alpha=0.3)
        if not np.any(values):
            panel.set_xticks([0])
            panel.text(0.5, 0.5, "none", color="grey", ha="center", transform=panel.transAxes)
    axes[0].set_yticks(range(len(names)), names, fontsize=8)
    axes[0].set_ylim(len(names) - 0.4, -0.6)
    return figure
