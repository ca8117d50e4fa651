"""A program that drives the simulator through `Session`."""

import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from commands import FAST, environment
from commands import rlrun as command_line
from made_exports import network

import rlrun
from rlrun.recording.reader import Recording
from rlrun.robots.robot import load_robot

QUICK = rlrun.Sim(headless=True, fast=True)
STARTER = load_robot("g1_23").starter
SQUARE = Path(__file__).parents[2] / "examples/square.py"


def recorded(path):
    return np.concatenate([batch.ticks for batch in Recording(path).batches()])


def stand(run):
    run.request("get_up")
    run.request("locomotion")


def test_calls_give_the_same_run_as_a_script_on_the_command_line(tmp_path):
    with rlrun.Session("g1_23", QUICK, record=tmp_path / "calls") as run:
        assert (run.state, run.fault) == ("passive", None)
        stand(run)
        run.command(velocity=(0.5, 0, 0))
        run.wait(3)
        run.request("dance")
        assert run.state == "dance"
        run.request("stop")
    script = "get_up\nlocomotion\nvelocity 0.5 0 0\nwait 3\ndance\nstop"
    (tmp_path / "script").write_text(script)
    files = ["--record", tmp_path / "lines", "--json", tmp_path / "json"]
    command_line("--robot", "g1_23", *FAST, "--script", tmp_path / "script", *files)

    assert run.outcome.states == json.loads((tmp_path / "json").read_text())["states"]
    assert (run.state, run.fault) == ("passive", None)
    calls, lines = recorded(tmp_path / "calls"), recorded(tmp_path / "lines")
    assert np.count_nonzero(calls["velocity"][:, 0]) == 600 + 201  # until the dance begins
    assert calls["root_pos"][-1] == pytest.approx(lines["root_pos"][-1], abs=0.05)
    assert np.linalg.norm(calls["root_pos"][-1, :2]) > 1.2
    assert "agree" in command_line("replay", tmp_path / "calls")


def test_the_example_walks_a_square(tmp_path):
    command = [sys.executable, SQUARE, "--fast", "--side", "2", "--record", tmp_path / "run"]
    subprocess.run(command, check=True, env=environment(), capture_output=True)
    ticks = recorded(tmp_path / "run")
    x, y = ticks["root_pos"][ticks["state"] == 3, :2].T
    area = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2  # positive if it turned left
    assert area == pytest.approx(4, rel=0.25)
    assert np.hypot(x[-1] - x[0], y[-1] - y[0]) < 0.4


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda run: run.request("get_up"), "up already"),
        (lambda run: run.request("dnace"), "the requests are .*dance"),
        (lambda run: run.request(["dance"]), "the requests are"),
        (lambda run: run.command(velocity=(1, 0, 0), height=0.7), "height refused: locomotion"),
        (lambda run: run.command(velocity=(0.5, 0)), "3 finite numbers"),
        (lambda run: run.command(velocity=(np.nan, 0, 0)), "3 finite numbers"),
        (lambda run: run.wait(-1), "from 0"),
        (lambda run: run.wait(np.inf), "finite"),
    ],
)
def test_a_bad_call_says_why_and_moves_nothing(call, words):
    with rlrun.Session("g1_23", QUICK) as run:
        stand(run)
        with pytest.raises(rlrun.InputError, match=words):
            call(run)
        run.wait(1.5)
        assert (run.state, run.fault) == ("locomotion", None)
        assert np.abs(run.reading.gyro).max() < 0.5


def test_what_the_state_does_not_allow_is_refused():
    with rlrun.Session("g1_23", QUICK) as run:
        with pytest.raises(rlrun.Refused, match="get up first"):
            run.request("dance")
        with pytest.raises(rlrun.Refused, match="velocity refused: passive takes no commands"):
            run.command(velocity=(0.5, 0, 0))
    with pytest.raises(rlrun.InputError, match="not running"):
        run.wait(1)
    with pytest.raises(rlrun.InputError, match="only once"), run:
        pass


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"robot": "g1"}, "g1_23"),
        ({"backend": "sim"}, "rlrun.Sim"),
        ({"skills": "dance"}, "a list of paths"),
        ({"skills": {"kick": "nowhere"}}, "nowhere"),
        ({"locomotion": STARTER("dance")}, "balance for ever"),
        ({"skills": [{"path": "a"}]}, "a list of paths"),
        ({"overrides": ["a=1"]}, "a mapping"),
        ({"ros": False}, "a Python"),
        ({"max_speed": 0}, "above 0"),
        ({"record": __file__}, "test_sim.py"),
    ],
)
def test_bad_keywords_are_refused_before_it_starts(keywords, words):
    with pytest.raises(rlrun.InputError, match=words):
        rlrun.Session(**keywords)


def test_a_fall_is_a_fault_that_holds_until_the_next_get_up():
    weak = {"weak": {"path": STARTER("dance"), "set": {"action_scale": 0.1}}}
    with rlrun.Session("g1_23", QUICK, skills=weak) as run:
        stand(run)
        run.request("weak")
        run.wait(15)
        assert run.state == "passive" and "tilt" in run.fault
        run.request("reset")
        stand(run)
        assert run.fault is None
    assert "tilt" in run.fault


