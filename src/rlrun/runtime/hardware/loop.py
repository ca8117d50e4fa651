"""The loop's process: it owns the link and ticks, and never touches a terminal or a disk.

It says "ready" (or why not) once told the variant, sends nothing until told to start, and from
then on leaves only through damping.
"""

from __future__ import annotations

import gc
import math
import os
import select
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from rlrun.errors import InputError
from rlrun.fsm.events import Event
from rlrun.fsm.skills import Skills
from rlrun.robots.unitree.dds import Bus
from rlrun.robots.unitree.link import LAST_FRAMES, Link
from rlrun.robots.unitree.network import Network
from rlrun.robots.unitree.probe import DISCOVERY_TIMEOUT
from rlrun.runtime.controller import Controller
from rlrun.runtime.guards import Guards
from rlrun.runtime.hardware import realtime
from rlrun.runtime.hardware.memory import LoopMemory
from rlrun.runtime.hardware.remote import RemoteInput
from rlrun.runtime.mux import SILENCE_S, CommandMux, OperatorInput
from rlrun.runtime.records import fill_record

QUIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGTSTP)
STATE_TIMEOUT_S = 0.05
MAX_PAUSE_S = 0.2  # of the whole computer; a policy resumed after more would jump
POLL_S = 0.0021  # the gap between states at 500 Hz
MAX_LAG_S = 0.02  # beyond which lost time is given up, not caught up


@dataclass(frozen=True)
class LoopConfig:
    skills: Skills
    network: Network
    max_speed: float  # m/s
    state_timeout: float  # s


def run_loop(plan: LoopConfig, shared: LoopMemory, pipe: Connection) -> None:
    """The forked process's whole life. An exception goes to the supervisor as text."""
    # In a group of its own, it outlives a SIGKILL or SIGSTOP sent to the user's whole job.
    os.setpgid(0, 0)
    for number in QUIT_SIGNALS:
        signal.signal(number, lambda *_: setattr(shared.flags, "quit", True))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for stream in (0, 1, 2):  # DDS logs a failed send, and a full pipe would block it
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    sending = None
    try:
        bus = Bus(plan.network)
        link = Link(bus, plan.skills.robot, pipe.recv(), plan.state_timeout)
        _check_robot(link, plan)
        loop = Loop(plan, link, shared, pipe)
        gc.disable()  # the ticks make no cycles
        notes = [] if realtime.lock_memory() else [realtime.NO_LOCK]
        if not realtime.raise_all_threads(realtime.LOOP_PRIORITY):  # DDS's too
            notes.append(realtime.NO_PRIORITY)
        pipe.send(notes)
        remote_heard, watchdog = pipe.recv()
        sending = link.commands
        loop.run(remote_heard, watchdog)
    except Exception as error:
        with suppress(OSError):
            pipe.send(str(error) if isinstance(error, InputError) else repr(error))
        if sending:
            sending.damp()
        os._exit(1)
    os._exit(0)  # closing DDS in order can take a second


def _check_robot(link: Link, plan: LoopConfig) -> None:
    """Refuse now what would be a fault on the first tick."""
    if not link.receive(DISCOVERY_TIMEOUT):
        raise InputError(f"the loop hears no robot on {plan.network}: run `rlrun doctor`")
    if fault := Guards(plan.skills.robot).check(link.read(), math.pi):
        raise InputError(f"the robot is not fit to run: {fault}. See to that first")


def _is_gone(thread: int) -> bool:
    """A killed process lingers while it frees its memory; its real-time thread goes at once."""
    try:
        os.sched_getscheduler(thread)
    except ProcessLookupError:
        return True
    return False


class Loop:
    def __init__(self, plan: LoopConfig, link: Link, shared: LoopMemory, pipe: Connection) -> None:
        self._link, self._shared, self._pipe = link, shared, pipe
        self._controller = Controller(plan.skills, hardware=True)
        self._operator = CommandMux(self._controller, hardware=True, max_speed=plan.max_speed)
        self._dt = plan.skills.robot.dt
        self._remote = RemoteInput()
        self._trusted, self._remote_was_live = True, False

    def run(self, remote_heard: bool, watchdog: int) -> None:
        controller, link, flags, dt = self._controller, self._link, self._shared.flags, self._dt
        start = deadline = ticked_at = time.monotonic()
        self._remote = RemoteInput(start if remote_heard else -math.inf)
        # At ordinary priority, yielding to a busy program would cost more than sleeping does.
        self._may_poll = os.sched_getscheduler(0) == os.SCHED_FIFO
        last_ticks = LAST_FRAMES
        while last_ticks:
            time.sleep(max(deadline - time.monotonic(), 0))
            # Only now: the system call has made the last frame visible on any processor.
            flags.ticks = controller.ticks

            # All that can be done before the state arrives.
            link.receive(0)
            now = time.monotonic()
            events, velocity = self._operator.update(now, self._readings(now), self._attended(now))
            if flags.quit or Event.QUIT in events or _is_gone(watchdog):
                flags.quit, last_ticks = True, last_ticks - 1
                events |= Event.STOP
            controller.warm()

            self._await_state(deadline + dt)
            state, now = link.read(), time.monotonic()
            if now - ticked_at > MAX_PAUSE_S:
                state.problem = f"this computer paused for {now - ticked_at:.2f} s"
            link.write(controller.tick(state, events, velocity))

            latency = time.monotonic() - link.received_at
            frame = self._shared.frame(controller.ticks - 1)
            fill_record(frame, controller, self._operator, state, events, now - start, latency)
            self._trusted, ticked_at = not state.problem, now
            deadline = deadline + dt if now - deadline < MAX_LAG_S else now + dt
        flags.ticks = controller.ticks

    def _await_state(self, until: float) -> None:
        """Before a policy step, poll: a core that sleeps wakes late, with the weights gone cold."""
        if self._may_poll and self._controller.machine.step_due:
            poll_until = min(time.monotonic() + POLL_S, until)
            while time.monotonic() < poll_until:
                if self._link.receive(0):
                    return
                os.sched_yield()  # DDS's own threads have the same priority
        self._link.receive(until - time.monotonic())

    def _readings(self, now: float) -> list[OperatorInput]:
        readings = self._remote.read(now, self._link.remote if self._trusted else None)
        if self._remote_was_live and not self._remote.can_stop:
            self._controller.messages.append("warning: the remote is lost")
        self._remote_was_live = self._remote.can_stop
        with suppress(EOFError, OSError):  # the supervisor is dead, which `run` sees too
            while select.select([self._pipe], [], [], 0)[0]:
                readings += self._pipe.recv()
        return readings

    def _attended(self, now: float) -> bool:
        return self._remote.can_stop or now - self._shared.flags.attended_at < SILENCE_S
