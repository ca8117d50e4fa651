"""Adds the recorder, the gamepads, the browser view and the ROS node to a run."""

from __future__ import annotations

import os
import shutil
import socket
import sys
from collections.abc import Mapping
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs

from rlrun.child import Ended
from rlrun.errors import InputError, bad_input
from rlrun.interfaces.gamepad import Gamepads
from rlrun.interfaces.subprocesses import ROS, Browser
from rlrun.robots.unitree.network import MAX_DOMAIN, find_network
from rlrun.runtime.operator_io import OperatorIO
from rlrun.session.backends import Real, Sim
from rlrun.session.config import RunConfig

SPARE_DOMAIN = 42
FEW_MINUTES = 30  # of room for a recording, which are worth a warning


def add_recorder(config: RunConfig, io: OperatorIO, about: Mapping[str, Any] = {}) -> None:
    """To the file that was named. A hardware run that names none is recorded all the same."""
    path = config.record
    if not path and config.hardware:
        folder = platformdirs.user_state_path("rlrun") / "runs"
        folder.mkdir(parents=True, exist_ok=True)
        robot = config.policies.robot.name
        path = folder / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{robot}_{os.getpid()}.mcap"
    if not path:
        return
    from rlrun.recording.writer import Recorder

    skipped = isinstance(config.backend, Real) and config.backend.skip_validation
    facts = {"hardware": config.hardware, "validation_skipped": skipped, **about}
    recorder = Recorder(path, io.skills, facts)
    io.recorders.append(recorder)
    io.say(f"recording to {path}")
    if recorder.minutes_left < FEW_MINUTES:
        room = f"its disk has room for about {max(recorder.minutes_left, 1):.0f} min"
        io.say(f"warning: {room}; the recording stops there, and the run goes on", urgent=True)


def add_gamepads(io: OperatorIO) -> None:
    """Every pad that is plugged in, now or later."""
    try:
        io.inputs.append(Gamepads(io.say))
    except (ImportError, RuntimeError) as error:  # pygame's own error is a RuntimeError
        io.say(f"no gamepad can be used: {error}")


def add_processes(config: RunConfig, io: OperatorIO) -> None:
    """The browser view and the ROS node, if they were asked for."""
    if config.viewer == "web":
        _add_browser(config, io)
    if config.ros is not None or config.ros_args:
        _add_ros(config, io)


def _add_browser(config: RunConfig, io: OperatorIO) -> None:
    if not find_spec("viser"):
        fix = "install rlrun's `web` extra: pip install '.[web]'"
        raise bad_input("rlrun", "--viewer web", found="no viser", expected="viser", fix=fix)
    try:
        listener = socket.create_server(("127.0.0.1", config.port))
    except (OSError, OverflowError) as error:
        found, fix = f"{config.port}: {error}", "choose another, or 0 for any"
        raise bad_input("rlrun", "--port", found=found, expected="a free port", fix=fix) from None
    scene = config.backend.scene if isinstance(config.backend, Sim) else None
    with listener:
        settings = {
            "model": os.fspath(scene or io.skills.robot.model_path),
            "fd": listener.fileno(),
        }
        Browser(io, config.hardware, [sys.executable], settings, pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]
    io.say(f"browser view: http://127.0.0.1:{port}  (over SSH: -L {port}:127.0.0.1:{port})", True)


def _add_ros(config: RunConfig, io: OperatorIO) -> None:
    domain = ros_domain(os.environ, _robot_domain(config))
    python = [config.ros] if config.ros else _ros_python()
    environment = {**os.environ, "ROS_DOMAIN_ID": str(domain)}
    settings = {"ros_args": list(config.ros_args)}
    try:
        ROS(io, config.hardware, python, settings, env=environment).await_ready()
    except (Ended, OSError) as error:
        raise bad_input(
            " ".join(python),
            "--ros",
            found=str(error),
            expected="a Python in which ROS 2 (Humble or later) starts",
            fix="source ROS's setup.bash, or name its Python: --ros /usr/bin/python3",
        ) from None
    moved = domain != int(os.environ.get("ROS_DOMAIN_ID") or 0)
    why = ", since ROS on the robot's domain can crash the robot's services" if moved else ""
    io.say(f"ROS 2 is up{why}; in every other terminal: export ROS_DOMAIN_ID={domain}", moved)


def ros_domain(environment: Mapping[str, str], robot: int | None) -> int:
    """Fast DDS 3 crashes the Cyclone DDS 0.10 that a G1 runs, merely by being discovered."""
    given = environment.get("ROS_DOMAIN_ID", "")
    if given and not (given.isdecimal() and int(given) <= MAX_DOMAIN):
        expected, fix = f"0 to {MAX_DOMAIN}", "correct or unset it"
        raise bad_input("rlrun", "ROS_DOMAIN_ID", found=repr(given), expected=expected, fix=fix)
    domain = int(given or 0)
    spare = SPARE_DOMAIN + (robot == SPARE_DOMAIN)
    if domain != robot or environment.get("RMW_IMPLEMENTATION") == "rmw_cyclonedds_cpp":
        return domain
    if given:
        raise bad_input(
            "rlrun",
            "ROS_DOMAIN_ID",
            found=f"{domain}, the robot's own domain, where Fast DDS can crash its services",
            expected="another domain, or RMW_IMPLEMENTATION=rmw_cyclonedds_cpp",
            fix=f"export ROS_DOMAIN_ID={spare}, for every other node too",
        )
    return spare


def _robot_domain(config: RunConfig) -> int | None:
    """A simulation's ROS reaches a robot too, if this computer is cabled to one."""
    if isinstance(config.backend, Real):
        return config.backend.domain
    try:
        return find_network(None, 0).domain
    except InputError:
        return None


def _ros_python() -> list[str]:
    """rclpy is built for one Python: the one on the first line of the `ros2` command."""
    if ros2 := shutil.which("ros2"):
        first = Path(ros2).read_bytes().partition(b"\n")[0]
        if first.startswith(b"#!") and b"python" in first:
            return os.fsdecode(first[2:]).split()
    return [sys.executable]
