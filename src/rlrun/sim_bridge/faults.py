"""What can be made to go wrong with the virtual robot."""

from __future__ import annotations

import math

from rlrun.robots import rotations
from rlrun.robots.unitree.wire import Message

FAULTS = {
    "silent": "no states",
    "frozen": "states whose tick stands still",
    "crc": "states with a bad CRC",
    "nan": "NaN for the left knee's angle",
    "tilt": "the IMU reports a pitch of 1.4 rad",
    "speed": "the left knee reports 50 rad/s",
    "warm": "its casing is at 78 °C",
    "hot": "its winding is at 125 °C",
    "error": "it reports overcurrent",
    "no-remote": "the remote is out of range",
    "rival": "another program sends commands",
    "stubborn": "the built-in controller cannot be released",
}
_KNEE = 3


def corrupt(state: Message, faults: set[str]) -> bytes | None:
    """The bytes to publish, if any."""
    if not faults:
        return state.encode()
    knee = state.fields["motor_state"][_KNEE]
    if "nan" in faults:
        knee["q"] = math.nan
    if "tilt" in faults:
        state.fields["imu_state"]["quaternion"] = rotations.about(rotations.Y, 1.4)
    if "speed" in faults:
        knee["dq"] = 50
    if "warm" in faults:
        knee["temperature"][0] = 78
    if "hot" in faults:
        knee["temperature"][1] = 125
    if "error" in faults:
        knee["motorstate"] = 0x1
    data = state.encode()
    if "crc" in faults:
        data = data[:-1] + bytes([data[-1] ^ 1])
    return None if "silent" in faults else data
