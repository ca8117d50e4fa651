"""A spec bound to a robot: a state goes in, a joint command comes out."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rlrun.errors import bad_input
from rlrun.policy.network import Network
from rlrun.policy.observation import Observer
from rlrun.policy.spec import PolicySpec, probe_step
from rlrun.policy.tracking import Tracker
from rlrun.robots.robot import Robot
from rlrun.robots.state import STILL, Array, JointCommand, RobotState


class Policy:
    """Call `reset` on entry, then `step` every `spec.period` seconds.

    After a step, `observation` is the network's whole input and `action` its raw output.
    """

    def __init__(self, spec: PolicySpec, robot: Robot) -> None:
        self.spec, self.robot = spec, robot
        self.index = 0  # steps since the reset
        self._was_reset = False
        self.length = (
            math.ceil(spec.duration / spec.period - 1e-6) if spec.duration < math.inf else None
        )
        self._network = Network(spec.wiring)
        self.observation, self.action = self._network.observation, self._network.action
        self._now = probe_step(robot, len(spec.driven), spec.period, spec.duration, spec.motion)
        self._observer = Observer(spec, self._now, self.observation)
        self.tracker: Tracker | None = self._now.tracker
        self._last_row = len(spec.motion) - 1 if spec.motion else 0
        self._estimates = sorted(spec.needs & {"lin_vel", "torso_pos"})
        self._ranges = spec.command_ranges or ((-math.inf, math.inf),) * 3
        self._asked: Sequence[float] | None = None

        # `stance` is how the robot waits for this policy. Joints outside the policy stay so.
        self.stance, self.command = JointCommand(robot.joints), JointCommand(robot.joints)
        self.stance.q[:] = robot.default_dof_pos
        self.stance.kp[:], self.stance.kd[:] = robot.fixed_kp, robot.fixed_kd
        self._place(self.stance.q, spec.default_pos)
        self.command.values[:] = self.stance.values
        for joint, name in enumerate(robot.joint_names):
            if held := spec.settings.held_joints.get(name):
                self.stance.q[joint] = self.command.q[joint] = held.q
                self.command.kp[joint], self.command.kd[joint] = held.kp, held.kd
        self._place(self.command.kp, spec.per_joint("rl_kp"))
        self._place(self.command.kd, spec.per_joint("rl_kd"))
        for key, row in (("fixed_kp", self.stance.kp), ("fixed_kd", self.stance.kd)):
            if getattr(spec.settings, key):
                self._place(row, spec.per_joint(key))
        self._prepare_targets()

    def _place(self, row: Array, values: Array, joints: Array | None = None) -> None:
        """Copy values of the policy's joints to where the robot has those joints."""
        names = self.robot.joint_names
        for joint, value in (
            enumerate(values) if joints is None else zip(joints, values, strict=True)
        ):
            if self.spec.joints[joint] in names:
                row[names.index(self.spec.joints[joint])] = value

    def _prepare_targets(self) -> None:
        """Scale, offset and joint order as one product: targets = matrix · (action, 1)."""
        spec, settings, count = self.spec, self.spec.settings, len(self.spec.driven)
        self._action_and_one = np.ones(count + 1)
        self._now.action = self._action_and_one[:-1]
        self._matrix = np.zeros((self.robot.joints, count + 1))
        self._place(self._matrix[:, :-1], np.diag(spec.per_joint("action_scale")), spec.driven)
        default = spec.per_joint("default_dof_pos")[spec.driven]
        offset = spec.per_joint("action_offset", default) - default + spec.default_pos[spec.driven]
        self._matrix[:, -1] = self.stance.q
        self._place(self._matrix[:, -1], offset, spec.driven)
        self._action_bounds = self._target_bounds = None
        if settings.clip_actions_lower:
            lower, upper = map(spec.per_joint, ("clip_actions_lower", "clip_actions_upper"))
            self._action_bounds = lower, upper
        if settings.clip_targets_lower:
            lower, upper = np.full((2, self.robot.joints), [[-np.inf], [np.inf]])
            self._place(lower, spec.per_joint("clip_targets_lower"), spec.driven)
            self._place(upper, spec.per_joint("clip_targets_upper"), spec.driven)
            self._target_bounds = lower, upper

    def reset(self, state: RobotState) -> None:
        """Clear history, last action, clocks and recurrent state, and align the motion."""
        joints = (self.robot.joints,)
        for field, shape in (("q", joints), ("dq", joints), ("quat", (4,)), ("gyro", (3,))):
            if getattr(state, field).shape != shape:
                found = f"shape {getattr(state, field).shape}"
                expected = f"{shape} for {self.robot.name}"
                fix = "give the robot's joints in SDK order, gaps closed"
                raise bad_input("RobotState", field, found=found, expected=expected, fix=fix)
        self._check_estimates(state)
        self.index, self._was_reset = 0, True
        self._network.reset()
        self._now.action.fill(0)
        self._now.memory.clear()
        if self.tracker:
            self.tracker.align(state)

    def _check_estimates(self, state: RobotState) -> None:
        for field in self._estimates:
            if getattr(state, field) is None:
                expected, fix = f"3 values: {self.spec.name} observes it", "measure or estimate it"
                raise bad_input("RobotState", field, found="None", expected=expected, fix=fix)

    def step(self, state: RobotState, velocity: Sequence[float] = STILL) -> JointCommand:
        """The command for this state. The next step overwrites it."""
        now, network, index = self._now, self._network, self.index
        if velocity is not self._asked:
            self._take_velocity(velocity)
        if not self._was_reset:
            self.reset(state)
        if self._estimates:
            self._check_estimates(state)
        now.state, now.index = state, index
        if self.tracker:
            row = self.tracker.row = index if index < self._last_row else self._last_row
            if network.time_step is not None:
                network.time_step[0] = row
        elif network.time_step is not None:
            network.time_step[0] = index
        self._observer.observe(now)
        network.run()

        self.adopt(network.action)
        targets = self.command.q
        self._matrix.dot(self._action_and_one, targets)
        if self._target_bounds:
            _clip(targets, *self._target_bounds)
        self.index = index + 1
        return self.command

    def adopt(self, action: Array) -> None:
        """Make this raw output the last action. A replay does, so that rounding cannot add up."""
        last = self._now.action
        last[...] = action
        if self._action_bounds:
            _clip(last, *self._action_bounds)

    def _take_velocity(self, velocity: Sequence[float]) -> None:
        vx, vy, wz = velocity.tolist() if isinstance(velocity, np.ndarray) else velocity
        (x0, x1), (y0, y1), (w0, w1) = self._ranges
        self._now.velocity = (
            x0 if vx < x0 else x1 if vx > x1 else vx,
            y0 if vy < y0 else y1 if vy > y1 else vy,
            w0 if wz < w0 else w1 if wz > w1 else wz,
        )
        self._asked = velocity if type(velocity) is tuple else None  # others can change in place


def _clip(values: Array, lower: Array, upper: Array) -> None:
    np.minimum(np.maximum(values, lower, out=values), upper, out=values)  # np.clip takes 3x as long
