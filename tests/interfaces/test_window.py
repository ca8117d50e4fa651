import shutil
import subprocess
import sys
import time
from contextlib import closing

import pytest

from rlrun.interfaces.viewer.process import RenderFrame
from rlrun.interfaces.viewer.window import Window, has_display
from rlrun.robots.robot import load_robot
from rlrun.sim_bridge.scene import load_scene

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs X11")


@pytest.fixture(scope="module")
def scene():
    return load_scene(load_robot("g1_29"))


@pytest.fixture(autouse=True)
def no_desktop(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def display(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1100x700x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", ":" + server.stdout.readline().strip())
        yield server
        server.terminate()


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def xdotool(arguments):
    return subprocess.run(["xdotool", *arguments.split()], capture_output=True).stdout


def is_open():
    return bool(xdotool("search --onlyvisible --name rlrun"))


def test_keys_arrive_and_a_crash_is_an_error(scene, display):
    assert has_display()
    with closing(Window(scene, "W/S: forward")) as window:
        for _ in range(5000):  # far more than a pipe holds, while nothing reads it yet
            window.show(RenderFrame(scene.model.qpos0, ghost=scene.model.qpos0, caption="passive"))
        eventually(is_open)
        typed = []
        eventually(lambda: xdotool("mousemove 500 300 key x") or window.keys())
        xdotool("mousedown 1 mousemove 600 350 mouseup 1 click 4 key w shift+p 0 space Return")
        eventually(lambda: typed.extend(window.keys()) or "\n" in typed)
        assert "".join(typed).lstrip("x") == "wp0 \n"
        assert window.error is None

        display.terminate()
        eventually(lambda: window.keys() or window.error)
        assert not window.closed


def test_the_window_ends_with_a_killed_parent(display):
    program = """
from rlrun.robots.robot import load_robot
from rlrun.interfaces.viewer.window import Window
from rlrun.sim_bridge.scene import load_scene
window = Window(load_scene(load_robot("g1_23")), "")
input()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as parent:
        eventually(is_open)
        parent.kill()
    eventually(lambda: not is_open())


def test_without_a_display_it_says_why(scene):
    assert not has_display()
    with closing(Window(scene, "")) as window:
        eventually(lambda: window.keys() or window.error)
        assert "DISPLAY" in window.error
        assert not window.closed
