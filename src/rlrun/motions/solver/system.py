"""The least-squares problem of one Gauss-Newton step, over many frames.

An error involves at most three frames in a row, so the normal equations are banded, and the time to
solve them grows linearly with the frames.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg.lapack import dpbsv

from rlrun.robots.state import Array


class System:
    """Errors come weighted, with their derivatives by the frames' freedoms."""

    def __init__(self, frames: int, size: int) -> None:
        self._size = size
        self.gradient = np.zeros((frames, size))
        # A frame's rows of the matrix, from its own block rightwards: itself and the next two.
        self._rows = np.zeros((frames, size, 3 * size))
        self._own = self._rows[:, :, :size]
        self._next = self._rows[:, :, size : 2 * size]
        # LAPACK's band storage is each row from its diagonal entry on.
        frame, row, column = self._rows.strides
        shape = (frames, size, 2 * size + 1)
        self._band = as_strided(self._rows, shape, (frame, row + column, column))

    def add(self, errors: Array, derivatives: Array) -> None:
        """As many in each frame: [frame, error] and [frame, error, freedom]."""
        self._own += derivatives.swapaxes(1, 2) @ derivatives
        self.gradient += (errors[:, None] @ derivatives)[:, 0]

    def add_some(self, frames: Array, errors: Array, derivatives: Array) -> None:
        """Each in a frame of its own: [error] and [error, freedom]. `frames` must not fall."""
        if len(frames):
            place = np.arange(len(frames)) - np.searchsorted(frames, frames)
            padded = np.zeros((len(self.gradient), place.max() + 1, self._size + 1))
            padded[frames, place] = np.column_stack([errors, derivatives])
            self.add(padded[..., 0], padded[..., 1:])

    def add_between(self, errors: Array, before: Array, after: Array) -> None:
        """For each step from a frame to the next, with the derivatives by both frames."""
        for frames, derivatives in ((slice(-1), before), (slice(1, None), after)):
            self._own[frames] += derivatives.swapaxes(1, 2) @ derivatives
            self.gradient[frames] += (errors[:, None] @ derivatives)[:, 0]
        self._next[:-1] += before.swapaxes(1, 2) @ after

    def add_differences(self, stencil: tuple[int, ...], errors: Array, weights: Array) -> None:
        """Unweighted errors in each freedom's value (1,), step (-1, 1) or change of step."""
        squares = np.broadcast_to(weights**2, errors.shape)
        for first, factor in enumerate(stencil):
            frames = slice(first, first + len(errors))
            self.gradient[frames] += factor * squares * errors
            for ahead, other in enumerate(stencil[first:]):
                self._band[frames, :, ahead * self._size] += factor * other * squares

    def solve(self, fixed: int) -> Array:
        """The step, [frame, freedom]. It is zero in the first `fixed` frames."""
        self._band[:fixed, :, 0] += 1e16
        band = self._band.reshape(self.gradient.size, -1).T
        _, step, failed = dpbsv(band, -self.gradient.ravel(), lower=1, overwrite_ab=1)
        if failed:
            raise ArithmeticError("the solver's equations are singular")
        return step.reshape(self.gradient.shape)
