"""Vectors and rotation matrices, many at once. A matrix's columns are a body's x, y and z axes."""

from __future__ import annotations

import numpy as np

from rlrun.robots import rotations
from rlrun.robots.state import Array

UP = np.array([0.0, 0.0, 1.0])


def length(vectors: Array) -> Array:
    """Along the last axis."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Array) -> Array:
    """Scaled to length 1. A zero vector stays zero."""
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def dot(a: Array, b: Array) -> Array:
    """Along the last axis."""
    return np.einsum("...i,...i", a, b)


def to_world(frames: Array, vectors: Array) -> Array:
    """Vectors that are given in a body's axes, in the world's."""
    return np.einsum("...ij,...j->...i", frames, vectors)


def to_local(frames: Array, vectors: Array) -> Array:
    """The world's vectors in a body's axes."""
    return np.einsum("...ji,...j->...i", frames, vectors)


def frame_from(forward: Array, up: Array) -> Array:
    """The frame whose z axis is `up`, and whose x axis is as near to `forward` as that allows."""
    z = unit(up)
    y = unit(np.cross(z, forward))
    return np.stack([np.cross(y, z), y, z], axis=-1)


def quat_from_vector(turn: Array) -> Array:
    """wxyz, from a rotation's axis times its angle in rad."""
    half = length(turn)[..., None] / 2
    return np.concatenate([np.cos(half), turn * np.sinc(half / np.pi) / 2], axis=-1)


def matrix_from_quat(quat: Array) -> Array:
    """From wxyz."""
    return rotations.rotate(quat[..., None, :], np.eye(3)).swapaxes(-1, -2)


def quat_from_matrix(frames: Array) -> Array:
    """wxyz for each of a sequence of frames, with no change of sign from one to the next."""
    # Each row of this matrix is the quaternion times one of its components.
    outer = np.empty((len(frames), 4, 4))
    trace = np.trace(frames, axis1=1, axis2=2)
    outer[:, 0, 0] = 1 + trace
    outer[:, 0, 1:] = frames[:, [2, 0, 1], [1, 2, 0]] - frames[:, [1, 2, 0], [2, 0, 1]]
    outer[:, 1:, 0] = outer[:, 0, 1:]
    outer[:, 1:, 1:] = frames + frames.swapaxes(1, 2) + (1 - trace)[:, None, None] * np.eye(3)
    quats = unit(outer[np.arange(len(frames)), outer.diagonal(axis1=1, axis2=2).argmax(1)])
    quats[1:] *= np.cumprod(np.copysign(1, dot(quats[1:], quats[:-1])))[:, None]
    return quats
