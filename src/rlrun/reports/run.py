"""The HTML report of a recorded run, laid out like a validation's for comparison."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rlrun.fsm.skills import Skills
from rlrun.recording.reader import Batch, Recording
from rlrun.reports import plots
from rlrun.reports.page import Page
from rlrun.robots import rotations
from rlrun.robots.robot import short_name
from rlrun.robots.state import Array

MAX_SAMPLES = 4000  # a longer run is thinned; peaks and percentiles are still taken from every tick
MAX_MESSAGES = 500
BEFORE_FAULT_TICKS = 600
ANIMATED_TICKS = 12_000  # the last minute, or the one before the first fault
_ANIMATION_STRIDE = 8


@dataclass
class _Summary:
    """What the report needs of a recording, gathered batch by batch."""

    samples: Array
    recent: Array  # the latest ticks, until the first fault
    stride: int = 4
    fault: str = ""
    peak_torque: Array | float = 0.0
    latencies: list[Array] = field(default_factory=list)  # of policy steps, s
    messages: list[tuple[float, str]] = field(default_factory=list)

    def add(self, batch: Batch) -> None:
        ticks = batch.ticks
        if not len(ticks):
            return
        self.peak_torque = np.fmax(self.peak_torque, np.fmax.reduce(np.abs(ticks["tau"])))
        self.latencies.append(ticks["latency"][ticks["step"] >= 0])
        times = dict(zip(ticks["tick"].tolist(), ticks["time"].tolist(), strict=True))
        messages = [
            (times.get(tick, ticks["time"][-1]), line)
            for tick, entry in batch.log.items()
            for line in entry["message"].splitlines()
        ]
        self.messages += messages[: MAX_MESSAGES - len(self.messages)]
        if not self.fault:
            faults = ((tick, entry["fault"]) for tick, entry in batch.log.items() if entry["fault"])
            last, self.fault = next(faults, (np.inf, ""))
            before_fault = ticks[ticks["tick"] <= last]
            self.recent = np.concatenate([self.recent, before_fault])[-ANIMATED_TICKS:]
        ticks = ticks.copy()
        ticks["step"] = _latest_step(ticks["step"])
        self.samples = np.concatenate([self.samples, ticks[ticks["tick"] % self.stride == 0]])
        if len(self.samples) > MAX_SAMPLES:
            self.stride *= 2
            self.samples = self.samples[self.samples["tick"] % self.stride == 0]


def _latest_step(steps: Array) -> Array:
    """For each tick, the index of the latest policy step."""
    return steps[np.maximum.accumulate(np.where(steps >= 0, np.arange(len(steps)), 0))]


@plots.styled
def write_run_report(recording: Recording, skills: Skills, path: Path) -> None:
    """Write the report of a recording. `skills` supply the motions that it tracked."""
    empty = next(recording.batches()).ticks[:0]
    summary = _Summary(empty, empty)
    for batch in recording.batches():
        summary.add(batch)
    robot = recording.robot
    samples = summary.samples
    names = [short_name(name) for name in robot.joint_names]
    time = samples["time"]

    page = Page(recording.path.name)
    if summary.fault:
        page.text(f"Fault: {summary.fault}", "bad")
    else:
        page.text("No fault.", "good")
    page.text(f"{recording.description}; {time[-1] - time[0]:.1f} s.", "note")
    if recording.cut_short:
        page.text("The recording was not closed: the run was killed, or the disk was full.", "note")
    _animate(page, recording, skills, summary.recent)
    if summary.fault:
        page.heading("The last seconds before the fault")
        _plot_fault(page, summary.recent[-BEFORE_FAULT_TICKS:], names, robot.torque_limits)

    page.heading("Tracking")
    commands = dict(zip(("vx", "vy", "yaw rate"), samples["velocity"].T, strict=True))
    panels = {"command": commands | {"measured yaw rate": samples["gyro"][:, 2]}}
    panels["tilt, rad"] = {"tilt": rotations.tilt(samples["quat"])}
    page.figure(plots.lines(time, panels), "Commands and tilt")
    error = samples["q"] - _reference(samples, skills)
    if np.isfinite(error).any():
        page.text(f"Joint error to the motion: {np.sqrt(np.nanmean(error**2)):.3f} rad RMS.")
        page.figure(plots.heatmap(time, names, error, "joint minus motion, rad"), "Tracking error")

    page.heading("Torque")
    load = np.abs(samples["tau"]) / robot.torque_limits
    page.figure(plots.heatmap(time, names, np.nan_to_num(load), "share of the limit"), "Torque")
    bars = {"peak, share of the limit": summary.peak_torque / robot.torque_limits}
    bars["RMS, N·m"] = np.sqrt(np.mean(np.nan_to_num(samples["tau"]) ** 2, axis=0))
    page.figure(plots.bars(names, bars), "Torque by joint")
    if recording.hardware:
        _plot_hardware(page, summary, names)
    page.heading("Messages")
    page.table(("time, s", "message"), summary.messages)
    page.write(path)


def _reference(ticks: Array, skills: Skills) -> Array:
    """The motion's joint angles at each tick; NaN outside a tracking skill."""
    reference = np.full(ticks["q"].shape, np.nan)
    for skill in skills.all:
        if skill.steps and (motion := skill.spec.motion):
            active = (ticks["state"] == skills.state_names.index(skill.name)) & (ticks["step"] >= 0)
            rows = np.minimum(ticks["step"][active], len(motion) - 1)
            reference[active] = motion.angles(skills.robot.joint_names, rows)
    return reference


