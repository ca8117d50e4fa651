"""Runs the installed command as a user would, with no display and no terminal."""

import os
import subprocess
import sys

RLRUN = [sys.executable, "-m", "rlrun"]
FAST = ["--sim", "mujoco", "--headless", "--fast"]


def environment():
    return {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY")}


def rlrun(*arguments, status=0, **options):
    """Returns all that it printed."""
    done = subprocess.run(
        [*RLRUN, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        env=environment(),
        **options,
    )
    assert done.returncode == status and "Traceback" not in done.stdout, done.stdout
    return done.stdout
