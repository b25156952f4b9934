"""`invade` against growth rates that are known, and the predictions that are made from it."""

import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from handaxe import theory
from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Locus, Normal, Part, State, Trait
from handaxe.experiments import RunSpec, invade, load, pairwise_invasibility, report, run_study
from handaxe.experiments.invasion.plan import LINE, InvasionPlan
from handaxe.experiments.invasion.running import Invasion
from handaxe.experiments.pairwise import MeasuredInvasibility

FALSE_ALARM = 1e-4
SMALL = {"size": 10, "food_sources": 100, "max_population": 400}
EATER = {"policy": [0, 0, 0, 0, 1], "epsilon": 0.1}


class Model(Part):
    weather: float = 0.0  # a mutant's advantage is this much greater or smaller, at random
    peak: float = 0.0

    x = Trait(-1, 5, 0, mutation=Normal(0.1))
    pair = Trait(0, 1, 0, mutation=0.1, size=2)
    gene = Locus(alleles=2, ploidy=2, mutation=0.01)
    mood = Trait(0, 1)
    luck = State()

    def before_step(self, world):
        self.luck = self.weather if world.random() < 0.5 else -self.weather

    def fitness(self, me, world, fitness):
        genes = 1 + 0.2 * (me.gene[0] + me.gene[1]) + 0.3 * me.pair[1]
        return genes * (1 + me.x * (1 + self.luck)) * math.exp(-self.peak * me.x**2)


def model(size=1000, cycle="wright_fisher", length=1, sex=False, **settings):
    parts = {Model: settings} | ({"sex": {}} if sex else {})
    return ForagingConfig(
        life_cycle=cycle, generation_steps=length, food_sources=0, max_population=size, parts=parts
    )


PLAIN = {"x": 0, "pair": 0, "gene": 0}


def assert_rate(growth, expected, power=0.25):
    """The test would also catch an error of `power` times the rate."""
    margin = stats.sem(growth.rates) * stats.t.isf(FALSE_ALARM / 2, growth.rates.size - 1)
    assert abs(growth.estimate - expected) < margin < power * abs(expected)


@pytest.mark.parametrize(("size", "x"), [(100, -0.3), (1000, 0.1)])
def test_the_interval_covers_the_rate_under_wright_fisher(size, x):
    """Each interval is from 4 of the replicates."""
    trials = 50
    keywords = {"steps": 100, "settle": 2, "replicates": 4 * trials, "seed": 1}
    growth = invade(model(size), resident=PLAIN, mutant={"x": x}, **keywords)
    assert_rate(growth, math.log(1 + x), power=0.2)
    margin = stats.sem(growth.rates) * stats.t.isf(0.025, 4 * trials - 1)
    assert (growth.low, growth.high) == pytest.approx(growth.estimate + np.array([-1, 1]) * margin)
    tests = stats.ttest_1samp(growth.rates.reshape(trials, 4), math.log(1 + x), axis=1)
    assert stats.binomtest(int((tests.pvalue > 0.05).sum()), trials, 0.95).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    ("config", "mutant", "expected"),
    [
        (model(), {"pair": [0, 1]}, math.log(1.3)),
        (model(), {"gene": 1}, math.log(1.4)),
        (model(sex=True), {"gene": [0, 1]}, math.log(1.2)),
        (model(sex=True), {"gene": 1}, math.log(1.2)),  # a rare allele is in heterozygotes
        (model(length=4), {"x": 1}, math.log(2) / 4),
        (model(weather=1.8), {"x": 1}, math.log(3.8 * 0.2) / 2),  # the arithmetic mean is 2
    ],
)
def test_known_rates(config, mutant, expected):
    steps = 2000 if expected < 0 else 300
    growth = invade(
        config, resident=PLAIN, mutant=mutant, steps=steps, settle=8, share=0.03, seed=1
    )
    assert_rate(growth, expected, power=0.6)


def test_a_mutant_gains_a_share_of_one_birth_a_step_under_moran():
    keywords = {"steps": 20_000, "settle": 2, "seed": 1}
    growth = invade(model(400, "moran"), resident=PLAIN, mutant={"x": 1}, **keywords)
    # It is born at twice the rate of others, and the control is not.
    assert_rate(growth, 1 / 400 / (1 + growth.share), power=0.5)


def test_a_moran_generation_is_the_least_that_settles_or_is_counted():
    plan = InvasionPlan(RunSpec(world=model(300, "moran", length=100)), PLAIN, {"x": 1})
    assert (plan.settle, plan.steps) == (60_000, 30_000)


@pytest.mark.parametrize(
    ("resident", "mutant", "message"), [([0, 1], 1, "segregate"), (0, [1, 1], "one new copy")]
)
def test_genotypes_that_sex_would_break_up_are_refused(resident, mutant, message):
    with pytest.raises(ValueError, match=message):
        invade(model(sex=True), resident={"gene": resident}, mutant={"gene": mutant})


def test_a_lethal_mutant_has_no_lower_limit():
    growth = invade(model(), resident=PLAIN, mutant={"x": -1}, steps=1, settle=2, seed=1)
    assert growth.low == -math.inf < growth.high < -2


