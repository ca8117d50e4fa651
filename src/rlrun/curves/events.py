"""The scalars of one TensorBoard event file.

TensorBoard's own classes decode the records. Its loader is not used: it checks them byte by byte
in Python, which takes most of its time, and it does not say that a file was damaged.
"""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import event_pb2, types_pb2
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import CRC_TABLE, masked_crc32c
from tensorboard.util.tensor_util import make_ndarray

from rlrun.errors import bad_input, plural

MAX_TAGS = 2000
_MAX_RECORD_BYTES = 1 << 14  # a larger one is an image or a graph
_BATCH = 10_000
_NUMBERS = {types_pb2.DT_FLOAT, types_pb2.DT_DOUBLE, types_pb2.DT_INT32, types_pb2.DT_INT64}


class EventFile:
    """Each tag's steps and values, in the order written, from every record that is intact."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.began = math.inf  # the first record's time, s
        self.problems: list[str] = []
        self.scalars: dict[str, tuple[array, array]] = defaultdict(lambda: (array("q"), array("f")))
        records = self._records()
        damaged = 0
        while batch := list(islice(records, _BATCH)):
            for record, intact in zip(batch, _checksums_hold(batch), strict=True):
                if not (intact and self._add(record[:-4])):
                    damaged += 1
            if len(self.scalars) > MAX_TAGS:
                found = f"more than {MAX_TAGS} tags"
                fix = "log fewer scalars, under names that do not change"
                raise bad_input(path, "tags", found=found, expected=f"at most {MAX_TAGS}", fix=fix)
        if damaged:
            self.problems.append(f"has {damaged} damaged {plural('record', damaged)}, left out")

    def _records(self) -> Iterator[bytes]:
        """Each record's data, followed by its four bytes of checksum."""
        size = self.path.stat().st_size  # what a running trainer adds later is not read
        offset = 0
        with self.path.open("rb") as file:
            while offset < size:
                header = file.read(12)
                length = _length(header)
                if length is None and not offset:
                    self.problems.append("is not a TensorBoard event file")
                    return
                if length is None and len(header) == 12:
                    self.problems.append(f"is damaged at byte {offset} of {size}; read up to there")
                    return
                if length is None or offset + length + 16 > size:
                    self.problems.append("ends within a record: it is being written, or was cut")
                    return
                offset += length + 16
                if length > _MAX_RECORD_BYTES:
                    file.seek(offset)
                else:
                    yield file.read(length + 4)

    def _add(self, data: bytes) -> bool:
        try:
            event = event_pb2.Event.FromString(data)
            for value in event.summary.value:
                number = value.simple_value or _number(value)
                if number is not None:
                    steps, values = self.scalars[value.tag]
                    steps.append(event.step)
                    values.append(number)
        except (DecodeError, ValueError):
            return False
        if self.began == math.inf:
            self.began = event.wall_time
        return True


def _number(value: Any) -> float | None:
    """A zero, or a scalar that was written as a tensor. None for text, images and the like."""
    if value.HasField("simple_value"):
        return 0.0
    tensor = value.tensor
    if tensor.dtype in _NUMBERS and all(axis.size == 1 for axis in tensor.tensor_shape.dim):
        return float(make_ndarray(tensor).item())
    return None


@lru_cache(maxsize=4096)
def _length(header: bytes) -> int | None:
    """The length that a record's header gives, if its checksum holds."""
    if len(header) == 12 and masked_crc32c(header[:8]) == int.from_bytes(header[8:], "little"):
        return int.from_bytes(header[:8], "little")
    return None


def _checksums_hold(records: list[bytes]) -> list[bool]:
    """TensorBoard's `masked_crc32c` for all records at once."""
    data = np.frombuffer(b"".join(records), np.uint8)
    sizes = np.fromiter(map(len, records), int)
    ends = np.cumsum(sizes) - 4
    table = np.array(CRC_TABLE, np.uint32)
    crc = np.full(len(records), 0xFFFFFFFF, np.uint32)
    for left in range(sizes.max() - 4, 0, -1):
        begun = np.flatnonzero(sizes - 4 >= left)
        state = crc[begun]
        crc[begun] = table[state.astype(np.uint8) ^ data[ends[begun] - left]] ^ (state >> 8)
    crc = ~crc
    masked = ((crc >> 15) | (crc << 17)) + np.uint32(0xA282EAD8)
    return (masked == data[ends[:, None] + np.arange(4)].view("<u4")[:, 0]).tolist()
