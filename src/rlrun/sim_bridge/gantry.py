"""The gantry that carries the robot while it does not balance."""

from __future__ import annotations

import math

import mujoco
import numpy as np

from rlrun.robots import g1, rotations
from rlrun.robots.state import Array
from rlrun.sim_bridge.scene import GANTRY, Scene

HANGING = 0.04  # between the soles and the ground, m
STANDING = 0.0  # touching, with no weight on the feet
RELEASED = None
LIFT_STEP, MAX_LIFT = 0.1, 0.6  # m
_SPEED = 0.4  # m/s
_TURN_RATE = 1.5  # rad/s, when righting a robot that it caught tilted
_REACH = 5.0  # over an abyss, it lowers the robot as if the ground were this far, m
_DOWN = np.array([0.0, 0.0, -1.0])
_PARKED = (0.0, 0.0, -100.0)


class Gantry:
    """Welded to the torso while it carries; otherwise it puts no force on the robot at all."""

    def __init__(self, scene: Scene, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._scene = scene
        self._model = model
        self._data = data
        mocap = model.body(GANTRY).mocapid[0]
        self._pos = data.mocap_pos[mocap]
        self._quat = data.mocap_quat[mocap]
        self._weld = model.equality(GANTRY).id
        self._upright = np.array([1.0, 0, 0, 0])
        solid = (model.geom_contype | model.geom_conaffinity) != 0
        solid[model.pair_geom1] = solid[model.pair_geom2] = True
        self._is_ground = solid & (model.body_rootid[model.geom_bodyid] != scene.pelvis)
        self._hit = np.zeros(1, np.int32)
        self.clearance: float | None = RELEASED  # the soles' height that it keeps
        self.lift = 0.0  # raised by hand: it then carries in every state, m
        self.carrying = False
        self.away = False  # the robot gets up from the floor or lies down on it, with no gantry

    @property
    def pose(self) -> Array | None:
        """Position and wxyz, while it carries."""
        return np.concatenate([self._pos, self._quat]) if self.carrying else None

    def raise_by(self, steps: int) -> None:
        """By this many LIFT_STEPs; fewer than none lower it."""
        self.lift = min(max(round(self.lift + steps * LIFT_STEP, 3), 0.0), MAX_LIFT)

    def ground_under(self, foot: int) -> float:
        """Height of the first solid thing below this foot; -inf if there is none."""
        model = self._model
        data = self._data
        point = self._data.xpos[foot].copy()
        while (drop := mujoco.mj_ray(model, data, point, _DOWN, None, True, foot, self._hit)) >= 0:
            point[2] -= drop
            if self._is_ground[self._hit[0]]:
                return float(point[2])
            point[2] -= 1e-4  # on through the robot's own shapes, and decoration
        return -math.inf

    def sole_height(self, foot: int) -> float:
        """Of the foot's lowest corner."""
        x, y, z = self._data.xmat[foot, 6:].tolist()
        centre = x * g1.SOLE_CENTRE - z * g1.SOLE_DEPTH
        corner = centre - abs(x) * g1.SOLE_HALF_LENGTH - abs(y) * g1.SOLE_HALF_WIDTH
        return float(self._data.xpos[foot, 2] + corner)

    def advance(self, dt: float) -> None:
        """Move for `dt` seconds towards the clearance or the lift that is asked for."""
        wanted = self.clearance is not None or self.lift > 0
        if not wanted and not self.carrying:
            return
        data = self._data
        feet = self._scene.feet
        if not self.carrying:
            self._pos[:] = data.xpos[self._scene.torso]
            self._quat[:] = data.xquat[self._scene.torso]
            self._upright = rotations.about(rotations.Z, rotations.heading(self._quat))
        ground = [max(self.ground_under(foot), self.sole_height(foot) - _REACH) for foot in feet]
        gap = min(self.sole_height(foot) - under for foot, under in zip(feet, ground, strict=True))
        self.carrying = data.eq_active[self._weld] = wanted or gap > 0.01  # set it down first
        if not self.carrying:
            self._pos[:] = _PARKED
            return
        rise = (STANDING if self.clearance is None else self.clearance) - gap
        if self.lift:
            rise = max(ground) + g1.STRAIGHT_LEGS + self.lift - self._pos[2]
        elif self.clearance == HANGING:  # a fallen robot's feet may be in the air too
            rise = max(rise, max(ground) + g1.STRAIGHT_LEGS - self._pos[2])
        self._pos[2] += min(max(rise * 20, -_SPEED), _SPEED) * dt
        off = 2 * np.arccos(min(abs(self._quat.dot(self._upright)), 1))
        if off > 1e-4:
            self._quat[:] = rotations.slerp(
                self._quat, self._upright, np.array(min(_TURN_RATE * dt / off, 1))
            )
