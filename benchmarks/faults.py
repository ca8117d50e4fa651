"""Every row of the guard table against the virtual robot, with the time that it takes.

    python benchmarks/faults.py [--robot g1_23] [--rate 1045] [ROW ...]    about 20 minutes
    python benchmarks/faults.py --soak 30    minutes of walking and dancing, under load and pauses

Each row is tried in every state in which it can occur. It exits 1 if a response is wrong or late,
or if the long run has a fault or a fall.
"""

import argparse
import os
import pty
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hardware.rig import Robot, Run, paused
from netns import Namespace

STATES = ("get_up", "locomotion", "dance", "get_down")
PROMPT = (0, 100)  # the least and the most that a response may take, ms
TIMEOUT = (280, 400)
LASTING = (45, 100)
SHOWN = 50  # that it may take for a message to be printed, ms


class Lab:
    """One virtual robot, and a run on it that is started again whenever it has ended."""

    def __init__(self, net, folder, args):
        self.net, self.folder, self.args = net, folder, args
        self.robot = Robot(net, args.robot, "--rate", args.rate)
        self.terminal, self.keyboard = pty.openpty()
        self.run = None

    def start(self, *flags):
        return Run(self.robot, self.folder, *flags, stdin=self.keyboard)

    def reach(self, state):
        if not self.run or self.run.process.poll() is not None:
            self.run = self.start("--yes").in_control()
        self.run.reach(state)
        self.sleep(0.2)

    def sleep(self, seconds):
        self.robot.do(f"wait {seconds}")
        self.robot.where()

    def settle(self):
        """Back to a healthy robot that hangs limp, with nothing left unread."""
        robot = self.robot
        for line in ("gantry hold", "clear", "battery 90", "sticks 0 0 0"):
            robot.do(line)
        if self.run and self.run.process.poll() is None:
            robot.press("L1+X")
        self.sleep(1.0)
        if self.run:
            self.run.log.skip()

    def end(self):
        if self.run and self.run.process.poll() is None:
            self.run.finish(signal.SIGINT)
            self.robot.sees("none")


def line(text):
    return lambda lab: lab.robot.do(text)


def key(lab):
    began = time.monotonic()
    os.write(lab.terminal, b"p")
    return began


def kill(targets, name):
    def send(lab):
        run = lab.run
        pids = {"loop": run.loop_pid, "watchdog": run.watchdog_pid}
        pids |= {"supervisor": run.pid, "group": -run.pid}
        began = time.monotonic()
        for target in targets.split():
            os.kill(pids[target], signal.Signals[f"SIG{name}"])
        return began

    return send


def stalled(cause):
    """The worst case: the cause comes at the very start of the stall."""

    def both(lab):
        os.kill(lab.run.loop_pid, signal.SIGSTOP)
        return cause(lab)

    return both


def damps(lab, cause):
    began = cause(lab)
    delay = lab.robot.sees("damping") - began
    lab.robot.do("clear")
    lab.sleep(0.3)
    latched = lab.robot.commands_since(began)[-1] == "damping"
    return delay if latched else "not latched"


def ends(lab, cause):
    began = cause(lab)
    delay = lab.robot.sees("damping") - began
    lab.run.finish()
    lab.robot.sees("none")
    return delay if set(lab.robot.commands_since(began)) == {"damping", "none"} else "not latched"


def retaken(lab, cause):
    """Nothing stiff may be sent until the takeover has passed again."""
    robot, began = lab.robot, cause(lab)
    lab.run.log.until("FAULT")
    delay = time.monotonic() - began
    lab.sleep(0.5)
    robot.press("A")
    lab.run.log.until("get_up refused")
    limp = robot.commands == "damping" or "limp" in robot.commands
    robot.do("clear")
    if "GO LIMP" in lab.run.log.until(("GO LIMP", "in control again")):
        robot.press("start")
        lab.run.log.until("in control again")
    return delay if limp else "stiff"


def says(words, then=None):
    """The robot must stay up. `then` is a button, and what must be said in answer."""

    def response(lab, cause):
        began = cause(lab)
        lab.run.log.until(words)
        delay = time.monotonic() - began
        if then:
            lab.robot.press(then[0])
            lab.run.log.until(then[1])
        lab.sleep(0.5)
        standing = lab.robot.where()[0][2] > 0.55 and not lab.robot.commands_since(began)
        return delay if standing else "dropped"

    return response


def short_stall(lab):
    with paused(lab.run.loop_pid) as began:
        time.sleep(0.15)
    return began


def unattended(lab):
    """The terminal hangs up, and the remote is out of range."""
    os.close(lab.terminal)
    lab.terminal, lab.keyboard = pty.openpty()
    return lab.robot.do("fault no-remote")


