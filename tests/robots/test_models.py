import mujoco
import numpy as np
import pytest

from rlrun.robots import g1
from rlrun.robots.robot import ROBOTS, load_robot


@pytest.fixture(scope="module", params=ROBOTS)
def robot(request):
    return load_robot(request.param)


@pytest.fixture(scope="module")
def model(robot):
    return mujoco.MjModel.from_xml_path(str(robot.model_path))


@pytest.fixture(scope="module")
def official(robot, shared):
    return mujoco.MjModel.from_xml_path(str(shared / f"models/g1/{robot.name}dof_rev_1_0.xml"))


def posed(model, joints, root=(0, 0, 2, 1, 0, 0, 0)):
    data = mujoco.MjData(model)
    data.qpos = [*root, *joints]
    mujoco.mj_fwdPosition(model, data)
    return data


def contacts(model, data, deeper_than=0.0):
    pairs = data.contact.geom[data.contact.dist < -deeper_than]
    return {frozenset(model.geom(geom).name for geom in pair) for pair in pairs}


def mass_matrix_without_rotors(model, data):
    matrix = np.zeros((model.nv, model.nv))
    for row, unit in zip(matrix, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    return matrix - np.diag(model.dof_armature)


def test_joints_and_limits_are_those_of_base_yaml(robot, model):
    assert tuple(model.joint(i).name for i in range(1, model.njnt)) == robot.joint_names
    assert np.array_equal(model.jnt_range[1:].T, [robot.lower_limits, robot.upper_limits])
    assert np.array_equal(model.jnt_actfrcrange[1:], np.outer(robot.torque_limits, [-1, 1]))
    assert model.jnt_limited[1:].all()


def test_kinematics_and_mass_matrix_match_the_official_model(robot, model, official):
    assert all(model.body(i).name == official.body(i).name for i in range(official.nbody))
    random = np.random.default_rng(0)
    for _ in range(10):
        pose = random.uniform(robot.lower_limits, robot.upper_limits), random.normal(size=7)
        ours, theirs = posed(model, *pose), posed(official, *pose)
        for field in ("xpos", "xmat", "xipos"):
            np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), atol=1e-9)
        expected = mass_matrix_without_rotors(official, theirs)
        np.testing.assert_allclose(mass_matrix_without_rotors(model, ours), expected, atol=1e-9)


def test_it_stands_on_the_official_eight_points(robot, model, official):
    root = (0, 0, 0.7555, 1, 0, 0, 0)
    ours, theirs = (posed(m, robot.default_dof_pos, root).contact for m in (model, official))
    assert len(ours) == 8
    np.testing.assert_allclose(np.sort(ours.pos, axis=0), np.sort(theirs.pos, axis=0), atol=1e-9)


def test_the_figures_in_the_code_are_the_models(robot, model):
    data = posed(model, np.zeros(robot.joints))
    assert pytest.approx(model.body_mass.sum(), rel=0.05) == g1.MASS
    for name in g1.FEET:
        points = np.flatnonzero(
            (model.geom_bodyid == model.joint(name).bodyid)
            & (model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE)
        )
        x, y, z = model.geom_pos[points].T
        sole = x.mean(), np.ptp(x) / 2, y.max(), np.abs(y).mean(), *(model.geom_size[points, 0] - z)
        half = g1.SOLE_HALF_LENGTH, g1.SOLE_HALF_WIDTH, g1.SOLE_HALF_TREAD
        assert sole == pytest.approx((g1.SOLE_CENTRE, *half, *[g1.SOLE_DEPTH] * 4))
        ankle_to_torso = data.body(g1.TORSO).xpos[2] - data.joint(name).xanchor[2]
        assert ankle_to_torso + g1.SOLE_DEPTH == pytest.approx(g1.STRAIGHT_LEGS, abs=0.01)


def test_the_usual_poses_touch_nothing(robot, model):
    for joints in (robot.default_dof_pos, np.zeros(robot.joints)):
        assert not contacts(model, posed(model, joints))


@pytest.mark.parametrize(
    ("angles", "pair"),
    [
        ({"left_shoulder_roll": -0.1, "left_elbow": 1.3}, {"left_hand", "left_hip"}),
        ({"left_hip_roll": -0.16, "right_hip_roll": 0.16}, {"left_foot", "right_foot"}),
        ({"left_shoulder_roll": -0.4}, {"left_upper_arm", "torso_left"}),
    ],
)
def test_limbs_collide(robot, model, angles, pair):
    joints = [angles.get(name.removesuffix("_joint"), 0) for name in robot.joint_names]
    assert pair in contacts(model, posed(model, joints))


def test_no_recorded_pose_collides_unless_the_official_meshes_do(robot, model, official, shared):
    traces = sorted(shared.glob("exports/*/*/golden.npz"))
    assert traces
    for trace in traces:
        for joints in np.load(trace)["q"][::4, robot.sdk_slots]:
            touching = contacts(model, posed(model, joints), deeper_than=0.005)
            # The official 29-joint model's hands pass through everything.
            if any(pair.isdisjoint({"left_hand", "right_hand"}) for pair in touching):
                assert posed(official, joints).ncon, (trace, touching)


@pytest.mark.parametrize("quat", [(1, 0, 1, 0), (1, 0, -1, 0), (1, 1, 0, 0), (0, 1, 0, 0)])
def test_a_fallen_robot_rests_on_the_floor(robot, model, quat):
    data = posed(model, robot.default_dof_pos, (0, 0, 0.7, *quat))
    mujoco.mj_step(model, data, 800)
    assert data.xipos[1:, 2].min() > 0
    assert data.qpos[2] < 0.4
