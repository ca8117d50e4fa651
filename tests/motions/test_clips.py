import contextlib
import io
import os
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from rlrun.errors import InputError
from rlrun.motions import npz
from rlrun.motions.clip import Clip, sample
from rlrun.motions.order import joint_order
from rlrun.motions.readers import read_clip
from rlrun.robots.robot import load_robot

G1 = load_robot("g1_29")
RANDOM = np.random.default_rng(0)
POSITION = RANDOM.normal(size=(6, 3)).round(5)
XYZW = Rotation.random(6, random_state=1).as_quat()
WXYZ = XYZW[:, [3, 0, 1, 2]]
JOINTS = (G1.default_dof_pos + RANDOM.normal(0, 0.05, (6, 29))).round(5)
ROWS = [[f"{value:.8f}" for value in row] for row in np.hstack([POSITION, XYZW, JOINTS])]
HEADER = ["x", "y", "z", "qx", "qy", "qz", "qw", *G1.joint_names]
GMR = {"fps": np.float64(30), "root_pos": POSITION, "root_rot": XYZW, "dof_pos": JOINTS}
NPZ = {
    "fps": [50],
    "joint_pos": JOINTS,
    "joint_vel": -JOINTS,
    "body_pos_w": POSITION[:, None],
    "body_quat_w": WXYZ[:, None],
}


