"""Where the robot is: a network interface and a DDS domain."""

from __future__ import annotations

import socket
import struct
import sys
from dataclasses import dataclass

from rlrun.errors import InputError, bad_input

ROBOT_SUBNET = "192.168.123."
MAX_DOMAIN = 232  # beyond it, DDS's port numbers overflow


@dataclass(frozen=True)
class Network:
    """An interface, its IPv4 address, and a DDS domain."""

    interface: str
    address: str
    domain: int

    @property
    def loopback(self) -> bool:
        """Whether only this computer is on it, so that the robot is a simulated one."""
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
    """One of these pairs of an interface and its address."""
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
    import psutil

    interfaces = psutil.net_if_addrs().items()
    return [
        (name, a.address) for name, own in interfaces for a in own if a.family == socket.AF_INET
    ]


def claim(network: Network) -> socket.socket:
    """Keep other rlruns off this interface and domain, for as long as the socket is open.

    An abstract socket's name belongs to the network namespace, whoever the user is, and Linux frees
    it with the last process that holds it, however that ends.
    """
    name = f"\0rlrun/{network.interface}/{network.domain}"
    held = socket.socket(socket.AF_UNIX)
    try:
        held.bind(name)
    except OSError:
        with held:
            found = f"another rlrun{_holder(held, name)}"
        fix = "end that one first; for another robot, use another interface or --domain"
        raise bad_input(str(network), "owner", found=found, expected="none", fix=fix) from None
    held.listen()
    return held


def _holder(client: socket.socket, name: str) -> str:
    try:
        client.setblocking(False)
        client.connect(name)
        (pid,) = struct.unpack("i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
    except OSError:
        return ""
    return f" (pid {pid})"
