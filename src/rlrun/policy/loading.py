"""From a path to a policy, in three steps: read, check, bind to a robot."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from rlrun.policy.formats import read_export
from rlrun.policy.policy import Policy
from rlrun.policy.spec import PolicySpec, build_spec
from rlrun.robots.robot import load_robot


def starter_path(robot: str, skill: str) -> Path:
    """The folder of a bundled skill: "walk" or "dance"."""
    return Path(__file__).parent / "starter" / robot / skill


def load_spec(path: str | PathLike[str], overrides: Mapping[str, Any] | None = None) -> PolicySpec:
    return build_spec(read_export(Path(path)).overridden(overrides or {}))


def load_policy(
    path: str | PathLike[str],
    robot: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Policy:
    """Load an export, for `robot` or else the one it was made for. Raises InputError if it is bad.

    `policy.spec.draft.notes` holds what the user should be told about the files.
    """
    spec = load_spec(path, overrides)
    return Policy(spec, load_robot(robot) if robot else spec.robot)
