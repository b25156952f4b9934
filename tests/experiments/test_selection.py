"""Price's equation, term by term, against cases whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Locus, Part, State, Trait
from handaxe.experiments import Evolution, evolve, load, run_study
from handaxe.experiments.forks import SavedWorld

FALSE_ALARM, ROUNDING = 1e-4, 1e-12
SMALL = {"size": 8, "food_sources": 64, "initial_population": 60, "max_population": 120}
GENERATIONS = {"generation_steps": 1, "food_sources": 0, "max_population": 200}
CYCLES = {
    "continuous": SMALL,
    "floor": SMALL | {"food_sources": 2, "min_population": 50, "max_age": 100},
    "wright_fisher": GENERATIONS | {"life_cycle": "wright_fisher", "generation_steps": 3},
    "moran": GENERATIONS | {"life_cycle": "moran"},
}


class Marks(Part):
    rate: float = 0.05

    x = Trait(0, 1, 0.5, mutation="rate")
    pair = Trait(0, 1, 0.5, mutation="rate", size=2)
    gene = Locus(alleles=2, size=3, ploidy=2, mutation="rate")
    colour = Locus(alleles=3, mutation="rate")
    mood = Trait(0, 1)
    hidden = Trait(0, 1, mutation=0.1, recorded=False)


class Hazards(Part):
    """Fates that depend on x alone, by as much as the settings say."""

    death: float = 0.0
    deadly: float = 0.0
    birth: float = 0.0
    fertile: float = 0.0

    def death_chance(self, me, world, chance):
        return self.death + self.deadly * me.x

    def birth_chance(self, me, world, chance):
        return self.birth + self.fertile * me.x


class Fitter(Part):
    def fitness(self, me, world, fitness):
        return 1 + me.x


class Courted(Part):
    def choose_mate(self, me, world):
        return world.choice(world.all_others(me), "x")


def varied(config, selection=("x",), **keywords):
    """A run whose founders have every x, which never mutates."""
    evolution = Evolution(config, seed=1, selection=selection, record_every=1, **keywords)
    living = np.flatnonzero(evolution.world.alive)
    values = np.random.default_rng(0).random((2, living.size))
    evolution.world.set_traits(living, x=values[0], pair_0=values[1], energy=1e6)
    return evolution


def hazards(founders, room, *parts, **chances):
    table = {Marks: {"rate": 0}, Hazards: chances} | {part: {} for part in parts}
    return ForagingConfig(initial_population=founders, max_population=room, parts=table)


def assert_adds_up(table, means):
    assert np.allclose(table["change"], np.diff(means), 0, ROUNDING, equal_nan=True)
    parts = table[["selection", "transmission"]].sum(axis=1, skipna=False)
    parts += table.get("migration", 0) + table.get("among_islands", 0)
    assert np.allclose(parts, np.diff(means), 0, ROUNDING, True)
    assert np.allclose(table[["survival", "fecundity", "cull"]].sum(axis=1), table["selection"])


def assert_mean(samples, expected):
    assert stats.ttest_1samp(samples, expected).pvalue > FALSE_ALARM


@pytest.mark.parametrize("cycle", CYCLES)
@pytest.mark.parametrize("sex", [{}, {"sex": {"segregation": 0}}])
def test_the_terms_add_up_and_change_nothing_else(cycle, sex):
    config = ForagingConfig(**CYCLES[cycle], parts={Marks: {}} | sex)
    names = ["aptitude", "x", "pair", "gene", "colour_2"]
    run = evolve(config, steps=95, seed=1, selection=names)
    plain = evolve(config, steps=95, seed=1)
    for table in ("history", "averages", "individuals"):
        pd.testing.assert_frame_equal(getattr(run, table), getattr(plain, table))
    columns = {"aptitude": "mean_aptitude", "x": "mean_x", "pair_1": "mean_pair_1"}
    for name, column in (columns | {"gene": "share_gene_1", "colour_2": "share_colour_2"}).items():
        table = run.selection(name)
        assert_adds_up(table, run.history[column])
        assert table["step"].tolist() == run.history["step"].tolist()[:-1]
        assert table["selection"].abs().max() > 1e-5 < table["transmission"].abs().max()


@pytest.mark.parametrize("cycle", CYCLES)
def test_without_mutation_there_is_no_transmission(cycle):
    config = ForagingConfig(**CYCLES[cycle], parts={Marks: {"rate": 0}})
    evolution = varied(config, ["x", "pair_0", "gene", "colour"])
    evolution.world.set_traits(np.flatnonzero(evolution.world.alive), energy=20)
    evolution.advance(80)
    for name in ("x", "pair_0", "gene", "colour_0"):
        table = evolution.result().selection(name)
        assert table["transmission"].abs().max() < ROUNDING < table["change"].abs().max()


@pytest.mark.parametrize("cycle", CYCLES)
def test_each_of_two_parents_has_half_of_a_child(cycle):
    """Aptitude is the mean of the parents', so only that leaves no transmission."""
    parts = {Marks: {}, "sex": {"segregation": 0}}
    config = ForagingConfig(**CYCLES[cycle], aptitude_mutation=0, parts=parts)
    evolution = varied(config, ["aptitude"])
    living = np.flatnonzero(evolution.world.alive)
    evolution.world.set_traits(living, aptitude=np.linspace(0.1, 0.9, living.size), energy=20)
    evolution.advance(60)
    table = evolution.result().selection("aptitude")
    assert table["transmission"].abs().max() < ROUNDING < table["change"].abs().max()