def test_a_command_holds_through_a_wait_and_lapses_in_silence(tmp_path):
    with rlrun.Session("g1_23", rlrun.Sim(headless=True), record=tmp_path / "run") as run:
        stand(run)
        run.command(velocity=(0.3, 0, 0))
        run.wait(1)
        time.sleep(1)
        run.wait(0.2)
    speeds = recorded(tmp_path / "run")["velocity"][:, 0]
    assert np.count_nonzero(speeds) * 0.005 == pytest.approx(1.5, abs=0.05)
    assert not speeds[-100:].any()


def test_another_thread_can_stop_it_in_the_middle_of_a_wait():
    with rlrun.Session("g1_23", rlrun.Sim(headless=True)) as run:
        stand(run)
        waiting = threading.Thread(target=run.wait, args=(2,))
        waiting.start()
        time.sleep(0.1)
        run.request("stop")
        assert run.state == "passive" and waiting.is_alive()
        waiting.join()


def test_a_refused_request_leaves_the_command_in_force(tmp_path):
    with rlrun.Session("g1_23", QUICK, record=tmp_path / "run") as run:
        stand(run)
        run.command(velocity=(0.5, 0, 0))
        with pytest.raises(rlrun.Refused):
            run.request("get_up")
        run.wait(1)
    assert recorded(tmp_path / "run")["velocity"][-204:, 0].all()


@pytest.mark.parametrize("rate", [30, 60, 80, 1000])
def test_short_waits_add_up(rate):
    with rlrun.Session("g1_23", QUICK) as run:
        for _ in range(rate):
            run.wait(1 / rate)
    assert run.outcome.sim_time_s == 1


def test_the_waits_of_several_threads_overlap():
    with rlrun.Session("g1_23", rlrun.Sim(headless=True)) as run:
        threads = [threading.Thread(target=run.wait, args=(1,)) for _ in range(3)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
    assert run.outcome.sim_time_s < 2.5


def test_a_signal_handler_can_stop_it():
    with rlrun.Session("g1_23", QUICK) as run:
        stand(run)
        before = signal.signal(signal.SIGALRM, lambda *_: run.request("stop"))
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        run.wait(30)
        signal.signal(signal.SIGALRM, before)
        assert (run.state, run.fault) == ("passive", None)


def test_a_word_is_not_taken_for_true():
    with pytest.raises(rlrun.InputError, match="True or False"):
        rlrun.Real(skip_validation="no")


def test_named_commands_reach_the_policy_and_are_recorded_and_replayed(tmp_path):
    network(tmp_path / "made.onnx", {"obs": 31}, 23)
    named = {
        "height": {"default": 0.75, "low": 0.4, "high": 0.8, "rate": 2},
        "reach": {"default": [0] * 30, "low": -3, "high": 3, "rate": 50},
    }
    settings = {
        "model_name": str(tmp_path / "made.onnx"),
        "named_commands": named,
        "observations": [{"term": "named_command", "params": {"name": name}} for name in named],
        "num_observations": 31,
        "command_ranges": None,
        "action_scale": 0.001,
    }
    frame = np.linspace(-1, 1, 30)
    walker = {"path": STARTER("walk"), "set": settings}
    with rlrun.Session("g1_23", QUICK, locomotion=walker, record=tmp_path / "run") as run:
        stand(run)
        for commands in ({"height": 0.1, "reach": frame}, {"height": 0.6}, {}):
            run.command(**commands)
            run.wait(0.1)
    (batch,) = Recording(tmp_path / "run").batches()
    steps = list(batch.steps.values())
    seen = np.array([step["observation"][:31] for step in steps[-15:]])[2::5]
    assert seen[:, 0] == pytest.approx([0.63, 0.6, 0.72])  # at 0.04 m a step
    assert seen[0, 1:] == pytest.approx(frame) and not seen[1:, 1:].any()
    assert "agree" in command_line("replay", tmp_path / "run")


PROCESS = """
import gc, logging, os, signal, sys, threading, warnings
import mujoco, numpy

def process():
    return (
        dict(os.environ), os.getcwd(), list(sys.path), sys.stdout, sys.excepthook,
        [signal.getsignal(number) for number in signal.valid_signals()],
        gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(),
        os.sched_getscheduler(0), os.sched_getaffinity(0), os.nice(0),
        list(logging.root.handlers), logging.root.level, list(warnings.filters),
        numpy.geterr(), numpy.get_printoptions(), numpy.random.get_state()[1].tolist(),
        mujoco.get_mju_user_warning(), threading.enumerate(),
    )

before = process()
import rlrun
with rlrun.Session(backend=rlrun.Sim(headless=True, fast=True)) as run:
    run.request("get_up")
    run.request("locomotion")
    during = process()
assert [(a, b) for a, b in zip(before, during) if a != b] == []
assert process() == before
"""


@pytest.mark.skipif(sys.platform != "linux", reason="looks at the scheduler")
def test_it_changes_nothing_in_the_process_and_prints_and_leaves_nothing(tmp_path):
    env = {"HOME": str(tmp_path), "PYTHONPATH": str(Path(rlrun.__file__).parents[1])}
    command = [sys.executable, "-c", PROCESS]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path, env=env)
    assert (done.stderr, done.stdout, list(tmp_path.iterdir())) == (b"", b"", [])
