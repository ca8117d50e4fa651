"""Feeds a recorded run's states and events through the tick again, and compares the commands."""

from __future__ import annotations

from itertools import repeat
from typing import Any

import numpy as np

from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import GET_DOWN, GET_UP, Skills
from rlrun.policy.commands import NO_COMMANDS
from rlrun.policy.comparison import TOLERANCE, action_names, describe, differing, observation_names
from rlrun.recording.reader import Batch, Recording
from rlrun.robots.state import Array, JointCommand, RobotState
from rlrun.runtime.controller import Controller, TickInput
from rlrun.runtime.records import COMMAND_ROWS, recorded_states


class Replay:
    """The recorded robot as a backend. After `run`, `controller.ticks` were compared."""

    def __init__(self, recording: Recording, skills: Skills) -> None:
        self._recording = recording
        self.controller = Controller(skills, recording.hardware)
        self.ending: str | None = None  # a fault after the last tick, such as the loop's death
        self._commands = NO_COMMANDS
        self._in_ramp: str | None = None
        self._cause: list[str] = []

    def read(self) -> RobotState:
        """The recorded state of the tick that is being compared."""
        return self._state

    def write(self, command: JointCommand) -> None:
        """A recorded robot takes no commands."""

    def run(self) -> str | None:
        """The first difference, if there is one."""
        for batch in self._recording.batches():
            if difference := self._compare(batch):
                return "\n  and at ".join(filter(None, [self._in_ramp, difference]))
            self.ending = batch.log.get(self.controller.ticks, {}).get("fault")
        return self._in_ramp

    def _compare(self, batch: Batch) -> str | None:
        controller = self.controller
        machine = self.controller.machine
        ticks = batch.ticks
        names = controller.skills.state_names
        commands = np.stack([ticks[name] for name in COMMAND_ROWS], axis=1).astype(float)
        columns = (ticks[name].tolist() for name in ("tick", "velocity", "state"))
        rows = zip(recorded_states(ticks), *columns, strict=True)
        for row, (state, tick, velocity, recorded_state) in enumerate(rows):
            if tick != controller.ticks:
                return f"tick {controller.ticks}: the recording lacks the ticks up to {tick}"
            events = NO_EVENTS
            skill = None
            if entry := batch.log.get(tick):
                events = Event(sum(Event[name] for name in entry["events"]))
                if entry.get("skill") in self._recording.states:
                    skill = names[self._recording.states.index(entry["skill"])]
                state.problem = entry["problem"] or None
            self._state = state
            self._commands = batch.commands.get(tick, self._commands)
            controller.tick(self, TickInput(events, tuple(velocity), self._commands, skill))
            controller.notices.clear()
            if machine.stepped and tick in batch.steps:
                self._follow_step(ticks[row], batch.steps[tick])
            if names[recorded_state] != machine.state:
                fault = f" ({controller.fault.text})" if controller.fault else ""
                theirs = self._recording.states[recorded_state]
                found = f"the state is {machine.state}{fault}, recorded {theirs}"
            elif not (found := self._differing_command(commands[row])):
                continue
            elif machine.state in (GET_UP, GET_DOWN) and not machine.skill:
                # Another walker has another default pose; its first step tells more.
                self._in_ramp = self._in_ramp or f"{_when(ticks[row])}: {found}"
                continue
            return "\n  and so at ".join([*self._cause, f"{_when(ticks[row])}: {found}"])
        return None

    def _differing_command(self, recorded: Array) -> str:
        ours = self.controller.command.values
        if abs(ours - recorded).max() <= TOLERANCE:
            return ""
        joints = [f"of {name}" for name in self._recording.robot.joint_names]
        return next(filter(None, map(describe, COMMAND_ROWS, repeat(joints), ours, recorded)), "")

    def _follow_step(self, tick: Any, recorded: Any) -> None:
        """Note the first input or output that differs; a blend may hide it from the commands."""
        skill = self.controller.machine.skill
        if not skill:
            return
        policy = skill.policy
        if policy.index == 1:
            self._cause = []
        for what, names_of, ours in (
            ("observation", observation_names, policy.observation),
            ("action", action_names, policy.action),
        ):
            theirs = recorded[what][: len(ours)]
            if (
                self._cause
                or ours.tobytes() == theirs.tobytes()
                or (ours.shape == theirs.shape and not differing(ours, theirs).size)
            ):
                continue
            found = describe(what, names_of(policy.spec), ours, theirs)
            self._cause = [f"{_when(tick)}, {skill.name} step {policy.index - 1}: {found}"]
        if len(recorded["action"]) >= len(policy.action):
            policy.set_last_action(recorded["action"][: len(policy.action)])


def _when(tick: Any) -> str:
    return f"tick {tick['tick']} ({tick['time']:.3f} s)"
