"""rsl_rl's checkpoints, against torch running the same weights."""

import json
import os
import random
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import yaml

from rlrun.cli.main import main
from rlrun.errors import InputError
from rlrun.exports.actor_graph import ACTIVATIONS
from rlrun.exports.checkpoints import checkpoint_network
from rlrun.exports.loading import load_spec
from rlrun.exports.raw import RawSettings
from rlrun.files import File

torch = pytest.importorskip("torch")
nn = torch.nn
MODULES = dict(
    zip(
        ACTIVATIONS,
        "ELU SELU ReLU CELU LeakyReLU Tanh Sigmoid Softplus GELU Mish".split(),  # noqa: SIM905
        strict=True,
    )
)


def session(path):
    converted = checkpoint_network(RawSettings("", "", path), File(path, path.read_bytes()))
    return onnxruntime.InferenceSession(converted.data)


def save(folder, saved, **agent):
    (folder / "params").mkdir(exist_ok=True)
    (folder / "params/agent.yaml").write_text(yaml.safe_dump({"policy": agent}))
    torch.save(saved | {"iter": 7, "infos": None}, folder / "model_7.pt")
    return folder / "model_7.pt"


def mlp(activation="elu", outputs=4):
    torch.manual_seed(0)
    kind = getattr(nn, MODULES[activation])
    return nn.Sequential(nn.Linear(6, 9), kind(), nn.Linear(9, 5), kind(), nn.Linear(5, outputs))


def prefixed(prefix, values):
    return {prefix + name: value for name, value in values.items()}


def test_a_real_run_gives_the_network_that_its_trainer_exported(shared):
    run = shared / "training/checkpoints/g1_bow"
    exported = onnxruntime.InferenceSession(run / "exported/policy.onnx")
    early, last = session(run / "model_100.pt"), session(run / "model_999.pt")
    feed = {"obs": np.random.default_rng(0).normal(size=(1, 45)).astype("f")}
    np.testing.assert_allclose(last.run(None, feed), exported.run(None, feed), atol=1e-5)
    assert not np.allclose(early.run(None, feed), exported.run(None, feed), atol=0.01)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("version", [2, 3, 5])
def test_each_version_and_activation(tmp_path, version, activation):
    actor = mlp(activation)
    weights = actor.state_dict()
    statistics = {"_mean": torch.randn(1, 6), "_std": torch.rand(1, 6), "count": torch.tensor(3)}
    others = {"std": torch.ones(4), "critic.0.weight": torch.ones(1, 6)}
    saved = {
        2: {"model_state_dict": prefixed("actor.", weights) | others}
        | {"obs_norm_state_dict": statistics},
        3: {
            "model_state_dict": prefixed("actor.", weights)
            | prefixed("actor_obs_normalizer.", statistics)
            | prefixed("critic_obs_normalizer.", {"_mean": torch.ones(1, 6)})
        },
        5: {
            "actor_state_dict": prefixed("mlp.", weights)
            | prefixed("obs_normalizer.", statistics)
            | {"distribution.std_param": torch.ones(4)}
        },
    }[version]
    obs = torch.randn(1, 6)
    expected = actor((obs - statistics["_mean"]) / (statistics["_std"] + 0.01)).detach()
    (actions,) = session(save(tmp_path, saved, activation=activation)).run(
        None, {"obs": obs.numpy()}
    )
    np.testing.assert_allclose(actions, expected, atol=1e-5)


@pytest.mark.parametrize("cell", ["LSTM", "GRU"])
def test_recurrent_layers_and_a_spread_that_depends_on_the_state(tmp_path, cell):
    actor, memory = mlp(outputs=8), getattr(nn, cell)(3, 6, num_layers=2)
    weights = prefixed("actor.", actor.state_dict()) | prefixed(
        "memory_a.rnn.", memory.state_dict()
    )
    path = save(tmp_path, {"model_state_dict": weights}, activation="elu", state_dependent_std=True)
    network, inputs = session(path), torch.randn(5, 1, 3)
    feed = {port.name: np.zeros(port.shape, "f") for port in network.get_inputs()}
    for obs, expected in zip(inputs, actor(memory(inputs)[0]).detach(), strict=True):
        names = [port.name for port in network.get_outputs()]
        outputs = dict(zip(names, network.run(None, feed | {"obs": obs.numpy()}), strict=True))
        np.testing.assert_allclose(outputs.pop("actions"), expected[:, :4], atol=1e-5)
        feed = {name.replace("_out", "_in"): value for name, value in outputs.items()}


@pytest.mark.parametrize(
    ("extra", "agent", "words"),
    [
        ({}, {}, "--set activation"),
        ({"encoder.0.weight": torch.ones(2)}, {"activation": "elu"}, "encoder.0.weight"),
        ({}, {"activation": "elu", "distribution_cfg": {"class_name": "Beta"}}, "a Gaussian"),
    ],
)
def test_nothing_is_guessed(tmp_path, extra, agent, words):
    saved = {"model_state_dict": prefixed("actor.", mlp().state_dict()) | extra}
    with pytest.raises(InputError, match=words):
        session(save(tmp_path, saved, **agent))


def test_no_code_is_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="could run code"):
        session(save(tmp_path, {"model_state_dict": Trap()}, activation="elu"))
    assert not (tmp_path / "ran").exists()


def test_damage_is_refused_or_changes_nothing(tmp_path):
    path = save(
        tmp_path, {"actor_state_dict": prefixed("mlp.", mlp().state_dict())}, activation="elu"
    )
    whole, chance, feed = path.read_bytes(), random.Random(0), {"obs": np.ones((1, 6), "f")}
    expected, refused = session(path).run(None, feed), 0
    for _ in range(200):
        place = chance.randrange(len(whole))
        path.write_bytes(
            whole[:place] + chance.randbytes(3) + whole[place + chance.choice([3, 99]) :]
        )
        try:
            np.testing.assert_array_equal(session(path).run(None, feed), expected)
        except InputError:
            refused += 1
    assert refused > 100


def test_a_runs_folder_is_ranked_and_its_best_checkpoint_is_written(shared, tmp_path, capsys):
    (export,) = (shared / "exports/unitree_rl_lab/velocity").rglob("exported")
    run = shutil.copytree(export.parent, tmp_path / "run")
    graph = onnx.load(run / "exported/policy.onnx").graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    layers = [node.input[1:] for node in graph.node if node.op_type == "Gemm"]
    for iteration, noise in ((0, 1.0), (50, 0.0), (100, 0.3)):
        torch.manual_seed(0)
        weights = {
            f"actor.{2 * place}.{part}": torch.tensor(stored[name])
            for place, names in enumerate(layers)
            for part, name in zip(("weight", "bias"), names, strict=True)
        }
        noisy = {name: w + noise * w.std() * torch.randn_like(w) for name, w in weights.items()}
        torch.save({"model_state_dict": noisy}, run / f"model_{iteration}.pt")
    (run / "model_150.pt").write_bytes((run / "model_100.pt").read_bytes()[:5000])
    outputs = ["--json", str(tmp_path / "json"), "--export", str(tmp_path / "best")]
    assert main(["validate", str(run), *outputs]) == 0
    ranking = json.loads((tmp_path / "json").read_text())["ranking"]
    assert [row["path"] for row in ranking] == [f"{run}/model_{n}.pt" for n in (50, 100, 0, 150)]
    assert f"Deploy {run}/model_50.pt" in capsys.readouterr().out
    assert (
        load_spec(tmp_path / "best").network.file.data
        == load_spec(run / "model_50.pt").network.file.data
    )
