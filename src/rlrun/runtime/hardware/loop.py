"""The loop's process: it owns the link and ticks, and never touches a terminal or a disk.

It says that it is ready once told the variant, and sends nothing until the takeover has passed.
"""

from __future__ import annotations

import gc
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple, NoReturn

from rlrun.fsm.events import Event
from rlrun.fsm.notices import warning
from rlrun.fsm.skills import PASSIVE
from rlrun.robots.state import RobotState
from rlrun.robots.unitree.dds import Bus
from rlrun.robots.unitree.link import LAST_FRAMES, Link
from rlrun.robots.unitree.probe import DISCOVERY_TIMEOUT
from rlrun.runtime.controller import Controller, TickInput
from rlrun.runtime.hardware import realtime
from rlrun.runtime.hardware.config import LoopConfig
from rlrun.runtime.hardware.memory import LoopMemory
from rlrun.runtime.hardware.processes import ProcessWatch, detach
from rlrun.runtime.hardware.remote import RemoteInput
from rlrun.runtime.mux import SILENCE_S, CommandMux, OperatorInput
from rlrun.runtime.pacing import Pacer
from rlrun.runtime.records import fill_record

POLL_S = 0.0021  # the gap between states at 500 Hz
EARLY_S = 0.0008  # before a state is expected, polling begins
MAX_LAG_S = 0.02  # beyond which lost time is given up, not caught up
WATCH_TICKS = 4  # between looks at rivals, the battery and the other processes


class Ready(NamedTuple):
    """The loop's first message. Any other is the text of an error."""

    identity: str  # of its writer
    notes: list[str]


def run_loop(
    config: LoopConfig, memory: LoopMemory, pipe: Connection, supervisor: ProcessWatch
) -> NoReturn:
    """The forked process's whole life."""
    flags = memory.flags
    loop = None
    detach(flags)

    def wait_until(reached: Callable[[], object]) -> None:
        while not reached():
            if flags.quit or supervisor.ending:
                os._exit(0)
            time.sleep(0.005)

    try:
        bus = Bus(config.network)
        wait_until(lambda: flags.mode_machine >= 0)
        loop = Loop(config, bus, memory, pipe, [supervisor, ProcessWatch(flags.watchdog)])
        if not loop.link.receive(DISCOVERY_TIMEOUT):
            raise TimeoutError(f"no robot is heard on {config.network}: run `rlrun doctor`")
        gc.disable()  # the ticks make no cycles
        notes = [] if realtime.lock_memory() else [realtime.NO_LOCK]
        if not realtime.raise_all_threads(realtime.LOOP_PRIORITY):  # DDS's too
            notes.append(realtime.NO_PRIORITY)
        pipe.send(Ready(loop.link.commands.identity, notes))
        wait_until(lambda: flags.takeovers)
        loop.run()
    except Exception as error:
        with suppress(OSError):
            pipe.send(f"{type(error).__name__}: {error}")
        if loop and flags.engaged:
            loop.link.commands.damp()
        os._exit(1)
    os._exit(0)  # closing DDS in order can take a second


