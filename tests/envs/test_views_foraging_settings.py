"""Every setting of the foraging world, parts and schedules included, in every view of it."""

from dataclasses import fields

import numpy as np
import pytest
from view_helpers import assert_same_future, every_copier, many, same, single, vector

from handaxe.agents.sb3 import ForagingVecEnv
from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Cue, Part

EAT = 4
GRID = {"size": 7, "food_sources": 16, "max_food": 4, "season_length": 9, "skill_gain": 0}
CROWD = GRID | {"initial_population": 12, "max_population": 30, "max_age": 60, "max_energy": 80}
CROWD |= {"size": 5, "view_radius": 2, "skill_gain": 0.2}
VIEWS = {
    "alone": lambda **options: single("Forager", **GRID | options),
    "vector": lambda **options: vector("Forager", 2, **GRID | options),
    "accompanied": lambda **options: single("Forager", **GRID | {"companions": 20} | options),
    "open": lambda **options: many("Foraging", **CROWD | options),
    "slots": lambda **options: many("ForagingSlots", **CROWD | options),
    "sb3": lambda **options: ForagingVecEnv(**CROWD | options),
}
OTHER_VALUES = {
    **{"size": 8, "food_sources": 22, "max_food": 9, "seasonal_share": 0.5, "season_length": 4},
    **{"food_energy": 3, "view_radius": 1, "initial_population": 5, "max_population": 13},
    **{"initial_aptitude": 0.3, "max_age": 7, "max_energy": 20, "aptitude_mutation": 0.4},
    **{"skill_gain": 0.6, "success_exponent": 5, "skill_needed_to": "both", "crowding": "helps"},
    **{"fixed_season": 1, "min_population": 12, "parts": {"mixing": {}}},
    **{field.name: not field.default for field in fields(ForagingConfig) if field.type is bool},
    **{"companions": 3, "learner": "tabular", "learner_settings": {"epsilon": 0.9}},
    **{"food_types": 3, "observation": "grid", "life_cycle": "moran", "generation_steps": 7},
    "schedule": {3: {"food_energy": 3}},
}


class Hunger(Part):
    hungry = Cue()

    def observe(self, me, world):
        me.hungry = me.reward == 0


def run(env, steps=200):
    """Of agents who mostly eat."""
    rng = np.random.default_rng(1)

    def drawn(shape):
        return rng.integers(8, size=shape).clip(max=EAT)

    if isinstance(env, ForagingVecEnv):
        env.seed(1)
        return [env.reset(), *map(env.step, drawn((steps, env.num_envs)))]
    results = [env.reset(seed=1)]
    while len(results) < steps and (agents := getattr(env, "agents", True)):
        one = agents is True
        actions = drawn(env.action_space.shape if one else len(agents))
        results.append(env.step(actions if one else dict(zip(agents, actions, strict=True))))
    return results


@pytest.mark.parametrize("view", VIEWS)
def test_every_setting_changes_the_run_or_is_refused_by_name(view):
    make, refused = VIEWS[view], set()
    usual = run(env := make())
    for name in env.unwrapped.keywords.names:
        value = False if name == "immortal" and env.unwrapped.immortal else OTHER_VALUES[name]
        try:
            changed = make(**{name: value})
        except ValueError as error:
            refused.add(name if name in str(error) else error)
        else:
            assert not same(usual, run(changed)), name
    of_generations = {"life_cycle", "generation_steps"}  # each needs other settings with it
    mortal = {"immortal", "max_age", "max_energy", "lamarckian"} | of_generations
    mortal |= {f"{which}_population" for which in ("initial", "min", "max")}
    alone = mortal | {"crowding", "learner", "learner_settings"}
    expected = {"alone": alone, "vector": alone, "accompanied": mortal}
    assert refused == expected.get(view, of_generations)


PARTS = {"plasticity": {"initial": 0.5, "cost": 0.1}, "seasons": {"random": True}, Hunger: {}}
SCHEDULE = {0: {"max_food": 2}, 7: {"fixed_season": 1}, "12": {"parts.plasticity.cost": 2}}


