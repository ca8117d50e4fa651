"""The folder of a training run: a native export, a checkpoint and TensorBoard's logs."""

from __future__ import annotations

import fcntl
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rlrun.errors import InputError, bad_input
from rlrun.files import MEGABYTE, read_file
from rlrun.outputs import PARTIAL, check_new_folder, whole
from rlrun.training.jobs import CONFIG, NETWORK, Job

FORMAT_VERSION = 1
CHECKPOINT, LOG = "training.checkpoint", "log"
MAX_CHECKPOINT_BYTES = 1024 * MEGABYTE


def read_checkpoint(job: Job) -> dict[str, Any] | None:
    """What an earlier run of this job left, or None for a new or empty folder."""
    path = job.folder / CHECKPOINT
    if not path.exists():
        if not job.folder.is_dir() or set(job.folder.iterdir()) != set(job.folder.glob(PARTIAL)):
            check_new_folder(job.folder, "--out")
        return None
    data = io.BytesIO(read_file(path, MAX_CHECKPOINT_BYTES).data)
    try:
        saved = torch.load(data, "cpu", weights_only=True)
        version, fingerprint = saved["format_version"], saved["job"]
    except Exception:  # torch raises many kinds for a damaged file
        raise _refusal(path, "contents", "a damaged file", "a checkpoint of rlrun train") from None
    if version != FORMAT_VERSION:
        raise _refusal(path, "format_version", str(version), f"{FORMAT_VERSION}; upgrade rlrun")
    if fingerprint != job.fingerprint:
        found = "a run with another clip, robot or export"
        raise _refusal(job.folder, "--out", found, "a new folder, or a run of the same command")
    for name, written in saved["files"].items():
        file = job.folder / name
        if name != NETWORK and file.exists() and file.read_bytes() != written:
            found, expected = "a file that was changed since training wrote it", "that it is not"
            fix = f"undo that, or continue it with --from {job.folder} and another --out"
            raise bad_input(file, "contents", found=found, expected=expected, fix=fix)
    return dict(saved)


def resumed(job: Job, saved: dict[str, Any]) -> Job:
    """The job as it was begun, however this version of rlrun would prepare it."""
    return replace(job, files=saved["files"], all_clips=saved["all_clips"] or b"")


def write_checkpoint(job: Job, state: dict[str, Any]) -> None:
    """The earlier one stays until this one is whole."""
    data = io.BytesIO()  # torch would report a full disk as a RuntimeError
    about = {"format_version": FORMAT_VERSION, "job": job.fingerprint}
    torch.save(about | {"files": dict(job.files), "all_clips": job.all_clips or None} | state, data)
    _write(job.folder / CHECKPOINT, data.getvalue())


def write_export(job: Job, network: bytes) -> None:
    """Only the network is ever replaced."""
    _write(job.folder / NETWORK, network)
    for name in sorted(job.files, key=lambda name: name == CONFIG):  # it loads only when whole
        if not (job.folder / name).exists():
            _write(job.folder / name, job.files[name])


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep a second run out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _refusal(folder, "--out", "a run in progress", "one run in a folder") from None
        for partial in folder.glob(PARTIAL):  # that a killed run has left
            partial.unlink()
        yield
    finally:
        os.close(descriptor)


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with whole(path) as partial, partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file)  # or a power cut could leave an empty file in the old one's place


def _refusal(path: Path, field: str, found: str, expected: str) -> InputError:
    fix = "choose another --out; nothing was changed"
    return bad_input(path, field, found=found, expected=expected, fix=fix)
