"""Wright-Fisher and Moran against the textbook laws, and what they refuse."""

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test
from scipy import stats

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Locus, Part, PartError, Trait
from handaxe.envs.foraging.state import EAT
from handaxe.envs.foraging.views.population import ForagingEnv
from handaxe.envs.foraging.views.slots import ForagingSlotsEnv
from handaxe.experiments import Evolution, evolve

CYCLES = ["wright_fisher", "moran"]
FALSE_ALARM = 1e-4


def model(life_cycle, size, parts, **more):
    fields = {"generation_steps": 1, "food_sources": 0, "initial_population": size} | more
    return ForagingConfig(life_cycle=life_cycle, parts=parts, **fields)


class Selected(Part):
    share: float = 0.5
    advantage: float = 0.0
    gene = Locus(initial="share")

    def fitness(self, me, world, fitness):
        return 1 + self.advantage * me.gene


def shares_after(config, steps, replicates):
    """The share of allele 1, in runs that all begin from one state."""
    world, found = ForagingWorld(config, 0), []
    start = world.get_state()
    census = world.blank_censuses(steps + 1)
    learner = Evolution(config, seed=0).learner
    for seed in range(replicates):
        for name, array in world._arrays().items():
            array[...] = start[name]
        world.reseed(seed)
        learner.live(world, census)
        found.append(census.means[-1, world.means.index("share_gene_1")])
    return np.array(found)


@pytest.mark.parametrize(
    ("life_cycle", "steps", "loss"), [("wright_fisher", 4, 1 / 6), ("moran", 12, 2 / 6**2)]
)
def test_heterozygosity_falls_at_the_textbook_rate(life_cycle, steps, loss):
    shares = shares_after(model(life_cycle, 6, {Selected: {}}), steps, 4000)
    found = 2 * shares * (1 - shares)
    margin = stats.norm.isf(FALSE_ALARM) * stats.sem(found)
    assert abs(found.mean() - 0.5 * (1 - loss) ** steps) < margin
    # The rate of a population with one more member would be told apart.
    larger = 1 / 7 if life_cycle == "wright_fisher" else 2 / 7**2
    assert abs(found.mean() - 0.5 * (1 - larger) ** steps) > margin


def exact_wright_fisher(size, advantage):
    """The chance of fixation from each count, by the binomial chain, which Kimura approximates."""
    counts = np.arange(size + 1)
    after = counts * (1 + advantage) / (size + counts * advantage)
    chain = stats.binom.pmf(counts, size, after[:, None])
    return np.linalg.matrix_power(chain, 2**12)[:, -1]


@pytest.mark.parametrize("life_cycle", CYCLES)
def test_one_mutant_fixes_with_the_textbook_chance(life_cycle):
    size, advantage, replicates = 10, 0.2, 3000
    config = model(life_cycle, size, {Selected: {"share": 1 / size, "advantage": advantage}})
    shares = shares_after(config, 200 if life_cycle == "wright_fisher" else 900, replicates)
    assert set(shares) == {0, 1}
    chance = (1 - 1 / 1.2) / (1 - 1 / 1.2**size)
    if life_cycle == "wright_fisher":
        chance = exact_wright_fisher(size, advantage)[1]
    low, high = stats.binom(replicates, chance).interval(1 - FALSE_ALARM)
    assert low <= shares.sum() <= high
    assert low > replicates * 1.5 / size  # well above a neutral mutant's


class Graded(Part):
    grade = Trait(0, 3)

    def at_birth(self, child, parent, mate, world):
        child.grade = child.id % 4

    def fitness(self, me, world, fitness):
        return me.grade


def test_both_parents_are_drawn_by_fitness_and_independently():
    world = ForagingWorld(model("wright_fisher", 20_000, {Graded: {}, "sex": {}}), 1)
    grades = world.trait("grade").astype(int)
    step = world.step(np.full(world.slots, EAT))
    pairs = np.zeros((4, 4))
    np.add.at(pairs, (grades[step.parents], grades[world.mates]), 1)
    assert pairs[1:, 1:].sum() == 20_000
    expected = np.outer([1, 2, 3], [1, 2, 3]) / 36 * 20_000
    assert stats.chisquare(pairs[1:, 1:].ravel(), expected.ravel()).pvalue > FALSE_ALARM


