"""Each reader against its producer's conventions, worked out here by hand."""

import json

import made_exports as made
import numpy as np
import onnx
import pytest
from made_exports import G1_23, G1_29, ISAAC_SLOTS, SLOTS, by_slot, term
from scipy.spatial.transform import Rotation

import rlrun

ISAAC = [SLOTS.index(slot) for slot in ISAAC_SLOTS]
DEFAULT = np.array(by_slot(SLOTS, 0))
VELOCITY = (0.3, -0.2, 0.9)


def states(count=6, joints=23):
    rng = np.random.default_rng(1)
    quats = Rotation.random(count, 3).as_quat(scalar_first=True)
    return [
        rlrun.RobotState(*rng.normal(0, 0.5, (2, joints)), quat, *rng.normal(size=(3, 3)))
        for quat in quats
    ]


def pelvis(state):
    return Rotation.from_quat(state.quat, scalar_first=True)


def play(policy, inputs, velocity=VELOCITY):
    """The observations, and the actions."""
    policy.reset(inputs[0])
    rows = [
        (policy.step(s, velocity) and policy.observation.copy(), policy.action.copy())
        for s in inputs
    ]
    return map(np.array, zip(*rows, strict=True))


def close(ours, *parts):
    np.testing.assert_allclose(ours, np.hstack(parts), atol=2e-5)


def test_rl_sar_scales_clips_and_bias(tmp_path):
    bias = np.eye(23)[16] * 0.87
    folder = made.rl_sar(
        tmp_path,
        base={"use_encoder_bias": True, "encoder_bias": bias.tolist()},
        clip_obs=0.5,
        clip_actions_lower=[-0.02] * 23,
        clip_actions_upper=[0.03] * 23,
    )
    policy, inputs = rlrun.load_policy(folder), states()
    seen, actions = play(policy, inputs)
    state, actions = inputs[-1], actions.clip(-0.02, 0.03)
    gravity = pelvis(state).inv().apply([0, 0, -1])
    frame = [
        state.gyro / 4,
        gravity,
        [0.6, -0.4, 0.225],
        state.q + bias - DEFAULT,
        state.dq / 20,
        actions[-2],
    ]
    close(seen[-1], np.hstack(frame).clip(-0.5, 0.5))
    close(policy.command.q, DEFAULT + 0.25 * actions[-1] - bias)


@pytest.mark.parametrize("priority", ["time", "term"])
def test_rl_sar_history_starts_as_zeros(tmp_path, priority):
    history = {"observations_history": [2, 0], "observations_history_priority": priority}
    policy = rlrun.load_policy(
        made.rl_sar(tmp_path, 52, observations=["ang_vel", "dof_pos"], **history)
    )
    inputs = states()
    seen, _ = play(policy, inputs)
    frames = [(np.zeros(3), np.zeros(23))] * 2 + [(s.gyro / 4, s.q - DEFAULT) for s in inputs]
    for step, (old, new) in enumerate(zip(frames, frames[2:], strict=False)):
        close(
            seen[step], *((*old, *new) if priority == "time" else (old[0], new[0], old[1], new[1]))
        )


def test_sdk_slots_win_over_misnamed_wrists(tmp_path):
    names = [name.replace("wrist_roll", "wrist_yaw") for name in G1_23.joint_names]
    policy = rlrun.load_policy(
        made.rl_sar(tmp_path, base={"joint_names": names, "joint_mapping": SLOTS})
    )
    assert policy.spec.joints == G1_23.joint_names
    assert "slot 19 is left_wrist_roll_joint" in policy.spec.draft.notes[0]


def test_standing_gains_from_base_yaml_stay_with_their_joints(tmp_path):
    folder = made.rl_sar(tmp_path, base={"fixed_kp": by_slot(SLOTS, 90)}, joint_mapping=ISAAC)
    close(rlrun.load_policy(folder).hold_command.kp, by_slot(SLOTS, 90))


def test_recurrent_state_carries_over_and_is_reset(tmp_path):
    policy = rlrun.load_policy(made.rl_sar(tmp_path, 3, observations=["commands"], recurrent=True))
    for _ in range(2):
        _, actions = play(policy, states())
        close(actions[-1], 6 * actions[0])


