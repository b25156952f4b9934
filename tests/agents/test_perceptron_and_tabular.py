import numpy as np
import pytest
from scipy import stats
from worlds import FALSE_ALARM, assert_binomial, assert_uniform

from handaxe.agents import Experience, LearnerSpec, make_learner

pytestmark = pytest.mark.kernels

NAMES = ["perceptron", "tabular"]


def brains(name, slots, lamarckian=False, **settings):
    spec = LearnerSpec(slots=slots, inputs=6, actions=5, seed=1, lamarckian=lamarckian)
    return make_learner(name, spec, settings)


def weights(learner, part="weights"):
    slots = learner.spec.slots
    return learner.get_brains(np.arange(slots))[part].reshape(slots, -1, 5)


def set_weights(learner, values):
    slots = np.arange(learner.spec.slots)
    held = learner.get_brains(slots)
    for array in held.values():
        array.reshape(slots.size, -1, 5)[:] = values
    learner.set_brains(slots, held)


def features(name, observations):
    """Both Q functions are linear: in the bits, or in a one-hot code of them."""
    return (
        np.eye(64)[(observations @ 2 ** np.arange(6)).astype(int)]
        if name == "tabular"
        else observations
    )


def random_experience(slots, rng):
    before, after = rng.integers(2, size=(2, slots, 6)).astype(np.float32)
    valid, terminal = rng.random((2, slots)) < [[0.8], [0.2]]
    return Experience(
        before, rng.integers(5, size=slots), 10 * rng.random(slots), after, valid, terminal
    )


@pytest.mark.parametrize("name", NAMES)
def test_an_update_equals_the_plain_calculation(name):
    rng, learner = np.random.default_rng(0), brains(name, 37, learning_rate=0.07, discount=0.6)
    expected = rng.normal(size=weights(learner).shape)
    set_weights(learner, expected)
    seen = random_experience(37, rng)
    before, after = features(name, seen.observations), features(name, seen.next_observations)
    values = np.einsum("si,sia->sa", before, expected)
    np.testing.assert_allclose(learner.values(seen.observations), values, atol=1e-5)
    for slot in np.flatnonzero(seen.valid):
        future = 0 if seen.terminal[slot] else (after[slot] @ expected[slot]).max()
        error = seen.rewards[slot] + 0.6 * future - values[slot, seen.actions[slot]]
        expected[slot, :, seen.actions[slot]] += 0.07 * error * before[slot]
    learner.learn(seen)
    np.testing.assert_allclose(weights(learner), expected, atol=1e-5)


def test_reactive_brains_do_not_learn():
    learner = brains("reactive", 20)
    learner.learn(random_experience(20, np.random.default_rng(0)))
    assert not weights(learner).any()


@pytest.mark.parametrize("name", NAMES)
def test_actions_are_epsilon_greedy_with_ties_broken_uniformly(name):
    slots = 40_000
    learner = brains(name, slots)
    set_weights(learner, [0, 1, -1, 1, 0.5])
    counts = np.bincount(learner.act(np.ones((slots, 6)), np.ones(slots, bool)))
    assert_binomial(counts[[0, 2, 4]].sum(), slots, 0.06, not_chance=0.075)
    assert_uniform(counts[[0, 2, 4]])
    assert_uniform(counts[[1, 3]])


@pytest.mark.parametrize("name", NAMES)
def test_children_get_the_genome_and_nothing_learned(name):
    rng, learner = np.random.default_rng(0), brains(name, 40, mutations=0)
    genomes = rng.uniform(-0.1, 0.1, weights(learner).shape).astype(np.float32)
    set_weights(learner, genomes)
    for _ in range(20):
        learner.learn(random_experience(40, rng))
    learned = weights(learner)
    children, parents = np.array([3, 20, 39]), np.array([3, 1, 17])
    assert (learned[parents] != genomes[parents]).any(axis=(1, 2)).all()
    learner.inherit(children, parents)
    learned[children] = genomes[children] = genomes[parents]
    assert (weights(learner) == learned).all()
    assert (weights(learner, "genome") == genomes).all()
    learner.forget(np.arange(40))
    assert (weights(learner) == genomes).all()


@pytest.mark.parametrize(
    ("name", "times", "zero_scale"), [("perceptron", 15, 0.15), ("tabular", 32, 0.00015)]
)
def test_mutation_hits_uniformly_chosen_weights(name, times, zero_scale):
    slots = np.arange(5000)
    learner = brains(name, slots.size)
    learner.inherit(slots, slots)
    genomes = weights(learner, "genome").reshape(slots.size, -1)
    assert (weights(learner).reshape(genomes.shape) == genomes).all()
    assert_uniform(np.count_nonzero(genomes, axis=0))
    # The weights of a genome compete for its mutations, so the binomial law errs on the wide side.
    missed = 1 - 1 / genomes.shape[1]
    assert_binomial(
        np.count_nonzero(genomes),
        genomes.size,
        1 - missed**times,
        not_chance=1 - missed ** (times + 1),
    )
    # A second hit changes a weight by at most 5%.
    assert np.abs(genomes).max() == pytest.approx(0.05 * zero_scale, rel=0.2)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("start", "scale"), [(0.0, 0.01), (-0.1, 0.1)])
def test_one_mutation_is_uniform_in_proportion_to_the_weight(name, start, scale):
    slots = np.arange(5000)
    learner = brains(name, slots.size, mutations=1, zero_scale=0.01)
    set_weights(learner, start)
    learner.inherit(slots, slots)
    changes = (weights(learner) - np.float32(start)).sum(axis=(1, 2)) / scale
    assert stats.kstest(changes, stats.uniform(-0.05, 0.1).cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize("name", NAMES)
def test_mutation_stops_at_the_limit(name):
    learner = brains(name, 50)
    set_weights(learner, [0.149, -0.149, 0.149, -0.149, 0.149])
    learner.inherit(np.arange(50), np.arange(50))
    assert (weights(learner).min(), weights(learner).max()) == (np.float32(-0.15), np.float32(0.15))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: brains("perceptron", 2, epsilon=1.5), "epsilon .* got 1.5"),
        (lambda: brains("tabular", 2, epsilom=0.5), "did you mean 'epsilon'"),
        (lambda: brains("reactive", 2, learning=True), "learning must be false"),
        (
            lambda: brains("tabular", 2).act(np.full((2, 6), 0.5), [True] * 2),
            "only 0 and 1, got 0.5",
        ),
        (lambda: brains("tabular", 2).act(np.ones((2, 5)), [True] * 2), r"shape \(2, 6\)"),
        (lambda: brains("tabular", 2).inherit([2], [0]), "children must be .* from 0 to 1"),
        (lambda: brains("tabular", 2).inherit([0, 1], [0]), "as many parents"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
