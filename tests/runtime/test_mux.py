import itertools
import math

import pytest
from driving import starter_skills

from rlrun.fsm.events import Event
from rlrun.fsm.notices import Kind, Notice
from rlrun.interfaces.keys import Keys
from rlrun.runtime import pad
from rlrun.runtime.mux import CommandMux, OperatorInput, Source
from rlrun.runtime.pad import Pad

STILL = (0, 0, 0)


def walking(**options):
    told = []
    mux = CommandMux(starter_skills(), told.append, **options)
    mux.follow([Notice(Kind.ENTERED, "locomotion")])
    return told, mux


def velocity(operator, now, *readings):
    return pytest.approx(operator.update(now, readings)[1])


@pytest.mark.parametrize(("hardware", "later"), [(False, (0.2, 0.1, -0.1)), (True, STILL)])
def test_keys_add_up_and_lapse_on_hardware_only(hardware, later):
    _, operator = walking(hardware=hardware)
    assert velocity(operator, 0, *Keys().read(0, "wWae")) == (0.2, 0.1, -0.1)
    assert velocity(operator, 0.9) == (0.2, 0.1, -0.1)
    assert velocity(operator, 1.1) == later
    assert velocity(operator, 1.2, *Keys().read(0, "w ")) == STILL


def test_velocity_does_not_outlive_its_state():
    told, operator = walking()
    operator.update(0, Keys().read(0, "www"))
    operator.follow([Notice(Kind.ENTERED, "dance")])
    assert velocity(operator, 1, *Keys().read(1, "w")) == STILL
    assert "velocity refused" in str(told[-1])
    operator.follow([Notice(Kind.ENTERED, "locomotion")])
    assert velocity(operator, 2) == STILL


def test_sticks_span_the_trained_range_and_a_silent_source_lapses():
    _, operator = walking()
    assert velocity(operator, 0, OperatorInput(sticks=(1, -1, 0.5))) == (1.2, -0.5, 0.6)
    assert velocity(operator, 0, OperatorInput(sticks=(-1, 0, 0))) == (-0.6, 0, 0)
    assert velocity(operator, 0.6) == STILL


@pytest.mark.parametrize(
    "readings",
    [
        [OperatorInput(sticks=(1, 1, 0))],
        [OperatorInput(velocity=(9, 0, 0))],
        Keys().read(0, "w" * 9),
    ],
)
def test_max_speed_caps_every_source(readings):
    _, operator = walking(max_speed=0.3)
    assert math.hypot(*operator.update(0, readings)[1][:2]) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("asked", "allowed"),
    [((1, 0, 1.2), (0.3, 0, 0.36)), ((0, 0, -1.2), (0, 0, -0.375)), ((0.2, 0, 0.2), (0.2, 0, 0.2))],
)
def test_max_speed_slows_turning_in_proportion_and_on_the_spot(asked, allowed):
    _, operator = walking(max_speed=0.3)
    assert velocity(operator, 0, OperatorInput(velocity=asked)) == allowed


def test_a_program_yields_to_a_person_whichever_speaks_last():
    _, operator = walking()
    program = OperatorInput(velocity=(1, 0, 0), source=Source.PROGRAM)
    assert velocity(operator, 0, OperatorInput(sticks=(0, 1, 0)), program) == (0, 0.5, 0)
    assert velocity(operator, 0.4, program) == (0, 0.5, 0)
    assert velocity(operator, 0.6, program) == (1, 0, 0)


def test_a_planner_counts_in_navigation_mode_and_yields_to_a_person():
    _, operator = walking()
    plan = OperatorInput(velocity=(5, 0, 0), source=Source.PLANNER)
    assert velocity(operator, 0, plan) == STILL
    assert velocity(operator, 1, OperatorInput(Event.NAVIGATION), plan) == (1.2, 0, 0)
    assert velocity(operator, 2, OperatorInput(sticks=(0, 1, 0)), plan) == (0, 0.5, 0)
    assert (
        velocity(operator, 3, OperatorInput(velocity=(math.nan, 0, 0), source=Source.PLANNER))
        == STILL
    )
    assert velocity(operator, 4, OperatorInput(Event.HALT), plan) == STILL
    assert not operator.navigating


def test_with_nobody_to_stop_it_the_robot_stands():
    _, operator = walking()
    assert operator.update(0, [OperatorInput(velocity=(1, 0, 0))], attended=False)[:2] == (
        Event.UNATTENDED,
        STILL,
    )


def test_the_get_down_key_is_held_by_pressing_it_twice():
    keys = Keys()
    events = [keys.read(now, "9")[0].events for now in (0, 5, 5.5)]
    assert events == [Event.GET_DOWN, Event.GET_DOWN, Event.GET_DOWN_HELD]


def pressed(*samples):
    """The events of button samples that are 0.5 s apart."""
    device = Pad()
    readings = [device.read(0.5 * i, buttons, 0, 0, 0) for i, buttons in enumerate((0, *samples))]
    return [reading.events for reading in readings if reading]


@pytest.mark.parametrize("chord", [(pad.LB, pad.X), (pad.LB, pad.RB), (pad.L2, pad.B)])
def test_a_stop_acts_while_held_in_either_order_and_is_nothing_else(chord):
    for first, second in itertools.permutations(chord):
        both = first | second
        assert pressed(first, both, both | pad.A, second, second, second)[-2:] == [Event.STOP] * 2
    assert pressed(sum(chord), chord[1], chord[1], chord[1]) == [Event.STOP]


def test_buttons_act_once_on_the_press():
    assert pressed(pad.A, pad.A, 0, pad.A) == [Event.GET_UP] * 2
    assert pressed(pad.RB, pad.RB | pad.X, pad.X) == [Event.PAUSE]
    assert pressed(pad.B, 0, pad.B, 0) == [Event.GET_DOWN] * 2
    assert pressed(pad.B, pad.B, pad.B, pad.B) == [Event.GET_DOWN, Event.GET_DOWN_HELD]
    assert Pad().read(0, pad.A, 0, 0, 0) is None  # it was held before anyone listened


def test_the_chords_choose_locomotion_and_the_skills_in_order():
    chords = [m | d for m in (pad.RB, pad.LB) for d in (pad.UP, pad.DOWN, pad.LEFT, pad.RIGHT)]
    expected = ["LOCOMOTION", *(f"SKILL_{n}" for n in range(1, 8))]
    assert [pressed(chord)[0].name for chord in chords] == expected


def test_a_released_stick_says_zero_once():
    device = Pad()
    readings = [device.read(0, 0, forward, 0, 0) for forward in (0.05, 1.0, 0.05, 0.0)]
    assert [reading and reading.sticks for reading in readings] == [None, (1, 0, 0), STILL, None]
