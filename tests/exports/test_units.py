"""Numbers, units and rates that would be misread in silence."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import made_exports as made
import numpy as np
import pytest

import rlrun
from rlrun.exports.loading import load_spec
from rlrun.files import parse_yaml
from rlrun.motions.readers import read_clip

DANCE = made.G1_23.starter("dance")
MOTION_TERM = "whole_body_tracking/motion_command"


@pytest.mark.parametrize(
    ("text", "value"), [("040", 40), ("-010", -10), ("0", 0), ("0x10", 16), ("1:30", "1:30")]
)
def test_a_leading_zero_is_not_octal(text, value):
    assert parse_yaml(text, "--set") == value


def test_numbers_may_be_quoted():
    quoted = {"format_version": "1", "dt": "0.005", "decimation": "4", "dof_pos_scale": "1.0"}
    assert load_spec(DANCE, quoted).settings == load_spec(DANCE).settings


def test_a_length_in_milliseconds_is_refused():
    with pytest.raises(rlrun.InputError, match=r"(?s)motion_length.*24100 s.*lasts 24\.1 s"):
        load_spec(DANCE, {"motion_length": 24100})
    assert load_spec(DANCE, {"motion_length": 30}).duration == 30


@pytest.mark.parametrize(("factor", "unit"), [(100, "centimetres"), (1000, "millimetres")])
def test_a_root_position_in_another_unit_is_named(tmp_path, factor, unit):
    rows = made.dance_rows()
    rows[:, :3] *= factor
    np.savetxt(tmp_path / "clip.csv", rows, delimiter=",")
    with pytest.raises(rlrun.InputError, match=f"(?s){unit}.*divide the positions by {factor}"):
        read_clip(tmp_path / "clip.csv")


def test_the_rate_of_a_csv_is_never_guessed_nor_carried_over_from_another(tmp_path):
    other = shutil.copy(made.DANCE_CSV, tmp_path / "other.csv")
    motion = {"motion_file": str(other), "motion_joint_mapping": made.SLOTS}
    untouched = made.rl_sar(tmp_path, 46, observations=[MOTION_TERM], **motion)
    assert load_spec(untouched).motion.fps == 50  # as rl_sar plays it
    for export, overrides in (
        (DANCE, {"motion_fps": None}),
        (DANCE, {"motion_file": other}),
        (untouched, {"motion_file": made.DANCE_CSV}),
    ):
        with pytest.raises(rlrun.InputError, match="motion_fps: RATE"):
            load_spec(export, overrides)
        assert load_spec(export, overrides | {"motion_fps": 30}).motion.fps == 30


def test_a_variant_is_a_folder_and_takes_over_no_other_robots_files(tmp_path):
    package = shutil.copytree(Path(rlrun.__file__).parent, tmp_path / "rlrun")
    for name in ("g1_29_heavy", "g1_00"):
        variant = package / "robots" / name
        shutil.copytree(package / "robots/g1_29", variant, ignore=shutil.ignore_patterns("starter"))
        base = (variant / "base.yaml").read_text(encoding="utf-8")
        (variant / "base.yaml").write_text(base.replace("g1_29:", f"{name}:"), encoding="utf-8")
    (tmp_path / "script").write_text("get_up\nlocomotion\ndance")

    def run(*arguments):
        command = [sys.executable, "-m", "rlrun", *arguments]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(
            command, env=environment, text=True, stdin=subprocess.DEVNULL
        )

    flags = ["--sim", "mujoco", "--headless", "--fast", "--script", tmp_path / "script"]
    assert "→ dance" in run("--robot", "g1_29_heavy", *flags)
    clip = package / "robots/g1_29/starter/dance/motion.csv"
    assert "robot   g1_29\n" in run("motion", "info", clip, "--fps", "50")
