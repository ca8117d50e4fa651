"""Taking control. Every refusal is an InputError, and comes before any command is sent."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from rlrun.errors import InputError, bad_input
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import Skills
from rlrun.robots.unitree import dds
from rlrun.robots.unitree.probe import LinkProbe, LinkStats
from rlrun.robots.unitree.remote import LOST_AFTER
from rlrun.robots.unitree.switcher import MotionSwitcher
from rlrun.robots.unitree.variants import SIMULATOR, VARIANTS, describe, locked_joints
from rlrun.robots.unitree.wire import REMOTE_BYTES
from rlrun.runtime.hardware.remote import RemoteInput
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.operator_io import OperatorIO

# Start also means something to the built-in controller, so a forgotten prompt must not linger.
CONFIRM_TIMEOUT_S = 300.0
_LISTEN_S = 0.5
_SWITCHER_S = 4.0  # for a motion switcher that should be there to answer
_QUIETEN_S = 3.0  # for the built-in controller's commands to end


class Takeover:
    """Call `inspect`, then perhaps `confirm`, then `release`."""

    def __init__(self, bus: dds.Bus, skills: Skills, io: OperatorIO) -> None:
        self._network, self._skills, self._io = bus.network, skills, io
        self._listener, self._switcher = LinkProbe(bus), MotionSwitcher(bus)
        self._expect_switcher = not bus.network.loopback
        self.remote_heard = False

    def inspect(self) -> int:
        """Returns the robot's `mode_machine`."""
        self._io.say(f"listening on {self._network}")
        heard = self._listener.survey(2 * _LISTEN_S)
        self._mode_machine = heard.mode_machine
        self._check_variant(heard.mode_machine)
        self._check(heard)
        robot, say = self._skills.robot, self._io.say
        say(f"heard {describe(heard.mode_machine)} at {heard.rate:.0f} Hz")
        if heard.mode_machine in VARIANTS and VARIANTS[heard.mode_machine].differs:
            say("warning: its motors differ from rev 1.0, which rlrun's model describes")
        errors = heard.motors["motorstate"][robot.sdk_slots]
        for joint in np.flatnonzero(errors):
            say(f"warning: {robot.joint_names[joint]} already reports error {errors[joint]:#x}")
        for skill in self._skills.all:
            say(f"{skill.name}: {skill.spec.draft.file}")
        return heard.mode_machine

    def confirm(self) -> None:
        remote = RemoteInput()
        self._heed(self._read(remote))  # an answer counts only after the question
        self._io.say(
            "THE ROBOT WILL GO LIMP when rlrun takes control. Is it hanging in its gantry?\n"
            "Press Y, or Start on the remote, to go on with these policies; N or Ctrl-C to cancel."
        )
        end = time.monotonic() + CONFIRM_TIMEOUT_S
        while time.monotonic() < end:
            if Event.CONFIRM in self._heed(self._read(remote)):
                return
            time.sleep(0.01)
        raise InputError(f"no confirmation in {CONFIRM_TIMEOUT_S:.0f} s; nothing was sent")

    def release(self) -> None:
        """Look again, since time has passed; then stop the built-in controller, if it runs."""
        built_in = self._check(self._listener.survey(_LISTEN_S / 2))
        if built_in is None and not self._network.loopback:
            self._io.say("warning: no motion switcher answers, but nothing else sends commands")
        if not built_in:
            return
        self._io.say(f"releasing the built-in controller ({built_in})")
        if not self._switcher.release():
            self._io.say("warning: the robot still names it, as it may in debug mode")
        end = time.monotonic() + _QUIETEN_S
        while self._listener.survey(_LISTEN_S).controllers:
            if time.monotonic() > end:
                raise self._rival("commands still, with the built-in controller now released")
        self._heed()  # a key pressed meanwhile must not move the robot later

    def _check(self, heard: LinkStats) -> str | None:
        """Returns the name of the built-in controller, if it is running."""
        if heard.mode_machine != self._mode_machine:
            raise InputError(f"the robot now reports {describe(heard.mode_machine)}; start again")
        self._check_inputs(heard)
        if not heard.local_controllers:
            # Taking a slow switcher for none would leave the built-in controller running.
            expected = self._expect_switcher or heard.controllers > 0
            built_in = self._switcher.active(_SWITCHER_S * expected)
            self._expect_switcher = built_in is not None
            # One sender may be the built-in controller; only releasing it will tell.
            if heard.controllers <= bool(built_in):
                return built_in
        raise self._rival(", ".join(["commands from another controller", *heard.local_controllers]))

    def _check_inputs(self, heard: LinkStats) -> None:
        end = time.monotonic() + LOST_AFTER
        self._heed()  # inputs notice a plug or a hang-up only when polled
        while not (heard.remote or self._io.can_stop):
            if time.monotonic() > end:
                raise bad_input(
                    "rlrun",
                    "inputs",
                    found="no terminal, no gamepad, and no signal from the remote",
                    expected="a live input that can stop the robot",
                    fix="switch the remote on, plug in a gamepad, or start rlrun from a terminal",
                )
            heard = self._listener.survey(_LISTEN_S)
            self._heed()
        self.remote_heard = heard.remote

    def _read(self, remote: RemoteInput) -> list[OperatorInput]:
        states = self._listener.states
        data = bytes(states.message.raw[REMOTE_BYTES]) if states.receive(0.1) else None
        return remote.read(time.monotonic(), data)

    def _heed(self, readings: Sequence[OperatorInput] = ()) -> Event:
        """The operator's events since the last call. A stop cancels, and so does N, for no."""
        events = NO_EVENTS
        for reading in (*readings, *self._io.poll(time.monotonic())):
            events |= reading.events
        if events & (Event.STOP | Event.QUIT | Event.NAVIGATION):
            raise InputError("cancelled; no command was sent")
        return events

    def _check_variant(self, mode_machine: int) -> None:
        robot, where = self._skills.robot.name, str(self._network)
        variant, found = VARIANTS.get(mode_machine), describe(mode_machine)
        if mode_machine == SIMULATOR and self._network.loopback:
            return
        if not variant or variant.robot != robot:
            fix = "check --interface and --domain: rlrun knows no such robot here"
            if variant and variant.robot.startswith("g1"):
                fix = f"pass --robot {variant.robot}"
            raise bad_input(where, "variant", found=found, expected=robot, fix=fix)
        for skill in self._skills.all:
            driven = {skill.spec.joints[joint] for joint in skill.spec.driven}
            if needed := [name for name in locked_joints(mode_machine) if name in driven]:
                expected = f"a robot that can move {' and '.join(needed)}, for {skill.name}"
                fix = "use policies that leave those joints alone, such as ones made for g1_23"
                raise bad_input(where, "variant", found=found, expected=expected, fix=fix)

    def _rival(self, found: str) -> InputError:
        fix = "stop that program; if there is none, press L2+R2 on the remote for debug mode"
        return bad_input(str(self._network), dds.COMMAND, found=found, expected="silence", fix=fix)
