"""From a path to a policy, in three steps: read, check, bind to a robot."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from rlrun.exports.formats import read_export
from rlrun.exports.resolve import Export, build_spec
from rlrun.policy.policy import Policy
from rlrun.robots.robot import load_robot


def load_spec(path: str | PathLike[str], overrides: Mapping[str, Any] | None = None) -> Export:
    """Read and check an export, with `overrides` as --set gives them."""
    return build_spec(read_export(Path(path)).overridden(overrides or {}))


def load_policy(
    path: str | PathLike[str],
    robot: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Policy[Export]:
    """Load an export, for `robot` or else the one it was made for. Raises InputError if it is bad.

    `policy.spec.draft.notes` holds what the user should be told about the files.
    """
    spec = load_spec(path, overrides)
    return Policy(spec, load_robot(robot) if robot else spec.robot)
