"""`rlrun train`: a skill from clips, a walker, or an export continued."""

from __future__ import annotations

import argparse
import os
from importlib.util import find_spec
from pathlib import Path

from rlrun.cli.options import add_export_options, add_fps, natural, positive
from rlrun.errors import bad_input
from rlrun.robots import ROBOTS

MINUTES = 60.0
_NEEDED = ("torch", "rsl_rl", "pytorch_optimizer", "tensorboard", "mujoco.batch")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("clips", nargs="*", type=Path, metavar="CLIP", help="one gives a skill, several a tracker")
    add("--walk", action="store_true", help="train a walker whose arms can be commanded")
    add("--from", dest="export", type=Path, metavar="EXPORT", help="continue this MLP policy")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to resume")
    add("--robot", choices=ROBOTS, help="default: the clip's or the export's, or else g1_29")
    add_fps(parser)
    add(
        "--joint-order",
        choices=["sdk", "isaac_lab", "no_wrists"],
        help="where a clip does not show it",
    )
    add("--quaternion", choices=["xyzw", "wxyz"], help="likewise")
    add("--delay", type=positive, metavar="SECONDS", help="that it must survive (default 0.025)")
    add("--push", type=positive, metavar="M_PER_S", help="likewise (default 0.5)")
    add("--payload", type=positive, metavar="KG", help="likewise, on the torso (default none)")
    add("--minutes", type=positive, default=MINUTES, metavar="M", help="stop by then (default 60)")
    add("--seed", type=natural, default=0, metavar="N", help="of all that is random (default 0)")
    add("--device", default="cpu", metavar="D", help="that learns: cpu (default), cuda or mps")
    add("--jobs", type=natural, default=0, metavar="N", help="cores to use (default: all)")
    add("--json", type=Path, metavar="FILE", help="write the outcome and what it cost")
    add("--no-report", action="store_true", help="end without the report and the video")
    add_export_options(
        parser, ". KEY is a term such as rewards.tilt, learner.NAME, or the export's"
    )


def run(args: argparse.Namespace) -> int:
    given = {"clips": args.clips, "--walk": args.walk, "--from": args.export}
    if len(chosen := [name for name, value in given.items() if value]) != 1:
        raise bad_input(
            "rlrun",
            "train",
            found=" and ".join(chosen) or "nothing to train",
            expected="one of clips, --walk and --from",
            fix="for example `rlrun train dance.csv --fps 30 --out dance`",
        )
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise bad_input(
            "rlrun",
            "train",
            found=f"no {', '.join(missing)}",
            expected="the libraries for training",
            fix='with Python 3.11 or later, run `pip install ".[train]"` in rlrun\'s folder',
        )
    # By default torch's idle threads spin for so long that any other busy program stalls them.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from rlrun.cli.train.action import train

    return train(args)
