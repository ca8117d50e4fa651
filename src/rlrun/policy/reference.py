"""The motion that a policy tracks, and where it lies as seen from the robot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rlrun.robots import components, g1, rotations
from rlrun.robots.components import FLOATS, Component, Components, Ops
from rlrun.robots.postures import lies_on
from rlrun.robots.robot import Robot, pick
from rlrun.robots.state import Array, RobotState

Ahead = Any  # policy steps: one number, or an array of them, which adds an axis before the last


def body_values(
    ops: Ops, height: Component, quat: Components, velocity: Components, spin: Components
) -> dict[str, Components]:
    """What a policy can observe of one body of a motion, whose velocities are in the world."""
    x, y, z = components.up(quat)
    to_body = components.inverse(quat)
    return {
        "height": (height,),
        "roll_pitch": components.roll_pitch(ops, quat),
        "gravity_vec": (-x, -y, -z),
        "lin_vel": components.rotate(to_body, velocity),
        "ang_vel": components.rotate(to_body, spin),
    }


@dataclass(frozen=True, eq=False, kw_only=True)
class ReferenceTable:
    """One row per policy step, in the clip's own world. Positions are in m, quaternions wxyz.

    The anchor is the body whose pose the policy compares with the robot's: the torso or the pelvis.
    """

    root_pos: Array
    root_quat: Array
    columns: tuple[str, ...]  # the joint in each column of `joint_pos`
    joint_pos: Array  # rad
    command: Array  # the policy's joint angles in rad, then their speeds in rad/s
    anchor_body: str
    anchor_quat: Array
    anchor_travel: Array  # the anchor's position minus its first
    heading: float  # the yaw that entry lines up with the robot's anchor, rad
    waist: tuple[str, ...]  # the joints that count between the robot's IMU and its anchor
    # By body and then as `body_values` names them. Only where a term reads any.
    bodies: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    steps: int  # that are played. Any further rows are only looked ahead to

    def __len__(self) -> int:
        return len(self.command)

    def angles(self, joints: Sequence[str], rows: Any = slice(None)) -> Array:
        """The angles of `joints` in `rows`, rad. A joint that the motion lacks is at zero."""
        return pick(self.joint_pos[rows], self.columns, joints)

    @cached_property
    def up(self) -> Array:
        """The vertical in the pelvis frame, by row."""
        return rotations.up(self.root_quat)

    @cached_property
    def anchor_axes(self) -> Array:
        """The anchor's x and y axes, as the first two columns of its matrix, [row, 3, 2]."""
        columns = components.first_two_columns(tuple(self.anchor_quat.T))
        return np.stack(columns, axis=-1).reshape(-1, 3, 2)

    def lying_on(self, row: int) -> str | None:
        """What the motion lies on in this row, if it lies on the floor."""
        return lies_on(self.root_pos[row, 2], self.root_quat[row])


