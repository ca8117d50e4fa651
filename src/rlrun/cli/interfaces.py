"""Adds the gamepads, the browser view and the ROS node to a run's desk."""

from __future__ import annotations

import argparse
import os
import shutil
import socket
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from rlrun.child import Ended
from rlrun.errors import InputError, bad_input
from rlrun.fsm.skills import Skills
from rlrun.interfaces.gamepad import Gamepads
from rlrun.interfaces.subprocesses import ROS, Browser
from rlrun.robots.unitree.network import MAX_DOMAIN, find_network
from rlrun.runtime.operator_io import OperatorIO

SPARE_DOMAIN = 42


def attach(args: argparse.Namespace, skills: Skills, io: OperatorIO) -> None:
    if args.viewer == "web":
        _add_browser(args, skills, io)
    if args.ros is not None or args.ros_args:
        _add_ros(args, io)
    try:
        io.inputs.append(Gamepads(io.say))
    except (ImportError, RuntimeError) as error:  # pygame's own error is a RuntimeError
        io.say(f"no gamepad can be used: {error}")


def _add_browser(args: argparse.Namespace, skills: Skills, io: OperatorIO) -> None:
    if not find_spec("viser"):
        fix = "install rlrun's `web` extra: pip install '.[web]'"
        raise bad_input("rlrun", "--viewer web", found="no viser", expected="viser", fix=fix)
    try:
        listener = socket.create_server(("127.0.0.1", args.port))
    except (OSError, OverflowError) as error:
        found, fix = f"{args.port}: {error}", "choose another, or 0 for any"
        raise bad_input("rlrun", "--port", found=found, expected="a free port", fix=fix) from None
    with listener:
        settings = {"model": str(args.scene or skills.robot.model_path), "fd": listener.fileno()}
        Browser(io, args.real, [sys.executable], settings, pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]
    io.say(f"browser view: http://127.0.0.1:{port}  (over SSH: -L {port}:127.0.0.1:{port})")


def _add_ros(args: argparse.Namespace, io: OperatorIO) -> None:
    domain = ros_domain(os.environ, _robot_domain(args))
    python = [args.ros] if args.ros else _ros_python()
    environment = {**os.environ, "ROS_DOMAIN_ID": str(domain)}
    try:
        ROS(io, args.real, python, {"ros_args": args.ros_args}, env=environment).await_ready()
    except (Ended, OSError) as error:
        raise bad_input(
            " ".join(python),
            "--ros",
            found=str(error),
            expected="a Python in which ROS 2 (Humble or later) starts",
            fix="source ROS's setup.bash, or name its Python: --ros /usr/bin/python3",
        ) from None
    moved = domain != int(os.environ.get("ROS_DOMAIN_ID") or 0)
    why = ", since ROS on the robot's domain can crash the robot's services" * moved
    io.say(f"ROS 2 is up{why}; in every other terminal: export ROS_DOMAIN_ID={domain}")


def ros_domain(environment: Mapping[str, str], robot: int | None) -> int:
    """Fast DDS 3 crashes the Cyclone DDS 0.10 that a G1 runs, merely by being discovered."""
    given = environment.get("ROS_DOMAIN_ID", "")
    if given and not (given.isdecimal() and int(given) <= MAX_DOMAIN):
        expected, fix = f"0 to {MAX_DOMAIN}", "correct or unset it"
        raise bad_input("rlrun", "ROS_DOMAIN_ID", found=repr(given), expected=expected, fix=fix)
    domain, spare = int(given or 0), SPARE_DOMAIN + (robot == SPARE_DOMAIN)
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


def _robot_domain(args: argparse.Namespace) -> int | None:
    """A simulation's ROS reaches a robot too, if this computer is cabled to one."""
    if args.real:
        return int(args.domain or 0)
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
