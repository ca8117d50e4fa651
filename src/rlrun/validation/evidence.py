"""What the verdict's runs show besides pass or fail, as plain data. Times count from entry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.robots import g1, rotations
from rlrun.robots.robot import named
from rlrun.robots.state import Array
from rlrun.validation.measures import at_stop, clipped, jerks, rms, saturated
from rlrun.validation.trace import LAST_STEPS, SAMPLE_S, Phase, Trace
from rlrun.validation.trials import PolicyUnderTest

SLIPPING = 0.3  # m/s
AT_REST = 0.25  # RMS joint speed under which a skill counts as standing, rad/s
HAND_OVER_S = 0.4  # measured after each hand-over
_GAP = 10  # samples; closer events make one span


def spans(samples: Array) -> list[list[float]]:
    """The first and last time of each stretch of these sample indices, s."""
    samples = np.unique(samples)
    parts = np.split(samples, np.flatnonzero(np.diff(samples) > _GAP) + 1)
    return [[part[0] * SAMPLE_S, part[-1] * SAMPLE_S] for part in parts if part.size]


def joint_table(policy: PolicyUnderTest, traces: Sequence[Trace]) -> dict[str, dict[str, Any]]:
    """Each joint's figures over all runs: rates as shares of steps, chatter in rad/s, N·m."""
    spec = policy.spec
    robot = policy.robot
    q, dq, demand, command = (
        np.concatenate([getattr(trace, name)[trace.active] for trace in traces])
        for name in ("q", "dq", "demand", "commanded_velocity")
    )
    torque = demand.clip(-robot.torque_limits, robot.torque_limits)
    standing = ~command.any(1) if policy.walks else rms(dq, 1) < AT_REST
    names = [spec.joints[joint] for joint in spec.driven]
    rates = np.concatenate([clipped(policy, trace) for trace in traces]).mean(0)
    clip_rates = dict(zip(names, rates, strict=True))
    derated = named(robot.joint_names, *g1.DERATED_PARTS)
    over = (np.abs(torque) > g1.DERATED_TORQUE).sum(0) * SAMPLE_S / len(traces)  # in a mean run
    columns = {
        "action_clip_rate": [clip_rates.get(name) for name in robot.joint_names],
        "saturation_rate": np.concatenate([saturated(policy, t) for t in traces]).mean(0),
        "limit_hit_rate": at_stop(robot, q).mean(0),
        "chatter": np.median(np.abs(np.concatenate([jerks(t) for t in traces])), axis=0),
        "rms_torque": rms(torque, 0),
        "over_35_nm_s": [s if low else None for s, low in zip(over, derated, strict=True)],
        "torque_limit": robot.torque_limits,
        "standing_rms_torque": rms(torque[standing], 0) if standing.any() else [None] * len(q.T),
    }
    return {
        name: {key: column[joint] for key, column in columns.items()}
        for joint, name in enumerate(robot.joint_names)
    }


def _bodies(policy: PolicyUnderTest, trace: Trace) -> tuple[Array, Array]:
    """The two bodies of each contact, and which of them belong to the robot."""
    model = policy.scene.model
    bodies = model.geom_bodyid[trace.contact_geoms]
    return bodies, model.body_rootid[bodies] == policy.scene.pelvis


def contacts(policy: PolicyUnderTest, traces: Sequence[Trace]) -> list[dict[str, Any]]:
    """Self-collisions and ground contacts other than the feet's, in any run, longest first."""
    model = policy.scene.model
    seen = defaultdict(list)
    for trace in traces:
        bodies, on_robot = _bodies(policy, trace)
        unwanted = on_robot.all(1) | (on_robot & ~np.isin(bodies, policy.scene.feet)).any(1)
        unwanted &= trace.phase[trace.contact_sample] == Phase.ACTIVE
        geoms = np.sort(np.where(on_robot, trace.contact_geoms, -1), axis=1)
        for pair in np.unique(geoms[unwanted], axis=0):
            parts = [
                model.geom(g).name or model.body(model.geom_bodyid[g]).name for g in pair[pair >= 0]
            ]
            samples = trace.contact_sample[unwanted & (geoms == pair).all(1)] - trace.active.start
            seen[tuple(parts)].append(samples)
    return [
        {
            "kind": "self" if len(parts) == 2 else "ground",
            "parts": parts,
            "spans_s": spans(np.concatenate(samples)),
        }
        for parts, samples in sorted(seen.items(), key=lambda item: -sum(map(len, item[1])))
    ]


