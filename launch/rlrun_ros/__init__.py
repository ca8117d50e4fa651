"""Turns ROS parameters into an `rlrun` command and becomes it, so that launch's signals reach it.

rlrun may live in any Python. It is told this one, which has rclpy, and runs its node in it.
"""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path
from typing import Any

import yaml

PARAMETERS = {  # default and description; an empty one leaves the choice to rlrun
    "robot": ("g1_29", "g1_23 or g1_29"),
    "real": ("false", "run on the robot, not in MuJoCo"),
    "interface": ("", "the network interface to the robot"),
    "domain": ("", "the robot's DDS domain"),
    "yes": ("false", "take control without waiting for the remote's Start or ~/confirm"),
    "locomotion": ("", "the export that stands and walks"),
    "skill": ("", "exports to run as skills, separated by commas"),
    "skills": ("", "a YAML table of both, with their settings"),
    "max_speed": ("", "in m/s; caps every source"),
    "headless": ("false", "open no window"),
    "viewer": ("", "window or web"),
    "record": ("", "the MCAP file to write"),
    "args": ("", "any further options of rlrun, as in a shell"),
    "rlrun": ("rlrun", "the rlrun command, if it is not on the PATH"),
}


def command(words: list[str]) -> list[str]:
    """Parameters are read here, not by a node: no node may start before its domain is chosen."""
    parser = argparse.ArgumentParser("ros2 run rlrun_ros robot", allow_abbrev=False)
    parser.add_argument("--ros-args", action="store_true")
    parser.add_argument("--params-file", action="append", default=[], type=Path)
    parser.add_argument("-p", "--param", action="append", default=[], metavar="NAME:=VALUE")
    found, for_node = parser.parse_known_args(words)
    given: dict[str, Any] = {}
    for path in found.params_file:
        for section in yaml.load(path.read_bytes(), yaml.BaseLoader).values():  # all as text
            for name, value in section["ros__parameters"].items():
                given[name] = ",".join(value) if isinstance(value, list) else value
    given |= dict(assignment.partition(":=")[::2] for assignment in found.param)
    if "use_sim_time" in given:  # every node has it
        for_node += ["-p", f"use_sim_time:={given.pop('use_sim_time')}"]
    if unknown := given.keys() - PARAMETERS.keys():
        raise ValueError(f"no parameter {min(unknown)}; there are {', '.join(PARAMETERS)}")

    values = {name: given.get(name, default) for name, (default, _) in PARAMETERS.items()}
    line = [os.path.expanduser(values.pop("rlrun")), *shlex.split(values.pop("args"))]  # noqa: PTH111
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if PARAMETERS[name][0] != "false":
            parts = value.split(",") if name == "skill" else [value]
            line += [f"{flag}={os.path.expanduser(part.strip())}" for part in parts if part]  # noqa: PTH111
        elif value.lower() in ("true", "1"):
            line.append(flag)
        elif value.lower() not in ("false", "0"):
            raise ValueError(f"{name} is {value!r}; it must be true or false")
    simulated = [] if "--real" in line else ["--sim=mujoco"]
    return [*line, *simulated, f"--ros={sys.executable}", "--ros-args", *for_node]


def main() -> int:
    try:
        line = command(sys.argv[1:])
    except (OSError, ValueError, yaml.YAMLError) as error:
        problem = str(error)
    except (AttributeError, KeyError, TypeError):
        problem = "a parameter file needs the form `NODE: {ros__parameters: {NAME: VALUE}}`"
    else:
        try:
            os.execvp(line[0], line)
        except OSError as error:
            problem = f"{line[0]}: {error.strerror}; pass rlrun:=/path/to/venv/bin/rlrun"
    print(f"rlrun_ros: {problem}", file=sys.stderr)
    return 2
