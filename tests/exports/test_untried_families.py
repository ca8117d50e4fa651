"""Families whose weights are not to be had: random networks, against a second implementation.

That is written here from each family's description, with scipy's rotations.
"""

import numpy as np
import onnxruntime
import pytest
from made_exports import G1_29, dump, network
from scipy.spatial.transform import Rotation, Slerp

import rlrun
from rlrun.exports.write import write_native
from rlrun.robots.robot import all_joints, load_robot

ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26]
ISAAC += [20, 27, 21, 28]
ROWS = np.loadtxt(load_robot("g1_29").starter("dance") / "motion.csv", delimiter=",")[300:420]


def states(count):
    random = np.random.default_rng(1)
    for _ in range(count):
        rotation = Rotation.from_euler("ZYX", random.normal([0.7, 0, 0], 0.2))
        quat = np.roll(rotation.as_quat(), 1)
        yield rlrun.RobotState(*random.normal(size=(2, 29)), quat, random.normal(size=3)), rotation


def infer(path, values):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: np.float32([values])})[0][0]


def gravity(rotation):
    return rotation.inv().apply([0, 0, -1])


def yaw_of(rotation):
    return Rotation.from_euler("z", rotation.as_euler("ZYX")[0])


def and_its_import(policy, folder):
    write_native(policy.spec, folder / "imported")
    return policy, rlrun.load_policy(folder / "imported")


def sonic_folder(folder, encoder_terms, width):
    history = ["base_angular_velocity", "body_joint_positions", "body_joint_velocities"]
    history = [f"his_{name}_10frame_step1" for name in (*history, "last_actions", "gravity_dir")]
    required = [name for name in encoder_terms if "smpl" not in name and "vr_" not in name]
    encoder = {
        "dimension": 64,
        "encoder_observations": [{"name": name, "enabled": True} for name in encoder_terms]
        + [{"name": "motion_root_z_position", "enabled": False}],
        "encoder_modes": [{"name": "g1", "mode_id": 0, "required_observations": required}],
    }
    terms = [{"name": name, "enabled": True} for name in ("token_state", *history)]
    dump(folder / "observation_config.yaml", {"observations": terms, "encoder": encoder})
    network(folder / "model_encoder.onnx", {"obs_dict": width}, 64)
    network(folder / "model_decoder.onnx", {"obs_dict": 994}, 29)
    return folder


def sonic_clip(folder):
    """Its speeds are made up, to show that they are taken as stored."""
    tables = {
        "joint_pos": ROWS[:, 7:][:, ISAAC],
        "joint_vel": np.cos(ROWS[:, 7:]),
        "body_pos": np.hstack([ROWS[:, :3], -ROWS[:, :3]]),
        "body_quat": np.hstack([np.roll(ROWS[:, 3:7], 1, axis=1), ROWS[:, 3:7]]),
    }
    folder.mkdir()
    for name, table in tables.items():
        header = ",".join(f"{name}_{column}" for column in range(table.shape[1]))
        np.savetxt(folder / f"{name}.csv", table, delimiter=",", header=header, comments="")
    return tables


