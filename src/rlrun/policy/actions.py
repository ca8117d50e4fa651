"""From a network's output to joint targets: clip, scale, offset, and clip again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlrun.robots.robot import pick
from rlrun.robots.state import Array


@dataclass(frozen=True, eq=False)
class ActionMap:
    """target = clip(offset + scale * clip(action)). Arrays have one value for each action."""

    joints: tuple[str, ...]  # the joint that each action drives
    scale: Array  # rad for an action of 1
    offset: Array  # rad
    action_bounds: tuple[Array, Array] | None = None  # lower and upper
    target_bounds: tuple[Array, Array] | None = None  # lower and upper, rad

    def unclipped_range(self) -> tuple[Array, Array]:
        """The raw actions between which neither clip acts."""
        unbounded = np.full(len(self.joints), np.inf)
        lower, upper = self.action_bounds or (-unbounded, unbounded)
        targets = np.array(self.target_bounds or (-unbounded, unbounded))
        scale = np.where(self.scale == 0, 1e-9, self.scale)
        low, high = np.sort((targets - self.offset) / scale, axis=0)
        return np.maximum(lower, low), np.minimum(upper, high)


class Actuator:
    """An ActionMap on one kind of robot. Every array may have a leading axis of environments."""

    def __init__(self, actions: ActionMap, joints: Sequence[str], held: Array) -> None:
        """`joints` are the robot's. Those that no action drives get their angle in `held`, rad."""
        driven = actions.joints
        self._source = pick(np.arange(len(driven)), driven, joints).astype(np.intp)
        self._scale = pick(actions.scale, driven, joints)
        self._offset = pick(actions.offset, driven, joints, held)
        self._action_bounds = actions.action_bounds
        self._target_bounds = None
        if actions.target_bounds:
            lower, upper = actions.target_bounds
            self._target_bounds = (
                pick(lower, driven, joints, -np.inf),
                pick(upper, driven, joints, np.inf),
            )

    def apply(self, raw: Array, action: Array, targets: Array) -> None:
        """Write the clipped `raw` into `action`, and the robot's targets in rad into `targets`."""
        action[...] = raw
        if self._action_bounds:
            _clip(action, *self._action_bounds)
        action.take(self._source, -1, targets, "clip")  # "raise" would buffer the result
        targets *= self._scale
        targets += self._offset
        if self._target_bounds:
            _clip(targets, *self._target_bounds)


def _clip(values: Array, lower: Array, upper: Array) -> None:
    np.minimum(np.maximum(values, lower, out=values), upper, out=values)  # np.clip takes 3x as long
