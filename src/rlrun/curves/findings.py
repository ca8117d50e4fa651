"""What the rules say."""

from __future__ import annotations

from dataclasses import dataclass

HEALTHY = ("learning", "converged")


@dataclass(frozen=True)
class Finding:
    """A statement about a run. `kind` is for programs, and is listed in docs/curves.md."""

    kind: str
    iteration: int  # where it began, or the last one for a state at the end
    text: str  # the evidence
    remedy: str = ""
