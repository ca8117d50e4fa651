"""From a network's output to joint targets: clip, scale, offset, filter, and clip again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rlrun.robots.components import FLOATS
from rlrun.robots.robot import pick
from rlrun.robots.state import Array

if TYPE_CHECKING:
    from rlrun.policy.spec import PolicyIO
    from rlrun.policy.terms import TermContext


@dataclass(frozen=True, eq=False)
class ActionMap:
    """target = clip(filter(base + offset + scale * clip(action))).

    The base is zero, the reference's angles or the present ones, plus any command for the joint.
    Arrays have one value for each action.
    """

    joints: tuple[str, ...]  # the joint that each action drives
    scale: Array  # rad for an action of 1
    offset: Array  # rad
    action_bounds: tuple[Array, Array] | None = None  # lower and upper
    target_bounds: tuple[Array, Array] | None = None  # lower and upper, rad
    relative_to: Literal["default", "reference", "present"] = "default"
    filter: float = 1.0  # the share of a new target; the rest is the previous one
    clip_observed: bool = True  # whether the next step sees the action after its clip

    def unclipped_range(self) -> tuple[Array, Array]:
        """The raw actions between which neither clip acts."""
        unbounded = np.full(len(self.joints), np.inf)
        lower, upper = self.action_bounds or (-unbounded, unbounded)
        targets = np.array(self.target_bounds or (-unbounded, unbounded))
        scale = np.where(self.scale == 0, 1e-9, self.scale)
        low, high = np.sort((targets - self.offset) / scale, axis=0)
        return np.maximum(lower, low), np.minimum(upper, high)


class Actuator:
    """A policy's actions on one kind of robot. Arrays may have a leading axis of environments."""

    def __init__(self, io: PolicyIO, joints: Sequence[str], held: Array) -> None:
        """`joints` are the robot's. Those that no action drives get their angle in `held`, rad."""
        self._map = actions = io.actions
        driven = actions.joints
        self._source = pick(np.arange(len(driven)), driven, joints).astype(np.intp)
        self._in_order = tuple(driven) == tuple(joints)
        self._scale = pick(actions.scale, driven, joints)
        self._offset = pick(actions.offset, driven, joints, held)
        self._driven = np.isin(joints, driven).astype(float)
        self._columns = pick(np.arange(len(io.joints)), io.joints, joints).astype(np.intp)
        self._target_bounds = None
        if actions.target_bounds:
            lower, upper = actions.target_bounds
            self._target_bounds = (
                pick(lower, driven, joints, -np.inf),
                pick(upper, driven, joints, np.inf),
            )
        # For each command that moves joints: how its values add to the robot's targets.
        self._commanded = {}
        for name, channel in io.named_commands.items():
            if channel.joints:
                self._commanded[name] = pick(np.eye(len(channel.joints)), channel.joints, joints)
                if not channel.from_default:
                    self._offset -= np.dot(channel.default, self._commanded[name])

    def remember(self, raw: Array, action: Array) -> Array:
        """Write `raw` into `action` as the next step is to see it, and return it clipped."""
        action[...] = raw
        if self._map.action_bounds:
            action = action if self._map.clip_observed else action.copy()
            _clip(action, *self._map.action_bounds)
        return action

    def apply(self, raw: Array, step: TermContext, targets: Array) -> None:
        """Remember `raw` in `step`, and replace the robot's last `targets` by new ones, rad."""
        share = self._map.filter
        if share < 1:
            previous = np.where(np.equal(step.index, step.first)[..., None], step.state.q, targets)
        action = self.remember(raw, step.action)
        if not self._in_order:
            action = action.take(self._source, -1, targets, "clip")  # "raise" would buffer
        np.multiply(action, self._scale, out=targets)
        targets += self._commanded_offset(step) if self._commanded else self._offset
        if self._map.relative_to != "default":
            targets += self._base(step)
        if share < 1:
            targets += (1 - share) * (previous - targets)
        if self._target_bounds:
            _clip(targets, *self._target_bounds)

    def _base(self, step: TermContext) -> Array:
        if self._map.relative_to == "present":
            angles = step.state.q
        else:
            angles = step.reference.at(step.reference.motion.command).take(self._columns, -1)
        return angles if self._in_order else angles * self._driven

    def _commanded_offset(self, step: TermContext) -> Array:
        offset = self._offset
        for name, places in self._commanded.items():
            values: Any = step.commands[name]
            if step.ops is not FLOATS:
                values = np.stack(np.broadcast_arrays(*values), axis=-1)
            offset = np.dot(values, places) + offset
        return offset


def _clip(values: Array, lower: Array, upper: Array) -> None:
    np.minimum(np.maximum(values, lower, out=values), upper, out=values)  # np.clip takes 3x as long
