"""Loci against Mendel, mutations of traits, and what is recorded of them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Locus, Normal, Part, PartError, State, Trait
from handaxe.envs.foraging.state import EAT
from handaxe.experiments import Evolution, evolve, load, run_study
from handaxe.experiments.forks import SavedWorld

FALSE_ALARM = 1e-4
MODEL = {"life_cycle": "wright_fisher", "generation_steps": 1, "food_sources": 0}


def world_with(size, *parts, **declarations):
    kind = type("Declaring", (Part,), declarations)
    table = {part: {} for part in (kind, *parts)}
    return ForagingWorld(ForagingConfig(**MODEL, max_population=size, parts=table), 1)


def columns(world, name, slots):
    found = world.individuals(slots)
    return np.column_stack([array for key, array in found.items() if key.startswith(name)])


def breed(world):
    return world.step(np.full(world.slots, EAT))


def assert_binomial(hits, chance):
    assert stats.binomtest(int(hits.sum()), hits.size, chance).pvalue > FALSE_ALARM


def test_founders_have_the_given_shares_in_independent_combinations():
    world = world_with(4000, gene=Locus(3, (0.5, 0.3, 0.2), size=2, ploidy=2))
    alleles = columns(world, "gene", None)
    assert alleles.dtype.kind == "i"
    for locus in (alleles[:, :2], alleles[:, 2:]):
        assert np.bincount(locus.ravel()).tolist() == [4000, 2400, 1600]
    assert world.census().means[0, -3:].tolist() == [0.5, 0.3, 0.2]
    for other in (1, 2):  # the other copy, and the next locus
        table = pd.crosstab(alleles[:, 0], alleles[:, other])
        assert stats.chi2_contingency(table).pvalue > FALSE_ALARM


@pytest.mark.parametrize("recombination", [0, 0.1, 0.5, "one_point"])
@pytest.mark.parametrize("ploidy", [1, 2])
def test_gametes_are_fair_and_cross_over_at_the_given_rate(ploidy, recombination):
    locus = Locus(size=4, ploidy=ploidy, recombination=recombination)
    world = world_with(8000, "sex", gene=locus)
    # Each strand has one allele throughout, so that a child's alleles tell where they came from.
    strands = np.arange(8000) % 2
    names = locus.columns("gene")
    given = {name: strands ^ (place % 2 if ploidy == 2 else 0) for place, name in enumerate(names)}
    world.set_traits(np.arange(8000), **given)
    step = breed(world)
    young = columns(world, "gene", step.children)
    first, second = strands[step.parents, None], strands[world.mates, None]
    if ploidy == 1:
        gametes = (young ^ first)[(first != second).ravel()]
    else:
        gametes = np.concatenate([young[:, 0::2] ^ first, young[:, 1::2] ^ second])
        assert_binomial(young[:, 0] == young[:, 1], 0.5)
    crossovers = np.diff(gametes) != 0
    for place in range(3):
        assert_binomial(gametes[:, place], 0.5)
        assert_binomial(
            crossovers[:, place], 1 / 5 if recombination == "one_point" else recombination
        )
    both = 0 if recombination == "one_point" else recombination**2
    assert_binomial(crossovers[:, 0] & crossovers[:, 2], both)


def test_without_sex_a_child_is_a_clone_but_for_mutations():
    world = world_with(20_000, gene=Locus(4, size=2, ploidy=2, mutation=0.1))
    step = breed(world)
    change = (columns(world, "gene", step.children) - columns(world, "gene", step.parents)) % 4
    expected = np.array([0.9, 0.1 / 3, 0.1 / 3, 0.1 / 3]) * change.size
    assert stats.chisquare(np.bincount(change.ravel()), expected).pvalue > FALSE_ALARM


def test_a_normal_mutation_has_its_rate_and_its_law():
    world = world_with(20_000, x=Trait(mutation=Normal(0.3, rate=0.2)))
    step = breed(world)
    change = world.trait("x")[step.children] - world.trait("x")[step.parents]
    assert_binomial(change != 0, 0.2)
    assert stats.kstest(change[change != 0], stats.norm(0, 0.3).cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    ("mutation", "bounds", "even"),
    [(0.3, None, False), (0.3, "reflect", True), (Normal(3), None, True), (0.3, "wrap", True)],
)
def test_only_clipping_piles_up_a_neutral_trait(mutation, bounds, even):
    world = world_with(20_000, x=Trait(1, 2, 1.5, mutation, bounds=bounds))
    world.set_traits(np.arange(20_000), x=np.linspace(1, 2, 20_000))
    children = breed(world).children
    assert (
        stats.kstest(world.trait("x")[children], "uniform", (1, 1)).pvalue > FALSE_ALARM
    ) == even


def test_a_reflection_is_exact_when_the_other_end_is_open():
    world = world_with(20_000, x=Trait(0, mutation=Normal(0.1)))
    assert stats.kstest(world.individuals()["x"], "halfnorm", (0, 0.1)).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    ("declaration", "problem"),
    [
        (Locus(initial=(0.5, 0.6)), "initial of x must add up to 1"),
        (Locus(3, (0.5, 0.5)), "initial of x must be 3 shares"),
        (Locus(initial=(1.5, -0.5)), "initial of x must be a finite number"),
        (Locus(ploidy=3), "ploidy of x"),
        (Locus(size=2, recombination=0.7), "recombination of x"),
        (Locus(recombination=0.1), "needs several loci"),
        (Trait(mutation=Normal(0.1, rate=2)), "rate of the mutation of x"),
        (Trait(0, 1, mutation=0.1, bounds="bounce"), "bounds of x must be one of"),
        (Trait(0, 1, bounds="reflect"), "no effect"),
        (Trait(0, histogram=10), "x has a histogram, so it needs"),
    ],
)
def test_a_declaration_that_cannot_be_is_refused(declaration, problem):
    with pytest.raises(ValueError, match=f"Declaring: .*{problem}"):
        world_with(10, x=declaration)


class Model(Part):
    allele: int = 1
    gene = Locus(initial=0.3, mutation=0.01)
    pair = Locus(3, ploidy=2)
    x = Trait(0, 2, 1, mutation=Normal(0.2, rate=0.5), histogram=8)
    weather = State(recorded=True)
    winds = State(shape=2, recorded=True)
    hidden = State(7)

    def before_step(self, world):
        self.weather = world.time / 2
        self.winds[1] += 1

    def at_birth(self, child, parent, mate, world):
        if child.id == 3:
            child.gene = self.allele
        child.aptitude = (0.1, 0.9)[parent.gene] + 0.01 * parent.pair.sum()


@pytest.mark.parametrize("life_cycle", ["continuous", "wright_fisher", "moran"])
def test_records_agree_with_the_living_however_a_run_is_made(life_cycle):
    fields = {"max_energy": 60} if life_cycle == "continuous" else {"generation_steps": 2}
    parts = {Model: {}, "sex": {}}
    config = ForagingConfig(life_cycle=life_cycle, max_population=100, parts=parts, **fields)
    measures = {
        "ones": lambda living: living["gene"].mean(),
        "twos": lambda living: np.mean([living["pair_0"] == 2, living["pair_1"] == 2]),
        "low": lambda living: (living["x"] < 0.75).sum(),
        "seen": lambda living: living["weather"] + living["hidden"] + living["winds"][1],
    }
    keywords = {"seed": 1, "record_every": 3, "measures": measures, "diets": True}
    run = evolve(config, steps=20, **keywords)
    history = run.history
    assert history.share_gene_1.tolist() == history.ones.tolist()
    assert history.share_pair_2.tolist() == history.twos.tolist()
    assert run.histograms["x"].loc[:, :0.75].sum(axis=1).tolist() == history.low.tolist()
    assert history.weather.tolist() == (history.step / 2).tolist()
    assert history.seen.tolist() == (history.weather + 7 + history.winds_1).tolist()
    assert run.shares("x").sum() == pytest.approx(1)

    first, second = Evolution(config, **keywords), Evolution(config, **keywords)
    first.advance(7)
    second.set_state(pickle.loads(pickle.dumps(first.get_state())))
    second.advance(13)
    for other in (second.result(), evolve(config, steps=20, compiled=False, **keywords)):
        pd.testing.assert_frame_equal(other.history, history)
        pd.testing.assert_frame_equal(other.diets, run.diets)
        pd.testing.assert_frame_equal(other.histograms["x"], run.histograms["x"])


def test_a_fork_keeps_states_alleles_and_histograms(tmp_path):
    config = ForagingConfig(**MODEL, parts={Model: {}})
    evolution = Evolution(config, seed=1)
    evolution.advance(10)
    SavedWorld.of(evolution).write(tmp_path / "world.npz")
    fork = SavedWorld.read(tmp_path / "world.npz").fork()
    fork.advance(15)
    whole, run = evolve(config, steps=25, seed=1), fork.result()
    pd.testing.assert_frame_equal(run.history, whole.history)
    (mesh,) = run.plot(Figure().subplots(), "x").collections
    assert mesh.get_array()[:, 20].tolist() == (whole.histograms["x"].loc[20] / 100).tolist()


def test_an_allele_that_does_not_exist_is_refused():
    with pytest.raises(PartError, match=r"Model.at_birth.*gene"):
        evolve(ForagingConfig(**MODEL, parts={Model: {"allele": 2}}), steps=1)


@pytest.mark.parametrize(
    ("life_cycle", "topology"), [("wright_fisher", "line"), ("moran", "complete")]
)
def test_islands_keep_their_size_and_pool_their_records(tmp_path, life_cycle, topology):
    world = MODEL | {"life_cycle": life_cycle, "max_population": 21, "parts": {Model: {}}}
    islands = {"count": 3, "migration_rate": 0.3, "interval": 1, "topology": topology}
    study = {"world": world, "islands": islands, "steps": 100, "record_every": 9, "replicates": 1}
    run_study(study | {"keep": ["genealogy"]}, tmp_path, workers=1)
    each, history, bins = (load(tmp_path, name) for name in ("islands", "history", "histograms"))
    assert set(each.population) == {21}
    assert set(each.culled) == {0}
    assert history.share_gene_1.tolist() == pytest.approx(each.groupby("step").share_gene_1.mean())
    assert history.weather.tolist() == pytest.approx(history.step / 2)
    assert bins.groupby(["trait", "step"]).agents.agg(["sum", "size"]).eq([63, 8]).all(axis=None)
    leaving = 0.3 * (2 / 3 if topology == "line" else 1)  # half of those at an end stay
    assert load(tmp_path, "summary").migrants[0] == pytest.approx(99 * 63 * leaving, rel=0.15)


class Edited(Part):
    way: int = 0
    gene = Locus(alleles=3, size=4)

    def each_step(self, me, world):
        if me.id != 1:
            return
        if self.way == 0:
            me.gene = (2, 1, 0, 1)
        if self.way == 1:
            me.gene = np.zeros(4)
        if self.way == 2:
            me.gene = world.individual(0).gene
        if self.way == 3:
            me.gene = np.full(4, 0.9)
        if self.way == 4:
            me.gene[0] = 0.9


def edited(way, compiled):
    config = ForagingConfig(immortal=True, initial_population=9, parts={Edited: {"way": way}})
    world = ForagingWorld(config, 1, compiled=compiled)

    def genes():
        return np.array([world.individuals()[f"gene_{place}"] for place in range(4)]).T

    before = genes()
    world.step(np.zeros(world.slots, int))
    return before, genes()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("way", range(3))
def test_a_whole_chromosome_can_be_set_and_no_other_changes(way, compiled):
    expected, after = edited(way, compiled)
    expected[1] = [(2, 1, 0, 1), 0, expected[0]][way]
    np.testing.assert_array_equal(after, expected)


@pytest.mark.parametrize(("way", "compiled"), [(3, True), (3, False), (4, True)])
def test_a_fraction_of_an_allele_is_refused(way, compiled):
    with pytest.raises(ValueError, match="gene must be a whole number"):
        edited(way, compiled)
