"""The public exports in the reference data, each as a user would pass it to rlrun."""

import json
import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = """
    rl_sar/locomotion rl_sar/charleston rl_sar/dance_102 rl_sar/g1_23_locomotion
    rl_sar/g1_23_tracking_encoder_bias unitree_rl_lab/velocity unitree_rl_lab/dance_102
    unitree_rl_lab/g1_23dof_velocity unitree_rl_lab/g1_23dof_dance_102 unitree_rl_mjlab/velocity
    unitree_rl_mjlab/dance1_subject2 unitree_rl_mjlab/g1_23dof_velocity
    unitree_rl_mjlab/g1_23dof_swallow_balance unitree_rl_gym/g1 mjlab/spinkick beyondmimic/jump
    beyondmimic/violin holosoma/loco_fastsac holosoma/dancing_fastsac mujoco_playground/joystick
    asap/CR7_level1
""".split()  # noqa: SIM905


def manifest(shared):
    return json.loads((shared / "exports/manifest.json").read_text())


def locate(shared, name, scratch):
    """The export's path, and the settings that are in none of its files."""
    example = EXAMPLES / name.partition("/")[0]
    if not example.is_dir():
        overrides = {"motion_length": 18.0} if name == "rl_sar/charleston" else {}
        return shared / "exports" / manifest(shared)[name]["entry"], overrides
    folder = shutil.copytree(example, scratch / example.name, dirs_exist_ok=True)
    (network,) = (f for f in (shared / "exports" / name).rglob("*") if f.suffix in (".onnx", ".pt"))
    shutil.copyfile(network, folder / network.name)
    return folder, {}


def needs_torch(shared, name):
    return any((shared / "exports" / name).rglob("*.pt"))
