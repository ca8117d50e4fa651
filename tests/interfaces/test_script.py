"""A script on hardware, where it must never overrule a person or a fault."""

from contextlib import closing

import numpy as np
import pytest
from driving import Bench

from rlrun import InputError
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.interfaces.script import Script, parse_script
from rlrun.runtime.mux import CommandMux, OperatorInput
from rlrun.runtime.operator_io import OperatorIO
from rlrun.runtime.records import fill_record, record_dtype

TWICE = "wait 0.5; get_up; get_down; until passive; wait 0.5; get_up; locomotion"
TWICE += "; velocity 0.5 0 0; wait 9"


def play(source, seconds, event=NO_EVENTS, at=-1, problem=None):
    bench = Bench(hardware=True)
    skills, operator = bench.controller.skills, CommandMux(bench.controller, hardware=True)
    frames = np.zeros(1, record_dtype(skills))
    with closing(OperatorIO(skills)) as io:
        script = Script(parse_script(source.replace("; ", "\n"), "script", skills, True), io, True)
        for tick in range(round(seconds * 200)):
            now, due = tick / 200, tick == round(at * 200)
            events, velocity = operator.update(
                now, [*script.poll(now), OperatorInput(event if due else NO_EVENTS)]
            )
            bench.state.problem = problem if due else None
            bench.tick(events, velocity)
            fill_record(frames[0], bench.controller, operator, bench.state, events, now)
            io.take(frames)
    return bench.machine.entered[1:], velocity, Event.QUIT in events, script.failure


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
    assert play("dance", 5)[2:] == (True, "dance did not begin")


def test_the_simulators_words_are_refused_on_hardware():
    with pytest.raises(InputError, match="'reset'"):
        play("reset", 1)
