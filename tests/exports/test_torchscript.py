import io
import subprocess
import sys
import zipfile
from operator import attrgetter

import numpy as np
import onnxruntime
import pytest

from rlrun.errors import InputError
from rlrun.exports.torchscript import checked_archive, to_onnx
from rlrun.files import File, read_file

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.filterwarnings("ignore")


class Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.core, self.head = nn.LSTM(7, 5, num_layers=2), nn.Linear(5, 3)
        self.register_buffer("mean", torch.rand(7))
        self.register_buffer("short", torch.rand(2, 1, 5))
        self.register_buffer("lasting", torch.rand(2, 1, 5))

    def forward(self, x):
        out, (h, c) = self.core(((x - self.mean) / 2).unsqueeze(0), (self.short, self.lasting))
        self.short[:] = h
        self.lasting.copy_(c)
        return self.head(out.squeeze(0))


class Gru(nn.Module):
    def __init__(self):
        super().__init__()
        self.core, self.memory = nn.GRU(7, 5), torch.rand(1, 1, 5)

    def forward(self, x):
        out, h = self.core(x.unsqueeze(0), self.memory)
        self.memory = h
        return out[0]


class History(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(21, 3)
        self.register_buffer("frames", torch.zeros(3, 7))

    def forward(self, x):
        self.frames[:-1] = self.frames[1:].clone()
        self.frames[-1] = x[0]
        return self.head(self.frames.reshape(1, -1))


class Sliced(nn.Module):
    def forward(self, x):
        return x[:, :3] + x[:, 4:7]


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = 0

    def forward(self, x):
        self.steps += 1
        return x if self.steps < 1000 else -x


class Fading(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("gain", torch.ones(1))

    def forward(self, x):
        self.gain.mul_(0.9)
        return x * self.gain


class Noisy(nn.Module):
    def forward(self, x):
        return x + torch.randn_like(x)


class Pair(nn.Module):
    def forward(self, x):
        return x, x


def archive(module):
    buffer = io.BytesIO()
    torch.jit.save(torch.jit.script(module), buffer)
    return buffer.getvalue()


def convert(module, inputs=7):
    from rlrun.exports import torch_convert

    return onnxruntime.InferenceSession(torch_convert.convert(archive(module), inputs))


def nested():
    return nn.Sequential(nn.Sequential(Gru()), nn.Tanh())


def mlp():
    return nn.Sequential(nn.Linear(7, 5), nn.ELU(), nn.LayerNorm(5), nn.Linear(5, 3))


def assert_same_over_a_sequence(session, module):
    feed = {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()}
    for obs in np.random.default_rng(5).normal(size=(20, *feed["obs"].shape)).astype(np.float32):
        actions, *state = session.run(None, feed | {"obs": obs})
        feed = dict(zip(feed, [obs, *state], strict=True))
        with torch.no_grad():
            np.testing.assert_allclose(actions, module(torch.from_numpy(obs)), atol=1e-4)


@pytest.mark.parametrize(
    ("build", "state", "names"),
    [
        (mlp, [], ""),
        (Lstm, ["short", "lasting"], "hc"),
        (Gru, ["memory"], "h"),
        (History, ["frames"], "h"),
        (nested, ["0.0.memory"], "h"),
    ],
)
def test_hidden_state_becomes_explicit_and_starts_from_zero(build, state, names):
    module = build().eval()
    session = convert(module)
    assert [value.name for value in session.get_inputs()] == ["obs", *(f"{n}_in" for n in names)]
    outputs = [value.name for value in session.get_outputs()]
    assert outputs == ["actions", *(f"{n}_out" for n in names)]
    assert all(isinstance(size, int) for value in session.get_outputs() for size in value.shape)
    for name in state:
        attrgetter(name)(module).zero_()
    assert_same_over_a_sequence(session, module)


@pytest.mark.parametrize("build", [mlp, Lstm, lambda: torch.jit.trace(Sliced(), torch.zeros(1, 7))])
def test_another_width_converts_with_the_real_one(build):
    assert convert(build(), inputs=9).get_inputs()[0].shape == [1, 7]


@pytest.mark.parametrize(
    ("build", "reason"),
    [(Counter, "`steps`"), (Fading, "`gain`"), (Noisy, "off by"), (Pair, "a tuple")],
)
def test_what_cannot_be_verified_is_refused(build, reason):
    with pytest.raises(ValueError, match=reason):
        convert(build())


def test_conversion_is_quiet_and_the_cache_needs_no_torch(tmp_path, capfd, monkeypatch):
    module, path = mlp(), tmp_path / "policy.pt"
    path.write_bytes(archive(module))
    (tmp_path / "torch.py").write_text("raise SystemExit('imported from the export')")
    monkeypatch.chdir(tmp_path)
    converted = to_onnx(read_file(path, 1 << 30), 7)
    assert capfd.readouterr() == ("", "")
    assert_same_over_a_sequence(onnxruntime.InferenceSession(converted.data), module)

    changed = archive(mlp())
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delattr(subprocess, "run")
    assert to_onnx(read_file(path, 1 << 30), 7) == converted
    path.write_bytes(changed)
    with pytest.raises(InputError, match=r"pip install '\.\[torch\]'"):
        to_onnx(read_file(path, 1 << 30), 7)


def test_files_that_are_not_torchscript_are_named(tmp_path):
    path = tmp_path / "model.pt"
    for zipped in (True, False):
        torch.save(mlp().state_dict(), path, _use_new_zipfile_serialization=zipped)
        with pytest.raises(InputError, match="training checkpoint"):
            to_onnx(read_file(path, 1 << 30), 7)
    for contents, reason in ((archive(mlp())[:900], "cut"), (b"version https://git-lfs", "LFS")):
        path.write_bytes(contents)
        with pytest.raises(InputError, match=reason):
            to_onnx(read_file(path, 1 << 30), 7)


@pytest.mark.parametrize(
    "line",
    [
        'torch.save(x, "out")',
        'x.save("out")',
        'torch.from_file("out", True, 1)',
        "print(x)",
        'getattr(torch, "sa" "ve")(x, "out")',
        'ops.debugprims.load_tensor("out")',
        "__torch__.torch.classes.profiling._ScriptProfile()",
        "def __setstate__(self, state): pass",
    ],
)
def test_code_with_effects_is_refused_before_it_is_loaded(tmp_path, line):
    buffer = io.BytesIO(archive(Sliced()))
    checked_archive(File(tmp_path, buffer.getvalue()))
    with zipfile.ZipFile(buffer, "a") as file:
        file.writestr("archive/code/__torch__/more.py", line)
    with pytest.raises(InputError, match="nothing was run"):
        checked_archive(File(tmp_path, buffer.getvalue()))


@pytest.mark.parametrize(
    ("export", "width"), [("rl_sar/locomotion", 96), ("unitree_rl_gym/g1", 47)]
)
def test_public_recurrent_networks_match_their_traces(shared, export, width):
    from rlrun.exports import torch_convert

    (path,) = (shared / "exports" / export).rglob("*.pt")
    converted = torch_convert.convert(checked_archive(File(path, path.read_bytes())), width)
    session = onnxruntime.InferenceSession(converted)
    golden = np.load(shared / "exports" / export / "golden.npz")
    h = c = np.zeros(session.get_inputs()[1].shape, np.float32)
    for obs, expected in zip(golden["obs"], golden["action"], strict=True):
        actions, h, c = session.run(None, {"obs": obs[None], "h_in": h, "c_in": c})
        np.testing.assert_allclose(actions[0], expected, atol=1e-4)
