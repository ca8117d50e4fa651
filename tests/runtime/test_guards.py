import numpy as np
import pytest
from driving import Bench, is_damping, starter, starter_skills, upright

import rlrun
from rlrun.exports.loading import load_spec
from rlrun.fsm.events import Event
from rlrun.fsm.skills import Skills
from rlrun.robots import rotations
from rlrun.robots.robot import load_robot


def at_knee(value, others=0.0):
    values = np.full((23, *np.shape(value)), others, np.asarray(value).dtype)
    values[3] = value
    return values


def healthy(bench, **changes):
    sensors = {"temperature": at_knee([30, 30], 30), "motor_error": at_knee(0)}
    bench.state = upright(bench.robot, **sensors | changes)
    return bench


FAULTS = {
    "silent": {"problem": "silent"},
    "NaN or infinity in the state's left_knee_joint": {"q": at_knee(np.nan)},
    "infinity in the state's left_knee_joint": {"dq": at_knee(np.inf)},
    "state's IMU": {"gyro": np.array([0, np.nan, 0])},
    "quaternion has length 0": {"quat": np.zeros(4)},
    "tilt of 1.10": {"quat": rotations.about(rotations.X, 1.1)},
    "left_knee_joint speed of -40": {"dq": at_knee(-40.0)},
    "left_knee_joint casing temperature of 85": {"temperature": at_knee([85, 30], 30)},
    "left_knee_joint winding temperature of 121": {"temperature": at_knee([30, 121], 30)},
    "left_knee_joint reports motor error 0x200": {"motor_error": at_knee(0x200)},
}


@pytest.mark.parametrize("state", ["get_up", "locomotion", "dance", "get_down"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_damps_within_50_ms_and_is_latched_until_its_cause_is_gone(fault, state):
    bench = healthy(Bench()).reach(state)
    assert is_damping(healthy(bench, **FAULTS[fault]).run(0.05))
    assert fault in bench.controller.fault
    assert is_damping(bench.run(0.1, Event.GET_UP)) and "get_up refused" in bench.said()
    assert is_damping(healthy(bench).run(0.1)) and bench.controller.fault
    assert not is_damping(bench.tick(Event.GET_UP))
    assert bench.controller.fault is None and fault in bench.controller.first_fault


@pytest.mark.parametrize(
    ("fault", "ticks"), [("tilt of 1.10", 2), ("left_knee_joint speed of -40", 7)]
)
def test_a_brief_excursion_is_no_fault(fault, ticks):
    bench = Bench().reach("locomotion")
    for _ in range(3):
        healthy(bench, **FAULTS[fault]).run(ticks * 0.005)
        healthy(bench).tick()
    assert bench.machine.state == "locomotion"


def test_a_limp_robot_may_lie_down_but_does_not_get_up_from_there():
    bench = healthy(Bench(), **FAULTS["tilt of 1.10"])
    bench.run(0.1)
    assert is_damping(bench.tick(Event.GET_UP)) and "get_up refused: tilt" in bench.said()
    assert bench.controller.first_fault is None


def test_an_error_flag_that_was_there_from_the_start_is_not_new():
    bench = healthy(Bench(), motor_error=at_knee(0x4000)).reach("locomotion")
    healthy(bench, motor_error=at_knee(0x4001)).tick()
    assert "0x4001" in bench.controller.fault


@pytest.mark.parametrize("temperature", [[75, 30], [30, 100]])
def test_a_warm_motor_ends_the_skill_and_bars_the_next(temperature):
    bench = Bench().reach("dance")
    healthy(bench, temperature=at_knee(temperature, 30)).run(1.5)
    assert bench.said().count("warning: left_knee_joint") == 1
    bench.run(1.5, Event.SKILL_1)
    assert bench.machine.entered[-2:] == ["dance", "locomotion"] and "dance refused" in bench.said()


def test_a_skill_that_tilts_far_has_its_own_limit_which_lapses_after_it():
    dance = load_spec(load_robot("g1_23").starter("dance"), {"tilt_limit": 1.4})
    bench = Bench(Skills(dance.robot, starter("g1_23", "walk"), [dance])).reach("dance")
    healthy(bench, **FAULTS["tilt of 1.10"]).run(1)
    bench.run(1, Event.LOCOMOTION)
    assert bench.machine.state == "locomotion"
    assert is_damping(bench.run(1))


@pytest.mark.parametrize(
    ("result", "fault"),
    [
        (lambda: [np.nan] * 3, "NaN or infinity in the command"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_broken_policy_step_never_reaches_the_motors(result, fault):
    rlrun.observation_term("fragile")(lambda step: result() if step.index > 60 else step.state.gyro)
    walk = load_spec(load_robot("g1_23").starter("walk"), {"observations.0": "fragile"})
    bench = Bench(Skills(walk.robot, walk, [])).reach("locomotion")
    for _ in range(100):
        bench.controller.warm()
        assert np.isfinite(bench.tick().values).all()
    assert is_damping(bench.tick()) and fault in bench.controller.fault


def test_warming_leaves_no_trace():
    cold, warm = (Bench(starter_skills()).reach("dance") for _ in range(2))
    for _ in range(50):
        warm.controller.warm()
        np.testing.assert_array_equal(cold.tick().values, warm.tick().values)
