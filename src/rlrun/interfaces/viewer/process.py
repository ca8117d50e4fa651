"""What a window or a video shows, and the separate process that draws it.

OpenGL can stall, print or crash, and MuJoCo chooses its flavour once, at import. In a process of
its own, none of that reaches the control loop.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rlrun.robots.robot import load_robot
from rlrun.robots.state import Array
from rlrun.sim_bridge.scene import Scene, load_scene


@dataclass
class RenderFrame:
    qpos: Array  # the scene model's whole qpos
    gantry: Array | None = None  # position, then wxyz; None when released
    ghost: Array | None = None  # a whole qpos for the translucent reference robot
    caption: str = ""


class RenderProcess:
    """Runs `module`, which calls `join_parent`, with `gl` as MUJOCO_GL. Returns at once."""

    def __init__(self, module: str, gl: str, scene: Scene, *settings: Any) -> None:
        self.pipe, far_end = multiprocessing.Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        environment = {**os.environ, "MUJOCO_GL": gl}
        environment.pop("PYOPENGL_PLATFORM", None)  # MuJoCo sets it to match
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-m", module],
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                env=environment,
                cwd=Path(__file__).parents[3],  # -m imports from here, so never the user's folder
                start_new_session=True,  # out of reach of Ctrl-C
            )
        self.send((scene.robot.name, scene.path.resolve(), settings))

    def send(self, message: Any) -> None:
        with suppress(OSError):  # it has ended, and `finish` says why
            self.pipe.send(message)

    def ended(self) -> bool:
        return self._process.poll() is not None

    def finish(self, timeout: float | None = None) -> str | None:
        """Hang up and wait for the process. Returns what went wrong in it, if anything did."""
        if self.pipe.closed:
            return None
        self.pipe.close()
        with self._log:
            try:
                status = self._process.wait(timeout)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
                return None
            if status < 0:
                return signal.strsignal(-status)
            self._log.seek(0)
            lines = self._log.read().decode(errors="replace").strip().splitlines()
        return (lines or [f"exit status {status}"])[-1] if status else None


def join_parent() -> tuple[Any, ...]:
    """A painter's pipe (it closes when the parent ends), then its scene and its settings."""
    pipe = Connection(os.dup(sys.stdin.fileno()))
    robot, path, settings = pipe.recv()
    return pipe, load_scene(load_robot(robot), path), *settings
