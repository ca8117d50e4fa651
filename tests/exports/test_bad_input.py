"""Mistakes are refused by name, and ordinary files are not mistakes."""

import shutil
import tempfile
from pathlib import Path

import made_exports as made
import numpy as np
import onnx
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from made_exports import ISAAC_SLOTS, SLOTS, by_slot, term

from rlrun import InputError, load_policy
from rlrun.exports.settings import Settings

MISNAMED = [name.replace("wrist_roll", "wrist_yaw") for name in made.G1_23.joint_names]
TRACKING = {
    "observations": ["whole_body_tracking/motion_command"],
    "motion_file": str(made.DANCE_CSV),
    "inputs": 46,
}


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        load_policy(path, **options)
    assert all(part in str(caught.value) for part in ("found:", "expected:", "next:"))
    return str(caught.value)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": 81}, ["78 values", "takes 81", "adding lin_vel", "23  dof_pos"]),
        ({"inputs": 390}, ["a history of 5 frames"]),
        ({"observations": ["ang_vell"]}, ["'ang_vell'", "did you mean 'ang_vel'"]),
        ({"action_scael": 1}, ["config.yaml: action_scael", "did you mean 'action_scale'"]),
        ({"smooth": 1, "ramp": 2}, ["--set ramp=null", "--set smooth=null"]),
        ({"observations": ["scan", "ball"]}, ["'scan', 'ball'"]),
        ({"model_name": "polcy.onnx"}, ["no such file", "did you mean policy.onnx"]),
        ({"base": {"joint_names": MISNAMED}}, ["left_wrist_yaw_joint, right", "g1_23 lacks"]),
        ({"base": {"decimaton": 4}}, ["base.yaml: decimaton", "'decimation'"]),
        ({"action_scale": None}, ["action_scale", "--set action_scale=VALUE"]),
        ({"ang_vel_scale": None}, ["--set ang_vel_scale=VALUE"]),
        ({"joint_mapping": [0, *range(22)]}, ["left_hip_pitch_joint repeated"]),
        (
            {"rl_kp": [1] * 25, "torque_limits": [1] * 25},
            ["rl_kp has 25 values for 23", "torque_limits has 25"],
        ),
        ({"rl_kd": [1.0]}, ["rl_kd has 1 values for 23"]),
        ({"rl_kd": [float("nan")] * 23}, ["rl_kd.0", "nan"]),
        ({"rl_kp": [-1] * 23}, ["rl_kp.0", "-1"]),
        (
            {"base": {"use_encoder_bias": True, "encoder_bias": [0] * 29}},
            ["base.yaml", "encoder_bias has 29"],
        ),
        ({"base": {"joint_names": [f"FL_{n}" for n in range(23)]}}, ["'FL_0'", "another robot"]),
        ({"clip_actions_lower": [-1] * 23}, ["clip_actions_lower", "both empty"]),
        ({"observations_history": [0, 1], "inputs": 156}, ["observations_history_priority"]),
        ({"observations_history": [10**9]}, ["less than 1000"]),
        ({"observations": ["RoboMimic_Deploy/phase"]}, ["--set motion_length=SECONDS"]),
        ({"observations": ["gait_phase"]}, ["--set observations.gait_phase.params.period=VALUE"]),
        ({"num_observations": 77}, ["num_observations", "78"]),
        ({"format_version": 2, "dt": 0.02, "decimation": 1}, ["format_version", "2"]),
        (TRACKING | {"motion_file": None}, ["--set motion_file=FILE"]),
        (TRACKING, [f"add motion_joint_mapping: {SLOTS}"]),
    ],
)
def test_a_mistake_in_a_config_is_named(tmp_path, changes, words):
    message = refusal(made.rl_sar(tmp_path, **changes))
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"slots": list(range(23))}, ["joint_ids_map", "23 slots up to 22", "12,15,16"]),
        ({"observations": {"joint_pos": term(), "joint_vel": term()}}, ["joint_pos_rel"]),
        ({"observations": {"gait_phase": term(period=1, offset=0.5)}}, ["'offset'"]),
        ({"actions": {"joint_pos": {"scale": 1, "offset": 0.0}}}, ["--set action_offset=null"]),
        (
            {"inputs": 6, "metadata": made.mjlab_metadata(["base_ang_vel", "command"], SLOTS)},
            ["takes 6", "metadata lists ang_vel, commands"],
        ),
        ({"stiffness": [1] * 25}, ["stiffness", "25 values for 23"]),
        ({"step_dt": "fast"}, ["step_dt", "'fast'"]),
        (
            {"observations": {"base_ang_vel": {"scale": 1, "histroy_length": 5}}},
            ["'history_length'"],
        ),
        ({"observations": {"height_scan": term()}}, ["'height_scan'", "--terms"]),
        ({"actions": {"JointVelocityAction": {}}}, ["JointVelocityAction"]),
    ],
)
def test_a_mistake_in_a_deploy_yaml_is_named(tmp_path, changes, words):
    arguments = {"observations": {"base_ang_vel": term()}, "inputs": 3} | changes
    message = refusal(made.unitree(tmp_path, **arguments))
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    ("recorded", "kind"),
    [
        ({"joint_stiffness": np.add(by_slot(SLOTS, 40), 0.004)}, None),
        ({"joint_stiffness": by_slot(SLOTS, 45)}, "gains"),
        ({"default_joint_pos": by_slot(SLOTS, 0.1)}, "default_pose"),
        ({"action_scale": [0.5]}, "action_scale"),
        ({"slots": ISAAC_SLOTS}, "joint_order"),
        ({"observations": ["projected_gravity", "base_ang_vel"]}, "term_order"),
        ({"observation_terms_scale": [0.25, 1]}, "observation_scale"),
    ],
)
def test_yaml_and_metadata_must_agree_within_rounding(tmp_path, recorded, kind):
    metadata = made.mjlab_metadata(
        **{"observations": ["base_ang_vel", "projected_gravity"]} | recorded
    )
    folder = made.unitree(
        tmp_path, {"base_ang_vel": term(), "projected_gravity": term()}, 6, SLOTS, metadata
    )
    if kind is None:
        assert load_policy(folder).spec.draft.onnx_metadata
        return
    with pytest.raises(InputError, match="metadata") as caught:
        load_policy(folder)
    assert caught.value.kind == kind
    load_policy(folder, overrides=caught.value.overrides)


