"""What the legs tell of the pelvis: where the feet are, how they move, and what they bear."""

from __future__ import annotations

from math import cos, sin

import mujoco

from rlrun.robots import g1
from rlrun.robots.components import Components
from rlrun.robots.kinematics import model_of
from rlrun.robots.robot import Robot

EDGE_TILT = 0.03  # a sole tilted by this much stands on its edge, rad
SHORT_LEVER = 0.02  # below this, errors in the torques swamp the load, m


class Legs:
    """The robot's own model, with its pelvis at rest at the origin and only its legs moving."""

    def __init__(self, robot: Robot) -> None:
        self._model = model = model_of(robot)
        self._data = data = mujoco.MjData(model)
        data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        self._angles = data.qpos[7 : 7 + 2 * g1.LEG_JOINTS]
        self._speeds = data.qvel[6 : 6 + 2 * g1.LEG_JOINTS]
        self._centre = data.subtree_com[model.body(g1.PELVIS).id]  # the point that `cvel` is of
        feet = [model.joint(name).bodyid[0] for name in g1.FEET]
        self._feet = [(data.xpos[foot], data.xmat[foot], data.cvel[foot]) for foot in feet]

    def footholds(
        self, q: Components, dq: Components, gyro: Components, up: Components
    ) -> list[tuple[float, Components]]:
        """For each sole's lowest point: its depth below the IMU, and its velocity less the IMU's.

        `q` and `dq` begin with the legs' joints. Vectors are in the pelvis frame, in SI units, and
        `up` is the vertical. A level sole gives its centre.
        """
        self._angles[:] = q[: len(self._angles)]
        self._speeds[:] = dq[: len(self._speeds)]
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_comVel(self._model, self._data)
        centre = self._centre.tolist()
        holds = []
        for position, rotation, motion in self._feet:
            point = _lowest_point(position.tolist(), rotation.tolist(), up)
            spin_and_velocity = motion.tolist()
            in_pelvis = _moved(spin_and_velocity[3:], spin_and_velocity[:3], _less(point, centre))
            arm = _less(point, g1.IMU_POSITION)
            depth = -(up[0] * arm[0] + up[1] * arm[1] + up[2] * arm[2])
            holds.append((depth, _moved(in_pelvis, gyro, arm)))
        return holds


def _less(a: Components, b: Components) -> Components:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def _moved(velocity: Components, spin: Components, arm: Components) -> Components:
    """velocity + cross(spin, arm)"""
    vx, vy, vz = velocity
    wx, wy, wz = spin
    x, y, z = arm
    return vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x


def _lowest_point(ankle: Components, rotation: Components, up: Components) -> Components:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = rotation
    toe_up = up[0] * xx + up[1] * yx + up[2] * zx
    left_up = up[0] * xy + up[1] * yy + up[2] * zy
    x = g1.SOLE_CENTRE - g1.SOLE_HALF_LENGTH * toe_up / max(abs(toe_up), EDGE_TILT)
    y = -g1.SOLE_HALF_TREAD * left_up / max(abs(left_up), EDGE_TILT)
    z = -g1.SOLE_DEPTH
    return (
        ankle[0] + xx * x + xy * y + xz * z,
        ankle[1] + yx * x + yy * y + yz * z,
        ankle[2] + zx * x + zy * y + zz * z,
    )


def thrust(side: int, q: Components, tau: Components, prior: float) -> float:
    """The force with which the left (0) or right (1) leg pushes from hip to ankle, N.

    A straight knee bears any load without torque, so there the answer tends to `prior`.
    """
    leg = slice(side * g1.LEG_JOINTS, (side + 1) * g1.LEG_JOINTS)
    _, _, hip_yaw, knee, _, _ = q[leg]
    pitch, roll, _, bend, ankle, _ = tau[leg]
    hip = pitch * cos(hip_yaw) - roll * sin(hip_yaw)  # about the knee's axis
    lever = g1.KNEE_LEVER * sin(knee / 2)
    moment = (hip + ankle) / 2 - bend  # without what a push across the leg needs
    return float(moment * lever + prior * SHORT_LEVER**2) / (lever**2 + SHORT_LEVER**2)
