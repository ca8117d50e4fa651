"""What is to be trained. Every job is a native export whose network is to be continued."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rlrun.errors import bad_input
from rlrun.exports import trackers
from rlrun.exports.formats import native, read_export
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import Export, build_spec
from rlrun.exports.write import native_files
from rlrun.files import File
from rlrun.fsm.skills import floor_role
from rlrun.motions import convert, edit
from rlrun.motions.clip import Clip
from rlrun.motions.stepping import between_stands, from_stand
from rlrun.robots import g1, rotations
from rlrun.robots.robot import Robot, load_robot

CONFIG, NETWORK, MOTION = "config.yaml", "policy.onnx", "motion.csv"
FPS = 50.0  # the bundled policies' rate
MAX_MOTION_S = 1200.0  # of all clips together
ARM_RATE = 3.0  # rad/s
# Of the left arm, rad. Further in, the hand would be commanded into the body.
ARM_RANGES = {
    "shoulder_pitch": (-2.6, 0.8),
    "shoulder_roll": (0.2, 1.8),
    "shoulder_yaw": (-0.4, 1.4),
    "elbow": (-0.6, 1.5),
    "wrist": (-1.4, 1.4),
}


@dataclass(frozen=True, eq=False)
class Job:
    """`files` are the export's, with the network to start from."""

    folder: Path  # that they are meant for, resolved
    files: Mapping[str, bytes]
    continues: bool = False  # the first network is a user's, and stays unless another beats it
    all_clips: bytes = field(default=b"", repr=False)  # a tracker's clips in a row, as MOTION
    fingerprint: str = ""  # of what the user gave, by which a run is resumed

    def trained(self) -> Export:
        """What the robots play in training."""
        raw = self._raw(self.files[NETWORK])
        if self.all_clips:
            raw.files[self.folder / MOTION] = File(self.folder / MOTION, self.all_clips)
            raw = raw.overridden({"motion_file": MOTION, "motion_fps": FPS})
        return build_spec(raw)

    def judged(self, network: bytes) -> list[Export]:
        """The export with this network, as users will run it. A tracker has one for each clip."""
        raw = self._raw(network)
        clips = [self.folder / name for name in self.files if name.startswith("clips/")]
        return [build_spec(trackers.with_clip(raw, clip, None)) for clip in clips] or [
            build_spec(raw)
        ]

    def _raw(self, network: bytes) -> RawSettings:
        raw = native.read(self.folder / CONFIG, yaml.safe_load(self.files[CONFIG]))
        for name, data in {**self.files, NETWORK: network}.items():
            raw.files[self.folder / name] = File(self.folder / name, data)
        return raw


def prepared(path: Path, clip: Clip, source: Robot, robot: Robot, fps: float) -> Clip:
    """The clip of `source` at FPS, for `robot`, cleaned, and between two stands."""
    seconds = (len(clip.joint_pos) - 1) / fps
    if not 2 / FPS <= seconds <= MAX_MOTION_S:
        expected, fix = f"{2 / FPS:g} to {MAX_MOTION_S:g} s", "cut it with `rlrun motion convert`"
        raise bad_input(path, "length", found=f"{seconds:g} s", expected=expected, fix=fix)
    clip = edit.adapted(convert.resample(clip, fps / FPS), source, robot, FPS)
    clip = edit.cleaned(clip, robot, FPS)
    for label, end in zip(("start", "end"), from_stand(clip, robot, FPS), strict=True):
        if end.lying:
            fix = f"cut it where the robot stands, with `rlrun motion convert --{label}`"
            raise bad_input(path, label, found="a robot on the floor", expected="upright", fix=fix)
    return between_stands(clip, robot, FPS)