def then_ended(response):
    """For a cause that this run cannot recover from."""

    def both(lab, cause):
        result = response(lab, cause)
        lab.robot.do("gantry hold")
        lab.end()
        return result

    return both


def refused(words):
    def response(lab, cause):
        lab.end()
        began = cause(lab)
        run = lab.start("--yes")
        status, said = run.finish()[0], run.log.everything()
        right = status == 2 and words in said and not lab.robot.commands_since(began)
        return time.monotonic() - began if right else "not refused"

    return response


def second_rlrun(lab, _):
    lab.end()
    first = lab.start()
    first.log.until("WILL GO LIMP")
    result = refused("another rlrun")(lab, lambda _: time.monotonic())
    first.finish(signal.SIGINT)
    return result


def on_a_new_robot(response, *flags):
    """One with its built-in controller running."""

    def fresh(lab, cause):
        lab.end()
        lab.robot.do("quit")
        lab.robot = Robot(lab.net, lab.args.robot, "--rate", lab.args.rate, *flags)
        result = response(lab, cause)
        lab.robot.do("quit")
        lab.robot = Robot(lab.net, lab.args.robot, "--rate", lab.args.rate)
        return result

    return fresh


def after_release(lab, cause):
    lab.run = lab.start("--yes")
    lab.robot.log.until("released")
    return ends(lab, cause)


def stop(lab):
    return lab.robot.press("L1+X")


def entry_refused(words):
    """The cause comes during get_up, and the robot must not be let into locomotion."""

    def response(lab, cause):
        cause(lab)
        lab.run.log.until("get_up is done")
        began = lab.robot.press("R1+up")
        said = lab.run.log.until("locomotion")
        return time.monotonic() - began if words in said else "let in"

    return response


SKILL, POLICIES, BEFORE = ("dance",), ("locomotion", "dance"), ("before",)
AT_ONCE, SLOWLY = (0, 100 + SHOWN), (0, 10_000)
# Each row's cause, response, time allowed and states.
ROWS = {
    "another rlrun": (None, second_rlrun, SLOWLY, BEFORE),
    "motor error": (line("flag left_hip_roll 0x80000000"), refused("disconnected"), SLOWLY, BEFORE),
    "hot motor": (line("fault hot"), refused("temperature"), SLOWLY, BEFORE),
    "unknown variant": (
        line("clear"),
        on_a_new_robot(refused("--mode-machine 23"), "--mode-machine", "23"),
        SLOWLY,
        BEFORE,
    ),
    "released, stop": (stop, on_a_new_robot(after_release), PROMPT, BEFORE),
    "released, INT": (kill("group", "INT"), on_a_new_robot(after_release), PROMPT, BEFORE),
    "released, KILL": (kill("group", "KILL"), on_a_new_robot(after_release), PROMPT, BEFORE),
    "gap of 150 ms": (line("gap 0.15"), says("keeps its last"), (45, 100 + SHOWN), STATES[:3]),
    "stall of 150 ms": (short_stall, says("the loop stalled"), (150, 200 + SHOWN), STATES[:3]),
    "second publisher": (line("fault stranger"), says("second robot"), AT_ONCE, ("dance",)),
    "brief flag": (line("flag left_knee 0x1 0.03"), says("overcurrent"), AT_ONCE, ("dance",)),
    "transient flag": (line("flag left_knee 0x2"), says("standing still"), (500, 650), POLICIES),
    "arm flag": (line("flag left_elbow 0x1000"), says("standing still"), (45, 150), POLICIES),
    "warm motor": (line("fault warm"), says("leaving dance"), AT_ONCE, SKILL),
    "low battery": (
        line("battery 19"),
        says("battery is at", ("R1+down", "dance refused: the battery")),
        (0, 150 + SHOWN),
        POLICIES,
    ),
    "motor off": (line("fault disabled"), entry_refused("switched on"), AT_ONCE, ("get_up",)),
    "joint stuck": (line("fault stuck"), entry_refused("did not follow"), AT_ONCE, ("get_up",)),
    "leaning": (line("fault lean"), entry_refused("tilted by"), AT_ONCE, ("get_up",)),
    "no input left": (unattended, then_ended(says("leaving dance")), (2900, 3200), SKILL),
    "silent": (line("fault silent"), damps, TIMEOUT, STATES),
    "frozen": (line("fault frozen"), damps, TIMEOUT, STATES),
    "crc": (line("fault crc"), damps, TIMEOUT, STATES),
    "stop": (stop, damps, PROMPT, STATES),
    **{name: (line(f"fault {name}"), damps, PROMPT, STATES) for name in ("nan", "tilt", "speed")},
    "hot": (line("fault hot"), damps, PROMPT, STATES),
    "leg flag": (line("fault error"), damps, LASTING, STATES),
    "changed variant": (line("fault variant"), damps, PROMPT, STATES),
    "rival": (line("fault rival"), retaken, AT_ONCE, STATES),
    "restart": (line("restart 0.1"), retaken, (0, 400 + SHOWN), STATES),
    "key": (key, damps, PROMPT, STATES),
    "loop STOP": (kill("loop", "STOP"), ends, TIMEOUT, STATES),
    "both STOP": (kill("loop watchdog", "STOP"), ends, TIMEOUT, POLICIES),
    **{
        f"{target} {name}": (kill(target, name), ends, PROMPT, STATES)
        for target, names in {
            "loop": ("KILL", "TERM"),
            "watchdog": ("KILL",),
            "supervisor": ("KILL",),
            "group": ("KILL", "INT", "TERM", "QUIT", "TSTP"),
        }.items()
        for name in names
    },
    **{
        f"stalled, {name}": (stalled(cause), ends, PROMPT, POLICIES)
        for name, cause in {
            "stop": stop,
            "key": key,
            "INT": kill("group", "INT"),
            "KILL": kill("supervisor", "KILL"),
            "nan": line("fault nan"),
            "tilt": line("fault tilt"),
            "hot": line("fault hot"),
        }.items()
    },
}


