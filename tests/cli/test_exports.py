"""inspect, import and parity."""

import re

import made_exports as made
import numpy as np
import pytest
from commands import rlrun
from made_exports import term


def test_inspect_shows_the_layout_and_where_it_came_from(tmp_path):
    terms = {"base_ang_vel": term(0.2, 5), "joint_pos_rel": term(history=5)}
    output = rlrun("inspect", made.unitree(tmp_path, terms, 130), "--set", "rl_kd=3")
    for row in (
        r"producer +unitree_rl_lab",
        r"ang_vel +0:15 +0.2 +4 3 2 1 0",
        r"1 +right_hip_pitch_joint +6 +0.06 +40.06 +3 +0.25",
        r"rl_kp ← stiffness",
        r"--set +rl_kd",
    ):
        assert re.search(row, output), output


def test_import_never_writes_over_anything(tmp_path):
    export = made.rl_sar(tmp_path, base={"use_encoder_bias": True, "encoder_bias": [0.1] * 23})
    rlrun("import", export, export.parent / "copy")
    assert "encoder_bias" in (export.parent / "copy/config.yaml").read_text()
    before = (export / "config.yaml").read_text()
    assert "nothing was written" in rlrun("import", export.parent / "copy", export, status=2)
    assert (export / "config.yaml").read_text() == before


def test_an_import_names_each_joints_value_and_an_edit_takes_effect(tmp_path):
    rlrun("import", made.unitree(tmp_path, {"base_ang_vel": term()}, 3), tmp_path / "out")
    config = tmp_path / "out/config.yaml"
    config.write_text(re.sub(r"40.03 +# left_knee_joint", "77", config.read_text()))
    assert re.search(r"left_knee_joint +3 +0.03 +77 ", rlrun("inspect", config))


def test_parity_names_the_first_step_and_term_with_a_users_own_term(tmp_path):
    (tmp_path / "terms.py").write_text(
        "import rlrun\nrlrun.observation_term('k')(lambda s: [s.index])"
    )
    export = made.rl_sar(tmp_path, 24, observations=["k", "dof_vel"])
    dq = np.ones((9, 29))
    obs = np.column_stack([np.arange(9), dq[:, :23] / 20])
    trace = {"q": dq, "dq": dq, "quat": np.eye(4)[[0] * 9], "gyro": dq[:, :3], "obs": obs}
    command = ["parity", export, tmp_path / "t.npz", "--terms", tmp_path / "terms.py"]
    np.savez(tmp_path / "t.npz", **trace)
    assert "9 steps agree" in rlrun(*command)
    obs[5:, 4] = 1
    np.savez(tmp_path / "t.npz", **trace)
    assert "step 5: observation term dof_vel[left_knee_joint] is 0.05" in rlrun(*command, status=1)
    np.savez(tmp_path / "t.npz", q=dq)
    assert "no dq" in rlrun(*command, status=2)


def test_paths_may_stand_anywhere_among_the_options(tmp_path):
    output = rlrun("validate", "first", "--jobs", 1, "second", "--seed", 1, "third", status=2)
    assert all(f"rlrun: {name}" in output for name in ("first", "second", "third"))
    rlrun("import", made.G1_23.starter("walk"), "--set", "rl_kp=040", tmp_path / "out")
    assert "rl_kp: 40.0\n" in (tmp_path / "out/config.yaml").read_text()


def test_a_bad_scene_is_blamed_and_not_the_export(tmp_path):
    (tmp_path / "scene.xml").write_text("<mujoco/>")
    flags = ["--scene", tmp_path / "scene.xml"]
    output = rlrun("validate", made.G1_23.starter("walk"), *flags, status=2)
    assert output.startswith(f"rlrun: {tmp_path}/scene.xml") and "FAIL" not in output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gyro": np.zeros(9, "f8,f8,f8")}, "t.npz: gyro"),
        ({"gyro": np.full((9, 3), "1")}, "expected: numbers"),
        ({"gyro": np.where(np.arange(27).reshape(9, 3) == 13, np.nan, 0)}, "infinity at step 4"),
        ({"quat": np.eye(9, 4)}, "a length of 0 at step 4"),
        ({}, "copy or write the file again"),
    ],
)
def test_a_bad_trace_is_named(tmp_path, change, message):
    q = np.random.default_rng(0).normal(size=(9, 23)).round(1)
    trace = {"q": q, "dq": q, "q_target": q, "gyro": q[:, :3], "command": q[:, :3]}
    path = tmp_path / "t.npz"
    np.savez_compressed(path, **trace | {"quat": np.eye(4)[[0] * 9]} | change)
    if not change:
        data = path.read_bytes()
        path.write_bytes(data[:60] + bytes(40) + data[100:])
    assert message in rlrun("parity", made.G1_23.starter("walk"), path, status=2)
