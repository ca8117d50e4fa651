"""A run's policies, loaded and checked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.errors import bad_input
from rlrun.exports import trackers
from rlrun.exports.formats import read_export
from rlrun.exports.raw import RawSettings
from rlrun.exports.resolve import Export, build_spec
from rlrun.fsm.skills import GET_DOWN, GET_UP, STREAM, Skills
from rlrun.robots import g1
from rlrun.robots.robot import Robot, load_robot
from rlrun.session.choices import Choice


class Policies:
    """The chosen exports and clips, each read once and checked. The first is locomotion."""

    def __init__(
        self,
        robot: Robot,
        choices: list[Choice],
        overrides: Mapping[str, Any],
        fps: float | None = None,
    ) -> None:
        """A key of `overrides` is NAME:KEY, or just KEY for the one export that the user named.

        `fps` is the rate of clips that record none.
        """
        self.robot = robot
        self._choices = choices
        clips = [trackers.is_clip(c.path) and c.role in (None, GET_UP, GET_DOWN) for c in choices]
        raws = [
            None if clip else read_export(c.path) for c, clip in zip(choices, clips, strict=True)
        ]
        for choice, raw in zip(choices, raws, strict=True):
            choice.name = (
                choice.name or choice.role or (raw.name if raw else trackers.clip_name(choice.path))
            )
        _assign(overrides, choices, raws)
        tracker = None
        of_clips: dict[str, Any] = {}
        for choice, raw in zip(choices, raws, strict=True):
            if raw and choice.role == STREAM:
                tracker = trackers.without_clip(raw.overridden(choice.overrides))
                trackers.check_tracker(tracker)
                of_clips = _of_clips(choice, any(clips))
        self.exports: list[Export] = []
        for choice, raw in zip(choices, raws, strict=True):
            raw = raw or trackers.with_clip(tracker, choice.path, fps).overridden(of_clips)
            raw = raw.overridden(choice.overrides)
            raw = tracker if tracker and choice.role == STREAM else trackers.as_played(raw)
            spec = build_spec(replace(raw, name=str(choice.name)))
            if choice.role == GET_UP and not (spec.motion or spec.settings.get_up_from):
                from rlrun.validation.floor import with_tried_postures

                spec = with_tried_postures(spec, robot, self.exports[0])
            self.exports.append(spec)

    def skills(self, locked: Sequence[str] = ()) -> Skills:
        """A new table of them. With the waist `locked`, the bundled ones are the reduced G1's."""
        exports = list(self.exports)
        for place, choice in enumerate(self._choices):
            if locked and not choice.named:
                reduced = replace(choice, path=load_robot(g1.REDUCED).starter(choice.path.name))
                (exports[place],) = Policies(self.robot, [reduced], {}).exports
        pairs = list(zip(self._choices, exports, strict=True))[1:]
        skills = [spec for choice, spec in pairs if not choice.role]
        others = {choice.role: spec for choice, spec in pairs}
        return Skills(self.robot, exports[0], skills, *map(others.get, (STREAM, GET_UP, GET_DOWN)))

    def notes(self) -> Iterator[str]:
        """What the user should be told about the files, a sentence each."""
        robot = self.robot
        walker = self.exports[0]
        told: set[str] = set()  # a tracker's own notes come with each of its clips
        for spec in self.exports:
            notes = [note for note in spec.draft.notes if not (spec.any_motion and note in told)]
            yield from (f"{spec.name}: {note}" for note in notes)
            told.update(notes)
            if spec.any_motion and spec.settings.motion_stands:
                continue
            if absent := [name for name in spec.joints if name not in robot.joint_names]:
                yield (
                    f"{spec.name}: {len(absent)} of its joints are not on {robot.name}. "
                    f"`rlrun validate --robot {robot.name}` tells if it copes"
                )
            ours = _biases(spec)
            theirs = _biases(walker)
            if other := [
                name for name in ours if abs(ours[name] - theirs.get(name, ours[name])) > 1e-3
            ]:
                yield (
                    f"{spec.name}: its encoder bias differs from the walker's at {other[0]} "
                    f"({ours[other[0]]:g} rad, not {theirs[other[0]]:g}), on one robot"
                )


def _of_clips(tracker: Choice, has_clips: bool) -> dict[str, Any]:
    """Those of a tracker's overrides that are about a clip, and so go to each of its clips."""
    found = {key: value for key, value in tracker.overrides.items() if key in trackers.OF_A_CLIP}
    for key in found:
        if key == "motion_file" or not has_clips:
            expected, fix = "a setting of the tracker itself", "name its clips with --skill"
            raise bad_input("--set", key, found="a clip's setting", expected=expected, fix=fix)
    return found


def _assign(
    overrides: Mapping[str, Any], choices: list[Choice], raws: list[RawSettings | None]
) -> None:
    """Give each override to its choice. A preset goes to every network that it was offered for."""
    pairs = list(zip(choices, raws, strict=True))
    for key, value in overrides.items():
        name, _, setting = key.rpartition(":")
        meant = [c for c, raw in pairs if (c.name == name if name else c.named and raw)]
        offered = [c for c, raw in pairs if key == "preset" and raw and raw.preset == value]
        if len(meant) != 1 and not offered:
            expected = " or ".join(f"{choice.name}:{setting}=..." for choice in choices[:10])
            fix = "name the policy"
            raise bad_input("--set", key, found="no single policy", expected=expected, fix=fix)
        for choice in offered or meant:
            choice.overrides[setting] = value


def _biases(spec: Export) -> dict[str, float]:
    values = np.broadcast_to(spec.settings.bias, len(spec.joints)).tolist()
    return dict(zip(spec.joints, values, strict=True))
