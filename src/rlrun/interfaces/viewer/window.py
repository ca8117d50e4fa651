"""A window on the simulation that takes the terminal's keys.

MuJoCo's own viewer is no use here: it binds W, A, S, D and the digits to its display options.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import mujoco

from rlrun.interfaces.viewer.process import RenderFrame, RenderProcess, join_parent
from rlrun.interfaces.viewer.renderer import Renderer
from rlrun.sim_bridge.scene import Scene

SIZE = (1100, 700)
DEGREES_PER_PIXEL = 0.3
ZOOM_PER_NOTCH = 1.1
NEXT_POSE = ""  # the window's request; its other messages are typed characters


def has_display() -> bool:
    """Whether a window could be opened."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


class Window:
    """Nothing here waits for the window. `show` and `keys` update `closed` and `error`."""

    def __init__(self, scene: Scene, help_text: str) -> None:
        self.closed = False  # by the user
        self.error: str | None = None  # why it could not open, or crashed
        self._process = RenderProcess(__name__, "glfw", scene, help_text)
        self._typed: list[str] = []
        self._newest: RenderFrame | None = None
        self._wanted = False  # one pose at most is under way, so the pipe never fills

    def show(self, pose: RenderFrame) -> None:
        """Draw this next, in place of any pose that has not been drawn yet."""
        self._newest = pose
        self._exchange()

    def keys(self) -> list[str]:
        """The characters typed since the last call, in lower case. Enter is a newline."""
        self._exchange()
        typed = self._typed
        self._typed = []
        return typed

    def close(self) -> None:
        """End the window's process."""
        self._process.finish(timeout=0)

    def _exchange(self) -> None:
        pipe = self._process.pipe
        try:
            while not pipe.closed and pipe.poll():
                message = pipe.recv()
                self._wanted |= message == NEXT_POSE
                self._typed += message
        except (EOFError, OSError):
            if self._process.process.poll() is not None:
                self.error = self._process.finish()
                self.closed = self.error is None
        if self._wanted and self._newest is not None:
            self._process.send(self._newest)
            self._wanted = False
            self._newest = None


def _serve(pipe: Connection, scene: Scene, help_text: str) -> None:
    import glfw

    os.nice(5)  # drawing in software must not slow the simulation
    glfw.ERROR_REPORTING = "raise"
    glfw.init()
    window = glfw.create_window(*SIZE, f"rlrun {scene.robot.name}", None, None)
    glfw.ERROR_REPORTING = "ignore"  # what a desktop lacks from here on does not stop the drawing
    glfw.make_context_current(window)
    glfw.swap_interval(1)
    renderer = Renderer(scene)
    pose = None
    stale = False
    cursor = (0.0, 0.0)

    def on_key(_: Any, key: int, scancode: int, action: int, modifiers: int) -> None:
        if key in (glfw.KEY_ENTER, glfw.KEY_KP_ENTER) and action == glfw.PRESS:
            pipe.send("\n")

    def on_move(_: Any, x: float, y: float) -> None:
        nonlocal cursor
        if glfw.get_mouse_button(window, glfw.MOUSE_BUTTON_LEFT):
            renderer.orbit((x - cursor[0]) * DEGREES_PER_PIXEL, (y - cursor[1]) * DEGREES_PER_PIXEL)
            redraw()
        cursor = x, y

    def on_scroll(_: Any, sideways: float, notches: float) -> None:
        renderer.zoom(ZOOM_PER_NOTCH**notches)
        redraw()

    def redraw(_: Any = None) -> None:
        nonlocal stale
        stale = True

    glfw.set_char_callback(window, lambda _, code: pipe.send(chr(code).lower()))
    glfw.set_key_callback(window, on_key)
    glfw.set_cursor_pos_callback(window, on_move)
    glfw.set_scroll_callback(window, on_scroll)
    glfw.set_window_refresh_callback(window, redraw)
    pipe.send(NEXT_POSE)
    while not glfw.window_should_close(window):
        if pipe.poll(0 if stale else 0.01):
            pose = pipe.recv()
            stale = True
            pipe.send(NEXT_POSE)
        if stale and pose is not None:
            renderer.draw(pose, mujoco.MjrRect(0, 0, *glfw.get_framebuffer_size(window)), help_text)
            glfw.swap_buffers(window)
        stale = False
        glfw.poll_events()


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the parent has gone
        _serve(*join_parent())
