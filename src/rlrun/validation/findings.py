"""What a rule reports, and the rules by the kind of evidence that they rest on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rlrun.errors import bad_input, nearest

NAN = "nan"  # the one rule that cannot be waived
# What the runs show. These fail.
RUN_RULES = (
    *("fall", "get_up", "walker", "hand_back", "estimate", "chatter", "saturation"),
    *("tracking", "joint_offset", "lean", "speed", "drift", "off_axis", "joint_stop"),
    "height",
)
# The files disagree with each other or with the network. These fail. Each rule maps to the kind of
# mistake that most often breaks it.
CONTRADICTIONS = {
    "metadata": "load",
    "joint_slip": "joint_order",
    "sign_slip": "default_pose",
    "mirror": "joint_order",
    "clip_rate": "motion_rate",
    "clip_feet": "motion_quaternion",
    "clip_order": "motion_joint_order",
    "clip_speeds": "motion_file",
    "trained_terms": "term_order",
    "trained_scales": "observation_scale",
    "trained_clip": "motion_file",
    "trained_rate": "motion_rate",
    "trained_pose": "default_pose",
}
# A sound export may have these. They warn, and fail only if the usual value does clearly better.
UNUSUAL = {
    "override": "load",
    "joint_order": "joint_order",
    "pose_symmetry": "default_pose",
    "straight_knees": "default_pose",
    "flat_feet": "default_pose",
    "arm_pose": "default_pose",
    "pose_offset": "default_pose",
    "action_offset": "default_pose",
    "large_bias": "encoder_bias",
    "gain_symmetry": "gains",
    "gain_size": "gains",
    "limp_joint": "gains",
    "damping_ratio": "gains",
    "standing_gains": "gains",
    "scale_symmetry": "action_scale",
    "action_scale": "action_scale",
    "tight_clip": "action_clip",
    "term_scale": "observation_scale",
    "period": "control_period",
    "gait_period": "control_period",
    "command_ranges": "command_ranges",
    "clip_pace": "motion_rate",
    "clip_upright": "motion_quaternion",
    "clip_waist": "motion_joints",
    "waist_joints": "anchor_body",
    "clip_direction": "motion_file",
    "blank_normalizer": "normalizer",
}
WAIVABLE_RULES = (*RUN_RULES, *CONTRADICTIONS, *UNUSUAL, "dead_zone")


@dataclass(frozen=True)
class Finding:
    """A rule that was broken, with a sentence for the user."""

    rule: str
    text: str
    kind: str = ""  # of mistake, where it is not the rule's usual one
    overrides: dict[str, Any] = field(default_factory=dict)  # that would settle it, if known

    @property
    def mistake(self) -> str | None:
        """The kind of mistake that it points to. What the runs show points to none."""
        return self.kind or CONTRADICTIONS.get(self.rule) or UNUSUAL.get(self.rule)


def check_waivers(rules: Iterable[str], origin: str, key: str) -> None:
    """Refuse a waiver that could have no effect."""
    for rule in rules:
        if rule not in WAIVABLE_RULES:
            fix = f"did you mean {nearest(rule, WAIVABLE_RULES)!r}?"
            if rule == NAN:
                fix = "a NaN cannot be waived: find its cause"
            expected = "the name of a rule, as `rlrun validate` prints it"
            raise bad_input(origin, key, found=repr(rule), expected=expected, fix=fix)


def term_name(term: str) -> str:
    """An observation term's name without its prefix."""
    return term.rpartition("/")[2]
