"""All that follows from a brain's declaration alone."""

import copy
import inspect
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pandas as pd
import pytest
from brains import all_brains, assert_same_arrays, founded, through_python
from own_brains import Linear, size_of_weights
from scipy import stats
from study_tools import assert_same

from handaxe.agents import Brain, Memory, SingleAgent, Weights, agent_factory
from handaxe.agents.foraging.perceptron import Perceptron
from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Normal
from handaxe.experiments import Evolution, evolve, run_study
from handaxe.experiments.forks import SavedWorld
from handaxe.experiments.learning_curves import learning_curves

SMALL = ForagingConfig(size=8, food_sources=60, initial_population=30, max_population=70)
BUSY = SMALL.changed({"max_age": 100, "min_population": 10})
WORLDS = {
    "plain": BUSY,
    "sexual": BUSY.changed({"parts": {"sex": {}}, "lamarckian": True}),
    "wright_fisher": ForagingConfig(life_cycle="wright_fisher", generation_steps=7),
    "moran": ForagingConfig(life_cycle="moran", generation_steps=2),
}
FALSE_ALARM = 1e-4


def assert_same_run(first, second, exact=True):
    pd.testing.assert_frame_equal(first.history, second.history, check_exact=exact)
    assert first.brains.keys() == second.brains.keys()
    for name, array in first.brains.items():
        np.testing.assert_allclose(array, second.brains[name], rtol=0, atol=0 if exact else 1e-9)


class Genes(Brain):
    rate: float = 0.3
    gaussian = Weights((7, 3), initial=1.0, mutation=Normal(2.0, rate="rate"))
    uniform = Weights(5, mutation=0.5, low=-0.25)
    drawn = Weights(3, initial=Normal(3.0))
    memory = Memory(2, initial=[4, 5])

    def act(self, me, seen, rng):
        return 0


