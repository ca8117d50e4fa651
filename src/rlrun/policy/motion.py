"""A clip as one policy plays it: a table with one row per policy step."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from rlrun.files import stamp
from rlrun.policy.clip import Clip, sample
from rlrun.policy.draft import Draft
from rlrun.policy.settings import Settings
from rlrun.robots import rotations
from rlrun.robots.legs import TORSO_POSITION
from rlrun.robots.robot import ROBOTS, load_robot, sdk_joint_names
from rlrun.robots.state import Array

WAIST_SLOTS = [12, 13, 14]  # yaw, roll, pitch
MAX_STEPS = 2_000_000  # eleven hours at 50 Hz


@dataclass(frozen=True, eq=False)
class Motion:
    """Positions in m and wxyz quaternions, in the clip's own world."""

    path: Path
    fps: float  # at which the file is played
    frames: int  # in the file
    columns: tuple[str, ...]  # the joint in each of the file's columns
    evident_columns: tuple[str, ...] | None  # the same by the file's contents, where decisive
    root_pos: Array
    root_quat: Array
    joint_pos: Array  # [step, SDK slot], rad; zero where the file lacks the joint
    command: Array  # the policy's joint angles, then their speeds
    anchor_quat: Array
    anchor_travel: Array  # the anchor's position minus its first
    heading: float  # the yaw that entry lines up with the robot's anchor, rad
    waist_slots: tuple[int, ...]  # the robot's joints between its IMU and its anchor

    def __len__(self) -> int:
        return len(self.command)


def load_motion(draft: Draft, settings: Settings, joints: tuple[str, ...]) -> Motion:
    path = draft.locate("motion_file")
    clip, evident = _read(path, settings.motion_quaternion, stamp(path))
    columns = _columns(draft, settings, joints, clip, evident)
    # Only rl_sar's format has a rate for a CSV: one row per policy step.
    if path.suffix != ".onnx" and not (clip.fps or settings.motion_fps or draft.is_native):
        expected = f"the frame rate used in training, since {path.name} records none"
        raise draft.missing("motion_fps", expected, "RATE", "motion_rate")
    fps = settings.motion_fps or clip.fps or 1 / settings.period
    if clip.fps and not math.isclose(clip.fps, fps, rel_tol=1e-3):
        draft.notes.append(
            f"{path.name} says {clip.fps:g} fps but is played at {fps:g}; "
            f"--set motion_fps={clip.fps:g} follows the file"
        )
    if settings.waist_joint_indices != WAIST_SLOTS[: len(settings.waist_joint_indices)]:
        found, expected = str(settings.waist_joint_indices), f"{WAIST_SLOTS}, or [12] for yaw alone"
        raise draft.error("waist_joint_indices", found, expected, "use SDK slots")

    played = sample(_with_velocities(clip, fps, settings), *_timing(draft, settings, clip, fps))
    slots = [sdk_joint_names().index(name) for name in columns]
    joint_pos, joint_vel = np.zeros((2, len(played.joint_pos), len(sdk_joint_names())))
    joint_pos[:, slots], joint_vel[:, slots] = played.joint_pos, played.joint_vel
    own = [sdk_joint_names().index(name) for name in joints]
    on_torso = settings.anchor_body == "torso_link"
    anchor_pos, anchor_quat = (
        _torso(played, joint_pos) if on_torso else (played.root_pos, played.root_quat)
    )
    aligned = {"anchor": anchor_quat, "pelvis": played.root_quat, "pelvis_frame_0": clip.root_quat}
    return Motion(
        path,
        fps,
        len(clip.joint_pos),
        columns,
        evident,
        played.root_pos,
        played.root_quat,
        joint_pos,
        command=np.ascontiguousarray(np.hstack([joint_pos[:, own], joint_vel[:, own]]), np.float32),
        anchor_quat=anchor_quat,
        anchor_travel=anchor_pos - anchor_pos[0],
        heading=float(rotations.heading(aligned[settings.motion_align][0])),
        waist_slots=tuple(settings.waist_joint_indices if on_torso else ()),
    )


@lru_cache(maxsize=2)  # a diagnosis builds many variants of one export
def _read(
    path: Path, quaternion: Literal["xyzw", "wxyz"] | None, _stamp: object
) -> tuple[Clip, tuple[str, ...] | None]:
    from rlrun.policy.clips import joint_order, read_clip

    clip = read_clip(path, quaternion)
    return clip, joint_order(clip)


def column_orders(count: int) -> dict[str, tuple[str, ...]]:
    """The usual orders of a motion with this many joints, as `motion_joint_order` names them."""
    robot = next(robot for robot in map(load_robot, ROBOTS) if robot.joints == count)
    return {"sdk": robot.joint_names, "isaac_lab": robot.isaac_lab_names}


