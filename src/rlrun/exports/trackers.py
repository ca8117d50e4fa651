"""A general tracker and a clip, as one policy."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from rlrun.errors import bad_input
from rlrun.exports.motion import read_with_order
from rlrun.exports.raw import RawSettings
from rlrun.motions.readers import READERS, read_motion_file
from rlrun.motions.sonic import is_clip_folder

_PART = ("motion_start", "motion_end", "motion_length", "motion_fps")


def is_clip(path: Path) -> bool:
    """Whether a path names a motion, and not an export. An ONNX file counts as an export."""
    return path.suffix.lower() in READERS.keys() - {".onnx"} or is_clip_folder(path)


def check_tracker(raw: RawSettings) -> None:
    """Refuse a policy that follows no motion, or only its own."""
    raw.settings()
    if not raw.values.get("any_motion"):
        found = "a policy for one motion" if raw.values.get("motion_file") else "no tracker"
        fix = "pass it as --skill or --locomotion. If it is one, give it `any_motion: true`"
        expected = "a general tracker, which was trained to follow any clip"
        raise bad_input(raw.file, "--tracker", found=found, expected=expected, fix=fix)


def without_clip(tracker: RawSettings) -> RawSettings:
    """The tracker on its stand, which is how it waits for a stream."""
    return tracker.overridden(dict.fromkeys(("motion_file", "motion_stands", *_PART)))


def with_clip(tracker: RawSettings | None, clip: Path, fps: float | None) -> RawSettings:
    """The tracker, playing a clip between two stands. `fps` is for a file that records none."""
    if tracker is None:
        read_motion_file(clip)  # a missing file is the simpler mistake
        expected, fix = "an export, or a clip and a tracker", "add --tracker PATH"
        raise bad_input(clip, "--tracker", found="a clip alone", expected=expected, fix=fix)
    raw = without_clip(tracker).overridden({"motion_file": clip.absolute(), "motion_stands": True})
    raw = replace(raw, name=clip.name if clip.is_dir() else clip.stem)
    file = raw.open("motion_file", read_motion_file)
    if not read_with_order(file, raw.values.get("motion_quaternion"))[0].fps:
        raw.put("motion_fps", fps, "--fps")
        if not fps:
            expected, fix = "its frames per second, since the file records none", "pass --fps N"
            question = bad_input(clip, "rate", found="nothing", expected=expected, fix=fix)
            raw.unresolved["motion_fps"] = question
    return raw


def as_played(raw: RawSettings) -> RawSettings:
    """A general tracker that was given its clip as a setting leads in and out too."""
    values = raw.values
    if values.get("any_motion") and values.get("motion_file") and "motion_stands" not in values:
        raw = raw.overridden({})
        raw.put("motion_stands", True, "rlrun's runtime")
    return raw
