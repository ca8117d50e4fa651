"""The headless loop and replay against their floors; start-up; Session; memory over an hour.

Usage: simulation.py [MINUTES], the length of the long run (default 60).
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
from commands import python

from rlrun import Session, Sim
from rlrun.exports.loading import load_spec
from rlrun.fsm.events import NO_EVENTS, Event
from rlrun.fsm.skills import Skills
from rlrun.robots.robot import load_robot
from rlrun.runtime.controller import Controller, TickInput
from rlrun.sim_bridge.lockstep import Lockstep
from rlrun.sim_bridge.scene import load_scene
from rlrun.sim_bridge.simulator import Simulator

ROBOT = "g1_29"
RUN = ["--robot", ROBOT, "--sim", "mujoco", "--headless", "--fast"]
LAP = "velocity 0.5 0 0.3\nwait 4.4\ndance\nuntil locomotion\n"  # half a minute


def rlrun(*arguments):
    return python("-m", "rlrun", *arguments)


def floor():
    """Seconds of physics and inference per simulated second, and the slowest state switch."""
    walk, dance = (load_spec(load_robot(ROBOT).starter(name)) for name in ("walk", "dance"))
    controller = Controller(Skills(walk.robot, walk, [dance]))
    simulator = Simulator(load_scene(walk.robot))
    lockstep = Lockstep(simulator, controller)
    requests = {0: Event.GET_UP, 420: Event.LOCOMOTION, 1300: Event.SKILL_1}
    physics, switches = [], []
    for tick in range(6400):
        before, start = controller.machine.state, time.perf_counter()
        lockstep.tick(TickInput(requests.get(tick, NO_EVENTS), (0.5, 0.0, 0.3)))
        if controller.machine.state != before:
            switches.append(time.perf_counter() - start)
        simulator.gantry.advance(walk.robot.dt)
        start = time.perf_counter()
        mujoco.mj_step(simulator.model, simulator.data, 2)
        physics.append(time.perf_counter() - start)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(dance.network.file.data, options)
    feed, start = {"obs": np.zeros((1, 154), np.float32)}, time.perf_counter()
    for _ in range(5000):
        session.run(None, feed)
    return np.mean(physics[420:]) * 200 + (time.perf_counter() - start) / 100, max(switches)


def session_ratios(folder):
    """A minute of walking through Session over the same from a script: one wait, and many."""
    script, result = folder / "walk", folder / "walk.json"
    script.write_text("get_up\nlocomotion\nvelocity 0.5 0 0.3\nwait 60")

    def scripted():
        rlrun(*RUN, "--script", script, "--json", result)
        return json.loads(result.read_text())["loop_wall_s"]

    def called(period):
        with Session(ROBOT, Sim(headless=True, fast=True)) as run:
            start = time.perf_counter()
            run.request("get_up")
            run.request("locomotion")
            for _ in range(round(60 / period)):
                run.command(velocity=(0.5, 0, 0.3))
                run.wait(period)
            return time.perf_counter() - start

    script_s, *calls_s = np.min([(scripted(), called(60), called(0.02)) for _ in range(5)], axis=0)
    return np.array(calls_s) / script_s


def main(folder, minutes):
    script, result, recording = folder / "script", folder / "run.json", folder / "run.mcap"

    def laps(count, *arguments):
        script.write_text("get_up\nlocomotion\n" + LAP * count if count else "wait 0")
        wall, memory = rlrun(*RUN, "--script", script, "--json", result, *arguments)
        run = json.loads(result.read_text())
        return wall, memory, run["sim_time_s"], run["loop_wall_s"]

    print(f"command to first tick and out again: {min(laps(0)[0] for _ in range(5)):.2f} s")
    once, often = session_ratios(folder)
    print(f"Session over a script: {once:.2f}x; with a command every 20 ms: {often:.2f}x")
    bare, switch = floor()
    print(f"slowest tick with a state switch: {switch * 1e6:.0f} µs of 5000")
    for count in (2, 2 * minutes):
        _, memory, simulated, wall = laps(count)
        speed = f"{simulated / wall:.0f}x real time, {wall / simulated / bare:.2f}x the floor"
        print(f"{simulated:.0f} s simulated: {speed}, {memory:.0f} MB")
        _, memory, _, recorded = laps(count, "--record", recording)
        size = recording.stat().st_size / 2**20
        print(
            f"  recorded: {recorded / wall:.2f}x as long, {memory:.0f} MB, a file of {size:.0f} MB"
        )
        wall, memory = rlrun("replay", recording)
        print(f"  replayed: {simulated / wall:.0f}x real time with start-up, {memory:.0f} MB")
        recording.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 60)
