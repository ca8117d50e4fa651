"""A result in a few lines of words, for the terminal and the top of the report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from rlrun.validation.result import Result

NOT_PROOF = "A pass in simulation is no proof of safety: make the first run in a gantry."


def headline(result: Result) -> str:
    """The verdict, and how many runs were completed."""
    if result["load_error"]:
        return f"FAIL  {result['path']} does not load"
    runs = result["runs"]
    done = sum(run["ending"] == "completed" for run in runs)
    what = f"{result['name']} on {result['robot']}"
    return f"{result['verdict'].upper()}  {what}: {done} of {len(runs)} runs completed"


def findings(result: Result) -> Iterator[str]:
    """A line for each broken rule, waived rule and warning."""
    for prefix, key in (("", "broken"), ("waived ", "waived"), ("warning, ", "warnings")):
        for found in result.get(key, []):
            yield f"{prefix}{found['rule']}: {found['text']}"


def figures(result: Result) -> Iterator[str]:
    """The lines shown after a pass: errors, contacts, margins, and facts to check by hand."""
    score = result["score"]
    export = result["export"]
    what = {"rad": "tracking error {:.3f} rad, ", "m/s": "velocity error {:.2f} m/s, ", "": ""}
    error = what[score["error_unit"]].format(score["error"])
    yield f"{error}chatter {score['chatter']:.2f} rad/s"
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
    # The two mistakes that no run can show.
    pose = export["default_pose"]
    facts = []
    if export["duration_s"]:
        rate = f" at {export['motion_fps']:g} fps" if export["motion_fps"] else ""
        facts.append(f"it lasts {export['duration_s']:.1f} s{rate}")
    angles = [f"{p}s {pose[n]:.2f}" for p in ("knee", "elbow") if (n := f"left_{p}_joint") in pose]
    if angles:
        facts.append(f"the default pose has {', '.join(angles)} rad")
    yield f"check against training: {'; '.join(facts)}"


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
    proved = [cause for cause in result["causes"] if cause["verified"]]
    for cause in proved:
        yield f"Cause: {cause['kind']}: {cause['fix']}.", cause["diff"]
    if any(cause["overrides"] for cause in proved):
        which = "these changes" if len(proved) > 1 else "this change"
        yield f"With {which} it passes. Check against the training config before you use it.", []
    if not proved and not result["load_error"]:
        yield f"Cause not known: {result['repairs_tried']} repairs proved no mistake.", []
        for cause in result["causes"]:
            yield f"Suspect, not proved: {cause['kind']}: {cause['fix']}.", cause["diff"]


def ranking(results: Sequence[Result]) -> list[list[Any]]:
    """A header, then a row for each of these ranked results."""
    with_margins = any(result.get("margins") for result in results)
    margin_columns = ["delay", "push"] if with_margins else []
    rows = [["", "verdict", "runs", "error", "chatter", *margin_columns, "export", "broken rules"]]
    for place, result in enumerate(results, 1):
        row = [str(place), result["verdict"].upper()]
        if score := result.get("score"):
            count = len(result["runs"])
            error = "-" if score["error"] is None else f"{score['error']:.3f} {score['error_unit']}"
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
