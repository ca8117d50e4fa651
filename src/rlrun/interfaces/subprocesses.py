"""This end of the browser view and of the ROS node: ticks go out, and inputs come in."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.child import Channel, Message
from rlrun.fsm.events import Event
from rlrun.fsm.notices import Notice
from rlrun.interfaces.gamepad import SDL_AXES, read_sdl_layout
from rlrun.interfaces.requests import Requests
from rlrun.policy.commands import FRAME, HEIGHT, VELOCITY
from rlrun.robots import g1
from rlrun.robots.state import Array
from rlrun.runtime.mux import SILENCE_S, OperatorInput, Source
from rlrun.runtime.operator_io import OperatorIO
from rlrun.runtime.pad import Pad
from rlrun.runtime.records import TickRecord, text

HEARD_S = 1.0  # a child that has been silent for longer could not stop the robot
_START_S = 60.0
_HEALTH_EVERY_S = 1.0
_FIELDS = ("q", "dq", "tau", "quat", "gyro", "accel", "root_pos", "velocity", "progress")
_SDL_BUTTON_COUNTS = (15, 21)  # before and since SDL 2.0.14


class SubprocessInterface(ABC):
    """An input, a display and, to see each tick's latency, a recorder."""

    module: str

    def __init__(
        self,
        io: OperatorIO,
        hardware: bool,
        python: Sequence[str],
        settings: Message,
        **options: Any,
    ) -> None:
        skills = io.skills
        self._say = io.say
        self._hardware = hardware
        velocity = skills.locomotion.channels.get(VELOCITY)
        height = skills.locomotion.channels.get(HEIGHT)
        self._widths = skills.command_widths
        self._commands: dict[str, tuple[tuple[float, ...], float]] = {}  # and when each came
        self._told: set[str] = set()
        self._names = skills.state_names
        self._requests = Requests(io, hardware, self._answer)
        self._attended_at = self._health_since = -math.inf
        self._latencies: list[float] = []
        facts = {
            "robot": skills.robot.name,
            "joints": skills.robot.joint_names,
            "skills": [skill.name for skill in skills.skills],
            "ranges": velocity and list(zip(velocity.low, velocity.high, strict=True)),
            "height": height and (*height.default, *height.low, *height.high),
            "commands": skills.command_widths,
            "rate": 1 / skills.robot.dt,
            "low_battery": g1.LOW_BATTERY,
            "warm": g1.WARM,
            "imu_frame": g1.IMU_FRAME,
            "hardware": hardware,
        }
        self._child = Channel(python, f"{__package__}.{self.module}", facts | settings, **options)
        self.close = self._child.close
        for parts in (io.inputs, io.displays, io.recorders):
            parts.append(self)

    def await_ready(self) -> None:
        """Raises Ended if the process does not start."""
        self._child.await_ready(_START_S)

    @property
    def can_stop(self) -> bool:
        """Whether the process has lately said that somebody could stop the robot through it."""
        return time.monotonic() - self._attended_at < HEARD_S

    def poll(self, now: float) -> list[OperatorInput]:
        """What the process has sent since the last call."""
        inputs = []
        for message in self._child.receive():
            if "attended" in message:
                self._attended_at = message["at"] if message["attended"] else -math.inf
            elif not self._allows(message):
                continue
            elif "request" in message:
                event = self._requests.ask(message["ticket"], message["request"], message["at"])
                skill = message["request"] if event is Event.PLAY_SKILL else None
                inputs.append(OperatorInput(event, skill=skill))
            elif (given := self._read(now, message)) and (
                time.monotonic() - message["at"] < SILENCE_S or Event.STOP in given.events
            ):
                inputs.append(given)
        if confirmation := self._requests.confirmation():
            inputs.append(OperatorInput(confirmation))
        # The loop gets only the newest of each kind, however fast a peer publishes.
        newest: dict[tuple[Any, ...], OperatorInput] = {}
        for given in reversed(inputs):
            kind = given.commands is None, given.frame is None
            newest.setdefault((given.events, given.source, given.skill, kind), given)
        return [*reversed(newest.values())]

    def follow(self, records: Array, notices: Sequence[Notice]) -> None:
        """Answer requests, pass notices on, and now and then send the loop's health."""
        for notice in notices:
            self._child.send({"message": str(notice)})
        if not len(records):
            return
        self._requests.follow(records, notices)
        self._latencies += records["latency"].tolist()
        now = time.monotonic()
        if (elapsed := now - self._health_since) >= _HEALTH_EVERY_S:
            if elapsed < math.inf:
                self._child.send({"health": self._health(records[-1], elapsed)})
            self._health_since = now
            self._latencies = []

    def show(self, record: TickRecord) -> None:
        """Send the newest tick."""
        shown = {name: record[name].tolist() for name in _FIELDS}
        shown["state"] = self._names[record["state"]]
        shown["fault"] = text(record["fault"])
        shown["navigating"] = bool(record["navigating"])
        self._child.send({"tick": shown})

    def _health(self, record: TickRecord, elapsed: float) -> Message:
        health = {"rate": len(self._latencies) / elapsed}
        if self._hardware:  # a simulation has neither latency nor temperatures
            health["latency"] = np.percentile(self._latencies, (50, 100)).tolist()
            health["temperature"] = record["temperature"].T.tolist()
            if not math.isnan(record["battery"]):
                health["battery"] = float(record["battery"])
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
        if HEIGHT in message:
            return OperatorInput(commands={HEIGHT: (message[HEIGHT],)})
        return OperatorInput(velocity=tuple(message["velocity"]))


class ROS(SubprocessInterface):
    """Its /cmd_vel, its named commands and its stream are a planner's, and its /joy a gamepad."""

    module = "ros_node"
    _pad: Pad
    _pad_heard_at = -math.inf

    def _read(self, now: float, message: Message) -> OperatorInput | None:
        if "velocity" in message:
            return OperatorInput(velocity=tuple(message["velocity"]), source=Source.PLANNER)
        if "command" in message:
            return self._command(now, message["command"], tuple(message["values"]))
        buttons = message["buttons"]
        axes = message["axes"]
        if len(axes) != SDL_AXES or len(buttons) not in _SDL_BUTTON_COUNTS:
            self._tell_once(
                "/joy",
                f"{len(axes)} axes and {len(buttons)} buttons are one make's own layout. "
                "`ros2 run joy game_controller_node` publishes the common one",
            )
            return None
        if message["at"] - self._pad_heard_at > HEARD_S:
            self._pad = Pad()
        self._pad_heard_at = message["at"]
        return read_sdl_layout(self._pad, now, buttons, [-axis for axis in axes])  # as ROS flips

    def _command(self, now: float, name: str, values: tuple[float, ...]) -> OperatorInput | None:
        """Each command has a topic of its own, and so lapses by itself."""
        width = self._widths[name] - (name == FRAME)  # which the run numbers
        if len(values) != width:
            topic = "~/stream" if name == FRAME else f"~/command/{name}"
            self._tell_once(topic, f"it has {len(values)} values, not {width}")
            return None
        if name == FRAME:
            return OperatorInput(source=Source.PLANNER, frame=values)
        self._commands[name] = values, now
        fresh = {key: held for key, (held, at) in self._commands.items() if now - at < SILENCE_S}
        return OperatorInput(source=Source.PLANNER, commands=fresh)

    def _tell_once(self, topic: str, problem: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            self._say(f"{topic} is not used: {problem}")
