"""How far a run of poses is from its goals, and how each freedom changes that."""

from __future__ import annotations

import numpy as np

from rlrun.motions.geometry import UP, dot, length, to_world
from rlrun.motions.solver.body import GAP, ROOT, Body, Posed
from rlrun.motions.solver.goals import Footing, Goals
from rlrun.motions.solver.system import System
from rlrun.robots.state import Array

FLOOR = 150.0  # per m under the floor, or from it for what should touch it
COLLISION = 40.0  # per m of overlap
SLIDING = 30.0  # per m/s of a pinned corner
TWISTING = 0.1  # per rad/s of a planted foot about the vertical


class Errors:
    """Adds the errors of one run of poses to a system. `rows` are its frames in the goals."""

    def __init__(self, body: Body, posed: Posed, rows: slice, system: System) -> None:
        self._body = body
        self._posed = posed
        self._rows = rows
        self._system = system
        self._hips = posed.points(0, body.hips)
        # What each freedom does to the links that it moves, [frame, xyz, freedom]: their turn, and
        # the velocity of the point at the world's origin.
        count = len(posed.origins)
        world = np.tile(np.eye(3), (count, 1, 1))
        axes = np.hstack([0 * world, world, to_world(posed.frames[:, 1:], body.axes)])
        pivots = np.hstack([np.repeat(self._hips[:, None], ROOT, 1), posed.origins[:, 1:]])
        shifts = np.cross(pivots, axes)
        shifts[:, :3] = world
        self._motions = np.concatenate([axes, shifts], axis=2).swapaxes(1, 2)

    def _turning(self, axes: Array, moves: Array) -> Array:
        """The derivatives of a link's angles about these axes, [frame, axis, freedom]."""
        return axes @ self._motions[:, :3] * moves

    def _shifting(self, points: Array, directions: Array, moves: Array) -> Array:
        """Likewise of its points along these directions."""
        moments = np.cross(points, directions)
        lines = np.concatenate([moments, np.broadcast_to(directions, moments.shape)], axis=-1)
        return lines @ self._motions * moves

    def add_pose(self, goals: Goals) -> None:
        """Directions, orientations and positions."""
        posed = self._posed
        rows = self._rows
        errors = []
        derivatives = []
        for line in goals.directions:
            vector = posed.origins[:, line.end] - posed.origins[:, line.start]
            vector /= length(vector)[:, None]
            errors.append(line.weight * (vector - line.target[rows]))
            # As if the whole line turned with the last link before its end, which it nearly does.
            axes = line.weight * np.cross(vector[:, None], np.eye(3))
            derivatives.append(self._turning(axes, self._body.moves[line.end - 1]))
        for turn in goals.orientations:
            frame = posed.frames[:, turn.link]
            offset = turn.target[rows].swapaxes(1, 2) @ frame
            sines = (offset[:, [2, 0, 1], [1, 2, 0]] - offset[:, [1, 2, 0], [2, 0, 1]]) / 2
            errors.append(sines * turn.weight)
            axes = (frame * turn.weight).swapaxes(1, 2)
            derivatives.append(self._turning(axes, self._body.moves[turn.link]))
        for place in goals.positions:
            point = posed.points(place.link, place.local)
            weight = place.weight[rows] if place.weight.ndim == 2 else place.weight
            moves = self._body.moves[place.link].copy()
            moves[:3] = not place.from_hips
            errors.append(weight * (point - place.from_hips * self._hips - place.target[rows]))
            derivatives.append(self._shifting(point[:, None], weight[..., None] * np.eye(3), moves))
        self._system.add(np.hstack(errors), np.hstack(derivatives))

    def add_footing(self, footing: Footing, fps: float, firmness: float) -> None:
        """The floor, and feet that stay planted on it. `firmness` scales the weights."""
        body = self._body
        balls = body.balls(self._posed)
        heights = balls[..., 2].copy()
        heights[:, :8] -= footing.clearance[self._rows]
        weights = (heights < 0).astype(float)
        weights[:, :8] *= np.where(footing.clearance[self._rows] > 0, 0.3, 1)
        weights[:, :8] = np.maximum(weights[:, :8], footing.touching[self._rows])
        resting = np.flatnonzero(footing.resting[self._rows])
        lowest = heights[resting].argmin(1)
        weights[resting, lowest] = np.maximum(weights[resting, lowest], 0.1)
        frames, ball = np.nonzero(weights)
        moves = body.moves[body.ball_links[ball]]
        weight = firmness * FLOOR * weights[frames, ball]
        self._add_lines(frames, balls[frames, ball], UP, moves, heights[frames, ball], weight)

        pinned = footing.pinned[self._rows][:-1]
        steps = np.arange(len(pinned))
        errors = []
        before = []
        after = []
        for foot, link in enumerate(body.feet):
            corners = balls[:, 4 * foot : 4 * foot + 4]
            planted = (pinned[:, foot, None] >= 0) * fps
            slide = firmness * SLIDING * planted
            level = np.eye(3)[:2]
            moves = body.moves[link]
            rates = self._shifting(corners.repeat(2, axis=1), np.tile(level, (4, 1)), moves)
            rates = rates.reshape(len(corners), 4, 2, -1)
            corner = pinned[:, foot]
            errors.append(slide * (corners[steps + 1, corner] - corners[steps, corner])[:, :2])
            before.append(-slide[..., None] * rates[steps, corner])
            after.append(slide[..., None] * rates[steps + 1, corner])

            twist = TWISTING * planted
            left = self._posed.frames[:, link, :, 1]
            rates = self._turning(UP[None], moves)
            errors.append(twist * np.cross(left[:-1], left[1:])[:, 2:])
            before.append(-twist[..., None] * rates[:-1])
            after.append(twist[..., None] * rates[1:])
        self._system.add_between(np.hstack(errors), np.hstack(before), np.hstack(after))

    def add_collisions(self, firmness: float) -> None:
        """Parts of the robot that touch each other."""
        found = self._posed.contacts
        first, second = self._body.moves[found.links.T]
        weight = np.full(len(first), firmness * COLLISION)
        gap = found.distance - GAP
        self._add_lines(found.frame, found.point, found.normal, second - first, gap, weight)

    def _add_lines(
        self, frames: Array, points: Array, along: Array, moves: Array, errors: Array, weight: Array
    ) -> None:
        """Errors of points along directions, each in a frame of its own."""
        lines = np.hstack([np.cross(points, along), np.broadcast_to(along, points.shape)])
        rates = dot(lines[:, None], self._motions[frames].swapaxes(1, 2)) * moves
        self._system.add_some(frames, weight * errors, weight[:, None] * rates)
