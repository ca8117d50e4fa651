"""The link and the motion switcher on a bus that is only a list. Nothing here opens a socket."""

import json
import time
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

from rlrun.errors import InputError
from rlrun.robots.robot import load_robot
from rlrun.robots.state import JointCommand
from rlrun.robots.unitree import dds, switcher, wire
from rlrun.robots.unitree.link import Link, StateStream


class ListBus:
    def __init__(self, loopback=False, on_write=None):
        self.network = SimpleNamespace(loopback=loopback)
        self.arriving, self.sent = [], []
        self.write = on_write or self.sent.append

    def inbox(self, *_, **__):
        return self

    writer = inbox

    def read_status(self, _):
        return True

    def take(self, _timeout):
        taken, self.arriving = self.arriving, []
        return taken

    def deliver(self, data):
        info = SimpleNamespace(publication_handle=1)
        self.arriving.append(SimpleNamespace(data=data, sample_info=info))


def state_bytes(mode_machine, tick, crc=None):
    message = wire.Message(wire.LOW_STATE)
    message.mode_machine, message.fields["tick"] = mode_machine, tick
    data = message.encode()
    return data if crc is None else data[:-4] + crc.to_bytes(4, "little")


@pytest.mark.parametrize(
    "name, state_name, command_name",
    [
        ("g1_29", "g1_29", "position_29"),
        ("g1_29", "hot_and_faulted", None),
        ("g1_23", "g1_23", "position_23"),
        ("g1_29", "locked_waist", "position_locked_waist"),
    ],
)
def test_joints_land_in_the_sdks_slots(shared, name, state_name, command_name):
    vectors = json.loads((shared / "unitree/vectors.json").read_text())
    heard = next(each for each in vectors["lowstate"] if each["name"] == state_name)
    robot, bus = load_robot(name), ListBus()
    link = Link(bus, robot, heard["fields"]["mode_machine"], 0.05)
    bus.deliver(bytes.fromhex(heard["cdr_hex"]))
    assert link.receive(0)
    state, imu = link.read(), heard["fields"]["imu_state"]
    motors = [heard["fields"]["motor_state"][slot] for slot in robot.sdk_slots]
    names = {"q": "q", "dq": "dq", "tau": "tau_est", "temperature": "temperature"}
    for ours, theirs in {**names, "motor_error": "motorstate"}.items():
        assert getattr(state, ours).tolist() == [motor[theirs] for motor in motors]
    expected = imu["quaternion"] + imu["gyroscope"] + imu["accelerometer"]
    assert np.r_[state.quat, state.gyro, state.accel].tolist() == expected

    if not command_name:
        return
    said = next(each for each in vectors["lowcmd"] if each["name"] == command_name)
    command = JointCommand(robot.joints)
    for joint, slot in enumerate(robot.sdk_slots):
        motor = said["fields"]["motor_cmd"][slot]
        wanted = [motor[field] for field in ("q", "dq", "tau", "kp", "kd")]
        command.values[:, joint] = wanted if motor["mode"] else 99  # must not reach a locked joint
    link.write(command)
    assert bus.sent[0].data.hex() == said["cdr_hex"]


@pytest.mark.parametrize(
    "loopback, mode_machine, tick, crc, accepted",
    [
        (True, 0, 0, 0, True),
        (False, 0, 0, 0, False),
        (True, 5, 0, 0, False),
        (True, 5, 0, None, False),
        (True, 0, 0, 123, False),
        (True, 0, 7, 0, False),
    ],
)
def test_zero_tick_and_crc_pass_only_from_a_simulator(loopback, mode_machine, tick, crc, accepted):
    bus = ListBus(loopback)
    stream = StateStream(bus)
    for _ in range(2):
        bus.deliver(state_bytes(mode_machine, tick, crc))
        received = stream.receive(0)
    assert received == accepted


def test_a_changed_variant_is_a_problem_and_is_echoed_so_that_damping_counts():
    bus = ListBus()
    link = Link(bus, load_robot("g1_29"), 5, 10.0)
    for tick, mode_machine in ((2**32 - 1, 5), (0, 6)):
        bus.deliver(state_bytes(mode_machine, tick))
        assert link.receive(0)
    assert "mode_machine 6" in link.read().problem
    link.write(JointCommand(29))
    assert bus.sent[0].data[5] == 6


@pytest.mark.parametrize(
    "code, name, released", [(0, "", True), (0, "ai", False), (7008, "ai", None)]
)
def test_releasing_is_bounded_and_heeds_only_its_own_replies(monkeypatch, code, name, released):
    def answer(request):
        own = request.header.identity
        status = code if own.api_id == switcher.RELEASE_MODE else 0
        for identity, reply in ((dds.Identity(1, own.api_id), ""), (own, name)):
            header = dds.ResponseHeader(identity, dds.Status(status))
            bus.arriving.append(dds.Response(header, json.dumps({"name": reply}), []))

    monkeypatch.setattr(switcher, "RELEASE_TIMEOUT", 0.05)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    bus = ListBus(on_write=answer)
    if released is None:
        with pytest.raises(InputError, match="error 7008"):
            switcher.MotionSwitcher(bus).release()
    else:
        assert switcher.MotionSwitcher(bus).release() == released


@pytest.mark.parametrize("patience, name", [(0, None), (5, "ai")])
def test_a_switcher_that_is_found_late_is_waited_for(monkeypatch, patience, name):
    def answer(request):
        header = dds.ResponseHeader(request.header.identity, dds.Status(0))
        bus.arriving.append(dds.Response(header, '{"name": "ai"}', []))

    monkeypatch.setattr(time, "sleep", lambda _: None)
    bus, matches = ListBus(on_write=answer), iter([False] * 5 + [True])
    bus.read_status = lambda _: next(matches)
    assert switcher.MotionSwitcher(bus).active(patience) == name
