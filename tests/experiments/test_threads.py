"""A run is the same on any number of threads."""

import os
import threading
import time

import numpy as np
import pytest

from handaxe.agents import Brain, Memory
from handaxe.agents.engine import team
from handaxe.envs import ForagingConfig
from handaxe.experiments import Evolution, RunSpec
from handaxe.experiments.forks import SavedWorld


@pytest.fixture
def eager(monkeypatch):
    """Take every thread that is allowed from the second step on, whether or not that helps."""

    def next_spell(self, population, limit):
        self.threads, self._cost, self._spell = limit, 1e-9, 1e3

    monkeypatch.setattr(team, "_BRIEF", 0)
    monkeypatch.setattr(team.Team, "_next_spell", next_spell)


def world(agents, **fields):
    size = round((agents / 5) ** 0.5)
    counts = {"initial_population": agents, "max_population": agents}
    return ForagingConfig(size=size, food_sources=size**2 // 2, **counts, **fields)


def lived(threads, config, learner, steps=25, **settings):
    evolution = Evolution(config, learner, seed=3, threads=threads, **settings)
    evolution.advance(steps)
    return evolution


def assert_same(one, other):
    first, second = one.get_state(), other.get_state()
    assert first.keys() == second.keys()
    for name in first:
        assert first[name].tobytes() == second[name].tobytes(), name


def shares_of_helpers(evolution):
    """How many of the latest shares in each place a helper took."""
    return np.count_nonzero(evolution.learner._link.team._board.shares[:, 5])


MIXED = {"shares": {"tabular": 0.5, "recurrent": 0.5}}


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("config", "learner", "settings"),
    [
        (world(20_000), "perceptron", {}),
        (world(13_001, see_agents=True, skill_needed_to="see", lamarckian=True), "perceptron", {}),
        (world(10_000, parts={"sex": {}}, locked_sources=True), "tabular", {}),
        (world(3000, life_cycle="wright_fisher", generation_steps=5), "perceptron", {}),
        (world(1000), "rbm", {"mutation": "training"}),
        (world(600), "deep", {"heritable": {"epsilon": 0.02}}),
        (world(3000), "recurrent", {}),
        (world(3000), "sarsa", {}),
        (world(3000), "mixture", MIXED),
        (world(3000), "frozen", {"policy": [0.1, 0.1, 0.1, 0.1, 0.6]}),
    ],
)
def test_a_run_is_the_same_bit_for_bit(config, learner, settings):
    alone = lived(1, config, learner, learner_settings=settings)
    assert alone.world.population > 128
    for threads in (2, 5):
        shared = lived(threads, config, learner, learner_settings=settings)
        assert shared.learner._link.team.threads == threads
        assert_same(alone, shared)


@pytest.mark.usefixtures("eager")
def test_helpers_take_shares_and_end_when_idle():
    before = set(threading.enumerate())
    evolution = lived(3, world(1000), "rbm", steps=2)
    for _ in range(2000):
        evolution.advance(1)
        if shares_of_helpers(evolution):
            break
    assert shares_of_helpers(evolution)
    for helper in set(threading.enumerate()) - before:
        helper.join(30)
        assert not helper.is_alive()


class Failing(Brain):
    """Some fail on one line and some on another, all in the same step."""

    age = Memory()

    def act(self, me, seen, rng):
        me.age += 1
        luck = rng.random()
        if me.age > 3 and luck < 0.001:
            raise ValueError("rare")
        if me.age > 3 and luck < 0.002:
            return int(seen[99 + len(str(luck))])
        return 4


@pytest.mark.usefixtures("eager")
def test_an_error_is_the_one_that_a_single_thread_meets():
    lines = set()
    for seed in range(8):
        messages = []
        for threads in (1, 4):
            with pytest.raises(ValueError, match="test_threads") as raised:
                Evolution(world(20_000), Failing, seed=seed, threads=threads).advance(10)
            messages.append(str(raised.value))
        assert messages[0] == messages[1]
        lines.add(raised.value.place[1])
    assert len(lines) == 2


class Wordy(Brain):
    def act(self, me, seen, rng):
        return len(str(rng.integers(10_000))) % 5


class Talking(Brain):
    def act(self, me, seen, rng):
        print(rng.integers(10_000))
        return 4


@pytest.mark.usefixtures("eager")
def test_a_brain_may_make_text_and_prints_in_order(capsys):
    assert_same(lived(1, world(3000), Wordy), lived(3, world(3000), Wordy))
    printed = []
    for threads in (1, 3):
        lived(threads, world(1000), Talking, steps=4)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""


@pytest.mark.usefixtures("eager")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_goes_on_with_threads_of_its_own():
    alone, shared = lived(1, world(1000), "rbm", 20), lived(3, world(1000), "rbm", 10)
    if (child := os.fork()) == 0:
        failed = True
        try:
            shared.advance(10)
            assert_same(alone, shared)
            failed = False
        finally:
            os._exit(failed)
    assert os.waitpid(child, 0)[1] == 0


def test_the_number_is_in_no_saved_world():
    one, many = (SavedWorld.of(lived(n, world(500), "perceptron")) for n in (1, 7))
    assert one.to_bytes() == many.to_bytes()
    assert one.fork(threads=3).spec.threads == 3


@pytest.mark.parametrize("threads", [0, -1, 1.5, True, "2", 10**6])
def test_a_number_that_cannot_be_is_refused(threads):
    with pytest.raises(ValueError, match="threads"):
        RunSpec(threads=threads)


class Machine:
    """A world and its clocks, where a step is `work` seconds, shared among at most `cores`."""

    population, agent_steps, now = 1000, 0, 0.0

    def __init__(self, monkeypatch, work, cores):
        self.work, self.cores, self.core = work, cores, Evolution().world.core
        self.team, self.steps_by_threads = team.Team(self), {}
        for clock in ("perf_counter", "thread_time"):
            monkeypatch.setattr(time, clock, lambda: self.now)
        monkeypatch.setattr(team.Thread, "start", lambda _: None)

    def loop(self, steps):
        threads = self.team.threads
        self.now += steps * self.work * (1 / threads if threads <= self.cores else 1.5)
        self.agent_steps += steps * self.population
        self.steps_by_threads[threads] = self.steps_by_threads.get(threads, 0) + steps

    def speed(self, limit):
        """Over a minute, against one thread."""
        while self.now < 60:
            self.team.step(self.loop, 1 + int(0.05 / self.work), self, limit)
        return self.agent_steps / self.population * self.work / self.now


@pytest.mark.parametrize(
    ("work", "cores", "used", "least_speed"),
    [
        (30e-6, 8, {1}, 0.999),
        (120e-6, 8, {1, 3}, 2.9),
        (0.01, 8, {1, 8}, 7.8),
        (0.01, 1, {1, 8}, 0.97),
    ],
)
def test_threads_are_taken_where_they_help(monkeypatch, work, cores, used, least_speed):
    machine = Machine(monkeypatch, work, cores)
    assert machine.speed(limit=8) > least_speed
    assert set(machine.steps_by_threads) == used


def test_the_default_follows_a_pool_of_processes(monkeypatch):
    monkeypatch.setattr(team, "_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert team.usable_threads() == 3
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert team.usable_threads() == 8
