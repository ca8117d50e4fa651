"""The simulated G1 as a DDS robot, with a remote, a battery, a motion switcher and a gantry."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.robots.state import JointCommand
from rlrun.robots.unitree import dds, wire
from rlrun.robots.unitree.link import CommandWriter
from rlrun.robots.unitree.motor_errors import HOST_TIMEOUT, MILD
from rlrun.robots.unitree.remote import SILENT, encode_remote
from rlrun.robots.unitree.switcher import BUSY, CHECK_MODE, RELEASE_MODE, SELECT_MODE
from rlrun.sim_bridge.simulator import Simulator
from rlrun.sim_bridge.virtual_faults import KNEE, OTHER_VARIANT, SLOW_RELEASE_S, corrupt, stranger
from rlrun.sim_bridge.virtual_gantry import DAMPING, POLICY, POSTURE, VirtualGantry

BUILT_IN = "ai"  # the name of the robot's own controller
NO_COMMANDS_S = 0.25  # after which commands count as having stopped; the last one stays in force
HOST_TIMEOUT_S = 1.0  # after which the motors flag that; assumed, not measured
_LISTEN_S = 0.3  # for another robot, to which the built-in controller would be a rival
_SERVE_EVERY_S = 0.02
_BATTERY_EVERY_S = 0.05
_UNKNOWN_CALL, _UNKNOWN_NAME, _RELEASE_FAILED = 3203, 7004, 7008


class VirtualRobot:
    """Call `step` every `dt` seconds. The public attributes are how it is operated and broken."""

    def __init__(
        self,
        simulator: Simulator,
        bus: dds.Bus,
        mode_machine: int,
        rate: int,
        say: Callable[[str], None],
    ) -> None:
        robot = simulator.scene.robot
        self.simulator = simulator
        self.gantry = VirtualGantry(simulator, say)
        self.dt = simulator.model.opt.timestep = 1 / rate
        self.time = 0.0  # s; every time here is on this clock
        self.faults: set[str] = set()  # of FAULTS
        self.flags: dict[int, tuple[int, float]] = {}  # by joint: error flags, and until when
        self.silent_until = 0.0
        self.battery: float | None = 90.0  # %; None publishes nothing
        self.pressed: dict[str, float] = {}  # each button, and until when
        self.sticks = (0.0, 0.0, 0.0, 0.0)  # lx, rx, ry, ly
        self.commands = "none"  # what is arriving

        self._say = say
        self._bus = bus
        self._variant = mode_machine
        self._slots = robot.sdk_slots
        self._states = bus.writer(dds.STATE)
        self._strangers_states = bus.writer(dds.STATE)
        self._battery_states = bus.writer(dds.BATTERY)
        self._inbox = bus.inbox(dds.COMMAND, depth=8)
        self._other_robots: dds.Inbox | None = bus.inbox(dds.STATE)  # heard only at the start
        self._alone = False
        self._requests = bus.inbox(dds.REQUEST, depth=8)
        self._replies = bus.writer(dds.RESPONSE)
        self._own_commands = CommandWriter(bus, robot, mode_machine)
        self._state = wire.Message(wire.LOW_STATE)
        self._received = wire.Message(wire.LOW_CMD)
        self._asked = JointCommand(robot.joints)  # by the command in force
        self._applied = JointCommand(robot.joints)  # that, without the motors that are dead
        self._damping = JointCommand(robot.joints)
        self._enabled = np.zeros(robot.joints, bool)
        self._errors = np.zeros(robot.joints, np.uint32)
        self._serve_at = self._battery_at = 0.0
        self._earlier_writers: list[Any] = []
        self._boot()

    @property
    def _mode_machine(self) -> int:
        return OTHER_VARIANT if "variant" in self.faults else self._variant

    def _boot(self) -> None:
        self._booted_at = max(self.time, self.silent_until)
        self._built_in = BUILT_IN
        self._released_at = math.inf  # while a slow release is under way
        self._in_force = DAMPING
        self._posture_gains = b""
        self._commanded_at = -math.inf
        self._asked.values[:] = self._damping.values
        self._enabled[:] = False

    def restart(self, seconds: float) -> None:
        """Go limp and silent for this long, and come back as a new publisher, as after power-on."""
        self.silent_until = self.time + seconds
        self._earlier_writers.append(self._states)  # a robot that loses power says no goodbye
        self._states = self._bus.writer(dds.STATE)
        self._boot()

    def step(self) -> None:
        """One period: take the newest command, advance under it, and publish the state."""
        for sample in self._inbox.take():
            self._commanded_at = self.time
            self._report(self._obey(sample.data))
        if self.time - self._commanded_at > NO_COMMANDS_S:
            self._report("none")
        self.coast()
        if self.time < self._booted_at:
            return
        self._publish()
        if self.time >= self._serve_at:
            self._serve_at = self.time + _SERVE_EVERY_S
            self._serve()

    def coast(self) -> None:
        """One period in which nothing is heard or said, as when this process was held up."""
        self._errors[:] = 0
        for joint, (flags, until) in self.flags.items():
            self._errors[joint] = flags if until > self.time else 0
        if "error" in self.faults:
            self._errors[KNEE] |= 0x1
        dead = self._errors & ~np.uint32(MILD) != 0
        dead[KNEE] |= "disabled" in self.faults
        np.multiply(self._asked.values, ~dead, out=self._applied.values)
        self.simulator.write(self._applied)
        self.gantry.update(self._in_force, self.time)
        self.simulator.advance(1)
        self.time += self.dt

    def _report(self, commands: str) -> None:
        if commands != self.commands:
            self.commands = commands
            self._say(f"commands: {commands}")

    def _obey(self, data: bytes) -> str:
        message = self._received
        command = self._asked
        if not message.decode(data) or message.words[-1] != message.crc():
            return "ignored (bad CRC)"
        if message.mode_machine != self._mode_machine:
            return "ignored (wrong mode_machine)"
        values = message.words.view("<f4")[wire.COMMAND_WORDS[:, self._slots]]
        if self._built_in:
            kind = "stiff" if values[3].any() else "limp"
            return f"ignored (the built-in controller is running; they are {kind})"
        if not np.isfinite(values).all():
            return "ignored (NaN or infinity)"
        self._enabled[:] = message.fields["motor_cmd"]["mode"][self._slots] == 1
        command.values[:] = values * self._enabled
        # The gantry cannot see the controller's state. But the gains that first stiffen a limp
        # robot are for getting up and down, and any others belong to a policy that balances.
        gains = command.values[3:].tobytes()
        if not (command.kp.any() or command.tau.any()):
            self._in_force = DAMPING
            return DAMPING if command.kd.any() else "no torque"
        if self._in_force == DAMPING:
            self._posture_gains = gains
        self._in_force = POSTURE if gains == self._posture_gains else POLICY
        return self._in_force

    def _publish(self) -> None:
        state = self.simulator.read()
        message = self._state
        fields = message.fields
        floats = message.words.view("<f4")
        message.mode_machine = self._mode_machine
        if "frozen" not in self.faults:
            fields["tick"] = round((self.time - self._booted_at) * 1000) % 2**32
        floats[wire.STATE_WORDS[:, self._slots]] = state.q, state.dq, state.tau
        floats[wire.IMU_WORDS] = np.concatenate([state.quat, state.gyro, np.asarray(state.accel)])
        motors = fields["motor_state"]
        uncommanded = not self._built_in and self.time - self._commanded_at > HOST_TIMEOUT_S
        motors["motorstate"][self._slots] = self._errors | np.uint32(
            HOST_TIMEOUT if uncommanded else 0
        )
        motors["mode"][self._slots] = self._enabled | bool(self._built_in)
        motors["temperature"][self._slots] = 35, 40
        held = [button for button, until in self.pressed.items() if until > self.time]
        lost = "no-remote" in self.faults
        message.raw[wire.REMOTE_BYTES] = SILENT if lost else encode_remote(held, self.sticks)
        if self.time >= self.silent_until and (data := corrupt(message, self.faults)):
            self._states.write(dds.LowState(data))
        if "stranger" in self.faults:
            self._strangers_states.write(dds.LowState(stranger(message, self.time)))

    def _serve(self) -> None:
        """The robot's other programs."""
        if self.time >= self._released_at:
            self._built_in = ""
            self._released_at = math.inf
            self._say("built-in controller released")
        if self._other_robots and self.time > _LISTEN_S:
            self._alone = not self._other_robots.take()
            self._other_robots = None
            if not self._alone:
                self._say("another robot is heard, so the built-in controller stays silent")
        if (self._built_in and self._alone) or "rival" in self.faults:
            self._own_commands.write(self._damping)
        if self.battery is not None and self.time >= self._battery_at:
            self._battery_at = self.time + _BATTERY_EVERY_S
            self._battery_states.write(dds.BmsState(wire.encode_battery(self.battery)))
        for request in self._requests.take():
            identity = request.header.identity
            code = self._answer(identity.api_id, request.parameter)
            named = identity.api_id == CHECK_MODE and not code
            data = json.dumps({"form": "0", "name": self._built_in}) if named else ""
            self._replies.write(
                dds.Response(dds.ResponseHeader(identity, dds.Status(code)), data, [])
            )

    def _answer(self, api: int, parameter: str) -> int:
        """The motion switcher's status code."""
        if self._released_at < math.inf:
            return BUSY
        if api == SELECT_MODE:
            if f'"{BUILT_IN}"' not in parameter:
                return _UNKNOWN_NAME
            self._built_in = BUILT_IN
            self._say("built-in controller selected")
        elif api == RELEASE_MODE:
            if "stubborn" in self.faults:
                return _RELEASE_FAILED
            if self._built_in and "slow" in self.faults:
                self._released_at = self.time + SLOW_RELEASE_S
                self._say("built-in controller is stopping")
            elif self._built_in:
                self._built_in = ""
                self._say("built-in controller released")
        elif api != CHECK_MODE:
            return _UNKNOWN_CALL
        return 0
