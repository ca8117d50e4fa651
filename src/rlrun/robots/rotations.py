"""Quaternions (wxyz) and vectors as arrays, with their components along the last axis.

scipy has these, but importing it would add a third of a second to every start.
"""

from __future__ import annotations

import numpy as np

from rlrun.robots import components
from rlrun.robots.components import COLUMNS, Components
from rlrun.robots.state import Array

X, Y, Z = 1, 2, 3  # an axis's place in a quaternion
_split = COLUMNS.columns


def _join(parts: Components) -> Array:
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def about(axis: int, angle: Array | float) -> Array:
    """The rotation about X, Y or Z by `angle` rad."""
    half = np.asarray(angle) / 2
    quat = np.zeros((*half.shape, 4))
    quat[..., 0] = np.cos(half)
    quat[..., axis] = np.sin(half)
    return quat


def multiply(first: Array, second: Array) -> Array:
    """The quaternion product: `second` is a rotation in the frame of `first`."""
    return _join(components.multiply(_split(first), _split(second)))


def inverse(quat: Array) -> Array:
    """The opposite rotation."""
    return _join(components.inverse(_split(quat)))


def rotate(quat: Array, vector: Array) -> Array:
    """Body-frame vectors in the frame that `quat` is given in."""
    return _join(components.rotate(_split(quat), _split(vector)))


def heading(quat: Array) -> Array:
    """The yaw of the body's x axis, rad."""
    return np.asarray(components.heading(COLUMNS, _split(quat)))


def up(quat: Array) -> Array:
    """The world's vertical in the body's frame."""
    return _join(components.up(_split(quat)))


def waist(angles: Array) -> Array:
    """The torso's orientation in the pelvis, from the waist's yaw, roll and pitch in rad."""
    return _join(components.torso(COLUMNS, (1.0, 0.0, 0.0, 0.0), *_split(angles)))


def torso_offset(pelvis: Array, waist_yaw: Array) -> Array:
    """From the pelvis's origin to the torso's, in the world, m."""
    return _join(components.torso_offset(COLUMNS, _split(pelvis), waist_yaw))


def tilt(quat: Array) -> Array:
    """Angle between the body's z axis and the vertical, rad."""
    return np.arccos(np.clip(up(quat)[..., 2], -1, 1))


def between(first: Array, second: Array) -> Array:
    """The rotation vector in the world that turns `first` into `second` the short way, rad."""
    turn = multiply(second, inverse(first))
    half_angle = np.arctan2(np.linalg.norm(turn[..., 1:], axis=-1), np.abs(turn[..., 0]))
    return turn[..., 1:] * (np.copysign(2, turn[..., 0]) / np.sinc(half_angle / np.pi))[..., None]


def slerp(a: Array, b: Array, fraction: Array) -> Array:
    """Along the shorter arc. A fraction outside 0..1 extrapolates."""
    cosine = (a * b).sum(-1, keepdims=True)
    turns = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
    far = fraction[..., None]
    near = 1 - far
    blend = (
        near * np.sinc(near * turns) * a + np.copysign(1, cosine) * far * np.sinc(far * turns) * b
    )
    return blend / np.linalg.norm(blend, axis=-1, keepdims=True)
