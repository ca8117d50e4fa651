"""The Unitree remote as an operator's input."""

from __future__ import annotations

import math

from rlrun.robots.unitree.remote import LOST_AFTER, SILENT, decode_remote
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.pad import Pad


class RemoteInput:
    def __init__(self, heard_at: float = -math.inf) -> None:
        self.can_stop = False
        self._heard_at = heard_at
        self._pad = Pad()

    def read(self, now: float, data: bytes | None) -> list[OperatorInput]:
        """`data` is the newest state's, or None while no state can be trusted."""
        if data is None:
            self._pad = Pad()  # what is pressed meanwhile must not act when the link returns
            return []
        if data != SILENT:
            self._heard_at = now
        self.can_stop = now - self._heard_at < LOST_AFTER
        remote = decode_remote(data)
        reading = self._pad.read(now, remote.buttons, remote.ly, -remote.lx, -remote.rx)
        return [reading] if reading else []
