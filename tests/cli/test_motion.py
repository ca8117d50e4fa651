import re

import imageio_ffmpeg
import mujoco
import numpy as np
import pytest
from motions.made_people import Rig, bvh, smpl, soles, walk

from rlrun.cli.main import main
from rlrun.motions.order import joint_order
from rlrun.motions.readers import read_clip
from rlrun.robots.robot import load_robot


def turning(robot, times):
    """Rows of a CSV: walking along x at 0.5 m/s and turning at 2 rad/s, with every joint moving."""
    times = np.asarray(times)[:, None]
    zero, rates = 0 * times, np.linspace(-0.1, 0.1, robot.joints)
    root = [0.5 * times, zero, zero + 0.85, zero, zero, np.sin(times), np.cos(times)]
    return np.hstack([*root, robot.default_dof_pos + rates * times])


@pytest.fixture
def motion(tmp_path, monkeypatch, capsys):
    """Runs `rlrun motion` in a folder that holds `table` as in.csv."""
    monkeypatch.chdir(tmp_path)

    def run(words, table=None, status=0):
        if table is not None:
            np.savetxt("in.csv", table, delimiter=",")
        found = main(["motion", *map(str, words.split() if isinstance(words, str) else words)])
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


G1 = load_robot("g1_29")
SECOND = turning(G1, np.arange(31) / 30)


def test_info_gives_each_violation_with_its_time(motion):
    assert "Within the joints' ranges" in motion("info in.csv --fps 30", SECOND)
    table = SECOND.copy()
    table[6:10, 7 + 5] = 0.4
    table[15:, 7 + 18] += 1.3
    table[24:28, 2] = 0.7
    printed = motion("info in.csv --fps 30", table)
    assert "joint limit: left_ankle_roll_joint, 0.400 rad" in printed and "0.20-0.30 s" in printed
    assert "joint speed: left_elbow_joint, 39.0 rad/s (rated 37) at 0.47 s" in printed
    assert "ground penetration: right_ankle_roll_link" in printed and "0.80-0.90 s" in printed


@pytest.mark.parametrize("name", ["g1_23", "g1_29"])
@pytest.mark.parametrize("layout", ["mjlab", "beyondmimic"])
def test_an_npz_has_the_resampled_motion_and_mujocos_velocities(motion, tmp_path, name, layout):
    robot = load_robot(name)
    motion(f"convert in.csv out.npz --fps 30 --layout {layout}", turning(robot, np.arange(31) / 30))
    saved = np.load("out.npz")
    names = robot.joint_names if layout == "mjlab" else robot.isaac_lab_names
    assert saved["fps"] == [50] and len(saved["joint_pos"]) == 51
    assert joint_order(read_clip(tmp_path / "out.npz")) == names

    model = mujoco.MjModel.from_xml_path(str(robot.model_path))
    data, row = mujoco.MjData(model), turning(robot, [0.14])[0]
    data.qpos = [*row[:3], row[6], *row[3:6], *row[7:]]
    data.qvel = [0.5, 0, 0, 0, 0, 2, *np.linspace(-0.1, 0.1, robot.joints)]
    mujoco.mj_forward(model, data)
    for column, joint in enumerate(names):
        body, velocity = model.joint(joint).bodyid[0], np.empty(6)
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
        found = [saved[key][7, column] for key in ("joint_pos", "joint_vel")]
        for key in ("pos", "quat", "ang_vel", "lin_vel"):
            found += list(saved[f"body_{key}_w"][7, column + 1])
        state = [*data.joint(joint).qpos, *data.joint(joint).qvel]
        expected = [*state, *data.xpos[body], *data.xquat[body], *velocity]
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_link_positions_tell_an_order_that_limits_cannot(motion):
    table = SECOND.copy()
    table[:, 7:] *= 0.12
    assert "--joint-order sdk" in motion("info in.csv --fps 30", table, status=2)
    motion("convert in.csv out.npz --fps 30 --joint-order sdk --layout beyondmimic")
    assert "Isaac Lab order" in motion("info out.npz")
    assert "--output-fps" in motion("info out.npz --fps 30", status=2)


def test_a_csv_for_the_other_robot_says_what_is_made_up_for(motion):
    printed = motion("convert in.csv out.csv --fps 30 --robot g1_23", SECOND)
    assert "g1_23 has no right_wrist_yaw_joint" in printed
    kept = [*range(7), *(7 + load_robot("g1_23").sdk_slots)]
    table = np.zeros(SECOND.shape)
    table[:, kept] = SECOND[:, kept]
    assert "has no" not in motion("convert in.csv same.csv --fps 30 --robot g1_23", table)
    np.testing.assert_allclose(np.loadtxt("same.csv", delimiter=","), SECOND[:, kept], atol=1e-7)


