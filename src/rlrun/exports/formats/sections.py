"""Checks a part of a producer's YAML, and names the field that is wrong."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rlrun.errors import bad_input
from rlrun.exports.raw import describe

Section = TypeVar("Section", bound=BaseModel)


def parse(path: Path, model: type[Section], data: Any, where: str = "") -> Section:
    """`where` is the part's own key, with a dot after it."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        key, found, expected = describe(error.errors()[0])
        fix = "correct it, or export the policy again"
        raise bad_input(path, where + key, found=found, expected=expected, fix=fix) from None
