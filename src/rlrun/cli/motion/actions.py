"""What each of `rlrun motion`'s actions does."""

from __future__ import annotations

import argparse

import numpy as np

from rlrun.cli.motion.inputs import (
    ORDERS,
    checked_rate,
    chosen_rows,
    describe_person,
    load_clip,
    person_rate,
    warn,
)
from rlrun.cli.options import check_video
from rlrun.errors import bad_input
from rlrun.motions import checks, edit
from rlrun.motions.clip import Clip
from rlrun.motions.convert import at_rows, resample, write_csv, write_npz
from rlrun.motions.figure import stick_figure
from rlrun.motions.human.person import read_person
from rlrun.motions.retarget import retarget as retarget_person
from rlrun.motions.stepping import between_stands, from_stand
from rlrun.motions.violations import LIMITS, assess
from rlrun.outputs import check_ending, check_new, whole
from rlrun.robots.robot import Robot, load_robot, short_name
from rlrun.robots.rotations import tilt

TRAINING_FPS = 50.0
SPANS_SHOWN = 5
ENDS = ("start", "end")


def info(args: argparse.Namespace) -> None:
    """Print a clip's facts and faults."""
    source, clip, fps = load_clip(args)
    _report(*_for_chosen_robot(args, source, clip, fps), fps)


def convert(args: argparse.Namespace) -> None:
    """Edit a clip, write it, and say what is wrong with the result."""
    _check_output(args)
    source, clip, fps = load_clip(args)
    rate = args.output_fps or (TRAINING_FPS if args.layout else fps)
    clip = at_rows(clip, chosen_rows(args, len(clip.joint_pos), fps, rate))
    robot, clip = _for_chosen_robot(args, source, clip, rate)
    if args.mirror:
        clip = edit.mirrored(clip, robot)
    if args.clean:
        clip = edit.cleaned(clip, robot, rate)
    if args.stand:
        for label, end in zip(ENDS, from_stand(clip, robot, rate), strict=True):
            if end.lying:
                why = "lies on the floor or is upside down"
                warn(f"the clip's {label} {why}, so it gets no stand: see --{label}")
        clip = between_stands(clip, robot, rate)
    _write(args, robot, clip, rate)


def retarget(args: argparse.Namespace) -> None:
    """Fit the robot to a person's motion, write the clip, and say what is wrong with it."""
    if args.output.suffix.lower() == ".npz":
        args.layout = args.layout or "mjlab"
    _check_output(args)
    robot = load_robot(args.robot)
    person = read_person(args.path, args.up)
    fps = person_rate(person, "--fps", args.fps)
    rate = args.output_fps or (TRAINING_FPS if args.layout else fps)
    describe_person(person, fps)
    places = chosen_rows(args, person.skeleton.frames, fps, rate)
    clip, floor = retarget_person(person, robot, places, rate)
    print(f"  floor   at {floor:.3g} along {person.up}, in that unit")
    if not args.up and (lean := np.degrees(np.median(tilt(clip.root_quat)))) > 60:
        warn(f"the pelvis is mostly about {lean:.0f}° from upright; if it should not be, see --up")
    _write(args, robot, clip, rate)


def play(args: argparse.Namespace) -> None:
    """Show a clip in a window, or write it as a video."""
    from rlrun.interfaces.viewer import player
    from rlrun.interfaces.viewer.process import RenderFrame
    from rlrun.sim_bridge.scene import load_scene

    check_video(args.video)
    if not args.person and (args.person_fps or args.person_start or args.up):
        warn("--person-fps, --person-start and --up do nothing without --person")
    source, clip, fps = load_clip(args)
    robot, clip = _for_chosen_robot(args, source, clip, fps)
    scene = load_scene(robot)
    if args.video:
        clip = resample(clip, fps / player.VIDEO_FPS)
        fps = player.VIDEO_FPS
    frames = len(clip.joint_pos)
    bones = None
    if args.person:
        person = read_person(args.person, args.up)
        rate = person_rate(person, "--person-fps", args.person_fps)
        describe_person(person, rate)
        left = (person.skeleton.frames - 1) / rate - args.person_start
        if left < (frames - 2) / fps:
            warn(f"the person's motion ends {max(left, 0):.2f} s into the clip, and is held")
        poses = person.poses((args.person_start + np.arange(max(frames, 2)) / fps) * rate)
        bones = stick_figure(poses, robot, clip.root_pos, fps)

    def pose(frame: int) -> RenderFrame:
        qpos = scene.qpos(clip.root_pos[frame], clip.root_quat[frame], clip.joint_pos[frame])
        caption = f"{args.path.name}  {frame / fps:.2f} s"
        return RenderFrame(qpos, caption=caption, person=None if bones is None else bones[frame])

    if args.video:
        player.write_video(scene, pose, frames, args.video)
        print(f"Wrote {args.video}.")
    else:
        player.play(scene, pose, frames, fps)