def as_table(qpos):
    return np.hstack([qpos[:, :3], np.roll(qpos[:, 3:7], -1, axis=1), qpos[:, 7:]])


def test_info_finds_sliding_floating_collisions_and_jumps(motion):
    table = as_table(walk(4.0))
    table[:, 2] -= soles(walk(4.0))[..., 2].min((1, 2))
    sound = motion("info in.csv --fps 25", table)
    assert "during" not in sound and "slide at 0." in sound
    assert "rad from a stand (left_hip_pitch)" in sound and "at 0.50 m/s" in sound
    table[25:, 1] += np.minimum(np.arange(75), 10) * 0.02
    table[50:75, 2] += 0.04
    table[80:90, 7 + 15 : 7 + 19] = [0, 0.1, -1.3, 0]
    printed = motion("info in.csv --fps 25", table)
    assert re.search(r"sliding: left foot, 50 cm/s.*\n  during 1...-1.36 s", printed)
    assert "floating: the whole robot, 4.0 cm" in printed and "2.00-2.96 s" in printed
    assert "self-collision: torso_link and left_" in printed and "3.20-3.56 s" in printed
    assert "jump: left_shoulder_yaw_joint, 1.30 rad" in printed
    assert "25% of frames float, 10% self-collide" in printed


def test_trim_speed_and_mirror(motion):
    motion("convert in.csv out.csv --fps 30 --start 0.2 --end 0.8 --speed 2 --mirror", SECOND)
    motion("convert out.csv back.csv --fps 30 --mirror")
    expected = turning(G1, 0.2 + np.arange(10) / 15)
    np.testing.assert_allclose(np.loadtxt("back.csv", delimiter=","), expected, atol=1e-6)
    assert np.loadtxt("out.csv", delimiter=",")[-1, 5] == pytest.approx(-expected[-1, 5])


def test_convert_says_what_is_wrong_with_what_it_wrote(motion):
    table = as_table(walk(2.0))
    table[:, 2] += 0.1
    assert "floating:" in motion("convert in.csv plain.csv --fps 25", table)
    assert "joint speed:" in motion("convert in.csv fast.csv --fps 25 --speed 8 --output-fps 200")
    printed = motion("convert in.csv out.csv --fps 25 --clean --stand")
    assert "during" not in printed and printed.count(" 0.01 rad from a stand") == 2


def test_an_end_that_lies_gets_no_stand(motion):
    table = as_table(walk(0.2))
    table[0, 2:7] = [0.1, 0, np.sqrt(0.5), 0, np.sqrt(0.5)]
    assert "start lies on the floor" in motion("convert in.csv out.csv --fps 25 --stand", table)
    written = np.loadtxt("out.csv", delimiter=",")
    np.testing.assert_allclose(written[:5], table, atol=1e-7)
    assert len(written) > 40


def test_retarget_says_what_it_found_and_writes_the_chosen_stretch(motion, tmp_path):
    (tmp_path / "walk.bvh").write_text(bvh(walk(2.0), Rig(floor=0.25)))
    printed = motion("retarget walk.bvh all.csv")
    for fact in (
        "50 at 25 fps",
        "up      y",
        "centimetres",
        "left   leftThigh, leftShin, leftFoot",
    ):
        assert fact in printed
    assert float(re.search(r"floor   at (\S+)", printed)[1]) == pytest.approx(25, abs=2)
    motion("retarget walk.bvh part.npz --start 0.4 --end 1.6 --robot g1_23")
    part = read_clip(tmp_path / "part.npz")
    assert (part.fps, len(part.qpos), part.joint_names) == (50, 61, load_robot("g1_23").joint_names)
    knee = np.loadtxt("all.csv", delimiter=",")[10:41, 7 + 3]
    assert np.abs(part.joint_pos[::2, 3] - knee).mean() < 0.04
    assert "an existing file" in motion("retarget walk.bvh all.csv", status=2)
    assert "file's own 25" in motion("retarget walk.bvh new.csv --fps 30", status=2)
    assert "motion convert" in motion("retarget part.npz new.csv", status=2)
    assert "motion retarget" in motion("info walk.bvh", status=2)


def test_a_person_without_a_rate_needs_one(motion):
    turns, translation = smpl(walk(0.4), "z")
    np.savez("person.npz", poses=turns, trans=translation)
    assert "add --fps N" in motion("retarget person.npz out.csv", status=2)
    assert "19 frames at 50 fps" in motion("retarget person.npz out.csv --fps 25 --output-fps 50")
    assert "motion retarget" in motion("info person.npz", status=2)


def test_a_result_that_lies_points_to_the_up_axis(motion):
    turns, translation = smpl(walk(0.4), "-y")  # in a camera's frame, and with no depth
    np.savez("person.npz", poses=turns, trans=0 * translation, fps=25)
    assert "see --up" in motion("retarget person.npz lying.csv")
    assert "see --up" not in motion("retarget person.npz upright.csv --up=-y")
    assert np.loadtxt("upright.csv", delimiter=",")[:, 2].min() > 0.7