def skill(folder: Path, robot: Robot, clips: Mapping[str, Clip]) -> Job:
    """From `prepared` clips by name. Several give a tracker."""
    if (seconds := sum(len(clip.joint_pos) for clip in clips.values()) / FPS) > MAX_MOTION_S:
        found, expected = f"{seconds:.0f} s in all", f"at most {MAX_MOTION_S:g} s"
        raise bad_input("rlrun", "clips", found=found, expected=expected, fix="drop some")
    raw = _bundled(robot, "dance", folder)
    # All 29 columns, which is how rl_sar reads a motion for either robot.
    whole = convert.for_robot(_in_a_row(robot, clips), robot.joint_names, load_robot(g1.FULL))
    motion = io.BytesIO()
    convert.write_csv(motion, whole)
    if len(clips) == 1:
        raw.files[raw.locate("motion_file")] = File(folder / MOTION, motion.getvalue())
        return Job(folder, native_files(build_spec(raw.overridden({"motion_joint_order": "sdk"}))))
    files = native_files(build_spec(trackers.without_clip(raw.overridden({"any_motion": True}))))
    for name, clip in clips.items():
        convert.write_npz(file := io.BytesIO(), clip, FPS, robot, np.arange(robot.joints))
        files[f"clips/{name}.npz"] = file.getvalue()
    return Job(folder, files, all_clips=motion.getvalue())


def walker(folder: Path, robot: Robot) -> Job:
    """The bundled walker, with the command `arms` added to its arms' targets."""
    raw = _bundled(robot, "walk", folder)
    pose = dict(zip(robot.joint_names, raw.values["default_dof_pos"], strict=True))
    arms: dict[str, Any] = {"joints": [], "default": [], "low": [], "high": [], "rate": ARM_RATE}
    for joint in np.array(robot.joint_names)[robot.is_arm].tolist():
        low, high = next(bounds for part, bounds in ARM_RANGES.items() if part in joint)
        if joint.startswith(("right_shoulder_roll", "right_shoulder_yaw")):
            low, high = -high, -low
        for key, value in (
            ("joints", joint),
            ("default", pose[joint]),
            ("low", low),
            ("high", high),
        ):
            arms[key].append(value)
    return Job(folder, native_files(build_spec(raw.overridden({"named_commands": {"arms": arms}}))))


def continued(folder: Path, spec: Export) -> Job:
    """Somebody's walker, or their tracker of one motion."""
    others = [name for name, channel in spec.named_commands.items() if not channel.joints]
    reasons = {
        "several networks": spec.encoders or spec.standing_network,
        "a general tracker, which would forget its other motions": spec.any_motion,
        "a motion that begins or ends on the floor": floor_role(spec),
        f"the command {', '.join(others)}": others,
        "a skill without a motion file": spec.steps and not spec.motion,
        "a policy that takes no velocity": not (spec.steps or spec.takes_velocity),
    }
    for found in (text for text, holds in reasons.items() if holds):
        expected = "a walker that takes a velocity, or a skill that tracks one motion"
        fix = "continue it where it was trained"
        raise bad_input(spec.draft.file, "--from", found=found, expected=expected, fix=fix)
    return Job(folder, native_files(spec), continues=True)


def _bundled(robot: Robot, name: str, folder: Path) -> RawSettings:
    return replace(read_export(robot.starter(name)), name=folder.name)


def _in_a_row(robot: Robot, clips: Mapping[str, Clip]) -> Clip:
    """Each clip is moved and turned to begin where the one before it ends."""
    parts = [next(iter(clips.values())).qpos]
    for clip in list(clips.values())[1:]:
        last = parts[-1][-1]
        angle = rotations.heading(last[3:7]) - rotations.heading(clip.root_quat[0])
        turn = rotations.about(rotations.Z, angle)
        travel = rotations.rotate(turn, clip.root_pos - clip.root_pos[0] * [1, 1, 0])
        quat = rotations.multiply(turn, clip.root_quat)
        quat *= np.sign(quat[0] @ last[3:7])
        parts.append(np.hstack([travel + last[:3] * [1, 1, 0], quat, clip.joint_pos]))
    return convert.from_qpos(robot, np.vstack(parts), FPS)
