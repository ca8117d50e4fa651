"""The process that forks the loop and the watchdog, serves the operator, and ends the run."""

from __future__ import annotations

import multiprocessing
import os
import select
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import Any

from rlrun.errors import InputError
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import PASSIVE
from rlrun.robots import g1
from rlrun.robots.unitree import dds
from rlrun.robots.unitree.link import CONTROL_LOSSES, CommandWriter, ControlLoss
from rlrun.robots.unitree.probe import DISCOVERY_TIMEOUT, LinkStats
from rlrun.robots.unitree.switcher import UNNAMED, MotionSwitcher
from rlrun.robots.unitree.variants import SIMULATOR, VARIANTS, describe
from rlrun.runtime.guards import Cause
from rlrun.runtime.hardware import watchdog
from rlrun.runtime.hardware.config import LoopConfig
from rlrun.runtime.hardware.loop import Ready, run_loop
from rlrun.runtime.hardware.memory import LoopMemory
from rlrun.runtime.hardware.processes import QUIT_SIGNALS, ProcessWatch
from rlrun.runtime.hardware.takeover import Cancelled, Takeover
from rlrun.runtime.mux import SILENCE_S
from rlrun.runtime.operator_io import SHOW_EVERY_S, OperatorIO
from rlrun.runtime.records import record_dtype

_CANCELS = Event.STOP | Event.QUIT | Event.NAVIGATION  # the last is N, for no
_FIRST_TICK_S = 1.0  # allowed for it, since it can only be damping
_RETRY_S = 1.0  # between attempts to take control again


class _Ended(Exception):
    """The run has ended in the middle of a takeover."""


