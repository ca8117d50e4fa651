"""Arithmetic that is written once, and runs on one robot's floats or on a batch's columns.

A vector or quaternion is a tuple of components. For one robot each is a Python float, which is
several times faster than numpy at this size. For a batch each is an array with a value per robot.
Quaternions are unit wxyz.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.robots.g1 import TORSO_POSITION

Component = Any  # a float, or an array of them
Components = Sequence[Component]


@dataclass(frozen=True, slots=True)
class Ops:
    """The functions that differ between floats and columns."""

    columns: Callable[[Any], Components]  # splits an array along its last axis
    sin: Callable[[Component], Component]
    cos: Callable[[Component], Component]
    sqrt: Callable[[Component], Component]
    atan2: Callable[[Component, Component], Component]
    minimum: Callable[[Component, Component], Component]
    clip: Callable[[Component, float, float], Component]  # between a low and a high
    where: Callable[[Any, Component, Component], Component]
    any: Callable[[Any], Any]


FLOATS = Ops(
    columns=np.ndarray.tolist,
    sin=math.sin,
    cos=math.cos,
    sqrt=math.sqrt,
    atan2=math.atan2,
    minimum=lambda first, second: first if first < second else second,  # quicker than `min`
    clip=lambda value, low, high: low if value < low else high if value > high else value,
    where=lambda condition, yes, no: yes if condition else no,
    any=bool,
)
COLUMNS = Ops(
    columns=lambda array: tuple(np.moveaxis(array, -1, 0)),
    sin=np.sin,
    cos=np.cos,
    sqrt=np.sqrt,
    atan2=np.arctan2,
    minimum=np.minimum,
    clip=np.clip,
    where=np.where,
    any=np.any,
)


def multiply(first: Components, second: Components) -> Components:
    """The quaternion product: `second` is a rotation in the frame of `first`."""
    a, b, c, d = first
    e, f, g, h = second
    return (
        a * e - b * f - c * g - d * h,
        a * f + b * e + c * h - d * g,
        a * g - b * h + c * e + d * f,
        a * h + b * g - c * f + d * e,
    )


def inverse(quat: Components) -> Components:
    """The opposite rotation."""
    w, x, y, z = quat
    return w, -x, -y, -z


def rotate(quat: Components, vector: Components) -> Components:
    """A body-frame vector in the frame that `quat` is given in."""
    w, x, y, z = quat
    i, j, k = vector
    a, b, c = 2 * (y * k - z * j), 2 * (z * i - x * k), 2 * (x * j - y * i)
    return i + w * a + y * c - z * b, j + w * b + z * a - x * c, k + w * c + x * b - y * a


def first_two_columns(quat: Components) -> Components:
    """Of the rotation matrix, row by row."""
    w, x, y, z = quat
    x2, y2, z2 = x + x, y + y, z + z
    xy, wz, zz = x * y2, w * z2, z * z2
    return 1 - y * y2 - zz, xy - wz, xy + wz, 1 - x * x2 - zz, x * z2 - w * y2, y * z2 + w * x2


def matrix(quat: Components) -> tuple[Components, Components, Components]:
    """The rotation matrix, row by row. The last row is `up`."""
    xx, xy, yx, yy, zx, zy = first_two_columns(quat)
    return (xx, xy, yx * zy - zx * yy), (yx, yy, zx * xy - xx * zy), (zx, zy, xx * yy - yx * xy)


def up(quat: Components) -> Components:
    """The world's vertical in the body's frame."""
    w, x, y, z = quat
    return 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)


def roll_pitch(ops: Ops, quat: Components) -> Components:
    """Of the rotation Rz(yaw) · Ry(pitch) · Rx(roll), rad."""
    x, y, z = up(quat)
    return ops.atan2(y, z), ops.atan2(-x, ops.sqrt(y * y + z * z))


def heading(ops: Ops, quat: Components) -> Component:
    """The yaw of the body's x axis, rad."""
    w, x, y, z = quat
    return ops.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def yaw_by(ops: Ops, angle: Component) -> Components:
    """The rotation about the vertical by `angle` rad."""
    return ops.cos(angle / 2), 0.0, 0.0, ops.sin(angle / 2)


def torso_offset(ops: Ops, pelvis: Components, waist_yaw: Component) -> Components:
    """From the pelvis's origin to the torso's, in the world, m."""
    return rotate(multiply(pelvis, yaw_by(ops, waist_yaw)), TORSO_POSITION)


def torso(
    ops: Ops,
    pelvis: Components,
    yaw: Component = 0.0,
    roll: Component = 0.0,
    pitch: Component = 0.0,
) -> Components:
    """The torso's orientation, pelvis · Rz(yaw) · Rx(roll) · Ry(pitch). Angles are in rad."""
    cos, sin = ops.cos, ops.sin
    w, x, y, z = pelvis
    c, s = cos(yaw * 0.5), sin(yaw * 0.5)
    w, x, y, z = c * w - s * z, c * x + s * y, c * y - s * x, c * z + s * w
    c, s = cos(roll * 0.5), sin(roll * 0.5)
    w, x, y, z = c * w - s * x, c * x + s * w, c * y + s * z, c * z - s * y
    c, s = cos(pitch * 0.5), sin(pitch * 0.5)
    return c * w - s * y, c * x - s * z, c * y + s * w, c * z + s * x
