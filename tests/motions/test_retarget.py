"""The solver's results, measured with MuJoCo and against motions that are known."""

import importlib.util
import sys

import numpy as np
import pytest
from motions.made_people import (
    FPS,
    G1,
    Rig,
    bvh,
    dance,
    degrees_apart,
    directions,
    posed,
    soles,
    walk,
)

from rlrun.motions import edit
from rlrun.motions.convert import from_qpos, write_csv
from rlrun.motions.human.person import read_person
from rlrun.motions.retarget import retarget
from rlrun.motions.solver import solve
from rlrun.motions.solver.system import System
from rlrun.motions.stepping import between_stands
from rlrun.robots.robot import load_robot

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Gimbal lock")
G1_23 = load_robot("g1_23")


@pytest.fixture
def through_a_person(tmp_path):
    def run(qpos, robot=G1, fps=FPS):
        path = tmp_path / "person.bvh"
        path.write_text(bvh(qpos, Rig("z", floor=0.2), fps))
        return retarget(read_person(path), robot, np.arange(float(len(qpos))), fps)[0].qpos

    return run


def overlap(qpos, robot=G1):
    """The deepest of the robot with itself, m. The floor is geom 0."""
    return max(-c.dist * (c.geom[0] > 0) for data in posed(qpos, robot) for c in data.contact)


def assert_is_clean(qpos, robot=G1, fps=FPS):
    corners = soles(qpos, robot)
    heights = corners[..., 2].min(2)
    assert np.abs(heights.min(1)).max() < 0.005
    down = (heights[1:] < 0.005) & (heights[:-1] < 0.005)
    slide = np.linalg.norm(np.diff(corners[..., :2], axis=0), axis=-1).min(2)[down] * fps
    assert slide.mean() < 0.01
    assert overlap(qpos, robot) < 0.005
    assert (robot.lower_limits <= qpos[:, 7:]).all() and (qpos[:, 7:] <= robot.upper_limits).all()
    assert (np.abs(np.diff(qpos[:, 7:], axis=0)) * fps <= robot.speed_limits).all()


def test_the_banded_step_is_numpys_least_squares():
    random = np.random.default_rng(0)
    frames, size = 20, 3
    own = random.normal(size=(frames, 4, size))
    before, after = random.normal(size=(2, frames - 1, 2, size))
    some = np.array([3, 3, 17])
    sparse = random.normal(size=(3, size))
    weights = random.uniform(1, 2, size=(frames - 2, size))
    pick = np.eye(frames * size).reshape(frames, size, -1)
    parts = [
        own @ pick,
        before @ pick[:-1] + after @ pick[1:],
        (sparse[:, None] @ pick[some])[:, 0],
        weights[..., None] * np.diff(pick, 2, axis=0),
    ]
    errors = [random.normal(size=part.shape[:-1]) for part in parts]
    matrix = np.vstack([part.reshape(-1, frames * size) for part in parts])
    system = System(frames, size)
    for fixed in (0, 2):
        system.add(errors[0], own)
        system.add_between(errors[1], before, after)
        system.add_some(some, errors[2], sparse)
        system.add_differences((1, -2, 1), errors[3] / weights, weights)
        target = -np.concatenate([each.ravel() for each in errors])
        expected = np.linalg.lstsq(matrix[:, fixed * size :], target, rcond=None)[0]
        np.testing.assert_allclose(
            system.solve(fixed).ravel(), np.pad(expected, (fixed * size, 0)), atol=1e-9
        )


@pytest.mark.parametrize("robot", [G1, G1_23], ids=lambda robot: robot.name)
def test_a_known_dance_comes_back(through_a_person, robot):
    found = through_a_person(dance(), robot)
    assert degrees_apart(directions(found, robot), directions(dance())).mean() < 5
    assert_is_clean(found, robot)


def test_the_hands_turn_as_the_persons_do(through_a_person):
    qpos = walk(0.4)
    qpos[:, 7 + 19 : 7 + 22] = [0.9, 0.4, -0.3]
    qpos[:, 7 + 26 : 7 + 29] = [0.5, -0.5, 0.0]
    wrists = 7 + np.array([19, 20, 21, 26, 27, 28])
    np.testing.assert_allclose(through_a_person(qpos)[:, wrists], qpos[:, wrists], atol=0.25)


