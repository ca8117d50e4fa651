"""What the verdict's runs show besides pass or fail, as plain data. Times count from entry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.robots import rotations
from rlrun.robots.state import Array
from rlrun.validation.measures import at_stop, clipped, jerks, rms, saturated
from rlrun.validation.trace import LAST_STEPS, SAMPLE_S, Phase, Trace
from rlrun.validation.trials import PolicyUnderTest

SLIPPING = 0.3  # m/s
AT_REST = 0.25  # RMS joint speed under which a skill counts as standing, rad/s
HAND_OVER_S = 0.4  # watched after each
_GAP = 10  # samples; closer events make one span


def spans(samples: Array) -> list[list[float]]:
    """First and last time of each stretch of these samples, s."""
    samples = np.unique(samples)
    parts = np.split(samples, np.flatnonzero(np.diff(samples) > _GAP) + 1)
    return [[part[0] * SAMPLE_S, part[-1] * SAMPLE_S] for part in parts if part.size]


def joint_table(subject: PolicyUnderTest, traces: Sequence[Trace]) -> dict[str, dict[str, Any]]:
    """Over all runs. Rates are shares of steps."""
    spec, robot = subject.spec, subject.robot
    q, dq, demand, command = (
        np.concatenate([getattr(trace, name)[trace.own] for trace in traces])
        for name in ("q", "dq", "demand", "command")
    )
    torque = demand.clip(-robot.torque_limits, robot.torque_limits)
    standing = ~command.any(1) if spec.duration == np.inf else rms(dq, 1) < AT_REST
    names = [spec.joints[joint] for joint in spec.driven]
    rates = np.concatenate([clipped(subject, trace) for trace in traces]).mean(0)
    clip_rates = dict(zip(names, rates, strict=True))
    columns = {
        "action_clip_rate": [clip_rates.get(name) for name in robot.joint_names],
        "saturation_rate": np.concatenate([saturated(subject, t) for t in traces]).mean(0),
        "limit_hit_rate": at_stop(robot, q).mean(0),
        "chatter": np.median(np.abs(np.concatenate([jerks(t) for t in traces])), axis=0),
        "rms_torque": rms(torque, 0),
        "standing_rms_torque": rms(torque[standing], 0) if standing.any() else [None] * len(q.T),
    }
    return {
        name: {key: column[joint] for key, column in columns.items()}
        for joint, name in enumerate(robot.joint_names)
    }


def _bodies(subject: PolicyUnderTest, trace: Trace) -> tuple[Array, Array]:
    """The two bodies of each contact, and which of them belong to the robot."""
    model = subject.scene.model
    bodies = model.geom_bodyid[trace.contact_geoms]
    return bodies, model.body_rootid[bodies] == subject.scene.pelvis


def contacts(subject: PolicyUnderTest, traces: Sequence[Trace]) -> list[dict[str, Any]]:
    """Of the robot with itself, and of anything but its feet with the ground, in any run."""
    model, seen = subject.scene.model, defaultdict(list)
    for trace in traces:
        bodies, on_robot = _bodies(subject, trace)
        odd = on_robot.all(1) | (on_robot & ~np.isin(bodies, subject.scene.feet)).any(1)
        odd &= trace.phase[trace.contact_sample] == Phase.OWN
        geoms = np.sort(np.where(on_robot, trace.contact_geoms, -1), axis=1)
        for pair in np.unique(geoms[odd], axis=0):
            parts = [
                model.geom(g).name or model.body(model.geom_bodyid[g]).name for g in pair[pair >= 0]
            ]
            samples = trace.contact_sample[odd & (geoms == pair).all(1)] - trace.own.start
            seen[tuple(parts)].append(samples)
    return [
        {
            "kind": "self" if len(parts) == 2 else "ground",
            "parts": parts,
            "spans_s": spans(np.concatenate(samples)),
        }
        for parts, samples in sorted(seen.items(), key=lambda item: -sum(map(len, item[1])))
    ]


def foot_slip(subject: PolicyUnderTest, trace: Trace) -> dict[str, dict[str, Any]]:
    """How fast the stillest touching point of each sole moves, while that foot stays down."""
    bodies, on_robot = _bodies(subject, trace)
    result = {}
    for side, name in enumerate(("left", "right")):
        touching = (bodies == subject.scene.feet[side]).any(1) & ~on_robot.all(1)
        samples = trace.contact_sample
        touching &= (trace.phase[samples] == Phase.OWN) & np.isin(samples + 1, samples[touching])
        now, point = samples[touching], trace.contact_pos[touching]
        (here, turn), (there, turned) = (
            np.hsplit(trace.feet[k, side], [3]) for k in (now, now + 1)
        )
        on_sole = rotations.rotate(rotations.inverse(turn), point - here)
        moved = np.linalg.norm((there + rotations.rotate(turned, on_sole) - point)[:, :2], axis=1)
        down, first = np.unique(now, return_index=True)
        speed = np.minimum.reduceat(moved, first) / SAMPLE_S if down.size else np.zeros(0)
        result[name] = {
            "mean_speed": speed.sum() / max(len(speed), 1),
            "distance": speed.sum() * SAMPLE_S,
            "spans_s": spans(down[speed > SLIPPING] - trace.own.start),
        }
    return result


def hand_overs(subject: PolicyUnderTest, traces: Sequence[Trace]) -> list[dict[str, Any]]:
    """The worst run's largest change of a motor's torque in 20 ms, and its largest demand."""
    robot, found = subject.robot, []
    for name, phase in (("entry", Phase.OWN), ("exit", Phase.AFTER)):
        starts = [(t, int(np.searchsorted(t.phase, phase))) for t in traces if phase in t.phase]
        windows = [
            t.demand[start - 1 : start + round(HAND_OVER_S / SAMPLE_S)] for t, start in starts
        ]
        if windows:
            applied = [w.clip(-robot.torque_limits, robot.torque_limits) for w in windows]
            steps = np.max([np.abs(np.diff(w, axis=0)).max(0) for w in applied], axis=0)
            found.append(
                {
                    "at": name,
                    "runs": len(windows),
                    "torque_step": steps.max(),
                    "joint": robot.joint_names[steps.argmax()],
                    "peak_demand_over_limit": np.abs(
                        np.vstack(windows) / robot.torque_limits
                    ).max(),
                }
            )
    return found


def estimate_errors(trace: Trace) -> tuple[Array, Array]:
    """Of the velocity in m/s, and of the torso's travel since entry in m, at each step."""
    own = trace.own
    true_velocity = rotations.rotate(rotations.inverse(trace.root_quat[own]), trace.root_vel[own])
    offset = trace.estimate[own, 3:] - trace.torso_pos[own]
    errors = trace.estimate[own, :3] - true_velocity, offset - offset[0]
    return np.linalg.norm(errors[0], axis=1), np.linalg.norm(errors[1], axis=1)


def estimator_table(traces: Sequence[Trace]) -> dict[str, Any]:
    velocity, position = zip(*map(estimate_errors, traces), strict=True)
    steps = [np.diff(trace.torso_pos[trace.own][::25, :2], axis=0) for trace in traces]
    return {
        "runs": len(traces),
        "velocity_rms_error": rms(np.concatenate(velocity)),
        "worst_position_drift": max(errors.max() for errors in position),
        "mean_distance": np.mean([np.linalg.norm(step, axis=1).sum() for step in steps]),
    }


def last_steps(trace: Trace) -> list[dict[str, Any]]:
    """What the robot did, and what the network saw and answered, up to the end of a run."""
    rows = range(max(len(trace.q) - LAST_STEPS, 0), len(trace.q))
    return [
        {"time_s": (row - trace.own.start) * SAMPLE_S, "observation": observation}
        | {name: getattr(trace, name)[row] for name in ("action", "q", "dq", "root_quat")}
        for row, observation in zip(rows, trace.last_observations, strict=True)
    ]
