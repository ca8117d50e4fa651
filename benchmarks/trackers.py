"""Against the virtual robot: how soon a streamed frame arrives, and the ticks as clips start.

Usage, as root or in a user namespace: trackers.py TRACKER CLIP.csv... with clips of 60 fps.
It runs in a network namespace of its own.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rlrun
from rlrun.recording.reader import Recording

FRAMES = 500


def confirm_later(robot):
    robot.stdin.write(b"wait 3.2\npress start 0.2\n")


def drive(robot, tracker, clips, record):
    """Returns how long each call of `stream` took, s. By then the loop has been sent the frame."""
    backend = rlrun.Real(interface="lo", yes=True, skip_validation=True)
    calls = []
    with rlrun.Session(
        "g1_29", backend, tracker=tracker, skills=clips, fps=60, record=record
    ) as run:
        confirm_later(robot)
        for name in ("get_up", "locomotion", "stream"):
            run.request(name)
        for _ in range(FRAMES):
            start = time.perf_counter()
            run.stream((0, 0, 0.76), (1, 0, 0, 0), run.robot.default_dof_pos)
            calls.append(time.perf_counter() - start)
            time.sleep(0.0113)
        for _ in range(5):
            for name in ("locomotion", "next", "play"):
                run.request(name)
            run.wait(0.3)
        run.request("stop")
    return np.array(calls)


def main():
    if sys.argv[1] != "--inside":
        script = 'ip link set lo up && exec "$@"'
        inside = [sys.executable, __file__, "--inside", *sys.argv[1:]]
        sys.exit(subprocess.call(["unshare", "--net", "sh", "-c", script, "sh", *inside]))
    tracker, *clips = sys.argv[2:]
    command = [sys.executable, "-m", "rlrun", "virtual-robot", "--headless"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0
        ) as robot,
    ):
        try:
            calls = drive(robot, tracker, clips, Path(folder, "run.mcap"))
        finally:
            robot.kill()
        recording = Recording(Path(folder, "run.mcap"))
        ticks = np.concatenate([batch.ticks for batch in recording.batches()])
    print(
        "Session.stream, ms: median {:.2f}, 99% {:.2f}".format(
            *np.percentile(calls, (50, 99)) * 1e3
        )
    )
    is_clip = np.isin(ticks["state"], [recording.states.index(n) for n in recording.policies[1:]])
    starts = np.flatnonzero(is_clip & (ticks["step"] == 0))
    periods = np.diff(ticks["time"]) * 1e3
    steps = ticks["latency"][is_clip & (ticks["step"] > 0)] * 1e3
    print(f"{len(starts)} clips started: the longest tick around a start is", end=" ")
    print(f"{max(periods[start - 2 : start + 2].max() for start in starts):.1f} ms")
    print(
        f"state to command, ms: {ticks['latency'][starts].max() * 1e3:.2f} at worst at a start,",
        end=" ",
    )
    print(f"and {np.median(steps):.2f} at the median of a clip's other steps")


if __name__ == "__main__":
    main()
