"""A robot's fixed facts, read from the base.yaml in its folder."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import read_yaml
from rlrun.robots import ROBOTS, g1
from rlrun.robots.state import Array

_FOLDER = Path(__file__).parent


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

    def __reduce__(self) -> tuple[Any, ...]:
        return load_robot, (self.name,)  # robots are compared by identity

    @property
    def joints(self) -> int:
        """How many it has."""
        return len(self.joint_names)

    @property
    def folder(self) -> Path:
        """Where its base.yaml is."""
        return _FOLDER / self.name

    @property
    def model_path(self) -> Path:
        """The MJCF of the robot on a flat floor."""
        return self.folder / "model.xml"

    @property
    def isaac_lab_names(self) -> tuple[str, ...]:
        """The joints as Isaac Lab lists them."""
        return tuple(self.joint_names[index] for index in self.isaac_lab_order)

    @property
    def is_arm(self) -> Array:
        """For each joint, whether it is in an arm, and so bears none of the robot's weight."""
        return named(self.joint_names, *g1.ARM_PARTS)

    def starter(self, skill: str) -> Path:
        """The bundled "walk" or "dance". A variant with none has those of the standard one."""
        own = self.folder / "starter" / skill
        return own if own.is_dir() else standard_robot(self.joint_names).folder / "starter" / skill


@cache
def load_robot(name: str) -> Robot:
    """The robot with this name, such as "g1_29". Raises InputError if there is none."""
    if name not in ROBOTS:
        expected = " or ".join(ROBOTS)
        raise bad_input("rlrun", "robot", found=repr(name), expected=expected, fix="name one")
    base = read_yaml(_FOLDER / name / "base.yaml")[name]
    dt = base.pop("dt")
    names = tuple(base.pop("joint_names"))
    arrays = {key: np.array(values) for key, values in base.items()}
    for array in arrays.values():
        array.flags.writeable = False
    return Robot(name, dt, names, **arrays)


def all_joints() -> tuple[str, ...]:
    """Every joint that a G1 can have, in the order of the SDK's slots."""
    return load_robot(g1.FULL).joint_names


def standard_robot(joints: Sequence[str]) -> Robot:
    """The standard variant that has exactly these joints, or else the one that has every joint."""
    reduced = load_robot(g1.REDUCED)
    return reduced if set(joints) == set(reduced.joint_names) else load_robot(g1.FULL)


def named(joints: Sequence[str], *parts: str) -> Array:
    """For each joint, whether its name contains any of `parts`."""
    return np.array([any(part in name for part in parts) for name in joints])


def mirror(joints: Sequence[str]) -> tuple[Array, Array]:
    """Each joint's twin on the other side (or itself), and the sign of the mirrored angle."""
    other = {"left": "right", "right": "left"}
    names = [re.sub("left|right", lambda side: other[side[0]], name) for name in joints]
    twins = np.array([joints.index(n) if n in joints else i for i, n in enumerate(names)])
    return twins, np.where(twins == np.arange(len(joints)), 1, reflection_signs(joints))


def reflection_signs(joints: Sequence[str]) -> Array:
    """Each angle's sign in a mirror image. Unlike in `mirror`, the waist's flip too."""
    return np.where(named(joints, "roll", "yaw"), -1, 1)


def pick(values: Array, names: Sequence[str], wanted: Sequence[str], absent: Any = 0.0) -> Array:
    """`values` has the joints `names` along its last axis. Returns those of `wanted`.

    A joint that is not in `names` gets `absent`: one number, or one for each of `wanted`.
    """
    picked = np.empty((*values.shape[:-1], len(wanted)))
    picked[...] = absent
    for place, name in enumerate(wanted):
        if name in names:
            picked[..., place] = values[..., names.index(name)]
    return picked


def short_name(joint: str) -> str:
    """A joint's name without "_joint"."""
    return joint.removesuffix("_joint")
