"""Plays a trial through the real tick: in full for a verdict, or the policy alone for a search."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import mujoco
import numpy as np

from rlrun.errors import InputError
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.machine import RAMP_S
from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import GET_UP
from rlrun.policy.commands import NO_COMMANDS, Commands
from rlrun.policy.policy import Policy
from rlrun.robots import rotations
from rlrun.robots.state import STILL, Array, Velocity
from rlrun.runtime.controller import Controller, TickInput
from rlrun.runtime.guards import Cause
from rlrun.sim_bridge.lockstep import Lockstep
from rlrun.sim_bridge.simulator import Simulator
from rlrun.validation.sweep import sweep
from rlrun.validation.trace import SAMPLE_S, Ending, Phase, Trace, Tracer, samples_in
from rlrun.validation.trials import PolicyUnderTest, Trial

AFTER_S = 2.5  # for which the walker must hold the robot after a skill
_SETTLE_S = 0.5  # of locomotion before a skill is asked for
_FALL_CHECK_EVERY = 5  # samples


@contextmanager
def no_mujoco_warnings() -> Iterator[None]:
    """Silence MuJoCo's warnings, or a diverging run leaves MUJOCO_LOG.TXT behind."""
    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous)


@no_mujoco_warnings()
def full_rollout(policy: PolicyUnderTest, trial: Trial) -> Trace:
    """Get up, enter the policy as an operator would, play it, and hand back. Guards are on."""
    run = _Rollout(policy, trial)
    return run.tracer.trace(run.play())


@no_mujoco_warnings()
def falling_aborts(policy: PolicyUnderTest, trial: Trial, times: Sequence[float]) -> list[float]:
    """Those of `times`, in s into a skill, at which asking for locomotion ends on the ground."""
    run = _Rollout(policy, trial, times)
    run.play()
    return run.falling_aborts


