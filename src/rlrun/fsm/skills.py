"""The table of policies that a run can switch between."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from dataclasses import replace

from rlrun.errors import bad_input
from rlrun.exports.resolve import Export
from rlrun.fsm.events import SKILL_EVENTS, Event
from rlrun.fsm.limits import CommandLimiter, TargetLimiter
from rlrun.fsm.stream import Stream, frame_width
from rlrun.policy.commands import FRAME, VELOCITY, Commands, velocity_channel
from rlrun.policy.policy import Policy
from rlrun.robots.postures import describe_posture
from rlrun.robots.robot import Robot
from rlrun.robots.state import RobotState, Velocity

PASSIVE, GET_UP, LOCOMOTION, GET_DOWN = "passive", "get_up", "locomotion", "get_down"
STREAM = "stream"
MAX_SKILLS = 500
# Where an export does not record the commands that it was trained on.
MODEST_RANGES = ((-0.6, 1.0), (-0.5, 0.5), (-1.0, 1.0))
_TAKEN = {PASSIVE, "wait", "until", "next", "previous", "play", VELOCITY}
_TAKEN |= {name.lower() for name in Event.__members__}


class Skill:
    """A policy as one of a run's states. It has run once, so that its first step loads nothing."""

    def __init__(self, name: str, spec: Export, robot: Robot) -> None:
        if spec.period < robot.dt:
            found, expected = f"a policy period of {spec.period:g} s", f"at least {robot.dt:g} s"
            fix = "set dt and decimation as in training"
            raise spec.draft.error("dt", found, expected, fix, "control_period")
        if name == STREAM:  # which writes into its reference
            spec = replace(spec, motion=copy.deepcopy(spec.motion))
        self.name = name
        self.spec = spec
        self.policy = Policy(spec, robot)
        self.steps = spec.steps
        self.ticks_per_step = spec.period / robot.dt
        self.on_floor = name in (GET_UP, GET_DOWN)  # it begins or ends there
        self.postures = postures_of(spec) if name == GET_UP else ()
        self.channels = dict(spec.named_commands)  # all that an operator can command, by name
        if spec.takes_velocity:
            self.channels[VELOCITY] = velocity_channel(spec.command_ranges or MODEST_RANGES)
        if self.on_floor:
            self.channels = {}
        self.reference_up = spec.motion.up if spec.motion else None
        self.stream = Stream(spec, robot) if name == STREAM else None
        self.commands = CommandLimiter(spec, robot) if spec.named_commands else None
        self.targets = TargetLimiter(spec, robot) if TargetLimiter.needed(spec) else None
        self.policy.prefetch(every=True)

    @property
    def row(self) -> int:
        """Of its motion, at the last step that it took."""
        return self.policy.reference.row if self.policy.reference else 0

    def enter(self, state: RobotState) -> None:
        """Start afresh from this state."""
        self.policy.restart(state)
        if self.policy.reference:
            self.policy.reference.move_to(0)
        if self.stream:
            self.stream.reset()
        if self.commands:
            self.commands.restart(state)

    def advance(self, state: RobotState, velocity: Velocity, commands: Commands) -> str | None:
        """One policy step, under what the operator asks. Returns any warning."""
        problem = self.stream.update(commands.get(FRAME)) if self.stream else None
        if self.commands:
            velocity = self.commands.step(velocity, commands)
            commands = self.commands.values
        self.policy.advance(state, velocity, commands)
        return problem


def postures_of(spec: Export) -> tuple[str, ...]:
    """What a robot may lie on for this policy to get it up."""
    side = spec.motion.lying_on(0) if spec.motion else None
    return (side,) if side else tuple(spec.settings.get_up_from)


def floor_role(spec: Export) -> str | None:
    """GET_UP for a motion that begins on the floor, and else GET_DOWN for one that ends there."""
    if not spec.motion:
        return None
    if spec.motion.lying_on(0):
        return GET_UP
    return GET_DOWN if spec.motion.lying_on(spec.motion.steps - 1) else None


def check_role(spec: Export, role: str | None) -> None:
    """Refuse a motion whose ends do not suit GET_UP, GET_DOWN, or a skill (None)."""
    if not (motion := spec.motion) or not (role or spec.any_motion):
        return
    ends = [motion.lying_on(row) for row in (0, motion.steps - 1)]
    wanted = [role == GET_UP, role == GET_DOWN]
    if list(map(bool, ends)) != wanted:
        begins, finishes = (f"on {describe_posture(end)}" if end else "upright" for end in ends)
        found = f"a motion that begins {begins} and ends {finishes}"
        expected = "one that begins {} and ends {}".format(
            *("lying" if w else "upright" for w in wanted)
        )
        fix = f"pass it as {_option(floor_role(spec))}"
        if all(ends) or not spec.settings.motion_file:
            fix = "use a clip, or a part of one, that has one end standing"
        file = motion.path if spec.settings.motion_file else spec.draft.file
        raise bad_input(file, _option(role), found=found, expected=expected, fix=fix)


def _option(role: str | None) -> str:
    return f"--{role or 'skill'}".replace("_", "-")


class Skills:
    """A walker and its skills, for one robot.

    A `tracker` gives the state STREAM. With `get_up` and `get_down` it needs no gantry.
    """

    def __init__(
        self,
        robot: Robot,
        locomotion: Export,
        skills: Sequence[Export],
        tracker: Export | None = None,
        get_up: Export | None = None,
        get_down: Export | None = None,
    ) -> None:
        if len(skills) > MAX_SKILLS:
            found, expected = f"{len(skills)} skills", f"at most {MAX_SKILLS}"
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
        exports = (locomotion, *skills, *filter(None, [tracker]))
        taken = _TAKEN | {name for spec in exports for name in spec.named_commands}
        for spec in skills:
            check_role(spec, None)
            name = re.sub(r"[^\w.-]+", "_", spec.name)[:48] or "skill"
            while name in taken or name in (skill.name for skill in self.skills):
                name += f"_{len(self.skills) + 1}"
            self.skills.append(Skill(name, spec, robot))
        self.all = [self.locomotion, *self.skills]
        for name, given in ((STREAM, tracker), (GET_UP, get_up), (GET_DOWN, get_down)):
            if given:
                check_role(given, None if name == STREAM else name)
                self.all.append(Skill(name, given, robot))
        self.by_name = {skill.name: skill for skill in self.all}
        self.state_names = tuple(dict.fromkeys((PASSIVE, GET_UP, GET_DOWN, *self.by_name)))
        # The event that asks for each state by name, which is as deliberate as holding a button.
        # PLAY_SKILL must come with the skill's name.
        self.requests = {PASSIVE: Event.STOP, GET_UP: Event.GET_UP, GET_DOWN: Event.GET_DOWN_HELD}
        self.requests[LOCOMOTION] = Event.LOCOMOTION
        self.requests |= {skill.name: Event.PLAY_SKILL for skill in self.skills}
        self.requests |= zip((skill.name for skill in self.skills), SKILL_EVENTS, strict=False)
        if tracker:
            self.requests[STREAM] = Event.STREAM

    @property
    def command_widths(self) -> dict[str, int]:
        """For each named command of any policy, and for a stream's frame, the most numbers."""
        widths = {FRAME: frame_width(self.robot)} if STREAM in self.by_name else {}
        for skill in self.all:
            for name, channel in skill.spec.named_commands.items():
                widths[name] = max(widths.get(name, 0), len(channel.default))
        return widths
