"""Where a Session runs, and how it went."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike

from rlrun.errors import bad_input
from rlrun.robots import STARTS

StrPath = str | PathLike[str]
STATE_TIMEOUTS = (0.01, 0.5)  # the least and the most, s


@dataclass(frozen=True, kw_only=True)
class Sim:
    """MuJoCo, in lockstep with the tick: the same seed and the same calls give the same run."""

    headless: bool = False  # open no window
    fast: bool = False  # do not keep to real time
    seed: int = 0  # decides the starting heading
    scene: StrPath | None = None  # your own MJCF of the robot and its world
    video: StrPath | None = None  # a new .mp4 or .gif
    start: str | None = None  # of STARTS. Default: lying, if a policy can get the robot up

    def __post_init__(self) -> None:
        if self.start not in (None, *STARTS):
            found, expected = repr(self.start), ", ".join(STARTS)
            raise bad_input("rlrun", "start", found=found, expected=expected, fix="correct it")
        if not (hasattr(self.seed, "__index__") and self.seed >= 0):
            found, expected = repr(self.seed), "a whole number from 0"
            raise bad_input("rlrun", "seed", found=found, expected=expected, fix="correct it")


@dataclass(frozen=True, kw_only=True)
class Real:
    """The robot, over DDS, behind the validation gate and the guards. Every run is recorded."""

    interface: str | None = None  # default: the one on 192.168.123.x
    domain: int = 0  # of DDS
    yes: bool = False  # take control without a person's confirmation
    state_timeout: float = 0.3  # of a gap in the states, or a stall, before a fault, s
    mode_machine: int | None = None  # vouches for a variant that rlrun does not know
    hand_back: bool = False  # start the built-in controller again after a clean exit
    skip_validation: bool = False  # run policies that have not passed

    def __post_init__(self) -> None:
        for name in ("yes", "hand_back", "skip_validation"):
            if getattr(self, name) not in (True, False):  # "no" would count as true
                found, expected = repr(getattr(self, name)), "True or False"
                raise bad_input("Real", name, found=found, expected=expected, fix="correct it")
        least, most = STATE_TIMEOUTS
        if not (
            isinstance(self.state_timeout, int | float) and least <= self.state_timeout <= most
        ):
            found, expected = repr(self.state_timeout), f"{least} to {most}"
            fix = "give it in seconds"
            raise bad_input("rlrun", "--state-timeout", found=found, expected=expected, fix=fix)
        if self.mode_machine is not None and self.mode_machine not in range(256):
            found, fix = repr(self.mode_machine), "`rlrun doctor` shows the robot's"
            raise bad_input("rlrun", "--mode-machine", found=found, expected="0 to 255", fix=fix)


@dataclass(frozen=True)
class Outcome:
    """A run's JSON."""

    states: list[str]  # as entered
    fault: str | None  # the first
    sim_time_s: float  # ticks times their period, on hardware too
    loop_wall_s: float
