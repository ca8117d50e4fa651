"""Reading a person's motion, and finding the body in it."""

import contextlib
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from motions.made_people import FPS, G1, Rig, bvh, dance, degrees_apart, directions, smpl, walk
from scipy.spatial.transform import Rotation

from rlrun.errors import InputError
from rlrun.files import File
from rlrun.motions.human import bvh as bvh_reader
from rlrun.motions.human.person import read_person
from rlrun.motions.retarget import retarget

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Gimbal lock")
SHORT = dance()[:8]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("danse à deux")

    def read(contents, suffix=".bvh", up=None):
        path = folder / f"person{suffix}"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_person(path, up)

    return read


@pytest.fixture(scope="module")
def text():
    return bvh(SHORT)


def all_poses(person):
    return person.poses(np.arange(float(person.skeleton.frames)))


def bones(person):
    """As made_people.directions, with the heading of the file's world taken out."""
    poses = all_poses(person)
    limbs = np.diff(np.hstack([poses.legs, poses.arms]), axis=2).reshape(-1, 8, 3)
    found = np.hstack([limbs, poses.chest[:, None, :, 2]])
    return found / np.linalg.norm(found, axis=-1, keepdims=True)


def error_in_degrees(person, qpos, first=0):
    found, true = bones(person)[first:], directions(qpos)[first:]
    level = [1, 1j, 0]
    heading = np.angle(((true @ level) * np.conj(found @ level)).sum())
    return degrees_apart(found @ Rotation.from_euler("z", heading).as_matrix().T, true).max()


