"""Listening to the robot without sending anything."""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from rlrun.errors import bad_input
from rlrun.robots.state import Array
from rlrun.robots.unitree import dds
from rlrun.robots.unitree.link import StateStream
from rlrun.robots.unitree.remote import SILENT
from rlrun.robots.unitree.wire import REMOTE_BYTES

DISCOVERY_TIMEOUT = 5.0  # s


@dataclass(frozen=True)
class LinkStats:
    mode_machine: int
    rate: float  # valid states a second
    loss: float  # the share that did not arrive, judging by `tick`
    longest_gap: float  # s
    remote: bool
    motors: Array  # the last state's `motor_state`
    controllers: int  # how many were sending commands
    local_controllers: list[str]  # those of them that cannot be the built-in one


class LinkProbe:
    def __init__(self, bus: dds.Bus) -> None:
        self.states = StateStream(bus)
        self._commands = bus.inbox(dds.COMMAND, depth=64)
        self._bus, self._where = bus, str(bus.network)

    def survey(self, seconds: float) -> LinkStats:
        """Raises InputError unless exactly one robot is heard throughout."""
        states, times, ticks = self.states, list[float](), []
        robots, controllers, remote = set(), set(), False
        states.receive(0)  # both may be old
        self._commands.take()
        while len(times) < 2 or times[-1] - times[0] < seconds:
            self._await_state(1.0 if times else DISCOVERY_TIMEOUT, heard_before=bool(times))
            times.append(time.monotonic())
            ticks.append(int(states.message.fields["tick"]))
            robots.add(states.publisher)
            remote |= states.message.raw[REMOTE_BYTES] != SILENT
            # A writer that exists but is idle, such as a standby, is not a controller.
            controllers |= {each.sample_info.publication_handle for each in self._commands.take()}
        if len(robots) > 1:
            found, fix = f"{len(robots)} robots", "stop the others, or give each its own --domain"
            raise bad_input(self._where, dds.STATE, found=found, expected="one", fix=fix)
        steps = np.diff(ticks)
        return LinkStats(
            states.message.mode_machine,
            rate=len(steps) / (times[-1] - times[0]),
            loss=max(0.0, 1 - np.median(steps) / steps.mean()) if steps.min() > 0 else 0.0,
            longest_gap=float(np.diff(times).max()),
            remote=remote,
            motors=states.message.fields["motor_state"].copy(),
            controllers=len(controllers),
            local_controllers=self._local(controllers) if controllers else [],
        )

    def _local(self, controllers: set[int]) -> list[str]:
        """The programs on this computer, other than a simulated robot, that own these writers."""
        try:
            writers = self._bus.local_writers()
        except Exception:  # the binding must parse whatever any peer announces
            return []
        robot = {program for _, topic, program in writers if topic in (dds.STATE, dds.RESPONSE)}
        return sorted({program for handle, _, program in writers if handle in controllers} - robot)

    def _await_state(self, patience: float, heard_before: bool) -> None:
        if self.states.receive(patience):
            return
        silence = "states, then nothing" if heard_before else "nothing"
        raise bad_input(
            self._where,
            dds.STATE,
            found=f"{self.states.rejected or silence} for {patience:.0f} s",
            expected="a steady stream of valid states",
            fix="restart the robot, or correct the simulator"
            if self.states.rejected
            else "check the robot's power and cable, the firewall, --interface and --domain "
            "(0 for a G1 or `rlrun virtual-robot`, 1 for unitree_mujoco)",
        )
