"""How long `rlrun validate` takes, start-up included, beside the physics that it cannot avoid.

    python benchmarks/validation.py [EXPORT ...]

The ratio is CPU time over that of stepping MuJoCo alone through the verdict's runs. Last comes a
training run of 20 checkpoints, which needs torch and RLRUN_SHARED (default ../shared).
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mujoco
import onnx

from rlrun.exports.loading import load_spec
from rlrun.exports.write import write_native
from rlrun.robots.robot import load_robot
from rlrun.validation.trace import SAMPLE_S
from rlrun.validation.trials import Environment
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from public_exports import locate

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
        verdict = Validator(Workers(1)).judge(policy)
    finally:
        mujoco.mj_step = step
    return spent, sum(len(run.trace.q) for run in verdict.runs) * SAMPLE_S


def command(status, *words):
    before, start = os.times(), time.monotonic()
    done = subprocess.run([sys.executable, "-m", "rlrun", "validate", *words], capture_output=True)
    if done.returncode != status:
        sys.exit(done.stdout.decode() + done.stderr.decode())
    return time.monotonic() - start, sum(os.times()[2:4]) - sum(before[2:4])


def training_run(shared, folder):
    """A public dance's weights, a little different in each checkpoint."""
    import torch

    write_native(load_spec(*locate(shared, "rl_sar/dance_102", None)), folder)
    graph = onnx.load(folder / "policy.onnx").graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    layers = [node.input[1:] for node in graph.node if node.op_type == "Gemm"]
    for number in range(20):
        weights = {
            f"actor.{2 * place}.{part}": torch.tensor(stored[name]) * (1 + number / 2000)
            for place, names in enumerate(layers)
            for part, name in zip(("weight", "bias"), names, strict=True)
        }
        torch.save({"model_state_dict": weights}, folder / f"model_{100 * number}.pt")
    return folder


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        report = Path(folder, "report.html")
        print(f"{'':30}{'wall, s':>9}{'CPU, s':>9}{'ratio':>9}")
        for path in map(Path, sys.argv[1:] or (WALK, DANCE)):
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
        shared = Path(os.environ.get("RLRUN_SHARED", Path(__file__).parents[2] / "shared"))
        if shared.is_dir():
            wall, cpu = command(0, training_run(shared, Path(folder, "run")))
            print(f"{'20 checkpoints of a 35 s dance':30}{wall:9.2f}{cpu:9.2f}")


if __name__ == "__main__":
    main()
