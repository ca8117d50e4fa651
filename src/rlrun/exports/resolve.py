"""From an export's settings to a policy's description, with every check that its files allow."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from rlrun.errors import bad_input, nearest
from rlrun.exports.checkpoints import checkpoint_network, is_checkpoint
from rlrun.exports.commands import named_channels, velocity_ranges
from rlrun.exports.crosscheck import cross_check, find_metadata
from rlrun.exports.layout import check_terms, fit_inputs, resolve_terms
from rlrun.exports.motion import PlayedMotion, load_motion
from rlrun.exports.ports import find_ports
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import PER_ACTION, PER_JOINT, Settings
from rlrun.files import File, read_file
from rlrun.onnx_file import MAX_NETWORK_BYTES, read_onnx
from rlrun.policy.actions import ActionMap
from rlrun.policy.network import NetworkPorts
from rlrun.policy.spec import PolicyIO, PolicySpec
from rlrun.policy.terms import TERMS, resting_context
from rlrun.robots.robot import ROBOTS, Robot, all_joints, load_robot, standard_robot
from rlrun.robots.state import Array

MAX_HOLD_S = 10.0  # for which a skill may hold its motion's last row; longer if the motion is
MAX_LENGTH_S = 3600.0  # of a skill that has no motion


@dataclass(frozen=True, eq=False, kw_only=True)
class Export(PolicySpec):
    """A policy, with the settings that it was resolved from."""

    draft: RawSettings  # the producer, notes for the user, and where each setting came from
    settings: Settings
    motion: PlayedMotion | None = None

    @property
    def origin(self) -> str:
        """Its file and, for a general tracker, the clip that it plays, in words."""
        settings, motion = self.settings, self.motion
        if not (motion and self.any_motion and settings.motion_file):
            return str(self.draft.file)
        end = min(settings.motion_end or math.inf, motion.frames / motion.fps)
        part = f"{settings.motion_start:g} to {end:.1f} s at {motion.fps:g} fps"
        return f"{motion.path}, {part}, played by {self.draft.file}"

    def per_joint(self, key: str, otherwise: Array | float = 0.0) -> Array:
        """A per-joint or per-action setting at its full length."""
        count = len(self.driven) if key in PER_ACTION else len(self.joints)
        return np.broadcast_to(getattr(self.settings, key) or otherwise, count).astype(float)


def build_spec(raw: RawSettings) -> Export:
    """Resolve the settings, open the network, and check the two against each other."""
    raw = raw.overridden({})  # notes are added to a copy
    settings = raw.settings()
    io = describe_policy(raw, settings)
    ports = find_ports(raw, settings, network_file(raw, io.observation_size))
    if ports.actions != len(io.driven):
        key = "joint_names" if settings.joint_mapping is None else "joint_mapping"
        expected = f"{ports.actions}, as many as {ports.file.path.name} has actions"
        fix = "use the network and the settings of one training run, for one robot"
        raise raw.error(key, f"{len(io.driven)} driven joints", expected, fix)
    encoders = {
        name: find_ports(raw, None, raw.open(f"encoders.{name}", read_onnx))
        for name in settings.encoders
    }
    raw.onnx_metadata = find_metadata(raw, ports.file)
    described: dict[str, Any] = {field.name: getattr(io, field.name) for field in fields(io)}
    described["terms"] = fit_inputs(raw, settings, io.terms, ports, encoders)
    cross_check(raw, settings, io.joints)
    return Export(
        **described,
        network=ports,
        encoders=encoders,
        standing_network=_standing_network(raw, settings, ports),
        standing_below=settings.standing_below or 0.0,
        draft=raw,
        settings=settings,
    )


def _standing_network(
    raw: RawSettings, settings: Settings, ports: NetworkPorts
) -> NetworkPorts | None:
    if not settings.standing_model:
        return None
    if settings.standing_below is None:
        raise raw.missing("standing_below", "the command's norm up to which it runs", "0.05")
    own = find_ports(raw, settings, raw.open("standing_model", read_onnx))
    found, expected = (f"{[*p.inputs.values()]} in and {p.actions} out" for p in (own, ports))
    if found != expected:
        raise raw.error("standing_model", found, f"{expected}, as {ports.file.path.name} has")
    return own


def describe_policy(raw: RawSettings, settings: Settings) -> PolicyIO:
    """All that the settings say. The network is not opened, and need not exist."""
    joints = _joints(raw, settings)
    robot = _robot(raw, settings, joints)
    driven = _check_counts(raw, settings, joints)
    check_terms(raw, settings)
    motion = None
    if settings.motion_file or settings.any_motion:
        motion = load_motion(raw, settings, joints)
    duration = _duration(raw, settings, motion if settings.motion_file else None)
    tracks = any("motion" in TERMS[entry.term].needs for entry in settings.observations)
    if not motion and (tracks or settings.action_relative_to == "reference"):
        raise raw.missing("motion_file", "the motion that the policy tracks", "FILE")
    if any(settings.encoder_bias) and raw.values.get("use_encoder_bias") is None:
        raw.notes.append("encoder_bias has no effect without use_encoder_bias: true")

    def per_joint(values: list[float]) -> Array:
        return np.broadcast_to(values, len(joints)).astype(float)

    default_pos = per_joint(settings.default_dof_pos) - settings.bias
    channels = named_channels(raw, settings, joints)
    defaults = {name: channel.default for name, channel in channels.items()}
    probe = resting_context(robot, len(driven), settings.period, duration, defaults, motion)
    io = PolicyIO(
        name=raw.name,
        robot=robot,
        period=settings.period,
        joints=joints,
        default_pos=default_pos,
        kp=per_joint(settings.rl_kp),
        kd=per_joint(settings.rl_kd),
        actions=_actions(settings, joints, driven),
        terms=resolve_terms(raw, settings, default_pos, probe),
        history_by_time=settings.observations_history_priority == "time",
        history_fill=settings.observations_history_fill,
        hold_kp=per_joint(settings.fixed_kp) if settings.fixed_kp else None,
        hold_kd=per_joint(settings.fixed_kd) if settings.fixed_kd else None,
        held_joints={name: (j.q, j.kp, j.kd) for name, j in settings.held_joints.items()},
        command_ranges=velocity_ranges(raw, settings),
        named_commands=channels,
        motion=motion,
        duration=duration,
        tilt_limit=settings.tilt_limit,
        torque_cap=per_joint(settings.torque_cap) if settings.torque_cap else None,
        any_motion=settings.any_motion,
    )
    if "duration" in io.needs and duration == math.inf:
        expected = "the length of the clip in training, which the phase term divides by"
        raise raw.missing("motion_length", expected, "SECONDS")
    return io


def _duration(raw: RawSettings, settings: Settings, motion: PlayedMotion | None) -> float:
    played = motion.steps * settings.period if motion else math.inf
    longest = played + max(played, MAX_HOLD_S) if motion else MAX_LENGTH_S
    if settings.motion_length and settings.motion_length > longest:
        expected = f"at most {longest:g} s"
        if motion:
            expected += f", since the motion lasts {played:g} s"
        found = f"{settings.motion_length:g} s"
        raise raw.error("motion_length", found, expected, "give it in seconds")
    return settings.motion_length or played


def _actions(settings: Settings, joints: tuple[str, ...], driven: Array) -> ActionMap:
    def per_action(values: list[float]) -> Array:
        return np.broadcast_to(values, len(driven)).astype(float)

    def bounds(lower: list[float], upper: list[float]) -> tuple[Array, Array] | None:
        return (per_action(lower), per_action(upper)) if lower else None

    relative_to = settings.action_relative_to
    offset = np.broadcast_to(settings.default_dof_pos, len(joints))[driven]
    if settings.action_offset or relative_to != "default":
        offset = per_action(settings.action_offset or [0.0])
    if relative_to != "present":  # which the encoders read already
        offset = offset - np.broadcast_to(settings.bias, len(joints))[driven]
    return ActionMap(
        joints=tuple(joints[joint] for joint in driven),
        scale=per_action(settings.action_scale),
        offset=offset,
        action_bounds=bounds(settings.clip_actions_lower, settings.clip_actions_upper),
        target_bounds=bounds(settings.clip_targets_lower, settings.clip_targets_upper),
        relative_to=relative_to,
        filter=settings.action_filter,
        clip_observed=settings.clip_last_action,
    )


def network_file(raw: RawSettings, inputs: int) -> File:
    """The network as ONNX. Others are converted: TorchScript for `inputs` values, if it can."""
    if raw.locate("model_name").suffix.lower() == ".onnx":
        return raw.open("model_name", read_onnx)
    from rlrun.exports.torchscript import to_onnx

    file = raw.open("model_name", lambda path: read_file(path, MAX_NETWORK_BYTES))
    # TorchScript may have a checkpoint's name, but only it has constants.
    if is_checkpoint(file.path) and b"/constants.pkl" not in file.data:
        return checkpoint_network(raw, file)
    return to_onnx(file, inputs)


def _joints(raw: RawSettings, settings: Settings) -> tuple[str, ...]:
    """The policy's joints. A mapping that reaches past `joint_names` holds SDK slots."""
    names = settings.joint_names
    mapping = settings.joint_mapping
    sdk = all_joints()
    key = "joint_names"
    joints = names
    if mapping and max(mapping) >= max(len(names), len(sdk)):
        expected = f"indices into joint_names, or SDK slots below {len(sdk)}"
        raise raw.error("joint_mapping", str(max(mapping)), expected)
    if mapping and max(mapping) >= len(names):
        key = "joint_mapping"
        joints = [sdk[slot] for slot in mapping]
        misnamed = [name for name in names if name not in joints]
        if misnamed and len(names) == len(joints):
            actual = ", ".join(f"slot {sdk.index(n)} is {n}" for n in joints if n not in names)
            raw.notes.append(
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
            raise raw.error(where, repr(name), "a joint of the Unitree G1", fix)
        if joints.count(name) + (name in settings.held_joints) > 1:
            raise raw.error(key, f"{name} repeated", "each joint once", kind="joint_order")
    return tuple(joints)


def _robot(raw: RawSettings, settings: Settings, joints: tuple[str, ...]) -> Robot:
    if settings.robot is None:
        return standard_robot(joints)
    if settings.robot not in ROBOTS:
        fix = "an export for another robot cannot run"
        raise raw.error("robot", repr(settings.robot), " or ".join(ROBOTS), fix)
    robot = load_robot(settings.robot)
    if len(joints) == robot.joints and (alien := [n for n in joints if n not in robot.joint_names]):
        found = f"{', '.join(alien)}, which {robot.name} lacks"
        expected = ", ".join(name for name in robot.joint_names if name not in joints)
        fix = "correct joint_names or joint_mapping; if it is for 29 joints, --set robot=g1_29"
        raise raw.error("joint_names", found, expected, fix, "joint_order")
    return robot


def _check_counts(raw: RawSettings, settings: Settings, joints: tuple[str, ...]) -> Array:
    """Check every list's length against the joints, and return the joint of each action."""
    driven = list(range(len(joints))) if settings.action_joints is None else settings.action_joints
    if not driven or len(set(driven)) < len(driven) or max(driven) >= len(joints):
        raise raw.error("action_joints", str(driven), f"different indices below {len(joints)}")
    counts = dict.fromkeys(PER_JOINT, len(joints)) | dict.fromkeys(PER_ACTION, len(driven))
    if not settings.use_encoder_bias:
        del counts["encoder_bias"]
    wrong = {}
    for key, count in counts.items():
        given = len(getattr(settings, key) or [])
        required = key == "encoder_bias" or Settings.model_fields[key].is_required()
        one_for_all = given == 1 and np.isscalar(raw.values[key])
        if given != count and (given or required) and not one_for_all:
            wrong[key] = f"{key} has {given} values for {count} joints"
    if settings.num_of_dofs not in (None, len(joints)):
        wrong["num_of_dofs"] = f"num_of_dofs is {settings.num_of_dofs} for {len(joints)} joints"
    if wrong:
        raise bad_input(
            ", ".join(dict.fromkeys(raw.sources[key][0] for key in wrong if key in raw.sources))
            or raw.file,
            ", ".join(raw.sources.get(key, ("", key))[1] for key in wrong),
            found=f"\n{'':12}".join(wrong.values()),
            expected="one value for each of the policy's joints, in its order",
            fix="correct each list against the training config",
        )
    for kind in ("clip_actions", "clip_targets"):
        lower, upper = getattr(settings, f"{kind}_lower"), getattr(settings, f"{kind}_upper")
        if bool(lower) != bool(upper) or np.greater(lower, upper).any():
            expected = "lower bounds under upper ones, or both empty"
            raise raw.error(f"{kind}_lower", f"{lower} to {upper}", expected, kind="action_clip")
    return np.array(driven)
