"""Plants mistakes and harmless edits in sound exports, and measures their harm in simulation.

python benchmarks/plant.py SHARED OUT writes a native export for each case, and OUT/cases.json.
"""

import argparse
import copy
import json
import logging
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import yaml

import rlrun
from rlrun.exports.loading import load_spec
from rlrun.exports.write import write_native
from rlrun.motions.convert import for_robot, resample, write_csv, write_npz
from rlrun.motions.readers import read_clip
from rlrun.robots.robot import all_joints, load_robot, mirror, named, pick, standard_robot

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import public_exports

WEAK = {"rl_sar/g1_23_locomotion", "unitree_rl_gym/g1", "mujoco_playground/joystick"}
HARMS = ("error", "pose", "velocity", "chatter", "rate")
GROUPS = ("hip", "knee", "ankle", "waist", "shoulder", "elbow", "_joint")  # the last is all
DT = 0.02  # between samples, s
sound, parsed = cache(load_spec), cache(yaml.safe_load)


class Case:
    """A sound export's config and motion, to be edited."""

    def __init__(self, source, rng, dances):
        self.source, self.rng, self.dances, self.spec = source, rng, dances, sound(source)
        ((self.top, self.original),) = parsed((source / "config.yaml").read_text()).items()
        self.config = copy.deepcopy(self.original)
        self.joints, self.motion = list(self.spec.joints), self.spec.motion
        self.clip = None  # a new motion, with named joints
        self.speed, self.cut = 1.0, 0.0  # against the true motion; s dropped from the file's head

    def set(self, **values):
        values = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in values.items()}
        self.config |= values
        return ", ".join(f"{k}={v}" if len(str(v)) < 40 else k for k, v in values.items())

    def get(self, key):
        return np.resize(np.array(self.config.get(key) or 0, float), len(self.joints))

    def size(self, low, high):
        return round(float(np.exp(self.rng.uniform(np.log(low), np.log(high)))), 3)

    def factor(self, low, high):
        return round(self.size(low, high) ** self.rng.choice([-1, 1]), 3)

    def noise(self, size):
        return np.array([round(self.rng.uniform(-size, size), 4) for _ in self.joints])

    def part(self, how):
        """A piece of the name of one joint, a pair or a group."""
        joint = self.rng.choice(self.joints)
        pair = joint.removeprefix("left_").removeprefix("right_")
        return {"one": joint, "pair": pair, "group": self.rng.choice(GROUPS), "all": "_joint"}[how]

    def change(self, keys, how, times=1, plus=0):
        part = self.part(how)
        for key in keys.split():
            old = self.get(key)
            self.set(**{key: np.where(named(self.joints, part), old * times + plus, old)})
        return f"{keys} of *{part}*: times {times}, plus {plus}"

    def other_order(self, names):
        """SDK order for Isaac Lab's, and Isaac Lab's for any other."""
        isaac = [name for name in self.spec.robot.isaac_lab_names if name in names]
        return sorted(names, key=all_joints().index) if list(names) == isaac else isaac

    def misordered(self, *keys):
        order = [self.joints.index(name) for name in self.other_order(self.joints)]
        return self.set(**{key: self.get(key)[order] for key in keys}) + " in the other order"

    def swapped(self, names, how):
        names, twins = list(names), mirror(list(names))[0]
        a, b = self.rng.sample(range(len(names)), 2)
        motors = sorted(names, key=all_joints().index)
        b = {"any": b, "twins": twins[a], "next": names.index(motors[motors.index(names[a]) - 1])}
        names[a], names[b[how]] = names[b[how]], names[a]
        return names, f"{names[a]} and {names[b[how]]} swapped"

    def true_clip(self):
        columns = self.motion.columns
        return for_robot(read_clip(self.motion.file), columns, standard_robot(columns))

    def write(self, folder):
        """A motion inside a network is replaced by an NPZ beside it."""
        shutil.copytree(self.source, folder, copy_function=os.link)
        if self.clip:
            name = self.config["motion_file"].replace("policy.onnx", "motion.npz")
            robot = standard_robot(self.motion.columns)  # the file may have more joints
            clip = for_robot(self.clip, self.clip.joint_names, robot)
            self.set(motion_file=name)
            order = np.array([robot.joint_names.index(n) for n in self.motion.columns])
            (folder / name).unlink(missing_ok=True)
            with (folder / name).open("wb") as file:
                if name.endswith(".npz"):
                    write_npz(file, clip, self.motion.fps, robot, order)
                else:
                    write_csv(file, replace(clip, joint_pos=clip.joint_pos[:, order]))
        (folder / "config.yaml").unlink()
        text = yaml.safe_dump({self.top: self.config}, sort_keys=False, default_flow_style=None)
        (folder / "config.yaml").write_text(text)


