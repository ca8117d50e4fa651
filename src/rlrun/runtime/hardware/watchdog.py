"""The watchdog's process: it damps when the loop cannot, and however the loop ends.

It has a process of its own, so that nothing that holds the supervisor's interpreter holds it up.
"""

from __future__ import annotations

import gc
import os
import select
import time
from typing import NoReturn

from rlrun.fsm.events import Event
from rlrun.fsm.skills import PASSIVE
from rlrun.robots.unitree import wire
from rlrun.robots.unitree.dds import Bus
from rlrun.robots.unitree.link import LAST_FRAMES, CommandWriter
from rlrun.robots.unitree.states import StateReader, StateStream
from rlrun.robots.unitree.switcher import MotionSwitcher
from rlrun.runtime.guards import Guards
from rlrun.runtime.hardware import realtime
from rlrun.runtime.hardware.config import LoopConfig
from rlrun.runtime.hardware.memory import Flags, LoopMemory
from rlrun.runtime.hardware.processes import QUIT_SIGNALS, ProcessWatch, detach
from rlrun.runtime.hardware.remote import RemoteInput

LOOK_EVERY_S = 0.02
SUSPECT_S = 0.015  # without a command; from then on the watchdog reads the robot itself
ACT_S = 0.05  # without a command; from then on it does not wait for the loop to damp
NOT_SENT = 3  # its exit status if no damping could be sent
_SUSPICIOUS_LOOK_S = 0.005  # a tick, as the guards count them
_KEEP_READING_S = 10.0  # after a stall, since another may follow
_LOOKS = 3  # that must find the loop stalled: after a pause of the whole computer, one would


class StallWatch:
    """Says when a stalled loop must be ended. With a stream, it also judges the robot's states."""

    def __init__(self, config: LoopConfig, memory: LoopMemory, stream: StateStream | None) -> None:
        self._config = config
        self._memory = memory
        self._stream = stream
        if stream:
            robot = config.skills.robot
            variant = memory.flags.mode_machine
            self._reader = StateReader(stream.message, robot, variant, real=False)
        self._takeovers = 0
        self._looks = 0
        self._beat_at = self._suspected_at = 0.0
        self._guards = Guards(config.skills.robot)
        self._remote = RemoteInput()

    @property
    def suspicious(self) -> bool:
        """Whether the loop was late at the last look."""
        return self._looks > 0

    def look(self) -> str | None:
        """The fault, if the loop must be ended now. It is empty where the user asked to quit."""
        flags = self._memory.flags
        stream = self._stream
        if stream and flags.takeovers != self._takeovers:  # follow the robot that the loop does
            stream.forget()
            self._takeovers = flags.takeovers if stream.receive(LOOK_EVERY_S) else self._takeovers
        if flags.beat_at != self._beat_at:
            self._beat_at = flags.beat_at
            self._looks = 0
        silence = time.monotonic() - self._beat_at
        if not self._beat_at or silence < SUSPECT_S:
            if stream and self._beat_at > self._suspected_at + _KEEP_READING_S:
                stream.pause()
            return None
        self._suspected_at = self._beat_at
        if not self._looks:
            self._guards = Guards(self._config.skills.robot)
        self._looks += 1
        danger = self._danger()
        if silence < ACT_S or self._looks < _LOOKS:
            return None
        if flags.quit:
            return ""
        if danger:
            return f"{danger}, while the loop was stalled"
        if silence >= self._config.state_timeout:
            return f"the loop stalled for {silence * 1000:.0f} ms"
        return None

    def _danger(self) -> str | None:
        """What would have made a running loop damp a robot that is not limp."""
        flags = self._memory.flags
        skills = self._config.skills
        name = skills.state_names[flags.state]
        if name == PASSIVE:
            return None
        if self._stream and self._stream.receive():
            remote = bytes(self._stream.message.raw[wire.REMOTE_BYTES])
            now = time.monotonic()
            if any(Event.STOP in each.events for each in self._remote.read(now, remote)):
                flags.stop_at = now
            playing = [(skills.by_name[name], flags.row)] if name in skills.by_name else []
            fault = self._guards.check(self._reader.read(), False, playing)
            if fault := fault or (None if flags.righting else self._guards.unstable):
                return fault.text
        return "a stop came" if flags.stop_at != flags.stop_sent else None


def run_watchdog(
    config: LoopConfig,
    memory: LoopMemory,
    loop: ProcessWatch,
    supervisor: ProcessWatch,
    signals: int,
) -> NoReturn:
    """The forked process's whole life. `signals` is a pipe of the supervisor's signal numbers."""
    flags = memory.flags
    status = 1
    detach(flags)
    try:
        bus = Bus(config.network)
        stream = StateStream(bus)
        while flags.mode_machine < 0:
            if loop.ending:
                os._exit(0)
            time.sleep(0.005)
        standby = CommandWriter(bus, config.skills.robot, flags.mode_machine)
        stall = StallWatch(config, memory, stream)
        while not (standby.matched or loop.ending):
            time.sleep(0.005)
        gc.disable()
        realtime.lock_memory()
        realtime.raise_all_threads(realtime.SIMULATOR_PRIORITY)  # DDS's yield to the loop's
        realtime.raise_priority(realtime.WATCHDOG_PRIORITY)  # above a loop that spins
        try:
            _watch(flags, stall, loop, supervisor, signals)
        finally:
            loop.kill()  # first, or it could wake up and send an old command
            flags.watched_at = time.monotonic() + 1.0  # time enough to damp
            standby.message.mode_machine = flags.mode_machine
            if flags.release_until:
                _damp_until_released(bus, standby, flags)
            status = NOT_SENT if flags.engaged and not standby.damp() else 0
    finally:
        os._exit(status)


def _watch(
    flags: Flags, stall: StallWatch, loop: ProcessWatch, supervisor: ProcessWatch, signals: int
) -> None:
    """Returns when the loop has ended, or must be."""
    while not loop.ending:
        flags.watched_at = time.monotonic()
        period = _SUSPICIOUS_LOOK_S if stall.suspicious else LOOK_EVERY_S
        # The supervisor's own handlers run only when its interpreter is free.
        signalled = os.read(signals, 64) if select.select([signals], [], [], period)[0] else b""
        if set(signalled) & set(QUIT_SIGNALS) or (stall.suspicious and supervisor.ending):
            flags.quit = True
        if (verdict := stall.look()) is not None:
            give_verdict(flags, verdict)
            return


def _damp_until_released(bus: Bus, standby: CommandWriter, flags: Flags) -> None:
    """The robot ignores commands until its built-in controller has stopped, which takes a while."""

    def damp(frames: int = 1) -> None:
        flags.watched_at = time.monotonic() + 1.0
        standby.damp(frames)

    damp(LAST_FRAMES)
    switcher = MotionSwitcher(bus, damp)
    while time.monotonic() < flags.release_until and switcher.active() != "":
        damp(LAST_FRAMES)


def give_verdict(flags: Flags, verdict: str) -> None:
    """Note what `StallWatch.look` has said, before the loop is killed for it."""
    flags.verdict = flags.verdict or verdict.encode()[: Flags.verdict.size - 1]
    flags.ended_stalled = True
