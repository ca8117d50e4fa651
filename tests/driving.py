"""Drives the real tick against the simulator, or against a robot that simply obeys."""

from functools import cache

import numpy as np

from rlrun.exports.loading import load_spec
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import Skills
from rlrun.policy.commands import NO_COMMANDS
from rlrun.robots.robot import load_robot
from rlrun.robots.state import STILL, RobotState
from rlrun.runtime.controller import Controller, TickInput
from rlrun.runtime.mux import CommandMux, OperatorInput
from rlrun.runtime.operator_io import OperatorIO
from rlrun.runtime.records import fill_record, record_dtype
from rlrun.sim_bridge.lockstep import Lockstep
from rlrun.sim_bridge.scene import load_scene
from rlrun.sim_bridge.simulator import Simulator


@cache
def starter(robot, skill):
    return load_spec(load_robot(robot).starter(skill))


def starter_skills(robot="g1_23"):
    return Skills(load_robot(robot), starter(robot, "walk"), [starter(robot, "dance")])


def upright(robot, **changes):
    q = robot.default_dof_pos.copy()
    fields = {"q": q, "dq": 0 * q, "quat": np.array([1.0, 0, 0, 0]), "gyro": np.zeros(3)}
    return RobotState(**fields | changes)


def is_damping(command):
    return not command.kp.any() and not command.tau.any() and (command.kd == 8).all()


class Bench:
    """No physics: the robot stands in its default pose until a test changes `state`."""

    def __init__(self, skills=None, hardware=False):
        self.controller = Controller(skills or starter_skills(), hardware)
        self.machine, self.robot = self.controller.machine, self.controller.skills.robot
        self.state = upright(self.robot)
        self.notices = []

    def read(self):
        return self.state

    def write(self, command):
        self.command = command

    def tick(self, events=NO_EVENTS, velocity=STILL, commands=NO_COMMANDS, skill=None):
        self.controller.tick(self, TickInput(events, velocity, commands, skill))
        self.notices += self.controller.take_notices()
        return self.command

    @property
    def fault(self):
        return self.controller.fault and self.controller.fault.text

    def run(self, seconds, events=NO_EVENTS, velocity=STILL):
        for tick in range(round(seconds / self.robot.dt)):
            command = self.tick(NO_EVENTS if tick else events, velocity)
        return command

    def reach(self, name):
        if name != "passive":
            self.run(2.1, Event.GET_UP)
        if name == "get_down":
            self.run(0.1, Event.GET_DOWN)
        elif name not in ("passive", "get_up"):
            self.run(1.1, Event.LOCOMOTION)
            if name != "locomotion":
                self.run(0.1, Event.SKILL_1)
        assert self.machine.state == name, self.said()
        self.said()
        return self

    def said(self):
        notices, self.notices = self.notices, []
        return "\n".join(map(str, notices))


class Operated(Bench):
    """With inputs: they are polled on every tick, and hear of every tick."""

    def __init__(self, skills=None, hardware=False, **options):
        super().__init__(skills, hardware)
        skills = self.controller.skills
        self.mux = CommandMux(skills, self.controller.notify, hardware, **options)
        self.screen = ListScreen()
        self.io = OperatorIO(skills, self.screen)
        self._records = np.zeros(1, record_dtype(skills))

    def tick(self, events=NO_EVENTS, velocity=STILL):
        now = self.controller.ticks * self.robot.dt
        person = OperatorInput(events, None if velocity == STILL else velocity)
        self.given = self.mux.update(now, [*self.io.poll(now), person])
        known = len(self.notices)
        super().tick(*self.given)
        fill_record(self._records[0], self.controller, self.state, now, self.mux.navigating)
        self.mux.follow(self.notices[known:])
        self.io.take(self._records, self.notices[known:])
        return self.command


class ListScreen(list):
    def say(self, text, urgent=False):
        self.append(text)

    def status(self, text):
        self.status_line = text

    def close(self):
        pass


class Simulated(Bench):
    def __init__(self, skills=None, seed=0, scene=None, locked=(), **options):
        super().__init__(skills)
        self.simulator = Simulator(load_scene(self.robot, scene, locked), seed, **options)
        self.state = self.simulator.state
        self._lockstep = Lockstep(self.simulator, self.controller)

    def tick(self, events=NO_EVENTS, velocity=STILL):
        self.notices += self._lockstep.tick(TickInput(events, velocity))
        self.simulator.advance()
        return self.controller.command

    def finish_skill(self):
        """Play the skill to its end, and return the RMS joint error to its reference."""
        skill, errors = self.machine.skill, []
        while self.machine.skill is skill:
            if self.machine.stepped and skill.policy.reference:
                reference = skill.spec.motion.angles(
                    self.robot.joint_names, skill.policy.reference.row
                )
                errors.append(self.state.q - reference)
            self.tick()
        return float(np.sqrt(np.mean(np.square(errors)))) if errors else None

    def reached(self, velocity, seconds=4):
        """Mean vx, vy and yaw rate, after a second to get going."""
        self.run(1, velocity=velocity)
        samples = []
        for _ in range(round((seconds - 1) / 0.02)):
            self.run(0.02, velocity=velocity)
            samples.append([*self.simulator.lin_vel[:2], self.state.gyro[2]])
        return np.mean(samples, axis=0)

    @property
    def standing_free(self):
        simulator = self.simulator
        return (
            not self.controller.fault and not simulator.gantry.carrying and simulator.height > 0.6
        )
