"""Quaternions (wxyz, last axis) over whole clips.

scipy has these, but importing it would add a third of a second to every start.
"""

from __future__ import annotations

import numpy as np

from rlrun.robots.state import Array

X, Y, Z = 1, 2, 3  # an axis's place in a quaternion


def about(axis: int, angle: Array | float) -> Array:
    half = np.asarray(angle) / 2
    quat = np.zeros((*half.shape, 4))
    quat[..., 0], quat[..., axis] = np.cos(half), np.sin(half)
    return quat


def multiply(a: Array, b: Array) -> Array:
    w = a[..., :1] * b[..., :1] - (a[..., 1:] * b[..., 1:]).sum(-1, keepdims=True)
    xyz = a[..., :1] * b[..., 1:] + b[..., :1] * a[..., 1:] + np.cross(a[..., 1:], b[..., 1:])
    return np.concatenate([w, xyz], -1)


def inverse(quat: Array) -> Array:
    return quat * [1, -1, -1, -1]


def rotate(quat: Array, vector: Array) -> Array:
    twice = 2 * np.cross(quat[..., 1:], vector)
    return vector + quat[..., :1] * twice + np.cross(quat[..., 1:], twice)


def heading(quat: Array) -> Array:
    """Yaw of the body's x axis, rad."""
    w, x, y, z = np.moveaxis(quat, -1, 0)
    return np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def tilt(quat: Array) -> Array:
    """Angle between the body's z axis and the vertical, rad."""
    return np.arccos(np.clip(1 - 2 * (quat[..., 1] ** 2 + quat[..., 2] ** 2), -1, 1))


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
