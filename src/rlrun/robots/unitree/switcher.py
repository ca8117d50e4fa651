"""The motion switcher: the robot's service that starts and stops its built-in controller."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from rlrun.robots.unitree import dds

CHECK_MODE, SELECT_MODE, RELEASE_MODE = 1001, 1002, 1003
BUSY = 7002  # the reply's code for "try again"
UNNAMED = "unnamed"  # stands for a controller whose name the robot does not give
CHECK_TIMEOUT = 1.0  # for the reply to a question, s
CHANGE_TIMEOUT = 5.0  # for the reply to a release or a selection, as Unitree's examples allow, s
PATIENCE = 30.0  # for a switcher that is busy or silent, s
NAMED_S = 12.0  # for which a released controller may still be named; in debug mode it always is
REFUSALS = 3  # after which asking again is no use
_RETRY_S = 0.5
_POLL_S = 0.01


class Release(Enum):
    """How a release ended."""

    DONE = auto()
    STILL_NAMED = auto()  # the robot agreed, and yet names a controller
    REFUSED = auto()  # its controller runs on
    UNKNOWN = auto()  # it may have happened


class MotionSwitcher:
    """Make it a while before its first use, for DDS to find the service. A simulator has none.

    It calls `poll` every few milliseconds while it waits. `code` is that of the last reply.
    """

    def __init__(self, bus: dds.Bus, poll: Callable[[], object] = lambda: None) -> None:
        self._requests = bus.writer(dds.REQUEST)
        self._replies = bus.inbox(dds.RESPONSE, depth=16)  # every client's
        self._poll = poll
        self._asked: dict[int, int] = {}  # the API of each unanswered request, by its id
        self.code: int | None = None

    def active(self, patience: float = 0.0) -> str | None:
        """The built-in controller's name: empty once released, and None with no answer.

        `patience` is how long to go on asking a service that is busy or not yet found, s.
        """
        end = time.monotonic() + patience
        # A reply is lost if the service has not yet found our reader.
        reply = self._call(CHECK_MODE) or self._call(CHECK_MODE)
        while (not reply or self.code == BUSY) and time.monotonic() < end:
            self._sleep(0.05)
            reply = self._call(CHECK_MODE)
        if reply and self.code == 0:
            with suppress(ValueError, KeyError, TypeError):
                return str(json.loads(reply.data)["name"])
        return UNNAMED if reply else None

    def release(self) -> Release:
        """Stop the built-in controller. The robot goes limp."""
        end = time.monotonic() + PATIENCE
        agreed_at = None
        refusals = 0
        while time.monotonic() < end and refusals < REFUSALS:
            self._call(RELEASE_MODE)
            code = self.code
            if code == 0:
                agreed_at = agreed_at or time.monotonic()
            elif code not in (None, BUSY) and not agreed_at:
                refusals += 1
            name = self.active()
            if name == "":
                return Release.DONE
            if agreed_at and name not in (None, UNNAMED) and time.monotonic() - agreed_at > NAMED_S:
                break
            self._sleep(_RETRY_S)
        self.code = code
        if agreed_at:
            return Release.STILL_NAMED
        return Release.REFUSED if refusals == REFUSALS else Release.UNKNOWN

    def select(self, name: str) -> bool:
        """Start the built-in controller of this name again. Returns whether the robot agreed."""
        end = time.monotonic() + PATIENCE
        while True:
            self._call(SELECT_MODE, {"name": name})
            if self.code not in (None, BUSY) or time.monotonic() > end:
                return self.code == 0
            self._sleep(_RETRY_S)

    def _call(self, api: int, parameter: dict[str, str] | None = None) -> Any:
        """The reply, if any. A late one to an earlier call of the same kind counts too."""
        self.code = None
        if not dds.has_reader(self._requests):
            return None
        if api != CHECK_MODE:  # what a question is answered from now on must be newer than this
            self._asked = {key: asked for key, asked in self._asked.items() if asked == api}
        identity = dds.Identity(time.monotonic_ns(), api)
        self._asked[identity.id] = api
        header = dds.RequestHeader(identity, dds.Lease(0), dds.RequestPolicy(0, False))
        self._requests.write(dds.Request(header, json.dumps(parameter or {}), []))
        end = time.monotonic() + (CHECK_TIMEOUT if api == CHECK_MODE else CHANGE_TIMEOUT)
        while time.monotonic() < end:
            self._poll()
            for reply in reversed(self._replies.take(_POLL_S)):
                if self._asked.get(reply.header.identity.id) == api:
                    self._asked = {key: asked for key, asked in self._asked.items() if asked != api}
                    self.code = reply.header.status.code
                    return reply
        return None

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._poll()
            time.sleep(_POLL_S)
