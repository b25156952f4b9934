import numpy as np
import pytest
from scipy import stats
from worlds import FALSE_ALARM, NORTH, all_do, assert_binomial, assert_uniform, built

from handaxe.envs.foraging.census import COUNTS, MEANS, blank_censuses

pytestmark = pytest.mark.kernels

NO_DEATHS = {"immortal": False, "max_age": 10**15, "max_energy": 1000}


def test_lifetimes_follow_the_exact_survival_curve():
    agents, max_age = 200_000, 12
    world = built(agents, traits={"energy": 0}, immortal=False, max_age=max_age)
    living = [agents]
    while world.population:
        living.append(all_do(world, NORTH).alive.sum())
    # An agent is one step old when it first faces death.
    survival = np.cumprod(1 - np.arange(max_age + 1) / max_age)
    assert len(living) <= max_age + 1
    deaths = -np.diff(living + [0] * (max_age + 1 - len(living)))

    def fit(curve):
        expected = -np.diff(curve) * agents
        pooled = [np.append(counts[:9], counts[9:].sum()) for counts in (deaths, expected)]
        return stats.chisquare(*pooled).pvalue

    assert fit(survival) > FALSE_ALARM
    assert fit(np.append(np.cumprod(1 - np.arange(max_age) / (max_age + 0.5)), 0)) < 1e-12


@pytest.mark.parametrize(("energy", "chance"), [(1, 0.0), (50, 0.05), (400, 0.4), (1500, 1.0)])
def test_the_chance_of_a_birth_is_energy_over_max_energy(energy, chance):
    agents = 50_000
    world = built(agents, traits={"energy": energy}, max_population=2 * agents, **NO_DEATHS)
    births = all_do(world, NORTH).children.size
    assert_binomial(births, agents, chance, not_chance=abs(chance - 0.025))


def test_max_energy_follows_max_age():
    agents = 50_000
    fields = {"immortal": False, "max_age": 3000, "max_population": 2 * agents}
    births = all_do(built(agents, traits={"energy": 600}, **fields), NORTH).children.size
    assert_binomial(births, agents, 0.2 * (1 - 1 / 3000), not_chance=0.22)


def test_the_dead_do_not_give_birth():
    fields = {"immortal": False, "max_age": 1, "max_population": 100}
    world = built(50, traits={"energy": 1000}, **fields)
    assert all_do(world, NORTH).children.size == world.population == 0
    with pytest.raises(ValueError, match="died out at step 0"):
        all_do(world, NORTH)


def test_a_child_starts_beside_its_parent_with_half_the_energy_and_a_mutated_aptitude():
    agents = 10_000
    energy = 1000 + np.arange(agents)
    traits = {"energy": energy, "aptitude": 0.5, "skill": 0.9, "column": energy % 9, "age": 5}
    world = built(agents, traits=traits, max_population=2 * agents, **NO_DEATHS)
    step = all_do(world, NORTH)
    child, parent = ({k: v[at] for k, v in world.individuals().items()} for at in step[-2:])
    assert (child["energy"] == parent["energy"]).all()
    assert (child["energy"] == energy[step.parents] / 2).all()
    assert (child["parent"] == parent["id"]).all()
    assert (child["row"] == 3).all()
    assert (child["column"] == parent["column"]).all()
    assert (child["age"] == 0).all()
    assert (child["skill"] == child["aptitude"]).all()
    assert stats.kstest(child["aptitude"], stats.uniform(0.45, 0.1).cdf).pvalue > FALSE_ALARM


def test_mutation_stops_at_the_bounds():
    traits = {"energy": 1000, "aptitude": [0.05, 0.95] * 50}
    world = built(100, traits=traits, max_population=200, **NO_DEATHS)
    children = all_do(world, NORTH).children
    aptitudes = world.trait("aptitude")[children]
    assert (aptitudes.min(), aptitudes.max()) == (0.05, 0.95)


def test_the_cull_takes_parents_and_newborns_alike():
    world = built(3, traits={"energy": 1000}, max_population=4, **NO_DEATHS)
    start, outcomes = world.get_state(), {}
    for _ in range(3000):
        world.set_state(start | {"stream": world.get_state()["stream"]})
        all_do(world, NORTH)
        living = world.individuals()
        who = np.where(living["age"] == 0, 3 + living["parent"], living["id"])
        outcomes[frozenset(who)] = outcomes.get(frozenset(who), 0) + 1
    assert {len(survivors) for survivors in outcomes} == {4}
    assert len(outcomes) == 15  # every choice of four among three parents and three children
    assert_uniform(list(outcomes.values()))


def test_the_census_comes_after_acting_and_before_dying():
    traits = {"energy": [10, 30], "aptitude": [0.25, 0.85], "skill": [0.5, 0.6]}
    world = built(2, [(0, 4, 4, 5)], traits=traits, immortal=False, max_age=1, success_exponent=0)
    census = blank_censuses(1)
    world.step([4, 0], census)
    assert world.population == 0
    counts = dict(zip(COUNTS, census.counts[0], strict=False))
    assert [counts[name] for name in ("step", "population", "deaths", "eaten_0")] == [0, 2, 0, 1]
    assert dict(zip(MEANS, census.means[0], strict=True)) == pytest.approx(
        {
            "mean_aptitude": 0.55,
            "mean_skill": 0.65,
            "specialization": 0.3,
            "mean_energy": 25,
            "mean_age": 1,
            "split": 0.25,
        }
    )
    assert np.flatnonzero(census.histogram[0]).tolist() == [12, 42]
