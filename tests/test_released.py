"""What an earlier release wrote still opens, and still does what it did."""

import csv
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from commands import FAST, rlrun

from rlrun.recording import layout
from rlrun.recording.reader import Recording

RELEASED = Path(__file__).parent / "released/05b6414"
RUN = json.loads((RELEASED / "run.json").read_text())
# rad. Processors round differently, but the policies damp that: with the joint readings scaled by
# 1 + 2e-6, targets stay within 1e-5. Scaled by 1.01, some move by 1e-2.
TOLERANCE = 1e-3
DEMO = json.loads((RELEASED / "demo_seed_3.json").read_text())


def test_its_recording_replays_and_exports(tmp_path):
    exports = ["--csv", tmp_path / "run.csv", "--report", tmp_path / "run.html"]
    output = rlrun("replay", RELEASED / "run.mcap", *exports)
    ticks = round(RUN["sim_time_s"] * 200)
    assert " → ".join(RUN["states"]) in output and f"{ticks} ticks (5.9 s) agree" in output
    assert "not closed" not in output
    with (tmp_path / "run.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row["tick"]) for row in rows] == list(range(ticks))
    assert {row["state"] for row in rows} == set(RUN["states"])
    assert "battery" not in rows[0]  # which format 1 did not record
    assert "bow" in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_its_table_exports_and_script_give_the_same_run(tmp_path):
    result = tmp_path / "run.json"
    result.write_text(json.dumps(RUN | {"states": []}))  # an earlier one is replaced
    files = ["--skills", RELEASED / "lab.yaml", "--script", RELEASED / "show.txt"]
    rlrun("--robot", "g1_23", *FAST, *files, "--json", result)
    ours = json.loads(result.read_text())
    assert ours.keys() >= RUN.keys()
    for key in ("states", "fault", "sim_time_s"):
        assert ours[key] == RUN[key]


@pytest.mark.parametrize("robot", DEMO)
def test_the_demo_commands_what_it_did(robot, tmp_path):
    rlrun("--robot", robot, *FAST, "--demo", "--seed", 3, "--record", tmp_path / "demo.mcap")
    batches = Recording(tmp_path / "demo.mcap").batches()
    targets = np.concatenate([batch.ticks["q_target"] for batch in batches])
    assert len(targets) == DEMO[robot]["ticks"]
    for tick, released in DEMO[robot]["q_target"].items():
        np.testing.assert_allclose(
            targets[int(tick)], released, rtol=0, atol=TOLERANCE, err_msg=tick
        )


@pytest.mark.parametrize(("joints", "size"), [(23, 1527), (29, 1869)])
def test_the_tick_message_of_format_2_keeps_its_bytes(joints, size):
    """If this fails, raise FORMAT_VERSION and pin the new layout beside this one."""
    fields = f"""
        tick:q time:d q:{joints}d dq:{joints}d tau:{joints}d quat:4d gyro:3d accel:3d lin_vel:3d
        torso_pos:3d velocity:3d gap:d robot_tick:q q_target:{joints}f dq_target:{joints}f
        tau_target:{joints}f kp:{joints}f kd:{joints}f casing:{joints}f winding:{joints}f
        motor_error:{joints}I root_pos:3f latency:f progress:f state:i step:i battery:f
        motor_enabled:{joints}b
    """
    codes = dict(field.split(":") for field in fields.split())
    dtype = layout.tick_dtype(joints, version=2)
    assert dtype.names == tuple(codes) and dtype.itemsize == size
    offset = 0
    for name, code in codes.items():
        assert dtype.fields[name] == (np.dtype("<" + code.replace("q", "i8")), offset), name
        offset += struct.calcsize("<" + code)
    assert layout.FORMAT_VERSION == 2 and layout.tick_dtype(joints) == dtype
