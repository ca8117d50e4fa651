"""All that a run is given, loaded and checked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rlrun.session.backends import Real, Sim
from rlrun.session.policies import Policies


@dataclass(frozen=True)
class RunConfig:
    """`Session` describes the fields."""

    policies: Policies
    backend: Sim | Real
    record: Path | None = None
    max_speed: float = math.inf
    viewer: str | None = None
    port: int = 8080
    ros: str | None = None
    ros_args: Sequence[str] = ()

    @property
    def hardware(self) -> bool:
        """Whether the backend is the robot."""
        return isinstance(self.backend, Real)
