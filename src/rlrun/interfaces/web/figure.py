"""The robot and its world in a viser scene, from the shapes of an MJCF."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
import trimesh
import viser

from rlrun.child import Message
from rlrun.robots.g1 import SOLE_DEPTH

_HIDDEN_GROUP = 3  # and up, as in MuJoCo's own viewer
_ROUND = (12, 12)


class Figure:
    """The world slides under the robot, so that it stays in view from any camera."""

    def __init__(self, scene: viser.SceneApi, path: str, joints: Sequence[str]) -> None:
        self._model = model = mujoco.MjModel.from_xml_path(path)
        self._data = mujoco.MjData(model)
        self._angles = [model.joint(name).qposadr[0] for name in joints]
        pelvis = model.body_rootid[model.joint(joints[0]).bodyid[0]]
        self._root = model.jnt_qposadr[model.body_jntadr[pelvis]]
        self._on_robot = model.body_rootid == pelvis
        self._world = scene.add_frame("/world", show_axes=False)
        self._grid = scene.add_grid("/grid", 20, 20, fade_distance=12, shadow_opacity=0.25)
        self._bodies: dict[int, viser.FrameHandle] = {}
        for number, ((body, rgb), shapes) in enumerate(_shapes(model).items()):
            if body not in self._bodies:
                self._bodies[body] = scene.add_frame(f"/world/{body}", show_axes=False)
            mesh: Any = trimesh.util.concatenate(shapes)
            scene.add_mesh_simple(
                f"/world/{body}/{number}", mesh.vertices, mesh.faces, color=np.array(rgb)
            )
        self.move({"q": 0.0, "quat": (1, 0, 0, 0), "root_pos": [math.nan] * 3})

    def move(self, tick: Message) -> None:
        """To a tick's `q`, `quat` and `root_pos`."""
        data = self._data
        known = not math.isnan(tick["root_pos"][0])
        x, y, z = tick["root_pos"] if known else (0.0, 0.0, 0.0)
        data.qpos[self._root : self._root + 7] = x, y, z, *tick["quat"]
        data.qpos[self._angles] = tick["q"]
        if not np.isfinite(data.qpos).all():
            return
        mujoco.mj_kinematics(self._model, data)
        # A real robot does not know where it is: stand its lowest part on the ground.
        lift = 0.0 if known else SOLE_DEPTH - data.xpos[self._on_robot, 2].min()
        self._world.position = (-x, -y, lift)
        self._grid.position = (-x % 1, -y % 1, 0)
        for body, handle in self._bodies.items():
            handle.position = data.xpos[body]
            handle.wxyz = data.xquat[body]


def _shapes(model: mujoco.MjModel) -> dict[tuple[int, tuple[int, ...]], list[trimesh.Trimesh]]:
    """In their body's frame, by body and colour. A mesh that a body has twice is drawn once."""
    shapes = defaultdict(list)
    seen = set()
    for geom in map(model.geom, range(model.ngeom)):
        rgba = model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba
        body = geom.bodyid[0]
        identity = (geom.dataid[0], *geom.size, *geom.pos, *geom.quat)
        if geom.group[0] >= _HIDDEN_GROUP or not rgba[3] or (body, identity) in seen:
            continue
        seen.add((body, identity))
        if (shape := _shape(model, geom.id)) is not None:
            shape.apply_transform(trimesh.transformations.quaternion_matrix(geom.quat))
            rgb = tuple(int(channel * 255) for channel in rgba[:3])
            shapes[body, rgb].append(shape.apply_translation(geom.pos))
    return shapes


def _shape(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh | None:
    size = model.geom_size[geom]
    kinds = mujoco.mjtGeom
    make = trimesh.creation
    match kinds(model.geom_type[geom]):
        case kinds.mjGEOM_SPHERE:
            return make.icosphere(2, size[0])
        case kinds.mjGEOM_ELLIPSOID:
            return make.icosphere(2).apply_scale(size)
        case kinds.mjGEOM_CAPSULE:
            return make.capsule(2 * size[1], size[0], _ROUND)
        case kinds.mjGEOM_CYLINDER:
            return _creased(make.cylinder(size[0], 2 * size[1]))
        case kinds.mjGEOM_BOX:
            return _creased(make.box(2 * size))
        case kinds.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
            return trimesh.Trimesh(vertices, faces, process=False)
    return None  # the grid stands for a plane; height fields are not drawn


def _creased(shape: trimesh.Trimesh) -> trimesh.Trimesh:
    shape.unmerge_vertices()  # or the edges are shaded round
    return shape
