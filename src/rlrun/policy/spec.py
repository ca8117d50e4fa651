"""The one description of a policy: what it observes and how it acts, resolved into arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from typing import Any, Literal

import numpy as np

from rlrun.policy.actions import ActionMap
from rlrun.policy.commands import VELOCITY, Channel, Commands
from rlrun.policy.network import NetworkPorts
from rlrun.policy.reference import ReferenceTable
from rlrun.policy.terms import Term, TermContext, Values, resting_context
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array


@dataclass(frozen=True, eq=False)
class TermSpec:
    """One term of the observation: clip((value[select] - offset) * scale)."""

    name: str
    definition: Term
    params: dict[str, Any]
    select: Array  # into the term's values; for a per-joint term, into the policy's joints
    offset: Array
    scale: Array
    bounds: Array  # [(lower, upper), value]
    ages: tuple[int, ...] = (0,)  # in policy steps, 0 being now, in the order of the input
    input: str | None = None  # the network's input that takes it; None is the first
    ahead: tuple[int, ...] = (0,)  # of a motion's term: steps into the future, a frame for each
    group: str | None = None  # a group's frames are joined before the next group's
    fill: Array | float = 0.0  # what it reads, before scaling, on the steps before entry

    @property
    def width(self) -> int:
        """Of one frame."""
        return len(self.select)

    @property
    def size(self) -> int:
        """With all of its frames."""
        return self.width * len(self.ages) * len(self.ahead)

    def source(self) -> Callable[[TermContext], Values]:
        """Its function, with its parameters. Several steps ahead give [..., step, value]."""
        params = dict(self.params)
        if self.ahead != (0,):
            params["ahead"] = self.ahead[0] if len(self.ahead) == 1 else np.array(self.ahead)
        return partial(self.definition.function, **params) if params else self.definition.function


@dataclass(frozen=True)
class InputSlice:
    """Where one frame of one term lies in the observation."""

    term: TermSpec
    age: int  # policy steps
    start: int
    ahead: int = 0  # policy steps

    @property
    def slice(self) -> slice:
        """Into the observation."""
        return slice(self.start, self.start + self.term.width)


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyIO:
    """All of a policy but its network. Per-joint arrays are in the order of `joints`."""

    name: str
    robot: Robot  # the one that it was made for
    period: float  # s
    joints: tuple[str, ...]
    default_pos: Array  # as the encoders read it: any bias is taken off, rad
    kp: Array  # N·m/rad
    kd: Array  # N·m·s/rad
    actions: ActionMap
    terms: tuple[TermSpec, ...]  # in the observation's order, input by input
    history_by_time: bool = False  # whole frames are joined, not each term's frames
    history_fill: Literal["zeros", "first", "previous"] = "zeros"
    hold_kp: Array | None = None  # while the robot waits for the policy; None is the robot's own
    hold_kd: Array | None = None
    held_joints: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)  # q, kp, kd
    command_ranges: tuple[tuple[float, float], ...] | None = None  # of the velocity; each has 0
    named_commands: Mapping[str, Channel] = field(default_factory=dict)
    motion: ReferenceTable | None = None
    duration: float = math.inf  # s
    tilt_limit: float | None = None  # in place of the guard's own rule, rad
    torque_cap: Array | None = None  # that the runtime keeps the targets within, N·m
    any_motion: bool = False  # it is a general tracker

    @cached_property
    def slices(self) -> tuple[InputSlice, ...]:
        """The observation's layout, from its first value to its last."""
        slices = []
        start = 0
        for block in dict.fromkeys((term.input, term.group) for term in self.terms):
            frames = [
                (place, term, age, ahead)
                for term in self.terms
                if (term.input, term.group) == block
                for place, (age, ahead) in enumerate(product(term.ages, term.ahead))
            ]
            if self.history_by_time:
                frames.sort(key=lambda frame: frame[0])
            for _, term, age, ahead in frames:
                slices.append(InputSlice(term, age, start, ahead))
                start += term.width
        return tuple(slices)

    @property
    def observation_size(self) -> int:
        """Of all the network's inputs together."""
        return sum(term.size for term in self.terms)

    @cached_property
    def driven(self) -> Array:
        """For each action, the index of its joint in `joints`."""
        return np.array([self.joints.index(name) for name in self.actions.joints])

    @cached_property
    def needs(self) -> frozenset[str]:
        """What its terms read besides the encoders and the IMU, of `terms.NEEDS`."""
        return frozenset(need for term in self.terms for need in term.definition.needs)

    @property
    def needs_estimate(self) -> bool:
        """Whether it observes what the robot has no sensor for."""
        return bool(self.needs & {"lin_vel", "torso_pos"})

    @property
    def takes_velocity(self) -> bool:
        """Whether it observes the velocity command."""
        return VELOCITY in self.needs

    @property
    def steps(self) -> int | None:
        """How many it takes from entry to its end, if it has one."""
        return math.ceil(self.duration / self.period - 1e-6) if self.duration < math.inf else None

    @property
    def default_commands(self) -> Commands:
        """The value of each named command that is left out."""
        return {name: channel.default for name, channel in self.named_commands.items()}

    def resting_context(self, robot: Robot) -> TermContext:
        """What its terms would see on the first step of this robot, upright and at rest."""
        actions = len(self.actions.joints)
        return resting_context(
            robot, actions, self.period, self.duration, self.default_commands, self.motion
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicySpec(PolicyIO):
    """A description, and networks whose inputs and outputs fit it.

    The observation holds the inputs of `network`, and then that of each encoder.
    """

    network: NetworkPorts
    encoders: Mapping[str, NetworkPorts] = field(default_factory=dict)  # run first, in this order
    standing_network: NetworkPorts | None = None  # runs in place of `network`
    standing_below: float = 0.0  # up to this norm of the velocity command
