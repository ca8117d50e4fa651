"""General trackers, commanded walkers and get-up policies, against their producers' own traces."""

import shutil

import families
import numpy as np
import pytest
import yaml
from made_exports import dump, network

import rlrun
from rlrun.exports.write import write_native
from rlrun.policy.parity import first_difference, read_trace


def load(shared, name):
    row = families.manifest(shared)[name]
    overrides = dict(families.PRESETS.get(name.partition("/")[0], {}))
    if row["clip"]:
        overrides["motion_file"] = shared / "families" / row["clip"]
    return rlrun.load_policy(shared / "families" / row["entry"], "g1_29", overrides), row


def copied(shared, tmp_path, family):
    folder = shutil.copytree(
        shared / "families" / family, tmp_path / family, copy_function=shutil.copyfile
    )
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o700)
    return folder


def test_the_list_is_complete(shared):
    assert set(families.TRACES) == set(families.manifest(shared))


@pytest.mark.parametrize("name", families.TRACES)
def test_every_step_matches_the_golden_trace(shared, name, tmp_path):
    policy, row = load(shared, name)
    golden = dict(np.load(shared / "families" / row["golden"]))
    assert not policy.spec.draft.notes
    for _ in range(2):  # the second time shows that a reset leaves nothing behind
        for k in range(row["steps"]):
            state = rlrun.RobotState(*(golden[key][k] for key in ("q", "dq", "quat", "gyro")))
            if k == 0:
                policy.reset(state)
            named = {key: golden[f"command_{key}"][k] for key in row["commands"]}
            command = policy.step(state, velocity=golden["command"][k], **named)
            ours = policy.observation, policy.action, command.q, command.kp, command.kd
            for key, values in zip(("obs", "action", "q_target", "kp", "kd"), ours, strict=True):
                assert np.abs(values - golden[key][k]).max() < row["tolerance"], (key, k)

    write_native(policy.spec, tmp_path / "imported")
    copy = rlrun.load_policy(tmp_path / "imported")
    trace = read_trace(shared / "families" / row["golden"], copy)
    assert first_difference(copy, trace, row["tolerance"]) is None
    assert (copy.command.values == policy.command.values).all()


@pytest.mark.parametrize(
    ("family", "inside"),
    [
        ("twist2", ""),
        ("twist2", "deploy_real/robot_control/configs/g1.yaml"),
        ("wbc_mjlab", ""),
        ("wbc_mjlab", "config/policy/wbc/params/config.yaml"),
        ("wbc_mjlab", "config/policy/wbc/params/policy.onnx"),
        ("falcon", ""),
        ("falcon", "sim2real/config/g1/g1_29dof_falcon.yaml"),
    ],
)
def test_any_natural_path_gives_the_same_policy(shared, family, inside):
    usual = rlrun.load_policy(families.path(shared, family)).spec
    other = rlrun.load_policy(shared / "families" / family / inside).spec
    assert other.network.file.data == usual.network.file.data
    assert other.settings == usual.settings


@pytest.mark.parametrize(("family", "preset"), [("openhomie", "homie"), ("amp_mjlab", "amp_mjlab")])
def test_a_preset_is_offered_and_never_assumed(shared, family, preset):
    path = families.path(shared, family)
    with pytest.raises(rlrun.InputError, match=f"--set preset={preset},"):
        rlrun.load_policy(path)
    with pytest.raises(rlrun.InputError, match=f"'gmt'\n.*expected: {preset}"):
        rlrun.load_policy(path, overrides={"preset": "gmt"})


def test_a_preset_does_not_replace_a_description(shared):
    with pytest.raises(rlrun.InputError, match="for a bare network"):
        rlrun.load_policy(families.path(shared, "falcon"), overrides={"preset": "homie"})


def test_twist2_takes_other_weights_and_its_yamls_values(shared, tmp_path):
    folder = copied(shared, tmp_path, "twist2")
    config = folder / "deploy_real/robot_control/configs/g1.yaml"
    dump(config, yaml.safe_load(config.read_text()) | {"kps": [77] * 29, "action_scale": 0.3})
    policy = rlrun.load_policy(network(folder / "logs/mine.onnx", 1432, 29))
    assert set(policy.command.kp) == {77} and set(policy.spec.actions.scale) == {0.3}
    with pytest.raises(rlrun.InputError, match="takes 1400"):
        rlrun.load_policy(network(folder / "logs/narrow.onnx", 1400, 29))


def test_wbc_with_one_command_term_a_history_and_targets_from_an_offset(shared, tmp_path):
    folder = copied(shared, tmp_path, "wbc_mjlab") / "config/policy/wbc/params"
    config = yaml.safe_load((folder / "config.yaml").read_text())
    robot_terms = dict(list(config["actor_observations"].items())[5:])
    scale = np.linspace(1, 2, 39)
    config["actor_observations"] = {"command": {"scale": scale.tolist()}} | robot_terms
    config["tracking"]["actor_history_length"] = 2
    config["action"] |= {"action_mode": "default_relative", "offset": [0.1] * 29}
    dump(folder / "config.yaml", config)
    network(folder / "policy.onnx", 264, 29)
    policy = rlrun.load_policy(
        folder, overrides={"motion_file": families.wbc_clip(shared, "walk_01")}
    )
    golden = np.load(shared / "families/golden/wbc_mjlab.walk_01.npz")
    for k in range(3):
        command = policy.step(
            rlrun.RobotState(*(golden[n][k] for n in ("q", "dq", "quat", "gyro")))
        )
        both = golden["obs"][[max(k - 1, 0), k]]
        expected = [both[:, :39] * scale, *np.hsplit(both[:, 39:103], [3, 6, 35])]
        assert policy.observation[:206] == pytest.approx(
            np.hstack([*map(np.ravel, expected)]), abs=1e-4
        )
        assert command.q == pytest.approx(0.1 + policy.action * config["action"]["scale"])


def test_falcons_yaml_is_chosen_by_its_widths_and_may_leave_the_arms_free(shared, tmp_path):
    folder = copied(shared, tmp_path, "falcon") / "sim2real"
    config = yaml.safe_load((folder / "config/g1/g1_29dof_falcon.yaml").read_text())
    config["obs_dict"]["actor_obs"] = ["sin_phase", "command_stand", "cos_phase", "actions"]
    config["obs_dims"] |= {"actions": 15, "sin_phase": 1, "cos_phase": 1}
    config["obs_scales"] |= {"sin_phase": 1, "cos_phase": 1}
    config["history_length_dict"]["actor_obs"] = 1
    config["DEFAULT_DOF_ANGLES"][18] = 0.5
    dump(folder / "config/g1/legs.yaml", config)  # its model_path names the other network
    assert rlrun.load_policy(folder / "models/falcon").action.size == 29
    policy = rlrun.load_policy(network(folder / "models/legs/g1_29dof.onnx", 18, 15))
    state = rlrun.RobotState(np.zeros(29), np.zeros(29), [1, 0, 0, 0], [0, 0, 0])
    for k, flag in enumerate([0, 1, 1, 0]):
        command = policy.step(state, stepping=flag, arms=np.full(14, 0.2))
        angle = 2 * np.pi * flag * 0.02 * k / 0.9
        assert policy.observation[15:] == pytest.approx([flag, np.cos(angle), np.sin(angle)])
        assert command.q[15:] == pytest.approx(np.add(config["DEFAULT_DOF_ANGLES"][15:], 0.2))