def test_the_lines_breed_true_and_stay_rare_whatever_mutates():
    config = ForagingConfig(**SMALL, lamarckian=True, parts={"sex": {}, "plasticity": {}})
    spec = RunSpec(world=config, learner_settings={"heritable": {"epsilon": 0.05}})
    mutant = {"aptitude": 0.9, "epsilon": 0.05}
    invasion = Invasion(InvasionPlan(spec, {"aptitude": 0.6}, mutant, settle=400), seed=1)
    for step in range(150, 800, 50):
        invasion.advance_to(step)
        living = invasion.world.individuals()
        mutants = living[LINE] == 1
        assert (living["aptitude"] == np.where(mutants, 0.9, 0.6)).all()
        assert (living["epsilon"] == np.where(mutants, 0.05, 0.1)).all()
        assert 0 < mutants.mean() < 0.1 if step >= 200 else not mutants.any()
    assert living["plasticity"].std() > 0


def test_it_agrees_with_the_mean_field_in_a_large_mixed_world():
    world = {"size": 40, "food_sources": 1600, "max_population": 8000, "skill_gain": 0}
    world |= {"initial_population": 2000, "parts": {"mixing": {}}}
    keywords = {"learner_settings": EATER, "steps": 2000, "settle": 600, "seed": 1}
    growth = invade(
        ForagingConfig(**world),
        "frozen",
        resident={"aptitude": 0.7},
        mutant={"aptitude": 0.5},
        **keywords,
    )
    assert_rate(growth, theory.foraging(**world).invasion_fitness(0.5, 0.7), power=0.35)


def test_another_learner_invades_or_is_neutral():
    keywords = {"steps": 1000, "settle": 400, "share": 0.05, "seed": 1}
    config, held = ForagingConfig(**SMALL), {"aptitude": 0.5}
    assert invade(config, "reactive", resident=held, mutant="perceptron", **keywords).low > 0
    assert invade(config, "perceptron", resident=held, mutant="reactive", **keywords).high < 0
    twin = {"learner": "frozen", "learner_settings": EATER}
    growth = invade(config, "frozen", learner_settings=EATER, mutant=twin, **keywords)
    assert stats.ttest_1samp(growth.rates, 0).pvalue > FALSE_ALARM


def test_a_mutant_with_a_like_brain_keeps_what_the_residents_evolved():
    settings = {"epsilon": 0.5, "heritable": {"epsilon": 0.05}}
    spec = RunSpec(world=ForagingConfig(**SMALL), learner="reactive", learner_settings=settings)
    twin = {"learner": "reactive", "learner_settings": settings}
    invasion = Invasion(InvasionPlan(spec, {}, twin, settle=4000, share=0.25), seed=1)
    invasion.advance_to(2000)  # when the lines are founded
    world = invasion.world
    eats = invasion._learner.values(world.observations()).argmax(axis=1) == 4
    mutants = world.alive & (world.trait(LINE) == 1)
    # A founder's best action is any of five, and its epsilon is 0.5.
    beats_founders = stats.binomtest(eats[mutants].sum(), mutants.sum(), 1 / 5, "greater")
    assert beats_founders.pvalue < FALSE_ALARM
    assert world.trait("epsilon")[mutants].mean() < 0.25


def test_whole_cycles_are_counted():
    config = ForagingConfig(**SMALL, parts={"seasons": {"lengths": (30, 40)}})
    assert invade(config, mutant={"aptitude": 0.5}, steps=100, settle=20, seed=1).steps == 140


def test_a_replicate_does_not_depend_on_its_pauses():
    plan = InvasionPlan(RunSpec(world=ForagingConfig(**SMALL)), {}, "tabular", 200, 300)
    whole, first, second = (Invasion(plan, seed=1) for _ in range(3))
    whole.advance_to(500)
    for step in range(7, 333, 13):
        first.advance_to(step)
    second.set_state(first.get_state())
    second.advance_to(500)
    assert second.result() == whole.result()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"mutant": {"y": 1}}, "a heritable trait must be one of aptitude, x, .* got 'y'"),
        ({"mutant": {"mood": 1}}, "mood is not heritable"),
        ({"mutant": {"epsilon": 0.2}}, "if `heritable` names it"),
        ({"mutant": {"x": 6}}, "the mutant's x must be numbers from -1.0 to 5.0, got 6"),
        ({"mutant": {"x": 0}, "resident": {"aptitude": 1}}, "the resident's aptitude must be"),
        ({"mutant": {"x": [0, 1]}}, "x must be one number"),
        ({"mutant": {"gene": 1}}, "resident must give the allele"),
        ({"mutant": {"gene": 0.5}, "resident": {"gene": 0}}, "whole numbers from 0 to 1"),
        ({"mutant": {"x": 1, "X": 2}}, "mutant gives x twice"),
        ({"mutant": {}}, "mutant must give"),
        ({"mutant": "percepton"}, "did you mean 'perceptron'"),
    ],
)
def test_bad_contestants_are_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        invade(model(), **keywords)


