"""The virtual robot's gantry, which catches the robot only where a real one would."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from rlrun.robots import g1, rotations
from rlrun.sim_bridge.gantry import HANGING, RELEASED, STANDING
from rlrun.sim_bridge.simulator import Simulator

DAMPING, POSTURE, POLICY = "damping", "posture", "policy"  # what the commands in force are for
REACH = 0.5  # of the slack straps, from where the gantry let go, m
FALLEN_TILT = 1.0  # rad
LYING_SPEED = 0.2  # of the pelvis, m/s
FETCH_S = 2.0  # after a fall, until the gantry comes for the robot


class VirtualGantry:
    """In mode `auto` it stays where it lets go. `hold` brings it to the robot; `off` removes it."""

    def __init__(self, simulator: Simulator, say: Callable[[str], None]) -> None:
        self._simulator = simulator
        self._say = say
        self.mode = "off" if simulator.gantry.away else "auto"
        self.falls = 0
        self._place = simulator.root_pos[:2].copy()
        self._fell_at = 0.0 if simulator.gantry.away else math.inf  # or when it lay down
        self._balancing = False

    def update(self, commands: str, now: float) -> None:
        """`commands` is DAMPING, POSTURE or POLICY, and `now` the robot's time in s."""
        simulator = self._simulator
        gantry = self._simulator.gantry
        if gantry.carrying or self.mode == "hold":
            self._place[:] = simulator.root_pos[:2]
        if commands == POLICY:
            self._balancing = True
            self._fell_at = math.inf
            gantry.clearance = STANDING if self.mode == "hold" else RELEASED
            return
        away = float(np.linalg.norm(simulator.root_pos[:2] - self._place))
        if gantry.carrying and not self._balancing:
            self._fell_at = math.inf
        elif self._fell_at == math.inf and self._is_down():
            self._fell_at = now
            if self._balancing and self._lies_still():
                self._say("the robot was lying still when its policy ended")
            else:
                self.falls += 1
                self._say(f"FALL: the robot is down, {away:.1f} m from the gantry")
        holding = gantry.carrying or gantry.clearance is not None
        caught = self._balancing and away <= REACH
        fetched = now >= self._fell_at + FETCH_S
        if self.mode == "hold":
            gantry.clearance = STANDING
        elif self.mode == "auto" and (holding or caught or fetched):
            gantry.clearance = HANGING if commands == DAMPING else STANDING
        else:
            gantry.clearance = RELEASED
            if self._balancing and self.mode == "auto":
                self._say(f"nothing holds the robot: it is {away:.1f} m from the gantry")
        self._balancing = False

    def _lies_still(self) -> bool:
        simulator = self._simulator
        low = simulator.height < g1.FALLEN_HEIGHT
        return bool(low and np.linalg.norm(simulator.root_vel) < LYING_SPEED)

    def _is_down(self) -> bool:
        simulator = self._simulator
        tilted = rotations.tilt(simulator.root_quat) > FALLEN_TILT
        return bool(tilted or simulator.height < g1.FALLEN_HEIGHT)
