"""The table of policies that a run can switch between."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rlrun.errors import bad_input
from rlrun.exports.resolve import Export
from rlrun.fsm.events import SKILL_EVENTS, Event
from rlrun.policy.commands import VELOCITY, velocity_channel
from rlrun.policy.policy import Policy
from rlrun.robots.robot import Robot

PASSIVE, GET_UP, LOCOMOTION, GET_DOWN = "passive", "get_up", "locomotion", "get_down"
# Where an export does not record the commands that it was trained on.
MODEST_RANGES = ((-0.6, 1.0), (-0.5, 0.5), (-1.0, 1.0))
_TAKEN = {PASSIVE, "wait", "until", VELOCITY, *(name.lower() for name in Event.__members__)}


class Skill:
    """A policy as one of a run's states. It has run once, so that its first step loads nothing."""

    def __init__(self, name: str, spec: Export, robot: Robot) -> None:
        if spec.period < robot.dt:
            found, expected = f"a policy period of {spec.period:g} s", f"at least {robot.dt:g} s"
            fix = "set dt and decimation as in training"
            raise spec.draft.error("dt", found, expected, fix, "control_period")
        self.name = name
        self.spec = spec
        self.policy = Policy(spec, robot)
        self.steps = spec.steps
        self.ticks_per_step = spec.period / robot.dt
        self.channels = dict(spec.named_commands)  # all that an operator can command, by name
        if spec.takes_velocity:
            self.channels[VELOCITY] = velocity_channel(spec.command_ranges or MODEST_RANGES)
        self.reference_up = spec.motion.up if spec.motion else None
        self.policy.prefetch()

    @property
    def row(self) -> int:
        """Of its motion, at the last step that it took."""
        return self.policy.reference.row if self.policy.reference else 0


class Skills:
    """A locomotion policy and up to seven skills, for one robot."""

    def __init__(self, robot: Robot, locomotion: Export, skills: Sequence[Export]) -> None:
        if len(skills) > len(SKILL_EVENTS):
            found, expected = f"{len(skills)} skills", f"at most {len(SKILL_EVENTS)}"
            raise bad_input("rlrun", "--skill", found=found, expected=expected, fix="drop some")
        if locomotion.steps is not None:
            raise bad_input(
                locomotion.draft.file,
                "--locomotion",
                found=f"a policy that ends after {locomotion.duration:g} s",
                expected="one that can balance for ever",
                fix="pass it as --skill",
            )
        self.robot = robot
        self.locomotion = Skill(LOCOMOTION, locomotion, robot)
        self.skills: list[Skill] = []
        for spec in skills:
            name = re.sub(r"[^\w.-]+", "_", spec.name)[:48] or "skill"
            while name in _TAKEN or name in (skill.name for skill in self.skills):
                name += f"_{len(self.skills) + 1}"
            self.skills.append(Skill(name, spec, robot))
        self.all = [self.locomotion, *self.skills]
        self.by_name = {skill.name: skill for skill in self.all}
        self.state_names = (PASSIVE, GET_UP, GET_DOWN, *self.by_name)
        # The event that asks for each state by name, which is as deliberate as holding a button.
        self.requests = {PASSIVE: Event.STOP, GET_UP: Event.GET_UP, GET_DOWN: Event.GET_DOWN_HELD}
        self.requests[LOCOMOTION] = Event.LOCOMOTION
        self.requests |= zip((skill.name for skill in self.skills), SKILL_EVENTS, strict=False)

    @property
    def command_widths(self) -> dict[str, int]:
        """For each named command of any policy, the most numbers that it has."""
        widths: dict[str, int] = {}
        for skill in self.all:
            for name, channel in skill.spec.named_commands.items():
                widths[name] = max(widths.get(name, 0), len(channel.default))
        return widths
