"""A walker answers mirrored input with mirrored actions, unless its joints are mislabelled.

This needs no list of known trainers. Dances are not symmetric enough for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from rlrun.exports.resolve import Export
from rlrun.policy.networks import Networks
from rlrun.policy.pipeline import Pipeline
from rlrun.robots.robot import mirror, reflection_signs, short_name
from rlrun.robots.state import Array
from rlrun.validation.findings import Finding

NUDGES = {"dof_pos": 0.15, "dof_vel": 1.5}  # rad and rad/s
PHASES = 6  # of a gait clock, over which the response is averaged
# Each action adds from -1 to 1 to the symmetry. Among sound walkers that are symmetric at all, no
# swap adds more than 0.8, while most wrong swaps take away over 1.5.
MIN_GAIN = 1.3
MIN_MEAN = 0.55  # of an action, once the joints are put right
_WALKING = (0.3, 0.0, 0.0)


def mirror_findings(spec: Export) -> Iterator[Finding]:
    """A swap of two joints, or a change of one's sign, that makes the response symmetric."""
    if not spec.takes_velocity or (response := _response(spec)) is None:
        return
    count = len(spec.joints)
    twins = mirror(spec.joints)[0]
    signs = reflection_signs(spec.joints)
    flips = np.outer(signs, signs)

    def symmetry(matrix: Array) -> float:
        return float(np.sum(matrix * matrix[:, twins][:, :, twins] * flips))

    names = [short_name(name) for name in spec.joints]
    options = []
    for a, b in combinations(range(count), 2):
        order = np.arange(count)
        order[[a, b]] = b, a
        joints = {"joint_names": [spec.joints[j] for j in order], "joint_mapping": None}
        text = f"as if {names[a]} and {names[b]} were swapped"
        options.append((symmetry(response[:, order][:, :, order]), text, "joint_order", joints))
    scale = spec.per_joint("action_scale")
    for action in np.flatnonzero(scale < 0):
        negated = np.where(np.arange(count) == spec.driven[action], -1, 1)[:, None]
        text = f"as if the action_scale of {names[spec.driven[action]]} had the wrong sign"
        positive = {"action_scale": np.abs(scale).tolist()}
        options.append((symmetry(response * negated), text, "action_scale", positive))
    best, text, kind, overrides = max(options, key=lambda option: option[0])
    if best - symmetry(response) > MIN_GAIN and best > MIN_MEAN * len(spec.driven):
        yield Finding("mirror", f"the network answers mirrored input {text}", kind, overrides)


def _response(spec: Export) -> Array | None:
    """[angle or speed, target, joint]: how targets answer, each scaled to a length of 1."""
    count = len(spec.joints)
    parts = [part for part in spec.slices if part.term.name in NUDGES]
    if not parts or count < 2:
        return None
    nudges = np.zeros((len(NUDGES), count, spec.observation_size))
    for part in parts:
        term = part.term
        places = np.arange(part.slice.start, part.slice.stop)
        nudges[list(NUDGES).index(term.name), term.select, places] = NUDGES[term.name] * term.scale
    pipeline = Pipeline(spec, spec.robot)
    network = Networks(spec, pipeline.observation)
    state = spec.resting_context(spec.robot).state
    state.q = pipeline.hold_command.q
    response = np.zeros((len(NUDGES), count, count))
    for phase in range(PHASES):
        pipeline.restart(state)
        for _ in range(1 + 6 * phase):
            resting = pipeline.observe(state, _WALKING).copy()
            pipeline.act(np.zeros(len(spec.driven)))
        for term_index, joint in np.ndindex(nudges.shape[:2]):
            for sign in (1, -1):
                pipeline.observation[:] = resting + sign * nudges[term_index, joint]
                network.reset()
                network.run(0, _WALKING)
                response[term_index, spec.driven, joint] += sign * network.action
    response[:, spec.driven] *= np.sign(spec.actions.scale)[:, None]
    if not np.isfinite(response).all():
        return None
    return np.asarray(response / (np.linalg.norm(response, axis=(0, 2), keepdims=True) + 1e-9))
