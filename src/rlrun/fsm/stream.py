"""Turns frames that come at any rate, with jitter, jumps and gaps, into a smooth reference."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rlrun.policy.policy import QUAT_TOLERANCE
from rlrun.policy.reference import ReferenceTable, body_values
from rlrun.policy.spec import PolicyIO
from rlrun.robots import components, g1
from rlrun.robots.components import FLOATS, Components
from rlrun.robots.robot import Robot, pick
from rlrun.robots.state import Array

SILENCE_S = 0.5  # without a good frame, after which the reference fades to the stand
FADE_SPEED = 1.5  # rad/s
REST_S = 0.4  # on the stand, before a walker may take over
SMOOTHING = 30.0  # the corner of the filter for frames at 30 Hz or more, rad/s
# A step between frames is a jump if it is over a slack plus what a speed covers meanwhile.
JUMP_SLACK = 0.15  # rad
JUMP_SPEED = 12.0  # rad/s
ANY_JUMP = 1.0  # however slow the frames are, rad
RAD_PER_M = 3.0  # by which lengths count like angles
# A frame beyond the first of each pair is brought back to it. One beyond the second is dropped.
TILTS = (0.8, 1.4)  # rad
LOWEST = (0.35, 0.15)  # m
HIGHEST = (1.1, 1.5)  # m
BEYOND_LIMITS = 0.5  # of a joint, rad

# A pose is x, y, yaw, which only count by their changes; then height, roll, pitch and the joints.
_YAW = 2
_POSTURE = slice(3, None)
_JOINTS = slice(6, None)


def frame_width(robot: Robot) -> int:
    """Position, wxyz, the joints' angles, and a number that differs from frame to frame."""
    return 3 + 4 + robot.joints + 1


