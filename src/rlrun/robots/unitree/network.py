"""Where the robot is: a network interface and a DDS domain."""

from __future__ import annotations

import array
import socket
import struct
import sys
from dataclasses import dataclass

from rlrun.errors import InputError, bad_input

ROBOT_SUBNET = "192.168.123."
MAX_DOMAIN = 232  # beyond it, DDS's port numbers overflow
_SIOCGIFCONF = 0x8912
_IFREQ = struct.Struct("16s4x4s16x")  # name and IPv4 address, on 64-bit Linux


@dataclass(frozen=True)
class Network:
    interface: str
    address: str
    domain: int

    @property
    def loopback(self) -> bool:
        return self.address.startswith("127.")

    def __str__(self) -> str:
        return f"{self.interface} ({self.address}), DDS domain {self.domain}"


def find_network(interface: str | None, domain: int) -> Network:
    """`interface` defaults to the one on the robot's subnet, and never to any other."""
    if not 0 <= domain <= MAX_DOMAIN:
        expected, fix = f"0 to {MAX_DOMAIN}", "a G1 uses 0, and unitree_mujoco 1"
        raise bad_input("rlrun", "--domain", found=str(domain), expected=expected, fix=fix)
    return Network(*choose_interface(_addresses(), interface), domain)


def choose_interface(addresses: list[tuple[str, str]], wanted: str | None) -> tuple[str, str]:
    named = [pair for pair in addresses if wanted in (None, pair[0])]
    on_subnet = [pair for pair in named if pair[1].startswith(ROBOT_SUBNET)]
    if wanted and named:
        return (on_subnet or named)[0]
    if len({name for name, _ in on_subnet}) == 1:
        return on_subnet[0]
    raise bad_input(
        "rlrun",
        "--interface",
        found=", ".join(f"{name} ({address})" for name, address in addresses) or "no address",
        expected=f"an IPv4 address on {wanted}" if wanted else f"one interface on {ROBOT_SUBNET}x",
        fix="choose one with --interface"
        if on_subnet
        else f"plug in the robot's cable and give that port the address {ROBOT_SUBNET}222/24; "
        "for a simulated robot, pass --interface lo",
    )


def _addresses() -> list[tuple[str, str]]:
    if sys.platform != "linux":
        raise InputError("talking to a robot needs Linux; simulation and validation work here")
    import fcntl

    table = array.array("B", bytes(_IFREQ.size * 1024))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        request = struct.pack("iP", len(table), table.buffer_info()[0])
        size, _ = struct.unpack("iP", fcntl.ioctl(probe, _SIOCGIFCONF, request))
    rows = _IFREQ.iter_unpack(table[:size])
    return [(name.rstrip(b"\0").decode(), socket.inet_ntoa(address)) for name, address in rows]
