import imageio_ffmpeg
import mujoco
import numpy as np
import pytest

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


def test_a_csv_for_the_other_robot_says_what_is_lost(motion):
    printed = motion("convert in.csv out.csv --fps 30 --robot g1_23", SECOND)
    assert "g1_23 has no right_wrist_yaw_joint" in printed
    kept = [*range(7), *(7 + load_robot("g1_23").sdk_slots)]
    np.testing.assert_allclose(np.loadtxt("out.csv", delimiter=","), SECOND[:, kept], atol=1e-7)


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
