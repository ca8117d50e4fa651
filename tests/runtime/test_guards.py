import re

import made_exports as made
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
    "left_knee_joint casing temperature of 86": {"temperature": at_knee([86, 30], 30)},
    "left_knee_joint winding temperature of 121": {"temperature": at_knee([30, 121], 30)},
    "left_knee_joint reports motor error 0x200 (winding overheated)": {
        "motor_error": at_knee(0x200)
    },
}


@pytest.mark.parametrize("state", ["get_up", "locomotion", "dance", "get_down"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_damps_within_55_ms_and_is_latched_until_its_cause_is_gone(fault, state):
    bench = healthy(Bench()).reach(state)
    assert is_damping(healthy(bench, **FAULTS[fault]).run(0.055))
    assert fault in bench.fault
    for event, name in ((Event.GET_UP, "get_up"), (Event.SKILL_1, "dance")):
        assert is_damping(bench.run(0.1, event))
        assert re.search(f"{name} refused: .*; .*, then get up", bench.said())
    assert is_damping(healthy(bench).run(0.1)) and bench.controller.fault
    assert not is_damping(bench.tick(Event.GET_UP))
    assert bench.controller.fault is None and fault in bench.controller.first_fault.text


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


WALKING = (0.5, 0.0, 0.0)
LEG, WAIST, ARM = 1, 12, 17


def flagged(bench, joint, flags):
    return healthy(bench, motor_error=np.where(np.arange(23) == joint, flags, 0))


@pytest.mark.parametrize("joint", [LEG, WAIST, ARM])
@pytest.mark.parametrize(("flags", "seconds"), [(0x1, 0.05), (0x80000000, 0.05), (0x2000A, 0.5)])
def test_a_flag_that_does_not_last_only_warns_and_only_once(joint, flags, seconds):
    bench = healthy(Bench()).reach("dance")
    for _ in range(3):
        flagged(bench, joint, flags).run(seconds)
        healthy(bench).tick()
    said = bench.said()
    assert bench.machine.state == "dance" and said.count("\n") == 0 and f"{flags:#x}" in said


@pytest.mark.parametrize(
    ("joint", "flags", "seconds", "name"),
    [
        (ARM, 0x1000, 0.055, "output encoder error"),
        (ARM, 0x100000, 0.055, "not in Unitree's table"),
        (LEG, 0x2, 0.505, "transient overvoltage"),
        (WAIST, 0x8, 0.505, "transient undervoltage"),
        (ARM, 0x20000, 0.505, "calibration mode warning"),
    ],
)
def test_a_lasting_flag_that_the_robot_can_stand_with_makes_it_stand(joint, flags, seconds, name):
    bench = healthy(Bench()).reach("dance")
    flagged(bench, joint, flags).run(seconds)
    assert bench.machine.state == "locomotion" and name in bench.said()
    bench.run(2, Event.SKILL_1, WALKING)
    assert not bench.machine.skill.policy.observation[6:9].any()
    assert (bench.machine.state, bench.fault) == ("locomotion", None)
    assert "dance refused" in bench.said()
    bench.run(3.1, Event.GET_DOWN)
    assert is_damping(bench.run(0.1, Event.GET_UP)) and name in bench.said()
    assert not is_damping(healthy(bench).tick(Event.GET_UP))


@pytest.mark.parametrize("joint", [LEG, WAIST])
@pytest.mark.parametrize("flags", [0x4, 0x4000, 0x40000000, 0x80000000, 0x202])
def test_any_other_lasting_flag_on_a_leg_or_the_waist_is_a_fault(joint, flags):
    bench = healthy(Bench()).reach("locomotion")
    assert is_damping(flagged(bench, joint, flags).run(0.055))
    assert bench.robot.joint_names[joint] in bench.fault


def test_a_flag_that_was_there_from_the_first_tick_is_not_forgiven():
    bench = flagged(Bench(), LEG, 0x80000000)
    bench.run(0.1)
    assert is_damping(bench.run(0.1, Event.GET_UP)) and "motor disconnected" in bench.fault


def test_a_host_timeout_that_outlasts_get_up_bars_locomotion():
    bench = flagged(Bench(), LEG, 0x40000000)
    bench.run(0.1)
    bench.run(2.1, Event.GET_UP)
    bench.tick(Event.LOCOMOTION)
    assert (bench.machine.state, bench.fault) == ("get_up", None) and "host timeout" in bench.said()
    healthy(bench).tick(Event.LOCOMOTION)
    assert bench.machine.state == "locomotion"
    assert is_damping(flagged(bench, LEG, 0x40000000).run(0.055))


def test_a_motor_that_switches_off_under_a_policy_makes_the_robot_stand():
    bench = healthy(Bench()).reach("dance")
    bench.state.motor_enabled = np.arange(bench.robot.joints) != ARM
    bench.run(0.05)
    assert bench.machine.state == "dance"
    bench.run(0.1)
    assert (bench.machine.state, bench.fault) == ("locomotion", None)
    assert f"{bench.robot.joint_names[ARM]} has switched off" in bench.said()


def test_a_low_battery_lets_a_skill_finish_and_the_robot_walk_but_starts_no_skill():
    bench = healthy(Bench(), battery=20.0).reach("dance")
    healthy(bench, battery=19.0).run(1)
    assert bench.machine.state == "dance" and bench.said().count("battery is at 19%") == 1
    bench.tick(Event.LOCOMOTION)
    bench.run(1.5, Event.SKILL_1, WALKING)
    assert "dance refused: the battery" in bench.said()
    assert bench.machine.state == "locomotion" and bench.machine.skill.policy.observation[6]


def test_in_a_gap_the_command_and_every_clock_wait_and_so_does_a_request_but_not_a_stop():
    waiting, steady = (Bench().reach("dance") for _ in range(2))
    before = waiting.command.values.copy()
    waiting.state.gap = 0.1
    np.testing.assert_array_equal(waiting.run(0.2).values, before)
    waiting.state.gap = 0.0
    np.testing.assert_array_equal(waiting.run(0.1).values, steady.run(0.1).values)
    waiting.state.gap = 0.1
    waiting.run(0.1, Event.LOCOMOTION)
    waiting.state.gap = 0.0
    assert waiting.machine.state == "dance" and waiting.tick()
    assert waiting.machine.state == "locomotion"
    waiting.state.gap = 0.1
    assert is_damping(waiting.tick(Event.STOP)) and not waiting.fault


@pytest.fixture
def somersault(tmp_path):
    """A skill that stands for 2 s, turns head over heels in 1 s, and stands again."""
    pitch = np.interp(np.arange(250) / 50, [2, 3], [0, 2 * np.pi])
    quats = rotations.about(rotations.Y, pitch)
    rows = np.tile(made.dance_rows(0, 1), (250, 1))
    rows[:, 3:7] = np.roll(quats, -1, axis=1)
    np.savetxt(tmp_path / "flip.csv", rows, delimiter=",")
    overrides = {"motion_file": tmp_path / "flip.csv", "motion_fps": 50}
    flip = load_spec(made.G1_23.starter("dance"), overrides)
    return Bench(Skills(flip.robot, starter("g1_23", "walk"), [flip])).reach("dance")


def follow(bench, late=0.0, axis=rotations.Y, **changes):
    """Turn as the somersault does. Returns the state at each tick, with the time into the skill."""
    states = {}
    for tick in range(bench.machine.ticks, 900):
        angle = np.interp(tick / 200 - late, [2, 3], [0, 2 * np.pi])
        healthy(bench, quat=rotations.about(axis, angle), **changes if tick > 380 else {}).tick()
        states[tick / 200] = bench.machine.state
    return states


@pytest.mark.parametrize("late", [-0.3, 0, 0.3])
def test_a_somersault_that_follows_its_motion_is_no_fall(somersault, late):
    assert set(follow(somersault, late).values()) == {"dance"}


@pytest.mark.parametrize(("late", "axis"), [(-1.5, rotations.Y), (0, rotations.X)])
def test_the_same_tilt_at_another_time_or_to_another_side_is_one(somersault, late, axis):
    follow(somersault, late, axis)
    assert "away from the motion's" in somersault.fault


def test_a_skill_is_not_left_in_mid_flip_for_what_can_wait(somersault):
    states = follow(somersault, temperature=at_knee([80, 30], 30))
    assert (states[3.2], states[4.0], somersault.fault) == ("dance", "locomotion", None)


@pytest.mark.parametrize("temperature", [[75, 30], [30, 100], [85, 120]])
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
        assert np.isfinite(bench.tick().values).all()
    assert is_damping(bench.tick()) and fault in bench.fault


def test_prefetching_leaves_no_trace():
    cold, warm = (Bench(starter_skills()).reach("dance") for _ in range(2))
    for _ in range(50):
        warm.controller.prefetch(warm.state)
        np.testing.assert_array_equal(cold.tick().values, warm.tick().values)
