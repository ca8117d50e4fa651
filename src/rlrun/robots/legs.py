"""The G1's leg, the same on every variant, in plain floats: numpy is slower at this size."""

from __future__ import annotations

from collections.abc import Sequence
from math import cos, sin

Vector = Sequence[float]

IMU_POSITION = (0.04525, 0.0, -0.08339)  # in the pelvis, m
TORSO_POSITION = (-0.0039635, 0.0, 0.044)  # waist yaw moves it by millimetres at most
HIP_TILT = 0.1749  # the hip's roll and yaw axes are pitched back by this, rad
SOLE_CENTRE, SOLE_DEPTH = 0.035, 0.035  # ahead of and below the ankle's roll joint, m
SOLE_HALF_LENGTH, SOLE_HALF_WIDTH = 0.085, 0.0275
EDGE_TILT = 0.03  # a sole tilted by this much stands on its edge, rad
KNEE_LEVER = 0.318  # from the knee to the line from hip to ankle, per sin(knee / 2), m
SHORT_LEVER = 0.02  # below this, errors in the torques swamp the load, m


class Leg:
    """`side` is 1 for the left leg and -1 for the right."""

    def __init__(self, side: int) -> None:
        self._joints = slice(0, 6) if side > 0 else slice(6, 12)
        self._side = side

    def foothold(self, q: Vector, dq: Vector, gyro: Vector, up: Vector) -> tuple[float, Vector]:
        """The sole's lowest point: its depth below the IMU, and its velocity less the IMU's.

        Vectors are in the pelvis frame, and `up` is the vertical. A level sole gives its centre.
        """
        hip_pitch, hip_roll, hip_yaw, knee, ankle_pitch, ankle_roll = q[self._joints]
        w0, w1, w2, w3, w4, w5 = dq[self._joints]
        c0, s0 = cos(hip_pitch - HIP_TILT), sin(hip_pitch - HIP_TILT)
        c1, s1 = cos(hip_roll), sin(hip_roll)
        c2, s2 = cos(hip_yaw), sin(hip_yaw)
        c3, s3 = cos(knee + HIP_TILT), sin(knee + HIP_TILT)
        c4, s4 = cos(ankle_pitch), sin(ankle_pitch)
        c5, s5 = cos(ankle_roll), sin(ankle_roll)

        # Down the leg: the vertical in the foot's frame.
        x, y, z = up
        z, x = c0 * z + s0 * x, c0 * x - s0 * z
        y, z = c1 * y + s1 * z, c1 * z - s1 * y
        x, y = c2 * x + s2 * y, c2 * y - s2 * x
        z, x = c3 * z + s3 * x, c3 * x - s3 * z
        z, x = c4 * z + s4 * x, c4 * x - s4 * z
        y = c5 * y + s5 * z
        x = SOLE_CENTRE - SOLE_HALF_LENGTH * x / max(abs(x), EDGE_TILT)
        y = -SOLE_HALF_WIDTH * y / max(abs(y), EDGE_TILT)
        z = -SOLE_DEPTH

        # Up again: at each joint turn point and velocity, add its speed, and move to its parent.
        y, z = c5 * y - s5 * z, s5 * y + c5 * z
        vy, vz = -w5 * z, w5 * y
        z -= 0.017558
        z, x = c4 * z - s4 * x, s4 * z + c4 * x
        vz, vx = c4 * vz - w4 * x, s4 * vz + w4 * z
        y, z = y - 0.000094 * self._side, z - 0.30001
        z, x = c3 * z - s3 * x, s3 * z + c3 * x
        vz, vx = c3 * vz - s3 * vx - w3 * x, s3 * vz + c3 * vx + w3 * z
        x, y, z = x - 0.078273, y + 0.002149 * self._side, z - 0.17734
        x, y = c2 * x - s2 * y, s2 * x + c2 * y
        vx, vy = c2 * vx - s2 * vy - w2 * y, s2 * vx + c2 * vy + w2 * x
        x, z = x + 0.025001, z - 0.12412
        y, z = c1 * y - s1 * z, s1 * y + c1 * z
        vy, vz = c1 * vy - s1 * vz - w1 * z, s1 * vy + c1 * vz + w1 * y
        x, y, z = x - 0.005301, y + 0.116452 * self._side, z - 0.03
        z, x = c0 * z - s0 * x, s0 * z + c0 * x
        vz, vx = c0 * vz - s0 * vx - w0 * x, s0 * vz + c0 * vx + w0 * z
        x, z = x - IMU_POSITION[0], z - 0.1027 - IMU_POSITION[2]
        wx, wy, wz = gyro
        velocity = vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x
        return -(up[0] * x + up[1] * y + up[2] * z), velocity

    def thrust(self, q: Vector, tau: Vector, prior: float) -> float:
        """The force with which the leg pushes from hip to ankle, N.

        A straight knee bears any load without torque, so there the answer tends to `prior`.
        """
        _, _, hip_yaw, knee, _, _ = q[self._joints]
        pitch, roll, _, bend, ankle, _ = tau[self._joints]
        hip = pitch * cos(hip_yaw) - roll * sin(hip_yaw)  # about the knee's axis
        lever = KNEE_LEVER * sin(knee / 2)
        moment = (hip + ankle) / 2 - bend  # without what a push across the leg needs
        return (moment * lever + prior * SHORT_LEVER**2) / (lever**2 + SHORT_LEVER**2)
