"""`rlrun train`, as users run it."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import public_exports
import pytest
from commands import RLRUN, environment
from commands import rlrun as command_line
from made_exports import G1_29
from netns import Namespace

pytest.importorskip("rsl_rl")

from rlrun.cli.main import main
from rlrun.exports.loading import load_spec
from rlrun.training.checks import Check
from rlrun.training.trainer import Progress

QUICK = ["--no-report", "--jobs", 1, "--set", "learner.robots=32"]


@pytest.fixture
def clip(tmp_path):
    """Two seconds of the bundled dance."""
    table = np.loadtxt(G1_29.starter("dance") / "motion.csv", delimiter=",")
    np.savetxt(tmp_path / "clip.csv", table[300:400], delimiter=",")
    return tmp_path / "clip.csv"


def test_a_clip_that_the_first_network_cannot_do_is_trained_to_a_pass(shared, tmp_path):
    out = tmp_path / "boxé"
    command_line(
        "motion", "retarget", shared / "motions/human/mixamo_boxing.bvh", tmp_path / "a.csv"
    )
    options = [tmp_path / "a.csv", "--fps", 30, "--out", out, "--jobs", 1]
    options += ["--json", tmp_path / "out.json"]
    said = command_line("train", *options, "--minutes", 0.001, "--no-report", status=1)
    assert "fails" in said and "same command goes on" in said
    process = subprocess.Popen(
        [*RLRUN, "train", *map(str, options), "--minutes", "4"],
        stdout=subprocess.PIPE,
        text=True,
        env=environment(),
    )
    said = ""
    while "M  passes" not in said and (line := process.stdout.readline()):
        said += line
    process.kill()
    process.communicate()
    assert "Resuming" in said and "M  passes" in said, said

    said = command_line("train", *options, "--minutes", 0.001)
    outcome = json.loads((tmp_path / "out.json").read_text())
    assert outcome["passed"] and outcome["samples"] > 300_000 and outcome["cpu_s"] > 5
    assert (out / "report.html").stat().st_size and (out / "video.mp4").stat().st_size
    assert load_spec(out).observation_size == 154
    assert "iterations 1-" in command_line("curves", out)


def test_two_processes_learn_together_with_a_users_term(clip, tmp_path):
    (tmp_path / "terms.py").write_text(
        "from rlrun.training.tracking import TRACKING\n"
        "@TRACKING.reward(weight=0)\n"
        "def low_torque(env):\n"
        "    return abs(env.robots.torque).mean(1)\n"
        "import os, pathlib\n"
        "from rlrun.training.learner import Learner\n"
        "iterate = Learner.iterate\n"
        "def spy(learner):\n"
        "    weights = lambda: float(learner.actor.mlp[0].weight.detach().sum())\n"
        "    before, figures = weights(), iterate(learner)\n"
        "    told = f'{weights() != before} {weights()}'\n"
        "    pathlib.Path(__file__).with_name(os.environ['RANK']).write_text(told)\n"
        "    return figures\n"
        "Learner.iterate = spy\n"
    )
    shutil.copy(clip, tmp_path / "other.csv")
    options = [clip, tmp_path / "other.csv", "--fps", 50, "--robot", "g1_23", *QUICK]
    options += ["--terms", tmp_path / "terms.py", "--set", "rewards.low_torque=-0.01"]
    options += ["--set", "learner.critic_first=0"]
    options += ["--minutes", 0.001, "--out", tmp_path / "out", "--json", tmp_path / "out.json"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
    with Namespace() as net:
        command = [*torchrun, "--nproc-per-node", 2, "-m", "rlrun", "train", *options]
        process = net.start(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        said = process.communicate(timeout=120)[0]
    assert said.count("holds the best policy") == 1, said
    outcome = json.loads((tmp_path / "out.json").read_text())
    first, second = ((tmp_path / rank).read_text() for rank in "01")
    assert first == second and first.startswith("True")
    assert outcome["figures"]["Episode_Reward/low_torque"] < 0
    tracker = load_spec(tmp_path / "out")
    assert tracker.any_motion and tracker.observation_size == 124
    assert {path.name for path in (tmp_path / "out/clips").iterdir()} == {"clip.npz", "other.npz"}


def test_an_original_with_its_margins_is_kept_and_its_folder_is_not_taken_by_another(
    clip, tmp_path, capsys
):
    dance = G1_29.starter("dance")
    out = tmp_path / "out"
    out.mkdir()
    (out / ".rlrun-0123abcd.part").touch()  # as a kill leaves it
    options = ["--from", dance, "--push", 0.05, "--delay", 0.005, "--payload", 1, *QUICK]
    said = command_line("train", *options, "--out", out / "../out", "--json", out / "out.json")
    assert "holds the original" in said and "nothing was trained" in said
    assert json.loads((out / "out.json").read_text())["margins_met"]
    out = out.rename(tmp_path / "renamed")
    options += ["--out", out]
    assert (out / "policy.onnx").read_bytes() == (dance / "policy.onnx").read_bytes()
    before = {path: path.read_bytes() for path in out.glob("*.*")}
    assert main(["train", str(clip), "--fps", "50", "--out", str(out)]) == 2
    assert "another clip, robot or export" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in out.glob("*.*")}

    (out / "config.yaml").write_text("rl_kp: 3")
    assert main(["train", *map(str, options)]) == 2
    assert "config.yaml: contents" in capsys.readouterr().err
    checkpoint = out / "training.checkpoint"
    checkpoint.write_bytes(before[checkpoint][:9999])
    assert main(["train", *map(str, options)]) == 2
    assert "a damaged file" in capsys.readouterr().err


def test_ctrl_c_says_how_to_resume_and_a_second_run_is_kept_out(tmp_path, capsys):
    options = ["train", "--walk", "--out", str(tmp_path / "out"), *map(str, QUICK)]
    process = subprocess.Popen([*RLRUN, *options], stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not list(tmp_path.glob("out/log/*")):
        time.sleep(0.05)
    assert main(options) == 2 and "a run in progress" in capsys.readouterr().err
    process.send_signal(signal.SIGINT)
    assert "The same command resumes" in process.communicate(timeout=30)[1]
    assert process.returncode == 130


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("", "nothing to train"),
        ("CLIP --walk", "clips and --walk"),
        ("CLIP", "add --fps"),
        ("missing.csv --fps 50", "missing.csv"),
        ("CLIP CLIP --fps 50", "a second clip called clip"),
        ("--walk --delay 25", "give it in seconds"),
        ("--walk --device tpu", "--device"),
        ("--walk --set rewards.postur=1", "did you mean rewards.posture"),
        ("--walk --set rewards.posture=high", "a number"),
        ("--walk --set randomisation.delay=-1", "a number from 0"),
        ("--walk --set learner.robot=3", "did you mean learner.robots"),
        ("--walk --set learner.discount=2", "less than 1"),
        ("--walk --set rl_kp=3", "an unknown key"),
        ("--walk --json OUT/config.yaml", "ending"),
        ("--walk --json CLIP", "a file of another kind"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(words, named, clip, tmp_path, capsys):
    words = words.replace("CLIP", str(clip)).replace("OUT", str(tmp_path / "out")).split()
    assert main(["train", *words, "--out", str(tmp_path / "out")]) == 2
    assert named in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_folder_that_holds_something_else_is_left_alone(clip, capsys):
    assert main(["train", "--walk", "--out", str(clip.parent)]) == 2
    assert "something already there" in capsys.readouterr().err
    assert list(clip.parent.iterdir()) == [clip]


def test_a_network_with_a_memory_is_refused(shared, tmp_path, capsys):
    path, _ = public_exports.locate(shared, "unitree_rl_gym/g1", tmp_path)
    assert main(["train", "--from", str(path), "--out", str(tmp_path / "out")]) == 2
    assert "a network with a memory" in capsys.readouterr().err


def test_an_original_gives_way_only_to_wider_margins_at_little_more_error():
    original = Check("", 1, 0.1, 0.3, survived=0.5)
    progress = Progress(original=original, best=original)
    assert progress.is_best(Check("", 1, 0.114, 0.3, survived=0.75))
    assert not progress.is_best(Check("", 1, 0.116, 0.3, survived=1))
    assert not progress.is_best(Check("", 1, 0.05, 0.3, survived=0.5))
    assert not progress.is_best(Check("fell", 0.9, 0.05, 0.3))


def test_only_a_run_that_fails_and_has_long_got_no_further_is_hopeless():
    failing, passing = Check("fell", 0.4, None, None), Check("", 1, 0.1, 0.3)
    assert Progress(samples=40_000_000, best_at=5_000_000, best=failing).hopeless
    assert not Progress(samples=40_000_000, best_at=5_000_000, best=passing).hopeless
    assert not Progress(samples=20_000_000, best_at=1_000_000, best=failing).hopeless
    assert not Progress(samples=70_000_000, best_at=40_000_000, best=failing).hopeless