class AlignedReference:
    """A motion, turned at entry to the robot's heading and moved to its position.

    With `ops` for columns, it is one motion for each environment, and `row` is an array.
    """

    def __init__(self, motion: ReferenceTable, robot: Robot, ops: Ops = FLOATS) -> None:
        self.motion = motion
        self.row: Component = 0
        self._ops = ops
        self._last_row = len(motion) - 1
        self._joints = names = robot.joint_names
        self._waist = [names.index(name) for name in motion.waist if name in names]
        self._waist_yaw = names.index(g1.WAIST[0])
        self._turn: Component = 0.0  # the yaw from the clip's world to the robot's, rad
        self._to_world: Components = (1.0, 0.0, 0.0, 0.0)
        self._entry: Components = (0.0, 0.0, 0.0)  # the robot's anchor in the world, m

    def align(self, state: RobotState, envs: Any = True) -> None:
        """Start the motion from where the robot is. In a batch, `envs` marks which robots."""
        ops = self._ops
        turn = components.heading(ops, self._anchor_in_world(state)) - self.motion.heading
        self._turn = ops.where(envs, turn, self._turn)
        self._to_world = components.yaw_by(ops, self._turn)
        if state.torso_pos is not None and np.shape(state.torso_pos)[-1:] == (3,):
            pairs = zip(self._anchor_position(state), self._entry, strict=True)
            self._entry = [ops.where(envs, now, before) for now, before in pairs]

    def move_to(self, step: Component) -> None:
        """Go to the row of this step since entry. The last row is held."""
        self.row = self._ops.minimum(step, self._last_row)

    def at(self, table: Array, ahead: Ahead = 0) -> Array:
        """The present row of one of the motion's arrays, or those that are so many steps later."""
        if ahead.__class__ is not int:
            if self._ops is FLOATS:
                return table[self.row :].take(ahead, 0, None, "clip")
            return table.take(np.add.outer(self.row, ahead), 0, None, "clip")
        return table[self._ops.minimum(self.row + ahead, self._last_row) if ahead else self.row]

    def orientation_error(
        self, state: RobotState, ahead: Ahead = 0, frame: str = "robot"
    ) -> Components | Array:
        """The first two columns of frame⁻¹ · reference anchor, row by row.

        The frame is the "robot" anchor's, its "heading" alone, or the "motion_heading" now.
        """
        ops = self._ops
        from_clip: Components  # turns the clip's world into the frame
        if frame == "robot":
            w, x, y, z = self._anchor_in_world(state)
            c, _, _, s = self._to_world
            from_clip = c * w + s * z, -c * x - s * y, s * x - c * y, s * w - c * z
        elif frame == "heading":
            heading = components.heading(ops, self._anchor_in_world(state))
            from_clip = components.yaw_by(ops, self._turn - heading)
        elif frame == "motion_heading":
            now = ops.columns(self.at(self.motion.anchor_quat))
            from_clip = components.yaw_by(ops, -components.heading(ops, now))
        else:
            raise ValueError("frame is robot, heading or motion_heading")
        if ahead.__class__ is int:
            reference = ops.columns(self.at(self.motion.anchor_quat, ahead))
            return components.first_two_columns(components.multiply(from_clip, reference))
        matrix: Array = np.array(components.matrix(from_clip))
        if matrix.ndim > 2:
            matrix = np.moveaxis(matrix, -1, 0)[:, None]
        axes = matrix @ self.at(self.motion.anchor_axes, ahead)
        return axes.reshape(*axes.shape[:-2], 6)

    def position_error(self, state: RobotState) -> Components:
        """The reference anchor minus the robot's, in the robot anchor's frame, m."""
        travel = self._ops.columns(self.motion.anchor_travel[self.row])
        tx, ty, tz = components.rotate(self._to_world, travel)
        x, y, z = self._anchor_position(state)
        x0, y0, z0 = self._entry
        to_anchor = components.inverse(self._anchor_in_world(state))
        return components.rotate(to_anchor, (tx - x + x0, ty - y + y0, tz - z + z0))

    def pose(self) -> tuple[Array, Array, Array]:
        """One robot's reference: pelvis position (x and y from entry), wxyz and joint angles."""
        motion = self.motion
        turn = rotations.about(rotations.Z, self._turn)
        travel = motion.root_pos[self.row] - motion.root_pos[0] * [1, 1, 0]
        quat = rotations.multiply(turn, motion.root_quat[self.row])
        return rotations.rotate(turn, travel), quat, motion.angles(self._joints, self.row)

    def _anchor_in_world(self, state: RobotState) -> Components:
        ops = self._ops
        waist = map(ops.columns(state.q).__getitem__, self._waist)
        return components.torso(ops, ops.columns(state.quat), *waist)

    def _anchor_position(self, state: RobotState) -> Components:
        ops = self._ops
        x, y, z = ops.columns(np.asarray(state.torso_pos))
        if self.motion.anchor_body == g1.TORSO:
            return x, y, z
        yaw = state.q[..., self._waist_yaw]
        dx, dy, dz = components.torso_offset(ops, ops.columns(state.quat), yaw)
        return x - dx, y - dy, z - dz