@pytest.mark.parametrize("rate", [0.01, 0.3, 1.0])
def test_mutation_follows_its_law(rate):
    born = all_brains(founded(Genes, 40_000, rate=rate))
    changes = (born["gaussian"] - 1).reshape(40_000, -1)
    hit = changes != 0
    for gene in (0, 16, 20):
        assert stats.binomtest(hit[:, gene].sum(), len(hit), rate).pvalue > FALSE_ALARM
    assert stats.kstest(changes[hit], stats.norm(0, 2).cdf).pvalue > FALSE_ALARM
    far = int((abs(changes[hit]) > 6).sum())
    assert stats.binomtest(far, hit.sum(), 2 * stats.norm.sf(3)).pvalue > FALSE_ALARM
    for values in (changes, stats.rankdata(abs(changes), axis=0)):
        assert abs(np.corrcoef(values.T) - np.eye(21)).max() < 8 / len(hit) ** 0.5
    uniform = born["uniform"].ravel()
    assert stats.binomtest((uniform == -0.25).sum(), uniform.size, 0.25).pvalue > FALSE_ALARM
    assert stats.kstest(uniform[uniform > -0.25], "uniform", (-0.25, 0.75)).pvalue > FALSE_ALARM
    assert stats.kstest(born["drawn"].ravel(), stats.norm(0, 3).cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize("lamarckian", [False, True])
def test_a_child_gets_each_weight_from_either_parent_and_no_memory(lamarckian):
    learner = founded(Genes, 3002, rate=0.0, lamarckian=lamarckian)
    parents = learner.get_brains([0, 1])
    parents["inborn_gaussian"][:] = np.reshape([10, 20], (2, 1, 1))
    parents["gaussian"][:] = parents["inborn_gaussian"] + 1
    learner.set_brains([0, 1], parents | {"memory": np.zeros((2, 2))})
    children = np.arange(2, 3002)
    learner.recombine(children, np.zeros(3000, int), np.ones(3000, int))
    born = learner.get_brains(children)
    assert set(born["gaussian"].flat) == {10 + lamarckian, 20 + lamarckian}
    assert (born["gaussian"] == born["inborn_gaussian"]).all()
    assert (born["memory"] == [4, 5]).all()
    from_mate = (born["gaussian"] > 15).reshape(3000, -1)
    assert stats.binomtest(from_mate.sum(), from_mate.size).pvalue > FALSE_ALARM
    assert abs(np.corrcoef(from_mate.T) - np.eye(21)).max() < 5 / 3000**0.5


@pytest.mark.parametrize("world", WORLDS)
def test_python_gives_the_run_of_compiled_code(world):
    runs = [evolve(WORLDS[world], "sarsa", steps=30, seed=1, compiled=c) for c in (True, False)]
    assert runs[0].history.births.iloc[-1] > 10
    assert_same_run(*runs, exact=False)


@pytest.mark.parametrize("world", WORLDS)
def test_a_mixture_is_the_same_with_a_member_in_python(world):
    def mixed(perceptron):
        members = {"a": {"learner": Linear}, "b": {"learner": Linear, "rate": 0.02}}
        members |= {"c": {"learner": perceptron}, "d": {"learner": "sarsa"}}
        settings = {"shares": dict.fromkeys(members, 0.25), "members": members}
        return evolve(WORLDS[world], "mixture", steps=25, seed=1, learner_settings=settings)

    run = mixed(Perceptron)
    assert_same_run(run, mixed(through_python(Perceptron)))
    kinds = run.individuals.kind
    assert (np.isnan(run.brains["w"][:, 0, 0]) == (kinds == 2)).all()
    assert (run.brains["acts"] == run.individuals.age)[kinds < 2].all()


def test_each_individual_learns_at_its_own_heritable_rate():
    settings = {"rate": 0.0, "heritable": {"rate": {"mutation": 0.1, "low": 0, "high": 0.1}}}
    run = evolve(
        SMALL.changed({"immortal": True}), Linear, steps=500, seed=1, learner_settings=settings
    )
    learned = (run.brains["w"] != run.brains["inborn_w"]).any(axis=(1, 2))
    assert 5 < learned.sum() < 25
    assert (learned == (run.individuals.rate > 0)).all()


@pytest.mark.parametrize("world", WORLDS)
def test_copies_checkpoints_and_forks_have_the_same_future(world, tmp_path):
    settings = {"heritable": {"rate": {"mutation": 0.01, "low": 0, "high": 0.2}}}
    run, restored = (
        Evolution(WORLDS[world], Linear, seed=seed, learner_settings=settings) for seed in (1, 2)
    )
    run.advance(20)
    restored.set_state(run.get_state())
    SavedWorld.of(run, learner_settings=settings).write(tmp_path / "world")
    saved = SavedWorld.read(tmp_path / "world")
    assert saved.learner == "own_brains:Linear"
    twins = [copy.deepcopy(run), pickle.loads(pickle.dumps(run)), restored]
    twins.append(saved.fork(learner=Linear))
    run.advance(30)
    for twin in twins:
        twin.advance(30)
        assert_same_run(run.result(), twin.result())


def test_a_fork_can_forget_what_was_learned_and_stop_learning():
    run = Evolution(SMALL, "sarsa", seed=1)
    run.advance(60)
    saved, before = SavedWorld.of(run), run.result().brains
    assert (before["w"] != before["inborn_w"]).any()
    fork = saved.fork(genomes_only=True, learning=False)
    assert (fork.result().brains["w"] == before["inborn_w"]).all()
    assert (fork.result().brains["plan"] == -1).all()
    fork.advance(60)
    assert (fork.result().brains["w"] == fork.result().brains["inborn_w"]).all()


def test_a_schedule_changes_a_setting_at_its_step():
    world, schedule = SMALL.changed({"immortal": True}), {40: {"learner_settings.rate": 0.0}}
    stopped = evolve(world, Linear, steps=90, seed=1, schedule=schedule).brains["w"]
    assert (stopped == evolve(world, Linear, steps=40, seed=1).brains["w"]).all()
    assert (stopped != evolve(world, Linear, steps=90, seed=1).brains["w"]).any()


class Sly(Brain):
    w = Weights(20)
    count = Memory()

    def act(self, me, seen, rng):
        me.w += 1
        me.count += 1
        return 4


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("way", [{"learning": False}, {"learner_settings": {"learning": False}}])
def test_without_learning_the_weights_are_still_and_the_memory_is_not(way, compiled):
    run = evolve(BUSY, Sly, steps=20, seed=1, compiled=compiled, **way)
    assert not run.brains["w"].any()
    assert (run.brains["count"] == run.individuals.age).all()


def test_a_measure_sees_the_brains_of_those_who_are_counted():
    """Births overwrite the brains of the dead within the step."""
    measures = {"wrong": lambda them: np.ptp(them["acts"] - them["age"]), "w": size_of_weights}
    run = evolve(BUSY, Linear, steps=58, seed=1, record_every=5, measures=measures)
    assert run.history.step.iloc[-1] == 57
    assert (run.history.wrong == 0).all()
    assert run.history.w.iloc[-1] > 10 * run.history.w.iloc[0] > 0
    with pytest.raises(ValueError, match=r"KeyError: 'v'; it is given .*, w, inborn_w, acts"):
        evolve(BUSY, Linear, steps=5, measures={"v": lambda them: them["v"]})


def test_brains_are_fetched_only_for_a_measure_that_asks():
    run = Evolution(BUSY, seed=1, record_every=1, measures={"age": lambda them: them["age"].max()})
    run.learner.get_brains = lambda slots: pytest.fail("they were fetched")
    run.advance(5)


@pytest.mark.parametrize("name", ["perceptron", "tabular", "deep", "sb3-dqn"])
def test_a_run_has_the_weights_of_a_built_in_learner_even_if_all_die(name):
    few = SMALL.changed({"initial_population": 3, "max_population": 4})
    run = Evolution(few, name, seed=1, measures={"most": lambda them: them["weights"].max()})
    run.advance(3)
    result = run.result()
    expected = run.learner.get_brains(result.individuals.slot.to_numpy())
    assert_same_arrays(result.brains, {key: expected[key] for key in ("genome", "weights")})
    assert len(evolve(few.changed({"max_age": 1}), name, steps=50, seed=1).brains["weights"]) <= 4


def test_islands_of_brains_are_the_same_on_workers(tmp_path):
    study = {
        "seed": 1,
        "steps": 40,
        "replicates": 1,
        "learner": "own_brains:Linear",
        "world": {"initial_population": 30, "max_population": 60},
        "islands": {"count": 2, "interval": 10, "migration_rate": 0.2},
        "measures": {"size": "own_brains:size_of_weights"},
        "sweep": {"learner_settings.rate": [0.0, 0.1]},
    }
    for workers in (1, 2):
        results = run_study(study, tmp_path / str(workers), workers=workers).results
    assert_same(tmp_path / "1", tmp_path / "2")
    assert (results.load("summary").migrants > 0).all()


def test_a_study_is_the_same_with_a_brain_s_defaults_spelt_out(tmp_path):
    study = {"seed": 1, "steps": 20, "replicates": 1, "learner": "sarsa"}
    run_study(study, tmp_path / "plain")
    run_study(study | {"learner_settings": {"discount": 0.5}}, tmp_path / "spelt")
    assert_same(tmp_path / "plain", tmp_path / "spelt")


def test_a_script_s_brain_runs_on_workers_and_is_compiled_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, numpy as np\n"
        "from numba.core import event\n"
        "from handaxe.agents import Brain, Memory, Weights\n"
        "from handaxe.envs.foraging.parts import Normal\n"
        "from handaxe.experiments import evolve, run_study\n"
        f"{inspect.getsource(Linear)}\n"
        "if __name__ == '__main__':\n"
        "    with event.install_recorder('numba:compile') as compiles:\n"
        "        evolve(None, Linear, steps=5, learner_settings={'rate': float(sys.argv[1])})\n"
        "    if sys.argv[2:]:\n"
        "        assert not compiles.buffer\n"
        "        run_study({'learner': Linear, 'steps': 5, 'replicates': 2}, 'out', workers=2)\n"
    )
    for arguments in (["0.1"], ["0.2", "again"]):
        subprocess.run([sys.executable, script, *arguments], cwd=tmp_path, check=True, timeout=200)


