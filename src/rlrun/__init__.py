"""rlrun takes a reinforcement-learning policy from its export folder to a Unitree G1."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlrun.errors import InputError, Refused
    from rlrun.exports.loading import load_policy
    from rlrun.policy.policy import Policy
    from rlrun.policy.terms import observation_term
    from rlrun.robots.state import JointCommand, RobotState
    from rlrun.session.backends import Outcome, Real, Sim
    from rlrun.session.session import Session

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "JointCommand",
    "Outcome",
    "Policy",
    "Real",
    "Refused",
    "RobotState",
    "Session",
    "Sim",
    "load_policy",
    "observation_term",
]

# Imported on first use, so that `rlrun --help` does not wait for numpy and onnxruntime.
_MODULES = {
    "InputError": "errors",
    "JointCommand": "robots.state",
    "Policy": "policy.policy",
    "Refused": "errors",
    "RobotState": "robots.state",
    "Outcome": "session.backends",
    "Real": "session.backends",
    "Session": "session.session",
    "Sim": "session.backends",
    "load_policy": "exports.loading",
    "observation_term": "policy.terms",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rlrun' has no attribute {name!r}")
    return getattr(import_module(f"rlrun.{_MODULES[name]}"), name)