def saved(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def saved_by_torch(contents):
    torch = pytest.importorskip("torch")

    def tensors(value):
        if isinstance(value, dict):
            return {key: tensors(each) for key, each in value.items()}
        return torch.tensor(value.T.copy(), dtype=torch.float32).T  # with a column's strides

    buffer = io.BytesIO()
    torch.save(tensors(contents), buffer)
    return buffer.getvalue()


RIGS = {
    "plain": Rig(),
    "z up, in metres": Rig("z", 1.0, "XYZ"),
    "y down, in inches": Rig("-y", 0.0254, "YXZ"),
    "x up, in millimetres": Rig("x", 0.001, "ZYX", floor=0.3),
    "root at the origin": Rig(floor=-0.95),
    "numbered joints": Rig(names="j{number}", extras="root positions"),
    "one name for all": Rig(names="Bip01 R Bone", extras="biped"),
    "bones along x": Rig(axes="bones", names="rig:{name}", extras="root fingers"),
    "bones along x, z up": Rig("z", axes="bones"),
    "any axes": Rig(axes="random", extras="fingers"),
    "twist joints": Rig(extras="twist fingers"),
    "a tail and a sword": Rig(extras="tail prop fingers"),
    "no toes or ends": Rig(extras="bare"),
    "far from its root": Rig(extras="root calibration", floor=30),
    "calibration pose": Rig(extras="calibration"),
}


@pytest.mark.parametrize("name", RIGS)
def test_the_body_is_found_in_any_convention(read, name):
    rig = RIGS[name]
    person = read(bvh(dance(), rig))
    assert person.up == rig.up
    assert person.limbs.leg_length * rig.unit == pytest.approx(0.83, abs=0.001)
    assert person.first == ("calibration" in rig.extras)
    assert error_in_degrees(person, dance(), person.first) < 10
    flat = all_poses(person).feet[:, :, 2, 2].max(1)
    assert np.degrees(np.arccos(np.median(flat))) < 4


@pytest.mark.parametrize("extras", ["", "twist fingers", "bare"])
def test_a_person_who_stands_straight_and_still_has_knees_and_elbows(read, extras):
    qpos = np.tile([0, 0, 0.79, 1, 0, 0, 0, *np.zeros(29)], (2, 1))
    qpos[:, [7 + 18, 7 + 25]] = np.pi / 2
    qpos[:, [7 + 3, 7 + 9]] = 0.05 * (extras == "bare")  # nothing else shows which way it faces
    person = read(bvh(qpos, Rig(extras=extras)))
    found = [person.skeleton.names[j] for j in person.limbs.legs[0][:3] + person.limbs.arms[1][:3]]
    assert found == "leftThigh leftShin leftFoot rightArm rightForearm rightHand".split()  # noqa: SIM905


def test_a_person_who_lies_throughout_is_not_stood_up(read):
    qpos = walk(1.0)
    qpos[:, :7] = [0, 0, 0.1, np.sqrt(0.5), 0, -np.sqrt(0.5), 0]
    assert read(bvh(qpos)).up == "y"
    assert read(bvh(qpos), up="-z").up == "-z"


def test_a_person_who_lies_at_the_origin_is_not_stood_up_for_want_of_a_rest_pose(read):
    qpos = np.tile([0, 0, 0.1, np.sqrt(0.5), 0, -np.sqrt(0.5), 0, *np.zeros(29)], (2, 1))
    qpos[:, 7 + np.array([3, 9, 18, 25])] = [0.1, 0.1, 1.4, 1.4]
    assert read(bvh(qpos, Rig(axes="bones"))).up == "y"
    qpos[:, 5] *= -1  # with its head along z, it could as well stand with its root at the origin
    with pytest.raises(InputError, match="--up=y"):
        read(bvh(qpos, Rig(axes="bones")))


def test_an_up_axis_that_is_open_is_asked_for(read):
    qpos = np.tile(
        [0.2, 0, 0.2, np.cos(np.pi / 8), 0, np.sin(np.pi / 8), 0, *G1.default_dof_pos], (2, 1)
    )
    qpos[:, [0, 2]] = 0.5
    with pytest.raises(InputError, match=r"--up=y or --up=z|--up=z or --up=y"):
        read(bvh(qpos, Rig(axes="bones")))


@pytest.mark.parametrize("order", ["XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"])
def test_channels_are_intrinsic_and_positions_replace_the_offset(tmp_path, order):
    turns = " ".join(f"{axis}rotation" for axis in order)
    contents = f"""HIERARCHY ROOT a {{ OFFSET 9 9 9 CHANNELS 5 {turns} Zposition Xposition
        End Site {{ OFFSET 1 2 3 }} }} MOTION Frames: 2 Frame Time: 0.0083
        10 20 30 5 4
        0 0 0 0 0"""
    skeleton = bvh_reader.read_bvh(File(tmp_path, contents.encode()))
    end = Rotation.from_euler(order, [10, 20, 30], degrees=True).apply([1, 2, 3])
    np.testing.assert_allclose(
        skeleton.poses([1], np.array([0]))[0][0, 0], end + np.array([4, 9, 5])
    )


@pytest.mark.parametrize(
    ("time", "fps"),
    [("0.033333", 30), (".0083", 120), ("1.6667e-2", 60), ("0.0333667", 29.97), ("0", None)],
)
def test_the_rate_is_whole_only_where_the_digits_allow(read, text, time, fps):
    assert read(text.replace("0.040000", time, 1)).skeleton.fps == pytest.approx(fps, abs=1e-4)


SAVED_AS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(" ", "\t").replace("\n", "\t\n\t"),
    "braces on the line": lambda text: text.replace("\n{", "{"),
    "decimal commas": lambda text: text.replace(".", ","),
    "lower case": lambda text: text.lower().replace("frames:", "frames :"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_bvh_reads_the_same_however_it_was_saved(read, text, form):
    np.testing.assert_array_equal(bones(read(SAVED_AS[form](text))), bones(read(text)))


def with_last_value(text, value):
    return text.rsplit(" ", 1)[0] + f" {value}\n"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda text: with_last_value(text, "nan"), "line {last}, leftToe yrotation"),
        (lambda text: with_last_value(text, "1e999"), "line {last}.*\n.*1e999"),
        (lambda text: with_last_value(text, "1_0"), "line {last}"),
        (lambda text: text[:-100], r"line {last}\n.*\d+ values"),
        (lambda text: text[:500], "the end of the file|cut short"),
        (lambda text: text.replace("Frames: 8", "Frames: 9"), "after 8 frames"),
        (lambda text: text.replace("Frames: 8", "Frames: 7"), "line {last}\n.*more lines"),
        (lambda text: text.replace("Frames: 8", "Frames: 999999999"), "to 500000"),
        (lambda text: text.replace("OFFSET 0.000000 8", "OFFSET nan 8"), "OFFSET of Spine"),
        (lambda text: text.replace("Zrotation", "Wrotation"), "line 5\n.*Wrotation"),
        (lambda text: text.replace("0.040000", "33.3", 1), "seconds from one frame"),
        (lambda text: text.replace("MOTION", "ROOT other"), "a second skeleton"),
        (lambda text: "HIERARCHY ROOT a {\n" + "OFFSET 0 0 1 JOINT b {\n" * 2000, "at most 1000"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: "1,2,3\n", "HIERARCHY"),
    ],
)
def test_a_faulty_bvh_is_refused_with_the_place(read, text, change, reason):
    with pytest.raises(InputError, match=reason.format(last=text.count("\n"))):
        read(change(text))