@pytest.mark.parametrize("fault", ["none", "on the spot", "drifting", "spliced"])
def test_a_walk_goes_as_far_as_its_steps(through_a_person, fault):
    qpos = walk()
    if fault == "on the spot":
        qpos[:, 0] = 0
    elif fault == "drifting":
        qpos[:, 1:3] += np.linspace(0, 0.2, len(qpos))[:, None]
    elif fault == "spliced":
        qpos[40:, 1] += 2
    found = through_a_person(qpos)
    np.testing.assert_allclose(found[-1, :2], walk()[-1, :2], atol=0.15)
    assert_is_clean(found)
    assert (soles(found)[..., 2].min(2).max(0) > 0.05).all()


def test_a_jump_stays_a_jump_and_hovering_does_not(through_a_person):
    qpos = np.tile([0, 0, 0.757, 1, 0, 0, 0, *G1.default_dof_pos], (5 * FPS, 1))
    time = np.arange(len(qpos)) / FPS
    qpos[:, 2] += np.maximum(0.2 - 4.9 * (time - 1) ** 2, 0) + 0.08 * np.exp(
        -((time - 3.5) ** 2) / 0.2
    )
    lowest = soles(through_a_person(qpos))[..., 2].min((1, 2))
    assert lowest[FPS] == pytest.approx(0.2, abs=0.04)
    assert np.abs(lowest[np.abs(time - 1) > 0.3]).max() < 0.005


def test_arms_that_circle_past_the_shoulders_singularity_do_not_flip(through_a_person):
    qpos = np.tile([0, 0, 0.757, 1, 0, 0, 0, *G1.default_dof_pos], (3 * FPS, 1))
    turn = np.linspace(0, 4 * np.pi, len(qpos))
    qpos[:, 7 + 15] = 0.1 * np.sin(turn)
    qpos[:, 7 + 16] = 1.85 + 0.25 * np.cos(turn)  # the pitch's axis is at 1.85 rad
    qpos[:, 7 + 18] = 1.45
    found = through_a_person(qpos)
    assert np.abs(np.diff(found[:, 7:], axis=0)).max() < 0.2
    assert degrees_apart(directions(found), directions(qpos))[:, 4:6].max() < 8


def test_hands_that_would_enter_the_body_stay_out(through_a_person):
    qpos = walk(1.0)
    qpos[:, 7 + 15 : 7 + 19] = [0, 0.1, -1.3, 0]
    assert overlap(qpos) > 0.02
    assert_is_clean(through_a_person(qpos))


def test_on_23_joints_the_hips_take_up_a_bow(through_a_person):
    qpos = walk(1.0)
    qpos[:, 7 + 14] = 0.45
    found = through_a_person(qpos, G1_23)
    with_waist = directions(through_a_person(qpos))
    assert degrees_apart(directions(found, G1_23), with_waist)[:, 8].max() < 5  # of 26
    assert_is_clean(found, G1_23)


def test_windows_leave_no_seam(through_a_person, monkeypatch):
    qpos = walk(4.0)
    qpos[:, 0] *= 0.8  # the planted feet carry the robot ahead of this
    whole = through_a_person(qpos)
    monkeypatch.setattr(solve, "WINDOW", 30)
    np.testing.assert_allclose(through_a_person(qpos), whole, atol=0.03)


@pytest.mark.parametrize(("frames", "fps"), [(2, 25), (3, 1), (2, 2000), (50, 239)])
def test_any_length_and_rate(through_a_person, frames, fps):
    qpos = np.tile(dance()[0], (frames, 1))
    found = through_a_person(qpos, fps=fps)
    assert len(found) == frames
    assert degrees_apart(directions(found), directions(qpos)).mean() < 5


def test_clean_mends_a_bad_clip_and_leaves_its_motion():
    qpos = walk()
    qpos[:, 0] *= 1.3
    qpos[:, 2] += 0.06
    qpos[20, 7 + 18] += 1.6
    qpos[50:, 7 + 19] = 2.3
    found = edit.cleaned(from_qpos(G1, qpos, FPS), G1, FPS).qpos
    assert_is_clean(found)
    assert degrees_apart(directions(found), directions(walk())).max() < 6
    assert found[-1, 0] == pytest.approx(walk()[-1, 0], abs=0.1)


