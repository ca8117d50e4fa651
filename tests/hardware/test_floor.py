"""With no gantry, against the virtual robot, and by the remote alone."""

import signal

import families
import pytest
from commands import rlrun
from hardware.rig import Robot, Run


def test_wbc_passes_the_gate_gets_up_dances_and_lies_down(net, shared, tmp_path):
    robot = Robot(net, "g1_29", "--start", "back")
    flags = ["--yes", "--tracker", families.path(shared, "wbc_mjlab"), "--fps", "60"]
    flags += ["--skill", shared / "motions/g1/M_ShortMove14.csv", "--record", tmp_path / "run"]
    flags += ["--get-up", families.wbc_clip(shared, "getup_01")]
    flags += ["--get-down", families.wbc_clip(shared, "liedown_01")]
    run = Run(robot, tmp_path, *flags, gate=True)
    for name in ("M_ShortMove14", "stream", "get_up", "get_down"):  # the walker may be remembered
        run.log.until(f"validating {name}")
    run.in_control()
    robot.press("A")
    run.log.until("→ locomotion")
    assert robot.where()[0][2] > 0.7
    robot.press("R2+A")
    run.log.until("→ M_ShortMove14")
    run.log.until("→ locomotion")
    robot.press("B", 1.2)
    run.log.until("→ passive")
    robot.log.until("was lying still")
    (_, _, height), held = robot.where()
    status, result = run.finish(signal.SIGINT)
    assert (status, result["fault"], robot.falls, held) == (0, None, [], False) and height < 0.15
    assert "agree" in rlrun("replay", tmp_path / "run")


@pytest.mark.parametrize("side", ["back", "front", "left", "right"])
def test_amp_gets_up(net, shared, tmp_path, side):
    robot = Robot(net, "g1_29", "--start", side)
    amp = families.path(shared, "amp_mjlab")
    flags = "--yes", "--get-up", amp, "--locomotion", amp, "--set", "preset=amp_mjlab"
    run = Run(robot, tmp_path, *flags).in_control()
    robot.press("A")
    assert "→ locomotion" in run.log.until(("→ locomotion", "refused", "FAULT"))
    robot.do("wait 0.5")
    (_, _, height), held = robot.where()
    assert height > 0.65 and not held and robot.falls == []
