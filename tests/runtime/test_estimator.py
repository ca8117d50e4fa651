import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from public_exports import locate

from rlrun.exports.loading import load_spec
from rlrun.robots.robot import load_robot
from rlrun.robots.state import JointCommand
from rlrun.runtime.estimator import Estimator
from rlrun.sim_bridge.scene import load_scene
from rlrun.sim_bridge.simulator import Simulator

benchmark = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/estimator.py"))
ROBOT = load_robot("g1_29")


@pytest.fixture(scope="module")
def scene():
    return load_scene(ROBOT)


class Statue:
    """The robot with stiff joints, which stands without a policy, and its estimator."""

    def __init__(self, scene, clearance=0.0, pose=ROBOT.default_dof_pos, friction=None):
        self.simulator = Simulator(scene, 1, replace(benchmark.SENSORS, friction=friction))
        self.simulator.reset(pose, clearance=clearance)
        self.estimator, command = Estimator(ROBOT), JointCommand(ROBOT.joints)
        command.q[:], command.kp[:], command.kd[:] = pose, 1000, 20
        self.simulator.write(command)

    def release(self):
        self.simulator.gantry.clearance = None
        self.simulator.gantry.carrying = self.simulator.data.eq_active[:] = False

    def wait(self, seconds):
        """Returns the velocity's error at the end."""
        for _ in range(round(seconds / ROBOT.dt)):
            self.simulator.advance()
            self.estimator.update(self.simulator.read())
        return np.linalg.norm(self.estimator.lin_vel - self.simulator.lin_vel)


@pytest.mark.parametrize(("robot", "friction"), [("g1_23", 0.4), ("g1_29", 1.25)])
def test_walking(robot, friction):
    spec = load_spec(load_robot(robot).starter("walk"))
    run = benchmark.play(spec, load_scene(spec.robot), friction, seed=1)
    assert run.completed and not run.doubts
    assert benchmark.rms(run.velocity_error) < 0.05
    assert run.distance > 6 and run.drift < 0.03 * run.distance


def test_it_doubts_while_hanging_and_recovers_from_the_drop(scene):
    statue = Statue(scene, clearance=0.15)
    assert statue.wait(5) < 0.15
    assert "no weight" in statue.estimator.doubt
    statue.release()
    statue.wait(0.15)
    assert statue.estimator.lin_vel[2] < -1
    assert statue.wait(0.3) < 0.12
    assert statue.estimator.doubt is None
    statue.wait(1)
    assert statue.estimator.torso_pos[2] == pytest.approx(statue.simulator.torso_pos[2], abs=0.02)


def test_straight_knees_count_as_standing(scene):
    statue = Statue(scene, pose=np.where(np.arange(29) < 12, 0.0, ROBOT.default_dof_pos))
    statue.release()
    assert statue.wait(2) < 0.05
    assert statue.estimator.doubt is None


def test_it_doubts_a_long_slide(scene):
    statue = Statue(scene, friction=0.02)
    statue.release()
    statue.wait(2)
    assert statue.estimator.doubt is None
    statue.simulator.data.xfrc_applied[:, 0] = 3 * scene.model.body_mass
    statue.wait(1.2)
    assert np.linalg.norm(statue.simulator.root_vel) > 1
    assert "slipping" in statue.estimator.doubt


def test_reset_forgets_everything(scene):
    statue = Statue(scene)
    statue.release()
    statue.wait(0.5)
    used, fresh = statue.estimator, Estimator(ROBOT)
    used.reset()
    for _ in range(50):
        statue.simulator.advance()
        state = statue.simulator.read()
        used.update(state)
        fresh.update(state)
        assert [*used.lin_vel, *used.torso_pos] == [*fresh.lin_vel, *fresh.torso_pos]


@pytest.mark.parametrize("flaw", [{"accel": None}, {"tau": np.full(29, np.nan)}])
def test_a_bad_reading_is_doubted_and_does_no_lasting_harm(scene, flaw):
    statue = Statue(scene)
    statue.release()
    statue.wait(0.5)
    statue.estimator.update(replace(statue.simulator.read(), **flaw))
    assert statue.estimator.doubt
    assert statue.wait(0.5) < 0.05
    assert statue.estimator.doubt is None


@pytest.mark.parametrize("name", ["beyondmimic/violin", "mujoco_playground/joystick"])
def test_policies_track_on_the_estimate_as_on_the_truth(shared, tmp_path, name):
    spec = load_spec(*locate(shared, name, tmp_path))
    official = load_scene(ROBOT, shared / "models/g1/g1_29dof_rev_1_0.xml")
    run, ideal = (benchmark.play(spec, official, 0.8, 2, truth) for truth in (False, True))
    assert run.completed and ideal.completed and not run.doubts
    assert benchmark.rms(run.velocity_error) < 0.05
    assert benchmark.rms(run.tracking_error) < 1.15 * benchmark.rms(ideal.tracking_error)


@pytest.mark.parametrize("name", ["mjlab/spinkick", "asap/CR7_level1"])
def test_jumps_raise_no_doubt(shared, tmp_path, scene, name):
    run = benchmark.play(load_spec(*locate(shared, name, tmp_path)), scene, 1.25, 3)
    assert run.completed and run.recoveries and not run.doubts
