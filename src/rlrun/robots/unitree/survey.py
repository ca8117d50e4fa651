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
class Survey:
    mode_machine: int
    rate: float  # valid states a second
    loss: float  # the share that did not arrive, judging by `tick`
    longest_gap: float  # s
    remote: bool
    motors: Array  # the last state's `motor_state`
    controllers: int  # how many were sending commands


def survey(bus: dds.Bus, seconds: float) -> Survey:
    """Raises InputError unless exactly one robot is heard throughout."""
    stream, commands = StateStream(bus), bus.inbox(dds.COMMAND, depth=64)
    times, ticks, robots, controllers, remote = [], [], set(), set(), False
    patience = DISCOVERY_TIMEOUT
    while len(times) < 2 or times[-1] - times[0] < seconds:
        if not stream.receive(patience):
            heard = "states that stopped" if times else "nothing"
            raise bad_input(
                str(bus.network),
                dds.STATE,
                found=f"{stream.rejected or heard} for {patience:.0f} s",
                expected="a steady stream of valid states",
                fix="restart the robot, or correct the simulator"
                if stream.rejected
                else "check the robot's power and cable, the firewall, --interface and --domain "
                "(0 for a G1 or `rlrun virtual-robot`, 1 for unitree_mujoco)",
            )
        patience = 1.0
        times.append(time.monotonic())
        ticks.append(int(stream.message.fields["tick"]))
        robots.add(stream.publisher)
        remote |= stream.message.raw[REMOTE_BYTES] != SILENT
        # A writer that exists but is idle, such as a standby, is not a controller.
        controllers |= {each.sample_info.publication_handle for each in commands.take()}
    if len(robots) > 1:
        found, fix = f"{len(robots)} robots", "stop the others, or give each its own --domain"
        raise bad_input(str(bus.network), dds.STATE, found=found, expected="one", fix=fix)
    steps = np.diff(ticks)
    usual = np.median(steps)
    return Survey(
        stream.message.mode_machine,
        rate=len(steps) / (times[-1] - times[0]),
        loss=max(0.0, 1 - usual / steps.mean()) if steps.min() > 0 else 0.0,
        longest_gap=float(np.diff(times).max()),
        remote=remote,
        motors=stream.message.fields["motor_state"],
        controllers=len(controllers),
    )
