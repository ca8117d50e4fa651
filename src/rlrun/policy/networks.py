"""All of a policy's networks: its encoders, and then the one that acts."""

from __future__ import annotations

import math

from rlrun.policy.network import Network
from rlrun.policy.spec import PolicySpec
from rlrun.robots.components import Components
from rlrun.robots.state import Array


class Networks:
    """Write `observation`, call `run`, and read `action`."""

    def __init__(self, spec: PolicySpec, observation: Array) -> None:
        start = spec.network.width
        self._actor = Network(spec.network, observation[:start])
        self.action = self._actor.action
        self._standing = None
        if spec.standing_network:
            self._standing = Network(spec.standing_network, observation[:start], self.action)
        self._standing_below = spec.standing_below
        outputs = {
            part.term.params["encoder"]: observation[part.slice]
            for part in spec.slices
            if part.term.name == "encoded"
        }
        self._encoders = []
        for name, ports in spec.encoders.items():
            own = observation[start : start + ports.width]
            self._encoders.append(Network(ports, own, outputs[name]))
            start += ports.width
        self._last = self._actor

    def reset(self) -> None:
        """Clear every recurrent state."""
        for network in filter(None, (self._actor, self._standing, *self._encoders)):
            network.reset()

    def run(self, time_step: int, velocity: Components) -> None:
        """One step. `velocity` is the command, which chooses between two networks that act."""
        for encoder in self._encoders:
            encoder.run(time_step)
        if self._standing:
            stands = math.hypot(*velocity) <= self._standing_below
            self._last = self._standing if stands else self._actor
        self._last.run(time_step)

    def prefetch(self, every: bool = False) -> None:
        """Run those of the last step, or else `every` one, and throw their outputs away."""
        for network in (*self._encoders, self._last):
            network.prefetch()
        if every and self._standing:
            self._standing.prefetch()
