"""Feeds a recorded run's states and events through the tick again, and compares the commands."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import GET_DOWN, GET_UP, Skills
from rlrun.policy.comparison import TOLERANCE, action_names, describe, differing, observation_names
from rlrun.recording.layout import COMMAND_FIELDS
from rlrun.recording.reader import Batch, Recording
from rlrun.robots.state import Array, RobotState
from rlrun.runtime.controller import Controller


class Replay:
    """After `run`, `controller.ticks` is how many ticks were compared."""

    def __init__(self, playback: Recording, skills: Skills) -> None:
        self._playback = playback
        self.controller = Controller(skills, playback.hardware)
        self._in_ramp: str | None = None
        self._cause: list[str] = []

    def run(self) -> str | None:
        """The first difference, if there is one."""
        for batch in self._playback.batches():
            if difference := self._compare(batch):
                return "\n  and at ".join(filter(None, [self._in_ramp, difference]))
        return self._in_ramp

    def _compare(self, batch: Batch) -> str | None:
        controller, machine, ticks = self.controller, self.controller.machine, batch.ticks
        names = controller.skills.state_names
        commands = np.stack([ticks[name] for name in COMMAND_FIELDS], axis=1).astype(float)
        columns = (ticks[name].tolist() for name in ("tick", "velocity", "state"))
        for row, (state, tick, velocity, recorded_state) in enumerate(
            zip(_states(ticks), *columns, strict=True)
        ):
            if tick != controller.ticks:
                return f"tick {controller.ticks}: the recording lacks the ticks up to {tick}"
            events, state.problem = NO_EVENTS, None
            if entry := batch.log.get(tick):
                events = Event(sum(Event[name] for name in entry["events"]))
                state.problem = entry["problem"] or None
            command = controller.tick(state, events, tuple(velocity)).values
            if machine.stepped and tick in batch.steps:
                self._follow_step(ticks[row], batch.steps[tick])
            if names[recorded_state] != machine.state:
                fault = f" ({controller.fault})" * bool(controller.fault)
                theirs = self._playback.states[recorded_state]
                found = f"the state is {machine.state}{fault}, recorded {theirs}"
            elif abs(command - commands[row]).max() <= TOLERANCE:
                continue
            else:
                joints = [f"of {name}" for name in self._playback.robot.joint_names]
                rows = map(describe, COMMAND_FIELDS, repeat(joints), command, commands[row])
                found = next(filter(None, rows), "")
            if (
                found
                and machine.state in (GET_UP, GET_DOWN)
                and names[recorded_state] == machine.state
            ):
                # Another walker has another stance; its first step tells more.
                self._in_ramp = self._in_ramp or f"{_when(ticks[row])}: {found}"
            elif found:
                return "\n  and so at ".join([*self._cause, f"{_when(ticks[row])}: {found}"])
        return None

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


def _states(ticks: Array) -> Iterator[RobotState]:
    """Readings that the robot did not give are NaN throughout."""
    columns = {
        name: np.ascontiguousarray(ticks[name])
        for name in ("q", "dq", "quat", "gyro", "lin_vel", "torso_pos", "accel", "tau")
    }
    columns["temperature"] = np.stack([ticks["casing"], ticks["winding"]], axis=-1)
    rows: list[list[Array | None]] = [list(column) for column in columns.values()]
    for place, column in list(enumerate(columns.values()))[4:]:
        for row in np.flatnonzero(np.isnan(column).reshape(len(ticks), -1).all(axis=1)).tolist():
            rows[place][row] = None
    return map(RobotState, *rows, ticks["motor_error"])
