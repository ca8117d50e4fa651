"""The general trackers, commanded walkers and get-up policies in the reference data."""

import json

ENTRIES = {
    "twist2": "twist2/assets/ckpts/twist2_1017_20k.onnx",
    "wbc_mjlab": "wbc_mjlab/config/policy/wbc",
    "falcon": "falcon/sim2real/models/falcon/g1_29dof.onnx",
    "openhomie": "openhomie/HomieDeploy/deploy.onnx",
    "amp_mjlab": "amp_mjlab/model/loco/Unitree-G1-AMP-Flat_model_30000.onnx",
}
PRESETS = {"openhomie": {"preset": "homie"}, "amp_mjlab": {"preset": "amp_mjlab"}}
TRACES = """
    twist2/stand twist2/walk_008 twist2/walk_010 wbc_mjlab/walk_01 wbc_mjlab/dance_03
    wbc_mjlab/flip_01 wbc_mjlab/liedown_01 wbc_mjlab/getup_01 falcon/commands openhomie/commands
    openhomie/no_yaw amp_mjlab/walk amp_mjlab/getup_back amp_mjlab/getup_front
""".split()  # noqa: SIM905


def manifest(shared):
    return json.loads((shared / "families/manifest.json").read_text())


def path(shared, family):
    return shared / "families" / ENTRIES[family]


def entry(shared, family):
    """As a Session takes it."""
    return {"path": path(shared, family), "set": PRESETS.get(family, {})}


def wbc_clip(shared, name):
    return shared / f"families/wbc_mjlab/config/clips/{name}.npz"