def foot_slip(policy: PolicyUnderTest, trace: Trace) -> dict[str, dict[str, Any]]:
    """Each foot's slip in m/s and m: the motion of the slowest point that stays on the ground."""
    bodies, on_robot = _bodies(policy, trace)
    result = {}
    for side, name in enumerate(("left", "right")):
        touching = (bodies == policy.scene.feet[side]).any(1) & ~on_robot.all(1)
        samples = trace.contact_sample
        touching &= (trace.phase[samples] == Phase.ACTIVE) & np.isin(samples + 1, samples[touching])
        now = samples[touching]
        point = trace.contact_pos[touching]
        pos, quat = np.hsplit(trace.feet[now, side], [3])
        next_pos, next_quat = np.hsplit(trace.feet[now + 1, side], [3])
        on_sole = rotations.rotate(rotations.inverse(quat), point - pos)
        next_point = next_pos + rotations.rotate(next_quat, on_sole)
        moved = np.linalg.norm((next_point - point)[:, :2], axis=1)
        down, first = np.unique(now, return_index=True)
        speed = np.minimum.reduceat(moved, first) / SAMPLE_S if down.size else np.zeros(0)
        result[name] = {
            "mean_speed": speed.sum() / max(len(speed), 1),
            "distance": speed.sum() * SAMPLE_S,
            "spans_s": spans(down[speed > SLIPPING] - trace.active.start),
        }
    return result


def hand_overs(policy: PolicyUnderTest, traces: Sequence[Trace]) -> list[dict[str, Any]]:
    """At entry and exit: the largest torque step in 20 ms (N·m), and peak demand / limit."""
    robot = policy.robot
    found = []
    for name, phase in (("entry", Phase.ACTIVE), ("exit", Phase.AFTER)):
        starts = [(t, int(np.searchsorted(t.phase, phase))) for t in traces if phase in t.phase]
        windows = [
            t.demand[max(start - 1, 0) : start + round(HAND_OVER_S / SAMPLE_S)]
            for t, start in starts
        ]
        if windows:
            applied = [w.clip(-robot.torque_limits, robot.torque_limits) for w in windows]
            steps = np.max([np.abs(np.diff(w, axis=0)).max(0) for w in applied], axis=0)
            peak = np.abs(np.vstack(windows) / robot.torque_limits).max()
            found.append(
                {
                    "at": name,
                    "runs": len(windows),
                    "torque_step": steps.max(),
                    "joint": robot.joint_names[steps.argmax()],
                    "peak_demand_over_limit": peak,
                }
            )
    return found


def estimate_errors(trace: Trace) -> tuple[Array, Array]:
    """The estimator's error at each step: in velocity (m/s), and in travel since entry (m)."""
    rows = trace.active
    velocity, position = np.hsplit(trace.estimate[rows], [3])
    true_velocity = rotations.rotate(rotations.inverse(trace.root_quat[rows]), trace.root_vel[rows])
    offset = position - trace.torso_pos[rows]
    velocity_error = np.linalg.norm(velocity - true_velocity, axis=1)
    return velocity_error, np.linalg.norm(offset - offset[0], axis=1)


def estimator_table(traces: Sequence[Trace]) -> dict[str, Any]:
    """The estimator's errors over all runs, in m/s and m, and the mean distance covered in m."""
    velocity, position = zip(*map(estimate_errors, traces), strict=True)
    steps = [np.diff(trace.torso_pos[trace.active][::25, :2], axis=0) for trace in traces]
    return {
        "runs": len(traces),
        "velocity_rms_error": rms(np.concatenate(velocity)),
        "worst_position_drift": max(errors.max() for errors in position),
        "mean_distance": np.mean([np.linalg.norm(step, axis=1).sum() for step in steps]),
    }


def last_steps(trace: Trace) -> list[dict[str, Any]]:
    """The robot's state and the network's input and output in the last steps of a run."""
    rows = range(max(len(trace.q) - LAST_STEPS, 0), len(trace.q))
    return [
        {"time_s": (row - trace.active.start) * SAMPLE_S, "observation": observation}
        | {name: getattr(trace, name)[row] for name in ("action", "q", "dq", "root_quat")}
        for row, observation in zip(rows, trace.last_observations, strict=True)
    ]
