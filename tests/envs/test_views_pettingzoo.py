import hashlib
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from configs import foraging_configs
from gymnasium.error import ResetNeeded
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo import test as stock
from pettingzoo.test.state_test import state_test
from view_helpers import (
    DOOMED,
    MANY,
    assert_nothing_is_shared,
    assert_refused,
    assert_same_future,
    every_copier,
    every_many,
    many,
    play,
    random_actions,
    same,
)

from handaxe.envs import ForagingWorld

EAT = 4


@every_many
@pytest.mark.filterwarnings(
    "error::UserWarning",
    "ignore:This environment does not have possible_agents",
    "ignore:No agents present",
    "ignore:Agent was given .* but was dead last turn",  # those born at the time limit
    "ignore:The state contains negative numbers",  # it takes the table of offsets for an image
    "ignore:Observation numpy array is all zeros",
)
def test_pettingzoo_accepts_it_under_heavy_turnover(case):
    stock.parallel_api_test(many(case), num_cycles=60)
    stock.api_test(many(case, "aec", max_cycles=30), num_cycles=100)
    stock.parallel_seed_test(lambda: many(case), num_cycles=5)
    stock.seed_test(lambda: many(case, "aec"), num_cycles=5)
    state_test(many(case, "aec"), many(case))


@pytest.mark.parametrize("case", ["open", "slots"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoo_accepts_extinction(case):
    parallel, turns = many(case, **DOOMED), many(case, "aec", **DOOMED)
    stock.parallel_api_test(parallel, num_cycles=20)
    assert (parallel.world.population, parallel.world.time, parallel.agents) == (0, 3, [])

    populations, step = [], turns.step

    def watched_step(action):
        step(action)
        populations.append(turns.unwrapped.world.population)

    turns.step = watched_step  # since this test of PettingZoo's resets before it returns
    stock.api_test(turns, num_cycles=20)
    assert 0 in populations


@pytest.mark.kernels
@given(foraging_configs(), st.integers(0, 2**64))
def test_both_foraging_views_have_the_trajectory_of_the_core(config, seed):
    world, rng, limit = ForagingWorld(config, seed), np.random.default_rng(seed), 25
    env = many("Foraging", max_cycles=limit, **asdict(config))
    slots = many("ForagingSlots", max_cycles=limit, **asdict(config))

    def living():
        return {f"forager_{world.trait('id')[slot]}": slot for slot in np.flatnonzero(world.alive)}

    seen, infos = env.reset(seed=seed)
    slots.reset(seed=seed)
    assert same(seen, {agent: world.observations()[slot] for agent, slot in living().items()})
    assert {info["parent"] for info in infos.values()} == {None}
    ever = set(env.agents)
    while env.agents:
        actions, before = np.minimum(rng.integers(8, size=world.slots), EAT), living()
        step = world.step(actions)
        after, over = living(), world.time == limit
        shuffled = rng.permutation(env.agents).tolist()
        results = env.step({agent: actions[before[agent]] for agent in shuffled})
        seen, rewards, terminations, truncations, infos = results

        assert all(result.keys() == before.keys() | after.keys() for result in results)
        assert env.agents == ([] if over else sorted(after, key=lambda name: int(name[8:])))
        for agent in seen:
            shown = step.observations[after[agent]] if agent in after else np.zeros(config.inputs)
            assert np.array_equal(seen[agent], shown)
            assert rewards[agent] == (step.rewards[before[agent]] if agent in before else 0)
            assert terminations[agent] is (agent not in after)
            assert truncations[agent] is (over and agent in after)
        name_before, name_after = ({s: n for n, s in who.items()} for who in (before, after))
        births = {
            name_after[child]: {
                "parent": name_before[parent],
                "aptitude": world.trait("aptitude")[child],
            }
            for child, parent in zip(step.children, step.parents, strict=True)
        }
        assert infos == {agent: {} for agent in before} | births
        assert not ever & births.keys()
        ever |= births.keys()

        results = slots.step(dict(zip(slots.agents, actions, strict=True)))
        seen, rewards, terminations, truncations, infos = (list(r.values()) for r in results)
        assert np.array_equal(seen, np.column_stack([step.observations, step.alive]))
        assert np.array_equal(rewards, step.rewards)
        assert not step.rewards[[s for s in range(world.slots) if s not in name_before]].any()
        assert (set(terminations), set(truncations)) == ({not after}, {over and bool(after)})
        assert bool(slots.agents) == bool(env.agents)
        parents = dict(zip(step.children, step.parents, strict=True))
        for slot, info in enumerate(infos):
            assert info == {
                "alive": step.alive[slot],
                "died": step.died[slot],
                "born": slot in parents,
                "parent_slot": parents.get(slot, -1),
                "aptitude": world.trait("aptitude")[slot] if step.alive[slot] else 0,
            }
    assert np.array_equal(env.state(), slots.state())


def test_the_turnover_in_these_tests_is_heavy():
    env = many("open", max_cycles=60)
    env.reset(seed=0)
    steps = play(env, 60)[:-1]
    assert sum(sum(step[2].values()) for step in steps) > 150
    assert sum("parent" in info for step in steps for info in step[4].values()) > 150


@pytest.mark.parametrize("case", ["open", "slots"])
@pytest.mark.parametrize("limit", [1, 3, 9])
def test_an_episode_ends_on_the_right_step(case, limit):
    """Nobody outlives step 3, so the limits come before, with and after extinction."""
    env = many(case, max_cycles=limit, **DOOMED)
    env.reset(seed=4)
    results = []
    while env.agents:
        results.append(env.step(dict.fromkeys(env.agents, 0)))
    _, _, terminations, truncations, _ = results[-1]
    assert len(results) == min(limit, 3)
    assert all(terminations[agent] != truncations[agent] for agent in terminations)
    assert any(truncations.values()) == (limit == 1)
    assert any(terminations.values()) == (case == "open" or limit > 1)
    with pytest.raises(ResetNeeded, match="episode is over"):
        env.step({})


def test_the_dead_can_be_replaced_and_the_limit_lifted():
    env = many("open", max_cycles=-1, **DOOMED | {"min_population": 15})
    env.reset(seed=1)
    for _ in range(1001):
        env.step(dict.fromkeys(env.agents, 0))
        assert env.num_agents == 15


def test_the_state_and_the_bits_for_agents_match_a_world_built_by_hand():
    options = {"size": 5, "view_radius": 1, "food_sources": 0, "see_agents": True}
    env = many("Foraging", initial_population=6, immortal=True, fixed_season=1, **options)
    env.reset(seed=1)
    food = np.zeros((2, 5, 5))
    food[0, 0, 4], food[1, 4, 0] = 7, 9
    env.world.set_food(food)
    # Two in the middle, and one each to the north, west, east and south of them.
    places = {"row": [2, 2, 1, 2, 2, 3], "column": [2, 2, 2, 1, 3, 2]}
    env.world.set_traits(range(6), aptitude=0.5, skill=[0.25, 0.5] + [0.75] * 4, **places)
    seen = env.step(dict.fromkeys(env.agents, EAT))[0]
    assert [np.flatnonzero(bits).tolist() for bits in seen.values()] == [
        [6, 7, 8, 9, 10],
        [6, 7, 8, 9, 10],
        [10],
        [7, 9, 10],
        [7, 8, 10],
        [7],
    ]
    state = env.state()
    assert state[2, 2].tolist() == [0, 0, 2, 0.5, 0.375, 1]
    assert state[1, 2].tolist() == [0, 0, 1, 0.5, 0.75, 1]
    assert state[0, 4].tolist() == [7, 0, 0, 0, 0, 1]
    assert state[4, 0].tolist() == [0, 9, 0, 0, 0, 1]


@every_many
def test_turn_by_turn_gives_what_the_parallel_view_does(case):
    env, turns = many(case, max_cycles=20), many(case, "aec", max_cycles=20)
    seen, infos = env.reset(seed=1)
    turns.reset(seed=1)
    rng, flags = np.random.default_rng(1), dict.fromkeys(seen, False)
    results = seen, dict.fromkeys(seen, 0.0), flags, flags, infos
    while True:
        actions, told = random_actions(env, rng), {}
        assert np.array_equal(turns.state(), env.state())
        for agent in turns.agent_iter(len(results[0])):
            told[agent] = turns.last()
            turns.step(actions.get(agent))
        assert same(told, {agent: tuple(part[agent] for part in results) for agent in results[0]})
        if not env.agents:
            break
        results = env.step(actions)
    assert turns.agents == []
    with pytest.raises(ResetNeeded, match="episode is over"):
        turns.step(None)


def take_turns(env, turns):
    told = []
    for agent in env.agent_iter(turns):
        told.append((agent, *env.last()))
        env.step(None if told[-1][3] or told[-1][4] else len(told) % env.action_space(agent).n)
    return told


@every_many
@every_copier
def test_a_copy_has_the_same_future(case, copier):
    assert_same_future(many(case, max_cycles=15), copier)
    env = many(case, "aec")
    env.reset(seed=1)
    take_turns(env, 52)  # to the middle of a cycle
    twin = copier(env)
    assert same(take_turns(env, 200), take_turns(twin, 200))


@every_many
def test_nothing_returned_is_shared(case):
    assert_nothing_is_shared(lambda: many(case, max_cycles=15))
    env = many(case, "aec")
    env.reset(seed=1)
    for read in (env.state, lambda: env.last()[0]):
        read().fill(-7)
        assert (read() != -7).all()


@every_many
def test_the_list_of_agents_is_the_users_to_keep_or_shuffle(case):
    env, twin = many(case), many(case)
    for each in (env, twin):
        each.reset(seed=1)
    kept, actions = env.agents, random_actions(env, np.random.default_rng(1))
    kept.reverse()
    assert same(env.step(actions), twin.step(actions))
    assert kept == list(actions)[::-1]


def digest_of_whole_episodes():
    played = []
    for case, options in [*((case, {}) for case in MANY), ("open", DOOMED)]:
        env = many(case, max_cycles=12, **options)
        played += [env.reset(seed=8), *play(env, 40)]
    return hashlib.sha256(repr(played).encode()).hexdigest()


def test_a_seed_gives_the_same_episodes_in_another_process():
    here = Path(__file__)
    paths = os.pathsep.join(map(str, [here.parent, here.parents[1] / "support"]))
    script = f"from {here.stem} import digest_of_whole_episodes as digest; print(digest())"
    environment = os.environ | {"PYTHONPATH": paths, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == digest_of_whole_episodes()


@every_many
@pytest.mark.parametrize("bad", [-1, 5, 0.5, np.nan, None, "eat", [1], np.zeros(2), 2**70])
def test_a_bad_action_names_its_agent_and_changes_nothing(case, bad):
    probe = many(case)
    probe.reset(seed=3)
    play(probe, 3)
    agent = probe.agents[2]
    assert_refused(
        lambda: many(case),
        lambda env: dict.fromkeys(env.agents, 0) | {agent: bad},
        f"the action of {agent} must",
    )
    env, twin = many(case, "aec"), many(case, "aec")
    for each in (env, twin):
        each.reset(seed=1)
        take_turns(each, 2)
    with pytest.raises(ValueError, match=f"the action of {env.agents[2]} must"):
        env.step(bad)
    assert same(take_turns(env, 60), take_turns(twin, 60))


@every_many
@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (lambda env: dict.fromkeys(env.agents[1:], 0), r"the action of \w+_\d+ is missing"),
        (lambda env: {}, "is missing"),
        (lambda env: dict.fromkeys([*env.agents, "ghost"], 0), "'ghost', which is not in"),
        (lambda env: dict.fromkeys([*env.agents[1:], "ghost"], 0), "'ghost', which is not in"),
        (lambda env: [0] * len(env.agents), "actions must be a dict"),
    ],
)
def test_every_agent_must_act_and_no_other(case, actions, message):
    assert_refused(lambda: many(case), actions, message)


def test_the_dead_cannot_act():
    assert_refused(
        lambda: many("open-brief"),
        lambda env: dict.fromkeys([*env.agents, "forager_0"], 0),
        "'forager_0', which is not in env.agents",
    )
    env = many("open-brief", "aec")
    env.reset(seed=1)
    take_turns(env, 15)
    with pytest.raises(ValueError, match="forager_0 is done, so its action must be None"):
        env.step(0)


@every_many
@pytest.mark.parametrize("interface", ["parallel", "aec"])
def test_use_before_reset_is_a_clear_error(case, interface):
    env = many(case, interface)
    for use in (lambda: env.step({}), env.state, env.render):
        with pytest.raises(ResetNeeded, match="call reset"):
            use()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Foraging", {"max_populaton": 3}, "did you mean 'max_population'"),
        ("Foraging", {"max_cycles": 0}, "max_cycles"),
        ("ForagingSlots", {"max_population": 10**8}, "memory limit"),
        ("ForagingSlots", {"render_mode": "gif"}, "render_mode"),
        ("ArtifactPopulation", {"population": 1}, "population"),
        ("ArtifactPopulation", {"population": 10**9}, "memory limit"),
        ("ArtifactPopulation", {"copying": "best"}, "copying"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        many(name, **options)
