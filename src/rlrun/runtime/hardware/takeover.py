"""Taking control of the robot, and taking it again after a restart or a rival."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection

from rlrun.errors import InputError, bad_input
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import GET_UP
from rlrun.robots import g1
from rlrun.robots.robot import load_robot
from rlrun.robots.unitree import dds
from rlrun.robots.unitree.probe import LinkProbe, LinkStats
from rlrun.robots.unitree.remote import LOST_AFTER
from rlrun.robots.unitree.states import StateStream
from rlrun.robots.unitree.switcher import PATIENCE, MotionSwitcher, Release
from rlrun.robots.unitree.variants import SIMULATOR, VARIANTS, describe, locked_joints
from rlrun.robots.unitree.wire import REMOTE_BYTES
from rlrun.runtime.guards import REMEDIES, Guards
from rlrun.runtime.hardware.config import LoopConfig
from rlrun.runtime.hardware.memory import Flags
from rlrun.runtime.hardware.remote import RemoteInput
from rlrun.runtime.operator_io import OperatorIO

# Start also means something to the built-in controller, so a forgotten prompt must not linger.
CONFIRM_TIMEOUT_S = 300.0
DEBUG_MODE = "hang the robot, press L2+B for damping, and then L2+R2 for debug mode"
_LISTEN_S = 0.5
_SWITCHER_S = 4.0  # for a motion switcher that should be there to answer
_QUIETEN_S = 10.0  # for the built-in controller's commands to end


class Cancelled(InputError):
    """A person has declined the takeover, or nobody has confirmed it."""


class Takeover:
    """Call `inspect`, then perhaps `confirm`, then `release`. Every refusal is an InputError."""

    def __init__(
        self,
        bus: dds.Bus,
        config: LoopConfig,
        flags: Flags,
        io: OperatorIO,
        poll: Callable[[Event], Event],
        own: Collection[str] = (),
    ) -> None:
        """`poll` is called every few milliseconds with the remote's events.

        It returns those and every other input's, or raises to cancel. `own` is as for LinkProbe.
        """
        self._config = config
        self._network = config.network
        self._flags = flags
        self._io = io
        self._poll = poll
        self._probe = LinkProbe(bus, self.poll, own)
        self._switcher = MotionSwitcher(bus, self.poll)
        self._remote_states = StateStream(bus)
        self._remote = RemoteInput()
        self._expect_switcher = not bus.network.loopback
        self.mode_machine: int | None = flags.mode_machine if own else None
        self.built_in: str | None = None  # the name of the robot's own controller, if it runs

    def poll(self) -> Event:
        """The operator's events since the last call."""
        states = self._remote_states
        events = NO_EVENTS
        if states.receive():
            for each in self._remote.read(
                time.monotonic(), bytes(states.message.raw[REMOTE_BYTES])
            ):
                events |= each.events
        elif states.strangers:  # the robot has restarted, or listening will refuse there being two
            states.forget()
        return self._poll(events)

    def inspect(self) -> LinkStats:
        """Listen, and refuse a robot that is another, unfit, unstoppable or driven already."""
        heard = self._probe.listen(2 * _LISTEN_S)
        if self.mode_machine is None:
            check_variant(self._config, heard.mode_machine)
            self.mode_machine = heard.mode_machine
        self._check(heard)
        return heard

    def confirm(self) -> None:
        """Wait for a person to say that the robot may go limp."""
        self.poll()  # an answer counts only after the question
        where = "hanging in its gantry"
        if GET_UP in self._config.skills.by_name:
            where = f"lying on the floor, or {where}"
        self._io.ask(
            f"THE ROBOT WILL GO LIMP when rlrun takes control. Is it {where}?\n"
            "Press Y, or Start on the remote, to go on with these policies; N or Ctrl-C to cancel."
        )
        try:
            end = time.monotonic() + CONFIRM_TIMEOUT_S
            while Event.CONFIRM not in self.poll():
                if time.monotonic() > end:
                    raise Cancelled(f"no confirmation in {CONFIRM_TIMEOUT_S:.0f} s")
                time.sleep(0.01)
        finally:
            self._io.question = None

    def release(self, may_release: bool = True) -> None:
        """Look again, since time has passed; then stop the built-in controller, if it runs."""
        self._check(self._probe.listen(_LISTEN_S / 2))
        if self.built_in is None and not self._network.loopback:
            self._warn("no motion switcher answers, but nothing else sends commands")
        if not self.built_in:
            return
        if not may_release:
            raise InputError("the built-in controller has started meanwhile")
        self._io.say(f"releasing the built-in controller ({self.built_in}); that can take a while")
        self.poll()
        was_engaged = self._flags.engaged
        self._flags.engaged = True
        self._flags.release_until = time.monotonic() + PATIENCE
        outcome = self._switcher.release()
        self._flags.release_until = 0.0
        if outcome is Release.REFUSED:
            self._flags.engaged = was_engaged
            problem = f"refuses to release its built-in controller (error {self._switcher.code})"
            raise InputError(f"the robot {problem}: {DEBUG_MODE}, and try again")
        if outcome is Release.UNKNOWN:
            problem = "has not said whether it released its built-in controller, so it may be limp"
            raise InputError(f"the robot {problem}: {DEBUG_MODE}, and try again")
        if outcome is Release.STILL_NAMED:
            self._warn("the robot still names its built-in controller, as it may in debug mode")
        end = time.monotonic() + _QUIETEN_S
        while (heard := self._probe.listen(_LISTEN_S)).controllers:
            if time.monotonic() > end:
                raise self._rival("commands still, with the built-in controller now released")
        self._check_robot(heard)
        self.poll()  # a key pressed meanwhile must not move the robot later

    def close(self) -> None:
        """Drop the readers, which would go on being sent every state.

        cyclonedds does not delete a reader that is left to the garbage collector.
        """
        del self._probe, self._switcher, self._remote_states

    def _check(self, heard: LinkStats) -> None:
        self._check_robot(heard)
        self._check_inputs(heard)
        if not heard.local_controllers:
            # Taking a slow switcher for none would leave the built-in controller running.
            expected = self._expect_switcher or heard.controllers > 0
            self.built_in = self._switcher.active(_SWITCHER_S if expected else 0.0)
            self._expect_switcher = self.built_in is not None
            # One sender may be the built-in controller; only releasing it will tell.
            if heard.controllers <= bool(self.built_in):
                return
        raise self._rival(", ".join(["commands from another controller", *heard.local_controllers]))

    def _check_robot(self, heard: LinkStats) -> None:
        robot = self._config.skills.robot
        if heard.mode_machine != self.mode_machine:
            raise InputError(f"the robot now reports {describe(heard.mode_machine)}; start again")
        if errors := heard.motor_errors(robot):
            raise bad_input(
                str(self._network),
                "motors",
                found=f"\n{'':12}".join(errors),
                expected="no error on any fitted motor",
                fix="restart the robot; if the error stays, have that motor checked",
            )
        if fault := Guards(robot).check(heard.state(robot)):
            raise InputError(f"the robot is not fit to run: {fault.text}; {REMEDIES[fault.cause]}")

    def _check_inputs(self, heard: LinkStats) -> None:
        end = time.monotonic() + LOST_AFTER
        while not (heard.remote or self._io.can_stop):
            if time.monotonic() > end:
                raise bad_input(
                    "rlrun",
                    "inputs",
                    found="no terminal, no gamepad, and no signal from the remote",
                    expected="a live input that can stop the robot",
                    fix="switch the remote on, plug in a gamepad, or start rlrun from a terminal",
                )
            heard = self._probe.listen(_LISTEN_S)

    def _warn(self, text: str) -> None:
        self._io.say(f"warning: {text}", urgent=True)

    def _rival(self, found: str) -> InputError:
        fix = f"stop that program; if there is none, {DEBUG_MODE}"
        return bad_input(str(self._network), dds.COMMAND, found=found, expected="silence", fix=fix)


