"""Which policies a run gets: those named directly or in a table, or else the bundled ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from rlrun.errors import bad_input
from rlrun.exports.raw import describe
from rlrun.exports.trackers import library_in
from rlrun.files import read_yaml
from rlrun.fsm.skills import GET_DOWN, GET_UP, LOCOMOTION, STREAM
from rlrun.robots.robot import Robot
from rlrun.session.backends import StrPath

TABLE_VERSION = 1
Entry = StrPath | Mapping[str, Any]  # a path, or {"path": PATH, "set": {KEY: VALUE}}
ROLES = {LOCOMOTION: LOCOMOTION, "tracker": STREAM, GET_UP: GET_UP, GET_DOWN: GET_DOWN}  # by key
_SHAPE = (
    f"`skills: {{NAME: ENTRY}}`, or an ENTRY for {', '.join(ROLES)}; "
    "an ENTRY being PATH or {path:, ...}"
)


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
    tracker: _Short | None = None
    get_up: _Short | None = None
    get_down: _Short | None = None
    skills: dict[str, _Short] | None = None


@dataclass
class Choice:
    """One policy of a run, before it is loaded."""

    path: Path
    name: str | None = None  # default: the export's own
    overrides: dict[str, Any] = field(default_factory=dict)
    named: bool = True  # by the user; if not, it is a bundled one or a recording's
    role: str | None = None  # a value of ROLES; None for a skill


def choose(
    robot: Robot,
    entries: Mapping[str, Entry | None],
    skills: Mapping[str, Entry] | Sequence[StrPath] | None,
    table: StrPath | None,
) -> list[Choice]:
    """The walker, the skills, and then the others. `entries` has keys of ROLES.

    The bundled dance comes only if nothing at all is named.
    """
    by_role: dict[str, Choice] = {}
    chosen = None
    if table is not None:
        by_role, chosen = _read(read_yaml(Path(table)), Path(table), Path(table).parent)
    listed = isinstance(skills, Sequence) and all(isinstance(p, str | PathLike) for p in skills)
    if isinstance(skills, str) or not (listed or isinstance(skills, Mapping | None)):
        found, expected = repr(skills), "a list of paths, or a mapping from names to paths"
        raise bad_input("Session", "skills", found=found, expected=expected, fix="correct it")
    given = {key: entry for key, entry in entries.items() if entry is not None}
    named = skills if isinstance(skills, Mapping) else None
    own_roles, own = _read({"skills": named, **given}, "Session", Path())
    if skills is not None:
        chosen = (chosen or []) + (own if own is not None else [Choice(Path(p)) for p in skills])
    by_role |= own_roles
    if chosen and STREAM in by_role:
        chosen = [each for choice in chosen for each in _with_folders_opened(choice)]
    if not by_role and chosen is None:
        chosen = [Choice(robot.starter("dance"), "dance", named=False)]
    bundled = Choice(robot.starter("walk"), LOCOMOTION, named=False, role=LOCOMOTION)
    return [by_role.pop(LOCOMOTION, bundled), *(chosen or []), *by_role.values()]


def _with_folders_opened(choice: Choice) -> list[Choice]:
    """A folder of clips is a skill for each."""
    clips = [] if choice.name else library_in(choice.path)
    return [Choice(clip) for clip in clips] or [choice]


def _read(
    data: Mapping[str, Any], origin: Path | str, folder: Path
) -> tuple[dict[str, Choice], list[Choice] | None]:
    """A table's policies by role, and its skills if it names any. Paths are from `folder`."""
    if str(version := data.get("format_version", TABLE_VERSION)) != str(TABLE_VERSION):
        found, expected = repr(version), str(TABLE_VERSION)
        raise bad_input(
            origin, "format_version", found=found, expected=expected, fix="upgrade rlrun"
        )
    for key in ROLES:
        if data.get(key, "") is None:  # else the bundled walker, or a ramp, would take its place
            fix = "name the policy, or delete the line"
            raise bad_input(origin, key, found="no value", expected=_SHAPE, fix=fix)
    try:
        table = _Table.model_validate(data)
    except ValidationError as error:
        key, found, _ = describe(error.errors()[0])
        raise bad_input(origin, key, found=found, expected=_SHAPE, fix="correct it") from None

    def choice(name: str, entry: _Entry, role: str | None = None) -> Choice:
        waiver = {} if entry.waive is None else {"waive": entry.waive}
        return Choice(folder / entry.path.expanduser(), name, (entry.set or {}) | waiver, role=role)

    entries = {key: getattr(table, key) for key in ROLES}
    by_role = {ROLES[k]: choice(k, entry, ROLES[k]) for k, entry in entries.items() if entry}
    if table.skills is None:
        return by_role, None
    return by_role, [choice(name, entry) for name, entry in table.skills.items()]
