"""Every fault in every state, against the virtual robot: milliseconds to damping on the wire.

    python benchmarks/faults.py [--robot g1_23] [--rate 1000]      about 12 minutes
    python benchmarks/faults.py --soak 30                          minutes without a false trip

Exits 1 if damping comes later than 100 ms or is not latched, or if the long run trips.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hardware.rig import Robot, Run
from netns import Namespace

STATES = ("get_up", "locomotion", "dance", "get_down")
SURVIVED = ("silent", "frozen", "crc", "nan", "tilt", "speed", "hot", "error", "stop")
ENDINGS = (
    *("loop KILL", "loop STOP", "loop TERM", "supervisor KILL"),
    *("group KILL", "group INT", "group TERM", "group QUIT", "group TSTP"),
)


def start(robot, folder):
    run = Run(robot, folder, "--yes")
    robot.sees("damping")
    return run


def survived(robot, cause):
    began = robot.press("L1+X") if cause == "stop" else robot.do(f"fault {cause}")
    delay = robot.sees("damping") - began
    robot.do("clear")
    time.sleep(0.5)  # also for the gantry to right the robot
    return delay, robot.commands_since(began)[-1:] == ["damping"]


def ending(robot, run, cause):
    target, name = cause.split()
    pid = {"loop": run.loop_pid, "supervisor": run.pid, "group": -run.pid}[target]
    began = time.monotonic()
    os.kill(pid, signal.Signals[f"SIG{name}"])
    delay = robot.sees("damping") - began
    run.finish()
    robot.sees("none")
    return delay, robot.commands_since(began) == ["damping", "none"]


def matrix(robot, folder):
    print(f"{'':16}" + "".join(f"{state:>12}" for state in STATES))
    good, run = True, None
    for cause in (*SURVIVED, *ENDINGS):
        print(f"{cause:16}", end="")
        for state in STATES:
            run = run if run and run.process.poll() is None else start(robot, folder)
            robot.reach(state)
            run.log.until(f"→ {state}")
            time.sleep(0.2)
            delay, latched = (
                survived(robot, cause) if cause in SURVIVED else ending(robot, run, cause)
            )
            good &= latched and delay <= 0.1
            print(f"{delay * 1e3:12.0f}" if latched else f"{'NOT LATCHED':>12}", end="", flush=True)
        print()
    return good


def soak(robot, folder, minutes):
    run = start(robot, folder)
    robot.reach("locomotion")
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < minutes * 60:
        robot.do("sticks 0.4 0 0.4")
        time.sleep(30)
        robot.press("R1+down")
        robot.do("sticks 0 0 0")
        run.log.until("→ dance")
        run.log.until("→ locomotion", patience=60)
        pages = [
            Path(f"/proc/{pid}/statm").read_text().split()[1] for pid in (run.pid, run.loop_pid)
        ]
        sizes = [int(count) * os.sysconf("SC_PAGESIZE") / 2**20 for count in pages]
        print(
            "{:4.0f} min: supervisor {:.1f} MB, loop {:.1f} MB".format(elapsed / 60, *sizes),
            flush=True,
        )
    status, result = run.finish(signal.SIGINT)
    print("fault: {fault}; {sim_time_s} s of ticks in {loop_wall_s:.3f} s".format(**result))
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--robot", default="g1_29")
    parser.add_argument("--rate", default="500")
    parser.add_argument("--soak", type=float, metavar="MINUTES")
    args = parser.parse_args()
    with Namespace() as net, tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # for the recordings
        robot = Robot(net, args.robot, "--rate", args.rate)
        return int(not (soak(robot, folder, args.soak) if args.soak else matrix(robot, folder)))


if __name__ == "__main__":
    sys.exit(main())
