"""Which G1 a `mode_machine` stands for, after Unitree's robot descriptions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rlrun.robots import g1
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

SIMULATOR = 0
_WAIST = g1.WAIST[1:]
_OLD = "deprecated hips (gears 14.3 and 14.5)"
_HIPS = "hip pitch geared 22.5, not 14.3"
_WRISTS = "5010 wrist motors"


class Variant(NamedTuple):
    """What a `mode_machine` says of the robot."""

    robot: str
    locked: tuple[str, ...] = ()  # joints of that robot which this variant cannot move
    differs: str = ""  # from rev 1.0, which rlrun's models describe

    def __str__(self) -> str:
        waist = "waist locked" if self.locked else ""
        return ", ".join(filter(None, (self.robot, waist, self.differs)))


VARIANTS = {
    1: Variant("g1_23", (), _OLD),
    2: Variant("g1_29", (), _OLD),
    3: Variant("g1_29", _WAIST, _OLD),
    4: Variant("g1_23"),
    5: Variant("g1_29"),
    6: Variant("g1_29", _WAIST),
    9: Variant("the arms-only unit"),
    10: Variant("g1_23", (), _HIPS),
    11: Variant("g1_29", (), _HIPS),
    12: Variant("g1_29", _WAIST, _HIPS),
    13: Variant("g1_29", (), _WRISTS),
    14: Variant("g1_29", _WAIST, _WRISTS),
    15: Variant("g1_29", (), f"{_HIPS}, {_WRISTS}"),
    16: Variant("g1_29", _WAIST, f"{_HIPS}, {_WRISTS}"),
    18: Variant("g1_29", (), f"{_HIPS}, {_WRISTS}, a stronger waist"),
}
REV_1 = {"g1_23": 4, "g1_29": 5}  # which rlrun's models describe


def describe(mode_machine: int) -> str:
    """The variant in words, with its number."""
    other = "a simulator" if mode_machine == SIMULATOR else "an unknown variant"
    return f"{VARIANTS.get(mode_machine, other)} (mode_machine {mode_machine})"


def locked_joints(mode_machine: int) -> tuple[str, ...]:
    """Those that the variant has in its state, and cannot move."""
    return VARIANTS[mode_machine].locked if mode_machine in VARIANTS else ()


def movable_joints(robot: Robot, mode_machine: int) -> Array:
    """The indices of the robot's joints that this variant has working motors for."""
    locked = locked_joints(mode_machine)
    return np.flatnonzero([name not in locked for name in robot.joint_names])


def may_be_locked(robot: Robot) -> bool:
    """Whether some variant of this robot has locked joints."""
    return any(variant.locked for variant in VARIANTS.values() if variant.robot == robot.name)
