"""Poses to an MP4 or GIF file, with no need for a display."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path

import mujoco
import numpy as np

from rlrun.errors import bad_input
from rlrun.interfaces.viewer.process import RenderFrame, RenderProcess, join_parent
from rlrun.interfaces.viewer.renderer import Renderer
from rlrun.outputs import check_ending, check_new, whole
from rlrun.sim_bridge.scene import Scene

# ffmpeg's arguments. OpenGL's rows run upwards, and H.264 needs even sides.
ENCODINGS = {
    ".mp4": "-vf vflip,crop=trunc(iw/2)*2:trunc(ih/2)*2 -c:v libx264 -preset veryfast "
    "-pix_fmt yuv420p -movflags +faststart",
    # A palette for each frame: one for all would hold the whole video in memory.
    ".gif": "-vf vflip,split[a][b];[a]palettegen=stats_mode=single[p];"
    "[b][p]paletteuse=new=1:dither=none",
}
OPENGL_FLAVOURS = ("cgl",) if sys.platform == "darwin" else ("egl", "osmesa", "glfw")


class Video:
    """Each pose becomes one frame. `add` waits when the drawing falls far behind."""

    def __init__(
        self, scene: Scene, path: Path, fps: int = 25, size: tuple[int, int] = (960, 540)
    ) -> None:
        check_target(path)
        self._path = path
        self._output = ExitStack()
        self._partial = self._output.enter_context(whole(path))
        self._frames = 0
        failures = []
        chosen = [gl for gl in OPENGL_FLAVOURS if gl == os.environ.get("MUJOCO_GL")]
        for gl in dict.fromkeys([*chosen, *OPENGL_FLAVOURS]):
            self._process = RenderProcess(
                __name__, gl, scene, self._partial, path.suffix.lower(), fps, size
            )
            with suppress(EOFError, OSError):
                self._process.pipe.recv()
                return
            failures.append(f"{gl}: {self._process.finish()}")
        raise bad_input(
            path,
            "OpenGL",
            found="; ".join(failures),
            expected="a way to draw off screen",
            fix="install Mesa (on Debian and Ubuntu: `sudo apt install libosmesa6`)",
        )

    def add(self, pose: RenderFrame) -> None:
        """The next frame."""
        self._frames += 1
        self._process.send(pose)

    def close(self) -> None:
        """Finish the file. A failure on the way is raised only now, so that it ends no run."""
        with suppress(_Discard), self._output:
            if failure := self._process.finish():
                fix = "check the free space on its disk"
                raise bad_input(
                    self._path, "video", found=failure, expected="a whole file", fix=fix
                )
            if not self._frames:
                raise _Discard

    def __enter__(self) -> Video:
        return self

    def __exit__(self, interruption: type[BaseException] | None, *_: object) -> None:
        if not interruption:
            return self.close()
        # A part would pass for the whole, so the frames that wait are not drawn.
        with suppress(_Discard), self._output:
            with suppress(ProcessLookupError):
                os.killpg(self._process.process.pid, signal.SIGKILL)  # ffmpeg too
            self._process.finish()
            raise _Discard


class _Discard(Exception):
    """There is to be no file."""


def check_target(path: Path) -> None:
    """Refuse a video's path now, and not when its first frame is ready."""
    check_new(path, "--video")
    check_ending(path, ENCODINGS)


def _serve(
    pipe: Connection, scene: Scene, path: Path, suffix: str, fps: int, size: tuple[int, int]
) -> None:
    from imageio_ffmpeg import get_ffmpeg_exe

    gl = mujoco.GLContext(*size)
    gl.make_current()
    renderer = Renderer(scene, size)
    viewport = mujoco.MjrRect(0, 0, *size)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, renderer.context)
    pixels = np.empty((size[1], size[0], 3), np.uint8)
    source = f"-loglevel error -f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {fps} -i -"
    command = [get_ffmpeg_exe(), *source.split(), *ENCODINGS[suffix].split()]
    command += ["-f", suffix[1:], str(path)]
    pipe.send("ready")
    pose = pipe.recv()  # no poses, no file
    with (
        suppress(EOFError, BrokenPipeError),
        subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg,
    ):
        assert ffmpeg.stdin
        while True:
            renderer.draw(pose, viewport)
            mujoco.mjr_readPixels(pixels, None, viewport, renderer.context)
            ffmpeg.stdin.write(pixels.data)
            pose = pipe.recv()
    os._exit(ffmpeg.wait())  # at once, so that ffmpeg's complaint stays the last line


if __name__ == "__main__":
    with suppress(EOFError):
        _serve(*join_parent())
