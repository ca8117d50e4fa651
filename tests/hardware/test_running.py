"""A run against the virtual robot: the whole sequence, and every way in which it can end."""

import os
import pty
import signal
import statistics
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hardware.rig import Robot, Run

# The promise is 100 ms, which benchmarks/faults.py holds every case to. A loaded test machine can
# itself pause for longer, so single cases get some slack.
PROMISE, PROMPT = 0.1, 0.25
FAULTS = {
    "silent": "silence",
    "frozen": "frozen tick",
    "crc": "bad CRC",
    "nan": "left_knee_joint",
    "tilt": "tilt",
    "speed": "speed",
    "hot": "temperature",
    "error": "motor error 0x1",
}


def in_control(robot, folder, state, **options):
    run = Run(robot, folder, "--yes", **options)
    robot.sees("damping")
    robot.reach(state)
    return run


@pytest.mark.parametrize("name, rate", [("g1_23", "1000"), ("g1_29", "500")])
def test_the_remote_alone_confirms_gets_up_walks_dances_and_gets_down(net, tmp_path, name, rate):
    robot = Robot(net, name, "--rate", rate)
    run = Run(robot, tmp_path)
    run.log.until("WILL GO LIMP")
    time.sleep(0.3)
    assert not any("released" in line or "commands:" in line for line in robot.log.seen)
    robot.press("start")
    robot.sees("damping")
    robot.reach("locomotion")
    robot.do("sticks 0.6 0 0")
    time.sleep(1.5)
    (x, _, height), held = robot.where()
    assert x > 0.3 and height > 0.6 and not held
    robot.press("R1+down")
    robot.do("sticks 0 0 0")
    run.log.until("→ dance")
    robot.press("B", 1)
    run.log.until("→ passive")
    status, result = run.finish(signal.SIGINT)
    ending = ["dance", "locomotion", "get_down", "passive"]
    assert result["states"] == ["passive", "get_up", "locomotion", *ending]
    assert (status, result["fault"]) == (0, None)


def test_each_fault_latches_damping_until_the_next_get_up(robot, tmp_path):
    run, delays = in_control(robot, tmp_path, "passive"), []
    for fault, reason in FAULTS.items():
        robot.reach("get_up")
        injected = robot.do(f"fault {fault}")
        delays.append(robot.sees("damping") - injected)
        assert reason in run.log.until("FAULT")
        robot.press("A", 0.05)  # with the cause still there
        robot.do("clear")
        time.sleep(0.1)
        assert robot.commands_since(injected) == ["damping"]
    for stop in ("L1+X", "L1+R1", "L2+B"):
        robot.reach("get_up")
        pressed = robot.press(stop)
        delays.append(robot.sees("damping") - pressed)
    robot.reach("get_up")
    robot.do("quit")  # DDS reports a writer that leaves as a sample without data
    assert "silence" in run.log.until("FAULT")
    assert max(delays) < PROMPT and statistics.median(delays[:3]) < PROMISE
    status, result = run.finish(signal.SIGTERM)
    assert status == 1 and "silence" in result["fault"]


@pytest.mark.parametrize(
    "target, number, status, fault",
    [
        ("loop", signal.SIGKILL, 1, "the loop"),
        ("loop", signal.SIGSTOP, 1, "stalled"),
        ("group", signal.SIGKILL, -signal.SIGKILL, None),
        ("group", signal.SIGTSTP, 0, None),
    ],
)
def test_damping_survives_the_end_of_either_process(robot, tmp_path, target, number, status, fault):
    run = in_control(robot, tmp_path, "get_up")
    loop, sent = run.loop_pid, time.monotonic()
    os.kill(loop if target == "loop" else -run.pid, number)
    assert robot.sees("damping") - sent < PROMPT
    with suppress(ProcessLookupError):
        os.kill(loop, signal.SIGCONT)
    robot.sees("none")
    assert robot.commands_since(sent) == ["damping", "none"]
    found, result = run.finish()
    assert found == status
    assert not fault or (fault in result["fault"] and result["states"][-1] == "passive")
    with suppress(FileNotFoundError):
        assert "zombie" in Path(f"/proc/{loop}/status").read_text()


def test_a_short_pause_of_the_whole_computer_is_ridden_out_and_a_long_one_is_a_fault(
    robot, tmp_path
):
    run = in_control(robot, tmp_path, "get_up")
    everyone, began = (run.pid, robot.process.pid, run.loop_pid), time.monotonic()
    for seconds, expected in ((0.1, []), (0.4, ["damping"])):
        for pid in everyone:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(seconds)
        for pid in everyone:
            os.kill(pid, signal.SIGCONT)
        time.sleep(0.3)
        assert robot.commands_since(began) == expected
    assert "paused" in run.finish(signal.SIGINT)[1]["fault"]


def test_it_keeps_balancing_with_no_terminal_no_output_no_supervisor_and_no_remote(robot, tmp_path):
    terminal, keyboard = pty.openpty()
    _unread, output = os.pipe2(os.O_NONBLOCK)
    run = Run(robot, tmp_path, "--yes", stdin=keyboard, stdout=output)
    robot.sees("damping")
    with suppress(BlockingIOError):
        while True:
            os.write(output, b"x")
    os.set_blocking(output, True)
    os.write(terminal, b"0")
    robot.sees("posture")
    time.sleep(2.3)
    os.write(terminal, b"1")
    balancing = robot.sees("policy")
    robot.press("R1+down")
    time.sleep(1.2)

    os.close(terminal)
    os.killpg(run.pid, signal.SIGHUP)
    robot.do("fault no-remote")
    os.kill(run.pid, signal.SIGSTOP)
    time.sleep(1)
    os.kill(run.pid, signal.SIGCONT)
    time.sleep(2.5)
    assert robot.commands_since(balancing) == []
    assert robot.where()[0][2] > 0.6

    robot.do("press L2+B 1")
    returned = robot.do("clear")
    assert robot.sees("damping") - returned < PROMPT
    status, result = run.finish(signal.SIGTERM)
    assert (status, result["states"][-3:]) == (0, ["dance", "locomotion", "passive"])
