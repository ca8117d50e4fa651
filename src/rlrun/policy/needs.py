"""Finds which of a step's optional inputs a user's term reads, so that it is given them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import CodeType
from typing import Any

from rlrun.policy.commands import VELOCITY
from rlrun.policy.terms import NEEDS, Term, TermContext


class _Watched:
    """Stands in for an object, and notes the name of every attribute that is read."""

    def __init__(self, target: object, seen: set[str]) -> None:
        self._target = target
        self._seen = seen

    def __getattr__(self, name: str) -> Any:
        self._seen.add(name)
        value = getattr(self._target, name)
        return _Watched(value, self._seen) if name == "state" else value


def inputs_read(term: Term, params: Mapping[str, Any], probe: TermContext) -> set[str]:
    """Those of NEEDS that the term reads on the step `probe`, or names anywhere in its own code.

    The first finds what its helpers read, and the second what it reads only on later steps.
    """
    seen: set[str] = set()
    term.function(_Watched(replace(probe, memory={}), seen), **params)
    if code := getattr(term.function, "__code__", None):
        seen |= {VELOCITY, "lin_vel", "torso_pos"}.intersection(_names(code))
    return seen.intersection(NEEDS)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
