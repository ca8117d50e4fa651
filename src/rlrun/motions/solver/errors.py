"""How far a run of poses is from its goals, and how each freedom changes that."""

from __future__ import annotations

import numpy as np

from rlrun.motions.geometry import UP, dot, length, to_world
from rlrun.motions.solver.body import ROOT, Body, Posed
from rlrun.motions.solver.goals import Footing, Goals
from rlrun.motions.solver.system import System
from rlrun.robots.state import Array

FLOOR = 100.0  # per m under the floor
# Shares of that: for a foot in the air, a planted foot's lowest corner, and what else should touch.
SWING, PLANTED, TOUCHING = 0.3, 0.5, 0.1
NEAR = 0.002  # m
COLLISION = 40.0  # per m of overlap
SLIDING = 12.0  # per m/s of a pinned corner
SKIMMING = 1.0  # likewise of a foot that is just off the floor
SKIMMING_HEIGHT = 0.01  # m
TWISTING = 0.2  # per rad/s of a planted foot about the vertical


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
        balls = self._body.balls(self._posed)
        self._add_floor(footing, balls, firmness)
        self._add_pivots(footing, balls, fps, firmness)

    def _add_floor(self, footing: Footing, balls: Array, firmness: float) -> None:
        rows = self._rows
        heights = balls[..., 2].copy()
        heights[:, :8] -= footing.clearance[rows].repeat(4, axis=1)
        planted = footing.planted[rows].repeat(4, axis=1)
        # A ball just above the floor is only slowed, so that the next step does not plunge it in.
        weights = (heights < 6 * NEAR) / (1 + (heights.clip(0) / NEAR) ** 2)
        weights[:, :8] *= np.where(planted, 1, SWING)
        pulls = (heights < 0) * weights  # towards the floor, from either side

        lowest = heights[:, :8] == heights[:, :8].reshape(-1, 2, 4).min(2).repeat(4, axis=1)
        standing = planted * np.where(lowest, PLANTED, TOUCHING * footing.touching[rows])
        pulls[:, :8] = np.maximum(pulls[:, :8], standing)
        lying = footing.resting[rows, None] & (heights == heights.min(1, keepdims=True))
        pulls = np.maximum(pulls, TOUCHING * lying)
        weights = np.maximum(weights, pulls)

        some = np.nonzero(weights)
        frames, ball = some
        errors = heights[some] * (pulls[some] / weights[some]) ** 2
        moves = self._body.moves[self._body.ball_links[ball]]
        self._add_lines(frames, balls[some], UP, moves, errors, firmness * FLOOR * weights[some])

    def _add_pivots(self, footing: Footing, balls: Array, fps: float, firmness: float) -> None:
        planted = footing.planted[self._rows]
        frames = np.arange(len(planted))
        for foot, link in enumerate(self._body.feet):
            corner = 4 * foot + footing.pivot[self._rows, foot]
            pivots = balls[frames, corner]
            left = self._posed.frames[:, link, :, 1]
            slide = (balls[frames[1:], corner[:-1]] - pivots[:-1])[:, :2]
            twist = np.cross(left[:-1], left[1:])[:, 2:]
            # Each frame's derivatives are those of its own pivot. The exact ones would let the
            # solver creep along by rocking the foot whenever the pivot changes.
            moves = self._body.moves[link]
            shifting = self._shifting(pivots[:, None], np.eye(3)[:2], moves)
            rates = np.hstack([shifting, self._turning(UP[None], moves)])
            stays = planted[:-1, foot] & planted[1:, foot]
            # A foot gathers and loses its speed as it rises and comes down.
            height = footing.clearance[self._rows, foot]
            skimming = SKIMMING * np.exp(-(height[:-1] + height[1:]) / (2 * SKIMMING_HEIGHT))
            level = np.where(stays, firmness * SLIDING, skimming)
            weights = fps * np.column_stack([level, level, TWISTING * stays])
            before = -weights[..., None] * rates[:-1]
            after = weights[..., None] * rates[1:]
            self._system.add_between(weights * np.hstack([slide, twist]), before, after)

    def add_collisions(self, gap: float, firmness: float) -> None:
        """Parts of the robot that are nearer to each other than `gap`, m."""
        found = self._posed.contacts
        first, second = self._body.moves[found.links.T]
        short = found.distance - gap
        weight = firmness * COLLISION * (short < 0)
        self._add_lines(found.frame, found.point, found.normal, second - first, short, weight)

    def _add_lines(
        self, frames: Array, points: Array, along: Array, moves: Array, errors: Array, weight: Array
    ) -> None:
        """Errors of points along directions, each in a frame of its own."""
        lines = np.hstack([np.cross(points, along), np.broadcast_to(along, points.shape)])
        rates = dot(lines[:, None], self._motions[frames].swapaxes(1, 2)) * moves
        self._system.add_some(frames, weight * errors, weight[:, None] * rates)