class Faulty(Brain):
    fault: int = 0
    w = Weights(("actions", "inputs"))

    def act(self, me, seen, rng):
        if self.fault == 1:
            me.w[0] = seen * np.nan
        if self.fault == 2:
            return me.w[self.actions][0]
        return 5 * self.fault


class Misshapen(Faulty):
    def act(self, me, seen, rng):
        return np.argmax(seen @ me.w)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("brain", "fault", "message"),
    [
        (Faulty, 1, r"in Faulty.act: .*w is set to nan"),
        (Faulty, 2, r"(?s)(out of range.*me.w\[self.actions\]|out of bounds)"),
        (Faulty, 3, r"in Faulty.act: .*whole number from 0"),
        (Misshapen, 0, r"(?s)(shapes do not match.*seen @ me.w|mismatch)"),
    ],
)
def test_a_mistake_is_reported_with_its_place(brain, fault, message, compiled):
    with pytest.raises((ValueError, IndexError), match=message):
        evolve(SMALL, brain, steps=2, learner_settings={"fault": fault}, compiled=compiled)


class Misspelt(Linear):
    def lern(self, me, seen, action, reward, next_seen):
        pass


class Muddled(Linear):
    def learn(self, me, seen, reward, action, next_seen):
        pass


class Forgetful(Sly):
    size: float = 1.0


