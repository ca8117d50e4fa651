"""Files that disagree with each other or with the network fail, however the runs go."""

from itertools import combinations

import numpy as np
import onnx
import public_exports
import pytest

from rlrun.exports.loading import load_spec
from rlrun.exports.resolve import build_spec
from rlrun.exports.write import write_native
from rlrun.robots.robot import load_robot, named
from rlrun.validation.findings import CONTRADICTIONS
from rlrun.validation.mirror import mirror_findings
from rlrun.validation.static import static_findings

WALK, DANCE = (load_spec(load_robot("g1_29").starter(name)) for name in ("walk", "dance"))


def edited(spec, **overrides):
    return build_spec(spec.draft.overridden(overrides))


def contradictions(spec):
    return {found.rule for found in static_findings(spec)} & CONTRADICTIONS.keys()


def swapped(spec, a, b):
    joints = list(spec.joints)
    joints[a], joints[b] = joints[b], joints[a]
    return edited(spec, joint_names=joints, joint_mapping=None)


def public(shared, name):
    return load_spec(*public_exports.locate(shared, name, None))


def test_every_single_swap_of_two_joints_is_a_slip():
    pairs = list(combinations(range(29), 2))
    assert all("joint_slip" in contradictions(swapped(WALK, *pair)) for pair in pairs[::7])


def test_mirrored_input_shows_most_swaps_and_names_the_two_joints(shared):
    walker = public(shared, "unitree_rl_lab/velocity")
    pairs = list(combinations(range(29), 2))
    named_right = [
        [found.overrides["joint_names"] for found in mirror_findings(swapped(walker, *pair))]
        == [list(walker.joints)]
        for pair in pairs[::20]
    ]
    assert np.mean(named_right) > 0.5
    waist = [walker.joints.index(f"waist_{axis}_joint") for axis in ("roll", "pitch")]
    (found,) = mirror_findings(swapped(walker, *waist))
    assert "waist_roll" in found.text and "waist_pitch" in found.text


def test_mirrored_input_shows_a_negated_joint():
    scale = WALK.actions.scale * np.where(named(WALK.joints, "left_wrist_roll"), -1, 1)
    (found,) = mirror_findings(edited(WALK, action_scale=scale))
    assert found.mistake == "action_scale" and "left_wrist_roll" in found.text


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ({"motion_quaternion": "wxyz"}, "clip_feet"),
        ({"motion_joint_order": "isaac_lab"}, "clip_order"),
        ({"default_dof_pos.3": -DANCE.default_pos[3]}, "sign_slip"),
        ({"action_scale.3": -DANCE.actions.scale[3]}, "sign_slip"),
    ],
)
def test_files_that_contradict_themselves(overrides, rule):
    assert rule in contradictions(edited(DANCE, **overrides))


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ({"dof_vel_scale": 0.05}, "trained_scales"),
        ({"observations.1": "ang_vel", "observations.2": DANCE.terms[1].name}, "trained_terms"),
        ({"motion_fps": 25}, "clip_rate"),
        ({"decimation": 8}, "clip_rate"),
        ({"motion_joint_order": "sdk"}, "trained_clip"),
        ({"default_dof_pos": 0.6}, "trained_pose"),
    ],
)
def test_what_a_network_remembers_of_training(shared, overrides, rule):
    assert rule in contradictions(edited(public(shared, "beyondmimic/jump"), **overrides))


def test_a_motion_file_is_held_against_its_rate_and_training(shared, tmp_path):
    spec = public(shared, "unitree_rl_mjlab/g1_23dof_swallow_balance")
    clip = dict(np.load(spec.motion.path))

    def rules(**arrays):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npz"
        np.savez(path, **clip | arrays)
        return contradictions(edited(spec, motion_file=path))

    assert contradictions(edited(spec, motion_fps=100)) == {"clip_rate"}
    for factor in (2, 0.5):
        assert rules(fps=[50 * factor], joint_vel=factor * clip["joint_vel"]) == {"trained_rate"}
    assert rules(joint_vel=-clip["joint_vel"]) == {"clip_speeds"}


def test_the_normalizer_tells_another_clip_from_a_part_of_its_own(shared):
    spec = public(shared, "unitree_rl_mjlab/dance1_subject2")
    for start in (0, 5, 10, 15):
        assert not contradictions(edited(spec, motion_start=start, motion_end=start + 5))
    others = sorted((shared / "motions/g1").glob("*.csv"))[::3]
    caught = [
        "trained_clip" in contradictions(edited(spec, motion_file=path, motion_fps=60))
        for path in others
    ]
    assert np.mean(caught) >= 0.7


@pytest.mark.parametrize(("factor", "rules"), [(1.1, set()), (1.5, {"metadata"})])
def test_a_native_folder_may_tune_but_not_contradict_the_metadata(shared, tmp_path, factor, rules):
    spec = public(shared, "mjlab/spinkick")
    by_option = edited(spec, rl_kp=spec.kp * factor)
    assert not contradictions(by_option)
    write_native(by_option, tmp_path)
    assert contradictions(load_spec(tmp_path)) == rules


def test_a_network_with_no_statistics_in_its_normalizer_is_named(shared, tmp_path, diagnosed):
    model = onnx.load(public_exports.locate(shared, "mjlab/spinkick", None)[0])
    for tensor in model.graph.initializer:
        if (values := onnx.numpy_helper.to_array(tensor)).shape == (1, 154):
            blank = np.full_like(values, values.min() > 0)
            tensor.CopyFrom(onnx.numpy_helper.from_array(blank, tensor.name))
    onnx.save(model, tmp_path / "blank.onnx")
    assert [cause.kind for cause in diagnosed(tmp_path / "blank.onnx").diagnosis.causes] == [
        "normalizer"
    ]
