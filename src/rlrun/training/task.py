"""A task is a table of named terms. Each is a small function with one number."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from rlrun.errors import bad_input

Function = TypeVar("Function", bound=Callable[..., Any])
KINDS = ("rewards", "terminations", "randomisation", "disturbances", "curriculum")


@dataclass(frozen=True)
class TaskTerm:
    """A function and its weight, limit or size. At 0 it is left out."""

    function: Callable[..., Any]
    number: float


@dataclass(frozen=True)
class Task:
    """Its terms by `kind.name`. The methods are decorators that add one."""

    terms: MutableMapping[str, TaskTerm] = field(default_factory=dict)

    def reward(self, weight: float) -> Callable[[Function], Function]:
        """`function(env)` gives each robot's reward per second, before its weight."""
        return self._register("rewards", weight)

    def termination(self, limit: float) -> Callable[[Function], Function]:
        """`function(env)` gives a figure for each robot. Above the limit, that robot has failed."""
        return self._register("terminations", limit)

    def randomisation(self, size: float) -> Callable[[Function], Function]:
        """`function(env, rows, size)` changes the robots that are about to start an episode."""
        return self._register("randomisation", size)

    def disturbance(self, size: float) -> Callable[[Function], Function]:
        """`function(env, size)` is called before every step."""
        return self._register("disturbances", size)

    def curriculum(self, number: float) -> Callable[[Function], Function]:
        """`function(env, number)` is called after every iteration."""
        return self._register("curriculum", number)

    def of_kind(self, kind: str) -> Iterator[tuple[str, Callable[..., Any], float]]:
        """The name, function and number of each that is not left out."""
        for key, term in self.terms.items():
            if key.startswith(f"{kind}.") and term.number:
                yield key.partition(".")[2], term.function, term.number

    def with_numbers(self, numbers: Mapping[str, float]) -> Task:
        """A copy in which the terms with these keys have other numbers."""
        changed = {key: replace(self.terms[key], number=value) for key, value in numbers.items()}
        return Task({**self.terms, **changed})

    def _register(self, kind: str, number: float) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            key = f"{kind}.{function.__name__}"
            built_in = function.__module__.startswith("rlrun.")
            self.terms[key] = TaskTerm(function if built_in else _guarded(key, function), number)
            return function

        return register


def _guarded(key: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's term, which is named if it fails, and before it can spoil the networks."""
    measures = key.startswith(("rewards.", "terminations."))
    expected = "one finite number for each robot" if measures else "Python that runs"

    def call(env: Any, *others: Any) -> Any:
        try:
            values = function(env, *others)
            if measures and np.shape(values) != (env.count,):
                raise ValueError(f"the shape {np.shape(values)}, for {env.count} robots")
            if measures and not (np.isfinite(values) | env.diverged).all():
                raise ValueError("a NaN or an infinity")
        except Exception as error:
            found = f"{type(error).__name__}: {error}"
            file = function.__code__.co_filename
            raise bad_input(file, key, found=found, expected=expected, fix="correct it") from None
        return values

    return call