@pytest.mark.parametrize("frame", ["", "_heading", "_refheading"])
def test_sonic(tmp_path, frame):
    terms = ["encoder_mode_4", "motion_joint_positions_10frame_step5"]
    terms += ["motion_joint_velocities_lowerbody_10frame_step5", "vr_3point_local_target"]
    terms += ["motion_root_z_position_4frame_step1", f"motion_anchor_orientation{frame}"]
    terms += [f"motion_anchor_orientation{frame}_10frame_step5", "smpl_joints_4frame_step1"]
    folder = sonic_folder(tmp_path / "release", terms, 4 + 290 + 120 + 9 + 4 + 6 + 60 + 288)
    clip = sonic_clip(tmp_path / "clip")
    loaded = rlrun.load_policy(folder, overrides={"motion_file": tmp_path / "clip"})
    armature = np.full(29, 0.003609725)
    effort = np.full(29, 25.0)
    for slots, motor in (
        ([0, 1, 3, 6, 7, 9], (0.025101925, 139)),
        ([2, 8, 12], (0.01017752, 88)),
        ([4, 5, 10, 11, 13, 14], (2 * 0.003609725, 50)),
        ([20, 21, 27, 28], (0.00425, 5)),
    ):
        armature[slots], effort[slots] = motor
    kp = armature * (20 * np.pi) ** 2
    default = G1_29.default_dof_pos
    pelvis = Rotation.from_quat(ROWS[:, 3:7])
    for policy in and_its_import(loaded, tmp_path):
        past = [[np.zeros(3), *np.zeros((3, 29)), np.array([0, 0, 1])]] * 10
        action = np.zeros(29)
        for k, (state, robot) in enumerate(states(len(ROWS))):
            if k == 0:
                align = yaw_of(robot) * yaw_of(pelvis[0]).inv()
            rows = np.minimum(k + 5 * np.arange(10), len(ROWS) - 1)
            base = {"": robot, "_heading": yaw_of(robot), "_refheading": yaw_of(align * pelvis[k])}
            axes = (base[frame].inv() * align * pelvis[rows]).as_matrix()[:, :, :2]
            legs = clip["joint_vel"][rows][:, np.argsort(ISAAC)[:12]]
            heights = ROWS[np.minimum(k + np.arange(4), len(ROWS) - 1), 2]
            parts = np.zeros(4), clip["joint_pos"][rows], legs, np.zeros(9), heights, axes[0], axes
            token = infer(
                folder / "model_encoder.onnx", [*np.hstack([*map(np.ravel, parts)]), *[0] * 288]
            )
            now = state.gyro, (state.q - default)[ISAAC], state.dq[ISAAC], action, gravity(robot)
            past = [*past[1:], now]
            observed = np.hstack([token, *map(np.ravel, zip(*past, strict=True))])
            action = infer(folder / "model_decoder.onnx", observed)
            command = policy.step(state)
            assert policy.observation[:994] == pytest.approx(observed, abs=1e-4)
            target = default + 0.25 * effort / kp * action[np.argsort(ISAAC)]
            assert command.q == pytest.approx(target, abs=1e-4)
        assert command.kp == pytest.approx(kp, abs=1e-3)
        assert command.kd == pytest.approx(80 * np.pi * armature, abs=1e-3)


@pytest.mark.parametrize(
    ("config", "width"),
    [
        ("release/observation_config.yaml", 1762),
        ("sonic_v1_1/observation_config.yaml", 1751),
        ("release/observation_config_low_latency.yaml", 1247),
        ("release/observation_config_sonic_release.yaml", None),
    ],
)
def test_sonics_own_configs_have_the_widths_that_it_states(shared, tmp_path, config, width):
    sonic_folder(tmp_path, [], width or 1751)
    own = shared / "families/sonic/gear_sonic_deploy/policy" / config
    (tmp_path / "observation_config.yaml").write_bytes(own.read_bytes())
    if width:
        policy = rlrun.load_policy(tmp_path / "model_encoder.onnx")
        assert len(policy.observation) == 994 + width and policy.spec.any_motion
    else:
        with pytest.raises(rlrun.InputError, match="'encoder_index'"):
            rlrun.load_policy(tmp_path)


def test_a_missing_or_unfitting_encoder_is_named(tmp_path):
    folder = sonic_folder(tmp_path, ["encoder_mode_4"], 5)
    with pytest.raises(rlrun.InputError, match=r"model_encoder.onnx takes 5"):
        rlrun.load_policy(folder)
    network(folder / "model_encoder.onnx", 4, 32)
    with pytest.raises(rlrun.InputError, match=r"all 32 of model_encoder.onnx"):
        rlrun.load_policy(folder)
    (folder / "model_encoder.onnx").unlink()
    with pytest.raises(rlrun.InputError, match=r"model_encoder.onnx: file\n.*no such file"):
        rlrun.load_policy(folder)