def _for_chosen_robot(
    args: argparse.Namespace, source: Robot, clip: Clip, fps: float
) -> tuple[Robot, Clip]:
    robot = load_robot(args.robot) if args.robot else source
    for name, angle in edit.lost_joints(clip, robot).items():
        warn(
            f"{robot.name} has no {name}: other joints make up for its {angle:.2f} rad as they can"
        )
    return robot, edit.adapted(clip, source, robot, fps)


def _check_output(args: argparse.Namespace) -> None:
    check_new(args.output, "output")
    check_ending(args.output, (".csv", ".npz"))
    if (args.output.suffix.lower() == ".npz") != bool(args.layout):
        raise bad_input(
            args.output,
            "--layout",
            found=args.layout or "none",
            expected="one for an NPZ only: trainers order its joints differently",
            fix="leave it out" if args.layout else "add --layout beyondmimic or --layout mjlab",
        )
    if args.output_fps is not None:
        checked_rate(args.output, "--output-fps", args.output_fps)


def _write(args: argparse.Namespace, robot: Robot, clip: Clip, fps: float) -> None:
    output = args.output
    isaac = args.layout == "beyondmimic"
    with whole(output) as partial, partial.open("wb") as file:
        if args.layout:
            order = robot.isaac_lab_order if isaac else np.arange(robot.joints)
            write_npz(file, clip, fps, robot, order)
        else:
            write_csv(file, clip)
    joints = f"{robot.joints} joints in {ORDERS['isaac_lab' if isaac else 'sdk']}"
    trainer = f", for {args.layout}" if args.layout else ""
    print(f"Wrote {output}: {len(clip.joint_pos)} frames at {fps:g} fps, {joints}{trainer}.")
    if output.stat().st_size > (most := checks.MAX_MOTION_BYTES):
        warn(f"{output} is over {most >> 20} MB, so rlrun itself will not read it")
    _report(robot, clip, fps)


def _report(robot: Robot, clip: Clip, fps: float) -> None:
    quality = assess(robot, clip, fps)
    heights = clip.root_pos[:, 2]
    print(f"  pelvis  {heights.min():.2f} to {heights.max():.2f} m high")
    print(f"  feet    slide at {100 * quality.sliding:.1f} cm/s on average while on the floor")
    print(f"  faults  {quality.floating:.0%} of frames float, {quality.colliding:.0%} self-collide")
    for label, end in zip(ENDS, from_stand(clip, robot, fps), strict=True):
        pose = f"{end.angle:.2f} rad from a stand ({short_name(end.joint)})"
        pelvis = f"tilted {np.degrees(end.tilt):.0f}°, at {end.speed:.2f} m/s"
        print(f"  {label:8}{pose}, {pelvis}")
    print()
    for found in quality.violations:
        spans = [f"{a:.2f}" if a == b else f"{a:.2f}-{b:.2f}" for a, b in found.spans]
        more = f" and {len(spans) - SPANS_SHOWN} more" if len(spans) > SPANS_SHOWN else ""
        print(f"{found.kind}: {found.part}, {found.worst} at {found.worst_time:.2f} s")
        print(f"  during {', '.join(spans[:SPANS_SHOWN])} s{more}")
    if not any(found.kind in LIMITS for found in quality.violations):
        print("Within the joints' ranges and rated speeds, and above the floor.")