def test_a_video_shows_the_person_beside_the_robot(motion, tmp_path):
    (tmp_path / "walk.bvh").write_text(bvh(walk(0.4)))
    motion("play in.csv --fps 25 --person walk.bvh --video out.mp4", as_table(walk(0.12)))
    frames = imageio_ffmpeg.read_frames("out.mp4")
    width, height = next(frames)["size"]
    red, _, blue = np.frombuffer(list(frames)[-1], np.uint8).reshape(height, width, 3).T.astype(int)
    columns, rows = np.nonzero(red - blue > 80)
    assert np.ptp(rows) > height / 3 and columns.mean() < 0.4 * width


def test_play_says_when_the_persons_options_do_not_fit(motion, tmp_path, monkeypatch):
    monkeypatch.setattr("rlrun.interfaces.viewer.player.write_video", lambda *_: None)
    (tmp_path / "walk.bvh").write_text(bvh(walk(0.4)))
    play = "play in.csv --fps 25 --video out.mp4"
    assert "warning" not in motion(f"{play} --person walk.bvh", as_table(walk(0.4)))
    assert "ends 0.16 s into the clip" in motion(f"{play} --person walk.bvh --person-start 0.2")
    assert "without --person" in motion(f"{play} --person-start 0.2")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("info in.csv", "--fps N"),
        ("info in.csv --fps nan", "frames per second"),
        ("info gone.csv", "no such file"),
        ("convert in.csv out.npz --fps 30", "--layout mjlab"),
        ("convert in.csv out.pkl --fps 30", ".csv or .npz"),
        ("convert in.csv in.csv --fps 30", "an existing file"),
        ("convert in.csv out.csv --fps 300 --output-fps 1", "1 at 1 fps"),
        ("convert in.csv out.csv --fps 30 --start 1", "before 1 s"),
        ("convert in.csv out.csv --fps 30 --start 0.5 --end 0.4", "where --end is"),
        ("convert in.csv out.csv --fps 30 --speed 1e-9", "2 to 500000"),
        ("info in.csv --fps 30 --joint-order no_wrists", "an order of 29 joints"),
        ("retarget in.csv out.csv", ".bvh"),
        ("play in.csv --fps 30", "--video"),
    ],
)
def test_nothing_is_guessed_or_overwritten(motion, tmp_path, monkeypatch, words, reason):
    monkeypatch.setattr("rlrun.interfaces.viewer.window.has_display", lambda: False)
    assert reason in motion(words, SECOND, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    np.testing.assert_array_equal(np.loadtxt("in.csv", delimiter=","), SECOND)


def test_a_video_lasts_as_long_as_the_motion(motion):
    motion("play in.csv --fps 30 --video out.mp4", SECOND[:7])
    assert imageio_ffmpeg.count_frames_and_secs("out.mp4")[0] == 6


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("jump_isaaclab_order", "beyondmimic"),
        ("dance1_subject2", "mjlab"),
        ("swallow_balance_23dof", "mjlab"),
    ],
)
def test_public_training_files_are_rebuilt_from_their_csv(motion, shared, name, layout):
    (path,) = (shared / "exports").rglob(f"{name}.npz")
    motion(["convert", path, "between.csv"])
    motion(f"convert between.csv out.npz --fps 50 --layout {layout}")
    ours, theirs = np.load("out.npz"), np.load(path)
    assert ours.files == [*theirs.files, "joint_names", "body_names"]
    for key in theirs:
        error = np.abs(ours[key] - theirs[key])
        # Their link velocities come from the joints' velocities, and ours from the links' poses.
        assert error.mean() < 0.01 if "vel" in key else error.max() < 1e-5, key


@pytest.mark.parametrize("block", [1, 7, 50])
def test_an_npz_is_the_same_in_blocks_of_any_size(motion, monkeypatch, block):
    table = turning(G1, np.linspace(0, 1, 31) ** 2)  # speeding up, so that every difference tells
    motion("convert in.csv whole.npz --fps 30 --layout beyondmimic", table)
    monkeypatch.setattr("rlrun.motions.convert.BLOCK", block)
    motion("convert in.csv --fps 30 blocks.npz --layout beyondmimic")
    np.testing.assert_equal(dict(np.load("blocks.npz")), dict(np.load("whole.npz")))


def test_convert_says_when_its_result_is_too_large_to_read_back(motion, monkeypatch):
    assert "will not read" not in motion("convert in.csv small.csv --fps 30", SECOND)
    monkeypatch.setattr("rlrun.motions.checks.MAX_MOTION_BYTES", 1000)
    assert "will not read" in motion("convert in.csv large.csv --fps 30")
