"""A tracker follows the motion that it was trained on better than that motion's reflections."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlrun.exports.motion import PlayedMotion
from rlrun.robots import rotations
from rlrun.robots.robot import mirror, reflection_signs
from rlrun.robots.state import Array
from rlrun.validation.alternatives import quick_figures
from rlrun.validation.findings import Finding
from rlrun.validation.trials import PolicyUnderTest, Trial

WAYS = ("as it is", "backwards", "mirrored")
PLAYED_S = 5.0
# The error as it is over that of a reflection. For each sound tracker tried, it is under 1.05.
WARNING = 1.1
CLEAR = 1.25
_NOISE = 0.004  # rad


def error_when_played(policy: PolicyUnderTest, way: str) -> float:
    """The joint error over the motion's first seconds, in rad. Infinite after a fall."""
    spec = policy.spec
    motion = spec.motion
    assert motion
    count = min(len(motion), round(PLAYED_S / spec.period))
    if way == "backwards":
        motion = _backwards(motion, count)
    elif way == "mirrored":
        motion = _mirrored(motion, spec.joints)
    policy = replace(policy, spec=replace(spec, motion=motion, duration=count * spec.period))
    return quick_figures(policy, Trial(1), motion.angles(policy.robot.joint_names, 0)).error


def reflection_finding(errors: Sequence[float]) -> tuple[Finding, bool] | None:
    """From the error in each of WAYS. Also says whether the evidence is clear."""
    own = errors[0]
    best, way = min(zip(errors[1:], WAYS[1:], strict=True))
    if not own > WARNING * best + _NOISE:
        return None
    played = "while as it is the robot falls" if own == np.inf else f"not {own:.3f}"
    text = f"the policy follows the motion better {way}: by {best:.3f} rad RMS, {played}"
    return Finding("clip_direction", text), CLEAR * best + _NOISE < own < np.inf


def _backwards(motion: PlayedMotion, count: int) -> PlayedMotion:
    rows = np.arange(count)[::-1]
    signs = np.repeat([1, -1], motion.command.shape[1] // 2).astype(np.float32)
    return replace(
        motion,
        root_pos=motion.root_pos[rows],
        root_quat=motion.root_quat[rows],
        joint_pos=motion.joint_pos[rows],
        command=motion.command[rows] * signs,
        anchor_quat=motion.anchor_quat[rows],
        anchor_travel=motion.anchor_travel[rows] - motion.anchor_travel[rows[0]],
        heading=float(rotations.heading(motion.anchor_quat[rows[0]])),
    )


def _mirrored(motion: PlayedMotion, joints: tuple[str, ...]) -> PlayedMotion:
    """Left for right. `joints` are the policy's."""

    def swap(values: Array, names: tuple[str, ...]) -> Array:
        return values[:, mirror(names)[0]] * reflection_signs(names)

    command = [swap(half, joints) for half in np.hsplit(motion.command, 2)]
    return replace(
        motion,
        root_pos=motion.root_pos * [1, -1, 1],
        root_quat=motion.root_quat * [1, -1, 1, -1],
        joint_pos=swap(motion.joint_pos, motion.columns),
        command=np.hstack(command, dtype=np.float32),
        anchor_quat=motion.anchor_quat * [1, -1, 1, -1],
        anchor_travel=motion.anchor_travel * [1, -1, 1],
        heading=-motion.heading,
    )
