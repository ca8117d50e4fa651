"""Clips whose files do not say how to read them."""

import contextlib
import io
import os
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from motions.made_people import G1, dance, walk
from scipy.spatial.transform import Rotation

from rlrun.cli.main import main
from rlrun.errors import InputError
from rlrun.files import File
from rlrun.motions import gmr
from rlrun.motions.checks import wristless_joints
from rlrun.motions.clip import Clip
from rlrun.motions.order import joint_order
from rlrun.motions.readers import read_clip
from rlrun.motions.upright import read_upright
from rlrun.robots.robot import load_robot, pick

G1_23 = load_robot("g1_23")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return lambda suffix, contents: File(folder / f"clip{suffix}", contents)


def as_text(table, header=""):
    buffer = io.BytesIO()
    np.savetxt(buffer, table, delimiter=",", header=header, comments="")
    return buffer.getvalue()


def turned(qpos, rotation):
    quats = (rotation * Rotation.from_quat(np.roll(qpos[:, 3:7], -1, axis=1))).as_quat()
    return np.hstack([rotation.apply(qpos[:, :3]), np.roll(quats, 1, axis=1), qpos[:, 7:]])


def xyzw(qpos):
    return np.hstack([qpos[:, :3], np.roll(qpos[:, 3:7], -1, axis=1), qpos[:, 7:]])


@pytest.mark.parametrize("heading", [0, 70, 180, -120])
@pytest.mark.parametrize("motion", [walk, dance])
def test_the_body_tells_the_quaternions_order(file, motion, heading):
    qpos = turned(motion(), Rotation.from_euler("z", heading, degrees=True))
    for table, order in ((xyzw(qpos), None), (qpos, "wxyz")):
        clip, found = read_upright(file(".csv", as_text(table)))
        assert found == order
        np.testing.assert_allclose(clip.qpos, qpos, atol=1e-6)


def test_an_npz_with_xyzw_is_read_upright_unless_the_user_says(file):
    buffer = io.BytesIO()
    np.savez(buffer, fps=25, joint_pos=xyzw(turned(walk(), Rotation.from_euler("z", 1))))
    clip, found = read_upright(file(".npz", buffer.getvalue()))
    assert found == "xyzw" and clip.root_quat[0, 3] == pytest.approx(np.sin(0.5))
    assert read_upright(file(".npz", buffer.getvalue()), "wxyz")[0].root_quat[0, 0] == 0


def test_a_sonic_folder_with_xyzw_is_read_upright(tmp_path):
    qpos = turned(walk(), Rotation.from_euler("z", 1))
    joints = qpos[:, 7 + G1.isaac_lab_order]
    tables = {"joint_pos": joints, "joint_vel": 0 * joints, "body_pos": qpos[:, :3]}
    for name, table in (tables | {"body_quat": xyzw(qpos)[:, 3:7]}).items():
        (tmp_path / f"{name}.csv").write_bytes(as_text(table))
    clip, found = read_upright(tmp_path)
    assert found == "xyzw"
    np.testing.assert_allclose(clip.root_quat, qpos[:, 3:7], atol=1e-6)


def test_a_header_that_names_the_quaternions_order_is_not_overruled(file):
    qpos = turned(walk(), Rotation.from_euler("z", 1))
    qpos[:, 3:7] = np.roll(qpos[:, 3:7], 1, axis=1)  # unnamed, it would be turned back
    header = ",".join(["x", "y", "z", "qw", "qx", "qy", "qz", *G1.joint_names])
    clip, found = read_upright(file(".csv", as_text(qpos, header)))
    assert found is None
    np.testing.assert_allclose(clip.qpos, qpos, atol=1e-6)


