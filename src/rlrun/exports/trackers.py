"""A general tracker and a clip, as one policy."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from rlrun.errors import InputError, bad_input
from rlrun.exports.motion import read_with_order
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import Export
from rlrun.files import read_yaml
from rlrun.motions.readers import READERS, read_motion_file
from rlrun.motions.sonic import is_clip_folder
from rlrun.motions.upright import unconventional_order
from rlrun.robots import g1
from rlrun.robots.robot import load_robot

_BUNDLED = "the bundled dance"
OF_A_CLIP = (  # the settings that describe one file
    *("motion_file", "motion_stands", "motion_start", "motion_end", "motion_length", "motion_fps"),
    *("motion_joint_order", "motion_joint_mapping", "motion_quaternion"),
)


def is_clip(path: Path) -> bool:
    """Whether a path names a motion, and not an export. An ONNX file counts as an export."""
    return path.suffix.lower() in READERS.keys() - {".onnx"} or is_clip_folder(path)


def clips_in(folder: Path) -> list[Path]:
    """The clips that lie directly in a folder, unless it is one itself."""
    if not folder.is_dir() or is_clip_folder(folder):
        return []
    inside = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [path for path in inside if is_clip(path) and path.suffix.lower() != ".txt"]


def library_in(folder: Path) -> list[Path]:
    """Likewise, unless the folder may be an export, whose motion would lie there too."""
    endings = (".yaml", ".onnx", ".pt")
    clips = clips_in(folder)
    return [] if clips and any(path.suffix in endings for path in folder.rglob("*")) else clips


def clip_name(path: Path) -> str:
    """What its skill is called."""
    return path.name if path.is_dir() else path.stem


def check_tracker(raw: RawSettings) -> None:
    """Refuse a policy that follows no motion, or only its own."""
    raw.settings()
    if not raw.values.get("any_motion"):
        found = "a policy for one motion, or for none"
        fix = "pass it as --skill or --locomotion. If it is one, give it `any_motion: true`"
        expected = "a general tracker, which was trained to follow any clip"
        raise bad_input(raw.file, "--tracker", found=found, expected=expected, fix=fix)


def without_clip(tracker: RawSettings) -> RawSettings:
    """The tracker on its stand, which is how it waits for a stream."""
    raw = tracker.overridden({})
    for key in OF_A_CLIP:
        raw.values.pop(key, None)
    return raw


def with_clip(tracker: RawSettings | None, clip: Path, fps: float | None) -> RawSettings:
    """The tracker, playing a clip between two stands. `fps` is for a file that records none."""
    if tracker is None:
        read_motion_file(clip)  # a missing file is the simpler mistake
        expected, fix = "an export, or a clip and a tracker", "add --tracker PATH"
        raise bad_input(clip, "--tracker", found="a clip alone", expected=expected, fix=fix)
    raw = without_clip(tracker)
    raw.put("motion_file", str(clip.absolute()), clip, "the clip")
    raw.put("motion_stands", True, "rlrun's runtime")
    raw = replace(raw, name=clip_name(clip))
    read, _ = read_with_order(raw.open("motion_file", read_motion_file), None)
    try:
        if order := unconventional_order(read, clip, "--set motion_quaternion="):
            raw.put("motion_quaternion", order, clip, "the clip's posture")
    except InputError as doubt:
        raw.unresolved["motion_quaternion"] = doubt
    if not read.fps:
        raw.put("motion_fps", fps, "--fps")
        if not fps:
            expected, fix = "its frames per second, since the file records none", "pass --fps N"
            question = bad_input(clip, "rate", found="nothing", expected=expected, fix=fix)
            raw.unresolved["motion_fps"] = question
    return raw


def with_trial_clip(tracker: RawSettings) -> RawSettings:
    """A tracker that has no clip is judged on the bundled dance."""
    dance = load_robot(g1.FULL).starter("dance")
    (settings,) = read_yaml(dance / "config.yaml").values()
    raw = with_clip(tracker, dance / settings["motion_file"], settings["motion_fps"])
    raw.sources["motion_file"] = _BUNDLED, "motion_file"
    return replace(raw, name=tracker.name)


def tries_tracker(spec: Export) -> bool:
    """Whether it came from `with_trial_clip`."""
    return spec.draft.sources.get("motion_file", ("",))[0] == _BUNDLED


def as_played(raw: RawSettings) -> RawSettings:
    """A general tracker that was given its clip as a setting leads in and out too."""
    values = raw.values
    if values.get("any_motion") and values.get("motion_file") and "motion_stands" not in values:
        raw = raw.overridden({})
        raw.put("motion_stands", True, "rlrun's runtime")
    return raw
