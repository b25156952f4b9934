from pathlib import Path

import numpy as np
import pytest
import torch
from brains import assert_same_arrays, founded, global_generators_untouched, state_of
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from scipy import stats
from stable_baselines3 import DQN, PPO

from handaxe.agents.engine.compiled import runs_compiled
from handaxe.agents.sb3 import ForagingVecEnv
from handaxe.agents.sb3.policies import load_policy
from handaxe.agents.single import SingleAgent
from handaxe.envs import ForagingConfig
from handaxe.envs.core.arrays import unpack_bits
from handaxe.envs.foraging.state import EAT
from handaxe.experiments.evolution import Evolution, evolve

WORLD = ForagingConfig(max_population=120)
EVERYTHING, EVERYONE = unpack_bits(np.arange(64), 6), np.ones(64, bool)


def always_eat(observations):
    return np.full(len(observations), EAT)


def sb3_model(algorithm, policy="MlpPolicy", policy_kwargs=None, **world):
    options = {"buffer_size": 10} if algorithm is DQN else {"n_steps": 32}
    env = ForagingVecEnv(initial_population=2, max_population=2, **world)
    return algorithm(policy, env, seed=0, policy_kwargs=policy_kwargs, **options)


def test_aptitude_evolves_under_a_frozen_policy():
    config = ForagingConfig(fixed_season=1, initial_aptitude=0.5, skill_gain=0, max_population=300)
    run = evolve(config, "frozen", steps=600, seed=1, learner_settings={"policy": always_eat})
    # Drift alone would move the mean by about 0.03 × √generations ≈ 0.15 at the very most.
    assert run.history.mean_aptitude.iloc[-1] < 0.25


def test_the_policy_sees_only_the_living():
    learner = founded(
        "frozen", 64, policy=lambda rows: rows[:, 0] + rows.any(axis=1) / rows.any(axis=1).all()
    )
    assert learner.act(EVERYTHING, np.arange(64) > 0)[1:5].tolist() == [2, 1, 2, 1]


def test_probabilities_and_epsilon_are_drawn_for_each_agent():
    chances, slots = np.array([0.5, 0.3, 0.2, 0, 0]), 20_000
    for settings, law in [
        ({}, chances),
        ({"epsilon": 0.2}, 0.8 * chances + 0.04),
        ({"deterministic": True, "epsilon": 0.5}, np.array([0.6, 0.1, 0.1, 0.1, 0.1])),
    ]:
        learner = founded(
            "frozen", slots, policy=lambda _: np.tile(chances, (slots, 1)), **settings
        )
        counts = np.bincount(learner.act(np.zeros((slots, 6)), np.ones(slots, bool)), minlength=5)
        assert stats.chisquare(counts[law > 0], slots * law[law > 0]).pvalue > 1e-6


@pytest.mark.parametrize("algorithm", [DQN, PPO])
def test_an_sb3_model_acts_as_itself_live_or_from_its_file(algorithm, tmp_path):
    model = sb3_model(algorithm)
    model.save(tmp_path / "model.zip")
    expected = model.predict(EVERYTHING, deterministic=True)[0]
    assert np.unique(expected).size > 1
    for policy in (model, model.policy, tmp_path / "model.zip"):
        with global_generators_untouched(5):
            learner = founded("frozen", 64, policy=policy, deterministic=True)
            assert runs_compiled(learner)
            np.testing.assert_array_equal(learner.act(EVERYTHING, EVERYONE)[1:], expected[1:])


def test_a_stochastic_sb3_model_drives_a_run_that_repeats_and_resumes(tmp_path):
    sb3_model(PPO).save(tmp_path / "model.zip")
    settings = {"policy": str(tmp_path / "model.zip"), "epsilon": 0.1}
    runs = []
    for outside in (1, 2):
        with global_generators_untouched(outside):
            runs.append(Evolution(WORLD, "frozen", seed=1, learner_settings=settings))
            runs[-1].advance(20)
    runs.append(Evolution(WORLD, "frozen", seed=2, learner_settings=settings))
    runs[2].set_state(runs[0].get_state())
    for run in runs:
        run.advance(20)
        assert_same_arrays(state_of(run), state_of(runs[0]))
    assert runs[0].result().history.births.iloc[-1] > 0


def test_a_single_agent_is_followed_greedily_and_left_unchanged(tmp_path):
    agent = SingleAgent("tabular", spaces.MultiBinary(6), spaces.Discrete(5), seed=1)
    for code, row in enumerate(EVERYTHING):
        agent.learn(row, code % 5, 10, row, True)
    agent.save(tmp_path / "agent.npz")
    before = agent.learner.get_state()
    for policy in (agent, str(tmp_path / "agent.npz")):
        actions = founded("frozen", 64, policy=policy).act(EVERYTHING, EVERYONE)
        np.testing.assert_array_equal(actions, np.arange(64) % 5)
    assert_same_arrays(agent.learner.get_state(), before)