def test_fitness_is_the_energy_gathered_in_the_generation():
    config = ForagingConfig(life_cycle="wright_fisher", generation_steps=3, max_population=5000)
    world = ForagingWorld(config.changed({"max_food": 10**6}), 1)
    for _ in range(2):
        steps = [world.step(np.full(world.slots, EAT)) for _ in range(3)]
        assert [step.children.size for step in steps] == [0, 0, 5000]
        meals = (sum(step.rewards for step in steps) / 10).astype(int)
        energy_by_meals = np.bincount(meals, meals)[1:]
        children = np.bincount(meals[steps[-1].parents])
        assert children[0] == 0
        expected = 5000 * energy_by_meals / energy_by_meals.sum()
        assert stats.chisquare(children[1:], expected).pvalue > FALSE_ALARM


class InDebt(Part):
    kind = Locus(alleles=3)

    def each_step(self, me, world):
        if world.time == 0:
            me.energy -= 2 * me.kind
        else:
            me.energy += 3


def test_a_cost_counts_even_if_it_comes_before_the_income():
    config = model("wright_fisher", 6000, {InDebt: {}}, generation_steps=2)
    children = np.bincount(evolve(config, steps=2, seed=1).individuals.kind, minlength=3)
    assert children[2] == 0  # who owed 1
    assert stats.binomtest(children[1], 6000, 1 / 4).pvalue > FALSE_ALARM


class OneByOne:
    """A genome is its bearer's two parents' stamps. It is copied in place, birth by birth."""

    def __init__(self, spec):
        self.stamp, self.of_parents = np.full(spec.slots, -1), np.full((spec.slots, 2), -1)
        self.born = 0

    def act(self, observations, alive):
        return np.full(alive.size, EAT)

    def learn(self, experience):
        pass

    def inherit(self, children, parents):
        self.recombine(children, parents, parents)

    def recombine(self, children, parents, mates):
        for child, parent, mate in zip(children, parents, mates, strict=True):
            self.of_parents[child] = self.stamp[parent], self.stamp[mate]
            self.stamp[child], self.born = self.born, self.born + 1


@pytest.mark.parametrize("life_cycle", CYCLES)
def test_a_learner_can_copy_genomes_one_by_one(life_cycle):
    evolution = Evolution(model(life_cycle, 5, {"sex": {}}), OneByOne, seed=1)
    for _ in range(40):
        evolution.advance(1)
        living = evolution.world.individuals()
        assert evolution.learner.stamp[living["slot"]].tolist() == living["id"].tolist()
        parents = np.column_stack([living["parent"], living["mate"]])
        assert evolution.learner.of_parents[living["slot"]].tolist() == parents.tolist()


@pytest.mark.parametrize("life_cycle", CYCLES)
def test_a_compiled_learner_gives_each_gene_from_one_of_the_parents(life_cycle):
    config = model(life_cycle, 6, {"sex": {}}, food_sources=400)
    evolution = Evolution(config, "reactive", learner_settings={"mutations": 0}, seed=1)
    world, learner = evolution.world, evolution.learner
    for _ in range(20):
        before = world.individuals()
        brains = learner.get_brains(before["slot"])
        brains["genome"][...] = before["id"][:, None]
        learner.set_brains(before["slot"], brains)
        evolution.advance(1)
        young = world.individuals(np.flatnonzero(world.alive & (world.trait("age") == 0)))
        genomes = learner.get_brains(young["slot"])["genome"]
        for genome, parent, mate in zip(genomes, young["parent"], young["mate"], strict=True):
            assert set(genome) == {parent, mate}


