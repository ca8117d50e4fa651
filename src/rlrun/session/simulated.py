"""A run in MuJoCo: pacing, pausing, the simulator's own keys, the window and the video."""

from __future__ import annotations

import math
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from rlrun.fsm.events import Event
from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import GET_UP, Skills
from rlrun.interfaces.keys import Keys, bindings
from rlrun.interfaces.viewer.process import RenderFrame
from rlrun.interfaces.viewer.video import Video
from rlrun.interfaces.viewer.window import Window, has_display
from rlrun.robots.postures import LYING
from rlrun.runtime.controller import Controller, TickInput
from rlrun.runtime.mux import CommandMux, OperatorInput
from rlrun.runtime.operator_io import OperatorIO, Screen
from rlrun.runtime.pacing import Pacer
from rlrun.runtime.records import TickRecord, fill_record, record_dtype
from rlrun.session.backends import Outcome, Sim
from rlrun.session.config import RunConfig
from rlrun.session.interfaces import add_processes, add_recorder
from rlrun.sim_bridge.lockstep import Lockstep
from rlrun.sim_bridge.scene import load_scene
from rlrun.sim_bridge.simulator import Simulator

POLL_TICKS = 4  # inputs are read every 20 ms
VIDEO_TICKS = 8  # 25 frames a second
FALL_CHECK_TICKS = 40
MAX_LAG_S = 0.1  # beyond which lost time is given up, not caught up
_BATCH = 64  # records handed to a recorder at once


