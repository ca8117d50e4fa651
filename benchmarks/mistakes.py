"""How many mistakes `rlrun validate` catches, and how often it names their kind.

    python benchmarks/mistakes.py SHARED [--count N] [--seed N] [--diagnose]
    python benchmarks/mistakes.py SHARED --planted

Each random case is a good export with one or two edits of random size. Whether it is harmful is
judged against the unedited export, on other seeds than the verdict's and without its rules.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from rlrun.errors import InputError
from rlrun.exports.loading import load_spec
from rlrun.exports.resolve import build_spec
from rlrun.exports.write import write_native
from rlrun.robots.robot import ROBOTS, load_robot
from rlrun.validation.measures import jerks, joint_errors, measure, rms
from rlrun.validation.rollout import full_rollout
from rlrun.validation.trials import STRESS, Environment, Trial
from rlrun.validation.validate import validate
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import public_exports

WEAK = ("rl_sar/g1_23_locomotion", "unitree_rl_gym/g1", "mujoco_playground/joystick")
VALIDATOR = Validator(Workers(1))
G1 = load_robot("g1_29")


def factor(rng, low=1.3, high=5.0):
    return float(np.exp(rng.uniform(np.log(low), np.log(high)) * rng.choice([-1, 1])))


def other_order(names, rng):
    """Indices that read a list in the wrong one of the two usual orders."""
    robot = next((r for r in map(load_robot, ROBOTS) if set(r.joint_names) == set(names)), G1)
    orders = robot.joint_names, robot.isaac_lab_names
    sdk, isaac = ([name for name in order if name in names] for order in orders)
    forward = np.array([sdk.index(name) for name in isaac])
    return forward if rng.random() < 0.5 else np.argsort(forward)


def some_joints(spec, rng):
    """A mask: both sides of one kind of joint."""
    part = rng.choice(["hip_pitch", "knee", "ankle_pitch", "shoulder_pitch", "elbow"])
    return np.array([part in name for name in spec.joints])


def joint_order(spec, rng):
    joints = np.array(spec.joints)
    order = other_order(spec.joints, rng)
    if rng.random() < 0.3:
        order, pair = np.arange(len(joints)), rng.choice(len(joints), 2, replace=False)
        order[pair] = pair[::-1]
    edit = {"joint_names": joints[order].tolist(), "joint_mapping": None}
    if rng.random() < 0.5:  # gains that are looked up by slot follow their joint
        edit |= {key: spec.per_joint(key)[order] for key in ("rl_kp", "rl_kd")}
    return edit


def entries(spec):
    return [entry.model_dump(exclude_defaults=True) for entry in spec.settings.observations]


def term_order(spec, rng):
    terms = entries(spec)
    a, b = rng.choice(len(terms), 2, replace=False)
    if rng.random() < 0.6:
        terms[a], terms[b] = terms[b], terms[a]
    else:
        terms.insert(b, terms.pop(a))
    return {"observations": terms}


def observation_width(spec, rng):
    terms = entries(spec)
    del terms[rng.integers(len(terms))]
    return {"observations": terms}


def observation_scale(spec, rng):
    keys = [f"{term}_scale" for term in ("ang_vel", "dof_vel", "dof_pos", "commands")]
    terms = [f"{term.name}_scale" for term in spec.terms]
    key = rng.choice([key for key in keys if key in terms and getattr(spec.settings, key)])
    scale = np.array(getattr(spec.settings, key)) * factor(rng, high=20 if "vel" in key else 4)
    return {str(key): scale.round(4)}


def action_scale(spec, rng):
    if rng.random() < 0.3:
        return {"action_scale": float(rng.choice([0.25, 0.5, 1.0]))}
    return {"action_scale": (spec.per_joint("action_scale") * factor(rng, high=4)).round(4)}


def action_clip(spec, rng):
    limit = round(rng.uniform(0.5, 3), 1)
    return {"clip_actions_lower": -limit, "clip_actions_upper": limit}


def default_pose(spec, rng):
    pose = spec.per_joint("default_dof_pos")
    shifted = pose + some_joints(spec, rng) * rng.uniform(0.3, 0.9) * rng.choice([-1, 1])
    choices = [0 * pose, pose[other_order(spec.joints, rng)], -pose, shifted, shifted]
    return {"default_dof_pos": choices[rng.integers(len(choices))].round(3)}


def gains(spec, rng):
    keys = [("rl_kp",), ("rl_kd",), ("rl_kp", "rl_kd")][rng.integers(3)]
    order, by = other_order(spec.joints, rng), factor(rng)
    if rng.random() < 0.25:
        return {key: spec.per_joint(key)[order] for key in keys}
    return {key: (spec.per_joint(key) * by).round(3) for key in keys}


def history(spec, rng):
    settings = spec.settings
    if len(settings.observations_history) > 1:
        other = {"time": "term", "term": "time"}[settings.observations_history_priority]
        if rng.random() < 0.5:
            return {"observations_history_priority": other}
        return {"observations_history": settings.observations_history[::-1]}


def control_period(spec, rng):
    return {"dt": 0.005, "decimation": int(rng.choice([1, 2, 6, 8, 10, 12]))}


def encoder_bias(spec, rng):
    if spec.settings.use_encoder_bias:
        return {"encoder_bias": np.array(spec.settings.encoder_bias) * rng.choice([0, -1, 2])}
    bias = some_joints(spec, rng) * round(rng.uniform(0.3, 0.9), 2) * rng.choice([-1, 1])
    return {"encoder_bias": bias, "use_encoder_bias": True}


def motion_quaternion(spec, rng):
    if spec.motion:
        stores_xyzw = spec.motion.path.suffix == ".csv" or spec.settings.motion_lag
        return {"motion_quaternion": "wxyz" if stores_xyzw else "xyzw"}


def motion_joint_order(spec, rng):
    if spec.motion:
        columns = np.array(spec.motion.columns)
        return {"motion_joint_order": columns[other_order(spec.motion.columns, rng)].tolist()}


def motion_rate(spec, rng):
    if spec.motion:
        return {"motion_fps": int(rng.choice([25, 30, 100, 120]))}


KINDS = [
    *(joint_order, term_order, observation_width, observation_scale, action_scale, action_clip),
    *(default_pose, gains, history, control_period, encoder_bias),
    *(motion_quaternion, motion_joint_order, motion_rate),
]


def behaviour(spec, truth):
    """None after a fall. Tracking is against the true motion, stretched to the same length."""
    policy = Environment().policy_under_test(spec)
    traces = [full_rollout(policy, trial) for trial in (Trial(901), Trial(902, STRESS))]
    if not all(trace.ending.completed for trace in traces):
        return None
    trace = traces[0]
    found = {"chatter": rms(jerks(trace)), "pose": trace.q[trace.active].mean(0)}
    if truth.motion:
        rows = trace.motion_row * len(truth.motion) // len(spec.motion)
        stretched = replace(trace, motion_row=rows)
        found["joints"] = rms(joint_errors(replace(policy, spec=truth), stretched))
    errors = [np.linalg.norm(segment.error) for segment in measure(policy, trace).segments]
    return found | {"velocity": np.array(errors)}


def harm(spec, good, usual):
    if not (seen := behaviour(spec, good)):
        return "falls"
    signs = {
        "error": good.motion and seen["joints"] > 1.5 * usual["joints"],
        "pose": np.abs(seen["pose"] - usual["pose"]).max() > (0.25 if good.motion else 0.3),
        "velocity": (seen["velocity"] - usual["velocity"] > 0.2).any(),
        "chatter": seen["chatter"] > 3 * usual["chatter"],
        "rate": good.motion and not 1 / 1.5 < spec.motion.fps / good.motion.fps < 1.5,
    }
    return next((name for name, shown in signs.items() if shown), None)


def random_case(seed, goods, diagnose):
    rng = np.random.default_rng(seed)
    name = list(goods)[rng.integers(len(goods))]
    folder, good, usual = goods[name]
    edits, wanted = {}, 1 + (rng.random() < 0.3)
    while len(edits) < wanted:
        kind = KINDS[rng.integers(len(KINDS))]
        if edit := kind(good, rng):
            edits[kind.__name__] = edit
    overrides = {key: value for edit in edits.values() for key, value in edit.items()}
    try:
        effect = harm(build_spec(good.draft.overridden(overrides)), good, usual)
    except InputError:
        effect = "does not load"
    row = outcome(folder, overrides, list(edits), diagnose and bool(effect))
    return print_if_missed({"case": f"{seed[1]} {name}", "harm": effect} | row, diagnose, overrides)


def outcome(path, overrides, kinds, diagnose):
    start = sum(os.times()[:2])
    validation = validate(path, overrides, Environment(), VALIDATOR, diagnose)
    return {
        "kinds": kinds,
        "fails": not validation.passed,
        "named": [cause.kind for cause in validation.diagnosis.causes],
        "repaired": bool(validation.diagnosis.repaired),
        "cpu_s": round(sum(os.times()[:2]) - start, 1),
    }


def print_if_missed(row, diagnosed, overrides=None):
    """Print the cases that went wrong."""
    solved = row["repaired"] and row["named"][0] in row["kinds"]
    if row["harm"] and not (solved if diagnosed else row["fails"]):
        print(row, " ".join(str(overrides).split())[:300], flush=True)
    return row


def good_exports(shared, scratch):
    """As native folders, so that no second description gives an edit away. Clips stop at 25 s."""
    sources = {
        f"{r}/{s}": (load_robot(r).starter(s), {}) for r in ROBOTS for s in ("walk", "dance")
    }
    for name in public_exports.NAMES:
        if name not in WEAK:
            sources[name] = public_exports.locate(shared, name, scratch)
    goods = {}
    for name, (path, overrides) in sources.items():
        spec = load_spec(path, overrides)
        if spec.motion and spec.duration > 40:
            spec = load_spec(path, {"motion_end": 25.0})
        write_native(spec, folder := scratch / "good" / name)
        if spec.motion and spec.motion.path.suffix == ".csv":  # its name may state its rate
            config = (folder / "config.yaml").read_text()
            (folder / "config.yaml").write_text(config.replace("motion.csv", spec.motion.path.name))
            (folder / "motion.csv").rename(folder / spec.motion.path.name)
        spec = load_spec(folder)
        goods[name] = folder, spec, behaviour(spec, spec)
    return goods


def summarize(rows, diagnosed):
    def share(part, whole):
        return f"{sum(map(part, whole))} of {len(whole)}"

    harmful = [row for row in rows if row["harm"]]
    print("harm:", dict(Counter(row["harm"] for row in rows)))
    print("harmful, and fail:", share(lambda row: row["fails"], harmful))
    print("harmless, and fail:", share(lambda r: r["fails"], [r for r in rows if not r["harm"]]))
    for count in (1, 2) if diagnosed else ():
        caught = [row for row in harmful if row["fails"] and len(row["kinds"]) == count]
        right = share(lambda row: bool(set(row["named"][:1]) & set(row["kinds"])), caught)
        wrong = share(lambda r: r["repaired"] and not set(r["named"]) & set(r["kinds"]), caught)
        repaired = share(lambda row: row["repaired"], caught)
        print(f"{count} at a time: right kind first {right}, repaired {repaired}, wrongly {wrong}")
    times = [row["cpu_s"] for row in harmful]
    print("CPU s, median, 90th percentile and most:", np.percentile(times, [50, 90, 100]).round(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path, help="the folder of reference data")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--diagnose", action="store_true")
    parser.add_argument("--planted", action="store_true", help="the reference data's own mistakes")
    parser.add_argument("--json", type=Path, help="write every case's outcome")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.planted:
            plant = args.shared / "validation/plant.py"
            subprocess.run([sys.executable, plant, args.shared / "exports", scratch], check=True)
            cases = list(json.loads((scratch / "manifest.json").read_text()).values())

            def run(case):
                row = outcome(scratch / case["entry"], {}, [case["kind"]], True)
                return print_if_missed({"case": case["entry"], "harm": "planted"} | row, True)
        else:
            goods = good_exports(args.shared, scratch)
            cases = [(args.seed, number) for number in range(args.count)]

            def run(case):
                return random_case(case, goods, args.diagnose)

        rows = Workers().map("", run, cases)
    summarize(rows, args.diagnose or args.planted)
    if args.json:
        args.json.write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
