"""The Unitree remote as an operator's input."""

from __future__ import annotations

import math

from rlrun.robots.unitree.remote import LOST_AFTER, SILENT, decode_remote
from rlrun.runtime.mux import SILENCE_S, OperatorInput
from rlrun.runtime.pad import Pad


class RemoteInput:
    """`can_stop` says whether it has been in range lately."""

    def __init__(self) -> None:
        self.can_stop = False
        self._heard_at = -math.inf
        self._read_at = -math.inf
        self._pad = Pad()

    def read(self, now: float, data: bytes | None) -> list[OperatorInput]:
        """`data` is the newest state's, or None while no state is fresh."""
        if data is None:
            return []
        if now - self._read_at > SILENCE_S:
            self._pad = Pad()  # what was pressed long ago must not act when the link returns
        self._read_at = now
        if data != SILENT:
            self._heard_at = now
        self.can_stop = now - self._heard_at < LOST_AFTER
        remote = decode_remote(data)
        given = self._pad.read(now, remote.buttons, remote.ly, -remote.lx, -remote.rx)
        return [given] if given else []
