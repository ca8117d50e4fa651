"""The browser view in real Chromium. Everything runs in a namespace that has no way out."""

import shlex
import shutil
import signal
import sys
import time
from subprocess import DEVNULL, PIPE
from unittest.mock import Mock

import families
import numpy as np
import pytest
from hardware.rig import PATIENCE, RLRUN, Lines, Robot, Run, soon
from netns import Namespace

from rlrun.recording.reader import Recording
from rlrun.robots import rotations
from rlrun.robots.robot import load_robot

viser = pytest.importorskip("viser")
playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
# Drawing in software would take both cores. The figure has a test of its own.
SKIP_DRAWING = """for (const name of ["drawElements", "drawArrays", "clear", "blitFramebuffer"])
    WebGL2RenderingContext.prototype[name] = () => {};"""
OPEN_SOCKET = """([url, version]) => new Promise(done => {
    const socket = new WebSocket(url, version);
    socket.onopen = () => { socket.close(); done(true); };
    socket.onerror = () => done(false);
})"""


@pytest.fixture(scope="module")
def net():
    with Namespace() as net:
        yield net


@pytest.fixture(scope="module")
def browser(net, tmp_path_factory):
    inside = tmp_path_factory.mktemp("browser") / "chromium"
    inside.write_text(f'#!/bin/sh\nexec {shlex.join(net.prefix)} chromium "$@"\n')
    inside.chmod(0o755)
    flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP rebound.test 127.0.0.1"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=inside, args=flags)
        context = browser.new_context(viewport={"width": 800, "height": 600})
        context.add_init_script(SKIP_DRAWING)
        yield context


def visit(browser, url):
    page = browser.new_page()
    page.set_default_timeout(2 * PATIENCE * 1000)
    page.goto(url)
    return page


def click(page, name):
    page.get_by_role("button", name=name, exact=True).dispatch_event("click")


def shows(page, text):
    page.get_by_text(text).first.wait_for()


def test_in_simulation(net, browser, tmp_path):
    script, record = tmp_path / "script", tmp_path / "run.mcap"
    script.write_text("get_up\nlocomotion\nwait 300")
    flags = ["--viewer", "web", "--script", script, "--record", record]
    process = net.start([*RLRUN, "--robot", "g1_23", "--sim", "mujoco", *flags], stdout=PIPE)
    log = Lines(process.stdout)
    log.until("http://127.0.0.1:8080")
    requested = []
    browser.on("request", lambda request: requested.append(request.url))
    page = visit(browser, "http://127.0.0.1:8080")
    shows(page, "Hz of 200")
    log.until("→ locomotion")
    click(page, "get_up")
    shows(page, "get_up refused")
    page.locator("input[type=text]:visible").first.fill("0.4")
    shows(page, "vx +0.40")
    assert {url.removeprefix("blob:")[:22] for url in requested} == {"http://127.0.0.1:8080/"}
    page.close()
    end, forward = time.monotonic() + PATIENCE, np.zeros(1)
    while (forward.max(), forward[-1]) != (0.4, 0):
        assert time.monotonic() < end
        time.sleep(0.2)
        forward = np.concatenate([b.ticks["velocity"][:, 0] for b in Recording(record).batches()])
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 0


def test_the_height_slider_and_a_library(net, browser, shared, tmp_path):
    script, record = tmp_path / "script", tmp_path / "run.mcap"
    script.write_text("get_up\nlocomotion\nwait 300")
    flags = ["--viewer", "web", "--port", "8082", "--script", script, "--record", record]
    flags += ["--locomotion", families.path(shared, "falcon"), "--fps", "60"]
    flags += ["--tracker", families.path(shared, "twist2")]
    flags += ["--skill", *sorted(shared.glob("motions/g1/M_*.csv"))[:8]]
    process = net.start([*RLRUN, "--robot", "g1_29", "--sim", "mujoco", *flags], stdout=PIPE)
    log = Lines(process.stdout)
    log.until("→ locomotion")
    page = visit(browser, "http://127.0.0.1:8082")
    shows(page, "Height m")
    page.locator("input[type=text]:visible").nth(3).fill("0.6")

    def crouched():
        *_, batch = Recording(record).batches()
        return len(batch.ticks) and batch.ticks["root_pos"][-1, 2] < 0.65

    soon(lambda: time.sleep(0.2) or crouched())
    click(page, "next")
    shows(page, "next to play: M_Move18")
    click(page, "play")
    log.until("→ M_Move18")
    page.close()
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 0


@pytest.fixture(scope="module")
def hardware(net, tmp_path_factory):
    robot = Robot(net)
    flags = ["--yes", "--viewer", "web", "--port", "8081", "--state-timeout", "0.5"]
    run = Run(robot, tmp_path_factory.mktemp("run"), *flags)
    robot.sees("damping")
    yield robot, run
    run.finish(signal.SIGINT)


def test_other_sites_are_shut_out(net, browser, hardware, tmp_path):
    site = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "8000"]
    Lines(net.start(site, cwd=tmp_path, stdout=PIPE, stderr=DEVNULL).stdout).until("Serving")
    version = f"viser-v{viser.__version__}"
    page = visit(browser, "http://127.0.0.1:8000")
    assert not page.evaluate(OPEN_SOCKET, ["ws://127.0.0.1:8081", version])
    with page.expect_event("console", lambda message: "frame-ancestors" in message.text):
        page.set_content('<iframe src="http://127.0.0.1:8081"></iframe>')
    assert page.goto("http://rebound.test:8081").status == 403
    assert not page.evaluate(OPEN_SOCKET, ["ws://rebound.test:8081", version])
    assert page.goto("http://localhost:8081/?websocket=ws://127.0.0.1:8000").status == 403
    assert page.evaluate(OPEN_SOCKET, ["ws://localhost:8081", version])  # its own origin may
    page.close()


def test_on_hardware_it_watches_and_stops(browser, hardware):
    robot, run = hardware
    robot.do("fault warm")
    run.reach("get_up")
    page = visit(browser, "http://localhost:8081")
    shows(page, "left_knee 78 °C")
    shows(page, "latency")
    assert not page.get_by_role("button", name="locomotion").count()
    assert not page.get_by_role("slider").count()
    click(page, "STOP (go limp)")
    run.log.until("→ passive")
    robot.sees("damping")
    page.close()


@pytest.mark.parametrize("official", [False, True])
def test_the_figure_is_a_g1_standing_on_the_ground(request, official):
    from rlrun.interfaces.web.figure import Figure

    robot, scene, frames = load_robot("g1_29"), Mock(), {}
    path = robot.model_path
    if official:
        path = request.getfixturevalue("shared") / "models/g1/scene_29dof.xml"
    scene.add_frame = lambda name, **_: frames.setdefault(name, Mock())
    Figure(scene, str(path), robot.joint_names)
    heights = []
    for (name, vertices, _), _ in scene.add_mesh_simple.call_args_list:
        body = frames[name.rpartition("/")[0]]
        placed = rotations.rotate(body.wxyz, np.array(vertices)) + body.position
        heights += list(placed[:, 2] + frames["/world"].position[2])
    assert (min(heights), max(heights)) == pytest.approx((0, 1.32), abs=0.02)  # Unitree's figure
