"""Which way is up in a file, and which way each part of the body faces in its joint's frame.

Files disagree on both, and the pose with every rotation at zero need not be a human posture. So
the evidence is the bones and the motion. `positions` and `frames` are every joint's, in some rows.
"""

from __future__ import annotations

import numpy as np

from rlrun.errors import bad_input
from rlrun.motions.geometry import frame_from, to_local, unit
from rlrun.motions.human.limbs import Limb, Limbs
from rlrun.motions.human.skeleton import Skeleton
from rlrun.robots.state import Array

AXES = dict(zip(("x", "y", "z", "-x", "-y", "-z"), [*np.eye(3), *-np.eye(3)], strict=True))
CLEAR = 0.15  # by which the best up axis must beat the next


def find_up(skeleton: Skeleton, limbs: Limbs, positions: Array) -> str:
    """The key in AXES. People are mostly upright, on a level floor that is near zero."""
    joints = [joint for limb in (*limbs.legs, *limbs.arms) for joint in limb[:3]]
    body = positions[:, joints] / limbs.leg_length
    ankles = [leg.end for leg in limbs.legs]
    shoulders = [arm.upper for arm in limbs.arms]
    upright = unit(positions[:, shoulders].mean(1) - positions[:, ankles].mean(1)).mean(0)
    usual = AXES[skeleton.usual_up] if skeleton.usual_up else _rest_up(skeleton, limbs)

    def misfit(name: str) -> float:
        axis = AXES[name]
        lowest = (body @ axis).min(1)
        level = np.median(lowest)
        uneven = np.median(np.abs(lowest - level))
        rare = {"y": 0.0, "z": 0.05}.get(name, 0.3)
        cost = -upright @ axis + min(3 * uneven, 1) + 0.5 * min(abs(level), 1) + rare
        return float(cost - 0.6 * (usual @ axis > 0.9))

    best, second = sorted(AXES, key=misfit)[:2]
    if misfit(second) - misfit(best) < CLEAR:
        raise bad_input(
            skeleton.path,
            "up axis",
            found=f"a motion that makes as much sense with {best} up as with {second} up",
            expected="a person who is mostly upright, or on a floor near zero",
            fix=f"add --up={best} or --up={second}",
        )
    return best


def _rest_up(skeleton: Skeleton, limbs: Limbs) -> Array:
    """From the ankles to the shoulders with every rotation at zero, or zero if that is no stand."""

    def rest(joints: list[int]) -> Array:
        return np.mean([skeleton.offsets[skeleton.ancestry(j)].sum(0) for j in joints], axis=0)

    hips = rest([leg.upper for leg in limbs.legs])
    legs = unit(hips - rest([leg.end for leg in limbs.legs]))
    trunk = unit(rest([arm.upper for arm in limbs.arms]) - hips)
    return unit(legs + trunk) if legs @ trunk > 0.9 else np.zeros(3)


def trunk_axes(limbs: Limbs, positions: Array, frames: Array) -> tuple[Array, Array]:
    """The pelvis's and the chest's forward, left and up, as columns in their joints' frames."""
    hips = positions[:, [leg.upper for leg in limbs.legs]]
    shoulders = positions[:, [arm.upper for arm in limbs.arms]]
    trunk = shoulders.mean(1) - hips.mean(1)
    found = []
    for joint, pair in ((limbs.pelvis, hips), (limbs.chest, shoulders)):
        left = _typical(frames[:, joint], pair[:, 0] - pair[:, 1])
        up = _typical(frames[:, joint], trunk)
        # Nearly every rig gives these joints axes along the body's own, which are exact.
        if left @ _nearest_axis(left) > np.cos(0.3):
            left = _nearest_axis(left)
            if up @ _nearest_axis(up) > np.cos(0.6):
                up = _nearest_axis(up)
        found.append(frame_from(np.cross(left, up), up))
    return found[0], found[1]


def foot_axes(
    limbs: Limbs, leg: Limb, positions: Array, frames: Array, speeds: Array, up: Array
) -> Array:
    """Likewise for a foot, which is flat when it stands still under its shin.

    `speeds` are every joint's in each row, in any unit.
    """
    frame = frames[:, leg.end]
    shin = unit(positions[:, leg.middle] - positions[:, leg.end])
    sole = _typical(frame, shin)
    if (
        leg.tip is None
        or abs(_typical(frame, positions[:, leg.tip] - positions[:, leg.end]) @ sole) > 0.97
    ):
        across = positions[:, limbs.legs[0].upper] - positions[:, limbs.legs[1].upper]
        forward = _typical(frame, np.cross(across, shin))
    else:
        forward = _typical(frame, positions[:, leg.tip] - positions[:, leg.end])
    ankles = positions[:, [each.end for each in limbs.legs]] @ up
    low = positions[:, leg.end] @ up < ankles.min(1) + 0.03 * limbs.leg_length
    vertical = to_local(frame, up)
    standing = low & (vertical @ sole > np.cos(0.7)) & (shin @ up > np.cos(0.7))
    if standing.any():
        standing &= speeds[:, leg.end] <= np.median(speeds[standing, leg.end])
        # A raised heel is common and raised toes are not, so the half with the lower heel counts.
        pitch = vertical @ frame_from(forward, sole)[:, 0]
        standing &= pitch >= np.median(pitch[standing])
        sole = np.median(vertical[standing], axis=0)
    return frame_from(forward, sole)


def hand_axes(arm: Limb, positions: Array, frames: Array, facing: Array) -> Array:
    """Likewise for a hand: forward is along the fingers, and up is the thumb's side.

    With the wrist at zero, the thumb is on the side to which the elbow bends. `facing` is the
    chest's forward in each row, which stands in for that if the elbow never bends.
    """
    upper = unit(positions[:, arm.middle] - positions[:, arm.upper])
    forearm = unit(positions[:, arm.end] - positions[:, arm.middle])
    hinge = to_local(frames[:, arm.upper], np.cross(upper, forearm + 0.2 * facing)).mean(0)
    fingers = _typical(frames[:, arm.middle], forearm)
    if arm.tip is not None:
        bone = _typical(frames[:, arm.end], positions[:, arm.tip] - positions[:, arm.end])
        fingers = fingers if bone @ fingers > np.cos(0.7) else bone
    return frame_from(fingers, np.cross(hinge, fingers))


def _typical(frames: Array, vectors: Array) -> Array:
    """The usual direction of the world's vectors in a joint's frame."""
    return unit(np.median(to_local(frames, unit(vectors)), axis=0))


def _nearest_axis(direction: Array) -> Array:
    return max(AXES.values(), key=lambda axis: float(axis @ direction))
