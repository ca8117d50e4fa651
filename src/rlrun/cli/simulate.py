"""`--sim mujoco`: the tick in lockstep with physics, so that pacing never changes the run."""

from __future__ import annotations

import argparse
import os
import signal
import time
from contextlib import ExitStack, closing

import numpy as np

from rlrun.cli.setup import Outcome, Setup
from rlrun.fsm.events import Event
from rlrun.interfaces.keys import Keys, bindings
from rlrun.interfaces.terminal import Keyboard
from rlrun.interfaces.viewer.process import RenderFrame
from rlrun.interfaces.viewer.video import Video
from rlrun.interfaces.viewer.window import Window, has_display
from rlrun.runtime.controller import Controller
from rlrun.runtime.mux import CommandMux, OperatorInput
from rlrun.runtime.operator_io import OperatorIO
from rlrun.runtime.records import fill_record, record_dtype
from rlrun.sim_bridge.scene import load_scene
from rlrun.sim_bridge.simulator import FALLEN_HEIGHT, Simulator

POLL_TICKS = 4  # inputs are read every 20 ms
VIDEO_TICKS = 8  # 25 frames a second
FALL_CHECK_TICKS = 40
_BATCH = 64  # frames handed to a recorder at once
_MAX_LAG_S = 0.1  # beyond which lost time is given up, not caught up


class Simulation:
    def __init__(
        self, setup: Setup, simulator: Simulator, io: OperatorIO, video: Video | None
    ) -> None:
        self._simulator, self._io, self._video, self._fast = (
            simulator,
            io,
            video,
            setup.args.fast,
        )
        self.controller = Controller(setup.skills)
        self._operator = CommandMux(self.controller, max_speed=setup.args.max_speed)
        self._frames = np.zeros(_BATCH, record_dtype(setup.skills))
        self._filled = 0
        self._entries = 0
        self._ghost_origin = np.zeros(3)
        self.running = True
        self.fall: str | None = None

    def run(self) -> None:
        controller, simulator, io, operator = (
            self.controller,
            self._simulator,
            self._io,
            self._operator,
        )
        dt, deadline = controller.skills.robot.dt, time.monotonic()
        while self.running:
            tick = controller.ticks
            polling, now = tick % POLL_TICKS == 0, tick * dt
            events, velocity = operator.update(now, self._poll(now) if polling else ())
            if events:
                events = self._handle(events)
            state = simulator.read()
            simulator.write(controller.tick(state, events, velocity))
            if len(controller.machine.entered) != self._entries:
                self._on_entry()
            urgent = bool(events or controller.messages) or (polling and io.show_due)
            if urgent or io.recorders:
                frame = self._frames[self._filled]
                fill_record(
                    frame, controller, operator, state, events, now, root_pos=simulator.root_pos
                )
                self._filled += 1
                if urgent or self._filled == _BATCH or not self.running:
                    self._hand_over()
            simulator.advance()
            if not polling:
                continue
            if self._video and tick % VIDEO_TICKS == 0:
                self._video.add(self.pose(controller.machine.state))
            if tick % FALL_CHECK_TICKS == 0:
                self._check_fall()
            if not self._fast:
                deadline = max(deadline + POLL_TICKS * dt, time.monotonic() - _MAX_LAG_S)
                time.sleep(max(deadline - time.monotonic(), 0))
        self._hand_over()

    def _hand_over(self) -> None:
        self._io.take(self._frames[: self._filled])
        self._filled = 0

    def _poll(self, now: float) -> list[OperatorInput]:
        """A pause lasts until the next request of any kind."""
        readings = self._io.poll(now)
        if readings and any(reading.events == Event.PAUSE for reading in readings):
            self._io.say("paused: Enter goes on")
            later: list[OperatorInput] = []
            while self.running and not any(reading.events for reading in later):
                time.sleep(0.02)
                later = self._io.poll(now)
            readings += later
        return readings

    def _handle(self, events: Event) -> Event:
        """Act on the events that are the simulator's own."""
        if Event.QUIT in events:
            self.running = False
        if Event.RESET in events:
            self._simulator.reset()
            self._entries = 0
            events |= Event.STOP
        if steps := (Event.GANTRY_UP in events) - (Event.GANTRY_DOWN in events):
            self._simulator.gantry.raise_by(steps)
            self._io.say(f"gantry raised by {self._simulator.gantry.lift:.1f} m")
        return events

    def _on_entry(self) -> None:
        self._entries = len(self.controller.machine.entered)
        self._simulator.gantry.follow(self.controller.machine.state)
        self._ghost_origin = self._simulator.root_pos - [0, 0, self._simulator.height]

    def _check_fall(self) -> None:
        """A robot can sink to the ground without the tilt that its guards would see."""
        skill = self.controller.machine.skill
        motion = skill.spec.motion if skill else None
        if not skill or self.fall or self._simulator.height > FALLEN_HEIGHT:
            return
        if not motion or motion.root_pos[:, 2].min() > FALLEN_HEIGHT + 0.1:
            self.fall = f"the robot fell in {skill.name}"
            self._io.say(self.fall)

    def pose(self, caption: str) -> RenderFrame:
        simulator, skill, ghost = self._simulator, self.controller.machine.skill, None
        if skill and skill.policy.reference:
            position, quat, joints = skill.policy.reference.pose()
            ghost = simulator.scene.qpos(position + self._ghost_origin, quat, joints)
        return RenderFrame(simulator.data.qpos.copy(), simulator.gantry.pose, ghost, caption)


