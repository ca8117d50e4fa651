"""A policy on one robot: a state goes in, a joint command comes out."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, isfinite
from typing import Any, Generic, TypeVar

import numpy as np

from rlrun.errors import bad_input
from rlrun.policy.commands import (
    NO_COMMANDS,
    VELOCITY,
    Commands,
    checked_commands,
    checked_values,
    velocity_channel,
)
from rlrun.policy.networks import Networks
from rlrun.policy.pipeline import Pipeline
from rlrun.policy.spec import PolicySpec
from rlrun.robots.components import Components
from rlrun.robots.robot import Robot
from rlrun.robots.state import STILL, JointCommand, RobotState

Spec = TypeVar("Spec", bound=PolicySpec)
QUAT_TOLERANCE = 0.02  # of its length
_LEAST_SQUARE = (1 - QUAT_TOLERANCE) ** 2
_MOST_SQUARE = (1 + QUAT_TOLERANCE) ** 2


class Policy(Pipeline, Generic[Spec]):
    """Call `reset` on entry, then `step` every `spec.period` seconds.

    After a step, `observation` is the network's whole input and `action` its raw output.
    """

    def __init__(self, spec: Spec, robot: Robot) -> None:
        super().__init__(spec, robot)
        self.spec = spec
        self._network = Networks(spec, self.observation)
        self.action = self._network.action
        self._entered = False
        # A user's term is called once a step and no more, so it may do what it likes.
        built_in = all(term.definition.built_in for term in spec.terms)
        self._spare = Pipeline(spec, robot) if built_in else None
        self._at_rest = spec.resting_context(robot).state
        self._joints = (robot.joints,)
        self._accepted = dict(spec.named_commands)
        if spec.takes_velocity:  # to be listed in a refusal
            self._accepted[VELOCITY] = velocity_channel([(-inf, inf)] * 3)
        # What a user's term was only seen to read, it may do without.
        declared = {need for term in spec.terms for need in term.definition.declared}
        self._estimates = sorted(declared & {"lin_vel", "torso_pos"})
        self._shapes = {"q": self._joints, "dq": self._joints, "quat": (4,), "gyro": (3,)}
        self._shapes |= dict.fromkeys(self._estimates, (3,))

    def reset(self, state: RobotState) -> None:
        """Clear history, last action, clocks and recurrent state, and align the motion.

        Raises InputError, and changes nothing, if the state is not a valid one for this robot.
        """
        self._check(state)
        self.restart(state)

    def step(
        self, state: RobotState, velocity: Sequence[float] = STILL, **commands: Any
    ) -> JointCommand:
        """The command for this state, which the next step overwrites.

        `velocity` is forward and left in m/s, and the yaw rate in rad/s. `commands` are the
        policy's named ones, taken as they are. Bad input raises InputError, and changes nothing.
        """
        self._check(state)
        if velocity is not STILL:
            velocity = _checked_velocity(velocity)
        if commands:
            commands = checked_commands(commands, self._accepted, self.spec.name)
        if not self._entered:
            self.restart(state)
        return self.advance(state, velocity, commands)

    def restart(self, state: RobotState, envs: Any = True) -> None:
        """`reset`, for a state that has been checked."""
        super().restart(state)
        self._network.reset()
        self._entered = True

    def advance(
        self, state: RobotState, velocity: Components = STILL, commands: Commands = NO_COMMANDS
    ) -> JointCommand:
        """`step`, for a state and commands that have been checked."""
        self.observe(state, velocity, commands)
        self._network.run(self.reference.row if self.reference else self.index, velocity)
        self.act(self.action)
        return self.command

    def prefetch(self, every: bool = False) -> None:
        """Pull a step's code and weights into the processor's caches. It leaves no trace.

        `every` includes a network that the last step did not use.
        """
        self._network.prefetch(every)
        if self._spare:
            self._spare.observe(self._at_rest)
            self._spare.act(self.action)

    def _check(self, state: RobotState) -> None:
        """A valid state passes in a few operations; any other gets a closer look."""
        try:
            q = state.q
            dq = state.dq
            w, x, y, z = state.quat.tolist()
            wx, wy, wz = state.gyro.tolist()
            unit = _LEAST_SQUARE < w * w + x * x + y * y + z * z < _MOST_SQUARE
            total = sum(q.tolist(), sum(dq.tolist(), wx + wy + wz))  # one NaN or infinity spoils it
            valid = unit and q.shape == dq.shape == self._joints and isfinite(total)
        except (AttributeError, TypeError, ValueError):
            valid = False
        for field in self._estimates if valid else self._shapes:
            self._convert(state, field)
        if not valid and abs((length := np.linalg.norm(state.quat)) - 1) > QUAT_TOLERANCE:
            found, expected = f"a length of {length:.3g}", "a unit quaternion, wxyz"
            raise bad_input(
                "RobotState", "quat", found=found, expected=expected, fix="normalise it"
            )

    def _convert(self, state: RobotState, field: str) -> None:
        """Make a list into an array, or say what is wrong with it."""
        given = getattr(state, field)
        shape = self._shapes[field]
        if (
            getattr(given, "shape", None) == shape
            and given.dtype == float
            and isfinite(sum(given.tolist()))
        ):
            return
        expected = f"finite numbers of shape {shape} for {self.robot.name}"
        found, fix = repr(given)[:200], "check the sensor's reading"
        try:
            values = np.asarray(given, float)
        except (TypeError, ValueError):
            raise bad_input("RobotState", field, found=found, expected=expected, fix=fix) from None
        if given is None:
            fix = f"measure or estimate it: {self.spec.name} observes it"
        elif values.shape != shape:
            found = f"shape {values.shape}"
            fix = "give one reading of one robot, with its joints in SDK order, gaps closed"
        elif (bad := np.flatnonzero(~np.isfinite(values))).size:
            found = f"{values[bad[0]]} at index {bad[0]}"
        else:
            setattr(state, field, values)
            return
        raise bad_input("RobotState", field, found=found, expected=expected, fix=fix)


def _checked_velocity(velocity: Any) -> tuple[float, ...]:
    try:
        if type(velocity) is tuple and len(velocity) == 3 and isfinite(sum(velocity)):
            return velocity
    except TypeError:
        pass
    return checked_values(VELOCITY, velocity, 3)
