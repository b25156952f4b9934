"""What passes between the scorer and an agent, and what happens when the agent fails."""

import gc
import os
import random
import sys
from dataclasses import replace
from functools import partial

import cloudpickle
import gymnasium
import numpy as np
import pandas as pd
import pytest
from short_scoring import short_tasks  # noqa: F401

from handaxe.experiments import make_scorecard, score
from handaxe.experiments.scoring import BASELINES, TASKS, Task, training
from handaxe.experiments.scoring.catalogue import GROUPS
from handaxe.experiments.scoring.episodes import play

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
    env = task.make_env()

    def replays(spy, seed):
        env.reset(seed=seed)
        change = spy.seen[1][10:20]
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


class FixedBatch(Fixed):
    batched = True

    def __init__(self, action, observation_space, action_space, seed, count):
        super().__init__(np.array([action] * count))


@pytest.mark.parametrize("name", [*GROUPS["artifact"], *GROUPS["foraging"], *GROUPS["memory"]])
def test_both_ways_of_playing_measure_the_worlds_of_the_registered_id(name):
    task = replace(TASKS[name], steps=100)
    env = gymnasium.make(f"handaxe/{name}-v{task.version}")
    action = (
        np.full(env.action_space.shape, 0.25) if env.action_space.shape else env.action_space.n - 1
    )
    alone = play(lambda *_: Fixed(action), task, 1)
    np.testing.assert_allclose(alone, play(partial(FixedBatch, action), task, 1))
    assert len(set(alone)) > 1 or name in ("foraging-sparse", "foraging-recovery")
    env.reset(seed=task.world_seed(1, 2))
    steps = [env.step(action) for _ in range(100)]
    assert alone[1] == pytest.approx(np.mean([task.measure(s[1], s[4]) for s in steps[50:]]))


def test_a_batch_has_a_fixed_size_and_seeds_of_its_own():
    made = []

    def make(sees, does, seed, count):
        made.append((seed, count, does.shape))
        return Fixed(np.zeros((count, 2)))

    make.batched = True
    assert score(make, "artifact-2", 1, episodes=129).error.item() == ""
    seeds, counts, shapes = zip(*made, strict=True)
    assert (len(set(seeds)), counts, set(shapes)) == (3, (64, 64, 1), {(2,)})


@pytest.mark.parametrize(
    ("task", "actions", "message"),
    [
        ("artifact-2", [[0, 0], [0, 0], [0, 2]], "episode 3, step 1: .* bad action: .* got 2"),
        ("foraging-reversal", [1, 7, 1], "episode 2, step 1: .* bad action: .* got 7"),
        ("artifact-rugged", [0, 0], r"episodes 1 to 3, step 1: .* shape \(3, 2\)"),
    ],
)
def test_a_bad_action_in_a_batch_is_traced_to_its_episode(task, actions, message):
    def make(*_):
        return Fixed(np.array(actions))

    make.batched = True
    with pytest.warns(RuntimeWarning, match=f"^{task}, {message}"):
        assert score(make, task, 1).score.isna().all()


def test_a_factory_can_say_that_it_was_trained():
    class Trained(FixedBatch):
        pretrained = True

    assert score(partial(Trained, [0, 0]), "artifact-2", 1).privileged.item()
    assert not score(partial(FixedBatch, [0, 0]), "artifact-2", 1).privileged.item()


class Moody:
    """Fails in some episodes in ten dimensions, and ends its process in fifty if told to."""

    def __init__(self, fatal, observation_space, action_space, seed):
        self.space = action_space
        if action_space.shape == (10,) and seed % 3 == 0:
            raise RuntimeError(seed)
        if action_space.shape == (50,) and fatal:
            os._exit(1)

    def act(self, observation):
        return self.space.sample()


def test_workers_give_the_result_of_one_and_a_death_costs_one_task():
    tasks = ["artifact-2", "artifact-10", "artifact-50"]
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with pytest.warns(RuntimeWarning):
        alone, shared = (
            make_scorecard(partial(Moody, workers > 1), tasks, 1, episodes=9, workers=workers)
            for workers in (1, 2)
        )
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])
    pd.testing.assert_frame_equal(alone.scores[:1], shared.scores[:1])
    assert alone.measurements["artifact-2"] == shared.measurements["artifact-2"]
    assert "step 0: the factory raised RuntimeError" in alone.scores.error[1]
    assert shared.scores.error[1].split("(")[0] == alone.scores.error[1].split("(")[0]
    assert "artifact-50, episodes 1 to 4: its worker died" in shared.scores.error[2]


def test_names_are_taken_in_any_letter_case():
    loud = score("Trial_And_Error", ["Artifact-2", "ARTIFACT-10-V3"], 1)
    pd.testing.assert_frame_equal(loud, score("trial-and-error", ["artifact-2", "artifact-10"], 1))


def test_a_group_stands_for_the_tasks_that_the_agent_can_play():
    assert list(score("tabular", "memory", 1).task) == ["foraging-reversal"]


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


POLE = Task(name="pole", env="CartPole-v1", steps=5)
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
        (
            {"agent": "no_such_module:make"},
            "cannot be imported: .* No module named 'no_such_module'",
        ),
        ({"agent": "math:make"}, "'math:make' cannot be imported.* has no attribute 'make'"),
        ({"agent": "math:pi"}, "must be a factory"),
        ({"tasks": ["artifact-11"]}, "did you mean 'artifact-10'"),
        ({"tasks": []}, "at least one"),
        ({"seed": -1}, "seed must be"),
        ({"episodes": 1}, "episodes must be"),
        ({"episodes": 10**9}, "episodes must be"),
        ({"deterministic": True}, "only to your own SB3 models"),
        ({"wrappers": [abs]}, "wrappers apply only to your own agents"),
        ({"wrappers": abs}, "wrappers must be a list"),
        ({"learner_settings": {"epsilon": 0.5}}, "apply only to learners"),
        ({"agent": "tabular", "learner_settings": {"epsilom": 0.5}}, "did you mean 'epsilon'"),
        ({"agent": "reactive", "tasks": "foraging"}, "cannot play foraging-dense, only invasion"),
        ({"agent": Moody, "tasks": "invasion"}, "population tasks take a learner"),
        ({"tasks": "artifact-2-v2"}, "the present one is artifact-2-v3"),
        ({"tasks": [POLE, replace(POLE, steps=9)]}, "two tasks are called pole"),
        ({"tasks": "math:pi"}, "a task must be a name, a Task or an Invasion"),
        ({"workers": 0}, "workers must be"),
        ({"method": ""}, "method must be a name"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        score(**{"agent": "random"} | arguments)


@pytest.mark.parametrize("name", BASELINES)
def test_every_baseline_plays_and_leaves_the_global_generators_alone(name, monkeypatch):
    import torch

    for algorithm, (count, _, settings) in training.SB3.items():
        monkeypatch.setitem(training.SB3, algorithm, (count, 160, settings))

    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()

    before = states()
    tasks = [
        task for task in TASKS.values() if isinstance(task, Task) and BASELINES[name].fits(task)
    ]
    scores = score(name, [tasks[0], tasks[-1]], seed=1, episodes=4)
    assert states() == before
    assert np.isfinite(scores[["score", "low", "high"]]).all(axis=None)
    privileged = name in ("insight", "fictitious") or name.endswith("-pretrained")
    assert list(scores.privileged) == [privileged] * 2