def test_joints_outside_the_policy_are_held_and_absent_ones_read_as_default(tmp_path):
    lists = {key: [0.2, 0.3] for key in ("rl_kp", "rl_kd", "default_dof_pos", "action_scale")}
    folder = made.rl_sar(
        tmp_path,
        4,
        observations=["dof_pos", "dof_vel"],
        joint_names=["waist_pitch_joint", "left_elbow_joint"],
        joint_mapping=[0, 1],
        held_joints={"left_knee_joint": {"q": 0.1, "kp": 7, "kd": 1}},
        **lists,
    )
    policy, inputs = rlrun.load_policy(folder, robot="g1_23"), states(1)
    (seen,), (action,) = play(policy, inputs)
    close(seen, 0, inputs[0].q[16] - 0.3, 0, inputs[0].dq[16] / 20)
    q, kp = G1_23.default_dof_pos.copy(), G1_23.fixed_kp.copy()
    q[[3, 16]], kp[[3, 16]] = (0.1, 0.3 + 0.3 * action[1]), (7, 0.3)
    close(policy.command.q, q)
    close(policy.command.kp, kp)


def test_a_users_own_term(tmp_path):
    rlrun.observation_term("height")(lambda step, metres: [metres, step.index])
    entry = {"term": "height", "params": {"metres": 0.7}, "scale": 2}
    seen, _ = play(rlrun.load_policy(made.rl_sar(tmp_path, 2, observations=[entry])), states())
    close(seen[-1], 1.4, 10)


@pytest.mark.parametrize("scale_first", [False, True])
def test_unitree_rl_lab(tmp_path, scale_first):
    terms = {
        "scale_first": scale_first,
        "base_ang_vel": term(0.2, 2, clip=[-0.1, 0.1]),
        "velocity_commands": term(command_name="base_velocity"),
        "gait_phase": term(history=2, period=0.6),
        "joint_pos": term(asset_cfg={"joint_ids": [1, 2]}),
    }
    folder = made.unitree(tmp_path, terms, 15, action={"clip": [[0.0, 0.1]] * 23})
    policy, inputs = rlrun.load_policy(folder), states(1)
    (seen,), (action,) = play(policy, inputs)
    gyro = (
        (inputs[0].gyro * 0.2).clip(-0.1, 0.1)
        if scale_first
        else inputs[0].gyro.clip(-0.1, 0.1) * 0.2
    )
    clock = [f(2 * np.pi * k * 0.02 / 0.6) for k in (1, 2) for f in (np.sin, np.cos)]
    close(seen, gyro, gyro, [0.3, -0.2, 0.5], clock, inputs[0].q[[6, 12]])
    close(policy.command.q[ISAAC], (DEFAULT[ISAAC] + 0.25 * action).clip(0, 0.1))
    close(policy.command.kp, by_slot(SLOTS, 40))
    assert next(play(policy, inputs, (0, 0, 0)))[0, 9:13].all()  # its clock runs while standing


def test_unitree_rl_mjlab_with_two_inputs_and_gains_in_policy_order(tmp_path):
    groups = {"clock": {"gait_phase": term(period=0.6)}, "body": {"joint_vel_rel": term(0.05)}}
    folder = made.unitree(
        tmp_path, groups, {"body": 23, "clock": 2}, SLOTS, stiffness=by_slot(SLOTS, 50)
    )
    policy, inputs = rlrun.load_policy(folder / "exported/policy.onnx"), states(1)
    close(next(play(policy, inputs, (0.05, 0, 0)))[0], inputs[0].dq / 20, 0, 0)
    close(policy.command.kp, by_slot(SLOTS, 50))


def test_a_unitree_motion_takes_its_timing_from_the_robots_config_despite_stale_paths(tmp_path):
    folder, rows = (
        made.unitree(tmp_path, {"motion_joint_pos": term()}, 23),
        made.dance_rows(0, 1205),
    )
    np.savetxt(
        folder / "params/clip.csv",
        np.hstack([rows[:, :7], rows[:, 7:][:, ISAAC_SLOTS]]),
        delimiter=",",
    )
    with pytest.raises(rlrun.InputError, match="--set motion_fps=RATE"):
        rlrun.load_policy(folder)
    state = {
        "policy_dir": "old/place",
        "motion_file": "old/clip.csv",
        "fps": 100,
        "time_start": 3,
        "time_end": 4,
    }
    made.dump(tmp_path / "config/config.yaml", {"FSM": {"Mimic": state}})
    policy = rlrun.load_policy(tmp_path)
    seen, _ = play(policy, states(3))
    close(seen[2], rows[304, 7:][ISAAC_SLOTS])
    assert policy.spec.steps == 50


