"""Brains and batched learners on the scorecard."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from own_brains import Linear
from short_scoring import short_tasks  # noqa: F401

from handaxe.experiments import score
from handaxe.experiments.cli import main
from handaxe.experiments.scoring import TASKS, Task

POLE = Task(name="pole", env="CartPole-v1", steps=30, episodes=4)
LAKE = Task(
    name="lake",
    env="FrozenLake-v1",
    options={"desc": ["SG"], "is_slippery": False},
    steps=200,
    episodes=4,
)
CARDS = Task(name="cards", env="Blackjack-v1", steps=5, episodes=4)


class Counting:
    """A batched learner, all of whose slots learn together."""

    sizes = set()  # noqa: RUF012

    def __init__(self, spec, action=0):
        self.sizes.add(spec.slots)
        self.actions = np.full(spec.slots, action)

    def act(self, observations, alive):
        return self.actions

    def learn(self, experience):
        pass

    def inherit(self, children, parents):
        pass


@pytest.mark.usefixtures("short_tasks")
def test_a_brain_plays_every_task_with_discrete_actions():
    scores = score(Linear, ["all", POLE, CARDS], seed=1)
    assert {"foraging-reversal", "commons", "invasion", "pole", "cards"} <= set(scores.task)
    assert np.isfinite(scores.score).all()
    with pytest.raises(ValueError, match=r"cannot play artifact-2: .*discrete actions"):
        score(Linear, "artifact-2")
    with pytest.raises(ValueError, match="heritable"):
        score(Linear, "foraging-dense", learner_settings={"heritable": {"rate": 0.01}})
    with pytest.raises(ValueError, match="rate"):
        score(Linear, "foraging-dense", learner_settings={"rate": "fast"})


def test_a_scored_brain_learns():
    task = replace(TASKS["foraging-sparse"], name="brief", steps=1500, episodes=64, zero=0, one=1)
    learning, still = (
        score("sarsa", task, seed=1, learner_settings={"learning": on}).iloc[0]
        for on in (True, False)
    )
    assert learning.low > still.high


def test_a_batched_learner_shares_nothing_between_episodes():
    right, left = (
        score(Counting, LAKE, seed=1, learner_settings={"action": action}).score[0]
        for action in (2, 0)
    )
    assert (right, left) == (1 / 200, 0)
    assert Counting.sizes == {1}


@pytest.mark.usefixtures("short_tasks")
def test_a_brain_is_scored_from_the_command_line(capsys, monkeypatch):
    command = "handaxe score own_brains:Linear --tasks foraging-reversal --seed 1"
    monkeypatch.setattr("sys.argv", command.split())
    with suppress(SystemExit):
        main()
    assert "foraging-reversal" in capsys.readouterr().out
