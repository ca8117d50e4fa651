"""From a state's publication to the first command computed from it, measured on the wire.

    python benchmarks/latency.py [--holosoma VENV] [--ros PYTHON] [--rate 1000] [-- RLRUN FLAGS]

A stand-in robot numbers its states in one joint's angle. Each controller runs a real network with
one addition: its first action echoes that angle. VENV has `pip install holosoma-inference
far-unitree-sdk`. PYTHON has rclpy, and adds a run with the ROS node and the browser view's server,
neither with a client. Every rlrun records. The script puts itself in a network namespace with only
a loopback interface.
"""

import argparse
import os
import pty
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import onnx
from onnx import helper, numpy_helper

import rlrun
from rlrun.robots.robot import load_robot
from rlrun.robots.unitree import dds, wire
from rlrun.robots.unitree.network import find_network
from rlrun.robots.unitree.remote import encode_remote
from rlrun.runtime.hardware import realtime

ROBOT = load_robot("g1_29")
NUMBERS, ANGLE_STEP = 1000, 1e-4  # the numbers repeat; rad
CLOCK_SKEW = 1.001  # or a controller on its own timer keeps one lucky or unlucky phase


def floor():
    """A controller that computes nothing: it answers every state with that state's angle."""
    realtime.raise_priority(realtime.LOOP_PRIORITY)
    bus = dds.Bus(find_network("lo", 0))
    states, commands = bus.inbox(dds.STATE), bus.writer(dds.COMMAND)
    state, command = wire.Message(wire.LOW_STATE), wire.Message(wire.LOW_CMD)
    while True:
        for sample in states.take(1.0):
            state.decode(sample.data)
            command.words[wire.COMMAND_WORDS[0, 0]] = state.words[wire.STATE_WORDS[0, 0]]
            commands.write(dds.LowCmd(command.encode()))


def step(export, number):
    policy = rlrun.load_policy(export, robot=ROBOT.name)
    q = ROBOT.default_dof_pos + ANGLE_STEP * number * (np.arange(ROBOT.joints) == 0)
    target = policy.step(rlrun.RobotState(q, q * 0, [1.0, 0, 0, 0], np.zeros(3))).q[0]
    return policy.observation.copy(), target


def add_echo(export, network):
    """Returns the first joint's target for state 0, and its rise for each further state."""
    column = np.abs(step(export, 100)[0] - step(export, 0)[0]).argmax()
    model = onnx.load(network)
    graph, action = model.graph, model.graph.output[0].name
    for node in graph.node:
        node.output[:] = ["unused" if name == action else name for name in node.output]
    constants = {"column": np.array([column]), "first": np.arange(ROBOT.joints)[None] == 0}
    graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    graph.node.append(helper.make_node("Gather", [graph.input[0].name, "column"], ["echo"], axis=1))
    graph.node.append(helper.make_node("Where", ["first", "echo", "unused"], [action]))
    onnx.save(model, network)
    low, high = step(export, 0)[1], step(export, NUMBERS)[1]
    return low, (high - low) / NUMBERS


def cpu_seconds(pid):
    total = 0.0
    for task in Path(f"/proc/{pid}/task").iterdir():
        total += int((task / "schedstat").read_text().split()[0]) / 1e9
        total += sum(map(cpu_seconds, (task / "children").read_text().split()))
    return total


