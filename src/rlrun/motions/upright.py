"""Whether a clip's quaternions are xyzw or wxyz, by the evidence of the body itself.

Read the wrong way, the robot leans or lies where it should stand, its soles leave the floor's
plane, and it travels in a direction that its steps do not take it.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from rlrun.errors import bad_input
from rlrun.files import File
from rlrun.motions.checks import QuaternionOrder
from rlrun.motions.clip import Clip
from rlrun.motions.geometry import length
from rlrun.motions.order import column_orders, joint_order
from rlrun.motions.readers import read_clip
from rlrun.motions.series import spread
from rlrun.robots.robot import pick, standard_robot
from rlrun.robots.rotations import tilt
from rlrun.robots.state import Array

SAMPLE = 200  # frames
PLAINLY_UPRIGHT = 0.35  # a mean tilt, rad


def read_upright(
    source: Path | File, quaternion: QuaternionOrder | None = None
) -> tuple[Clip, QuaternionOrder | None]:
    """As `read_clip`, but the body overrules a format's convention. Then its order is returned."""
    clip = read_clip(source, quaternion)
    path = source.path if isinstance(source, File) else source
    other = unconventional_order(clip, path, "--quaternion ")
    return (_reordered(clip, other) if other else clip), other


def unconventional_order(clip: Clip, path: Path, option: str) -> QuaternionOrder | None:
    """The order that the body shows, if it is not the one by which `clip` was read.

    Raises InputError, naming `option`, where the convention is in doubt and the body does not tell.
    """
    if not clip.assumed_order:  # a header or the user named it, or a network's trainer read it so
        return None
    other: QuaternionOrder = "xyzw" if clip.assumed_order == "wxyz" else "wxyz"
    turned = _reordered(clip, other)
    lean, other_lean = (float(tilt(each.root_quat).mean()) for each in (clip, turned))
    if lean < PLAINLY_UPRIGHT < other_lean - lean:
        return None
    misfit, other_misfit = _misfit(clip), _misfit(turned)
    if other_misfit > 1.5 or misfit < 1.3 * other_misfit + 0.07:
        return None
    if misfit > 2 * other_misfit + 0.1 and other_lean < lean + 0.1:
        return other
    raise bad_input(
        path,
        "quaternion",
        found=f"a body that suits the floor better as {other}, against the format's convention",
        expected="a motion that shows whether its quaternions are xyzw or wxyz",
        fix=f"add {option}xyzw or {option}wxyz; `rlrun motion play` shows each",
    )


def _reordered(clip: Clip, order: QuaternionOrder) -> Clip:
    return replace(clip, root_quat=np.roll(clip.root_quat, 1 if order == "xyzw" else -1, axis=1))


def _misfit(clip: Clip) -> float:
    """How badly the body suits a level floor. A sound clip scores under 0.5."""
    from rlrun.motions.solver.body import body_of

    names = joint_order(clip) or column_orders(clip.joint_pos.shape[1])["sdk"]
    body = body_of(standard_robot(names))
    rows = spread(len(clip.joint_pos) - 1, SAMPLE)

    def balls(at: Array) -> Array:
        angles = pick(clip.joint_pos[at], names, body.robot.joint_names)
        return body.balls(body.pose(np.hstack([clip.root_pos[at], clip.root_quat[at], angles])))

    now, then = balls(rows), balls(rows + 1)
    heights = now[..., 2]
    level = np.median(heights.min(1))  # sound clips hover or sink by a few centimetres
    off_floor = np.abs(heights.min(1) - level).mean() + np.clip(abs(level) - 0.1, 0, 0.5)
    # Whether it stands or lies, at least four of its points are about as low as the lowest.
    unsteady = np.mean(np.sort(heights, axis=1)[:, 3] - heights.min(1))
    # What is lowest stays where it is, while the pelvis travels.
    slide = length((then - now)[np.arange(len(rows)), heights.argmin(1), :2]).mean()
    travel = length(clip.root_pos[rows + 1] - clip.root_pos[rows]).mean()
    return float(3 * off_floor + 10 * unsteady + 0.3 * min(slide / (travel + 0.002), 3))
