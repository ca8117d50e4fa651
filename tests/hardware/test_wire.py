"""The codec against bytes that Unitree's SDK wrote. Nothing here opens a socket."""

import json
import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlrun.errors import InputError
from rlrun.robots.unitree import wire
from rlrun.robots.unitree.network import choose_interface
from rlrun.robots.unitree.remote import BUTTONS, decode_remote, encode_remote

LAYOUTS = {"lowcmd": wire.LOW_CMD, "lowstate": wire.LOW_STATE}


def fill(view, value):
    if isinstance(value, dict):
        for name, inner in value.items():
            fill(view[name], inner)
    elif isinstance(value, list) and isinstance(value[0], dict):
        for index, inner in enumerate(value):
            fill(view[index, ...], inner)
    else:
        view[...] = value


@pytest.fixture(scope="module")
def vectors(shared):
    return json.loads((shared / "unitree/vectors.json").read_text())


@pytest.mark.parametrize("kind", LAYOUTS)
def test_messages_match_the_sdk_byte_for_byte(vectors, kind):
    for vector in vectors[kind]:
        written, read = wire.Message(LAYOUTS[kind]), wire.Message(LAYOUTS[kind])
        fill(written.fields, {**vector["fields"], "crc": 0})
        assert written.encode().hex() == vector["cdr_hex"]
        assert read.decode(bytes.fromhex(vector["cdr_hex"]))
        assert read.raw == written.raw
        assert read.crc() == vector["crc"]


@given(st.integers(0, 2**32 - 1))
def test_crc_equals_the_bitwise_definition(seed):
    message = wire.Message(wire.LOW_CMD)
    message.raw[:] = np.random.default_rng(seed).bytes(len(message.raw))
    crc = 0xFFFFFFFF
    for word in message.words[:-1].tolist():
        crc ^= word
        for _ in range(32):
            crc = (crc << 1 ^ 0x04C11DB7 * (crc >> 31)) & 0xFFFFFFFF
    assert message.crc() == crc


def test_padding_on_the_wire_does_not_enter_the_crc():
    message = wire.Message(wire.LOW_STATE)
    data = bytearray(message.encode())
    data[75] = data[72 + 56 + 1] = data[72 + 56 * 34 + 3] = 0xAB
    assert message.decode(bytes(data))
    assert message.crc() == 0xD64BB04A


def test_other_lengths_and_encodings_are_refused():
    message = wire.Message(wire.LOW_STATE)
    good = message.encode()
    assert not any(map(message.decode, (b"", good[:-4], good + bytes(8), b"\0\7" + good[2:])))


def test_type_ids_and_service_calls_match_the_sdk(vectors):
    pytest.importorskip("cyclonedds")
    from rlrun.robots.unitree import dds

    for kind, _ in dds.TOPICS.values():
        if kind is dds.BmsState:  # its id is from the SDK's header, and checked before each run
            continue
        ids = vectors["type_ids"][kind.__idl_typename__.replace(".", "::")]
        assert kind.__idl__.get_type_id().value.hex() == ids["complete"]
    for call in vectors["motion_switcher"]:
        identity = dds.Identity(**call["request"]["header"]["identity"])
        header = dds.RequestHeader(identity, dds.Lease(0), dds.RequestPolicy(0, False))
        request = dds.Request(header, call["request"]["parameter"], [])
        assert request.serialize(use_version_2=False).hex() == call["request_cdr_hex"]
        reply = dds.Response.deserialize(bytes.fromhex(call["response_cdr_hex"]))
        assert (reply.header.identity, reply.data) == (identity, call["response"]["data"])


def test_a_wrong_type_id_stops_everything_before_an_endpoint_exists(monkeypatch):
    pytest.importorskip("cyclonedds")
    from rlrun.robots.unitree import dds

    monkeypatch.setitem(dds.TOPICS, dds.STATE, (dds.LowCmd, dds.TOPICS[dds.STATE][1]))
    with pytest.raises(InputError, match="type of rt/lowstate"):
        dds.Bus(network=None)


def test_remote_matches_the_sdk(vectors):
    for vector in vectors["remote"]:
        remote = decode_remote(bytes.fromhex(vector["hex"]))
        assert remote.buttons == sum(1 << BUTTONS.index(name) for name in vector["pressed"])
        assert remote[1:] == tuple(vector[axis] for axis in ("lx", "rx", "ry", "ly"))
        assert decode_remote(encode_remote(vector["pressed"], remote[1:])) == remote


@pytest.mark.parametrize("garbage", [math.nan, math.inf, -1e9])
def test_a_garbled_stick_is_centred(garbage):
    assert decode_remote(bytes(20) + struct.pack("<f", garbage) + bytes(16)).ly == 0


def test_the_default_interface_is_the_one_on_the_robots_subnet_or_none():
    lo, wifi = ("lo", "127.0.0.1"), ("wlan0", "192.168.1.7")
    office, robot = ("eth0", "10.0.0.2"), ("eth0", "192.168.123.222")
    assert choose_interface([lo, wifi, office, robot], None) == robot
    assert choose_interface([lo, office, robot], "eth0") == robot
    assert choose_interface([lo, robot], "lo") == lo
    for addresses, wanted in (
        ([lo, wifi], None),
        ([robot, ("eth1", "192.168.123.5")], None),
        ([lo, robot], "eth9"),
    ):
        with pytest.raises(InputError, match="--interface"):
            choose_interface(addresses, wanted)
