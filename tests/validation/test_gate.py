import json
import multiprocessing
import shutil
import threading

import numpy as np
import onnx
import pytest

import rlrun
from rlrun.cli.main import main
from rlrun.errors import InputError
from rlrun.exports.loading import load_spec
from rlrun.exports.write import write_native
from rlrun.fsm.skills import Skills
from rlrun.robots.robot import load_robot
from rlrun.session.choices import choose
from rlrun.session.policies import Policies
from rlrun.validation import gate

WALK, DANCE = (load_robot("g1_23").starter(skill) for skill in ("walk", "dance"))


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def skills(dance=DANCE, walking=None, **overrides):
    walker = load_spec(WALK, walking)
    return Skills(walker.robot, walker, [load_spec(dance, {"motion_end": 2.0} | overrides)])


def test_a_pass_is_remembered_by_content(monkeypatch, tmp_path):
    def validated(table):
        said = []
        gate.require_pass(table, said.append)
        return [line.split()[1] for line in said]

    threads = threading.enumerate()
    assert validated(skills()) == ["locomotion", "dance"]
    assert set(threading.enumerate()) <= set(threads) and not multiprocessing.active_children()
    moved = shutil.copytree(DANCE, tmp_path / "moved")
    assert validated(skills(moved)) == []
    assert validated(skills(**{"rl_kp.0": 41})) == ["dance"]
    with (moved / "motion.csv").open("a") as file:
        file.write("\n")
    assert validated(skills(moved)) == ["moved"]
    assert validated(skills(walking={"rl_kp.0": 41})) == ["locomotion", "dance"]
    monkeypatch.setattr(gate, "_code_hash", lambda: "after an edit")
    assert validated(skills()) == ["locomotion", "dance"]


def test_the_gate_judges_what_was_loaded_and_not_what_lies_on_the_disk_by_then(tmp_path):
    folder = shutil.copytree(DANCE, tmp_path / "dance")
    network = onnx.load(folder / "policy.onnx")
    weights = max(network.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    weights.raw_data = np.frombuffer(weights.raw_data, np.float32)[::-1].tobytes()
    onnx.save(network, folder / "policy.onnx")
    scrambled = skills(folder)
    shutil.copy(DANCE / "policy.onnx", folder)
    gate.require_pass(skills(folder), print)
    with pytest.raises(InputError, match="dance fails"):
        gate.require_pass(scrambled, print)


def test_no_pass_is_remembered_for_a_users_term_since_it_may_depend_on_anything():
    module = {"sign": 1}
    rlrun.observation_term("gyro")(lambda step: step.state.gyro * module["sign"])
    walker = load_spec(WALK, {"observations.0": "gyro"})
    gate.require_pass(Skills(walker.robot, walker, []), print)
    module["sign"] = -8
    with pytest.raises(InputError, match="locomotion fails"):
        gate.require_pass(Skills(walker.robot, walker, []), print)


def test_a_failure_is_refused_every_time():
    for _ in range(2):
        with pytest.raises(InputError, match=r"(?s)dance fails.*clip_order.*rlrun validate"):
            gate.require_pass(skills(motion_joint_order="isaac_lab"), print)


def test_the_gate_takes_a_waiver_from_the_labs_files_and_from_nowhere_else(tmp_path, capsys):
    folder = shutil.copytree(DANCE, tmp_path / "dance")
    (folder / "motion.csv").rename(folder / "motion_100hz.csv")
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("motion.csv", "motion_100hz.csv"))
    assert main(["validate", str(folder), "--set", "motion_end=2.0", "--waive", "clip_rate"]) == 0
    with pytest.raises(InputError, match=r"(?s)clip_rate.*under `waive`"):
        gate.require_pass(skills(folder), print)

    entry = {"path": str(folder), "set": {"motion_end": 2.0}, "waive": {"clip_rate": "misnamed"}}
    (tmp_path / "table.yaml").write_text(json.dumps({"skills": {"bow": entry}}))
    robot = load_robot("g1_23")
    table = Policies(robot, choose(robot, {}, None, tmp_path / "table.yaml"), {})
    gate.require_pass(table.skills(), print)
    assert "bow passed with clip_rate waived: misnamed" in capsys.readouterr().out

    config.write_text(config.read_text() + "  waive: [clip_rate]\n")
    gate.require_pass(skills(folder), print)
    assert "dance passed with clip_rate waived" in capsys.readouterr().out


def test_a_pass_with_an_override_does_not_excuse_the_same_value_in_a_file(shared, tmp_path):
    spec = load_spec(shared / "exports/beyondmimic/jump")
    kp = (spec.kp * 1.25).tolist()
    write_native(load_spec(spec.draft.file, {"rl_kp": kp}), tmp_path / "stiff")
    walker = load_spec(spec.robot.starter("walk"))
    gate.require_pass(
        Skills(spec.robot, walker, [load_spec(tmp_path / "stiff", {"rl_kp": kp})]), print
    )
    with pytest.raises(InputError, match="metadata"):
        gate.require_pass(Skills(spec.robot, walker, [load_spec(tmp_path / "stiff")]), print)
