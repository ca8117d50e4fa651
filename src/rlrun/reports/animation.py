"""Poses as the ends of the model's capsules, for templates/animation.js to draw without OpenGL."""

from __future__ import annotations

import base64
import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

FRAME_S = 0.04
MAX_FRAMES = 4000  # a longer run is thinned


def animation_data(
    robot: Robot, qpos: Array, dt: float, ghost: Array | None, captions: Sequence[str], start: float
) -> dict[str, Any]:
    """What the script draws: `Page.animation`'s poses, thinned and turned into capsules."""
    model = mujoco.MjModel.from_xml_path(str(robot.model_path))
    solids = np.flatnonzero(model.geom_contype * model.geom_bodyid * (model.geom_size[:, 0] > 0.01))
    stride = max(round(FRAME_S / dt), math.ceil(len(qpos) / MAX_FRAMES), 1)
    centre = np.nan_to_num(qpos[::stride, :3] * [1, 1, 0]).clip(-1e6, 1e6)
    return {
        "dt": dt * stride,
        "start": start,
        "centre": centre[:, :2].round(3).tolist(),
        "radii": model.geom_size[solids, 0].tolist(),
        "left": [model.geom(solid).name.startswith("left") for solid in solids],
        "bodies": [
            _ends(model, solids, poses[::stride], centre)
            for poses in (qpos, ghost)
            if poses is not None
        ],
        "captions": list(captions[::stride]),
    }


def _ends(model: mujoco.MjModel, solids: Array, poses: Array, centre: Array) -> str:
    """[frame, capsule, end, xyz] from `centre` in mm, as base64 of int16; absent poses are 0."""
    data, ends = mujoco.MjData(model), np.zeros((len(poses), len(solids), 2, 3))
    is_capsule = model.geom_type[solids] == mujoco.mjtGeom.mjGEOM_CAPSULE
    reach = (model.geom_size[solids, 1] * is_capsule)[:, None, None] * [[-1], [1]]
    for frame in np.flatnonzero(np.isfinite(poses).all(1)):
        data.qpos = poses[frame]
        mujoco.mj_kinematics(model, data)
        middle, axis = data.geom_xpos[solids] - centre[frame], data.geom_xmat[solids, 2::3]
        ends[frame] = middle[:, None] + reach * axis[:, None]
    millimetres = (np.nan_to_num(ends).clip(-32, 32) * 1000).astype("<i2")
    return base64.b64encode(millimetres.tobytes()).decode()
