"""`deep` as batched torch operations: for GPUs, and as the check on the compiled learner."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.engine.networks import ADAM_EPSILON, BETA_1, BETA_2, DeepSettings
from handaxe.agents.engine.states import Slots
from handaxe.agents.engine.tensors import Layer, TorchLearner
from handaxe.agents.protocol import Experience
from handaxe.agents.sampling import choose_actions, draw_below, draw_luck


class TorchDeep(TorchLearner):
    """Takes the fields of `DeepSettings` as keywords. Each transition brings one gradient step."""

    settings_type = DeepSettings
    settings: DeepSettings

    def values(self, observations: ArrayLike) -> NDArray[np.float32]:
        return np.asarray(self._clipped(super().values(observations)))

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        slots = np.flatnonzero(self.network.per_slot("alive", alive, bool))
        observations = self.network.observations(observations)
        values = self._values(observations, slots)
        self._check(values, observations[slots], slots)
        actions = np.zeros(self.spec.slots, np.int64)
        rule = self.settings.epsilon, self.settings.softmax_temperature
        luck = draw_luck(self.stream, slots)
        actions[slots] = choose_actions(self._clipped(values), luck, *rule)
        return actions

    def learn(self, experience: Experience) -> None:
        if not self.settings.learning:
            return
        slots, transitions = self._transitions(experience)
        remembered, memory = self.arrays["remembered"], self.settings.memory
        for name, field in transitions.items():
            self.arrays[name][slots, remembered[slots] % memory] = field
        remembered[slots] += 1
        pooled = {
            name: self.arrays[name].reshape(-1, *field.shape[1:])
            for name, field in transitions.items()
        }
        for chunk in self._chunks(slots):
            held = np.minimum(remembered[chunk, None], memory)
            places = draw_below(self.stream, held.repeat(self.settings.batch_size, axis=1))
            places += chunk[:, None] * memory
            self._train(chunk, {name: rows.take(places, axis=0) for name, rows in pooled.items()})

    def _clipped(self, values: Any) -> Any:
        limit = self.settings.max_value
        return values if limit is None else values.clip(-limit, limit)

    def _train(self, slots: Slots, batches: Mapping[str, NDArray[Any]]) -> None:
        """One step for each slot on its own batch, whose fields are [slot, example, ...]."""
        updates, rows = self._count_update(slots), self.tensor(slots)
        batch = {name: self.tensor(field) for name, field in batches.items()}
        weights = self.tensors["weights"].index_select(0, rows)
        layers = target = self.layers(weights)
        if "target" in self.tensors:
            target = self.layers(self.tensors["target"].index_select(0, rows))

        future = self._clipped(self.forward(target, batch["next_observations"].mT)[-1].amax(dim=1))
        targets = batch["rewards"] + (1 - batch["dones"]) * self.settings.discount * future
        gradient = self._gradient(layers, batch["observations"], batch["actions"], targets)

        # Checked here because Adam would answer an overflow by quietly standing still.
        norms = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
        if not norms.isfinite().all():
            raise self.settings.divergence(self)
        if (limit := self.settings.max_gradient_norm) is not None:
            gradient *= (limit / (norms + 1e-6)).clamp_(max=1.0)
        if self.settings.optimizer == "adam":
            weights -= self._adam_step(rows, gradient, updates)
        else:
            weights -= gradient.mul_(self.settings.learning_rate)
        self.tensors["weights"].index_copy_(0, rows, weights)

    def _gradient(
        self,
        layers: list[Layer],
        observations: torch.Tensor,
        actions: torch.Tensor,
        targets: torch.Tensor,
    ) -> torch.Tensor:
        """Of each brain's mean loss over its batch, as [brain, parameter]."""
        *inputs, values = self.forward(layers, observations.mT)
        errors = values.gather(1, actions[:, None]) - targets[:, None]
        slopes = 2 * errors if self.settings.loss == "squared" else errors.clamp(-1, 1)
        delta = torch.zeros_like(values).scatter_(1, actions[:, None], slopes / actions.shape[1])
        parts: list[torch.Tensor] = []
        for depth in reversed(range(len(layers))):
            below = inputs[depth]
            parts[:0] = [delta.bmm(below.mT).flatten(1), delta.sum(dim=2)]
            if depth:
                delta = layers[depth][0].mT.bmm(delta)
                delta *= (
                    below.sign_() if self.settings.activation == "relu" else below * (1 - below)
                )
        return torch.cat(parts, dim=1)

    def _adam_step(
        self, rows: torch.Tensor, gradient: torch.Tensor, updates: NDArray[np.int64]
    ) -> torch.Tensor:
        """Each brain corrects the bias of its moments by its own count of updates."""
        mean = self.tensors["exp_avg"].index_select(0, rows).lerp_(gradient, 1 - BETA_1)
        square = self.tensors["exp_avg_sq"].index_select(0, rows).mul_(BETA_2)
        square.addcmul_(gradient, gradient, value=1 - BETA_2)
        self.tensors["exp_avg"].index_copy_(0, rows, mean)
        self.tensors["exp_avg_sq"].index_copy_(0, rows, square)
        root = np.sqrt(1 - BETA_2 ** updates[:, None])
        rate = self.settings.learning_rate * root / (1 - BETA_1 ** updates[:, None])
        # On a CPU, torch's own square root is several times slower than this detour.
        square.rsqrt_().reciprocal_().add_(self.tensor((ADAM_EPSILON * root).astype(np.float32)))
        return mean.div_(square).mul_(self.tensor(rate.astype(np.float32)))
