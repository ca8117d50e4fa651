"""Taking control: what is refused with nothing sent, and what must be damped on the way out."""

import os
import pty
import signal
import sys
from subprocess import PIPE

import pytest
from hardware.rig import RLRUN, Lines, Robot, Run

from rlrun.robots.robot import load_robot


def refusal(run, robot):
    assert run.finish() == (2, None)
    said = run.log.everything()
    assert "Traceback" not in said
    assert robot.commands_since(0) == []
    return said


def released(robot):
    return any("released" in line for line in robot.log.seen)


def test_another_variant_and_a_policy_that_needs_a_locked_joint_are_refused(net, tmp_path):
    robot = Robot(net, "g1_29", "--mode-machine", "6")
    assert "--robot g1_29" in refusal(Run(robot, tmp_path, "--yes", name="g1_23"), robot)
    walk = load_robot("g1_29").starter("walk")
    said = refusal(Run(robot, tmp_path, "--yes", "--locomotion", walk), robot)
    assert "waist_roll_joint" in said and str(load_robot("g1_23").starter("walk")) in said
    assert not released(robot)


def test_an_unknown_variant_needs_to_be_vouched_for(net, tmp_path):
    robot = Robot(net, "g1_29", "--mode-machine", "23")
    said = refusal(Run(robot, tmp_path, "--yes"), robot)
    assert "--mode-machine 23" in said and "--interface" not in said
    assert "mode_machine 5" in refusal(Run(robot, tmp_path, "--yes", "--mode-machine", "5"), robot)
    run = Run(robot, tmp_path, "--yes", "--mode-machine", "23").in_control().reach("get_up")
    assert run.finish(signal.SIGINT)[0] == 0


def test_an_unfit_or_unstoppable_or_unheard_robot_is_refused(robot, tmp_path):
    elsewhere = Run(robot, tmp_path, "--yes", "--domain", "7")
    for line, reason in (
        ("fault hot", "temperature"),
        ("flag left_hip_roll 0x80000000", "left_hip_roll_joint reports motor error 0x80000000"),
        ("flag right_wrist_yaw 0x2", "transient overvoltage"),
        ("fault no-remote", "can stop the robot"),
        ("fault stubborn", "error 7008"),
    ):
        robot.do("clear")
        robot.do(line)
        assert reason in refusal(Run(robot, tmp_path, "--yes"), robot)
    assert "lo (127.0.0.1), DDS domain 7" in refusal(elsewhere, robot)
    assert not released(robot)


def test_a_motor_that_fails_during_the_question_is_refused(robot, tmp_path):
    run = Run(robot, tmp_path)
    run.log.until("WILL GO LIMP")
    robot.do("flag left_knee 0x200")
    robot.press("start")
    assert "winding overheated" in refusal(run, robot) and not released(robot)


def test_the_keyboard_cancels_or_confirms_and_a_second_rlrun_never_gets_to_ask(robot, tmp_path):
    terminal, keyboard = pty.openpty()
    first = Run(robot, tmp_path, stdin=keyboard)
    first.log.until("WILL GO LIMP")
    os.write(terminal, b"n")
    assert "cancelled\nNo command was sent" in refusal(first, robot)
    assert not released(robot)

    first = Run(robot, tmp_path, stdin=keyboard)
    first.log.until("WILL GO LIMP")
    said = refusal(Run(robot, tmp_path), robot)
    assert f"another rlrun (pid {first.pid})" in said and "LIMP" not in said
    os.write(terminal, b"y")
    assert first.in_control().finish(signal.SIGQUIT)[0] == 0


def test_the_remotes_stop_cancels_a_takeover_that_has_been_confirmed(robot, tmp_path):
    run = Run(robot, tmp_path)
    run.log.until("WILL GO LIMP")
    robot.process.stdin.write(b"press start 0.1\nwait 0.1\npress L2+B 1\n")
    assert run.finish()[0] == 2 and "cancelled" in run.log.everything()
    assert robot.commands_since(0) == [] and not released(robot)


