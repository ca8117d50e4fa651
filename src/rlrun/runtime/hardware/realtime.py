"""Asking Linux to run this thread on time. Each request says whether it was granted."""

from __future__ import annotations

import ctypes
import os

# Below the kernel's interrupt threads (50), which deliver the robot's packets.
SIMULATOR_PRIORITY, LOOP_PRIORITY, WATCHDOG_PRIORITY = 30, 40, 41
_ALLOW = "allow `{}` in /etc/security/limits.conf"
NO_PRIORITY = f"no real-time priority, so load can delay the loop: {_ALLOW.format('rtprio 49')}"
NO_LOCK = f"memory is not locked against swapping: {_ALLOW.format('memlock unlimited')}"
_MCL_CURRENT = 1


def raise_priority(priority: int) -> bool:
    """For the calling thread, and any that it starts later."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    except OSError:
        return False
    return True


def lock_memory() -> bool:
    return bool(ctypes.CDLL(None).mlockall(_MCL_CURRENT) == 0)
