"""A run's policies: from --locomotion and --skill, from a YAML table, or the bundled ones."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlrun.cli.options import export_options
from rlrun.errors import bad_input
from rlrun.exports.formats import read_export
from rlrun.exports.resolve import build_spec
from rlrun.files import read_yaml
from rlrun.fsm.skills import LOCOMOTION, Skills
from rlrun.robots.robot import Robot, load_robot

_SHAPE = "`locomotion: ENTRY` and `skills: {NAME: ENTRY}`, an ENTRY being PATH or {path:, set:}"


@dataclass
class Row:
    path: Path
    name: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)


def load_skills(args: argparse.Namespace) -> Skills:
    walker, skills = _read_table(args.skills) if args.skills else (None, [])
    walker = Row(args.locomotion, LOCOMOTION) if args.locomotion else walker
    skills += [Row(path) for path in args.skill]
    rows = [
        walker or Row(load_robot(args.robot).starter("walk"), LOCOMOTION),
        *(skills or [Row(load_robot(args.robot).starter("dance"), "dance")]),
    ]
    return build_skills(args, load_robot(args.robot), rows, [r for r in (walker, *skills) if r])


def build_skills(
    args: argparse.Namespace, robot: Robot, rows: list[Row], given: list[Row]
) -> Skills:
    """The first row is locomotion. A --set without a name is for the one row that the user gave."""
    overrides = export_options(args)
    drafts = [read_export(row.path) for row in rows]
    for row, draft in zip(rows, drafts, strict=True):
        row.name = row.name or draft.name
    for key, value in overrides.items():
        name, _, setting = key.rpartition(":")
        meant = [row for row in rows if row.name == name] if name else given
        if len(meant) != 1:
            expected = " or ".join(f"{row.name}:{setting}=..." for row in rows)
            raise bad_input(
                "--set", key, found="no single policy", expected=expected, fix="name the policy"
            )
        meant[0].overrides[setting] = value
    walk, *others = (
        build_spec(replace(draft, name=str(row.name)).overridden(row.overrides))
        for row, draft in zip(rows, drafts, strict=True)
    )
    return Skills(robot, walk, others)


def _read_table(path: Path) -> tuple[Row | None, list[Row]]:
    """Paths are relative to the table."""

    def require(holds: bool, where: str, found: Any) -> None:
        if not holds:
            raise bad_input(path, where, found=repr(found)[:200], expected=_SHAPE, fix="correct it")

    def row(name: str, entry: Any) -> Row:
        entry = entry if isinstance(entry, dict) else {"path": entry}
        settings = entry.get("set") or {}
        shaped = isinstance(entry.get("path"), str) and isinstance(settings, dict)
        require(shaped and entry.keys() <= {"path", "set"}, name, entry)
        overrides = {str(key): value for key, value in settings.items()}
        return Row(path.parent / Path(entry["path"]).expanduser(), name, overrides)

    table = read_yaml(path)
    require(table.keys() <= {"format_version", LOCOMOTION, "skills"}, "top level", list(table))
    if str(version := table.get("format_version", 1)) != "1":
        raise bad_input(
            path, "format_version", found=repr(version), expected="1", fix="upgrade rlrun"
        )
    skills = table.get("skills") or {}
    require(isinstance(skills, dict), "skills", skills)
    walker = row(LOCOMOTION, table[LOCOMOTION]) if table.get(LOCOMOTION) else None
    return walker, [row(str(name), entry) for name, entry in skills.items()]
