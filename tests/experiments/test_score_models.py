"""Scoring real SB3 models."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from short_scoring import short_tasks  # noqa: F401
from stable_baselines3 import DQN, PPO, SAC

from handaxe.experiments import score

pytestmark = pytest.mark.usefixtures("short_tasks")


def untrained(algorithm, env, **options):
    small = {} if algorithm is PPO else {"buffer_size": 10}
    return algorithm("MlpPolicy", gymnasium.make(f"handaxe/{env}-v0", **options), seed=1, **small)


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
    model = untrained(algorithm, env, dimensions=2)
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
    assert list(score(maker, seed=1).task) == ["artifact-2"]
    with pytest.warns(RuntimeWarning, match="artifact-2, step 0: the model has .* fit only forag"):
        scores = score(forager, ["artifact-2", "foraging-dense"], seed=1)
    assert list(scores.score.isna()) == [True, False]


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
