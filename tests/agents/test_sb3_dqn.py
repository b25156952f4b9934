from dataclasses import replace

import numpy as np
import pytest
import torch
from brains import founded, global_generators_untouched, random_experience
from gymnasium import spaces
from scipy import stats
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from torch.nn.utils import parameters_to_vector

from handaxe.agents.sb3 import ForagingVecEnv, PopulationDQN, ValidReplayBuffer
from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.state import EAT
from handaxe.experiments.evolution import Evolution

WORLD = ForagingConfig(initial_population=10, max_population=40, max_age=60, min_population=5)


def population_dqn(seed=1, **keywords):
    env = ForagingVecEnv(WORLD, max_episode_steps=25)
    return PopulationDQN("MlpPolicy", env, buffer_size=20_000, seed=seed, **keywords)


def weights(model):
    return parameters_to_vector(model.q_net.parameters()).detach().numpy()


class Tally(BaseCallback):
    acted = died = cut_short = 0

    def _on_step(self):
        for info, done in zip(self.locals["infos"], self.locals["dones"], strict=True):
            self.acted += info["valid"]
            self.cut_short += info["TimeLimit.truncated"]
            self.died += done and not info["TimeLimit.truncated"]
        return True


def test_the_buffer_holds_the_living_and_only_deaths_end_the_returns():
    model, tally = population_dqn(), Tally()
    model.learn(40 * 60, tally)
    buffer = model.replay_buffer
    assert 0 < buffer.size() == tally.acted < model.num_timesteps
    assert buffer.observations[: buffer.size()].any(axis=2).all()  # food is everywhere
    assert buffer.timeouts.sum() == tally.cut_short > 0
    assert (buffer.dones - buffer.timeouts).sum() == tally.died > 0
    count, share = 20_000, tally.died / tally.acted
    low, high = stats.binom(count, share).interval(1 - 1e-6)
    assert low <= buffer.sample(count).dones.sum() <= high
    assert model._n_updates == 58  # one for each step of the world, after SB3's warm-up of 100


def test_it_learns_to_eat_on_the_vec_env():
    # Food never runs out and eating never fails, so without a future Q is the reward.
    env = ForagingVecEnv(replace(WORLD, success_exponent=0, max_food=10**9, fixed_season=0))
    model = PopulationDQN("MlpPolicy", env, gamma=0, learning_rate=0.003, buffer_size=4000, seed=1)
    values = model.learn(40 * 400).values(np.float32([1, 0, 1, 1, 1, 1]))[0]
    np.testing.assert_allclose(values, 10 * (np.arange(5) == EAT), atol=0.5)


def test_a_seed_gives_one_model_and_leaves_the_global_generators_alone(tmp_path):
    trained = []
    for outside, seed in enumerate([1, 1, 2]):
        with global_generators_untouched(outside):
            population_dqn(seed).learn(40 * 20).save(tmp_path / "model")
            trained.append(weights(PopulationDQN.load(tmp_path / "model")))
    np.testing.assert_array_equal(trained[0], trained[1])
    assert (trained[0] != trained[2]).any()
    np.testing.assert_array_equal(weights(DQN.load(tmp_path / "model")), trained[2])


def test_a_plain_dqn_goes_on_without_empty_slots_once_loaded(tmp_path):
    DQN("MlpPolicy", ForagingVecEnv(WORLD), buffer_size=1000).save(tmp_path / "model")
    model, tally = PopulationDQN.load(tmp_path / "model", ForagingVecEnv(WORLD)), Tally()
    model.learn(400, tally)
    assert model.replay_buffer.size() == tally.acted < 400


def test_each_row_tosses_its_own_coin():
    model, rows = population_dqn(), np.ones((5000, 6), np.float32)
    model.exploration_rate = 0.25
    best = model.predict(rows[0], deterministic=True)[0]
    assert best.shape == ()
    low, high = stats.binom(5000, 0.25 * 4 / 5).interval(1 - 1e-6)
    assert low <= (model.predict(rows)[0] != best).sum() <= high  # in unison: 0, or about 4,000


def test_the_ring_wraps_and_keeps_a_fair_sample_of_too_many_rows():
    buffer = ValidReplayBuffer(100, spaces.Box(0, 1, (1,)), spaces.Discrete(2))
    buffer.generator = np.random.default_rng(0)
    for first in (0, 60):
        buffer.add_rows(rewards=np.arange(first, first + 60))
    assert (buffer.size(), buffer.pos) == (100, 20)
    assert sorted(buffer.rewards.ravel()) == list(range(20, 120))
    buffer.add_rows(rewards=np.arange(1000, 2000))
    assert np.unique(buffer.rewards).size == 100
    assert stats.kstest(buffer.rewards.ravel(), stats.uniform(1000, 1000).cdf).pvalue > 1e-6


@pytest.mark.parametrize("setting", [{"n_steps": 3}, {"optimize_memory_usage": True}])
def test_what_needs_consecutive_rows_is_refused(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        population_dqn(**setting)


@pytest.mark.parametrize("cap", [12, 200])
def test_the_shared_learner_remembers_every_action_once_and_deaths_as_final(cap):
    config = ForagingConfig(initial_population=10, max_population=cap, max_age=80, min_population=4)
    run = Evolution(config, "sb3-dqn-shared", seed=1, learner_settings={"batch_size": 8})
    deaths = 0
    for _ in range(80):
        living = set(run.world.individuals()["id"])
        run.advance(1)
        deaths += len(living - set(run.world.individuals()["id"]))
    actions = run.world.agent_steps
    run.advance(1)  # a step is learned during the next
    buffer = run.learner.model().replay_buffer
    assert buffer.size() == actions < 80 * cap
    assert buffer.observations[:actions].any(axis=2).all()
    assert buffer.dones.sum() == deaths > 0


def test_private_models_are_real_and_separate():
    learner = founded("sb3-dqn", 2)
    models = [learner.model(slot) for slot in (0, 1)]
    before = [weights(model) for model in models]
    with torch.no_grad():
        learner.learn(random_experience(np.random.default_rng(0), 2, valid=np.array([True, False])))
    assert all(isinstance(model, DQN) for model in models)
    assert [model.replay_buffer.size() for model in models] == [1, 0]
    assert (weights(models[0]) != before[0]).any()
    np.testing.assert_array_equal(weights(models[1]), before[1])
