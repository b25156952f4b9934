import numpy as np
import pytest
from worlds import EAT, NORTH, all_do, assert_binomial, assert_uniform, built

from handaxe.envs.foraging.parts import Part

pytestmark = pytest.mark.kernels

PLENTY = 10**6


@pytest.mark.parametrize(
    ("row", "column", "bit"), [(4, 4, 6), (1, 1, 7), (5, 2, 8), (4, 7, 9), (5, 5, 10), (0, 4, None)]
)
def test_agents_see_others_but_not_themselves(row, column, bit):
    world = built(2, traits={"row": [4, row], "column": [4, column]}, see_agents=True)
    assert world.observations()[0].tolist() == [place == bit for place in range(11)]


def test_distant_food_can_be_hidden():
    world = built(food=[(1, 4, 4, 1), (0, 3, 4, 1)], see_distant_food=False)
    assert world.observations()[0].tolist() == [0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(("here", "bit"), [([], 0), ([(0, 4, 4, 1)], 1), ([(1, 4, 4, 1)], 1)])
def test_types_can_look_alike(here, bit):
    world = built(food=[*here, (0, 4, 5, 1)], types_look_alike=True)
    assert world.observations()[0].tolist() == [bit, 0, 0, 1, 0]


@pytest.mark.parametrize(("needed_to", "eats"), [("see", 1.0), ("both", 0.49)])
def test_skill_can_be_needed_to_see(needed_to, eats):
    agents, food = 50_000, [(0, 4, 4, PLENTY), (0, 3, 4, 1), (1, 5, 4, 1)]
    world = built(agents, food, traits={"skill": 0.7}, skill_needed_to=needed_to, skill_gain=0)
    seen = world.observations().astype(bool)
    here, north, south = seen[:, 0], seen[:, 2], seen[:, 5]
    assert (here == north).all(), "one draw shows or hides a type everywhere"
    assert not seen[:, [1, 3, 4]].any()
    assert_binomial(north.sum(), agents, 0.49, not_chance=0.52)
    assert_binomial(south.sum(), agents, 0.09, not_chance=0.11)
    assert_binomial((north & south).sum(), agents, 0.49 * 0.09, not_chance=0.09)
    step = all_do(world, EAT)
    assert_binomial(np.count_nonzero(step.rewards), agents, eats, not_chance=eats - 0.03)
    assert_binomial(
        (north & (step.observations[:, 2] == 1)).sum(), agents, 0.49**2, not_chance=0.49
    )


def test_an_opened_source_is_free_to_those_who_come_after():
    trials, both_fed, alone = 3000, 0, 0
    fields = {"locked_sources": True, "skill_gain": 0, "success_exponent": 1}
    world = built(2, [(0, 4, 4, 9)], traits={"skill": 0.5}, **fields)
    food = world.food()
    for _ in range(trials):
        world.set_food(food)
        fed = np.count_nonzero(all_do(world, EAT).rewards)
        both_fed, alone = both_fed + (fed == 2), alone + (fed == 1)
        if fed:
            assert all_do(world, EAT).rewards.all()
    # Both eat if the first succeeds; one eats if only the second does.
    assert_binomial(both_fed, trials, 0.5, not_chance=0.25)
    assert_binomial(alone, trials, 0.25, not_chance=0.5)


def test_a_new_source_in_an_opened_cell_is_locked_again():
    fields = {"size": 1, "view_radius": 0, "food_sources": 1, "max_food": 1, "fixed_season": 0}
    world = built(traits={"skill": 0.5}, locked_sources=True, skill_gain=0, **fields)
    fed = sum(all_do(world, EAT).rewards[0] > 0 for _ in range(1000))
    assert_binomial(fed, 1000, 0.25, not_chance=0.5)


@pytest.mark.parametrize(
    ("crowding", "crowd", "base"),
    [
        ("hinders", 2, 0.6),
        ("helps", 2, 0.6),
        ("hinders", 4, 0.6 / np.log(4)),
        ("helps", 4, 1 - 0.4 / np.log(4)),
        ("helps", 20, 1 - 0.4 / np.log(20)),
    ],
)
def test_crowding_changes_skill_before_the_exponent(crowding, crowd, base):
    agents = 80_000
    row, column = divmod(np.arange(agents) // crowd, 200)
    traits = {"row": row, "column": column, "skill": 0.6}
    world = built(agents, traits=traits, size=200, crowding=crowding)
    world.set_food(np.stack([np.full((200, 200), 99), np.zeros((200, 200))]))
    fed = np.count_nonzero(all_do(world, EAT).rewards)
    assert_binomial(fed, agents, base**2, not_chance=base**2 + 0.02)


@pytest.mark.parametrize(
    ("variant", "aptitude", "skill"),
    [({}, 0.3, 0.3), ({"lamarckian": True}, 0.9, 0.9), ({"neutral_aptitude": True}, 0.3, 0.7)],
)
def test_what_a_child_is_born_with(variant, aptitude, skill):
    traits = {"aptitude": 0.3, "skill": 0.9, "energy": 1000}
    fields = {"immortal": False, "max_population": 2, "aptitude_mutation": 0, "max_age": 10**9}
    world = built(traits=traits, max_energy=1000, **fields | variant)
    (child,) = all_do(world, NORTH).children
    assert (world.trait("aptitude")[child], world.trait("skill")[child]) == (aptitude, skill)


def test_under_min_population_the_dead_leave_offspring_if_nobody_survives():
    world = built(40, immortal=False, max_age=1, min_population=40)
    for _ in range(3):
        ids = world.trait("id")
        step = all_do(world, NORTH)
        assert step.died.all()
        assert world.population == 40
        assert (world.trait("parent") == ids).all()
        assert (step.children == step.parents).all()


class Fates(Part):
    """Those with an id of 0 modulo 3 die. Those with 1 cannot give birth, and the rest hardly."""

    fertility: float = 1e-12

    def death_chance(self, me, world, chance):
        return 1.0 if me.id % 3 == 0 else 0.0

    def birth_chance(self, me, world, chance):
        return self.fertility if me.id % 3 == 2 else 0.0


@pytest.mark.parametrize(("fertility", "breeders"), [(1e-12, [2]), (0, [1, 2])])
def test_min_population_is_made_up_by_survivors_who_can_breed(fertility, breeders):
    parts = {Fates: {"fertility": fertility}}
    world = built(3000, immortal=False, min_population=3000, parts=parts, traits={"energy": 77})
    children = world.individuals(all_do(world, NORTH).children)
    assert (world.population, children["id"].size) == (3000, 1000)
    assert np.unique(children["parent"] % 3).tolist() == breeders
    assert_uniform(np.bincount(children["parent"] // 300))
    assert (children["energy"].min(), children["energy"].max()) == (1, 50)
    assert (world.trait("energy")[children["parent"]] == 77).all()
