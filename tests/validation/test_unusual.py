"""What is only unusual warns, and fails only if the usual value does clearly better."""

import numpy as np
import pytest
import yaml

from rlrun.exports.loading import load_spec
from rlrun.robots import rotations
from rlrun.robots.robot import all_joints, load_robot, named
from rlrun.validation.findings import UNUSUAL
from rlrun.validation.static import static_findings

ROBOT = load_robot("g1_23")
WALK, DANCE = (load_spec(ROBOT.starter(name)) for name in ("walk", "dance"))
JOINTS = list(all_joints())


def rules(findings):
    return {found.rule for found in findings}


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ({"default_dof_pos.0": 0.2}, "pose_symmetry"),
        ({"default_dof_pos": 0.0}, "straight_knees"),
        ({"default_dof_pos.3": 1.2, "default_dof_pos.9": 1.2}, "flat_feet"),
        ({"action_offset": 0.0}, "action_offset"),
        ({"encoder_bias": 0.3, "use_encoder_bias": True}, "large_bias"),
        ({"rl_kp.3": 50}, "gain_symmetry"),
        ({"rl_kp": WALK.kp * 1.5}, "gain_size"),
        ({"rl_kd": 0.2}, "damping_ratio"),
        ({"rl_kp.13": 0, "rl_kp.18": 0}, "limp_joint"),
        ({"fixed_kp": 1000}, "standing_gains"),
        ({"action_scale.3": 0.5}, "scale_symmetry"),
        ({"action_scale": WALK.actions.scale * 1.5}, "action_scale"),
        ({"action_scale.12": -WALK.actions.scale[12]}, "action_scale"),
        ({"clip_actions_lower": -2, "clip_actions_upper": 2}, "tight_clip"),
        ({"observations.actions.scale": 0.5}, "term_scale"),
        ({"ang_vel_scale": 0.25}, "term_scale"),
        ({"observations.gait_phase.params.period": 0.35}, "gait_period"),
        ({"command_ranges": [[-3, 3], [-1, 1], [-1, 1]]}, "command_ranges"),
        ({"joint_names": list(WALK.joints[::-1]), "joint_mapping": None}, "joint_order"),
    ],
)
def test_each_is_named(overrides, rule):
    found = rules(static_findings(load_spec(ROBOT.starter("walk"), overrides)))
    assert rule in found & UNUSUAL.keys()


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ({"decimation": 2}, "period"),
        (
            {"default_dof_pos": np.where(named(WALK.joints, "shoulder_p"), -0.5, WALK.default_pos)},
            "arm_pose",
        ),
    ],
)
def test_another_rate_and_a_carrying_pose_pass_with_a_warning(starter, overrides, rule):
    verdict = starter("walk", **overrides).verdict
    assert verdict.passed and rule in rules(verdict.warnings)


def test_a_clip_that_starts_on_the_floor_is_only_unusual(tmp_path):
    rows = np.loadtxt(DANCE.motion.path, delimiter=",")[:300]
    pitch = np.interp(np.arange(300), [0, 150, 250], [-1.5, -1.5, 0])
    rows[:, 3:7] = np.roll(rotations.about(rotations.Y, pitch), -1, axis=1)
    np.savetxt(tmp_path / "rise.csv", rows, delimiter=",")
    overrides = {"motion_file": tmp_path / "rise.csv", "motion_fps": 50}
    assert rules(static_findings(load_spec(ROBOT.starter("dance"), overrides))) == {"clip_upright"}


def test_it_fails_where_the_usual_value_does_clearly_better(diagnosed):
    path = load_robot("g1_29").starter("dance")
    dance = load_spec(path)
    scale = dance.actions.scale * np.where(named(dance.joints, "wrist_yaw"), -1, 1)
    found = diagnosed(path, action_scale=scale)
    (broken,) = found.verdict.broken
    assert broken.rule == "action_scale" and "clearly better" in broken.text
    assert [cause.kind for cause in found.diagnosis.causes] == ["action_scale"]


