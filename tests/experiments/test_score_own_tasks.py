"""A user's own task, the population tasks, and that every argument of `score` counts."""

import inspect
import sys
from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from scipy import stats

from handaxe.agents.foraging.perceptron import Perceptron
from handaxe.agents.scripted import Random
from handaxe.experiments import compare, make_scorecard, score
from handaxe.experiments.scoring import TASKS, Invasion, Task
from handaxe.experiments.scoring.catalogue import GROUPS

SMALL = {"size": 8, "food_sources": 64, "initial_population": 20, "max_population": 100}
CONTEST = Invasion(name="contest", resident="perceptron", world=SMALL, steps=150, episodes=4)
POLE = Task(name="pole", env="CartPole-v1", steps=40, episodes=5)


class Pushing:
    def __init__(self, observation_space, action_space, seed, count=None):
        pass

    def act(self, observation):
        return (observation[..., 2] > 0).astype(int)


class PushingBatch(Pushing):
    batched = True


def test_an_episode_that_ends_early_earns_nothing_more():
    env, lengths = gymnasium.make("CartPole-v1"), []
    for episode in range(1, 6):
        seen, over, length = env.reset(seed=POLE.world_seed(1, episode))[0], False, 0
        while not over and length < 40:
            seen, _, over, _, _ = env.step(int(seen[2] > 0))
            length += 1
        lengths.append(length)
    assert min(lengths) < max(lengths) == 40
    for agent in (Pushing, PushingBatch):
        assert make_scorecard(agent, POLE, 1).measurements["pole"] == list(np.divide(lengths, 40))


def test_a_task_is_one_file(tmp_path, monkeypatch):
    source = """
import gymnasium
from handaxe.experiments.scoring import Task
from handaxe.agents.scripted import Random

class Guess(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    def __init__(self, prize): self.prize = prize
    def reset(self, *, seed=None, options=None): return 0, {}
    def step(self, action): return 0, self.prize * action, False, False, {}

TASK = Task(name="guess", env=Guess, options={"prize": 4}, steps=4, zero=Random, one=3, bound=4)
"""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "guessing.py").write_text(source)
    (tmp_path / "guessing_edited.py").write_text(source.replace("* action", "* (1 - action)"))
    card = make_scorecard("random", "guessing:TASK", 1, out="card", method="before")
    (row,) = card.scores.itertuples()
    assert row.low < 0 < row.high < 1
    assert row.ceiling == pytest.approx(2, abs=0.2)
    with pytest.raises(ValueError, match="one version with different code"):
        compare("card", make_scorecard("random", "guessing_edited:TASK", 1))


def test_a_fault_of_a_task_costs_only_that_task():
    broken = replace(POLE, name="broken", measure=lambda reward, info: info["none"])
    endless = replace(POLE, name="endless", measure=lambda reward, info: np.inf)
    with pytest.warns(RuntimeWarning):
        errors = score(Pushing, [broken, endless, POLE], 1).error
    assert "the task raised KeyError: 'none' (test_score_own_tasks.py" in errors[0]
    assert list(errors[1:]) == ["endless, episode 1: the measurement is not finite", ""]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: replace(POLE, env="CartPol-v1"), "env 'CartPol-v1' is not registered"),
        (lambda: replace(POLE, steps=0), "steps must be"),
        (lambda: replace(POLE, zero=1), "zero and one must differ"),
        (lambda: replace(POLE, scale="barrier"), "is for Artifact-v0"),
        (lambda: replace(POLE, name="Artifact-10"), "the name of a built-in task"),
        (lambda: replace(POLE, options={"gravity": 1}), "pole cannot be made.*gravity"),
        (lambda: replace(CONTEST, world={"initial_population": 7}), "must be even"),
        (lambda: replace(CONTEST, resident="perceptrom"), "did you mean 'perceptron'"),
    ],
)
def test_a_bad_task_is_refused_before_any_work(make, message):
    with pytest.raises(ValueError, match=message):
        score("random", make())


