"""The channel and this end of it, against small side processes that misbehave."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from driving import Operated
from hardware.rig import running, soon

from rlrun.child import Channel, Ended
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.interfaces import requests
from rlrun.interfaces.subprocesses import ROS, Browser
from rlrun.runtime.mux import OperatorInput, Source
from rlrun.runtime.records import record_dtype

PRELUDE = "import os, time; from rlrun.child import Parent; parent = Parent()\n"


@pytest.fixture
def side(tmp_path, monkeypatch):
    """Writes the module `side`, which a child can then run."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return lambda code: (tmp_path / "side.py").write_text(PRELUDE + code)


def test_a_frozen_child_gets_whole_messages_and_holds_nothing_up(side):
    side("parent.send(pid=os.getpid()); parent.listen(lambda m: parent.send(**m)); time.sleep(99)")
    with closing(Channel([sys.executable], "side", {})) as child:
        pid = soon(child.receive)[0]["pid"]
        assert os.getpgid(pid) == pid  # beyond the terminal's Ctrl-C
        assert os.getpriority(os.PRIO_PROCESS, pid) >= 10
        os.kill(pid, signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED)  # a signal takes a moment
        for number in range(2000):
            child.send({"number": number, "text": "x" * 3001})
        os.kill(pid, signal.SIGCONT)
        echoed = []

        def caught_up():
            child.send({"number": -1})
            echoed.extend(message["number"] for message in child.receive())
            return -1 in echoed

        soon(caught_up)
        kept = echoed[: echoed.index(-1)]
        assert kept == list(range(len(kept)))
        assert 0 < len(kept) < 2000
        os.kill(pid, signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED)  # a signal takes a moment
    assert not running(pid)


@pytest.mark.parametrize(
    ("code", "words"),
    [("import no_such_ros", "no_such_ros"), ("os.kill(os.getpid(), 9)", "Killed")],
)
def test_a_death_is_reported_with_its_cause(side, code, words):
    side(code)
    with closing(Channel([sys.executable], "side", {})) as child, pytest.raises(Ended, match=words):
        child.await_ready(30)


def test_a_child_follows_a_killed_parent(side):
    side("parent.listen(id); parent.send(pid=os.getpid()); time.sleep(99)")
    code = """import os, sys; from rlrun.child import Channel
child = Channel([sys.executable], "side", {}); child.await_ready(30)
print(child.receive()[0]["pid"], flush=True); os.kill(os.getpid(), 9)"""
    pid = int(subprocess.run([sys.executable, "-c", code], capture_output=True).stdout)
    soon(lambda: not running(pid))


def test_the_working_folder_is_not_searched_for_modules(side, tmp_path_factory):
    side("parent.send()")
    folder = tmp_path_factory.mktemp("export")
    (folder / "json.py").write_text("raise SystemExit('ran code from the working folder')")
    with closing(Channel([sys.executable], "side", {}, cwd=folder)) as child:
        assert soon(child.receive)


@pytest.fixture
def heard(side, tmp_path, monkeypatch):
    """What an interface makes of everything that `code` sends."""

    def heard(kind, hardware, code, delay=0.0):
        for module in () if delay else ("subprocesses", "requests"):  # nothing is late by accident
            monkeypatch.setattr(f"rlrun.interfaces.{module}.SILENCE_S", 99)
        done = tmp_path / "done"
        side(f"{code}\nopen({str(done)!r}, 'w')\nparent.listen(id); parent.gone.wait()")
        with closing(Operated().io) as io:
            station = kind(io, hardware, [sys.executable, tmp_path / "side.py"], {})
            station.follow(np.zeros(1, record_dtype(io.skills)), [])
            soon(done.exists)
            time.sleep(delay)
            return station.poll(0)

    return heard


WISHES = """parent.send(request="get_up", ticket=0); parent.send(velocity=[1, 0, 0])
parent.send(request="stop", ticket=0)"""


@pytest.mark.parametrize("hardware", [False, True])
def test_on_hardware_the_browser_only_stops(heard, hardware):
    driving = [] if hardware else [OperatorInput(Event.GET_UP), OperatorInput(velocity=(1, 0, 0))]
    assert heard(Browser, hardware, WISHES) == [*driving, OperatorInput(Event.STOP)]


def test_after_a_stall_only_the_stop_is_still_meant(heard):
    assert [r for r in heard(ROS, False, WISHES, 0.6) if r != OperatorInput()] == [
        OperatorInput(Event.STOP)
    ]


def test_a_flood_reaches_the_loop_as_one_reading(heard):
    readings = heard(ROS, False, "for n in range(100): parent.send(velocity=[n, 0, 0])")
    assert readings == [OperatorInput(velocity=(99, 0, 0), source=Source.PLANNER)]


class Caller:
    """Requests, answered from the real tick."""

    def __init__(self, state, hardware=False):
        self.bench, self.answers = Operated(hardware=hardware).reach(state), []
        self.requests = requests.Requests(self.bench.io, hardware, self._answer)
        self.bench.io.listeners.append(self.requests)

    def _answer(self, _ticket, *answer):
        self.answers.append(answer)

    def ask(self, name):
        return self.requests.ask(0, name, time.monotonic())

    def run(self, events=NO_EVENTS, ticks=1):
        self.bench.run(ticks / 200, events)
        return self.answers


@pytest.mark.parametrize(
    ("state", "name", "success", "reason"),
    [
        ("passive", "stop", True, "passive"),
        ("passive", "locomotion", False, "get up first"),
        ("passive", "confirm", False, "nothing to confirm"),
        ("passive", "navigation off", True, "navigation off"),
        ("locomotion", "navigation on", True, "navigation on"),
        ("locomotion", "get_down", True, "get_down"),
        ("dance", "dance", False, "this is dance"),
    ],
)
def test_answers(state, name, success, reason):
    caller = Caller(state)
    [answer] = caller.run(caller.ask(name), 250)
    assert answer[0] == success
    assert reason in answer[1]


def test_a_stop_or_a_fault_answers_a_waiting_request():
    caller = Caller("locomotion")
    assert caller.run(caller.ask("get_down")) == []
    assert caller.run(Event.STOP) == [(False, "a stop came first")]
    caller.bench.state.problem = "no state"
    ((success, reason),) = caller.run(caller.ask("locomotion"))[1:]
    assert not success and reason.startswith("locomotion refused: no state")


def test_a_question_of_a_script_can_be_confirmed_too():
    caller = Caller("passive", hardware=True)
    caller.run()
    caller.bench.io.ask("Is it hanging?")
    assert (caller.ask("confirm"), caller.answers) == (Event.CONFIRM, [(True, "confirmed")])


def test_a_confirmation_stands_only_while_its_caller_waits(monkeypatch):
    caller = Caller("passive", hardware=True)
    assert not caller.requests.confirmation()
    caller.ask("confirm")
    assert caller.requests.confirmation() == caller.requests.confirmation() == Event.CONFIRM
    assert caller.run() == [(True, "in control, and passive")]
    assert not caller.requests.confirmation()

    caller = Caller("passive", hardware=True)
    monkeypatch.setattr(requests, "PATIENCE_S", -1)
    caller.ask("confirm")
    assert not caller.requests.confirmation()
    assert not caller.answers[0][0]
