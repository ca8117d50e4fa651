"""passive → get_up → locomotion ⇄ skills, and back through get_down.

Time is counted in ticks, so the same inputs always give the same commands.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rlrun.fsm.events import SKILL_EVENTS, Event
from rlrun.fsm.skills import GET_DOWN, GET_UP, LOCOMOTION, PASSIVE, Skill, Skills
from rlrun.robots import rotations
from rlrun.robots.state import STILL, JointCommand, RobotState, Velocity

RAMP_S = 2.0  # get_up and get_down
BLEND_S = 0.2  # into a policy; harder and softer switches both fall more often
STAND_S = 1.0  # of standing still before a skill or get_down
ENTRY_TILT = 0.5  # rad
# A joint did not follow get_up if it is this far off, and by more than a load explains.
FOLLOW_ERROR = 0.25  # rad
FOLLOW_LOAD = 0.25  # of its torque limit


class StateMachine:
    def __init__(self, skills: Skills, say: Callable[[str], None], hardware: bool = False) -> None:
        self.skills, self._say, self._hardware = skills, say, hardware
        robot = skills.robot
        self._ramp, self._blend, self._stand = (
            round(s / robot.dt) for s in (RAMP_S, BLEND_S, STAND_S)
        )
        self.state = PASSIVE
        self.entered = [PASSIVE]
        self.skill: Skill | None = None  # the policy in control
        self.waiting_for: Skill | str | None = None  # a skill or get_down, once standing still
        self.stepped = False  # the policy ran on this tick
        self.ticks = 0  # in this state
        self._still_ticks = 0
        self._damping, self._mixed, self._start = (JointCommand(robot.joints) for _ in range(3))
        self._stance = skills.locomotion.policy.hold_command
        self._rest_pose = np.zeros(robot.joints)
        self.command = self._damping

    @property
    def progress(self) -> float | None:
        """From 0 to 1 through a state that has an end."""
        if self.skill:
            policy = self.skill.policy
            return policy.index / policy.spec.steps if policy.spec.steps else None
        return None if self.state == PASSIVE else min(self.ticks / self._ramp, 1.0)

    @property
    def step_due(self) -> bool:
        """Whether the policy in control runs on the coming tick."""
        skill = self.skill
        return skill is not None and self.ticks + 1e-6 >= skill.policy.index * skill.ticks_per_step

    def stop(self) -> None:
        self.command, self.stepped = self._damping, False
        if self.state != PASSIVE:
            self._enter(PASSIVE)

    def handle(self, events: Event, state: RobotState) -> None:
        """A stop wins. Otherwise one request a tick is taken, or refused with the reason."""
        if Event.STOP in events:
            self.stop()
        elif Event.UNATTENDED in events:
            self.leave_skill(state, "no input is left that could stop the robot")
        elif events & (Event.GET_DOWN | Event.GET_DOWN_HELD):
            self._answer(GET_DOWN, self._get_down(state, Event.GET_DOWN_HELD in events))
        elif Event.GET_UP in events:
            self._answer(GET_UP, self._get_up(state))
        elif Event.LOCOMOTION in events:
            self._answer(LOCOMOTION, self._locomotion(state))
        else:
            for number, event in enumerate(SKILL_EVENTS):
                if event in events:
                    self._skill(number)
                    break

    def leave_skill(self, state: RobotState, reason: str) -> None:
        """Fall back on locomotion from a skill, or from waiting for one."""
        if isinstance(self.waiting_for, Skill):
            self._answer(self.waiting_for.name, reason)
            self.waiting_for = None
        elif self.skill not in (None, self.skills.locomotion):
            self._say(f"leaving {self.state}: {reason}")
            self._enter_policy(self.skills.locomotion, state)

    def _answer(self, request: str, refusal: str | None) -> None:
        if refusal:
            self._say(f"{request} refused: {refusal}")

    def _get_up(self, state: RobotState) -> str | None:
        if self.state not in (PASSIVE, GET_DOWN):
            return f"it starts from passive or get_down, and this is {self.state}"
        self._rest_pose[:] = state.q
        self._enter_ramp(GET_UP, state)
        return None

    def _get_down(self, state: RobotState, held: bool) -> str | None:
        if self.state == GET_UP:
            self._enter_ramp(GET_DOWN, state)
        elif not self.skill:
            return None if held and self.state == GET_DOWN else f"this is {self.state} already"
        elif self._hardware and not held:
            return "it does not balance; with the robot in the gantry, hold B or press 9 again"
        elif self.waiting_for != GET_DOWN:
            if self.state != LOCOMOTION:
                self._enter_policy(self.skills.locomotion, state)
            self.waiting_for, self._still_ticks = GET_DOWN, 0
        return None

    def _locomotion(self, state: RobotState) -> str | None:
        if self.state == LOCOMOTION:
            waiting, self.waiting_for = self.waiting_for, None
            return None if waiting else "this is locomotion already"
        if not self.skill:  # from a skill it is the way out, whatever the pose
            if self.state != GET_UP:
                return "get up first"
            if self.ticks < self._ramp:
                return "get_up has not finished"
            if refusal := _tilted(state) or self._lagging(state):
                return refusal
        self._enter_policy(self.skills.locomotion, state)
        return None

    def _skill(self, number: int) -> None:
        if number >= len(self.skills.skills):
            self._answer(f"skill {number + 1}", f"{len(self.skills.skills)} are loaded")
        elif self.state != LOCOMOTION:
            name = self.skills.skills[number].name
            self._answer(name, f"skills start from locomotion, and this is {self.state}")
        else:
            self.waiting_for = self.skills.skills[number]

    def _lagging(self, state: RobotState) -> str | None:
        robot, error = self.skills.robot, np.abs(state.q - self._stance.q)
        lags = (error > FOLLOW_ERROR) & (
            error * self._stance.kp > FOLLOW_LOAD * robot.torque_limits
        )
        names = [f"{robot.joint_names[j]} ({error[j]:.2f} rad off)" for j in np.flatnonzero(lags)]
        return f"{', '.join(names[:3])} did not follow get_up" if names else None

    def _enter(self, name: str, skill: Skill | None = None) -> None:
        self.state, self.skill, self.waiting_for = name, skill, None
        self.ticks = self._still_ticks = 0
        self.entered.append(name)
        self._say(f"→ {name}")

    def _enter_ramp(self, name: str, state: RobotState) -> None:
        self._start.q[:] = state.q
        self._mixed.values[:] = self._stance.values
        self._enter(name)

    def _enter_policy(self, skill: Skill, state: RobotState) -> None:
        self._start.values[:] = self.command.values
        skill.policy.restart(state)
        self._enter(skill.name, skill)

    def step(self, state: RobotState, velocity: Velocity) -> JointCommand:
        self.stepped = False
        if self.waiting_for:
            velocity = STILL
            if self._still_ticks >= self._stand:
                self._proceed(state)
        if self.skill:
            self._step_policy(self.skill, state, velocity)
        elif self.state == GET_DOWN and self.ticks >= self._ramp:
            self.stop()
        elif self.state != PASSIVE and self.ticks < self._ramp:
            goal = self._stance.q if self.state == GET_UP else self._rest_pose
            self._mixed.q[:] = self._start.q + (goal - self._start.q) * (
                (self.ticks + 1) / self._ramp
            )
            self.command = self._mixed
        self.ticks += 1
        return self.command

    def _proceed(self, state: RobotState) -> None:
        goal, self.waiting_for = self.waiting_for, None
        if not isinstance(goal, Skill):
            self._enter_ramp(GET_DOWN, state)
        elif refusal := _tilted(state):
            self._answer(goal.name, refusal)
        else:
            self._enter_policy(goal, state)

    def _step_policy(self, skill: Skill, state: RobotState, velocity: Velocity) -> None:
        if self.step_due:
            if skill.policy.index == skill.policy.spec.steps:
                skill = self.skills.locomotion
                self._enter_policy(skill, state)
            skill.policy.advance(state, velocity)
            self.stepped = True
        self._still_ticks = self._still_ticks + 1 if velocity == STILL else 0
        self.command = skill.policy.command
        if self.ticks + 1 < self._blend:
            mixed, start = self._mixed.values, self._start.values
            np.subtract(self.command.values, start, out=mixed)
            mixed *= (self.ticks + 1) / self._blend
            mixed += start
            self.command = self._mixed


def _tilted(state: RobotState) -> str | None:
    tilt = float(rotations.tilt(state.quat))
    return (
        f"the robot is tilted by {tilt:.2f} rad (limit {ENTRY_TILT})" if tilt > ENTRY_TILT else None
    )
