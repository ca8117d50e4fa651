"""Listening to the robot without sending anything."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from rlrun.errors import bad_input
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array, RobotState
from rlrun.robots.unitree import dds, wire
from rlrun.robots.unitree.motor_errors import HOST_TIMEOUT, describe_error
from rlrun.robots.unitree.remote import SILENT
from rlrun.robots.unitree.states import Battery, StateReader, StateStream
from rlrun.robots.unitree.variants import movable_joints

DISCOVERY_TIMEOUT = 5.0  # s
_POLL_S = 0.01


@dataclass(frozen=True)
class LinkStats:
    """What was heard in one spell of listening."""

    mode_machine: int
    rate: float  # valid states a second
    loss: float  # the share that did not arrive, judging by `tick`
    longest_gap: float  # s
    remote: bool  # whether it was in range
    battery: float | None  # %
    flags: Array  # by slot: every error flag that any state had
    last: wire.Message
    controllers: int  # how many were sending commands
    local_controllers: list[str]  # those of them that cannot be the built-in one

    def state(self, robot: Robot) -> RobotState:
        """The last state, as this robot's."""
        return StateReader(self.last, robot, self.mode_machine, real=False).read()

    def motor_errors(self, robot: Robot) -> list[str]:
        """Of the motors that this variant has. A host timeout is natural until commands flow."""
        flags = self.flags[robot.sdk_slots] & ~np.uint32(HOST_TIMEOUT)
        joints = [joint for joint in movable_joints(robot, self.mode_machine) if flags[joint]]
        return [describe_error(robot.joint_names[joint], int(flags[joint])) for joint in joints]


class LinkProbe:
    """It calls `poll` every few milliseconds while it listens."""

    def __init__(
        self, bus: dds.Bus, poll: Callable[[], object] = lambda: None, own: Collection[str] = ()
    ) -> None:
        """`own` are the identities of writers whose commands are this run's."""
        self._bus = bus
        self._poll = poll
        self._own = own
        self._states = StateStream(bus)
        self._battery = Battery(bus)
        self._commands = bus.inbox(dds.COMMAND, depth=64)
        self._polled_at = 0.0

    def listen(self, seconds: float) -> LinkStats:
        """Raises InputError unless exactly one robot is heard throughout."""
        states = self._states
        times: list[float] = []
        ticks = []
        senders = set()
        remote = False
        flags = np.zeros(wire.SLOTS, np.uint32)
        states.forget()
        self._commands.take()
        while len(times) < 2 or times[-1] - times[0] < seconds:
            self._await_state(1.0 if times else DISCOVERY_TIMEOUT, heard_before=bool(times))
            times.append(time.monotonic())
            ticks.append(states.message.words.item(wire.TICK_WORD))
            flags |= states.message.fields["motor_state"]["motorstate"]
            remote |= states.message.raw[wire.REMOTE_BYTES] != SILENT
            # A writer that exists but is idle, such as a standby, is not a controller.
            senders |= {each.sample_info.publication_handle for each in self._commands.take()}
        if states.strangers:
            found = f"{1 + len(states.strangers)} robots"
            fix = "stop the others, or give each its own --domain"
            raise bad_input(str(self._bus.network), dds.STATE, found=found, expected="one", fix=fix)
        controllers, local = self._identify(senders) if senders else (0, [])
        last = wire.Message(wire.LOW_STATE)
        last.raw[:] = states.message.raw
        steps = np.diff(ticks)
        return LinkStats(
            last.mode_machine,
            rate=len(steps) / (times[-1] - times[0]),
            loss=max(0.0, 1 - np.median(steps) / steps.mean()) if steps.min() > 0 else 0.0,
            longest_gap=float(np.diff(times).max()),
            remote=remote,
            battery=self._battery.read(),
            flags=flags,
            last=last,
            controllers=controllers,
            local_controllers=local,
        )

    def _identify(self, senders: set[int]) -> tuple[int, list[str]]:
        """How many of these writers are not this run's, and their programs on this computer.

        A simulated robot's own program does not count as one of those.
        """
        try:
            writers = self._bus.writers()
        except Exception:  # the binding must parse whatever any peer announces
            return len(senders), []
        senders = senders - {each.handle for each in writers if each.identity in self._own}
        robot = {each.program for each in writers if each.topic in (dds.STATE, dds.RESPONSE)}
        programs = {each.program for each in writers if each.handle in senders}
        return len(senders), sorted(programs - robot - {""})

    def _await_state(self, patience: float, heard_before: bool) -> None:
        states = self._states
        start = time.monotonic()
        while (now := time.monotonic()) < start + patience:
            if now - self._polled_at > _POLL_S:
                self._polled_at = now
                self._poll()
            if states.receive(_POLL_S):
                return
        rejected = states.rejected if states.rejected_at > start + _POLL_S else ""
        silence = "states, then nothing" if heard_before else "nothing"
        fix = (
            "check the robot's power and cable, the firewall, --interface and --domain "
            "(0 for a G1 or `rlrun virtual-robot`, 1 for unitree_mujoco)"
        )
        raise bad_input(
            str(self._bus.network),
            dds.STATE,
            found=f"{rejected or silence} for {patience:.0f} s",
            expected="a steady stream of valid states",
            fix="restart the robot, or correct the simulator" if rejected else fix,
        )
