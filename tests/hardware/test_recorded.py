"""Runs against the virtual robot, judged by their recordings."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from commands import rlrun
from driving import Simulated, starter
from hardware.rig import Run, soon
from public_exports import locate

from rlrun.exports.loading import load_spec
from rlrun.fsm.skills import Skills
from rlrun.recording.reader import Recording


def ticks_of(path):
    return np.concatenate([batch.ticks for batch in Recording(path).batches()])


def test_a_run_is_recorded_unasked_and_replays_after_a_kill_mid_dance(robot, tmp_path):
    run = Run(robot, tmp_path, "--yes")
    path = Path(run.log.until("recording to").partition("recording to ")[2])
    run.in_control().reach("dance")
    soon(lambda: ticks_of(path)["step"][-4:].max() * 0.02 > 2 and ticks_of(path)["state"][-1] > 3)
    os.kill(run.pid, signal.SIGKILL)
    robot.sees("damping")
    output = rlrun("replay", path, "--report", tmp_path / "run.html")
    assert all(part in output for part in ("validation skipped", "→ dance", "not closed", "agree"))
    assert ticks_of(path)["battery"][-1] == 90
    assert all(
        part in (tmp_path / "run.html").read_text() for part in ("Temperature", "Battery", "p99")
    )


class Informed(Simulated):
    """The simulator, telling the controller the truth in place of its estimate."""

    def __init__(self, skills):
        super().__init__(skills)
        self.simulator.true_state = True


def test_a_tracker_does_as_well_on_the_estimate_as_on_ground_truth(shared, robot, tmp_path):
    export, _ = locate(shared, "beyondmimic/violin", tmp_path)
    run = Run(robot, tmp_path, "--yes", "--skill", export, "--record", tmp_path / "run.mcap")
    run.in_control().reach("Violin", skill="Violin")
    run.log.until("→ locomotion")
    assert run.finish(signal.SIGINT)[0] == 0 and "estimate" not in run.log.everything()
    assert "agree" in rlrun("replay", tmp_path / "run.mcap")

    spec, ticks = load_spec(export), ticks_of(tmp_path / "run.mcap")
    steps = ticks[
        (ticks["state"] == Recording(tmp_path / "run.mcap").states.index("Violin"))
        & (ticks["step"] >= 0)
    ]
    error = np.sqrt(np.mean((steps["q"] - spec.motion.angles(spec.robot.joint_names)) ** 2))
    ideal = Informed(Skills(spec.robot, starter("g1_29", "walk"), [spec])).reach("Violin")
    assert error == pytest.approx(ideal.finish_skill(), rel=0.15)
