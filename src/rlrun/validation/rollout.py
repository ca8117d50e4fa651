"""Plays a trial: through the real tick for a verdict, or the bare policy for a quick look."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from itertools import islice

import mujoco
import numpy as np

from rlrun.errors import InputError
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.machine import RAMP_S
from rlrun.fsm.skills import GET_UP, LOCOMOTION
from rlrun.policy.policy import Policy
from rlrun.robots import rotations
from rlrun.robots.state import STILL, Array, RobotState, Velocity
from rlrun.runtime.controller import Controller
from rlrun.sim_bridge.scene import PHYSICS_STEPS_PER_TICK
from rlrun.sim_bridge.simulator import FALLEN_HEIGHT, Simulator
from rlrun.validation.trace import SAMPLE_S, Ending, Phase, Trace, Tracer
from rlrun.validation.trials import PolicyUnderTest, Trial

AFTER_S = 2.5  # for which the walker must hold the robot after a skill
_SETTLE_S = 0.5  # of locomotion before a skill is asked for
_FALL_CHECK = 5  # samples

mujoco.set_mju_user_warning(lambda _: None)  # else a diverging run leaves MUJOCO_LOG.TXT behind


def play(subject: PolicyUnderTest, trial: Trial) -> Trace:
    """Get up, enter the policy as an operator would, play it, and hand back. Guards are on."""
    run = _Run(subject, trial)
    return run.tracer.trace(run.play())


def falling_aborts(subject: PolicyUnderTest, trial: Trial, times: Sequence[float]) -> list[float]:
    """Those of `times`, in s into a skill, at which asking for locomotion ends on the ground."""
    run = _Run(subject, trial, times)
    run.play()
    return run.falling_aborts


class _Run:
    def __init__(
        self, subject: PolicyUnderTest, trial: Trial, aborts: Sequence[float] = ()
    ) -> None:
        self._aborts = {round(time / SAMPLE_S): time for time in aborts}
        self.falling_aborts: list[float] = []
        self._subject, self._trial = subject, trial
        self._simulator = Simulator(subject.scene, trial.seed, trial.disturbances)
        self._controller = Controller(subject.skills())
        self._skill = self._controller.skills.all[-1]
        estimator = self._controller.estimator
        used = estimator and subject.spec.needs_estimate and not trial.true_state
        estimate = (estimator.lin_vel, estimator.torso_pos) if estimator and used else ()
        self.tracer = Tracer(self._simulator, self._skill.policy, estimate)
        self._ticks = round(SAMPLE_S / subject.robot.dt)
        self._phase, self._samples = Phase.GET_UP, 0

    def play(self) -> Ending:
        machine, trial, walker = self._controller.machine, self._trial, self._subject.walker
        self._simulator.gantry.follow(GET_UP)
        if ending := self._hold(RAMP_S, Event.GET_UP):
            return ending
        self._simulator.gantry.follow(LOCOMOTION)
        if ending := self._hold(_SETTLE_S if walker else SAMPLE_S, Event.LOCOMOTION):
            return ending
        request = Event.SKILL_1 if walker else NO_EVENTS
        while machine.skill and (request or machine.waiting_for):
            if ending := self._advance(request):
                return ending
            request = NO_EVENTS
        if machine.skill is not self._skill:
            return self._end("refused", self._controller.messages[-1])

        for velocity in _commands(self._subject, trial, trial.until):
            if self._samples in self._aborts and self._abort_falls():
                self.falling_aborts.append(self._aborts[self._samples])
            if trial.push and self._samples == round(trial.push[0] / SAMPLE_S):
                self._push(*trial.push[1:])
            if ending := self._advance(NO_EVENTS, velocity):
                return ending
            if machine.skill is not self._skill:
                break
        early = [text for text in self._controller.messages if text.startswith("leaving")]
        if early:
            return self._end("left", early[0])
        if walker and trial.until >= self._subject.spec.duration:
            request = Event.LOCOMOTION if machine.skill is self._skill else NO_EVENTS
            if ending := self._hold(AFTER_S, request):
                return ending
        return self._end("completed")

    def _abort_falls(self) -> bool:
        """Tried in a forked copy of this whole run, which spares playing up to here each time."""
        if not (child := os.fork()):
            fell = True
            try:
                fell = self._hold(AFTER_S, Event.LOCOMOTION) is not None
            finally:
                os._exit(fell)
        return os.waitpid(child, 0)[1] != 0

    def _hold(self, seconds: float, request: Event) -> Ending | None:
        for sample in range(round(seconds / SAMPLE_S)):
            if ending := self._advance(NO_EVENTS if sample else request):
                return ending
        return None

    def _advance(self, events: Event, velocity: Velocity = STILL) -> Ending | None:
        """By one sample, which is taken after its first tick: just after the policy has acted."""
        controller, simulator, true_state = (
            self._controller,
            self._simulator,
            self._trial.true_state,
        )
        for tick in range(self._ticks):
            state = _true_state(simulator) if true_state else simulator.read()
            simulator.write(controller.tick(state, NO_EVENTS if tick else events, velocity))
            simulator.advance()
            if not tick:
                self._note_phase()
                self.tracer.sample(self._phase, velocity)
        self._samples += 1
        if fault := controller.fault:
            return self._end("fell" if fault.startswith("tilt") else "fault", fault)
        if self._phase and self._samples % _FALL_CHECK == 0:
            return _sunk(simulator, self._skill.policy, self._phase, self._samples)
        return None

    def _note_phase(self) -> None:
        skill, phase = self._controller.machine.skill, self._phase
        if skill is self._skill:
            phase = Phase.OWN
        elif skill:
            phase = Phase.BEFORE if phase <= Phase.BEFORE else Phase.AFTER
        if phase != self._phase:
            self._phase, self._samples = phase, 0

    def _push(self, forward: float, left: float) -> None:
        facing = rotations.about(rotations.Z, rotations.heading(self._simulator.root_quat))
        self._simulator.push(*rotations.rotate(facing, np.array([forward, left, 0]))[:2])

    def _end(self, reason: str, text: str = "") -> Ending:
        return Ending(reason, text, self._phase, self._samples * SAMPLE_S)


def quick_rollout(subject: PolicyUnderTest, trial: Trial, pose: Array | None = None) -> Trace:
    """The policy alone on ground truth, from standing in `pose` or its own. It proves nothing."""
    spec, policy = subject.spec, Policy(subject.spec, subject.robot)
    simulator = Simulator(subject.scene, trial.seed, trial.disturbances)
    try:
        simulator.reset(policy.hold_command.q if pose is None else pose, clearance=0.005)
    except InputError:  # nothing can stand in that pose
        simulator.reset(subject.robot.default_dof_pos, clearance=0.005)
    simulator.gantry.follow(LOCOMOTION)
    policy.restart(_true_state(simulator) if spec.needs_estimate else simulator.read())
    tracer, dt = Tracer(simulator, policy, ()), subject.robot.dt
    ticks, ticks_per_step = round(SAMPLE_S / dt), spec.period / dt
    stride = math.gcd(ticks, max(round(ticks_per_step), 1))
    leaning_limit, sample = math.sin(subject.skills().all[-1].tilt_limit / 2), 0
    for sample, velocity in enumerate(_commands(subject, trial, trial.until)):
        for tick in range(sample * ticks, (sample + 1) * ticks, stride):
            if tick + 1e-6 >= policy.index * ticks_per_step:
                state = _true_state(simulator) if spec.needs_estimate else simulator.read()
                simulator.write(policy.advance(state, velocity))
            simulator.advance(stride * PHYSICS_STEPS_PER_TICK)
        tracer.sample(Phase.OWN, velocity)
        if not math.hypot(*simulator.root_quat[1:3].tolist()) < leaning_limit:
            return tracer.trace(Ending("fell", "tilted", Phase.OWN, sample * SAMPLE_S))
        if sample % _FALL_CHECK == 0 and (ending := _sunk(simulator, policy, Phase.OWN, sample)):
            return tracer.trace(ending)
    return tracer.trace(Ending("completed", "", Phase.OWN, sample * SAMPLE_S))


def waiting_pose(subject: PolicyUnderTest) -> Array | None:
    """In which a skill's walker stands, more or less, when it hands over."""
    return Policy(subject.walker, subject.robot).hold_command.q if subject.walker else None


def _commands(subject: PolicyUnderTest, trial: Trial, seconds: float) -> Iterator[Velocity]:
    commands = (
        velocity if any(velocity) else STILL
        for duration, velocity in subject.clamped(trial.schedule)
        for _ in range(math.ceil(duration / SAMPLE_S - 1e-6))
    )
    return islice(commands, round(seconds / SAMPLE_S) if seconds < math.inf else None)


def _true_state(simulator: Simulator) -> RobotState:
    state = simulator.read()
    state.lin_vel, state.torso_pos = simulator.lin_vel, simulator.torso_pos
    return state


def _sunk(simulator: Simulator, policy: Policy, phase: Phase, samples: int) -> Ending | None:
    """A robot can reach the ground without tilting. A motion may take it there on purpose."""
    height, lowest = simulator.height, FALLEN_HEIGHT
    if height < lowest and policy.reference and phase == Phase.OWN:
        row = policy.reference.row
        nearby = policy.reference.motion.root_pos[max(row - 25, 0) : row + 25, 2]
        lowest = min(lowest, nearby.min() - 0.2)
    if height < lowest:
        return Ending("fell", f"the pelvis sank to {height:.2f} m", phase, samples * SAMPLE_S)
    return None