def test_mjlab_metadata_with_scales_clips_and_history(tmp_path):
    recorded = made.mjlab_metadata(
        ["base_ang_vel", "command", "base_lin_vel"],
        observation_terms_scale=["0.250", "1.000;2.000;3.000", "1.000"],
        observation_terms_clip=["-0.500;0.500", "-inf;inf", "-inf;inf"],
        observation_terms_history_length=["2.000", "0.000", "0.000"],
    )
    policy, inputs = (
        rlrun.load_policy(made.network(tmp_path / "walk.onnx", 12, 23, recorded)),
        states(2),
    )
    seen, _ = play(policy, inputs)
    first, second = (state.gyro.clip(-0.5, 0.5) / 4 for state in inputs)
    at_imu = inputs[1].lin_vel + np.cross(inputs[1].gyro, [0.04525, 0, -0.08339])
    close(seen[0, :6], first, first)
    close(seen[1], first, second, [0.3, -0.4, 2.7], at_imu)


def test_beyondmimic_tracks_the_motion_inside_it(tmp_path):
    rows = made.dance_rows()
    torso = Rotation.random(len(rows), 5)
    tables = {
        "joint_pos": rows[:, 7:][:, ISAAC_SLOTS],
        "joint_vel": -rows[:, 7:][:, ISAAC_SLOTS],
        "body_pos_w": np.stack([rows[:, :3], 3 * rows[:, :3]], 1),
        "body_quat_w": np.stack([rows[:, [6, 3, 4, 5]], torso.as_quat(scalar_first=True)], 1),
    }
    names = ["command", "motion_ref_pos_b", "motion_anchor_ori_b"]
    about = {
        "command_names": ["motion"],
        "anchor_body_name": ["torso_link"],
        "body_names": ["pelvis", "torso_link"],
    }
    path = made.network(
        tmp_path / "a.onnx", 55, 23, made.mjlab_metadata(names, ISAAC_SLOTS, **about), tables
    )
    policy, inputs = rlrun.load_policy(path), states()
    seen, _ = play(policy, inputs)
    robot = [pelvis(state) * Rotation.from_euler("z", state.q[12]) for state in inputs]
    align = Rotation.from_euler("z", robot[0].as_euler("ZYX")[0] - torso[0].as_euler("ZYX")[0])
    target = align.apply(3 * (rows[5, :3] - rows[0, :3])) + inputs[0].torso_pos
    orientation = (robot[5].inv() * align * torso[5]).as_matrix()[:, :2].ravel()
    position = robot[5].inv().apply(target - inputs[5].torso_pos)
    close(seen[5], tables["joint_pos"][5], tables["joint_vel"][5], position, orientation)
    with pytest.raises(rlrun.InputError, match="torso_pos"):
        policy.step(rlrun.RobotState(DEFAULT, DEFAULT, [1, 0, 0, 0], [0, 0, 0]))


EXPERIMENT = {
    "robot": {
        "control": {"action_scale": 0.5, "action_scales_by_effort_limit_over_p_gain": True},
        "dof_effort_limit_list": [20] * 29,
    }
}


@pytest.mark.parametrize(
    ("extra", "scale"),
    [
        ({}, 0.25),
        ({"experiment_config": EXPERIMENT}, 0.2),
        ({"experiment_config": EXPERIMENT, "action_scale": 0.7}, 0.7),
    ],
)
def test_holosoma_sorts_its_terms_and_has_three_sources_of_action_scale(tmp_path, extra, scale):
    recorded = {"dof_names": G1_29.joint_names, "kp": [50] * 29, "kd": [2] * 29} | extra
    path = made.network(
        tmp_path / "loco.onnx", 100, 29, {k: json.dumps(v) for k, v in recorded.items()}
    )
    policy, inputs = rlrun.load_policy(path), states(1, 29)
    (seen,), (action,) = play(policy, inputs)
    state, phases = inputs[0], np.array([0, np.pi]) + 2 * np.pi * 0.02
    joints = state.q - G1_29.default_dof_pos, state.dq / 20
    gravity = pelvis(state).inv().apply([0, 0, -1])
    close(
        seen,
        np.zeros(29),
        state.gyro / 4,
        0.9,
        0.3,
        -0.2,
        np.cos(phases),
        *joints,
        gravity,
        np.sin(phases),
    )
    close(policy.command.q, G1_29.default_dof_pos + scale * action)


