"""passive → get_up → locomotion ⇄ skills, and back through get_down.

Time is counted in ticks, so the same inputs always give the same commands.
"""

from __future__ import annotations

import math

import numpy as np

from rlrun.fsm.events import GET_DOWN_EVENTS, SKILL_EVENTS, Event
from rlrun.fsm.notices import Kind, Notice, Notify
from rlrun.fsm.skills import GET_DOWN, GET_UP, LOCOMOTION, PASSIVE, Skill, Skills
from rlrun.policy.commands import NO_COMMANDS, Commands
from rlrun.robots import components
from rlrun.robots.state import STILL, JointCommand, RobotState, Velocity

RAMP_S = 2.0  # get_up and get_down
BLEND_S = 0.2  # into a policy; harder and softer switches both fall more often
STAND_S = 1.0  # of standing still before a skill or get_down
ENTRY_TILT = 0.5  # rad
UPRIGHT_S = 0.5  # for which a motion must be within ENTRY_TILT, before and after, to be left
# A joint did not follow get_up if it is this far off, and by more than a load explains.
FOLLOW_ERROR = 0.25  # rad
FOLLOW_LOAD = 0.25  # of its torque limit


class StateMachine:
    """Give it each tick's events with `handle`, and then `step` it."""

    def __init__(self, skills: Skills, notify: Notify, hardware: bool = False) -> None:
        self.skills = skills
        self._notify = notify
        self._hardware = hardware
        robot = skills.robot
        self._ramp_ticks = round(RAMP_S / robot.dt)
        self._blend_ticks = round(BLEND_S / robot.dt)
        self._stand_ticks = round(STAND_S / robot.dt)
        self.state = PASSIVE
        self.entered = [PASSIVE]  # every state so far
        self.skill: Skill | None = None  # the policy in control
        self.waiting_for: str | None = None  # a skill or get_down, once the robot stands still
        self.stepped = False  # the policy ran on this tick
        self.ticks = 0  # in this state
        self._still_ticks = 0
        self._damping = JointCommand(robot.joints)
        self._mixed = JointCommand(robot.joints)  # a ramp's or a blend's command
        self._start = JointCommand(robot.joints)  # where that began
        self._hold = skills.locomotion.policy.hold_command
        self._rest_pose = np.zeros(robot.joints)
        self.command = self._damping

    @property
    def progress(self) -> float | None:
        """From 0 to 1 through a state that has an end."""
        if self.skill:
            return self.skill.policy.index / self.skill.steps if self.skill.steps else None
        return None if self.state == PASSIVE else min(self.ticks / self._ramp_ticks, 1.0)

    @property
    def step_due(self) -> bool:
        """Whether the policy in control runs on the coming tick."""
        skill = self.skill
        return skill is not None and self.ticks + 1e-6 >= skill.policy.index * skill.ticks_per_step

    def stop(self) -> None:
        """Damp at once."""
        self.command = self._damping
        self.stepped = False
        if self.state != PASSIVE:
            self._enter(PASSIVE)

    def start(self, skill: Skill, state: RobotState) -> None:
        """Put a policy in control of a simulated robot that already stands, with no blend."""
        self.command = skill.policy.command
        self._enter_policy(skill, state)
        self._blend_ticks = 0

    def requests(self, events: Event) -> list[str]:
        """The states that these events ask for, the most cautious first."""
        names = [GET_DOWN] if events & GET_DOWN_EVENTS else []
        names += [name for name in (GET_UP, LOCOMOTION) if self.skills.requests[name] in events]
        skills = self.skills.skills
        for number, event in enumerate(SKILL_EVENTS):
            if event in events:
                names.append(skills[number].name if number < len(skills) else f"skill {number + 1}")
        return names

    def refuse(self, request: str, reason: str) -> None:
        """`reason` says why, and what to do next."""
        self._notify(Notice(Kind.REFUSED, request, reason))

    def handle(self, request: str, state: RobotState, held: bool = False) -> None:
        """Take one of `requests`, or refuse it. `held` says that get_down was asked for twice."""
        if request == GET_DOWN:
            refusal = self._get_down(state, held)
        elif request == GET_UP:
            refusal = self._get_up(state)
        elif request == LOCOMOTION:
            refusal = self._locomotion(state)
        else:
            refusal = self._skill(request)
        if refusal:
            self.refuse(request, refusal)

    def cancel_waiting(self, reason: str) -> None:
        """Refuse the skill or get_down that waits for the robot to stand, if there is one."""
        if self.waiting_for:
            self.refuse(self.waiting_for, reason)
            self.waiting_for = None

    def leave_skill(self, state: RobotState, reason: str) -> None:
        """Fall back on locomotion, unless the robot is where no walker could catch it."""
        skill = self.skill
        if skill is None or skill is self.skills.locomotion or _tilt(state) > ENTRY_TILT:
            return
        if skill.reference_up is not None:
            rows = round(UPRIGHT_S / skill.spec.period)
            nearby = skill.reference_up[max(skill.row - rows, 0) : skill.row + rows + 1, 2]
            if nearby.min() < math.cos(ENTRY_TILT):
                return
        self._notify(Notice(Kind.LEFT, self.state, reason))
        self._enter_policy(self.skills.locomotion, state)

    def _get_up(self, state: RobotState) -> str | None:
        if self.state == GET_UP:
            return "this is get_up already; locomotion comes next"
        if self.skill:
            return f"the robot is up already, in {self.state}; get down first"
        self._rest_pose[:] = state.q
        self._enter_ramp(GET_UP, state)
        return None

    def _get_down(self, state: RobotState, held: bool) -> str | None:
        if self.state == GET_UP:
            self._enter_ramp(GET_DOWN, state)
        elif self.state == GET_DOWN:
            return None if held else "this is get_down already; wait for passive"
        elif self.state == PASSIVE:
            return "this is passive already; get up, or quit"
        elif self._hardware and not held:
            return "it does not balance; with the robot in the gantry, hold B or press 9 again"
        elif self.waiting_for != GET_DOWN:
            if self.state != LOCOMOTION:
                self._enter_policy(self.skills.locomotion, state)
            self._wait_for(GET_DOWN)
            self._still_ticks = 0
        return None

    def _locomotion(self, state: RobotState) -> str | None:
        if self.state == LOCOMOTION:
            if not self.waiting_for:
                return "this is locomotion already; steer, or choose a skill"
            self.cancel_waiting("locomotion was asked for meanwhile; ask again")
            return None
        if not self.skill:  # from a skill it is the way out, whatever the pose
            if self.state != GET_UP:
                return "get up first"
            if self.ticks < self._ramp_ticks:
                return "get_up has not finished; ask again when it is done"
            if refusal := _too_tilted(state) or self._unpowered(state) or self._lagging(state):
                return refusal
        self._enter_policy(self.skills.locomotion, state)
        return None

    def _skill(self, name: str) -> str | None:
        if name not in self.skills.by_name:
            return f"{len(self.skills.skills)} are loaded; add it with --skill"
        if self.state != LOCOMOTION:
            first = "get up" if self.state in (PASSIVE, GET_DOWN) else "ask for locomotion"
            return f"skills start from locomotion, and this is {self.state}; {first} first"
        self._wait_for(name)
        return None

    def _wait_for(self, name: str) -> None:
        if self.waiting_for != name:
            self.cancel_waiting(f"{name} was asked for meanwhile; ask again")
        self.waiting_for = name

    def _unpowered(self, state: RobotState) -> str | None:
        if state.motor_enabled is None or state.motor_enabled.all():
            return None
        names = [self.skills.robot.joint_names[j] for j in np.flatnonzero(state.motor_enabled == 0)]
        more = f" and {len(names) - 3} more" if names[3:] else ""
        return f"no motor is switched on at {', '.join(names[:3])}{more}; restart the robot"

    def _lagging(self, state: RobotState) -> str | None:
        robot = self.skills.robot
        error = np.abs(state.q - self._hold.q)
        lags = (error > FOLLOW_ERROR) & (error * self._hold.kp > FOLLOW_LOAD * robot.torque_limits)
        names = [f"{robot.joint_names[j]} ({error[j]:.2f} rad off)" for j in np.flatnonzero(lags)]
        if not names:
            return None
        return f"{', '.join(names[:3])} did not follow get_up; get down, and see what holds it"

    def _enter(self, name: str, skill: Skill | None = None) -> None:
        self.state = name
        self.skill = skill
        self.waiting_for = None
        self.ticks = self._still_ticks = 0
        self.entered.append(name)
        self._notify(Notice(Kind.ENTERED, name))

    def _enter_ramp(self, name: str, state: RobotState) -> None:
        self._start.q[:] = state.q
        self._mixed.values[:] = self._hold.values
        self._enter(name)

    def _enter_policy(self, skill: Skill, state: RobotState) -> None:
        self._start.values[:] = self.command.values
        skill.policy.restart(state)
        self._enter(skill.name, skill)

    def step(
        self, state: RobotState, velocity: Velocity, commands: Commands = NO_COMMANDS
    ) -> JointCommand:
        """Move on by one tick."""
        self.stepped = False
        if self.waiting_for:
            velocity = STILL
            commands = NO_COMMANDS
            if self._still_ticks >= self._stand_ticks:
                self._proceed(self.waiting_for, state)
        if self.skill:
            self._step_policy(self.skill, state, velocity, commands)
        elif self.state != PASSIVE:
            self._step_ramp()
        self.ticks += 1
        return self.command

    def _proceed(self, goal: str, state: RobotState) -> None:
        if goal == GET_DOWN:
            self._enter_ramp(GET_DOWN, state)
        elif refusal := _too_tilted(state):
            self.cancel_waiting(refusal)
        else:
            self._enter_policy(self.skills.by_name[goal], state)

    def _step_ramp(self) -> None:
        if self.ticks < self._ramp_ticks:
            goal = self._hold.q if self.state == GET_UP else self._rest_pose
            share = (self.ticks + 1) / self._ramp_ticks
            self._mixed.q[:] = self._start.q + (goal - self._start.q) * share
            self.command = self._mixed
        elif self.state == GET_DOWN:
            self.stop()
        elif self.ticks == self._ramp_ticks:
            self._notify(Notice(Kind.DONE, GET_UP))

    def _step_policy(
        self, skill: Skill, state: RobotState, velocity: Velocity, commands: Commands
    ) -> None:
        if self.step_due:
            if skill.policy.index == skill.steps:
                skill = self.skills.locomotion
                self._enter_policy(skill, state)
            if not self.ticks:  # named commands were checked against the state before
                commands = NO_COMMANDS
            skill.policy.advance(state, velocity, commands)
            self.stepped = True
        self._still_ticks = self._still_ticks + 1 if velocity == STILL else 0
        self.command = skill.policy.command
        if self.ticks + 1 < self._blend_ticks:
            mixed = self._mixed.values
            start = self._start.values
            np.subtract(self.command.values, start, out=mixed)
            mixed *= (self.ticks + 1) / self._blend_ticks
            mixed += start
            self.command = self._mixed


def _tilt(state: RobotState) -> float:
    return math.acos(min(max(components.up(state.quat.tolist())[2], -1), 1))


def _too_tilted(state: RobotState) -> str | None:
    tilt = _tilt(state)
    if tilt <= ENTRY_TILT:
        return None
    return (
        f"the robot is tilted by {tilt:.2f} rad (limit {ENTRY_TILT}); ask again once it is upright"
    )
