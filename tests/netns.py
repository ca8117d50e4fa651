"""A network namespace with only a loopback interface, for every test that starts DDS or ROS.

with Namespace() as net:
    process = net.start([sys.executable, "-m", "rlrun", "virtual-robot"], stdout=PIPE)
"""

import os
import signal
import subprocess
from contextlib import suppress

import pytest


class Namespace:
    """Skips the test where none can be made. On leaving, kills what was started in it."""

    def __enter__(self):
        # Real root keeps its right to real-time priority only outside a user namespace.
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        script = "ip link set lo up && echo ready && exec cat"
        try:
            self._holder = subprocess.Popen(
                ["unshare", "--net", *user, "sh", "-c", script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        except FileNotFoundError:
            pytest.skip("needs unshare")
        if self._holder.stdout.readline() != b"ready\n":
            self._holder.communicate()
            pytest.skip("needs a network namespace (unshare and ip)")
        self.prefix = ["nsenter", f"--target={self._holder.pid}", "--net"]
        self.prefix += ["--user", "--preserve-credentials"] if user else []
        self._started = []
        return self

    def start(self, command, **options):
        """As `subprocess.Popen`, in a session of its own, with no stdin unless one is given."""
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True, **options}
        self._started.append(subprocess.Popen([*self.prefix, *map(str, command)], **options))
        return self._started[-1]

    def __exit__(self, *_):
        for process in self._started:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self._holder.communicate()
