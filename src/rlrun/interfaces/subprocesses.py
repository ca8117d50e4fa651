"""The desk's end of the browser view and of the ROS node: frames go out, readings come in."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.child import Child, Message
from rlrun.fsm.events import Event
from rlrun.interfaces.gamepad import SDL_AXES, read_sdl_layout
from rlrun.interfaces.requests import Requests
from rlrun.robots.state import Array
from rlrun.runtime.guards import WARM
from rlrun.runtime.mux import SILENCE_S, OperatorInput
from rlrun.runtime.operator_io import OperatorIO
from rlrun.runtime.pad import Pad
from rlrun.runtime.records import TickRecord, text

HEARD_S = 1.0  # a side process that has been silent for longer could not stop the robot
_START_S = 60.0
_HEALTH_EVERY_S = 1.0
_FIELDS = ("q", "dq", "tau", "quat", "gyro", "accel", "root_pos", "velocity", "progress")
_SDL_BUTTON_COUNTS = (15, 21)  # before and since SDL 2.0.14


class SubprocessInterface(ABC):
    """An input, a display and, to see each refusal and each tick's latency, a recorder."""

    module: str

    def __init__(
        self,
        io: OperatorIO,
        hardware: bool,
        python: Sequence[str],
        settings: Message,
        **options: Any,
    ) -> None:
        skills, self._say, self._hardware = io.skills, io.say, hardware
        self._names = skills.state_names
        self._requests = Requests(skills, hardware, self._answer)
        self._attended_at = self._health_since = -math.inf
        self._latencies: list[float] = []
        facts = {
            "robot": skills.robot.name,
            "joints": skills.robot.joint_names,
            "skills": [skill.name for skill in skills.skills],
            "ranges": skills.locomotion.velocity_ranges,
            "rate": 1 / skills.robot.dt,
            "warm": WARM.tolist(),
            "hardware": hardware,
        }
        self._child = Child(python, f"{__package__}.{self.module}", facts | settings, **options)
        self.close = self._child.close
        for parts in (io.inputs, io.displays, io.recorders):
            parts.append(self)

    def await_ready(self) -> None:
        self._child.await_ready(_START_S)

    @property
    def can_stop(self) -> bool:
        return time.monotonic() - self._attended_at < HEARD_S

    def poll(self, now: float) -> list[OperatorInput]:
        readings = []
        for message in self._child.receive():
            if "attended" in message:
                self._attended_at = message["at"] if message["attended"] else -math.inf
            elif not self._allows(message):
                continue
            elif "request" in message:
                event = self._requests.ask(message["ticket"], message["request"], message["at"])
                readings.append(OperatorInput(event))
            elif (reading := self._read(now, message)) and (
                time.monotonic() - message["at"] < SILENCE_S or Event.STOP in reading.events
            ):
                readings.append(reading)
        if standing := self._requests.standing():
            readings.append(OperatorInput(standing))
        # The loop gets only the newest of each kind, however fast a peer publishes.
        newest: dict[tuple[Event, bool], OperatorInput] = {}
        for reading in reversed(readings):
            newest.setdefault((reading.events, reading.navigation), reading)
        return [*reversed(newest.values())]

    def write(self, frames: Array) -> None:
        if not len(frames):
            return
        self._requests.follow(frames)
        for message in frames["message"][frames["message"] != b""]:
            self._child.send({"message": text(message)})
        self._latencies += frames["latency"].tolist()
        now = time.monotonic()
        if (elapsed := now - self._health_since) >= _HEALTH_EVERY_S:
            if elapsed < math.inf:
                self._child.send({"health": self._health(frames[-1], elapsed)})
            self._health_since, self._latencies = now, []

    def show(self, frame: TickRecord) -> None:
        shown = {name: frame[name].tolist() for name in _FIELDS}
        shown["state"], shown["fault"] = self._names[frame["state"]], text(frame["fault"])
        shown["navigating"] = bool(frame["navigating"])
        self._child.send({"frame": shown})

    def _health(self, frame: TickRecord, elapsed: float) -> Message:
        health = {"rate": len(self._latencies) / elapsed}
        if self._hardware:  # a simulation has neither latency nor temperatures
            health["latency"] = np.percentile(self._latencies, (50, 100)).tolist()
            health["temperature"] = frame["temperature"].tolist()
        return health

    def _answer(self, ticket: int, success: bool, reason: str) -> None:
        self._child.send({"answer": (ticket, success, reason)})

    def _allows(self, message: Message) -> bool:
        return True

    @abstractmethod
    def _read(self, now: float, message: Message) -> OperatorInput | None:
        """What a message that is no request has to say."""


class Browser(SubprocessInterface):
    """On hardware it only watches and stops, whatever its process sends."""

    module = "web.page"

    def _allows(self, message: Message) -> bool:
        return not self._hardware or message.get("request") == "stop"

    def _read(self, now: float, message: Message) -> OperatorInput | None:
        return OperatorInput(velocity=tuple(message["velocity"]))


class ROS(SubprocessInterface):
    module = "ros_node"
    _pad, _pad_heard_at, _told = Pad(), -math.inf, False

    def _read(self, now: float, message: Message) -> OperatorInput | None:
        if "velocity" in message:
            return OperatorInput(velocity=tuple(message["velocity"]), navigation=True)
        buttons, axes = message["buttons"], message["axes"]
        if len(axes) != SDL_AXES or len(buttons) not in _SDL_BUTTON_COUNTS:
            if not self._told:
                self._say(
                    f"/joy is not used: {len(axes)} axes and {len(buttons)} buttons are one make's "
                    "own layout. `ros2 run joy game_controller_node` publishes the common one"
                )
            self._told = True
            return None
        if message["at"] - self._pad_heard_at > HEARD_S:
            self._pad = Pad()
        self._pad_heard_at = message["at"]
        return read_sdl_layout(self._pad, now, buttons, [-axis for axis in axes])  # as ROS flips