def text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def zipped(**arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def changed(row, column, value):
    rows = [list(each) for each in ROWS]
    rows[row][column : column + 1] = [] if value is None else [value]
    return text(rows)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("démo")

    def read(suffix, contents, quaternion=None):
        path = folder / f"motion{suffix}"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_clip(path, quaternion)

    return read


def assert_is_the_motion(clip):
    names = clip.joint_names or G1.joint_names
    joints = clip.joint_pos[:, [names.index(name) for name in G1.joint_names]]
    found = np.hstack([clip.root_pos, clip.root_quat, joints])
    np.testing.assert_allclose(found, np.hstack([POSITION, WXYZ, JOINTS]), atol=1e-6)


SAVED_AS = {
    "plain": text(ROWS),
    "windows": "\ufeff" + text(ROWS).replace("\n", "\r\n\r\n"),
    "padded": text(ROWS, ", "),
    "spaces": text([["", *row] for row in ROWS], "  "),
    "tabs": text(ROWS, "\t"),
    "semicolons": text([HEADER, *ROWS, [""] * 36], ";").replace(".", ","),
    "spaces and decimal commas": text(ROWS, " ").replace(".", ","),
    "trailing separators": text([[*row, ""] for row in ROWS]),
    "quoted": text([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "title": "Take 102, 60 fps\n\n# " + text([HEADER, *ROWS]),
    "units": text([HEADER, ["m"] * 3 + [""] * 4 + ["rad"] * 29, *ROWS]),
    "numbered header": text([[str(n) for n in range(36)], *ROWS]),
    "index": text([["", *HEADER], *([str(n), *row] for n, row in enumerate(ROWS))]),
    "notes": text([["note", *HEADER], *(["good", *row] for row in ROWS)]),
    "reversed": text([row[::-1] for row in [HEADER, *ROWS]]),
    "short names": text([[name.removesuffix("_joint").upper() for name in HEADER], *ROWS]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_csv_reads_the_same_however_it_was_saved(read, form):
    clip = read(".csv", SAVED_AS[form])
    assert_is_the_motion(clip)
    assert clip.fps is None


def test_the_stored_quaternion_order_can_be_overridden(read):
    np.testing.assert_allclose(read(".csv", text(ROWS), "wxyz").root_quat, XYZW, atol=1e-6)
    assert_is_the_motion(read(".npz", zipped(**NPZ | {"body_quat_w": XYZW[:, None]}), "xyzw"))


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        ("\n" + changed(2, 9, "nan"), "line 4, column 10"),
        (changed(0, 0, "#N/A"), "line 1, column 1"),
        (text([["#N/A"] * 36, *ROWS]), "line 1"),
        (changed(3, 8, ""), "line 4, column 9"),
        (changed(0, 8, None), "(?s)line 1.*35 values"),
        (text(ROWS)[:-40], "line 6"),
        (text(ROWS) * 400 + "1,2", "line 2401"),
        (changed(4, 3, "2"), "quaternion, line 5"),
        (changed(2, 0, "3.4e38"), "position, line 3"),
        (text(ROWS[:1]), "at least 2"),
        (text([HEADER]), "no rows"),
        ("x,y,z,qw,qx,qy,qz,joints\n" + text(ROWS), "8 names"),
        (text([row[:-1] for row in ROWS]), "35 columns"),
        (text([[*row[:7], *["40"] * 29] for row in ROWS]), "degrees"),
        (text([HEADER, *ROWS]).replace("right_knee", "left_knee"), "left_knee_joint twice"),
        (text([HEADER, *ROWS]).replace("left_elbow", "left_elbo"), "mean left_elbow_joint"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_faulty_csv_is_refused_with_the_place(read, contents, reason):
    with pytest.raises(InputError, match=reason):
        read(".csv", contents)


def test_quaternions_that_were_blended_linearly_are_normalised(read):
    def with_lengths(*lengths):
        return pickle.dumps(GMR | {"root_rot": XYZW * np.array(lengths)[:, None]})

    assert_is_the_motion(read(".pkl", with_lengths(1, 0.97, 0.94, 0.75, 0.98, 1)))
    for lengths in ((1, 1, 1.1, 1, 1, 1), (1, 1, 0.5, 1, 1, 1), (1, 1, 0.8, 0.8, 0.9, 0.9)):
        with pytest.raises(InputError, match="root_rot, frame 2"):
            read(".pkl", with_lengths(*lengths))


def test_training_npz(read):
    clip = read(".npz", zipped(**NPZ, unused=np.array([{}])))
    assert_is_the_motion(clip)
    assert clip.fps == 50
    np.testing.assert_array_equal(clip.joint_vel, -JOINTS)


def test_holosoma_npz_has_the_root_in_front_and_names_its_joints(read):
    qpos = np.hstack([POSITION, WXYZ, JOINTS[:, ::-1]])
    names = G1.joint_names[::-1]
    clip = read(".npz", zipped(fps=50, joint_pos=qpos, joint_vel=qpos[:, 1:], joint_names=names))
    assert_is_the_motion(clip)
    assert joint_order(clip) == names
    np.testing.assert_array_equal(clip.joint_vel, clip.joint_pos)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"joint_pos": JOINTS.astype(object)}, "pickled"),
        ({"joint_pos": JOINTS[:, :12]}, "12 joints"),
        ({"joint_vel": JOINTS[:4]}, r"shape \[4, 29\]"),
        ({"joint_vel": JOINTS * np.inf}, "joint_vel, frame 0"),
        ({"fps": 0}, "fps"),
    ],
)
def test_a_faulty_npz_is_refused(read, change, reason):
    with pytest.raises(InputError, match=reason):
        read(".npz", zipped(**NPZ | change))


def test_an_npz_is_measured_before_it_is_unpacked(read, monkeypatch):
    contents = zipped(joint_pos=np.zeros((10_000, 29)))
    monkeypatch.setattr(npz, "MAX_MOTION_BYTES", 1 << 20)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(InputError, match="once unpacked"):
        read(".npz", contents)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_gmr_pickle(read, protocol):
    motion = GMR | {"dof_pos": np.asfortranarray(JOINTS), "root_pos": POSITION.astype(">f4")}
    contents = pickle.dumps(motion | {"local_body_pos": None, "link_body_list": ["a"]}, protocol)
    assert_is_the_motion(read(".pkl", contents))
    if protocol < 4:  # module names are plain lines, so numpy 1's spelling is easily made
        assert read(".pkl", contents.replace(b"numpy._core", b"numpy.core")).fps == 30


def test_a_pickle_runs_nothing(read, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="mkdir"):
        read(".pkl", pickle.dumps(GMR | {"extra": MakesFolder()}))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="not of numbers"):
        read(".pkl", pickle.dumps(GMR | {"dof_pos": JOINTS.astype(object)}))


@pytest.mark.parametrize(
    ("suffix", "contents"),
    [(".csv", SAVED_AS["notes"].encode()), (".npz", zipped(**NPZ)), (".pkl", pickle.dumps(GMR))],
    ids=["csv", "npz", "pkl"],
)
@given(place=st.floats(0, 1), junk=st.binary(max_size=3), cut=st.booleans())
def test_damage_gives_a_sound_clip_or_a_message(read, suffix, contents, place, junk, cut):
    at = int(place * len(contents))
    with contextlib.suppress(InputError):
        clip = read(suffix, contents[:at] + junk + (b"" if cut else contents[at + len(junk) :]))
        assert np.isfinite(clip.joint_pos).all()
        np.testing.assert_allclose(np.linalg.norm(clip.root_quat, axis=1), 1)


@pytest.mark.parametrize("name", ["g1_23", "g1_29"])
def test_joint_limits_tell_the_order_or_nothing(name):
    robot = load_robot(name)
    standing = np.tile(robot.default_dof_pos, (6, 1))

    def order(angles):
        return joint_order(Clip(None, POSITION, WXYZ, angles))

    assert order(standing) == robot.joint_names
    assert order(standing[:, robot.isaac_lab_order]) == robot.isaac_lab_names
    assert order(standing * 0.1) is None  # fits both
    assert order(standing + 1) is None  # fits neither


def test_sample_blends_and_extrapolates():
    clip = Clip(30, POSITION, WXYZ, JOINTS, torso_quat=WXYZ, body_pos=POSITION[:, None])
    blended = sample(clip, np.array([1, 2, 5]), np.array([0.25, -1, 0.5]))
    expected = [0.75 * JOINTS[1] + 0.25 * JOINTS[2], 2 * JOINTS[2] - JOINTS[3], JOINTS[5]]
    np.testing.assert_allclose(blended.joint_pos, expected)
    between = Slerp(range(6), Rotation.from_quat(XYZW))(1.25).as_quat()[[3, 0, 1, 2]]
    assert abs(blended.torso_quat[0] @ between) == pytest.approx(1)
    assert blended.body_pos is None and blended.joint_vel is None


def test_the_jump_is_one_motion_in_four_files(shared):
    exports = shared / "exports"
    paths = [*(exports / "motions/jump").glob("jump*"), *exports.rglob("Jump_wose.onnx")]
    tables = []
    for clip in map(read_clip, paths):
        columns = [joint_order(clip).index(name) for name in G1.joint_names]
        tables.append(np.hstack([clip.root_pos, clip.root_quat, clip.joint_pos[:, columns]]))
    assert len(tables) == 4 and np.ptp(tables, axis=0).max() < 1e-5
