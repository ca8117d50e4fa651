"""A clip as one policy plays it: a table with one row per policy step."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from rlrun.errors import nearest
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Settings
from rlrun.files import File
from rlrun.motions.checks import MAX_FRAMES, QuaternionOrder
from rlrun.motions.clip import Clip, sample
from rlrun.motions.order import column_orders, joint_order, order_name
from rlrun.motions.readers import read_clip, read_motion_file
from rlrun.policy.reference import ReferenceTable
from rlrun.robots import g1, rotations
from rlrun.robots.robot import all_joints, pick
from rlrun.robots.state import Array


@dataclass(frozen=True, eq=False)
class PlayedMotion(ReferenceTable):
    """A reference, with the file that it was made from."""

    file: File
    fps: float  # at which the file is played
    file_fps: float | None  # what the file itself says
    frames: int  # in the file
    evident_columns: tuple[str, ...] | None  # by the file's contents, where those decide

    @property
    def path(self) -> Path:
        """Where the file was read."""
        return self.file.path


def load_motion(raw: RawSettings, settings: Settings, joints: tuple[str, ...]) -> PlayedMotion:
    """The export's motion with one row per policy step. `joints` are the policy's."""
    file = raw.open("motion_file", read_motion_file)
    clip, evident = _read(file, settings.motion_quaternion)
    columns = _columns(raw, settings, joints, clip, evident)
    if settings.motion_locked_joints:
        clip = _locked(raw, clip, columns, settings.motion_locked_joints)
    fps = _rate(raw, settings, file.path, clip)
    played = sample(_with_velocities(clip, fps, settings), *_timing(raw, settings, clip, fps))
    assert played.joint_vel is not None
    own = [columns.index(name) for name in joints]
    command = np.hstack([played.joint_pos[:, own], played.joint_vel[:, own]], dtype=np.float32)
    waist = _waist(raw, settings)
    if settings.anchor_body == g1.TORSO:
        anchor_pos, anchor_quat = _torso(played, columns)
    else:
        anchor_pos = played.root_pos
        anchor_quat = played.root_quat
        waist = ()
    aligned = {"anchor": anchor_quat, "pelvis": played.root_quat, "pelvis_frame_0": clip.root_quat}
    return PlayedMotion(
        root_pos=played.root_pos,
        root_quat=played.root_quat,
        columns=columns,
        joint_pos=played.joint_pos,
        command=np.ascontiguousarray(command),
        anchor_body=settings.anchor_body,
        anchor_quat=anchor_quat,
        anchor_travel=anchor_pos - anchor_pos[0],
        heading=float(rotations.heading(aligned[settings.motion_align][0])),
        waist=waist,
        file=file,
        fps=fps,
        file_fps=clip.fps,
        frames=len(clip.joint_pos),
        evident_columns=evident,
    )


@lru_cache(maxsize=2)  # a diagnosis builds many variants of one export
def _read(file: File, quaternion: QuaternionOrder | None) -> tuple[Clip, tuple[str, ...] | None]:
    clip = read_clip(file, quaternion)
    return clip, joint_order(clip)


def _locked(raw: RawSettings, clip: Clip, columns: tuple[str, ...], joints: list[str]) -> Clip:
    """The clip with these joints at zero, so that the torso follows the others alone."""
    for name in joints:
        if name not in all_joints():
            fix = f"did you mean {nearest(name, all_joints())!r}?"
            raise raw.error("motion_locked_joints", repr(name), "a joint of the Unitree G1", fix)
    free = ~np.isin(columns, joints)
    speeds = None if clip.joint_vel is None else clip.joint_vel * free
    angles = clip.joint_pos * free
    return replace(clip, joint_pos=angles, joint_vel=speeds, torso_pos=None, torso_quat=None)


def _rate(raw: RawSettings, settings: Settings, path: Path, clip: Clip) -> float:
    """A motion inside a network has one row per policy step, and rl_sar plays its own CSV so."""
    as_rl_sar = raw.producer == "rl_sar" and not raw.is_overridden("motion_file")
    if not (settings.motion_fps or clip.fps or as_rl_sar or path.suffix == ".onnx"):
        expected = f"the frame rate used in training, since {path.name} records none"
        fix = "add the line `motion_fps: RATE` to the config, or pass --set motion_fps=RATE"
        raise raw.error("motion_fps", "nothing", expected, fix, "motion_rate")
    fps = settings.motion_fps or clip.fps or 1 / settings.period
    if clip.fps and not math.isclose(clip.fps, fps, rel_tol=1e-3):
        raw.notes.append(
            f"{path.name} says {clip.fps:g} fps but is played at {fps:g}; "
            f"--set motion_fps={clip.fps:g} follows the file"
        )
    return fps


def _waist(raw: RawSettings, settings: Settings) -> tuple[str, ...]:
    """The joints that `waist_joint_indices` lists by their SDK slots."""
    given = settings.waist_joint_indices
    slots = [all_joints().index(name) for name in g1.WAIST]
    if given != slots[: len(given)]:
        expected = f"{slots}, or {slots[:1]} for yaw alone"
        raise raw.error("waist_joint_indices", str(given), expected, "use SDK slots")
    return g1.WAIST[: len(given)]


def _columns(
    raw: RawSettings,
    settings: Settings,
    joints: tuple[str, ...],
    clip: Clip,
    evident: tuple[str, ...] | None,
) -> tuple[str, ...]:
    """Name the file's joint columns: by setting, else by its format's convention or contents."""
    count = clip.joint_pos.shape[1]
    file = Path(str(settings.motion_file))
    known = column_orders(count) | {"policy": joints}
    kind = "motion_joint_order"
    order = settings.motion_joint_order
    mapping = settings.motion_joint_mapping
    ask = "pass --set motion_joint_order=sdk or =isaac_lab, as the file was written"
    if order:
        columns = known[order] if isinstance(order, str) else tuple(order)
    elif mapping is not None:
        if len(set(mapping)) != len(joints) or max(mapping) >= count:
            expected = f"{len(joints)} different columns of the {count} in {file.name}, from 0"
            raise raw.error(
                "motion_joint_mapping", str(mapping), expected, f"correct it, or {ask}", kind
            )
        mapped = dict(zip(mapping, joints, strict=False))
        others = (name for name in known["sdk"] if name not in joints)
        columns = tuple(mapped.get(column) or next(others) for column in range(count))
    elif clip.joint_names or file.suffix == ".npz":
        columns = evident or ()
    elif raw.is_native and len(settings.joint_names) == 23 > max(settings.joint_mapping or [23]):
        columns = tuple(settings.joint_names)  # rl_sar takes joint_mapping as the columns
        if count != len(columns):
            slots = [known["sdk"].index(name) for name in joints]
            found = f"indices of {len(joints)} joints, used for the {count} columns of {file.name}"
            fix = f"add motion_joint_mapping: {slots}, if the file is in SDK order"
            raise raw.error("joint_mapping", found, "each joint's column", fix, kind)
    else:
        columns = known["sdk"] if count == 29 else evident or ()
    if len(set(columns) & set(all_joints())) != count or len(columns) != count:
        found = f"{len(columns)} joints" if columns else "nothing that tells the columns' order"
        expected = f"the order of the {count} joint columns in {file.name}"
        raise raw.error("motion_joint_order", found, expected, ask, kind)
    if missing := [name for name in joints if name not in columns]:
        found, fix = f"no column for {', '.join(missing)}", "use the motion that it was trained on"
        raise raw.error("motion_file", found, "all the policy's joints", fix)
    if evident and evident != columns:
        name = order_name(evident) or list(evident)
        raw.notes.append(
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


def _timing(raw: RawSettings, settings: Settings, clip: Clip, fps: float) -> tuple[Array, Array]:
    """For each policy step, the file's row and the fraction of the way to the next one."""
    frames = len(clip.joint_pos)
    start = settings.motion_start
    end = min(settings.motion_end or math.inf, frames / fps)
    steps = math.ceil((end - start) / settings.period - 1e-6)
    if not 0 < steps <= MAX_FRAMES:
        found = f"from {start:g} s to {end:g} s, of {frames} frames at {fps:g} fps"
        expected = f"1 to {MAX_FRAMES} policy steps"
        fix = "correct motion_start, motion_end or motion_fps"
        raise raw.error("motion_start", found, expected, fix, "motion_rate")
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


def _torso(clip: Clip, columns: tuple[str, ...]) -> tuple[Array, Array]:
    """Its position and rotation: the file's own, or else from the pelvis and the waist."""
    waist = pick(clip.joint_pos, columns, g1.WAIST)
    position = clip.torso_pos
    quat = clip.torso_quat
    if position is None:
        carrier = rotations.multiply(clip.root_quat, rotations.about(rotations.Z, waist[:, 0]))
        position = clip.root_pos + rotations.rotate(carrier, np.array(g1.TORSO_POSITION))
    if quat is None:
        quat = rotations.multiply(clip.root_quat, rotations.waist(waist))
    return position, quat
