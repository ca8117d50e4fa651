"""Finds the postures from which a policy gets the robot up."""

from __future__ import annotations

from dataclasses import replace

from rlrun.errors import bad_input
from rlrun.exports.resolve import Export, build_spec
from rlrun.fsm.skills import GET_UP
from rlrun.robots.postures import LYING
from rlrun.robots.robot import Robot
from rlrun.validation.rollout import full_rollout
from rlrun.validation.trials import Environment, bundled_walker
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers


def with_tried_postures(spec: Export, robot: Robot, walker: Export | None) -> Export:
    """The export with `get_up_from` set to those that it gets up from in all the verdict's runs."""

    def allowing(postures: list[str]) -> Export:
        raw = replace(spec.draft.overridden({}), notes=[])
        raw.put("get_up_from", postures, "rlrun's runs")
        return build_spec(raw)

    environment = Environment(robot, walker=walker or bundled_walker(robot), role=GET_UP)
    policy = environment.policy_under_test(allowing(list(LYING)))
    failed = set()
    for trial in Validator(Workers(1)).trials(policy):
        if trial.lying not in failed and not full_rollout(policy, trial).ending.completed:
            failed.add(trial.lying)
    passed = [side for side in LYING if side not in failed]
    if not passed:
        found = "a policy that in simulation gets the robot up from no side"
        fix = "check its settings against training, or pass a clip for the tracker"
        raise bad_input(spec.draft.file, "--get-up", found=found, expected="one that does", fix=fix)
    tried = allowing(passed)
    tried.draft.notes += [*spec.draft.notes, f"in simulation it gets up from: {', '.join(passed)}"]
    return tried