def test_23_joints_keep_the_feet_the_torso_and_the_hands():
    qpos = dance().copy()
    qpos[:, 7 + 13 : 7 + 15] = [0.1, 0.3]
    qpos[:, 7 + 20] = 0.4
    found = edit.adapted(from_qpos(G1, qpos, FPS), G1, G1_23, FPS).qpos

    def hands(qpos, robot):
        return [
            [d.geom(f"{s}_hand").xpos.copy() for s in ("left", "right")] for d in posed(qpos, robot)
        ]

    np.testing.assert_allclose(hands(found, G1_23), hands(qpos, G1), atol=0.015)
    np.testing.assert_allclose(soles(found, G1_23), soles(qpos), atol=0.005)
    assert degrees_apart(directions(found, G1_23), directions(qpos))[:, 8].max() < 3


def test_a_mirrored_clip_is_the_mirror_image():
    found = edit.mirrored(from_qpos(G1, dance(), FPS), G1).qpos
    np.testing.assert_allclose(soles(found), soles(dance())[:, ::-1] * [1, -1, 1], atol=1e-4)
    twins = [2, 3, 0, 1, 6, 7, 4, 5, 8]
    np.testing.assert_allclose(
        directions(found), directions(dance())[:, twins] * [1, -1, 1], atol=1e-3
    )


@pytest.mark.parametrize("rows", [slice(1, 20), slice(8, 27)], ids=["feet apart", "a foot up"])
def test_a_clip_steps_out_of_a_stand_and_into_one(rows):
    qpos = edit.cleaned(from_qpos(G1, walk(), FPS), G1, FPS).qpos[rows]
    found = between_stands(from_qpos(G1, qpos, FPS), G1, FPS).qpos
    (start,) = np.flatnonzero((found == qpos[0]).all(1))
    np.testing.assert_array_equal(found[start : start + len(qpos)], qpos)
    for end in (found[:5], found[-5:]):
        assert np.abs(end[:, 7:] - G1.default_dof_pos).max() < 0.02
        assert np.ptp(end, axis=0).max() < 0.002
    assert_is_clean(found)
    assert np.abs(np.diff(found[:, 7:], 2, axis=0)).max() < 0.3


def test_a_deep_bow_does_not_lie_and_gets_its_stands():
    qpos = np.tile([0, 0, 0, np.cos(0.7), 0, np.sin(0.7), 0, *G1.default_dof_pos], (5, 1))
    qpos[:, [7, 13]] -= 1.4
    qpos[:, 2] -= soles(qpos)[..., 2].min()
    qpos = edit.cleaned(from_qpos(G1, qpos, FPS), G1, FPS).qpos
    found = between_stands(from_qpos(G1, qpos, FPS), G1, FPS).qpos
    assert np.abs(found[[0, -1], 7:] - G1.default_dof_pos).max() < 0.02
    assert_is_clean(found)


@pytest.fixture(scope="module")
def scorer(shared):
    spec = importlib.util.spec_from_file_location("score", shared / "motions/score.py")
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        spec.loader.exec_module(module)
    return module


PUBLIC = """
    asap_CR7.npz asap_side_jump.npz asap_walk.npz bandai_walk.bvh cmu_jumping_jacks.bvh fair_dab.bvh
    gvhmr_tennis.pt gvhmr_turn_r.pt lafan1_dance1_subject2.bvh lafan1_fallAndGetUp1_subject1.bvh
    mixamo_boxing.bvh mixamo_catwalk.bvh movin_test1.bvh smplx_tpose.npz soma_pick_up.bvh
    studio_back_flip.bvh xia_walk.bvh xsens_walk.bvh
""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", PUBLIC)
def test_public_motions_meet_the_targets(shared, scorer, tmp_path, name):
    path = shared / "motions/human" / name
    person = read_person(path)
    for limb in (person.limbs.legs[0], person.limbs.arms[0]):
        assert all(
            "left" in (n := person.skeleton.names[j].lower()) or n.endswith("_l") for j in limb[:3]
        )
    step = (person.skeleton.fps or 30) / 30
    result = tmp_path / "result.csv"
    write_csv(result, retarget(person, G1, np.arange(0, person.skeleton.frames - 0.9, step), 30)[0])
    found = scorer.score(result, 30)
    assert found["body_penetration_max_cm"] < 1.5 and found["floating_pct"] < 5
    assert found["self_penetration_pct"] < 2 and found["slide_mean_cm_s"] < 0.8
    assert found["limit_excess_max_rad"] == 0 and found["speed_ratio_max"] < 1
    assert found["jumps"] == 0
    if (published := path.with_suffix(".published.csv")).exists():
        angle = scorer.fidelity(result, 30, published, person.skeleton.fps)["limb_angle_deg"]
        assert angle < (11 if name.startswith("asap") else 7)
