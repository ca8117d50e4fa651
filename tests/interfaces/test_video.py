from ctypes.util import find_library

import imageio_ffmpeg
import numpy as np
import pytest

from rlrun.errors import InputError
from rlrun.interfaces.viewer import video
from rlrun.interfaces.viewer.process import RenderFrame
from rlrun.interfaces.viewer.video import Video
from rlrun.robots.robot import load_robot
from rlrun.sim_bridge.scene import load_scene

needs_opengl = pytest.mark.skipif(
    not (find_library("EGL") or find_library("OSMesa")), reason="needs EGL or OSMesa"
)


@pytest.fixture(scope="module")
def scene():
    return load_scene(load_robot("g1_23"))


def standing(scene, x=0.0):
    return scene.qpos([x, 0, 0.76], [1, 0, 0, 0], scene.robot.default_dof_pos)


@needs_opengl
@pytest.mark.parametrize("name", ["tänze 100%.mp4", "-a.GIF"])
def test_the_file_shows_robot_gantry_ghost_and_caption(scene, tmp_path, monkeypatch, name):
    monkeypatch.delenv("DISPLAY", raising=False)
    far = standing(scene, x=30)
    poses = [
        RenderFrame(far),
        RenderFrame(far, gantry=np.array([30, 0, 0.8, 1, 0, 0, 0])),
        RenderFrame(far, ghost=standing(scene, x=30.5)),
        RenderFrame(far, caption="75 °C"),
    ]
    with Video(scene, tmp_path / name, size=(320, 180)) as file:
        for pose in poses:
            file.add(pose)

    _, *frames = imageio_ffmpeg.read_frames(tmp_path / name)
    pixels = np.frombuffer(b"".join(frames), np.uint8).reshape(len(poses), 180, 320, 3)
    red, green, blue = np.moveaxis(pixels.astype(int), -1, 0)
    assert ((red > 170).sum(axis=(1, 2)) > 200).all()  # the camera has found the light shells
    assert list((red > blue + 40).sum(axis=(1, 2)) > 20) == [False, True, False, False]
    assert list(((green > blue + 20) & (green > red)).sum(axis=(1, 2)) > 100) == [0, 0, 1, 0]
    assert list(blue[:, 2, -1] < 120) == [False, False, False, True]


@needs_opengl
def test_a_failure_on_the_way_is_reported_at_the_end(scene, tmp_path):
    (folder := tmp_path / "removed").mkdir()
    file = Video(scene, folder / "run.mp4", size=(160, 90))
    folder.rmdir()
    for _ in range(500):
        file.add(RenderFrame(standing(scene)))
    with pytest.raises(InputError, match="No such file"):
        file.close()


@pytest.mark.parametrize(
    ("name", "message"),
    [("run.avi", ".mp4 or .gif"), ("absent/run.mp4", "no folder"), ("old.mp4", "existing file")],
)
def test_a_bad_path_is_refused(scene, tmp_path, name, message):
    (tmp_path / "old.mp4").write_text("kept")
    with pytest.raises(InputError, match=message):
        Video(scene, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_without_opengl_it_names_the_remedy(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "OPENGL_FLAVOURS", ("disabled",))
    with pytest.raises(InputError, match="libosmesa6"):
        Video(scene, tmp_path / "run.mp4")
    assert not any(tmp_path.iterdir())


@needs_opengl
def test_an_interruption_leaves_no_file(scene, tmp_path):
    with pytest.raises(KeyboardInterrupt), Video(scene, tmp_path / "a.mp4", size=(160, 90)) as file:
        for _ in range(500):
            file.add(RenderFrame(standing(scene)))
        raise KeyboardInterrupt
    assert not any(tmp_path.iterdir())