def test_residents_who_die_out_are_an_error():
    starving = ForagingConfig(food_sources=1, max_food=1, food_energy=0.1)
    with pytest.raises(theory.ResidentsDieOut, match="nothing to invade"):
        invade(starving, mutant={"aptitude": 0.5}, seed=1)
    with pytest.raises(theory.ResidentsDieOut, match="every aptitude"):
        pairwise_invasibility(starving, trait="aptitude", values=[0.2, 0.5, 0.8], replicates=2)


def test_a_study_finds_the_peak_and_is_resumed(tmp_path):
    """(1 + x) exp(-x² / 4) is greatest at 1."""
    keywords = {"trait": "x", "values": [0.4, 0.8, 1.2, 1.6], "steps": 150, "settle": 2}
    keywords |= {"resident": {"pair": 0, "gene": 0}, "replicates": 5, "out": tmp_path, "share": 0.2}
    table = pairwise_invasibility(model(2000, peak=0.25), **keywords)
    (found,) = table.singular_values()
    assert found.kind == "stable"
    assert found.low < found.value < found.high
    assert abs(found.value - 1) < found.high - found.low < 0.4
    assert table.plot(Figure().subplots()).get_xlabel() == "resident's x"
    assert (pairwise_invasibility(model(2000, peak=0.25), **keywords).rates == table.rates).all()


class Game(Part):
    """Rare mutants y among x grow at (y - x)(y - 9x): a curvature of 2, at a branching point."""

    x = Trait(-1, 1, 0, mutation=0.1)
    mean = State()

    def before_step(self, world):
        total = 0.0
        for each in world.everyone():
            total += each.x
        self.mean = total / world.population

    def fitness(self, me, world, fitness):
        return math.exp(me.x**2 - 10 * me.x * self.mean)


def test_branching_is_found_though_mutants_are_common_enough_to_hide_it():
    """At a share of 0.2 they grow as if the curvature were 2 - 2 · 0.2 · 10."""
    config = ForagingConfig(
        life_cycle="wright_fisher",
        generation_steps=1,
        food_sources=0,
        max_population=1000,
        parts={Game: {}},
    )
    keywords = {"steps": 400, "settle": 20, "share": 0.2, "replicates": 6}
    table = pairwise_invasibility(config, trait="x", values=[-0.1, 0, 0.1], **keywords)
    assert [found.kind for found in table.singular_values()] == ["branching"]
    curvatures = (table.rates[0, 1] + table.rates[2, 1]) / 0.1**2
    assert stats.ttest_1samp(curvatures, 2).pvalue > FALSE_ALARM


def test_an_invasion_is_a_kind_of_study(tmp_path):
    study = {"experiment": "invade", "world": SMALL, "steps": 100, "settle": 100, "replicates": 2}
    study |= {"sweep": {"mutant.aptitude": [0.5, 0.9]}}
    summary = run_study(study, tmp_path / "one", progress=False).results.summarise("growth")
    runs = load(tmp_path / "one", "summary")
    assert summary["mean"].tolist() == pytest.approx(runs.groupby("mutant.aptitude").growth.mean())
    run_study(study | {"checkpoint_seconds": 0}, tmp_path / "paused", progress=False)
    assert load(tmp_path / "paused", "summary").growth.equals(runs.growth)
    report(tmp_path / "one", tmp_path / "report.html")


def measured(fitness, noise, seed=0):
    values = np.linspace(10, 70, 7)
    exact = fitness(values[:, None] - 37, values - 37)
    rates = exact[..., None] + np.random.default_rng(seed).normal(0, noise, (7, 7, 8))
    rates[np.diag_indices(7)] = 0
    return MeasuredInvasibility(values, rates.mean(axis=-1), "x", rates=rates)


@pytest.mark.parametrize(
    ("pull", "curvature", "kind", "attracts"),
    [
        (-1, -1, "stable", True),
        (-1, 1, "branching", True),
        (1, -1, "repelling", False),
        (-1, 0, "undecided", True),
    ],
)
def test_singular_values_are_classed(pull, curvature, kind, attracts):
    table = measured(lambda y, x: pull * x * (y - x) + curvature * (y - x) ** 2 / 2, noise=20)
    (found,) = table.singular_values()
    assert (found.kind, found.attracts) == (kind, attracts)
    assert abs(found.value - 37) < found.high - found.low < 4


def test_noise_alone_is_seldom_given_a_class():
    kinds = [
        {found.kind for found in measured(lambda y, x: 0 * (y - x), 1, seed).singular_values()}
        for seed in range(100)
    ]
    assert sum(bool(each - {"undecided"}) for each in kinds) <= 5
    assert sum("undecided" in each for each in kinds) > 25


def test_no_singular_value_is_sought_across_residents_who_die_out():
    table = measured(lambda y, x: -x * (y - x), noise=1)
    table.rates[:, 3] = np.nan
    assert table.singular_values() == []
    assert table.gradient["slope"].isna().tolist() == [False] * 3 + [True] + [False] * 3
