"""Reading event files: every version's tags, resumed runs, and damage."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

pytest.importorskip("tensorboard")

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary import Writer
from tensorboard.util.tensor_util import make_tensor_proto

from rlrun.curves import events, logs
from rlrun.curves.events import EventFile
from rlrun.curves.logs import find_runs, read_log
from rlrun.curves.review import Review
from rlrun.errors import InputError

REWARD = "Train/mean_reward"


def read(path):
    ((run,),) = [found.items() for found in find_runs([path])]
    return read_log(*run)


def points(file):
    return {
        (tag, *point) for tag, part in file.scalars.items() for point in zip(*part, strict=True)
    }


def test_a_real_file_reads_as_tensorboard_reads_it(shared):
    (path,) = (shared / "training/curves/g1_host_getup_stub").glob("events.*")
    theirs = LegacyEventFileLoader(str(path)).Load()
    expected = {(v.tag, e.step, v.simple_value) for e in theirs for v in e.summary.value}
    assert points(EventFile(path)) == expected


@pytest.mark.parametrize(
    "tags",
    [
        "Train/mean_reward Policy/mean_noise_std Loss/value_function Episode/rew_a "
        "Episode/terrain_level",
        "Train/mean_reward Policy/mean_std Loss/value Episode_Reward/a Curriculum/terrain_level",
        "Training/mean_reward Model/mean_policy_std Loss/value Episode_Reward/a "
        "Curriculum/terrain_level",
    ],
)
def test_each_versions_tags_mean_the_same(runs, tags):
    tags = tags.split()
    scalars = {tag: [place] for place, tag in enumerate(tags)} | {f"{tags[0]}/time": [9]}
    log = read(runs.write("run", scalars))
    found = {name: curve.values.item() for name, curve in log.curves.items()}
    assert found == {
        "reward": 0,
        "std": 1,
        "value_loss": 2,
        "term/a": 3,
        "curriculum/terrain_level": 4,
    }


def test_scalars_may_be_tensors(tmp_path):
    writer = Writer(str(tmp_path))
    for step in range(3):
        writer.add_scalar(REWARD, step / 2, step)
    writer.close()
    assert read(tmp_path).curves["reward"].values.tolist() == [0, 0.5, 1]


def test_text_images_and_vectors_are_passed_over(runs):
    values = [
        Summary.Value(tag="text", tensor=make_tensor_proto("words")),
        Summary.Value(tag="vector", tensor=make_tensor_proto([1.0, 2.0])),
        Summary.Value(tag="image", image=Summary.Image(encoded_image_string=bytes(100_000))),
        Summary.Value(tag=REWARD, simple_value=2),
    ]
    file = EventFile(runs.write_summaries("run", [(7, Summary(value=[v])) for v in values]))
    assert (points(file), file.problems) == ({(REWARD, 7, 2)}, [])


def test_the_later_file_wins_from_its_first_iteration_on(runs):
    runs.write("out/log", {REWARD: [1] * 10}, began=999)  # its name sorts last
    runs.write("out/log", {REWARD: [2] * 3}, first=4, began=1000)
    runs.write("out/log", {}, began=1001)
    log = read(runs.folder / "out")
    assert log.curves["reward"].values.tolist() == [1, 1, 1, 1, 2, 2, 2]
    assert log.starts == [0, 4]


def test_a_folder_of_runs_has_each_once(runs):
    first = runs.write("a", {REWARD: [1]})
    runs.write("b", {REWARD: [1]})
    runs.write("died", {})
    (runs.folder / "latest").symlink_to(first.parent)
    (runs.folder / "b/up").symlink_to(runs.folder)
    review = Review([runs.folder, first])
    assert [run.name for run in review.runs] == [str(runs.folder / name) for name in "ab"]
    assert review.skipped == [str(runs.folder / "died")]


def test_a_cut_last_record_costs_only_itself(runs):
    path = runs.write("run", {REWARD: [1, 2, 3]})
    whole = path.read_bytes()
    for missing in range(1, 50):
        path.write_bytes(whole[:-missing])
        log = read(path)
        assert log.curves["reward"].values.tolist() == [1, 2]
        assert "being written" in log.notes[0]


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 3000), st.integers(0, 100), st.binary(max_size=20))
def test_damage_is_told_and_never_becomes_a_value(runs, at, removed, inserted):
    path = runs.write("run", {REWARD: np.arange(60.0)})
    whole = path.read_bytes()
    truth = points(EventFile(path))
    path.write_bytes(whole[:at] + inserted + whole[at + removed :])
    file = EventFile(path)
    assert points(file) <= truth
    assert len(points(file)) >= at // 60 - 1
    assert file.problems or len(truth - points(file)) * 50 <= removed  # whole records were cut out


def test_limits_are_stated(runs, monkeypatch):
    path = runs.write("run/log", {REWARD: [1], "a": [1], "b": [1]})
    monkeypatch.setattr(events, "MAX_TAGS", 2)
    with pytest.raises(InputError, match="more than 2 tags"):
        read(path)
    monkeypatch.setattr(logs, "MAX_FOLDERS", 2)
    with pytest.raises(InputError, match="more than 2 folders"):
        read(runs.folder)
    with path.open("ab") as file:
        file.truncate(logs.MAX_BYTES + 1)
    with pytest.raises(InputError, match="at most 2048 MB"):
        read(path)
