"""A result in a few lines of words, for the terminal and the top of the report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from rlrun.errors import plural
from rlrun.robots.robot import short_name
from rlrun.validation.ranking import best_by_task
from rlrun.validation.result import Result

NOT_PROOF = "A pass in simulation is no proof of safety: make the first run in a gantry."


def headline(result: Result) -> str:
    """The verdict, and how many runs were completed."""
    if result["load_error"]:
        return f"FAIL  {result['path']} does not load"
    runs = result["runs"]
    done = sum(run["ending"] == "completed" for run in runs)
    what = f"{result['name']} on {result['robot']}"
    if result["role"]:
        sides = result["export"]["get_up_from"]
        what += f", as {result['role']}" + (f" from {', '.join(sides)}" if sides else "")
    return f"{result['verdict'].upper()}  {what}: {done} of {len(runs)} runs completed"


def findings(result: Result) -> Iterator[str]:
    """A line for each broken rule, waived rule and warning."""
    for prefix, key in (("", "broken"), ("waived ", "waived"), ("warning, ", "warnings")):
        for found in result.get(key, []):
            reason = f" ({found['reason']})" if found.get("reason") else ""
            yield f"{prefix}{found['rule']}: {found['text']}{reason}"


def figures(result: Result) -> Iterator[str]:
    """The lines shown after a pass: errors, contacts, margins, and facts to check by hand."""
    score = result["score"]
    export = result["export"]
    if not score:
        yield "the policy was hardly in control, so nothing was measured"
        return
    what = {"rad": "tracking error {:.3f} rad, ", "m/s": "velocity error {:.2f} m/s, ", "": ""}
    error = what[score["error_unit"]].format(score["error"])
    yield f"{error}chatter {score['chatter']:.2f} rad/s"
    yield from _torques(result["joints"])
    if touches := result["contacts"]:
        first = touches[0]
        parts = " and ".join(first["parts"])
        if first["kind"] == "ground":
            parts += " and the ground"
        more = f" (and {len(touches) - 1} other pairs)" if len(touches) > 1 else ""
        yield f"contact: {parts} at {times(first['spans_s'], 3)}{more}"
    if margins := result["margins"]:
        limits = margins["limits"]
        yield "survives: " + ", ".join(
            f"{label} {text}" for label, text in survived(limits).items()
        )
        if aborts := margins["aborts"]:
            yield abort_line(aborts)
    # The mistakes that no run can show.
    pose = export["default_pose"]
    facts = []
    if export["duration_s"]:
        rate = f" at {export['motion_fps']:g} fps" if export["motion_fps"] else ""
        facts.append(f"it lasts {export['duration_s']:.1f} s{rate}")
    facts += [f"the gait period is {period:g} s" for period in export["gait_periods_s"]]
    angles = [f"{p}s {pose[n]:.2f}" for p in ("knee", "elbow") if (n := f"left_{p}_joint") in pose]
    if angles:
        facts.append(f"the default pose has {', '.join(angles)} rad")
    yield f"check against training: {'; '.join(facts)}"


def _torques(joints: Result) -> Iterator[str]:
    """What heats motors, and what Unitree's lower limits would cut off."""
    standing = {
        name: row["standing_rms_torque"] / row["torque_limit"]
        for name, row in joints.items()
        if row["standing_rms_torque"] is not None
    }
    if standing:
        name = max(standing, key=standing.__getitem__)
        torque = f"{joints[name]['standing_rms_torque']:.1f} N·m, {standing[name]:.0%} of its limit"
        yield f"standing, the most loaded motor is {short_name(name)}: {torque}"
    over = sorted(((row["over_35_nm_s"] or 0, name) for name, row in joints.items()), reverse=True)
    if listed := [f"{short_name(name)} {seconds:.2f} s" for seconds, name in over[:3] if seconds]:
        yield f"above the 35 N·m of Unitree's URDF, in a run: {', '.join(listed)}"


def estimator_line(estimator: Result) -> str:
    """The state estimator's errors, and whether the policy passes without them."""
    truth = {None: "", True: "; on ground truth it passes", False: "; on ground truth it fails too"}
    return (
        f"state estimate: velocity off by {estimator['velocity_rms_error']:.3f} m/s RMS, position "
        f"by up to {estimator['worst_position_drift']:.2f} m in {estimator['mean_distance']:.1f} m"
        f"{truth[estimator['passes_on_ground_truth']]}"
    )


def abort_line(aborts: Result) -> str:
    """At which moments aborting the skill ends in a fall."""
    falls = aborts["falls_s"]
    tried = len(aborts["tried_s"])
    if not falls:
        return f"an abort fell at none of {tried} moments"
    return (
        f"an abort falls at {len(falls)} of {tried} moments: {times([[t, t] for t in falls], 12)}"
    )


def level(value: float | None, unit: str) -> str:
    """A disturbance's level with its unit. Seconds are shown as ms."""
    if value is None:
        return "none"
    return f"{value * 1000:g} ms" if unit == "s" else f"{value:g} {unit}".strip()


