"""What can be made to go wrong with the virtual robot."""

from __future__ import annotations

import math

from rlrun.robots import rotations
from rlrun.robots.unitree.wire import LOW_STATE, Message

SLOW_RELEASE_S = 8.0
OTHER_VARIANT = 2
FAULTS = {
    "silent": "no states",
    "frozen": "states whose tick stands still",
    "crc": "states with a bad CRC",
    "nan": "NaN for the left knee's angle",
    "tilt": "the IMU reports a pitch of 1.4 rad",
    "lean": "or of 0.7 rad",
    "variant": f"the robot becomes mode_machine {OTHER_VARIANT}",
    "speed": "the left knee reports 50 rad/s",
    "stuck": "its angle stays at zero",
    "warm": "its casing is at 78 °C",
    "hot": "its winding is at 125 °C",
    "error": "it reports overcurrent, and gives no torque",
    "disabled": "it is switched off",
    "no-remote": "the remote is out of range",
    "rival": "another program sends commands",
    "stranger": "a second robot, which lies on its face, publishes states",
    "slow": f"releasing the built-in controller takes {SLOW_RELEASE_S:g} s",
    "stubborn": "the built-in controller cannot be released",
}
KNEE = 3  # the left one, as a joint and as a slot


def corrupt(state: Message, faults: set[str]) -> bytes | None:
    """The bytes to publish, if any."""
    if not faults:
        return state.encode()
    knee = state.fields["motor_state"][KNEE]
    if "nan" in faults:
        knee["q"] = math.nan
    if "tilt" in faults:
        state.fields["imu_state"]["quaternion"] = rotations.about(rotations.Y, 1.4)
    if "lean" in faults:
        state.fields["imu_state"]["quaternion"] = rotations.about(rotations.Y, 0.7)
    if "stuck" in faults:
        knee["q"] = 0
    if "speed" in faults:
        knee["dq"] = 50
    if "warm" in faults:
        knee["temperature"][0] = 78
    if "hot" in faults:
        knee["temperature"][1] = 125
    if "disabled" in faults:
        knee["mode"] = 0
    data = state.encode()
    if "crc" in faults:
        data = data[:-1] + bytes([data[-1] ^ 1])
    return None if "silent" in faults else data


def stranger(state: Message, time: float) -> bytes:
    """A valid state of another robot of the same variant, which was switched on an hour earlier."""
    other = Message(LOW_STATE)
    other.mode_machine = state.mode_machine
    other.fields["tick"] = round((time + 3600) * 1000) % 2**32
    other.fields["imu_state"]["quaternion"] = rotations.about(rotations.Y, math.pi / 2)
    return other.encode()
