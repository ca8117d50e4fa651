"""The robot as the solver sees it: links, solid shapes and their contacts, in many poses."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cache

import mujoco
import numpy as np

from rlrun.motions.geometry import UP, to_world
from rlrun.robots import g1
from rlrun.robots.g1 import SIDES
from rlrun.robots.kinematics import model_of
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array

ROOT = 6  # the pelvis's freedoms, which come first: along the world's axes, then about them
NEARBY = 0.015  # shapes that are nearer count as a contact, m


@dataclass(frozen=True)
class Contacts:
    """A row for each pair of the robot's shapes that is within NEARBY in some frame."""

    frame: Array
    links: Array  # [contact, 2]
    point: Array  # m
    normal: Array  # from the first link to the second
    distance: Array  # negative where they overlap, m


@dataclass(frozen=True)
class Posed:
    """The links in the world, [frame, link]: the pelvis, then each joint's link."""

    origins: Array  # m
    frames: Array
    contacts: Contacts

    def points(self, links: Array | int, local: Array) -> Array:
        """Points that are fixed in links, in the world, m."""
        return self.origins[:, links] + to_world(self.frames[:, links], local)


class Body:
    """Lengths are in metres, and a link's origin is its joint."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        model = self._model = copy.copy(model_of(robot))
        self._bodies = model.jnt_bodyid.copy()
        self._link_of_geom = np.searchsorted(self._bodies, model.geom_bodyid)
        floor = model.geom_bodyid == 0
        model.geom_contype[floor] = model.geom_conaffinity[floor] = 0
        model.geom_margin[:] = (
            NEARBY  # MuJoCo's versions take the sum of two margins, or the larger
        )
        self.link_names = [model.body(body).name for body in self._bodies]
        self.axes = model.jnt_axis[1:].copy()  # each joint's, in its link
        self.size = ROOT + robot.joints  # of a frame's freedoms

        self.moves = np.zeros((len(self._bodies), self.size))  # [link, freedom]: 1 where it does
        self.moves[0, :ROOT] = 1
        for link, body in enumerate(self._bodies[1:], 1):
            self.moves[link] = self.moves[np.searchsorted(self._bodies, model.body_parentid[body])]
            self.moves[link, ROOT + link - 1] = 1

        self.torso = self.link_names.index(g1.TORSO)
        self.feet = self.pair("ankle_roll")
        hands = [model.geom(f"{side}_hand").id for side in SIDES]
        self.hands = self._link_of_geom[hands]
        self.palms = model.geom_pos[hands]  # in those links
        self.palm_radius = float(model.geom_size[hands[0], 0])

        # Every solid is a sphere or a capsule, so a ball at one of its ends is its lowest part.
        corners = [
            f"{s}_{a}_{b}" for s in SIDES for a in ("heel", "toe") for b in ("inner", "outer")
        ]
        soles = [model.geom(name).id for name in corners]
        others = [geom for geom in np.flatnonzero(model.geom_contype).tolist() if geom not in soles]
        balls = [(geom, end) for geom in (*soles, *others) for end in self._ends(geom)]
        geoms = [geom for geom, _ in balls]
        self.ball_links = self._link_of_geom[geoms]  # the soles' corners come first
        self.ball_centres = np.array([end for _, end in balls])
        self.ball_radii = model.geom_size[geoms, 0]
        self._corners = self.ball_centres[:8].reshape(2, 4, 3)  # in the feet

        zero = np.zeros((1, 7 + robot.joints))
        zero[0, 3] = 1
        self.zero = self.pose(zero)  # with every joint at 0, and the pelvis at the origin
        self.hips = self.zero.origins[0, self.pair("hip_roll")].mean(0)  # their centre

    def _ends(self, geom: int) -> list[Array]:
        centre = self._model.geom_pos[geom]
        if self._model.geom_type[geom] != mujoco.mjtGeom.mjGEOM_CAPSULE:
            return [centre]
        half = np.empty(3)
        along = np.array([0, 0, self._model.geom_size[geom, 1]])
        mujoco.mju_rotVecQuat(half, along, self._model.geom_quat[geom])
        return [centre + half, centre - half]

    def pair(self, joint: str) -> Array:
        """The left and the right link that a joint such as "knee" moves."""
        return np.array([self.robot.joint_names.index(f"{s}_{joint}_joint") + 1 for s in SIDES])

    def pose(self, qpos: Array, collide: bool = False) -> Posed:
        """The contacts are left empty unless `collide` asks for them."""
        model = self._model
        data = mujoco.MjData(model)
        origins = np.empty((len(qpos), model.nbody, 3))
        frames = np.empty((len(qpos), model.nbody, 9))
        found = [np.empty((0, 10))]
        state, xpos, xmat = data.qpos, data.xpos, data.xmat
        for frame, row in enumerate(qpos):
            state[:] = row
            mujoco.mj_kinematics(model, data)
            origins[frame] = xpos
            frames[frame] = xmat
            if collide:
                mujoco.mj_collision(model, data)
                if data.ncon:
                    each = data.contact
                    when = np.full(data.ncon, frame)
                    found.append(
                        np.column_stack([when, each.geom, each.pos, each.frame[:, :3], each.dist])
                    )
        table = np.vstack(found)
        table = table[table[:, 9] < NEARBY]
        links = self._link_of_geom[table[:, 1:3].astype(int)]
        contacts = Contacts(
            table[:, 0].astype(int), links, table[:, 3:6], table[:, 6:9], table[:, 9]
        )
        frames = frames[:, self._bodies].reshape(len(qpos), -1, 3, 3)
        return Posed(origins[:, self._bodies], frames, contacts)

    def soles(self, origins: Array, frames: Array) -> Array:
        """The lowest points of their corners, [frame, foot, 4, 3], with the feet's links so."""
        corners = origins[:, :, None] + to_world(frames[:, :, None], self._corners)
        return corners - self.ball_radii[0] * UP

    def balls(self, posed: Posed) -> Array:
        """Each ball's lowest point, [frame, ball, 3]. The first eight are the soles' corners."""
        bottoms = posed.points(self.ball_links, self.ball_centres)
        bottoms[..., 2] -= self.ball_radii
        return bottoms


@cache
def body_of(robot: Robot) -> Body:
    """Callers share it."""
    return Body(robot)
