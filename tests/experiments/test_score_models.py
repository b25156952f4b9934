"""Scoring real SB3 models."""

from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, TimeAwareObservation
from sb3_contrib import RecurrentPPO
from short_scoring import short_tasks  # noqa: F401
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from handaxe.agents.sb3 import NativeVecEnv
from handaxe.agents.sb3.pretrained import PolicyAgent
from handaxe.experiments import make_scorecard, score
from handaxe.experiments.scoring import TASKS
from handaxe.experiments.scoring.episodes import play

pytestmark = pytest.mark.usefixtures("short_tasks")


def small(algorithm):
    return {} if algorithm is PPO else {"buffer_size": 10}


def untrained(algorithm, env, **options):
    made = gymnasium.make(f"handaxe/{env}-v0", **options)
    return algorithm("MlpPolicy", made, seed=1, **small(algorithm))


class ByPredict:
    def __init__(self, model, convert):
        self.model, self.convert = model, convert

    def act(self, observation):
        return self.convert(self.model.predict(observation, deterministic=True)[0])


def along_axes(action):
    return [[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]][action]


@pytest.mark.parametrize(
    ("algorithm", "env", "convert"),
    [
        (PPO, "Artifact", np.asarray),
        (SAC, "Artifact", np.asarray),
        (DQN, "ArtifactDiscrete", along_axes),
    ],
)
def test_a_saved_model_scores_as_its_own_predictions_do(algorithm, env, convert, tmp_path):
    model = untrained(algorithm, env, dimensions=2, scaled=True)
    model.save(tmp_path / "model")
    saved = score(tmp_path / "model", "artifact-2", seed=1, deterministic=True)
    by_hand = score(lambda *_: ByPredict(model, convert), "artifact-2", seed=1)
    assert saved.score.item() == pytest.approx(by_hand.score.item(), rel=1e-4)
    assert saved.privileged.item()


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_model_samples_by_the_seed_and_plays_the_tasks_that_it_fits(algorithm, tmp_path):
    model = untrained(algorithm, "Forager")
    model.exploration_rate = 0.5 * (algorithm is DQN)
    model.save(tmp_path / "model.zip")
    saved, live = score(str(tmp_path / "model.zip"), seed=1), score(model, seed=1)
    assert list(saved.task) == ["foraging-dense", "foraging-sparse", "foraging-recovery"]
    pd.testing.assert_series_equal(saved.score, live.score)
    assert score(model, seed=1, deterministic=True).score[0] != live.score[0]


def test_a_model_is_told_from_one_of_the_same_size_for_the_other_world():
    # Both have six inputs and five actions.
    maker, forager = untrained(DQN, "ArtifactDiscrete", dimensions=2), untrained(DQN, "Forager")
    assert list(score(maker, seed=1).task) == ["artifact-2", "artifact-easy"]
    with pytest.warns(
        RuntimeWarning, match="artifact-2, episodes 1 to 3, step 0: the model has .* fit only forag"
    ):
        scores = score(forager, ["artifact-2", "foraging-dense"], seed=1)
    assert list(scores.score.isna()) == [True, False]


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_a_model_with_state_dependent_noise_gets_fresh_noise(algorithm, tmp_path):
    env = gymnasium.make("handaxe/artifact-2-v3")
    model = algorithm("MlpPolicy", env, use_sde=True, seed=1, **small(algorithm))
    model.save(tmp_path / "model")
    saved, live = score(tmp_path / "model", "artifact-2", 1), score(model, "artifact-2", 1)
    assert saved.score.item() == live.score.item()
    agent = PolicyAgent(model.policy, 0.0, False, env.observation_space, env.action_space, 1, 2)
    actions = [agent.act(np.full((2, 6), 0.01, np.float32)) for _ in range(2)]
    assert np.unique(actions).size == 8


class Remembering:
    def __init__(self, model):
        self.model, self.memory = model, None

    def act(self, observation):
        action, self.memory = self.model.predict(observation, self.memory, deterministic=True)
        return action


