import shutil

import numpy as np
import onnx
import public_exports
import pytest

from rlrun.exports.loading import load_spec
from rlrun.exports.write import write_native
from rlrun.reports import summary
from rlrun.robots.robot import load_robot
from rlrun.runtime.estimator import Estimator
from rlrun.validation.diagnosis import causes as diagnosis
from rlrun.validation.result import result_of
from rlrun.validation.trials import Environment

WALK = load_spec(load_robot("g1_23").starter("walk"))


def kinds(validation):
    return [cause.kind for cause in validation.diagnosis.causes if cause.verified]


@pytest.mark.parametrize("name", ["spinkick_isaac_joint_names", "walk_history_by_frame"])
def test_a_planted_mistake_is_named_and_its_written_repair_passes(
    planted, name, tmp_path, diagnosed
):
    path, kind = planted[name]
    validation = diagnosed(path)
    assert kinds(validation) == [kind]
    write_native(validation.diagnosis.repaired.export(), tmp_path)
    assert diagnosed(tmp_path).passed


def test_a_missing_term_is_put_back_as_it_was(planted, shared, diagnosed):
    validation = diagnosed(planted["violin_linear_velocity_missing"][0])
    assert validation.error and kinds(validation) == ["observation_width"]
    specs = (
        validation.diagnosis.repaired.policy.spec,
        load_spec(shared / "exports/beyondmimic/violin"),
    )
    repaired, original = ([(b.name, list(b.scale)) for b in spec.terms] for spec in specs)
    assert repaired == original


def test_a_joint_listed_twice_is_repaired(starter):
    validation = starter("walk", search=True, joint_mapping=[0, 0, *range(2, 23)])
    assert validation.error and kinds(validation) == ["joint_order"]
    assert validation.diagnosis.repaired.policy.spec.joints == WALK.joints


def test_ranges_that_are_too_wide_fall_and_are_a_cause_only_if_they_stand_out(starter):
    wide = starter("walk", search=True, command_ranges=np.multiply(WALK.command_ranges, 3))
    assert kinds(wide) == ["command_ranges"]
    found = starter("walk", search=True, command_ranges=[[-2.4, 2.4], [-1, 1], [-2, 2]]).diagnosis
    assert not found.causes and [cause.kind for cause in found.suspects] == ["command_ranges"]


def test_a_waist_that_only_the_motion_has_is_locked(shared, diagnosed):
    tracker = public_exports.locate(shared, "rl_sar/g1_23_tracking_encoder_bias", None)[0]
    clip = load_spec(public_exports.locate(shared, "rl_sar/dance_102", None)[0]).motion.path
    order = {"motion_joint_mapping": None, "motion_joint_order": "sdk"}
    assert kinds(diagnosed(tracker, motion_file=clip, motion_fps=60, **order)) == ["motion_joints"]


def test_the_wrong_anchor_is_named(shared, diagnosed):
    found = diagnosed(shared / "exports/mjlab/spinkick", anchor_body="pelvis")
    assert kinds(found) == ["anchor_body"]


def test_two_mistakes_at_once(starter):
    validation = starter("dance", search=True, motion_joint_order="isaac_lab", ang_vel_scale=5.0)
    assert sorted(kinds(validation)) == ["motion_joint_order", "observation_scale"]
    diffs = [line for cause in validation.diagnosis.causes for line in cause.diff]
    assert {"- ang_vel_scale: 5", "+ ang_vel_scale: 1"} <= set(diffs)


def test_a_bias_is_measured(starter):
    bias = [0.7 * ("elbow" in name) for name in WALK.joints]
    validation = starter("dance", search=True, encoder_bias=bias, use_encoder_bias=True)
    assert kinds(validation) == ["encoder_bias"]
    assert np.allclose(
        validation.diagnosis.repaired.policy.spec.default_pos, WALK.default_pos, atol=0.1
    )


def test_nothing_is_searched_after_a_pass(starter, monkeypatch):
    monkeypatch.setattr(diagnosis, "Search", None)
    validation = starter("dance", search=True)
    assert validation.passed and not validation.diagnosis.causes


def test_no_cause_is_made_up_for_a_bad_network(tmp_path, diagnosed):
    shutil.copytree(load_robot("g1_23").starter("walk"), tmp_path, dirs_exist_ok=True)
    model, rng = onnx.load(tmp_path / "policy.onnx"), np.random.default_rng(0)
    for tensor in model.graph.initializer:
        shuffled = rng.permutation(onnx.numpy_helper.to_array(tensor))
        tensor.CopyFrom(onnx.numpy_helper.from_array(shuffled, tensor.name))
    onnx.save(model, tmp_path / "policy.onnx")
    result = result_of(diagnosed(tmp_path))
    assert (result["verdict"], result["causes"]) == ("fail", [])
    assert next(summary.causes(result))[0].startswith("Cause not known")


def test_a_failing_walker_is_not_held_against_the_skill(starter):
    limp = load_spec(load_robot("g1_23").starter("walk"), {"rl_kp": 1.0})
    assert kinds(starter("dance", Environment(walker=limp), search=True)) == ["walker"]


def test_a_clip_that_ends_in_the_air_is_a_matter_of_the_hand_over(shared, diagnosed):
    validation = diagnosed(shared / "exports/mjlab/spinkick", motion_end=2.2)
    assert "hand_back" in {found.rule for found in validation.verdict.broken}
    assert kinds(validation) == ["hand_over"]


def test_the_other_robot_is_named(shared, tmp_path, diagnosed):
    path, _ = public_exports.locate(shared, "asap/CR7_level1", tmp_path)
    assert kinds(diagnosed(path, Environment(load_robot("g1_23")))) == ["robot"]


def test_a_bad_estimate_is_told_from_a_bad_policy(shared, monkeypatch, diagnosed):
    violin, update = shared / "exports/beyondmimic/violin", Estimator.update
    faulty = result_of(
        diagnosed(violin, motion_end=3.0, clip_actions_lower=-0.5, clip_actions_upper=0.5)
    )
    assert faulty["estimator"]["passes_on_ground_truth"] is False

    def spoiled(self, state):
        update(self, state)
        self.lin_vel += [3.0, 0, 0]

    monkeypatch.setattr(Estimator, "update", spoiled)
    result = result_of(diagnosed(violin, motion_end=3.0))
    assert [cause["kind"] for cause in result["causes"]] == ["state_estimate"]
    assert result["estimator"]["passes_on_ground_truth"] is True
    assert result["estimator"]["velocity_rms_error"] == pytest.approx(3.0, abs=0.3)


def test_one_negated_value_of_an_observation_is_named(starter):
    validation = starter("walk", search=True, ang_vel_scale=[0.25, -0.25, 0.25])
    assert kinds(validation) == ["observation_scale"] and validation.diagnosis.repaired
