"""The virtual robot and `rlrun --real` as separate processes, seen only from outside."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE

RLRUN = [sys.executable, "-m", "rlrun"]
PATIENCE = 45  # s, for a loaded machine


class Lines:
    """What a process prints, read as it comes."""

    def __init__(self, stream):
        self.seen, self._queue = [], queue.Queue()
        self._reader = threading.Thread(target=self._read, args=(stream,), daemon=True)
        self._reader.start()

    def _read(self, stream):
        with stream:
            for line in stream:
                self.seen.append(line.decode().rstrip())
                self._queue.put(self.seen[-1])
        self._queue.put(None)

    def everything(self):
        self._reader.join(PATIENCE)
        return "\n".join(self.seen)

    def skip(self):
        """All that has been printed so far."""
        with suppress(queue.Empty):
            while self._queue.get_nowait() is not None:
                pass
            self._queue.put(None)

    def until(self, text, patience=PATIENCE):
        """Skip to the next line that contains `text`, or any of several."""
        texts = [text] if isinstance(text, str) else text
        end = time.monotonic() + patience
        try:
            while (line := self._queue.get(timeout=max(end - time.monotonic(), 0))) is not None:
                if any(each in line for each in texts):
                    return line
        except queue.Empty:
            pass
        raise AssertionError(f"no {text!r} after:\n" + "\n".join(self.seen[-30:]))


class Robot:
    def __init__(self, net, name="g1_29", *flags):
        self.net, self.name = net, name
        command = [*RLRUN, "virtual-robot", "--headless", "--robot", name, *flags]
        self.process = net.start(command, stdin=PIPE, stdout=PIPE, bufsize=0)
        self.log = Lines(self.process.stdout)
        self.log.until("ready for")

    def do(self, line):
        """Returns when it took effect, on the monotonic clock."""
        self.process.stdin.write(f"{line}\n".encode())
        return float(self.log.until(line).split()[0])

    def press(self, chord, seconds=0.2):
        """The next line waits until the buttons are up again."""
        self.process.stdin.write(f"press {chord} {seconds}\nwait {seconds + 0.1:g}\n".encode())
        return float(self.log.until(f"press {chord}").split()[0])

    def sees(self, commands):
        return float(self.log.until(f"commands: {commands}").split()[0])

    def commands_since(self, moment):
        """Each change in what arrives on the wire."""
        changes = [line.split(" commands: ") for line in self.log.seen if " commands: " in line]
        return [kind for stamp, kind in changes if float(stamp) > moment]

    def where(self):
        self.process.stdin.write(b"where\n")
        position, held = self.log.until("pelvis at").split(" at ")[1].split(", ")
        return [float(x) for x in position.split()], held != "free"

    @property
    def commands(self):
        return ["none", *self.commands_since(0)][-1]

    @property
    def falls(self):
        return [line for line in self.log.seen if "FALL" in line]


def soon(condition):
    end = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.01)
    return result


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@contextmanager
def paused(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield time.monotonic()
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


class Run:
    def __init__(self, robot, folder, *flags, name=None, gate=False, **options):
        self.robot = robot
        self._json = Path(folder) / f"{time.monotonic_ns()}.json"
        command = [*RLRUN, "--robot", name or robot.name, "--real", "--interface", "lo"]
        command += ["--json", self._json, *([] if gate else ["--skip-validation"]), *flags]
        options = {"stdout": PIPE, "stderr": subprocess.STDOUT, **options}
        self.process = robot.net.start(command, cwd=folder, **options)
        self.pid = self.process.pid
        self.log = Lines(self.process.stdout) if self.process.stdout else None

    @property
    def loop_pid(self):
        """It is forked first, and the watchdog next."""
        return children(self.pid)[0]

    @property
    def watchdog_pid(self):
        return children(self.pid)[1]

    def in_control(self):
        self.log.until("in control")
        self.robot.sees("damping")
        return self

    def reach(self, state, skill="dance"):
        """From passive, by the remote and the gantry alone."""
        robot, log = self.robot, self.log
        if state != "passive":
            robot.do("gantry auto")
            robot.press("A")
            robot.sees("posture")
            log.until("→ get_up")
        if state not in ("passive", "get_up"):
            log.until("get_up is done")
            robot.press("R1+up")
            robot.sees("policy")
            log.until("→ locomotion")
        if state == skill:
            robot.press("R1+down")
            log.until(f"→ {skill}")
        if state == "get_down":
            self.get_down()
        return self

    def get_down(self):
        self.robot.do("gantry hold")
        self.robot.press("B", 1.2)
        self.robot.sees("posture")
        self.log.until("→ get_down")

    def finish(self, number=None):
        """The exit status and the JSON, after sending a signal to the whole process group."""
        if number:
            os.killpg(self.pid, number)
        status = self.process.wait(PATIENCE)
        return status, json.loads(self._json.read_text()) if self._json.exists() else None
