"""Small exports of our own in each producer's format, around a random linear network."""

import json

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from rlrun.robots.robot import all_joints, load_robot

G1_23, G1_29 = load_robot("g1_23"), load_robot("g1_29")
SLOTS = G1_23.sdk_slots.tolist()
ISAAC_SLOTS = [0, 6, 12, 1, 7, 15, 22, 2, 8, 16, 23, 3, 9, 17, 24, 4, 10, 18, 25, 5, 11, 19, 26]
DANCE_CSV = load_robot("g1_23").starter("dance") / "motion.csv"


def by_slot(slots, base):
    """A value that tells which joint it is for."""
    return [round(base + slot / 100, 2) for slot in slots]


def network(path, inputs, actions, metadata=None, tables=None, recurrent=False, seed=0):
    """actions = the inputs, joined, times a matrix; `tables` are looked up by time_step."""
    inputs = inputs if isinstance(inputs, dict) else {"obs": inputs}

    def port(name, *shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, *shape])

    weights = np.random.default_rng(seed).normal(0, 0.02, (sum(inputs.values()), actions))
    constants = {"w": weights}
    ins, outs = [port(*item) for item in inputs.items()], [port("actions", actions)]
    nodes = [
        helper.make_node("Concat", list(inputs), ["x"], axis=1),
        helper.make_node("MatMul", ["x", "w"], ["y"]),
    ]
    if recurrent:  # a running sum
        ins, outs = [*ins, port("h_in", actions)], [*outs, port("h_out", actions)]
        nodes += [helper.make_node("Add", ["y", "h_in"], ["h_out"])]
    nodes += [helper.make_node("Identity", ["h_out" if recurrent else "y"], ["actions"])]
    if tables:
        ins.append(port("time_step", 1))
        nodes += [helper.make_node("Cast", ["time_step"], ["k"], to=TensorProto.INT64)]
        nodes += [helper.make_node("Squeeze", ["k"], ["row"], axes=[1])]
        for name, table in tables.items():
            constants[f"{name}_table"] = table
            nodes.append(helper.make_node("Gather", [f"{name}_table", "row"], [name]))
            outs.append(port(name, *table.shape[1:]))
    initial = [
        numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()
    ]
    graph = helper.make_graph(nodes, "policy", ins, outs, initial)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7)
    helper.set_model_props(model, metadata or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def dump(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(data, sort_keys=False, default_flow_style=None))
    return path


def rl_sar(root, inputs=78, base=None, recurrent=False, metadata=None, **changes):
    names = list(G1_23.joint_names)
    robot = {"dt": 0.005, "decimation": 4, "joint_names": names, "joint_mapping": list(range(23))}
    dump(root / "g1_23/base.yaml", {"g1_23": robot | (base or {})})
    config = {
        "model_name": "policy.onnx",
        "observations": ["ang_vel", "gravity_vec", "commands", "dof_pos", "dof_vel", "actions"],
        "clip_actions_lower": [],
        "clip_actions_upper": [],
        "rl_kp": by_slot(SLOTS, 40),
        "rl_kd": by_slot(SLOTS, 2),
        "default_dof_pos": by_slot(SLOTS, 0),
        "action_scale": [0.25] * 23,
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1.0,
        "dof_vel_scale": 0.05,
        "commands_scale": [2.0, 2.0, 0.25],
    } | changes
    folder = root / "g1_23/walk"
    network(
        folder / "policy.onnx",
        inputs,
        len(config["default_dof_pos"]),
        metadata,
        recurrent=recurrent,
    )
    dump(folder / "config.yaml", {"g1_23/walk": {k: v for k, v in config.items() if v is not None}})
    return folder


def term(scale=1.0, history=1, clip=None, **params):
    return {"params": params, "clip": clip, "scale": [scale], "history_length": history}


def unitree(root, observations, inputs, slots=ISAAC_SLOTS, metadata=None, action=None, **changes):
    folder = root / "config/policy/mine"
    network(folder / "exported/policy.onnx", inputs, 23, metadata)
    action = {"clip": None, "scale": [0.25] * 23, "offset": by_slot(slots, 0)} | (action or {})
    deploy = {
        "joint_ids_map": slots,
        "step_dt": 0.02,
        "stiffness": by_slot(range(27), 40),
        "damping": by_slot(range(27), 2),
        "default_joint_pos": by_slot(slots, 0),
        "commands": {
            "base_velocity": {
                "ranges": dict.fromkeys(("lin_vel_x", "lin_vel_y", "ang_vel_z"), (-0.5, 0.5))
            }
        },
        "actions": {"JointPositionAction": action},
        "observations": observations,
    } | changes
    dump(folder / "params/deploy.yaml", json.loads(json.dumps(deploy)))
    return folder


def mjlab_metadata(observations, slots=SLOTS, **changes):
    lists = {
        "joint_names": [all_joints()[slot] for slot in slots],
        "joint_stiffness": by_slot(slots, 40),
        "joint_damping": by_slot(slots, 2),
        "default_joint_pos": by_slot(slots, 0),
        "action_scale": [0.25],
        "command_names": ["twist"],
        "observation_names": observations,
    } | changes
    return {key: ",".join(map(str, values)) for key, values in lists.items()}


def dance_rows(first=200, count=60):
    return np.loadtxt(DANCE_CSV, delimiter=",")[first : first + count]