class Clashing(Sly):
    inputs: int = 3


@pytest.mark.parametrize(
    ("brain", "settings", "message"),
    [
        ("recurrent", {"units": 10**6}, "units=1,?000,?000"),
        ("recurrent", {"units": 0}, "shape of w_in"),
        ("recurrent", {"mutation_rate": 2}, "rate of the mutation of w_in"),
        ("recurrent", {"heritable": {"mutation_size": 0.1}}, "cannot be heritable"),
        ("sarsa", {"epsilon": 2}, "epsilon must be"),
        ("sarsa", {"discuont": 0.9}, "discount"),
        ("sarsa", {"learning": False, "discount": 0.9}, "discount.*learning is false"),
        (Forgetful, {"size": 2}, "size.*Forgetful never reads it"),
        (Misspelt, {}, "calls lern.*learn"),
        (Muddled, {}, "must take .self, me, seen, action, reward, next_seen"),
        (Clashing, {}, "another name for inputs"),
        (Linear(), {}, "give the class Linear"),
        ("frozen", {"policy": Linear}, "a brain is no frozen policy"),
    ],
)
def test_bad_declarations_and_settings_are_refused_by_name(brain, settings, message):
    with pytest.raises(ValueError, match=message):
        Evolution(SMALL, brain, learner_settings=settings)


def test_a_brain_learns_a_lake_alone_and_is_saved(tmp_path):
    env = gymnasium.make("FrozenLake-v1", desc=["SFF", "FHF", "FFG"], is_slippery=False)
    agent = agent_factory("sarsa", discount=0.9)(env.observation_space, env.action_space, 1)
    seen, rewards = env.reset(seed=1)[0], []
    for _ in range(3000):
        action = agent.act(seen)
        after, reward, terminated, truncated, _ = env.step(action)
        agent.learn(seen, action, reward, after, terminated)
        seen = env.reset()[0] if terminated or truncated else after
        rewards.append(reward)
    assert np.mean(rewards[-1000:]) > 0.15  # the shortest way gives 0.25, and chance 0.01
    agent.save(tmp_path / "agent")
    twin = SingleAgent.load(tmp_path / "agent")
    assert [agent.act(n % 9) for n in range(99)] == [twin.act(n % 9) for n in range(99)]
    assert twin.learner.settings == agent.learner.settings


def test_brains_are_companions_and_have_learning_curves():
    env = gymnasium.make("handaxe/Forager-v0", companions=9, learner=Linear)
    env.reset(seed=1)
    for _ in range(20):
        env.step(4)
    assert (all_brains(env.unwrapped.batch.companions[0].learner)["acts"] == 20).all()
    curve = learning_curves("sarsa", replicates=1, after=[20, 900], seed=1)
    assert curve.would_eat_type_0.isna().all()
    assert curve.intake[1] > 2 * curve.intake[0]
