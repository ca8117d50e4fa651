"""The `rlrun` command: picks a module, lets it parse its arguments, and reports bad input."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from rlrun import __version__
from rlrun.errors import InputError, nearest

# Each module has `add_arguments(parser)` and `run(args) -> exit status`, and imports anything
# heavy inside `run`, so that help is instant.
COMMANDS = {
    "validate": ("validate", "give a verdict on an export before hardware, and the cause if bad"),
    "inspect": ("inspect", "show what an export says, and where each fact came from"),
    "import": ("import_", "write an export as an editable native folder"),
    "parity": ("parity", "compare an export with a trace recorded in training"),
    "motion": ("motion", "retarget, check, edit or play a motion"),
    "train": ("train", "train a skill or a walker on this computer, or continue an export"),
    "curves": ("curves", "say from its logs whether a training run is learning"),
    "replay": ("replay", "check, show or export a recorded run"),
    "doctor": ("doctor", "check this computer and listen to the robot"),
    "virtual-robot": ("virtual_robot", "run a simulated G1 on DDS, to rehearse --real"),
}


def _parser(command: str | None) -> argparse.ArgumentParser:
    if command:
        return argparse.ArgumentParser(f"rlrun {command}", description=COMMANDS[command][1])
    listing = "".join(f"\n  {name:15}{summary}" for name, (_, summary) in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "rlrun",
        usage="rlrun --robot ROBOT (--sim mujoco | --real) [options]\n       rlrun COMMAND ...",
        description="Run reinforcement-learning policies on a Unitree G1, simulated or real.",
        epilog=f"commands (each has its own --help):{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"rlrun {__version__}")
    return parser


def _prepare_process() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its workers spin, and nothing needs them
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # Else, with stdout closed, the first file opened would take its place and get its text.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0 for success, 1 for a fault or a failed check, 2 for bad input."""
    _prepare_process()
    words = list(sys.argv[1:] if argv is None else argv)
    command = words.pop(0) if words and words[0] in COMMANDS else None
    if not command and words and not words[0].startswith("-"):
        _parser(None).error(f"no command {words[0]!r}; did you mean {nearest(words[0], COMMANDS)}?")
    module = import_module(f"rlrun.cli.{COMMANDS[command][0] if command else 'run'}")
    parser = _parser(command)
    module.add_arguments(parser)
    # So that paths may stand before, between and after options. Subcommands do not allow it.
    mixed = command in ("validate", "train", "curves")
    args = parser.parse_intermixed_args(words) if mixed else parser.parse_args(words)
    # A run ends in order on these by itself. One that is ignored, as under nohup, stays so.
    endings = (signal.SIGTERM, signal.SIGHUP) if command else (signal.SIGTERM,)
    previous = {
        number: signal.signal(number, _terminate)
        for number in endings
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        return int(module.run(args))
    except InputError as error:
        print("rlrun:", str(error).removeprefix("rlrun: "), file=sys.stderr)
    except BrokenPipeError:  # piped into `head`, say
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(
            f"rlrun: {error.filename or 'input or output'}: {error.strerror or error}",
            file=sys.stderr,
        )
    except KeyboardInterrupt:
        return 130
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    return 2


def _terminate(number: int, _frame: object) -> None:
    """Unwind as Ctrl-C does, so that no half-written file is left."""
    sys.exit(128 + number)
