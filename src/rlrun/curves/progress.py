"""Whether a run still gains, has levelled off at a good policy, or is stuck at a poor one."""

from __future__ import annotations

import numpy as np

from rlrun.curves.findings import Finding
from rlrun.curves.trends import Trends, number

_GAIN = 0.05
_BRIEF_STEPS = 100  # 2 s at 50 Hz: shorter episodes are falls, where a log does not say
_UNSTICK = "Check the action scale, the resets, the reward's weights and the learning rate."


def progress(trends: Trends) -> Finding:
    """The verdict on a run that neither collapses nor stands still."""
    if quitting := _quitting(trends):
        return quitting
    reward = trends.all["reward"]
    lowest = min(reward.first, *(reward.at(tenth / 10) for tenth in range(1, 10)))
    gained = reward.exceeds(reward.final, lowest, 2 * _GAIN)
    failing = _failing(trends)
    # One that began trained, or whose task grew harder, does well to hold its level.
    sound = not failing and (gained or trends.resumed or trends.harder())
    # Before a run is called stalled, it is given longer to show a gain.
    for since in (2 / 3,) if sound else (2 / 3, 1 / 2):
        if gains := _gains(trends, since):
            start = trends.steps[round(since * len(trends.steps)) - 1]
            text = f"Since iteration {start}, {'; '.join(gains)}."
            return Finding("learning", int(trends.steps[-1]), text, "Keep training.")
    margin = max(_GAIN * (reward.final - lowest), 2 * reward.noise)
    bottom = int(np.argmin(reward.smooth)) if gained else 0
    level = int(trends.steps[bottom + np.argmax(reward.smooth[bottom:] >= reward.final - margin)])
    course = f"went from {number(reward.first)} to {number(reward.final)}"
    if gained:
        course = f"rose from {number(lowest)} to {number(reward.final)}"
    text = (
        f"The reward {course}, against a noise of {number(reward.noise)}, and has gained little "
        f"since iteration {level}"
    )
    if not sound:
        return Finding("stalled", level, "; ".join(filter(None, [text, failing])) + ".", _UNSTICK)
    if trends.completed is not None:
        text += f"; {trends.completed:.0%} of episodes run to their end"
    remedy = "More of the same will add little. Judge the policy with `rlrun validate`."
    return Finding("converged", level, f"{text}.", remedy)


def _failing(trends: Trends) -> str | None:
    if trends.completed is not None:
        enough = 0.2 if trends.harder() else 0.5  # a curriculum pushes until many episodes fail
        text = f"{1 - trends.completed:.0%} of episodes end early"
        return text if trends.completed < enough else None
    length = trends.all.get("length")
    if length and length.final < _BRIEF_STEPS:
        return f"episodes last only {length.final:.0f} steps"
    return None


def _gains(trends: Trends, since: float) -> list[str]:
    """What has clearly improved after that share of the run."""
    gains = []
    for name, label, sign, share in (
        ("reward", "the reward rose", 1, _GAIN),
        ("length", "the episode length rose", 1, 2 * _GAIN),
        ("falls", "falls per second fell", -1, 4 * _GAIN),
    ):
        if trend := trends.all.get(name):
            before = trend.at(since)
            if trend.exceeds(sign * trend.final, sign * before, share):
                gains.append(f"{label} from {number(before)} to {number(trend.final)}")
    # A harder task is a gain only for a robot that copes with it.
    harder = trends.harder(round(since * len(trends.steps)) - 1)
    if harder and (gains or not _failing(trends)):
        gains.append(harder)
    return gains


def _quitting(trends: Trends) -> Finding | None:
    """The reward rises as episodes shrink: the robot has found that falling pays."""
    reward = trends.all["reward"]
    length = trends.all.get("length")
    if not (length and _failing(trends)):
        return None
    peak = int(np.argmax(length.smooth))
    if not (
        length.exceeds(length.smooth[peak], length.final, 0.5)
        and reward.exceeds(reward.final, reward.smooth[peak], _GAIN)
        and not length.exceeds(length.final, length.at(2 / 3), 2 * _GAIN)
    ):
        return None
    text = (
        f"Episodes shrank from {length.smooth[peak]:.0f} to {length.final:.0f} steps while the "
        f"reward rose from {number(reward.smooth[peak])} to {number(reward.final)}: ending "
        "early pays."
    )
    remedy = "Reward staying alive or penalise a fall, so that a step earns more than it costs."
    return Finding("stalled", int(trends.steps[peak]), text, remedy)
