"""What passes between the scorer and an agent, and what happens when the agent fails."""

import gc
import random
import sys
from functools import partial

import gymnasium
import numpy as np
import pandas as pd
import pytest
from short_scoring import short_tasks  # noqa: F401

from handaxe.experiments import score
from handaxe.experiments.scoring import BASELINES, TASKS
from handaxe.experiments.scoring.episodes import make_env, play_one_by_one, play_together

pytestmark = pytest.mark.usefixtures("short_tasks")


class Spy:
    """Acts at random, and keeps all that it is given."""

    def __init__(self, made, observation_space, action_space, seed):
        self.arguments = observation_space, action_space, seed
        self.seen, self.taught = [], []
        made.append(self)

    def act(self, observation):
        self.seen.append(observation)
        return self.arguments[1].sample()

    def learn(self, *transition):
        self.taught.append(transition)


def spies(task, seed=1, **options):
    made = []
    return made, score(partial(Spy, made), task, seed, **options)


def test_an_artifact_agent_gets_observations_and_nothing_else():
    made, _ = spies("artifact-2")
    assert len(made) == 3
    for spy in made:
        assert not spy.taught
        assert [seen.shape for seen in spy.seen] == [(6,)] * 20
        owners = [seen if seen.base is None else seen.base for seen in spy.seen]
        assert {owner.size for owner in owners} == {6}, "no view into the world's arrays"
        assert len(set(map(id, owners))) == 20
        assert not spy.seen[0].any(), "the start shows nothing of the optimum"
        assert type(spy.arguments[2]) is int
        assert 0 <= spy.arguments[2] < 2**32
        held = gc.get_referents(*(vars(space) for space in spy.arguments[:2]))
        plain = (str, tuple, np.ndarray, np.dtype, np.random.Generator, type(None))
        assert all(isinstance(thing, plain) for thing in held)


def test_no_seed_that_an_agent_can_read_makes_its_world():
    task = TASKS["artifact-10"]
    env = make_env(task)

    def replays(spy, seed):
        env.reset(seed=seed)
        change = spy.seen[1][10:20].astype(float) / 0.5
        return env.step(change)[0][-1] == pytest.approx(spy.seen[1][-1], abs=1e-4)

    for episode, spy in enumerate(spies(task.name)[0], 1):
        sees, does, seed = spy.arguments
        readable = [space.np_random.bit_generator.seed_seq.entropy for space in (sees, does)]
        assert replays(spy, task.seed_of(1, "world", episode, size=16))
        assert not any(replays(spy, guess) for guess in [seed, seed + 1, *readable, 0, 1, episode])


def test_a_forager_learns_from_each_step():
    made, scores = spies("foraging-dense")
    for spy in made:
        before, _, rewards, after, terminated = zip(*spy.taught, strict=True)
        np.testing.assert_array_equal(before, spy.seen)
        np.testing.assert_array_equal(after[:-1], spy.seen[1:])
        assert set(rewards) <= {0, 10}
        assert not any(terminated)
    assert any(transition[2] for spy in made for transition in spy.taught)
    assert scores.error.item() == ""


def test_episodes_and_tasks_share_no_seed_and_no_space():
    made, _ = spies(None)
    assert len({spy.arguments[2] for spy in made}) == len(made) == 18
    assert len({id(space) for spy in made for space in spy.arguments[:2]}) == 36
    assert len({spy.seen[1].tobytes() for spy in made[:9]}) == 9


def test_a_seed_repeats_a_score_whatever_else_is_scored():
    whole, alone = spies(None)[1], spies("artifact-10")[1]
    pd.testing.assert_series_equal(whole.iloc[1], alone.iloc[0], check_names=False)
    assert spies("artifact-10", seed=2)[1].score.item() != alone.score.item()


def test_the_default_seed_is_new_and_is_recorded():
    first, second = (spies("artifact-2", seed=None)[1] for _ in range(2))
    assert first.seed.item() != second.seed.item()
    pd.testing.assert_frame_equal(spies("artifact-2", seed=first.seed.item())[1], first)


class Fixed:
    def __init__(self, action):
        self.action = action

    def act(self, observation):
        return self.action


@pytest.mark.parametrize(("name", "action"), [("artifact-2", [0.3, -0.1]), ("foraging-dense", 4)])
def test_both_ways_of_playing_measure_the_same_worlds(name, action):
    alone = play_one_by_one(lambda *_: Fixed(action), TASKS[name], 1)
    together = play_together(lambda *_: Fixed(np.array([action] * 3)), TASKS[name], 1)
    np.testing.assert_allclose(alone, together)
    assert len(set(alone)) > 1