def table(lab, names):
    columns = (*BEFORE, *STATES)
    print(f"{'ms':20}{'allowed':>12}" + "".join(f"{state:>13}" for state in columns))
    good = True
    for name in names or ROWS:
        cause, response, (least, most), states = ROWS[name]
        print(f"{name:20}{f'{least}-{most}':>12}", end="")
        for state in columns:
            result = ""
            if state in states:
                if state in STATES:
                    lab.reach(state)
                result = response(lab, cause)
                if not isinstance(result, str) and least <= result * 1e3 <= most:
                    result = f"{result * 1e3:.0f}"
                else:
                    good = False
                    result = (
                        result.upper() if isinstance(result, str) else f"BAD {result * 1e3:.0f}"
                    )
                lab.settle()
            print(f"{result:>13}", end="", flush=True)
        print()
    return good


def soak(lab, minutes):
    """Four busy processes, and every 2 to 5 s a pause of 150 ms in the loop or in the states."""
    robot, chance, done = lab.robot, random.Random(0), threading.Event()
    pauses = {"loop": 0, "states": 0}

    def disturb():
        while not done.wait(chance.uniform(2, 5)):
            kind = chance.choice(list(pauses))
            pauses[kind] += 1
            if kind == "loop":
                short_stall(lab)
            else:
                robot.process.stdin.write(b"gap 0.15\n")

    def press(chord, answer):
        """A pause can swallow a press, and then a person would press again."""
        seen = len(run.log.seen)
        while not any(answer in said or "FAULT" in said for said in run.log.seen[seen:]):
            robot.process.stdin.write(f"press {chord} 0.4\n".encode())
            time.sleep(1.8)

    with ExitStack() as stack:
        for _ in range(4):
            busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.callback(busy.wait)
            stack.callback(busy.kill)
        lab.run = run = Run(robot, lab.folder, "--yes", gate=True).in_control().reach("locomotion")
        stack.callback(done.set)
        threading.Thread(target=disturb).start()
        began, dances = time.monotonic(), 0
        while (
            time.monotonic() - began < minutes * 60
            and not robot.falls
            and robot.commands == "policy"
        ):
            for _ in range(6):
                sticks = " ".join(f"{chance.uniform(-0.6, 0.6):.2f}" for _ in range(3))
                robot.do(f"sticks {sticks}")
                time.sleep(4)
            robot.do("sticks 0 0 0")
            press("R1+down", "→ dance")
            run.log.until(("→ locomotion", "→ passive"), patience=90)
            dances += 1
        stayed_up = robot.commands == "policy" and not robot.falls
        resident = [
            int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            for pid in (run.pid, run.loop_pid)
        ]
    robot.do("gantry hold")
    status, result = run.finish(signal.SIGINT)
    warnings = sum("keeps its last command" in said for said in run.log.seen)
    minutes = result["loop_wall_s"] / 60
    print(f"{minutes:.1f} min, {dances} dances, pauses {pauses}, {warnings} warnings")
    print(
        "supervisor {:.0f} MB, loop {:.0f} MB".format(*(pages * 4096 / 2**20 for pages in resident))
    )
    print(f"fault: {result['fault']}; falls: {len(robot.falls)}")
    return status == 0 and stayed_up


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--robot", default="g1_29")
    parser.add_argument("--rate", default="500")
    parser.add_argument("--soak", type=float, metavar="MINUTES")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: {', '.join(ROWS)}")
    args = parser.parse_args()
    with Namespace() as net, tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # for the recordings
        lab = Lab(net, folder, args)
        return int(not (soak(lab, args.soak) if args.soak else table(lab, args.rows)))


if __name__ == "__main__":
    sys.exit(main())
