"""Base velocity and torso position, which the G1 has no sensor for. See docs/estimator.md.

A Kalman filter on the IMU's velocity and the accelerometer's bias: the accelerometer predicts, and
each loaded foot, taken to be at rest, measures. One covariance serves all three axes. It is in
plain floats, since numpy is several times slower at this size.
"""

from __future__ import annotations

from math import dist, hypot, isfinite

import numpy as np

from rlrun.robots import components
from rlrun.robots.components import Components as Vector
from rlrun.robots.g1 import IMU_POSITION, LEG_JOINTS, MASS, TORSO_POSITION
from rlrun.robots.legs import Legs, thrust
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array, RobotState

GRAVITY = 9.81  # m/s²
WEIGHT = MASS * GRAVITY  # N

# Tuned on the starter skills, in simulation.
ACCEL_NOISE = 0.4  # m/s²
IMPACT_NOISE = 0.3  # the share of a jump in the accelerometer that may be aliasing
BIAS_AT_START = 0.2  # m/s²
BIAS_DRIFT = 0.06  # m/s² per √s
FOOT_NOISE = 0.25  # of the velocity given by a foot that bears the whole weight, m/s
ANGLE_TIME = 0.025  # beyond which joint angles are trusted more than joint speeds, s
SHOCK_START = 12.0  # of acceleration; above it soles and ground give way, m/s²
SHOCK_NOISE = 0.06  # of a foot, in m/s per m/s² above that
SHOCK_TIME = 0.05  # over which they come to rest again, s
SLIP_TIME = 0.03  # over which a foot's slip is averaged, s
HANGING_NOISE = 1.0  # of taking a hanging robot to be at rest, m/s
UNSEEN_ACCEL = 3.0  # that the robot may have had in a gap between readings, m/s²
HEIGHT_TIME = 0.3  # over which the height settles on what the legs say, s
MIN_LOAD = 20.0  # N
CLEARANCE = 0.05  # a straight leg whose foot is this far above the other is unloaded, m
MIN_STEP = 0.08  # a smaller change in the ground's height is taken for drift, m

LOAD_TIME = 0.05  # over which the load on both feet is averaged, s
MIN_SUPPORT = 0.3 * WEIGHT  # with less, the robot is in the air
MAX_AIR_TIME = 1.0  # s
MAX_SLIP = 0.4  # of the slower foot, m/s
MAX_SLIP_TIME = 0.5  # s
SLIP_FORGIVENESS = 2.0  # time with a foot at rest cancels this much more time without

ZERO = (0.0, 0.0, 0.0)
_TORSO_FROM_IMU = tuple(np.subtract(TORSO_POSITION, IMU_POSITION).tolist())
Rotation = tuple[Vector, Vector, Vector]  # rows; the last is the vertical in the pelvis frame


