"""Every command, start-up included, on the starter dance and on one that is ten times as long."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rlrun
from rlrun.robots.robot import load_robot

# A small parent keeps this process's size out of the command's.
_PEAK = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
COMMANDS = {
    "--help": "--help",
    "inspect": "inspect dance",
    "import": "import dance imported",
    "parity": "parity dance trace.npz",
    "motion info": "motion info dance/motion.csv --fps 50",
    "motion convert": "motion convert dance/motion.csv out.npz --fps 50 --layout mjlab",
    "validate": "validate dance",
    "--demo --fast --record": "--robot g1_29 --sim mujoco --headless --fast --demo --skill dance "
    "--record run.mcap",
    "replay": "replay run.mcap",
    "replay --csv": "replay run.mcap --csv run.csv",
    "replay --report": "replay run.mcap --report run.html",
}


def python(*arguments, folder=None):
    """Wall seconds and peak resident MB of a fresh interpreter."""
    command = [sys.executable, "-S", "-c", _PEAK, sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    kilobytes = subprocess.check_output(command, stdin=subprocess.DEVNULL, cwd=folder)
    return time.perf_counter() - start, int(kilobytes) / 1024


def prepare(folder, repeats):
    dance = shutil.copytree(load_robot("g1_29").starter("dance"), folder / "dance")
    (dance / "motion.csv").write_text((dance / "motion.csv").read_text() * repeats)
    return dance


def write_trace(dance, path):
    policy = rlrun.load_policy(dance)
    q = policy.robot.default_dof_pos
    row = {"q": q, "dq": 0 * q, "quat": np.eye(4)[0], "gyro": np.zeros(3)}
    targets = [policy.step(rlrun.RobotState(**row)).q.copy() for _ in range(policy.spec.steps)]
    np.savez(
        path, q_target=targets, **{key: [value] * policy.spec.steps for key, value in row.items()}
    )


def main(scratch):
    load = ["-c", "import rlrun; rlrun.load_policy('dance')"]
    folders = [scratch / "usual", scratch / "tenfold"]
    for folder, repeats in zip(folders, (1, 10), strict=True):
        write_trace(prepare(folder, repeats), folder / "trace.npz")
    print("| | 24 s clip | 240 s clip |\n|---|---|---|")
    lines = {"load_policy": load} | {n: ["-m", "rlrun", *c.split()] for n, c in COMMANDS.items()}
    for name, arguments in lines.items():
        cells = ("{:.2f} s, {:.0f} MB".format(*python(*arguments, folder=f)) for f in folders)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    prepare(scratch, 150)
    print("load_policy, one-hour CSV: {:.2f} s, {:.0f} MB".format(*python(*load, folder=scratch)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
