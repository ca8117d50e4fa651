"""The one checked description of a policy, whoever exported it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlrun.errors import bad_input, nearest
from rlrun.policy.crosscheck import cross_check
from rlrun.policy.draft import Draft
from rlrun.policy.layout import Block, Span, check_terms, lay_out, resolve_blocks
from rlrun.policy.motion import Motion, load_motion
from rlrun.policy.network import Wiring, wire
from rlrun.policy.settings import Settings
from rlrun.policy.terms import TERMS, Step
from rlrun.policy.tracking import Tracker
from rlrun.robots import rotations
from rlrun.robots.robot import ROBOTS, Robot, load_robot, sdk_joint_names
from rlrun.robots.state import Array, RobotState

TILT_LIMIT = 1.0  # rad
_TILT_MARGIN = 0.45  # beyond the reference's own tilt, rad
_PER_JOINT = (
    "default_dof_pos",
    "rl_kp",
    "rl_kd",
    "fixed_kp",
    "fixed_kd",
    "torque_limits",
    "encoder_bias",
    "motion_joint_mapping",
)
_PER_ACTION = (
    "action_scale",
    "action_offset",
    "clip_actions_lower",
    "clip_actions_upper",
    "clip_targets_lower",
    "clip_targets_upper",
)


@dataclass(frozen=True, eq=False)
class PolicySpec:
    draft: Draft  # name, producer, notes, and where each setting came from
    settings: Settings
    robot: Robot  # the one that it was made for
    joints: tuple[str, ...]  # in the policy's order
    default_pos: Array  # as the encoders read it: any bias is taken off, rad
    driven: Array  # for each action, its index in `joints`
    wiring: Wiring
    blocks: tuple[Block, ...]
    spans: tuple[Span, ...]
    motion: Motion | None
    duration: float  # s; infinite where it has no end

    @property
    def name(self) -> str:
        return self.draft.name

    @property
    def period(self) -> float:
        return self.settings.period

    @property
    def needs(self) -> set[str]:
        return {need for block in self.blocks for need in block.term.needs}

    @property
    def needs_estimate(self) -> bool:
        return bool(self.needs & {"lin_vel", "torso_pos"})

    @property
    def tilt_limit(self) -> float:
        own = float(rotations.tilt(self.motion.root_quat).max()) if self.motion else 0.0
        return self.settings.tilt_limit or max(TILT_LIMIT, own + _TILT_MARGIN)

    def per_joint(self, key: str, otherwise: Array | float = 0.0) -> Array:
        """A per-joint or per-action setting at its full length."""
        count = len(self.driven) if key in _PER_ACTION else len(self.joints)
        return np.broadcast_to(getattr(self.settings, key) or otherwise, count).astype(float)


def probe_step(
    robot: Robot, actions: int, period: float, duration: float, motion: Motion | None
) -> Step:
    """A step on an upright robot at rest, with every optional reading present."""
    q, zero = robot.default_dof_pos, np.zeros(3)
    state = RobotState(q, 0 * q, np.array([1.0, 0, 0, 0]), zero, zero, zero, accel=zero, tau=0 * q)
    step = Step(robot, state, np.zeros(actions), period, duration)
    if motion:
        step.tracker = Tracker(motion, robot)
    return step


def build_spec(draft: Draft) -> PolicySpec:
    draft = draft.overridden({})  # notes are added to a copy
    settings = draft.settings()
    joints = _joints(draft, settings)
    robot = _robot(draft, settings, joints)
    driven = _check_counts(draft, settings, joints)
    check_terms(draft, settings)
    cross_check(draft, settings, joints)
    needs = {need for entry in settings.observations for need in TERMS[entry.term].needs}
    motion = load_motion(draft, settings, joints) if settings.motion_file else None
    duration = settings.motion_length or (len(motion) * settings.period if motion else math.inf)
    if "motion" in needs and not motion:
        expected, fix = "the motion that the policy tracks", "pass --set motion_file=FILE"
        raise draft.error("motion_file", found="nothing", expected=expected, fix=fix)
    if "duration" in needs and duration == math.inf:
        expected = "the length of the clip in training, which the phase term divides by"
        fix = "add it to the config, or pass --set motion_length=SECONDS"
        raise draft.error("motion_length", found="nothing", expected=expected, fix=fix)

    bias = np.array(settings.encoder_bias if settings.use_encoder_bias else 0.0)
    default_pos = np.broadcast_to(settings.default_dof_pos, len(joints)) - bias
    probe = probe_step(robot, len(driven), settings.period, duration, motion)
    blocks = resolve_blocks(draft, settings, default_pos, probe)
    wiring = wire(draft, settings, _onnx_file(draft, settings, blocks))
    if wiring.actions != len(driven):
        raise draft.error(
            "joint_names" if settings.joint_mapping is None else "joint_mapping",
            found=f"{len(driven)} driven joints",
            expected=f"{wiring.actions}, as many as {wiring.path.name} has actions",
            fix="use the network and the settings of one training run, for one robot",
        )
    spans = lay_out(draft, settings, blocks, wiring)
    return PolicySpec(
        draft,
        settings,
        robot,
        joints,
        default_pos,
        driven,
        wiring,
        tuple(blocks),
        tuple(spans),
        motion,
        duration,
    )


def _onnx_file(draft: Draft, settings: Settings, blocks: list[Block]) -> Path:
    path = draft.file.parent / settings.model_name
    if path.suffix == ".onnx":
        return path
    from rlrun.policy.torchscript import to_onnx

    return to_onnx(path, sum(block.width * len(block.ages) for block in blocks))


def _joints(draft: Draft, settings: Settings) -> tuple[str, ...]:
    """The policy's joints. A mapping that reaches past `joint_names` holds SDK slots."""
    names, mapping, sdk = settings.joint_names, settings.joint_mapping, sdk_joint_names()
    key, joints = "joint_names", names
    if mapping and max(mapping) >= max(len(names), len(sdk)):
        expected = f"indices into joint_names, or SDK slots below {len(sdk)}"
        raise draft.error(
            "joint_mapping", found=str(max(mapping)), expected=expected, fix="correct it"
        )
    if mapping and max(mapping) >= len(names):
        key, joints = "joint_mapping", [sdk[slot] for slot in mapping]
        misnamed = [name for name in names if name not in joints]
        if misnamed and len(names) == len(joints):
            actual = ", ".join(f"slot {sdk.index(n)} is {n}" for n in joints if n not in names)
            draft.notes.append(
                f"joint_mapping holds SDK slots, which win over joint_names: it lists "
                f"{', '.join(misnamed)}, but {actual}"
            )
    elif mapping:
        key = "joint_mapping" if len(set(mapping)) < len(mapping) else key
        joints = [names[index] for index in mapping]
    for name in (*joints, *settings.held_joints):
        if name not in sdk:
            fix = f"did you mean {nearest(name, sdk)!r}? An export for another robot cannot run"
            where = key if name in joints else "held_joints"
            raise draft.error(
                where, found=repr(name), expected="a joint of the Unitree G1", fix=fix
            )
        if joints.count(name) + (name in settings.held_joints) > 1:
            found, expected = f"{name} repeated", "each joint once"
            raise draft.error(
                key, found=found, expected=expected, fix="correct it", kind="joint_order"
            )
    return tuple(joints)


