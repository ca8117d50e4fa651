"""Where a motion puts the robot's links, by forward kinematics in its own model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import mujoco
import numpy as np

from rlrun.policy.clip import Clip
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array


@cache
def _model(robot: Robot) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_path(str(robot.model_path))


def _posed(robot: Robot, qpos: Array) -> Iterator[mujoco.MjData]:
    model = _model(robot)
    data = mujoco.MjData(model)
    for row in qpos:
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        yield data


def qpos_of(clip: Clip) -> Array:
    """A row per frame for the robot's own model, of a clip that is in SDK order."""
    return np.hstack([clip.root_pos, clip.root_quat, clip.joint_pos])


def link_poses(robot: Robot, qpos: Array) -> tuple[Array, Array]:
    """World positions and quaternions, [frame, link]: the pelvis, then each joint's link."""
    links = _model(robot).jnt_bodyid
    positions, quats = (np.empty((len(qpos), len(links), size)) for size in (3, 4))
    for frame, data in enumerate(_posed(robot, qpos)):
        positions[frame], quats[frame] = data.xpos[links], data.xquat[links]
    return positions, quats


def link_heights(robot: Robot, qpos: Array) -> dict[str, Array]:
    """Each solid link's lowest point above the floor in each frame, m."""
    model = _model(robot)
    solids = np.flatnonzero(model.geom_contype * model.geom_bodyid)  # all spheres or capsules
    radius, half_length = model.geom_size[solids, :2].T
    half_length = half_length * (model.geom_type[solids] == mujoco.mjtGeom.mjGEOM_CAPSULE)
    heights = np.empty((len(qpos), len(solids)))
    for frame, data in enumerate(_posed(robot, qpos)):
        reach = radius + half_length * np.abs(data.geom_xmat[solids, 8])
        heights[frame] = data.geom_xpos[solids, 2] - reach
    bodies = model.geom_bodyid[solids]
    return {model.body(body).name: heights[:, bodies == body].min(1) for body in np.unique(bodies)}


def standing_root(robot: Robot, root_quat: Array, joint_pos: Array) -> Array:
    """Pelvis positions that put the lowest link on the floor, for poses that come without any."""
    root = np.zeros((len(root_quat), 3))
    heights = link_heights(robot, np.hstack([root, root_quat, joint_pos]))
    root[:, 2] = -np.min(list(heights.values()), axis=0)
    return root
