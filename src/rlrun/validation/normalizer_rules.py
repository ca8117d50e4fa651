"""Rules on a network's input normalizer, which holds each input's statistics from training."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rlrun.exports.motion import load_motion
from rlrun.exports.resolve import Export
from rlrun.onnx_file import normalizer
from rlrun.robots.robot import short_name
from rlrun.robots.state import Array
from rlrun.validation.findings import Finding, term_name
from rlrun.validation.measures import rms

Moments = tuple[Array, Array]  # mean and standard deviation, in the term's own units
# The range of a term's median standard deviation on a G1 that is being trained, in rad/s or rad.
_POSSIBLE_STD = {"ang_vel": (0.2, 3.5), "dof_vel": (0.4, 7.0), "dof_pos": (0.02, 0.8)}
# A clip is another one if a joint's RMS distance from its mean in training is over MAX_REACH
# standard deviations, or if the mean pose is further from training's than a part of the same clip
# would be: over MIN_SHIFT standard deviations, and over SHIFT_S / sqrt(the clip's seconds).
MAX_REACH = 3.0
MIN_SHIFT = 0.5
SHIFT_S = 2.2
MAX_SPEED_RATIO = 1.6
_LEAST_STD = 0.02  # taken for a joint that the motion holds still, rad


def trained_terms(spec: Export) -> list[tuple[str, Moments]]:
    """The normalizer's statistics for each history frame of each term that is used whole."""
    found = normalizer(spec.network.file)
    if not found or len(found[0]) != spec.observation_size:
        return []
    mean, std = found
    if not mean.any() or not np.isfinite(std).all():
        return []
    partial = {term.term for term in spec.settings.observations if term.select is not None}
    return [
        (
            term_name(part.term.name),
            (mean[part.slice] / part.term.scale, std[part.slice] / np.abs(part.term.scale)),
        )
        for part in spec.slices
        if part.term.name not in partial and part.term.scale.all()
    ]


def trained_pose(spec: Export) -> Array | None:
    """The default pose that a tracker's normalizer implies, in rad and the policy's joint order.

    It is the mean reference less the mean angles from the default. None without those terms.
    """
    terms = dict(trained_terms(spec))
    if spec.any_motion or not {"motion_command", "dof_pos"} <= terms.keys():
        return None
    return terms["motion_command"][0][: len(spec.joints)] - terms["dof_pos"][0]


def trained_angles(spec: Export) -> Moments | None:
    """The statistics of a tracker's reference angles, in the policy's joint order, if known."""
    if moments := dict(trained_terms(spec)).get("motion_command"):
        mean, std = (values[: len(spec.joints)] for values in moments)
        return mean, np.maximum(std, _LEAST_STD)
    return None


def training_findings(spec: Export) -> Iterator[Finding]:
    """Where the settings contradict the normalizer's statistics."""
    if (found := normalizer(spec.network.file)) and not found[0].any() and not np.ptp(found[1]):
        text = "the network has a normalizer, but it holds no statistics: export it with them"
        yield Finding("blank_normalizer", text)
    terms = trained_terms(spec)
    problems = {(name, found.rule): found for name, m in terms for found in _term(spec, name, *m)}
    yield from problems.values()
    if (pose := trained_pose(spec)) is not None and (gap := rms(pose - spec.default_pos)) > 0.3:
        text = f"the default pose is {gap:.2f} rad RMS from the one that training implies"
        yield Finding("trained_pose", text)


def _term(spec: Export, name: str, mean: Array, std: Array) -> Iterator[Finding]:
    def finding(rule: str, what: str) -> Finding:
        return Finding(rule, f"in training, the inputs that {name} fills {what}")

    if name in ("gravity_vec", "motion_anchor_ori_b"):
        upright = -mean[2] if name == "gravity_vec" else min(mean[0], mean[3])
        if not 0.3 < upright < 1.1:  # some policies spend much of their time on the floor
            yield finding("trained_terms", f"averaged {mean.round(2).tolist()}: not an orientation")
    elif name == "dof_vel" and (np.abs(mean) > 0.5 * std).any():
        yield finding("trained_terms", "did not average zero, as joint speeds do")
    elif name in _POSSIBLE_STD:
        low, high = _POSSIBLE_STD[name]
        if not low < np.median(std) < high:
            text = f"varied by {np.median(std):.2g}, unscaled; a G1 gives {low:g} to {high:g}"
            yield finding("trained_scales", text)
    elif name == "commands" and spec.settings.command_ranges:
        uniform_std = np.ptp(spec.settings.command_ranges[0]) / 12**0.5
        if std[0] < 0.4 * uniform_std:  # wider is fine: ranges are often narrowed for the robot
            yield finding("trained_scales", f"varied by {std[0]:.2g}, too little for the vx range")
    elif name == "motion_command" and spec.motion and not spec.any_motion:
        # A part of the file may stand out, though the whole is what was trained on.
        played = list(_motion(spec, spec.motion.command, mean, std))
        whole = _motion(spec, _whole_clip(spec), mean, std) if played else ()
        rules = {found.rule for found in whole}
        yield from (found for found in played if found.rule in rules)


def _whole_clip(spec: Export) -> Array:
    """The motion's command from the file's start to its end, of which a part may be played."""
    settings = spec.settings.model_copy(update={"motion_start": 0.0, "motion_end": None})
    return load_motion(spec.draft.overridden({}), settings, spec.joints).command


def _motion(spec: Export, command: Array, mean: Array, std: Array) -> Iterator[Finding]:
    """`command` is [step, each joint's angle and then speed], as are the statistics."""
    count = len(spec.joints)
    angles, speeds = np.hsplit(command, 2)
    distances = (angles - mean[:count]) / np.maximum(std[:count], _LEAST_STD)
    reach = rms(distances, 0)
    shift = rms(distances.mean(0))
    ratio = rms(speeds.std(0)) / rms(std[count:])
    # A part of a motion may be slow. But not one with the poses of the whole.
    same_poses = shift < 0.2 and 0.8 < rms(angles.std(0)) / rms(std[:count]) < 1.2
    other = "the network's normalizer remembers another motion"
    if reach.max() > MAX_REACH:
        joint = short_name(spec.joints[reach.argmax()])
        text = f"{other}: {joint} is {reach.max():.1f} standard deviations from where it was"
        yield Finding("trained_clip", text)
    elif shift > max(MIN_SHIFT, SHIFT_S / np.sqrt(len(command) * spec.period)):
        text = f"{other}: this one's mean pose is {shift:.2f} standard deviations from it"
        yield Finding("trained_clip", text)
    elif ratio > MAX_SPEED_RATIO or (same_poses and ratio < 1 / MAX_SPEED_RATIO):
        yield Finding("trained_rate", f"this motion moves {ratio:.1f} times as fast as training's")
