"""From `rlrun train`'s options to a job, its task and its settings."""

from __future__ import annotations

import argparse
import hashlib
import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rlrun.cli.motion.inputs import load_clip
from rlrun.cli.options import tell_notes
from rlrun.errors import bad_input, nearest
from rlrun.exports import trackers
from rlrun.exports.loading import load_spec
from rlrun.motions.clip import Clip
from rlrun.robots import g1
from rlrun.robots.robot import load_robot
from rlrun.training import jobs
from rlrun.training.checks import Margins
from rlrun.training.common_terms import COMMON
from rlrun.training.mlp import read_mlp
from rlrun.training.settings import LearnerSettings
from rlrun.training.task import KINDS, Task

MOST = Margins(delay=0.075, push=3.0, payload=15.0)  # as far as `validate --margins` measures
_UNITS = {"delay": "seconds", "push": "m/s", "payload": "kg"}
BEYOND = 1.2  # training goes this much further than the margins
PRECISE = 4.0  # times the usual weights on angles, for a skill that must not get much looser
_ANGLES = ("rewards.leg_angles", "rewards.upper_angles")
LEARNER = "learner"
# A network that already does its task is changed with more care.
CONTINUING = {"noise": 0.12, "kl": 0.02, "learning_rate": 5e-5, "critic_first": 30}


def is_of_training(key: str) -> bool:
    """Whether a key of --set is for the task or the learner, and not for an export."""
    return key.partition(".")[0] in (*KINDS, LEARNER)


def choose_job(args: argparse.Namespace, overrides: Mapping[str, Any]) -> jobs.Job:
    """`overrides` are settings of the export that --from names."""
    folder = Path(os.path.realpath(args.out))
    if args.export:
        spec = load_spec(args.export, overrides)
        tell_notes(spec.name, spec.draft.notes)
        if args.robot not in (None, spec.robot.name):
            expected = f"{spec.robot.name}, which the export is for"
            raise bad_input("rlrun", "--robot", found=args.robot, expected=expected, fix="drop it")
        job = jobs.continued(folder, spec)
        read_mlp(spec.network)  # so that a refusal names the user's own file
        return _known_by(job, spec.network.file.data, job.files[jobs.CONFIG])
    for key in overrides:
        expected = f"one that starts with {', '.join(KINDS)} or {LEARNER}"
        raise bad_input("--set", key, found="an unknown key", expected=expected, fix="correct it")
    if args.walk:
        name = args.robot or g1.FULL
        return _known_by(jobs.walker(folder, load_robot(name)), name.encode())
    robot = load_robot(args.robot) if args.robot else None
    clips: dict[str, Clip] = {}
    sources = []
    for path in (each for given in args.clips for each in trackers.clips_in(given) or [given]):
        if (name := trackers.clip_name(path)) in clips:
            found, expected = f"a second clip called {name}", "a name for each"
            raise bad_input(path, "name", found=found, expected=expected, fix="rename it")
        source, clip, fps = load_clip(argparse.Namespace(**vars(args), path=path))
        robot = robot or source
        sources += [clip.qpos.round(6).tobytes(), f"{robot.name} {fps}".encode()]
        clips[name] = jobs.prepared(path, clip, source, robot, fps)
    assert robot
    return _known_by(jobs.skill(folder, robot, clips), *sources)


def _known_by(job: jobs.Job, *given: bytes) -> jobs.Job:
    return replace(job, fingerprint=hashlib.sha256(b"".join(given)).hexdigest())


def choose_margins(args: argparse.Namespace) -> Margins:
    """The usual ones, with those that the options give in their place."""
    given = {name: value for name in ("delay", "push", "payload") if (value := getattr(args, name))}
    for name, value in given.items():
        if value > getattr(MOST, name):
            expected = f"at most {getattr(MOST, name):g}"
            fix = f"give it in {_UNITS[name]}"
            raise bad_input("rlrun", f"--{name}", found=f"{value:g}", expected=expected, fix=fix)
    return replace(Margins(), **given)


def choose_task(task: Task, job: jobs.Job, margins: Margins, overrides: Mapping[str, Any]) -> Task:
    """With delays and pushes that cover the margins, and then with the numbers of --set."""
    wanted = {"randomisation.delay": margins.delay, "disturbances.push": margins.push}
    wanted["randomisation.payload"] = margins.payload
    numbers = {key: max(COMMON.terms[key].number, BEYOND * size) for key, size in wanted.items()}
    if job.continues:
        numbers |= {key: PRECISE * task.terms[key].number for key in _ANGLES if key in task.terms}
    for key, value in overrides.items():
        if key.partition(".")[0] not in KINDS:
            continue
        if key not in task.terms:
            fix = f"did you mean {nearest(key, task.terms)}?"
            raise bad_input("--set", key, found="an unknown term", expected="a term", fix=fix)
        signed = key.startswith("rewards.")
        if (
            type(value) not in (int, float)
            or not math.isfinite(value)
            or (value < 0 and not signed)
        ):
            expected = "a number" if signed else "a number from 0"
            raise bad_input("--set", key, found=repr(value), expected=expected, fix="correct it")
        numbers[key] = value
    return task.with_numbers(numbers)


def choose_settings(args: argparse.Namespace, overrides: Mapping[str, Any]) -> LearnerSettings:
    """The learner's."""
    prefix = f"{LEARNER}."
    given = {k.removeprefix(prefix): v for k, v in overrides.items() if k.startswith(LEARNER)}
    try:
        return LearnerSettings.model_validate(({} if args.clips else CONTINUING) | given)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        fix = f"did you mean {prefix}{nearest(name, LearnerSettings.model_fields)}?"
        expected = "a setting of the learner"
        if name in LearnerSettings.model_fields:
            expected, fix = first["msg"].removeprefix("Input should be "), "correct it"
        found = repr(first["input"])
        raise bad_input("--set", prefix + name, found=found, expected=expected, fix=fix) from None