def test_the_metadata_that_counts_is_that_of_the_network_in_use(tmp_path):
    folder = made.unitree(tmp_path, {"base_ang_vel": term()}, 3, SLOTS)
    other = made.network(tmp_path / "b.onnx", 3, 23, made.mjlab_metadata(["projected_gravity"]))
    assert "ang_vel, not gravity_vec" in refusal(folder, overrides={"model_name": other})


@pytest.mark.parametrize("slots", [SLOTS, ISAAC_SLOTS])
def test_a_csv_given_by_override_is_not_played_at_a_guessed_rate(tmp_path, slots):
    folder = made.unitree(tmp_path, {"motion_command": term()}, 46, slots)
    assert "--set motion_file=FILE" in refusal(folder)
    assert "--set motion_fps=RATE" in refusal(folder, overrides={"motion_file": made.DANCE_CSV})
    overrides = {"motion_file": made.DANCE_CSV, "motion_fps": 25}
    spec = load_policy(folder, overrides=overrides).spec
    assert (len(spec.motion), spec.motion.columns) == (
        2 * spec.motion.frames,
        made.G1_29.joint_names,
    )


def test_a_motion_that_the_robots_config_names_is_missed_by_name(tmp_path):
    folder = made.unitree(tmp_path, {"motion_command": term()}, 46)
    state = {"policy_dir": "config/policy/mine", "motion_file": "clips/waltz.csv", "fps": 60}
    made.dump(tmp_path / "config/config.yaml", {"FSM": {"Waltz": state}})
    assert "clips/waltz.csv: file" in refusal(folder)


def test_a_network_that_cannot_run_is_refused_when_it_loads(tmp_path):
    weights = made.rl_sar(tmp_path) / "policy.onnx"
    model = onnx.load(weights)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "width"
    onnx.save(model, weights)
    assert "every size fixed" in refusal(weights)


def test_a_motion_that_contradicts_its_convention_is_reported_and_not_repaired(tmp_path):
    rows = made.dance_rows(0, 1205)
    np.savetxt(
        tmp_path / "m.csv",
        np.hstack([rows[:, :7], rows[:, 7:][:, made.G1_29.isaac_lab_order]]),
        delimiter=",",
    )
    changes = TRACKING | {"motion_file": str(tmp_path / "m.csv"), "motion_joint_mapping": SLOTS}
    spec = load_policy(made.rl_sar(tmp_path, **changes)).spec
    assert spec.motion.columns == made.G1_29.joint_names
    assert "--set motion_joint_order=isaac_lab" in spec.draft.notes[0]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda data: data[: len(data) // 2], "cut"),
        (lambda data: b"", "empty"),
    ],
)
def test_damaged_weights(tmp_path, damage, words):
    weights = made.rl_sar(tmp_path) / "policy.onnx"
    weights.write_bytes(damage(weights.read_bytes()))
    assert words in refusal(weights.parent)


