"""What the robot publishes: its states, from one robot only, and its battery."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from rlrun.robots.robot import Robot
from rlrun.robots.state import RobotState
from rlrun.robots.unitree import dds, wire
from rlrun.robots.unitree.variants import SIMULATOR, movable_joints

RESTART_TICKS = 100  # a `tick` that goes back further than this many ms has started again
_BATTERY_SILENCE_S = 2.0  # after which another publisher is taken for the restarted robot
_DEPTH = 4  # states kept, so that those of other publishers do not push out the robot's


class StateStream:
    """The newest state that can be trusted: well-formed, with the right CRC and a new `tick`.

    The first publisher of such a state is the robot, and every other is ignored.
    """

    def __init__(self, bus: dds.Bus) -> None:
        self._bus = bus
        self._inbox: dds.Inbox | None = None
        self._loopback = bus.network.loopback
        self.message = wire.Message(wire.LOW_STATE)  # valid only after a `receive` that succeeded
        self.received_at = -math.inf  # times are on the monotonic clock, s
        self.rejected = ""  # what was wrong with the last state that was turned down
        self.rejected_at = -math.inf
        self.forget()

    def forget(self) -> None:
        """Take whichever publisher is heard next for the robot."""
        self._take(0.0)
        self.publisher: int | None = None  # DDS's handle
        self.strangers: dict[int, float] = {}  # other publishers, and when each was first heard
        self.restarted = False  # its `tick` went back
        self.tick: int | None = None  # ms

    def receive(self, timeout: float = 0.0) -> bool:
        """Wait up to `timeout` seconds for a state that has not been seen yet."""
        end = time.monotonic() + timeout
        while True:
            samples = self._take(timeout)
            if samples and self._choose(samples):
                return True
            timeout = end - time.monotonic()
            if timeout <= 0:
                return False

    def pause(self) -> None:
        """Stop being sent states, which costs processor time, until the next `receive`."""
        self._inbox = None

    def _take(self, timeout: float) -> list[Any]:
        self._inbox = self._inbox or self._bus.inbox(dds.STATE, _DEPTH)
        return self._inbox.take(timeout)

    def _choose(self, samples: list[Any]) -> bool:
        now = time.monotonic()
        found = False
        for sample in reversed(samples):
            publisher = sample.sample_info.publication_handle
            if self.publisher not in (None, publisher):
                self.strangers.setdefault(publisher, now)
            elif found:
                continue
            elif flaw := self._check(sample.data):
                self.rejected = flaw
                self.rejected_at = now
            else:
                self.publisher = publisher
                self.received_at = now
                found = True
        return found

    def _check(self, data: bytes) -> str:
        message = self.message
        if not message.decode(data):
            return "states of another length or encoding"
        tick = message.words.item(wire.TICK_WORD)
        crc = message.words.item(-1)
        # unitree_mujoco's Python version fills in neither.
        lenient = self._loopback and message.mode_machine == SIMULATOR
        if not (lenient and crc == 0) and crc != message.crc():
            return "states with a bad CRC"
        if self.tick is not None and not (lenient and tick == self.tick == 0):
            back = (self.tick - tick) % 2**32
            if back <= RESTART_TICKS:  # a real G1 repeats a tick now and then
                return "states with a frozen tick"
            self.restarted |= back < 2**31
        self.tick = tick
        return ""


class StateReader:
    """Copies a `LowState_` into one RobotState. Locked joints read as healthy and at zero."""

    def __init__(self, message: wire.Message, robot: Robot, mode_machine: int, real: bool) -> None:
        """A robot that is not `real` may never fill in its motors' `mode`, as simulators do not."""
        self._message = message
        self._joints = joints = movable_joints(robot, mode_machine)
        slots = robot.sdk_slots[joints]
        count = robot.joints
        # One step gathers every float into the buffer that the state's arrays are views of.
        self._floats = message.words.view("<f4")
        self._sources = np.concatenate([*wire.STATE_WORDS[:, slots], wire.IMU_WORDS])
        self._targets = np.r_[joints, joints + count, joints + 2 * count, 3 * count + np.arange(10)]
        self._values = np.zeros(3 * count + 10)
        q, dq, tau, quat, gyro, accel = np.split(self._values, np.cumsum([count] * 3 + [4, 3]))
        self._health_sources = wire.HEALTH_WORDS[:, slots]
        self._health = np.zeros((3, count), np.uint32)
        self._health_bytes = b""
        heat, errors, self._modes = self._health
        self._modes[:] = 1
        self.state = RobotState(q, dq, quat, gyro, accel=accel, tau=tau, motor_error=errors)
        self.state.temperature = heat.view("<i2").reshape(count, 2)
        self.state.motor_enabled = self._modes if real else None

    def read(self) -> RobotState:
        """The state that the message holds now."""
        self._values[self._targets] = self._floats.take(self._sources)
        self.state.robot_tick = self._message.words.item(wire.TICK_WORD)
        health = self._message.words.take(self._health_sources)
        if health.tobytes() != self._health_bytes:
            self._health_bytes = health.tobytes()
            self._health[:, self._joints] = health
            np.minimum(self._modes, 1, out=self._modes)
            if health[2].any():
                self.state.motor_enabled = self._modes
        return self.state


class Battery:
    """The charge that the robot last published."""

    def __init__(self, bus: dds.Bus) -> None:
        self._inbox = bus.inbox(dds.BATTERY, _DEPTH)
        self._charge: float | None = None
        self._publisher: int | None = None
        self._heard_at = -math.inf

    def read(self) -> float | None:
        """In %. None if the robot has published none."""
        for sample in self._inbox.take():
            publisher = sample.sample_info.publication_handle
            now = time.monotonic()
            own = publisher == self._publisher or now - self._heard_at > _BATTERY_SILENCE_S
            if own and (charge := wire.battery_charge(sample.data)) is not None:
                self._charge = charge
                self._publisher = publisher
                self._heard_at = now
        return self._charge
