"""`rlrun doctor`: is this computer fit to run the robot? It listens, and sends no command."""

from __future__ import annotations

import argparse

from rlrun.cli.options import natural, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--interface", metavar="IFACE", help="default: the one on 192.168.123.x")
    add("--domain", type=natural, default=0, metavar="N", help="of DDS (default 0)")
    add("--seconds", type=positive, default=2.0, help="to listen, and to time (default 2)")


def run(args: argparse.Namespace) -> int:
    from rlrun.session.doctor import FAIL, diagnose

    failed = False
    for topic, mark, found in diagnose(args.interface, args.domain, args.seconds):
        print(f"{mark:5}{topic:13}" + found.replace("\n", "\n" + " " * 16), flush=True)
        failed |= mark == FAIL
    return int(failed)
