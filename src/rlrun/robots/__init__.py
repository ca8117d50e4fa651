"""What a robot is: its joints, its model, and the state and command that cross a backend."""

from pathlib import Path

ROBOTS = tuple(sorted(path.parent.name for path in Path(__file__).parent.glob("*/base.yaml")))
STARTS = ("gantry", "back", "front", "left", "right")  # where a run begins: hanging, or lying so
