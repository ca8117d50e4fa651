"""Adds the gamepads, the browser view and the ROS node to a run's desk."""

from __future__ import annotations

import argparse

from rlrun.fsm.skills import Skills
from rlrun.runtime.desk import Desk
from rlrun.runtime.gamepad import Gamepads


def attach(args: argparse.Namespace, skills: Skills, desk: Desk) -> None:
    try:
        desk.inputs.append(Gamepads(desk.say))
    except (ImportError, RuntimeError) as error:  # pygame's own error is a RuntimeError
        desk.say(f"no gamepad can be used: {error}")
