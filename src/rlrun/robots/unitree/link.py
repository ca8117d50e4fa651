"""States from the robot and commands to it."""

from __future__ import annotations

import contextlib
import time

import numpy as np

from rlrun.robots.robot import Robot
from rlrun.robots.state import Array, JointCommand, RobotState
from rlrun.robots.unitree import dds, wire
from rlrun.robots.unitree.variants import SIMULATOR, describe, locked_joints

LAST_FRAMES = 40


class StateStream:
    """The newest state that can be trusted: well-formed, with the right CRC and a new `tick`."""

    def __init__(self, bus: dds.Bus) -> None:
        self._inbox = bus.inbox(dds.STATE)
        self._loopback = bus.network.loopback
        self._tick = -1
        self.message = wire.Message(wire.LOW_STATE)  # valid only after a `receive` that succeeded
        self.publisher = 0  # DDS's handle for the robot that sent it
        self.rejected = ""  # what was wrong with the last state, if anything

    def receive(self, timeout: float) -> bool:
        end = time.monotonic() + timeout
        while True:
            for sample in self._inbox.take(timeout):
                self.rejected = self._check(sample.data)
                if not self.rejected:
                    self.publisher = sample.sample_info.publication_handle
                    return True
            timeout = end - time.monotonic()
            if timeout <= 0:
                return False

    def _check(self, data: bytes) -> str:
        message = self.message
        if not message.decode(data):
            return "states of another length or encoding"
        tick, crc = message.words.item(wire.TICK_WORD), message.words.item(-1)
        # unitree_mujoco's Python version fills in neither.
        lenient = self._loopback and message.mode_machine == SIMULATOR
        if not (lenient and crc == 0) and crc != message.crc():
            return "states with a bad CRC"
        if not (lenient and tick == 0) and tick == self._tick:
            return "states with a frozen tick"
        self._tick = tick
        return ""


def _movable(robot: Robot, mode_machine: int) -> Array:
    """The indices of the joints that this variant has motors for."""
    locked = locked_joints(mode_machine)
    return np.flatnonzero([name not in locked for name in robot.joint_names])


class CommandWriter:
    """Sends nothing until it is asked to, so it can be matched with the robot long before."""

    def __init__(self, bus: dds.Bus, robot: Robot, mode_machine: int) -> None:
        self._writer = bus.writer(dds.COMMAND)
        self._damping, self._dt = JointCommand(robot.joints), robot.dt
        self.message = wire.Message(wire.LOW_CMD)
        self.message.mode_machine = mode_machine
        self._joints = _movable(robot, mode_machine)
        slots = robot.sdk_slots[self._joints]
        self.message.fields["motor_cmd"]["mode"][slots] = 1
        self._floats = self.message.words.view("<f4")
        self._places = wire.COMMAND_WORDS[:, slots]

    @property
    def matched(self) -> bool:
        return dds.has_reader(self._writer)

    def write(self, command: JointCommand) -> None:
        self._floats[self._places] = command.values.take(self._joints, 1)
        # With the cable out, keep trying: the silence of the states reports it.
        with contextlib.suppress(dds.core.DDSException):
            self._writer.write(dds.LowCmd(self.message.encode()))

    def damp(self) -> None:
        """The way out. Frames are repeated, since the robot keeps the last one that it got."""
        for _ in range(LAST_FRAMES):
            self.write(self._damping)
            time.sleep(self._dt)


class Link:
    """The real robot as a backend. Locked joints read as zero, and are sent nothing."""

    def __init__(self, bus: dds.Bus, robot: Robot, mode_machine: int, timeout: float) -> None:
        self.commands = CommandWriter(bus, robot, mode_machine)
        self.write = self.commands.write
        self.remote = b""  # its bytes in the newest state
        self.received_at = 0.0
        self._stream = StateStream(bus)
        self._mode_machine, self._timeout = mode_machine, timeout
        self._longest_step = 3 * robot.dt
        self._silence, self._read_at = 0.0, 0.0

        # One step gathers every float into the buffer that the state's arrays are views of.
        joints, count = _movable(robot, mode_machine), robot.joints
        slots = robot.sdk_slots[joints]
        self._floats = self._stream.message.words.view("<f4")
        self._sources = np.concatenate([*wire.STATE_WORDS[:, slots], wire.IMU_WORDS])
        self._targets = np.r_[joints, joints + count, joints + 2 * count, 3 * count + np.arange(10)]
        self._values = np.zeros(3 * count + 10)
        q, dq, tau, quat, gyro, accel = np.split(self._values, np.cumsum([count] * 3 + [4, 3]))
        self._heat, self._errors = np.zeros((count, 2), np.int16), np.zeros(count, np.uint32)
        self._state = RobotState(
            q,
            dq,
            quat,
            gyro,
            accel=accel,
            tau=tau,
            temperature=self._heat,
            motor_error=self._errors,
        )
        self._joints = joints
        self._heat_words = self._heat.view("<u4")[:, 0]
        self._health_sources = wire.HEALTH_WORDS[:, slots]

    def receive(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for a state that has not been seen yet."""
        if not self._stream.receive(timeout):
            return False
        self._silence = 0.0
        self._read_at = self.received_at = time.monotonic()
        message = self._stream.message
        self._values[self._targets] = self._floats.take(self._sources)
        health = message.words.take(self._health_sources)
        self._heat_words[self._joints], self._errors[self._joints] = health[0], health[1]
        self.remote = bytes(message.raw[wire.REMOTE_BYTES])
        # The robot ignores commands, damping too, that do not echo this.
        self.commands.message.mode_machine = message.mode_machine
        return True

    def read(self) -> RobotState:
        """The newest state received. Call this every tick."""
        now = time.monotonic()
        # Time in which this process did not run says nothing about the robot.
        self._silence += min(now - self._read_at, self._longest_step)
        self._read_at = now
        state, heard = self._state, self.commands.message.mode_machine
        if self._silence > self._timeout:
            cause = self._stream.rejected or "silence"
            state.problem = f"no valid state for {self._timeout * 1000:.0f} ms ({cause})"
        elif heard != self._mode_machine:
            state.problem = f"the robot now reports {describe(heard)}"
        else:
            state.problem = None
        return state