def by_sight(observations):
    weights = np.ones((len(observations), 5))
    weights[:, EAT] += 20 * observations[:, 0] + 10 * observations[:, 1]
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.kernels
@pytest.mark.parametrize("epsilon", [0, 0.1])
@pytest.mark.parametrize(
    ("function", "table"),
    [
        (by_sight, by_sight(EVERYTHING).tolist()),
        (lambda rows: np.tile([0.02] * 4 + [0.92], (len(rows), 1)), [0.02] * 4 + [0.92]),
        (lambda rows: EAT * rows[:, :2].any(axis=1), None),
    ],
)
def test_a_tabulated_policy_gives_the_run_that_asking_it_gives(function, table, epsilon):
    policies = [{"policy": function}, {"policy": function, "stateless": True}]
    config, runs = ForagingConfig(max_population=120, food_sources=300), []
    for policy in policies + [{"policy": table}] * bool(table):
        runs.append(
            Evolution(config, "frozen", seed=1, learner_settings=policy | {"epsilon": epsilon})
        )
        assert runs_compiled(runs[-1].learner) == (len(runs) > 1)
        runs[-1].advance(100)
        assert_same_arrays(state_of(runs[-1]), state_of(runs[0]))


def test_a_recurrent_policy_has_a_memory_for_each_life(tmp_path):
    model = sb3_model(RecurrentPPO, "MlpLstmPolicy", {"lstm_hidden_size": 8, "n_lstm_layers": 2})
    with torch.no_grad():
        for name, weights in model.policy.lstm_actor.named_parameters():
            weights *= 8 if "weight" in name else 0.1  # so that the past decides
    model.save(tmp_path / "model.zip")
    learner = founded("frozen", 64, policy=tmp_path / "model.zip", deterministic=True)
    rng, memory, newborn = np.random.default_rng(0), None, EVERYONE
    for _ in range(6):
        seen = rng.permutation(EVERYTHING)
        expected, memory = model.predict(seen, memory, newborn, deterministic=True)
        np.testing.assert_array_equal(learner.act(seen, EVERYONE), expected)
        newborn = rng.random(64) < 0.2
        learner.inherit(np.flatnonzero(newborn), np.flatnonzero(newborn))
        state, learner = (
            learner.get_state(),
            founded("frozen", 64, policy=model, deterministic=True),
        )
        learner.set_state(state)
    assert (model.predict(seen, deterministic=True)[0] != expected).any()


def test_a_model_with_state_dependent_exploration_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    model = PPO("MlpPolicy", "Pendulum-v1", use_sde=True, seed=0)
    model.save(tmp_path / "model.zip")
    actions = [
        policy.predict(np.ones(3, np.float32), deterministic=True)[0]
        for policy in (model, load_policy(Path("~/model.zip")))
    ]
    np.testing.assert_array_equal(*actions)


def test_other_kinds_of_policy(tmp_path, monkeypatch):
    class Acts:
        def act(self, observation):
            return int(observation[1])

    class Predicts:
        def predict(self, observations, deterministic):
            return observations[:, 1].astype(int), None

    (tmp_path / "frozen_rules.py").write_text("def second(rows):\n    return rows[:, 1]\n")
    monkeypatch.syspath_prepend(tmp_path)
    for policy in (Acts(), Predicts(), "frozen_rules:second"):
        actions = founded("frozen", 64, policy=policy).act(EVERYTHING, EVERYONE)
        np.testing.assert_array_equal(actions, EVERYTHING[:, 1])


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({}, ValueError, "needs the setting policy"),
        ({"policy": [0.5, 0.5]}, ValueError, "probabilities of the 5 actions"),
        ({"policy": [0.5] * 5}, ValueError, "sum to 1"),
        ({"polcy": always_eat}, ValueError, "did you mean 'policy'"),
        ({"policy": "missing.zip"}, OSError, "missing.zip"),
        ({"policy": "math:nothing"}, ValueError, "'math:nothing' cannot be imported"),
        ({"policy": lambda rows: EAT}, ValueError, "must return actions of shape"),
        ({"policy": lambda rows: np.full(len(rows), 5)}, ValueError, "from 0 to 4, got 5"),
        ({"policy": lambda rows: np.ones((len(rows), 5))}, ValueError, "sum to 1"),
        ({"policy": lambda rows: np.full((len(rows), 5), np.nan)}, FloatingPointError, "diverged"),
    ],
)
def test_a_bad_policy_is_named(settings, error, message):
    with pytest.raises(error, match=message):
        evolve(WORLD, "frozen", steps=1, learner_settings=settings)


def test_an_sb3_model_that_does_not_fit_or_has_diverged_is_refused():
    with pytest.raises(ValueError, match="must take 6 inputs"):
        founded("frozen", 1, policy=sb3_model(DQN, see_agents=True))
    model = sb3_model(DQN)
    with torch.no_grad():
        next(model.q_net.parameters())[0, 0] = np.nan
    with pytest.raises(FloatingPointError, match="diverged"):
        founded("frozen", 1, policy=model)