def test_a_recurrent_model_keeps_a_memory_for_each_episode(tmp_path, monkeypatch):
    env = gymnasium.make("handaxe/artifact-2-v3")
    model = RecurrentPPO("MlpLstmPolicy", env, seed=1, policy_kwargs={"lstm_hidden_size": 8})
    model.policy.action_net.weight.data *= 300  # so that what it remembers shows in its actions
    monkeypatch.setenv("HOME", str(tmp_path))
    model.save(tmp_path / "model")

    def measured(agent, **options):
        return make_scorecard(agent, "artifact-2", seed=1, **options).measurements["artifact-2"]

    saved = measured("~/model", deterministic=True)
    with_memory = measured(lambda *_: Remembering(model))
    without = measured(lambda *_: ByPredict(model, np.asarray))
    assert saved == pytest.approx(with_memory, rel=1e-4)
    assert saved != pytest.approx(without, rel=1e-2)


@pytest.mark.parametrize(("algorithm", "deterministic"), [(DQN, False), (DQN, True), (PPO, True)])
def test_a_forager_model_is_a_frozen_policy_in_a_population(algorithm, deterministic):
    row = score(untrained(algorithm, "Forager"), "invasion", 1, deterministic=deterministic).iloc[0]
    assert (row.error, row.privileged) == ("", True)
    assert 0 <= row.score < 0.5


def test_models_that_cannot_be_scored_are_refused(tmp_path):
    with pytest.raises(ValueError, match="fits no task"):
        score(untrained(PPO, "Artifact", dimensions=10, tier="easy"))
    diverged = untrained(DQN, "Forager")
    with torch.no_grad():
        next(diverged.policy.parameters()).fill_(np.nan)
    with pytest.raises(ValueError, match="diverged"):
        score(diverged)
    with pytest.raises(FileNotFoundError, match=r"absent\.zip"):
        score(tmp_path / "absent.zip")
    (tmp_path / "notes.zip").write_text("no archive")
    with pytest.raises(ValueError, match=r"notes\.zip cannot be loaded as an SB3 model"):
        score(tmp_path / "notes.zip")


def test_a_model_of_the_plain_artifact_plays_the_same_worlds_through_its_own_interface():
    model = untrained(PPO, "Artifact", dimensions=2)
    plain = replace(TASKS["artifact-2"], options={"scaled": False})
    expected = play(lambda *_: ByPredict(model, np.asarray), plain, 1)
    card = make_scorecard(model, "artifact-2", 1, deterministic=True)
    assert card.measurements["artifact-2"] == pytest.approx(expected, rel=1e-4)
    assert np.isfinite(card.scores.ceiling.item())


class ByNormalized(ByPredict):
    def act(self, observation):
        return super().act(self.model.get_vec_normalize_env().normalize_obs(observation))


def test_a_model_is_scored_with_its_vec_normalize_or_refused(tmp_path):
    envs = VecNormalize(NativeVecEnv("handaxe/artifact-2", 4))
    model = PPO("MlpPolicy", envs, n_steps=16, seed=1).learn(64)
    model.policy.action_net.weight.data *= 100
    model.save(tmp_path / "model")
    envs.save(tmp_path / "normalize.pkl")
    scored = partial(score, tasks="artifact-2", seed=1)
    expected = scored(lambda *_: ByNormalized(model, np.asarray)).score.item()
    assert scored(lambda *_: ByPredict(model, np.asarray)).score.item() != pytest.approx(expected)
    for agent, given in [(model, None), (tmp_path / "model", tmp_path / "normalize.pkl")]:
        found = scored(agent, deterministic=True, vec_normalize=given, workers=1)
        assert found.score.item() == pytest.approx(expected, rel=1e-4)
    for agent in (tmp_path / "model", PPO.load(tmp_path / "model")):
        with pytest.raises(ValueError, match="trained on normalized observations"):
            scored(agent)
    with pytest.raises(ValueError, match="is no saved VecNormalize"):
        scored(model, vec_normalize=tmp_path / "model.zip")


