"""Draws a pose into the current OpenGL context: robot, gantry, ghost, person and text."""

from __future__ import annotations

import textwrap

import mujoco
import numpy as np

from rlrun.interfaces.viewer.process import RenderFrame
from rlrun.robots import rotations
from rlrun.robots.state import Array
from rlrun.sim_bridge.scene import GANTRY, Scene

GHOST_RGBA = (0.3, 0.9, 0.6, 0.2)
SHADOW_RGBA = (0.14, 0.17, 0.22, 1.0)
FLATTEN = np.array([[1, 0, -0.3], [0, 1, -0.3], [0, 0, 1e-4]])  # along the light, to the ground
HIDDEN_GROUP = 3
CAMERA_FOLLOW = 0.15  # the share of its lag that the camera makes up in a frame
CAMERA_TURN = 0.015  # likewise in heading: slow, so that the robot is seen to turn
CAMERA_MAX_LAG = 0.3  # m
PERSON_RGBA = (0.95, 0.6, 0.25, 1.0)
PERSON_DISTANCE = 1.0  # to the robot's left in the picture, m
BONE_RADIUS = 0.022  # m
MARGIN = 6  # around text, pixels


class Renderer:
    """Changes the looks of `scene.model`. `size` is that of the offscreen buffer, in pixels."""

    def __init__(self, scene: Scene, size: tuple[int, int] = (1, 1)) -> None:
        self._scene = scene
        model = scene.model
        model.vis.global_.offwidth, model.vis.global_.offheight = size
        model.stat.extent = 2.0  # sets the clipping planes, whatever lies far off in the scene
        # In software, shadow maps and multisampling each more than double a frame's cost.
        model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
        model.vis.quality.numslices = 20
        model.vis.quality.numstacks = 10
        model.vis.quality.numquads = 1
        _hide_repeated_meshes(model)
        self._data = mujoco.MjData(model)
        self._options = mujoco.MjvOption()
        self._no_perturbation = mujoco.MjvPerturb()
        self._options.sitegroup[:] = 0
        self._shapes = mujoco.MjvScene(model, maxgeom=3 * model.ngeom + 1000)
        self._shapes.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._shapes.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._camera = mujoco.MjvCamera()
        self._camera.elevation = -12
        self._camera.distance = 2.6
        self._heading = 0.0  # the robot's, smoothed
        self._azimuth = 145.0  # the camera's, from that heading
        self.context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)

    def orbit(self, right: float, down: float) -> None:
        """In degrees."""
        self._azimuth -= right
        self._camera.elevation = np.clip(self._camera.elevation - down, -89, 5)

    def zoom(self, factor: float) -> None:
        """Move the camera nearer by this factor."""
        self._camera.distance = np.clip(self._camera.distance / factor, 0.5, 20)

    def draw(self, pose: RenderFrame, viewport: mujoco.MjrRect, help_text: str = "") -> None:
        """Into the current OpenGL context."""
        model = self._scene.model
        camera = self._camera
        pelvis, quat = np.split(np.nan_to_num(pose.qpos[self._scene.root_qpos]), [3])
        turn = (float(np.degrees(rotations.heading(quat))) - self._heading + 180) % 360 - 180
        self._heading += CAMERA_TURN * turn
        camera.azimuth = self._heading + self._azimuth
        azimuth = np.radians(camera.azimuth)
        aside = PERSON_DISTANCE * np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        centre = pelvis if pose.person is None else pelvis + aside / 2
        lag = (camera.lookat - centre) * (1 - CAMERA_FOLLOW)
        camera.lookat = centre + lag.clip(-CAMERA_MAX_LAG, CAMERA_MAX_LAG)

        self._place(pose.qpos, pose.gantry)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, self._data, self._options, None, camera, everything, self._shapes
        )
        bones = np.empty((0, 2, 3)) if pose.person is None else pose.person + aside
        self._add_bones(bones, PERSON_RGBA)
        self._add_shadow(bones)
        if pose.ghost is not None:
            self._place(pose.ghost, None)
            self._add_robot(GHOST_RGBA)
        mujoco.mjr_render(viewport, self._shapes, self.context)
        self._write(pose.caption, viewport, at_top=True)
        self._write(help_text, viewport, at_top=False)

    def _place(self, qpos: Array, gantry: Array | None) -> None:
        model, data = self._scene.model, self._data
        body = model.body(GANTRY)
        data.qpos = qpos
        data.mocap_pos[body.mocapid] = body.pos if gantry is None else gantry[:3]
        data.mocap_quat[body.mocapid] = body.quat if gantry is None else gantry[3:]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)

    def _add_robot(self, rgba: tuple[float, ...]) -> list[mujoco.MjvGeom]:
        """Add the robot once more, where it was last placed, in one colour."""
        model = self._scene.model
        shapes = self._shapes
        first = self._shapes.ngeom
        moving = mujoco.mjtCatBit.mjCAT_DYNAMIC
        mujoco.mjv_addGeoms(model, self._data, self._options, self._no_perturbation, moving, shapes)
        on_robot = model.body_rootid[model.geom_bodyid] == self._scene.pelvis
        added = list(shapes.geoms[first : shapes.ngeom])
        for shape in added:
            shown = shape.objtype == mujoco.mjtObj.mjOBJ_GEOM and on_robot[shape.objid]
            shape.rgba = rgba if shown else (0, 0, 0, 0)
            shape.matid = -1
            shape.emission = 0.3
            shape.specular = 0
        return added

    def _add_bones(self, bones: Array, rgba: tuple[float, ...]) -> list[mujoco.MjvGeom]:
        """Add a capsule for each, given its two ends."""
        shapes = self._shapes
        added = list(shapes.geoms[shapes.ngeom : shapes.ngeom + len(bones)])
        capsule = mujoco.mjtGeom.mjGEOM_CAPSULE
        for shape, (start, end) in zip(added, bones, strict=True):
            mujoco.mjv_initGeom(
                shape, capsule, np.zeros(3), start, np.eye(3).ravel(), np.array(rgba)
            )
            mujoco.mjv_connector(shape, capsule, BONE_RADIUS, start, end)
            shape.emission = 0.3
            shape.specular = 0
        shapes.ngeom += len(added)
        return added

    def _add_shadow(self, bones: Array) -> None:
        """The robot and the bones, flattened onto the scene's ground plane if it has one."""
        planes = self._data.geom_xpos[self._scene.model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE]
        if len(planes):
            ground = np.array([0, 0, planes[0, 2] + 0.002])
            for shape in self._add_robot(SHADOW_RGBA) + self._add_bones(bones, SHADOW_RGBA):
                shape.pos = ground + FLATTEN @ (shape.pos - ground)
                shape.mat = FLATTEN @ shape.mat

    def _write(self, text: str, viewport: mujoco.MjrRect, at_top: bool) -> None:
        """On a dark band, with short lines side by side. MuJoCo's overlay holds too little."""
        columns = max(viewport.width // int(self.context.charWidth[ord("n")]) - 2, 1)
        text = text.encode("ascii", "replace").decode()  # all that the font has
        entries = "    ".join(line.replace(" ", "\0") for line in text.splitlines())
        lines = [
            line.replace("\0", " ")
            for line in textwrap.wrap(entries, columns, break_on_hyphens=False)
        ]
        if not lines:
            return
        pitch = self.context.charHeight + 2
        height = len(lines) * pitch + 2 * MARGIN
        band = mujoco.MjrRect(0, viewport.height - height if at_top else 0, viewport.width, height)
        mujoco.mjr_rectangle(band, 0, 0, 0, 0.5)
        for row, line in enumerate(reversed(lines)):
            x, y = MARGIN / band.width, (MARGIN + row * pitch) / height
            mujoco.mjr_text(mujoco.mjtFont.mjFONT_NORMAL, line, self.context, x, y, 1, 1, 1)


def _hide_repeated_meshes(model: mujoco.MjModel) -> None:
    """Unitree's models show each mesh twice: once to look at, once to collide."""
    mesh = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    shown = model.geom_dataid[mesh & ~collides & (model.geom_group < HIDDEN_GROUP)]
    model.geom_group[mesh & collides & np.isin(model.geom_dataid, shown)] = HIDDEN_GROUP
