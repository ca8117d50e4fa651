import mujoco
import numpy as np
import pytest

from rlrun.robots.g1 import IMU_POSITION, TORSO_POSITION
from rlrun.robots.legs import Legs, thrust
from rlrun.robots.robot import ROBOTS, load_robot

SIDES = [(0, "left"), (1, "right")]


@pytest.fixture(params=ROBOTS)
def robot(request):
    return load_robot(request.param)


@pytest.fixture
def model(robot):
    return mujoco.MjModel.from_xml_path(str(robot.model_path))


def jacobian(model, data, point, body):
    result = np.zeros((3, model.nv))
    mujoco.mj_jac(model, data, result, None, point, data.body(body).id)
    return result


@pytest.mark.parametrize(("side", "name"), SIDES)
def test_the_foothold_is_mujocos_lowest_corner(robot, model, side, name):
    data, random, checked = mujoco.MjData(model), np.random.default_rng(0), 0
    for _ in range(30):
        data.qpos[3:], data.qvel[:] = random.normal(size=model.nq - 3), random.normal(size=model.nv)
        mujoco.mj_fwdPosition(model, data)
        pelvis, foot = data.body("pelvis"), data.body(f"{name}_ankle_roll_link")
        rotation, foot_rotation = pelvis.xmat.reshape(3, 3), foot.xmat.reshape(3, 3)
        if abs(foot_rotation[2, :2]).min() < 0.05:
            continue  # an edge is level, so no corner is the lowest
        corners = [(x, y, -0.035) for x in (-0.05, 0.12) for y in (-0.0275, 0.0275)]
        point = min(foot.xpos + corners @ foot_rotation.T, key=lambda corner: corner[2])
        imu = pelvis.xpos + rotation @ IMU_POSITION
        relative = jacobian(model, data, point, foot.name) - jacobian(model, data, imu, "pelvis")

        depth, velocity = Legs(robot).footholds(
            data.qpos[7:], data.qvel[6:], data.qvel[3:6], rotation[2]
        )[side]
        assert depth == pytest.approx(imu[2] - point[2], abs=1e-5)
        np.testing.assert_allclose(rotation @ velocity, relative @ data.qvel, atol=1e-4)
        checked += 1
    assert checked > 20


@pytest.mark.parametrize(("side", "name"), SIDES)
@pytest.mark.parametrize(("knee", "expected"), [(0.0, 123), (0.7, 300), (1.5, 300)])
def test_thrust_is_the_load_or_on_a_straight_knee_the_prior(model, side, name, knee, expected):
    data = mujoco.MjData(model)
    for joint, angle in (("hip_pitch", -knee / 2), ("knee", knee), ("ankle_pitch", -knee / 2)):
        data.joint(f"{name}_{joint}_joint").qpos = angle
    mujoco.mj_fwdPosition(model, data)
    foot = data.body(f"{name}_ankle_roll_link")
    for ahead in (-0.04, 0.1):
        point = np.add(foot.xpos, [ahead, 0, -0.035])
        tau = -jacobian(model, data, point, foot.name).T @ [30, 0, 300]
        assert thrust(side, data.qpos[7:], tau[6:], 123) == pytest.approx(expected, rel=0.1)


def test_the_torso_is_where_the_model_has_it(model):
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    assert data.body("torso_link").xpos - data.body("pelvis").xpos == pytest.approx(TORSO_POSITION)
