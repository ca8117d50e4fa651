from itertools import pairwise

import numpy as np
import pytest
from driving import Bench, is_damping, starter, upright
from hypothesis import given
from hypothesis import strategies as st

from rlrun import InputError
from rlrun.fsm.events import Event
from rlrun.fsm.skills import Skills
from rlrun.robots import rotations
from rlrun.robots.robot import load_robot

STATES = ("passive", "get_up", "locomotion", "dance", "get_down")
# The states entered within 1.1 s. Any other request is refused.
ACCEPTED = {
    ("passive", Event.GET_UP): ["get_up"],
    ("get_down", Event.GET_UP): ["get_up"],
    ("get_up", Event.LOCOMOTION): ["locomotion"],
    ("dance", Event.LOCOMOTION): ["locomotion"],
    ("dance", Event.UNATTENDED): ["locomotion"],
    ("locomotion", Event.SKILL_1): ["dance"],
    ("locomotion", Event.PLAY_SKILL): ["dance"],
    **{(state, Event.STOP): ["passive"] for state in STATES[1:]},
    **{
        (state, event): entered
        for event in (Event.GET_DOWN, Event.GET_DOWN_HELD)
        for state, entered in (
            ("get_up", ["get_down"]),
            ("locomotion", ["get_down"]),
            ("dance", ["locomotion", "get_down"]),
        )
    },
}
REQUESTS = [
    e
    for e in Event
    if e.name.startswith(("GET_UP", "LOCO", "SKILL", "PLAY", "STREAM")) or e is Event.GET_DOWN
]


@pytest.mark.parametrize("state", STATES)
def test_every_event_in_every_state(state):
    for event in Event:
        bench = Bench().reach(state)
        before = len(bench.machine.entered)
        bench.run(1.1, event)
        assert bench.machine.entered[before:] == ACCEPTED.get((state, event), []), event
        refused = event in REQUESTS and (state, event) not in ACCEPTED
        refused |= (state, event) == ("passive", Event.GET_DOWN_HELD)
        assert ("refused: " in bench.said()) == refused, event


@pytest.mark.parametrize("state", STATES)
def test_a_stop_wins_over_everything_in_the_same_tick(state):
    bench = Bench().reach(state)
    assert is_damping(bench.tick(Event(sum(Event))))
    assert bench.machine.state == "passive"


@given(
    st.lists(
        st.tuples(
            st.sets(st.sampled_from(list(Event)[:7]), max_size=2),
            st.sampled_from([0.005, 0.3, 2.1]),
        ),
        max_size=12,
    )
)
def test_any_sequence_keeps_to_the_transition_table(requests):
    allowed = {
        (a, b)
        for (state, _), path in ACCEPTED.items()
        for a, b in zip([state, *path], path, strict=False)
    }
    bench = Bench()
    for events, seconds in requests:
        command = bench.run(seconds, Event(sum(events)))
        assert is_damping(command) == (bench.machine.state == "passive")
    entered = bench.machine.entered
    assert set(pairwise(entered)) <= allowed
    assert bench.controller.first_fault is None


def test_get_up_ramps_to_the_default_pose_and_get_down_back():
    bench = Bench()
    robot, start = bench.robot, np.full(23, 0.1)
    bench.state.q = start
    halfway = bench.run(1, Event.GET_UP)
    np.testing.assert_allclose(halfway.q, (start + robot.default_dof_pos) / 2)
    np.testing.assert_array_equal([halfway.kp, halfway.kd], [robot.fixed_kp, robot.fixed_kd])
    assert bench.run(0.5, Event.LOCOMOTION) and "has not finished" in bench.said()
    np.testing.assert_allclose(bench.run(0.5).q, robot.default_dof_pos, atol=1e-12)
    bench.state = upright(robot)
    np.testing.assert_allclose(bench.run(2, Event.GET_DOWN).q, start)
    assert is_damping(bench.tick())


def test_a_policy_is_blended_in_over_a_fifth_of_a_second_and_steps_at_50_hz():
    bench = Bench().reach("get_up")
    fixed, own = bench.robot.fixed_kp, bench.controller.skills.locomotion.policy.command.kp
    np.testing.assert_allclose(bench.run(0.1, Event.LOCOMOTION).kp, (fixed + own) / 2)
    np.testing.assert_array_equal(bench.run(0.1).kp, own)
    bench.run(0.8)
    assert bench.machine.skill.policy.index == 50