def _robot(draft: Draft, settings: Settings, joints: tuple[str, ...]) -> Robot:
    if settings.robot is None:
        same = [robot for robot in map(load_robot, ROBOTS) if set(robot.joint_names) == set(joints)]
        return same[0] if same else load_robot("g1_29")
    if settings.robot not in ROBOTS:
        fix = "an export for another robot cannot run"
        raise draft.error(
            "robot", found=repr(settings.robot), expected=" or ".join(ROBOTS), fix=fix
        )
    return load_robot(settings.robot)


def _check_counts(draft: Draft, settings: Settings, joints: tuple[str, ...]) -> Array:
    """Check every list's length against the joints, and return the joint of each action."""
    driven = list(range(len(joints))) if settings.action_joints is None else settings.action_joints
    if not driven or len(set(driven)) < len(driven) or max(driven) >= len(joints):
        expected = f"different indices below {len(joints)}"
        raise draft.error("action_joints", found=str(driven), expected=expected, fix="correct it")
    counts = dict.fromkeys(_PER_JOINT, len(joints)) | dict.fromkeys(_PER_ACTION, len(driven))
    if not settings.use_encoder_bias:
        del counts["encoder_bias"]
    wrong = {}
    for key, count in counts.items():
        given = len(getattr(settings, key) or [])
        required = key == "encoder_bias" or Settings.model_fields[key].is_required()
        one_for_all = given == 1 and np.isscalar(draft.values[key])
        if given != count and (given or required) and not one_for_all:
            wrong[key] = f"{key} has {given} values for {count} joints"
    if settings.num_of_dofs not in (None, len(joints)):
        wrong["num_of_dofs"] = f"num_of_dofs is {settings.num_of_dofs} for {len(joints)} joints"
    if wrong:
        raise bad_input(
            ", ".join(dict.fromkeys(draft.sources[key][0] for key in wrong if key in draft.sources))
            or draft.file,
            ", ".join(draft.sources.get(key, ("", key))[1] for key in wrong),
            found=f"\n{'':12}".join(wrong.values()),
            expected="one value for each of the policy's joints, in its order",
            fix="correct each list against the training config",
        )
    for kind in ("clip_actions", "clip_targets"):
        lower, upper = getattr(settings, f"{kind}_lower"), getattr(settings, f"{kind}_upper")
        if bool(lower) != bool(upper) or np.greater(lower, upper).any():
            found, expected = f"{lower} to {upper}", "lower bounds under upper ones, or both empty"
            raise draft.error(
                f"{kind}_lower",
                found=found,
                expected=expected,
                fix="correct them",
                kind="action_clip",
            )
    return np.array(driven)
