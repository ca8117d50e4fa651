"""A user's program that drives the virtual robot through `Session`."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest
from commands import rlrun
from hardware.rig import PATIENCE, Lines, children, running, soon

SQUARE = Path(__file__).parents[2] / "examples/square.py"
# Its threads hog the interpreter. It evaluates each line that it is sent, and prints the result.
PROGRAM = """
import collections, logging, signal, sys, threading, rlrun

Velocity = collections.namedtuple("Velocity", "vx vy wz")

def spin():
    while True:
        sum(range(10000))

def walk(speed):
    while True:
        run.command(velocity=(speed, 0, 0))
        run.wait(0.1)

logging.basicConfig(level=logging.INFO, stream=sys.stdout)
backend = rlrun.Real(interface="lo", yes=True, skip_validation=True)
session = rlrun.Session("g1_29", backend, record=sys.argv[1])
threading.Thread(target=spin, daemon=True).start()
with session as run:
    print("entered")
    for line in sys.stdin:
        try:
            print("gave", eval(line))
        except rlrun.Refused as refusal:
            print("raised", refusal)
print("left", run.outcome)
"""


class Program:
    def __init__(self, robot, folder):
        self.robot = robot
        command = [sys.executable, "-u", "-c", PROGRAM, folder / "run.mcap"]
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
        self.process = robot.net.start(command, **streams)
        self.log = Lines(self.process.stdout)
        self.log.until("entered")
        (self.supervisor,) = children(self.process.pid)

    def send(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def answer(self):
        return self.log.until(("gave", "raised"))

    def do(self, line):
        self.send(line)
        return self.answer()

    def stand(self):
        assert self.do("run.request('get_up')") == "gave None"
        self.send("run.request('locomotion')")
        self.log.until("feet carry it")
        assert self.robot.commands == "posture"
        self.robot.press("start")
        assert self.answer() == "gave None"


@pytest.fixture
def program(robot, tmp_path):
    started = Program(robot, tmp_path)
    yield started
    if running(started.supervisor):  # it has a session of its own
        os.kill(started.supervisor, signal.SIGKILL)


def stands_still(robot):
    robot.do("wait 2")
    (x, y, _), _ = robot.where()
    robot.do("wait 1")
    after, held = robot.where()
    return after[:2] == pytest.approx([x, y], abs=0.05) and after[2] > 0.6 and not held


@pytest.mark.parametrize("ending", ["killed", "raises"])
def test_a_program_that_dies_in_mid_walk_leaves_the_robot_standing_and_stoppable(
    robot, program, tmp_path, ending
):
    program.stand()
    balancing = robot.sees("policy")
    program.do("threading.Thread(target=walk, args=[0.5], daemon=True).start()")
    soon(lambda: robot.where()[0][0] > 0.7)
    if ending == "killed":
        os.killpg(program.process.pid, signal.SIGKILL)
    else:
        program.send("1 / 0")
        program.log.until("the robot is still up")
    assert program.process.wait(PATIENCE) != 0

    assert stands_still(robot) and robot.commands_since(balancing) == []
    robot.do("gantry hold")
    robot.press("L2+B")
    robot.sees("damping")
    soon(lambda: not running(program.supervisor))
    said = rlrun("replay", tmp_path / "run.mcap")
    assert "locomotion → passive" in said and "agree" in said and robot.falls == []


def test_a_silent_program_lapses_and_a_person_overrules_it(robot, program):
    program.stand()
    assert program.do("run.reading.q.shape, run.state") == "gave ((29,), 'locomotion')"
    program.do("run.command(velocity=Velocity(0.5, 0, 0)), run.wait(1.5)")
    assert stands_still(robot) and robot.where()[0][0] > 0.4

    robot.do("sticks -1 0 0")
    program.send("run.command(velocity=(0.5, 0, 0)), run.wait(3)")
    soon(lambda: robot.where()[0][0] < 0.1)
    program.answer()
    robot.do("gantry hold")
    robot.press("L2+B")
    robot.sees("damping")
    robot.do("sticks 0 0 0")
    assert "the operator has taken over" in program.do("run.request('get_up')")
    robot.press("start")
    soon(lambda: program.do("run.request('get_up')") == "gave None")

    robot.do("fault hot")
    soon(lambda: "temperature" in program.do("run.fault"))
    program.process.stdin.close()
    assert "'get_up', 'passive'], fault='left_knee" in program.log.until("left ")
    assert program.process.wait(PATIENCE) == 0 and not running(program.supervisor)


def test_a_signal_handler_can_stop_the_robot_in_the_middle_of_a_call(robot, program):
    program.do("signal.signal(signal.SIGINT, lambda *_: run.request('stop'))")
    program.do("run.request('get_up')")
    robot.sees("posture")
    program.send("print('polling'), any(run.state == 'passive' for _ in iter(int, 1))")
    program.log.until("polling")
    program.process.send_signal(signal.SIGINT)
    robot.sees("damping")
    assert program.answer() == "gave (None, True)"


def test_the_start_that_confirms_a_second_takeover_does_not_let_the_program_go_on(robot, program):
    robot.do("restart 0.5")
    program.send("run.wait(4)")
    program.log.until("WILL GO LIMP")
    robot.press("start")
    robot.log.until("controller released")
    program.answer()
    program.do("run.wait(2)")
    assert "press Start" in program.do("run.request('get_up')")
    robot.press("start")
    soon(lambda: program.do("run.request('get_up')") == "gave None")


def test_the_example_passes_the_gate_and_waits_for_a_person_three_times(robot):
    command = [sys.executable, SQUARE, "--real", "--interface", "lo", "--side", "0.2"]
    process = robot.net.start(command, stderr=PIPE)
    log = Lines(process.stderr)
    for question in ("WILL GO LIMP", "feet carry it", "no slack"):
        log.until(question)
        robot.do("gantry hold" if question == "no slack" else "gantry auto")
        robot.press("start")
    assert process.wait(PATIENCE) == 0 and robot.falls == []
    assert robot.commands_since(0)[:5] == ["damping", "posture", "policy", "posture", "damping"]
    assert "validating" in log.everything()


def test_the_gate_refuses_a_program_too(net):
    program = """import rlrun
weak = {"path": rlrun.Session().robot.starter("dance"), "set": {"action_scale": 0.1}}
with rlrun.Session(backend=rlrun.Real(interface="lo", yes=True), skills={"weak": weak}):
    print("entered")"""
    process = net.start([sys.executable, "-c", program], stdout=PIPE, stderr=subprocess.STDOUT)
    said = process.communicate(timeout=2 * PATIENCE)[0].decode()
    assert "Refused" in said and "rlrun validate" in said and "entered\n" not in said
