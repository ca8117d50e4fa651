"""Policies in physics that goes on while the robot keeps its last command."""

import pytest
from driving import Simulated, starter, starter_skills
from public_exports import locate

from rlrun.exports.loading import load_spec
from rlrun.fsm.events import NO_EVENTS
from rlrun.fsm.skills import Skills
from rlrun.robots.state import STILL

EVERY_S = 3.0
GAP_S = 0.15


class Interrupted(Simulated):
    def tick(self, events=NO_EVENTS, velocity=STILL):
        into_gap = self.controller.ticks * self.robot.dt % EVERY_S - (EVERY_S - GAP_S)
        self.state.gap = max(into_gap, 0.0)
        return super().tick(events, velocity)


@pytest.mark.parametrize("robot", ["g1_23", "g1_29"])
def test_the_bundled_policies_ride_out_gaps(robot):
    run = Interrupted(starter_skills(robot)).reach("dance")
    began = run.controller.ticks
    run.finish_skill()
    played = (run.controller.ticks - began) * run.robot.dt
    assert played == pytest.approx(
        starter(robot, "dance").duration / (1 - GAP_S / EVERY_S), abs=0.5
    )
    assert run.reached((0.5, 0, 0), seconds=10)[0] > 0.3 and run.standing_free


def test_so_does_a_tracker_on_the_state_estimate(shared, tmp_path):
    spec = load_spec(locate(shared, "beyondmimic/violin", tmp_path)[0])
    assert spec.needs_estimate
    skills = Skills(spec.robot, starter("g1_29", "walk"), [spec])
    run = Interrupted(skills).reach(skills.skills[0].name)
    run.finish_skill()
    assert run.standing_free and "leaving" not in run.said()
