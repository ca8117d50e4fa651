"""Which G1 a `mode_machine` stands for, after Unitree's robot descriptions."""

from __future__ import annotations

from typing import NamedTuple

SIMULATOR = 0
_WAIST = ("waist_roll_joint", "waist_pitch_joint")
_OLD = "deprecated hips (gears 14.3 and 14.5)"
_HIPS = "hip pitch geared 22.5, not 14.3"
_WRISTS = "5010 wrist motors"


class Variant(NamedTuple):
    robot: str
    locked: tuple[str, ...] = ()  # joints of that robot which this variant cannot move
    differs: str = ""  # from rev 1.0, which rlrun's models describe

    def __str__(self) -> str:
        waist = "waist locked" if self.locked else ""
        return ", ".join(filter(None, (self.robot, waist, self.differs)))


VARIANTS = {
    1: Variant("g1_23", (), _OLD),
    2: Variant("g1_29", (), _OLD),
    3: Variant("g1_29", _WAIST, _OLD),
    4: Variant("g1_23"),
    5: Variant("g1_29"),
    6: Variant("g1_29", _WAIST),
    9: Variant("the arms-only unit"),
    10: Variant("g1_23", (), _HIPS),
    11: Variant("g1_29", (), _HIPS),
    12: Variant("g1_29", _WAIST, _HIPS),
    13: Variant("g1_29", (), _WRISTS),
    14: Variant("g1_29", _WAIST, _WRISTS),
    15: Variant("g1_29", (), f"{_HIPS}, {_WRISTS}"),
    16: Variant("g1_29", _WAIST, f"{_HIPS}, {_WRISTS}"),
}


def describe(mode_machine: int) -> str:
    other = "a simulator" if mode_machine == SIMULATOR else "an unknown variant"
    return f"{VARIANTS.get(mode_machine, other)} (mode_machine {mode_machine})"


def locked_joints(mode_machine: int) -> tuple[str, ...]:
    return VARIANTS[mode_machine].locked if mode_machine in VARIANTS else ()
