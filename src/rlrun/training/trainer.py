"""Learns, checks and saves in turn, until the policy has its margins or the time is up."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import psutil
import torch
from torch.utils.tensorboard import SummaryWriter

from rlrun.exports.resolve import Export
from rlrun.training import run_folder
from rlrun.training.checks import Check, Margins, check
from rlrun.training.jobs import NETWORK, Job
from rlrun.training.learner import Learner, Peers
from rlrun.training.mlp import read_mlp
from rlrun.training.settings import LearnerSettings
from rlrun.training.task import Task
from rlrun.training.tracking import Tracking
from rlrun.training.walking import Walking
from rlrun.validation.rollout import no_mujoco_warnings
from rlrun.validation.workers import Workers

SAVE_EVERY_S = 20.0
CHECK_SHARE = 0.1  # of the time
FIRST_CHECK = 30  # iterations, and the fewest between two checks
MORE_ERROR = 1.15  # the most that a continued policy may have, over its original's
HOPELESS_AFTER = 25_000_000  # samples in which a failing policy has got no further


class Resources(NamedTuple):
    """What a process trains on."""

    threads: int
    device: str  # of torch, for learning. The physics always runs on the processor
    peers: Peers


@dataclass
class Progress:
    """A run so far. The counts include those of the runs that it resumes."""

    samples: int = 0
    cpu_s: float = 0.0  # of the first process and its workers
    wall_s: float = 0.0
    checks: int = 0
    best_at: int = 0  # samples
    first_pass_cpu_s: float | None = None
    original: Check | None = None  # of the network that a user gave
    holds_original: bool = False
    best: Check | None = None
    latest: Check | None = None
    hard_moments: list[float] = field(default_factory=list)  # s into the motion
    figures: dict[str, float] = field(default_factory=dict)  # of the last iteration

    def too_loose(self, new: Check) -> bool:
        """Whether it has too much more error than an original that passes."""
        first = self.original
        return bool(
            first and first.passed and first.error and (new.error or 0) > MORE_ERROR * first.error
        )

    def is_best(self, new: Check) -> bool:
        """Of two alike the later is better, except that a user's original must be beaten."""
        if self.original and (new.rank <= self.original.rank or self.too_loose(new)):
            return False
        return self.best is None or new.rank >= self.best.rank

    @property
    def hopeless(self) -> bool:
        """Whether more training is unlikely to make it pass."""
        failing = self.best is not None and not self.best.passed
        return failing and self.samples - self.best_at > max(HOPELESS_AFTER, self.best_at)


