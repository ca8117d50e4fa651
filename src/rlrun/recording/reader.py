"""Reads a recorded run from start to end in flat memory, whether or not it was closed."""

from __future__ import annotations

import csv
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from mcap.records import Attachment, Channel, McapRecord, Message, Metadata, Statistics
from mcap.stream_reader import StreamReader

from rlrun.errors import InputError, bad_input
from rlrun.files import MEGABYTE, check_file
from rlrun.fsm.skills import LOCOMOTION
from rlrun.recording import layout
from rlrun.robots.robot import load_robot
from rlrun.robots.state import Array

MAX_RECORDING_BYTES = 100_000 * MEGABYTE
_MAX_RECORD_BYTES = 600 * MEGABYTE  # the largest network, as an attachment
_MAGIC = b"\x89MCAP0\r\n"
_BATCH = 2000  # ticks


@dataclass(frozen=True)
class Batch:
    ticks: Array  # of recording.tick_dtype
    steps: dict[int, Any]  # by tick, of recording.policy_dtype
    log: dict[int, dict[str, Any]]  # by tick, as in recording.LOG_SCHEMA


class Recording:
    def __init__(self, path: Path) -> None:
        check_file(path, MAX_RECORDING_BYTES)
        self.path = path
        # Known once the batches have been read: it was never closed; or it was, but is not whole.
        self.cut_short = self.damaged = False
        first = next((record for record in self._head() if isinstance(record, Metadata)), None)
        try:
            if not first or first.name != layout.ABOUT:
                raise ValueError("an MCAP file that rlrun did not write")
            self.about = {key: json.loads(value) for key, value in first.metadata.items()}
            if self.about["format_version"] != layout.FORMAT_VERSION:
                raise ValueError(
                    f"format version {self.about['format_version']}, from a later rlrun"
                )
            self.robot = load_robot(self.about["robot"])
            self.states: list[str] = [str(name) for name in self.about["states"]]
            self.policies = self.states[self.states.index(LOCOMOTION) :]
            self.hardware = bool(self.about["hardware"])
            self._policy_dtype = layout.policy_dtype(
                self.about["observations"], self.about["actions"]
            )
        except (KeyError, TypeError, ValueError) as error:
            raise self._unreadable(error) from None

    @property
    def description(self) -> str:
        where = "on hardware" if self.hardware else "in simulation"
        skipped = ", validation skipped" * bool(self.about.get("validation_skipped"))
        return f"{self.robot.name} {where}, rlrun {self.about.get('rlrun_version')}{skipped}"

    def poses(self, ticks: Array) -> Array:
        """Rows of pelvis position, wxyz and joints. A real robot is drawn on the spot."""
        from rlrun.robots.kinematics import standing_root

        quat, q = (
            np.nan_to_num(ticks["quat"], posinf=0, neginf=0),
            np.nan_to_num(ticks["q"], posinf=0, neginf=0),
        )
        root = (
            standing_root(self.robot, quat, q)
            if self.hardware
            else np.nan_to_num(ticks["root_pos"])
        )
        return np.hstack([root, quat, q])

    def _unreadable(self, error: Exception | str) -> InputError:
        expected, fix = (
            f"a recording of format version {layout.FORMAT_VERSION}",
            "check the file, or upgrade rlrun",
        )
        return bad_input(
            self.path, "contents", found=str(error) or "damaged data", expected=expected, fix=fix
        )

    def _records(self) -> Iterator[McapRecord]:
        """All that can be read. Whatever came before a cut or damage is kept."""
        with self.path.open("rb") as file:
            reader = StreamReader(file, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES)
            messages, whole = 0, False
            try:
                for record in reader.records:
                    messages += isinstance(record, Message)
                    whole |= isinstance(record, Statistics) and record.message_count == messages
                    yield record
            except Exception as error:  # mcap and its decompressors raise many kinds
                if not messages:
                    raise self._unreadable(error) from None
            file.seek(-len(_MAGIC), os.SEEK_END)
            self.cut_short = file.read() != _MAGIC
            self.damaged = not (whole or self.cut_short)

    def _head(self) -> Iterator[McapRecord]:
        for record in self._records():
            if isinstance(record, Message):
                return
            yield record

    def unpack_policies(self, folder: Path) -> None:
        """Write each policy as a native folder, named after its state."""
        for record in self._head():
            if isinstance(record, Attachment):
                name = PurePosixPath(record.name)
                if name.is_absolute() or ".." in name.parts:
                    raise self._unreadable(f"an attachment named {record.name!r}")
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(record.data)

    def batches(self) -> Iterator[Batch]:
        topics: dict[int, str] = {}
        found: dict[str, list[bytes]] = {
            layout.TICK: [],
            layout.POLICY: [],
            layout.LOG: [],
        }
        for record in self._records():
            if isinstance(record, Message):
                found.get(topics.get(record.channel_id, ""), []).append(record.data)
                if len(found[layout.TICK]) == _BATCH:
                    yield self._batch(found)
            elif isinstance(record, Channel):
                topics[record.id] = record.topic
        if found[layout.TICK]:
            yield self._batch(found)

    def write_csv(self, path: Path) -> None:
        dtype = layout.tick_dtype(self.robot.joints)
        names = [name for name in dtype.names or () if name != "state"]
        items = {(): [""], (3,): "xyz", (4,): "wxyz", (self.robot.joints,): self.robot.joint_names}
        header = [
            f"{name}.{item}".rstrip(".") for name in names for item in items[dtype[name].shape]
        ]
        numbers = ",".join(["%.9g"] * len(header))
        with path.open("x", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow([*header, "state"])
            for batch in self.batches():
                rows = np.column_stack([batch.ticks[name] for name in names]).tolist()
                states = (re.sub(r"^\W|[^\w.-]", "_", self.states[s]) for s in batch.ticks["state"])
                file.writelines(
                    f"{numbers % tuple(row)},{state}\r\n"
                    for row, state in zip(rows, states, strict=True)
                )

    def _batch(self, found: dict[str, list[bytes]]) -> Batch:
        def table(topic: str, dtype: np.dtype[Any]) -> Array:
            return np.frombuffer(
                b"".join(data[len(layout.CDR_HEADER) :] for data in found[topic]), dtype
            )

        try:
            ticks = table(layout.TICK, layout.tick_dtype(self.robot.joints))
            steps = table(layout.POLICY, self._policy_dtype)
            log = {entry["tick"]: entry for entry in map(json.loads, found[layout.LOG])}
        except (KeyError, TypeError, ValueError) as error:
            raise self._unreadable(error) from None
        for messages in found.values():
            messages.clear()
        return Batch(ticks, dict(zip(steps["tick"].tolist(), steps, strict=True)), log)
