"""What a rule reports, and which rules can be waived."""

from __future__ import annotations

from dataclasses import dataclass

# The rules that a sound export may break, and that can therefore be waived. Each maps to the kind
# of mistake that most often breaks it.
WAIVABLE_RULES = {
    "pose_symmetry": "default_pose",
    "straight_knees": "default_pose",
    "flat_feet": "default_pose",
    "arm_pose": "default_pose",
    "large_bias": "encoder_bias",
    "action_offset": "default_pose",
    "gain_symmetry": "gains",
    "limp_joint": "gains",
    "damping_ratio": "gains",
    "scale_symmetry": "action_scale",
    "scale_to_torque": "action_scale",
    "tight_clip": "action_clip",
    "period": "control_period",
    "clip_rate": "motion_rate",
    "clip_upright": "motion_quaternion",
    "clip_feet": "motion_quaternion",
    "clip_order": "motion_joint_order",
    "trained_terms": "term_order",
    "trained_scales": "observation_scale",
    "trained_joints": "joint_order",
    "trained_clip": "motion_joint_order",
    "trained_rate": "motion_rate",
    "trained_pose": "default_pose",
}


@dataclass(frozen=True)
class Finding:
    """A rule that was broken, with a sentence for the user."""

    rule: str
    text: str


def term_name(term: str) -> str:
    """An observation term's name without its prefix."""
    return term.rpartition("/")[2]
