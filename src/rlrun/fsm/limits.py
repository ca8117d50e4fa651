"""What the runtime adds to a policy's own maths: limits on its commands and on its torques."""

from __future__ import annotations

import numpy as np

from rlrun.policy.commands import Channel, Commands
from rlrun.policy.spec import PolicyIO
from rlrun.robots.components import FLOATS
from rlrun.robots.robot import Robot, pick
from rlrun.robots.state import STILL, JointCommand, RobotState, Velocity

STOPPING_S = 0.6  # for which a walker goes on stepping once its velocity is zero


class CommandLimiter:
    """Keeps a policy's named commands within their ranges and rates."""

    def __init__(self, spec: PolicyIO, robot: Robot) -> None:
        self._channels = spec.named_commands
        self._defaults = dict(spec.default_commands)
        self._period = spec.period
        self._names = robot.joint_names
        self._stopping = 0.0  # s
        self.values = dict(self._defaults)

    @property
    def at_defaults(self) -> bool:
        """Whether every command is back at its default."""
        return self.values == self._defaults

    def restart(self, state: RobotState) -> None:
        """Commands start at their defaults, but those of joints where the joints are."""
        self._stopping = 0.0
        self.values = dict(self._defaults)
        for name, channel in self._channels.items():
            if channel.joints and not channel.from_default:
                angles = pick(state.q, self._names, channel.joints, channel.default)
                self.values[name] = channel.clamp(angles.tolist())

    def step(self, velocity: Velocity, given: Commands) -> Velocity:
        """Move `values` on by one policy step. Returns the velocity, which a command may zero."""
        self._stopping = STOPPING_S if velocity != STILL else self._stopping - self._period
        for name, channel in self._channels.items():
            goal = channel.clamp(given[name]) if name in given else channel.default
            if channel.walking is not None:
                goal = (self._flag(channel, goal[0], name in given),)
                velocity = velocity if goal[0] == channel.walking else STILL
            if goal != self.values[name]:
                most = channel.rate * self._period
                pairs = zip(goal, self.values[name], strict=True)
                self.values[name] = tuple(
                    FLOATS.clip(g, now - most, now + most) for g, now in pairs
                )
            if min(self.values[name]) < channel.stands_below:
                velocity = STILL
        return velocity

    def _flag(self, channel: Channel, value: float, given: bool) -> float:
        """One that is left out follows the velocity. One that is given is on or off."""
        assert channel.walking is not None
        if given:
            ends = channel.walking, *channel.low, *channel.high
            return min(ends, key=lambda end: abs(end - value))
        return channel.walking if self._stopping > 0 else value


class TargetLimiter:
    """Adjusts a policy's targets on every tick, to the newest state."""

    def __init__(self, spec: PolicyIO, robot: Robot) -> None:
        names = robot.joint_names
        cap = spec.torque_cap
        self._cap = None if cap is None else pick(cap, spec.joints, names, np.inf)
        relative = spec.actions.relative_to == "present"
        self._relative = np.isin(names, spec.actions.joints) if relative else None
        self._at_step = np.zeros(robot.joints)  # the angles that the policy last saw, rad
        self._adjusted = JointCommand(robot.joints)

    @staticmethod
    def needed(spec: PolicyIO) -> bool:
        """Whether the policy has a torque cap, or targets that move with the joints."""
        return spec.torque_cap is not None or spec.actions.relative_to == "present"

    def adjust(self, command: JointCommand, state: RobotState, stepped: bool) -> JointCommand:
        """`stepped` says that the policy has just made `command` from this state."""
        adjusted = self._adjusted
        adjusted.values[:] = command.values
        if self._relative is not None:
            if stepped:
                self._at_step[:] = state.q
            adjusted.q += self._relative * (state.q - self._at_step)
        if self._cap is not None:
            torque = adjusted.kp * (adjusted.q - state.q) - adjusted.kd * state.dq
            excess = torque - np.minimum(np.maximum(torque, -self._cap), self._cap)
            adjusted.q -= excess / np.where(adjusted.kp > 0, adjusted.kp, np.inf)
        return adjusted
