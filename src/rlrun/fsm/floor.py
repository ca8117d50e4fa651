"""What the IMU and the legs tell of a robot that gets up from the floor, or down onto it."""

from __future__ import annotations

import math

from rlrun.fsm.skills import GET_UP, Skill
from rlrun.robots import components
from rlrun.robots.legs import Legs
from rlrun.robots.postures import LYING_TILTS, describe_posture, side_down
from rlrun.robots.robot import Robot
from rlrun.robots.state import RobotState

LYING_AWAY = 0.5  # by which a robot may lie otherwise than its get-up motion begins, rad
STANDING_TILT = 0.3  # rad
STRAIGHT_LEGS = 0.5  # from the IMU down to the soles, m
BENT_LEGS = 0.35  # likewise, from which a walker is still better than damping
AT_REST = 0.5  # of the pelvis, rad/s
ARRIVED_S = 0.5  # for which a policy without an end must have stood, or lain, at rest
PATIENCE_S = 8.0  # for such a policy to get there
LANDING_S = 1.0  # for which a motion's last pose is held, if the robot has not come to rest
SINKING_S = 3.0  # for which a robot that went limp on its feet may look like one that hangs
STILL_MOVING = "the robot may still be moving; ask again in a moment"


class Floor:
    """Make it before the run, since it loads the robot's model."""

    def __init__(self, robot: Robot) -> None:
        self._legs = Legs(robot)
        self._arrived = 0.0  # s

    def upright(self, state: RobotState, tilt: float, legs: float = STRAIGHT_LEGS) -> bool:
        """Whether it stands or hangs: within this tilt (rad), with its soles this far below (m)."""
        up = components.up(state.quat.tolist())
        if up[2] < math.cos(tilt):
            return False
        soles = self._legs.footholds(state.q.tolist(), state.dq.tolist(), state.gyro.tolist(), up)
        return max(depth for depth, _ in soles) > legs

    def hangs(self, state: RobotState) -> bool:
        """Whether a limp robot is in a gantry, and not on the floor."""
        return self.upright(state, LYING_TILTS[0])

    def refusal(self, skill: Skill, state: RobotState) -> str | None:
        """Why this policy may not get the robot up from where it lies."""
        up = components.up(state.quat.tolist())
        side = side_down(up)
        fix = f"lay it flat on {' or '.join(map(describe_posture, skill.postures))}"
        if side is None:
            return f"the robot neither lies flat nor hangs; {fix}"
        if side not in skill.postures:
            return f"the robot lies on {describe_posture(side)}, which is untried; {fix}"
        if skill.reference_up is not None and skill.reference_up[0] @ up < math.cos(LYING_AWAY):
            return f"the robot lies otherwise than the motion begins; {fix}"
        return None if at_rest(state) else STILL_MOVING

    def finished(self, skill: Skill, state: RobotState) -> bool:
        """Call it before each step of a policy that has no end of its own."""
        there = self.upright(state, STANDING_TILT) if skill.name == GET_UP else lies(state)
        there = there and at_rest(state) and skill.policy.index > 0
        self._arrived = self._arrived + skill.spec.period if there else 0.0
        return self._arrived >= ARRIVED_S or skill.policy.index * skill.spec.period >= PATIENCE_S


def lies(state: RobotState) -> bool:
    """Whether the pelvis is on its back, its front or a side."""
    return side_down(components.up(state.quat.tolist())) is not None


def at_rest(state: RobotState) -> bool:
    """Whether the pelvis hardly turns."""
    return bool(state.gyro.dot(state.gyro) < AT_REST**2)
