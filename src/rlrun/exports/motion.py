"""A clip as one policy plays it: a table with one row per policy step."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.errors import nearest
from rlrun.exports.motion_bodies import body_pose, body_tables, body_twist, with_stored_torso
from rlrun.exports.motion_columns import motion_columns
from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Settings
from rlrun.files import File
from rlrun.motions.checks import MAX_FRAMES, QuaternionOrder
from rlrun.motions.clip import Clip, sample
from rlrun.motions.order import joint_order
from rlrun.motions.readers import read_clip, read_motion_file
from rlrun.motions.stand import with_stands
from rlrun.policy.reference import ReferenceTable
from rlrun.policy.terms import BODY_TERMS
from rlrun.robots import g1, rotations
from rlrun.robots.postures import lies_on
from rlrun.robots.robot import all_joints, load_robot, pick
from rlrun.robots.state import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class PlayedMotion(ReferenceTable):
    """A reference, with the file that it was made from."""

    file: File  # an empty one where a general tracker only stands
    fps: float  # at which the file is played
    file_fps: float | None  # what the file itself says
    frames: int  # in the file
    evident_columns: tuple[str, ...] | None  # by the file's contents, where those decide
    lead_in: float = 0.0  # from a stand, before the file's own motion begins, s

    @property
    def path(self) -> Path:
        """Where the file was read."""
        return self.file.path


def load_motion(raw: RawSettings, settings: Settings, joints: tuple[str, ...]) -> PlayedMotion:
    """The export's motion with one row per policy step. `joints` are the policy's.

    A general tracker without a file gets two rows of its stand.
    """
    if not settings.motion_file:
        angles, height = _stand(settings, joints, all_joints())
        position, quat, pose = (
            np.array([row] * 2, float) for row in ([0, 0, height], [1, 0, 0, 0], angles)
        )
        clip = Clip(1 / settings.period, position, quat, pose)
        table = _table(raw, settings, joints, clip, all_joints(), 1 / settings.period)
        facts: dict[str, Any] = {
            "fps": clip.fps,
            "file_fps": None,
            "frames": 2,
            "evident_columns": None,
        }
        return PlayedMotion(**table, **facts, file=File(Path("stand"), b""))
    file = raw.open("motion_file", read_motion_file)
    clip, evident = read_with_order(file, settings.motion_quaternion)
    facts = {"file_fps": clip.fps, "frames": len(clip.joint_pos), "evident_columns": evident}
    columns = motion_columns(raw, settings, joints, clip, evident)
    if settings.motion_locked_joints:
        clip = _locked(raw, clip, columns, settings.motion_locked_joints)
    fps = _rate(raw, settings, file.path, clip)
    if settings.motion_stands:
        clip, facts["lead_in"] = _between_stands(raw, settings, joints, clip, columns, fps)
        settings = settings.model_copy(update={"motion_start": 0.0, "motion_end": None})
    table = _table(raw, settings, joints, clip, columns, fps)
    return PlayedMotion(**table, **facts, file=file, fps=fps)


def _table(
    raw: RawSettings,
    settings: Settings,
    joints: tuple[str, ...],
    clip: Clip,
    columns: tuple[str, ...],
    fps: float,
) -> dict[str, Any]:
    """The fields of a ReferenceTable."""
    rows, fraction, steps = _timing(raw, settings, clip, fps)
    played = sample(_with_velocities(clip, fps, settings), rows, fraction)
    assert played.joint_vel is not None
    halves = [pick(values, columns, joints) for values in (played.joint_pos, played.joint_vel)]
    waist = _waist(raw, settings)
    if settings.anchor_body == g1.TORSO:
        anchor_pos, anchor_quat = body_pose(played, columns, g1.TORSO)
    else:
        anchor_pos = played.root_pos
        anchor_quat = played.root_quat
        waist = ()
    aligned = {"anchor": anchor_quat, "pelvis": played.root_quat, "pelvis_frame_0": clip.root_quat}
    bodies = {}
    if any(entry.term in BODY_TERMS for entry in settings.observations):
        stored = sample(with_stored_torso(clip, columns), rows, fraction)
        at_or_before = rows + (fraction > 1 - 1e-6)
        for body in (g1.PELVIS, g1.TORSO):
            twist = body_twist(clip, columns, body, fps, settings)[at_or_before]
            bodies[body] = body_tables(*body_pose(stored, columns, body), twist)
    return {
        "root_pos": played.root_pos,
        "root_quat": played.root_quat,
        "columns": columns,
        "joint_pos": played.joint_pos,
        "command": np.hstack(halves, dtype=np.float32),
        "anchor_body": settings.anchor_body,
        "anchor_quat": anchor_quat,
        "anchor_travel": anchor_pos - anchor_pos[0],
        "heading": float(rotations.heading(aligned[settings.motion_align][0])),
        "waist": waist,
        "bodies": bodies,
        "steps": steps,
    }


def _stand(
    settings: Settings, joints: tuple[str, ...], columns: tuple[str, ...]
) -> tuple[Array, float]:
    """The default pose in these columns, rad, and the pelvis's height in it, m."""
    pose = np.broadcast_to(settings.default_dof_pos, len(joints))
    height = settings.stand_height
    if height is None:
        from rlrun.robots.kinematics import standing_root

        whole = pick(pose, joints, all_joints())[None]
        height = standing_root(load_robot(g1.FULL), np.eye(1, 4), whole)[0, 2]
    return pick(pose, joints, columns), height


