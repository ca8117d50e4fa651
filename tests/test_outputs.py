"""Every output of every command: checked before the work, and then whole or absent."""

import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import made_exports as made
import pytest
from commands import FAST, environment, rlrun

from rlrun import outputs
from rlrun.cli.main import main

RECORDING = Path(__file__).parent / "released/05b6414/run.mcap"
WALK = made.G1_23.starter("walk")
RUN = f"--robot g1_23 {' '.join(FAST)} --skill missing"
# Each command's input is missing, so an error about the output shows that it was checked first.
OUTPUTS = {
    f"{RUN} --json": "out.json",
    f"{RUN} --record": "out.mcap",
    f"{RUN} --video": "out.mp4",
    "validate missing --json": "out.json",
    "validate missing --report": "out.html",
    "validate missing --fix": "out",
    "import missing": "out",
    "replay missing --csv": "out.csv",
    "replay missing --report": "out.html",
    "replay missing --video": "out.gif",
    "motion convert missing --fps 30": "out.csv",
    "motion convert --layout mjlab missing": "out.npz",
    "motion play missing --video": "out.mp4",
}
CONVERT = ["motion", "convert", made.DANCE_CSV, "--fps", 50]
WRITERS = {
    "run.csv": ["replay", RECORDING, "--csv"],
    "clip.csv": CONVERT,
    "clip.npz": [*CONVERT, "--layout", "mjlab"],
    "new/export": ["import", WALK],
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refusal(capsys):
    """What a command says as it exits with 2, having changed nothing."""

    def run(*words):
        before = contents()
        assert main(" ".join(words).split()) == 2
        assert contents() == before
        error = capsys.readouterr().err
        assert "missing" not in error
        return error

    return run


@pytest.mark.parametrize(("command", "name"), OUTPUTS.items())
def test_a_bad_destination_is_refused_before_any_work(refusal, command, name):
    Path(name).write_text('{"of": "the user"}')
    Path(f"loop_{name}").symlink_to(f"loop_{name}")
    Path(f"folder_{name}/theirs").mkdir(parents=True)
    for path in (name, f"{name}/{name}", f"loop_{name}", f"folder_{name}", "long" * 70 + name):
        assert path in refusal(command, path)


@pytest.mark.parametrize("command", [c for c in OUTPUTS if "video" in c or "convert" in c])
def test_an_unknown_ending_is_refused_before_any_work(refusal, command):
    assert "out.avi: ending" in refusal(command, "out.avi")


@pytest.mark.parametrize(
    "command",
    [
        "replay missing --csv out --report ./out",
        "validate missing --json out --fix out",
        f"{RUN} --json out --record out",
    ],
)
def test_two_outputs_cannot_share_a_file(refusal, command):
    assert "the same file twice" in refusal(command)


def test_a_result_replaces_only_its_own_kind(refusal):
    for _ in range(2):
        assert main(["validate", "gone", "--json", "verdict", "--report", "page"]) == 2
        assert json.loads(Path("verdict").read_text())["path"] == "gone"
    assert main(["validate", "other", "--json", "verdict", "--report", "page"]) == 2
    assert "other" in Path("verdict").read_text() and b"other" in Path("page").read_bytes()
    assert "another kind" in refusal(RUN, "--json verdict")
    assert "another kind" in refusal("validate missing --json page")
    assert "another kind" in refusal("replay missing --report verdict")


def test_json_may_go_to_a_stream():
    assert '"verdict": "fail"' in rlrun("validate", "gone", "--json", "/dev/stdout", status=2)


def fill_disk_at(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_nothing_and_names_the_file(name):
    room = 400_000 if name == "run.csv" else 100_000  # a replay first unpacks its policies
    output = rlrun(*WRITERS[name], name, status=2, preexec_fn=fill_disk_at(room))
    assert f"rlrun: {name}" in output and ".part" not in output
    assert not contents()


def test_a_full_disk_keeps_the_earlier_result():
    flags = ["validate", "gone", "--json", "verdict"]
    main(flags)
    before = contents()
    assert "rlrun: verdict: " in rlrun(*flags, status=2, preexec_fn=fill_disk_at(20))
    assert contents() == before


# The last moment at which a signal can spoil an output: it is written, and about to be named.
SIGNALLED = """
import signal, sys
from rlrun.cli.main import main
def hook(event, arguments):
    if event == "os.rename" and arguments[1].endswith(sys.argv[1]):
        signal.raise_signal(int(sys.argv[2]))
signal.signal(signal.SIGINT, signal.default_int_handler)  # whatever the tests were started with
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sys.addaudithook(hook)
sys.exit(main(sys.argv[3:]))
"""


@pytest.mark.parametrize(
    ("name", "last_file", "ending"),
    [
        ("run.csv", "run.csv", signal.SIGINT),
        ("clip.csv", "clip.csv", signal.SIGTERM),
        ("clip.npz", "clip.npz", signal.SIGHUP),
        ("new/export", "export/config.yaml", signal.SIGTERM),
    ],
)
def test_a_signal_leaves_nothing(name, last_file, ending):
    words = map(str, [last_file, ending.value, *WRITERS[name], name])
    command = [sys.executable, "-c", SIGNALLED, *words]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=60)
    assert (done.returncode, done.stderr) == (128 + ending, "")
    assert not contents()


def test_a_link_to_an_earlier_result_stays_a_link():
    Path("latest").symlink_to("first")
    outputs.write_json(Path("latest"), [1])
    assert Path("latest").is_symlink() and json.loads(Path("first").read_text()) == [1]
