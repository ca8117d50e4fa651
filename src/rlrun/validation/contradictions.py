"""Where an export's settings disagree with its network's metadata, or look like a slip."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from rlrun.exports.crosscheck import differences
from rlrun.exports.resolve import Export
from rlrun.robots.robot import mirror, short_name
from rlrun.validation.findings import Finding
from rlrun.validation.priors import joint_orders

_LEAST_ANGLE = 0.12  # rad; the sign of a smaller one matters little


def metadata_findings(spec: Export) -> Iterator[Finding]:
    """A difference that was asked for with --set is only unusual."""
    for found in differences(spec.draft, spec.settings, spec.joints, tuning=True):
        rule = "override" if spec.draft.is_overridden(found.key) else "metadata"
        text = f"{found.key} differs from the network's metadata: {found.text}"
        yield Finding(rule, text, found.kind, {found.key: found.recorded})


def order_findings(spec: Export) -> Iterator[Finding]:
    """An order that is one swap away from a standard one is a slip. Any other is only unusual."""
    if slip := _slip(spec.joints):
        yield Finding("joint_slip", f"the joints are in {slip}")
    elif spec.joints not in joint_orders(spec.joints).values():
        yield Finding("joint_order", "the joints are in neither the SDK's order nor Isaac Lab's")


def sign_findings(spec: Export) -> Iterator[Finding]:
    """A value that is exactly the negative of what the other side calls for is a slip."""
    recorded = spec.draft.onnx_metadata
    for key, kind, joints in (
        ("default_dof_pos", "default_pose", spec.joints),
        ("action_scale", "action_scale", spec.actions.joints),
    ):
        if recorded and recorded.sources.get(key, ("",))[0] == str(recorded.file):
            continue  # the metadata tells what was trained
        values = spec.per_joint(key)
        twins, signs = mirror(joints)
        mirrored = values[twins] * (signs if kind == "default_pose" else 1)
        least = _LEAST_ANGLE if kind == "default_pose" else 0
        slipped = np.isclose(values, -mirrored, rtol=0.02) & (np.abs(values) > least)
        for joint in np.flatnonzero(slipped)[:1]:
            pair = (f"{short_name(joints[j])} {values[j]:.3g}" for j in (joint, twins[joint]))
            yield Finding("sign_slip", f"a sign in {key} is wrong: {', '.join(pair)}", kind)


def _slip(joints: Sequence[str]) -> str | None:
    orders = joint_orders(joints)
    if tuple(joints) in orders.values():
        return None
    for whose, order in orders.items():
        moved = [short_name(a) for a, b in zip(order, joints, strict=True) if a != b]
        if len(moved) == 2:
            return f"{whose} order, but with {moved[0]} and {moved[1]} swapped"
    return None