def creature(*branches):
    """A root with a chain of three bones for each offset."""
    chains = "".join(
        f"JOINT limb{n} {{ OFFSET {offset} CHANNELS 0\n" * 3 + "}}}\n"
        for n, offset in enumerate(branches)
    )
    return (
        f"HIERARCHY ROOT body {{ OFFSET 0 0 0 CHANNELS 1 Xposition {chains} }}"
        "MOTION Frames: 2 Frame Time: 0.1\n0\n1\n"
    )


def test_a_skeleton_that_is_no_humanoid_is_refused(read, text):
    dog = text.replace("OFFSET 0.000000 10.000000", "OFFSET 0.000000 70.000000", 1)
    for contents, reason in (
        (creature("0 1 0"), "at body\n.*0 matching pairs"),
        (creature("0 0 0", "0 0 0"), "0 matching pairs"),
        (creature("1 1 0", "-1 1 0"), "1 matching pair.*limb0 and limb1"),
        (creature(*(f"{x} 1 {z}" for x in (1, -1) for z in (0.1, 0, -0.1))), "3 matching pairs"),
        (dog, "Arm\n.*trunk 1.3"),
    ):
        with pytest.raises(InputError, match=reason):
            read(contents)


def test_a_motion_made_of_positions_alone_is_refused(read):
    head, _, rows = bvh(walk(1.0), Rig(extras="positions")).partition("Time: 0.040000\n")
    skeleton = read(head + "Time: 0.04\n" + rows).skeleton
    joints = [j for j, name in enumerate(skeleton.names) if "the end" not in name]
    points = skeleton.poses(joints, np.arange(skeleton.frames))[0]
    points[:, 1:] -= points[:, [joints.index(skeleton.parents[j]) for j in joints[1:]]]
    table = np.concatenate([points, 0 * points], axis=2).reshape(len(points), -1)
    rows = "\n".join(" ".join(map(str, row)) for row in table)
    with pytest.raises(InputError, match=r"Shin\n.*does not turn"):
        read(head + "Time: 0.04\n" + rows)


def test_smpl_in_each_layout(read):
    turns, translation = smpl(SHORT, "z")
    layouts = [
        {"poses": np.pad(turns, [(0, 0), (0, width - 66)]), "mocap_framerate": FPS}
        for width in (72, 156, 165)
    ]
    layouts.append({"poses": turns.reshape(-1, 22, 3), "mocap_framerate": [FPS]})
    layouts.append(
        {"root_orient": turns[:, :3], "pose_body": turns[:, 3:], "mocap_frame_rate": FPS}
    )
    for layout in layouts:
        person = read(saved(**layout, trans=translation, markers=np.array([{}])), ".npz")
        assert (person.up, person.skeleton.fps) == ("z", FPS)
        assert error_in_degrees(person, SHORT) < 14  # the plain skeleton's limbs are not straight
    turns, translation = smpl(SHORT, "y")
    assert read(saved(poses=turns, trans=translation), ".npz").up == "y"


