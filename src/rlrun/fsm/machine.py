"""passive → get_up → locomotion ⇄ skills, and back through get_down.

get_up and get_down are ramps in a gantry, or policies that begin or end on the floor.
Time is counted in ticks, so the same inputs always give the same commands.
"""

from __future__ import annotations

import math

import numpy as np

from rlrun.fsm.events import GET_DOWN_EVENTS, SKILL_EVENTS, Event
from rlrun.fsm.floor import BENT_LEGS, LANDING_S, SINKING_S, STILL_MOVING, Floor, at_rest, lies
from rlrun.fsm.notices import Kind, Notice, Notify, warning
from rlrun.fsm.skills import GET_DOWN, GET_UP, LOCOMOTION, PASSIVE, STREAM, Skill, Skills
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
        self.preparing: Skill | None = None  # a get-up motion, during the ramp to its first pose
        self.failure: str | None = None  # why a policy on the floor was stopped, until it is taken
        self.selected = 0  # among the skills, for PLAY_SKILL
        self.waiting_for: str | None = None  # a skill or get_down, once the robot stands still
        self.stepped = False  # the policy ran on this tick
        self.ticks = 0  # in this state
        self._still_ticks = 0
        self._damping = JointCommand(robot.joints)
        self._mixed = JointCommand(robot.joints)  # a ramp's or a blend's command
        self._start = JointCommand(robot.joints)  # where that began
        self._hold = skills.locomotion.policy.hold_command
        self._rest_pose = np.zeros(robot.joints)
        self._goal = self._hold.q  # of the ramp
        self._floor = Floor(robot) if any(skill.on_floor for skill in skills.all) else None
        self.command = self._damping

    @property
    def progress(self) -> float | None:
        """From 0 to 1 through a state that has an end."""
        if self.skill:
            return min(self.skill.policy.index / self.skill.steps, 1) if self.skill.steps else None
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
        for number, event in (*enumerate(SKILL_EVENTS), (self.selected, Event.PLAY_SKILL)):
            if event in events:
                names.append(skills[number].name if number < len(skills) else f"skill {number + 1}")
        return [*names, STREAM] if Event.STREAM in events else names

    def select(self, events: Event, name: str | None) -> None:
        """Choose the skill for PLAY_SKILL: by name, or the next or the previous one."""
        names = [skill.name for skill in self.skills.skills]
        step = (Event.NEXT_SKILL in events) - (Event.PREVIOUS_SKILL in events)
        if name in names:
            self.selected = names.index(name)
        elif step and names:
            self.selected = (self.selected + step) % len(names)
            place = f"{self.selected + 1} of {len(names)}"
            self._notify(Notice(Kind.SELECTED, names[self.selected], place))
        elif step:
            self.refuse(
                "next" if step > 0 else "previous", "no skill is loaded; add one with --skill"
            )

    def refuse(self, request: str, reason: str) -> None:
        """`reason` says why, and what to do next."""
        self._notify(Notice(Kind.REFUSED, request, reason))

    def handle(self, request: str, state: RobotState, held: bool = False) -> None:
        """Take one of `requests`, or refuse it. `held` says that get_down was asked for twice."""
        if self.preparing or (self.skill and self.skill.on_floor):
            repeated = request == self.state == GET_DOWN and held
            refusal = None if repeated else f"{self.state} has not finished; wait, or stop"
        elif request == GET_DOWN:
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
        if skill is None or skill is self.skills.locomotion or skill.on_floor:
            return
        if skill.stream.closing if skill.stream else _tilt(state) > ENTRY_TILT:
            return
        if skill.reference_up is not None and not skill.stream:
            rows = round(UPRIGHT_S / skill.spec.period)
            nearby = skill.reference_up[max(skill.row - rows, 0) : skill.row + rows + 1, 2]
            if nearby.min() < math.cos(ENTRY_TILT):
                return
        self._notify(Notice(Kind.LEFT, self.state, reason))
        self._hand_back(state)

    def _hand_back(self, state: RobotState) -> None:
        """To locomotion. A stream fades to its stand first."""
        if self.skill and self.skill.stream:
            self.skill.stream.closing = True
        else:
            self._enter_policy(self.skills.locomotion, state)

    def _get_up(self, state: RobotState) -> str | None:
        if self.state == GET_UP:
            return "this is get_up already; locomotion comes next"
        if self.skill:
            return f"the robot is up already, in {self.state}; get down first"
        skill = self.skills.by_name.get(GET_UP)
        if skill and self._floor and self.state == PASSIVE:
            if not self._floor.hangs(state):
                refusal = self._floor.refusal(skill, state) or self._unpowered(state)
                if not refusal:
                    self._get_up_from_floor(skill, state)
                return refusal
            if self.entered[1:] and self.ticks * self.skills.robot.dt < SINKING_S:
                return STILL_MOVING
        self._rest_pose[:] = state.q
        self._enter_ramp(GET_UP, state)
        return None

    def _get_up_from_floor(self, skill: Skill, state: RobotState) -> None:
        self._rest_pose[:] = self._hold.q
        if skill.spec.motion:
            skill.enter(state)
            self._enter_ramp(GET_UP, state)
            self._mixed.values[:] = skill.policy.hold_command.values
            self._goal = skill.spec.motion.angles(self.skills.robot.joint_names, 0)
            self.preparing = skill
        else:
            self._enter_policy(skill, state)
            self._start.q[:] = state.q  # damping has no targets to blend from

    def _get_down(self, state: RobotState, held: bool) -> str | None:
        if self.state == GET_UP:
            self._enter_ramp(GET_DOWN, state)
        elif self.state == GET_DOWN:
            return None if held else "this is get_down already; wait for passive"
        elif self.state == PASSIVE:
            return "this is passive already; get up, or quit"
        elif self._hardware and not held and GET_DOWN in self.skills.by_name:
            return "the robot will lie down; with the floor clear, hold B or press 9 again"
        elif self._hardware and not held:
            return "it does not balance; with the robot in the gantry, hold B or press 9 again"
        elif self.waiting_for != GET_DOWN:
            if self.state != LOCOMOTION:
                self._hand_back(state)
            self._wait_for(GET_DOWN)
            self._still_ticks = 0
        return None

    def _locomotion(self, state: RobotState) -> str | None:
        if self.state == LOCOMOTION:
            handed_on = GET_UP in self.skills.by_name and self.entered[-2] == GET_UP
            if not (self.waiting_for or handed_on):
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
        self.cancel_waiting("locomotion was asked for meanwhile; ask again")
        self._hand_back(state)
        return None

    def _skill(self, name: str) -> str | None:
        if name == STREAM and name not in self.skills.by_name:
            return "no tracker is loaded; add one with --tracker"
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
        if name != self.state:  # else a get-up motion follows its ramp
            self.entered.append(name)
            self._notify(Notice(Kind.ENTERED, name))
        if (self.state, name) != (STREAM, LOCOMOTION):  # on the way to get_down
            self.waiting_for = None
        self.state = name
        self.skill = skill
        self.preparing = None
        self.ticks = self._still_ticks = 0

    def _enter_ramp(self, name: str, state: RobotState) -> None:
        self._start.q[:] = state.q
        self._mixed.values[:] = self._hold.values
        self._goal = self._hold.q if name == GET_UP else self._rest_pose
        self._enter(name)

    def _enter_policy(self, skill: Skill, state: RobotState) -> None:
        self._start.values[:] = self.command.values
        skill.enter(state)
        self._enter(skill.name, skill)

    def step(
        self, state: RobotState, velocity: Velocity, commands: Commands = NO_COMMANDS
    ) -> JointCommand:
        """Move on by one tick."""
        self.stepped = False
        if self.waiting_for:
            velocity = STILL
            commands = NO_COMMANDS
            if self._still_ticks >= self._stand_ticks and self.state == LOCOMOTION:
                self._proceed(self.waiting_for, state)
        if self.preparing and self.ticks == self._ramp_ticks:
            self._enter_policy(self.preparing, state)
        if self.skill:
            self._step_policy(self.skill, state, velocity, commands)
        elif self.state != PASSIVE:
            self._step_ramp()
        self.ticks += 1
        return self.command

    def _proceed(self, goal: str, state: RobotState) -> None:
        if goal not in self.skills.by_name:  # get_down, in a gantry
            self._enter_ramp(GET_DOWN, state)
        elif refusal := _too_tilted(state):
            self.cancel_waiting(refusal)
        else:
            self._enter_policy(self.skills.by_name[goal], state)

    def _step_ramp(self) -> None:
        if self.ticks < self._ramp_ticks:
            share = (self.ticks + 1) / self._ramp_ticks
            self._mixed.q[:] = self._start.q + (self._goal - self._start.q) * share
            self.command = self._mixed
        elif self.state == GET_DOWN:
            self.stop()
        elif self.ticks == self._ramp_ticks:
            self._notify(Notice(Kind.DONE, GET_UP))

    def _step_policy(
        self, skill: Skill, state: RobotState, velocity: Velocity, commands: Commands
    ) -> None:
        if self.step_due:
            if self._has_ended(skill, state):
                if skill.on_floor and not self._stands_after(skill, state):
                    self.stop()
                    return
                skill = self.skills.locomotion
                self._enter_policy(skill, state)
            if not self.ticks:  # named commands were checked against the state before
                commands = NO_COMMANDS
            if problem := skill.advance(state, velocity, commands):
                self._notify(warning(problem))
            self.stepped = True
        still = velocity == STILL and (not skill.commands or skill.commands.at_defaults)
        self._still_ticks = self._still_ticks + 1 if still else 0
        self.command = skill.policy.command
        if self.ticks + 1 < self._blend_ticks:
            mixed = self._mixed.values
            start = self._start.values
            np.subtract(self.command.values, start, out=mixed)
            mixed *= (self.ticks + 1) / self._blend_ticks
            mixed += start
            self.command = self._mixed
        if skill.targets:
            self.command = skill.targets.adjust(self.command, state, self.stepped)

    def _has_ended(self, skill: Skill, state: RobotState) -> bool:
        if skill.stream:
            return skill.stream.closing and skill.stream.at_rest
        if skill.on_floor and self._floor and skill.steps is None:
            return self._floor.finished(skill, state)
        if skill.steps is None or skill.policy.index < skill.steps:
            return False
        overdue = (skill.policy.index - skill.steps) * skill.spec.period >= LANDING_S
        return skill.name != GET_DOWN or overdue or at_rest(state)

    def _stands_after(self, skill: Skill, state: RobotState) -> bool:
        """Whether the walker is to take over from a policy that got the robot up or down."""
        assert self._floor
        stands = self._floor.upright(state, ENTRY_TILT, BENT_LEGS)
        if skill.name == GET_UP and stands:
            self._notify(Notice(Kind.DONE, GET_UP))
        elif stands:
            self._notify(Notice(Kind.LEFT, GET_DOWN, "the robot has not lain down"))
        elif skill.name == GET_UP or not lies(state):
            goal = "standing" if skill.name == GET_UP else "lying flat"
            self.failure = f"{skill.name} has ended, and the robot is not {goal}"
        return stands


def _tilt(state: RobotState) -> float:
    return math.acos(min(max(components.up(state.quat.tolist())[2], -1), 1))


def _too_tilted(state: RobotState) -> str | None:
    tilt = _tilt(state)
    if tilt <= ENTRY_TILT:
        return None
    return (
        f"the robot is tilted by {tilt:.2f} rad (limit {ENTRY_TILT}); ask again once it is upright"
    )
