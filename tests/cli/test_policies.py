"""Which policies a run loads, and what it says about them."""

import made_exports as made
import pytest

from rlrun.cli.main import main
from rlrun.recording.reader import Recording

WALK = made.G1_23.starter("walk")
DANCE = made.G1_23.starter("dance")


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Gives the names of the policies that were loaded, and the notes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script").write_text("wait 0.01")

    def run(*flags, table=None):
        if table:
            flags += ("--skills", made.dump(tmp_path / "table.yaml", table))
        words = "--robot g1_23 --sim mujoco --headless --fast --script script --record run.mcap"
        assert main([*words.split(), *map(str, flags)]) == 0
        return list(Recording(tmp_path / "run.mcap").policies), capfd.readouterr().err

    return run


@pytest.mark.parametrize(
    ("flags", "table", "skills"),
    [
        ([], None, ["dance"]),
        (["--locomotion", WALK], None, []),
        (["--skill", WALK], None, ["walk"]),
        ([], {"skills": {}}, []),
        ([], {"locomotion": str(WALK)}, []),
        (["--locomotion", WALK], {"skills": {}}, []),
        (["--skill", WALK], {"skills": {"bow": str(DANCE)}}, ["bow", "walk"]),
    ],
)
def test_the_bundled_dance_comes_only_when_nothing_is_named(run, flags, table, skills):
    assert run(*flags, table=table)[0] == ["locomotion", *skills]


@pytest.mark.parametrize("biased", [["dance"], ["locomotion"], ["dance", "locomotion"]])
def test_encoder_biases_that_differ_on_one_robot_are_noted(run, biased):
    bias = [0.03 if name == "left_knee_joint" else 0 for name in made.G1_23.joint_names]
    flags = []
    for name in biased:
        flags += ["--set", f"{name}:encoder_bias={bias}", "--set", f"{name}:use_encoder_bias=true"]
    note = "dance: its encoder bias differs from the walker's at left_knee_joint"
    assert (note in run(*flags)[1]) == (len(biased) == 1)


def test_a_walker_left_blank_is_not_taken_for_the_bundled_one(tmp_path, capfd):
    (tmp_path / "table.yaml").write_text("locomotion:\nskills: {}\n")
    assert main(["--robot", "g1_23", "--sim", "mujoco", "--skills", f"{tmp_path}/table.yaml"]) == 2
    assert "table.yaml: locomotion" in capfd.readouterr().err
