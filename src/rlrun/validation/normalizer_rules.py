"""Rules on a network's input normalizer, which holds each input's statistics from training."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rlrun.exports.resolve import Export
from rlrun.onnx_file import normalizer
from rlrun.robots.robot import mirror
from rlrun.robots.state import Array
from rlrun.validation.findings import Finding, term_name
from rlrun.validation.measures import rms

Moments = tuple[Array, Array]  # mean and standard deviation, in the term's own units
# The usual range of a term's median standard deviation, in rad/s or rad.
_USUAL_STD = {"ang_vel": (0.3, 2.6), "dof_vel": (0.6, 5.0), "dof_pos": (0.02, 0.7)}


def trained_terms(spec: Export) -> list[tuple[str, Moments]]:
    """The normalizer's statistics for each history frame of each term that is used whole."""
    found = normalizer(spec.network.file)
    if not found or len(found[0]) != spec.observation_size:
        return []
    mean, std = found
    if not mean.any() or not np.isfinite(std).all():  # never updated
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
    if not {"motion_command", "dof_pos"} <= terms.keys():
        return None
    return terms["motion_command"][0][: len(spec.joints)] - terms["dof_pos"][0]


def training_findings(spec: Export) -> Iterator[Finding]:
    """Where the settings contradict the normalizer's statistics."""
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
        if not 0.7 < upright < 1.1:
            yield finding("trained_terms", f"averaged {mean.round(2).tolist()}: not an orientation")
    elif name == "dof_vel" and (np.abs(mean) > 0.5 * std).any():
        yield finding("trained_terms", "did not average zero, as joint speeds do")
    elif name in _USUAL_STD and not _USUAL_STD[name][0] < np.median(std) < _USUAL_STD[name][1]:
        usual = "usual is {:g} to {:g}".format(*_USUAL_STD[name])
        yield finding("trained_scales", f"varied by {np.median(std):.2g}, unscaled; {usual}")
    elif name == "dof_vel":
        twins = mirror(spec.joints)[0]
        paired = twins != np.arange(len(twins))
        if paired.any() and np.abs(np.log(std / std[twins]))[paired].mean() > 0.25:
            yield finding("trained_joints", "differed between what are now left and right")
    elif name == "commands" and spec.settings.command_ranges:
        uniform_std = np.ptp(spec.settings.command_ranges[0]) / 12**0.5
        if (
            uniform_std and std[0] < 0.4 * uniform_std
        ):  # wider is fine: ranges are often narrowed for the robot
            yield finding("trained_scales", f"varied by {std[0]:.2g}, too little for the vx range")
    elif name == "motion_command" and spec.motion:
        angles, speeds = np.hsplit(spec.motion.command, 2)
        count = angles.shape[1]
        gaps = angles.mean(0) - mean[:count]
        # A part of a long motion has its own mean pose, but within the whole one's spread.
        if (gap := rms(gaps)) > 0.3 and rms(gaps / np.maximum(std[:count], 0.01)) > 1.5:
            yield finding("trained_clip", f"were {gap:.2f} rad RMS from this motion's mean pose")
        if (ratio := rms(speeds.std(0)) / rms(std[count:])) > 1.6:
            yield finding("trained_rate", f"moved {ratio:.1f} times slower than this motion")
