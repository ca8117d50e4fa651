import json
import os
import pty
import select
import signal
import subprocess
import termios

import made_exports as made
import pytest
from commands import FAST, RLRUN, environment, rlrun

from rlrun.recording.reader import Recording
from rlrun.robots.robot import load_robot

SEQUENCE = ["passive", "get_up", "locomotion", "dance", "locomotion", "get_down", "passive"]
WALK, DANCE = load_robot("g1_23").starter("walk"), load_robot("g1_23").starter("dance")


def scripted(tmp_path, script, *arguments, status=0, mode=FAST):
    (tmp_path / "script").write_text(script.replace("; ", "\r\n"), encoding="utf-8-sig")
    flags = ["--script", tmp_path / "script", "--json", tmp_path / "run.json"]
    output = rlrun("--robot", "g1_23", *mode, *flags, *arguments, status=status)
    return (
        output
        if status == 2
        else json.loads((tmp_path / "run.json").read_text()) | {"output": output}
    )


def commands_of(path):
    return b"".join(batch.ticks["q_target"].tobytes() for batch in Recording(path).batches())


@pytest.mark.parametrize("robot", ["g1_23", "g1_29"])
def test_the_demo_plays_the_whole_sequence(robot, tmp_path):
    rlrun("--robot", robot, *FAST, "--demo", "--json", tmp_path / "run.json")
    result = json.loads((tmp_path / "run.json").read_text())
    assert (result["states"], result["fault"]) == (SEQUENCE, None)
    assert result["sim_time_s"] == pytest.approx(43, abs=1) and result["loop_wall_s"] > 0


def test_a_seed_gives_the_same_run_paced_or_not(tmp_path):
    script = "get_up; locomotion; velocity 0.5 0 0.3; wait 0.5"
    runs = {"paced": (7, ["--sim", "mujoco"]), "fast": (7, FAST), "other": (8, FAST)}
    results = {
        name: scripted(tmp_path, script, "--seed", seed, "--record", tmp_path / name, mode=mode)
        for name, (seed, mode) in runs.items()
    }
    paced, fast, other = (commands_of(tmp_path / name) for name in runs)
    assert paced == fast != other
    assert "no display: running headless" in results["paced"]["output"]
    assert results["paced"]["loop_wall_s"] > results["paced"]["sim_time_s"] - 0.1


def test_a_fall_exits_1_and_ends_the_script(tmp_path):
    flags = ["--locomotion", WALK, "--set", "action_scale=0"]
    result = scripted(tmp_path, "get_up; locomotion; wait 9; get_up", *flags, status=1)
    assert (
        result["states"] == ["passive", "get_up", "locomotion", "passive"]
        and "tilt" in result["fault"]
    )


def test_reset_and_stop_start_over(tmp_path):
    result = scripted(tmp_path, "get_up; locomotion; reset; get_up; stop  # limp; wait 0.1")
    assert result["states"] == [*SEQUENCE[:3], "passive", "get_up", "passive"]


def test_a_table_names_skills_and_their_settings(tmp_path):
    short = {"path": os.path.relpath(DANCE, tmp_path), "set": {"motion_end": 1}}
    table = made.dump(tmp_path / "skills.yaml", {"skills": {"stroll": str(WALK), "bow": short}})
    script = "get_up; locomotion; bow; until locomotion; stroll; velocity 0.4 0 0; wait 1"
    result = scripted(tmp_path, script, "--skills", table, "--set", "bow:motion_start=0.5")
    assert result["states"][3:] == ["bow", "locomotion", "stroll"] and result["sim_time_s"] < 7


@pytest.mark.parametrize(
    ("script", "arguments", "words"),
    [
        ("get_up; dnace", [], "did you mean `dance`"),
        ("wait soon", [], "line 1"),
        ("get_up", ["--skill", "nowhere"], "no such file"),
        ("get_up", ["--skill", DANCE, "--locomotion", WALK, "--set", "dt=1"], "dance:dt="),
        ("get_up", ["--scene", WALK / "config.yaml"], "MJCF"),
        ("get_up", ["--record", WALK / "config.yaml"], "never overwritten"),
        ("get_up", ["--yes"], "--yes"),
    ],
)
def test_bad_input_exits_2_before_anything_moves(tmp_path, script, arguments, words):
    output = scripted(tmp_path, script, *arguments, status=2)
    assert words in output and "→" not in output


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_keys_drive_it_and_the_terminal_is_restored(ending):
    screen, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    command = [*RLRUN, "--robot", "g1_23", *FAST]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, env=environment()) as run:
        try:
            for typed, awaited in [
                ("", "passive |"),
                ("1", "get up first"),
                ("0", "get_up 100%"),
                ("1", "locomotion |"),
                ("ww\x1b[Aq", "vx +0.20 vy +0.00 yaw +0.10"),  # the arrow key is not an A
                ("\r", "paused"),
                ("p", "→ passive"),
            ]:
                os.write(screen, typed.encode())
                seen = b""
                while awaited.encode() not in seen:
                    assert select.select([screen], [], [], 30)[0] and len(seen) < 20_000, seen
                    seen += os.read(screen, 4096)
            assert termios.tcgetattr(terminal) != before
        finally:
            run.send_signal(ending)
    assert run.returncode == 0 and termios.tcgetattr(terminal) == before
