"""A run's policies: those that the user names, directly or in a table, or else the bundled ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from rlrun.errors import bad_input
from rlrun.exports.formats import read_export
from rlrun.exports.raw import describe
from rlrun.exports.resolve import Export, build_spec
from rlrun.files import read_yaml
from rlrun.fsm.skills import LOCOMOTION, Skills
from rlrun.robots import g1
from rlrun.robots.robot import Robot, load_robot
from rlrun.session.backends import StrPath

TABLE_VERSION = 1
Entry = StrPath | Mapping[str, Any]  # a path, or {"path": PATH, "set": {KEY: VALUE}}
_SHAPE = "`locomotion: ENTRY` and `skills: {NAME: ENTRY}`, an ENTRY being PATH or {path:, ...}"


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class _Entry(_Model):
    path: Path
    set: dict[str, Any] | None = None
    waive: Any = None  # as in a config.yaml, whose own it replaces


_Short = Annotated[_Entry, BeforeValidator(lambda v: v if isinstance(v, Mapping) else {"path": v})]


class _Table(_Model):
    format_version: Any = TABLE_VERSION
    locomotion: _Short | None = None
    skills: dict[str, _Short] | None = None


@dataclass
class Choice:
    """One policy of a run, before it is loaded."""

    path: Path
    name: str | None = None  # default: the export's own
    overrides: dict[str, Any] = field(default_factory=dict)
    named: bool = True  # by the user; if not, it is a bundled one or a recording's


def choose(
    robot: Robot,
    locomotion: Entry | None,
    skills: Mapping[str, Entry] | Sequence[StrPath] | None,
    table: StrPath | None,
) -> list[Choice]:
    """The walker, and then the skills. The bundled dance comes only if nothing at all is named."""
    walker = None
    chosen = None
    if table is not None:
        walker, chosen = _read(read_yaml(Path(table)), Path(table), Path(table).parent)
    listed = isinstance(skills, Sequence) and all(isinstance(p, str | PathLike) for p in skills)
    if isinstance(skills, str) or not (listed or isinstance(skills, Mapping | None)):
        found, expected = repr(skills), "a list of paths, or a mapping from names to paths"
        raise bad_input("Session", "skills", found=found, expected=expected, fix="correct it")
    named = skills if isinstance(skills, Mapping) else None
    given = {"skills": named} | ({} if locomotion is None else {LOCOMOTION: locomotion})
    own_walker, own = _read(given, "Session", Path())
    if skills is not None:
        chosen = (chosen or []) + (own if own is not None else [Choice(Path(p)) for p in skills])
    walker = own_walker or walker
    if walker is None and chosen is None:
        chosen = [Choice(robot.starter("dance"), "dance", named=False)]
    return [walker or Choice(robot.starter("walk"), LOCOMOTION, named=False), *(chosen or [])]


def _read(
    data: Mapping[str, Any], origin: Path | str, folder: Path
) -> tuple[Choice | None, list[Choice] | None]:
    """A table's walker and its skills, if it names any. Paths are relative to `folder`."""
    if str(version := data.get("format_version", TABLE_VERSION)) != str(TABLE_VERSION):
        found, expected = repr(version), str(TABLE_VERSION)
        raise bad_input(
            origin, "format_version", found=found, expected=expected, fix="upgrade rlrun"
        )
    if data.get(LOCOMOTION, "") is None:  # else the bundled walker would run in its place
        fix = "name the walker, or delete the line"
        raise bad_input(origin, LOCOMOTION, found="no value", expected=_SHAPE, fix=fix)
    try:
        table = _Table.model_validate(data)
    except ValidationError as error:
        key, found, _ = describe(error.errors()[0])
        raise bad_input(origin, key, found=found, expected=_SHAPE, fix="correct it") from None

    def choice(name: str, entry: _Entry) -> Choice:
        waiver = {} if entry.waive is None else {"waive": entry.waive}
        return Choice(folder / entry.path.expanduser(), name, (entry.set or {}) | waiver)

    walker = choice(LOCOMOTION, table.locomotion) if table.locomotion else None
    if table.skills is None:
        return walker, None
    return walker, [choice(name, entry) for name, entry in table.skills.items()]


class Policies:
    """The chosen exports, each read once and checked. The first is locomotion."""

    def __init__(self, robot: Robot, choices: list[Choice], overrides: Mapping[str, Any]) -> None:
        """A key of `overrides` is NAME:KEY, or just KEY for the one policy that the user named."""
        self.robot = robot
        self._choices = choices
        raws = [read_export(choice.path) for choice in choices]
        for choice, raw in zip(choices, raws, strict=True):
            choice.name = choice.name or raw.name
        for key, value in overrides.items():
            name, _, setting = key.rpartition(":")
            meant = [c for c in choices if (c.name == name if name else c.named)]
            if len(meant) != 1:
                expected = " or ".join(f"{choice.name}:{setting}=..." for choice in choices)
                fix = "name the policy"
                raise bad_input("--set", key, found="no single policy", expected=expected, fix=fix)
            meant[0].overrides[setting] = value
        self.exports: list[Export] = [
            build_spec(replace(raw, name=str(choice.name)).overridden(choice.overrides))
            for choice, raw in zip(choices, raws, strict=True)
        ]

    def skills(self, locked: Sequence[str] = ()) -> Skills:
        """A new table of them. With the waist `locked`, the bundled ones are the reduced G1's."""
        exports = list(self.exports)
        for place, choice in enumerate(self._choices):
            if locked and not choice.named:
                reduced = replace(choice, path=load_robot(g1.REDUCED).starter(choice.path.name))
                (exports[place],) = Policies(self.robot, [reduced], {}).exports
        return Skills(self.robot, exports[0], exports[1:])

    def notes(self) -> Iterator[str]:
        """What the user should be told about the files, a sentence each."""
        robot = self.robot
        walker = self.exports[0]
        for spec in self.exports:
            yield from (f"{spec.name}: {note}" for note in spec.draft.notes)
            if absent := [name for name in spec.joints if name not in robot.joint_names]:
                yield (
                    f"{spec.name}: {len(absent)} of its joints are not on {robot.name}. "
                    f"`rlrun validate --robot {robot.name}` tells if it copes"
                )
            ours = _biases(spec)
            theirs = _biases(walker)
            if other := [
                name for name in ours if abs(ours[name] - theirs.get(name, ours[name])) > 1e-3
            ]:
                yield (
                    f"{spec.name}: its encoder bias differs from the walker's at {other[0]} "
                    f"({ours[other[0]]:g} rad, not {theirs[other[0]]:g}), on one robot"
                )


def _biases(spec: Export) -> dict[str, float]:
    values = np.broadcast_to(spec.settings.bias, len(spec.joints)).tolist()
    return dict(zip(spec.joints, values, strict=True))
