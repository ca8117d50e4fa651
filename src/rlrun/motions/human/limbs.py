"""Finds the legs and arms of a skeleton from its shape and its motion. Names play no part."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rlrun.errors import InputError, bad_input, plural
from rlrun.motions.geometry import dot, length, unit
from rlrun.motions.human.skeleton import Skeleton
from rlrun.robots.state import Array

# In lengths of a leg (thigh plus shin).
UPPER_ARM, FOREARM = 0.34, 0.30
PROPORTIONS = {"arms": (0.35, 1.05), "trunk": (0.3, 1.0), "hips' width": (0.05, 0.7)}
TWINS = 0.15  # the share by which the lengths of a left and a right limb may differ
SHORTEST = 0.35  # of the longest pair: a shorter one is fingers, say
MAX_CHAIN = 16  # joints of a limb that are considered, from the body outwards
MAX_BRANCHES = 8  # of one joint that are considered, longest first


class Limb(NamedTuple):
    """Its joints' indices."""

    upper: int  # hip or shoulder
    middle: int  # knee or elbow
    end: int  # ankle or wrist
    tip: int | None  # the next joint: in the toes, or in the hand


@dataclass(frozen=True)
class Limbs:
    """Left, then right."""

    legs: tuple[Limb, Limb]
    arms: tuple[Limb, Limb]
    pelvis: int  # where the legs part
    chest: int  # where the arms part
    head: int | None  # the far end of what else the chest carries
    leg_length: float  # thigh plus shin, in the file's unit


def find_limbs(skeleton: Skeleton, positions: Array) -> Limbs:
    """`positions` are every joint's in some frames. Refuses a skeleton that is no humanoid."""
    tree = _Tree(skeleton, positions)
    pairs = tree.pairs()
    if len(pairs) < 2 or (len(pairs) > 2 and tree.size(pairs[2]) > 0.9 * tree.size(pairs[1])):
        listed = "; ".join(" and ".join(skeleton.names[j] for j in pair) for pair in pairs[:4])
        found = f"{len(pairs)} matching {plural('pair', len(pairs))} of limbs" + (
            f": {listed}" if listed else ""
        )
        raise _no_humanoid(skeleton, 0, found, "a pair of legs and a pair of arms")
    # The root is at the legs' end of the spine.
    leg_tops, arm_tops = sorted(pairs[:2], key=lambda pair: len(skeleton.ancestry(pair[0])))
    legs = [tree.limb(top, None) for top in leg_tops]
    leg_length = float(np.mean([tree.span(leg) for leg in legs]))
    arms = [tree.limb(top, leg_length) for top in arm_tops]

    hips = positions[:, [leg.upper for leg in legs]]
    shoulders = positions[:, [arm.upper for arm in arms]]
    trunk = shoulders.mean(1) - hips.mean(1)
    across = hips[:, 0] - hips[:, 1]
    measures = (
        (tree.span(arms[0]), arms[0].upper),
        (np.median(length(trunk)), arms[0].upper),
        (np.median(length(across)), legs[0].upper),
    )
    for (part, (low, high)), (size, joint) in zip(PROPORTIONS.items(), measures, strict=True):
        if not low <= size / leg_length <= high:
            found = f"{part} {size / leg_length:.2f} times as long as the legs"
            raise _no_humanoid(skeleton, joint, found, f"{low} to {high} times, as in a person")

    if dot(across, shoulders[:, 0] - shoulders[:, 1]).mean() < 0:
        arms.reverse()
    if sum(_leftness(positions, leg, unit(across)) for leg in legs) < 0:
        legs.reverse()
        arms.reverse()
    pelvis, chest = (skeleton.parents[tops[0]] for tops in (leg_tops, arm_tops))
    necks = [child for child in tree.children[chest] if child not in arm_tops]
    head = tree.chain(necks[0])[-1] if necks else None
    return Limbs((legs[0], legs[1]), (arms[0], arms[1]), pelvis, chest, head, leg_length)


def _leftness(positions: Array, leg: Limb, across: Array) -> float:
    """Positive if `across` points to the left: knees bend backwards, and toes point forwards."""
    thigh = unit(positions[:, leg.middle] - positions[:, leg.upper])
    shin = unit(positions[:, leg.end] - positions[:, leg.middle])
    hinge = np.cross(thigh, shin)
    if leg.tip is not None:
        hinge += np.cross(unit(positions[:, leg.tip] - positions[:, leg.end]), shin)
    return float(dot(hinge, across).mean())


def _no_humanoid(skeleton: Skeleton, joint: int, found: str, expected: str) -> InputError:
    place = f"skeleton, at {skeleton.names[joint]}"
    fix = "this is no humanoid that rlrun can follow: export a whole person, with legs and arms"
    return bad_input(skeleton.path, place, found=found, expected=expected, fix=fix)


