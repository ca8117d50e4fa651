"""What a window or a video shows, and the separate process that draws it.

OpenGL can stall, print or crash, and MuJoCo chooses its flavour once, at import. In a process of
its own, none of that reaches the control loop.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rlrun.child import Child, parent_connection
from rlrun.robots.robot import load_robot
from rlrun.robots.state import Array
from rlrun.sim_bridge.scene import Scene, load_scene


@dataclass
class RenderFrame:
    """One picture."""

    qpos: Array  # the scene model's whole qpos
    gantry: Array | None = None  # position, then wxyz; None when released
    ghost: Array | None = None  # a whole qpos for the translucent reference robot
    caption: str = ""
    person: Array | None = None  # bones [bone, end, 3] at the robot's place, to be drawn beside it


class RenderProcess(Child):
    """Runs `module`, which calls `join_parent`, with `gl` as MUJOCO_GL. Returns at once."""

    def __init__(self, module: str, gl: str, scene: Scene, *settings: Any) -> None:
        environment = {**os.environ, "MUJOCO_GL": gl}
        environment.pop("PYOPENGL_PLATFORM", None)  # MuJoCo sets it to match
        super().__init__([sys.executable], module, env=environment)
        self.pipe = self.connection()
        self.send((scene.robot.name, scene.path.resolve(), settings))

    def send(self, message: Any) -> None:
        """Waits if the process is far behind."""
        with suppress(OSError):  # it has ended, and `finish` says why
            self.pipe.send(message)

    def finish(self, timeout: float | None = None) -> str | None:
        """Hang up, and wait for the process. Returns what went wrong in it, if anything did."""
        self.pipe.close()
        return super().finish(timeout)


def join_parent() -> tuple[Any, ...]:
    """In the drawing process: its pipe, its scene, and then its settings."""
    pipe = parent_connection()
    robot, path, settings = pipe.recv()
    return pipe, load_scene(load_robot(robot), path), *settings
