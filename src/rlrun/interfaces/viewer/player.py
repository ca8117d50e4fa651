"""Shows poses that are already known, in a window or as a video."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from rlrun.errors import bad_input
from rlrun.interfaces.viewer.process import RenderFrame
from rlrun.interfaces.viewer.video import Video
from rlrun.interfaces.viewer.window import Window, has_display
from rlrun.sim_bridge.scene import Scene

VIDEO_FPS = 25
_HELP = "space pause   a/d one frame back/on   r restart   q quit"


def write_video(scene: Scene, pose: Callable[[int], RenderFrame], frames: int, path: Path) -> None:
    """`pose` gives frames at VIDEO_FPS."""
    with Video(scene, path, VIDEO_FPS) as video:
        for frame in range(frames):
            video.add(pose(frame))


def play(scene: Scene, pose: Callable[[int], RenderFrame], frames: int, fps: float) -> None:
    """Loops until the user quits."""
    problem: str | None = "no display"
    if has_display():
        window = Window(scene, _HELP)
        place = 0.0
        playing = True
        then = time.monotonic()
        try:
            while not (window.closed or window.error or "q" in (keys := window.keys())):
                for key in keys:
                    playing = not playing if key == " " else playing and key not in "ad"
                    place = 0 if key == "r" else place + {"a": -1, "d": 1}.get(key, 0)
                time.sleep(0.01)
                now = time.monotonic()
                place = place + playing * (now - then) * fps
                then = now
                window.show(pose(int(place // 1) % frames))
        finally:
            window.close()
        problem = window.error
    if problem:
        fix = "write a video instead: --video FILE.mp4"
        raise bad_input("rlrun", "window", found=problem, expected="a desktop", fix=fix)