class _Rollout:
    """One trial's simulator and controller. Steps return an Ending if the run is over, or None."""

    def __init__(self, policy: PolicyUnderTest, trial: Trial, aborts: Sequence[float] = ()) -> None:
        self._aborts = {round(time / SAMPLE_S): time for time in aborts}
        self.falling_aborts: list[float] = []
        self._policy = policy
        self._trial = trial
        self._simulator = Simulator(policy.scene, trial.seed, trial.disturbances, trial.lying)
        self._simulator.true_state = trial.true_state
        self._controller = Controller(policy.skills())
        self._lockstep = Lockstep(self._simulator, self._controller)
        self._skill = self._controller.skills.all[-1]
        estimator = self._controller.estimator
        estimate: tuple[Array, ...] = ()
        if estimator and policy.spec.needs_estimate and not trial.true_state:
            estimate = (estimator.lin_vel, estimator.torso_pos)
        self.tracer = Tracer(self._simulator, self._skill.policy, estimate)
        self._ticks = round(SAMPLE_S / policy.robot.dt)
        self._phase = Phase.GET_UP
        self._samples = 0  # in this phase
        self._told = ""  # the named command that is being tried
        self._notices: dict[Kind, Notice] = {}  # the last of each kind

    def play(self) -> Ending:
        """Get up, enter the policy through the walker, play it, and hand back."""
        machine = self._controller.machine
        if ending := self._enter():
            return ending
        if machine.skill is not self._skill:
            told = self._notices.get(Kind.REFUSED) or self._notices[Kind.LEFT]
            return self._end("refused", str(told))
        if ending := self._play_policy():
            return ending
        whole = self._trial.until >= self._policy.spec.duration
        while self._policy.role and whole and machine.skill is self._skill:
            if ending := self._advance(NO_EVENTS):
                return ending
        if left := self._notices.get(Kind.LEFT):
            return self._end("left", str(left))
        if self._policy.walker and whole and machine.skill:
            request = Event.LOCOMOTION if machine.skill is self._skill else NO_EVENTS
            if ending := self._hold(AFTER_S, request):
                return ending
        return self._end("completed")

    def _enter(self) -> Ending | None:
        """Ask for each state on the way, until the policy has begun or was refused."""
        machine = self._controller.machine
        walker = self._policy.walker
        role = self._policy.role
        request = Event.GET_UP
        if role != GET_UP:
            if ending := self._hold(RAMP_S, Event.GET_UP):
                return ending
            if ending := self._hold(_SETTLE_S if walker else SAMPLE_S, Event.LOCOMOTION):
                return ending
            if not (walker and machine.skill):
                return None
            request = Event.GET_DOWN if role else Event.SKILL_1
        while request or machine.waiting_for or machine.preparing:
            if ending := self._advance(request):
                return ending
            request = NO_EVENTS
        return None

    def play_alone(self, pose: Array | None) -> Ending:
        """Play only the policy, from standing in `pose` or in its default pose."""
        simulator = self._simulator
        pose = self._skill.policy.hold_command.q if pose is None else pose
        try:
            simulator.reset(pose, clearance=0.005)
        except InputError:  # nothing can stand in that pose
            simulator.reset(self._policy.robot.default_dof_pos, clearance=0.005)
        self._controller.machine.start(self._skill, simulator.read())
        return self._play_policy() or self._end("completed")

    def _play_policy(self) -> Ending | None:
        trial = self._trial
        for velocity, commands, told in _commands(self._policy, trial):
            self._told = told
            if self._samples in self._aborts and self._abort_falls():
                self.falling_aborts.append(self._aborts[self._samples])
            if trial.push and self._samples == round(trial.push[0] / SAMPLE_S):
                self._push(*trial.push[1:])
            if ending := self._advance(NO_EVENTS, velocity, commands):
                return ending
            if self._controller.machine.skill is not self._skill:
                break
        return None

    def _abort_falls(self) -> bool:
        """Whether an abort now ends in a fall. It runs in a fork, so this run can go on."""
        if not (child := os.fork()):
            fell = True
            try:
                fell = self._hold(AFTER_S, Event.LOCOMOTION) is not None
            finally:
                os._exit(fell)
        return os.waitpid(child, 0)[1] != 0

    def _hold(self, seconds: float, request: Event) -> Ending | None:
        for sample in range(round(seconds / SAMPLE_S)):
            if ending := self._advance(request if sample == 0 else NO_EVENTS):
                return ending
        return None

    def _advance(
        self, events: Event, velocity: Velocity = STILL, commands: Commands = NO_COMMANDS
    ) -> Ending | None:
        """Run one sample's ticks. The sample follows the first, in which the policy acts."""
        first = TickInput(events, velocity, commands)
        later = TickInput(NO_EVENTS, velocity, commands)
        for tick in range(self._ticks):
            for notice in self._lockstep.tick(first if tick == 0 else later):
                self._notices[notice.kind] = notice
            self._simulator.advance()
            if tick == 0:
                self._update_phase()
                self.tracer.sample(self._phase, velocity)
        self._samples += 1
        if fault := self._controller.fault:
            reason = "fell" if fault.cause is Cause.TILT else "fault"
            return self._end(reason, fault.text, fault.cause)
        if self._samples % _FALL_CHECK_EVERY == 0 and (fall := self._lockstep.fall()):
            return self._end("fell", fall)
        return None

    def _update_phase(self) -> None:
        skill = self._controller.machine.skill
        phase = self._phase
        if skill is self._skill:
            phase = Phase.ACTIVE
        elif skill:
            phase = Phase.BEFORE if phase <= Phase.BEFORE else Phase.AFTER
        if phase != self._phase:
            self._phase = phase
            self._samples = 0

    def _push(self, forward: float, left: float) -> None:
        facing = rotations.about(rotations.Z, rotations.heading(self._simulator.root_quat))
        self._simulator.push(*rotations.rotate(facing, np.array([forward, left, 0]))[:2])

    def _end(self, reason: str, text: str = "", cause: Cause | None = None) -> Ending:
        command = self._controller.input.velocity
        told = command if any(command) else None
        return Ending(reason, text, self._phase, self._samples * SAMPLE_S, cause, told, self._told)


@no_mujoco_warnings()
def quick_rollout(policy: PolicyUnderTest, trial: Trial, pose: Array | None = None) -> Trace:
    """Play the policy alone on ground truth, from standing in `pose` (rad) or its default.

    It is for ranking repairs, and gives no verdict.
    """
    run = _Rollout(policy, replace(trial, true_state=policy.needs_estimate))
    return run.tracer.trace(run.play_alone(pose))


def waiting_pose(policy: PolicyUnderTest) -> Array | None:
    """The walker's default pose in rad, which is about where a skill starts from."""
    return Policy(policy.walker, policy.robot).hold_command.q if policy.walker else None


def _commands(policy: PolicyUnderTest, trial: Trial) -> Iterator[tuple[Velocity, Commands, str]]:
    """For each sample: the velocity, the named commands, and those in words."""
    stages = [(s, v if any(v) else STILL, NO_COMMANDS, "") for s, v in policy.commands(trial)]
    if trial.sweep and policy.walks:
        velocity = trial.sweep if policy.spec.takes_velocity else STILL
        stages += [(s.seconds, velocity, s.commands, s.text) for s in sweep(policy.spec)]
    samples = (
        (velocity, commands, text)
        for seconds, velocity, commands, text in stages
        for _ in range(samples_in(seconds))
    )
    return islice(samples, round(trial.until / SAMPLE_S) if trial.until < math.inf else None)