class Viewer:
    """The window, as one of the desk's inputs and displays."""

    can_stop = False

    def __init__(self, window: Window, simulation: Simulation, io: OperatorIO) -> None:
        self._window, self._simulation, self._io, self._keys = window, simulation, io, Keys()
        self.close = window.close

    def poll(self, now: float) -> list[OperatorInput]:
        readings = self._keys.read(now, self._window.keys())
        if self._window.error:
            raise RuntimeError(self._window.error)
        return [OperatorInput(Event.QUIT)] if self._window.closed else readings

    def show(self, _frame: object) -> None:
        self._window.show(self._simulation.pose(self._io.status))


def run_simulation(args: argparse.Namespace, setup: Setup) -> Outcome:
    scene = load_scene(setup.skills.robot, args.scene)
    simulator = Simulator(scene, args.seed or 0)
    with ExitStack() as stack:
        video = stack.enter_context(closing(Video(scene, args.video))) if args.video else None
        io = stack.enter_context(setup.io())
        simulation = Simulation(setup, simulator, io, video)
        if not args.headless and args.viewer != "web":
            if has_display():
                keys = "\n".join(
                    f"{key}: {what}" for what, key, _ in bindings(setup.skills, False)[:-1]
                )
                viewer = Viewer(Window(scene, keys), simulation, io)
                io.inputs.append(viewer)
                io.displays.append(viewer)
            else:
                io.say("no display: running headless (--viewer web shows the robot in a browser)")
        _catch_signals(stack, simulation, io)
        setup.start_script(io)
        start = time.monotonic()
        simulation.run()
        return setup.outcome(
            io, simulation.controller.ticks, time.monotonic() - start, simulation.fall
        )


def _catch_signals(stack: ExitStack, simulation: Simulation, io: OperatorIO) -> None:
    """End in order on any signal, so that the terminal is restored and the files are whole."""

    def finish(*_: object) -> None:
        simulation.running = False

    def suspend(*_: object) -> None:
        for source in io.inputs:
            if isinstance(source, Keyboard):
                source.close()  # its next poll opens it again
        os.kill(os.getpid(), signal.SIGSTOP)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP):
        previous = signal.signal(number, suspend if number == signal.SIGTSTP else finish)
        stack.callback(signal.signal, number, previous)
