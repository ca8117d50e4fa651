"""All that happens around a network in a policy step, for one robot or for a batch of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlrun.errors import InputError
from rlrun.policy.actions import Actuator
from rlrun.policy.commands import NO_COMMANDS, Commands, velocity_channel
from rlrun.policy.observation import Observer
from rlrun.policy.reference import AlignedReference
from rlrun.policy.spec import PolicyIO
from rlrun.robots.components import COLUMNS, FLOATS, Component, Components
from rlrun.robots.robot import Robot, pick
from rlrun.robots.state import STILL, Array, JointCommand, RobotState


class Pipeline:
    """Call `restart` on entry; then, every `io.period` seconds, `observe` and `act`.

    With `envs`, every array of the state, the observation, the action and `targets` has a leading
    axis of that length, and a command is a tuple with one such array for each of its numbers.
    Nothing is checked here.
    """

    def __init__(self, io: PolicyIO, robot: Robot, envs: int | None = None) -> None:
        self.robot = robot
        self._batch = () if envs is None else (envs,)
        self._ops = FLOATS if envs is None else COLUMNS
        self.hold_command, self.command = _fixed_commands(io, robot)
        self.observation = np.zeros((*self._batch, io.observation_size), np.float32)
        # The robot's joint targets, rad. For one robot they are those of `command`.
        self.targets = self.command.q if envs is None else np.tile(self.command.q, (envs, 1))
        self.index: Component = 0 if envs is None else np.zeros(envs, int)  # steps since entry

        self._context = io.resting_context(robot)
        self._context.ops = self._ops
        self._context.action = np.zeros((*self._batch, len(io.actions.joints)))
        self.reference = None
        if io.motion:
            self.reference = self._context.reference = AlignedReference(io.motion, robot, self._ops)
        self._observer = Observer(io, robot, self.observation)
        self._actuator = Actuator(io, robot.joint_names, self.hold_command.q)
        self._velocity = velocity_channel(io.command_ranges) if io.command_ranges else None
        self._defaults = dict(io.default_commands)

    def restart(self, state: RobotState, envs: Any = True) -> None:
        """Clear history, last action, clocks and terms' memory, and align the motion.

        In a batch, `envs` is a boolean array that marks the robots to restart.
        """
        context = self._context
        self.index = self._ops.where(envs, 0 * self.index, self.index)
        context.first = self._ops.where(envs, 0 * self.index, context.first)
        context.action[envs] = 0
        if self._batch:
            for name, values in context.memory.items():
                if np.shape(values)[:1] != self._batch:
                    raise InputError(f"in a batch, memory[{name!r}] must have a row for each robot")
                values[envs] = 0
        else:
            context.memory.clear()
        if self.reference:
            self.reference.align(state, envs)

    def skip_to(self, envs: Array, steps: Array) -> None:
        """In a batch, let robots that were just restarted begin so many steps in."""
        for counts in (self.index, self._context.first):
            np.put(counts, envs, steps)  # type: ignore[arg-type]

    def observe(
        self, state: RobotState, velocity: Components = STILL, commands: Commands = NO_COMMANDS
    ) -> Array:
        """The network's input. The velocity is clamped. A command left out has its default."""
        context = self._context
        ops = self._ops
        context.state = state
        context.index = self.index
        context.velocity = self._velocity.clamp(velocity, ops) if self._velocity else velocity
        if self._defaults:
            context.commands = {**self._defaults, **commands}
        if self.reference:
            self.reference.move_to(self.index)
        self._observer.observe(context)
        return self.observation

    def act(self, action: Array) -> Array:
        """Take the network's raw output, end the step, and return `targets`."""
        self._actuator.apply(action, self._context, self.targets)
        self.index = self.index + 1
        return self.targets

    def set_last_action(self, action: Array) -> None:
        """Replace what the next step sees as the last raw output. The targets stay as they are."""
        self._actuator.remember(action, self._context.action)


def _fixed_commands(io: PolicyIO, robot: Robot) -> tuple[JointCommand, JointCommand]:
    """How the robot waits for the policy; and the policy's own gains, at its default pose.

    A joint outside the policy has the robot's default pose and standing gains, unless it is held.
    """
    names = robot.joint_names
    hold = JointCommand(robot.joints)
    own = JointCommand(robot.joints)
    hold.q[:] = own.q[:] = pick(io.default_pos, io.joints, names, robot.default_dof_pos)
    own.kp[:] = pick(io.kp, io.joints, names, robot.fixed_kp)
    own.kd[:] = pick(io.kd, io.joints, names, robot.fixed_kd)
    for row, given, usual in (
        (hold.kp, io.hold_kp, robot.fixed_kp),
        (hold.kd, io.hold_kd, robot.fixed_kd),
    ):
        row[:] = usual if given is None else pick(given, io.joints, names, usual)
    for joint, name in enumerate(names):
        if name in io.held_joints:
            own.q[joint], own.kp[joint], own.kd[joint] = io.held_joints[name]
            hold.q[joint] = own.q[joint]
    return hold, own