# Each edit changes a Case and returns what it did, or nothing if it does not apply.


def swap(c, key, how):
    names, what = c.swapped(c.joints if key == "joint_names" else c.motion.columns, how)
    return f"{c.set(**{key: names})}: {what}"


def swap_terms(c, reach):
    terms = c.config["observations"]
    a = c.rng.randrange(len(terms) - 1)
    b = c.rng.randint(a + 1, min(a + reach, len(terms) - 1))
    terms[a], terms[b] = terms[b], terms[a]
    return f"terms {c.spec.terms[a].name} and {c.spec.terms[b].name} swapped"


def resize(c, add):
    terms = c.config["observations"]
    place = c.rng.randrange(len(terms))
    if add:
        terms.insert(place, "gravity_vec")
    return f"gravity_vec added at {place}" if add else f"{terms.pop(place)} left out"


def edit_term(c, place, **fields):
    entry = c.config["observations"][place]
    c.config["observations"][place] = (
        {"term": entry} if isinstance(entry, str) else entry
    ) | fields


def scale_term(c, times, one=False, among=None):
    term = c.rng.choice([t for t in c.spec.terms if not among or t.name in among])
    value = c.rng.randrange(term.width) if one else slice(None)
    scale = np.resize(term.scale, term.width).astype(float)
    scale[value] *= times
    for place, other in enumerate(c.spec.terms):
        if other.name == term.name and np.array_equal(other.select, term.select):
            edit_term(c, place, scale=scale.tolist())
    return f"{term.name}{f'[{value}]' if one else ''} times {times}"


def gait(c):
    times = c.factor(1.1, 2)
    clocks = [(n, t) for n, t in enumerate(c.spec.terms) if "period" in t.params]
    for place, term in clocks:
        edit_term(
            c, place, params=term.params | {"period": round(term.params["period"] * times, 3)}
        )
    return clocks and f"gait period times {times}"


def history(c, how):
    ages, by_time = c.spec.settings.observations_history, c.spec.history_by_time
    if how == "priority":
        return c.set(observations_history_priority="term" if by_time else "time")
    new = {"reversed": ages[::-1], "frozen": [0] * len(ages), "strided": [2 * a for a in ages]}
    return ages and c.set(observations_history=new[how])


def limit(c, size):
    return c.set(clip_actions_lower=-size, clip_actions_upper=size)


def bias(c, values, what):
    c.set(use_encoder_bias=True, encoder_bias=c.get("encoder_bias") + values)
    return f"encoder_bias: {what}"


def bias_at(c, how):
    part, size = c.part(how), c.size(0.08, 0.6) * c.rng.choice([-1, 1])
    return bias(c, named(c.joints, part) * size, f"{size} rad at *{part}*")


def play_at(c, speed):
    c.speed = speed
    if c.motion:
        return c.set(motion_fps=round(c.motion.fps * speed, 2))
    length = c.config.get("motion_length")
    return length and c.set(motion_length=round(length / speed, 3))


def other_rate(c):
    fps = c.rng.choice([rate for rate in (30, 50, 60, 100, 120) if rate != c.motion.fps])
    c.speed = c.motion.fps / fps
    c.clip = resample(c.true_clip(), c.speed)
    return f"a file at {fps} fps, played at {c.motion.fps}"


def other_dance(c):
    path = c.rng.choice(c.dances)
    c.clip = resample(for_robot(read_clip(path), all_joints(), c.spec.robot), 60 / c.motion.fps)
    return f"{path.name} in place of the motion"


def rows(c, kept, what):
    clip = c.true_clip()
    fields = ("root_pos", "root_quat", "joint_pos")
    c.clip = replace(clip, **{name: getattr(clip, name)[kept] for name in fields})
    return f"the motion {what}"


def mirrored(c):
    clip = c.true_clip()
    names = clip.joint_names
    angles = clip.joint_pos[:, mirror(names)[0]] * np.where(named(names, "roll", "yaw"), -1, 1)
    position, quat = clip.root_pos * [1, -1, 1], clip.root_quat * [1, -1, 1, -1]
    c.clip = replace(clip, root_pos=position, root_quat=quat, joint_pos=angles)
    return "the motion mirrored"


