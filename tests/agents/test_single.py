import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from brains import assert_same_arrays, global_generators_untouched
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from handaxe.agents.encoding import Encoding
from handaxe.agents.single import FORMAT, Q_LEARNERS, SingleAgent, agent_factory

BITS, FIVE = spaces.MultiBinary(6), spaces.Discrete(5)
FIXTURES = Path(__file__).with_name("fixtures")


def play(agent, env, steps, seed):
    observation, actions = env.reset(seed=seed)[0], []
    for _ in range(steps):
        actions.append(agent.act(observation))
        after, reward, terminated, truncated, _ = env.step(actions[-1])
        agent.learn(observation, actions[-1], reward, after, terminated)
        observation = env.reset()[0] if terminated or truncated else after
    return actions


@pytest.mark.parametrize("name", Q_LEARNERS)
def test_a_saved_agent_has_the_same_future(name, tmp_path):
    env = gymnasium.make("handaxe/Forager-v0")
    make_agent = pickle.loads(pickle.dumps(agent_factory(name, exploration="softmax")))
    with global_generators_untouched(1):
        agent = make_agent(env.observation_space, env.action_space, 1)
        play(agent, env, 60, seed=1)
        agent.save(tmp_path / "agent")
        twin = SingleAgent.load(tmp_path / "agent")
        assert play(agent, env, 30, seed=2) == play(twin, env, 30, seed=2)
    assert_same_arrays(agent.learner.get_state(), twin.learner.get_state())
    assert twin.learner.settings == agent.learner.settings
    assert [path.name for path in tmp_path.iterdir()] == ["agent"]


@pytest.mark.parametrize("name", ["perceptron", "tabular"])
def test_the_shortest_way_over_a_frozen_lake_is_learned(name, tmp_path):
    env = gymnasium.make("FrozenLake-v1", desc=["SFF", "FHF", "FFG"], is_slippery=False)
    agent = SingleAgent(
        name, env.observation_space, env.action_space, 1, epsilon=1, learning_rate=1
    )
    play(agent, env, 3000, seed=1)
    assert agent.values(0).max() == pytest.approx(0.5**3, abs=1e-3)
    agent.save(tmp_path / "agent.npz")
    greedy = SingleAgent.load(tmp_path / "agent.npz", epsilon=0, learning=False)
    assert sorted(play(greedy, env, 4, seed=1)) == [1, 1, 2, 2]


def test_a_saved_network_opens_on_another_device(tmp_path):
    agent = SingleAgent("deep", spaces.Box(-1, 1, (3,)), spaces.Discrete(2), seed=1)
    agent.save(tmp_path / "agent.npz")
    moved = SingleAgent.load(tmp_path / "agent.npz", device="cpu:0")
    assert moved.name == "deep-torch"
    assert moved.values([0.1, 0.5, -1]) == pytest.approx(agent.values([0.1, 0.5, -1]), abs=1e-6)


def test_networks_take_real_numbers():
    env = gymnasium.make("CartPole-v1")
    agent = SingleAgent("deep", env.observation_space, env.action_space, 1, learning_rate=0.01)
    play(agent, env, 300, seed=1)
    # Every step pays 1, so far from a fall Q is 1 / (1 − 0.5).
    np.testing.assert_allclose(agent.values(np.zeros(4)), 2, atol=0.3)


