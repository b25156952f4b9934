import gc
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
from configs import foraging_configs
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import assert_same_run

from handaxe.agents import make_learner
from handaxe.agents.foraging.perceptron import Perceptron
from handaxe.envs import ForagingConfig
from handaxe.experiments import Evolution, evolve

SMALL = ForagingConfig(size=8, food_sources=64, initial_population=40, max_population=150)


class StepByStep:
    """Hides that a learner is compiled."""

    def __init__(self, spec, name, **settings):
        self.inner = make_learner(name, spec, settings)
        self.act, self.learn, self.inherit = self.inner.act, self.inner.learn, self.inner.inherit
        self.gains_skill = getattr(self.inner, "gains_skill", True)


class Appetite:
    """A user's learner: an inherited chance of eating, and a count of the meals it has had."""

    def __init__(self, spec):
        self.rng = np.random.default_rng(spec.seed)
        self.appetite, self.meals = np.full(spec.slots, 0.3), np.zeros(spec.slots)

    def act(self, observations, alive):
        eats = self.rng.random(alive.size) < self.appetite
        return np.where(eats, 4, self.rng.integers(4, size=alive.size))

    def learn(self, experience):
        self.meals += experience.valid & (experience.rewards > 0)

    def inherit(self, children, parents):
        self.appetite[children] = self.appetite[parents] + self.rng.normal(0, 0.03, children.size)
        self.meals[children] = 0


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["reactive", "perceptron", "tabular"])
@settings(max_examples=20)
@given(foraging_configs(), st.integers(0, 2**32), st.sampled_from(["epsilon", "softmax"]))
def test_the_compiled_loop_and_the_protocol_give_one_result(name, config, seed, exploration):
    common = {"seed": seed, "record_every": 3, "diets": True}
    given = {"exploration": exploration}
    compiled = Evolution(config, name, learner_settings=given, **common)
    stepped = Evolution(config, StepByStep, learner_settings=given | {"name": name}, **common)
    compiled.advance(40), stepped.advance(40)
    assert_same_run(compiled.result(), stepped.result())
    np.testing.assert_equal(compiled.learner.get_state(), stepped.learner.inner.get_state())


def test_another_process_gives_the_same_result_without_compiling():
    script = (
        "from numba.core import event\n"
        "from handaxe.experiments import evolve\n"
        "with event.install_recorder('numba:compile') as compiles:\n"
        "    print(evolve(steps=200, seed=5).history.to_csv(), end='')\n"
        "assert not compiles.buffer, 'compiled again'\n"
    )
    here = evolve(steps=200, seed=5).history.to_csv()
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == here
    assert evolve(steps=200, seed=6).history.to_csv() != here


def test_a_run_without_a_seed_reports_one_that_repeats_it():
    run = evolve(SMALL, steps=30, diets=True)
    assert_same_run(run, evolve(SMALL, steps=30, seed=run.seed, diets=True))


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["perceptron", "tabular"])
def test_pauses_and_saved_states_change_nothing(name):
    first = Evolution(SMALL, name, seed=1, diets=True)
    first.advance(7), first.result(), first.advance(106)
    second = Evolution(SMALL, name, seed=2, diets=True)
    second.set_state(first.get_state())
    second.advance(887)
    assert_same_run(second.result(), evolve(SMALL, name, steps=1000, seed=1, diets=True))


def test_a_numpy_learner_learns_from_its_own_life_and_evolves():
    evolution = Evolution(SMALL, Appetite, seed=1)
    evolution.advance(600)
    learner, world = evolution.learner, evolution.world
    living = world.individuals()
    assert np.median(learner.appetite[living["slot"]]) > 0.6
    # The last meal has not been learned yet.
    last_meal = (world.core.agents.reward[living["slot"]] > 0) & (living["age"] > 0)
    eaten = living["eaten_0"] + living["eaten_1"]
    assert (learner.meals[living["slot"]] + last_meal == eaten).all()