def test_a_model_plays_the_tasks_that_it_fits_through_its_wrappers():
    wrappers = [partial(FrameStackObservation, stack_size=3), FlattenObservation]
    model = PPO("MlpPolicy", wrappers[1](wrappers[0](gymnasium.make("handaxe/foraging-reversal"))))
    with pytest.raises(ValueError, match="fits no task"):
        score(model)
    scores = score(model, seed=1, wrappers=wrappers)
    assert list(scores.task) == [name for name in TASKS if "reversal" in name]
    assert scores.score.notna().all()


@pytest.mark.parametrize("normalized_first", [True, False])
def test_frames_are_stacked_and_normalized_in_the_order_of_training(normalized_first):
    task, layers = TASKS["artifact-2"], [VecNormalize, partial(VecFrameStack, n_stack=3)]
    inner, outer = layers if normalized_first else layers[::-1]
    envs = outer(inner(NativeVecEnv(task.env, 1)))
    model = PPO("MlpPolicy", envs, seed=1, n_steps=64).learn(64)
    model.policy.action_net.weight.data *= 100
    model.get_vec_normalize_env().training = False
    envs.unwrapped._seeds = [task.world_seed(1, 1)]
    seen, squares = envs.reset(), []
    for _ in range(task.steps):
        seen, _, _, infos = envs.step(model.predict(seen, deterministic=True)[0])
        squares.append(infos[0]["distance"] ** 2)
    stack = [partial(FrameStackObservation, stack_size=3, padding_type="zero"), FlattenObservation]
    card = make_scorecard(model, task, 1, deterministic=True, wrappers=stack)
    expected = np.mean(squares[task.unmeasured_steps :])
    assert card.measurements[task.name][0] == pytest.approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="wrappers"):
        score(model)


def test_a_model_may_be_told_the_time():
    task = TASKS["artifact-2"]
    model = PPO("MlpPolicy", TimeAwareObservation(gymnasium.make(task.env, task.steps)))
    assert score(model, task, 1, wrappers=[TimeAwareObservation]).error.item() == ""


def test_a_model_or_an_agent_of_the_grid_forages_against_the_usual_references():
    model = untrained(PPO, "Forager", observation="grid")
    model.policy.action_net.weight.data *= 100

    def by_hand(*arguments):
        return ByPredict(model, np.asarray)

    by_hand.grid = True
    ours, theirs = (
        make_scorecard(model, seed=1, deterministic=True),
        make_scorecard(by_hand, seed=1),
    )
    usual = make_scorecard("scripted", seed=1)
    assert ours.measurements == theirs.measurements
    assert ours.settings["tasks"] == theirs.settings["tasks"] == usual.settings["tasks"]
    assert all("cells in view" in card.settings["privilege"] for card in (ours, theirs))
    with pytest.warns(RuntimeWarning, match="fit only foraging-dense"):
        score(model, "invasion", 1)


def test_the_native_vec_env_gives_what_sb3s_own_does():
    keywords = {"max_episode_steps": 5, "vary": {"season_length": (2, 9)}}
    native = NativeVecEnv("handaxe/foraging-reversal", 3, **keywords)
    looped = make_vec_env(partial(gymnasium.make, "handaxe/foraging-reversal", **keywords), 3)
    for envs in (native, looped):
        envs.seed(7)
    np.testing.assert_array_equal(native.reset(), looped.reset())
    for step in range(12):
        if step == 3:
            for envs in (native, looped):
                envs.env_method("reconfigure", reliability=1.0)
        (*ours, our_infos), (*theirs, their_infos) = (
            envs.step(np.array([1, step % 2, 1])) for envs in (native, looped)
        )
        np.testing.assert_equal(ours, theirs)
        for our_info, their_info in zip(our_infos, their_infos, strict=True):
            their_info.get("episode", {}).pop("t", None)
            np.testing.assert_equal({"TimeLimit.truncated": False} | our_info, their_info)
