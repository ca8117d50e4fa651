"""Where a motion puts the robot's links, by forward kinematics in its own model."""

from __future__ import annotations

from functools import cache

import mujoco
import numpy as np

from rlrun.robots.robot import Robot
from rlrun.robots.state import Array


@cache
def _model(robot: Robot) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_path(str(robot.model_path))


def link_poses(robot: Robot, angles: Array) -> tuple[Array, Array]:
    """[frame, link] positions and quaternions in the pelvis frame: pelvis, then a link a joint."""
    model = _model(robot)
    data = mujoco.MjData(model)
    joints = [model.joint(name).id for name in robot.joint_names]
    addresses, links = model.jnt_qposadr[joints], model.jnt_bodyid[[0, *joints]]
    positions, quats = (np.empty((len(angles), len(links), size)) for size in (3, 4))
    data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
    for frame, row in enumerate(angles):
        data.qpos[addresses] = row
        mujoco.mj_kinematics(model, data)
        positions[frame], quats[frame] = data.xpos[links], data.xquat[links]
    return positions, quats