class Loop:
    """Ticks until it is told to quit or one of `peers` ends, and then damps for a while."""

    def __init__(
        self,
        config: LoopConfig,
        bus: Bus,
        memory: LoopMemory,
        pipe: Connection,
        peers: list[ProcessWatch],
    ) -> None:
        robot = config.skills.robot
        self._memory = memory
        self._pipe = pipe
        self._peers = peers
        self._dt = robot.dt
        self._controller = Controller(config.skills, hardware=True)
        self._mux = CommandMux(config.skills, self._controller.notify, True, config.max_speed)
        self.link = Link(bus, robot, memory.flags.mode_machine, config.state_timeout, self._warn)
        self._remote = RemoteInput()
        self._fresh = True  # the last tick's state was
        self._may_poll = False
        self._last_wait = 0.0  # from the last policy step's deadline to its state, s

    def run(self) -> None:
        """Each tick does all that it can before the state arrives, so that the command is quick."""
        controller = self._controller
        link = self.link
        memory = self._memory
        flags = memory.flags
        # At ordinary priority, yielding to a busy program would cost more than sleeping does.
        self._may_poll = os.sched_getscheduler(0) == os.SCHED_FIFO
        self._reset_link()
        link.receive(0.1)
        pacer = Pacer(MAX_LAG_S)
        start = pacer.deadline
        last_ticks = LAST_FRAMES
        while last_ticks:
            received = link.receive()
            stop_at = flags.stop_at
            given = self._gather(stop_at != flags.stop_sent)
            if given.events and Event.QUIT | Event.STOP in given.events:
                if last_ticks == LAST_FRAMES:
                    flags.ended_limp = controller.machine.state == PASSIVE
                last_ticks -= 1
            if controller.machine.step_due:
                self._await_step(pacer.deadline)
            elif not received:
                link.receive(pacer.deadline + self._dt - time.monotonic())

            state = controller.tick(link, given)
            now = time.monotonic()
            flags.beat_at = now
            flags.stop_sent = stop_at
            self._report(state, now - start, now - link.stream.received_at)
            if controller.ticks % WATCH_TICKS == 0:
                self._watch()
            pacer.sleep(self._dt)
            # Only now: the system call has made the record visible on any processor.
            memory.publish(controller.ticks)

    def _gather(self, stopped: bool) -> TickInput:
        flags = self._memory.flags
        now = time.monotonic()
        was_live = self._remote.can_stop
        inputs = self._remote.read(now, self.link.remote if self._fresh else None)
        if was_live and not self._remote.can_stop:
            self._warn("the remote is lost")
        with suppress(EOFError, OSError):  # the supervisor is dead, which `_watch` sees too
            while select.select([self._pipe], [], [], 0)[0]:
                inputs += self._pipe.recv()
        if stopped:
            inputs.append(OperatorInput(Event.STOP))
        if flags.quit:
            inputs.append(OperatorInput(Event.STOP | Event.QUIT))
        attended = self._remote.can_stop or now - flags.attended_at < SILENCE_S
        return self._mux.update(now, inputs, attended)

    def _await_step(self, deadline: float) -> None:
        """Wait for the next state, for one tick from `deadline` at most.

        A core that sleeps wakes late and with cold caches, so it polls. States come at a steady
        rate, so it first sleeps until shortly before the moment at which the last step's came.
        """
        link = self.link
        nap = deadline + self._last_wait - EARLY_S - time.monotonic()
        if not (self._may_poll and nap > 0 and link.receive(nap)):
            for _ in range(2):  # the second pass makes the step 10 µs quicker still
                self._controller.prefetch(link.state)
                link.prefetch()
            poll_until = time.monotonic() + POLL_S if self._may_poll else 0.0
            while time.monotonic() < poll_until:
                if link.receive():
                    break
                os.sched_yield()  # DDS's own threads have the same priority
            else:
                link.receive(deadline + self._dt - time.monotonic())
        self._last_wait = min(link.stream.received_at - deadline, self._dt)

    def _report(self, state: RobotState, time_s: float, latency: float) -> None:
        controller = self._controller
        self._fresh = not state.gap
        record = self._memory.record(controller.ticks - 1)
        fill_record(record, controller, state, time_s, self._mux.navigating, latency)
        flags = self._memory.flags
        skill = controller.machine.skill
        flags.state = controller.skills.state_names.index(controller.machine.state)
        flags.row = skill.row if skill else 0
        flags.righting = controller.righting
        if controller.notices:
            notices = controller.take_notices()
            self._mux.follow(notices)
            self._memory.add_notices(notices)

    def _watch(self) -> None:
        flags = self._memory.flags
        if flags.takeovers != flags.resets:
            self._reset_link()
        self.link.watch()
        flags.control_loss = self.link.control_loss
        flags.mode_machine = self.link.commands.message.mode_machine
        if any(peer.ending for peer in self._peers):
            flags.quit = True

    def _reset_link(self) -> None:
        flags = self._memory.flags
        self.link.reset()
        flags.control_loss = self.link.control_loss
        flags.resets = flags.takeovers

    def _warn(self, text: str) -> None:
        self._controller.notify(warning(text))
