"""Clips, streams and named commands, with public policies in the simulator."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import families
import numpy as np
import pytest
from commands import FAST
from commands import rlrun as command_line
from driving import Bench, Operated, starter
from made_exports import G1_29

import rlrun
from rlrun.exports.formats import read_export
from rlrun.exports.loading import load_spec
from rlrun.exports.resolve import build_spec
from rlrun.exports.trackers import with_clip
from rlrun.fsm.events import Event
from rlrun.fsm.limits import TargetLimiter
from rlrun.fsm.skills import Skills
from rlrun.interfaces.program import Program
from rlrun.recording.reader import Recording
from rlrun.session.choices import choose
from rlrun.session.policies import Policies
from rlrun.validation.trials import Environment
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = rlrun.Sim(headless=True, fast=True)


def ticks_of(path, state=None):
    recording = Recording(path)
    ticks = np.concatenate([batch.ticks for batch in recording.batches()])
    return ticks if state is None else ticks[ticks["state"] == recording.states.index(state)]


def stand(run):
    run.request("get_up")
    run.request("locomotion")


def example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments, "--fast"]
    subprocess.run(command, check=True, capture_output=True)


def test_any_clip_of_a_library_is_led_in_played_and_replayed(shared, tmp_path):
    clips = sorted(shared.glob("motions/g1/M_*.csv"))[-9:]
    tracker, record = families.path(shared, "twist2"), tmp_path / "run.mcap"
    with rlrun.Session(backend=QUICK, tracker=tracker, skills=clips, fps=60, record=record) as run:
        stand(run)
        for requests in (["M_ShortMove14"], ["previous", "play"]):
            for name in requests:
                run.request(name)
            while run.state != "locomotion":
                run.wait(0.5)
    assert run.outcome.states[3:] == ["M_ShortMove14", "locomotion", "M_ShortMove13", "locomotion"]
    assert run.fault is None and "agree" in command_line("replay", record)
    assert record.stat().st_size < 3 * tracker.stat().st_size + sum(c.stat().st_size for c in clips)
    played = ticks_of(record, "M_ShortMove14")
    clip = np.loadtxt(clips[-2], delimiter=",")[::3, 7:]  # at 20 Hz
    shifts = [played["q"][start::10][: len(clip)] - clip for start in range(200, 350, 10)]
    assert min(np.sqrt(np.mean(np.square(error))) for error in shifts) < 0.12
    assert np.abs(played["dq"][:150]).max() < 8  # it does not jump to the first frame


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--skill CSV", "add --tracker"),
        ("--tracker TWIST2 --skill CSV", "pass --fps"),
        ("--tracker TWIST2 --skill nowhere.csv", "nowhere.csv"),
        ("--tracker DANCE", "a policy for one motion"),
        ("--tracker WBC --skill GETUP", "pass it as --get-up"),
        ("--tracker WBC --get-up LIEDOWN", "pass it as --get-down"),
        ("--tracker WBC --get-down CSV --fps 60", "pass it as --skill"),
        ("--get-up WBC", "one end standing"),
        ("--start back", "add --get-up"),
        ("--get-up WALK", "gets the robot up from no side"),
    ],
)
def test_what_is_missing_or_misplaced_is_named(shared, flags, named):
    paths = {
        "CSV": shared / "motions/g1/M_ShortMove14.csv",
        "TWIST2": families.path(shared, "twist2"),
        "WBC": families.path(shared, "wbc_mjlab"),
        "GETUP": families.wbc_clip(shared, "getup_01"),
        "LIEDOWN": families.wbc_clip(shared, "liedown_01"),
        "DANCE": G1_29.starter("dance"),
        "WALK": G1_29.starter("walk"),
    }
    words = [paths.get(word, word) for word in flags.split()]
    assert named in command_line("--robot", "g1_29", *FAST, "--demo", *words, status=2)


def test_a_library_is_judged_clip_by_clip_with_the_moment_of_each_failure(shared, tmp_path):
    rows = np.loadtxt(shared / "motions/g1/M_ShortMove14.csv", delimiter=",")
    folder = tmp_path / "clips"
    folder.mkdir()
    np.savetxt(folder / "sound.csv", rows, delimiter=",")
    rows[240:330, [7, 13]] = -2.4  # from 4 s, both legs are raised before the face
    np.savetxt(folder / "spoilt.csv", rows, delimiter=",")
    options = "--tracker", families.path(shared, "twist2"), "--fps", 60, "--json", tmp_path / "out"
    said = command_line("validate", folder, *options, status=1)
    sound, spoilt = json.loads((tmp_path / "out").read_text())["ranking"]
    assert "can do 1 of these 2" in said and sound["goes_wrong_at_s"] is None
    assert "spoilt" in spoilt["path"] and 4 < spoilt["goes_wrong_at_s"] < 6
    said = command_line("validate", folder / "spoilt.csv", *options, status=1)
    assert "Cause: motion_file" in said


@pytest.mark.parametrize("family", ["twist2", "falcon", "openhomie"])
def test_each_family_passes_as_it_comes(shared, family):
    chosen = [f"--set=preset={name}" for name in families.PRESETS.get(family, {}).values()]
    assert "warning" not in command_line("validate", families.path(shared, family), *chosen)


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"named_commands.height.low": -0.5}, "with height at -0.5"),
        (
            {"observations.3": {"term": "constant", "params": {"values": 1.5}}},
            "told to change its height",
        ),
    ],
)
def test_the_verdict_tries_the_ranges_of_named_commands(shared, change, rule):
    policy = Environment().policy_under_test(load_spec(families.path(shared, "falcon"), change))
    assert rule in " ".join(found.text for found in Validator(Workers()).judge(policy).broken)


def test_the_example_makes_falcon_wave_while_it_walks(shared, tmp_path):
    example("walk_and_wave.py", families.path(shared, "falcon"), "--record", tmp_path / "run")
    ticks = ticks_of(tmp_path / "run", "locomotion")
    walking = ticks[400:1200]
    assert np.linalg.norm(walking["root_pos"][-1] - walking["root_pos"][0]) > 1.2
    assert walking["q"][:, 22].max() < -1.2 and np.ptp(walking["q"][:, 24]) > 0.7
    assert ticks["root_pos"][1790, 2] == pytest.approx(0.6, abs=0.03)
    assert ticks["root_pos"][-1, 2] > 0.72  # it has stood up again for get_down
    assert "agree" in command_line("replay", tmp_path / "run")


def test_the_example_makes_twist2_follow_a_stream(shared, tmp_path):
    clip = shared / "motions/g1/M_ShortMove12.csv"
    tracker = families.path(shared, "twist2")
    example("follow_stream.py", tracker, clip, "--fps", "60", "--record", tmp_path / "run")
    angles = np.loadtxt(clip, delimiter=",")[::3, 7:]
    followed = ticks_of(tmp_path / "run", "stream")["q"][20::10][: len(angles)]  # 0.1 s later
    assert np.sqrt(np.mean(np.square(followed - angles))) < 0.6 * np.sqrt(angles.var(0).mean())
    assert "stream → locomotion → get_down → passive\n" in command_line("replay", tmp_path / "run")


def test_frames_are_checked_and_leaving_a_stream_goes_by_way_of_the_stand(shared):
    crouch = G1_29.default_dof_pos.copy()
    crouch[[0, 3, 4, 6, 9, 10]] = 2 * [-1.0, 1.8, -0.8]
    frame = (0, 0, 0.52), (1, 0, 0, 0), crouch
    with rlrun.Session(backend=QUICK, tracker=families.path(shared, "wbc_mjlab")) as run:
        stand(run)
        with pytest.raises(rlrun.Refused, match="ask for stream first"):
            run.stream(*frame)
        run.request("stream")
        for place, bad in enumerate([(0, np.nan, 1), (0.5, 0, 0, 0), crouch[:23]]):
            with pytest.raises(
                rlrun.InputError, match=("root_pos", "root_quat", "29 finite")[place]
            ):
                run.stream(*frame[:place], bad, *frame[place + 1 :])
        for _ in range(100):
            run.stream(*frame)
            run.wait(0.02)
        assert run.reading.q[3] > 1.4
        run.request("locomotion")
        assert run.reading.q[3] < 0.7
        run.wait(2)
    assert run.fault is None


def falcon(shared):
    bench = Operated(Skills(G1_29, load_spec(families.path(shared, "falcon")), []))
    bench.state.q[:] = bench.controller.skills.locomotion.policy.hold_command.q
    bench.reach("locomotion")
    return bench, bench.machine.skill.commands


def test_a_persons_height_holds_and_overrules_a_programs_until_that_changes(shared):
    bench, limiter = falcon(shared)
    program = Program(bench.io, hardware=False)
    program.waiting = True
    program.command({"height": 0.7, "waist": (9, 9, 9)})
    bench.run(0.1)
    assert limiter.values["waist"] == pytest.approx((0.1, 0, 0))
    for _ in range(9):
        bench.run(0.01, Event.LOWER)
    bench.run(2)
    assert (limiter.values["height"], limiter.values["waist"]) == ((0.5,), (1, 0, 0))
    program.command({"height": 0.6})
    bench.run(1)
    assert limiter.values["height"] == (0.6,)
    bench.run(0.01, Event.LOWER)
    bench.run(1.1, Event.HALT)
    assert limiter.at_defaults


def test_the_stepping_flag_follows_the_velocity_unless_it_is_given(shared):
    bench, limiter = falcon(shared)

    def seen(seconds, velocity, **commands):
        for _ in range(round(seconds * 200)):
            Bench.tick(bench, velocity=velocity, commands=commands)
        frame = bench.machine.skill.policy.observation[-115:]
        return frame[36], frame[34]

    assert seen(0.1, (0.5, 0, 0)) == (1, 0.5)
    assert seen(0.3, (0.0, 0, 0)) == (1, 0) and seen(0.4, (0.0, 0, 0)) == (0, 0)
    assert seen(0.1, (0.5, 0, 0), stepping=(0.2,)) == (0, 0)
    assert seen(0.1, (0.0, 0, 0), stepping=(1,)) == (1, 0) and not limiter.at_defaults


def test_a_script_gives_named_commands_and_one_that_is_not_taken_ends_it(shared, tmp_path):
    script = tmp_path / "script"
    script.write_text("get_up\nlocomotion\nheight 0.6\nvelocity 0 0 0\nwait 2\nstop\nheight 0.6")
    flags = "--robot", "g1_29", *FAST, "--script", script
    assert "line 3" in command_line(*flags, status=2)
    options = "--locomotion", families.path(shared, "falcon"), "--record", tmp_path / "run"
    assert "height refused: passive takes no" in command_line(*flags, *options, status=1)
    assert ticks_of(tmp_path / "run", "locomotion")["root_pos"][-1, 2] < 0.66


def test_the_torque_cap_gives_the_producers_targets(shared):
    spec = load_spec(families.path(shared, "wbc_mjlab"))
    golden = dict(np.load(shared / "families/golden/wbc_mjlab.flip_01.npz"))
    limiter, command = TargetLimiter(spec, G1_29), rlrun.JointCommand(29)
    assert np.abs(golden["q_target"] - golden["q_target_capped"]).max() > 3
    for k, capped in enumerate(golden["q_target_capped"]):
        command.q[:], command.kp[:], command.kd[:] = (
            golden[n][k] for n in ("q_target", "kp", "kd")
        )
        state = rlrun.RobotState(*(golden[key][k] for key in ("q", "dq", "quat", "gyro")))
        assert limiter.adjust(command, state, True).q == pytest.approx(capped, abs=1e-4)


def test_targets_relative_to_the_present_angles_move_with_the_joints_between_steps():
    walker = load_spec(G1_29.starter("walk"), {"action_relative_to": "present"})
    bench = Bench(Skills(G1_29, walker, [starter("g1_29", "dance")])).reach("locomotion")
    at_step = bench.tick().q.copy()
    bench.state.q += 0.01
    assert bench.tick().q == pytest.approx(at_step + 0.01) and not bench.machine.stepped


def test_no_guard_trips_in_a_flip_that_the_tracker_can_do(shared):
    clip, tracker = families.wbc_clip(shared, "flip_01"), families.path(shared, "wbc_mjlab")
    assert "4 of 4 runs" in command_line("validate", clip, "--tracker", tracker)


def test_a_trackers_clip_is_read_upright_whichever_order_its_quaternions_have(tmp_path):
    dance = G1_29.starter("dance")
    table = np.loadtxt(dance / "motion.csv", delimiter=",")[:400]
    table[:, 3:7] = np.roll(table[:, 3:7], 1, axis=1)
    np.savetxt(tmp_path / "wxyz.csv", table, delimiter=",")
    tracker = read_export(dance).overridden({"any_motion": True})
    motion = build_spec(with_clip(tracker, tmp_path / "wxyz.csv", 50)).motion
    assert motion.up[:, 2].min() > 0.9


def test_a_folder_of_clips_loads_and_the_trackers_clip_settings_reach_each(shared, tmp_path):
    table = np.loadtxt(G1_29.starter("dance") / "motion.csv", delimiter=",")[:300]
    for name in ("height", "next"):
        np.savetxt(tmp_path / f"{name}.csv", table, delimiter=",")
    entries = {"tracker": families.path(shared, "twist2")}
    entries["locomotion"] = families.entry(shared, "openhomie")
    choices = choose(G1_29, entries, [tmp_path], None)
    overrides = {"tracker:motion_end": 2, "tracker:motion_fps": 50, "next:motion_end": 3}
    skills = Policies(G1_29, choices, overrides).skills().skills
    assert [skill.name for skill in skills] == ["height_1", "next_2"]
    assert "height.csv, 0 to 2.0 s at 50 fps, played by" in skills[0].spec.origin
    assert skills[1].spec.duration - skills[0].spec.duration == pytest.approx(1, abs=0.5)
    with pytest.raises(rlrun.InputError, match="a clip's setting"):
        Policies(G1_29, choose(G1_29, entries, [], None), {"tracker:motion_end": 2})


def test_a_stream_that_bows_deeply_can_still_be_left(shared):
    tracker = load_spec(families.path(shared, "twist2"))
    bench = Bench(Skills(G1_29, starter("g1_29", "walk"), [], tracker)).reach("locomotion")
    bench.run(1.5, Event.STREAM)
    bench.state.quat[:] = np.cos(0.35), 0, np.sin(0.35), 0
    bench.run(0.1, Event.HALT)
    assert bench.machine.entered[-2:] == ["stream", "locomotion"]


def test_homie_stands_still_in_a_deep_squat_and_the_csv_has_its_height(shared, tmp_path):
    walker = families.entry(shared, "openhomie")
    with rlrun.Session(backend=QUICK, locomotion=walker, record=tmp_path / "run") as run:
        stand(run)
        run.command(height=0.24)
        run.wait(2)
        run.command(height=0.24, velocity=(-0.8, 0, 0))
        run.wait(4)
    ticks = ticks_of(tmp_path / "run", "locomotion")
    assert run.fault is None and np.ptp(ticks["root_pos"][-700:, :2], axis=0).max() < 0.1
    command_line("replay", tmp_path / "run", "--csv", tmp_path / "run.csv")
    rows = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines()))
    assert {row["commands.height.0"] for row in rows} == {"", "0.24"}
    assert {row["commands.arms.13"] for row in rows} == {""}
