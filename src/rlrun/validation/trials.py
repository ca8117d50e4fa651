"""What is validated, and the conditions of one run."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import cast

from rlrun.exports.loading import load_spec
from rlrun.exports.resolve import Export
from rlrun.fsm.floor import PATIENCE_S
from rlrun.fsm.skills import MODEST_RANGES, Skills, floor_role
from rlrun.policy.commands import velocity_channel
from rlrun.robots.robot import Robot
from rlrun.robots.state import STILL, Velocity
from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.sim_bridge.scene import Scene, load_scene

Schedule = tuple[tuple[float, Velocity], ...]  # each command with its duration, s

FULL = math.inf  # full stick: the end of the policy's range

# The moderate commands, by which a walker is measured. Gentler ones fall into some dead zones.
NORMAL_SCHEDULE: Schedule = (
    (2, STILL),
    (4, (0.5, 0, 0)),
    (3, (0, 0.5, 0)),
    (3, (0.3, 0, 0.8)),
    (3, STILL),
)
FAST_SCHEDULE: Schedule = (
    (2, STILL),
    (4, (0.8, 0, 0)),
    (3, (0, -0.5, 0)),
    (3, (0.3, 0, -1)),
    (3, STILL),
)
# All that an operator can ask, which it must survive: each axis, and each corner, with reversals.
AXES_SCHEDULE: Schedule = (
    *((3, (sign * FULL, 0, 0)) for sign in (1, -1)),
    *((2, (0, sign * FULL, 0)) for sign in (1, -1)),
    *((2, (0, 0, sign * FULL)) for sign in (1, -1)),
    (1.5, STILL),
)
CORNERS_SCHEDULE: Schedule = (
    *(
        (2, (sign * FULL, sign * left * FULL, sign * turn * FULL))
        for turn, left, sign in product((1, -1), repeat=3)
    ),
    (1.5, STILL),
)
STRESS = Disturbances(delay=0.0075, noise=1.0, accel_bias=0.1)


@dataclass(frozen=True, eq=False)
class PolicyUnderTest:
    """An export, with the scene that it runs in and the walker that it hands over with."""

    spec: Export
    scene: Scene
    walker: Export | None  # that it hands over with; None where it is the walker itself
    role: str | None = None  # GET_UP or GET_DOWN, where it begins or ends on the floor

    @property
    def walks(self) -> bool:
        """Whether it goes on for ever, under an operator's commands."""
        return self.spec.duration == math.inf and not self.role

    @property
    def robot(self) -> Robot:
        """The simulated robot, which may not be the one that the export was made for."""
        return self.scene.robot

    @property
    def needs_estimate(self) -> bool:
        """Whether the policy or its walker needs the state estimator."""
        return self.spec.needs_estimate or bool(self.walker and self.walker.needs_estimate)

    def skills(self) -> Skills:
        """A new table of the walker and, if the policy is another, that policy."""
        if self.walker and self.role:
            return Skills(self.robot, self.walker, [], **{self.role: self.spec})
        return Skills(self.robot, self.walker or self.spec, [self.spec] if self.walker else [])

    def commands(self, trial: Trial) -> Schedule:
        """The trial's commands within the policy's ranges. A finite skill is told to stand."""
        if not self.walks:
            return ((self.spec.duration if self.spec.steps else PATIENCE_S, STILL),)
        if not self.spec.takes_velocity:
            return tuple((seconds, STILL) for seconds, _ in trial.schedule)
        clamp = velocity_channel(self.spec.command_ranges or MODEST_RANGES).clamp
        schedule = trial.schedule + trial.full_stick
        return tuple((seconds, cast(Velocity, clamp(velocity))) for seconds, velocity in schedule)


@dataclass(frozen=True)
class Trial:
    """The conditions of one run."""

    seed: int  # decides the heading and the sensor errors
    disturbances: Disturbances = Disturbances()  # noqa: RUF009 (frozen)
    schedule: Schedule = NORMAL_SCHEDULE
    full_stick: Schedule = ()  # after that, for a policy that takes a velocity
    sweep: Velocity | None = None  # under which it then tries the range of each named command
    lying: str | None = None  # what the robot lies on at the start; None is the gantry
    until: float = math.inf  # the run is cut short this long after entry, s
    push: tuple[float, float, float] | None = None  # when, and then m/s forward and left
    true_state: bool = False  # ground truth stands in for the estimator


@cache
def cached_scene(robot: Robot, path: Path | None, locked: tuple[str, ...] = ()) -> Scene:
    """`load_scene`, cached."""
    return load_scene(robot, path, locked)


@cache
def bundled_walker(robot: Robot) -> Export:
    """The walking policy that comes with rlrun for this robot."""
    return load_spec(robot.starter("walk"))


@dataclass(frozen=True)
class Environment:
    """Where exports are validated. By default on their own robot, with the bundled walker."""

    robot: Robot | None = None
    scene: Path | None = None
    walker: Export | None = None
    role: str | None = None  # default: what the export's motion shows

    def policy_under_test(self, spec: Export) -> PolicyUnderTest:
        """Set an export up. It gets a walker if it has an end, or if a walker is given."""
        robot = self.robot or spec.robot
        role = self.role or floor_role(spec)
        walker = self.walker or (bundled_walker(robot) if role or spec.steps else None)
        return PolicyUnderTest(spec, cached_scene(robot, self.scene), walker, role)