def check_variant(config: LoopConfig, mode_machine: int) -> None:
    """Refuse a robot that is not the one named, or that cannot move what a policy drives."""
    robot = config.skills.robot.name
    where = str(config.network)
    variant = VARIANTS.get(mode_machine)
    found = describe(mode_machine)
    if config.mode_machine not in (None, mode_machine):
        expected, fix = f"mode_machine {config.mode_machine}", "correct --mode-machine, or drop it"
        raise bad_input(where, "variant", found=found, expected=expected, fix=fix)
    if not variant:
        if config.mode_machine is None and not (
            mode_machine == SIMULATOR and config.network.loopback
        ):
            fix = (
                f"if its motors are those of a {robot}, in the same slots and with no joint "
                f"locked, vouch for it with --mode-machine {mode_machine}"
            )
            raise bad_input(where, "variant", found=found, expected="one that rlrun knows", fix=fix)
    elif variant.robot != robot:
        fix = "check --interface and --domain: rlrun cannot drive this one"
        if variant.robot in g1.BY_JOINT_COUNT.values():
            fix = f"pass --robot {variant.robot}"
        raise bad_input(where, "variant", found=found, expected=robot, fix=fix)
    check_locked(config, mode_machine)
    if locked_joints(mode_machine) != config.locked:
        raise InputError(f"the robot now reports {found}; start again")


def check_locked(config: LoopConfig, mode_machine: int) -> None:
    """Refuse a policy that drives a joint which this variant has locked."""
    for skill in config.skills.all:
        if needed := [n for n in locked_joints(mode_machine) if n in skill.spec.actions.joints]:
            reduced = load_robot(g1.REDUCED)
            raise bad_input(
                str(config.network),
                "variant",
                found=describe(mode_machine),
                expected=f"a robot that can move {' and '.join(needed)}, for {skill.name}",
                fix=f"use policies that leave those joints alone, such as ones made for "
                f"{reduced.name}: --locomotion {reduced.starter('walk')} "
                f"--skill {reduced.starter('dance')}",
            )
