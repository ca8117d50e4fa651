"""rsl_rl's PPO, set up to continue a network on few samples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import SOAP
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from rlrun.errors import bad_input
from rlrun.robots.robot import pick
from rlrun.robots.state import Array
from rlrun.training.environment import Environment
from rlrun.training.mlp import Layer, Mlp
from rlrun.training.settings import LearnerSettings

CRITIC_LAYERS = (192, 96)
LEARNING_RATES = (1e-5, 3e-3)  # of the actor: the lowest and the highest
LARGEST_WEIGHT = 1e4
ARM_NOISE = 0.6  # as a share of the legs'
_GROUPS = {"actor": ["seen"], "critic": ["seen", "hidden"]}
_SAMPLED_STEPS = 24  # from which the inputs' means and spreads are taken
_SMOOTHED = 256  # robots, in each step of the optimiser
_MEASURED = 1024  # samples on which an update is measured


@dataclass(frozen=True)
class Peers:
    """The processes that learn together, as torchrun starts them."""

    rank: int = 0
    count: int = 1

    def mean(self, values: torch.Tensor) -> torch.Tensor:
        """Over all processes."""
        if self.count > 1:
            torch.distributed.all_reduce(values)
        return values / self.count

    def from_first(self, value: Any) -> Any:
        """What the first process gives."""
        values = [value]
        if self.count > 1:
            torch.distributed.broadcast_object_list(values)
        return values[0]


class Learner(PPO):
    """It adds a second-order optimiser, a critic that learns first, and an average of the weights.

    The networks take standardised inputs. `layers` folds that back into the weights.
    """

    def __init__(
        self, env: Environment, start: Mlp, settings: LearnerSettings, device: str, peers: Peers
    ) -> None:
        self.device = device
        self.iteration = 0
        self.learning_rate: float = settings.learning_rate
        self._standard: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}  # mean and gain
        self._env = env
        self._start = start
        self._settings = settings
        self._peers = peers
        names = env.robot.joint_names
        driven = env.io.actions.joints
        share = pick(env.pipeline.command.kp / env.robot.torque_limits, names, driven)
        self._effort = share * np.abs(env.io.actions.scale)  # of the torque limit, for 1 action
        arms = pick(env.robot.is_arm, names, driven)
        noise = settings.noise * np.where(arms, ARM_NOISE, 1) / np.maximum(self._effort, 1e-3)
        self._feed_forward = start.feed_forward and tuple(map(self._tensor, start.feed_forward))

        first = TensorDict(
            dict(zip(_GROUPS["critic"], map(self._tensor, env.observe()), strict=True)), [env.count]
        )
        gaussian = {"class_name": "GaussianDistribution", "std_type": "log"}
        widths = [len(bias) for _, bias in start.layers]
        actor = MLPModel(
            first,
            _GROUPS,
            "actor",
            widths[-1],
            widths[:-1],
            start.activation,
            False,
            None,
            gaussian,
        )
        critic = MLPModel(first, _GROUPS, "critic", 1, CRITIC_LAYERS)
        storage = RolloutStorage("rl", env.count, settings.steps, first, [len(driven)], device)
        together = {"global_rank": peers.rank, "world_size": peers.count}
        super().__init__(
            actor,
            critic,
            storage,
            num_learning_epochs=settings.epochs,
            num_mini_batches=settings.minibatches,
            gamma=settings.discount,
            lam=settings.gae_lambda,
            entropy_coef=settings.entropy,
            learning_rate=settings.learning_rate,
            use_clipped_value_loss=False,
            schedule="fixed",
            use_mixed_precision=_has_bfloat16(device),
            device=device,
            multi_gpu_cfg=together if peers.count > 1 else None,
        )
        self.optimizer = SOAP(
            [{"params": list(model.parameters())} for model in (actor, critic)],
            settings.critic_learning_rate,
            betas=(0.9, 0.98),
            shampoo_beta=0.99,
            weight_decay=0,
            precondition_frequency=40,
            eps=1e-10,
        )
        self.optimizer.register_step_pre_hook(self._add_smoothness)
        self._linear = [layer for layer in actor.mlp if isinstance(layer, torch.nn.Linear)]
        with torch.no_grad():
            actor.distribution.log_std_param.copy_(self._tensor(np.log(noise)))
            self._standardise()
        if peers.count > 1:
            self.broadcast_parameters()
        self._average = [weights.detach().clone() for weights in actor.mlp.parameters()]

    def iterate(self) -> dict[str, float]:
        """Collect samples and learn from them. Returns figures by their TensorBoard tags."""
        settings = self._settings
        with torch.no_grad():
            for _ in range(settings.steps):
                reward, failed, finished = map(self._tensor, self._step(self.act(self._inputs)))
                ended = failed + finished
                self.process_env_step(self._inputs, reward, ended, {"time_outs": finished})
            self.compute_returns(self._inputs)
        warming = self.iteration < settings.critic_first
        self.optimizer.param_groups[0]["lr"] = 0.0 if warming else self.learning_rate
        try:
            losses, _ = self.update()
        finally:  # torch raises on a NaN, but only in some places
            self._check_weights()
        figures = self._measure_update()
        self.iteration += 1
        if not warming:
            target = settings.kl / (1 + self.iteration / settings.kl_halved_after)
            change = np.clip(target / (figures["Loss/kl"] + 1e-9), 0.3, 2) ** 0.3
            self.learning_rate = float(np.clip(self.learning_rate * change, *LEARNING_RATES))
        share = max(1 / settings.averaged, 8 / (self.iteration + 7))
        for average, weights in zip(self._average, self.actor.mlp.parameters(), strict=True):
            average.lerp_(weights.detach(), share)
        figures |= {f"Loss/{name}": value for name, value in losses.items()}
        figures["Loss/learning_rate"] = self.learning_rate
        figures["Policy/mean_std"] = float(self.actor.output_std.detach().mean())
        return figures | self._env.end_iteration()

    def _check_weights(self) -> None:
        weights = torch.nn.utils.parameters_to_vector(
            [*self.actor.parameters(), *self.critic.parameters()]
        )
        if not weights.detach().abs().max() < LARGEST_WEIGHT:
            raise bad_input(
                "rlrun",
                f"iteration {self.iteration}",
                found="networks whose weights have grown without bound",
                expected="finite weights",
                fix="lower the rates or weights that --set gave; the last checkpoint is kept",
            )

    def _add_smoothness(self, *_: Any) -> None:
        """Before each step of the optimiser, add the gradient of the mean action's changes.

        A reward for the same would be lost in the noise of exploration.
        """
        storage = self.storage
        step = int(torch.randint(self._settings.steps - 1, ()))
        before, after = self.actor.mlp(storage.observations["seen"][step : step + 2, :_SMOOTHED])
        change = (
            (after - before) * self._tensor(self._effort) * (1 - storage.dones[step, :_SMOOTHED])
        )
        (
            self._settings.smoothness * self._env.difficulty * change.square().sum(1).mean()
        ).backward()
        if self.is_multi_gpu:
            self.reduce_parameters()

    def layers(self) -> list[Layer]:
        """The averaged actor, for the inputs that the first network took."""
        arrays = [weights.cpu().numpy().astype(float) for weights in self._average]
        (weight, bias), *rest = zip(arrays[::2], arrays[1::2], strict=True)
        mean, gain = (values.cpu().numpy() for values in self._standard["seen"])
        weight = weight * gain / self._start.scale
        return [(weight, bias - weight @ (mean * self._start.scale + self._start.shift)), *rest]

    def save(self) -> dict[str, Any]:
        """Only tensors and plain values."""
        own = {"average": self._average, "standard": self._standard}
        return super().save() | own | {"iteration": self.iteration, "rate": self.learning_rate}

    def resume(self, saved: dict[str, Any]) -> None:
        """From what `save` returned."""
        self.load(saved, None, strict=True)
        self.optimizer.param_groups[1]["lr"] = self._settings.critic_learning_rate
        self._average, self._standard = saved["average"], saved["standard"]
        self.iteration, self.learning_rate = saved["iteration"], saved["rate"]
        self._observe()

    def _step(self, learnt: torch.Tensor) -> tuple[Array, Array, Array]:
        action = learnt
        if self._feed_forward:
            action = learnt + torch.nn.functional.linear(self._seen, *self._feed_forward)
        outcome = self._env.step(action.cpu().numpy(), learnt.cpu().numpy() * self._effort)
        self._observe()
        return outcome

    def _observe(self) -> None:
        self._seen, self._hidden = map(self._tensor, self._env.observe())
        inputs = {"seen": self._seen, "hidden": self._hidden}
        for name, (mean, gain) in self._standard.items():
            inputs[name] = (inputs[name] - mean) * gain
        self._inputs = TensorDict(inputs, [self._env.count])

    def _standardise(self) -> None:
        """Play the first network for a moment, and scale all inputs by what it meets."""
        start = self._start
        for linear, (weight, bias) in zip(self._linear, start.layers, strict=True):
            linear.weight.copy_(self._tensor(weight))
            linear.bias.copy_(self._tensor(bias))
        first = self._linear[0]
        first.bias.add_(first.weight @ self._tensor(start.shift))
        first.weight.mul_(self._tensor(start.scale))
        self._observe()
        samples = []
        rewards = []
        for _ in range(_SAMPLED_STEPS):
            samples.append(self._inputs.clone())
            rewards.append(self._step(self.actor(self._inputs, stochastic_output=True))[0].mean())
        for name in _GROUPS["critic"]:
            values = torch.cat([sample[name] for sample in samples])
            spread = self._peers.mean(values.std(0))
            floor = 0.05 if name == "seen" else 0.01  # or a value that never changes would explode
            self._standard[name] = self._peers.mean(values.mean(0)), 1 / (spread + floor)
        mean, gain = self._standard["seen"]
        first.bias.add_(first.weight @ mean)
        first.weight.div_(gain)
        value = self.critic.mlp.output_layer
        value.weight *= 0.02
        value.bias.fill_(0.6 * float(np.mean(rewards)) / (1 - self._settings.discount))
        self._observe()

    @torch.no_grad()
    def _measure_update(self) -> dict[str, float]:
        storage = self.storage
        steps = slice(max(_MEASURED // self._env.count, 1))
        before = tuple(values[steps].flatten(0, 1) for values in storage.distribution_params)
        self.actor(storage.observations[steps].flatten(0, 1), stochastic_output=True)
        kl = self.actor.get_kl_divergence(before, self.actor.output_distribution_params).mean()
        log_prob = self.actor.get_output_log_prob(storage.actions[steps].flatten(0, 1))
        ratio = (log_prob - storage.actions_log_prob[steps].flatten()).exp()
        unexplained = (storage.returns - storage.values).var() / storage.returns.var()
        return {
            "Loss/kl": float(self._peers.mean(kl)),
            "Loss/clip_fraction": float(((ratio - 1).abs() > self.clip_param).float().mean()),
            "Loss/explained_variance": 1 - float(unexplained),
        }

    def _tensor(self, values: Array) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)


def _has_bfloat16(device: str) -> bool:
    """Whether it is a processor that multiplies such numbers itself, which halves an update."""
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