@pytest.mark.parametrize(
    ("term", "chances", "expected"),
    [
        ("survival", {"deadly": 0.5}, -0.5 / 12 / 0.75),  # cov(w, x) / mean(w), for uniform x
        ("fecundity", {"fertile": 0.5}, 0.5 / 12 / 1.25),
    ],
)
def test_one_cause_gives_one_term(term, chances, expected):
    evolution = varied(hazards(20_000, 40_000, **chances))
    evolution.advance(2)
    (row,) = evolution.result().selection("x").to_dict("records")
    error = np.sqrt(0.25 / 12 / 20_000) / 0.75 * 2  # of the fates, and of the founders' variance
    assert abs(row[term] - expected) < 4 * error < abs(expected) / 2
    assert row[term] == pytest.approx(row["change"], abs=ROUNDING)
    others = {"survival", "fecundity", "cull", "transmission"} - {term}
    assert max(abs(row[name]) for name in others) < ROUNDING


def test_the_cull_alone_is_drift_of_a_known_size():
    """All double, and half are culled, so the mean is that of N drawn from 2N."""
    evolution = varied(hazards(1000, 1000, birth=1))
    for _ in range(300):
        evolution.world.set_traits(np.flatnonzero(evolution.world.alive), energy=100)
        evolution.advance(1)
    run = evolution.result()
    table = run.selection("x")
    assert table[["survival", "fecundity", "transmission"]].abs().max(axis=None) < ROUNDING
    scores = table["cull"] / (run.history["sd_x"][:-1] / np.sqrt(2 * 1000 - 1))
    assert_mean(scores, 0)
    assert_mean(scores**2, 1)


def test_success_as_a_mate_is_fecundity():
    evolution = varied(hazards(5000, 10_000, Courted, birth=1))
    x = evolution.world.individuals()["x"]
    evolution.advance(2)
    row = evolution.result().selection("x").iloc[0]
    expected = x.var() / x.mean() / 4  # children are half of all, and half of each is its mate's
    assert abs(row["fecundity"] - expected) < 4 * x.std() / 4 / np.sqrt(x.size) < expected / 5


def test_wright_fisher_selection_is_the_covariance_and_a_neutral_trait_has_none():
    model = CYCLES["wright_fisher"] | {"generation_steps": 1, "max_population": 2000}
    config = ForagingConfig(**model, parts={Marks: {"rate": 0.2}, Fitter: {}})
    run = evolve(config, steps=400, seed=1, record_every=1, selection=["x", "pair_0"])
    table, before = run.selection("x"), run.history[:-1]
    covariance = before["sd_x"] ** 2 / (1 + before["mean_x"])
    assert_mean(table["selection"] - covariance, 0)
    assert stats.ttest_1samp(table["selection"] - 1.1 * covariance, 0).pvalue < FALSE_ALARM
    assert not table[["survival", "cull"]].any(axis=None)
    assert_mean(run.selection("pair_0")["selection"], 0)


def test_a_mixtures_trait_counts_its_carriers_alone():
    members = {"tabular": {"heritable": {"epsilon": 0}}}
    settings = {"shares": {"tabular": 0.5, "perceptron": 0.5}, "members": members}
    config = ForagingConfig(**SMALL, parts={Marks: {}})
    evolution = varied(config, ["epsilon", "kind"], learner="mixture", learner_settings=settings)
    living = np.flatnonzero(evolution.world.alive)
    evolution.world.set_traits(living, epsilon=np.linspace(0, 0.3, living.size), energy=200)
    evolution.advance(40)
    run = evolution.result()
    for name, column in {"epsilon": "mean_epsilon", "tabular": "share_tabular"}.items():
        assert_adds_up(table := run.selection(name), run.history[column])
        assert table["transmission"].abs().max() < ROUNDING < table["change"].abs().max()


def test_pauses_and_saved_worlds_make_no_difference():
    config = ForagingConfig(**SMALL)
    whole = evolve(config, steps=100, seed=1, selection=["aptitude"]).selection("aptitude")
    evolution = Evolution(config, seed=1, selection=["aptitude"])
    evolution.advance(37)
    saved = SavedWorld.from_bytes(SavedWorld.of(evolution).to_bytes())
    same, other = saved.fork(), saved.fork(world={"aptitude_mutation": 0})
    for fork in (same, other):
        fork.advance(63)
    pd.testing.assert_frame_equal(same.result().selection("aptitude"), whole, check_exact=True)
    table = other.result().selection("aptitude")
    assert_adds_up(table, other.result().history["mean_aptitude"])
    assert table["transmission"][table["step"] >= 40].abs().max() < ROUNDING


