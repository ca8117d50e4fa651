"""A self-contained HTML page, built block by block. All text is escaped."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import jinja2
from matplotlib.figure import Figure

from rlrun import __version__
from rlrun.outputs import whole
from rlrun.reports.animation import animation_data
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array


class Page:
    """An HTML page. Each method appends a block, and `write` saves them."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._blocks: list[dict[str, Any]] = []

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, **content})

    def heading(self, text: str) -> None:
        """Add a section's heading."""
        self._add("heading", text=text)

    def text(self, text: str, tone: Literal["", "good", "bad", "note"] = "") -> None:
        """Add a paragraph, coloured by `tone`."""
        self._add("text", text=text, tone=tone)

    def code(self, text: str) -> None:
        """Add preformatted text. Lines that start with + or - are coloured as a diff."""
        self._add("code", lines=text.splitlines())

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]], folded: str = "") -> None:
        """Add a table, unless it has no rows. With a `folded` caption it opens on a click."""
        if cells := [[_cell(value) for value in row] for row in rows]:
            self._add("table", header=header, rows=cells, folded=folded)

    def figure(self, figure: Figure, description: str) -> None:
        """Add a plot as an embedded PNG, with `description` as its alternative text."""
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=130)
        self._add("figure", png=base64.b64encode(image.getvalue()).decode(), text=description)

    def animation(
        self,
        robot: Robot,
        qpos: Array,
        dt: float,
        ghost: Array | None = None,
        captions: Sequence[str] = (),
        start: float = 0.0,
    ) -> None:
        """Add a player for poses that are `dt` s apart, on a clock that begins at `start` s.

        Rows of `qpos` and `ghost` are the root's position in m, its wxyz quaternion, and the
        robot's joints in rad. A row of `ghost` that holds NaN is not drawn.
        """
        self._add("animation", data=animation_data(robot, qpos, dt, ghost, captions, start))

    def write(self, path: Path) -> None:
        """Save the page as one file."""
        loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
        template = jinja2.Environment(loader=loader, autoescape=True).get_template("page.html")
        html = template.render(title=self._title, blocks=self._blocks, version=__version__)
        with whole(path) as partial:
            partial.write_text(html, encoding="utf-8", errors="replace")


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{round(value, 3) + 0.0:.4g}"
    return "-" if value is None else str(value)