class Stream:
    """Writes row 1 of a tracker's two-row reference. Row 0 stays its stand."""

    def __init__(self, spec: PolicyIO, robot: Robot) -> None:
        assert spec.motion
        self._table: ReferenceTable = spec.motion
        self._robot = robot
        self._dt = spec.period
        names = robot.joint_names
        angles = self._table.angles(names, 0)
        self._stand = np.array([0, 0, 0, self._table.root_pos[0, 2], 0, 0, *angles])
        self._weights = np.ones(len(self._stand))
        self._weights[[0, 1, 3]] = RAD_PER_M
        self._lower = np.array([LOWEST[0], -TILTS[0], -TILTS[0], *robot.lower_limits])
        self._upper = np.array([HIGHEST[0], TILTS[0], TILTS[0], *robot.upper_limits])
        self._columns = [self._table.columns.index(name) for name in names]
        self._policy_columns = [self._table.columns.index(name) for name in spec.joints]
        self._waist = pick(np.eye(len(names)), names, g1.WAIST)
        self.reset()

    def reset(self) -> None:
        """Go back to the stand at once."""
        self.closing = False  # frames are ignored, so that it fades to the stand
        self._source = self._stand  # the newest good frame, or the stand
        self._goal = self._stand.copy()  # that, without its jumps
        self._half_way = self._stand.copy()  # between the filter's two stages
        self._pose = self._stand.copy()
        self._bodies = self._body_poses(self._pose)
        self._number = math.nan
        self._interval = 1 / SMOOTHING  # the mean between frames, s
        self._age = 0.0  # of the newest good frame, s
        self._rested = REST_S
        self._complained = False
        self._write(self._pose)

    @property
    def at_rest(self) -> bool:
        """Whether the reference has been on the stand for long enough to leave."""
        return self._rested >= REST_S

    def update(self, frame: Sequence[float] | None) -> str | None:
        """One policy step, with the newest frame if there is any. Returns any warning."""
        self._age += self._dt
        problem = None
        if frame and frame[-1] != self._number and not self.closing:
            self._number = frame[-1]
            problem = self._take(np.array(frame[:-1]))
        if self.closing or self._age > SILENCE_S:
            self._source = self._stand
        gap = (self._source - self._goal)[_POSTURE]
        furthest = float(np.abs(gap * self._weights[_POSTURE]).max())
        self._goal[_POSTURE] += gap * min(FADE_SPEED * self._dt / (furthest + 1e-9), 1)
        resting = self._source is self._stand and furthest < 1e-6
        self._rested = self._rested + self._dt if resting else 0.0
        share = 1 - math.exp(-self._dt * min(SMOOTHING, 1 / self._interval))
        self._half_way += share * (self._goal - self._half_way)
        self._write(self._pose + share * (self._half_way - self._pose))
        if not problem or self._complained:
            return None
        self._complained = True
        return f"the stream has frames that are dropped, such as one with {problem}"

    def _take(self, frame: Array) -> str | None:
        if problem := self._problem(frame):
            return problem
        x, y, height = frame[:3]
        quat = (frame[3:7] / np.linalg.norm(frame[3:7])).tolist()
        angles = components.heading(FLOATS, quat), height, *components.roll_pitch(FLOATS, quat)
        pose = np.array([x, y, *angles, *frame[7:]])
        pose[_POSTURE] = pose[_POSTURE].clip(self._lower, self._upper)
        if self._source is not self._stand:
            self._follow(pose)
            self._interval += 0.2 * (self._age - self._interval)
        self._source = pose
        self._age = 0.0
        return None

    def _follow(self, pose: Array) -> None:
        """Move the goal as the frames moved, unless they jumped. The fade then closes the gap."""
        step = pose - self._source
        step[_YAW] = math.remainder(step[_YAW], math.tau)
        elapsed = min(max(self._age, self._interval), 3 * self._interval)
        if np.abs(step * self._weights).max() > min(JUMP_SLACK + JUMP_SPEED * elapsed, ANY_JUMP):
            return
        turn = components.yaw_by(FLOATS, self._goal[_YAW] - self._source[_YAW])
        step[:2] = components.rotate(turn, (step[0], step[1], 0.0))[:2]
        self._goal += step
        self._goal[_POSTURE] = self._goal[_POSTURE].clip(self._lower, self._upper)

    def _problem(self, frame: Array) -> str | None:
        robot = self._robot
        if not np.abs(frame).max() < 1e6:
            return "a NaN or an infinity"
        if abs((length := np.linalg.norm(frame[3:7])) - 1) > QUAT_TOLERANCE:
            return f"a quaternion of length {length:.2f}"
        if components.up(frame[3:7].tolist())[2] < math.cos(TILTS[1]):
            return "the pelvis on its side or upside down: give quaternions as wxyz"
        if not LOWEST[1] < frame[2] < HIGHEST[1]:
            return f"the pelvis at a height of {frame[2]:.3g}: give it in m, over the floor"
        beyond = np.maximum(robot.lower_limits - frame[7:], frame[7:] - robot.upper_limits)
        if beyond.max() > BEYOND_LIMITS:
            joint = int(beyond.argmax())
            return f"{robot.joint_names[joint]} at {frame[7 + joint]:.3g}: give rad, in SDK order"
        return None

    def _body_poses(self, pose: Array) -> dict[str, tuple[Components, Components]]:
        """The position and wxyz of the pelvis and of the torso."""
        x, y, yaw, z, roll, pitch = pose[:6].tolist()
        waist = (pose[_JOINTS] @ self._waist).tolist()
        pitched = components.torso(FLOATS, components.yaw_by(FLOATS, yaw), pitch=pitch)
        pelvis = components.torso(FLOATS, pitched, roll=roll)
        dx, dy, dz = components.torso_offset(FLOATS, pelvis, waist[0])
        torso = (x + dx, y + dy, z + dz), components.torso(FLOATS, pelvis, *waist)
        return {g1.PELVIS: ((x, y, z), pelvis), g1.TORSO: torso}

    def _write(self, pose: Array) -> None:
        table = self._table
        rate = 1 / self._dt
        bodies = self._body_poses(pose)
        angles = table.joint_pos[1]
        before = angles[self._policy_columns]
        angles[self._columns] = pose[_JOINTS]
        now = angles[self._policy_columns]
        table.command[1] = np.concatenate([now, (now - before) * rate])
        table.root_pos[1], table.root_quat[1] = bodies[g1.PELVIS]
        position, quat = bodies[table.anchor_body]
        table.anchor_travel[1] += np.subtract(position, self._bodies[table.anchor_body][0])
        table.anchor_quat[1] = quat
        table.anchor_axes[1].flat = components.first_two_columns(quat)
        for body, arrays in table.bodies.items():
            (position, quat), (old_position, old_quat) = bodies[body], self._bodies[body]
            velocity = [(new - old) * rate for new, old in zip(position, old_position, strict=True)]
            turn = components.multiply(quat, components.inverse(old_quat))
            spin = [2 * part * rate for part in turn[1:]]
            for name, values in body_values(FLOATS, position[2], quat, velocity, spin).items():
                arrays[name][1] = values
        self._pose = pose
        self._bodies = bodies