def _columns(
    draft: Draft,
    settings: Settings,
    joints: tuple[str, ...],
    clip: Clip,
    evident: tuple[str, ...] | None,
) -> tuple[str, ...]:
    """Name the file's joint columns: by setting, else by its format's convention or contents."""
    count, file = clip.joint_pos.shape[1], Path(str(settings.motion_file))
    known = column_orders(count) | {"policy": joints}
    kind, order, mapping = (
        "motion_joint_order",
        settings.motion_joint_order,
        settings.motion_joint_mapping,
    )
    ask = "pass --set motion_joint_order=sdk or =isaac_lab, as the file was written"
    if order:
        columns = known[order] if isinstance(order, str) else tuple(order)
    elif mapping is not None:
        if len(set(mapping)) != len(joints) or max(mapping) >= count:
            expected = f"{len(joints)} different columns of the {count} in {file.name}, from 0"
            raise draft.error(
                "motion_joint_mapping", str(mapping), expected, f"correct it, or {ask}", kind
            )
        mapped = dict(zip(mapping, joints, strict=False))
        others = (name for name in known["sdk"] if name not in joints)
        columns = tuple(mapped.get(column) or next(others) for column in range(count))
    elif clip.joint_names or file.suffix == ".npz":
        columns = evident or ()
    elif draft.is_native and len(settings.joint_names) == 23 > max(settings.joint_mapping or [23]):
        columns = tuple(settings.joint_names)  # rl_sar takes joint_mapping as the columns
        if count != len(columns):
            slots = [known["sdk"].index(name) for name in joints]
            found = f"indices of {len(joints)} joints, used for the {count} columns of {file.name}"
            fix = f"add motion_joint_mapping: {slots}, if the file is in SDK order"
            raise draft.error("joint_mapping", found, "each joint's column", fix, kind)
    else:
        columns = known["sdk"] if count == 29 else evident or ()
    if len(set(columns) & set(sdk_joint_names())) != count or len(columns) != count:
        found = f"{len(columns)} joints" if columns else "nothing that tells the columns' order"
        expected = f"the order of the {count} joint columns in {file.name}"
        raise draft.error("motion_joint_order", found, expected, ask, kind)
    if missing := [name for name in joints if name not in columns]:
        found, fix = f"no column for {', '.join(missing)}", "use the motion that it was trained on"
        raise draft.error("motion_file", found, "all the policy's joints", fix)
    if evident and evident != columns:
        name = next((name for name, names in known.items() if names == evident), list(evident))
        draft.notes.append(
            f"the contents of {file.name} contradict the joint order in which it is read; "
            f"--set motion_joint_order={name} follows them"
        )
    return columns


def _with_velocities(clip: Clip, fps: float, settings: Settings) -> Clip:
    if clip.joint_vel is not None:  # trainers feed them as stored, at whatever rate they play
        return clip
    if settings.motion_velocity == "central":
        return replace(clip, joint_vel=np.gradient(clip.joint_pos, axis=0) * fps)
    forward = np.diff(clip.joint_pos, axis=0) * fps
    return replace(clip, joint_vel=np.vstack([forward, forward[-1]]))


def _timing(draft: Draft, settings: Settings, clip: Clip, fps: float) -> tuple[Array, Array]:
    """For each policy step, the file's row and the fraction of the way to the next one."""
    frames = len(clip.joint_pos)
    start, end = settings.motion_start, min(settings.motion_end or math.inf, frames / fps)
    steps = math.ceil((end - start) / settings.period - 1e-6)
    if not 0 < steps <= MAX_STEPS:
        found = f"from {start:g} s to {end:g} s, of {frames} frames at {fps:g} fps"
        expected = f"1 to {MAX_STEPS} policy steps"
        fix = "correct motion_start, motion_end or motion_fps"
        raise draft.error("motion_start", found, expected, fix, "motion_rate")
    exact = (start + np.maximum(np.arange(steps) - settings.motion_lag, 0) * settings.period) * fps
    stretched = exact * (frames - 1) / frames  # N frames are taken to last N / fps
    if settings.motion_sampling == "nearest":
        rows = np.floor(stretched + 0.5)
        fraction = np.where(rows < frames - 1, exact - rows, 1.0)
    else:
        frame = stretched if settings.motion_sampling == "stretched" else exact
        rows = np.floor(frame)
        fraction = np.where(rows < frames - 1, frame - rows, 1.0)
    return np.minimum(rows, frames - 2).astype(int), fraction


def _torso(clip: Clip, joint_pos: Array) -> tuple[Array, Array]:
    yaw, roll, pitch = joint_pos[:, WAIST_SLOTS].T
    quat = rotations.multiply(clip.root_quat, rotations.about(rotations.Z, yaw))
    pos = clip.root_pos + rotations.rotate(quat, np.array(TORSO_POSITION))
    quat = rotations.multiply(quat, rotations.about(rotations.X, roll))
    quat = rotations.multiply(quat, rotations.about(rotations.Y, pitch))
    return (
        pos if clip.torso_pos is None else clip.torso_pos,
        quat if clip.torso_quat is None else clip.torso_quat,
    )
