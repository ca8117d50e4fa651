"""How a Session's calls reach a run. A simulation runs inside them, in the same process."""

from __future__ import annotations

import copy
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from rlrun.errors import Refused
from rlrun.fsm.skills import Skills
from rlrun.interfaces.program import Program, Status
from rlrun.robots.state import RobotState
from rlrun.session.backends import Outcome, Sim
from rlrun.session.config import RunConfig

LOG = logging.getLogger("rlrun")
CATCH_UP_S = 2.0  # the most of a program's silence that a paced simulation plays afterwards
_CHUNK_TICKS = {True: 200, False: 4}  # fast or paced: between chances for another thread to call


class Driver(Protocol):
    """Any thread may call it."""

    def call(self, method: str = "keep_alive", *arguments: Any) -> Status:
        """Call a method of the run's Program."""

    def advance(self, seconds: float) -> None:
        """Let this much of the robot's time pass, with the program's commands in force."""

    def reading(self) -> RobotState:
        """A copy of the newest state."""

    def close(self) -> Outcome:
        """End the program's part in the run."""


class LogScreen:
    """A run's messages as log records. By default, Python prints the urgent ones."""

    def say(self, text: str, urgent: bool = False) -> None:
        """At level WARNING if it is urgent, and else INFO."""
        LOG.log(logging.WARNING if urgent else logging.INFO, "%s", text)

    def status(self, text: str) -> None:
        """A log has no status line."""

    def close(self) -> None:
        """A log needs no closing."""


class SimDriver:
    """In real time, a call first plays the time for which the program was busy, as on a robot."""

    def __init__(self, config: RunConfig, sim: Sim, skills: Skills) -> None:
        from rlrun.session.simulated import Simulation

        self._simulation = Simulation(config, sim, skills, LogScreen())
        self._program = Program(self._simulation.io, hardware=False)
        self._fast = sim.fast
        self._dt = skills.robot.dt
        self._lock = threading.RLock()
        self._in_call = False  # so a call that finds it set comes from a signal handler
        self._stop_asked = False  # by such a call
        self._returned_at = time.monotonic()
        self._owed = 0.0  # of the program's time that has not been played yet, s
        self._remainder = 0.0  # of the waits so far, in ticks

    def call(self, method: str = "keep_alive", *arguments: Any) -> Status:
        """Call a method of the run's Program."""
        with self._lock:
            if self._in_call and method == "request" and arguments == ("stop",):
                self._stop_asked = True
                return self._status()._replace(busy=False, refusal=None)
            with self._turn(moves=method == "request"):
                if method != "keep_alive":
                    self._check_running()
                getattr(self._program, method)(*arguments)
                return self._status()

    def advance(self, seconds: float) -> None:
        """By whole ticks, carrying the rest over. The waits of several threads overlap."""
        controller = self._simulation.controller
        end = None
        while end is None or controller.ticks < end:
            with self._turn(moves=True):
                self._check_running()
                if end is None:
                    exact = self._remainder + seconds / self._dt
                    self._remainder = exact - round(exact)
                    end = controller.ticks + round(exact)
                self._program.waiting = True
                try:
                    self._simulation.run(min(end - controller.ticks, _CHUNK_TICKS[self._fast]))
                finally:
                    self._program.waiting = False

    def reading(self) -> RobotState:
        """A copy of the newest state."""
        with self._turn():
            self._program.keep_alive()
            return copy.deepcopy(self._simulation.simulator.read())

    def close(self) -> Outcome:
        """End the simulation."""
        with self._lock:
            self._simulation.close()
            return self._simulation.outcome()

    def _status(self) -> Status:
        fault = self._simulation.controller.fault
        return self._program.status(fault.text if fault else self._simulation.fall)

    def _check_running(self) -> None:
        if not self._simulation.running:
            raise Refused("the simulation has ended: its window or its Session was closed")

    @contextmanager
    def _turn(self, moves: bool = False) -> Iterator[None]:
        """One thread's call. `moves` says that it needs ticks, which cannot be nested."""
        with self._lock:
            if self._in_call:
                if moves:
                    raise Refused("in a signal handler, a simulation can only be asked to stop")
                yield
                return
            try:
                self._in_call = True
                if not self._fast:
                    self._catch_up()
                yield
                if self._stop_asked:
                    self._stop_asked = False
                    self._program.request("stop")
                    self._simulation.run(1)
            finally:
                self._in_call = False
                self._returned_at = time.monotonic()

    def _catch_up(self) -> None:
        """Play the time since the last call."""
        idle = time.monotonic() - self._returned_at
        self._simulation.pacer.deadline += idle
        self._owed = min(self._owed + idle, CATCH_UP_S)
        if ticks := int(self._owed / self._dt):
            self._owed -= ticks * self._dt
            self._simulation.run(ticks, paced=False)
