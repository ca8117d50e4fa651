"""Every public export against its producer's golden trace and its measured behaviour."""

import importlib.util

import numpy as np
import pytest
from driving import Simulated, starter
from public_exports import NAMES, locate, manifest, needs_torch

import rlrun
from rlrun.exports.write import write_native
from rlrun.fsm.skills import Skills
from rlrun.policy.parity import first_difference, read_trace

# Asserted only to stay up: these two wander, and the third needs a larger command to turn.
WEAK_WALKERS = ("rl_sar/g1_23_locomotion", "unitree_rl_gym/g1", "mujoco_playground/joystick")


@pytest.fixture(params=NAMES)
def export(request, shared, tmp_path):
    if needs_torch(shared, request.param) and not importlib.util.find_spec("torch"):
        pytest.skip("needs the torch extra")
    path, overrides = locate(shared, request.param, tmp_path)
    return request.param, rlrun.load_policy(path, overrides=overrides)


def test_the_list_is_complete(shared):
    assert set(NAMES) == set(manifest(shared))


def test_commands_match_the_golden_trace_on_every_entry(export, shared):
    name, policy = export
    golden = dict(np.load(shared / "exports" / name / "golden.npz"))
    slots = policy.robot.sdk_slots
    assert policy.robot.joints == manifest(shared)[name]["dof"]
    assert not policy.spec.draft.notes
    states = [
        rlrun.RobotState(
            q=golden["q"][k, slots],
            dq=golden["dq"][k, slots],
            quat=golden["quat"][k],
            gyro=golden["gyro"][k],
            **{key: golden[key][k] for key in ("lin_vel", "torso_pos") if key in golden},
        )
        for k in range(100)
    ]
    for _ in range(2):  # the second time shows that a reset leaves nothing behind
        policy.reset(states[0])
        for k, state in enumerate(states):
            command = policy.step(state, velocity=golden["command"][k])
            np.testing.assert_allclose(command.q, golden["q_target"][k, slots], atol=1e-3)
        for key in ("kp", "kd"):
            expected = golden[key].reshape(-1, 29)[0, slots]
            np.testing.assert_allclose(getattr(command, key), expected, atol=1e-3)


def test_an_imported_copy_commands_exactly_the_same(export, shared, tmp_path):
    name, policy = export
    write_native(policy.spec, tmp_path / "imported")
    copy = rlrun.load_policy(tmp_path / "imported")
    trace = read_trace(shared / "exports" / name / "golden.npz", policy)
    assert first_difference(policy, trace, 1e-3) is None
    assert first_difference(copy, trace, 1e-3) is None
    assert (copy.command.values == policy.command.values).all()
    assert (copy.hold_command.values == policy.hold_command.values).all()
    assert (copy.spec.steps, copy.spec.draft.notes) == (policy.spec.steps, [])


def test_it_performs_as_measured_on_the_official_model(export, shared):
    name, policy = export
    spec, measured = policy.spec, manifest(shared)[name]["measured"]["rev_1_0"]
    if policy.spec.steps is None:
        bench = Simulated(Skills(spec.robot, spec, [])).reach("locomotion")
        commands = ((0.5, 0, 0), (0, 0.3, 0), (0.3, 0, 0.2))
        reached = [bench.reached(command, 5)[axis] for axis, command in enumerate(commands)]
        if name not in WEAK_WALKERS:
            np.testing.assert_allclose(reached, [float(v) for v in measured.split("/")], atol=0.06)
    else:
        bench = Simulated(Skills(spec.robot, starter(spec.robot.name, "walk"), [spec]))
        error = bench.reach(bench.controller.skills.skills[0].name).finish_skill()
        seconds, result = measured.split(" s, ")
        assert spec.duration == pytest.approx(float(seconds), abs=0.1)
        assert "leaving" not in bench.said()
        if result != "up":
            assert error == pytest.approx(float(result), rel=0.2)
        bench.run(2)
    assert bench.standing_free, bench.said()
