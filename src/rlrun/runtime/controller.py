"""From a state and an operator's input to a command: guards, requests, then the state machine."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from rlrun.fsm.events import NO_EVENTS, REQUESTS, Event
from rlrun.fsm.machine import StateMachine
from rlrun.fsm.notices import Kind, Notice, warning
from rlrun.fsm.skills import GET_DOWN, GET_UP, LOCOMOTION, PASSIVE, STREAM, Skill, Skills
from rlrun.policy.commands import NO_COMMANDS, Commands
from rlrun.robots.state import STILL, Backend, JointCommand, RobotState, Velocity
from rlrun.runtime.guards import BEFORE_ITS_MOTION, REMEDIES, Cause, Fault, Guards, Playing

RIGHTING_S = 1.5  # for which the tilt that a skill allowed outlasts it, for locomotion to stand up
SETTLING_TICKS = 60  # for the feet to take the weight from the gantry
UNATTENDED = "no input is left that could stop the robot"


class TickInput(NamedTuple):
    """All that enters a tick besides the robot's state."""

    events: Event = NO_EVENTS
    velocity: Velocity = STILL
    commands: Commands = NO_COMMANDS  # the named ones, and a stream's frame
    skill: str | None = None  # the one that PLAY_SKILL is for, if not the selected one


