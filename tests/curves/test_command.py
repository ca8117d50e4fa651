"""`rlrun curves` as a user runs it."""

import json
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("tensorboard")

from rlrun.cli.main import main

RISING = {"Train/mean_reward": np.linspace(1, 30, 200)}


def curves(*arguments):
    return main(["curves", *map(str, arguments)])


def test_a_collapse_is_exit_0_with_the_checkpoint_to_go_back_to(runs, capsys):
    reward = runs.curves(reward={0: 1, 0.7: 30, 0.72: 3})["reward"]
    folder = runs.write("run", {"Train/mean_reward": reward}).parent
    for iteration in (300, 425, 599):
        (folder / f"model_{iteration}.pt").touch()
    for _ in range(2):  # the second replaces the first
        assert curves(folder, "--json", runs.folder / "out.json") == 0
    result = json.loads((runs.folder / "out.json").read_text())
    (found,) = result["findings"]
    assert (result["format_version"], found["kind"]) == (1, "collapsing")
    assert 350 < result["best_iteration"] <= found["iteration"] < 425
    assert result["runs"][0]["checkpoint"] == "model_300.pt"
    assert found["text"] in " ".join(capsys.readouterr().out.split())


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_terminal_and_the_report(runs, capsys):
    odd = "<b>歩く $\\x$ \x1b[2J"
    for name in (odd, "é\udcff"):
        runs.write(name, RISING | {f"Episode_Reward/{odd}": np.ones(200)})
    report = runs.folder / "report.html"
    assert curves(runs.folder, "--report", report, "--json", runs.folder / "out.json") == 0
    printed = capsys.readouterr().out
    page = report.read_text(encoding="utf-8")
    assert "seeds_agree" in printed and "歩く" in printed and "\x1b" not in printed
    assert "&lt;b&gt;歩く" in page and "<b>" not in page
    assert page.count('src="data:image/png') == page.count("src=") == 3


@pytest.mark.parametrize(
    ("contents", "found"),
    [
        (None, "no event files"),
        (b"", "an empty file"),
        (b"iteration,reward\n0,1.5\n", "not a TensorBoard event file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_what_is_no_log_is_refused(tmp_path, capsys, contents, found):
    if contents is not None:
        (tmp_path / "events.out.tfevents.1").write_bytes(contents)
    assert curves(tmp_path) == 2
    error = capsys.readouterr().err
    assert found in error and str(tmp_path) in error and "next:" in error


def test_other_mistakes_are_named(runs, capsys):
    assert curves(runs.folder / "absent") == 2
    assert "no such folder" in capsys.readouterr().err
    assert curves(runs.write("other", {"accuracy": [1]})) == 2
    assert "such as accuracy" in capsys.readouterr().err
    log = runs.write("run", RISING)
    assert curves(log, "--json", log) == 2
    assert "a file of another kind" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("absent", "status", "said"),
    [("torch", 0, "LEARNING"), ("tensorboard", 2, "pip install tensorboard")],
)
def test_it_needs_tensorboard_but_not_torch(runs, absent, status, said):
    code = f"import sys; sys.modules[{absent!r}] = None; import rlrun.cli.main as m; exit(m.main())"
    command = [sys.executable, "-c", code, "curves", runs.write("run", RISING)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == status and said in done.stdout + done.stderr, done.stderr
