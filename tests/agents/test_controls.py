"""The controls that take the two kinds of learning, their inheritance, and selection apart."""

from dataclasses import replace

import numpy as np
import pytest
from brains import through_python
from scipy import stats

from handaxe.agents.population import live, populate
from handaxe.agents.registry import find_learner
from handaxe.envs import ForagingConfig
from handaxe.experiments.evolution import Evolution, evolve

PRIVATE = ["perceptron", "tabular", "rbm", "deep", "sb3-dqn"]
FEW = ForagingConfig(initial_population=6, max_population=6, immortal=True)


def what_changed(config, name, **settings):
    run = Evolution(config, name, seed=1, learner_settings=settings)
    born = run.learner.get_state()["weights"]
    run.advance(40)
    assert run.world.trait("eaten_0").any()
    return {
        "skill": (run.world.trait("skill") != run.world.trait("aptitude")).any(),
        "weights": (run.learner.get_state()["weights"] != born).any(),
    }


@pytest.mark.parametrize("name", [*PRIVATE, "sb3-dqn-shared"])
def test_skill_gain_and_action_learning_can_each_be_had_alone(name):
    assert what_changed(FEW, name, learning=False, epsilon=1) == {"skill": True, "weights": False}
    no_gain = replace(FEW, skill_gain=0)
    assert what_changed(no_gain, name, epsilon=1) == {"skill": False, "weights": True}


@pytest.mark.parametrize("lamarckian", [False, True])
@pytest.mark.parametrize("name", PRIVATE)
def test_only_lamarckian_children_start_where_their_parents_stand(name, lamarckian):
    config = ForagingConfig(
        initial_population=4,
        max_population=30,
        max_age=10**9,
        max_energy=800,
        aptitude_mutation=0,
        lamarckian=lamarckian,
    )
    run = Evolution(config, name, seed=1, learner_settings={"mutation_size": 0, "epsilon": 1})
    world, telling = run.world, 0
    while telling < 3 and world.time < 300:
        run.advance(1)
        for child in np.flatnonzero(world.alive & (world.trait("age") == 0)):
            parent = np.flatnonzero(world.trait("id") == world.trait("parent")[child])[0]
            old, young = run.learner.get_brains([parent]), run.learner.get_brains([child])
            source = old["weights" if lamarckian else "genome"]
            np.testing.assert_array_equal(young["weights"].ravel(), source.ravel())
            skill = world.trait("skill")[parent]
            assert world.trait("skill")[child] == (skill if lamarckian else 0.7)
            telling += skill != 0.7 and (old["weights"].ravel() != old["genome"].ravel()).any()
    assert telling >= 3


def test_a_neutral_aptitude_has_no_effect_on_anyone():
    config = ForagingConfig(max_population=200, neutral_aptitude=True)
    still, drifting = (
        evolve(replace(config, aptitude_mutation=size), steps=300, seed=1).history
        for size in (0, 0.3)
    )
    assert still.specialization.iloc[-1] != drifting.specialization.iloc[-1]
    fates = ["population", "births", "eaten_0", "eaten_1", "mean_skill", "mean_energy"]
    assert still[fates].equals(drifting[fates])


def test_a_neutral_aptitude_drifts_without_direction_where_a_real_one_is_selected():
    def shifts(neutral):
        config = ForagingConfig(
            fixed_season=0, initial_aptitude=0.5, max_population=200, neutral_aptitude=neutral
        )
        runs = (evolve(config, steps=400, seed=seed) for seed in range(30))
        return [run.history.mean_aptitude.iloc[-1] - 0.5 for run in runs]

    drift = shifts(neutral=True)
    assert np.std(drift) > 0.01
    assert stats.ttest_1samp(drift, 0).pvalue > 1e-4
    assert stats.ttest_1samp(shifts(neutral=False), 0, alternative="greater").pvalue < 1e-9


class Hebbian:
    """It learns inside `act`."""

    def __init__(self, spec):
        self.weights = np.zeros(spec.slots)

    def act(self, observations, alive):
        if getattr(self, "learning", True):
            self.weights += observations.sum(axis=1)
        return np.full(alive.size, 4)

    def get_brains(self, slots):
        return {"weights": self.weights[slots]}

    def learn(self, experience): ...
    def inherit(self, children, parents): ...


class Obedient(Hebbian):
    learning = True


@pytest.mark.parametrize("mixed", [False, True])
def test_without_learning_a_learner_that_learns_in_act_is_stopped_or_refused(mixed):
    def weights_after_a_step(kind, learning):
        settings = {"shares": {"a": 1}, "members": {"a": {"learner": kind}}} if mixed else {}
        world, learner = populate(ForagingConfig(), "mixture" if mixed else kind, 1, 1, settings)
        live(learner, world, world.blank_censuses(1), learning)
        learner = learner.members["a"] if mixed else learner
        assert learner.learning
        return learner.weights

    assert weights_after_a_step(Obedient, True).any()
    assert not weights_after_a_step(Obedient, False).any()
    with pytest.raises(ValueError, match=r"learning=False cannot stop Hebbian.* weights"):
        weights_after_a_step(Hebbian, False)


@pytest.mark.parametrize("python", [False, True])
@pytest.mark.parametrize("name", ["perceptron", "tabular"])
def test_rewards_that_grow_in_mid_run_are_not_taken_for_divergence(name, python):
    config = ForagingConfig(max_population=100, immortal=True)
    kind = through_python(find_learner(name)) if python else name
    world, learner = populate(config, kind, 1, 1)
    world.reconfigure(config.changed({"food_energy": 1e6}))
    for _ in range(60):
        live(learner, world, world.blank_censuses(1))
    assert learner.values(world.observations()).max() > 1e5

    abroad, receiver = populate(config, kind, 2, 2)
    receiver.set_brains(np.arange(100), learner.get_brains(np.arange(100)))
    live(receiver, abroad, abroad.blank_censuses(1))


def test_large_inborn_weights_are_not_taken_for_divergence():
    settings = {"weight_limit": 1e5, "zero_scale": 1e5}
    world, learner = populate(ForagingConfig(), "perceptron", 1, 1, settings)
    live(learner, world, world.blank_censuses(3))
    assert learner.values(world.observations()).max() > 1e3
