"""The native settings: rl_sar's keys, and those added so that every export can be expressed.

Per-joint lists are in the policy's joint order. docs/config.md describes each key.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat

FORMAT_VERSION = 1
MAX_HISTORY = 1000  # policy steps
# The lists with a value for each of the policy's joints, and those with one for each action.
PER_JOINT = (
    *("default_dof_pos", "rl_kp", "rl_kd", "fixed_kp", "fixed_kd"),
    *("torque_limits", "torque_cap", "encoder_bias", "motion_joint_mapping"),
)
PER_ACTION = (
    *("action_scale", "action_offset"),
    *("clip_actions_lower", "clip_actions_upper", "clip_targets_lower", "clip_targets_upper"),
)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool) or value != value:
        raise ValueError("a number")
    return value


def _with_reasons(value: Any) -> Any:
    if isinstance(value, dict):
        return {rule: reason or "" for rule, reason in value.items()}
    return dict.fromkeys(map(str, _listed(value)), "")


def _unquoted(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


Bound = Annotated[float, BeforeValidator(_not_boolean)]  # may be infinite
Number = Annotated[FiniteFloat, BeforeValidator(_not_boolean)]
Positive = Annotated[Number, Field(gt=0)]
NotNegative = Annotated[Number, Field(ge=0)]
Index = Annotated[int, Field(ge=0), BeforeValidator(_not_boolean)]
Ages = Annotated[list[Annotated[Index, Field(lt=MAX_HISTORY)]], Field(max_length=MAX_HISTORY)]
# One number stands for the same value everywhere.
Numbers = Annotated[list[Number], BeforeValidator(_listed)]
Gains = Annotated[list[NotNegative], BeforeValidator(_listed)]
Bounds = Annotated[list[Bound], BeforeValidator(_listed)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())


class TermConfig(_Strict):
    """One item of `observations`. A bare name is short for `{term: name}`."""

    term: str
    params: dict[str, Any] = {}
    select: list[Index] | None = None
    scale: Numbers | None = None
    clip: tuple[Bound, Bound] | None = None
    scale_first: bool = False
    history: Ages | None = None
    input: str | None = None
    ahead: Annotated[Ages, BeforeValidator(_listed)] = []
    group: str | None = None
    fill: Numbers = [0.0]


class HeldJoint(_Strict):
    """The fixed command of a joint outside the policy."""

    q: Number
    kp: NotNegative
    kd: NotNegative


class NamedCommand(_Strict):
    """A command besides the velocity: its default, and how the runtime limits it."""

    default: Numbers
    low: Numbers
    high: Numbers
    rate: Annotated[Bound, Field(gt=0)] | None = None
    joints: list[str] = []
    from_default: bool = False
    walking: Number | None = None
    stands_below: Number | None = None


class Settings(_Strict):
    """A checked config.yaml."""

    format_version: Annotated[Literal[1], BeforeValidator(_unquoted)] = 1
    robot: str | None = None
    preset: str | None = None
    model_name: str
    encoders: dict[str, str] = {}
    standing_model: str | None = None
    standing_below: NotNegative | None = None
    activation: str | None = None  # of a training checkpoint's layers
    dt: Positive
    decimation: Annotated[Index, Field(ge=1)]

    joint_names: list[str]
    joint_mapping: list[Index] | None = None
    num_of_dofs: Index | None = None
    default_dof_pos: Numbers
    use_encoder_bias: bool = False
    encoder_bias: Numbers = []
    rl_kp: Gains
    rl_kd: Gains
    fixed_kp: Gains = []
    fixed_kd: Gains = []
    held_joints: dict[str, HeldJoint] = {}

    action_joints: list[Index] | None = None
    action_scale: Numbers
    action_offset: Numbers = []
    clip_actions_lower: Bounds = []
    clip_actions_upper: Bounds = []
    clip_targets_lower: Bounds = []
    clip_targets_upper: Bounds = []
    clip_last_action: bool = True
    action_relative_to: Literal["default", "reference", "present"] = "default"
    action_filter: Annotated[Positive, Field(le=1)] = 1.0
    torque_cap: Annotated[list[Positive], BeforeValidator(_listed)] = []
    action_output: str | None = None
    recurrent_state: dict[str, str] = {}

    observations: Annotated[
        list[
            Annotated[
                TermConfig, BeforeValidator(lambda v: {"term": v} if isinstance(v, str) else v)
            ]
        ],
        Field(min_length=1, max_length=200),
    ]
    num_observations: Index | None = None
    observations_history: Ages = []
    observations_history_priority: Literal["time", "term"] | None = None
    observations_history_fill: Literal["zeros", "first", "previous"] = "zeros"
    clip_obs: Annotated[Bound, Field(gt=0)] | None = None
    lin_vel_scale: Numbers | None = None
    ang_vel_scale: Numbers | None = None
    dof_pos_scale: Numbers | None = None
    dof_vel_scale: Numbers | None = None
    commands_scale: Numbers | None = None
    command_ranges: (
        tuple[tuple[Number, Number], tuple[Number, Number], tuple[Number, Number]] | None
    ) = None
    named_commands: dict[Annotated[str, Field(pattern=r"^[a-z]\w*$")], NamedCommand] = {}

    any_motion: bool = False
    stand_height: Annotated[Number, Field(gt=0.3, lt=1)] | None = None
    motion_file: str | None = None
    motion_fps: Positive | None = None
    motion_start: NotNegative = 0.0
    motion_end: Positive | None = None
    motion_length: Positive | None = None
    motion_lag: Index = 0
    motion_sampling: Literal["stretched", "linear", "nearest"] = "stretched"
    motion_velocity: Literal["forward", "central"] = "forward"
    motion_smoothing: Annotated[Index, Field(ge=1, le=MAX_HISTORY)] = 1
    motion_wrap: bool = False
    motion_stands: bool | None = None
    motion_align: Literal["anchor", "pelvis", "pelvis_frame_0"] = "anchor"
    motion_quaternion: Literal["xyzw", "wxyz"] | None = None
    motion_joint_order: Literal["sdk", "isaac_lab", "policy"] | list[str] | None = None
    motion_joint_mapping: list[Index] | None = None
    motion_locked_joints: list[str] = []
    anchor_body: Literal["torso_link", "pelvis"] = "torso_link"
    waist_joint_indices: list[Index] = [12, 13, 14]
    tilt_limit: Annotated[Positive, Field(le=3.1416)] | None = None
    get_up_from: Annotated[
        list[Literal["back", "front", "left", "right"]], BeforeValidator(_listed)
    ] = []
    # The rules of validation that the lab accepts, each with its reason.
    waive: Annotated[dict[str, str], BeforeValidator(_with_reasons)] = {}

    # rl_sar's keys that have no effect on a G1's position command.
    torque_limits: Numbers = []
    wheel_indices: Annotated[list[Index], Field(max_length=0)] = []
    joint_controller_names: list[str] = []
    debug_print_obs: bool = False

    @property
    def period(self) -> float:
        """Of the policy, s."""
        return self.dt * self.decimation

    @property
    def bias(self) -> list[float]:
        """The encoder bias that is in effect: one value for every joint or one for each, rad."""
        return self.encoder_bias if self.use_encoder_bias else [0.0]
