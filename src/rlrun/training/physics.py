"""Many simulated robots at once, on a model that is cut down to what training needs."""

from __future__ import annotations

import math
from itertools import product

import mujoco
import numpy as np
from mujoco import batch

from rlrun.robots.g1 import SIDES
from rlrun.robots.robot import Robot
from rlrun.robots.state import Array, JointCommand

LONGEST_SUBSTEP = 0.01  # s. Policies that are trained so pass at the simulator's 2.5 ms
MAX_DELAY = 0.1  # s
SOLVER_ITERATIONS = 10
_SOLES = ["_".join(parts) for parts in product(SIDES, ("heel", "toe"), ("outer", "inner"))]
_ARMS = [f"{side}_{part}" for side in SIDES for part in ("forearm", "hand")]
_TRUNK = ["head", "torso_left", "torso_right", "pelvis"]
_HIPS = [f"{side}_{part}" for side in SIDES for part in ("hip", "thigh")]
_LEFT_LEG, _RIGHT_LEG = ([f"{side}_{part}" for part in ("shin", "foot")] for side in SIDES)
_SELF_PAIRS = [*product(_ARMS, _TRUNK + _HIPS), *product(_LEFT_LEG, _RIGHT_LEG)]
_SELF_PAIRS += product(_ARMS[:2], _ARMS[2:])
_SELF_PAIRS += [(f"{side}_upper_arm", f"torso_{side}") for side in SIDES]


class Robots:
    """Arrays have a row for each robot. `qpos` and `qvel` are MuJoCo's, and may be written."""

    def __init__(
        self,
        robot: Robot,
        gains: JointCommand,
        period: float,
        count: int,
        threads: int,
        on_floor: bool = False,
    ) -> None:
        """Only the soles touch the floor, unless `on_floor`. A step lasts `period` seconds."""
        self._substeps = math.ceil(period / LONGEST_SUBSTEP - 1e-6)
        self._period = period
        self.model = lean_model(robot, gains, period / self._substeps, on_floor)
        self._batch = batch.Batch(self.model, count, threads)
        self.qpos, self.qvel, self._ctrl, self._time = map(
            self._batch.bind, ("qpos", "qvel", "ctrl", "time")
        )
        # These are one substep older than `qpos`, and are not renewed by `place`.
        self.xpos = self._batch.bind("xpos")
        self.torque = self._batch.bind("qfrc_actuator")[:, 6:]  # N·m
        self.self_contacts = self._batch.bind("sensordata")[:, 0]
        self.encoder_offset = np.zeros((count, robot.joints))  # reading minus angle, rad
        self.delay = np.zeros(count)  # s
        self._targets = np.zeros((count, math.ceil(MAX_DELAY / period) + 1, robot.joints))
        self._shares = np.zeros((count, self._substeps, self._targets.shape[1]))

    def field(self, name: str) -> Array:
        """A field of MjModel with each robot's own values, to be written. `model` has the usual."""
        return self._batch.expand(name)

    def place(self, rows: Array, qpos: Array, qvel: Array) -> None:
        """Start these robots afresh. Set their `delay` first."""
        self.qpos[rows] = qpos
        self.qvel[rows] = qvel
        self._batch.bind("qacc_warmstart")[rows] = 0
        self._targets[rows] = qpos[:, None, 7:]
        # For which share of each substep the targets of each age are in force.
        edges = np.linspace(0, 1, self._substeps + 1) - self.delay[rows, None] / self._period
        passed = np.clip(edges[..., None] + np.arange(self._targets.shape[1]), 0, 1)
        self._shares[rows] = np.diff(passed, axis=1) * self._substeps

    def step(self, targets: Array) -> Array:
        """Follow these joint targets (rad) for one period. Returns which robots diverged."""
        self._targets[:, 1:] = self._targets[:, :-1]
        self._targets[:, 0] = targets - self.encoder_offset
        self._time[:] = 1  # MuJoCo sets a diverged simulation back to time 0
        for controls in (self._shares @ self._targets).swapaxes(0, 1):
            self._ctrl[:] = controls
            self._batch.step()
        return (self._time.ravel() < 1) | ~(np.abs(self.qvel).max(1) < 1e3)


def lean_model(
    robot: Robot, gains: JointCommand, timestep: float, on_floor: bool
) -> mujoco.MjModel:
    """rlrun's model with PD motors. Listed pairs of shapes replace the search for collisions."""
    spec = mujoco.MjSpec.from_file(str(robot.model_path))
    for geom in list(spec.geoms):
        if geom.contype:
            geom.contype = geom.conaffinity = 0
        else:
            spec.delete(geom)
    for name in [geom.name for geom in spec.geoms] if on_floor else _SOLES:
        if name != "floor":
            spec.add_pair(geomname1="floor", geomname2=name)
    for first, second in _SELF_PAIRS:
        spec.add_pair(geomname1=first, geomname2=second, condim=1)
    subtree = mujoco.mjtObj.mjOBJ_XBODY
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=subtree,
        objname="pelvis",
        reftype=subtree,
        refname="pelvis",
        intprm=[1, 0, 1],  # only how many were found
    )
    for name, kp, kd in zip(robot.joint_names, gains.kp, gains.kd, strict=True):
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=kp, kv=kd)
        spec.joint(name).frictionloss = 0  # a constraint for each joint, for only 0.1 N·m
    spec.option.timestep = timestep
    spec.option.solver = mujoco.mjtSolver.mjSOL_PGS
    spec.option.iterations = SOLVER_ITERATIONS
    spec.option.tolerance = 1e-4
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
    return spec.compile()
