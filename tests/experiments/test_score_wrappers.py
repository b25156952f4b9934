"""Wrappers belong to the agent: they change what it sees and does, and not what is measured."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit, TransformAction, TransformReward
from short_scoring import short_tasks  # noqa: F401

from handaxe.experiments import make_scorecard, score

pytestmark = pytest.mark.usefixtures("short_tasks")


class Steady:
    def __init__(self, action, *arguments):
        self.action = action

    def act(self, observation):
        return self.action


class Twice(gymnasium.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


class Restarting(gymnasium.Wrapper):
    def step(self, action):
        self.env.reset(seed=5)
        return self.env.step(action)


def measured(task, action, *wrappers):
    return make_scorecard(partial(Steady, action), task, 1, wrappers=wrappers).measurements[task]


@pytest.mark.parametrize("wrapper", [Twice, Restarting, partial(TransformReward, func=abs)])
@pytest.mark.parametrize(("task", "action"), [("artifact-2", [1, 0.5]), ("reversal-easy", 1)])
def test_no_wrapper_changes_the_worlds_the_budget_or_the_measure(wrapper, task, action):
    assert measured(task, action, wrapper) == pytest.approx(measured(task, action))


def test_a_wrapper_changes_the_actions():
    flipped = partial(TransformAction, func=np.negative, action_space=None)
    assert measured("artifact-2", [1, 0], flipped) == pytest.approx(measured("artifact-2", [-1, 0]))


def test_a_wrapper_sees_no_more_than_the_agent():
    steps = []

    class Prying(gymnasium.Wrapper):
        def step(self, action):
            steps.append(self.env.step(action))
            return steps[-1]

    measured("artifact-2", [1, 0], Prying)
    assert len(steps) == 60
    assert all(np.isnan(reward) and info == {} for _, reward, _, _, info in steps)


def test_a_wrapper_cannot_end_an_episode_early():
    short = partial(TimeLimit, max_episode_steps=12)
    with pytest.warns(RuntimeWarning, match="a wrapper ended the episode"):
        assert score(partial(Steady, [0, 0]), "artifact-2", wrappers=[short]).score.isna().all()