def test_a_robot_that_lies_is_left_lying_and_doubt_is_a_question(file):
    qpos = np.tile([0, 0, 0.08, np.sqrt(0.5), 0, -np.sqrt(0.5), 0, *np.zeros(29)], (5, 1))
    qpos[:, [7 + 18, 7 + 25]] = 1.4
    assert read_upright(file(".csv", as_text(xyzw(qpos))))[1] is None
    # Turned so, and stored as wxyz, it also reads as xyzw for a robot that stands in the floor.
    qpos = turned(qpos, Rotation.from_euler("z", 90, degrees=True))
    with pytest.raises(InputError, match="--quaternion xyzw or --quaternion wxyz"):
        read_upright(file(".csv", as_text(qpos)))


@pytest.mark.parametrize("motion", [walk, dance])
def test_the_three_layouts_of_23_joints_are_told_apart(motion):
    qpos = motion()
    for names in (G1_23.joint_names, G1_23.isaac_lab_names, wristless_joints()):
        angles = pick(qpos[:, 7:], G1.joint_names, names)
        assert joint_order(Clip(None, qpos[:, :3], qpos[:, 3:7], angles)) == names


def test_the_other_23_are_asked_for_where_the_arms_do_not_tell(tmp_path, capsys):
    table = xyzw(walk())[:, :30]
    table[:, 7 + 12 :] = 0
    table[:, 7 + 14] = 0.1
    path, out = tmp_path / "in.csv", tmp_path / "out.csv"
    path.write_bytes(as_text(table))
    words = ["motion", "convert", str(path), str(out), "--fps", "25"]
    assert main(words) == 2 and "--joint-order no_wrists" in capsys.readouterr().err
    assert main([*words, "--joint-order", "no_wrists"]) == 0
    np.testing.assert_allclose(
        np.loadtxt(out, delimiter=","), np.pad(table, [(0, 0), (0, 6)]), atol=1e-7
    )


def test_23_joints_with_the_upper_body_at_zero_need_no_question():
    qpos = walk()
    angles = np.pad(qpos[:, 7:19], [(0, 0), (0, 11)])
    assert joint_order(Clip(None, qpos[:, :3], qpos[:, 3:7], angles)) == G1_23.joint_names


def test_a_header_may_name_the_other_23(file):
    header = ",".join(["x", "y", "z", "qx", "qy", "qz", "qw", *wristless_joints()])
    clip = read_clip(file(".csv", as_text(xyzw(walk())[:, :30], header)))
    assert joint_order(clip) == wristless_joints()


def joblib_file(contents, aligned=True):
    """As joblib writes: an array's bytes follow its description, outside the pickle's own codes."""

    def codes(value):
        return pickle.dumps(value, 2)[2:-1]

    def encode(value):
        if isinstance(value, dict):
            return b"}(" + b"".join(codes(k) + encode(v) for k, v in value.items()) + b"u"
        if not isinstance(value, np.ndarray):
            return codes(value)
        state = {"shape": value.shape, "order": "F", "dtype": value.dtype}
        state |= {"numpy_array_alignment_bytes": 16} if aligned else {}
        head = b"cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81" + codes(state) + b"b"
        if value.dtype == object:
            return head + pickle.dumps(value, 2)
        return head + b"\x03\xff\xff\xff" * aligned + value.tobytes("F")

    return b"\x80\x02" + encode(contents) + b"."


POSITION, ROTATION, JOINTS = np.hsplit(xyzw(walk(0.2)), [3, 7])
ASAP = {
    "names": np.array(["left", "right"]),
    "notes": np.array([{}, None]),
    "root_trans_offset": POSITION.astype(np.float32),
    "contact_mask": np.ones((5, 2), bool),
    "root_rot": ROTATION,
    "dof": JOINTS,
    "fps": 25,
}


@pytest.mark.parametrize(
    "contents",
    [joblib_file({"take": ASAP}), joblib_file(ASAP, False), zlib.compress(joblib_file(ASAP))],
    ids=["named", "old", "compressed"],
)
def test_a_joblib_clip(file, contents):
    clip = read_clip(file(".pkl", contents))
    assert clip.fps == 25
    np.testing.assert_allclose(clip.qpos, walk(0.2), atol=1e-6)


