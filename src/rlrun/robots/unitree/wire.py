"""The bytes of `LowCmd_` and `LowState_`, as numpy views over the SDK's C structs.

The CRC covers the C struct, not the serialized (CDR) bytes. The two differ only before the first
motor's `q`: CDR has a header, and packs that motor's `mode` against the field before it.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from rlrun.robots.state import Array

SLOTS = 35
_HEADER = b"\x00\x01\x00\x00"  # XCDR1, little-endian
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _struct(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


# The names, in this order, also make up the DDS type ids.
MOTOR_CMD = _struct(mode="u1", q="<f4", dq="<f4", tau="<f4", kp="<f4", kd="<f4", reserve="<u4")
LOW_CMD = _struct(
    mode_pr="u1", mode_machine="u1", motor_cmd=(MOTOR_CMD, SLOTS), reserve="4<u4", crc="<u4"
)
MOTOR_STATE = _struct(
    mode="u1",
    q="<f4",
    dq="<f4",
    ddq="<f4",
    tau_est="<f4",
    temperature="2<i2",
    vol="<f4",
    sensor="2<u4",
    motorstate="<u4",
    reserve="4<u4",
)
IMU_STATE = _struct(
    quaternion="4<f4", gyroscope="3<f4", accelerometer="3<f4", rpy="3<f4", temperature="<i2"
)
LOW_STATE = _struct(
    version="2<u4",
    mode_pr="u1",
    mode_machine="u1",
    tick="<u4",
    imu_state=IMU_STATE,
    motor_state=(MOTOR_STATE, SLOTS),
    wireless_remote="40u1",
    reserve="4<u4",
    crc="<u4",
)
BMS_STATE = _struct(  # its C struct and its CDR bytes are alike
    version_high="u1",
    version_low="u1",
    fn="u1",
    cell_vol="40<u2",
    bmsvoltage="3<u4",
    current="<i4",
    soc="u1",
    soh="u1",
    temperature="12<i2",
    cycle="<u2",
    manufacturer_date="<u2",
    bmsstate="5<u4",
    reserve="3<u4",
)


def battery_charge(data: bytes) -> float | None:
    """The charge in a serialized `BmsState_`, %. None if the bytes are not one."""
    if len(data) != len(_HEADER) + BMS_STATE.itemsize or data[:2] != _HEADER[:2]:
        return None
    charge = data[len(_HEADER) + _offset(BMS_STATE, "soc")]
    return float(charge) if charge <= 100 else None


def encode_battery(charge: float) -> bytes:
    """A serialized `BmsState_` that has nothing but this charge, %."""
    message = np.zeros((), BMS_STATE)
    message["soc"] = charge
    return _HEADER + message.tobytes()


def _motor_words(layout: np.dtype[np.void], motors: str, *names: str) -> Array:
    """[name, slot]: where each motor's fields are, in 4-byte words."""
    motor = layout[motors].base
    first = np.array([_offset(layout, motors) + _offset(motor, name) for name in names])
    return (first[:, None] + motor.itemsize * np.arange(SLOTS)) // 4


def _offset(layout: Any, name: str) -> int:
    return int(layout.fields[name][1])


# For gathering many fields in one numpy call.
COMMAND_WORDS = _motor_words(LOW_CMD, "motor_cmd", "q", "dq", "tau", "kp", "kd")
STATE_WORDS = _motor_words(LOW_STATE, "motor_state", "q", "dq", "tau_est")
HEALTH_WORDS = _motor_words(LOW_STATE, "motor_state", "temperature", "motorstate", "mode")
IMU_WORDS = _offset(LOW_STATE, "imu_state") // 4 + np.arange(10)  # wxyz, gyro, accelerometer
TICK_WORD = _offset(LOW_STATE, "tick") // 4
REMOTE_BYTES = slice(_offset(LOW_STATE, "wireless_remote"), _offset(LOW_STATE, "reserve"))


class Message:
    """One reusable struct. `fields[name]` is a view that can be kept and written to."""

    def __init__(self, layout: np.dtype[np.void]) -> None:
        self.raw = bytearray(layout.itemsize)
        self.fields: Array = np.ndarray((), layout, self.raw)
        self.words: Array = np.frombuffer(self.raw, "<u4")
        # Where the fields before the motors end, and where the first motor begins.
        self._head, self._motor = (2, 4) if layout == LOW_CMD else (70, 72)
        stride = (MOTOR_CMD if layout == LOW_CMD else MOTOR_STATE).itemsize // 4
        self._motor_modes = self.words[self._motor // 4 :: stride][:SLOTS]
        self._mode_machine = _offset(layout, "mode_machine")

    @property
    def mode_machine(self) -> int:
        """The robot's variant."""
        return self.raw[self._mode_machine]

    @mode_machine.setter
    def mode_machine(self, value: int) -> None:
        self.raw[self._mode_machine] = value

    def crc(self) -> int:
        """CRC-32/MPEG-2 over the words. zlib computes its mirror image, a hundred times faster."""
        mirrored = zlib.crc32(self.words[:-1].byteswap().tobytes().translate(_REVERSED_BITS))
        flipped = (mirrored ^ 0xFFFFFFFF).to_bytes(4, "little").translate(_REVERSED_BITS)
        return int.from_bytes(flipped, "big")

    def encode(self) -> bytes:
        """Set the CRC, and serialize."""
        self.words[-1] = self.crc()
        raw = self.raw
        motor = self._motor
        return b"".join((_HEADER, raw[: self._head], raw[motor : motor + 2], raw[motor + 4 :]))

    def decode(self, data: bytes) -> bool:
        """Load serialized bytes, unless they are of another length or encoding."""
        raw = self.raw
        head = self._head
        motor = self._motor
        if len(data) != len(raw) or data[:2] != _HEADER[:2]:
            return False
        raw[:head] = data[4 : 4 + head]
        raw[motor] = data[4 + head]
        raw[motor + 4 :] = data[motor + 4 :]
        self._motor_modes &= 0xFF  # a sender may leave anything in the padding
        return True