def _animate(page: Page, recording: Recording, skills: Skills, recent: Array) -> None:
    ticks = recent[::_ANIMATION_STRIDE]
    if len(poses := recording.poses(ticks)):
        captions = [recording.states[state] for state in ticks["state"]]
        dt = _ANIMATION_STRIDE * skills.robot.dt
        page.animation(skills.robot, poses, dt, captions=captions, start=float(ticks["time"][0]))


def _plot_fault(page: Page, ticks: Array, names: list[str], limits: Array) -> None:
    panels = {"tilt, rad": {"tilt": rotations.tilt(ticks["quat"])}}
    for label, values in (
        ("speed, rad/s", ticks["dq"]),
        ("torque / limit", ticks["tau"] / limits),
        ("target - angle, rad", np.where(ticks["kp"] > 0, ticks["q_target"] - ticks["q"], 0)),
    ):
        busiest = np.argsort(-np.nan_to_num(np.abs(values)).max(axis=0))[:4]
        panels[label] = {names[joint]: values[:, joint] for joint in busiest}
    page.figure(plots.lines(ticks["time"], panels), "The four most active joints before the fault")


def _plot_hardware(page: Page, summary: _Summary, names: list[str]) -> None:
    samples = summary.samples
    page.heading("Temperature")
    hottest = np.argsort(-samples["winding"].max(axis=0))[:4]
    panels = {
        f"{part}, °C": {names[joint]: samples[part][:, joint] for joint in hottest}
        for part in ("casing", "winding")
    }
    page.figure(plots.lines(samples["time"], panels), "The four hottest motors")
    if np.isfinite(samples["battery"]).any():
        page.heading("Battery")
        charge = {"charge, %": {"": samples["battery"]}}
        page.figure(plots.lines(samples["time"], charge), "The battery's charge")
    page.heading("Latency")
    if (latencies := np.concatenate(summary.latencies) * 1e6).size:
        median, p99, worst = np.percentile(latencies, [50, 99, 100])
        figures = f"median {median:.0f} µs, p99 {p99:.0f} µs, worst {worst:.0f} µs"
        page.text(f"From taking a state to having sent a policy's command: {figures}.")
    page.figure(
        plots.lines(samples["time"], {"tick, µs": {"": samples["latency"] * 1e6}}), "Latency"
    )
