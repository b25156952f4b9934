"""The controls that take the two kinds of learning, their inheritance, and selection apart."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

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
