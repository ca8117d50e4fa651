"""A person who does what the robot does in a known clip, written in many skeleton conventions."""

from dataclasses import dataclass
from functools import cache

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from rlrun.robots.robot import load_robot

G1 = load_robot("g1_29")
FPS = 25
HANGING = Rotation.from_euler("y", -np.pi / 2)  # a forearm that hangs, in the robot's forearm
WORLDS = {  # from x forward, y left and z up
    "z": Rotation.identity(),
    "y": Rotation.from_matrix([[0, 1, 0], [0, 0, 1], [1, 0, 0]]),
    "-y": Rotation.from_matrix([[0, 1, 0], [0, 0, -1], [-1, 0, 0]]),
    "x": Rotation.from_matrix([[0, 0, 1], [1, 0, 0], [0, 1, 0]]),
}
CORNERS = [
    f"{s}_{a}_{b}" for s in ("left", "right") for a in ("heel", "toe") for b in ("inner", "outer")
]


def posed(qpos, robot=G1):
    model = mujoco.MjModel.from_xml_path(str(robot.model_path))
    data = mujoco.MjData(model)
    for row in qpos:
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        yield data


def soles(qpos, robot=G1):
    """The lowest point of each corner, [frame, foot, corner, 3]."""
    points = [[data.geom(name).xpos.copy() for name in CORNERS] for data in posed(qpos, robot)]
    return np.reshape(points, (-1, 2, 4, 3)) - [0, 0, 0.005]


def read_qpos(path):
    table = np.loadtxt(path, delimiter=",")
    table[:, 3:7] = np.roll(table[:, 3:7], 1, axis=1)
    return table


@cache
def dance():
    """Two seconds of the bundled dance, as qpos at FPS."""
    return read_qpos(G1.starter("dance") / "motion.csv")[400:500:2]


def walk(seconds=3.0):
    """A walk along x at 0.5 m/s, with the legs placed by the law of cosines."""
    time = np.arange(round(seconds * FPS)) / FPS
    qpos = np.tile([0, 0, 0.74, 1, 0, 0, 0, *G1.default_dof_pos], (len(time), 1))
    qpos[:, 0] = 0.5 * time
    for first, phase in ((7, time % 1), (13, (time + 0.5) % 1)):
        swing = np.clip((phase - 0.6) / 0.4, 0, 1)
        ahead = 0.15 - 0.5 * phase + 0.5 * swing**2 * (3 - 2 * swing)
        down = 0.74 - 0.155 - 0.07 * np.sin(np.pi * swing)
        half = np.arccos(np.hypot(ahead, down) / 0.637)
        pitch = -np.arctan2(ahead, down) - half
        qpos[:, [first, first + 3, first + 4]] = np.column_stack(
            [pitch, 2 * half, -pitch - 2 * half]
        )
    return qpos


def directions(qpos, robot=G1):
    """Of the thighs, shins, upper arms and forearms, and the torso's up, by MuJoCo."""
    chains = (("hip_roll", "knee", "ankle_pitch"), ("shoulder_roll", "elbow", "wrist_roll"))
    rows = []
    for data in posed(qpos, robot):
        joints = [
            [data.joint(f"{side}_{name}_joint").xanchor for name in chain]
            for chain in chains
            for side in ("left", "right")
        ]
        rows.append(
            [*np.diff(joints, axis=1).reshape(-1, 3), data.body("torso_link").xmat[2::3].copy()]
        )
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def degrees_apart(first, second):
    return np.degrees(np.arccos((first * second).sum(-1).clip(-1, 1)))


@dataclass
class Rig:
    up: str = "y"
    unit: float = 0.01  # m
    order: str = "ZXY"
    names: str = "{name}"
    axes: str = "world"  # of the joints at rest: or "bones", or "random"
    extras: str = ""  # any of: root twist fingers biped tail prop positions calibration bare
    floor: float = 0.0  # m


def _bones(extras):
    """Name, parent, offset with the arms hanging (m), and the robot's link that turns it."""
    twist = "twist" in extras
    bones = [("Hips", None, (0, 0, 0), "pelvis"), ("Spine", "Hips", (0, 0, 0.08), "pelvis")]
    bones += [("Chest", "Spine", (0, 0, 0.1), "torso_link")]
    bones += [
        ("Neck", "Chest", (0, 0, 0.3), "torso_link"),
        ("Head", "Neck", (0, 0, 0.1), "torso_link"),
    ]
    if "tail" in extras:
        bones += [
            (f"Tail{n}", f"Tail{n - 1}" if n else "Hips", (-0.2, 0, -0.1), "pelvis")
            for n in range(5)
        ]
    for side, y in (("right", -1), ("left", 1)):
        biped = "biped" in extras  # the legs hang on the spine, and the arms on the neck
        leg = [("Thigh", (0, 0.1 * y, -0.05 - 0.08 * biped), "hip_yaw")]
        leg += [("ThighRoll", (0, 0, -0.21), "hip_yaw")] * twist
        leg += [("Shin", (0, 0, -0.42 + 0.21 * twist), "knee")]
        leg += [("Foot", (0, 0, -0.41), "ankle_roll")]
        leg += [("Toe", (0.14, 0, -0.06), "ankle_roll")] * ("bare" not in extras)
        arm = [("Collar", (0, 0.04 * y, 0.27 - 0.3 * biped), None)]
        arm += [("Arm", (0, 0.14 * y, 0), "shoulder_yaw")]
        arm += [("ArmRoll", (0, 0, -0.14), "shoulder_yaw")] * twist
        arm += [("Forearm", (0, 0, -0.28 + 0.14 * twist), "elbow")]
        arm += [("ForearmRoll", (0, 0, -0.12), "wrist_roll")] * twist
        arm += [("Hand", (0, 0, -0.25 + 0.12 * twist), "wrist_yaw")]
        if "fingers" in extras:
            arm += [(f"Finger{n}", (0, 0, -0.04 - 0.05 * (n == 0)), "wrist_yaw") for n in range(3)]
        if "prop" in extras and y == 1:
            arm += [("Sword", (0.9, 0, 0), "wrist_yaw")]
        for parent, chain in (
            ("Spine" if biped else "Hips", leg),
            ("Neck" if biped else "Chest", arm),
        ):
            for name, offset, link in chain:
                bones.append(
                    (side + name, parent, offset, f"{side}_{link}_link" if link else "torso_link")
                )
                parent = side + name
        if "fingers" in extras:
            bones.append(
                (side + "Thumb", side + "Hand", (0.03, 0, -0.03), f"{side}_wrist_yaw_link")
            )
    return bones