def test_the_score_is_that_of_the_second_half():
    task, squares = TASKS["artifact-2"], []
    env = gymnasium.make(task.env, **task.options)
    for episode in (1, 2, 3):
        env.reset(seed=task.seed_of(1, "world", episode, size=16))
        squares.append([-env.step(np.float32([0.5, 0]))[4]["payoff"] for _ in range(20)])
    scores = score(lambda *_: Fixed([0.5, 0]), task.name, 1)
    assert scores.score.item() == pytest.approx(2 / (2 * np.array(squares)[:, 10:].mean()))


class Faulty:
    """Well behaved, but for the seventh step of the second episode in ten dimensions."""

    def __init__(self, fault, made, observation_space, action_space, seed):
        made.append(action_space.shape)
        self.fault = fault if made.count((10,)) == 2 and action_space.shape == (10,) else None
        self.space, self.steps = action_space, 0

    def act(self, observation):
        self.steps += 1
        return self.fault() if self.fault and self.steps == 7 else self.space.sample()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: 1 / 0, r"act raised ZeroDivisionError: .* \(test_score_agents.py, line \d+\)"),
        (lambda: sys.exit(0), "act raised SystemExit: 0"),
        (lambda: np.full(10, np.nan), "act returned a bad action: .* -1 to 1, got nan"),
        (lambda: np.full(10, 1.5), "act returned a bad action: .* -1 to 1, got 1.5"),
        (lambda: np.zeros(3), r"act returned a bad action: .* shape \(10,\), got \(3,\)"),
        (lambda: None, "act returned a bad action: .* got None"),
    ],
)
def test_a_failure_names_its_place_and_spares_the_other_tasks(fault, message):
    with pytest.warns(RuntimeWarning, match=f"^artifact-10, episode 2, step 7: {message}"):
        scores = score(partial(Faulty, fault, []), seed=1).set_index("task")
    sound = score(partial(Faulty, None, []), seed=1).set_index("task")
    pd.testing.assert_frame_equal(scores.drop("artifact-10"), sound.drop("artifact-10"))
    assert scores.loc["artifact-10", ["score", "low", "high"]].isna().all()
    assert "step 7" in scores.error["artifact-10"]


class Unteachable(Fixed):
    def learn(self, reward):
        pass


ONE_LEARNER = Spy([], None, gymnasium.spaces.Discrete(5), 0)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: None, "episode 1, step 0: the factory raised TypeError"),
        (lambda *_: None, "step 0: the factory returned None, which has no method act"),
        (lambda *_: Fixed(5), "step 1: act returned a bad action: .* from 0 to 4, got 5"),
        (lambda *_: Unteachable(4), "step 1: learn raised TypeError"),
        (lambda *_: ONE_LEARNER, "episode 2, step 0: the factory returned the same learner"),
    ],
)
def test_faults_of_foragers(factory, message):
    with pytest.warns(RuntimeWarning, match=message):
        assert score(factory, "foraging-dense", 1).score.isna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agent": "regresion"}, "did you mean 'regression'"),
        ({"agent": Fixed(0)}, "must be a factory"),
        ({"agent": "tabular", "tasks": "artifact-2"}, "tabular cannot play artifact-2"),
        ({"agent": "no_such_module:make"}, "cannot import .* No module named 'no_such_module'"),
        ({"agent": "math:make"}, "cannot import math:make.* has no attribute 'make'"),
        ({"agent": "math:pi"}, "must be a factory"),
        ({"tasks": ["artifact-11"]}, "did you mean 'artifact-10'"),
        ({"tasks": []}, "at least one"),
        ({"seed": -1}, "seed must be"),
        ({"episodes": 1}, "episodes must be"),
        ({"episodes": 10**9}, "episodes must be"),
        ({"deterministic": True}, "only to your own SB3 models"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        score(**{"agent": "random"} | arguments)


@pytest.mark.parametrize("name", BASELINES)
def test_every_baseline_plays_and_leaves_the_global_generators_alone(name, monkeypatch):
    import torch

    monkeypatch.setattr("handaxe.experiments.scoring.models.TRAINING_STEPS", 160)

    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()

    before, tasks = states(), BASELINES[name].tasks
    scores = score(name, [tasks[0], tasks[-1]], seed=1, episodes=2)
    assert states() == before
    assert np.isfinite(scores[["score", "low", "high"]]).all(axis=None)
    privileged = name in ("insight", "fictitious", "ppo-pretrained", "dqn-pretrained")
    assert list(scores.privileged) == [privileged] * 2