def test_missing_external_weights(tmp_path):
    weights = made.rl_sar(tmp_path) / "policy.onnx"
    onnx.save(onnx.load(weights), weights, save_as_external_data=True, location="policy.onnx.data")
    load_policy(weights)
    weights.with_suffix(".onnx.data").unlink()
    assert "policy.onnx.data" in refusal(weights)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOMB, "aliases expanded"),
        ("[" * 99, "32 levels"),
        ("#" * 2**21, "1 MB"),
        ("a: 1\na: 2", "'a' twice"),
        ("a: [1,", "line 2"),
        ("a:\n\tb: 1", r"'\tb: 1'"),
    ],
    ids=range(6),
)
def test_yaml_past_its_limits(tmp_path, text, words):
    (tmp_path / "config.yaml").write_text(text)
    assert words in refusal(tmp_path)


def test_python_tags_are_never_run(tmp_path):
    config = made.rl_sar(tmp_path) / "config.yaml"
    tag = f"  tilt_limit: !!python/object/apply:os.mkdir ['{tmp_path}/ran']\n"
    config.write_text(config.read_text() + tag)
    load_policy(config)
    assert not (tmp_path / "ran").exists()


def test_a_config_as_people_save_it(tmp_path):
    clean = made.rl_sar(tmp_path / "a")
    config = shutil.copytree(tmp_path / "a", tmp_path / "机器人 é") / "g1_23/walk/config.yaml"
    text = config.read_text().replace("dof_vel_scale: 0.05", "dof_vel_scale: 5e-2 # 速度\n")
    config.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_policy(config).spec.settings == load_policy(clean).spec.settings


def test_overrides_reach_inside_settings_and_leave_the_files_alone(tmp_path):
    folder = made.rl_sar(tmp_path, stray=1)
    overrides = {"rl_kp.3": 7, "rl_kd": 1.5, "observations.ang_vel.scale": 3, "stray": None}
    policy = load_policy(folder, overrides=overrides)
    assert (policy.command.kp[3], policy.command.kd[9], policy.spec.terms[0].scale[0]) == (
        7,
        1.5,
        3,
    )
    assert "stray" in refusal(folder)
    assert "'rl_kp'" in refusal(folder, overrides={"rl_kpp": 1})


def test_a_config_that_needs_its_base_yaml_says_that_it_is_gone(tmp_path):
    folder = made.rl_sar(tmp_path)
    (folder.parent / "base.yaml").unlink()
    config = folder / "config.yaml"
    assert "no base.yaml" in load_policy(folder).spec.draft.notes[0]
    config.write_text(config.read_text().replace("g1_23/", "go2/"))
    assert "no base.yaml for go2" in refusal(folder)


def test_a_bias_without_its_switch_is_told(tmp_path):
    spec = load_policy(made.rl_sar(tmp_path, encoder_bias=[0.1] * 23)).spec
    assert spec.default_pos[0] == 0
    assert "use_encoder_bias" in spec.draft.notes[0]


def test_a_folder_must_hold_one_export(tmp_path):
    assert "no config.yaml" in refusal(tmp_path)
    made.network(tmp_path / "bare/net.onnx", 3, 23)
    assert "examples/" in refusal(tmp_path)
    made.rl_sar(tmp_path)
    assert "2 exports" in refusal(tmp_path)


scalars = (
    st.none()
    | st.booleans()
    | st.integers(-2, 40)
    | st.floats()
    | st.sampled_from(["", "x", "dof_pos", "sdk"])
)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["term", "params", "scale", "ranges", "a"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.sampled_from(list(Settings.model_fields)), values, st.booleans())
def test_any_value_of_any_setting_loads_or_is_refused(key, value, tracking):
    with tempfile.TemporaryDirectory() as root:
        folder = made.rl_sar(
            Path(root), **TRACKING | {"motion_joint_mapping": SLOTS} if tracking else {}
        )
        document = yaml.safe_load((folder / "config.yaml").read_text())
        document["g1_23/walk"][key] = value
        loads_or_is_refused(made.dump(folder / "config.yaml", document))


@settings(max_examples=100)
@given(st.data(), values)
def test_any_value_anywhere_in_a_deploy_yaml_loads_or_is_refused(data, value):
    with tempfile.TemporaryDirectory() as root:
        path = made.unitree(Path(root), {"gait_phase": term(period=0.6)}, 2) / "params/deploy.yaml"
        node = document = yaml.safe_load(path.read_text())
        key = data.draw(st.sampled_from(list(node)))
        while isinstance(node[key], dict) and node[key] and data.draw(st.integers(0, 3)):
            node = node[key]
            key = data.draw(st.sampled_from(list(node)))
        node[key] = value
        loads_or_is_refused(made.dump(path, document))


def loads_or_is_refused(path):
    try:
        policy = load_policy(path)
    except InputError as error:
        assert "next:" in str(error)
    else:
        state = policy.spec.resting_context(policy.robot).state
        assert np.isfinite(policy.step(state).values).all()
