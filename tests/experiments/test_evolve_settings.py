"""Every setting of every way into a run changes that run, or is refused by name."""

import inspect
from contextlib import suppress
from dataclasses import fields

import pandas as pd
import pytest
from runs import SMALL, TABLES, richest

from handaxe.envs import ForagingConfig
from handaxe.experiments import Evolution, RunSpec, evolve, load, run_study
from handaxe.experiments.evolution.spec import Islands
from handaxe.experiments.forks import SavedWorld
from handaxe.experiments.learning_curves import learning_curves

BASE = SMALL.changed({"food_sources": 40, "max_food": 9, "max_age": 150, "min_population": 5})
WORLD = {
    **{"size": 9, "food_sources": 50, "max_food": 20, "seasonal_share": 0.6, "season_length": 7},
    **{"food_energy": 20, "view_radius": 1, "initial_population": 40, "max_population": 35},
    **{"initial_aptitude": 0.6, "max_age": 90, "max_energy": 70, "aptitude_mutation": 0.01},
    **{"skill_gain": 0.05, "success_exponent": 1, "immortal": True, "see_agents": True},
    **{"see_distant_food": False, "types_look_alike": True, "skill_needed_to": "see"},
    **{"locked_sources": True, "crowding": "helps", "fixed_season": 0, "min_population": 30},
    **{"lamarckian": True, "neutral_aptitude": True, "parts": {"mixing": {}}},
    "food_types": 3,
}
OF_GENERATIONS = {"life_cycle": "moran", "generation_steps": 7}
OF_A_RUN = {
    **{"config": SMALL, "learner": "reactive", "seed": 2, "record_every": 7, "diets": True},
    **{"learner_settings": {"epsilon": 0.5}, "measures": {"other": richest}, "genealogy": True},
    **{"average_measures": True, "schedule": {9: {"max_age": 20}}, "learning": False},
    "selection": ["aptitude"],
}


def outcome(run):
    tables = [getattr(run, name) for name in TABLES]
    with suppress(ValueError):  # that it was not followed
        tables.append(run.selection("aptitude"))
    return [table.to_csv() for table in tables if table is not None]


def onward(evolution, steps=60):
    evolution.advance(steps)
    return outcome(evolution.result()), evolution.world.food().tolist()


def assert_each_counts(call, others, names, may_refuse=False):
    assert set(others) == set(names), "a new setting needs another value here"
    usual = call()
    for name, value in others.items():
        try:
            result = call(**{name: value})
        except ValueError as error:
            if may_refuse and name in str(error):
                continue
            raise
        assert result != usual, f"{name} made no difference"


def keywords_of(function):
    names = set(inspect.signature(function).parameters)
    if "settings" in names:
        names |= {field.name for field in fields(RunSpec)} - {"world", "islands"}
    return names - {
        "self",
        "progress",
        "settings",
        "compiled",
        "threads",
    }  # which must change nothing


def saved(learner="perceptron", config=BASE):
    evolution = Evolution(config, learner, seed=1)
    evolution.advance(30)
    return SavedWorld.of(evolution)


def test_the_keywords_of_evolve_and_evolution():
    usual = {"config": BASE, "seed": 1, "measures": {"top": richest}}
    assert_each_counts(
        lambda **own: outcome(evolve(**usual | {"steps": 30} | own)),
        OF_A_RUN | {"steps": 31},
        keywords_of(evolve),
    )
    assert_each_counts(
        lambda **own: onward(Evolution(**usual | own), 30),
        OF_A_RUN | {"first_id": 5},
        keywords_of(Evolution),
    )


@pytest.mark.parametrize("way", ["config", "fork", "schedule"])
@pytest.mark.parametrize("in_generations", [False, True])
def test_the_fields_of_the_world(way, in_generations):
    config = BASE.changed({"max_age": 60, "max_energy": 150})  # small enough to need the floor
    others, names = WORLD, {field.name for field in fields(ForagingConfig)} - set(OF_GENERATIONS)
    if in_generations:
        config = ForagingConfig(life_cycle="wright_fisher", generation_steps=5, max_population=30)
        others = names = OF_GENERATIONS
    world = saved(config=config)
    ways = {
        "config": lambda **own: onward(Evolution(config.changed(own), seed=1)),
        "fork": lambda **own: onward(world.fork(world=own)),
        "schedule": lambda **own: onward(Evolution(config, seed=1, schedule={9: own})),
    }
    assert_each_counts(ways[way], others, names, may_refuse=way != "config")


def test_the_keywords_of_fork():
    others = {"learning": False, "freeze_seasons": True, "genomes_only": True, "seed": 5}
    others |= {"world": {"max_age": 90}, "schedule": {40: {"max_age": 20}}}
    others |= {name: OF_A_RUN[name] for name in ("learner", "learner_settings", "measures")}
    world = saved()
    assert_each_counts(lambda **own: onward(world.fork(**own)), others, keywords_of(world.fork))


@pytest.mark.parametrize("learner", ["perceptron", "rbm", "deep"])
def test_a_forks_learner_settings(learner):
    world = saved(learner, BASE.changed({"max_population": 32}))
    words = {"exploration": "softmax", "activation": "sigmoid", "optimizer": "sgd", "loss": "huber"}
    words |= {"mutation": "training", "device": "nowhere", "heritable": {"epsilon": 0.1}}
    words |= {"hidden": [4], "max_gradient_norm": 0.01, "max_value": 0.01, "weight_limit": 0.001}

    def other(value):
        return (
            not value
            if isinstance(value, bool)
            else value * 2
            if isinstance(value, int)
            else value / 2
        )

    def future(**own):
        fork = world.fork(learner_settings=own)
        return onward(fork, 30), [array.tobytes() for array in fork.learner.get_state().values()]

    settings = world.learner_settings
    others = {name: words[name] if name in words else other(settings[name]) for name in settings}
    assert_each_counts(future, others, settings, may_refuse=True)


def test_the_settings_of_islands(tmp_path_factory):
    def history(**own):
        spec = {
            "steps": 30,
            "world.max_population": 100,
            "islands": {"count": 4, "interval": 9} | own,
        }
        run_study(spec, out := tmp_path_factory.mktemp("study"), progress=False)
        return load(out, "summary").migrants[0], load(out).to_csv()

    others = {"count": 3, "migration_rate": 0.5, "interval": 3, "topology": "complete"}
    assert_each_counts(history, others, [field.name for field in fields(Islands)])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"islands": {"count": 2, "migration_rate": 0.5}, "steps": 50}, "migration_rate has no"),
        ({"learner": "reactive", "world.skill_gain": 0.3}, "skill_gain has no effect"),
        ({"learner_settings.temperature": 3}, "temperature has no effect"),
    ],
)
def test_a_study_refuses_a_setting_that_is_idle(spec, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        run_study(spec, tmp_path)


def test_the_keywords_of_learning_curves():
    usual = {"learner": "perceptron", "after": [40], "window": 20, "seed": 1}
    others = {name: OF_A_RUN[name] for name in ("config", "learner", "seed", "learner_settings")}
    others |= {"after": [41], "window": 10, "probe": 2}
    usual, others = usual | {"replicates": 1}, others | {"replicates": 2}
    assert_each_counts(
        lambda **own: pd.DataFrame.to_csv(learning_curves(**usual | own)),
        others,
        keywords_of(learning_curves),
        may_refuse=True,
    )
