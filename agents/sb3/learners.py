"""SB3's DQN behind the learner protocol: a model for each individual, or one for all.

A model's weights, optimiser state and replay buffer are views of a row of `TorchLearner`'s
arrays. SB3 acts and trains in them, and births, checkpoints and migration are those of `deep`.
"""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.logger import Logger

from handaxe.agents.engine.networks import Count, Limit, NetworkSettings
from handaxe.agents.engine.states import Slots
from handaxe.agents.engine.tensors import TorchLearner
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.agents.sampling import draw_below
from handaxe.agents.sb3.population_dqn import PopulationDQN, ValidReplayBuffer
from handaxe.envs.core.arrays import Arrays, copy_into
from handaxe.envs.core.settings import settings

_MEMORY_FIELDS = ("observations", "actions", "rewards", "next_observations", "dones")


@settings
class DQNSettings(NetworkSettings):
    max_gradient_norm: Limit = 10.0  # SB3's own


@settings
class SharedDQNSettings(DQNSettings):
    memory: Count = 100_000  # 50 for each of 2,000 agents
    batch_size: Count = 256

    def unused(self) -> dict[str, str]:
        return super().unused() | self.changed("the policy is not inherited", self.of_births)


class _DQNLearner(TorchLearner):
    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        super().__init__(spec, **settings)
        self._models: dict[int, PopulationDQN] = {}
        self._generator = np.random.default_rng(spec.seed)  # the one that all the models draw from

    def __getstate__(self) -> dict[str, Any]:
        # A copy of a view is a view no more, so a copy builds its models anew.
        return self.__dict__ | {"_models": {}}

    def model(self, brain: int = 0) -> PopulationDQN:
        """The live SB3 model of a slot, or the shared one."""
        if brain not in self._models:
            self._models[brain] = self._bound(self._new_model(), brain)
        return self._models[brain]

    def _reseed(self) -> None:
        """Start the models' generator from the stream, so that a state need hold only that."""
        seed = draw_below(self.stream, np.full(2, 2**32 - 1))
        self._generator.bit_generator.state = np.random.PCG64(seed).state

    def _new_model(self) -> PopulationDQN:
        settings = self.settings
        model = PopulationDQN(
            "MlpPolicy",
            None,
            learning_rate=settings.learning_rate,
            buffer_size=settings.memory,
            batch_size=settings.batch_size,
            gamma=settings.discount,
            max_grad_norm=settings.max_gradient_norm or math.inf,
            temperature=settings.softmax_temperature,
            policy_kwargs={
                "net_arch": list(self.network.sizes[1:-1]),
                "activation_fn": {"relu": torch.nn.ReLU, "sigmoid": torch.nn.Sigmoid}[
                    settings.activation
                ],
                "optimizer_class": {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[
                    settings.optimizer
                ],
            },
            device=settings.device,
            _init_setup_model=False,
        )
        # With no env to ask, the spaces are set as SB3's own `load` sets them.
        model.observation_space = spaces.Box(0, 1, (self.spec.inputs,), np.float32)
        model.action_space, model.n_envs = spaces.Discrete(self.spec.actions), 1
        model._setup_model()
        model.set_logger(Logger(None, []))
        model.use_generator(self._generator)
        model.exploration_rate = settings.epsilon
        return model

    def _bound(self, model: PopulationDQN, brain: int) -> PopulationDQN:
        views = {
            name: [part[0] for layer in self.layers(tensor[brain][None]) for part in layer]
            for name, tensor in self.tensors.items()
        }
        pairs = zip(model.q_net.parameters(), model.q_net_target.parameters(), strict=True)
        for index, (online, target) in enumerate(pairs):
            view = {name: parts[index].view_as(online) for name, parts in views.items()}
            online.data, target.data = view["weights"], view.get("target", view["weights"])
            if self.settings.optimizer == "adam":
                moments = {name: view[name] for name in ("exp_avg", "exp_avg_sq")}
                model.policy.optimizer.state[online] = moments | {"step": torch.zeros(())}
        for name in _MEMORY_FIELDS:
            shape = getattr(model.replay_buffer, name).shape
            setattr(model.replay_buffer, name, self.arrays[name][brain].reshape(shape))
        return model

    def _remember_and_train(self, brain: int, transitions: Arrays) -> None:
        model, remembered = self.model(brain), int(self.arrays["remembered"][brain])
        buffer = cast(ValidReplayBuffer, model.replay_buffer)
        buffer.pos, buffer.full = remembered % buffer.buffer_size, remembered >= buffer.buffer_size
        buffer.add_rows(**transitions)
        self.arrays["remembered"][brain] += len(transitions["rewards"])
        earlier_updates = int(self._count_update(np.array([brain]))[0]) - 1
        for state in model.policy.optimizer.state.values():
            state["step"].fill_(earlier_updates)
        with torch.enable_grad():
            model.train(gradient_steps=1, batch_size=self.settings.batch_size)


class PrivateDQN(_DQNLearner):
    """Takes the fields of `DQNSettings` as keywords. Each transition brings one gradient step."""

    settings_type = DQNSettings
    other_bytes_per_brain = 150_000  # the Python objects of a model

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        slots = np.flatnonzero(self.network.per_slot("alive", alive, bool))
        observations = self.network.observations(observations)
        self._check(self._values(observations, slots), observations[slots], slots)
        self._reseed()
        actions = np.zeros(self.spec.slots, np.int64)
        for slot in slots.tolist():
            actions[slot] = self.model(slot).predict(observations[slot])[0]
        return actions

    def learn(self, experience: Experience) -> None:
        if self.settings.learning:
            slots, transitions = self._transitions(experience)
            self._reseed()
            for row, slot in enumerate(slots.tolist()):
                transition = {name: field[row : row + 1] for name, field in transitions.items()}
                self._remember_and_train(slot, transition)


class SharedDQN(_DQNLearner):
    """Takes the fields of `SharedDQNSettings` as keywords. Each step brings one gradient step.

    The policy belongs to nobody: it is not inherited, does not migrate and is never forgotten.
    """

    settings_type = SharedDQNSettings
    brains = 1

    def values(self, observations: ArrayLike) -> NDArray[np.float32]:
        return self.model().values(self.network.observations(observations))

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        alive = self.network.per_slot("alive", alive, bool)
        actions = np.zeros(self.spec.slots, np.int64)
        if alive.any():
            seen = self.network.observations(observations)[alive]
            self._check(self.model().values(seen), seen, 0)
            self._reseed()
            actions[alive] = self.model().predict(seen)[0]
        return actions

    def learn(self, experience: Experience) -> None:
        if self.settings.learning:
            slots, transitions = self._transitions(experience, shared=True)
            if slots.size:
                self._reseed()
                self._remember_and_train(0, transitions)

    def recombine(self, children: Slots, parents: Slots, mates: Slots) -> None:
        pass

    def forget(self, slots: Slots) -> None:
        pass

    def get_brains(self, slots: Slots) -> Arrays:
        return {}

    def set_brains(self, slots: Slots, brains: Mapping[str, NDArray[Any]]) -> None:
        copy_into({}, brains)
