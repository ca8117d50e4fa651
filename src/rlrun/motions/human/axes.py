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
CLEAR = 0.25  # by which the best up axis must beat the next
LYING = 0.6  # a person who is all between zero and this height lies on the floor, in legs


def find_up(skeleton: Skeleton, limbs: Limbs, positions: Array) -> str:
    """The key in AXES. People mostly stand or lie on a level floor that is near zero."""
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
        rare = {"y": 0.0, "z": 0.05}.get(name, 0.5)
        cost = -upright @ axis + min(3 * uneven, 1) + 0.5 * min(abs(level), 1) + rare
        lying = level > 0 and np.median((body @ axis).max(1)) < LYING
        return float(cost - 0.6 * (lying or usual @ axis > 0.9))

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


def check_rotations(skeleton: Skeleton, limbs: Limbs, positions: Array, frames: Array) -> None:
    """Refuse a file that moves its bones by positions alone: it does not say how they twist."""
    for limb in (*limbs.legs, *limbs.arms):
        bone = unit(positions[:, limb.end] - positions[:, limb.middle])
        frame = frames[:, limb.middle]
        if np.percentile(to_local(frame, bone) @ _typical(frame, bone), 5) < np.cos(0.3):
            raise bad_input(
                skeleton.path,
                f"skeleton, at {skeleton.names[limb.middle]}",
                found="a bone that does not turn with its joint",
                expected="a motion that is made of the joints' rotations",
                fix="export it with rotations, and with positions for the root only",
            )


def trunk_axes(limbs: Limbs, positions: Array, frames: Array) -> tuple[Array, Array]:
    """The pelvis's and the chest's forward, left and up, as columns in their joints' frames."""
    hips = positions[:, [leg.upper for leg in limbs.legs]]
    shoulders = positions[:, [arm.upper for arm in limbs.arms]]
    trunk = shoulders.mean(1) - hips.mean(1)
    joints = (limbs.pelvis, limbs.chest)
    lefts = [
        _typical(frames[:, joint], pair[:, 0] - pair[:, 1])
        for joint, pair in zip(joints, (hips, shoulders), strict=True)
    ]
    ups = [_typical(frames[:, joint], trunk) for joint in joints]
    # Nearly every rig gives these joints axes along the body's own, and those are exact.
    if _off_axis(lefts[0]) < 0.2 and _off_axis(lefts[1]) < 0.3:
        lefts = [_nearest_axis(left) for left in lefts]
        ups = [_nearest_axis(up) if _off_axis(up) < 0.6 else up for up in ups]
    pelvis, chest = frame_from(np.cross(lefts, ups), np.array(ups))
    return pelvis, chest


def foot_axes(
    limbs: Limbs, leg: Limb, positions: Array, frames: Array, speeds: Array, up: Array
) -> Array:
    """Likewise for a foot, which is flat when it stands still under its shin.

    `speeds` are every joint's in each row, in any unit.
    """
    frame = frames[:, leg.end]
    shin = unit(positions[:, leg.middle] - positions[:, leg.end])
    sole = _typical(frame, shin)
    forward = _typical(frame, positions[:, leg.tip or leg.end] - positions[:, leg.end])
    if leg.tip is None or abs(forward @ sole) > 0.97:  # no toes: on the whole, it points ahead
        across = positions[:, limbs.legs[0].upper] - positions[:, limbs.legs[1].upper]
        forward = _typical(frame, np.cross(across, shin))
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
    hinges = np.cross(upper, forearm + 0.2 * facing)
    hinge = unit(to_local(frames[:, arm.upper], hinges).mean(0))
    # No wrist stays twisted this far. If it seems to, the hand has other axes than the arm.
    usual = unit(to_local(frames[:, arm.end], hinges).mean(0))
    hinge = hinge if hinge @ usual > np.cos(1.3) else usual
    fingers = _typical(frames[:, arm.middle], forearm)
    if arm.tip is not None:
        bone = _typical(frames[:, arm.end], positions[:, arm.tip] - positions[:, arm.end])
        fingers = fingers if bone @ fingers > np.cos(0.7) else bone
    return frame_from(fingers, np.cross(hinge, fingers))


def _typical(frames: Array, vectors: Array) -> Array:
    """The usual direction of the world's vectors in a joint's frame."""
    return unit(np.median(to_local(frames, unit(vectors)), axis=0))


def _off_axis(direction: Array) -> float:
    return float(np.arccos(np.abs(direction).max().clip(max=1)))


def _nearest_axis(direction: Array) -> Array:
    return max(AXES.values(), key=lambda axis: float(axis @ direction))
