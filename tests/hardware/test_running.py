"""Runs against the virtual robot that must not end in a fall."""

import os
import pty
import signal
import time
from contextlib import suppress

import pytest
from commands import rlrun
from hardware.rig import Robot, Run, paused, soon


@pytest.mark.parametrize(
    "name, flags",
    [("g1_23", ["--rate", "1045"]), ("g1_29", []), ("g1_29", ["--mode-machine", "6"])],
    ids=["repeated ticks", "usual", "waist locked"],
)
def test_the_first_run_recipe_works_as_written_with_the_gate_on(net, tmp_path, name, flags):
    robot = Robot(net, name, *flags)
    run = Run(robot, tmp_path, "--max-speed", "0.3", gate=True)
    run.log.until("WILL GO LIMP")
    assert not any("released" in line or "commands:" in line for line in robot.log.seen)
    robot.press("start")
    run.in_control().reach("get_up")
    robot.press("L2+B")
    run.log.until("→ passive")
    run.reach("locomotion")
    robot.do("sticks 1 0 0")
    soon(lambda: robot.where()[0][0] > 0.3)
    (_, _, height), held = robot.where()
    assert height > 0.6 and not held
    robot.press("R1+down")
    robot.do("sticks 0 0 0")
    run.log.until("→ dance")
    robot.press("R1+up")
    run.log.until("→ locomotion")
    run.get_down()
    run.log.until("→ passive")
    status, result = run.finish(signal.SIGINT)
    ending = ["locomotion", "dance", "locomotion", "get_down", "passive"]
    assert result["states"] == ["passive", "get_up", "passive", "get_up", *ending]
    assert (status, result["fault"], robot.falls) == (0, None, [])


def test_gaps_stalls_a_stranger_and_brief_flags_are_ridden_out_and_replay(robot, tmp_path):
    run = Run(robot, tmp_path, "--yes", "--record", tmp_path / "run.mcap")
    run.in_control().reach("locomotion")
    began = robot.do("sticks 0.3 0 0")
    robot.do("gap 0.15")
    run.log.until("no valid state for")
    robot.do("fault stranger")
    run.log.until("second robot")
    for frozen in ([run.loop_pid], [run.pid, robot.process.pid, run.loop_pid, run.watchdog_pid]):
        robot.do("wait 1")
        robot.where()
        with paused(*frozen):
            time.sleep(0.12)
        run.log.until("the robot keeps its last command")
    robot.do("flag left_knee 0x2 0.2")
    run.log.until("transient overvoltage")
    robot.do("battery 15")
    run.log.until("battery is at 15%")
    robot.press("R1+down")
    run.log.until("dance refused: the battery")
    robot.do("flag right_elbow 0x1000")
    run.log.until("standing still: right_elbow_joint")
    assert robot.commands_since(began) == [] and robot.where()[0][2] > 0.6
    assert run.finish(signal.SIGINT)[0] == 0
    assert "agree" in rlrun("replay", tmp_path / "run.mcap")


def test_a_script_waits_for_a_person_and_a_rehearsal_shows_what_happens_without_one(
    robot, tmp_path
):
    lines = "get_up\nlocomotion\nvelocity 0.8 0 0\nwait 2\nget_down\nuntil passive"
    (tmp_path / "script").write_text(lines)
    run = Run(robot, tmp_path, "--yes", "--script", tmp_path / "script")
    for question, commands in (("feet carry it", "posture"), ("no slack", "policy")):
        run.log.until(question)
        robot.do("wait 1.5")
        robot.where()
        assert robot.commands == commands
        robot.press("start")  # with the gantry still where the robot set out
    robot.log.until("FALL")
    assert "tilt" in run.finish()[1]["fault"]
    soon(lambda: robot.where()[1])  # the gantry comes for it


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
    soon(lambda: os.write(terminal, b"1") and robot.commands == "policy")
    balancing = robot.sees("policy")
    robot.do("wait 0.5")  # for the last of those keys, which would cancel the dance
    robot.press("R1+down")
    robot.do("wait 2")
    robot.where()

    os.close(terminal)
    os.killpg(run.pid, signal.SIGHUP)
    robot.do("fault no-remote")
    with paused(run.pid):
        robot.do("wait 1")
        robot.where()
    robot.do("wait 3")
    assert robot.where()[0][2] > 0.6 and robot.commands_since(balancing) == []

    robot.do("press L2+B 1")
    robot.do("clear")
    robot.sees("damping")
    status, result = run.finish(signal.SIGTERM)
    assert (status, result["states"][-3:]) == (0, ["dance", "locomotion", "passive"])


def test_a_terminal_that_stops_answering_no_longer_counts_as_a_way_to_stop(robot, tmp_path):
    terminal, keyboard = pty.openpty()
    run = Run(robot, tmp_path, "--yes", stdin=keyboard)

    def answer():
        """In two parts, of which the second would be navigation mode if it were a key."""
        while b"\x1b[5n" not in os.read(terminal, 1024):
            pass
        os.write(terminal, b"\x1b[0")
        time.sleep(0.05)
        os.write(terminal, b"n")

    answer()
    run.in_control().reach("dance")
    answer()
    robot.do("fault no-remote")
    run.log.until("leaving dance: no input is left")
    os.write(terminal, b"99p")  # typed into the dead link, and arriving now
    run.log.until("→ passive")
    status, result = run.finish(signal.SIGTERM)
    assert (status, result["states"][-2:]) == (0, ["locomotion", "passive"])
    assert "navigation mode on" not in run.log.everything()
