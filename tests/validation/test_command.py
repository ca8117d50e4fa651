import json
import re
import shutil

import pytest

from rlrun.cli.main import main
from rlrun.exports.loading import load_spec
from rlrun.exports.write import write_native
from rlrun.robots.robot import load_robot

DANCE = load_robot("g1_23").starter("dance")


@pytest.fixture
def validate(tmp_path):
    def run(*words):
        output = tmp_path / "result.json"
        command = ["validate", *words, "--set", "motion_end=1.5", "--json", output, "--jobs", 1]
        status = main(list(map(str, command)))
        return status, json.loads(output.read_text(), parse_constant=pytest.fail)

    return run


def edited(folder, old, new):
    config = shutil.copytree(DANCE, folder) / "config.yaml"
    config.write_text(config.read_text().replace(old, new))
    return folder


def test_a_pass_claims_no_safety_and_its_report_stands_alone(validate, tmp_path, capsys):
    folder, report = shutil.copytree(DANCE, tmp_path / "<b>$é\\x$"), tmp_path / "report.html"
    status, result = validate(folder, "--report", report, "--fix", tmp_path / "fixed")
    assert (status, result["verdict"], result["causes"]) == (0, "pass", [])
    assert "no proof of safety" in capsys.readouterr().out
    assert not (tmp_path / "fixed").exists()
    assert result["margins"]["limits"]["delay"]["survives"] >= 0.01
    page = report.read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "<canvas" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_a_failure_is_repaired_only_into_a_new_folder(validate, tmp_path, capsys):
    folder = edited(
        tmp_path / "bad", "motion_fps: 50", "motion_fps: 50\n  motion_joint_order: isaac_lab"
    )
    before = (folder / "config.yaml").read_bytes()
    status, result = validate(folder, "--fix", tmp_path / "fixed", "--report", tmp_path / "r.html")
    assert (status, result["causes"][0]["kind"]) == (1, "motion_joint_order")
    assert "+ motion_joint_order: [0, 1, 2, 3," in capsys.readouterr().out
    assert (folder / "config.yaml").read_bytes() == before
    assert validate(tmp_path / "fixed")[0] == 0
    assert main(["validate", str(folder), "--fix", str(tmp_path / "fixed")]) == 2


def test_an_export_that_does_not_load_still_gets_its_json(validate, tmp_path):
    status, result = validate(edited(tmp_path / "bad", "    - ang_vel\n", ""))
    assert (status, result["verdict"]) == (2, "fail")
    assert result["causes"][0]["kind"] == "observation_width" and result["causes"][0]["verified"]
    status, result = validate(tmp_path / "nothing", "--report", tmp_path / "r.html")
    assert (status, result["verdict"], result["causes"][0]["fix"]) == (2, "fail", "check the path")


def test_several_exports_are_ranked(validate, tmp_path):
    worse = edited(tmp_path / "$\\worse$", "dof_pos_scale: 1.0", "dof_pos_scale: 0.6")
    bad = edited(tmp_path / "bad", "dof_vel_scale: 1.0", "dof_vel_scale: 20.0")
    status, result = validate(bad, worse, DANCE, "--report", tmp_path / "r.html")
    assert (status, result["best"]) == (0, str(DANCE))
    assert [row["path"] for row in result["ranking"]] == [str(DANCE), str(worse), str(bad)]
    assert "<img" in (tmp_path / "r.html").read_text()


def test_walkers_are_ranked_on_the_same_commands_and_equals_tie(tmp_path, capsys):
    walk = load_spec(DANCE.parent / "walk")
    variants = {
        "narrow": {"command_ranges": [[-0.1, 0.2], [-0.1, 0.1], [-0.1, 0.1]]},
        "own": {},
        "twin": {"rl_kp": walk.kp * 1.002},
    }
    for name, overrides in variants.items():
        write_native(load_spec(DANCE.parent / "walk", overrides), tmp_path / name)
    paths = [str(tmp_path / name) for name in variants]
    assert main(["validate", *paths, "--json", str(tmp_path / "json")]) == 0
    ranking = json.loads((tmp_path / "json").read_text())["ranking"]
    assert [row["rank"] for row in ranking] == [1, 1, 3] and ranking[2]["path"] == paths[0]
    assert all(row["spread"] > 0 for row in ranking)
    assert "cannot tell it from 1 other" in capsys.readouterr().out


def test_a_suspect_is_written_only_if_that_is_asked_for(tmp_path):
    ranges = "command_ranges=[[-2.4, 2.4], [-1, 1], [-2, 2]]"
    command = ["validate", str(DANCE.parent / "walk"), "--set", ranges, "--fix", str(tmp_path)]
    assert main(command) == 1 and not any(tmp_path.iterdir())
    assert main([*command, "--apply-suspects"]) == 1
    assert load_spec(tmp_path).command_ranges[0][1] < 2.4


def test_a_clip_too_short_to_measure_says_so(capsys):
    assert main(["validate", str(DANCE), "--set", "motion_end=0.06"]) == 0
    assert "nothing was measured" in capsys.readouterr().out


def test_a_scene_is_used_and_blamed(validate, tmp_path):
    own = load_robot("g1_23").model_path
    shutil.copytree(own.parents[1] / "g1_parts", tmp_path / "g1_parts")
    scene = shutil.copytree(own.parent, tmp_path / "heavy") / own.name
    scene.write_text(re.sub(r'mass="[7-9]\.\d+"', 'mass="90"', scene.read_text()))
    status, result = validate(DANCE, "--scene", scene)
    assert (status, result["causes"][0]["kind"]) == (1, "scene")
    assert result["model"]["mass_kg"] > 100


@pytest.mark.parametrize(
    "words", [["--waive", "nan"], [DANCE, "--fix", "out"], ["--report", "policy.onnx"]]
)
def test_bad_arguments_are_refused(words, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DANCE, tmp_path / "copy"))
    assert main(["validate", str(DANCE), *map(str, words)]) == 2
    assert "next:" in capsys.readouterr().err
