import json
import subprocess
import sys

import mujoco
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from rlrun import onnx_file
from rlrun.errors import InputError
from rlrun.motions.readers import read_clip
from rlrun.robots.robot import load_robot

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
MEAN, STD = np.float32([[1, 2, 3]]), np.float32([[2, 4, 8]])


def save(path, steps, stored, outputs, metadata=None, **options):
    """`steps` are nodes, or lines such as "Div centred std -> actions"."""
    nodes = [
        helper.make_node(s.split()[0], s.split()[1:-2], s.split()[-1:]) if isinstance(s, str) else s
        for s in steps
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, 1, None) for name in names]
        for names in (["obs", "time_step"], outputs)
    )
    tensors = [numpy_helper.from_array(value, name) for name, value in stored.items()]
    model = helper.make_model(helper.make_graph(nodes, "test", inputs, outputs, tensors))
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path, **options)
    return path


def save_motion(path, tables, metadata):
    steps = [f"Gather {name}_table time_step -> {name}" for name in tables]
    return save(path, steps, {f"{k}_table": v for k, v in tables.items()}, tables, metadata)


def save_external(folder):
    options = {"save_as_external_data": True, "location": "p.onnx.data", "size_threshold": 0}
    stored = {"mean": MEAN, "table": TABLE}
    return save(folder / "p.onnx", ["Gather table time_step -> row"], stored, ["row"], **options)


def test_tables_are_found_behind_casts_in_constants_and_initializers(tmp_path):
    listed = helper.make_tensor("listed", onnx.TensorProto.FLOAT16, [4, 3], TABLE.ravel())
    steps = [
        helper.make_node("Constant", [], ["constant"], value=listed),
        "Cast constant -> cast",
        "Gather cast time_step -> gathered",
        "Identity gathered -> a",
        helper.make_node("Transpose", ["table"], ["unturned"], perm=[0, 1]),
        "GatherND unturned time_step -> b",
        "Gather obs index -> c",
        "Gather table index -> d",
    ]
    path = save(tmp_path / "p.onnx", steps, {"table": -TABLE, "index": np.array([0])}, "abcd")
    path = onnx_file.read_onnx(path)
    assert onnx_file.output_names(path) == list("abcd")
    np.testing.assert_array_equal(onnx_file.output_table(path, "a"), TABLE)
    np.testing.assert_array_equal(onnx_file.output_table(path, "b"), -TABLE)
    assert [onnx_file.output_table(path, name) for name in "cde"] == [None] * 3


@pytest.mark.parametrize(
    "scaling",
    [
        ["Div centred std -> y"],
        ["Mul inverse centred -> y"],
        ["Add half half -> sum", "Div centred sum -> y"],
    ],
)
def test_normalizer(tmp_path, scaling):
    stored = {"mean": MEAN, "std": STD, "inverse": 1 / STD, "half": STD / 2}
    path = save(tmp_path / "p.onnx", ["Sub obs mean -> centred", *scaling], stored, "y")
    np.testing.assert_array_equal(
        onnx_file.normalizer(onnx_file.read_onnx(path)), [MEAN[0], STD[0]]
    )
    inner = ["Relu obs -> hidden", "Sub hidden mean -> centred", *scaling]
    assert onnx_file.normalizer(onnx_file.read_onnx(save(path, inner, stored, "y"))) is None


def test_external_data_is_read_and_must_be_whole(tmp_path):
    path, data = save_external(tmp_path), tmp_path / "p.onnx.data"
    whole = onnx_file.read_onnx(path)
    np.testing.assert_array_equal(onnx_file.output_table(whole, "row"), TABLE)
    assert b"p.onnx.data" not in whole.data
    for contents, reason in ((data.read_bytes()[:-1], "cut"), (b"version https://git-lfs", "LFS")):
        data.write_bytes(contents)
        with pytest.raises(InputError, match=rf"(?s)p\.onnx\.data.*{reason}"):
            onnx_file.read_onnx(path)
    data.unlink()
    with pytest.raises(InputError, match=r"no p\.onnx\.data"):
        onnx_file.read_onnx(path)


def test_external_data_may_not_lie_outside_the_folder(tmp_path):
    (tmp_path / "in").mkdir()
    path = save_external(tmp_path / "in")
    (tmp_path / "in/p.onnx.data").rename(tmp_path / "nnx.data")
    path.write_bytes(path.read_bytes().replace(b"p.onnx.data", b"../nnx.data"))
    with pytest.raises(InputError, match="inside the model's folder"):
        onnx_file.read_onnx(path)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    path = save(tmp_path / "p.onnx", ["Sub obs mean -> y"], {"mean": MEAN}, "y")
    contents = path.read_bytes()
    for length in range(1, len(contents)):
        path.write_bytes(contents[:length])
        with pytest.raises(InputError, match="cut short"):
            onnx_file.metadata(onnx_file.read_onnx(path))


def test_metadata_is_read_without_importing_onnx(tmp_path):
    path = save(tmp_path / "p.onnx", ["Relu obs -> y"], {}, "y", {"kp": "1,2"})
    code = (
        "import sys, pathlib; from rlrun import onnx_file as graph;"
        "print(graph.metadata(graph.read_onnx(pathlib.Path(sys.argv[1]))), 'onnx' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert printed == "{'kp': '1,2'} False\n"


def posed(name):
    """Joint angles, and MuJoCo's poses of the torso and the pelvis, for three frames."""
    robot, random = load_robot(name), np.random.default_rng(0)
    model = mujoco.MjModel.from_xml_path(str(robot.model_path))
    data, frames = mujoco.MjData(model), []
    bodies = [model.body("torso_link").id, model.body("pelvis").id]
    for _ in range(3):
        data.qpos = random.uniform(-0.5, 0.5, model.nq)
        mujoco.mj_kinematics(model, data)
        frames.append((data.qpos[7:].copy(), data.xpos[bodies], data.xquat[bodies]))
    return robot.joint_names, *map(np.array, zip(*frames, strict=True))


@pytest.mark.parametrize("name", ["g1_23", "g1_29"])
def test_the_pelvis_is_derived_from_an_embedded_torso(tmp_path, name):
    names, joints, positions, quats = posed(name)
    tables = {"joint_pos": joints, "ref_quat_xyzw": np.roll(quats[:, 0], -1, 1)}
    metadata = {"dof_names": json.dumps(names)}
    assert read_clip(save_motion(tmp_path / "a.onnx", tables, metadata)).torso_pos is None
    tables["ref_pos_xyz"] = positions[:, 0]
    clip = read_clip(save_motion(tmp_path / "b.onnx", tables, metadata))
    assert clip.joint_names == names and clip.fps is None
    np.testing.assert_allclose(clip.root_pos, positions[:, 1], atol=1e-9)
    np.testing.assert_allclose(clip.root_quat, quats[:, 1], atol=1e-9)


def test_the_anchor_is_the_torso_or_the_pelvis(tmp_path):
    names, joints, positions, quats = posed("g1_29")
    tables = {"joint_pos": joints, "body_pos_w": positions, "body_quat_w": quats}

    def read(anchor):
        metadata = {"joint_names": ",".join(names), "body_names": "torso_link,pelvis"}
        metadata["anchor_body_name"] = anchor
        return read_clip(save_motion(tmp_path / f"{anchor}.onnx", tables, metadata))

    np.testing.assert_allclose(read("torso_link").torso_quat, quats[:, 0])
    np.testing.assert_allclose(read("pelvis").root_pos, positions[:, 1])
    assert read("pelvis").torso_quat is None
    with pytest.raises(InputError, match="head_link"):
        read("head_link")
