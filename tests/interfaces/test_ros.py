"""The package as colcon builds it, against a real rclpy node. RLRUN_ROS_VENV names ROS's venv."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE, STDOUT

import families
import numpy as np
import pytest
from commands import rlrun as command_line
from hardware.rig import PATIENCE, Lines, Robot
from netns import Namespace

from rlrun.recording.reader import Recording
from rlrun.robots.robot import load_robot

VENV = Path(os.environ.get("RLRUN_ROS_VENV", "/nowhere"))
pytestmark = pytest.mark.skipif(not VENV.is_dir(), reason="needs ROS: set RLRUN_ROS_VENV")


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    """The command that launch starts, with the workspace sourced."""
    workspace, package = tmp_path_factory.mktemp("workspace"), Path(__file__).parents[2] / "launch"
    build = [VENV / "bin/colcon", "build", "--base-paths", package]
    subprocess.run(build, cwd=workspace, check=True, capture_output=True)
    installed = workspace / "install/rlrun_ros"
    assert (installed / "share/rlrun_ros/launch/robot.launch.py").exists()
    source = ["bash", "-c", '. "$0" && exec "$@"', workspace / "install/setup.bash"]
    rlrun = f"rlrun:={Path(sys.executable).with_name('rlrun')}"
    return [*source, installed / "lib/rlrun_ros/robot", "--ros-args", "-p", rlrun]


@pytest.fixture
def net(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    monkeypatch.delenv("ROS_DOMAIN_ID", raising=False)
    # Shared memory would reach past the namespace, to the nodes of other tests.
    monkeypatch.setenv("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    with Namespace() as net:
        yield net


def start(net, executable, *parameters):
    words = [word for parameter in parameters for word in ("-p", parameter)]
    process = net.start([*executable, *words], stdout=PIPE, stderr=STDOUT)
    return process, Lines(process.stdout)


class Peer:
    """Each method is a function of ros_peer.py."""

    def __init__(self, net, domain=0):
        script = Path(__file__).with_name("ros_peer.py")
        command = ["env", f"ROS_DOMAIN_ID={domain}", VENV / "bin/python", script]
        self.process = net.start(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, bufsize=0)
        self.lines = Lines(self.process.stdout)

    def __getattr__(self, function):
        def ask(*arguments, **keywords):
            self.process.stdin.write(json.dumps([function, arguments, keywords]).encode() + b"\n")
            return json.loads(self.lines.until("= ")[2:])

        return ask

    def stand(self):
        assert self.call("get_up") == [True, "get_up"]
        time.sleep(2)
        while (answer := self.call("locomotion")) != [True, "locomotion"]:
            assert answer == [False, "locomotion refused: get_up has not finished"]
            time.sleep(0.1)


def test_a_client_walks_the_simulated_robot_and_starts_the_dance(net, executable, tmp_path):
    record, rest = tmp_path / "a run.mcap", [0.0] * 6
    process, log = start(net, executable, "robot:=g1_23", "headless:=true", f"record:={record}")
    peer = Peer(net)
    success, reason = peer.call("dance")
    assert not success
    assert "skills start from locomotion" in reason
    peer.stand()
    assert peer.hear("rlrun/state") == {"data": "locomotion"}  # latched: it subscribed only now

    peer.drive(-0.3, 0.0, 0.3)  # not in navigation mode
    peer.joy([], [0.0, -1.0, *[0.0] * 6], buttons=11)  # some make's own layout
    log.until("/joy is not used")
    assert peer.call("navigation", data=True) == [True, "navigation on"]
    peer.drive(9.0, 0.3, 2)
    joints, imu = peer.hear("joint_states"), peer.hear("imu")
    assert peer.call("dance") == [True, "dance"]
    statuses = {status["name"]: status for status in peer.hear("diagnostics")["status"]}
    assert statuses["rlrun: state"]["message"] == "dance"
    assert statuses["rlrun: state"]["level"] == 0

    peer.joy([], rest)
    peer.joy([10, 11], rest)  # RB+Up
    log.until("→ locomotion")
    peer.joy([], [0.0, 0.0, -1.0, 0.0, 0.0, 0.0])  # the right stick to the right
    assert peer.call("get_down", "stop") == [False, "a stop came first", True, "passive"]
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 0

    ticks = np.concatenate([batch.ticks for batch in Recording(record).batches()])
    assert {*map(tuple, ticks["velocity"])} == {(0, 0, 0), (1.2, 0, 0.3), (0, 0, -1.2)}
    walking = ticks[ticks["velocity"][:, 0] > 0]
    assert np.linalg.norm(walking["root_pos"][-1] - walking["root_pos"][0]) > 0.5
    assert joints["name"] == list(load_robot("g1_23").joint_names)
    [tick] = ticks[(ticks["q"] == joints["position"]).all(axis=1)]
    assert (joints["velocity"], joints["effort"]) == (list(tick["dq"]), list(tick["tau"]))
    [tick] = ticks[(ticks["quat"] == [imu["orientation"][k] for k in "wxyz"]).all(axis=1)]
    assert [imu["angular_velocity"][k] for k in "xyz"] == list(tick["gyro"])
    assert [imu["linear_acceleration"][k] for k in "xyz"] == list(tick["accel"])


def test_a_client_commands_a_height_streams_and_plays_from_a_library(
    net, executable, shared, tmp_path
):
    record = tmp_path / "run.mcap"
    falcon, twist2 = (families.path(shared, name) for name in ("falcon", "twist2"))
    clips = " ".join(map(str, sorted(shared.glob("motions/g1/M_*.csv"))[:9]))
    args = f"args:=--tracker {twist2} --fps 60 --skill {clips}"
    options = f"locomotion:={falcon}", "headless:=true", f"record:={record}", args
    process, log = start(net, executable, *options)
    peer = Peer(net)
    peer.stand()
    peer.tell("command/height", [0.55], 0.2)  # not in navigation mode
    assert peer.call("navigation", data=True)[0]
    peer.tell("command/arms", [0.0], 0.2)
    log.until("~/command/arms is not used: it has 1 values, not 14")
    peer.tell("command/height", [0.65], 0.5)
    assert peer.call("stream") == [True, "stream"]
    frame = [0.0, 0.0, 0.76, 1.0, 0.0, 0.0, 0.0, *load_robot("g1_29").default_dof_pos.tolist()]
    peer.tell("stream", [*frame[:-1], float("nan")], 0.2)
    log.until("dropped, such as one with a NaN")
    peer.tell("stream", frame, 0.5)
    assert peer.call("locomotion") == [True, "locomotion"]
    assert peer.call("previous") == [True, "M_ShortMove12"]
    assert peer.call("previous") == [True, "M_Move9"]
    assert peer.call("play") == [True, "M_Move9"]
    assert peer.call("locomotion")[0]
    assert peer.call("M_ShortMove12") == [True, "M_ShortMove12"]
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 0
    given = [each for batch in Recording(record).batches() for each in batch.commands.values()]
    assert {each["height"] for each in given if "height" in each} == {(0.65,)}
    assert tuple(frame) in {each["frame"][:-1] for each in given if "frame" in each}
    assert "agree" in command_line("replay", record)


def test_on_hardware(net, executable):
    robot = Robot(net)
    args = "args:=--skip-validation --state-timeout 0.5"
    process, log = start(net, executable, "real:=true", "interface:=lo", args)
    peer = Peer(net, domain=42)
    log.until("export ROS_DOMAIN_ID=42")
    log.until("GO LIMP")
    assert peer.hear("rlrun/state") == {"data": "waiting"}
    assert peer.call("get_up") == [False, "rlrun is not in control yet: confirm first"]
    assert robot.commands_since(0) == []
    assert peer.call("confirm") == [True, "in control, and passive"]
    robot.do("fault warm")
    peer.stand()
    *_, motors, battery = peer.hear("diagnostics")["status"]
    assert (motors["level"], motors["message"]) == (1, "warm: left_knee_joint")
    assert (battery["level"], battery["message"]) == (0, "charged")

    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    [node] = [c for c in children if b"ros_node" in Path(f"/proc/{c}/cmdline").read_bytes()]
    os.kill(int(node), signal.SIGKILL)
    log.until("the run goes on without it")
    time.sleep(0.3)
    assert robot.commands_since(0) == ["damping", "posture", "policy"]
    process.send_signal(signal.SIGINT)
    robot.sees("policy")
    robot.sees("damping")
    assert process.wait(PATIENCE) == 0


def test_parameters_become_options(executable, tmp_path):
    file = tmp_path / "launch_params"  # as launch writes it
    file.write_text("/**:\n  ros__parameters:\n    skill: [a b, -c]\n    'yes': 'False'\n")
    words = ["-r", "__ns:=/g1", "--params-file", file, "-p", "rlrun:=echo", "-p", "real:=True"]
    line = subprocess.run([*executable, *words], capture_output=True, text=True).stdout
    options = f"--robot=g1_29 --real --skill=a b --skill=-c --ros={VENV}/bin/python"
    assert line == f"{options} --ros-args -r __ns:=/g1\n"


@pytest.mark.parametrize(
    ("parameter", "words"),
    [("real:=ture", "true or false"), ("rael:=true", "no parameter"), ("rlrun:=/none", "rlrun:=")],
)
def test_bad_parameters_are_refused(executable, parameter, words):
    result = subprocess.run([*executable, "-p", parameter], capture_output=True, text=True)
    assert result.returncode == 2
    assert words in result.stderr
