"""Getting up from the floor and down onto it, with no gantry."""

import json
from functools import cache
from itertools import pairwise

import families
import numpy as np
import pytest
from commands import FAST
from commands import rlrun as command_line
from driving import Bench, Simulated, is_damping, starter
from hypothesis import given
from hypothesis import strategies as st
from made_exports import G1_29

import rlrun
from rlrun.exports.loading import load_spec
from rlrun.fsm.events import Event
from rlrun.fsm.floor import lies
from rlrun.fsm.skills import Skills
from rlrun.recording.reader import Recording
from rlrun.robots import rotations
from rlrun.robots.postures import LYING, side_down
from rlrun.robots.state import STILL
from rlrun.sim_bridge.scene import load_scene
from rlrun.sim_bridge.simulator import Simulator


@cache
def wbc(shared):
    def playing(name):
        clip = {"motion_file": families.wbc_clip(shared, name), "motion_stands": True}
        return load_spec(families.path(shared, "wbc_mjlab"), clip)

    tracker = load_spec(families.path(shared, "wbc_mjlab"))
    return [playing("dance_03")], tracker, playing("getup_01"), playing("liedown_01")


def wbc_skills(shared):
    return Skills(G1_29, starter("g1_29", "walk"), *wbc(shared))


def amp_skills(shared, **changes):
    amp = load_spec(families.path(shared, "amp_mjlab"), families.PRESETS["amp_mjlab"] | changes)
    return Skills(G1_29, starter("g1_29", "walk"), [], get_up=amp)


@pytest.mark.parametrize("robot", ["g1_29", "g1_23"])
@pytest.mark.parametrize("side", LYING)
def test_a_lying_start_rests_on_that_side(robot, side):
    scene = load_scene(rlrun.Session(robot).robot)
    for seed in range(6):
        simulator = Simulator(scene, seed, lying=side)
        simulator.advance(400)
        assert side_down(rotations.up(simulator.root_quat)) == side and simulator.height < 0.2
        assert np.abs(simulator.read().gyro).max() < 0.2 and not simulator.gantry.carrying


def test_wbc_gets_up_dances_a_csv_and_lies_down(shared, tmp_path):
    flags = ["--tracker", families.path(shared, "wbc_mjlab"), "--fps", 60]
    flags += ["--skill", shared / "motions/g1/J_ShortDance13_SingleLadies.csv"]
    flags += ["--get-up", families.wbc_clip(shared, "getup_01")]
    flags += ["--get-down", families.wbc_clip(shared, "liedown_01")]
    flags += ["--record", tmp_path / "run", "--json", tmp_path / "out"]
    assert "refused" not in command_line("--robot", "g1_29", *FAST, "--demo", *flags)
    middle = ["locomotion", "J_ShortDance13_SingleLadies", "locomotion"]
    states = json.loads((tmp_path / "out").read_text())["states"]
    assert states == ["passive", "get_up", *middle, "get_down", "passive"]
    ticks = np.concatenate([batch.ticks for batch in Recording(tmp_path / "run").batches()])
    heights = ticks["root_pos"][:, 2]
    assert heights[0] < 0.15 and heights[-1] < 0.15 and heights.max() > 0.75
    assert "agree" in command_line("replay", tmp_path / "run")


@pytest.mark.parametrize("side", LYING)
def test_amp_gets_up_from_each_side(shared, side):
    amp = families.entry(shared, "amp_mjlab")
    with rlrun.Session(backend=rlrun.Sim(headless=True, fast=True, start=side), get_up=amp) as run:
        assert side_down(rotations.up(run.reading.quat)) == side
        run.request("get_up")
        run.request("locomotion")
        run.command(velocity=(0.5, 0, 0))
        run.wait(2)
        assert rotations.tilt(run.reading.quat) < 0.2
    assert (run.outcome.states, run.fault) == (["passive", "get_up", "locomotion"], None)


def test_after_a_fall_it_stays_down_until_it_is_told_to_get_up(shared):
    bench = Simulated(amp_skills(shared), lying="back")
    bench.run(5, Event.GET_UP)
    bench.simulator.push(-5, 0)
    assert is_damping(bench.run(4)) and "tilt" in bench.fault and bench.simulator.height < 0.3
    bench.run(6, Event.GET_UP)
    assert bench.standing_free and bench.machine.state == "locomotion", bench.said()


@pytest.mark.parametrize("speed", [0, -0.3, -0.6])
def test_a_clip_gets_it_up_from_where_a_fall_has_left_it(shared, speed):
    clips = {"get_up": families.wbc_clip(shared, "getup_01")}
    quick = rlrun.Sim(headless=True, fast=True)
    with rlrun.Session(backend=quick, tracker=families.path(shared, "wbc_mjlab"), **clips) as run:
        run.request("get_up")
        run.command(velocity=(speed, 0, 0))
        run.wait(2)
        run.request("stop")
        run.wait(4)
        run.request("get_up")
        assert run.state == "locomotion" and rotations.tilt(run.reading.quat) < 0.3


