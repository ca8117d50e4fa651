"""The HTML report of one validation, and the comparison of several."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlrun.reports import plots, summary
from rlrun.reports.page import Page
from rlrun.robots import rotations
from rlrun.robots.robot import short_name
from rlrun.robots.state import Array
from rlrun.validation.evidence import SLIPPING, estimate_errors
from rlrun.validation.measures import joint_errors, velocities
from rlrun.validation.result import Result
from rlrun.validation.rules import AXES, Run
from rlrun.validation.trace import SAMPLE_S, Phase, Trace
from rlrun.validation.trials import PolicyUnderTest
from rlrun.validation.verdict import Verdict

_JOINT_COLUMNS = {
    "action_clip_rate": "action clipped, %",
    "saturation_rate": "torque at limit, %",
    "limit_hit_rate": "at its stop, %",
    "chatter": "chatter, rad/s",
    "rms_torque": "RMS torque, N·m",
    "standing_rms_torque": "standing RMS, N·m",
    "over_35_nm_s": "above 35 N·m, s",
}


@plots.styled
def write_report(path: Path, result: Result, verdict: Verdict | None) -> None:
    """Write one export's report. `verdict` is None if the export does not load."""
    page = Page(f"Validation of {result.get('name', result['path'])}")
    passed = result["verdict"] == "pass"
    page.text(summary.headline(result), "good" if passed else "bad")
    if result["load_error"]:
        page.code(result["load_error"])
    if passed:
        page.text("\n".join([*summary.findings(result), *summary.figures(result)]))
        page.text(summary.NOT_PROOF, "note")
    else:
        page.text("\n".join(summary.findings(result)))
        for sentence, diff in summary.causes(result):
            page.text(sentence)
            if diff:
                page.code("\n".join(diff))
    if verdict:
        shown = next((r for r in verdict.runs if not r.trace.ending.completed), verdict.runs[0])
        _runs(page, result, verdict.policy, shown)
        if result["score"] and shown.measures:
            _tracking(page, result, verdict.policy, shown.trace)
        if result["margins"]:
            _margins(page, result["margins"])
        if result["score"]:
            _joints_and_contacts(page, result)
        _provenance(page, result)
    page.write(path)


def _runs(page: Page, result: Result, policy: PolicyUnderTest, shown: Run) -> None:
    trace = shown.trace
    page.heading("Runs")
    names = ["get_up", "walker", "policy", "walker"]
    qpos = np.hstack([trace.root_pos, trace.root_quat, trace.q])
    first = max(trace.active.start - 50, 0)
    qpos[:, :7] = _facing_x(qpos[:, :3], qpos[:, 3:7], min(trace.active.start, len(qpos) - 1))
    ghost = _ghost(policy, trace)
    page.animation(
        policy.robot,
        qpos[first:],
        SAMPLE_S,
        None if ghost is None else ghost[first:],
        [names[phase] for phase in trace.phase[first:]],
        (first - trace.active.start) * SAMPLE_S,
    )
    green = "" if ghost is None else " Green is the motion."
    page.text(
        f"The run with seed {shown.trial.seed}, as in the plots.{green} Drag to turn.", "note"
    )
    rows = [(_conditions(run), run) for run in result["runs"]]
    if result["score"]:
        rows.append(("baseline: zero actions", result["zero_action"]))
    unit = (result["score"] or {}).get("error_unit") or "-"
    page.table(
        ["seed", "heading, rad", "conditions", f"error, {unit}", "chatter, rad/s", "ending"],
        ([r["seed"], r["heading"], text, r["error"], r["chatter"], r["why"]] for text, r in rows),
    )
    for run in result["runs"]:
        page.table(
            ["time, s", "action", "q", "dq", "observation"],
            (
                [s[k] for k in ("time_s", "action", "q", "dq", "observation")]
                for s in run.get("last_steps", [])
            ),
            folded=f"The steps that led to the NaN with seed {run['seed']}",
        )