def test_rl_sar_3_names_its_clocks_differently_and_forks_count_the_whole_history(tmp_path):
    history = {"observations_history": [0, 1], "observations_history_priority": "time"}
    terms = {"observations": ["g1_phase", "g1_mimic_phase"], "num_observations": 6}
    folder = made.rl_sar(tmp_path, 6, motion_length=2, **history, **terms)
    seen, _ = play(rlrun.load_policy(folder), states(3))
    close(seen[2, :3], np.sin(2 * np.pi * 0.06 / 0.8), np.cos(2 * np.pi * 0.06 / 0.8), 0.03)


@pytest.mark.parametrize("header", [False, True])
def test_a_23_joint_csv_follows_its_header_or_else_rl_sars_joint_names(tmp_path, header):
    rows, order = made.dance_rows(), ISAAC if header else list(range(23))
    names = ["x", "y", "z", "qx", "qy", "qz", "qw", *np.take(G1_23.joint_names, order)]
    table = np.hstack([rows[:, :7], rows[:, 7:][:, SLOTS][:, order]])
    np.savetxt(tmp_path / "m.csv", table, delimiter=",", header=",".join(names) * header)
    terms = ["whole_body_tracking/motion_joint_pos"]
    folder = made.rl_sar(tmp_path, 23, observations=terms, motion_file="../../m.csv")
    seen, _ = play(rlrun.load_policy(folder, overrides={"joint_mapping": ISAAC}), states(1))
    close(seen[0], rows[0, 7:][ISAAC_SLOTS])


def test_a_python_tuple_in_a_deploy_yaml_keeps_its_values(tmp_path):
    path = made.unitree(tmp_path, {"base_ang_vel": term(clip=[-2, 2])}, 3) / "params/deploy.yaml"
    path.write_text(path.read_text().replace("[-2, 2]", "!!python/tuple [-0.01, 0.01]"))
    seen, _ = play(rlrun.load_policy(path), states(1))
    close(seen[0], states(1)[0].gyro.clip(-0.01, 0.01))


def test_symbolic_sizes_of_the_batch_and_the_outputs(tmp_path):
    folder = made.rl_sar(tmp_path, recurrent=True)
    _, expected = play(rlrun.load_policy(folder), states())
    model = onnx.load(folder / "policy.onnx")
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    for port in model.graph.output:
        port.type.tensor_type.shape.dim[1].dim_param = f"{port.name}_dim_1"
    onnx.save(model, folder / "policy.onnx")
    close(list(play(rlrun.load_policy(folder), states()))[1], expected)


def test_files_that_link_into_a_store_are_read_where_their_names_are(tmp_path):
    folders = made.rl_sar(tmp_path / "a"), made.unitree(tmp_path / "b", {"joint_pos": term()}, 23)
    before = [rlrun.load_policy(folder).spec.settings for folder in folders]
    for number, file in enumerate(list(tmp_path.rglob("*.*"))):
        file.symlink_to(file.rename(tmp_path / f"blob{number}"))
    for folder, settings in zip(folders, before, strict=True):
        for path in (folder, next(folder.rglob("*.onnx"))):
            assert rlrun.load_policy(path).spec.settings == settings


@pytest.mark.parametrize("target", [".", "config.yaml", "policy.onnx"])
def test_a_link_to_an_export_still_finds_its_base_yaml(tmp_path, target):
    real = made.rl_sar(tmp_path / "a", base={"decimation": 2}) / target
    (link := tmp_path / f"mine{real.suffix}").symlink_to(real)
    assert rlrun.load_policy(link).spec.period == 0.01


def test_a_trainers_own_config_yaml_beside_the_network_is_passed_over(tmp_path):
    made.network(tmp_path / "run.onnx", 3, 23, made.mjlab_metadata(["base_ang_vel"]))
    made.dump(tmp_path / "config.yaml", {"train_cfg": {"value": {"seed": 1}}})
    assert rlrun.load_policy(tmp_path).spec.draft.producer == "mjlab"


