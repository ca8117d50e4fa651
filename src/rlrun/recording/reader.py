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
from rlrun.outputs import whole
from rlrun.policy.commands import Commands
from rlrun.recording import layout
from rlrun.robots.robot import load_robot
from rlrun.robots.state import Array
from rlrun.runtime.records import FIELDS

MAX_RECORDING_BYTES = 100_000 * MEGABYTE
_MAX_RECORD_BYTES = 600 * MEGABYTE  # the largest network, as an attachment
_MAGIC = b"\x89MCAP0\r\n"
_BATCH = 2000  # ticks


@dataclass(frozen=True)
class Batch:
    """Consecutive ticks, and the other topics' messages about them."""

    ticks: Array  # of layout.tick_dtype
    steps: dict[int, Any]  # by tick, of layout.policy_dtype
    commands: dict[int, Commands]  # by the tick from which they hold
    log: dict[int, dict[str, Any]]  # by tick, as in layout.LOG_SCHEMA


class Recording:
    """A file of any format version. Raises InputError if it is not one."""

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
            self.version = self.about["format_version"]
            if self.version not in range(1, layout.FORMAT_VERSION + 1):
                raise ValueError(f"format version {self.version}, from a later rlrun")
            self.robot = load_robot(self.about["robot"])
            self.states: list[str] = [str(name) for name in self.about["states"]]
            # The stream, get_up and get_down, where those have a policy.
            self.roles = [str(name) for name in self.about.get("roles", [])]
            walker_on = self.states[self.states.index(LOCOMOTION) :]
            self.policies = [name for name in walker_on if name not in self.roles]
            self.hardware = bool(self.about["hardware"])
            self._policy_dtype = layout.policy_dtype(
                self.about["observations"], self.about["actions"]
            )
            self._commands_dtype = layout.commands_dtype(self.about.get("commands", {}))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise self._unreadable(error) from None

    @property
    def description(self) -> str:
        """The robot, where it ran, and under which rlrun."""
        where = "on hardware" if self.hardware else "in simulation"
        skipped = ", validation skipped" if self.about.get("validation_skipped") else ""
        return f"{self.robot.name} {where}, rlrun {self.about.get('rlrun_version')}{skipped}"

    def poses(self, ticks: Array) -> Array:
        """Rows of pelvis position, wxyz and joints. A real robot is drawn on the spot."""
        from rlrun.robots.kinematics import standing_root

        quat = np.nan_to_num(ticks["quat"], posinf=0, neginf=0)
        q = np.nan_to_num(ticks["q"], posinf=0, neginf=0)
        root = (
            standing_root(self.robot, quat, q)
            if self.hardware
            else np.nan_to_num(ticks["root_pos"])
        )
        return np.hstack([root, quat, q])

    def _unreadable(self, error: Exception | str) -> InputError:
        expected = f"a recording of format version 1 to {layout.FORMAT_VERSION}"
        fix = "check the file, or upgrade rlrun"
        return bad_input(
            self.path, "contents", found=str(error) or "damaged data", expected=expected, fix=fix
        )

    def _records(self) -> Iterator[McapRecord]:
        """All that can be read. Whatever came before a cut or damage is kept."""
        with self.path.open("rb") as file:
            reader = StreamReader(file, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES)
            messages = 0
            whole = False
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
        files: dict[bytes, bytes] = {}
        for record in self._head():
            if isinstance(record, Attachment):
                linked = record.media_type == layout.SAME_AS
                data = files.get(record.data, b"") if linked else record.data
                files[record.name.encode()] = data
                name = PurePosixPath(record.name)
                if name.is_absolute() or ".." in name.parts:
                    raise self._unreadable(f"an attachment named {record.name!r}")
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)

    def batches(self) -> Iterator[Batch]:
        """The whole run, a few seconds at a time."""
        topics: dict[int, str] = {}
        found: dict[str, list[bytes]] = {
            topic: [] for topic in (layout.TICK, layout.POLICY, layout.COMMANDS, layout.LOG)
        }
        for record in self._records():
            if isinstance(record, Message):
                found.get(topics.get(record.channel_id, ""), []).append(record.data)
                if len(found[layout.TICK]) == _BATCH:
                    yield self._batch(found)
            elif isinstance(record, Channel):
                topics[record.id] = record.topic
        if any(found.values()):
            yield self._batch(found)

    def write_csv(self, path: Path) -> None:
        """A row for every tick, with the fields of its /tick message, and the named commands."""
        dtype = layout.tick_dtype(self.robot.joints, self.version)
        names = [name for name in dtype.names or () if name != "state"]
        items = {(): [""], (3,): "xyz", (4,): "wxyz", (self.robot.joints,): self.robot.joint_names}
        header = [
            f"{name}.{item}".rstrip(".") for name in names for item in items[dtype[name].shape]
        ]
        numbers = ",".join(["%.9g"] * len(header))
        widths = {_cell(name): width for name, width in self.about.get("commands", {}).items()}
        named = [f"commands.{name}.{n}" for name, width in widths.items() for n in range(width)]
        given = "," * len(named)  # empty where a command is left out
        with whole(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow([*header, "state", *named])
            for batch in self.batches():
                rows = np.column_stack([batch.ticks[name] for name in names]).tolist()
                states = (_cell(self.states[state]) for state in batch.ticks["state"])
                for tick, row, state in zip(
                    batch.ticks["tick"].tolist(), rows, states, strict=True
                ):
                    if tick in batch.commands:
                        given = self._command_cells(batch.commands[tick])
                    file.write(f"{numbers % tuple(row)},{state}{given}\r\n")

    def _command_cells(self, commands: Commands) -> str:
        cells = ""
        for name, width in self.about["commands"].items():
            values = commands.get(name, ())
            cells += "".join(f",{value:.9g}" for value in values) + "," * (width - len(values))
        return cells

    def _batch(self, found: dict[str, list[bytes]]) -> Batch:
        def table(topic: str, dtype: np.dtype[Any]) -> Array:
            return np.frombuffer(
                b"".join(data[len(layout.CDR_HEADER) :] for data in found[topic]), dtype
            )

        try:
            ticks = self._upgraded(
                table(layout.TICK, layout.tick_dtype(self.robot.joints, self.version))
            )
            commands = table(layout.COMMANDS, self._commands_dtype)
            steps = table(layout.POLICY, self._policy_dtype)
            log = {entry["tick"]: entry for entry in map(json.loads, found[layout.LOG])}
        except (KeyError, TypeError, ValueError) as error:
            raise self._unreadable(error) from None
        for messages in found.values():
            messages.clear()
        by_tick = dict(zip(steps["tick"].tolist(), steps, strict=True))
        return Batch(ticks, by_tick, {int(row["tick"]): _given(row) for row in commands}, log)

    def _upgraded(self, ticks: Array) -> Array:
        """In today's layout: what an earlier format lacks is a reading that was not given."""
        if self.version == layout.FORMAT_VERSION:
            return ticks
        upgraded = np.empty(len(ticks), layout.tick_dtype(self.robot.joints))
        for field in FIELDS:
            for name in field.rows or [field.name]:
                upgraded[name] = ticks[name] if field.since <= self.version else field.absent
        return upgraded


def _cell(name: str) -> str:
    """As text that a spreadsheet does not take for a formula."""
    return re.sub(r"^\W|[^\w.-]", "_", name)


def _given(row: Any) -> Commands:
    """The commands of a /commands message that were not left out."""
    values = {name: row[name][~np.isnan(row[name])].tolist() for name in row.dtype.names[1:]}
    return {name: tuple(numbers) for name, numbers in values.items() if numbers}
