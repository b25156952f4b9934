import numpy as np
import pytest
from brains import (
    all_brains,
    assert_same_arrays,
    founded,
    random_bits,
    random_experience,
    state_of,
    through_python,
)
from scipy import stats
from scipy.special import expit

from handaxe.agents.foraging.rbm import RBM
from handaxe.envs import ForagingConfig
from handaxe.experiments.evolution import Evolution


class PlainRBM:
    """One machine in double precision, written from the description."""

    def __init__(self, weights):
        self.W, self.b = weights[:, :-1].T.astype(float), weights[:, -1].astype(float)
        self.vW, self.vb = np.zeros_like(self.W), np.zeros_like(self.b)

    def hidden(self, s):
        h = expit(s @ self.W + self.b)
        return h / h.sum()

    def values(self, s):
        h = self.hidden(s)
        return np.minimum(20, (1.5 * h[1:] / h[0] - 0.1) ** 4)

    def learn(self, s, action, reward, after, terminal, decay):
        q = self.values(s)
        q[action] = reward + (0 if terminal else 0.5 * self.values(after).max())
        for iteration in range(100):
            self.iterate(s, q, 0.5 if iteration < 50 else 0.9, decay)

    def iterate(self, s, q, momentum, decay):
        clamped = np.append(1.5, np.clip(q, 0, 20) ** 0.25 + 0.1)
        error = clamped / clamped.sum() - self.hidden(s)
        self.vW = momentum * self.vW + 0.01 * (np.outer(s, error) - decay * self.W)
        self.vb = momentum * self.vb + 0.01 * error
        self.W, self.b = self.W + self.vW, self.b + self.vb


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("inputs", "actions", "settings"), [(6, 5, {}), (11, 2, {"weight_decay": 0.05})]
)
def test_updates_equal_the_plain_calculation(inputs, actions, settings):
    rng, slots = np.random.default_rng(0), 19
    learner = founded("rbm", slots, inputs=inputs, actions=actions, **settings)
    plain = [PlainRBM(weights) for weights in all_brains(learner)["weights"]]
    for _ in range(4):  # more than one, because the velocities carry over
        rewards = rng.choice(np.float32([-30, 0, 10, 30]), slots)  # two of them are clipped
        valid = rng.random(slots) < 0.7
        step = random_experience(rng, slots, inputs, actions, rewards=rewards, valid=valid)
        learner.learn(step)
        for slot in np.flatnonzero(valid):
            transition = (part[slot] for part in (*step[:4], step.terminal))
            plain[slot].learn(*transition, decay=settings.get("weight_decay", 0.0002))
    brains = all_brains(learner)
    expected = np.array([np.vstack([one.W, one.b]).T for one in plain])
    assert np.abs(expected - brains["genome"]).max() > 0.3
    np.testing.assert_allclose(brains["weights"], expected, atol=2e-5)
    velocities = [np.vstack([one.vW, one.vb]).T for one in plain]
    np.testing.assert_allclose(brains["velocities"], velocities, atol=2e-7)


@pytest.mark.kernels
@pytest.mark.parametrize("size", [0.1, 1, 10])
def test_values_equal_the_plain_calculation_for_weights_of_any_size(size):
    rng, slots = np.random.default_rng(1), 200
    learner = founded("rbm", slots, initial_weight=size)
    seen = random_bits(rng, slots)
    pairs = zip(all_brains(learner)["weights"], seen, strict=True)
    expected = [PlainRBM(weights).values(s) for weights, s in pairs]
    np.testing.assert_allclose(learner.values(seen), expected, rtol=1e-4, atol=1e-8)


def test_mutation_by_training_follows_the_plain_calculation_and_hands_velocities_on():
    rng, slots = np.random.default_rng(0), np.arange(400)
    learner = founded("rbm", slots.size, mutation="training", initial_weight=0)
    learner.inherit(slots, slots)
    plain = [PlainRBM(np.zeros((6, 7))) for _ in slots]
    for one in plain:
        for _ in range(2 * 15):
            s, targets = rng.integers(6, size=6), rng.uniform(-0.5, 0.5, 5)
            one.iterate(s, targets, momentum=0.5, decay=0.0002)
    brains = all_brains(learner)
    np.testing.assert_array_equal(brains["velocities"], brains["inborn_velocities"])
    for ours, theirs in [
        (brains["genome"][:, 0, 0], [one.W[0, 0] for one in plain]),
        (brains["genome"][:, 3, 2], [one.W[2, 3] for one in plain]),
        (brains["genome"][:, 0, 6], [one.b[0] for one in plain]),
        (brains["velocities"][:, 1, 1], [one.vW[1, 1] for one in plain]),
    ]:
        assert stats.ks_2samp(ours, theirs).pvalue > 1e-4


def test_founders_start_with_uniform_weights_and_no_bias():
    genome = all_brains(founded("rbm", 500, mutation_size=0))["genome"]
    assert not genome[:, :, -1].any()
    assert stats.kstest(genome[:, :, :-1].ravel(), stats.uniform(-0.12, 0.24).cdf).pvalue > 1e-6


@pytest.mark.parametrize("mutation", ["noise", "training"])
def test_the_compiled_loop_and_the_protocol_give_one_result(mutation):
    config, settings = ForagingConfig(max_population=150), {"mutation": mutation}
    runs = [
        Evolution(config, kind, seed=3, learner_settings=settings)
        for kind in (RBM, through_python(RBM))
    ]
    for run in runs:
        run.advance(120)
    assert runs[0].result().history.births.iloc[-1] > 100
    assert_same_arrays(*(state_of(run) for run in runs))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_weight_that_is_not_finite_is_noticed_even_behind_a_silent_input(bad):
    learner = founded("rbm", 3)
    learner.core.brains.weights[0, 2, 4, 1] = bad
    with pytest.raises(FloatingPointError, match="RBM have diverged"):
        learner.act(np.zeros((3, 6), np.float32), np.ones(3, bool))
