"""A script on hardware, where it must never overrule a person or a fault."""

import pytest
from driving import Operated

from rlrun import InputError
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.interfaces.keys import Keys
from rlrun.interfaces.script import Script, parse_script

TWICE = "wait 0.5; get_up; get_down; until passive; wait 0.5; get_up; locomotion"
TWICE += "; velocity 0.5 0 0; wait 9"


def start(source):
    bench = Operated(hardware=True)
    lines = parse_script(source.replace("; ", "\n"), "script", bench.io.skills, hardware=True)
    return bench, Script(lines, bench.io, hardware=True)


def play(source, seconds, event=NO_EVENTS, at=-1, problem=None):
    """With a person who confirms every question."""
    bench, script = start(source)
    for tick in range(round(seconds * 200)):
        due = tick == round(at * 200)
        bench.state.problem = problem if due else None
        bench.tick(event if due else Event.CONFIRM if bench.io.question else NO_EVENTS)
    ended = Event.QUIT in bench.given.events
    return bench.machine.entered[1:], bench.given.velocity, ended, script.failure


def test_left_alone_it_plays_on():
    entered, velocity, _, _ = play(TWICE, 9)
    assert (entered[3:], velocity) == (["get_up", "locomotion"], (0.5, 0, 0))


@pytest.mark.parametrize(("at", "entered"), [(0.2, []), (3.5, ["get_up", "get_down", "passive"])])
def test_it_never_gets_up_after_a_stop_or_a_fault(at, entered):
    assert play(TWICE, 9, Event.STOP, at) == (entered, (0, 0, 0), False, None)
    assert play(TWICE, 9, at=at, problem="silent") == (entered, (0, 0, 0), True, None)


def test_space_halts_a_scripted_walk():
    assert play(TWICE, 9, Event.HALT, 8.5)[1] == (0, 0, 0)


def test_its_end_drops_no_standing_robot_and_is_no_failure():
    assert play("get_up; locomotion", 4)[2:] == (False, None)
    assert play("get_up; locomotion", 4, Event.STOP, 3)[2:] == (False, None)
    assert play("get_up; stop", 4)[2:] == (True, None)
    ended, failure = play("dance", 1)[2:]
    assert ended and failure.startswith("dance refused: skills start from locomotion")


def test_each_step_that_needs_hands_on_the_gantry_waits_for_a_person():
    bench, _ = start("get_up; locomotion; velocity 0.5 0 0; wait 1; dance; get_down")
    bench.run(1, Event.CONFIRM)  # before the question
    bench.run(9)
    assert bench.machine.state == "get_up" and "feet carry it" in bench.screen[-1]
    bench.run(9, Event.CONFIRM)
    assert bench.machine.entered[2:] == ["locomotion", "dance", "locomotion"]
    assert "no slack" in bench.screen[-1] and bench.given.velocity == (0, 0, 0)
    bench.run(1.1, Event.CONFIRM)
    assert bench.machine.state == "get_down" and not bench.io.question


def test_a_gap_during_get_up_only_delays_it():
    bench, script = start("get_up; locomotion")
    bench.run(1)
    bench.state.gap = 0.2
    bench.run(1)
    bench.state.gap = 0.0
    bench.run(0.9)
    assert not bench.io.question
    bench.run(0.3)
    bench.run(0.1, Event.CONFIRM)
    assert (bench.machine.state, script.failure) == ("locomotion", None)


def test_a_flood_of_messages_hides_no_change_of_state():
    bench, _ = start("")
    bench.mux.update(0, Keys().read(0, "w" * 140))
    bench.tick(Event.GET_UP)
    assert bench.io.states == ["passive", "get_up"]
    assert sum("velocity refused" in line for line in bench.screen) == 1


def test_the_simulators_words_are_refused_on_hardware():
    with pytest.raises(InputError, match="'reset'"):
        play("reset", 1)
