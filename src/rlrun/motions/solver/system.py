"""The least-squares problem of one Gauss-Newton step, over many frames.

An error involves at most three frames in a row, so the normal equations are banded, and the time to
solve them grows linearly with the frames.
"""

from __future__ import annotations

import mujoco
import numpy as np

from rlrun.robots.state import Array

CHUNK = 16  # frames whose products are formed at once, which the processor's cache holds
FIXED = 1e16  # on the diagonal, it holds a freedom still


class System:
    """Errors come weighted, with their derivatives by the frames' freedoms."""

    def __init__(self, frames: int, size: int) -> None:
        self._size = size
        # Each row of the matrix up to its diagonal entry, from that freedom two frames before.
        self._band = np.empty((frames, size, 2 * size + 1))
        self._gradient = np.zeros((frames, size))
        self._diagonals = np.zeros((3, frames, size))  # towards the same frame, and 1 and 2 before
        self._derivatives: list[Array] = []
        self._befores: list[Array] = []
        self._afters: list[Array] = []

    def add(self, errors: Array, derivatives: Array) -> None:
        """As many in each frame: [frame, error] and [frame, error, freedom]."""
        self._derivatives.append(derivatives)
        self._gradient += (errors[:, None] @ derivatives)[:, 0]

    def add_some(self, frames: Array, errors: Array, derivatives: Array) -> None:
        """Each in a frame of its own: [error] and [error, freedom]. `frames` must not fall."""
        if len(frames):
            place = np.arange(len(frames)) - np.searchsorted(frames, frames)
            padded = np.zeros((len(self._gradient), place.max() + 1, self._size + 1))
            padded[frames, place] = np.column_stack([errors, derivatives])
            self.add(padded[..., 0], padded[..., 1:])

    def add_between(self, errors: Array, before: Array, after: Array) -> None:
        """For each step from a frame to the next, with the derivatives by both frames."""
        self._befores.append(before)
        self._afters.append(after)
        for derivatives, padding in ((before, (0, 1)), (after, (1, 0))):
            self.add(
                np.pad(errors, [padding, (0, 0)]), np.pad(derivatives, [padding, (0, 0), (0, 0)])
            )

    def add_differences(self, stencil: tuple[int, ...], errors: Array, weights: Array) -> None:
        """Unweighted errors in each freedom's value (1,), step (-1, 1) or change of step."""
        squares = weights**2
        for place, factor in enumerate(stencil):
            frames = slice(place, place + len(errors))
            self._gradient[frames] += factor * squares * errors
            for back, other in enumerate(stencil[place::-1]):
                self._diagonals[back, frames] += factor * other * squares

    def solve(self, fixed: int) -> Array:
        """The step, [frame, freedom], which is zero in the first `fixed` frames.

        The system is then empty again.
        """
        band = self._band
        frames, size, width = band.shape
        # With rows that are one shorter, the band is a frame's block with the one before, then its
        # own. Above the diagonal, that runs into the start of the band's next row.
        blocks = band.reshape(frames, -1)[:, size:].reshape(frames, size, 2 * size)
        band[:, 0, :size] = 0
        lower = np.tri(size)
        for start in range(0, frames, CHUNK):
            derivatives = np.hstack([each[start : start + CHUNK] for each in self._derivatives])
            products = derivatives.swapaxes(1, 2).copy() @ derivatives
            np.multiply(products, lower, out=blocks[start : start + CHUNK, :, size:])
        blocks[0 if self._afters else slice(None), :, :size] = 0
        if self._afters:
            after = np.hstack(self._afters).swapaxes(1, 2)
            np.matmul(after, np.hstack(self._befores), out=blocks[1:, :, :size])
        self._diagonals[0, :fixed] += FIXED
        for back, diagonal in enumerate(self._diagonals):
            band[:, :, (2 - back) * size] += diagonal

        step = np.empty(frames * size)
        shape = (len(step), width, 0)
        if not mujoco.mju_cholFactorBand(band.ravel(), *shape, 0, 0) > 0:
            raise ArithmeticError("the solver's equations are singular")
        mujoco.mju_cholSolveBand(step, band.ravel(), -self._gradient.ravel(), *shape)
        self._gradient[:] = 0
        self._diagonals[:] = 0
        for added in (self._derivatives, self._befores, self._afters):
            added.clear()
        return step.reshape(frames, size)
