"""The table of policies that a run can switch between."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rlrun.errors import bad_input
from rlrun.exports.resolve import Export
from rlrun.fsm.events import SKILL_EVENTS, Event
from rlrun.policy.policy import Policy
from rlrun.robots import rotations
from rlrun.robots.robot import Robot
from rlrun.robots.state import Velocity

PASSIVE, GET_UP, LOCOMOTION, GET_DOWN = "passive", "get_up", "locomotion", "get_down"
# Where an export does not record the commands that it was trained on.
MODEST_RANGES = ((-0.6, 1.0), (-0.5, 0.5), (-1.0, 1.0))
_TAKEN = {PASSIVE, "wait", "until", "velocity", *(name.lower() for name in Event.__members__)}


class Skill:
    def __init__(self, name: str, spec: Export, robot: Robot) -> None:
        if spec.period < robot.dt:
            found, expected = f"a policy period of {spec.period:g} s", f"at least {robot.dt:g} s"
            fix, kind = "set dt and decimation as in training", "control_period"
            raise spec.draft.error("dt", found=found, expected=expected, fix=fix, kind=kind)
        self.name, self.spec = name, spec
        self.policy = Policy(spec, robot)
        self.tilt_limit = spec.tilt_limit or max(
            1.0, float(rotations.tilt(spec.motion.root_quat).max()) + 0.45 if spec.motion else 0
        )
        self.needs_estimate = spec.needs_estimate
        self.ticks_per_step = spec.period / robot.dt
        self.velocity_ranges = None
        if "velocity" in spec.needs:
            self.velocity_ranges = spec.command_ranges or MODEST_RANGES
        self.policy.prefetch()

    def warm(self, velocity: Velocity) -> None:
        self.policy.prefetch()


class Skills:
    """A locomotion policy and up to seven skills, loaded and warmed for one robot."""

    def __init__(self, robot: Robot, locomotion: Export, skills: Sequence[Export]) -> None:
        if len(skills) > len(SKILL_EVENTS):
            found, expected = f"{len(skills)} skills", f"at most {len(SKILL_EVENTS)}"
            raise bad_input("rlrun", "--skill", found=found, expected=expected, fix="drop some")
        self.robot = robot
        self.locomotion = Skill(LOCOMOTION, locomotion, robot)
        if self.locomotion.policy.spec.steps is not None:
            raise bad_input(
                locomotion.draft.file,
                "--locomotion",
                found=f"a policy that ends after {locomotion.duration:g} s",
                expected="one that can balance for ever",
                fix="pass it as --skill",
            )
        self.skills: list[Skill] = []
        for spec in skills:
            name = re.sub(r"[^\w.-]+", "_", spec.name)[:48] or "skill"
            while name in _TAKEN or name in (skill.name for skill in self.skills):
                name += f"_{len(self.skills) + 1}"
            self.skills.append(Skill(name, spec, robot))
        self.all = [self.locomotion, *self.skills]
        self.state_names = (PASSIVE, GET_UP, GET_DOWN, *(skill.name for skill in self.all))
        # The event that asks for each state.
        self.requests = {PASSIVE: Event.STOP, GET_UP: Event.GET_UP, GET_DOWN: Event.GET_DOWN}
        self.requests[LOCOMOTION] = Event.LOCOMOTION
        self.requests |= zip((skill.name for skill in self.skills), SKILL_EVENTS, strict=False)