def test_foragers_with_brains_evolve_in_generations():
    config = ForagingConfig(life_cycle="wright_fisher", generation_steps=20, fixed_season=0)
    run = evolve(config, "reactive", steps=1000, seed=1, diets=True, genealogy=True)
    assert set(run.history.population) == {100}
    assert run.late.mean_aptitude > 0.85
    assert run.diets.groupby("died_at").size().to_dict() == dict.fromkeys(range(19, 1000, 20), 100)
    assert run.tree_sequence().num_samples == 100


def test_doing_without_brains_changes_nothing_else():
    config = model("wright_fisher", 50, {Selected: {"advantage": 0.1}})
    without, with_brains = (evolve(config, name, steps=30, seed=1) for name in (None, "perceptron"))
    assert (without.learner, with_brains.learner) == ("frozen", "perceptron")
    assert without.history.equals(with_brains.history)
    assert evolve(config.changed({"parts.mixing": {}}), steps=1).learner == "perceptron"


def test_the_size_may_be_given_under_either_name():
    for given in ({"max_population": 2000}, {"initial_population": 2000}):
        config = ForagingConfig(life_cycle="moran", **given)
        assert config.initial_population == config.max_population == 2000
    assert config.changed({"max_population": 7}).initial_population == 7
    with pytest.raises(ValueError, match="initial_population=100 must equal max_population=500"):
        ForagingConfig(life_cycle="moran", initial_population=100, max_population=500)


class Returns(Part):
    answer: float = 1.0
    power: float = 1.0

    def fitness(self, me, world, fitness):
        return np.power(self.answer, self.power)


class Mortal(Part):
    def death_chance(self, me, world, chance):
        return chance


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("answer", "power", "problem"),
    [(-1, 1, "negative"), (-1, 0.5, "nan"), (10, 999, "infinite"), (0, 1, "fitness of 0")],
)
def test_a_fitness_that_cannot_be_is_refused_with_its_place(answer, power, problem):
    config = model("moran", 5, {Returns: {"answer": answer, "power": power}})
    with pytest.raises(PartError, match=rf"test_life_cycles.py.*Returns.fitness.*{problem}"):
        evolve(config, steps=2)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"generation_steps": 5}, "generation_steps would have no effect"),
        ({"life_cycle": "moran", "max_age": 5}, "max_age would have no effect"),
        ({"life_cycle": "wright_fisher", "min_population": 5}, "min_population would have no"),
        ({"life_cycle": "moran", "immortal": True}, "immortal"),
        ({"life_cycle": "moran", "parts": {Mortal: {}}}, "death_chance.*use fitness"),
        ({"parts": {Returns: {}}}, "fitness.*needs 'wright_fisher' or 'moran'"),
    ],
)
def test_what_a_life_cycle_cannot_use_is_refused(fields, problem):
    with pytest.raises(ValueError, match=problem):
        evolve(ForagingConfig(**fields), steps=1)
    with pytest.raises(ValueError, match=problem):
        ForagingEnv(**fields)


@pytest.mark.parametrize("life_cycle", CYCLES)
def test_the_views_show_one_population_of_constant_size(life_cycle):
    fields = {"life_cycle": life_cycle, "generation_steps": 2, "max_population": 7}
    parallel_api_test(ForagingSlotsEnv(**fields), 10)
    lives, slots = ForagingEnv(**fields), ForagingSlotsEnv(**fields)
    lives.reset(seed=1)
    infos = slots.reset(seed=1)[1]
    for _ in range(12):
        before = [info["aptitude"] for info in infos.values()]
        _, rewards, _, _, infos = slots.step(dict.fromkeys(slots.agents, EAT))
        of_lives = lives.step(dict.fromkeys(lives.agents, EAT))[1]
        assert sum(rewards.values()) == sum(of_lives.values())
        assert len(lives.agents) == sum(info["alive"] for info in infos.values()) == len(infos) == 7
        for place, info in enumerate(infos.values()):
            assert info["born"] == info["died"]
            source = before[info["parent_slot"] if info["born"] else place]
            assert abs(info["aptitude"] - source) <= 0.05 * info["born"]