def _between_stands(
    raw: RawSettings,
    settings: Settings,
    joints: tuple[str, ...],
    clip: Clip,
    columns: tuple[str, ...],
    fps: float,
) -> tuple[Clip, float]:
    """The part to play with a stand at each end that is not on the floor, and its lead-in in s."""
    times = np.arange(len(clip.joint_pos)) / fps
    part = (times >= settings.motion_start - 1e-9) & (times <= (settings.motion_end or math.inf))
    if part.sum() < 2:
        found = f"{part.sum()} frames from there on, of {times[-1]:g} s"
        raise raw.error("motion_start", found, "at least 2", "correct it, or motion_end")
    clip = Clip(clip.fps, clip.root_pos[part], clip.root_quat[part], clip.joint_pos[part])
    upright = [not lies_on(clip.root_pos[row, 2], clip.root_quat[row]) for row in (0, -1)]
    clip, frames = with_stands(clip, fps, *_stand(settings, joints, columns), *upright)
    return clip, frames / fps


@lru_cache(maxsize=2)  # a diagnosis builds many variants of one export
def read_with_order(
    file: File, quaternion: QuaternionOrder | None
) -> tuple[Clip, tuple[str, ...] | None]:
    """The clip, and the order of its columns where its contents decide. Do not change them."""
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
    return replace(
        clip,
        joint_pos=angles,
        joint_vel=speeds,
        body_pos=None,
        body_twist=None,
        torso_pos=None,
        torso_quat=None,
    )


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


def _with_velocities(clip: Clip, fps: float, settings: Settings) -> Clip:
    if clip.joint_vel is not None:  # trainers feed them as stored, at whatever rate they play
        return clip
    if settings.motion_velocity == "central":
        return replace(clip, joint_vel=np.gradient(clip.joint_pos, axis=0) * fps)
    forward = np.diff(clip.joint_pos, axis=0) * fps
    return replace(clip, joint_vel=np.vstack([forward, forward[-1]]))


def _timing(
    raw: RawSettings, settings: Settings, clip: Clip, fps: float
) -> tuple[Array, Array, int]:
    """For each row of the table, the file's row and the fraction to the next; and the steps."""
    frames = len(clip.joint_pos)
    start = settings.motion_start
    end = min(settings.motion_end or math.inf, frames / fps)
    steps = math.ceil((end - start) / settings.period - 1e-6)
    if not 0 < steps <= MAX_FRAMES:
        found = f"from {start:g} s to {end:g} s, of {frames} frames at {fps:g} fps"
        expected = f"1 to {MAX_FRAMES} policy steps"
        fix = "correct motion_start, motion_end or motion_fps"
        raise raw.error("motion_start", found, expected, fix, "motion_rate")
    furthest = max(max(entry.ahead, default=0) for entry in settings.observations)
    table = np.arange(steps + (furthest if settings.motion_wrap else 0))
    exact = (start + np.maximum(table - settings.motion_lag, 0) * settings.period) * fps
    if settings.motion_wrap:
        exact %= frames - 1
    stretched = exact * (frames - 1) / frames  # N frames are taken to last N / fps
    if settings.motion_sampling == "nearest":
        rows = np.floor(stretched + 0.5)
        fraction = np.where(rows < frames - 1, exact - rows, 1.0)
    else:
        frame = stretched if settings.motion_sampling == "stretched" else exact
        rows = np.floor(frame)
        fraction = np.where(rows < frames - 1, frame - rows, 1.0)
    return np.minimum(rows, frames - 2).astype(int), fraction, steps