class Supervisor:
    """Make it on the main thread before any other is started, and close it whatever happens.

    It forks, and it takes the process's signals until it is closed.
    """

    def __init__(self, config: LoopConfig) -> None:
        self._config = config
        self._memory = LoopMemory(record_dtype(config.skills))
        self._flags = self._memory.flags
        self._standby: CommandWriter | None = None
        self._interruptible = True
        self._released: str | None = None  # the built-in controller's name
        self._stall = watchdog.StallWatch(config, self._memory, None)
        self._ended = self._damped = False
        self._cleanup = ExitStack()
        self._fork()

    @property
    def ticks(self) -> int:
        """How many the loop has made."""
        return self._memory.taken

    def _fork(self) -> None:
        fork = multiprocessing.get_context("fork")
        own = ProcessWatch(os.getpid())
        self._pipe, far_end = multiprocessing.Pipe()
        self._loop = fork.Process(target=self._become_loop, args=(far_end, own))
        with far_end:
            self._loop.start()
        assert self._loop.pid
        loop = ProcessWatch(self._loop.pid)
        signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        arguments = self._config, self._memory, loop, own, signals
        self._watchdog = fork.Process(target=watchdog.run_watchdog, args=arguments)
        self._watchdog.start()
        self._flags.watchdog = self._watchdog.pid
        undo = self._cleanup.callback
        for close in (own.close, loop.close, self._pipe.close):
            undo(close)
        undo(os.close, signals)
        undo(os.close, wakeup)
        undo(signal.set_wakeup_fd, signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False))
        handlers: dict[int, Any] = dict.fromkeys(QUIT_SIGNALS, self._on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            handlers[signal.SIGHUP] = self._on_signal
        handlers |= dict.fromkeys((signal.SIGTTIN, signal.SIGTTOU), signal.SIG_IGN)
        for number, handler in handlers.items():
            undo(signal.signal, number, signal.signal(number, handler))

    def _become_loop(self, pipe: Connection, supervisor: ProcessWatch) -> None:
        self._pipe.close()
        run_loop(self._config, self._memory, pipe, supervisor)

    def _on_signal(self, number: int, _frame: object) -> None:
        if self._interruptible:
            raise KeyboardInterrupt
        if number != signal.SIGHUP:
            self._flags.quit = True

    def take_control(self, io: OperatorIO, ask: bool) -> None:
        """Check the robot, ask if `ask`, release its built-in controller, and start the loop.

        Raises InputError to refuse. If that comes after the release, the robot is damped first.
        """
        self._io = io
        try:
            self._bus = dds.Bus(self._config.network)
            takeover = Takeover(self._bus, self._config, self._flags, io, self._poll_or_cancel)
            with closing(takeover):
                self._take_control(takeover, ask)
        except (InputError, KeyboardInterrupt) as error:
            self._interruptible = False
            if not self._flags.engaged:
                if isinstance(error, KeyboardInterrupt):
                    raise
                raise InputError(f"{error}\nNo command was sent.") from None
            self.end()
            sent = "the robot was left damped" if self._damped else "NO DAMPING COULD BE SENT"
            raise InputError(
                f"{str(error) or 'interrupted'}\n"
                f"The built-in controller was told to release by then, so {sent}."
            ) from None

    def _take_control(self, takeover: Takeover, ask: bool) -> None:
        config = self._config
        flags = self._flags
        io = self._io
        io.say(f"listening on {config.network}")
        heard = takeover.inspect()
        self._introduce(heard)
        flags.mode_machine = heard.mode_machine
        self._standby = standby = CommandWriter(self._bus, config.skills.robot, heard.mode_machine)
        self._await(
            takeover, self._pipe.poll, "the loop's process did not start: run `rlrun doctor`"
        )
        ready = self._pipe.recv()
        if not isinstance(ready, Ready):
            raise InputError(f"the loop failed: {ready}")
        self._identity = ready.identity
        for note in ready.notes:
            io.say(f"note: {note}")
        deaf = f"nothing on {config.network} listens to {dds.COMMAND}: restart the robot"
        self._await(takeover, lambda: standby.matched and flags.watched_at, deaf)
        if ask:
            takeover.confirm()
        takeover.release()
        self._released = takeover.built_in
        self._interruptible = False
        self._started_at = self._polled_at = flags.attended_at = time.monotonic()
        flags.beat_at = self._started_at + _FIRST_TICK_S
        flags.engaged = True
        flags.takeovers = 1  # which starts the loop
        io.say("in control, and passive")

    def _introduce(self, heard: LinkStats) -> None:
        say = self._io.say
        variant = VARIANTS.get(heard.mode_machine)
        battery = "" if heard.battery is None else f", battery {heard.battery:.0f}%"
        say(f"heard {describe(heard.mode_machine)} at {heard.rate:.0f} Hz{battery}")
        if variant.differs if variant else heard.mode_machine != SIMULATOR:
            say("warning: its motors differ from rev 1.0, which rlrun's model describes", True)
        if heard.battery is not None and heard.battery < g1.LOW_BATTERY:
            say(f"warning: the battery is under {g1.LOW_BATTERY}%, so no skill will start", True)
        for skill in self._config.skills.all:
            say(f"{skill.name}: {skill.spec.origin}")

    def _await(self, takeover: Takeover, condition: Callable[[], object], otherwise: str) -> None:
        end = time.monotonic() + 3 * DISCOVERY_TIMEOUT
        while not condition():
            if time.monotonic() > end:
                raise InputError(otherwise)
            takeover.poll()
            time.sleep(0.01)

    def _poll_or_cancel(self, events: Event) -> Event:
        for each in self._io.poll(0.0):
            events |= each.events
        if events & _CANCELS:
            raise Cancelled("cancelled")
        if self._flags.quit or not (self._loop.is_alive() and self._watchdog.is_alive()):
            with suppress(EOFError, OSError):
                if self._pipe.poll() and isinstance(said := self._pipe.recv(), str):
                    raise InputError(f"the loop failed: {said}")
            raise InputError("one of rlrun's processes was ended")
        return events

    def serve(self, wake_on: Sequence[Connection] = ()) -> None:
        """Pass inputs to the loop and its ticks to the operator, until the robot has been damped.

        It does so 50 times a second, and whenever one of `wake_on` has something to read.
        """
        flags = self._flags
        with suppress(_Ended):
            while True:
                self._exchange()
                if flags.control_loss and flags.resets == flags.takeovers:
                    self._take_control_again(ControlLoss(flags.control_loss))
                select.select([each for each in wake_on if not each.closed], [], [], SHOW_EVERY_S)
        self.end()
        self._io.take(*self._memory.take())
        if self._memory.lost:
            lost = f"{self._memory.lost} ticks were not recorded: rlrun was held up"
            self._io.say(f"warning: {lost}", urgent=True)
        self._report_ending()

    def _exchange(self, events: Event = NO_EVENTS) -> Event:
        """One round of `serve`. Returns `events` with those of the inputs."""
        flags = self._flags
        io = self._io
        now = time.monotonic()
        io.take(*self._memory.take())
        if not self._watchdog.is_alive() or self._watchdog_stalled():
            raise _Ended
        # A script would take the stop that ends the run for a person taking over.
        inputs = [] if flags.quit else io.poll(now - self._started_at)
        for each in inputs:
            events |= each.events
        if any(Event.STOP in each.events for each in inputs):  # where the watchdog sees it too
            flags.stop_at = now
            inputs = []
        if Event.QUIT in events:
            flags.quit = True
        # What piled up in a stall of either process is no longer meant.
        if inputs and now - min(self._polled_at, flags.beat_at) < SILENCE_S:
            with suppress(OSError):  # a dead loop is noticed elsewhere
                self._pipe.send(inputs)
        if io.can_stop:
            flags.attended_at = now
        self._polled_at = now
        return events

    def _watchdog_stalled(self) -> bool:
        """Whether the loop needs the watchdog, and that is not looking."""
        flags = self._flags
        verdict = self._stall.look()
        if time.monotonic() - flags.watched_at < watchdog.ACT_S:
            return False
        if verdict is None or not self._loop.is_alive():
            return not self._loop.is_alive()
        watchdog.give_verdict(flags, verdict)
        return True

    def _take_control_again(self, control_loss: ControlLoss) -> None:
        """Repeat the takeover until it passes. The loop sends only damping meanwhile."""
        flags = self._flags
        io = self._io
        reason = CONTROL_LOSSES[control_loss]
        io.say(f"{reason}; nothing stiff is sent until the checks pass again", urgent=True)
        ask = False

        def poll(events: Event) -> Event:
            events = self._exchange(events)
            if ask and events & _CANCELS:
                raise Cancelled("cancelled")
            return events

        takeover = Takeover(self._bus, self._config, flags, io, poll, [self._identity])
        said = ""
        while True:
            try:
                takeover.inspect()
                control_loss = max(control_loss, ControlLoss(flags.control_loss))
                # Whoever started the built-in controller may have let the robot stand on it.
                ask = control_loss is ControlLoss.RESTART or bool(takeover.built_in)
                if ask:
                    takeover.confirm()
                takeover.release(may_release=ask)
                break
            except Cancelled as error:
                io.say(f"not in control: {error}, so the run ends", urgent=True)
                raise _Ended from None
            except InputError as error:
                ask = False
                if str(error) != said:
                    said = str(error)
                    io.say(f"not in control: {said}", urgent=True)
            end = time.monotonic() + _RETRY_S
            while time.monotonic() < end:
                takeover.poll()
                time.sleep(SHOW_EVERY_S)
        self._released = takeover.built_in or self._released
        takeover.close()
        flags.takeovers += 1
        while flags.resets != flags.takeovers:
            self._exchange()
            time.sleep(0.005)
        io.say("in control again, and passive", urgent=True)

    def end(self) -> None:
        """Have the robot damped if it may need it, and wait until both processes are gone."""
        flags = self._flags
        self._interruptible = False  # no signal may cut this short
        flags.quit = True
        if self._ended:
            return
        self._ended = True
        if flags.release_until:
            self._io.say("damping until the built-in controller has stopped", urgent=True)
        while flags.engaged and self._watchdog.is_alive() and not self._watchdog_stalled():
            self._watchdog.join(0.01)
        self._watchdog_status = self._watchdog.exitcode
        self._loop.kill()
        self._watchdog.kill()
        if flags.engaged and self._standby:
            self._standby.message.mode_machine = flags.mode_machine
            self._damped = self._watchdog_status == 0 or self._standby.damp()
        self._loop.join(1.0)
        self._watchdog.join(1.0)

    def _report_ending(self) -> None:
        """Tell of an ending that nobody asked for, as the loop could not."""
        fault = self._flags.verdict.decode(errors="ignore")
        with suppress(EOFError, OSError):
            if not fault and self._pipe.poll():
                fault = f"the loop failed: {self._pipe.recv()}"
        if not fault and self._watchdog_status not in (None, 0, watchdog.NOT_SENT):
            fault = f"the watchdog died (status {self._watchdog_status})"
        if not fault and self._loop.exitcode and not self._flags.ended_stalled:
            fault = f"the loop died (status {self._loop.exitcode})"
        if not self._damped:
            fault = f"{fault or 'the run has ended'}, and NO DAMPING COULD BE SENT"
        elif fault:
            fault += "; the run has ended, and damping was sent"
        notices = [Notice(Kind.FAULT, Cause.LINK.name, fault, self.ticks)] if fault else []
        if self._io.states[-1] != PASSIVE:
            notices.append(Notice(Kind.ENTERED, PASSIVE, tick=self.ticks))
        self._io.take(self._memory.take()[0], notices)

    def hand_back(self) -> None:
        """After `serve`: start the built-in controller again, if the run ended cleanly and limp."""
        say = self._io.say
        name = self._released
        if not name or name == UNNAMED:
            say("not handed back: no built-in controller of a known name was released", True)
        elif self._io.first_fault or not self._flags.ended_limp:
            say("not handed back: that is only done after a clean exit from passive", True)
        else:
            self._interruptible = True
            switcher = MotionSwitcher(self._bus)
            switcher.active(DISCOVERY_TIMEOUT)
            if switcher.select(name):
                say(f"handed back to the built-in controller ({name})")
            else:
                answer = "no answer" if switcher.code is None else f"error {switcher.code}"
                say(f"not handed back ({answer}): restart the robot to get its controller", True)

    def close(self) -> None:
        """End the run, if it has not ended, and give the signals back."""
        with self._cleanup:
            self.end()