@pytest.mark.parametrize("name", GROUPS["population"])
def test_a_resident_scores_a_half_against_itself(name):
    task = TASKS[name]
    small = replace(task, name="small", world=task.world | SMALL, steps=100, episodes=150)
    card = make_scorecard(task.resident, small, 1, learner_settings=task.resident_settings)
    shares = card.measurements["small"]
    margin = stats.norm.isf(5e-5) * stats.sem(shares)
    assert abs(np.mean(shares) - 0.5) < margin < 0.15


def eats(observations):
    return np.full(len(observations), 4)


def test_a_population_takes_learners_and_policies_in_every_form():
    def shares(agent, **settings):
        return make_scorecard(agent, CONTEST, 1, learner_settings=settings).measurements["contest"]

    by_name = shares("Perceptron", epsilon=0.3)
    assert shares(Perceptron, epsilon=0.3) == by_name != shares("perceptron")
    assert shares(partial(Perceptron, epsilon=0.3)) == by_name
    assert shares("handaxe.agents.foraging.perceptron:Perceptron", epsilon=0.3) == by_name
    assert shares(eats) == shares("frozen", policy=eats) == shares(eats, stateless=True)
    assert min(shares(eats)) > max(shares([0.25, 0.25, 0.25, 0.25, 0]))


class Tiring(Perceptron):
    def act(self, observations, alive):
        self.steps = getattr(self, "steps", 0) + 1
        return super().act(observations, alive) + 9 * (self.steps == 5)


def test_a_learners_bad_action_is_named():
    with pytest.warns(RuntimeWarning, match="^contest, episode 1, step 5: .* from 0 to 4"):
        assert score(Tiring, CONTEST, 1).score.isna().all()


def test_a_world_that_dies_out_earns_nothing():
    barren = replace(CONTEST, world=SMALL | {"food_sources": 0, "max_age": 20})
    assert score("tabular", barren, 1).score.item() == 0


BRIEF = replace(TASKS["foraging-reversal"], name="brief", steps=30, episodes=4)
CHANGES = {
    "agent": st.sampled_from(["perceptron", "bayesian"]),
    "tasks": st.just(replace(BRIEF, name="other")),
    "seed": st.integers(2, 2**63 - 1),
    "episodes": st.integers(5, 70),
    "deterministic": st.just(True),
    "learner_settings": st.fixed_dictionaries({"epsilon": st.floats(0.7, 1)}),
    "wrappers": st.just([abs]),
    "vec_normalize": st.just("normalize.pkl"),
    "method": st.text(min_size=1),
}
TASK_CHANGES = {
    "name": "other",
    "version": 2,
    "steps": 41,
    "episodes": 6,
    "env": "Acrobot-v1",
    "options": {"sutton_barto_reward": True},
    "held_out": {"sutton_barto_reward": True},
    "measure": lambda reward, info: 2 * reward,
    "unmeasured_share": 0.5,
    "zero": Random,
    "one": 2.0,
    "bound": 1.0,
    "scale": "told",
}


@examples(max_examples=25, deadline=None, derandomize=True)
@given(st.data(), st.sampled_from(list(CHANGES)))
def test_every_argument_changes_the_scorecard_or_is_refused(data, name):
    # Other tests show what these do: they are meant to leave the scores as they are.
    assert {*CHANGES, "workers", "out", "overwrite"} == set(inspect.signature(score).parameters)
    usual = {"agent": "tabular", "tasks": BRIEF, "seed": 1}
    before, refusal = make_scorecard(**usual), ""
    try:
        after = make_scorecard(**usual | {name: data.draw(CHANGES[name])})
    except ValueError as error:
        refusal = str(error)
    if refusal:
        assert name in refusal
    elif name == "method":
        assert (
            compare(
                after, replace(before, agent=after.settings["method"] + "'")
            ).differences.method.item()
            == after.settings["method"]
        )
    else:
        assert list(after.measurements.values()) != list(before.measurements.values())


@pytest.mark.parametrize("name", TASK_CHANGES)
def test_every_field_of_a_task_changes_its_scores(name):
    assert {*TASK_CHANGES, "gives_rewards"} == set(inspect.signature(Task).parameters)
    shown = ["score", "low", "ceiling", "floor"]
    changed = replace(POLE, **{name: TASK_CHANGES[name]})
    assert not score(Pushing, changed, 1)[shown].equals(score(Pushing, POLE, 1)[shown])
