"""Rules on the normalizer in a network, which remembers what each input was in training."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rlrun.exports.resolve import Export
from rlrun.onnx_file import normalizer
from rlrun.robots.state import Array
from rlrun.validation.file_rules import mirror
from rlrun.validation.findings import Finding
from rlrun.validation.measures import rms

Moments = tuple[Array, Array]  # mean and standard deviation, in the term's own units
_SPREADS = {"ang_vel": (0.3, 2.6), "dof_vel": (0.6, 5.0), "dof_pos": (0.02, 0.7)}  # of the median


def trained_terms(spec: Export) -> list[tuple[str, Moments]]:
    """For each frame of each whole term, what the normalizer says of the inputs that it fills."""
    found = normalizer(spec.network.file)
    if not found or len(found[0]) != spec.observation_size:
        return []
    mean, std = found
    if not mean.any() or not np.isfinite(std).all():  # never updated
        return []
    partial = {entry.term for entry in spec.settings.observations if entry.select is not None}
    return [
        (
            part.term.name.rpartition("/")[2],
            (mean[part.slice] / part.term.scale, std[part.slice] / np.abs(part.term.scale)),
        )
        for part in spec.slices
        if part.term.name not in partial and part.term.scale.all()
    ]


def trained_pose(spec: Export) -> Array | None:
    """A tracker's default pose: its mean reference, less its mean angles from the default."""
    terms = dict(trained_terms(spec))
    if not {"motion_command", "dof_pos"} <= terms.keys():
        return None
    return terms["motion_command"][0][: len(spec.joints)] - terms["dof_pos"][0]


def training_findings(spec: Export) -> Iterator[Finding]:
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
    elif name in _SPREADS and not _SPREADS[name][0] < np.median(std) < _SPREADS[name][1]:
        usual = "usual is {:g} to {:g}".format(*_SPREADS[name])
        yield finding("trained_scales", f"varied by {np.median(std):.2g}, unscaled; {usual}")
    elif name == "dof_vel":
        twins = mirror(spec.joints)[0]
        paired = twins != np.arange(len(twins))
        if paired.any() and np.abs(np.log(std / std[twins]))[paired].mean() > 0.25:
            yield finding("trained_joints", "differed between what are now left and right")
    elif name == "commands" and spec.settings.command_ranges:
        even = np.ptp(spec.settings.command_ranges[0]) / 12**0.5
        if even and std[0] < 0.4 * even:  # wider is fine: ranges are often narrowed for the robot
            yield finding("trained_scales", f"varied by {std[0]:.2g}, too little for the vx range")
    elif name == "motion_command" and spec.motion:
        angles, speeds = np.hsplit(spec.motion.command, 2)
        count = angles.shape[1]
        gaps = angles.mean(0) - mean[:count]
        # A part of a long clip has its own mean pose, but within the whole one's spread.
        if (gap := rms(gaps)) > 0.3 and rms(gaps / np.maximum(std[:count], 0.01)) > 1.5:
            yield finding("trained_clip", f"were {gap:.2f} rad RMS from this motion's mean pose")
        if (ratio := rms(speeds.std(0)) / rms(std[count:])) > 1.6:
            yield finding("trained_rate", f"moved {ratio:.1f} times slower than this motion")