def test_a_reversed_clip_is_named(starter, tmp_path):
    rows = np.loadtxt(DANCE.motion.path, delimiter=",")
    np.savetxt(tmp_path / "back.csv", rows[:400][::-1], delimiter=",")
    motion = {"motion_file": tmp_path / "back.csv", "motion_fps": 50, "motion_end": None}
    verdict = starter("dance", **motion).verdict
    assert "clip_direction" in rules(verdict.broken + verdict.warnings)


def walker(folder, network, **settings):
    common = {"format_version": 1, "model_name": str(network), "dt": 0.005, "decimation": 4}
    common |= {"observations_history_priority": "time", "dof_pos_scale": 1}
    (folder / "config.yaml").write_text(yaml.safe_dump(common | settings))
    return folder


def test_a_walker_with_a_dead_zone_passes_and_nothing_is_blamed(shared, tmp_path, diagnosed):
    leg, arm = [0.025102, 0.025102, 0.010178, 0.025102, 0.007219, 0.007219], [0.00361] * 5
    armature = np.array(2 * leg + [0.010178, 0.007219, 0.007219] + 2 * [*arm, 0.002181, 0.002181])
    effort = np.array(2 * [139, 139, 88, 139, 50, 50] + [88, 50, 50] + 2 * ([25] * 5 + [10, 10]))
    kp = armature * (20 * np.pi) ** 2
    arms = [0.2, 0.2, 0, 0.6, 0, 0, 0, 0.2, -0.2, 0, 0.6, 0, 0, 0]
    folder = walker(
        tmp_path,
        next((shared / "families/amp_mjlab").rglob("*.onnx")),
        joint_names=JOINTS,
        default_dof_pos=2 * [-0.312, 0, 0, 0.669, -0.363, 0] + [0, 0, 0] + arms,
        rl_kp=kp.tolist(),
        rl_kd=(80 * np.pi * armature).tolist(),
        action_scale=(0.25 * effort / kp).tolist(),
        observations=["ang_vel", "gravity_vec", "commands", "dof_pos", "dof_vel", "actions"],
        observations_history=[3, 2, 1, 0],
        observations_history_fill="first",
        command_ranges=[[-0.8, 1], [-1, 1], [-3.14, 3.14]],
        **dict.fromkeys(("ang_vel_scale", "dof_vel_scale", "commands_scale"), 1),
    )
    found = diagnosed(folder)
    assert found.passed and rules(found.verdict.warnings) == {"dead_zone"}


def test_a_walker_with_gains_and_scales_of_its_own_passes(shared, tmp_path, diagnosed):
    height = {"term": "named_command", "params": {"name": "height"}}
    folder = walker(
        tmp_path,
        shared / "families/openhomie/HomieDeploy/deploy.onnx",
        joint_names=JOINTS[:13] + JOINTS[15:],
        held_joints={name: {"q": 0, "kp": 300, "kd": 5} for name in JOINTS[13:15]},
        default_dof_pos=2 * [-0.1, 0, 0, 0.3, -0.2, 0] + [0] * 15,
        rl_kp=2 * [150, 150, 150, 300, 40, 40] + [300] + 2 * [150, 150, 150, 100, 10, 10, 5],
        rl_kd=2 * [2, 2, 2, 4, 2, 2] + [5] + 2 * [4, 4, 4, 1, 0.5, 0.5, 0.5],
        action_joints=list(range(12)),
        action_scale=0.25,
        observations=[
            "commands",
            height,
            "ang_vel",
            "gravity_vec",
            "dof_pos",
            "dof_vel",
            "actions",
        ],
        named_commands={"height": {"default": 0.74, "low": 0.24, "high": 0.74}},
        observations_history=[5, 4, 3, 2, 1, 0],
        command_ranges=[[-0.8, 1.2], [-0.5, 0.5], [-0.8, 0.8]],
        ang_vel_scale=0.5,
        dof_vel_scale=0.05,
        commands_scale=[2, 2, 0.5],
    )
    found = diagnosed(folder)
    assert found.passed and "damping_ratio" in rules(found.verdict.warnings)
