"""The errors that users are meant to see: bad input, or a refusal before anything moved."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """The command line prints it without a traceback and exits with status 2."""

    def __init__(self, message: str, kind: str = "load", fix: str = "") -> None:
        super().__init__(message)
        self.kind = kind  # the cause that `rlrun validate` reports
        self.fix = fix


class Refused(InputError):
    """A request, a command or a start that was well-formed, but is not allowed as things are."""


def bad_input(
    file: Path | str, field: str, *, found: str, expected: str, fix: str, kind: str = "load"
) -> InputError:
    """An error that names the file, the field, what was found and expected, and the next step."""
    lines = f"{file}: {field}\n  found:    {found}\n  expected: {expected}\n  next:     {fix}"
    return InputError(lines, kind, fix)


def plural(noun: str, count: int) -> str:
    """The noun, with an s unless there is one."""
    return noun if count == 1 else f"{noun}s"


def nearest(name: str, valid: Iterable[str]) -> str:
    """The valid name that is most like `name`."""
    return difflib.get_close_matches(name, list(valid), n=1, cutoff=0)[0]
