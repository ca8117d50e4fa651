"""The tick in lockstep with physics, so that pacing never changes a run."""

from __future__ import annotations

from rlrun.fsm.notices import Kind, Notice
from rlrun.fsm.skills import GET_DOWN, GET_UP, PASSIVE, Skill
from rlrun.policy.commands import HEIGHT
from rlrun.robots import g1
from rlrun.runtime.controller import Controller, TickInput
from rlrun.sim_bridge.gantry import HANGING, RELEASED, STANDING
from rlrun.sim_bridge.simulator import Simulator

FLOOR_WORK_S = 0.5  # by which the robot may be early or late where its motion goes to the floor
FLOOR_WORK_MARGIN = 0.2  # by which it may then be lower than the motion, m
SQUAT_MARGIN = 0.1  # by which it may be lower than its commanded height, m
_CLEARANCE = {PASSIVE: HANGING, GET_DOWN: HANGING, GET_UP: STANDING}
_NOTHING: list[Notice] = []


class Lockstep:
    """Call `tick`, and then `simulator.advance`. The gantry carries while no policy balances."""

    def __init__(self, simulator: Simulator, controller: Controller) -> None:
        self.simulator = simulator
        self.controller = controller

    def tick(self, given: TickInput) -> list[Notice]:
        """Returns the tick's notices. Do not change the list."""
        controller = self.controller
        controller.tick(self.simulator, given)
        if not controller.notices:
            return _NOTHING
        notices = controller.take_notices()
        if any(notice.kind is Kind.ENTERED for notice in notices):
            machine = controller.machine
            gantry = self.simulator.gantry
            if machine.state in (GET_UP, GET_DOWN):
                gantry.away = bool(machine.skill or machine.preparing)
            gantry.clearance = RELEASED if gantry.away else _CLEARANCE.get(machine.state, RELEASED)
        return notices

    def fall(self) -> str | None:
        """A fall that no guard can see: the robot has sunk to the ground without tilting."""
        skill = self.controller.machine.skill
        if skill is None or (height := self.simulator.height) >= g1.FALLEN_HEIGHT:
            return None
        return f"the pelvis sank to {height:.2f} m" if height < _lowest_intended(skill) else None


def _lowest_intended(skill: Skill) -> float:
    motion = skill.spec.motion
    if skill.commands and HEIGHT in skill.commands.values:
        return min(skill.commands.values[HEIGHT][0] - SQUAT_MARGIN, g1.FALLEN_HEIGHT)
    if not motion:
        return 0.0 if skill.on_floor else g1.FALLEN_HEIGHT
    rows = round(FLOOR_WORK_S / skill.spec.period)
    nearby = motion.root_pos[max(skill.row - rows, 0) : skill.row + rows, 2]
    return float(nearby.min()) - FLOOR_WORK_MARGIN
