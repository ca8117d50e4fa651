"""The browser view's process: the panel beside the robot, and what its controls ask for."""

from __future__ import annotations

import html
import itertools
import math
import socket
import time
from collections import deque

import viser

from rlrun.child import Message, Parent
from rlrun.interfaces.web.figure import Figure
from rlrun.interfaces.web.server import PrivateServer
from rlrun.robots.robot import short_name

_DRAW_EVERY_S = 0.04
_PANEL_EVERY = 4  # drawings
_STALE_S = 1.0
_SKILL_BUTTONS = 7  # more skills are reached by next, previous and play
_HOTTEST = 3  # motors listed
_AXES = ("Forward m/s", "Left m/s", "Turn left rad/s")


class Sliders:
    """One tab's velocity and height, which last as long as the tab."""

    def __init__(
        self, client: viser.ClientHandle, ranges: list[list[float]], height: list[float] | None
    ) -> None:
        """`height` is its default, lowest and highest, m."""
        self._sliders = [
            client.gui.add_slider(label, min(low, 0.0), max(high, 0.0), 0.05, 0.0)
            for label, (low, high) in zip(_AXES, ranges, strict=True)
        ]
        self._height = None
        if height:
            self._standing, lowest, highest = height
            self._height = client.gui.add_slider("Height m", lowest, highest, 0.01, self._standing)
        client.gui.add_button("Stand still", color="gray").on_click(lambda _: self.centre())

    @property
    def velocity(self) -> list[float]:
        """Forward and left in m/s, and the yaw rate in rad/s."""
        return [round(slider.value, 6) for slider in self._sliders]

    @property
    def height(self) -> float | None:
        """In m, unless it is the default."""
        height = self._height.value if self._height else None
        return height if height and abs(height - self._standing) > 1e-6 else None

    def centre(self) -> None:
        """Set the velocity to zero, and the height to its default."""
        if self._height:
            self._height.value = self._standing  # type: ignore[misc]
        for slider in self._sliders:
            slider.value = 0.0  # type: ignore[misc]


