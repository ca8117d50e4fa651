"""Walks the G1 round a square, in MuJoCo or on the robot.

python examples/square.py [--side M] [--fast]
python examples/square.py --real [--interface IFACE]     read docs/hardware.md first
"""

import argparse
import logging
import math

import rlrun

SPEED = 0.4  # m/s
TURN_RATE = 0.6  # rad/s
PERIOD = 0.05  # between corrections, s


def heading(run: rlrun.Session) -> float:
    """The pelvis's yaw, rad."""
    w, x, y, z = run.reading.quat
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def steer(run: rlrun.Session, speed: float, goal: float, seconds: float) -> None:
    """Walk at `speed` m/s while turning towards the heading `goal`."""
    for _ in range(round(seconds / PERIOD)):
        error = math.remainder(goal - heading(run), math.tau)
        run.command(velocity=(speed, 0, max(-TURN_RATE, min(3 * error, TURN_RATE))))
        run.wait(PERIOD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--robot", default="g1_29")
    parser.add_argument("--side", type=float, default=1.0, help="in m")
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

    with rlrun.Session(args.robot, backend, skills={}, record=args.record) as run:
        run.request("get_up")
        run.request("locomotion")  # on the robot, once a person has confirmed it
        goal = heading(run)
        for _ in range(4):
            steer(run, SPEED, goal, args.side / SPEED)
            goal += math.pi / 2
            steer(run, 0, goal, math.pi / 2 / TURN_RATE + 1)
        run.request("get_down")  # likewise
        while run.state != "passive":
            run.wait(0.1)


if __name__ == "__main__":
    try:
        main()
    except rlrun.InputError as error:  # Refused is one
        raise SystemExit(str(error)) from None