def test_a_skill_waits_for_a_stand_and_locomotion_cancels_it():
    bench = Bench().reach("locomotion")
    bench.run(1, velocity=(0.5, 0, 0))
    bench.run(0.95, Event.SKILL_1, velocity=(0.5, 0, 0))
    assert bench.machine.state == "locomotion"
    assert not bench.machine.skill.policy.observation[6:9].any()
    bench.run(1, Event.LOCOMOTION)
    assert bench.machine.state == "locomotion"


def test_a_finished_skill_returns_and_starts_afresh_next_time():
    bench, firsts = Bench().reach("locomotion"), []
    dance = bench.controller.skills.skills[0].policy
    for _ in range(2):
        bench.tick(Event.SKILL_1)
        firsts.append(dance.observation.copy())
        bench.run(dance.spec.duration + 1.1)
    assert bench.machine.entered[2:] == ["locomotion", "dance"] * 2 + ["locomotion"]
    np.testing.assert_array_equal(*firsts)


@pytest.mark.parametrize("state", STATES)
def test_of_two_requests_at_once_the_bolder_is_refused(state):
    bench = Bench().reach(state)
    bench.tick(Event.GET_DOWN_HELD | Event.SKILL_1)
    assert "dance refused: get_down was asked for at the same time" in bench.said()


@pytest.mark.parametrize(
    ("event", "name"), [(Event.SKILL_1, "dance"), (Event.GET_DOWN, "get_down")]
)
def test_losing_the_last_input_cancels_whatever_waits_for_a_stand(event, name):
    bench = Bench().reach("locomotion")
    bench.run(0.1, velocity=(0.5, 0, 0))
    bench.run(0.1, event)
    bench.run(1.5, Event.UNATTENDED)
    assert bench.machine.state == "locomotion" and f"{name} refused: no input" in bench.said()


def test_a_motor_that_is_switched_off_after_get_up_is_named():
    bench = Bench().reach("get_up")
    bench.state.motor_enabled = np.arange(23) != 1
    bench.tick(Event.LOCOMOTION)
    assert bench.machine.state == "get_up" and "on at left_hip_roll_joint" in bench.said()


def test_on_hardware_get_down_from_a_policy_must_be_held():
    bench = Bench(hardware=True).reach("locomotion")
    bench.run(1.1, Event.GET_DOWN)
    assert bench.machine.state == "locomotion" and "hold B" in bench.said()
    bench.run(1.1, Event.GET_DOWN_HELD)
    assert bench.machine.state == "get_down"


@pytest.mark.parametrize(
    ("state", "event"), [("get_up", Event.LOCOMOTION), ("locomotion", Event.SKILL_1)]
)
def test_a_tilted_robot_enters_no_policy(state, event):
    bench = Bench().reach(state)
    bench.state.quat = rotations.about(rotations.Y, 0.7)
    bench.run(1.1, event)
    assert bench.machine.state == state and "tilted by 0.70" in bench.said()


def test_a_joint_that_did_not_follow_is_named():
    bench = Bench().reach("get_up")
    bench.state.q[3] = 0.0
    bench.tick(Event.LOCOMOTION)
    assert bench.machine.state == "get_up" and "left_knee_joint (0.67 rad off)" in bench.said()


def test_the_table_holds_many_skills_with_distinct_names():
    robot, walk, dance = load_robot("g1_23"), starter("g1_23", "walk"), starter("g1_23", "dance")
    bench = Bench(Skills(robot, walk, [dance] * 7)).reach("locomotion")
    bench.tick(Event.SKILL_7)
    assert bench.machine.state == "dance_7"
    bench = Bench(Skills(robot, walk, [dance] * 9)).reach("locomotion")
    for event, name in ((Event.PREVIOUS_SKILL, "dance_9"), (Event.PREVIOUS_SKILL, "dance_8")):
        bench.tick(event)
        assert f"next to play: {name}" in bench.said()
    bench.tick(Event.PLAY_SKILL)
    assert bench.machine.state == "dance_8"
    with pytest.raises(InputError, match="at most 500"):
        Skills(robot, walk, [dance] * 501)
    with pytest.raises(InputError, match="pass it as --skill"):
        Skills(robot, dance, [])