@pytest.mark.parametrize("cycle", ["continuous", "wright_fisher"])
def test_migration_is_a_term_on_islands(tmp_path, cycle):
    world = CYCLES[cycle] | {"parts": {Marks: {"rate": 0}}}
    islands = {"count": 3, "migration_rate": 0.2, "interval": 20}
    study = {"world": world, "islands": islands, "steps": 75, "selection": ["gene"]}
    run_study(study | {"keep": ["diets"], "checkpoint_seconds": 0}, tmp_path, progress=False)
    table, histories = load(tmp_path, "island_selection"), load(tmp_path, "islands")
    for island, rows in table.groupby("island"):
        assert_adds_up(rows, histories["share_gene_1"][histories["island"] == island])
    assert table["transmission"].abs().max() < ROUNDING
    assert set(table["step"][table["migration"] != 0]) == {10, 30, 50}
    diets = load(tmp_path, "diets")
    assert diets["children"].sum() == (diets["parent"] >= 0).sum()
    whole = load(tmp_path, "selection")
    assert_adds_up(whole, load(tmp_path)["share_gene_1"])
    assert whole["transmission"].abs().max() < ROUNDING
    if cycle == "wright_fisher":  # islands keep their size, so migration only moves genes about
        assert whole["among_islands"].abs().max() < ROUNDING < whole["selection"].abs().max()


class Custom(Part):
    """All on an island share one x, which sets how fast it grows or dwindles."""

    x = Trait(0, 1, mutation=0)
    usual = State()

    def at_start(self, world):
        self.usual = world.random()

    def at_birth(self, child, parent, mate, world):
        child.x = self.usual
        child.energy = 100

    def death_chance(self, me, world, chance):
        return 0.6 * (1 - me.x)

    def birth_chance(self, me, world, chance):
        return 0.4 * me.x


def test_islands_that_outgrow_others_move_the_mean_with_no_selection_on_any(tmp_path):
    study = {"world": SMALL | {"parts": {Custom: {}}}, "steps": 60, "selection": ["x", "aptitude"]}
    run_study(study | {"islands": {"count": 8, "migration_rate": 0}}, tmp_path, progress=False)
    last = load(tmp_path, "islands").query("step == 59")
    assert 0 < (last["population"] > 0).sum() < 8
    tables, history = dict(list(load(tmp_path, "selection").groupby("trait"))), load(tmp_path)
    for trait, table in tables.items():
        assert_adds_up(table, history[f"mean_{trait}"])
    assert tables["x"][["selection", "transmission"]].abs().max(axis=None) < ROUNDING
    assert tables["x"]["among_islands"].sum() > 0.1


def test_selection_leaves_a_studys_runs_as_they_were(tmp_path):
    study = {"world": SMALL, "steps": 40}
    run_study(study, tmp_path / "plain", progress=False)
    run_study(study | {"selection": ["aptitude"]}, tmp_path / "price", progress=False)
    history = load(tmp_path / "price")
    pd.testing.assert_frame_equal(history, load(tmp_path / "plain"))
    assert_adds_up(load(tmp_path / "price", "selection"), history["mean_aptitude"])


def test_diets_tell_of_births_and_children():
    config = ForagingConfig(**SMALL, parts={"sex": {}})
    evolution = Evolution(config, seed=1, diets=True)
    born, children = dict.fromkeys(range(60), -1), {}
    for step in range(60):
        evolution.advance(1)
        living = pd.DataFrame(evolution.world.individuals())
        for child in living[living["age"] == 0].itertuples():
            born[child.id] = step
            for parent in {child.parent, child.mate}:
                children[parent] = children.get(parent, 0) + 1
    diets = evolution.result().diets.set_index("id")
    assert diets["born_at"].to_dict() == born
    assert diets["children"][diets["children"] > 0].to_dict() == children != {}


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (["aptitud"], "did you mean 'aptitude'"),
        (["mood"], "mood is not heritable"),
        (["skill"], "skill is not heritable"),
        (["epsilon"], "if `heritable` names it"),
        (["hidden"], "recorded=False"),
        (True, "selection must be a list"),
    ],
)
def test_what_cannot_be_followed_is_refused(selection, message):
    with pytest.raises(ValueError, match=message):
        evolve(ForagingConfig(**SMALL, parts={Marks: {}}), steps=1, selection=selection)


def test_a_run_names_the_traits_that_it_followed():
    with pytest.raises(ValueError, match=r"needs selection=\['aptitude'\]"):
        evolve(steps=1).selection("aptitude")
    with pytest.raises(ValueError, match="one of aptitude, got 'x'"):
        evolve(steps=1, selection="aptitude").selection("x")
