import csv
import os
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from commands import FAST, RLRUN, environment, rlrun
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from rlrun.cli.main import main
from rlrun.recording.reader import Recording
from rlrun.recording.writer import RESERVE_BYTES
from rlrun.robots.robot import load_robot


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "démo.mcap"
    rlrun("--robot", "g1_29", *FAST, "--demo", "--record", path)
    return path


def test_a_run_replays_without_a_difference_and_exports(run, tmp_path):
    output = rlrun("replay", run, "--csv", tmp_path / "run.csv")
    assert "locomotion → dance → locomotion → get_down" in output and "agree" in output
    with (tmp_path / "run.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert f"{len(rows)} ticks" in output
    assert (rows[3000]["state"], float(rows[3000]["kp.left_knee_joint"])) == (
        "dance",
        pytest.approx(99.098428),
    )


def test_another_policy_differs_at_a_named_step_and_term(run):
    changed = ["--skill", load_robot("g1_29").starter("dance"), "--set", "dof_vel_scale=0.05"]
    assert "dance step 0: observation term dof_vel[" in rlrun("replay", run, *changed, status=1)
    assert "kp of left_knee_joint" in rlrun(
        "replay", run, "--set", "locomotion:rl_kp.3=90", status=1
    )
    assert "locomotion step 0" in rlrun(
        "replay", run, "--locomotion", load_robot("g1_23").starter("walk"), status=1
    )


def test_an_independent_ros_decoder_reads_it(run):
    (first, *_) = Recording(run).batches()
    with run.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        ticks, steps = (
            reader.iter_decoded_messages(topics=[topic]) for topic in ("/tick", "/policy")
        )
        tick = next(m.decoded_message for m in ticks if m.decoded_message.tick == 700)
        step = next(steps).decoded_message
    ours = first.ticks[700]
    assert (tick.q.left_knee, tick.kd.right_wrist_yaw, tick.state) == (
        ours["q"][3],
        ours["kd"][28],
        3,
    )
    np.testing.assert_array_equal(step.action, first.steps[step.tick]["action"])


def test_a_file_cut_anywhere_keeps_what_came_before(run, tmp_path):
    data, counts = run.read_bytes(), []
    for share in (0.3, 0.55, 0.999):
        (tmp_path / "cut").write_bytes(data[: int(len(data) * share)])
        recording = Recording(tmp_path / "cut")
        counts.append(sum(len(batch.ticks) for batch in recording.batches()))
        assert recording.cut_short
    assert 0 < counts[0] < counts[1] < counts[2]


def test_damage_and_foreign_files_are_refused(run, tmp_path):
    data = bytearray(run.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 64] = bytes(64)
    (tmp_path / "damaged").write_bytes(data)
    (tmp_path / "text").write_text("not a recording")
    assert "format version 1 to 2" in rlrun("replay", tmp_path / "text", status=2)
    export = ["--csv", tmp_path / "saved.csv"]
    assert "damage after tick" in rlrun("replay", tmp_path / "damaged", *export, status=2)
    assert (tmp_path / "saved.csv").read_text().count("\n") > 2000


def test_a_recording_is_not_overwritten_by_a_slip_nor_by_a_closed_stdout(run, tmp_path):
    assert "another kind" in rlrun("--robot", "g1_23", *FAST, "--demo", "--json", run, status=2)
    flags = ["--demo", "--record", tmp_path / "r"]
    rlrun("--robot", "g1_23", *FAST, *flags, preexec_fn=lambda: os.close(1))
    assert "agree" in rlrun("replay", tmp_path / "r")


def test_a_killed_run_replays(tmp_path):
    path = tmp_path / "killed.mcap"
    command = [*RLRUN, "--robot", "g1_23", "--sim", "mujoco", "--demo", "--record", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as process:
        next(line for line in process.stdout if "→ locomotion" in line)
        time.sleep(1.5)
        process.send_signal(signal.SIGKILL)
    output = rlrun("replay", path)
    assert "get_up → locomotion" in output and "not closed" in output and "agree" in output


def test_a_full_disk_stops_the_recording_and_not_the_robot(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20))

    output = rlrun(
        "--robot", "g1_23", *FAST, "--demo", "--record", tmp_path / "r", preexec_fn=small_disk
    )
    assert output.count("Recorder stopped") == 1 and "→ get_down" in output
    assert "agree" in rlrun("replay", tmp_path / "r")


def test_the_report_of_a_fall_shows_its_last_seconds_and_keeps_text_as_text(tmp_path):
    path, weak = tmp_path / "<b>.mcap", ["--set", "dance:action_scale=0.1"]
    rlrun("--robot", "g1_23", *FAST, "--demo", *weak, "--record", path, status=1)
    assert "fault: tilt" in rlrun("replay", path, "--report", tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text()
    assert "before the fault" in page and "rad RMS" in page and "&lt;b&gt;.mcap" in page


def test_a_recording_ends_whole_at_the_disks_reserve(tmp_path, monkeypatch, capfd):
    path, disk = tmp_path / "run.mcap", shutil.disk_usage(tmp_path)

    def usage(_):  # another program fills the disk once the policies and some ticks are written
        free = RESERVE_BYTES if path.stat().st_size > 2 << 20 else 100 << 30
        return disk._replace(total=200 << 30, free=free)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    assert main(["--robot", "g1_23", *FAST, "--demo", "--record", str(path)]) == 0
    output = "".join(capfd.readouterr())
    assert output.count("only 256 MB are free") == 1 and f"{path} ends here" in output
    assert "→ get_down" in output
    output = rlrun("replay", path)
    assert "agree" in output and "get_down" not in output and "not closed" not in output
