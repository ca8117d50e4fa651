"""What is validated, and the conditions of one run."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from rlrun.exports.loading import load_spec
from rlrun.exports.resolve import Export
from rlrun.fsm.skills import MODEST_RANGES, Skills
from rlrun.policy.commands import velocity_channel
from rlrun.robots.robot import Robot
from rlrun.robots.state import STILL, Velocity
from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.sim_bridge.scene import Scene, load_scene

Schedule = tuple[tuple[float, Velocity], ...]  # each command with its duration, s

# Gentler commands than these fall into some walkers' dead zones.
USUAL: Schedule = ((2, STILL), (4, (0.5, 0, 0)), (3, (0, 0.5, 0)), (3, (0.3, 0, 0.8)), (3, STILL))
BRISK: Schedule = ((2, STILL), (4, (0.8, 0, 0)), (3, (0, -0.5, 0)), (3, (0.3, 0, -1)), (3, STILL))
STRESS = Disturbances(delay=0.0075, noise=1.0, accel_bias=0.1)


@dataclass(frozen=True, eq=False)
class PolicyUnderTest:
    spec: Export
    scene: Scene
    walker: Export | None  # that it hands over with; None where it is the walker itself

    @property
    def robot(self) -> Robot:
        return self.scene.robot

    @property
    def needs_estimate(self) -> bool:
        """Whether the policy or its walker does."""
        return self.spec.needs_estimate or bool(self.walker and self.walker.needs_estimate)

    def skills(self) -> Skills:
        """A new table of the walker and, if the policy is another, that policy."""
        return Skills(self.robot, self.walker or self.spec, [self.spec] if self.walker else [])

    def clamped(self, schedule: Schedule) -> Schedule:
        """As an operator could command it. A policy with an end takes no commands from here."""
        if self.spec.duration < math.inf:
            return ((self.spec.duration, STILL),)
        ranges = self.spec.command_ranges or MODEST_RANGES
        if not self.spec.takes_velocity:
            return tuple((seconds, STILL) for seconds, _ in schedule)
        clamp = velocity_channel(ranges).clamp
        return tuple((seconds, cast(Velocity, clamp(velocity))) for seconds, velocity in schedule)


@dataclass(frozen=True)
class Trial:
    seed: int  # decides the heading and the sensor errors
    disturbances: Disturbances = Disturbances()  # noqa: RUF009 (frozen)
    schedule: Schedule = USUAL
    until: float = math.inf  # the run is cut short this long after entry, s
    push: tuple[float, float, float] | None = None  # when, and the kick forward and left in m/s
    true_state: bool = False  # ground truth stands in for the estimator


@cache
def scene_of(robot: Robot, path: Path | None, locked: tuple[str, ...] = ()) -> Scene:
    """`load_scene`, once for each."""
    return load_scene(robot, path, locked)


@cache
def bundled_walker(robot: Robot) -> Export:
    return load_spec(robot.starter("walk"))


@dataclass(frozen=True)
class Environment:
    """Where exports are validated. By default on their own robot, with the bundled walker."""

    robot: Robot | None = None
    scene: Path | None = None
    walker: Export | None = None

    def subject(self, spec: Export) -> PolicyUnderTest:
        """A policy that has an end is a skill, as is any policy once a walker is given."""
        robot = self.robot or spec.robot
        walker = self.walker or (bundled_walker(robot) if spec.duration < math.inf else None)
        return PolicyUnderTest(spec, scene_of(robot, self.scene), walker)
