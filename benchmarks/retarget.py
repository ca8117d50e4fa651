"""Quality, speed and memory of `rlrun motion retarget`, as the tables in docs/retargeting.md.

    python benchmarks/retarget.py [--robot g1_23]

It needs the reference data (RLRUN_SHARED), whose motions/score.py does the measuring, and scipy.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SHARED = Path(os.environ.get("RLRUN_SHARED", Path(__file__).parents[2] / "shared")) / "motions"
VIDEO_FPS = 30  # of GVHMR's two videos
MEASURES = {
    "Under the floor, cm": ("foot_penetration_max_cm", ".1f"),
    "Floating, %": ("floating_pct", ".0f"),
    "Self-collision, %": ("self_penetration_pct", ".1f"),
    "Sliding, cm/s": ("slide_mean_cm_s", ".1f"),
    "Jumps": ("jumps", "d"),
    "Speed": ("speed_ratio_max", ".2f"),
    "Limbs, °": ("limb_angle_deg", ".1f"),
}


def retarget(source, output, robot):
    """The whole command: the frames written, their rate, CPU seconds, and peak memory in MB."""
    command = [sys.executable, "-m", "rlrun", "motion", "retarget", source, output]
    command += ["--robot", robot] + ["--fps", str(VIDEO_FPS)] * (source.suffix == ".pt")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{source} failed")
    frames, fps = re.search(r"Wrote .*: (\d+) frames at (\S+) fps", printed).groups()
    return int(frames), float(fps), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measured(source, clip, fps, robot):
    import score

    figures = score.score(clip, fps, robot)
    if figures["limit_excess_max_rad"] > 0.005:
        sys.exit(f"{clip} leaves a joint's range")
    if (published := source.with_suffix(".published.csv")).exists():
        figures |= score.fidelity(clip, fps, published, fps, robot)
    return figures


def ten_minutes(source, path):
    """Write the BVH's frames forwards and backwards, over and over."""
    head, period, rest = re.split(r"Frames:.*\s+Frame Time:\s*(\S+)\s*\n", source.read_text())
    rows = rest.splitlines()
    rows += rows[::-1]
    frames = round(600 / float(period))
    with path.open("w") as file:
        file.write(f"{head}Frames: {frames}\nFrame Time: {period}\n")
        file.writelines(rows[n % len(rows)] + "\n" for n in range(frames))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--robot", default="g1_29")
    robot = parser.parse_args().robot
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(SHARED))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sources = [path for path in sorted(SHARED.glob("human/*")) if path.suffix != ".csv"]
        runs = [retarget(each, folder / f"{each.stem}.csv", robot) for each in sources]
        for name in ("lafan1_dance1_subject2", "soma_pick_up"):
            ten_minutes(SHARED / f"human/{name}.bvh", folder / "long.bvh")
            frames, fps, cpu, peak = retarget(
                folder / "long.bvh", folder / f"long_{name}.csv", robot
            )
            print(f"10 minutes of {name} at {fps:g} fps: {cpu:.1f} CPU s, ", end="")
            print(f"{frames / cpu:.0f} frames per CPU s, {peak:.0f} MB")

        print(f"\n| Motion | Frames | {' | '.join(MEASURES)} | Frames per CPU s |")
        print("|---" * (len(MEASURES) + 3) + "|")
        for source, (frames, fps, cpu, _) in zip(sources, runs, strict=True):
            ours = measured(source, folder / f"{source.stem}.csv", fps, robot)
            gmr = source.with_suffix(".gmr.csv")
            theirs = measured(source, gmr, fps, "g1_29") if gmr.exists() else {}
            cells = [
                (f"{ours[key]:{form}}" if key in ours else "")
                + (f" ({theirs[key]:{form}})" if key in theirs else "")
                for key, form in MEASURES.values()
            ]
            print(f"| {source.stem} | {frames} | {' | '.join(cells)} | {frames / cpu:.0f} |")


if __name__ == "__main__":
    main()
