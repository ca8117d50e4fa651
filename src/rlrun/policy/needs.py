"""Finds which of a step's optional inputs a user's term reads, so that it is given them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from types import CodeType
from typing import Any

from rlrun.policy.commands import VELOCITY
from rlrun.policy.terms import NEEDS, Term, TermContext


def _watched(record: Any, seen: set[str]) -> Any:
    """A copy of a dataclass that notes the name of every attribute that is read."""

    def read(self: object, name: str) -> Any:
        seen.add(name)
        return object.__getattribute__(self, name)

    kind = type("Watched", (type(record),), {"__getattribute__": read})
    return kind(**{field.name: getattr(record, field.name) for field in fields(record)})


def inputs_read(term: Term, params: Mapping[str, Any], probe: TermContext) -> set[str]:
    """Those of NEEDS that the term reads on the step `probe`, or names anywhere in its own code.

    The first finds what its helpers read, and the second what it reads only on later steps.
    """
    seen: set[str] = set()
    step = _watched(replace(probe, state=_watched(probe.state, seen), memory={}), seen)
    term.function(step, **params)
    if code := getattr(term.function, "__code__", None):
        seen |= {VELOCITY, "lin_vel", "torso_pos"}.intersection(_names(code))
    return seen.intersection(NEEDS)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
