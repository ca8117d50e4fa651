"""`rlrun inspect PATH`: what rlrun understood, for checking against the training config."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rlrun.cli.options import add_export, load_export

if TYPE_CHECKING:
    from rlrun.exports.resolve import Export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_export(parser)


def run(args: argparse.Namespace) -> int:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    spec = load_export(args)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 120
    for headings, rows in (
        (("policy", spec.name), _summary(spec)),
        (("term", "slice", "scale", "clip", "history", "params"), _terms(spec)),
        (("#", "joint", "slot", "default", "kp", "kd", "action scale"), _joints(spec)),
        (("from", "settings"), _sources(spec)),
    ):
        table = Table(
            *(Column(name, overflow="fold") for name in headings),
            box=box.SIMPLE_HEAD,
            show_edge=False,
        )
        for row in rows:
            table.add_row(*row)
        console.print(table, "")
    return 0


def _numbers(values: Iterable[float]) -> str:
    texts = [f"{value:.4g}" for value in values]
    return texts[0] if len(set(texts)) == 1 else " ".join(texts)


def _summary(spec: Export) -> Iterator[Sequence[str]]:
    from rlrun.motions.order import order_name

    settings = spec.settings
    network = spec.network
    motion = spec.motion
    yield "producer", spec.draft.producer
    yield "robot", spec.robot.name
    inputs = ", ".join(f"{name} {width}" for name, width in network.inputs.items())
    memory = f"; recurrent state {', '.join(network.recurrent)}" if network.recurrent else ""
    yield "network", f"{settings.model_name}: {inputs} → {network.actions} actions{memory}"
    for name, encoder in spec.encoders.items():
        yield f"encoder {name}", f"{encoder.file.path.name}: {encoder.width} → {encoder.actions}"
    if spec.standing_network:
        yield "standing", f"{settings.standing_model}, up to a command of {spec.standing_below:g}"
    yield "period", f"{spec.period * 1000:g} ms"
    if spec.draft.onnx_metadata:
        yield "checked against", f"the metadata of {spec.draft.onnx_metadata.file.name}"
    if any(part.age for part in spec.slices):
        priority = settings.observations_history_priority
        fill = settings.observations_history_fill
        yield "history", f"by {priority}; filled with {fill}"
    for kind in ("actions", "targets"):
        if lower := getattr(settings, f"clip_{kind}_lower"):
            upper = getattr(settings, f"clip_{kind}_upper")
            yield f"{kind} clipped", f"{min(lower):g} to {max(upper):g}"
    if settings.command_ranges:
        ranges = zip(("vx", "vy", "yaw"), settings.command_ranges, strict=True)
        yield "commands", ", ".join(f"{axis} {low:g} to {high:g}" for axis, (low, high) in ranges)
    if spec.needs_estimate:
        yield "state estimate", "needed: it observes what the robot has no sensor for"
    for name, channel in spec.named_commands.items():
        limits = f"from {_numbers(channel.low)} to {_numbers(channel.high)}"
        yield f"command {name}", f"{_numbers(channel.default)} by default; {limits}"
    if settings.action_relative_to != "default":
        yield "targets", f"relative to the {settings.action_relative_to} angles"
    if settings.action_filter < 1:
        yield "action filter", f"{settings.action_filter:g} of each new target"
    if settings.torque_cap:
        yield "torque cap", f"{min(settings.torque_cap):.4g} to {max(settings.torque_cap):.4g} N·m"
    if spec.any_motion:
        yield "tracker", "it follows any clip: pass it as --tracker"
    if motion and settings.motion_file:
        order = order_name(motion.columns) or "their own"
        yield "motion", f"{motion.path.name}: {motion.frames} frames at {motion.fps:g} fps"
        yield "its columns", f"{len(motion.columns)} joints in {order} order"
    if spec.duration < float("inf"):
        start = f", from {settings.motion_start:g} s" if settings.motion_start else ""
        yield "plays", f"{spec.duration:.2f} s{start}"


def _terms(spec: Export) -> Iterator[Sequence[str]]:
    for term in spec.terms:
        parts = [part.slice for part in spec.slices if part.term is term]
        where = f"{parts[0].start}:{parts[-1].stop}"
        if parts[-1].stop - parts[0].start > term.width * len(parts):
            where = f"{parts[0].start}:{parts[0].stop}, every {parts[1].start - parts[0].start}"
        lower, upper = term.bounds[0].min(), term.bounds[1].max()
        clip = f"{lower:g} to {upper:g}" if min(-lower, upper) < float("inf") else ""
        ages = term.ages if len(term.ages) < 9 else (term.ages[0], "…", term.ages[-1])
        history = " ".join(map(str, ages)) if any(term.ages) else ""
        params = " ".join(f"{name}={value}" for name, value in term.params.items())
        if any(term.ahead):
            params = f"{params} ahead={','.join(map(str, term.ahead))}".strip()
        yield term.name, where, _numbers(term.scale), clip, history, params


def _joints(spec: Export) -> Iterator[Sequence[str]]:
    from rlrun.policy.policy import Policy

    robot = spec.robot
    command = Policy(spec, spec.robot).command
    scales = dict(zip(spec.driven.tolist(), spec.per_joint("action_scale"), strict=True))
    own = [name for name in spec.joints if name in robot.joint_names]
    for name in (*own, *(name for name in robot.joint_names if name not in own)):
        joint = robot.joint_names.index(name)
        place = spec.joints.index(name) if name in own else ""
        numbers = (f"{row[joint]:.4g}" for row in (command.q, command.kp, command.kd))
        scale = f"{scales[place]:.4g}" if place in scales else "held"
        yield str(place), name, str(robot.sdk_slots[joint]), *numbers, scale


def _sources(spec: Export) -> Iterator[Sequence[str]]:
    by_origin: dict[str, list[str]] = {}
    for key, (origin, its_field) in spec.draft.sources.items():
        if spec.draft.values.get(key) is not None:
            by_origin.setdefault(origin, []).append(
                key if its_field == key else f"{key} ← {its_field}"
            )
    for origin, keys in by_origin.items():
        where = os.path.relpath(origin, spec.draft.file.parent) if os.sep in origin else origin
        yield where, ", ".join(keys)