class Trainer:
    """Under torchrun every process has one. Only the first checks, and writes to the folder."""

    def __init__(
        self,
        job: Job,
        spec: Export,
        task: Task,
        settings: LearnerSettings,
        margins: Margins,
        seed: int,
        resources: Resources,
        saved: dict[str, Any] | None,
    ) -> None:
        """`spec` is `job.trained()`, which the caller has built already."""
        threads, device, peers = resources
        self._job = job
        self._mlp = read_mlp(spec.network)
        self._margins = margins
        self._seed = seed
        self._critic_first = settings.critic_first
        self._workers = Workers(threads)
        self._peers = peers
        self._samples_each = settings.robots * settings.steps * peers.count
        self.progress = _progress_from(saved["progress"]) if saved else Progress()
        self.network: bytes = saved["network"] if saved else job.files[NETWORK]  # the best
        self._since = _cpu_seconds(), time.monotonic()

        own_seed = hash((seed, peers.rank, self.progress.samples)) % 2**32
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)  # which would slow the optimiser several times over
        torch.manual_seed(own_seed)
        kind = Tracking if spec.motion else Walking
        self._env = kind(spec, spec.robot, task, settings.robots, threads, own_seed)
        with no_mujoco_warnings():
            self._learner = Learner(self._env, self._mlp, settings, device, peers)
        if saved:
            self._learner.resume(saved["learner"])
            self._env.difficulty = max(self._env.difficulty, saved["difficulty"])
            if saved["margins"] != asdict(margins):  # then the best must be measured anew
                self.progress.best = None

    def run(self, deadline: float, show: Callable[[Progress, bool], None]) -> None:
        """Until `time.monotonic()` is `deadline`. `show` is told whether there is a new check."""
        with no_mujoco_warnings():
            if self._peers.rank:
                while not self._agree(False):
                    self._learner.iterate()
                return
            self._save()
            with SummaryWriter(str(self._job.folder / run_folder.LOG), flush_secs=10) as log:
                self._lead(deadline, show, log)

    def _lead(self, deadline: float, show: Callable[[Progress, bool], None], log: Any) -> None:
        progress = self.progress
        learner = self._learner
        if progress.best is None:
            original = [self._job.files[NETWORK]] * self._job.continues
            for network in dict.fromkeys(original + [self.network] * bool(progress.samples)):
                self._check(network)
                show(progress, True)
        saved_at = next_check = time.monotonic()
        checked_after = max(learner.iteration, self._critic_first)
        over = time.monotonic() >= deadline and progress.best is not None
        while not self._agree(over or self._finished):
            began = time.monotonic()
            progress.figures = learner.iterate()
            progress.samples += self._samples_each
            now = time.monotonic()
            progress.figures["Perf/total_fps"] = self._samples_each / (now - began)
            for tag, value in progress.figures.items():
                log.add_scalar(tag, value, learner.iteration)
            if isinstance(self._env, Tracking) and not self._job.all_clips:
                progress.hard_moments = self._env.hard_moments()
            over = now >= deadline
            due = over or (now >= next_check and learner.iteration >= checked_after + FIRST_CHECK)
            due &= learner.iteration > self._critic_first or progress.best is None
            if due or over or now - saved_at >= SAVE_EVERY_S:
                self._save()
                saved_at = now
            if due:
                self._check(self._mlp.with_layers(learner.layers()))
                next_check = now + (time.monotonic() - now) / CHECK_SHARE
                checked_after = learner.iteration
                over |= progress.hopeless
            self._count_time()
            show(progress, due)
        run_folder.write_export(self._job, self.network)

    @property
    def _finished(self) -> bool:
        return bool(self.progress.best and self.progress.best.finished)

    def _agree(self, stop: bool) -> bool:
        """Whether the first process stops."""
        return bool(self._peers.mean(torch.tensor(float(stop))))

    def _check(self, network: bytes) -> None:
        """Judge a network on seeds that nothing has used, and keep it if it is the best."""
        progress = self.progress
        progress.checks += 1
        seed = 10_000 * (self._seed + 1) + 3 * progress.checks

        def judge(weights: bytes) -> Check:
            return check(self._job.judged(weights), self._margins, self._workers, seed)

        progress.latest = new = judge(network)
        self._count_time()
        if new.passed and progress.first_pass_cpu_s is None:
            progress.first_pass_cpu_s = progress.cpu_s
        is_original = self._job.continues and network == self._job.files[NETWORK]
        wins = is_original or progress.is_best(new)
        if is_original:
            progress.original = new
        elif wins and progress.holds_original:  # or it might only have had kinder seeds
            wins = new.rank > judge(self.network).rank
        if wins:
            if not progress.best or new.rank > progress.best.rank:
                progress.best_at = progress.samples
            progress.best, progress.holds_original, self.network = new, is_original, network
            run_folder.write_export(self._job, network)
        self._count_time()
        self._save()

    def _count_time(self) -> None:
        now = _cpu_seconds(), time.monotonic()
        self.progress.cpu_s += now[0] - self._since[0]
        self.progress.wall_s += now[1] - self._since[1]
        self._since = now

    def _save(self) -> None:
        state = {
            "learner": self._learner.save(),
            "difficulty": self._env.difficulty,
            "network": self.network,
            "margins": asdict(self._margins),
            "progress": asdict(self.progress) | {"figures": {}},
        }
        run_folder.write_checkpoint(self._job, state)


def _progress_from(values: dict[str, Any]) -> Progress:
    for key in ("original", "best", "latest"):
        values[key] = values[key] and Check(**values[key])
    return Progress(**values)


def _cpu_seconds() -> float:
    return float(sum(psutil.Process().cpu_times()[:4]))
