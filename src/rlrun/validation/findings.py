"""What a rule reports, and the name of every rule."""

from __future__ import annotations

from dataclasses import dataclass

# A sound export may break one of these, so each can be waived. With the likeliest mistake's kind.
CONVENTIONS = {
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
    rule: str
    text: str


def short(joint: str) -> str:
    return joint.removesuffix("_joint")
