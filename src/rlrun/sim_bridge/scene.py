"""Any MJCF with the robot's joint names, fitted with rlrun's motors, IMU and gantry."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from rlrun.errors import InputError, bad_input
from rlrun.files import MEGABYTE, check_file
from rlrun.robots import g1
from rlrun.robots.robot import Robot, all_joints
from rlrun.robots.state import Array

PHYSICS_STEPS_PER_TICK = 2
GANTRY = "rlrun_gantry"
ACCELEROMETER = "rlrun_accelerometer"


@dataclass(frozen=True, eq=False)
class Scene:
    """A compiled model and where the robot is in it. Motor i drives the robot's joint i."""

    robot: Robot
    path: Path
    model: mujoco.MjModel
    root_qpos: slice  # position, then wxyz
    root_qvel: slice  # linear in the world frame, then angular in the pelvis frame
    joint_qpos: Array
    joint_qvel: Array
    pelvis: int  # body ids
    torso: int
    feet: tuple[int, int]
    locked: tuple[str, ...]

    def qpos(self, root_pos: Array, root_quat: Array, joints: Array) -> Array:
        """The model's whole `qpos` with the robot in this pose."""
        qpos = self.model.qpos0.copy()
        qpos[self.root_qpos] = [*root_pos, *root_quat]
        qpos[self.joint_qpos] = joints
        return qpos


def load_scene(robot: Robot, path: Path | None = None, locked: tuple[str, ...] = ()) -> Scene:
    """`path` defaults to rlrun's own model on a flat floor. `locked` joints are fixed at zero."""
    path = path or robot.model_path
    check_file(path, 64 * MEGABYTE)
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        _check_joints(spec, robot, path)
        _fit_motors(spec, robot)
        pelvis = _body_of(spec, robot.joint_names[0]).parent
        torso = _torso(spec, robot)
        pelvis.add_site(name=ACCELEROMETER, pos=g1.IMU_POSITION, group=5)
        spec.add_sensor(
            name=ACCELEROMETER,
            type=mujoco.mjtSensor.mjSENS_ACCELEROMETER,
            objtype=mujoco.mjtObj.mjOBJ_SITE,
            objname=ACCELEROMETER,
        )
        _add_gantry(spec, torso.name)
        for name in locked:
            lock = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=name)
            lock.objtype = mujoco.mjtObj.mjOBJ_JOINT
            lock.solref[0] = robot.dt  # as stiff as the time step allows
            lock.solimp[:2] = 0.999
        spec.option.timestep = robot.dt / PHYSICS_STEPS_PER_TICK
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_EQUALITY)  # for the gantry
        model = spec.compile()
    except InputError:
        raise
    except ValueError as error:
        found = " ".join(str(error).split())
        raise bad_input(path, "MJCF", found=found, expected="a model", fix="correct it") from None

    joints = [model.joint(name).id for name in robot.joint_names]
    root = model.body_jntadr[pelvis.id]
    if root < 0 or model.jnt_type[root] != mujoco.mjtJoint.mjJNT_FREE:
        found, expected = "a fixed pelvis", "a free joint on it"
        raise bad_input(path, pelvis.name, found=found, expected=expected, fix="add <freejoint/>")
    position = int(model.jnt_qposadr[root])
    velocity = int(model.jnt_dofadr[root])
    left, right = (_body_of(spec, joint).id for joint in g1.FEET)
    return Scene(
        robot,
        path,
        model,
        root_qpos=slice(position, position + 7),
        root_qvel=slice(velocity, velocity + 6),
        joint_qpos=model.jnt_qposadr[joints].astype(np.intp),
        joint_qvel=model.jnt_dofadr[joints].astype(np.intp),
        pelvis=pelvis.id,
        torso=torso.id,
        feet=(left, right),
        locked=locked,
    )


def _body_of(spec: mujoco.MjSpec, joint: str) -> mujoco.MjsBody:
    return spec.joint(joint).parent


def _torso(spec: mujoco.MjSpec, robot: Robot) -> mujoco.MjsBody:
    return _body_of(spec, [name for name in robot.joint_names if name in g1.WAIST][-1])


def _check_joints(spec: mujoco.MjSpec, robot: Robot, path: Path) -> None:
    """The robot's joints must all be on the robot, and no others: they would hang limp."""
    names = {joint.name for joint in spec.joints}
    extra = []
    if robot.joint_names[0] in names:
        on_robot = _body_of(spec, robot.joint_names[0]).parent.find_all("joint")
        names = {joint.name for joint in on_robot}
        extra = [n for n in names - set(robot.joint_names) if n in all_joints()]
    missing = [name for name in robot.joint_names if name not in names]
    if missing or extra:
        raise bad_input(
            path,
            "joints",
            found=("none of " if missing else "also ") + ", ".join(missing or sorted(extra)),
            expected=f"the {robot.joints} joints of {robot.name}",
            fix="choose the matching --robot, or rename the joints",
        )


def _fit_motors(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Replace the actuators by ones whose PD terms the integrator treats implicitly."""
    actuator_sensors = [s for s in spec.sensors if s.objtype == mujoco.mjtObj.mjOBJ_ACTUATOR]
    for element in (*actuator_sensors, *spec.keys, *spec.actuators):
        spec.delete(element)
    own = mujoco.MjSpec.from_file(str(robot.model_path))
    for name, limit in zip(robot.joint_names, robot.torque_limits, strict=True):
        joint = spec.joint(name)
        if not np.any(joint.armature):  # without the rotor's inertia, wrists and ankles shake
            joint.armature = own.joint(name).armature
            joint.frictionloss = joint.frictionloss or own.joint(name).frictionloss
        if not np.any(joint.actfrcrange):
            joint.actfrcrange = [-limit, limit]
        joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_TRUE
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_motor()  # whatever the file's default class says
        motor.gear[0] = 1
        motor.biasprm[:] = 0
        motor.biastype = mujoco.mjtBias.mjBIAS_AFFINE
        motor.ctrllimited = motor.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE


def _add_gantry(spec: mujoco.MjSpec, torso: str) -> None:
    """A movable frame that the torso can be welded to, drawn as two straps under a bar."""
    gantry = spec.worldbody.add_body(name=GANTRY, mocap=True, pos=[0, 0, -100])
    for start, end, radius in (
        ((0, 0.1, 0.28), (0, 0.16, 0.8), 0.008),
        ((0, -0.1, 0.28), (0, -0.16, 0.8), 0.008),
        ((0, -0.2, 0.8), (0, 0.2, 0.8), 0.018),
        ((0, 0, 0.8), (0, 0, 3.0), 0.008),
    ):
        gantry.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=[*start, *end],
            size=[radius, 0, 0],
            rgba=[0.95, 0.6, 0.1, 1],
            density=0,
            contype=0,
            conaffinity=0,
            group=2,
        )
    weld = spec.add_equality(
        name=GANTRY,
        type=mujoco.mjtEq.mjEQ_WELD,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        name1=GANTRY,
        name2=torso,
        active=False,
    )
    weld.data[:11] = [0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1]  # anchor, relative pose, torque scale
