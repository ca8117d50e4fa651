"""The virtual robot and `rlrun --real` as separate processes, seen only from outside."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path
from subprocess import PIPE

RLRUN = [sys.executable, "-m", "rlrun"]
PATIENCE = 30  # s, for a loaded machine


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

    def until(self, text, patience=PATIENCE):
        """Skip to the next line that contains `text`."""
        end = time.monotonic() + patience
        try:
            while (line := self._queue.get(timeout=max(end - time.monotonic(), 0))) is not None:
                if text in line:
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

    def press(self, chord, seconds=0.1):
        """The next line waits until the buttons are up again."""
        self.process.stdin.write(f"press {chord} {seconds}\nwait {seconds + 0.05:g}\n".encode())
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

    def reach(self, state):
        """From passive, by the remote alone."""
        if state != "passive":
            self.press("A")
            self.sees("posture")
        if state not in ("passive", "get_up"):
            time.sleep(2.3)
            self.press("R1+up")
            self.sees("policy")
        if state == "dance":
            self.press("R1+down")
            time.sleep(1.4)
        if state == "get_down":
            self.press("B", 1)
            self.sees("posture")


class Run:
    def __init__(self, robot, folder, *flags, name=None, **options):
        self._json = Path(folder) / f"{time.monotonic_ns()}.json"
        command = [*RLRUN, "--robot", name or robot.name, "--real", "--interface", "lo"]
        command += ["--json", self._json, "--skip-validation", *flags]
        options = {"stdout": PIPE, "stderr": subprocess.STDOUT, **options}
        self.process = robot.net.start(command, cwd=folder, **options)
        self.pid = self.process.pid
        self.log = Lines(self.process.stdout) if self.process.stdout else None

    @property
    def loop_pid(self):
        """The child that is a fork, not another program."""
        own = Path(f"/proc/{self.pid}")
        children = (own / f"task/{self.pid}/children").read_text().split()
        command = (own / "cmdline").read_bytes()
        return next(int(c) for c in children if Path(f"/proc/{c}/cmdline").read_bytes() == command)

    def finish(self, signal=None):
        """The exit status and the JSON, after sending `signal` to the whole process group."""
        if signal:
            os.killpg(self.pid, signal)
        status = self.process.wait(PATIENCE)
        return status, json.loads(self._json.read_text()) if self._json.exists() else None