def test_gmt(tmp_path):
    slots = [*range(19), *range(22, 26)]
    fps = 29.93
    np.savetxt(tmp_path / "clip.csv", ROWS, delimiter=",")
    path = network(tmp_path / "mine.onnx", 2154, 23)
    with pytest.raises(rlrun.InputError, match="--set preset=gmt"):
        rlrun.load_policy(path)
    chosen = {"preset": "gmt", "motion_file": tmp_path / "clip.csv", "motion_fps": fps}
    pelvis = Rotation.from_quat(ROWS[:, 3:7])
    steps = np.hstack([np.diff(ROWS[:, :3], axis=0), (pelvis[1:] * pelvis[:-1].inv()).as_rotvec()])
    speeds = np.vstack([steps, steps[-1]]) * fps
    speeds = np.transpose([np.convolve(column, np.ones(19) / 19, "same") for column in speeds.T])
    frames = np.arange(len(ROWS))

    def reference(time):
        place = time * fps % frames[-1]
        row = [np.interp(place, frames, column) for column in ROWS.T]
        rotation = Slerp(frames, pelvis)(place)
        linear, angular = rotation.inv().apply(speeds[int(place)].reshape(2, 3))
        roll_pitch = rotation.as_euler("ZYX")[:0:-1]
        return [row[2], *roll_pitch, *linear, angular[2], *np.take(row[7:], slots)]

    default = np.array([-0.2, 0, 0, 0.4, -0.2, 0] * 2 + [0] * 3 + [0, 0.4, 0, 1.2, 0, -0.4, 0, 1.2])
    policies = and_its_import(rlrun.load_policy(path, overrides=chosen), tmp_path)
    references = [reference(0.02 * step) for step in range(300)]
    past, action = [np.zeros(74)] * 20, np.zeros(23)
    for k, (state, robot) in enumerate(states(195)):
        state.dq *= 2000 if k == 7 else 1  # so that an action is clipped
        seen = np.where(np.isin(slots, [4, 5, 10, 11]), 0, 0.05 * state.dq[slots])
        roll_pitch = robot.as_euler("ZYX")[:0:-1]
        now = np.hstack([0.25 * state.gyro, roll_pitch, state.q[slots] - default, seen, action])
        ahead = [references[k + s] for s in (1, *range(5, 100, 5))]
        observed = np.hstack([*ahead, now, *past])
        past, action = [*past[1:], now], infer(path, observed)
        assert k != 7 or np.abs(action).max() > 10
        for policy in policies:
            command = policy.step(state)
            np.testing.assert_allclose(policy.observation, observed, atol=1e-4)
            np.testing.assert_allclose(
                command.q[slots], default + 0.5 * action.clip(-10, 10), atol=1e-4
            )


def test_nvidias_decoupled_controller(tmp_path):
    walk = network(tmp_path / "GR00T-WholeBodyControl-Walk.onnx", 516, 15)
    chosen = {"preset": "decoupled_wbc"}
    with pytest.raises(rlrun.InputError, match=r"Balance.onnx: file\n.*no such file"):
        rlrun.load_policy(walk, overrides=chosen)
    balance = network(tmp_path / "GR00T-WholeBodyControl-Balance.onnx", 516, 15, seed=1)
    default = np.array([-0.1, 0, 0, 0.3, -0.2, 0] * 2 + [0] * 17)
    arms = np.linspace(-0.2, 0.2, 14)
    assert rlrun.load_policy(balance, overrides=chosen).spec.network.file.path == walk
    for policy in and_its_import(rlrun.load_policy(tmp_path, overrides=chosen), tmp_path):
        past, action = [np.zeros(86)] * 6, np.zeros(15)
        for k, (state, robot) in enumerate(states(20)):
            velocity = np.array([0.03, 0, 0.01 * (k % 7) - 0.005])
            told = *velocity * [2, 2, 0.5], 0.6, 0.2, 0.3, 0.1
            body = 0.5 * state.gyro, gravity(robot), state.q - default, 0.05 * state.dq
            past = [*past[1:], np.hstack([told, *body, action])]
            action = infer(balance if k % 7 < 5 else walk, np.hstack(past))
            command = policy.step(state, velocity, height=0.6, waist=(0.1, 0.2, 0.3), arms=arms)
            assert command.q == pytest.approx([*default[:15] + 0.25 * action, *arms], abs=1e-5)


