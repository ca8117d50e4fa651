"""The black box: a thread that writes every tick to MCAP."""

from __future__ import annotations

import json
import os
import queue
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import IndexType, Writer

from rlrun import __version__
from rlrun.exports.write import native_files
from rlrun.fsm.events import Event
from rlrun.fsm.skills import Skills
from rlrun.recording import layout
from rlrun.robots.state import Array
from rlrun.runtime.records import text

FLUSH_S = 0.5  # a killed run loses no more than this
MAX_BACKLOG = 20_000  # ticks waiting for a stalled disk: 100 s


class Recorder:
    def __init__(self, path: Path, skills: Skills, about: dict[str, Any]) -> None:
        self._path, self._skills, self._about = path, skills, about
        self._file = path.open("xb")
        self._queue: queue.SimpleQueue[Array | None] = queue.SimpleQueue()
        self._taken = self._written = self._epoch_ns = 0
        self._error: Exception | None = None
        self._fault = b""
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def write(self, frames: Array) -> None:
        # A simulation can outrun any disk, and can wait for it. A robot cannot.
        while self._taken - self._written > MAX_BACKLOG / 10 and not (
            self._about["hardware"] or self._error
        ):
            time.sleep(0.001)
        if self._taken - self._written > MAX_BACKLOG:
            self._error = self._error or OSError("the disk does not keep up")
        self._raise_any_error()
        if not self._taken and len(frames):  # the run's clock starts after any confirmation
            self._epoch_ns = time.time_ns() - int(frames["time"][-1] * 1e9)
        self._taken += len(frames)
        self._queue.put(frames.copy())

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(0 if self._error else 10)
        if not self._taken:  # refused before it began
            self._path.unlink(missing_ok=True)
        self._raise_any_error()

    def _raise_any_error(self) -> None:
        if self._error:
            raise OSError(f"{self._path} ends here: {self._error}")

    def _run(self) -> None:
        try:
            writer = self._begin()
            going = True
            while going:
                batches, going = self._collect()
                if batches:
                    self._add(writer, np.concatenate(batches))
                writer.flush()
                if self._about["hardware"]:  # a robot's computer loses power with the robot
                    os.fsync(self._file.fileno())
            writer.finish()
            self._file.flush()
        except Exception as error:  # a full disk, as a rule
            self._error = error
        with suppress(OSError):
            self._file.close()

    def _collect(self) -> tuple[list[Array], bool]:
        """Frames for one chunk, and whether more will follow."""
        batches: list[Array] = []
        deadline, count = time.monotonic() + FLUSH_S, 0
        with suppress(queue.Empty):
            while count < MAX_BACKLOG / 20 and (left := deadline - time.monotonic()) > 0:
                if (frames := self._queue.get(timeout=left)) is None:
                    return batches, False
                batches.append(frames)
                count += len(frames)
        return batches, True

    def _begin(self) -> Writer:
        skills, robot = self._skills, self._skills.robot
        writer = Writer(self._file, index_types=IndexType.ALL, chunk_size=4 << 20)
        writer.start(library=f"rlrun {__version__}")
        now_ns = time.time_ns()
        about: dict[str, Any] = self._about | {
            "format_version": layout.FORMAT_VERSION,
            "rlrun_version": __version__,
            "robot": robot.name,
            "states": skills.state_names,
            "observations": max(len(skill.policy.observation) for skill in skills.all),
            "actions": max(len(skill.policy.action) for skill in skills.all),
        }
        writer.add_metadata(layout.ABOUT, {key: json.dumps(value) for key, value in about.items()})
        for skill in skills.all:
            for name, data in native_files(skill.spec).items():
                writer.add_attachment(
                    now_ns,
                    now_ns,
                    f"{skill.name}/{name}",
                    "application/octet-stream",
                    data,
                )

        self._tick_dtype = layout.tick_dtype(robot.joints)
        self._policy_dtype = layout.policy_dtype(about["observations"], about["actions"])
        self._channels = {}
        for topic, name, schema in (
            (layout.TICK, "Tick", layout.ros_schema(self._tick_dtype, robot.joint_names)),
            (layout.POLICY, "Policy", layout.ros_schema(self._policy_dtype)),
        ):
            schema_id = writer.register_schema(f"rlrun/msg/{name}", "ros2msg", schema.encode())
            self._channels[topic] = writer.register_channel(topic, "cdr", schema_id)
        schema_id = writer.register_schema(
            "rlrun.Log", "jsonschema", json.dumps(layout.LOG_SCHEMA).encode()
        )
        self._channels[layout.LOG] = writer.register_channel(layout.LOG, "json", schema_id)
        return writer

    def _add(self, writer: Writer, frames: Array) -> None:
        """A tick's /log and /policy messages come before its /tick."""
        derived = dict(zip(layout.COMMAND_FIELDS, frames["command"].swapaxes(0, 1), strict=True))
        derived["casing"], derived["winding"] = np.moveaxis(frames["temperature"], 2, 0)
        ticks, steps = (
            np.empty(len(frames), self._tick_dtype),
            np.empty(len(frames), self._policy_dtype),
        )
        for table in (ticks, steps):
            for name in table.dtype.names or ():
                table[name] = derived[name] if name in derived else frames[name]
        faults = [self._fault, *frames["fault"].tolist()]
        self._fault = faults[-1]
        eventful = (frames["events"] != 0) | (frames["message"] != b"") | (frames["problem"] != b"")
        stamps = (frames["time"] * 1e9).astype(np.int64) + self._epoch_ns

        def add(topic: str, stamp: int, data: bytes) -> None:
            writer.add_message(self._channels[topic], stamp, data, stamp)

        for row, (stamp, step, has_news) in enumerate(
            zip(stamps.tolist(), frames["step"].tolist(), eventful.tolist(), strict=True)
        ):
            if has_news or faults[row] != faults[row + 1]:
                frame = frames[row]
                entry = {
                    "tick": int(frame["tick"]),
                    "events": [e.name for e in Event if e & int(frame["events"])],
                }
                entry |= {name: text(frame[name]) for name in ("problem", "fault", "message")}
                add(layout.LOG, stamp, json.dumps(entry).encode())
            if step >= 0:
                add(layout.POLICY, stamp, layout.CDR_HEADER + steps[row].tobytes())
            add(layout.TICK, stamp, layout.CDR_HEADER + ticks[row].tobytes())
        self._written += len(frames)