def _conditions(run: Result) -> str:
    delay = run["disturbances"]["delay"]
    return f"{delay * 1000:g} ms delay, noise" if delay else "nominal"


def _facing_x(pos: Array, quat: Array, row: int) -> Array:
    """The same poses, moved and turned so that this row stands at the origin and faces along x."""
    unturn = rotations.about(rotations.Z, -rotations.heading(quat[row]))
    moved = rotations.rotate(unturn, pos - pos[row] * [1, 1, 0])
    return np.hstack([moved, rotations.multiply(unturn, quat)])


def _ghost(policy: PolicyUnderTest, trace: Trace) -> Array | None:
    """The motion's poses, kept beside the robot, since most trackers do not know their position."""
    if not (motion := policy.spec.motion) or Phase.ACTIVE not in trace.phase:
        return None
    reference = _facing_x(
        motion.root_pos[trace.motion_row], motion.root_quat[trace.motion_row], trace.active.start
    )
    reference[:, :2] = _facing_x(trace.root_pos, trace.root_quat, trace.active.start)[:, :2]
    reference[:, :2] += [-0.55, 0.8]
    ghost = np.hstack([reference, motion.angles(policy.robot.joint_names, trace.motion_row)])
    return np.where((trace.phase == Phase.ACTIVE)[:, None], ghost, np.nan)


def _tracking(page: Page, result: Result, policy: PolicyUnderTest, trace: Trace) -> None:
    time = np.arange(trace.active.stop - trace.active.start) * SAMPLE_S
    if tracking := result["tracking"]:
        page.heading("Tracking")
        names = [short_name(name) for name in policy.robot.joint_names]
        errors = joint_errors(policy, trace)
        page.figure(plots.heatmap(time, names, errors, "robot minus motion, rad"), "Joint errors")
        rows = ([short_name(name), e["rms"], e["mean"]] for name, e in tracking["by_joint"].items())
        page.table(["joint", "RMS, rad", "mean, rad"], rows, folded="By joint, over all runs")
    elif result["velocity"]:
        page.heading("Velocity")
        asked = trace.commanded_velocity[trace.active]
        reached = velocities(trace)
        panels = {
            f"{axis}, {unit}": {"reached": reached[:, n], "command": asked[:, n]}
            for n, (axis, unit) in enumerate(zip(AXES, ("m/s", "m/s", "rad/s"), strict=True))
        }
        page.figure(plots.lines(time, panels), "Commanded and reached velocity")
        rows = ([row["command"], row["reached"], row["error"]] for row in result["velocity"])
        page.table(["command: vx, vy, wz", "reached, over all runs", "error, m/s"], rows)
    if result["estimator"]:
        page.heading("State estimate")
        page.text(summary.estimator_line(result["estimator"]))
        velocity, position = estimate_errors(trace)
        panels = {"velocity error, m/s": {"": velocity}, "position error, m": {"": position}}
        page.figure(plots.lines(time, panels), "The estimate's error against ground truth")


def _margins(page: Page, margins: Result) -> None:
    page.heading("Margins")
    page.table(
        ["disturbance", "survives", "fails", "runs"],
        (
            [
                name.replace("_", " "),
                *(summary.level(limit[key], limit["unit"]) for key in ("survives", "fails")),
                len(limit["trials"]),
            ]
            for name, limit in margins["limits"].items()
        ),
    )
    cut = f" Only the first {margins['played_s']:g} s are played." if margins["played_s"] else ""
    how = f"By bisection, one run a level with seed {margins['seed']}"
    page.text(f"{how}. Pushes come {margins['push_at_s']:g} s in.{cut}", "note")
    if margins["aborts"]:
        page.text(summary.abort_line(margins["aborts"]).capitalize() + ".")


