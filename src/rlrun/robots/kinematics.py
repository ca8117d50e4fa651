"""Where a motion puts the robot's links, by forward kinematics in its own model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import mujoco
import numpy as np

from rlrun.robots.robot import Robot
from rlrun.robots.state import Array


@cache
def model_of(robot: Robot) -> mujoco.MjModel:
    """The robot's own MJCF, compiled. Callers share it: do not change it."""
    return mujoco.MjModel.from_xml_path(str(robot.model_path))


def _posed(robot: Robot, qpos: Array) -> Iterator[mujoco.MjData]:
    model = model_of(robot)
    data = mujoco.MjData(model)
    for row in qpos:
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        yield data


def link_poses(robot: Robot, qpos: Array) -> tuple[Array, Array]:
    """World positions and quaternions, [frame, link]: the pelvis, then each joint's link."""
    links = model_of(robot).jnt_bodyid
    positions, quats = (np.empty((len(qpos), len(links), size)) for size in (3, 4))
    for frame, data in enumerate(_posed(robot, qpos)):
        positions[frame] = data.xpos[links]
        quats[frame] = data.xquat[links]
    return positions, quats


def link_heights(robot: Robot, qpos: Array) -> dict[str, Array]:
    """Each solid link's lowest point above the floor in each frame, m."""
    model = model_of(robot)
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
