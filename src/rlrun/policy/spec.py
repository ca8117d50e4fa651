"""The one checked description of a policy, whoever exported it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlrun.errors import bad_input, nearest
from rlrun.policy.crosscheck import cross_check, find_witness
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
_CLIPS = [f"clip_{kind}_{end}" for kind in ("actions", "targets") for end in ("lower", "upper")]
_GAINS = ("rl_kp", "rl_kd", "fixed_kp", "fixed_kd")
PER_JOINT = ("default_dof_pos", *_GAINS, "torque_limits", "encoder_bias", "motion_joint_mapping")
PER_ACTION = ("action_scale", "action_offset", *_CLIPS)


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
    def command_ranges(self) -> tuple[tuple[float, float], ...] | None:
        """As trained, but always with zero: a request to stand must not walk."""
        trained = self.settings.command_ranges
        return trained and tuple((min(low, 0.0), max(high, 0.0)) for low, high in trained)

    @property
    def tilt_limit(self) -> float:
        own = float(rotations.tilt(self.motion.root_quat).max()) if self.motion else 0.0
        return self.settings.tilt_limit or max(TILT_LIMIT, own + _TILT_MARGIN)

    def per_joint(self, key: str, otherwise: Array | float = 0.0) -> Array:
        """A per-joint or per-action setting at its full length."""
        count = len(self.driven) if key in PER_ACTION else len(self.joints)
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
    needs = {need for entry in settings.observations for need in TERMS[entry.term].needs}
    motion = load_motion(draft, settings, joints) if settings.motion_file else None
    duration = settings.motion_length or (len(motion) * settings.period if motion else math.inf)
    if "motion" in needs and not motion:
        raise draft.missing("motion_file", "the motion that the policy tracks", "FILE")
    if "duration" in needs and duration == math.inf:
        expected = "the length of the clip in training, which the phase term divides by"
        raise draft.missing("motion_length", expected, "SECONDS")

    for axis, (low, high) in zip(("vx", "vy", "yaw"), settings.command_ranges or (), strict=False):
        if low > high:
            raise draft.error("command_ranges", f"{axis} {low:g} to {high:g}", "low, high")
        if not low <= 0 <= high:
            draft.notes.append(f"it was trained for {axis} {low:g} to {high:g}, and also gets 0")
    if any(settings.encoder_bias) and draft.values.get("use_encoder_bias") is None:
        draft.notes.append("encoder_bias has no effect without use_encoder_bias: true")
    bias = np.array(settings.encoder_bias if settings.use_encoder_bias else 0.0)
    default_pos = np.broadcast_to(settings.default_dof_pos, len(joints)) - bias
    probe = probe_step(robot, len(driven), settings.period, duration, motion)
    blocks = resolve_blocks(draft, settings, default_pos, probe)
    wiring = wire(draft, settings, _onnx_file(draft.locate("model_name"), blocks))
    if wiring.actions != len(driven):
        key = "joint_names" if settings.joint_mapping is None else "joint_mapping"
        expected = f"{wiring.actions}, as many as {wiring.path.name} has actions"
        fix = "use the network and the settings of one training run, for one robot"
        raise draft.error(key, f"{len(driven)} driven joints", expected, fix)
    draft.witness = find_witness(draft, wiring.path)
    spans = lay_out(draft, settings, blocks, wiring)
    cross_check(draft, settings, joints)
    return PolicySpec(
        draft, settings, robot, joints, default_pos, driven, wiring, blocks, spans, motion, duration
    )


def _onnx_file(path: Path, blocks: tuple[Block, ...]) -> Path:
    if path.suffix.lower() == ".onnx":
        return path
    from rlrun.policy.torchscript import to_onnx

    return to_onnx(path, sum(block.size for block in blocks))


def _joints(draft: Draft, settings: Settings) -> tuple[str, ...]:
    """The policy's joints. A mapping that reaches past `joint_names` holds SDK slots."""
    names, mapping, sdk = settings.joint_names, settings.joint_mapping, sdk_joint_names()
    key, joints = "joint_names", names
    if mapping and max(mapping) >= max(len(names), len(sdk)):
        expected = f"indices into joint_names, or SDK slots below {len(sdk)}"
        raise draft.error("joint_mapping", str(max(mapping)), expected)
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
            raise draft.error(where, repr(name), "a joint of the Unitree G1", fix)
        if joints.count(name) + (name in settings.held_joints) > 1:
            raise draft.error(key, f"{name} repeated", "each joint once", kind="joint_order")
    return tuple(joints)


def _robot(draft: Draft, settings: Settings, joints: tuple[str, ...]) -> Robot:
    if settings.robot is None:
        same = [robot for robot in map(load_robot, ROBOTS) if set(robot.joint_names) == set(joints)]
        return same[0] if same else load_robot("g1_29")
    if settings.robot not in ROBOTS:
        fix = "an export for another robot cannot run"
        raise draft.error("robot", repr(settings.robot), " or ".join(ROBOTS), fix)
    robot = load_robot(settings.robot)
    if len(joints) == robot.joints and (alien := [n for n in joints if n not in robot.joint_names]):
        found = f"{', '.join(alien)}, which {robot.name} lacks"
        expected = ", ".join(name for name in robot.joint_names if name not in joints)
        fix = "correct joint_names or joint_mapping; if it is for 29 joints, --set robot=g1_29"
        raise draft.error("joint_names", found, expected, fix, "joint_order")
    return robot


def _check_counts(draft: Draft, settings: Settings, joints: tuple[str, ...]) -> Array:
    """Check every list's length against the joints, and return the joint of each action."""
    driven = list(range(len(joints))) if settings.action_joints is None else settings.action_joints
    if not driven or len(set(driven)) < len(driven) or max(driven) >= len(joints):
        raise draft.error("action_joints", str(driven), f"different indices below {len(joints)}")
    counts = dict.fromkeys(PER_JOINT, len(joints)) | dict.fromkeys(PER_ACTION, len(driven))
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
            expected = "lower bounds under upper ones, or both empty"
            raise draft.error(f"{kind}_lower", f"{lower} to {upper}", expected, kind="action_clip")
    return np.array(driven)
