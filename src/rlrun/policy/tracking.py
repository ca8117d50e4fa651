"""Where the reference motion is, seen from the robot.

This runs every policy step, so it is plain float arithmetic: numpy is slower on four numbers.
"""

from __future__ import annotations

from math import atan2, cos, sin

import numpy as np

from rlrun.policy.motion import Motion
from rlrun.robots import rotations
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array, RobotState


class Tracker:
    """A motion, turned at entry to the robot's heading and moved to its position."""

    def __init__(self, motion: Motion, robot: Robot) -> None:
        self.motion = motion
        self.row = 0
        self._slots = robot.sdk_slots
        slots = robot.sdk_slots.tolist()
        waist = [slots.index(slot) for slot in motion.waist_slots if slot in slots]
        self._yaw, self._roll, self._pitch = [*waist, None, None, None][:3]
        self._half_turn = (1.0, 0.0)  # cosine and sine of half the yaw from clip to world
        self._entry: list[float] = [0.0, 0.0, 0.0]  # the robot's anchor in the world, m

    def align(self, state: RobotState) -> None:
        self._half_turn = (1.0, 0.0)
        w, x, y, z = self._robot_anchor(state)
        turn = atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)) - self.motion.heading
        self._half_turn = cos(turn / 2), sin(turn / 2)
        if state.torso_pos is not None:
            self._entry = np.asarray(state.torso_pos).tolist()

    def _robot_anchor(self, state: RobotState) -> tuple[float, float, float, float]:
        """Orientation in the clip's world: turn⁻¹ · pelvis · Rz(yaw) · Rx(roll) · Ry(pitch)."""
        w, x, y, z = state.quat.tolist()
        c, s = self._half_turn
        w, x, y, z = c * w + s * z, c * x + s * y, c * y - s * x, c * z - s * w
        angle = state.q.item
        if self._yaw is not None:
            half = angle(self._yaw) * 0.5
            c, s = cos(half), sin(half)
            w, x, y, z = c * w - s * z, c * x + s * y, c * y - s * x, c * z + s * w
        if self._roll is not None:
            half = angle(self._roll) * 0.5
            c, s = cos(half), sin(half)
            w, x, y, z = c * w - s * x, c * x + s * w, c * y + s * z, c * z - s * y
        if self._pitch is not None:
            half = angle(self._pitch) * 0.5
            c, s = cos(half), sin(half)
            w, x, y, z = c * w - s * y, c * x - s * z, c * y + s * w, c * z + s * x
        return w, x, y, z

    def anchor_orientation(self, state: RobotState) -> tuple[float, ...]:
        """The first two columns of robot anchor⁻¹ · reference anchor, row by row."""
        a, b, c, d = self._robot_anchor(state)
        e, f, g, h = self.motion.anchor_quat[self.row].tolist()
        w = a * e + b * f + c * g + d * h
        x = a * f - b * e - c * h + d * g
        y = a * g + b * h - c * e - d * f
        z = a * h - b * g + c * f - d * e
        x2, y2, z2 = x + x, y + y, z + z
        xy, wz, zz = x * y2, w * z2, z * z2
        return 1 - y * y2 - zz, xy - wz, xy + wz, 1 - x * x2 - zz, x * z2 - w * y2, y * z2 + w * x2

    def anchor_position(self, state: RobotState) -> tuple[float, ...]:
        """The reference anchor minus the robot's, in the robot anchor's frame, m."""
        now_x, now_y, now_z = np.asarray(state.torso_pos).tolist()
        entry_x, entry_y, entry_z = self._entry
        moved_x, moved_y = now_x - entry_x, now_y - entry_y
        c, s = self._half_turn
        c, s = c * c - s * s, 2 * c * s
        i, j, k = self.motion.anchor_travel[self.row].tolist()
        i, j, k = i - c * moved_x - s * moved_y, j + s * moved_x - c * moved_y, k - now_z + entry_z
        w, x, y, z = self._robot_anchor(state)
        tx, ty, tz = 2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)
        return (
            i + w * tx + ty * z - tz * y,
            j + w * ty + tz * x - tx * z,
            k + w * tz + tx * y - ty * x,
        )

    def reference(self) -> tuple[Array, Array, Array]:
        """The reference's pelvis position (x and y from entry), orientation and joint angles."""
        motion, (c, s) = self.motion, self._half_turn
        turn = np.array([c, 0.0, 0.0, s])
        travel = motion.root_pos[self.row] - motion.root_pos[0] * [1, 1, 0]
        quat = rotations.multiply(turn, motion.root_quat[self.row])
        return rotations.rotate(turn, travel), quat, motion.joint_pos[self.row, self._slots]
