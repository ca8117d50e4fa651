"""The bits of a motor's `motorstate`, after the error table in Unitree's G1 manual."""

from __future__ import annotations

NAMES = {
    0x1: "overcurrent",
    0x2: "transient overvoltage",
    0x4: "sustained overvoltage",
    0x8: "transient undervoltage",
    0x10: "chip overheated",
    0x20: "MOSFET too hot or cold",
    0x40: "MOSFET temperature abnormal",
    0x80: "casing too hot or cold",
    0x100: "casing temperature abnormal",
    0x200: "winding overheated",
    0x400: "rotor encoder 1 error",
    0x800: "rotor encoder 2 error",
    0x1000: "output encoder error",
    0x2000: "calibration or boot data error",
    0x4000: "abnormal reset",
    0x8000: "motor locked: authentication error",
    0x10000: "chip validation error",
    0x20000: "calibration mode warning",
    0x40000: "communication checksum error",
    0x80000: "driver version too old",
    0x40000000: "host timeout",
    0x80000000: "motor disconnected",
}
MILD = 0x2 | 0x8 | 0x20000  # those that the table calls transient, or a warning
HOST_TIMEOUT = 0x40000000  # the motor hears no commands, as is natural before any are sent


def describe_error(joint: str, flags: int) -> str:
    """Such as "left_knee_joint reports motor error 0x200 (winding overheated)"."""
    bits = [1 << place for place in range(32) if flags >> place & 1]
    names = dict.fromkeys(NAMES.get(bit, "not in Unitree's table") for bit in bits)
    return f"{joint} reports motor error {flags:#x} ({', '.join(names)})"
