"""Runs independent jobs on all cores, and leaves no thread or process behind."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_work: tuple[Callable[[Any], Any], Sequence[Any]]  # set in a worker only


def cores() -> int:
    """How many processor cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """How many processes to use, and a callback that takes a label, jobs done and their total."""

    jobs: int = field(default_factory=cores)
    progress: Callable[[str, int, int], None] = lambda _label, _done, _total: None

    def map(
        self, label: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """`function` of each item, in order.

        Workers are forked, so they inherit the loaded networks; only results are pickled.
        """
        jobs = min(self.jobs, len(items))
        pool = None
        results = []
        if jobs > 1:
            context = multiprocessing.get_context("fork")
            pool = ProcessPoolExecutor(jobs, context, _init_worker, (function, items))
        try:
            self.progress(label, 0, len(items))
            for result in _submit(pool, len(items)) if pool else map(function, items):
                results.append(result)
                self.progress(label, len(results), len(items))
        finally:
            if pool:
                pool.shutdown(cancel_futures=True)
        return results


def _submit(pool: ProcessPoolExecutor, count: int) -> Iterator[Any]:
    """Start the jobs. Python drops a signal during a fork, so they are blocked until then."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
    try:
        return pool.map(_run, range(count))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _init_worker(function: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _work
    _work = function, items
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(index: int) -> Any:
    function, items = _work
    return function(items[index])