def test_an_override_may_name_a_file_from_the_working_folder(tmp_path, monkeypatch):
    folder = made.rl_sar(tmp_path)
    made.network(tmp_path / "policy.onnx", 78, 23, recurrent=True)
    monkeypatch.chdir(tmp_path)
    assert rlrun.load_policy(
        folder, overrides={"model_name": "./policy.onnx"}
    ).spec.network.recurrent


def test_a_request_to_stand_is_never_clamped_into_walking(tmp_path):
    ranges = [[0.4, 1], [-0.1, 0.1], [-1, -0.5]]
    folder = made.rl_sar(tmp_path, 3, observations=["commands"], commands_scale=1)
    policy = rlrun.load_policy(folder, overrides={"command_ranges": ranges})
    for asked, seen in (((0, 0, 0), (0, 0, 0)), ((2, -2, 2), (1, -0.1, 0))):
        close(next(play(policy, states(1), asked))[0], seen)
    assert "vx 0.4 to 1" in policy.spec.draft.notes[0]


def test_gains_follow_the_slots_that_a_map_without_gaps_stood_for(tmp_path):
    folder = made.unitree(tmp_path, {"base_ang_vel": term()}, 3, ISAAC)
    policy = rlrun.load_policy(folder, overrides={"joint_mapping": ISAAC_SLOTS})
    close(policy.command.kp, by_slot(SLOTS, 40))


def test_an_npz_is_played_a_row_a_step_with_its_stored_speeds(tmp_path):
    folder = made.unitree(tmp_path, {"motion_command": term()}, 46, SLOTS)
    rows = made.dance_rows()
    angles = rows[:, 7:][:, SLOTS]
    bodies = {"body_pos_w": rows[:, None, :3], "body_quat_w": rows[:, None, [6, 3, 4, 5]]}
    np.savez(folder / "params/clip.npz", fps=[60], joint_pos=angles, joint_vel=-angles, **bodies)
    policy = rlrun.load_policy(folder)
    close(next(play(policy, states()))[5], angles[5], -angles[5])
    assert any("60 fps" in note for note in policy.spec.draft.notes)


@pytest.mark.parametrize("mode", ["reference_residual", "torque"])
def test_another_action_mode_is_refused_even_beside_a_config(tmp_path, mode):
    export = made.rl_sar(tmp_path)
    (network,) = export.glob("*.onnx")
    model = onnx.load(network)
    onnx.helper.set_model_props(model, {"joint_names": "", "action_mode": mode})
    onnx.save(model, network)
    named = "action_mode.*torque" if mode == "torque" else "action_relative_to.*not reference"
    with pytest.raises(rlrun.InputError, match=f"(?s){named}"):
        rlrun.load_policy(export)


def test_holosomas_reference_body_is_followed(shared, tmp_path):
    (original,) = (shared / "exports/holosoma/dancing_fastsac").rglob("*.onnx")
    model = onnx.load(original)
    term = {"params": {"motion_config": {"body_name_ref": ["pelvis"]}}}
    config = {"robot": {"control": {"action_scale": 1}}, "command": {"setup_terms": {"m": term}}}
    model.metadata_props.add(key="experiment_config", value=json.dumps(config))
    onnx.save(model, tmp_path / "pelvis.onnx")
    torso, pelvis = (rlrun.load_policy(p).spec.motion for p in (original, tmp_path / "pelvis.onnx"))
    assert (torso.anchor_body, pelvis.anchor_body) == ("torso_link", "pelvis")
    np.testing.assert_allclose(pelvis.root_quat, torso.anchor_quat, atol=1e-6)


def test_what_cannot_be_read_is_called_what_it_is(tmp_path):
    descriptor = {"observations": {"policy": []}, "actions": [], "articulations": {}, "scene": {}}
    with pytest.raises(rlrun.InputError, match="yaml: actions"):
        rlrun.load_policy(made.dump(tmp_path / "run/IO_descriptors.yaml", descriptor))
    with pytest.raises(rlrun.InputError, match="obs 96, actions 29"):
        rlrun.load_policy(made.network(tmp_path / "bare.onnx", 96, 29))
    for start in (b"\x80\x04joblib.numpy_pickle", b"\x78\x9c"):
        (tmp_path / "clip.pkl").write_bytes(start)
        with pytest.raises(rlrun.InputError, match="a whole pickle"):
            rlrun.load_policy(G1_29.starter("dance"), None, {"motion_file": tmp_path / "clip.pkl"})