def test_only_termination_ends_the_returns_and_actions_may_start_anywhere():
    for terminated, expected in [(True, 3), (np.False_, 3 + 0.5 * 8)]:
        agent = SingleAgent(
            "tabular",
            spaces.Discrete(500, start=-1),
            spaces.Discrete(3, start=7),
            learning_rate=1,
            epsilon=0,
            mutations=0,
        )
        agent.learn(498, 7, 8, -1, True)
        agent.learn(-1, np.array(9), np.float32(3), 498, terminated)
        assert agent.values(-1).tolist() == [0, 0, expected]
        assert agent.act(-1) == 9


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(-3, 3)), min_size=1, max_size=3))
def test_discrete_observations_get_distinct_codes(parts):
    space = spaces.Tuple([spaces.Discrete(size, start=start) for size, start in parts])
    sizes, starts = np.array(parts).T
    everything = [tuple(starts + digits) for digits in np.ndindex(*sizes)]
    one_hot, binary = Encoding.of(space, "bits"), Encoding.of(space, "index")
    for observation in everything:
        np.testing.assert_array_equal(one_hot(observation), spaces.flatten(space, observation))
    assert len({binary(observation).tobytes() for observation in everything}) == len(everything)
    assert 2**binary.inputs <= 2 * len(everything)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: agent_factory("tabulr"), "did you mean 'tabular'"),
        (lambda: SingleAgent("rbm", BITS, spaces.Box(0, 1)), "action_space must be Discrete"),
        (lambda: SingleAgent("rbm", spaces.Box(-1, 1), FIVE), "needs observations of 0 and 1"),
        (lambda: SingleAgent("rbm", spaces.Discrete(48), FIVE), "inputs must be .* 1 to 31"),
        (lambda: SingleAgent("deep", spaces.Dict(a=BITS), FIVE), "FlattenObservation"),
        (lambda: SingleAgent("tabular", spaces.Box(0, 1), FIVE).act([0.5]), "only 0 and 1"),
        (lambda: SingleAgent("tabular", FIVE, FIVE).act(5), "outside its space"),
        (lambda: SingleAgent("tabular", BITS, FIVE).act([0] * 5), r"must have shape \(6,\)"),
        (lambda: SingleAgent("tabular", FIVE, FIVE).learn(0, 5, 0, 0, False), "action must be"),
        (lambda: SingleAgent("tabular", FIVE, FIVE).learn(0, 0, np.nan, 0, False), "reward must"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_foreign_and_damaged_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / "agent.npz"
    SingleAgent("TABULAR", BITS, FIVE, 1).save("~/agent.npz")
    assert SingleAgent.load("~/agent.npz").name == "tabular"
    header, arrays = FORMAT.read_arrays(path)
    for whole in (path.read_bytes(), (FIXTURES / "rbm-0.1.0.npz").read_bytes()):
        scrambled = whole[:300] + bytes(40) + whole[340:]
        for content in (b"", b"hello", whole[: len(whole) // 2], scrambled, pickle.dumps(header)):
            path.write_bytes(content)
            with pytest.raises(ValueError, match="is damaged"):
                SingleAgent.load(path)
    for change, state, message in [
        ({"learner": "os:getcwd"}, {}, "pass its class"),
        ({"encoding": {"shape": [6], "sizes": [2]}}, {}, "starts and sizes"),
        ({"actions": 0}, {}, "actions must be a whole number"),
        ({}, {"weights": arrays["weights"] * np.nan}, "weights must hold finite numbers"),
    ]:
        FORMAT.write_arrays(path, header | change, arrays | state)
        with pytest.raises(ValueError, match=message):
            SingleAgent.load(path)


@pytest.mark.parametrize(
    ("name", "values"), [("rbm", [5.6603, 5.14876]), ("deep", [0.129820, 0.312450])]
)
def test_an_agent_saved_by_the_first_release_goes_on_as_it_did_there(name, values):
    path = FIXTURES / f"{name}-0.1.0.npz"  # the RBM's has a temperature, which it does not use
    agent = SingleAgent.load(path)
    if name == "rbm":  # a network would draw another batch than that release did
        agent.learn(0, 1, 3, 1, False)
    np.testing.assert_allclose(agent.values(0), values, rtol=1e-4)
    assert not SingleAgent.load(path, learning=False).learner.settings.learning
    for change in ({"temperature": 2}, {"mutation_size": 1}, {"heritable": {"epsilon": 0.1}}):
        with pytest.raises(ValueError, match=f"{next(iter(change))} would have no effect"):
            SingleAgent.load(path, **change)
