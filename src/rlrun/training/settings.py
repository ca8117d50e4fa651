"""The learner's settings, which `--set learner.NAME=VALUE` changes."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, Field


class LearnerSettings(BaseModel):
    """The defaults suit a start from the bundled networks."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    robots: int = Field(512, ge=16, le=16_384)  # in each process
    steps: int = Field(24, ge=2, le=64)  # of each robot in one iteration
    epochs: int = Field(2, ge=1, le=20)
    minibatches: int = Field(4, ge=1, le=32)
    discount: float = Field(0.98, gt=0, lt=1)
    gae_lambda: float = Field(0.85, ge=0, le=1)
    noise: float = Field(0.22, gt=0, le=1)  # at first, as a share of each motor's torque limit
    entropy: float = Field(0.0, ge=0)
    smoothness: float = Field(0.1, ge=0)  # the weight of a loss on changes of the mean action
    kl: float = Field(0.05, gt=0)  # by which an iteration is to change the policy, at first
    kl_halved_after: int = Field(600, ge=1)  # iterations
    learning_rate: float = Field(3e-4, gt=0)  # the actor's first; it then follows `kl`
    critic_learning_rate: float = Field(2e-3, gt=0)
    critic_first: int = Field(10, ge=0)  # iterations in which only the critic learns
    averaged: int = Field(20, ge=1)  # iterations over which the exported weights are averaged