def _joints_and_contacts(page: Page, result: Result) -> None:
    page.heading("Joints")
    names = [short_name(name) for name in result["joints"]]
    columns = {}
    for key, label in _JOINT_COLUMNS.items():
        factor = 100 if key.endswith("_rate") else 1
        values = [row[key] for row in result["joints"].values()]
        columns[label] = [None if value is None else value * factor for value in values]
    filled = {label: [value or 0.0 for value in values] for label, values in columns.items()}
    page.figure(plots.bars(names, filled), "Figures by joint")
    rows = zip(names, *columns.values(), strict=True)
    page.table(["joint", *columns], rows, folded=f"As a table, over {len(result['runs'])} runs")
    page.heading("Hand-overs and contacts")
    page.table(
        ["hand-over", "runs", "largest torque step, N·m in 20 ms", "joint", "peak demand / limit"],
        (
            [h["at"], h["runs"], h["torque_step"], h["joint"], h["peak_demand_over_limit"]]
            for h in result["hand_overs"]
        ),
    )
    page.table(
        ["foot", "mean slip, m/s", "slid in all, m", f"faster than {SLIPPING} m/s"],
        (
            [side, slip["mean_speed"], slip["distance"], summary.times(slip["spans_s"], 20)]
            for side, slip in result["foot_slip"].items()
        ),
    )
    page.table(
        ["contact", "parts", "when, in any run"],
        ([c["kind"], c["parts"], summary.times(c["spans_s"], 20)] for c in result["contacts"]),
    )
    if not result["contacts"]:
        page.text("The robot never touched itself, and only its feet touched the ground.")


def _provenance(page: Page, result: Result) -> None:
    page.heading("What was run")
    export = result["export"]
    model = result["model"]
    walker = result["walker"]
    physics = f"MuJoCo {model['mujoco']}, {model['timestep_s'] * 1000:g} ms steps"
    rows = [
        ["export", f"{result['path']} ({export['producer']}, for {export['made_for']})"],
        ["model", f"{model['path']} ({model['mass_kg']:.1f} kg; {physics})"],
        ["hands over with", walker["name"] if walker else "get_up"],
        *(["note", note] for note in export["notes"]),
        *([f"SHA-256 of {name}", digest] for name, digest in export["sha256"].items()),
    ]
    page.table(["", ""], rows)
    rows = [[short_name(name), angle] for name, angle in export["default_pose"].items()]
    page.table(["joint", "rad"], rows, folded="The default pose")


@plots.styled
def write_comparison(path: Path, results: Sequence[Result]) -> None:
    """Write the comparison of several results, which are given best first."""
    page = Page(f"Comparison of {len(results)} exports")
    header, *rows = summary.ranking(results)
    page.table(header, rows)
    page.text("\n".join(summary.advice(results)))
    page.text(f"All got the same seeds and commands; = is a tie. {summary.NOT_PROOF}", "note")
    scored = {
        f"{n}. {Path(r['path']).name}"[:40]: r for n, r in enumerate(results, 1) if r.get("score")
    }
    if scored:
        scores = [result["score"] for result in scored.values()]
        units = " or ".join(sorted({score["error_unit"] for score in scores} - {""}))
        panels = {
            "runs completed, %": [100 * score["completed"] for score in scores],
            f"error, {units}": [result["error"] or 0.0 for result in scored.values()],
            "chatter, rad/s": [score["chatter"] for score in scores],
            "torque at limit, %": [100 * score["saturation"] for score in scores],
        }
        page.figure(plots.bars(list(scored), panels), "The exports side by side")
    if series := {name: r["tracking"]["over_time"] for name, r in scored.items() if r["tracking"]}:
        curves = {name: np.array(each["rms"]) for name, each in series.items()}
        time = np.arange(max(map(len, curves.values()))) * next(iter(series.values()))["every_s"]
        page.figure(plots.lines(time, {"tracking error, rad": curves}), "Error over time")
    for place, result in enumerate(results, 1):
        if lines := [*summary.findings(result), *filter(None, [result["load_error"]])]:
            page.heading(f"{place}. {result['path']}")
            page.text("\n".join(lines))
    page.write(path)
