"""The real robot as a backend: states from it, commands to it, and what goes wrong in between."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from enum import IntEnum

from rlrun.robots.robot import Robot
from rlrun.robots.state import JointCommand, RobotState
from rlrun.robots.unitree import dds, wire
from rlrun.robots.unitree.states import Battery, StateReader, StateStream
from rlrun.robots.unitree.variants import describe, movable_joints

LAST_FRAMES = 40
STALE_S = 0.015  # an older state is not acted on
STALL_S = 0.025  # after so long without a tick, the states that have piled up may be old
WARN_S = 0.05
STATE_TIMEOUT_S = 0.3  # the bundled policies stand through most gaps of this length


class ControlLoss(IntEnum):
    """Why the robot may no longer be rlrun's to drive."""

    NONE = 0
    RIVAL = 1
    RESTART = 2


CONTROL_LOSSES = {
    ControlLoss.RIVAL: "another controller is sending commands",
    ControlLoss.RESTART: "the robot has restarted, or another has taken its place",
}


class CommandWriter:
    """Sends nothing until it is asked to, so it can be matched with the robot long before."""

    def __init__(self, bus: dds.Bus, robot: Robot, mode_machine: int) -> None:
        self._writer = bus.writer(dds.COMMAND)
        self._damping = JointCommand(robot.joints)
        self._dt = robot.dt
        self.message = wire.Message(wire.LOW_CMD)
        self.message.mode_machine = mode_machine
        self._joints = movable_joints(robot, mode_machine)
        slots = robot.sdk_slots[self._joints]
        self.message.fields["motor_cmd"]["mode"][slots] = 1
        self._floats = self.message.words.view("<f4")
        self._places = wire.COMMAND_WORDS[:, slots]
        self.failures = 0  # writes that have failed in a row

    @property
    def matched(self) -> bool:
        """Whether anything listens."""
        return dds.has_reader(self._writer)

    @property
    def identity(self) -> str:
        """By which other processes can tell this writer's commands."""
        return str(self._writer.guid)

    def write(self, command: JointCommand) -> None:
        """Locked joints are sent nothing. A failure is counted, and not raised."""
        self._floats[self._places] = command.values.take(self._joints, 1)
        try:
            self._writer.write(dds.LowCmd(self.message.encode()))
            self.failures = 0
        except dds.core.DDSException:
            self.failures += 1

    def damp(self, frames: int = LAST_FRAMES) -> bool:
        """The way out: the robot keeps the last frame that it got. False if none could be sent."""
        sent = False
        for _ in range(frames):
            self.write(self._damping)
            sent |= not self.failures
            time.sleep(self._dt)
        return sent


class Link:
    """Call `reset` to begin; then `receive`, `read` and `write` each tick, and `watch` often."""

    def __init__(
        self,
        bus: dds.Bus,
        robot: Robot,
        mode_machine: int,
        timeout: float,
        warn: Callable[[str], None],
    ) -> None:
        """`timeout` is how long the robot may go without a command from a fresh state, s."""
        self.commands = CommandWriter(bus, robot, mode_machine)
        self.write = self.commands.write
        self.stream = StateStream(bus)
        self.remote = b""  # its bytes in the newest state
        self.control_loss = ControlLoss.NONE  # latched until `reset`
        self._reader = StateReader(
            self.stream.message, robot, mode_machine, not bus.network.loopback
        )
        self.state = self._reader.state  # the newest, which `receive` overwrites
        self._spare = wire.Message(wire.LOW_STATE)
        self._spare_reader = StateReader(self._spare, robot, mode_machine, real=False)
        self._battery = Battery(bus)
        self._rivals = bus.inbox(dds.COMMAND)
        self._mode_machine = mode_machine
        self._timeout = timeout
        self._warn = warn
        self._stale = min(STALE_S, timeout)
        self._read_at = self._used_at = math.inf  # the last tick; the state that it last acted on
        self._strangers = 0
        self._warned = False

    def reset(self) -> None:
        """Take the robot that is heard from now on for rlrun's own, and forget any rival."""
        self.stream.forget()
        self._rivals.take()
        self.control_loss = ControlLoss.NONE
        self._strangers = 0

    def receive(self, timeout: float = 0.0) -> bool:
        """Wait up to `timeout` seconds for a state that has not been seen yet."""
        if not self.stream.receive(timeout):
            return False
        message = self.stream.message
        self._reader.read()
        self.remote = bytes(message.raw[wire.REMOTE_BYTES])
        # The robot ignores commands, damping too, that do not echo this.
        self.commands.message.mode_machine = message.mode_machine
        return True

    def prefetch(self) -> None:
        """Pull the wire's code into the processor's caches. It leaves no trace."""
        self._spare.decode(self._spare.encode())
        self._spare_reader.read()

    def read(self) -> RobotState:
        """The newest state received, with its `gap` and `problem`."""
        now = time.monotonic()
        stream = self.stream
        state = self.state
        stall = now - self._read_at
        self._read_at = now
        state.gap = 0.0
        state.problem = None
        if stall > STALL_S or now - stream.received_at > self._stale or self.commands.failures:
            self._used_at = min(self._used_at, now - self._stale)
            state.gap = now - self._used_at
            self._judge_gap(state, stall)
        else:
            self._used_at = stream.received_at
            self._warned = False
        if stream.restarted:
            self.control_loss = ControlLoss.RESTART
        if self.control_loss:
            state.problem = CONTROL_LOSSES[self.control_loss]
        elif (heard := self.commands.message.mode_machine) != self._mode_machine:
            state.problem = f"the robot now reports {describe(heard)}"
        return state

    def watch(self) -> None:
        """Look at all that need not be seen on every tick: rivals, strangers and the battery."""
        if self._rivals.take():
            self.control_loss = max(self.control_loss, ControlLoss.RIVAL)
        if len(self.stream.strangers) > self._strangers:
            self._strangers = len(self.stream.strangers)
            self._warn("a second robot or simulator publishes states here; they are ignored")
        self.state.battery = self._battery.read()

    def _judge_gap(self, state: RobotState, stall: float) -> None:
        if state.gap > self._timeout:
            state.problem = self._cause(stall, self._timeout)
            # A robot that has restarted is a new publisher, which was not heard before the silence.
            if any(heard > self.stream.received_at for heard in self.stream.strangers.values()):
                self.reset()
                self.control_loss = ControlLoss.RESTART
        elif state.gap >= WARN_S and not self._warned:
            self._warned = True
            self._warn(f"{self._cause(stall, state.gap)}; the robot keeps its last command")

    def _cause(self, stall: float, seconds: float) -> str:
        stream = self.stream
        length = f"{seconds * 1000:.0f} ms"
        if self.commands.failures:
            return f"no command could be sent for {length}: check the cable and the address"
        if stall > STALL_S:
            return f"the loop stalled for {stall * 1000:.0f} ms"
        # One rejected state before a silence is only a repeated tick.
        rejecting = stream.rejected_at > stream.received_at + self._stale
        return f"no valid state for {length} ({stream.rejected if rejecting else 'silence'})"
