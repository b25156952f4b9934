"""The baselines that are trained before they are scored, with their settings and budgets."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from handaxe.agents.evolved import EvolvedAgent, evolve_genome, genome_size
from handaxe.agents.extras import needing_deep_extra
from handaxe.envs.artifact.config import Floats
from handaxe.experiments.scoring.episodes import vector_of
from handaxe.experiments.scoring.tasks import AgentFactory, Task

_PPO = {"gamma": 0.9, "learning_rate": 3e-3, "n_steps": 32, "batch_size": 512, "n_epochs": 4}
_LSTM = {"lstm_hidden_size": 32, "net_arch": [32]}
# Without the short horizon and the bonus for entropy, some seeds settle on one type of food.
_RECURRENT = _PPO | {"gamma": 0.5, "ent_coef": 0.02, "learning_rate": 0.01, "n_steps": 16}
_LINEAR = {"net_arch": [], "log_std_init": -1.0}
_DQN = {"gamma": 0.9, "learning_rate": 1e-3, "batch_size": 256, "target_update_interval": 2000}
# On artifacts the noise of later trials would drown what an action gains.
_MYOPIC = _PPO | {"gamma": 0.0, "n_steps": 16, "batch_size": 800, "learning_rate": 0.01}
# By algorithm: rows, steps, and SB3's own settings.
SB3: dict[str, tuple[int, int, Any]] = {
    "ppo": (32, 128_000, _PPO),
    "ppo-by-trait": (100, 200_000, _MYOPIC | {"policy_kwargs": _LINEAR}),
    "recurrent-ppo": (64, 64_000, _RECURRENT | {"policy_kwargs": _LSTM}),
    "dqn": (16, 64_000, _DQN | {"train_freq": 2, "buffer_size": 64_000}),
}
_ARTIFACT_EPISODE = 1000  # steps, for SB3: nearly all that an artifact gains, it gains this early
# The evolution strategy: genomes in a generation, episodes for each, and generations.
EVOLUTION = {
    "Artifact": (32, 2, 40),
    "Rugged": (24, 16, 30),  # where most of an episode's reward is luck
    "Reversal": (32, 4, 60),
    "Commons": (32, 1, 60),
}
_COMMONS_EPISODE = 600  # steps, for evolution: enough for greed to show its cost


@dataclass(frozen=True)
class Trained:
    """A factory of batched agents, with the learning curve of its training."""

    make: AgentFactory
    curve: list[tuple[int, float]]  # steps so far, and the mean reward a step since the last point

    batched = pretrained = True

    def __call__(self, *arguments: Any) -> Any:
        return self.make(*arguments)


def trained(algorithm: str, task: Task, seed: int) -> Trained:
    """Train once, on true rewards, and on other episodes and ranges than those that are scored."""
    task, seed = replace(task, held_out={}), task.seed_of(seed, "training")
    if algorithm == "evolved":
        return _evolved(task, seed)
    with needing_deep_extra(f"the agent {algorithm}-pretrained"):
        from stable_baselines3.common.vec_env import DummyVecEnv

        from handaxe.agents.sb3.native import NativeVecEnv
        from handaxe.agents.sb3.pretrained import ByTraitAgent, train
        from handaxe.experiments.scoring.models import factory_of

        on_artifact = task.view in ("Artifact", "Rugged")
        by_trait = algorithm == "ppo" and task.is_scaled
        count, steps, settings = SB3["ppo-by-trait" if by_trait else algorithm]
        if by_trait:  # a world has a row for each trait
            count = math.ceil(count / math.prod(task.make_env().action_space.shape or ()))
        length = _ARTIFACT_EPISODE if on_artifact else task.steps
        spec: Any = task.spec
        if (algorithm, task.view) == ("dqn", "Artifact"):
            spec = "handaxe/ArtifactDiscrete-v0"
        envs: Any
        if task.view and not task.spec.additional_wrappers:
            envs = NativeVecEnv(spec, count, max_episode_steps=length, **task.spec.kwargs)
        else:
            envs = DummyVecEnv([partial(gymnasium.make, spec, length, **task.spec.kwargs)] * count)
        model, curve = train(
            algorithm, envs, steps, seed, settings, by_gains=on_artifact, by_trait=by_trait
        )
    return Trained(partial(ByTraitAgent, model.policy) if by_trait else factory_of(model), curve)


def _evolved(task: Task, seed: int) -> Trained:
    """Fitness is the reward in the measured steps. A generation's genomes meet the same worlds."""
    population, trials, generations = EVOLUTION[task.view]
    rows = trials * task.players  # of one genome
    count = population * rows
    if task.view == "Commons":
        task = replace(task, steps=min(task.steps, _COMMONS_EPISODE))
    envs, generator = vector_of(task, count), np.random.default_rng([seed, 1])
    spaces = envs.single_observation_space, envs.single_action_space
    curve: list[tuple[int, float]] = []

    def fitness(genomes: Floats) -> Floats:
        agent_seed, *worlds = generator.integers(2**63, size=1 + rows).tolist()
        agent = EvolvedAgent(genomes.repeat(rows, axis=0), *spaces, agent_seed, count)
        observations, totals = envs.reset(seed=worlds * population)[0], np.zeros(count)
        for step in range(task.steps):
            observations, rewards = envs.step(agent.act(observations))[:2]
            if step >= task.unmeasured_steps:
                totals += rewards
        means = totals.reshape(population, -1).mean(axis=1) / (task.steps - task.unmeasured_steps)
        curve.append(((len(curve) + 1) * count * task.steps, float(np.median(means))))
        return np.asarray(means)

    genome = evolve_genome(fitness, genome_size(*spaces), population, generations, seed)
    return Trained(partial(EvolvedAgent, genome), curve)
