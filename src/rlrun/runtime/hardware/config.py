"""What the processes of a hardware run are told before they start."""

from __future__ import annotations

import math
from dataclasses import dataclass

from rlrun.fsm.skills import Skills
from rlrun.robots.unitree.link import STATE_TIMEOUT_S
from rlrun.robots.unitree.network import Network


@dataclass(frozen=True)
class LoopConfig:
    """The policies, where the robot is, and the limits of the run."""

    skills: Skills
    network: Network
    max_speed: float = math.inf  # m/s
    state_timeout: float = STATE_TIMEOUT_S  # s
    mode_machine: int | None = None  # one that the user vouches for
    locked: tuple[str, ...] = ()  # the joints that the policies were chosen and validated without