class Robot:
    def __init__(self, rate):
        bus = dds.Bus(find_network("lo", 0))
        self._states, self._commands = bus.writer(dds.STATE), bus.inbox(dds.COMMAND, depth=8)
        self._period, self._count = CLOCK_SKEW / rate, 0
        self._state, self._command = wire.Message(wire.LOW_STATE), wire.Message(wire.LOW_CMD)
        self._state.mode_machine = 5
        self._state.fields["imu_state"]["quaternion"][0] = 1
        self._angles = self._state.fields["motor_state"]["q"]
        self._angles[: ROBOT.joints] = ROBOT.default_dof_pos
        self._published = np.zeros(NUMBERS)

    def play(self, seconds, pressed=(), echo=(0.0, 1.0)):
        """Returns [arrival, latency] for the first command to bear each number."""
        self._state.raw[wire.REMOTE_BYTES] = encode_remote(pressed, [0] * 4)
        targets, answers, last = self._command.fields["motor_cmd"]["q"], [], None
        due = time.monotonic()
        end = due + seconds
        while due < end:
            self._count += 1
            number = self._count % NUMBERS
            self._state.fields["tick"] = self._count
            self._angles[0] = ROBOT.default_dof_pos[0] + ANGLE_STEP * number
            sample = dds.LowState(self._state.encode())
            self._published[number] = time.monotonic()
            self._states.write(sample)
            due += self._period
            while (left := due - time.monotonic()) > 0:
                samples, now = self._commands.take(left), time.monotonic()
                for sample in samples:
                    self._command.decode(sample.data)
                    echoed = round((float(targets[0]) - echo[0]) / echo[1]) % NUMBERS
                    if echoed != last:
                        answers.append((now, now - self._published[echoed]))
                    last = echoed
        return np.array(answers)

    def measure(self, command, echo, seconds, terminal):
        """[latencies, answers a second, share of a core]. The remote starts rlrun's policy."""
        screen, stream = pty.openpty() if terminal else (None, DEVNULL)
        shown = (
            subprocess.Popen(["cat"], stdin=screen, stdout=DEVNULL, stderr=DEVNULL)
            if terminal
            else None
        )
        streams = {"stdin": stream, "stdout": stream, "stderr": stream}
        process = subprocess.Popen(command, **streams, preexec_fn=ordinary_priority)
        try:
            self.play(0.1)
            while not len(self.play(0.5)):
                if process.poll() is not None:
                    sys.exit(f"exit status {process.returncode} from {' '.join(map(str, command))}")
            for wait, pressed in ((0.1, ["A"]), (2.5, []), (0.1, ["R1", "up"]), (4.0, [])):
                self.play(wait, pressed)
            before = cpu_seconds(process.pid)
            arrivals, latencies = self.play(seconds, echo=echo)[1:].T
            share = (cpu_seconds(process.pid) - before) / seconds
            return latencies * 1e6, (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]), share
        finally:
            process.send_signal(signal.SIGTERM)
            self.play(1.0)
            for started in filter(None, (process, shown)):
                started.kill()
                started.wait()


def ordinary_priority():
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def controllers(args, folder):
    """Each one's name, command and echo."""
    yield (
        "computes nothing",
        [sys.executable, __file__, "--floor"],
        (ROBOT.default_dof_pos[0], ANGLE_STEP),
    )
    ours = [sys.executable, "-m", "rlrun", "--robot", ROBOT.name, "--real", "--interface", "lo"]
    ours += ["--yes", "--skip-validation", *args.flags, "--locomotion"]
    walk = shutil.copytree(ROBOT.starter("walk"), folder / "walk")
    echo = add_echo(walk, walk / "policy.onnx")
    yield "rlrun, bundled walk", [*ours, walk], echo
    if args.ros:
        sides = ["--ros", args.ros, "--viewer", "web", "--port", "0"]
        yield "rlrun, ROS and browser", [*ours, walk, *sides], echo
    if args.holosoma:
        bundled = next(args.holosoma.glob("**/loco/g1_29dof/fastsac_g1_29dof.onnx"))
        network = Path(shutil.copy(bundled, folder))
        echo = add_echo(network, network)
        yield "rlrun, holosoma's walk", [*ours, network], echo
        theirs = [args.holosoma / "bin/python", "-m", "holosoma_inference.run_policy"]
        theirs += ["inference:g1-29dof-loco", "--secondary", "none", "--task.interface", "lo"]
        yield "holosoma-inference", [*theirs, "--task.model-path", network], echo


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--holosoma", type=Path, metavar="VENV")
    parser.add_argument("--ros", metavar="PYTHON")
    parser.add_argument("--rate", type=int, default=500, help="of states")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--floor", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("flags", nargs="*", help="for rlrun")
    args = parser.parse_args()
    if args.floor:
        floor()
    if not args.isolated:
        unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c"]
        again = [sys.executable, __file__, "--isolated", *sys.argv[1:]]
        os.execvp("unshare", [*unshare, 'ip link set lo up && exec "$@"', "sh", *again])

    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # for the recordings
        runs = list(controllers(args, Path(folder)))
        granted = realtime.raise_priority(realtime.SIMULATOR_PRIORITY)
        print(f"states at {args.rate} Hz, {'with' if granted else 'without'} real-time priority")
        print(f"{'':24}{'median µs':>10}{'p99 µs':>9}{'x floor':>9}{'steps/s':>9}{'core':>6}")
        robot, least = Robot(args.rate), None
        for name, command, echo in runs:
            # holosoma starts its policy unasked only when it has no terminal.
            latencies, rate, share = robot.measure(command, echo, args.seconds, "rlrun" in name)
            median, p99 = np.percentile(latencies, [50, 99])
            least = least or median
            print(f"{name:24}{median:10.0f}{p99:9.0f}{median / least:9.1f}{rate:9.2f}{share:6.0%}")


if __name__ == "__main__":
    main()
