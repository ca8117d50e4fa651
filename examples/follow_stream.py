"""Streams a motion frame by frame to a general tracker, such as TWIST2, as teleoperation would.

python examples/follow_stream.py TRACKER CLIP.csv --fps N [--fast]
python examples/follow_stream.py TRACKER CLIP.csv --fps N --real     read docs/hardware.md first

The CSV has a row for each frame: position, xyzw, and 29 joint angles in SDK order.
"""

import argparse
import logging

import numpy as np

import rlrun


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tracker")
    parser.add_argument("clip")
    parser.add_argument("--fps", type=float, required=True)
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
    frames = np.loadtxt(args.clip, delimiter=",")

    with rlrun.Session("g1_29", backend, tracker=args.tracker, record=args.record) as run:
        run.request("get_up")
        run.request("locomotion")  # on the robot, once a person has confirmed it
        run.request("stream")
        for frame in frames:
            position, xyzw, angles = np.split(frame, [3, 7])
            run.stream(position, np.roll(xyzw, 1), angles)
            run.wait(1 / args.fps)
        run.request("locomotion")  # by way of a stand
        run.request("get_down")  # on the robot, once a person has confirmed it
        while run.state != "passive":
            run.wait(0.1)


if __name__ == "__main__":
    try:
        main()
    except rlrun.InputError as error:  # Refused is one
        raise SystemExit(str(error)) from None
