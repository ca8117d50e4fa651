"""A whole policy step against a bare one-thread `session.run` of the same network.

Usage: step.py [EXPORT ...]. Without arguments: the starter skills, a network of the usual tracking
size, and the public exports if RLRUN_SHARED (default ../shared) has them. Batches come last.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import rlrun
from rlrun.policy.pipeline import Pipeline
from rlrun.robots.robot import load_robot

ROOT = Path(__file__).parents[1]
STEPS, ROUNDS = 100, 100


def usual_network(path, inputs=154, outputs=29):
    """Hidden layers of 512, 256 and 128 with ELU, as the trainers export it."""
    sizes, rng, nodes, weights, value = (
        (inputs, 512, 256, 128, outputs),
        np.random.default_rng(0),
        [],
        [],
        "obs",
    )
    for layer, shape in enumerate(zip(sizes[1:], sizes, strict=False)):
        for name, size in ((f"w{layer}", shape), (f"b{layer}", shape[0])):
            weights.append(numpy_helper.from_array(rng.normal(0, 0.05, size).astype("f"), name))
        inputs, value = [value, f"w{layer}", f"b{layer}"], f"h{layer}"
        nodes.append(helper.make_node("Gemm", inputs, [f"z{layer}"], transB=1))
        nodes.append(helper.make_node("Elu", [f"z{layer}"], [value]))
    obs, action = (
        helper.make_tensor_value_info(*port)
        for port in (("obs", 1, [1, sizes[0]]), ("z3", 1, [1, outputs]))
    )
    graph = helper.make_graph(nodes[:-1], "usual", [obs], [action], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )
    return str(path)


def measure(name, path, overrides):
    rlrun.load_policy(path, overrides=overrides)  # converts TorchScript, once
    policy = rlrun.load_policy(path, overrides=overrides)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(policy.spec.network.file.data, options)
    q, small = policy.robot.default_dof_pos + 0.01, np.full(3, 0.01)
    state = rlrun.RobotState(q, 0.1 * q, np.array([0.8, 0, 0, 0.6]), small, small, small)
    shapes = {
        p.name: [n if isinstance(n, int) else 1 for n in p.shape] for p in session.get_inputs()
    }
    feed = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    policy.step(state)
    feed[next(iter(policy.spec.network.inputs))].flat = policy.observation
    runs = [(session, feed)]
    for ports in policy.spec.encoders.values():
        encoder = onnxruntime.InferenceSession(ports.file.data, options)
        runs.append((encoder, {n: np.zeros((1, w), np.float32) for n, w in ports.inputs.items()}))
    commands = {name: np.array(values) for name, values in policy.spec.default_commands.items()}
    times = np.empty((ROUNDS, 2))
    for row in times:  # in turns, so that both meet the same machine
        policy.reset(state)
        start = time.perf_counter()
        for _ in range(STEPS):
            for session, feed in runs:
                session.run(None, feed)
        middle = time.perf_counter()
        for _ in range(STEPS):
            policy.step(state, (0.5, 0.0, 0.0), **commands)
        row[:] = middle - start, time.perf_counter() - middle
    bare, whole = np.median(times, axis=0) / STEPS * 1e6
    print(f"{name:44}{bare:8.1f}{whole:8.1f}{whole - bare:8.1f}{whole / bare:7.2f}x")


def measure_batch(name, envs):
    """Observing and acting, without the network, with a hundredth of the robots restarting."""
    spec = rlrun.load_policy(load_robot("g1_29").starter(name)).spec
    random = np.random.default_rng(0)
    q, dq, quat, gyro, velocity = (random.normal(size=(envs, n)) for n in (29, 29, 4, 3, 3))
    state = rlrun.RobotState(q, dq, quat / np.linalg.norm(quat, axis=1, keepdims=True), gyro)
    pipeline, times = Pipeline(spec, spec.robot, envs), []
    for restarting in random.random((ROUNDS, envs)) < 0.01:
        start = time.perf_counter()
        pipeline.restart(state, restarting)
        pipeline.observe(state, tuple(velocity.T))
        pipeline.act(q)
        times.append(time.perf_counter() - start)
    print(f"starter {name}, a batch of {envs}: {np.median(times) / envs * 1e6:.2f} µs a robot")


def cases(scratch):
    if sys.argv[1:]:
        yield from ((path, path, {}) for path in sys.argv[1:])
        return
    dance = load_robot("g1_29").starter("dance")
    yield (
        "tracking, 154-512-256-128-29",
        dance,
        {"model_name": usual_network(scratch / "usual.onnx")},
    )
    yield "starter dance", dance, {}
    yield "starter walk", load_robot("g1_29").starter("walk"), {}
    shared = Path(os.environ.get("RLRUN_SHARED", ROOT.parent / "shared"))
    if shared.is_dir():
        sys.path.append(str(ROOT / "tests"))
        from public_exports import NAMES, locate

        yield from ((name, *locate(shared, name, scratch)) for name in NAMES)
        yield from family_cases(shared, scratch)


def family_cases(shared, scratch):
    """Those whose weights are not at hand get the usual hidden layers."""
    import families

    clip = {"motion_file": families.wbc_clip(shared, "walk_01")}
    for name in families.ENTRIES:
        yield (
            name,
            families.path(shared, name),
            families.PRESETS.get(name, {} if name == "falcon" else clip),
        )
    yield "gmt", usual_network(scratch / "gmt.onnx", 2154, 23), clip | {"preset": "gmt"}
    for name in ("Walk", "Balance"):
        path = usual_network(scratch / f"{name}.onnx", 516, 15)
    yield "decoupled_wbc", path, {"preset": "decoupled_wbc"}
    sonic = shared / "families/sonic/gear_sonic_deploy/policy/release/observation_config.yaml"
    usual_network(scratch / "model_encoder.onnx", 1762, 64)
    usual_network(scratch / "model_decoder.onnx", 994, 29)
    yield "sonic", shutil.copy(sonic, scratch), clip


if __name__ == "__main__":
    print(f"{'µs, median':44}{'bare':>8}{'step':>8}{'added':>8}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(Path(folder)):
            measure(*case)
    for name in ("walk", "dance"):
        for envs in (1024, 10240):
            measure_batch(name, envs)
