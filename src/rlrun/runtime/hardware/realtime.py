"""Asking Linux to run this thread on time. Each request says whether it was granted."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path

# Below the kernel's interrupt threads (50), which deliver the robot's packets.
SIMULATOR_PRIORITY, LOOP_PRIORITY, WATCHDOG_PRIORITY = 30, 40, 41
_ALLOW = "allow `{}` in /etc/security/limits.conf"
NO_PRIORITY = f"no real-time priority, so load can delay the loop: {_ALLOW.format('rtprio 49')}"
NO_LOCK = f"memory is not locked against swapping: {_ALLOW.format('memlock unlimited')}"
_MCL_CURRENT = 1


def raise_priority(priority: int, thread: int = 0) -> bool:
    """By default for the calling thread. Priority 0 is the ordinary one."""
    policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
    try:
        os.sched_setscheduler(thread, policy, os.sched_param(priority))
    except OSError:
        return False
    return True


def raise_all_threads(priority: int) -> bool:
    """Call it last: setting up at this priority could starve another robot's loop."""
    return all(
        raise_priority(priority, int(task.name)) for task in Path("/proc/self/task").iterdir()
    )


def lock_memory() -> bool:
    """Keep what is mapped now from being swapped out. False if that is not allowed."""
    return bool(ctypes.CDLL(None).mlockall(_MCL_CURRENT) == 0)