class Page:
    """What every tab shows, and what its buttons send to the run."""

    def __init__(self, server: viser.ViserServer, parent: Parent) -> None:
        self._server = server
        self._parent = parent
        self._settings = parent.settings
        self._tick: Message = {}
        self._health: Message = {}
        self._tick_at = -math.inf
        self._messages: deque[str] = deque(maxlen=4)
        self._tabs: dict[int, Sliders] = {}
        self._state = ""
        self._steering = False

        server.initial_camera.position = (2, -1.4, 1.3)
        server.initial_camera.look_at = (0, 0, 0.7)
        server.gui.configure_theme(control_layout="fixed", show_logo=False, show_share_button=False)
        self._figure = Figure(server.scene, self._settings["model"], self._settings["joints"])
        # The controls come before any text, so that the stop button never moves.
        self._add_button("stop", "STOP (go limp)", "red")
        if not self._settings["hardware"]:
            skills = self._settings["skills"]
            if len(skills) > _SKILL_BUTTONS:
                skills = ["previous", "next", "play"]
            stream = ["stream"] if "frame" in self._settings["commands"] else []
            for name in ("get_up", "locomotion", *skills, *stream, "get_down", "reset"):
                self._add_button(name, name, "blue")
        self._panel = server.gui.add_html("", order=1e9)

    def take(self, message: Message) -> None:
        """From the channel's thread."""
        self._health = message.get("health", self._health)
        if "tick" in message:
            self._tick = message["tick"]
            self._tick_at = time.monotonic()
        if "message" in message:
            self._messages.append(message["message"])

    def update(self, with_panel: bool) -> None:
        """Steer, and show the newest tick."""
        clients = self._server.get_clients()
        if self._settings["ranges"] and not self._settings["hardware"]:
            self._steer(clients)
        if clients and self._tick:
            with self._server.atomic():
                self._figure.move(self._tick)
        if with_panel:
            self._parent.send(attended=bool(clients))
            self._panel.content = f'<div style="padding: .5em 1em">{self._report()}</div>'

    def _add_button(self, name: str, label: str, color: viser._messages.LiteralColor) -> None:
        button = self._server.gui.add_button(label, color=color)
        button.on_click(lambda _: self._parent.send(request=name, ticket=0))

    def _steer(self, clients: dict[int, viser.ClientHandle]) -> None:
        limits = self._settings["ranges"], self._settings["height"]
        self._tabs = {n: self._tabs.get(n) or Sliders(tab, *limits) for n, tab in clients.items()}
        if (state := self._tick.get("state", "")) != self._state:  # never walk off on entering
            self._state = state
            for sliders in self._tabs.values():
                sliders.centre()
        wishes = [tab.velocity for tab in self._tabs.values() if any(tab.velocity)]
        if wishes or self._steering:  # zero is said once, and then other inputs may steer
            self._parent.send(velocity=wishes[-1] if wishes else (0.0, 0.0, 0.0))
        self._steering = bool(wishes)
        if heights := [tab.height for tab in self._tabs.values() if tab.height]:
            self._parent.send(height=heights[-1])

    def _report(self) -> str:
        tick = self._tick
        health = self._health
        if not tick:
            return _line("waiting to take control", bold=True)
        progress = "" if math.isnan(tick["progress"]) else f" {tick['progress']:.0%}"
        lines = [_line(tick["state"] + progress, bold=True)]
        if tick["fault"]:
            lines.append(_line(f"FAULT: {tick['fault']}", alarm=True))
        velocity = "vx {:+.2f}  vy {:+.2f}  yaw {:+.2f}".format(*tick["velocity"])
        lines.append(_line(f"{velocity}  (navigation)" if tick["navigating"] else velocity))
        if (age := time.monotonic() - self._tick_at) > _STALE_S:
            lines.append(_line(f"no tick for {age:.0f} s", alarm=True))
        elif health:
            lines.append(_line(f"loop {health['rate']:.0f} Hz of {self._settings['rate']:.0f}"))
        if "latency" in health:
            median, worst = (seconds * 1e3 for seconds in health["latency"])
            lines.append(_line(f"latency {median:.2f} ms, at worst {worst:.2f}"))
        if "battery" in health:
            low = health["battery"] < self._settings["low_battery"]
            lines.append(_line(f"battery {health['battery']:.0f}%", alarm=low))
        lines += self._hottest()
        lines += [_line("Messages", bold=True), *map(_line, tuple(self._messages))]
        return "".join(lines)

    def _hottest(self) -> list[str]:
        if "temperature" not in self._health:
            return [] if self._settings["hardware"] else [_line("temperatures: not simulated")]
        casing, winding = self._settings["warm"]
        motors = [
            (max(pair[0] - casing, pair[1] - winding), short_name(joint), pair)
            for joint, pair in zip(
                self._settings["joints"], self._health["temperature"], strict=True
            )
        ]
        return [_line("Hottest motors: casing, winding", bold=True)] + [
            _line(f"{name}  {pair[0]:.0f} °C, {pair[1]:.0f} °C", alarm=excess >= 0)
            for excess, name, pair in sorted(motors, reverse=True)[:_HOTTEST]
        ]


def _line(text: str, bold: bool = False, alarm: bool = False) -> str:
    style = "font-weight: 700; margin-top: .6em;" if bold else ""
    if alarm:
        style += "color: #e03131;"
    return (
        f'<div style="font-size: .85em; white-space: pre-wrap; {style}">{html.escape(text)}</div>'
    )


def main() -> None:
    """Serve until the run ends."""
    parent = Parent()
    settings = parent.settings
    listener = socket.socket(fileno=settings["fd"])
    where = "hardware: watch and stop" if settings["hardware"] else "simulation"
    # A dead tab must soon stop counting as a way to stop a robot; a scene's meshes may load slowly.
    patience = 3.0 if settings["hardware"] else 20.0
    page = Page(PrivateServer(listener, f"{settings['robot']} {where}", patience), parent)
    parent.listen(page.take)
    for count in itertools.count():
        page.update(with_panel=count % _PANEL_EVERY == 0)
        if parent.gone.wait(_DRAW_EVERY_S):
            return


if __name__ == "__main__":
    main()
