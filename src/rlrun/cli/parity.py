"""`rlrun parity PATH TRACE.npz`."""

from __future__ import annotations

import argparse
from pathlib import Path

from rlrun.cli.options import add_export, load_export, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_export(parser)
    parser.add_argument("trace", type=Path, metavar="TRACE.npz")
    parser.add_argument("--tolerance", type=positive, default=1e-3, help="absolute (default 0.001)")


def run(args: argparse.Namespace) -> int:
    from rlrun.policy.parity import OUTPUTS, first_difference, read_trace
    from rlrun.policy.policy import Policy

    spec = load_export(args)
    policy = Policy(spec, spec.robot)
    trace = read_trace(args.trace, policy)
    if difference := first_difference(policy, trace, args.tolerance):
        print(f"differs at {difference}")
        return 1
    compared = ", ".join(key for key in OUTPUTS if key in trace)
    print(f"{len(trace['q'])} steps agree within {args.tolerance:g} in {compared}")
    return 0