def survived(limits: Result) -> dict[str, str]:
    """The harshest level survived, by disturbance. The pushes count as one: the weakest side's."""
    pushes = [limit for name, limit in limits.items() if name.startswith("push")]
    shown = {name: limit for name, limit in limits.items() if not name.startswith("push")}
    shown["push"] = min(pushes, key=lambda limit: limit["survives"] or 0)
    words = {}
    for name, limit in shown.items():
        text = level(limit["survives"], limit["unit"])
        if not limit["fails"]:
            text += " or less" if name == "friction" else " or more"
        words[name.replace("_", " ")] = text
    return words


def times(spans: Sequence[Sequence[float]], most: int) -> str:
    """The first `most` of these spans, each a first and a last time in s."""
    words = [f"{a:.1f}" if b - a < 0.1 else f"{a:.1f}-{b:.1f}" for a, b in spans[:most]]
    if not words:
        return "never"
    later = " and later" if len(spans) > most else ""
    return f"{', '.join(words)} s{later}"


def causes(result: Result) -> Iterator[tuple[str, list[str]]]:
    """Each cause or suspicion as a sentence, with the lines of its diff."""
    found, suspects = result["causes"], result["suspects"]
    for cause in found if not result["load_error"] else [c for c in found if c["verified"]]:
        yield f"Cause: {cause['kind']}: {cause['fix']}.", cause["diff"]
    if not found:
        yield f"Cause not known: {result['repairs_tried']} repairs proved no mistake.", []
    for cause in suspects:
        yield (
            f"Suspect, not proved: {cause['kind']}: {cause['fix']}.",
            cause["diff"],
        )
    if changes := [c for c in (*found, *suspects) if c["verified"] and c["overrides"]]:
        which = "these changes" if len(changes) > 1 else "this change"
        caveat = ", which may only hide a weak policy" if suspects else ""
        check = "Check against the training config before you use it."
        yield f"With {which} it passes{caveat}. {check}", []


def advice(ranking: Sequence[Result]) -> Iterator[str]:
    """Which of these ranked results to deploy."""
    best = best_by_task(ranking)
    if not best:
        yield "None passes. Validate one alone to look for its cause."
    if len(best) > 1:
        yield "These follow different motions or commands, so only like can be compared with like."
    for result in best:
        task = f" for {result['export']['task']}" if len(best) > 1 else ""
        ties = sum(other["rank"] == result["rank"] for other in ranking) - 1
        tied = f"; the runs cannot tell it from {ties} {plural('other', ties)}" if ties else ""
        yield f"Deploy {result['path']}{task}{tied}."


def library(results: Sequence[Result]) -> list[list[str]]:
    """A header, then a row for each clip that a tracker was given."""
    rows = [["verdict", "runs", "error", "clip", "what goes wrong"]]
    for result in results:
        runs = result.get("runs", [])
        done = f"{sum(run['ending'] == 'completed' for run in runs)}/{len(runs)}" if runs else "-"
        error = (result.get("score") or {}).get("error")
        why = ", ".join(dict.fromkeys(found["rule"] for found in result.get("broken", [])))
        if (moment := result.get("goes_wrong_at_s")) is not None:
            why += f" at {moment:.1f} s"
        role = f" (as {result['role']})" if result.get("role") else ""
        why = "does not load" if result["load_error"] else why
        figure = f"{error:.3f} rad" if isinstance(error, float) else "-"
        rows.append([result["verdict"].upper(), done, figure, result["path"] + role, why])
    return rows


def ranking(results: Sequence[Result]) -> list[list[Any]]:
    """A header, then a row for each of these ranked results."""
    with_margins = any(result.get("margins") for result in results)
    margin_columns = ["delay", "push"] if with_margins else []
    rows = [["", "verdict", "runs", "error", "chatter", *margin_columns, "export", "broken rules"]]
    for result in results:
        tied = sum(other["rank"] == result["rank"] for other in results) > 1
        row = [f"{result['rank']}{'=' * tied}", result["verdict"].upper()]
        if score := result.get("score"):
            count = len(result["runs"])
            error = "-"
            if result["error"] is not None:
                error = f"{result['error']:.3f} ± {result['spread'] or 0:.3f} {score['error_unit']}"
            row += [f"{score['completed'] * count:.0f}/{count}", error, f"{score['chatter']:.2f}"]
        else:
            row += ["-", "-", "-"]
        limits = survived(result["margins"]["limits"]) if result.get("margins") else {}
        row += [limits.get(column, "-") for column in margin_columns]
        broken = dict.fromkeys(found["rule"] for found in result.get("broken", []))
        waived = [f"(waived: {found['rule']})" for found in result.get("waived", [])]
        why = "does not load" if result["load_error"] else ", ".join([*broken, *waived])
        rows.append([*row, result["path"], why])
    return rows