def descriptors(run, kind="JointPositionAction", stiffness=40.0, scale=0.5):
    """As Isaac Lab writes them, for a policy that drives the legs and sees every joint's angle."""
    names = [all_joints()[slot] for slot in ISAAC]
    legs = [name for name in names if all_joints().index(name) < 12]
    pose = {name: 0.01 * slot for slot, name in enumerate(all_joints())}

    def term(name, width, joints=None, scale=None, clip=None):
        overloads = {"clip": clip, "flatten_history_dim": True, "history_length": 2, "scale": scale}
        entry = {"name": name, "extras": {"modifiers": None}, "overloads": overloads}
        return entry | {"shape": [width]} | ({"joint_names": list(joints)} if joints else {})

    action = {"full_path": f"isaaclab.envs.mdp.actions.joint_actions.{kind}", "clip": None}
    offset = [pose[name] for name in legs] if kind == "JointPositionAction" else 0.0
    robot = {"joint_names": names, "default_joint_pos": [pose[name] for name in names]}
    robot |= {"default_joint_stiffness": [stiffness] * 29, "default_joint_damping": [2.0] * 29}
    terms = [term("base_ang_vel", 3, scale=0.2, clip=[-1, 1]), term("generated_commands", 3)]
    terms += [term("joint_pos_rel", 29, names), term("joint_vel_rel", 12, legs, 0.05)]
    described = {
        "actions": [action | {"joint_names": legs, "offset": offset, "scale": scale}],
        "articulations": {"robot": robot},
        "observations": {"policy": [*terms, term("last_action", 12)]},
        "scene": {"decimation": 4, "dt": 0.02, "physics_dt": 0.005},
    }
    dump(run / "io_descriptors/IO_descriptors.yaml", described)
    return network(run / "exported/policy.onnx", 2 * 59, 12)


@pytest.mark.parametrize("kind", ["JointPositionAction", "RelativeJointPositionAction"])
def test_isaac_labs_io_descriptors(tmp_path, kind):
    path = descriptors(tmp_path / "run", kind)
    legs = [slot for slot in ISAAC if slot < 12]
    default = 0.01 * np.arange(29)
    for given in (path, tmp_path / "run", tmp_path / "run/io_descriptors/IO_descriptors.yaml"):
        policy = rlrun.load_policy(given)
        before, action = None, np.zeros(12)
        for state, _ in states(5):
            gyro, angles = 0.2 * state.gyro.clip(-1, 1), (state.q - default)[ISAAC]
            now = gyro, [0.3, 0, 0.1], angles, 0.05 * state.dq[legs], action
            observed = np.hstack([*map(np.ravel, zip(before or now, now, strict=True))])
            before, action = now, infer(path, observed)
            command = policy.step(state, (0.3, 0, 0.1))
            base = default if kind == "JointPositionAction" else state.q
            assert command.q[legs] == pytest.approx(base[legs] + 0.5 * action, abs=1e-5)
            assert command.q[12:] == pytest.approx(default[12:])


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"stiffness": 0.0}, "--set rl_kp"),
        ({"scale": None}, "--set action_scale"),
        ({"kind": "JointEffortAction"}, "JointEffortAction"),
    ],
)
def test_what_io_descriptors_leave_open_is_asked_for(tmp_path, changes, named):
    with pytest.raises(rlrun.InputError, match=named):
        rlrun.load_policy(descriptors(tmp_path, **changes))


def test_a_tracker_takes_a_clip_of_the_other_robot(tmp_path):
    slots = load_robot("g1_23").sdk_slots
    rows = ROWS[:, [*range(7), *(7 + slots)]]
    np.savetxt(tmp_path / "clip.csv", rows, delimiter=",")
    chosen = {"preset": "twist2", "motion_file": tmp_path / "clip.csv", "motion_fps": 50}
    policy = rlrun.load_policy(network(tmp_path / "mine.onnx", 1432, 29), overrides=chosen)
    policy.step(next(states(1))[0])
    expected = np.zeros(29)
    expected[slots] = rows[1, 7:]
    assert policy.observation[6:35] == pytest.approx(expected, abs=1e-6)