def world_rotations(qpos):
    """Of each link, turned so that a limb's bone runs along -z."""
    quats = np.array([data.xquat.copy() for data in posed(qpos)])
    model = mujoco.MjModel.from_xml_path(str(G1.model_path))
    links = {}
    for body in range(1, model.nbody):
        name = model.body(body).name
        links[name] = Rotation.from_quat(np.roll(quats[:, body], -1, axis=1))
        if "elbow" in name or "wrist" in name:
            links[name] *= HANGING
        if "hip_yaw" in name:  # the robot's is mounted at 10 degrees
            links[name] *= Rotation.from_euler("y", 0.1749)
    return links


def bvh(qpos, rig=None, fps=FPS):
    rig = rig or Rig()
    bones = _bones(rig.extras)
    world = WORLDS[rig.up]
    links = world_rotations(qpos)
    hips = qpos[:, :3] * 0.83 / 0.606 + links["pelvis"].apply([0, 0, 0.05 - 0.133 * 0.83 / 0.606])
    hips = world.apply(hips + np.array([0, 0, rig.floor])) / rig.unit
    random = np.random.default_rng(0)
    lines = ["HIERARCHY"]
    columns = []
    turns = " ".join(f"{axis}rotation" for axis in rig.order)

    def write(bone, parent_axes, parent_rotation, keyword):
        name, parent, offset, link = bone
        children = [each for each in bones if each[1] == name]
        axes = world.inv()
        if rig.axes == "random":
            axes = Rotation.from_rotvec(random.normal(size=3))
        elif rig.axes == "bones":
            along = children[0][2] if children else (0, 0, -1)
            axes = Rotation.align_vectors([along], [[1, 0, 0]])[0]
        rotation = world * links[link] * axes
        offset = parent_axes.inv().apply(offset) / rig.unit
        moves = parent is None or "positions" in rig.extras
        label = rig.names.format(name=name, number=len(lines))
        lines.extend([f"{keyword} {label}", "{", "OFFSET {:.6f} {:.6f} {:.6f}".format(*offset)])
        lines.append(f"CHANNELS {3 + 3 * moves} {'Xposition Yposition Zposition ' * moves}{turns}")
        if moves:
            columns.append(np.tile(offset, (len(qpos), 1)) if parent else hips)
        columns.append((parent_rotation.inv() * rotation).as_euler(rig.order, degrees=True))
        for child in children:
            write(child, axes, rotation, "JOINT")
        if not children and "bare" not in rig.extras:
            lines.extend(["End Site", "{", "OFFSET 0 0 0", "}"])
        lines.append("}")

    rooted = "root" in rig.extras
    if rooted:
        lines += ["ROOT Reference", "{", "OFFSET 0 0 0", f"CHANNELS 3 {turns}"]
        columns.append(np.zeros((len(qpos), 3)))
    write(bones[0], world.inv(), Rotation.identity(), "JOINT" if rooted else "ROOT")
    table = np.hstack(columns)
    if "calibration" in rig.extras:
        table[0] = 0
    lines += ["}"] * rooted + ["MOTION", f"Frames: {len(table)}", f"Frame Time: {1 / fps:.6f}"]
    return "\n".join([*lines, *(" ".join(f"{value:.6f}" for value in row) for row in table), ""])


def smpl(qpos, up):
    """Axis-angles of the 22 joints, [frame, 66], and the translation."""
    links = world_rotations(qpos)
    body = WORLDS["y"].inv()  # SMPL's axes, in the robot's
    parts = {}
    for side, sign in (("left", 1), ("right", -1)):
        raised = Rotation.from_euler("x", -sign * np.pi / 2)  # SMPL's arms rest out to the sides
        for joint in ("hip_yaw", "knee", "ankle_roll"):
            parts[side, joint] = links[f"{side}_{joint}_link"]
        for joint in ("shoulder_yaw", "elbow", "wrist_yaw"):
            parts[side, joint] = links[f"{side}_{joint}_link"] * raised

    def pair(joint):
        return [parts["left", joint], parts["right", joint]]

    torso = links["torso_link"]
    frames = [links["pelvis"], *pair("hip_yaw"), torso, *pair("knee"), torso, *pair("ankle_roll")]
    frames += [torso, *pair("ankle_roll"), *[torso] * 4]
    frames += [*pair("shoulder_yaw"), *pair("elbow"), *pair("wrist_yaw")]
    frames = [WORLDS[up] * frame * body for frame in frames]
    parents = (0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19)
    turns = [frames[0], *(frames[p].inv() * f for p, f in zip(parents, frames[1:], strict=True))]
    return np.hstack([turn.as_rotvec() for turn in turns]), WORLDS[up].apply(qpos[:, :3] * 1.29)