class _Tree:
    """A skeleton's bones, as long as they are in the motion."""

    def __init__(self, skeleton: Skeleton, positions: Array) -> None:
        self.skeleton = skeleton
        self.positions = positions
        parents = np.maximum(skeleton.parents, 0)
        low, self.bone, high = np.percentile(
            length(positions - positions[:, parents]), [10, 50, 90], axis=0
        )
        # What moves freely, such as a prop or an animator's handle, hangs on no bone.
        self.bone[high - low > 0.2 * self.bone] = 0
        self.reach = self.bone.copy()  # from the parent to the farthest end beyond each joint
        self.children: list[list[int]] = [[] for _ in parents]
        for joint in range(len(parents) - 1, -1, -1):
            self.children[joint].sort(key=lambda child: (-self.reach[child], child))
            self.reach[joint] += max(self.reach[self.children[joint]], default=0)
            if joint:
                self.children[parents[joint]].append(joint)

    def chain(self, joint: int) -> list[int]:
        """From this joint to its farthest end."""
        joints = [joint]
        while self.children[joints[-1]]:
            joints.append(self.children[joints[-1]][0])
        return joints

    def places(self, top: int) -> list[int]:
        """The chain, with one joint for each place.

        Some rigs split a joint into several at one place. The last of those turns the next bone,
        unless it is only an end, or one of several fingers.
        """
        joints = [top]
        for joint in self.chain(top)[1:]:
            if self.bone[joint] > 0.01 * self.reach[top]:
                joints.append(joint)
            elif self.children[joints[-1]] == [joint] and self.children[joint]:
                joints[-1] = joint
        return joints[:MAX_CHAIN]

    def size(self, pair: tuple[int, int]) -> float:
        return float(self.reach[list(pair)].min())

    def span(self, limb: Limb) -> float:
        return float(np.median(length(np.diff(self.positions[:, list(limb[:3])], axis=1)).sum(1)))

    def pairs(self) -> list[tuple[int, int]]:
        """Sibling branches that could be a left and a right limb, longest first."""
        twins = []
        for children in reversed(self.children):  # those further from the root come first
            branches = [top for top in children[:MAX_BRANCHES] if len(self.places(top)) >= 3]
            alike = {pair: self._difference(pair) for pair in combinations(branches, 2)}
            twins += [pair for pair in sorted(alike, key=alike.__getitem__) if alike[pair] < TWINS]
        longest = max(map(self.size, twins), default=0)
        pairs = []
        taken: set[int] = set()  # limbs, and the trunk that carries them
        for pair in twins:
            if self.size(pair) > SHORTEST * longest and not taken & set(pair):
                pairs.append(pair)
                taken.update(pair, self.skeleton.ancestry(pair[0]))
        return sorted(pairs, key=self.size, reverse=True)

    def _difference(self, pair: tuple[int, int]) -> float:
        """Of the first bones alone, since one hand may hold something."""
        first, second = (self.bone[self.places(top)[1:5]] for top in pair)
        shared = min(len(first), len(second), 3)
        whole = abs(self.reach[pair[0]] - self.reach[pair[1]]) / self.reach[list(pair)].max()
        near = np.abs(first[:shared] - second[:shared]).sum() / max(first[:shared].sum(), 1e-12)
        return float(min(whole + TWINS / 2, near))

    def limb(self, top: int, leg_length: float | None) -> Limb:
        """The two bones of a leg or, given the legs' length, of an arm.

        Each is rigid and straight, though twist joints may divide it.
        """
        joints = self.places(top)
        points = self.positions[:, joints]
        chords = length(points[:, :, None] - points[:, None]) + 1e-9 * self.reach[top]
        along = np.cumsum(length(np.diff(points, axis=1, prepend=points[:, :1])), axis=1)
        bend = np.percentile(np.abs(along[:, :, None] - along[:, None]) / chords, 90, axis=0) - 1
        size = np.median(chords, axis=0)
        fork = self.positions[:, self.skeleton.parents[top], None]
        central = np.median(length(points - fork), axis=0) < 0.02 * self.reach[top]

        def misfit(choice: tuple[int, int, int]) -> float:
            a, b, c = choice
            cost = 5 * (bend[a, b] + bend[b, c]) + 0.12 * (c - a) + central[a]
            if leg_length is None:  # the longest two that are about equal
                uneven = np.log(size[a, b] / size[b, c]) ** 2
                return float(cost + uneven - np.log(size[a, b] + size[b, c]))
            wanted = np.array([UPPER_ARM, FOREARM]) * leg_length
            return float(cost + (np.log([size[a, b], size[b, c]] / wanted) ** 2).sum())

        a, b, c = min(combinations(range(len(joints)), 3), key=misfit)
        return Limb(joints[a], joints[b], joints[c], joints[c + 1] if joints[c + 1 :] else None)
