import gymnasium
import numpy as np
import pytest
import torch
from brains import (
    all_brains,
    assert_same_arrays,
    founded,
    random_bits,
    random_experience,
    state_of,
    through_python,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from handaxe.agents import AUTHORS_RECIPES
from handaxe.agents.foraging.deep import Deep
from handaxe.envs import ForagingConfig
from handaxe.experiments.evolution import Evolution

FIELDS = ("observations", "actions", "next_observations", "dones", "rewards")
ACTIVATIONS = {"relu": torch.nn.ReLU, "sigmoid": torch.nn.Sigmoid}
OPTIMIZERS = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}


class Spaces(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (6,))
    action_space = gymnasium.spaces.Discrete(5)


def watch_batches(learner):
    """A dict that always holds the latest batch of each slot that has trained."""
    latest, train = {}, learner._train

    def watched(slots, batches):
        for row, slot in enumerate(slots):
            latest[slot] = [torch.tensor(batches[name][row]) for name in FIELDS]
        train(slots, batches)

    learner._train = watched
    return latest


def stock_dqn(weights, activation, optimizer, max_gradient_norm, target_interval):
    model = DQN(
        "MlpPolicy",
        Spaces(),
        learning_rate=0.01,
        gamma=0.5,
        buffer_size=1,
        max_grad_norm=max_gradient_norm,
        target_update_interval=target_interval,
        policy_kwargs={
            "net_arch": [30, 25],
            "activation_fn": ACTIVATIONS[activation],
            "optimizer_class": OPTIMIZERS[optimizer],
        },
    )
    model.set_logger(Logger(None, []))
    for network in (model.q_net, model.q_net_target):
        vector_to_parameters(torch.tensor(weights), network.parameters())
    return model


@pytest.mark.parametrize("name", ["deep", "deep-torch", "sb3-dqn"])
@pytest.mark.parametrize(
    "options",
    [
        {"activation": "relu", "optimizer": "adam", "max_gradient_norm": 10, "target_interval": 1},
        {"activation": "relu", "optimizer": "sgd", "max_gradient_norm": 0.2, "target_interval": 3},
        {
            "activation": "sigmoid",
            "optimizer": "sgd",
            "max_gradient_norm": 10,
            "target_interval": 1,
        },
    ],
)
def test_every_gradient_step_matches_a_stock_sb3_dqn(name, options):
    rng, slots = np.random.default_rng(0), 3
    learner = founded(
        name, slots, learning_rate=0.01, **options, **{"loss": "huber"} if "deep" in name else {}
    )
    start = all_brains(learner)["weights"]
    models = [stock_dqn(weights, **options) for weights in start]
    # The compiled learner draws the batches that its twin draws.
    twin = founded("deep-torch", slots, loss="huber", **options) if name == "deep" else learner
    batches = watch_batches(twin) if "deep" in name else watch_sb3_batches(learner)
    for _ in range(8):
        valid = rng.random(slots) < 0.7  # so that the counts of updates drift apart
        step = random_experience(rng, slots, valid=valid)
        for each in {learner, twin}:
            each.learn(step)
        for slot in np.flatnonzero(valid):
            batch = ReplayBufferSamples(*(part.reshape(32, -1) for part in batches[slot]))
            models[slot].replay_buffer.sample = lambda *_, batch=batch, **__: batch
            models[slot]._on_step()
            models[slot].train(gradient_steps=1, batch_size=32)
        expected = [parameters_to_vector(model.q_net.parameters()).detach() for model in models]
        np.testing.assert_allclose(all_brains(learner)["weights"], np.stack(expected), atol=1e-5)
    assert np.abs(all_brains(learner)["weights"] - start).max(axis=1).min() > 1e-3
    seen = random_bits(rng, slots)
    values = [model.q_net(torch.tensor(seen))[slot].detach() for slot, model in enumerate(models)]
    np.testing.assert_allclose(learner.values(seen), np.stack(values), atol=1e-5)


def watch_sb3_batches(learner):
    latest = {}
    for slot in range(learner.spec.slots):
        buffer = learner.model(slot).replay_buffer

        def watched(*arguments, slot=slot, sample=buffer.sample, **keywords):
            batch = sample(*arguments, **keywords)
            latest[slot] = batch[:5]
            return batch

        buffer.sample = watched
    return latest


def test_a_squared_error_step_equals_a_calculation_by_hand():
    learner = founded(
        "deep", 1, inputs=1, actions=2, hidden=[1], optimizer="sgd", learning_rate=0.01
    )
    brains = all_brains(learner)
    # h = relu(2s + 1), Q = (h + 0.5, −h)
    brains["weights"][0] = [2, 1, 1, -1, 0.5, 0]
    learner.set_brains([0], brains)
    learner.learn(
        random_experience(np.random.default_rng(0), 1)._replace(
            observations=[[1]], actions=[1], rewards=[4], next_observations=[[0]], terminal=[False]
        )
    )
    slope = 2 * (-3 - (4 + 0.5 * 1.5))  # Q(s, 1) = −3 and max Q(s′) = 1.5
    gradient = np.array([-slope, -slope, 0, 3 * slope, 0, slope])
    expected = brains["weights"][0] - 0.01 * gradient
    np.testing.assert_allclose(all_brains(learner)["weights"][0], expected, rtol=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 149), st.sampled_from([None, 0.1]))
