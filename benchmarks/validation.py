"""How long `rlrun validate` takes, start-up included, beside the physics that it cannot avoid.

    python benchmarks/validation.py

The ratio is CPU time over that of stepping MuJoCo alone through the verdict's runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mujoco

from rlrun.exports.loading import load_spec
from rlrun.robots.robot import load_robot
from rlrun.validation.rollout import full_rollout
from rlrun.validation.trace import SAMPLE_S
from rlrun.validation.trials import Environment, Trial
from rlrun.validation.verdict import RUNS

WALK, DANCE = (load_robot("g1_29").starter(skill) for skill in ("walk", "dance"))


def bare_physics(path):
    """CPU s of the steps in the verdict's runs, and the seconds that they simulate."""
    policy = Environment().policy_under_test(load_spec(path))
    spent, step = 0.0, mujoco.mj_step

    def timed(*args):
        nonlocal spent
        start = time.process_time()
        step(*args)
        spent += time.process_time() - start

    mujoco.mj_step = timed
    try:
        simulated = len(full_rollout(policy, Trial(1)).q) * SAMPLE_S
    finally:
        mujoco.mj_step = step
    return RUNS * spent, RUNS * simulated


def command(status, *words):
    before, start = os.times(), time.monotonic()
    done = subprocess.run([sys.executable, "-m", "rlrun", "validate", *words], capture_output=True)
    if done.returncode != status:
        sys.exit(done.stdout.decode() + done.stderr.decode())
    return time.monotonic() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        report = Path(folder, "report.html")
        print(f"{'':30}{'wall, s':>9}{'CPU, s':>9}{'ratio':>9}")
        for path in (WALK, DANCE):
            physics, simulated = bare_physics(path)
            print(f"{f'{path.name}: physics, {simulated:.0f} s':30}{'':9}{physics:9.2f}{1:9.1f}")
            for name, status, words in (
                ("verdict", 0, []),
                ("report", 0, ["--report", report]),
                ("cause found", 1, ["--set", "action_scale=1.0"]),
                ("cause not known", 1, ["--set", "observations.actions.select=" + str([0] * 29)]),
            ):
                wall, cpu = command(status, path, *words)
                print(f"{f'{path.name}: {name}':30}{wall:9.2f}{cpu:9.2f}{cpu / physics:9.1f}")


if __name__ == "__main__":
    main()