class Estimator:
    """Call `update` on every tick. It overwrites `lin_vel` and `torso_pos` in place."""

    def __init__(self, robot: Robot) -> None:
        self._dt = robot.dt
        self._legs = Legs(robot)
        self._output = np.zeros(6)
        self.lin_vel: Array = self._output[:3]  # of the pelvis origin in the pelvis frame, m/s
        self.torso_pos: Array = self._output[3:]  # from the start, with the floor at z = 0, m
        self.reset()

    def reset(self) -> None:
        """Start again, at rest at the origin."""
        self.doubt: str | None = None  # why the estimate cannot be trusted
        self._output[:] = 0
        self._position: Vector = ZERO  # of the IMU, in the world
        self._velocity: Vector = ZERO
        self._bias: Vector = ZERO
        self._covariance = (0.01, 0.0, BIAS_AT_START**2)  # of velocity, of both, of bias
        self._last_accel: Vector = (0.0, 0.0, GRAVITY)
        self._slips = [ZERO, ZERO]
        self._angles: list[float] = []
        self._ground: float | None = None  # its height, once the robot has stood on it
        self._shock = self._support = self._air_time = self._slip_time = 0.0

    def resume(self, gap: float) -> None:
        """The next reading comes `gap` seconds late, in which the robot moved unseen."""
        vv, vb, bb = self._covariance
        self._covariance = vv + (UNSEEN_ACCEL * gap) ** 2, vb, bb
        self._angles = []

    def update(self, state: RobotState) -> None:
        """Take in one tick's reading."""
        if state.accel is None or state.tau is None:
            self.doubt = "the robot reports no acceleration or no torques"
            return
        q = state.q.tolist()
        dq = state.dq.tolist()
        tau = state.tau.tolist()
        quat = state.quat.tolist()
        gyro = state.gyro.tolist()
        accel = state.accel.tolist()
        if not isfinite(sum(q + dq + tau + quat + gyro + accel)):
            self.doubt = "a sensor's reading is not a number"
            return
        dq = self._joint_speeds(q, dq)
        rotation = components.matrix(quat)
        up = rotation[2]
        velocity = self._predict(rotation, gyro, accel)

        feet = self._legs.footholds(q, dq, gyro, up)
        lowest = max(feet[0][0], feet[1][0])
        half_support = (
            WEIGHT / GRAVITY * (up[0] * accel[0] + up[1] * accel[1] + up[2] * accel[2]) / 2
        )
        loads = []
        for side, (depth, motion) in enumerate(feet):
            load = thrust(side, q, tau, half_support * (lowest - depth < CLEARANCE))
            velocity = self._correct(velocity, side, motion, load - MIN_LOAD)
            loads.append(load)
        self._judge(max(loads[0], 0.0) + max(loads[1], 0.0))
        if self._air_time > MAX_AIR_TIME and 2 * half_support > MIN_SUPPORT:  # held, not falling
            velocity = self._fuse(velocity, velocity, HANGING_NOISE**2)
            self._ground = None
        self._advance(rotation, velocity, feet[loads[1] > loads[0]][0])

        vx, vy, vz = velocity
        wx, wy, wz = gyro
        ix, _, iz = IMU_POSITION
        px, py, pz = self._position
        x, y, z = _to_world(rotation, _TORSO_FROM_IMU)
        self._output[:] = vx - wy * iz, vy - wz * ix + wx * iz, vz + wy * ix, px + x, py + y, pz + z

    def _joint_speeds(self, q: Vector, dq: Vector) -> Vector:
        """The legs' speeds, nudged so that they add up to the angles and their noise cancels."""
        dt = self._dt
        speeds = []
        self._angles = angles = self._angles or list(q[: 2 * LEG_JOINTS])
        for joint, angle in enumerate(angles):
            speed = dq[joint] + (q[joint] - angle - dq[joint] * dt) / ANGLE_TIME
            angles[joint] = angle + speed * dt
            speeds.append(speed)
        return speeds

    def _predict(self, rotation: Rotation, gyro: Vector, accel: Vector) -> Vector:
        """The IMU's velocity one tick on, in the pelvis frame."""
        dt = self._dt
        vv, vb, bb = self._covariance
        noise = ACCEL_NOISE**2 + (IMPACT_NOISE * dist(accel, self._last_accel)) ** 2
        vv += ((noise + bb) * dt - 2 * vb) * dt
        self._covariance = (vv, vb - bb * dt, bb + BIAS_DRIFT**2 * dt)
        self._last_accel = accel
        self._shock = max(hypot(*accel) - SHOCK_START, self._shock * (1 - dt / SHOCK_TIME))
        (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation
        x, y, z = self._velocity
        ax, ay, az = accel
        bx, by, bz = self._bias
        z -= GRAVITY * dt
        wx, wy, wz = gyro[0] * dt / 2, gyro[1] * dt / 2, gyro[2] * dt / 2  # turned since mid-tick
        ax, ay, az = ax - wy * az + wz * ay, ay - wz * ax + wx * az, az - wx * ay + wy * ax
        return (
            xx * x + yx * y + zx * z + (ax - bx) * dt,
            xy * x + yy * y + zy * z + (ay - by) * dt,
            xz * x + yz * y + zz * z + (az - bz) * dt,
        )

    def _correct(self, velocity: Vector, side: int, motion: Vector, load: float) -> Vector:
        """The velocity after hearing one foot, which counts for less the more it slips."""
        vx, vy, vz = velocity
        x, y, z = vx + motion[0], vy + motion[1], vz + motion[2]  # the foothold over the ground
        sx, sy, sz = self._slips[side]
        rate = self._dt / SLIP_TIME
        self._slips[side] = sx + rate * (x - sx), sy + rate * (y - sy), sz + rate * (z - sz)
        if load <= 0:
            return velocity
        slip = hypot(*self._slips[side])
        variance = (FOOT_NOISE**2 + slip**2 + (SHOCK_NOISE * self._shock) ** 2) * WEIGHT / load
        return self._fuse(velocity, (x, y, z), variance)

    def _fuse(self, velocity: Vector, excess: Vector, variance: float) -> Vector:
        """Take in a measurement that `velocity` exceeds by `excess`."""
        vx, vy, vz = velocity
        x, y, z = excess
        vv, vb, bb = self._covariance
        bx, by, bz = self._bias
        gain = vv / (vv + variance)
        bias_gain = vb / (vv + variance)
        self._covariance = vv - gain * vv, vb - gain * vb, bb - bias_gain * vb
        self._bias = bx - bias_gain * x, by - bias_gain * y, bz - bias_gain * z
        return vx - gain * x, vy - gain * y, vz - gain * z

    def _judge(self, load: float) -> None:
        dt = self._dt
        self._support += (load - self._support) * dt / LOAD_TIME
        self._air_time = self._air_time + dt if self._support < MIN_SUPPORT else 0.0
        least_slip = min(hypot(*self._slips[0]), hypot(*self._slips[1]))
        slipping = least_slip > MAX_SLIP and not self._air_time
        self._slip_time = max(self._slip_time + (dt if slipping else -SLIP_FORGIVENESS * dt), 0.0)
        if self._air_time > MAX_AIR_TIME:
            self.doubt = f"the feet have borne no weight for {MAX_AIR_TIME:g} s"
        elif self._slip_time > MAX_SLIP_TIME:
            self.doubt = f"the feet have been slipping for {MAX_SLIP_TIME:g} s"
        else:
            self.doubt = None

    def _advance(self, rotation: Rotation, velocity: Vector, height: float) -> None:
        """Move on by one tick. `height` is the IMU's above the more loaded foot."""
        dt = self._dt
        rate = self._dt / HEIGHT_TIME
        px, py, pz = self._position
        x, y, z = _to_world(rotation, velocity)
        px, py, pz = px + x * dt, py + y * dt, pz + z * dt
        if self._ground is None:
            pz = height
            self._ground = None if self._air_time else 0.0
        elif not self._air_time:
            if abs(pz - height - self._ground) > MIN_STEP:
                self._ground = pz - height
            pz += rate * (self._ground + height - pz)
        self._position = (px, py, pz)
        self._velocity = (x, y, z)


def _to_world(rotation: Rotation, vector: Vector) -> Vector:
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation
    x, y, z = vector
    return xx * x + xy * y + xz * z, yx * x + yy * y + yz * z, zx * x + zy * y + zz * z