def quaternion(c, how):
    if how == "setting":
        xyzw = c.motion.path.suffix == ".csv" or "holosoma" in c.source.name
        return c.set(motion_quaternion="wxyz" if xyzw else "xyzw")
    clip = c.true_clip()
    shift = 1 if c.motion.path.suffix == ".csv" else -1
    quat = (
        clip.root_quat * [1, -1, -1, -1] if how == "inverted" else np.roll(clip.root_quat, shift, 1)
    )
    c.clip = replace(clip, root_quat=quat)
    return f"the file's quaternions {how}"


def excerpt(c, head, in_file):
    first, length = c.spec.settings.motion_start, c.spec.duration
    start = round(first + head * c.rng.uniform(0.05, 0.35) * length, 1)
    end = round(first + c.rng.uniform(0.6, 0.95) * length, 1)
    if not in_file:
        return c.set(motion_start=start, motion_end=end)
    c.cut = start
    c.set(motion_start=0.0, motion_end=None)
    kept = slice(round(start * c.motion.fps), round(end * c.motion.fps))
    return rows(c, kept, f"cut to {start}-{end} s")


def rounded(c, digits):
    keys = ("default_dof_pos", "action_scale", "rl_kp", "rl_kd")
    c.set(**{key: c.get(key).round(digits) for key in keys})
    return f"numbers rounded to {digits} decimals"


def relisted(c):
    names = c.other_order(c.joints)
    return c.set(joint_names=names, joint_mapping=[names.index(name) for name in c.joints])


def narrower(c):
    ranges = c.spec.command_ranges
    return ranges and c.set(command_ranges=(np.array(ranges) * c.size(0.5, 0.9)).round(2))


def standing_gains(c):
    robot, times = c.spec.robot, c.factor(1.1, 1.4)
    kp, kd = pick(np.array([robot.fixed_kp, robot.fixed_kd]), robot.joint_names, c.joints) * times
    return c.spec.takes_velocity and f"{c.set(fixed_kp=kp, fixed_kd=kd)} times {times}"


def each(edit, *choices):
    return [lambda c, choice=choice: edit(c, choice) for choice in choices]


def tracking(*edits):
    return [lambda c, edit=edit: c.motion and edit(c) for edit in edits]


SWAPS, SENSORS = ("next", "twins", "any"), ("ang_vel", "dof_vel", "dof_pos", "commands")
MISTAKES = {
    "joint_order": [
        *each(lambda c, how: swap(c, "joint_names", how), *SWAPS),
        lambda c: c.set(joint_names=c.other_order(c.joints)) + " in the other order",
    ],
    "term_order": each(swap_terms, 1, 20),
    "observation_scale": [
        lambda c: scale_term(c, c.rng.choice([0.05, 0.25, 0.5, 2, 4, 20]), among=SENSORS),
        lambda c: scale_term(c, -1),
        lambda c: scale_term(c, -1, one=True),
    ],
    "observation_width": each(resize, True, False),
    "action_scale": [
        *each(lambda c, how: c.change("action_scale", how, -1), "one", "pair"),
        *each(lambda c, how: c.change("action_scale", how, c.factor(1.25, 4)), "all", "group"),
        lambda c: c.misordered("action_scale"),
    ],
    "action_clip": [lambda c: limit(c, c.rng.choice([0.5, 1.0, 1.0, 2.0, 3.0]))],
    "default_pose": [
        *each(lambda c, how: c.change("default_dof_pos", how, -1), "one", "pair"),
        lambda c: c.change("default_dof_pos", "group", 0),
        lambda c: c.change("default_dof_pos", "pair", plus=c.size(0.1, 0.6)),
        lambda c: c.misordered("default_dof_pos"),
    ],
    "gains": [
        *each(lambda c, k: c.change(k, "all", c.factor(1.4, 5)), "rl_kp", "rl_kd", "rl_kp rl_kd"),
        lambda c: c.change("rl_kp", "pair", c.factor(2, 10)),
        lambda c: c.misordered("rl_kp", "rl_kd"),
    ],
    "history": each(history, "priority", "reversed", "frozen", "strided"),
    "control_period": [gait, lambda c: c.set(decimation=c.rng.choice([1, 2, 3, 5, 6, 8]))],
    "encoder_bias": [
        *each(bias_at, "one", "pair"),
        lambda c: bias(c, c.noise(size := c.size(0.08, 0.3)), f"up to {size} rad"),
    ],
    "motion_quaternion": tracking(*each(quaternion, "setting", "reordered", "inverted")),
    "motion_joint_order": tracking(
        *each(lambda c, how: swap(c, "motion_joint_order", how), *SWAPS),
        lambda c: c.set(motion_joint_order=c.other_order(c.motion.columns)) + " is the other one",
    ),
    "motion_rate": [
        *tracking(other_rate, lambda c: play_at(c, c.rng.choice([0.5, 0.6, 1.2, 5 / 3, 2]))),
        lambda c: not c.motion and play_at(c, c.factor(1.2, 2.5)),
    ],
    "motion_file": tracking(
        other_dance, mirrored, lambda c: rows(c, slice(None, None, -1), "reversed")
    ),
    "anchor_body": tracking(
        lambda c: c.set(anchor_body="pelvis"), lambda c: c.set(waist_joint_indices=[12])
    ),
}
EDITS = {
    "joint_order": [relisted],
    "gains": [
        *each(lambda c, k: c.change(k, "all", 1 + c.noise(0.15)[0]), "rl_kp", "rl_kp rl_kd"),
        lambda c: c.change("rl_kd", "group", c.factor(1.03, 1.15)),
        standing_gains,
    ],
    "default_pose": each(rounded, 2, 3),
    "encoder_bias": [lambda c: bias(c, c.noise(size := c.size(0.005, 0.03)), f"up to {size} rad")],
    "action_clip": [lambda c: limit(c, c.rng.choice([20.0, 50.0, 100.0]))],
    "action_scale": [lambda c: c.change("action_scale", "all", c.size(0.95, 0.99))],
    "observation_scale": [narrower, lambda c: c.set(clip_obs=c.rng.choice([50.0, 100.0]))],
    "motion_rate": [lambda c: play_at(c, c.size(0.9, 0.98))],
    "motion_file": tracking(
        *each(lambda c, head: excerpt(c, head, in_file=False), True, False),
        *each(lambda c, head: excerpt(c, head, in_file=True), True, False),
        lambda c: rows(c, slice(None), "saved again"),
    ),
}