def test_a_robot_that_is_sinking_is_not_taken_for_one_that_hangs(shared):
    bench = Simulated(amp_skills(shared), lying="back")
    bench.run(5, Event.GET_UP)
    bench.run(0.25, Event.STOP)
    assert is_damping(bench.run(0.1, Event.GET_UP)) and "may still be moving" in bench.said()
    assert not bench.simulator.gantry.carrying


def test_the_last_pose_of_getting_down_is_held_until_the_robot_is_at_rest(shared):
    ticks = []
    for spin in (0, 1):
        bench = Simulated(wbc_skills(shared)).reach("locomotion")
        bench.run(1.5, Event.GET_DOWN)
        machine = bench.machine
        while machine.progress < 1:
            bench.run(0.005)
        bench.state.gyro[:] = spin, 0, 0
        ticks.append(next(n for n in range(999) if is_damping(machine.step(bench.state, STILL))))
    assert ticks[0] < 5 and 195 < ticks[1] < 210


def test_a_policy_is_entered_only_from_its_own_postures(shared):
    for skills in (wbc_skills(shared), amp_skills(shared, get_up_from="back")):
        bench = Simulated(skills, lying="front")
        assert is_damping(bench.run(0.1, Event.GET_UP))
        assert "lies on its front, which is untried; lay it flat on its back" in bench.said()
    sitting = Bench(wbc_skills(shared))
    sitting.state.q[[0, 6, 3, 9]] = -1.57, -1.57, 0, 0
    assert is_damping(sitting.run(0.1, Event.GET_UP)) and "neither lies flat" in sitting.said()


def test_the_postures_of_a_policy_that_states_none_are_found_by_trying(shared):
    amp = families.entry(shared, "amp_mjlab")
    session = rlrun.Session(get_up=amp | {"set": amp["set"] | {"get_up_from": None}})
    assert "get_up: in simulation it gets up from: back, front, left, right" in session.notes


def test_one_that_does_not_get_up_is_stopped_and_fails_the_verdict(shared):
    bench = Simulated(amp_skills(shared, action_scale=0.05), lying="back")
    assert is_damping(bench.run(8.1, Event.GET_UP)) and "not standing" in bench.fault
    options = "--set", "preset=amp_mjlab", "--role", "get_up"
    amp = families.path(shared, "amp_mjlab")
    assert "8 of 8 runs" in command_line("validate", amp, *options)
    said = command_line("validate", amp, *options, "--set", "action_scale=0.25", status=1)
    assert "from back and front" in said
    assert "ended standing" in command_line("validate", amp, *options[:3], "get_down", status=1)
    tracker = families.path(shared, "wbc_mjlab")
    assert "a tracker alone" in command_line("validate", tracker, *options[2:], status=2)


def test_a_robot_in_a_gantry_gets_the_ramp_and_can_still_lie_down(shared):
    bench = Simulated(wbc_skills(shared)).reach("locomotion")
    bench.run(7, Event.GET_DOWN)
    assert bench.machine.entered == ["passive", "get_up", "locomotion", "get_down", "passive"]
    assert lies(bench.state) and not bench.fault and not bench.simulator.gantry.carrying


def test_losing_the_operator_ends_the_ramp_on_the_floor_but_not_the_rise(shared):
    for seconds, state in ((1, "passive"), (3, "locomotion")):
        bench = Simulated(wbc_skills(shared), lying="back")
        bench.run(seconds, Event.GET_UP)
        for _ in range(1400):
            bench.tick(Event.UNATTENDED)
        assert (bench.machine.state, bench.fault) == (state, None)


REQUESTS = ("STOP", "GET_UP", "GET_DOWN", "LOCOMOTION", "PLAY_SKILL", "STREAM", "HALT")
WAYS = {
    "passive": {"get_up"},
    "get_up": {"locomotion", "get_down"},
    "locomotion": {"wbc", "stream", "get_down"},
    "wbc": {"locomotion"},
    "stream": {"locomotion"},
    "get_down": {"get_up", "locomotion"},
}


@given(
    st.lists(st.tuples(st.sampled_from(REQUESTS), st.sampled_from([0.005, 0.3, 1.1])), max_size=7)
)
def test_any_requests_keep_to_the_transitions(shared, requests):
    bench = Bench(wbc_skills(shared)).reach("locomotion")
    for name, seconds in requests:
        assert is_damping(bench.run(seconds, Event[name])) == (bench.machine.state == "passive")
    assert all(b in {"passive", *WAYS[a]} for a, b in pairwise(bench.machine.entered))
    assert bench.fault is None
