"""The reference that a tracker sees of a stream, whatever the frames do."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_exports import G1_29
from scipy.spatial.transform import Rotation

from rlrun.exports.formats import presets
from rlrun.exports.resolve import describe_policy
from rlrun.fsm.stream import Stream

DT = 0.02
ELBOW = G1_29.joint_names.index("left_elbow_joint")


@cache
def twist2():
    return presets.read("twist2", presets.FOLDER / "not trained.onnx")


class Follower:
    def __init__(self):
        spec = describe_policy(twist2(), twist2().settings())
        self.table, self.stream = spec.motion, Stream(spec, G1_29)
        self.stand = self.table.joint_pos[0]
        self.frame, self.count, self.warnings = None, 0, []

    def send(self, position=(0, 0, 0.8), euler=(0, 0, 0), angles=None, quat=None):
        self.count += 1
        quat = quat or np.roll(Rotation.from_euler("ZYX", euler).as_quat(), 1)
        self.frame = (*position, *quat, *(self.stand if angles is None else angles), self.count)

    def step(self, count=1):
        """What the policy sees: the pelvis's values by name, and the joints' angles and speeds."""
        for _ in range(count):
            self.warnings += filter(None, [self.stream.update(self.frame)])
        seen = {name: rows[1].copy() for name, rows in self.table.bodies["pelvis"].items()}
        return seen | dict(zip(("q", "dq"), np.split(self.table.command[1].copy(), 2), strict=True))


@pytest.mark.parametrize(("rate", "jitter"), [(500, 0), (50, 0), (30, 0), (30, 0.6), (10, 0.3)])
def test_a_walk_in_a_circle_gives_its_own_speeds_at_any_rate(rate, jitter):
    follower, random = Follower(), np.random.default_rng(0)
    times = np.arange(6 * rate) / rate
    arrivals = list(zip(times + random.uniform(0, jitter / rate, len(times)), times, strict=True))
    seen = []
    for now in np.arange(0, 6, DT):
        while arrivals and arrivals[0][0] <= now:
            yaw = 2.5 + 0.8 * arrivals.pop(0)[1]  # through ±π, at 0.8 m/s on a radius of 1 m
            follower.send((5 + np.sin(yaw), -np.cos(yaw), 0.7), (yaw, 0.2, -0.1))
        seen.append(follower.step())
    to_body = Rotation.from_euler("ZYX", (0, 0.2, -0.1)).inv()
    for name, expected in (("lin_vel", (0.8, 0, 0)), ("ang_vel", (0, 0, 0.8))):
        values = np.array([step[name] for step in seen[100:]])
        assert values.mean(0) == pytest.approx(to_body.apply(expected), abs=0.03)
        assert values.std(0).max() < 0.15
    assert [*seen[-1]["height"], *seen[-1]["roll_pitch"]] == pytest.approx(
        [0.7, -0.1, 0.2], abs=1e-3
    )
    assert not follower.warnings


def test_a_stray_frame_never_shows_and_a_lasting_jump_is_faded_to():
    follower = Follower()
    far = follower.stand + np.eye(29)[ELBOW] * -1.5
    for count in range(20):
        follower.send(*([(9, 9, 0.8), (2, 0, 0), far] if count == 10 else []))
        seen = follower.step()
        assert np.abs(seen["q"] - follower.stand).max() < 0.02
        assert np.abs([*seen["lin_vel"], *seen["ang_vel"]]).max() < 1e-6
    for _ in range(75):
        follower.send((9, 9, 0.8), (2, 0, 0), far)
        seen = follower.step()
        assert np.abs(seen["dq"]).max() < 1.51 and np.abs(seen["lin_vel"]).max() < 1e-6
    assert seen["q"] == pytest.approx(far, abs=1e-3)


def test_silence_fades_to_the_stand():
    follower = Follower()
    for _ in range(50):
        follower.send((0, 0, 0.6), angles=follower.stand - 0.2)
        follower.step()
    assert follower.step(20)["height"] == pytest.approx(0.6, abs=1e-3)
    assert not follower.stream.at_rest
    seen = follower.step(60)
    assert [*seen["height"], *seen["q"]] == pytest.approx([0.8, *follower.stand], abs=1e-3)
    assert follower.stream.at_rest


@pytest.mark.parametrize(
    ("frame", "named"),
    [
        ({"position": (0, np.inf, 0.8)}, "NaN"),
        ({"position": (0, 0, 80)}, "height of 80"),
        ({"quat": (2, 0, 0, 0)}, "length 2"),
        ({"quat": (0, 1, 0, 0)}, "wxyz"),
        ({"angles": np.full(29, 20.0)}, "give rad"),
    ],
)
def test_a_bad_frame_is_dropped_and_named_once(frame, named):
    follower = Follower()
    for _ in range(5):
        follower.send(**frame)
        assert not follower.step()["dq"].any()
    (warning,) = follower.warnings
    assert named in warning


@given(st.integers(0, 1000), st.sampled_from([0.02, 0.3, 3]))
def test_whatever_comes_the_reference_stays_within_the_robots_limits(seed, wildness):
    follower, random = Follower(), np.random.default_rng(seed)
    for _ in range(30):
        noise = wildness * random.normal(size=35) * (random.random(35) < 0.5)
        follower.send(np.add((0, 0, 0.8), noise[:3]), noise[3:6], follower.stand + noise[6:])
        seen = follower.step(random.choice([1, 1, 1, 2, 40]))
        assert (G1_29.lower_limits - 1e-6 <= seen["q"]).all()
        assert (seen["q"] <= G1_29.upper_limits + 1e-6).all()
        assert 0.349 < seen["height"] < 1.101 and np.abs(seen["roll_pitch"]).max() < 0.801
        assert np.abs(seen["dq"]).max() < 25 and np.abs(seen["lin_vel"]).max() < 10


def test_a_stray_frame_of_a_slow_stream_moves_the_reference_no_faster_than_a_fade():
    follower = Follower()
    far = follower.stand + np.eye(29)[ELBOW] * -1.5
    for count in range(200):
        if count % 10 == 0:
            follower.send(*([(0, 0, 0.8), (0, 0, 0), far] if count == 150 else []))
        assert np.abs(follower.step()["q"] - follower.stand).max() < 0.3
