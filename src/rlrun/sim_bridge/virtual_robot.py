"""The simulated G1 as a DDS robot, with a remote, a motion switcher and a gantry."""

from __future__ import annotations

import json
import math
from collections.abc import Callable

import numpy as np

from rlrun.robots.state import JointCommand
from rlrun.robots.unitree import dds, wire
from rlrun.robots.unitree.link import CommandWriter
from rlrun.robots.unitree.remote import SILENT, encode_remote
from rlrun.robots.unitree.switcher import CHECK_MODE, RELEASE_MODE
from rlrun.sim_bridge.faults import corrupt
from rlrun.sim_bridge.simulator import Simulator

SILENCE_S = 0.25  # after which commands count as having stopped; the last one stays in force
_SERVE_EVERY_S = 0.02
_UNKNOWN_CALL, _RELEASE_FAILED = 3203, 7008
_GANTRY = {"damping": "passive", "posture": "get_up", "policy": "locomotion"}


class VirtualRobot:
    def __init__(
        self,
        simulator: Simulator,
        bus: dds.Bus,
        mode_machine: int,
        rate: int,
        say: Callable[[str], None],
    ) -> None:
        self.simulator, self._say, self.dt = simulator, say, 1 / rate
        simulator.model.opt.timestep = self.dt
        robot = simulator.scene.robot
        self.time = 0.0
        self.faults: set[str] = set()
        self.pressed: dict[str, float] = {}  # each button, and until when
        self.sticks = (0.0, 0.0, 0.0, 0.0)  # lx, rx, ry, ly
        self.gantry_mode = "auto"  # or hold, or off
        self.commands = "none"  # what is arriving
        self._built_in = "ai"
        self._mode_machine, self._slots = mode_machine, robot.sdk_slots
        self._states, self._inbox = bus.writer(dds.STATE), bus.inbox(dds.COMMAND, depth=8)
        self._requests, self._replies = bus.inbox(dds.REQUEST, depth=8), bus.writer(dds.RESPONSE)
        self._own_commands = CommandWriter(bus, robot, mode_machine)
        self._state, self._received = wire.Message(wire.LOW_STATE), wire.Message(wire.LOW_CMD)
        self._command, self._damping = JointCommand(robot.joints), JointCommand(robot.joints)
        self._in_force = "damping"
        self._posture_gains = b""
        self._commanded_at, self._serve_at = -math.inf, 0.0

    def step(self) -> None:
        """One period: publish the state, and advance under the newest command."""
        for sample in self._inbox.take():
            self._commanded_at = self.time
            self._report(self._obey(sample.data))
        if self.time - self._commanded_at > SILENCE_S:
            self._report("none")
        kind = {"auto": self._in_force, "hold": "posture", "off": "policy"}[self.gantry_mode]
        self.simulator.gantry.follow(_GANTRY[kind])
        self.simulator.advance(1)
        self.time += self.dt
        self._publish()
        if self.time >= self._serve_at:
            self._serve_at = self.time + _SERVE_EVERY_S
            self._serve()

    def _report(self, commands: str) -> None:
        if commands != self.commands:
            self.commands = commands
            self._say(f"commands: {commands}")

    def _obey(self, data: bytes) -> str:
        message, command = self._received, self._command
        if not message.decode(data) or message.words[-1] != message.crc():
            return "ignored (bad CRC)"
        if message.mode_machine != self._mode_machine:
            return "ignored (wrong mode_machine)"
        if self._built_in:
            return "ignored (the built-in controller is running)"
        enabled = message.fields["motor_cmd"]["mode"][self._slots] == 1
        command.values[:] = message.words.view("<f4")[wire.COMMAND_WORDS[:, self._slots]] * enabled
        if not np.isfinite(command.values).all():
            return "ignored (NaN or infinity)"
        self.simulator.write(command)
        # The gantry cannot see the controller's state. But the gains that first stiffen a limp
        # robot are for getting up and down, and any others belong to a policy that balances.
        gains = command.values[3:].tobytes()
        if not (command.kp.any() or command.tau.any()):
            self._in_force = "damping"
            return "damping" if command.kd.any() else "no torque"
        if self._in_force == "damping":
            self._posture_gains = gains
        self._in_force = "posture" if gains == self._posture_gains else "policy"
        return self._in_force

    def _publish(self) -> None:
        state, message = self.simulator.read(), self._state
        fields, floats = message.fields, message.words.view("<f4")
        message.mode_machine = self._mode_machine
        if "frozen" not in self.faults:
            fields["tick"] = round(self.time * 1000) % 2**32
        floats[wire.STATE_WORDS[:, self._slots]] = state.q, state.dq, state.tau
        floats[wire.IMU_WORDS] = np.concatenate([state.quat, state.gyro, np.asarray(state.accel)])
        motors = fields["motor_state"]
        motors["temperature"][self._slots], motors["motorstate"] = (35, 40), 0
        held = [button for button, until in self.pressed.items() if until > self.time]
        lost = "no-remote" in self.faults
        message.raw[wire.REMOTE_BYTES] = SILENT if lost else encode_remote(held, self.sticks)
        if data := corrupt(message, self.faults):
            self._states.write(dds.LowState(data))

    def _serve(self) -> None:
        """The robot's other programs."""
        if self._built_in or "rival" in self.faults:
            self._own_commands.write(self._damping)
        for request in self._requests.take():
            identity, code, data = request.header.identity, 0, ""
            if identity.api_id == CHECK_MODE:
                data = json.dumps({"form": "0", "name": self._built_in})
            elif identity.api_id != RELEASE_MODE:
                code = _UNKNOWN_CALL
            elif "stubborn" in self.faults:
                code = _RELEASE_FAILED
            elif self._built_in:
                self._built_in = ""
                self._say("built-in controller released")
            header = dds.ResponseHeader(identity, dds.Status(code))
            self._replies.write(dds.Response(header, data, []))
