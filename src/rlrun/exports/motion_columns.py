"""Which joint each column of an export's motion is."""

from __future__ import annotations

from pathlib import Path

from rlrun.exports.raw import RawSettings
from rlrun.exports.settings import Settings
from rlrun.motions.clip import Clip
from rlrun.motions.order import column_orders, order_name
from rlrun.robots.robot import all_joints


def motion_columns(
    raw: RawSettings,
    settings: Settings,
    joints: tuple[str, ...],
    clip: Clip,
    evident: tuple[str, ...] | None,
) -> tuple[str, ...]:
    """Name the file's joint columns: by setting, else by its format's convention or contents."""
    count = clip.joint_pos.shape[1]
    file = Path(str(settings.motion_file))
    known = column_orders(count) | {"policy": joints}
    kind = "motion_joint_order"
    order = settings.motion_joint_order
    mapping = settings.motion_joint_mapping
    ask = "pass --set motion_joint_order=sdk or =isaac_lab, as the file was written"
    if order:
        columns = known[order] if isinstance(order, str) else tuple(order)
    elif mapping is not None:
        if len(set(mapping)) != len(joints) or max(mapping) >= count:
            expected = f"{len(joints)} different columns of the {count} in {file.name}, from 0"
            raise raw.error(
                "motion_joint_mapping", str(mapping), expected, f"correct it, or {ask}", kind
            )
        mapped = dict(zip(mapping, joints, strict=False))
        others = (name for name in known["sdk"] if name not in joints)
        columns = tuple(mapped.get(column) or next(others) for column in range(count))
    elif settings.any_motion and evident:  # no training has fixed how this file is read
        columns = evident
    elif clip.joint_names or file.suffix == ".npz":
        columns = evident or ()
    elif raw.is_native and len(settings.joint_names) == 23 > max(settings.joint_mapping or [23]):
        columns = tuple(settings.joint_names)  # rl_sar takes joint_mapping as the columns
        if count != len(columns):
            slots = [known["sdk"].index(name) for name in joints]
            found = f"indices of {len(joints)} joints, used for the {count} columns of {file.name}"
            fix = f"add motion_joint_mapping: {slots}, if the file is in SDK order"
            raise raw.error("joint_mapping", found, "each joint's column", fix, kind)
    else:
        columns = known["sdk"] if count == 29 else evident or ()
    if len(set(columns) & set(all_joints())) != count or len(columns) != count:
        found = f"{len(columns)} joints" if columns else "nothing that tells the columns' order"
        expected = f"the order of the {count} joint columns in {file.name}"
        raise raw.error("motion_joint_order", found, expected, ask, kind)
    if (missing := [name for name in joints if name not in columns]) and not settings.any_motion:
        found, fix = f"no column for {', '.join(missing)}", "use the motion that it was trained on"
        raise raw.error("motion_file", found, "all the policy's joints", fix)
    if evident and evident != columns:
        name = order_name(evident) or list(evident)
        raw.notes.append(
            f"the contents of {file.name} contradict the joint order in which it is read; "
            f"--set motion_joint_order={name} follows them"
        )
    return columns
