"""Runs against the virtual robot that must end in damping, and how soon."""

import os
import pty
import signal
import statistics
import time

import pytest
from commands import rlrun
from hardware.rig import Robot, Run, paused, running, soon

# The promise is 100 ms, which benchmarks/faults.py holds every case to. A loaded test machine can
# itself pause for longer, so single cases get some slack. All of it is short of the 300 ms timeout.
PROMISE, PROMPT = 0.1, 0.2
TIMEOUT = 0.3
FAULTS = {
    "nan": "left_knee_joint",
    "tilt": "tilt",
    "speed": "speed",
    "hot": "temperature",
    "error": "motor error 0x1 (overcurrent)",
}
GAPS = {"silent": "silence", "frozen": "frozen tick", "crc": "bad CRC"}


def start(robot, folder, *flags, **options):
    return Run(robot, folder, "--yes", *flags, **options).in_control()


def test_each_fault_latches_damping_until_the_next_get_up(robot, tmp_path):
    run, delays = start(robot, tmp_path), []
    for fault, reason in (FAULTS | GAPS).items():
        run.reach("get_up")
        injected = robot.do(f"fault {fault}")
        delay = robot.sees("damping") - injected
        if fault in GAPS:
            assert TIMEOUT - 0.03 < delay < TIMEOUT + PROMPT
        else:
            delays.append(delay)
        assert reason in run.log.until("FAULT")
        robot.press("A", 0.05)  # with the cause still there
        robot.do("clear")
        robot.do("wait 0.1")
        robot.where()
        assert robot.commands_since(injected) == ["damping"]
    for stop in ("L1+X", "L1+R1", "L2+B"):
        run.reach("get_up")
        pressed = robot.press(stop)
        delays.append(robot.sees("damping") - pressed)
    run.reach("get_up")
    robot.do("quit")  # DDS reports a writer that leaves as a sample without data
    assert "silence" in run.log.until("FAULT")
    assert max(delays) < PROMPT and statistics.median(delays) < PROMISE
    status, result = run.finish(signal.SIGTERM)
    assert status == 1 and "left_knee_joint" in result["fault"]


@pytest.mark.parametrize(
    "targets, number, within, status, fault",
    [
        ("loop", signal.SIGKILL, PROMPT, 1, "the loop died"),
        ("loop", signal.SIGSTOP, TIMEOUT + PROMPT, 1, "stalled"),
        ("watchdog", signal.SIGKILL, PROMPT, 1, "the watchdog died"),
        ("watchdog loop", signal.SIGKILL, PROMPT, 1, "died"),
        ("watchdog loop", signal.SIGSTOP, TIMEOUT + PROMPT, 1, "stalled"),
        ("group", signal.SIGKILL, PROMPT, -signal.SIGKILL, None),
        ("group", signal.SIGTSTP, PROMPT, 0, None),
    ],
)
def test_damping_survives_the_end_of_any_process(
    robot, tmp_path, targets, number, within, status, fault
):
    run = start(robot, tmp_path, "--record", tmp_path / "run.mcap").reach("get_up")
    pids = {"loop": run.loop_pid, "watchdog": run.watchdog_pid, "group": -run.pid}
    sent = time.monotonic()
    for target in targets.split():
        os.kill(pids[target], number)
    assert robot.sees("damping") - sent < within
    soon(lambda: not running(pids["loop"]) and not running(pids["watchdog"]))
    robot.sees("none")
    assert set(robot.commands_since(sent)) == {"damping", "none"}
    found, result = run.finish()
    assert found == status
    if fault:
        assert fault in result["fault"] and result["states"][-1] == "passive"
        assert fault in rlrun("replay", tmp_path / "run.mcap")


@pytest.mark.parametrize(
    "cause, status", [("remote", 1), ("key", 1), ("tilt", 1), ("signal", 0), ("supervisor", -9)]
)
def test_a_stalled_loop_does_not_hold_up_damping(robot, tmp_path, cause, status):
    terminal, keyboard = pty.openpty()
    run = start(robot, tmp_path, "--state-timeout", "0.5", stdin=keyboard).reach("get_up")
    robot.where()  # the buttons are up again
    with paused(run.loop_pid) as began:
        if cause == "remote":
            robot.press("L1+X")
        elif cause == "key":
            os.write(terminal, b"p")
        elif cause == "tilt":
            robot.do("fault tilt")
        else:
            os.kill(run.pid, signal.SIGINT if cause == "signal" else signal.SIGKILL)
        assert robot.sees("damping") - began < PROMPT
    robot.sees("none")
    assert robot.commands_since(began) == ["damping", "none"] and run.finish()[0] == status


def test_a_long_pause_of_the_whole_computer_is_a_fault(robot, tmp_path):
    run = start(robot, tmp_path).reach("get_up")
    with paused(run.pid, robot.process.pid, run.loop_pid, run.watchdog_pid):
        time.sleep(0.4)
    robot.sees("damping")
    assert "stalled" in run.log.until("FAULT")


def test_after_a_rival_or_a_restart_nothing_is_stiff_until_the_takeover_passes_again(
    robot, tmp_path
):
    run = start(robot, tmp_path).reach("get_up")
    began = robot.do("fault rival")
    assert robot.sees("damping") - began < PROMPT
    assert "another controller" in run.log.until("FAULT")
    run.log.until("not in control")
    robot.press("A")
    run.log.until("get_up refused: another controller")
    robot.do("clear")
    run.log.until("in control again")
    run.reach("get_up")

    began = robot.do("restart 0.5")
    run.log.until("FAULT: the robot has restarted")
    run.log.until("WILL GO LIMP")  # in spite of --yes: the built-in controller is back
    robot.press("A")
    run.log.until("get_up refused: the robot has restarted")
    assert "stiff" not in robot.commands_since(began)[-1]
    robot.press("start")
    run.log.until("in control again")
    run.reach("locomotion")
    assert run.finish(signal.SIGINT)[0] == 1


def test_a_stop_declines_the_takeover_after_a_restart(robot, tmp_path):
    run = start(robot, tmp_path)
    robot.do("restart 0.5")
    run.log.until("WILL GO LIMP")
    robot.process.stdin.write(b"press start 0.1\nwait 0.1\npress L2+B 1\n")
    assert run.finish()[0] == 1 and "cancelled" in run.log.everything()
    assert sum("controller released" in line for line in robot.log.seen) == 1


def test_a_second_virtual_robot_and_its_battery_are_ignored(robot, tmp_path):
    run = start(robot, tmp_path).reach("locomotion")
    stranger = Robot(robot.net)
    began = stranger.do("battery 5")
    stranger.log.until("stays silent")
    run.log.until("they are ignored")
    robot.do("wait 0.5")
    robot.press("R1+down")
    run.log.until("→ dance")
    assert robot.commands_since(began) == []
