"""What each version of rsl_rl, Isaac Lab, mjlab and legged_gym calls its curves."""

from __future__ import annotations

import re

# rlrun's name, then the tags: rsl_rl 6.1's come last.
_SINGLE = {
    "reward": ("Train/mean_reward", "Training/mean_reward"),
    "length": ("Train/mean_episode_length", "Training/mean_episode_length"),
    "falls": ("Train/falls_per_second",),
    "std": ("Policy/mean_noise_std", "Policy/mean_std", "Model/mean_policy_std"),
    "value_loss": ("Loss/value_function", "Loss/value"),
    "policy_loss": ("Loss/surrogate",),
    "learning_rate": ("Loss/learning_rate", "Optimizer/learning_rate"),
    "kl": ("Loss/kl",),
    "clip_fraction": ("Loss/clip_fraction",),
    "explained_variance": ("Loss/explained_variance",),
    "speed": ("Perf/total_fps", "Performance/steps_per_second"),
}
_NAMES = {tag: name for name, tags in _SINGLE.items() for tag in tags}
# Isaac Lab's early versions wrote a space for the underscore.
_GROUPS = {
    "term": re.compile(r"(?:Episode[_ ]Reward/|Episode/rew_)(.+)"),
    "ending": re.compile(r"Episode[_ ]Termination/(.+)"),
    "curriculum": re.compile(r"(?:Curriculum/|Episode/(?=terrain_level|max_command))(.+)"),
    "error": re.compile(r"Metrics/(.*error.*)"),
}
REWARD_TAGS = _SINGLE["reward"]

GOOD_ENDING = re.compile(r"time_?out|success|(motion|clip)_end|out_of_(terrain_)?bounds")
SPEED_TERM = re.compile(r"track.*lin|lin.*track|base_linear_velocity")
TRACKING_TERM = re.compile(r"track|motion|mimic")
SURVIVAL_TERM = re.compile(r"alive|surviv|upright")
STEPPING_TERM = re.compile(r"air_?time")
SPEED_ERROR = re.compile(r"error_vel_xy")


def name_of(tag: str) -> str | None:
    """Such as `reward` or `term/alive`. None for a tag that no rule reads.

    Those that end in `/time` are among them: they repeat a curve, with seconds for steps.
    """
    for group, pattern in _GROUPS.items():
        if match := pattern.fullmatch(tag):
            return f"{group}/{match[1]}"
    return _NAMES.get(tag)
