"""The motion switcher: the robot's service that starts and stops its built-in controller."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from typing import Any

from rlrun.errors import InputError
from rlrun.robots.unitree import dds

CHECK_MODE, RELEASE_MODE = 1001, 1003
REPLY_TIMEOUT = 1.0  # s
RELEASE_TIMEOUT = 6.0  # s


class MotionSwitcher:
    """Make it a while before its first use, for DDS to find the service. A simulator has none."""

    def __init__(self, bus: dds.Bus) -> None:
        self._requests = bus.writer(dds.REQUEST)
        self._replies = bus.inbox(dds.RESPONSE, depth=16)  # every client's

    def active(self, patience: float = 0.0) -> str | None:
        """The built-in controller's name: empty once released, and None with no answer.

        `patience` is how long to go on asking, s, for a service that DDS may be slow to find.
        """
        end = time.monotonic() + patience
        # A reply is lost if the service has not yet found our reader.
        reply = self._call(CHECK_MODE) or self._call(CHECK_MODE)
        while not reply and time.monotonic() < end:
            time.sleep(0.05)
            reply = self._call(CHECK_MODE)
        if reply and reply.header.status.code == 0:
            with suppress(ValueError, KeyError, TypeError):
                return str(json.loads(reply.data)["name"])
        return "unnamed" if reply else None

    def release(self) -> bool:
        """The robot goes limp. False if it agrees yet names a controller, as in debug mode."""
        end = time.monotonic() + RELEASE_TIMEOUT
        agreed = False
        while time.monotonic() < end:
            reply = self._call(RELEASE_MODE)
            agreed |= bool(reply) and reply.header.status.code == 0
            if self.active() == "":
                return True
            time.sleep(0.5)
        if not agreed:
            answer = f"error {reply.header.status.code}" if reply else "no answer"
            raise InputError(
                f"the robot did not release its built-in controller ({answer}), and no command "
                "was sent. Hang it, press L2+R2 on the remote for debug mode, and try again"
            )
        return False

    def _call(self, api: int) -> Any:
        if not dds.has_reader(self._requests):
            return None
        identity = dds.Identity(time.monotonic_ns(), api)
        header = dds.RequestHeader(identity, dds.Lease(0), dds.RequestPolicy(0, False))
        self._requests.write(dds.Request(header, "{}", []))
        end = time.monotonic() + REPLY_TIMEOUT
        while (left := end - time.monotonic()) > 0:
            for reply in self._replies.take(left):
                if reply.header.identity.id == identity.id:
                    return reply
        return None
