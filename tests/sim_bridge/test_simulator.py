"""The starter skills under physics, and the backend itself."""

import numpy as np
import pytest
from driving import Simulated, starter, starter_skills
from scipy.spatial.transform import Rotation

from rlrun import InputError, JointCommand
from rlrun.fsm.events import Event
from rlrun.fsm.skills import Skills
from rlrun.robots import rotations
from rlrun.robots.robot import ROBOTS, load_robot
from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.sim_bridge.scene import load_scene
from rlrun.sim_bridge.simulator import Simulator

both_robots = pytest.mark.parametrize("robot", ROBOTS)


@both_robots
def test_commanded_velocities_are_reached(robot):
    bench = Simulated(starter_skills(robot), seed=1).reach("locomotion")
    for command in (
        (1.0, 0, 0),
        (-0.5, 0, 0),
        (0, 0.4, 0),
        (0, 0, -1.0),
        (0.6, -0.2, 0.7),
        (0, 0, 0),
    ):
        np.testing.assert_allclose(bench.reached(command), command, atol=0.12)
    assert bench.standing_free


@both_robots
@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_the_dance_is_tracked_from_any_heading_and_from_a_run(robot, seed):
    bench = Simulated(starter_skills(robot), seed).reach("locomotion")
    bench.run(1.5 + 0.17 * seed, velocity=(1.2, 0, 0.3))
    bench.run(1.1, Event.SKILL_1)
    heading = rotations.heading(bench.state.quat)
    assert bench.machine.state == "dance"
    assert bench.finish_skill() < 0.07
    bench.run(2)
    assert bench.standing_free
    assert (
        np.cos(rotations.heading(bench.state.quat) - heading) > 0.95
    )  # the routine ends as it began


@both_robots
def test_the_dance_can_be_aborted_at_any_moment(robot):
    bench = Simulated(starter_skills(robot)).reach("locomotion")
    for moment in np.arange(0.1, 24, 1.03):
        dance = bench.controller.skills.skills[0].policy
        bench.run(0.02, Event.SKILL_1)
        while bench.machine.skill and dance.index * 0.02 < moment:
            bench.tick()
        bench.run(2, Event.LOCOMOTION)
        assert bench.standing_free, moment
    assert bench.machine.entered.count("dance") == 24


@pytest.mark.parametrize(("robot", "made_for"), [("g1_23", "g1_29"), ("g1_29", "g1_23")])
def test_a_walker_runs_on_the_other_robot(robot, made_for):
    bench = Simulated(Skills(load_robot(robot), starter(made_for, "walk"), [])).reach("locomotion")
    assert bench.reached((0.5, 0, 0))[0] == pytest.approx(0.5, abs=0.12)
    assert bench.standing_free


@pytest.mark.parametrize(
    ("robot", "scene"),
    [
        ("g1_23", "g1_23dof_rev_1_0"),
        ("g1_29", "g1_29dof_rev_1_0"),
        ("g1_23", "scene_23dof"),
        ("g1_29", "scene_29dof"),
    ],
)
def test_the_official_scenes_run_the_starter_skills(robot, scene, shared):
    bench = Simulated(starter_skills(robot), scene=shared / f"models/g1/{scene}.xml").reach(
        "get_up"
    )
    assert bench.simulator.root_pos[2] == pytest.approx(0.757, abs=0.015)
    bench.run(1.1, Event.LOCOMOTION)
    bench.run(0.1, Event.SKILL_1)
    assert bench.finish_skill() < 0.07
    assert bench.standing_free


def test_the_gantry_finds_raised_terrain(tmp_path):
    scene = tmp_path / "stage.xml"
    scene.write_text(
        f'<mujoco><include file="{load_robot("g1_23").model_path}"/>'
        '<worldbody><geom type="box" size="3 3 1.4"/>'
        '<geom size="0.3" pos="0 0 1.5" contype="0" conaffinity="0"/></worldbody></mujoco>'
    )
    bench = Simulated(scene=scene).reach("locomotion")
    assert bench.standing_free
    assert bench.simulator.root_pos[2] == pytest.approx(0.757 + 1.4, abs=0.02)


def test_a_scene_of_the_other_robot_is_refused():
    with pytest.raises(InputError, match="waist_roll_joint"):
        load_scene(load_robot("g1_29"), load_robot("g1_23").model_path)


def test_the_gantry_lifts_a_running_policy_and_sets_it_down_again():
    bench = Simulated().reach("locomotion")
    gantry = bench.simulator.gantry
    gantry.raise_by(2)
    bench.run(2)
    assert min(map(gantry.sole_height, bench.simulator.scene.feet)) > 0.15
    gantry.raise_by(-2)
    bench.run(4)
    assert bench.standing_free


def test_a_fall_is_a_fault_and_the_gantry_recovers_the_robot():
    bench = Simulated().reach("locomotion")
    bench.simulator.push(4, 2)
    bench.run(4)
    assert "tilt" in bench.fault
    assert bench.reach("locomotion").standing_free


def test_motors_apply_the_pd_law_and_late_commands_arrive_late():
    robot = load_robot("g1_23")
    simulator = Simulator(load_scene(robot), disturbances=Disturbances(delay=0.01))
    command = JointCommand(robot.joints)
    command.q[:], command.dq[:], command.tau[:], command.kp[:], command.kd[:] = (
        0.1,
        0.5,
        1.0,
        5.0,
        0.2,
    )
    simulator.write(command)
    for kp, kd, bias in [(0, 8, 0)] * 4 + [(5, 0.2, 5 * 0.1 + 0.2 * 0.5 + 1)]:
        state = simulator.read()
        expected = np.clip(
            bias - kp * state.q - kd * state.dq, -robot.torque_limits, robot.torque_limits
        )
        simulator.advance(1)
        np.testing.assert_allclose(simulator.read().tau, expected, atol=1e-9)


def test_quaternion_arithmetic_agrees_with_scipy():
    a, b = Rotation.random(50, 1), Rotation.random(50, 2)
    qa, qb = a.as_quat(scalar_first=True), b.as_quat(scalar_first=True)
    rng = np.random.default_rng(0)
    vectors, fraction = rng.normal(size=(50, 3)), rng.uniform(-0.5, 1.5, 50)
    blended = a * Rotation.from_rotvec((a.inv() * b).as_rotvec() * fraction[:, None])
    for ours, theirs in (
        (rotations.multiply(qa, qb), a * b),
        (rotations.slerp(qa, qb, fraction), blended),
    ):
        np.testing.assert_allclose(
            rotations.rotate(ours, vectors), theirs.apply(vectors), atol=1e-9
        )
    np.testing.assert_allclose(rotations.heading(qa), a.as_euler("ZYX")[:, 0])
    np.testing.assert_allclose(np.cos(rotations.tilt(qa)), a.as_matrix()[:, 2, 2])


def test_a_scene_without_solid_ground_is_refused():
    scene = load_scene(load_robot("g1_23"))
    floor = scene.model.geom_bodyid == 0
    scene.model.geom_contype[floor] = scene.model.geom_conaffinity[floor] = 0
    with pytest.raises(InputError, match="add a floor"):
        Simulator(scene)
