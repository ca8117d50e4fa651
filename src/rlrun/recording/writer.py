"""The black box: a thread that writes every tick to MCAP."""

from __future__ import annotations

import json
import os
import queue
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import IndexType, Writer

from rlrun import __version__
from rlrun.errors import bad_input
from rlrun.exports.write import native_files
from rlrun.files import MEGABYTE
from rlrun.fsm.events import Event
from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import Skills
from rlrun.outputs import check_new
from rlrun.recording import layout
from rlrun.robots.state import Array
from rlrun.runtime.records import TickRecord, text

FLUSH_S = 0.5  # a killed run loses no more than this
MAX_BACKLOG = 20_000  # ticks waiting for a stalled disk: 100 s
BYTES_PER_MINUTE = 12 * MEGABYTE  # at most
RESERVE_BYTES = 256 * MEGABYTE  # of a disk are never taken; of a small one, a tenth
_Ticks = tuple[Array, Sequence[Notice]]


def spare_bytes(folder: Path) -> int:
    """How much more a recording may take of the disk that holds this folder."""
    disk = shutil.disk_usage(folder)
    return disk.free - min(RESERVE_BYTES, disk.total // 10)


class Recorder:
    """Making it writes the policies. It raises InputError if there is no room for a minute more."""

    def __init__(self, path: Path, skills: Skills, about: dict[str, Any]) -> None:
        self._path = path
        self._skills = skills
        self._hardware = about["hardware"]
        self._queue: queue.SimpleQueue[_Ticks | None] = queue.SimpleQueue()
        self._taken = self._written = self._epoch_ns = self._stamp = 0
        self._error: Exception | None = None
        self._fault = self._commands = b""  # as last written
        check_new(path, "--record")
        self._file = path.open("xb")
        try:
            writer = self._begin(about)
        except OSError as error:
            with suppress(OSError):
                self._file.close()
            path.unlink()
            folder = path.absolute().parent
            raise bad_input(
                path,
                "recording",
                found=error.strerror or str(error),
                expected="room for the policies and a minute of the run",
                fix=f"delete old recordings in {folder}, or pass --record with another disk",
            ) from None
        self.minutes_left = spare_bytes(path.parent) / BYTES_PER_MINUTE
        self._thread = threading.Thread(target=self._run, args=(writer,), daemon=True)
        self._thread.start()

    def follow(self, records: Array, notices: Sequence[Notice]) -> None:
        """Queue these ticks. A simulation can outrun any disk, and waits for it; a robot cannot."""
        while self._taken - self._written > MAX_BACKLOG / 10 and not (
            self._hardware or self._error
        ):
            time.sleep(0.001)
        if self._taken - self._written > MAX_BACKLOG:
            self._error = self._error or OSError("the disk does not keep up")
        self._raise_any_error()
        if not self._taken and len(records):  # the run's clock starts after any confirmation
            self._epoch_ns = time.time_ns() - int(records["time"][-1] * 1e9)
        self._taken += len(records)
        if len(records) or notices:
            self._queue.put((_as_bytes(records).copy().view(records.dtype), notices))

    def close(self) -> None:
        """Finish the file. One with no ticks is removed."""
        self._queue.put(None)
        self._thread.join(0 if self._error else 10)
        if not self._taken:  # refused before it began
            self._path.unlink(missing_ok=True)
        self._raise_any_error()

    def _raise_any_error(self) -> None:
        if self._error:
            raise OSError(f"{self._path} ends here: {self._error}")

    def _check_room(self, needed: int) -> None:
        if spare_bytes(self._path.parent) < needed:
            free = shutil.disk_usage(self._path.parent).free // MEGABYTE
            raise OSError(f"only {free} MB are free, and rlrun leaves a disk's last space alone")

    def _run(self, writer: Writer) -> None:
        try:
            going = True
            while going:
                batches, going = self._collect()
                if batches:
                    dtype = batches[0][0].dtype
                    records = np.concatenate([_as_bytes(batch) for batch, _ in batches]).view(dtype)
                    try:
                        self._check_room(records.nbytes)
                    except OSError as error:  # the reserve has room for the file's index
                        self._error = error
                        break
                    self._add(writer, records, [each for _, told in batches for each in told])
                self._flush(writer)
            writer.finish()
            self._file.flush()
        except Exception as error:  # a full disk, as a rule
            self._error = error
        with suppress(OSError):
            self._file.close()

    def _flush(self, writer: Writer) -> None:
        writer.flush()
        if self._hardware:  # a robot's computer loses power with the robot
            os.fsync(self._file.fileno())

    def _collect(self) -> tuple[list[_Ticks], bool]:
        """Ticks for one chunk, and whether more will follow."""
        batches: list[_Ticks] = []
        deadline = time.monotonic() + FLUSH_S
        count = 0
        with suppress(queue.Empty):
            while count < MAX_BACKLOG / 20 and (left := deadline - time.monotonic()) > 0:
                if (ticks := self._queue.get(timeout=left)) is None:
                    return batches, False
                batches.append(ticks)
                count += len(ticks[0])
        return batches, True

    def _begin(self, about: dict[str, Any]) -> Writer:
        skills = self._skills
        robot = self._skills.robot
        attachments = _attachments(skills)
        self._check_room(sum(len(data) for _, _, data in attachments) + BYTES_PER_MINUTE)
        writer = Writer(self._file, index_types=IndexType.ALL, chunk_size=4 << 20)
        writer.start(library=f"rlrun {__version__}")
        about = about | {
            "format_version": layout.FORMAT_VERSION,
            "rlrun_version": __version__,
            "robot": robot.name,
            "states": skills.state_names,
            "roles": [skill.name for skill in skills.all[1:] if skill not in skills.skills],
            "observations": max(len(skill.policy.observation) for skill in skills.all),
            "actions": max(len(skill.policy.action) for skill in skills.all),
            "commands": skills.command_widths,
        }
        writer.add_metadata(layout.ABOUT, {key: json.dumps(value) for key, value in about.items()})
        now_ns = time.time_ns()
        for attachment in attachments:
            writer.add_attachment(now_ns, now_ns, *attachment)

        self._tick_dtype = layout.tick_dtype(robot.joints)
        self._policy_dtype = layout.policy_dtype(about["observations"], about["actions"])
        schemas = {
            layout.TICK: layout.ros_schema(self._tick_dtype, robot.joint_names),
            layout.POLICY: layout.ros_schema(self._policy_dtype),
        }
        if skills.command_widths:
            schemas[layout.COMMANDS] = layout.ros_schema(layout.commands_dtype(about["commands"]))
        self._channels = {}
        for topic, schema in schemas.items():
            name = f"rlrun/msg/{topic[1:].capitalize()}"
            schema_id = writer.register_schema(name, "ros2msg", schema.encode())
            self._channels[topic] = writer.register_channel(topic, "cdr", schema_id)
        log_schema = json.dumps(layout.LOG_SCHEMA).encode()
        schema_id = writer.register_schema("rlrun.Log", "jsonschema", log_schema)
        self._channels[layout.LOG] = writer.register_channel(layout.LOG, "json", schema_id)
        self._flush(writer)
        return writer

    def _add(self, writer: Writer, records: Array, notices: list[Notice]) -> None:
        """A tick's other messages come before its /tick."""

        def add(topic: str, data: bytes) -> None:
            writer.add_message(self._channels[topic], self._stamp, data, self._stamp)

        told = defaultdict(list)
        for notice in notices:
            told[notice.tick].append(notice)
        steps = np.empty(len(records), self._policy_dtype)
        for name in steps.dtype.names or ():
            steps[name] = records[name]
        faults = [self._fault, *records["fault"].tolist()]
        self._fault = faults[-1]
        eventful = ((records["events"] != 0) | (records["problem"] != b"")).tolist()
        stamps = ((records["time"] * 1e9).astype(np.int64) + self._epoch_ns).tolist()
        ticks = records["tick"].tolist()
        stepped = (records["step"] >= 0).tolist()
        raw = records.view(np.uint8).data
        states = self._skills.state_names
        size = self._tick_dtype.itemsize
        for row, tick in enumerate(ticks):
            self._stamp = stamps[row]
            if eventful[row] or tick in told or faults[row] != faults[row + 1]:
                add(layout.LOG, _log_entry(tick, told.pop(tick, []), records[row], states))
            if layout.COMMANDS in self._channels:
                commands = records["commands"][row].tobytes()
                if commands != self._commands:
                    self._commands = commands
                    add(layout.COMMANDS, layout.CDR_HEADER + tick.to_bytes(8, "little") + commands)
            if stepped[row]:
                add(layout.POLICY, layout.CDR_HEADER + steps[row].tobytes())
            start = row * records.itemsize
            add(layout.TICK, layout.CDR_HEADER + raw[start : start + size])
        for tick, late in told.items():  # how the run ended, which the loop could not tell
            add(layout.LOG, _log_entry(tick, late))
        self._written += len(records)


def _attachments(skills: Skills) -> list[tuple[str, str, bytes]]:
    """Name, type and data of each policy's files. A tracker's weights are stored only once."""
    attachments = []
    names: dict[bytes, str] = {}
    for skill in skills.all:
        for file, data in native_files(skill.spec).items():
            name = f"{skill.name}/{file}"
            if (first := names.setdefault(data, name)) == name:
                attachments.append((name, "application/octet-stream", data))
            else:
                attachments.append((name, layout.SAME_AS, first.encode()))
    return attachments


def _as_bytes(records: Array) -> Array:
    """Copying bytes is many times quicker than copying a record field by field."""
    return records.view(f"V{records.itemsize}")


def _log_entry(
    tick: int, notices: list[Notice], record: TickRecord | None = None, states: Sequence[str] = ()
) -> bytes:
    faults = [notice.text for notice in notices if notice.kind is Kind.FAULT]
    entry: dict[str, Any] = {
        "tick": tick,
        "events": [],
        "problem": "",
        "fault": "".join(faults[:1]),
    }
    if record is not None:
        entry["events"] = [event.name for event in Event if event & int(record["events"])]
        if record["skill"] >= 0:
            entry["skill"] = states[record["skill"]]
        entry["problem"] = text(record["problem"])
        entry["fault"] = text(record["fault"]) or entry["fault"]
    entry["message"] = "\n".join(map(str, notices))
    entry["notices"] = [
        {"kind": notice.kind.name, "subject": notice.subject, "text": notice.text}
        for notice in notices
    ]
    return json.dumps(entry).encode()
