"""Each verdict on runs that deserve it, and on healthy ones that resemble them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("tensorboard")

from rlrun.curves import seeds
from rlrun.curves.logs import Curve, Log, read_log
from rlrun.curves.verdict import judge

FALLING = {"length": 45, "ending__time_out": 0, "ending__fell": 1}
NO_ENDINGS = {"ending__time_out": None, "ending__fell": None}
COPING = {"length": 950, "ending__time_out": 0.95, "ending__fell": 0.05}
COLLAPSE = {
    "reward": {0: 1, 0.3: 30, 0.7: 32, 0.73: 5},
    "length": {0: 40, 0.25: 950, 0.7: 950, 0.73: 200},
}
STANDING = {"term__track_lin_vel_xy": 0.25, "std": {0: 1, 0.5: 0.1}}
RAMP = {"curriculum__difficulty": {0.2: 0, 0.9: 1}}
CASES = {
    "levels off": ("converged", {}),
    "with a reward alone": (
        "converged",
        dict.fromkeys(["length", "std", "term__track_lin_vel_xy", "term__action_rate"])
        | NO_ENDINGS,
    ),
    "a negative reward levels off": ("converged", {"reward": {0: -80, 0.3: -10}}),
    "counts of endings": ("converged", {"ending__time_out": 4, "ending__fell": 0.4}),
    "still rises": ("learning", {"reward": {0: 1, 1: 30}}),
    "rises while it falls": ("learning", FALLING | {"reward": {0: 1, 1: 3}}),
    "pays for living longer": (
        "learning",
        {"reward": {0: -1, 1: -20}, "length": {0: 40, 1: 700}},
    ),
    "sags as pushes grow": (
        "learning",
        RAMP | {"reward": {0: 1, 0.2: 30, 0.9: 17}, "length": {0: 90, 0.2: 330, 0.9: 240}},
    ),
    "a trained start holds its error as pushes grow": (
        "learning",
        RAMP | STANDING | {"error__error_joint_pos": {0: 0.09, 1: 0.1}},
    ),
    "often falls under the hardest pushes": (
        "converged",
        {"curriculum__difficulty": {0: 0, 0.5: 1}, "ending__time_out": 0.35, "ending__fell": 0.65},
    ),
    "dips at a stage": (
        "converged",
        {"reward": {0: 1, 0.3: 30, 0.5: 30, 0.52: 18}, "curriculum__speed": {0.5: 1, 0.501: 2}},
    ),
    "recovers": ("converged", {"reward": {0: 1, 0.3: 30, 0.4: 30, 0.42: 4, 0.5: 30}}),
    "the summed speed error grows with survival": (
        "converged",
        {"term__track_lin_vel_xy": None, "error__error_vel_xy": {0: 0.1, 0.25: 0.8, 0.5: 0.3}},
    ),
    "flat": ("stalled", FALLING | {"reward": 2}),
    "flat and negative": ("stalled", FALLING | {"reward": -2}),
    "flat with no endings logged": ("stalled", NO_ENDINGS | {"reward": 2, "length": 300}),
    "flat as the schedule runs on": ("stalled", FALLING | RAMP | {"reward": 2}),
    "levels off still falling": ("stalled", FALLING | {"reward": {0: 1, 0.2: 3}}),
    "falls on purpose": (
        "stalled",
        FALLING | {"reward": {0: -9, 1: -1}, "length": {0: 60, 1: 8}},
    ),
    "collapses": ("collapsing", COLLAPSE),
    "collapses as pushes grow": ("collapsing", COLLAPSE | RAMP),
    "collapses at the very end": ("collapsing", {"reward": {0: 1, 0.3: 30, 0.96: 30, 0.97: 3}}),
    "decays": ("collapsing", {"reward": {0: 1, 0.3: 30, 1: 12}}),
    "a negative reward collapses": ("collapsing", {"reward": {0: -80, 0.3: -10, 0.7: -10, 1: -60}}),
    "stands": ("standing_still", STANDING),
    "stands, by its summed error": (
        "standing_still",
        STANDING | {"error__error_vel_xy": {0: 0.06, 0.25: 1.4}},
    ),
    "stands, though steadier than at first": (
        "standing_still",
        {"term__track_lin_vel_xy": {0: 0.1, 0.3: 0.3}, "term__air_time": {0: 0.02, 0.3: 0.0005}},
    ),
}


def log_of(curves, starts=(0,), name="run"):
    steps = starts[0] + np.arange(len(curves["reward"]))
    curves = {key: Curve(steps, values) for key, values in curves.items()}
    return Log(name, Path("absent"), curves, list(starts), [])


def kinds(run):
    return [found.kind for found in run.findings]


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_holds_for_any_seed_length_and_scale(runs, case):
    verdict, changes = CASES[case]
    for seed in range(8):
        curves = runs.curves((300, 1000, 3000)[seed % 3], seed, **changes)
        curves["reward"] *= 10.0 ** (seed - 4)
        assert judge(log_of(curves)).verdict == verdict, seed


def test_noise_alone_is_neither_a_collapse_nor_progress(runs):
    for seed in range(30):
        healthy = runs.curves(seed=seed, noise=0.15)
        assert judge(log_of(healthy)).verdict in ("learning", "converged")
        flat = runs.curves(seed=seed, noise=0.15, reward=2, **FALLING)
        assert judge(log_of(flat)).verdict == "stalled"


def test_a_collapse_is_dated_and_the_best_iteration_precedes_it(runs):
    run = judge(log_of(runs.curves(1000, kl={0.69: 0.02, 0.7: 0.4}, **COLLAPSE)))
    assert 680 <= run.findings[0].iteration <= 715
    assert 300 <= run.best_iteration <= 700
    assert "KL jumped" in run.findings[0].text
    assert "large_updates" in kinds(run)


def test_the_best_iteration_is_at_the_hardest_task(runs):
    run = judge(log_of(runs.curves(1000, **CASES["sags as pushes grow"][1])))
    assert kinds(run) == ["learning", "curriculum_dip"]
    assert run.best_iteration > 800


def test_one_lucky_iteration_is_not_the_best(runs):
    curves = runs.curves(reward={0: 1, 1: 30})
    curves["reward"][200] = 1e4
    assert judge(log_of(curves)).best_iteration > 500


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_only_lasting_nan_is_a_crash(runs, bad):
    curves = runs.curves()
    curves["reward"][[0, 1, 2, 300, -1]] = bad
    assert judge(log_of(curves)).verdict == "converged"
    for since in (400, 10):
        curves["value_loss"][since:] = bad
        run = judge(log_of(curves))
        assert (run.verdict, run.findings[0].iteration) == ("collapsing", since)
        assert (run.best_iteration or 0) < since


def test_short_episodes_after_a_restart_are_no_collapse(runs):
    curves = runs.curves()
    for name in ("reward", "length"):
        curves[name][-25:] *= np.arange(1, 26) / 40
    assert judge(log_of(curves)).verdict == "collapsing"
    assert judge(log_of(curves, starts=(0, 575))).verdict == "converged"


def test_a_resumed_run_may_be_flat(runs):
    curves = runs.curves(reward=30, **COPING, **STANDING)
    assert judge(log_of(curves, starts=(5000,))).verdict == "converged"


@pytest.mark.parametrize("count", [1, 4, 30, 100])
def test_a_short_flat_run_is_not_blamed(runs, count):
    run = judge(log_of(runs.curves(count, reward=2, **FALLING)))
    assert (kinds(run), run.best_iteration) == (["too_short"], None)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("std_growing", {"std": {0: 0.6, 1: 1.5}}),
        ("std_vanishing", FALLING | {"reward": 2, "std": {0: 1, 0.2: 0.05}}),
        ("small_updates", FALLING | {"reward": 2, "kl": 1e-5}),
        ("low_rate", FALLING | {"reward": 2, "learning_rate": 5e-6}),
        ("critic", {"explained_variance": -0.1}),
        ("critic", {"value_loss": {0.5: 0.05, 1: 50}}),
        ("slowing", {"speed": {0: 9000, 1: 3000}}),
        ("endings", {"ending__fell": 0.5}),
        ("slipping", {"reward": {0: 1, 0.3: 30, 1: 25}}),
        ("setback", CASES["recovers"][1]),
    ],
)
def test_a_symptom_is_told_only_where_it_is(runs, kind, changes):
    assert kind in kinds(judge(log_of(runs.curves(**changes))))
    healthy = runs.curves(kl=0.05, explained_variance=0.9, speed=9000, learning_rate=1e-5)
    assert kinds(judge(log_of(healthy))) == ["converged"]


def test_seeds_are_compared_at_the_same_iteration(runs):
    def compared(*curves):
        judged = [judge(log_of(each, name=str(place))) for place, each in enumerate(curves)]
        return [found.kind for found in seeds.compare(judged)], seeds.best_run(judged)

    rising = runs.curves(reward={0: 1, 1: 30})
    half = {
        name: values[:300] for name, values in runs.curves(seed=1, reward={0: 1, 1: 30}).items()
    }
    assert compared(rising, half)[0] == ["seeds_agree"]
    found, best = compared(runs.curves(reward={0: 1, 0.3: 15}), runs.curves(seed=1))
    assert (found, best.name) == (["seeds_differ"], "1")
    found, best = compared(runs.curves(), runs.curves(reward={0: 1, 0.3: 33}, **STANDING))
    assert (found, best.name) == (["seeds_differ"], "0")
    assert compared(rising, runs.curves(term__jump=1)) == (["not_comparable"], None)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("g1_bow", ["converged", "std_growing"]),
        ("spot_standing", ["learning"]),
        ("g1_23_velocity_stub", ["too_short"]),
        ("g1_host_getup_stub", ["too_short"]),
    ],
)
def test_real_runs_and_all_their_beginnings(shared, name, expected):
    folder = shared / "training/curves" / name
    log = read_log(folder, list(folder.glob("events.*")))
    assert kinds(judge(log)) == expected
    for count in range(1, len(log.curves["reward"].steps), 13):
        cut = {key: Curve(c.steps[:count], c.values[:count]) for key, c in log.curves.items()}
        verdict = judge(replace(log, curves=cut)).verdict
        assert verdict in ("too_short", "learning", "converged"), count