def test_a_subclass_of_a_compiled_learner_is_obeyed():
    class Fasting(Perceptron):
        def act(self, observations, alive):
            return np.zeros(alive.size, int)

    assert evolve(SMALL, Fasting, steps=20, seed=1).history.eaten_0.max() == 0


def test_the_tables_agree_with_each_other():
    run = evolve(SMALL, steps=600, seed=3, record_every=1, diets=True)
    history, diets, last = run.history, run.diets, run.history.iloc[-1]
    assert history.step.tolist() == list(range(600))
    assert run.agent_steps == history.population.sum() == last.agent_steps == diets.age.sum()
    assert (history.population == 40 + history.births - history.deaths - history.culled).all()
    assert (history.season == history.step // 50 % 2).all()
    assert (run.aptitude_histogram.sum(axis=1) == history.population).all()
    assert diets[["eaten_0", "eaten_1"]].sum().tolist() == [last.eaten_0, last.eaten_1]
    assert diets.id.tolist() == list(range(len(diets)))
    assert diets.parent[40:].between(0, diets.id[40:] - 1).all()
    assert diets.id[diets.died_at.isna()].tolist() == run.individuals.id.tolist()


def test_non_learners_keep_their_skill():
    run = evolve(SMALL, "reactive", steps=100, seed=1)
    assert run.config.skill_gain == 0
    assert (run.individuals.skill == run.individuals.aptitude).all()


@pytest.mark.parametrize("learner", ["perceptron", Appetite])
def test_extinction_is_a_result(learner):
    config = ForagingConfig(food_sources=0, max_age=20)
    run = evolve(config, learner, steps=5000, seed=1, record_every=1, diets=True)
    assert run.extinct_at == run.history.step.iloc[-1] == run.diets.died_at.max() == run.steps - 1
    assert run.history.population.min() > 0
    assert run.history.notna().all().all()
    assert run.individuals.empty


@pytest.mark.parametrize("learner", ["perceptron", Appetite])
def test_memory_does_not_grow_between_censuses(learner):
    evolution = Evolution(SMALL, learner, seed=1, record_every=10**6)
    evolution.advance(10)
    tracemalloc.start()
    held = []
    for _ in range(2):  # the first stretch fills the interpreter's own caches
        evolution.advance(5000)
        sys._clear_type_cache()  # it keeps attribute names, as many as their addresses allow
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert evolution.world.time == 10_010
    assert held[1] - held[0] < 8 * 5000  # less than one number a step


@pytest.mark.parametrize("rate", [0.5, 1e30])  # five active inputs are unstable beyond 0.4
@pytest.mark.parametrize("learner", ["perceptron", partial(StepByStep, name="perceptron")])
def test_diverged_weights_stop_the_run_even_while_finite(learner, rate):
    with pytest.raises(FloatingPointError, match=r"diverged.*learning_rate"):
        evolve(learner=learner, steps=1000, seed=1, learner_settings={"learning_rate": rate})


def test_large_rewards_are_not_taken_for_divergence():
    config = ForagingConfig(food_energy=1e6, max_energy=1e8, min_population=100)
    assert evolve(config, steps=500, seed=1).steps == 500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learner": "perceptorn"}, "learner .* got 'perceptorn'; did you mean 'perceptron'"),
        ({"learner": "math:nothing"}, "learner 'math:nothing' cannot be imported"),
        ({"learner": 3}, "learner must be .* got 3"),
        ({"config": {"size": 5}}, "config must be a ForagingConfig"),
        ({"steps": -1}, "steps .* got -1"),
        ({"seed": -1}, "seed .* got -1"),
        ({"record_every": 0}, "record_every .* got 0"),
        ({"steps": 10**9, "record_every": 1}, "steps=1000000000, record_every=1 .* memory limit"),
        (
            {"config": ForagingConfig(max_population=10**7), "learner": "tabular"},
            "max_population=10000000, learner='tabular' .* memory limit",
        ),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        evolve(**arguments)
