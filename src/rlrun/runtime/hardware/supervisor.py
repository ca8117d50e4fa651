"""The process that the user started: it forks the loop, serves the desk, and ends the run.

| What happens                      | Who damps                                             |
|-----------------------------------|-------------------------------------------------------|
| A fault or a stop                 | The loop, which goes on ticking                       |
| A quit signal to either process   | The loop, then the watchdog                           |
| The loop raises, dies or stalls   | The watchdog, having killed it                        |
| The supervisor raises             | The loop, which `close` tells to quit; the watchdog   |
| The supervisor dies               | The loop, which then exits                            |
| The supervisor stalls, or SIGHUP  | Nobody: the robot carries on, or stands if unattended |
"""

from __future__ import annotations

import gc
import multiprocessing
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from rlrun.errors import InputError
from rlrun.fsm.events import Event
from rlrun.robots.unitree import dds
from rlrun.robots.unitree.link import CommandWriter
from rlrun.robots.unitree.probe import DISCOVERY_TIMEOUT
from rlrun.runtime.hardware.loop import QUIT_SIGNALS, LoopConfig, run_loop
from rlrun.runtime.hardware.memory import LoopMemory
from rlrun.runtime.hardware.takeover import Takeover
from rlrun.runtime.hardware.watchdog import Watchdog
from rlrun.runtime.mux import SILENCE_S, OperatorInput
from rlrun.runtime.operator_io import SHOW_EVERY_S, OperatorIO
from rlrun.runtime.records import record_dtype, text


class Supervisor:
    """Make it before any thread is started, since it forks; and close it whatever happens."""

    def __init__(self, plan: LoopConfig) -> None:
        self._plan, self._shared = plan, LoopMemory(record_dtype(plan.skills))
        self._watchdog: Watchdog | None = None
        self._in_control = False
        self.ticks, self.wall_s = 0, 0.0
        self.fault: str | None = None
        self._pipe, far_end = multiprocessing.Pipe()
        self._loop = multiprocessing.get_context("fork").Process(
            target=self._become_loop, args=(far_end,)
        )
        with far_end:
            self._loop.start()
        for number in QUIT_SIGNALS:
            signal.signal(number, self._on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._on_signal)
        for number in (signal.SIGTTIN, signal.SIGTTOU):
            signal.signal(number, signal.SIG_IGN)

    def _become_loop(self, pipe: Connection) -> None:
        self._pipe.close()
        run_loop(self._plan, self._shared, pipe)

    def _on_signal(self, number: int, _frame: object) -> None:
        if not self._in_control:
            raise KeyboardInterrupt
        if number != signal.SIGHUP:
            self._shared.flags.quit = True

    def take_control(self, io: OperatorIO, ask: bool) -> None:
        bus = dds.Bus(self._plan.network)
        takeover = Takeover(bus, self._plan.skills, io)
        mode_machine = takeover.inspect()
        standby = CommandWriter(bus, self._plan.skills.robot, mode_machine)
        for note in self._prepare_loop(mode_machine):
            io.say(f"note: {note}")
        if not _eventually(lambda: standby.matched):
            raise InputError(
                f"nothing on {bus.network} listens to {dds.COMMAND}: restart the robot"
            )
        if ask:
            takeover.confirm()
        self._check_loop()
        takeover.release()
        remote_heard = takeover.remote_heard
        del takeover  # its readers would go on receiving every state and command
        gc.freeze()  # a full collection would hold up the watchdog
        self._check_loop()

        self._in_control = True
        self._note_inputs(io)
        self._watchdog = Watchdog(self._loop, self._shared.flags, standby)
        self._watchdog.start()
        self._send((remote_heard, self._watchdog.native_id))  # which starts the loop
        io.say("in control, and passive")

    def _prepare_loop(self, mode_machine: int) -> list[str]:
        self._send(mode_machine)
        answer = None
        with suppress(EOFError, OSError):
            answer = self._pipe.recv() if self._pipe.poll(3 * DISCOVERY_TIMEOUT) else None
        if not isinstance(answer, list):
            raise InputError(answer or "the loop's process did not start: run `rlrun doctor`")
        return answer

    def _check_loop(self) -> None:
        if self._shared.flags.quit or not self._loop.is_alive():
            raise InputError("the loop's process was ended; nothing was sent")

    def serve(self, io: OperatorIO) -> None:
        """Pass inputs to the loop and its frames to the desk, until the robot has been damped."""
        assert self._watchdog
        start = polled_at = time.monotonic()
        while self._watchdog.is_alive():
            now = time.monotonic()
            # A script would take the stop that ends the run for a person taking over.
            readings = [] if self._shared.flags.quit else io.poll(now - start)
            if now - polled_at > SILENCE_S:  # what piled up in a stall is no longer meant
                readings = [
                    OperatorInput(Event.STOP) for each in readings if Event.STOP in each.events
                ]
            if readings:
                self._send(readings)
            self._note_inputs(io)
            self._hand_over(io)
            polled_at = now
            time.sleep(SHOW_EVERY_S)
        self._hand_over(io)
        if self._shared.lost:
            io.say(f"warning: {self._shared.lost} ticks were not recorded: rlrun was held up")
        if ending := self._bad_ending(self._watchdog.stalled):
            self.fault = self.fault or ending
            io.say(f"FAULT: {ending}; damping was sent")
            if io.states[-1] != "passive":
                io.states.append("passive")

    def _send(self, message: object) -> None:
        with suppress(OSError):  # a dead loop is noticed elsewhere
            self._pipe.send(message)

    def _note_inputs(self, io: OperatorIO) -> None:
        if io.can_stop:
            self._shared.flags.attended_at = time.monotonic()

    def _hand_over(self, io: OperatorIO) -> None:
        frames = self._shared.take()
        if len(frames):
            io.take(frames)
            self.ticks = self._shared.taken
            self.wall_s = float(frames["time"][-1]) + self._plan.skills.robot.dt
            self.fault = self.fault or text(frames["fault"][-1]) or None

    def _bad_ending(self, stalled: bool) -> str | None:
        self._loop.join(1.0)
        with suppress(EOFError, OSError):
            if self._pipe.poll():
                return f"the loop failed: {self._pipe.recv()}"
        if (status := self._loop.exitcode) == 0:  # however long its exit took
            return None
        return "the loop stalled, and was ended" if stalled else f"the loop died (status {status})"

    def close(self) -> None:
        self._in_control = self._shared.flags.quit = True  # no signal may cut this short
        if self._watchdog and self._watchdog.is_alive():
            self._watchdog.join()
        self._loop.kill()  # if it never started
        self._loop.join(1.0)


def _eventually(condition: Callable[[], bool]) -> bool:
    end = time.monotonic() + DISCOVERY_TIMEOUT
    while not condition() and time.monotonic() < end:
        time.sleep(0.01)
    return condition()
