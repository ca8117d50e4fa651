"""The link and the motion switcher on a bus that is only a list. Nothing here opens a socket."""

import json
import time
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

from rlrun.robots.robot import load_robot
from rlrun.robots.state import JointCommand
from rlrun.robots.unitree import dds, switcher, wire
from rlrun.robots.unitree.link import Link
from rlrun.robots.unitree.states import StateStream
from rlrun.robots.unitree.switcher import Release


class ListBus:
    def __init__(self, loopback=False, on_write=None):
        self.network = SimpleNamespace(loopback=loopback)
        self.arriving, self.sent = defaultdict(list), []
        self.write = on_write or self.sent.append

    def inbox(self, topic, *_, **__):
        return SimpleNamespace(take=lambda _timeout=0: self.arriving.pop(topic, []))

    def writer(self, _topic):
        return self

    def read_status(self, _):
        return True

    def deliver(self, data, publisher=1, topic=dds.STATE):
        info = SimpleNamespace(publication_handle=publisher)
        self.arriving[topic].append(SimpleNamespace(data=data, sample_info=info))


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only in `time.sleep`, and by a little whenever it is read."""
    now = [1000.0]

    def sleep(seconds):
        now[0] += seconds

    monkeypatch.setattr(time, "sleep", sleep)
    monkeypatch.setattr(time, "monotonic", lambda: sleep(1e-5) or now[0])


class Listening:
    """A link, and a robot that sends a state before every tick unless it is told not to."""

    def __init__(self):
        self.bus, self.warnings, self.tick = ListBus(), [], 5000
        self.link = Link(self.bus, load_robot("g1_29"), 5, 0.3, self.warnings.append)

    def run(self, seconds, publishers=(1,), step=5):
        """Returns each tick's gap and problem."""
        seen = []
        for _ in range(round(seconds / 0.005)):
            time.sleep(0.005)
            self.tick += step
            for publisher in publishers:
                self.bus.deliver(state_bytes(5, (self.tick * publisher) % 2**32), publisher)
            self.link.receive()
            self.state = self.link.read()
            self.link.write(JointCommand(29))
            self.link.watch()
            seen.append((self.state.gap, self.state.problem))
        return seen


@pytest.fixture
def heard(clock):
    listening = Listening()
    assert set(listening.run(0.1)) == {(0, None)}
    return listening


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
    link = Link(bus, robot, heard["fields"]["mode_machine"], 0.05, print)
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
    link = Link(bus, load_robot("g1_29"), 5, 10.0, print)
    for tick, mode_machine in ((2**32 - 1, 5), (0, 6)):
        bus.deliver(state_bytes(mode_machine, tick))
        assert link.receive(0)
    assert "mode_machine 6" in link.read().problem
    link.write(JointCommand(29))
    assert bus.sent[0].data[5] == 6


def test_a_gap_holds_from_15_ms_warns_once_from_50_and_is_a_fault_at_300(heard):
    gaps = [gap for gap, _ in heard.run(0.04, ())]
    assert gaps[:2] == [0, 0] and gaps[-1] == pytest.approx(0.04, abs=1e-3) and not heard.warnings
    assert {problem for _, problem in heard.run(0.25, ())} == {None}
    assert len(heard.warnings) == 1 and "no valid state for 5" in heard.warnings[0]
    assert heard.run(0.005) == [(0, None)]
    assert heard.run(0.305, ())[-1][1] == "no valid state for 300 ms (silence)"


def test_a_repeated_tick_is_not_blamed_for_a_pulled_cable_but_a_frozen_one_is_named(heard):
    heard.run(0.005, step=0)
    assert "silence" in heard.run(0.4, ())[-1][1]
    heard.run(0.1)
    assert "frozen tick" in heard.run(0.4, step=0)[-1][1]


@pytest.mark.parametrize(("seconds", "fault"), [(0.15, False), (0.31, True)])
def test_after_its_own_stall_the_loop_does_not_act_on_what_has_piled_up(heard, seconds, fault):
    time.sleep(seconds)
    (gap, problem), after = heard.run(0.01)
    assert gap > seconds and after == (0, None)
    assert (
        "the loop stalled" in (problem if fault else heard.warnings[0]) and bool(problem) == fault
    )