class Simulation:
    """Add inputs to `io`, `run` it as often as needed, and close it whatever happens."""

    def __init__(self, config: RunConfig, sim: Sim, skills: Skills, screen: Screen) -> None:
        self._fast = sim.fast
        self.controller = Controller(skills)
        self._mux = CommandMux(skills, self.controller.notify, max_speed=config.max_speed)
        self._records = np.zeros(_BATCH, record_dtype(skills))
        self._filled = 0
        self._ghost_origin = np.zeros(3)
        self._wall_s = 0.0
        self.pacer = Pacer(MAX_LAG_S)
        self.running = True
        self.fall: str | None = None  # that no guard saw, since the last get_up
        self._first_fall: str | None = None
        with ExitStack() as stack:
            self.io = stack.enter_context(closing(OperatorIO(skills, screen)))
            scene = load_scene(skills.robot, Path(sim.scene) if sim.scene else None)
            self.simulator = Simulator(scene, sim.seed, lying=_lying(sim, skills))
            self._lockstep = Lockstep(self.simulator, self.controller)
            self._video = Video(scene, Path(sim.video)) if sim.video else None
            if self._video:
                stack.callback(self._video.close)
            add_recorder(config, self.io)
            add_processes(config, self.io)
            if not sim.headless and config.viewer != "web":
                self._add_window()
            self._cleanup = stack.pop_all()

    def _add_window(self) -> None:
        if not has_display():
            self.io.say("no display: running headless (--viewer web shows the robot in a browser)")
            return
        keys = "\n".join(f"{key}: {what}" for what, key, _ in bindings(self.io.skills, False))
        viewer = _Viewer(Window(self.simulator.scene, keys), self)
        self.io.inputs.append(viewer)
        self.io.displays.append(viewer)

    def run(self, ticks: float = math.inf, paced: bool = True) -> None:
        """This many ticks, or until `running` is cleared. The inputs are read before the first."""
        controller = self.controller
        simulator = self.simulator
        io = self.io
        mux = self._mux
        dt = controller.skills.robot.dt
        first = controller.ticks
        began = time.monotonic()
        while self.running and (tick := controller.ticks) - first < ticks:
            polling = tick % POLL_TICKS == 0
            now = tick * dt
            given = mux.update(now, self._poll(now) if polling or tick == first else ())
            if given.events:
                given = self._handle(given)
            notices = self._lockstep.tick(given)
            if notices or given.events or io.recorders or (polling and io.show_due):
                self._record(now, notices, urgent=polling and io.show_due)
            simulator.advance()
            if polling:
                self._every_poll(tick)
                if paced and not self._fast:
                    self.pacer.sleep(POLL_TICKS * dt)
        self._wall_s += time.monotonic() - began

    def _record(self, now: float, notices: list[Notice], urgent: bool) -> None:
        controller = self.controller
        simulator = self.simulator
        if self._filled == _BATCH:
            self._hand_over([])
        record = self._records[self._filled]
        navigating = self._mux.navigating
        fill_record(record, controller, simulator.state, now, navigating, 0.0, simulator.root_pos)
        self._filled += 1
        if notices:
            self._follow(notices)
        if urgent or notices or controller.input.events:
            self._hand_over(notices)

    def _follow(self, notices: list[Notice]) -> None:
        self._mux.follow(notices)
        for notice in notices:
            if notice.kind is Kind.ENTERED:
                self._ghost_origin = self.simulator.root_pos - [0, 0, self.simulator.height]
                if notice.subject == GET_UP:
                    self.fall = None

    def _hand_over(self, notices: list[Notice]) -> None:
        records = self._records[: self._filled]
        self._filled = 0
        self.io.take(records, notices)

    def _every_poll(self, tick: int) -> None:
        state = self.controller.machine.state
        if self._video and tick % VIDEO_TICKS == 0:
            self._video.add(self.picture(state))
        if tick % FALL_CHECK_TICKS == 0 and not self.fall and (fall := self._lockstep.fall()):
            self.fall = f"the robot fell in {state}: {fall}"
            self._first_fall = self._first_fall or self.fall
            self.io.say(self.fall, urgent=True)

    def _poll(self, now: float) -> list[OperatorInput]:
        """A pause lasts until the next request of any kind."""
        inputs = self.io.poll(now)
        if inputs and any(each.events == Event.PAUSE for each in inputs):
            self.io.say("paused: Enter goes on")
            later: list[OperatorInput] = []
            while self.running and not any(each.events for each in later):
                time.sleep(0.02)
                later = self.io.poll(now)
            inputs += later
        return inputs

    def _handle(self, given: TickInput) -> TickInput:
        """Act on the events that are the simulator's own."""
        events = given.events
        simulator = self.simulator
        if Event.QUIT in events:
            self.running = False
        if Event.RESET in events:
            simulator.reset()
            events |= Event.STOP
        if steps := (Event.GANTRY_UP in events) - (Event.GANTRY_DOWN in events):
            simulator.gantry.raise_by(steps)
            self.io.say(f"gantry raised by {simulator.gantry.lift:.1f} m")
        return given._replace(events=events)

    def picture(self, caption: str) -> RenderFrame:
        """The robot now, with the ghost of any motion that it tracks."""
        simulator = self.simulator
        skill = self.controller.machine.skill
        ghost = None
        if skill and skill.policy.reference:
            position, quat, joints = skill.policy.reference.pose()
            ghost = simulator.scene.qpos(position + self._ghost_origin, quat, joints)
        return RenderFrame(simulator.data.qpos.copy(), simulator.gantry.pose, ghost, caption)

    def outcome(self) -> Outcome:
        """So far."""
        seconds = round(self.controller.ticks * self.io.skills.robot.dt, 6)
        fault = self.io.first_fault or self._first_fall
        return Outcome(list(self.io.states), fault, seconds, self._wall_s)

    def close(self) -> None:
        """Finish the recording and the video, and close the window."""
        self.running = False
        with self._cleanup:
            self._hand_over([])


def _lying(sim: Sim, skills: Skills) -> str | None:
    """What the robot lies on at the start, unless it hangs."""
    get_up = skills.by_name.get(GET_UP)
    if sim.start is None:
        return get_up.postures[0] if get_up else None
    return sim.start if sim.start in LYING else None


class _Viewer:
    """The window, as one of a run's inputs and displays."""

    can_stop = False

    def __init__(self, window: Window, simulation: Simulation) -> None:
        self._window = window
        self._simulation = simulation
        self._keys = Keys()
        self.close = window.close

    def poll(self, now: float) -> list[OperatorInput]:
        inputs = self._keys.read(now, self._window.keys())
        if self._window.error:
            raise RuntimeError(self._window.error)
        return [OperatorInput(Event.QUIT)] if self._window.closed else inputs

    def show(self, record: TickRecord) -> None:
        self._window.show(self._simulation.picture(self._simulation.io.status))
