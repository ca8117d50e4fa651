"""Before taking control: nothing is sent, and the built-in controller is left running."""

import os
import pty
import signal
from subprocess import PIPE

from hardware.rig import RLRUN, Robot, Run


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
    runs = {"--robot g1_29": "g1_23", "waist_roll_joint": "g1_29"}
    runs = {reason: Run(robot, tmp_path, "--yes", name=name) for reason, name in runs.items()}
    for reason, run in runs.items():
        assert reason in refusal(run, robot)
    assert not released(robot)


def test_an_unfit_or_unstoppable_or_unheard_robot_is_refused(robot, tmp_path):
    elsewhere = Run(robot, tmp_path, "--yes", "--domain", "7")
    for fault, reason in (("hot", "temperature"), ("no-remote", "can stop the robot")):
        robot.do("clear")
        robot.do(f"fault {fault}")
        assert reason in refusal(Run(robot, tmp_path, "--yes"), robot)
    assert "lo (127.0.0.1), DDS domain 7" in refusal(elsewhere, robot)
    assert not released(robot)


def test_the_keyboard_cancels_or_confirms_and_a_second_rlrun_is_refused(robot, tmp_path):
    terminal, keyboard = pty.openpty()
    first = Run(robot, tmp_path, stdin=keyboard)
    first.log.until("WILL GO LIMP")
    os.write(terminal, b"n")
    assert "cancelled" in refusal(first, robot)
    assert not released(robot)

    first = Run(robot, tmp_path, stdin=keyboard)
    first.log.until("WILL GO LIMP")
    os.write(terminal, b"y")
    robot.sees("damping")
    second = Run(robot, tmp_path, "--yes")
    assert f"(pid {first.loop_pid})" in second.log.until("another controller")
    assert second.finish()[0] == 2
    assert first.finish(signal.SIGQUIT)[0] == 0


def test_doctor_hears_the_robot_names_a_remedy_and_sends_nothing(robot):
    robot.do("fault hot")
    doctor = robot.net.start(
        [*RLRUN, "doctor", "--interface", "lo", "--seconds", "0.3"], stdout=PIPE
    )
    said = doctor.communicate()[0].decode()
    assert doctor.returncode == 1
    assert "g1_29 (mode_machine 5)" in said and "the remote is on" in said
    assert "left_knee_joint: casing 35 °C, winding 125 °C: let it cool" in said
    assert robot.commands_since(0) == [] and not released(robot)


def test_a_policy_that_fails_validation_is_refused_before_anything_is_heard(net):
    command = [*RLRUN, "--robot", "g1_23", "--real", "--interface", "lo", "--yes"]
    run = net.start([*command, "--set", "locomotion:action_scale=2"], stdout=PIPE, stderr=PIPE)
    said, complaint = run.communicate()
    assert (run.returncode, said) == (2, b"") and b"fails validation" in complaint