def test_a_joblib_file_runs_nothing_and_holds_one_clip_of_a_bounded_size(
    file, tmp_path, monkeypatch
):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="mkdir"):
        read_clip(file(".pkl", joblib_file(ASAP | {"notes": np.array([MakesFolder()])})))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="2 clips: kick, bow"):
        read_clip(file(".pkl", joblib_file({"kick": ASAP, "bow": ASAP})))
    monkeypatch.setattr(gmr, "MAX_MOTION_BYTES", 1000)
    with pytest.raises(InputError, match="once unpacked"):
        read_clip(file(".pkl", zlib.compress(joblib_file(ASAP))))


@given(place=st.floats(0, 1), junk=st.binary(max_size=9), cut=st.booleans())
def test_a_damaged_joblib_file_gives_a_sound_clip_or_a_message(file, place, junk, cut):
    contents = joblib_file({"take": ASAP})
    at = int(place * len(contents))
    with contextlib.suppress(InputError):
        damaged = contents[:at] + junk + (b"" if cut else contents[at + len(junk) :])
        assert np.isfinite(read_clip(file(".pkl", damaged)).qpos).all()


def converted(shared, tmp_path, name, *options):
    out = tmp_path / "out.csv"
    assert (
        main(["motion", "convert", str(shared / "motions/misread" / name), str(out), *options]) == 0
    )
    return np.loadtxt(out, delimiter=",")


@pytest.mark.parametrize("name", ["gmt_walk_stand", "pbhc_side_kick"])
def test_public_clips_with_the_other_23_joints(shared, tmp_path, name):
    expected = np.loadtxt(shared / f"motions/misread/{name}.expected.csv", delimiter=",")
    expected[:, 3:7] /= np.linalg.norm(expected[:, 3:7], axis=1, keepdims=True)
    np.testing.assert_allclose(converted(shared, tmp_path, f"{name}.pkl"), expected, atol=1e-4)


@pytest.mark.parametrize(("name", "first"), [("B_Fence2", 360), ("J_Dance19_LetsGO", 248)])
def test_unlike_arms_do_not_make_g1_23s_joints_the_other_23(shared, name, first):
    qpos = read_clip(shared / f"motions/g1/{name}.csv").qpos[first : first + 90]
    angles = pick(qpos[:, 7:], G1.joint_names, G1_23.joint_names)
    assert joint_order(Clip(None, qpos[:, :3], qpos[:, 3:7], angles)) in (G1_23.joint_names, None)


@pytest.mark.parametrize("name", ["kimodo_walk.csv", "wxyz_facing_back_turning_left.csv"])
def test_public_clips_with_wxyz(shared, tmp_path, name):
    stored = np.loadtxt(shared / "motions/misread" / name, delimiter=",")
    np.testing.assert_allclose(
        converted(shared, tmp_path, name, "--fps", "30"), xyzw(stored), atol=1e-4
    )


@pytest.mark.parametrize(
    "name", ["standing_23_three_waist_no_wrists.pkl", "object_joint_names.npz"]
)
def test_public_clips_that_stand(shared, tmp_path, name):
    upper_body = converted(shared, tmp_path, name)[0, 7 + 12 :]
    arms = [0.2, 0.3, 0, 1.2, 0, 0, 0, 0.2, -0.3, 0, 1.2, 0, 0, 0]
    np.testing.assert_allclose(upper_body, [0, 0, 0.1, *arms], atol=1e-6)


def test_pickled_names_still_say_which_column_is_which_joint(file):
    names = np.array(load_robot("g1_29").joint_names[::-1], object)
    qpos = np.tile([0, 0, 0.8, 1, 0, 0, 0, *np.zeros(29)], (5, 1))
    for stored, readable in ((names, True), (np.array([Path] * 29), False)):
        np.savez(buffer := io.BytesIO(), joint_pos=qpos, fps=50, joint_names=stored)
        if readable:
            assert read_clip(file(".npz", buffer.getvalue())).joint_names == tuple(names)
        else:
            with pytest.raises(InputError, match="could run code"):
                read_clip(file(".npz", buffer.getvalue()))
