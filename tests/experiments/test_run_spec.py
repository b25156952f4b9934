"""The description of a run, and the one rule on settings that have no effect."""

import dataclasses
import pickle

import pytest
from runs import SMALL, assert_same_run

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.parts import Part
from handaxe.experiments import Evolution, RunSpec, evolve
from handaxe.experiments.forks import SavedWorld
from handaxe.experiments.studies import Study


class Allowance(Part):
    level: float = 1.0

    def after_step(self, me, world):
        me.energy = self.level


class Ageing(Part):
    def each_step(self, me, world):
        me.energy = world.max_age


def test_a_spec_is_the_run_of_its_keywords():
    keywords = {"learner_settings": {"epsilon": 0.3}, "schedule": {9: {"max_age": 50}}}
    spec = RunSpec(world=dataclasses.asdict(SMALL), learner="Reactive", **keywords)
    assert pickle.loads(pickle.dumps(spec)) == spec == dataclasses.replace(spec)
    assert (spec.at(8).world.max_age, spec.at(9).world.max_age) == (SMALL.max_age, 50)
    assert_same_run(
        evolve(spec, steps=30, seed=1, diets=True),
        evolve(SMALL, "reactive", steps=30, seed=1, diets=True, **keywords),
    )


def test_a_spec_cannot_be_changed_from_outside():
    settings, schedule = {"epsilon": 0.3}, {9: {"max_age": 50}}
    spec = RunSpec(learner_settings=settings, schedule=schedule)
    settings["epsilon"], schedule[9]["max_age"] = 0.9, 7
    assert (spec.learner_settings, spec.schedule) == ({"epsilon": 0.3}, {9: {"max_age": 50}})
    with pytest.raises(TypeError, match="cannot be changed"):
        spec.schedule[9]["max_age"] = 7
    changed = spec.changed({"size": 30, "learner_settings": {"discount": 0}})
    assert (changed.world.size, changed.learner_settings) == (30, {"epsilon": 0.3, "discount": 0})


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"world": {"size": 0}}, "world.size must be a whole number"),
        ({"world": 3}, "world must be a ForagingConfig"),
        ({"config": SMALL, "world": {}}, "give one of them"),
        ({"islands": {"count": 2}}, "islands can be run only by a study"),
        ({"compiled": "no"}, "compiled must be true or false"),
        ({"diet": True}, "evolve got an unexpected keyword argument 'diet'; did you mean 'diets'"),
    ],
)
def test_a_bad_field_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        evolve(**keywords)


def test_a_study_is_checked_without_building_a_world(monkeypatch):
    monkeypatch.setattr(ForagingWorld, "__init__", pytest.fail)
    study = Study({"world.parts.sex": {}, "sweep": {"schedule.9.learner_settings.epsilon": [0, 1]}})
    assert study.runs == 2


def test_compiled_is_a_key_of_studies_that_leaves_their_seeds():
    studies = Study({}), Study({"compiled": False})
    assert len({study.seed_of(*study.conditions, 0) for study in studies}) == 1


def test_a_part_is_named_by_its_class_in_a_schedule_and_in_a_fork():
    change = {"parts": {Allowance: {"level": 3.0}}}
    evolution = Evolution(SMALL.changed({"immortal": True}), seed=1, schedule={5: change})
    evolution.advance(2)
    saved = SavedWorld.of(evolution)
    for run in (evolution, SavedWorld.from_bytes(saved.to_bytes()).fork()):
        run.advance(5)
        assert set(run.result().individuals.energy) == {3.0}
        assert run.result().seed == 1
    fork = saved.fork(world={"parts": {Allowance: {"level": 2.0}}})
    fork.advance(1)
    assert set(fork.result().individuals.energy) == {2.0}


IDLE = [
    ({"fixed_season": 0}, "season_length", [50, 7]),
    ({"fixed_season": 0}, "parts.seasons.random", [False, True]),
    ({"immortal": True}, "max_age", [90, 7]),
    ({"food_sources": 0}, "max_food", [5, 7]),
    ({"parts.tools": {}}, "parts.tools.copy_error", [0, 0.5]),
    ({"parts.tools.innovation_rate": 0}, "parts.tools.step_size", [0.1, 0.5]),
    ({}, "learner_settings.temperature", [1, 3]),
]


@pytest.mark.parametrize(("fixed", "key", "values"), IDLE)
def test_schedules_forks_and_sweeps_refuse_the_same_idle_settings(fixed, key, values):
    spec, change = RunSpec(world=SMALL).changed(fixed), {key: values[1]}
    name = key.rpartition(".")[2].replace("random", "seasons")
    with pytest.raises(ValueError, match=f"step 5: .*{name}.* would have no effect"):
        Evolution(spec, schedule={5: change})
    of_learner = key.startswith("learner_settings")
    keywords = {"learner_settings": {name: values[1]}} if of_learner else {"world": change}
    with pytest.raises(ValueError, match=f"{name}.* would have no effect"):
        SavedWorld.of(Evolution(spec)).fork(**keywords)
    study = {f"world.{setting}": value for setting, value in fixed.items()}
    with pytest.raises(ValueError, match=f"{name}.* has no effect"):
        Study(study | {"sweep": {key if of_learner else f"world.{key}": values}})


@pytest.mark.parametrize(
    "study",
    [
        {"learner": "reactive", "sweep": {"world.skill_gain": [0, 0.2]}},
        {"islands.count": 1, "sweep": {"islands.topology": ["ring", "line"]}},
        {"schedule.0.max_age": 70, "sweep": {"world.max_age": [80, 90]}},
    ],
)
def test_other_idle_sweeps_are_refused(study):
    with pytest.raises(ValueError, match=f"{next(iter(study['sweep']))} has no effect"):
        Study(study)


def test_a_setting_may_be_idle_behind_a_switch_or_for_a_time():
    copy_error = {"parts": {"tools": {"copy_error": 0.5}}}
    with pytest.raises(ValueError, match="copy_error would have no effect, since copying_rate"):
        Evolution(SMALL.changed(copy_error))
    Evolution(SMALL.changed(copy_error), schedule={5: {"parts.tools.copying_rate": 0.1}})
    Evolution(ForagingConfig(fixed_season=0, season_length=7, immortal=True, max_age=9))
    softmax = {5: {"learner_settings.exploration": "softmax"}}
    Evolution(SMALL, learner_settings={"temperature": 3}, schedule=softmax)
    sweep = {"world.fixed_season": [None, 0], "world.season_length": [7, 9]}
    assert Study({"sweep": sweep}).runs == 4
    assert Study({"world": copy_error, "sweep.world.parts.tools.copying_rate": [0, 0.1]}).runs == 2


def test_a_setting_that_a_users_hook_reads_is_not_idle():
    config = SMALL.changed({"immortal": True, "food_sources": 0, "parts": {Ageing: {}}})
    run = evolve(config, steps=4, seed=1, schedule={2: {"max_age": 7}})
    assert set(run.individuals.energy) == {7}
