"""Makes a walker that takes arm commands, such as FALCON, wave while it walks and then crouch.

python examples/walk_and_wave.py WALKER [--fast]
python examples/walk_and_wave.py WALKER --real [--interface IFACE]     read docs/hardware.md first
"""

import argparse
import logging
import math

import rlrun

PERIOD = 0.02  # between commands, s


def waving(time: float) -> list[float]:
    """Both arms' angles in rad: shoulder pitch, roll and yaw, elbow, wrist roll, pitch and yaw."""
    left = [0.2, 0.2, 0, 1.0, 0, 0, 0]
    right = [-1.5, -0.4, 0.5 * math.sin(math.tau * 0.8 * time), 0, 0, 0, 0]
    return left + right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("walker")
    parser.add_argument("--preset", help="for a bare network, such as homie")
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--interface")
    parser.add_argument("--fast", action="store_true", help="simulate with no window, at once")
    parser.add_argument("--record", metavar="FILE.mcap")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    if args.real:
        backend = rlrun.Real(interface=args.interface)
    else:
        backend = rlrun.Sim(headless=args.fast, fast=args.fast)
    walker = {"path": args.walker, "set": {"preset": args.preset}}

    with rlrun.Session("g1_29", backend, locomotion=walker, record=args.record) as run:
        run.request("get_up")
        run.request("locomotion")  # on the robot, once a person has confirmed it
        for step in range(round(6 / PERIOD)):
            run.command(velocity=(0.4, 0, 0), arms=waving(step * PERIOD))
            run.wait(PERIOD)
        run.command(height=0.6)
        run.wait(3)
        run.request("get_down")  # likewise
        while run.state != "passive":
            run.wait(0.1)


if __name__ == "__main__":
    try:
        main()
    except rlrun.InputError as error:  # Refused is one
        raise SystemExit(str(error)) from None