def test_a_second_publisher_is_ignored_and_cannot_hide_the_robots_silence(heard):
    assert set(heard.run(0.1, (1, 2))) == {(0, None)} and heard.state.robot_tick == heard.tick
    assert len(heard.warnings) == 1 and "second robot" in heard.warnings[0]
    assert "silence" in heard.run(0.4, (2,))[-1][1]


@pytest.mark.parametrize("publisher", [1, 2])
def test_a_restart_is_latched_until_the_robot_is_adopted_again(heard, publisher):
    heard.tick = 0
    assert "restarted" in heard.run(1, (publisher,))[-1][1]
    heard.link.reset()
    assert heard.run(0.1, (publisher,))[-1] == (0, None)


def test_a_tick_that_wraps_round_is_no_restart(clock):
    heard = Listening()
    heard.tick = 2**32 - 50
    assert set(heard.run(0.1)) == {(0, None)}


def test_another_controllers_command_is_latched(heard):
    heard.bus.deliver(b"", 7, dds.COMMAND)
    assert "another controller" in heard.run(1)[-1][1]


def test_failing_writes_are_told_and_end_in_a_fault(heard):
    def fail(_):
        raise dds.core.DDSException(-1, "no route")

    heard.bus.write = fail
    assert heard.run(0.1)[-1][1] is None and "no command could be sent" in heard.warnings[0]
    assert "no command could be sent" in heard.run(0.3)[-1][1]
    assert not heard.link.commands.damp()


def test_the_battery_is_read_as_cyclonedds_itself_would_write_it(heard):
    assert heard.state.battery is None
    # The binding's own serializer, on the type whose id is the SDK's.
    fields = {
        name: np.full(wire.BMS_STATE[name].shape, 7).tolist() for name in wire.BMS_STATE.names
    }
    data = dds.BmsState.__idl__.serialize(
        SimpleNamespace(**fields | {"soc": 17}), use_version_2=False
    )
    heard.bus.deliver(data, topic=dds.BATTERY)
    heard.bus.deliver(b"\x00\x01\x00\x00 too short", topic=dds.BATTERY)
    heard.run(0.01)
    assert heard.state.battery == 17


@pytest.mark.parametrize(("loopback", "checked"), [(False, True), (True, False)])
def test_only_a_simulator_may_leave_every_motors_mode_at_zero(loopback, checked):
    bus = ListBus(loopback)
    link = Link(bus, load_robot("g1_29"), 6, 0.3, print)
    bus.deliver(state_bytes(6, 1))
    link.receive()
    enabled = link.read().motor_enabled
    assert np.flatnonzero(enabled).tolist() == [13, 14] if checked else enabled is None


def switching(answer):
    """`answer(api, seconds since the first call)` gives a code and a name, or None for silence."""
    began = time.monotonic()

    def reply(request):
        own = request.header.identity
        if answered := answer(own.api_id, time.monotonic() - began):
            for identity, name in ((own, answered[1]), (dds.Identity(1, own.api_id), "")):
                header = dds.ResponseHeader(identity, dds.Status(answered[0]))
                bus.arriving[dds.RESPONSE].append(
                    dds.Response(header, json.dumps({"name": name}), [])
                )

    bus = ListBus(on_write=reply)
    return switcher.MotionSwitcher(bus, lambda: time.sleep(0.01)), bus


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (lambda api, t: (0, ""), Release.DONE),
        (lambda api, t: (7002, "") if t < 25 else (0, ""), Release.DONE),
        (lambda api, t: None if t < 15 else (0, ""), Release.DONE),
        (lambda api, t: (0, "ai" if t < 10 else ""), Release.DONE),
        (lambda api, t: (0, "ai"), Release.STILL_NAMED),
        (lambda api, t: (7008 if api == switcher.RELEASE_MODE else 0, "ai"), Release.REFUSED),
        (lambda api, t: None, Release.UNKNOWN),
    ],
)
def test_releasing_is_patient_and_bounded_and_heeds_only_its_own_replies(clock, answer, outcome):
    assert switching(answer)[0].release() is outcome


@pytest.mark.parametrize("patience, name", [(0, None), (5, "ai")])
def test_a_switcher_that_is_found_late_is_waited_for(clock, patience, name):
    client, bus = switching(lambda api, t: (0, "ai"))
    matches = iter([False] * 5 + [True])
    bus.read_status = lambda _: next(matches)
    assert client.active(patience) == name