def simulate(folder, robot, commands, seed):
    """Rows of joint angles, joint speeds and the base's velocity, or "load" or "fall"."""
    policies = {"locomotion": folder, "skills": {}} if commands else {"skills": {"skill": folder}}
    try:
        run = rlrun.Session(robot, rlrun.Sim(headless=True, fast=True, seed=seed), **policies)
    except rlrun.InputError:
        return "load"
    trace = []

    def sample():
        run.wait(DT)
        simulator = run._driver._simulation.simulator
        state = simulator.read()
        trace.append(np.r_[state.q, state.dq, simulator.lin_vel[:2], state.gyro[2]])

    with run:
        try:
            run.request("get_up")
            run.request("locomotion")
            run.wait(2)
            for command in commands:
                run.command(velocity=command)
                for _ in range(200):
                    sample()
            if not commands:
                run.request("skill")
                while run.state == "skill" and not run.fault:
                    sample()
                run.wait(3)
        except rlrun.Refused:
            return "fall"
    return "fall" if run.fault else np.array(trace)


@cache
def baselines(source, commands):
    """The sound export's runs, on the first two seeds on which it stays up."""
    runs = {}
    for seed in range(1, 10):
        if not isinstance(trace := simulate(source, sound(source).robot.name, commands, seed), str):
            runs[seed] = trace
        if len(runs) == 2:
            return runs
    raise SystemExit(f"{source.name} is not sound")


def harms(c, trace, base, commands):
    """A skill is compared with the sound run at the same places in the true motion."""
    names, found = c.spec.robot.joint_names, {"rate": not 1 / 1.5 < c.speed < 1.5}
    n = len(names)
    if commands:
        true = pick(c.spec.default_pos, c.joints, names)
        means = [t[:, -3:].reshape(-1, 200, 3)[:, 50:].mean(1) for t in (trace, base)]
        new, old = (np.linalg.norm((m - commands) * [1, 1, 0.5], axis=1) for m in means)
        found["velocity"] = (new - old).max() > 0.2
    else:
        times = c.cut + (c.config.get("motion_start", 0) + np.arange(len(trace)) * DT) * c.speed
        at = np.round((times - c.spec.settings.motion_start) / DT).astype(int)
        inside = (at >= 0) & (at < min(len(base), c.spec.steps))
        if inside.sum() < 3:
            return {"error"}
        at = at[inside]
        trace, base, span = trace[inside], base[at], base[at[0] : at[-1] + 1]
        true = c.motion.angles(names, at) if c.motion else base[:, :n]
    new, old = (np.abs(t[:, :n] - true) for t in (trace, base))
    found["error"] = c.motion and np.linalg.norm(new) > 1.5 * np.linalg.norm(old)
    found["pose"] = (new - old).mean(0).max() > (0.3 if commands else 0.25)
    new, old = (np.diff(t[:, n:-3], 2, axis=0).std() for t in (trace, base if commands else span))
    found["chatter"] = new > 3 * old
    return {harm for harm, shown in found.items() if shown}