def test_travel_in_another_unit_than_the_bones_is_refused(read):
    turns, translation = smpl(walk(1.0), "z")
    with pytest.raises(InputError, match="for SMPL is metres"):
        read(saved(poses=turns, trans=100 * translation, fps=FPS), ".npz")
    sprint = translation * [16, 1, 1]  # 10 m/s
    assert read(saved(poses=turns, trans=sprint, fps=FPS), ".npz").up == "z"


def gvhmr(qpos):
    turns, translation = smpl(qpos, "y")
    parameters = {"global_orient": turns[:, :3], "body_pose": turns[:, 3:], "transl": translation}
    camera = {key: -value for key, value in parameters.items()}
    return saved_by_torch({"smpl_params_incam": camera, "smpl_params_global": parameters})


def test_gvhmr_is_read_in_the_worlds_frame_and_has_no_rate(read):
    person = read(gvhmr(SHORT), ".pt")
    assert (person.up, person.skeleton.fps) == ("y", None)
    assert error_in_degrees(person, SHORT) < 14
    with pytest.raises(InputError, match="only the keys weights"):
        read(saved_by_torch({"weights": np.eye(2)}), ".pt")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda turns: turns[:, :60], "60 numbers"),
        (np.degrees, "degrees"),
        (lambda turns: turns * np.where(np.arange(8) == 5, np.nan, 1)[:, None], "poses, frame 5"),
        (lambda turns: turns[:5], r"trans\n.*shape \[8, 3\]"),
        (lambda turns: turns.astype(object), "pickled"),
    ],
)
def test_faulty_smpl_is_refused(read, change, reason):
    turns, translation = smpl(SHORT, "z")
    with pytest.raises(InputError, match=reason):
        read(saved(poses=change(turns), trans=translation), ".npz")


@pytest.fixture(scope="module")
def samples(text):
    turns, translation = smpl(SHORT, "z")
    return {
        ".bvh": text.encode(),
        ".npz": saved(poses=turns, trans=translation),
        ".pt": gvhmr(SHORT),
    }


def assert_sound_or_refused(read, contents, suffix):
    with contextlib.suppress(InputError):
        person = read(contents, suffix)
        clip, floor = retarget(person, G1, np.arange(3.0), FPS)
        assert np.isfinite(clip.qpos).all() and np.isfinite(floor)
        assert (G1.lower_limits <= clip.joint_pos).all() and (
            clip.joint_pos <= G1.upper_limits
        ).all()


@pytest.mark.parametrize("suffix", [".bvh", ".npz", ".pt"])
@given(place=st.floats(0, 1), junk=st.binary(max_size=3), cut=st.booleans())
def test_damaged_bytes_give_a_sound_clip_or_a_message(read, samples, suffix, place, junk, cut):
    contents = samples[suffix]
    at = int(place * len(contents))
    rest = b"" if cut else contents[at + len(junk) :]
    assert_sound_or_refused(read, contents[:at] + junk + rest, suffix)


WORDS = st.sampled_from(["", "0", "-1", "7", "1e8", "1e-300", "{", "}", "JOINT", "End", "²", "\n"])


@settings(max_examples=100)
@given(changes=st.dictionaries(st.integers(0, 500), WORDS, min_size=1, max_size=3))
def test_damaged_words_give_a_sound_clip_or_a_message(read, text, changes):
    parts = re.split(r"(\s+)", text)
    for place, word in changes.items():
        parts[2 * place] = word
    assert_sound_or_refused(read, "".join(parts), ".bvh")
