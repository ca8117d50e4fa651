"""The state estimator's error against the simulator's truth, and the time that it adds to a tick.

python benchmarks/estimator.py [EXPORT...] [--shared FOLDER] [--scene FILE.xml]
"""

from __future__ import annotations

import argparse
import runpy
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from rlrun.exports.loading import load_spec
from rlrun.exports.resolve import Export
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import Skills
from rlrun.robots.robot import load_robot
from rlrun.robots.state import STILL, Array
from rlrun.runtime.controller import Controller, TickInput
from rlrun.runtime.estimator import Estimator
from rlrun.sim_bridge.disturbances import Disturbances
from rlrun.sim_bridge.lockstep import Lockstep
from rlrun.sim_bridge.scene import Scene, load_scene
from rlrun.sim_bridge.simulator import Simulator

FRICTIONS = (0.4, 0.8, 1.25)
SENSORS = Disturbances(noise=1.0, encoder_offset=0.01, accel_bias=0.2)
WALK = ((0.5, 0.0, 0.0), (0.8, 0.0, 0.0), (0.0, 0.3, 0.0), (0.4, 0.0, 0.4))  # for 4 s each
EVENTS = {100: Event.GET_UP, 600: Event.LOCOMOTION}  # by tick
START = 800
RECOVERED = 0.12  # m/s