@pytest.mark.parametrize("way_out", ["stop", "rival", signal.SIGINT, signal.SIGKILL])
def test_every_way_out_after_the_release_damps(robot, tmp_path, way_out):
    run = Run(robot, tmp_path, "--yes")
    robot.log.until("released")
    if way_out == "stop":
        robot.press("L1+X", 1)
    elif way_out == "rival":
        robot.do("fault rival")
    else:
        os.kill(run.pid, way_out)
    robot.sees("damping")
    if run.finish()[0] == 2:  # else a loaded machine got in control first
        assert "the robot was left damped" in run.log.everything()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_exit_during_a_slow_release_damps_until_it_has_happened(robot, tmp_path, number):
    robot.do("fault slow")
    run = Run(robot, tmp_path, "--yes")
    robot.log.until("is stopping")
    os.kill(run.pid, number)
    robot.log.until("controller released")
    robot.sees("damping")
    robot.sees("none")


def test_a_slow_release_is_waited_for_and_the_controller_is_handed_back(robot, tmp_path):
    robot.do("fault slow")
    run = Run(robot, tmp_path, "--yes", "--hand-back").in_control()
    assert robot.commands_since(0) == ["damping"] and "warning: the robot" not in str(run.log.seen)
    robot.do("clear")
    assert run.finish(signal.SIGINT)[0] == 0 and "handed back" in run.log.everything()
    robot.log.until("built-in controller selected")
    run = Run(robot, tmp_path, "--yes", "--hand-back").in_control().reach("get_up")
    assert run.finish(signal.SIGINT)[0] == 0 and "not handed back" in run.log.everything()
    assert sum("selected" in line for line in robot.log.seen) == 1


def test_a_full_disk_is_refused_before_the_question(robot, tmp_path):
    code = """import shutil, sys; from rlrun.cli.main import main
usage = shutil.disk_usage("/"); shutil.disk_usage = lambda _: usage._replace(free=50 << 20)
sys.exit(main(["--robot", "g1_29", "--real", "--interface", "lo", "--skip-validation"]))"""
    run = robot.net.start([sys.executable, "-c", code], stdout=PIPE, stderr=PIPE)
    said, complaint = Lines(run.stdout), Lines(run.stderr)
    assert run.wait() == 2 and "only 50 MB are free" in complaint.everything()
    assert "LIMP" not in said.everything() and not released(robot)


def test_doctor_hears_the_robot_names_a_remedy_and_sends_nothing(net):
    robot = Robot(net, "g1_29", "--mode-machine", "18")
    for line in ("fault hot", "flag waist_pitch 0x200", "flag left_elbow 0x40000000", "battery 12"):
        robot.do(line)
    doctor = net.start([*RLRUN, "doctor", "--interface", "lo", "--seconds", "0.3"], stdout=PIPE)
    said = doctor.communicate()[0].decode()
    failures = "\n".join(line for line in said.splitlines() if line.startswith("FAIL robot"))
    assert doctor.returncode == 1 and failures.count("FAIL") == 3
    assert "stronger waist (mode_machine 18)" in said and "the remote is on" in said
    assert "left_knee_joint: casing 35 °C, winding 125 °C: let it cool" in failures
    assert "waist_pitch_joint reports" in failures and "battery 12%" in failures
    assert robot.commands_since(0) == [] and not released(robot)


def test_a_policy_that_fails_validation_is_refused_before_anything_is_heard(net):
    command = [*RLRUN, "--robot", "g1_23", "--real", "--interface", "lo", "--yes"]
    run = net.start([*command, "--set", "locomotion:action_scale=2"], stdout=PIPE, stderr=PIPE)
    said, complaint = run.communicate()
    assert (run.returncode, said) == (2, b"") and b"fails validation" in complaint
