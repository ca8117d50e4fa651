"""`--real`: the same tick on the robot."""

from __future__ import annotations

import argparse
from contextlib import closing

from rlrun.cli.setup import Outcome, Setup
from rlrun.errors import bad_input
from rlrun.robots.unitree.network import find_network


def run_real(args: argparse.Namespace, setup: Setup) -> Outcome:
    if args.state_timeout and not 0.01 <= args.state_timeout <= 0.5:
        found, fix = f"{args.state_timeout:g}", "give it in seconds"
        raise bad_input("rlrun", "--state-timeout", found=found, expected="0.01 to 0.5", fix=fix)
    network = find_network(args.interface, args.domain or 0)
    # Only now, so that a computer that is not Linux or lacks DDS gets a plain message.
    from rlrun.runtime.hardware.loop import STATE_TIMEOUT_S, LoopConfig
    from rlrun.runtime.hardware.supervisor import Supervisor

    if not args.skip_validation:
        from rlrun.validation.gate import require_pass

        require_pass(setup.skills)
    plan = LoopConfig(setup.skills, network, args.max_speed, args.state_timeout or STATE_TIMEOUT_S)
    # Closed twice: after an error the robot is damped before the desk is cleared.
    with closing(Supervisor(plan)) as supervisor, setup.io() as io, closing(supervisor):
        supervisor.take_control(io, ask=not args.yes)
        setup.start_script(io)
        supervisor.serve(io)
        return setup.outcome(io, supervisor.ticks, supervisor.wall_s, supervisor.fault)
