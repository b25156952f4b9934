"""Each built-in brain against a twin in plain NumPy, and at foraging where food is sparse."""

import numpy as np
import pytest
from brains import all_brains, founded
from scipy import stats

from handaxe.agents import Experience
from handaxe.agents.protocol import learn_alone
from handaxe.envs import ForagingConfig
from handaxe.experiments import Evolution

SLOTS, EVERYONE = 40, np.ones(40, bool)
SPARSE = ForagingConfig(food_sources=40, max_food=10, fixed_season=0, success_exponent=0)


def steps_of(learner, count, ending=0.0):
    """Random transitions, in which each observation follows the last. It learns from each."""
    rng = np.random.default_rng(1)
    seen = rng.random((SLOTS, 6), np.float32)
    for _ in range(count):
        after, rewards = rng.random((SLOTS, 6), np.float32), rng.random(SLOTS, np.float32) - 0.3
        actions, ended = learner.act(seen, EVERYONE), rng.random(SLOTS) < ending
        step = Experience(seen, actions, rewards, after, EVERYONE, ended)
        learn_alone(learner, step)
        yield Experience(*(a.astype(float) if a.dtype == np.float32 else a for a in step))
        seen = np.where(ended[:, None], rng.random((SLOTS, 6), np.float32), after)


def test_sarsa_follows_the_textbook_and_explores_at_its_rate():
    rate, discount, decay, epsilon = 0.07, 0.9, 0.6, 0.25
    learner = founded(
        "sarsa", SLOTS, learning_rate=rate, discount=discount, trace_decay=decay, epsilon=epsilon
    )
    weights, others = all_brains(learner)["w"], 0
    history = list(steps_of(learner, 200, ending=0.1))
    final_actions = learner.act(history[-1].next_observations, EVERYONE)
    next_actions = [step.actions for step in history[1:]] + [final_actions]
    for slot, w in enumerate(weights):
        trace = np.zeros_like(w)
        for step, following in zip(history, next_actions, strict=True):
            seen, action, reward, after, _, ended = (field[slot] for field in step)
            others += not ended and following[slot] != np.argmax(w @ after)
            future = 0 if ended else w[following[slot]] @ after
            trace = discount * decay * trace + np.outer(np.eye(5)[action], seen)
            w += rate * (reward + discount * future - w[action] @ seen) * trace
            trace *= not ended
    np.testing.assert_allclose(all_brains(learner)["w"], weights, atol=1e-11)
    choices = sum((~step.terminal).sum() for step in history)
    assert stats.binomtest(int(others), int(choices), epsilon * 4 / 5).pvalue > 1e-4


def test_sarsa_breaks_ties_evenly_and_plans_anew_after_a_time_limit():
    learner = founded("sarsa", 5000, epsilon=0.0, mutation_size=0.0)
    everyone, seen, nothing = np.ones(5000, bool), np.ones((5000, 6)), np.zeros(5000)
    actions = learner.act(seen, everyone)
    assert stats.chisquare(np.bincount(actions)).pvalue > 1e-4
    learn_alone(learner, Experience(seen, actions, nothing + 1, seen, everyone, ~everyone))
    assert (learner.act(-seen, everyone) != actions).all()
    assert not all_brains(learner)["trace"].any()


def test_the_recurrent_network_is_elmans_and_keeps_its_weights():
    learner = founded("recurrent", SLOTS, units=11)
    born, hidden = all_brains(learner), np.zeros((SLOTS, 11))
    for step in steps_of(learner, 20):
        drive = np.einsum("sui,si->su", born["w_in"], step.observations) + born["bias"]
        hidden = np.tanh(drive + np.einsum("suv,sv->su", born["w_hidden"], hidden))
        assert (step.actions == np.einsum("sau,su->sa", born["w_out"], hidden).argmax(1)).all()
    now = all_brains(learner)
    np.testing.assert_allclose(now.pop("hidden"), hidden, atol=1e-11)
    assert all((now[name] == born[name]).all() for name in now)


def test_hebbian_synapses_change_at_their_own_rates_and_fire_by_softmax():
    learner = founded("hebbian", SLOTS, rate_mutation=0.1, weight_limit=1.5)
    born, slots = all_brains(learner), np.arange(SLOTS)
    w, surplus, variance = born["w"], 0, 0
    for step in steps_of(learner, 300):
        odds = np.exp(np.einsum("sai,si->sa", w, step.observations))
        top = odds.max(axis=1) / odds.sum(axis=1)
        surplus += ((step.actions == odds.argmax(axis=1)) - top).sum()
        variance += (top * (1 - top)).sum()
        rates = born["reward_rate"] * step.rewards[:, None, None] + born["habit_rate"]
        fired = slots, step.actions
        w[fired] = np.clip(w[fired] + rates[fired] * step.observations, -1.5, 1.5)
    np.testing.assert_allclose(all_brains(learner)["w"], w, atol=1e-11)
    assert (abs(w) == 1.5).any()
    assert abs(surplus) < 4 * variance**0.5


def late_intakes(name, config, steps, **settings):
    """Units eaten in an agent-step, over the last 200 steps of each of six runs."""
    intakes = []
    for seed in range(6):
        run = Evolution(config, name, seed=seed, learner_settings=settings)
        totals = []
        for stretch in (steps - 200, 200):
            run.advance(stretch)
            totals.append(np.array([run.world.core.grid.consumed.sum(), run.world.agent_steps]))
        eaten, actions = totals[1] - totals[0]
        intakes.append(eaten / actions)
    return np.array(intakes)


@pytest.mark.parametrize("name", ["sarsa", "hebbian"])
def test_it_learns_to_forage_within_a_life(name):
    world = SPARSE.changed({"immortal": True, "initial_population": 20})
    learned, inborn = (late_intakes(name, world, 1000, learning=on) for on in (True, False))
    assert learned.min() > 1.5 * inborn.max()


BLANK = {"initial_reward_rate": 0.0, "initial_habit_rate": 0.0, "mutation_size": 0.0}


@pytest.mark.parametrize(
    ("name", "settings", "mutation"),
    [("recurrent", {}, "mutation_rate"), ("hebbian", BLANK, "rate_mutation")],
)
def test_it_evolves_to_forage_better_than_any_founder(name, settings, mutation):
    world = SPARSE.changed({"max_population": 100, "min_population": 50})
    evolved = late_intakes(name, world, 25_000, **settings)
    selected_only = late_intakes(name, world, 3000, **settings, **{mutation: 0.0})
    assert evolved.min() > 1.5 * selected_only.max()