@dataclass
class Run:
    """One row per tick of the policy under test."""

    velocity_error: Array  # m/s
    position: Array  # of the torso since the first row, m
    estimated_position: Array
    airborne: Array
    tracking_error: Array  # a motion's joint angles in rad, or the commanded velocity in m/s
    doubts: set[str]
    completed: bool

    @property
    def drift(self) -> float:
        return float(np.linalg.norm((self.estimated_position - self.position)[-1]))

    @property
    def distance(self) -> float:
        """Sampled once a second, so that swaying does not count."""
        return float(np.linalg.norm(np.diff(self.position[::200, :2], axis=0), axis=1).sum())

    @property
    def recoveries(self) -> list[float]:
        """For each landing from 0.1 s or more of flight: the time until 50 ms of good estimates."""
        flew = np.convolve(self.airborne, np.ones(20))[: len(self.airborne)] == 20
        landings = np.flatnonzero(flew[:-1] & ~flew[1:]) + 1
        good = np.convolve(self.velocity_error < RECOVERED, np.ones(10), "valid") == 10
        return [np.append(good[landing:], True).argmax() * 0.005 for landing in landings]


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def play(spec: Export, scene: Scene, friction: float, seed: int, truth: bool = False) -> Run:
    """From hanging in the gantry to the end of a walk or motion. `truth` bypasses the estimate."""
    robot, walks = scene.robot, spec.duration == np.inf
    walk = spec if walks else load_spec(robot.starter("walk"))
    controller = Controller(Skills(robot, walk, [] if walks else [spec]))
    machine, tested = controller.machine, controller.skills.all[-1]
    simulator = Simulator(scene, seed, replace(SENSORS, friction=friction))
    simulator.true_state = truth
    lockstep = Lockstep(simulator, controller)
    estimator, rows, doubts = Estimator(robot), [], set()
    events = EVENTS if walks else {**EVENTS, START: Event.SKILL_1}
    ticks = len(WALK) * 800 if walks else round(spec.duration / robot.dt) - 4
    for tick in range(START + ticks + 200):
        velocity = WALK[len(rows) // 800] if walks and tick >= START else STILL
        lockstep.tick(TickInput(events.get(tick, NO_EVENTS), velocity))
        estimator.update(simulator.state)
        if tick >= START and estimator.doubt:
            doubts.add(estimator.doubt)
        if tick >= START and machine.skill is tested:
            lin_vel, reference = simulator.lin_vel, tested.policy.reference
            miss = np.linalg.norm(lin_vel[:2] - velocity[:2])
            if reference:
                reference = reference.motion.angles(robot.joint_names, reference.row)
                miss = rms(simulator.data.qpos[scene.joint_qpos] - reference)
            error = np.linalg.norm(estimator.lin_vel - lin_vel)
            airborne = scene.model.geom_bodyid[simulator.data.contact.geom].all()  # 0 is the world
            rows.append([error, airborne, miss, *simulator.torso_pos, *estimator.torso_pos])
        if len(rows) == ticks or controller.fault:
            break
        simulator.advance()
    table = np.array(rows or [[np.nan] * 9])
    position, estimated = np.hsplit(table[:, 3:] - table[0, 3:], 2)
    return Run(
        table[:, 0], position, estimated, table[:, 1], table[:, 2], doubts, len(rows) == ticks
    )


def report(name: str, spec: Export, scene_path: Path | None) -> None:
    scene = load_scene(spec.robot, scene_path)
    runs = [play(spec, scene, friction, seed) for seed, friction in enumerate(FRICTIONS, 1)]
    cells = [
        name,
        " / ".join(
            f"{rms(run.velocity_error):.3f}" if run.completed else "stopped" for run in runs
        ),
    ]
    if whole := [run for run in runs if run.completed]:
        worst = max(whole, key=lambda run: run.drift)
        recoveries = [seconds for run in whole for seconds in run.recoveries]
        cells.append(f"{worst.drift:.2f} of {worst.distance:.1f}")
        cells.append(f"{max(recoveries):.2f}" if recoveries else "")
        cells.append("; ".join(sorted({doubt for run in whole for doubt in run.doubts})))
    if spec.needs_estimate:
        ideal = [play(spec, scene, mu, seed, truth=True) for seed, mu in enumerate(FRICTIONS, 1)]
        pairs = [(a, b) for a, b in zip(runs, ideal, strict=True) if a.completed and b.completed]
        errors = (
            np.hstack([run.tracking_error for run in side]) for side in zip(*pairs, strict=True)
        )
        cells.append(" / ".join(f"{rms(error):.3f}" for error in errors))
    print("|", " | ".join(cells), "|", flush=True)


def report_time() -> None:
    """Ticks with and without the estimator take turns. On a robot, a sleep empties the caches."""
    spec = load_spec(load_robot("g1_29").starter("walk"))
    state = Simulator(load_scene(spec.robot), 0, SENSORS).read()
    state.q[[3, 9]], state.tau[[3, 9]] = 0.6, -20  # both knees loaded, which costs the most
    backend = SimpleNamespace(read=lambda: state, write=id)
    plain, estimating = (Controller(Skills(spec.robot, spec, [])) for _ in range(2))
    estimating.estimator = Estimator(spec.robot)
    for name, sleep in (("back to back", 0.0), ("after a sleep", 0.005)):
        times = []
        for controller in (plain, estimating) * 300:
            if sleep:
                time.sleep(sleep)
            start = time.perf_counter()
            controller.tick(backend, TickInput())
            times.append(time.perf_counter() - start)
        without, added = np.median(times[::2]), np.median(times[1::2]) - np.median(times[::2])
        print(f"{name}: {added * 1e6:.0f} µs on top of a passive tick's {without * 1e6:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", type=Path, nargs="*")
    parser.add_argument("--shared", type=Path, help="the reference data: adds its public exports")
    parser.add_argument("--scene", type=Path, help="for the EXPORTs")
    args = parser.parse_args()
    print(f"| Policy | Velocity RMS at friction {FRICTIONS}, m/s | Worst drift, m ", end="")
    print("| Recovery, s | Doubts | Tracking error on estimate / on truth |")
    for export in args.exports or [
        load_robot("g1_29").starter(skill) for skill in ("walk", "dance")
    ]:
        report(export.name, load_spec(export), args.scene)
    if args.shared:
        public = runpy.run_path(str(Path(__file__).parents[1] / "tests/public_exports.py"))
        for name in public["NAMES"]:
            with tempfile.TemporaryDirectory() as scratch:
                report(name, load_spec(*public["locate"](args.shared, name, Path(scratch))), None)
    report_time()
