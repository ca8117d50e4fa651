"""A robot's fixed facts, read from the base.yaml in its folder."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import read_yaml
from rlrun.robots.state import Array

_FOLDER = Path(__file__).parent
ROBOTS = tuple(sorted(path.parent.name for path in _FOLDER.glob("*/base.yaml")))


@dataclass(frozen=True, eq=False)
class Robot:
    """Per-joint arrays are in the order of `joint_names`, and read-only."""

    name: str
    dt: float  # the tick, s
    joint_names: tuple[str, ...]
    sdk_slots: Array  # each joint's motor index on the wire
    isaac_lab_order: Array  # the joints' indices, as Isaac Lab lists them (breadth first)
    default_dof_pos: Array  # rad
    fixed_kp: Array  # for getting up and down, and for joints that a policy does not drive
    fixed_kd: Array
    torque_limits: Array  # N·m
    speed_limits: Array  # rated, rad/s
    lower_limits: Array  # rad
    upper_limits: Array

    @property
    def joints(self) -> int:
        return len(self.joint_names)

    @property
    def model_path(self) -> Path:
        """The MJCF of the robot on a flat floor."""
        return _FOLDER / self.name / "model.xml"

    @property
    def isaac_lab_names(self) -> tuple[str, ...]:
        return tuple(self.joint_names[index] for index in self.isaac_lab_order)


@cache
def load_robot(name: str) -> Robot:
    if name not in ROBOTS:
        expected = " or ".join(ROBOTS)
        raise bad_input("rlrun", "robot", found=repr(name), expected=expected, fix="name one")
    base = read_yaml(_FOLDER / name / "base.yaml")[name]
    dt, names = base.pop("dt"), tuple(base.pop("joint_names"))
    arrays = {key: np.array(values) for key, values in base.items()}
    for array in arrays.values():
        array.flags.writeable = False
    return Robot(name, dt, names, **arrays)


def sdk_joint_names() -> tuple[str, ...]:
    """The joint in each of the SDK's 29 slots. Smaller variants leave gaps."""
    return load_robot("g1_29").joint_names