class Controller:
    """It does no I/O and reads no clock, so the same inputs always give the same commands.

    It has three responses: to warn; to stand, which is to leave any skill and zero the commands;
    and a fault, which is damping until the next get_up.
    """

    def __init__(self, skills: Skills, hardware: bool = False) -> None:
        self.skills = skills
        self.notices: list[Notice] = []  # whoever calls `tick` takes them out
        self.machine = StateMachine(skills, self.notify, hardware)
        self.guards = Guards(skills.robot, self.notify)
        self.fault: Fault | None = None  # latched until a get_up with the cause gone
        self.first_fault: Fault | None = None
        self.ticks = 0
        self.input = TickInput()  # of the last tick, with its commands zeroed if the robot stood
        self.estimator = self._spare_estimator = None
        if any(skill.spec.needs_estimate for skill in skills.all):
            from rlrun.runtime.estimator import Estimator

            self.estimator = Estimator(skills.robot)
            self._spare_estimator = Estimator(skills.robot)
        self._spare_guards = Guards(skills.robot)
        self._played: Playing = ()
        self._gap = 0.0
        self._deferred = NO_EVENTS  # requests that came during a gap
        self._was_standing = self._doubted = False
        self._last_skill: Skill | None = None
        self._righting_until = 0
        self._righting_ticks = round(RIGHTING_S / skills.robot.dt)

    def tick(self, backend: Backend, given: TickInput) -> RobotState:
        """The one tick of simulation, hardware, validation and replay. Returns the state it read.

        Whatever goes wrong between reading and writing ends in damping.
        """
        state = backend.read()
        self.input = given
        try:
            if given.events:
                self.machine.select(given.events, given.skill)
            if state.gap and not state.problem:
                self._wait(state.gap, given.events)
            else:
                self._act(state, given.events)
        except Exception as error:
            self._trip(Fault(Cause.EXCEPTION, f"{type(error).__name__} in the tick: {error}"))
        backend.write(self.machine.command)
        self.ticks += 1
        return state

    def prefetch(self, state: RobotState) -> None:
        """Pull the coming policy step into the processor's caches. It leaves no trace."""
        with suppress(Exception):  # the real tick reports it
            if self.machine.skill:
                self.machine.skill.policy.prefetch()
            if self._spare_estimator:
                self._spare_estimator.update(state)
            self._spare_guards.check(state, False, self._played)

    @property
    def command(self) -> JointCommand:
        """What the last tick wrote."""
        return self.machine.command

    @property
    def righting(self) -> bool:
        """Whether the walker may still have the tilt of the skill that it took over from."""
        return len(self._played) > 1

    def notify(self, notice: Notice) -> None:
        """Add a notice to this tick's, unless it only repeats the one before."""
        notice = notice._replace(tick=self.ticks)
        if notice not in self.notices[-1:]:
            self.notices.append(notice)

    def take_notices(self) -> list[Notice]:
        """Those since the last call."""
        notices = self.notices
        self.notices = []
        return notices

    def _wait(self, gap: float, events: Event) -> None:
        """With no fresh state the robot keeps its command, and every clock waits. A stop acts."""
        self._gap = gap
        self.machine.stepped = False
        self._deferred |= events & REQUESTS
        if Event.STOP in events:
            self._deferred = NO_EVENTS
            self.machine.stop()

    def _act(self, state: RobotState, events: Event) -> None:
        machine = self.machine
        guards = self.guards
        if self._gap:
            events |= self._deferred
            if self.estimator:
                self.estimator.resume(self._gap)
            self._gap = 0.0
            self._deferred = NO_EVENTS
        limp = machine.state == PASSIVE
        self._played = self._playing()
        fault = guards.check(state, limp, self._played)
        bar = fault or guards.unstable
        if bar and not (limp and bar.cause is Cause.TILT and GET_UP in self.skills.by_name):
            if fault or not limp:
                self._trip(bar)
            for request in machine.requests(events) if events else ():
                machine.refuse(request, f"{bar.text}; {REMEDIES[bar.cause]}, then get up")
            return

        doubt = None
        if self.estimator:
            if events and Event.RESET in events and Event.STOP in events:  # the simulator was reset
                self.estimator.reset()
            state, doubt = self._estimated(state)
        standing = guards.motors.impaired or guards.motors.switched_off
        if events and Event.UNATTENDED in events:
            standing = UNATTENDED
        if events:
            self._handle(events, state)
        if standing or self._was_standing:
            self._stand(state, standing)
        if guards.overheating or guards.low_battery or doubt or self._doubted:
            self._leave_skill_if_unsafe(state, doubt)
        before = machine.state
        targets = machine.step(state, self.input.velocity, self.input.commands).q
        if machine.state != before:
            self._after_transition(before)
        if machine.stepped and not targets.dot(targets) < 1e60:  # finite as float32 too
            self._trip(Fault(Cause.COMMAND, f"NaN or infinity in the command from {machine.state}"))

    def _after_transition(self, before: str) -> None:
        machine = self.machine
        if machine.failure:
            self._trip(Fault(Cause.TILT, machine.failure))
            machine.failure = None
        elif before == GET_UP and self.estimator:  # on the floor, its feet told it nothing
            self.estimator.reset()

    def _handle(self, events: Event, state: RobotState) -> None:
        """A stop wins. Otherwise one request a tick is taken, or refused with the reason."""
        machine = self.machine
        if Event.STOP in events:
            machine.stop()
            return
        if Event.HALT in events and machine.state == STREAM:
            machine.leave_skill(state, "the operator has asked it to stand still")
        requests = machine.requests(events)
        for request in requests:
            if refusal := self._refusal(request, events):
                machine.refuse(request, refusal)
            elif request != requests[0]:
                machine.refuse(request, f"{requests[0]} was asked for at the same time; ask again")
            else:
                machine.handle(request, state, held=Event.GET_DOWN_HELD in events)
        if machine.state != PASSIVE:
            self.fault = None

    def _refusal(self, request: str, events: Event) -> str | None:
        """Why the robot's condition rules this request out, and what to do."""
        guards = self.guards
        if Event.UNATTENDED in events:
            return f"{UNATTENDED}; bring one back"
        if request == GET_DOWN or (request == LOCOMOTION and self.machine.skill):
            return None
        motors = guards.motors
        unheard = motors.unheard if self.machine.state == GET_UP else None
        if reason := motors.impaired or motors.switched_off or unheard:
            first = "" if self.machine.state == PASSIVE else "get down, "
            return f"{reason}; {first}{REMEDIES[Cause.MOTOR]}"
        if request in (GET_UP, LOCOMOTION):
            return None
        if guards.overheating:
            return f"{guards.overheating}; {REMEDIES[Cause.HEAT]}"
        return guards.low_battery and f"{guards.low_battery}; get down, and change it"

    def _stand(self, state: RobotState, reason: str | None) -> None:
        """Keep balancing, and nothing else, for as long as there is a reason."""
        machine = self.machine
        if reason and machine.skill and not self._was_standing:
            self.notify(warning(f"standing still: {reason}"))
        self._was_standing = bool(reason and machine.skill)
        if not reason:
            return
        self.input = TickInput(self.input.events, skill=self.input.skill)
        if machine.preparing:  # it still lies, so going limp costs nothing
            self.notify(Notice(Kind.LEFT, GET_UP, reason))
            machine.stop()
        if machine.waiting_for and (
            refusal := self._refusal(machine.waiting_for, self.input.events)
        ):
            machine.cancel_waiting(refusal)
        machine.leave_skill(state, reason)

    def _leave_skill_if_unsafe(self, state: RobotState, doubt: str | None) -> None:
        """When a motor is warm, or an estimate that the skill needs is in doubt."""
        machine = self.machine
        if machine.waiting_for and (refusal := self._refusal(machine.waiting_for, NO_EVENTS)):
            machine.cancel_waiting(refusal)
        if self.guards.overheating:
            machine.leave_skill(state, self.guards.overheating)
        skill = self.skills.by_name.get(machine.waiting_for or "", machine.skill)
        was_doubted = self._doubted
        relies = skill and skill.spec.needs_estimate and not skill.on_floor
        self._doubted = bool(doubt and relies and machine.ticks > SETTLING_TICKS)
        if self._doubted:
            reason = f"the state estimate cannot be trusted: {doubt}"
            if not was_doubted:
                self.notify(warning(reason))
            if machine.waiting_for != GET_DOWN:
                machine.cancel_waiting(f"{reason}; ask again once it stands on firm ground")
            machine.leave_skill(state, reason)

    def _trip(self, fault: Fault) -> None:
        latched = self.fault
        # A silence may turn out to have been a restart.
        if not latched or (fault != latched and fault.cause is latched.cause is Cause.LINK):
            self.fault = fault
            self.first_fault = self.first_fault or fault
            self.notify(Notice(Kind.FAULT, fault.cause.name, fault.text))
            if self.estimator:
                self.estimator.reset()
        self.machine.stop()

    def _playing(self) -> Playing:
        """The policy in control and, just after a skill, that skill where it was left."""
        if self.machine.preparing:
            return ((self.machine.preparing, BEFORE_ITS_MOTION),)
        skill = self.machine.skill
        last = self._last_skill
        if skill is None:
            self._last_skill = None
            return ()
        if skill is not self.skills.locomotion:
            self._last_skill = None if skill.on_floor else skill
            self._righting_until = self.ticks + self._righting_ticks
        elif last and self.ticks <= self._righting_until:
            return (skill, 0), (last, last.row)
        return ((skill, skill.row),)

    def _estimated(self, state: RobotState) -> tuple[RobotState, str | None]:
        """The state with what no sensor gives filled in, and any reason to doubt that."""
        estimator = self.estimator
        if not estimator or (state.lin_vel is not None and state.torso_pos is not None):
            return state, None
        estimator.update(state)
        filled = RobotState(
            state.q,
            state.dq,
            state.quat,
            state.gyro,
            lin_vel=estimator.lin_vel if state.lin_vel is None else state.lin_vel,
            torso_pos=estimator.torso_pos if state.torso_pos is None else state.torso_pos,
            motor_enabled=state.motor_enabled,
        )
        return filled, estimator.doubt
