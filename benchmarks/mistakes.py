"""How many planted mistakes `rlrun validate` catches and names, and how many sound edits fail.

    python benchmarks/plant.py SHARED CASES --seed N && python benchmarks/mistakes.py CASES

It prints each case that went wrong, and then the rates.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from rlrun.validation.trials import Environment
from rlrun.validation.validate import validate
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers


def outcome(folder, case):
    start = time.process_time()
    harmful = case["mistake"] and bool(case["harm"])
    found = validate(folder / case["folder"], {}, Environment(), Validator(Workers(1)), harmful)
    verdict, diagnosis = found.verdict, found.diagnosis
    row = case | {
        "harmful": harmful,
        "fails": not found.passed,
        "broken": [each.rule for each in verdict.broken] if verdict else ["load"],
        "warnings": [each.rule for each in verdict.warnings] if verdict else [],
        "causes": [cause.kind for cause in diagnosis.causes],
        "suspects": [cause.kind for cause in diagnosis.suspects],
        "repaired": bool(diagnosis.repaired),
        "cpu_s": round(time.process_time() - start, 1),
    }
    if (harmful and not is_named(row)) or (row["fails"] and not case["mistake"]):
        print(row, flush=True)
    return row


def is_named(row):
    return row["causes"][:1] == [row["kind"]]


def is_suspected(row):
    return not row["causes"] and row["suspects"][:1] == [row["kind"]]


def summarize(rows):
    harmful = [row for row in rows if row["harmful"]]
    edits = [row for row in rows if not row["mistake"]]
    idle = [row for row in rows if row["mistake"] and not row["harm"]]
    for label, among, test in (
        ("harmful mistakes that fail", harmful, lambda row: row["fails"]),
        ("  with the right first cause", harmful, is_named),
        ("  or else the right first suspect", harmful, is_suspected),
        ("  with a wrong cause", harmful, lambda row: row["causes"] and not is_named(row)),
        ("  with a repair that passes", harmful, lambda row: row["repaired"]),
        ("harmless edits that fail", edits, lambda row: row["fails"]),
        ("mistakes that did no harm, and fail", idle, lambda row: row["fails"]),
        ("  or only warn", idle, lambda row: row["warnings"] and not row["fails"]),
    ):
        print(f"{label}: {sum(bool(test(row)) for row in among)} of {len(among)}")
    times = np.percentile([row["cpu_s"] for row in harmful], [50, 90, 100]).round(1)
    print("CPU s for a harmful one, median, 90th percentile and most:", times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", type=Path, help="the folder that plant.py wrote")
    parser.add_argument("--json", type=Path, help="write every case's outcome")
    args = parser.parse_args()
    cases = json.loads((args.cases / "cases.json").read_text())
    rows = Workers().map("", lambda case: outcome(args.cases, case), cases)
    summarize(rows)
    if args.json:
        args.json.write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