def test_an_update_is_untouched_by_what_the_others_are_and_live_through(slot, limit):
    outcomes, others = [], np.delete(np.arange(150), slot)
    for variant in (1, 2):
        learner = founded("deep", 150, max_gradient_norm=limit, memory=1)
        learner.set_brains(others, founded("deep", 150, seed=variant, memory=1).get_brains(others))
        own, theirs = np.random.default_rng(0), np.random.default_rng(variant)
        for _ in range(3):
            step = random_experience(theirs, 150, valid=theirs.random(150) < 0.8)
            for field, mine in zip(step, random_experience(own, 1), strict=True):
                field[slot] = mine[0]
            learner.learn(step)
        outcomes.append(learner.get_brains([slot]))
    assert outcomes[0]["updates"] == 3
    assert_same_arrays(*outcomes)


def test_replay_draws_evenly_from_the_last_fifty_of_ones_own_life():
    rng, learner = np.random.default_rng(0), founded("deep-torch", 2, batch_size=5000)
    batches = watch_batches(learner)
    for step in range(70):
        if step == 60:
            learner.inherit([1], [0])
        learner.learn(random_experience(rng, 2, rewards=np.float32([step, 100 + step])))
    for slot, remembered in enumerate([range(20, 70), range(160, 170)]):
        rewards, counts = np.unique(batches[slot][-1], return_counts=True)
        assert rewards.tolist() == list(remembered)
        assert stats.chisquare(counts).pvalue > 1e-6


@pytest.mark.kernels
@pytest.mark.parametrize(
    "options",
    [
        {},
        AUTHORS_RECIPES["deep"] | {"max_value": 0.2},
        {"hidden": [7, 48, 3], "activation": "sigmoid", "exploration": "softmax", "memory": 7},
        {"hidden": [], "target_interval": 3, "max_gradient_norm": 1, "loss": "huber"},
    ],
)
def test_the_compiled_loop_the_protocol_and_torch_give_one_run(options):
    config = ForagingConfig(
        initial_population=20, max_population=30, food_sources=250, max_age=100, lamarckian=True
    )
    states = []
    for kind in (Deep, through_python(Deep), "deep-torch"):
        run = Evolution(config, kind, seed=1, learner_settings=options)
        run.advance(30)
        states.append(state_of(run))
    assert run.result().history.births.iloc[-1] > 10
    assert_same_arrays(*states[:2])
    for name, array in states[2].items():
        if array.dtype == np.float32:
            np.testing.assert_allclose(states[0][name], array, 1e-4, 1e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(states[0][name], array, err_msg=name)


@pytest.mark.kernels
def test_observations_of_any_numbers_are_not_merged():
    rng, twins = np.random.default_rng(0), [founded(name, 2) for name in ("deep", "deep-torch")]
    for _ in range(10):
        step = random_experience(rng, 2)
        step.observations[:, 0] = rng.choice([0, 0.5, 1, 2], 2)
        step.observations[:, 1:] = 0
        for learner in twins:
            learner.learn(step)
    np.testing.assert_allclose(*(all_brains(learner)["weights"] for learner in twins), atol=1e-6)


def test_the_network_is_the_authors_and_takes_under_40_kb():
    learner = founded("deep", 10)
    assert learner.network.sizes == (6, 30, 25, 5)
    assert sum(array.nbytes for array in learner.get_state().values()) / 10 < 40_000


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_the_number_of_threads_changes_nothing(activation):
    states, before = [], torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            rng, learner = (
                np.random.default_rng(0),
                founded("deep-torch", 211, activation=activation),
            )
            for _ in range(3):
                learner.learn(random_experience(rng, 211))
            states.append(learner.get_state())
    finally:
        torch.set_num_threads(before)
    assert_same_arrays(*states)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "cuda:99"}, "device 'cuda:99' cannot be used"),
        ({"device": "abacus"}, "device 'abacus' cannot be used"),
        ({"device": "cpu:0"}, "needs the learner 'deep-torch'"),
        ({"hidden": 30}, "hidden must be a list"),
        ({"hidden": [30, 0]}, "hidden must be a list, each a whole number"),
        ({"memory": 10**9}, "memory=1000000000.*past the memory limit"),
        ({"batch_size": 10**9}, "batch_size=1000000000.*past the memory limit"),
        ({"activation": "tanh"}, "activation must be one of"),
        ({"optimiser": "sgd"}, "did you mean 'optimizer'"),
        ({"loss": "absolute"}, "loss must be one of"),
        ({"max_gradient_norm": 0}, "max_gradient_norm must be"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        founded("deep", 2, **options)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"actions": np.array([0, 5])}, "action of slot 1"),
        ({"rewards": np.float32([0, np.nan])}, "rewards must be finite"),
        ({"next_observations": np.zeros((2, 5))}, r"next_observations must have shape \(2, 6\)"),
    ],
)
def test_a_bad_experience_is_named_and_changes_nothing(fields, message):
    learner = founded("deep", 2)
    before = learner.get_state()
    step = random_experience(np.random.default_rng(0), 2)._replace(**fields)
    with pytest.raises(ValueError, match=message):
        learner.learn(step)
    assert_same_arrays(before, learner.get_state())
