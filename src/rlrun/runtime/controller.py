"""The one tick. Simulation, hardware, validation and replay differ only in what calls it."""

from __future__ import annotations

from collections import deque

from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.machine import StateMachine
from rlrun.fsm.skills import PASSIVE, Skill, Skills
from rlrun.robots.state import STILL, JointCommand, RobotState, Velocity
from rlrun.runtime.guards import Guards

TILT_LIMIT = 1.0
RIGHTING_S = 1.5  # a skill's wider tilt limit outlasts it by this long, for locomotion to stand up
SETTLING_TICKS = 60  # for the feet to take the weight from the gantry


class Controller:
    """Guards, then events, then the state machine. It does no I/O and reads no clock."""

    def __init__(self, skills: Skills, hardware: bool = False) -> None:
        self.skills = skills
        self.messages: deque[str] = deque(maxlen=100)  # for the operator; the host takes them out
        self.machine = StateMachine(skills, self.messages.append, hardware)
        self.guards = Guards(skills.robot)
        self.fault: str | None = None  # latched until a get_up with the cause gone
        self.first_fault: str | None = None
        self.ticks = 0
        self.velocity = STILL
        self.estimator = None
        if any(skill.needs_estimate for skill in skills.all):
            from rlrun.runtime.estimator import Estimator

            self.estimator = Estimator(skills.robot)
        self._warned: set[str] = set()
        self._tilt_limit, self._tilt_limit_until = TILT_LIMIT, 0
        self._righting_ticks = round(RIGHTING_S / skills.robot.dt)

    def tick(
        self, state: RobotState, events: Event = NO_EVENTS, velocity: Velocity = STILL
    ) -> JointCommand:
        """Never raises: whatever goes wrong ends in damping."""
        machine = self.machine
        self.ticks += 1
        self.velocity = velocity
        try:
            fault = self.guards.check(state, self._current_tilt_limit())
            if fault or self.guards.upset:
                if fault or machine.state != PASSIVE:
                    self.trip(fault or str(self.guards.upset))
                if Event.GET_UP in events:
                    self.messages.append(f"get_up refused: {fault or self.guards.upset}")
                return machine.command
            doubt = None
            if self.estimator:
                if events and Event.RESET in events and Event.STOP in events:  # a simulator did
                    self.estimator.reset()
                state, doubt = self._estimated(state)
            if events:
                machine.handle(events, state)
                if machine.state != PASSIVE:
                    self.fault = None
            if self.guards.warm or doubt or self._warned:
                self._be_careful(state, doubt)
            targets = machine.step(state, velocity).q
            if machine.stepped and not targets.dot(targets) < 1e60:  # finite as float32 too
                self.trip(f"NaN or infinity in the command from {machine.state}")
        except Exception as error:
            self.trip(f"{type(error).__name__} in the tick: {error}")
        return machine.command

    def trip(self, fault: str) -> None:
        """Go to damping, and stay there until the operator gets the robot up again."""
        if not self.fault:
            self.fault, self.first_fault = fault, self.first_fault or fault
            self.messages.append(f"FAULT: {fault}")
            if self.estimator:
                self.estimator.reset()
        self.machine.stop()

    def warm(self) -> None:
        """Pull the coming tick's work into the processor's caches. It leaves no trace."""
        if self.machine.skill and self.machine.step_due:
            try:
                self.machine.skill.warm(self.velocity)
            except Exception:  # the real step reports it
                return

    def _current_tilt_limit(self) -> float:
        skill = self.machine.skill
        if skill and skill.tilt_limit >= self._tilt_limit:
            self._tilt_limit, self._tilt_limit_until = (
                skill.tilt_limit,
                self.ticks + self._righting_ticks,
            )
        elif not skill or self.ticks > self._tilt_limit_until:
            self._tilt_limit = skill.tilt_limit if skill else TILT_LIMIT
        return self._tilt_limit

    def _estimated(self, state: RobotState) -> tuple[RobotState, str | None]:
        """The state with what no sensor gives filled in, and any reason to doubt that."""
        estimator = self.estimator
        if not estimator or (state.lin_vel is not None and state.torso_pos is not None):
            return state, None
        estimator.update(state)
        lin_vel = estimator.lin_vel if state.lin_vel is None else state.lin_vel
        torso_pos = estimator.torso_pos if state.torso_pos is None else state.torso_pos
        filled = RobotState(
            state.q, state.dq, state.quat, state.gyro, lin_vel, torso_pos, state.accel, state.tau
        )
        return filled, estimator.doubt

    def _be_careful(self, state: RobotState, doubt: str | None) -> None:
        """Leave a skill when a motor is warm, or when an estimate that it needs is in doubt."""
        machine = self.machine
        skill = machine.waiting_for if isinstance(machine.waiting_for, Skill) else machine.skill
        reasons = {"warm": self.guards.warm} if self.guards.warm else {}
        if doubt and skill and skill.needs_estimate and machine.ticks > SETTLING_TICKS:
            reasons["doubt"] = f"the state estimate cannot be trusted: {doubt}"
        for topic, reason in reasons.items():
            if topic not in self._warned:
                self.messages.append(f"warning: {reason}")
            machine.leave_skill(state, reason)
        self._warned = set(reasons)