def follow(world, actions):
    step = world.step(actions)
    changes = SCHEDULE.get(world.time, SCHEDULE.get(str(world.time), {}))
    world.reconfigure(world.config.changed(changes))
    return step


def test_a_lone_forager_with_parts_and_a_schedule_has_the_trajectory_of_the_core():
    env = VIEWS["alone"](parts=PARTS, schedule=SCHEDULE)
    for seed in (1, 2):
        world = ForagingWorld(env.unwrapped.config.changed(SCHEDULE[0]), seed)
        env.reset(seed=seed)
        for action in np.random.default_rng(seed).integers(9, size=60).clip(max=EAT):
            (observation, reward, _, _, info), step = env.step(action), follow(world, [action])
            assert observation.tolist() == step.observations[0].tolist()
            assert (reward, observation[-1]) == (step.rewards[0], reward == 0)
            assert info.pop("season") == world.season
            assert info == {name: world.trait(name)[0] for name in info}
        assert info.keys() == {"skill", "energy", "plasticity", "hungry"}


def test_the_populations_have_that_trajectory_too_and_tell_of_traits_and_mates():
    options = {"parts": PARTS | {"sex": {}}, "schedule": SCHEDULE, "min_population": 12}
    named, slots, rows = (VIEWS[view](**options) for view in ("open", "slots", "sb3"))
    world = ForagingWorld(named.config.changed(SCHEDULE[0]), 1)
    assert named.reset(seed=1)[1]["forager_0"]["mate"] is None
    slots.reset(seed=1), rows.seed(1), rows.reset()
    births = 0
    for actions in np.random.default_rng(1).integers(9, size=(30, 30)).clip(max=EAT):
        names = [f"forager_{own}" for own in world.trait("id")]
        told = named.step({names[slot]: actions[slot] for slot in np.flatnonzero(world.alive)})[4]
        infos = slots.step(dict(zip(slots.agents, actions, strict=True)))[4]
        rows.step(actions)
        step = follow(world, actions)
        for env in (named, slots, rows):
            assert same(env.world.get_state(), world.get_state())
        for child, mate in zip(step.children, world.mates, strict=True):
            record, info = told[f"forager_{world.trait('id')[child]}"], infos[f"slot_{child}"]
            assert (record["mate"], info["mate_slot"]) == (names[mate], mate)
            assert record["plasticity"] == info["plasticity"] == world.trait("plasticity")[child]
            births += 1
        assert {type(value) for info in infos.values() for value in info.values()} <= {
            *(bool, int, float)
        }
    assert births > 20


@every_copier
@pytest.mark.parametrize("view", ["accompanied", "slots"])
def test_a_copy_keeps_its_parts_and_its_place_in_the_schedule(view, copier):
    assert_same_future(VIEWS[view](parts={"plasticity": {}}, schedule=SCHEDULE), copier)


def test_one_setting_of_a_part_changes_between_episodes():
    env = VIEWS["open"](parts={"plasticity": {"initial": 0.5}})
    env.reset(options={"parts.plasticity.cost": 2})
    assert env.world.config.parts == {"plasticity": {"initial": 0.5, "mutation": 0.02, "cost": 2}}


@pytest.mark.parametrize(
    ("view", "options", "words"),
    [
        ("alone", {"parts": {"sex": {}}}, "parts.sex .* nobody is born"),
        ("vector", {"schedule": {5: {"immortal": False}}}, "immortal cannot be False"),
        ("open", {"schedule": {5: {"size": 9}}}, "schedule at step 5: size cannot change"),
        *[
            (view, {"schedule": {1000: {"max_food": 1}}}, "at step 1,000, .* end after 1,000")
            for view in ("vector", "slots", "sb3")
        ],
    ],
)
def test_what_makes_no_sense_in_a_view_is_refused(view, options, words):
    with pytest.raises(ValueError, match=words):
        VIEWS[view](**options)
