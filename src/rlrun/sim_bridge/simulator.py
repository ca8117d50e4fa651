"""The MuJoCo backend. `read` tells only what the robot's sensors would; the rest is for metrics."""

from __future__ import annotations

import copy
import math
from collections import deque

import mujoco
import numpy as np

from rlrun.errors import bad_input
from rlrun.robots import rotations
from rlrun.robots.postures import LYING
from rlrun.robots.robot import named
from rlrun.robots.state import Array, JointCommand, RobotState
from rlrun.sim_bridge.disturbances import Disturbances, SensorErrors
from rlrun.sim_bridge.gantry import HANGING, RELEASED, Gantry
from rlrun.sim_bridge.scene import ACCELEROMETER, PHYSICS_STEPS_PER_TICK, Scene

_IDEAL = Disturbances()
_ON_A_SIDE = {"hip_pitch": -0.7, "knee": 1.2, "shoulder_pitch": -0.9, "shoulder_roll": 0.0}  # rad
_LIMB_SPREAD = 0.12  # rad
_DROP_HEIGHT = 0.22  # of the pelvis, m
_SETTLING_S = 1.5


class Simulator:
    """The seed decides the heading and the sensor errors; the same seed gives the same run."""

    def __init__(
        self,
        scene: Scene,
        seed: int = 0,
        disturbances: Disturbances = _IDEAL,
        lying: str | None = None,
    ) -> None:
        """`lying` is a key of postures.LYING, for a robot that starts on the floor."""
        self._lying = lying
        self.scene = scene
        self._seed = seed
        self._disturbances = disturbances
        self.true_state = False  # `read` also gives what the estimator would otherwise
        self.model = model = copy.copy(scene.model)
        self.data = data = mujoco.MjData(model)
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET  # divergence must show
        if disturbances.friction is not None:
            model.geom_friction[:, 0] = model.pair_friction[:, :2] = disturbances.friction
        if disturbances.payload:
            model.body_mass[scene.torso] += disturbances.payload
            mujoco.mj_setConst(model, data)
        self._qpos = data.qpos
        self._qvel = data.qvel
        self._ctrl = data.ctrl
        self._torque = data.qfrc_actuator
        self.root_pos, self.root_quat = np.split(data.qpos[scene.root_qpos], [3])
        self.root_vel, self._gyro = np.split(data.qvel[scene.root_qvel], [3])  # world; pelvis frame
        self._accel = data.sensor(ACCELEROMETER).data
        self._gains = model.actuator_biasprm[:, 1:3].T  # -kp and -kd
        q, self._tau = np.zeros((2, scene.robot.joints))
        self._accel_reading = np.zeros(3)
        self.state = RobotState(
            q, q.copy(), np.zeros(4), np.zeros(3), accel=self._accel_reading, tau=self._tau
        )
        self.reset()

    def reset(
        self, pose: Array | None = None, heading: float | None = None, clearance: float = HANGING
    ) -> None:
        """Hang the robot upright, limp or in `pose`, its soles `clearance` over the ground.

        One that starts on the floor is laid there instead.
        """
        scene = self.scene
        model = self.model
        data = self.data
        disturbances = self._disturbances
        rng = np.random.default_rng(self._seed)
        mujoco.mj_resetData(model, data)
        turn = rng.uniform(-math.pi, math.pi) if self._seed else 0.0
        turn = turn + float(rotations.heading(self.root_quat)) if heading is None else heading
        self.root_quat[:] = rotations.about(rotations.Z, turn)
        data.qpos[scene.joint_qpos] = self._limp_pose() if pose is None else pose
        self.gantry = Gantry(scene, model, data)
        self._stand_over_ground(clearance)
        self._accel[:] = -model.opt.gravity  # it hangs: it is not falling
        self.gantry.clearance = clearance

        flawed = disturbances.noise or disturbances.encoder_offset or disturbances.accel_bias
        self._errors = SensorErrors(disturbances, self.state, rng) if flawed else None
        self._delay = round(disturbances.delay / model.opt.timestep)
        self._in_transit: deque[tuple[int, Array]] = deque()
        self._steps = 0
        self._written = b""
        self._apply(JointCommand(scene.robot.joints).values)
        if self._lying:
            self._lay_down(self._lying, rng)

    def _lay_down(self, side: str, rng: np.random.Generator) -> None:
        """Let the limp robot settle on the floor. The seed varies how its limbs lie."""
        robot = self.scene.robot
        pose = self._limp_pose()
        if side in ("left", "right"):  # or it would roll over
            for part, angle in _ON_A_SIDE.items():
                pose[named(robot.joint_names, part)] = angle
        if self._seed:
            pose += rng.uniform(-_LIMB_SPREAD, _LIMB_SPREAD, robot.joints)
        self.root_pos[2] += _DROP_HEIGHT - self.height
        x, y, _ = LYING[side]
        tipped = rotations.about(rotations.Y if x else rotations.X, (y - x) * math.pi / 2)
        self.root_quat[:] = rotations.multiply(self.root_quat, tipped)
        self._qpos[self.scene.joint_qpos] = pose.clip(robot.lower_limits, robot.upper_limits)
        self.gantry.away = True
        self.gantry.clearance = RELEASED
        mujoco.mj_step(self.model, self.data, round(_SETTLING_S / self.model.opt.timestep))

    def _stand_over_ground(self, clearance: float) -> None:
        """Look down from ever higher, since the model's own start may be inside raised terrain."""
        model = self.model
        data = self.data
        gantry = self.gantry
        start = self.root_pos[2]
        for lift in range(1, 10):
            self.root_pos[2] = start + lift
            mujoco.mj_forward(model, data)
            gap = min(
                gantry.sole_height(foot) - gantry.ground_under(foot) for foot in self.scene.feet
            )
            if gap == math.inf:
                continue
            self.root_pos[2] += clearance - gap
            mujoco.mj_forward(model, data)
            on_robot = model.body_rootid[model.geom_bodyid[data.contact.geom]] == self.scene.pelvis
            if (data.contact.dist[on_robot.sum(axis=1) == 1] > -0.01).all():
                return
        found, expected = "no room to stand", "solid ground under the robot"
        raise bad_input(self.scene.path, "floor", found=found, expected=expected, fix="add a floor")

    def _limp_pose(self) -> Array:
        """Straight legs, and hands clear of the hips."""
        robot = self.scene.robot
        return np.where(robot.is_arm, robot.default_dof_pos, 0.0)

    def read(self) -> RobotState:
        """The sensors now, in `state`."""
        state = self.state
        scene = self.scene
        self._qpos.take(scene.joint_qpos, None, state.q, "clip")
        self._qvel.take(scene.joint_qvel, None, state.dq, "clip")
        self._torque.take(scene.joint_qvel, None, self._tau, "clip")
        state.quat[...] = self.root_quat
        state.gyro[...] = self._gyro
        self._accel_reading[...] = self._accel
        if self.true_state:
            state.lin_vel = self.lin_vel
            state.torso_pos = self.torso_pos
        if self._errors:
            self._errors.apply()
        return state

    def write(self, command: JointCommand) -> None:
        """It takes effect after the delay, if there is one."""
        written = command.values.tobytes()
        if written != self._written:
            self._written = written
            if self._delay:
                self._in_transit.append((self._steps + self._delay, command.values.copy()))
            else:
                self._apply(command.values)

    def _apply(self, values: Array) -> None:
        """The motors add -kp q - kd dq themselves, which the integrator treats implicitly."""
        gains = values[3:]
        np.negative(gains, out=self._gains)
        pulls = gains * values[:2]
        np.add(pulls[0] + pulls[1], values[2], out=self._ctrl)
        if self._errors:  # a motor serves its own encoder
            self._ctrl -= gains[0] * self._errors.encoder_offset

    def advance(self, steps: int = PHYSICS_STEPS_PER_TICK) -> None:
        """Run the physics; by default for one tick."""
        gantry = self.gantry
        if gantry.carrying or gantry.clearance is not None or gantry.lift:
            gantry.advance(steps * self.model.opt.timestep)
        end = self._steps + steps
        in_transit = self._in_transit
        while in_transit and in_transit[0][0] < end:
            arrival, values = in_transit.popleft()
            if arrival > self._steps:
                mujoco.mj_step(self.model, self.data, arrival - self._steps)
                self._steps = arrival
            self._apply(values)
        mujoco.mj_step(self.model, self.data, end - self._steps)
        self._steps = end

    def push(self, vx: float, vy: float) -> None:
        """Kick the pelvis by this much, in the world, m/s. Call it just before `read`."""
        self.root_vel[:2] += vx, vy
        kick = rotations.rotate(rotations.inverse(self.root_quat), np.array([vx, vy, 0.0]))
        self._accel += kick / self.scene.robot.dt  # the next reading feels it, as a real IMU would

    @property
    def lin_vel(self) -> Array:
        """The truth behind RobotState.lin_vel."""
        return rotations.rotate(rotations.inverse(self.root_quat), self.root_vel)

    @property
    def torso_pos(self) -> Array:
        """The truth behind RobotState.torso_pos."""
        return self.data.xpos[self.scene.torso]

    @property
    def height(self) -> float:
        """Of the pelvis over the ground under the feet, m."""
        ground = min(map(self.gantry.ground_under, self.scene.feet))
        return float(self.root_pos[2]) - ground if ground > -math.inf else 0.0  # else it is lost