def measure(c, folder):
    """The harm, or None, or "same" if the robot moves just as before."""
    commands = ()
    if c.spec.takes_velocity:
        ranges = c.config.get("command_ranges") or [[-0.5, 1], [-0.4, 0.4], [-0.8, 0.8]]
        ends = [np.eye(3)[i] * 0.8 * np.clip(v, -1, 1) for i in range(3) for v in ranges[i][::-1]]
        commands = tuple(tuple(command.tolist()) for command in [*ends, np.zeros(3)])
    shown = set(HARMS)
    for seed, base in baselines(c.source, commands).items():
        trace = simulate(folder, c.spec.robot.name, commands, seed)
        if isinstance(trace, str):
            return trace
        if np.array_equal(trace, base):
            return "same"
        shown &= harms(c, trace, base, commands)
    return next((harm for harm in HARMS if harm in shown), None)


def write_sound(shared, scratch):
    """Each sound export's native folder, by name."""
    bundled = [(robot, skill) for robot in ("g1_29", "g1_23") for skill in ("walk", "dance")]
    found = {f"{r}/{skill}": (load_robot(r).starter(skill), {}) for r, skill in bundled}
    found |= {n: public_exports.locate(shared, n, scratch) for n in public_exports.NAMES}
    folders = {name: scratch / name.replace("/", "-") for name in found if name not in WEAK}
    for name, folder in folders.items():
        path, overrides = found[name]
        spec = load_spec(path, overrides)
        if spec.motion and spec.duration > 40:
            spec = load_spec(path, overrides | {"motion_end": spec.settings.motion_start + 25})
        write_native(spec, folder)
    return folders


def plant(edits, mistake, sources, used, folder, rng, dances):
    """One case, from the first of `edits` that changes something in a least used export."""
    for kind, edit in edits:
        for export in sorted(sources, key=lambda name: (used[name], rng.random())):
            c = Case(sources[export], rng, dances)
            if not (what := edit(c)) or not (c.clip or c.config != c.original):
                continue
            c.write(folder)
            if (harm := measure(c, folder)) == "same" and mistake:
                shutil.rmtree(folder)
                continue
            used.update([export, kind, edit])
            case = {"folder": folder.name, "export": export, "kind": kind, "what": what}
            return case | {"mistake": mistake, "harm": None if harm == "same" else harm}
    raise SystemExit("no edit changes anything")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("out", type=Path)
    for name, default in (("--seed", 1), ("--mistakes", 130), ("--edits", 60)):
        parser.add_argument(name, type=int, default=default)
    args = parser.parse_args()
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    rng, dances = random.Random(args.seed), sorted((args.shared / "motions/g1").glob("*.csv"))
    plan = [True] * args.mistakes + [False] * args.edits
    rng.shuffle(plan)
    cases, counts = [], {True: Counter(), False: Counter()}
    args.out.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=args.out) as scratch:
        sources = write_sound(args.shared, Path(scratch))
        for number, mistake in enumerate(plan):
            used, table = counts[mistake], MISTAKES if mistake else EDITS
            edits = [(kind, edit) for kind in table for edit in table[kind]]
            # Mistakes are spread over the kinds first, and harmless edits over the ways to edit.
            edits.sort(key=lambda e: (mistake * used[e[0]], used[e[1]], rng.random()))
            folder = args.out / f"{number:03}"
            cases.append(plant(edits, mistake, sources, used, folder, rng, dances))
            print(f"{number + 1} of {len(plan)}", end="\r", flush=True)
    (args.out / "cases.json").write_text(json.dumps(cases, indent=1) + "\n")
    for (mistake, harm), count in Counter((c["mistake"], c["harm"]) for c in cases).most_common():
        print(f"mistake={mistake} harm={harm}: {count}")


if __name__ == "__main__":
    main()
