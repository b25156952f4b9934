"""Saving a world, and going on from it under other conditions."""

import io
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from study_learners import Wanderer, Watched
from study_tools import WORLD

from handaxe.envs.foraging import ForagingConfig
from handaxe.experiments import Evolution, load, run_study
from handaxe.experiments.forks import SavedWorld
from handaxe.experiments.studies import load_world

CONFIG = ForagingConfig(**WORLD, season_length=20)


def grown(learner="perceptron", **keywords):
    evolution = Evolution(CONFIG, learner, seed=1, **keywords)
    evolution.advance(30)
    return evolution


def future(evolution, steps=40):
    evolution.advance(steps)
    return evolution.result().history


def learns(evolution):
    """Whether brains, and whether skills, change when nobody is born."""
    everyone = np.arange(evolution.world.slots)
    brains, skills = evolution.learner.get_brains(everyone), evolution.world.trait("skill")
    evolution.advance(10)
    return (
        (evolution.learner.get_brains(everyone)["weights"] != brains["weights"]).any(),
        (evolution.world.trait("skill") != skills).any(),
    )


@pytest.mark.parametrize("learner", ["reactive", "perceptron", "tabular"])
def test_an_unchanged_fork_has_the_future_of_the_original(learner, tmp_path):
    original = grown(learner, learner_settings={"epsilon": 0.3}, record_every=3, diets=True)
    SavedWorld.of(original).write(tmp_path / "world.npz")
    saved, expected = SavedWorld.read(tmp_path / "world.npz"), future(original)
    for fork in (saved.fork(), saved.fork()):  # and the first leaves the second untouched
        pd.testing.assert_frame_equal(future(fork), expected, check_exact=True)
        pd.testing.assert_frame_equal(fork.result().diets, original.result().diets)


def test_learning_can_be_turned_off_and_stays_off_when_saved():
    saved = SavedWorld.of(grown())
    assert learns(saved.fork(world={"immortal": True})) == (True, True)
    fork = saved.fork(learning=False, world={"immortal": True})
    assert learns(fork) == (False, False)
    stopped = SavedWorld.from_bytes(SavedWorld.of(fork).to_bytes())
    assert learns(stopped.fork()) == (False, False)
    assert stopped.config.skill_gain == stopped.fork().result().config.skill_gain == 0
    assert learns(stopped.fork(learning=True)) == (True, True)


@pytest.mark.parametrize("keywords", [{"learning": True}, {"learner": "Perceptron"}])
def test_non_learners_can_begin_to_learn_with_the_skill_gain_that_was_asked_for(keywords):
    evolution = Evolution(CONFIG.changed({"skill_gain": 0.03}), "reactive", seed=1)
    evolution.advance(30)
    saved = SavedWorld.from_bytes(SavedWorld.of(evolution).to_bytes())
    fork = saved.fork(world={"immortal": True}, **keywords)
    assert (saved.config.skill_gain, fork.world.config.skill_gain) == (0, 0.03)
    assert learns(fork) == (True, True)
    with pytest.raises(ValueError, match="skill_gain would have no effect, since nobody learns"):
        saved.fork(world={"skill_gain": 0.1})


def test_non_learners_gain_no_skill_from_a_new_config_or_from_a_part():
    evolution = Evolution(CONFIG.changed({"parts": {"plasticity": {}}}), "reactive", seed=1)
    evolution.world.reconfigure(evolution.world.config.changed({"immortal": True}))
    assert learns(evolution) == (False, False)
    evolution = grown("reactive")
    evolution.world.reconfigure(CONFIG.changed({"immortal": True}))
    assert learns(evolution) == (False, False)
    run = evolution.result()
    assert (run.config.skill_gain, run.seed, run.lineage[1]["step"]) == (0, None, 30)


def test_a_new_season_length_leaves_the_season_as_it_is():
    seasons = future(SavedWorld.of(grown(record_every=1)).fork(world={"season_length": 45})).season
    assert seasons[20:].tolist() == [1] * 45 + [0] * 5


def test_the_lineage_repeats_a_fork_of_a_fork():
    fork = SavedWorld.of(grown()).fork(learning=False, seed=4, world={"max_age": 300})
    fork.advance(10)
    fork = SavedWorld.of(fork).fork(
        learning=True, genomes_only=True, learner_settings={"epsilon": 0}
    )
    expected, run = future(fork), fork.result()
    assert run.seed is None
    first, *later = run.lineage
    keywords = {key: first[key] for key in ("seed", "learner", "schedule")}
    settings = first["learner_settings"]
    again = Evolution(ForagingConfig(**first["world"]), learner_settings=settings, **keywords)
    for stage in later:
        again.advance(stage["step"] - again.world.time)
        again = SavedWorld.of(again).fork(**{key: stage[key] for key in stage if key != "step"})
    assert future(again).equals(expected)


def test_a_world_of_the_first_release_asks_for_the_skill_gain_that_it_lost(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    old = SavedWorld.read(Path(__file__).parent / "fixtures/format-1/reactive.npz")
    old.write("~/world.npz")
    saved = SavedWorld.read("~/world.npz")
    assert (tmp_path / "world.npz").exists()
    whole = Evolution(saved.config, "reactive", seed=saved.seed)
    columns = ["step", "population", "mean_skill", "births"]
    assert future(saved.fork())[columns].equals(future(whole, 70)[columns])
    with pytest.raises(ValueError, match="did not save the skill_gain"):
        saved.fork(learning=True)
    fork = saved.fork(learning=True, world={"skill_gain": 0.1, "immortal": True})
    assert learns(fork) == (True, True)
    assert [stage["learner"] for stage in fork.result().lineage] == ["reactive", "perceptron"]


@pytest.mark.parametrize("at", [1500, 2503])
def test_late_means_hold_nothing_from_before_a_fork(at):
    original = Evolution(CONFIG.changed({"min_population": 10}), seed=1, record_every=1)
    original.advance(at)
    fork = SavedWorld.of(original).fork(freeze_seasons=True)
    fork.advance(40)
    fork = SavedWorld.from_bytes(SavedWorld.of(fork).to_bytes()).fork()
    fork.advance(60)
    run = fork.result()
    since = run.history[run.history.step >= at]
    assert run.late.season == since.season.iloc[0]
    assert run.late.mean_energy == pytest.approx(since.mean_energy.mean(), rel=1e-9)
    assert run.mean(stop=1000).equals(run.mean(800, 1000))


def test_food_is_not_brought_to_those_who_were_given_no_brain():
    model = ForagingConfig(life_cycle="wright_fisher", generation_steps=5, food_sources=0)
    saved, food = SavedWorld.of(Evolution(model, seed=1)), {"food_sources": 50}
    saved.fork().advance(1)
    for changes in ({"world": food}, {"schedule": {5: food}}):
        with pytest.raises(ValueError, match="nobody was given a brain"):
            saved.fork(**changes)
    saved.fork(world=food, learner_settings={"policy": [0.2] * 5}).advance(1)


def test_frozen_seasons_keep_the_present_one():
    saved = SavedWorld.of(grown())
    assert set(future(saved.fork()).query("step >= 30")["season"]) == {0, 1}
    assert set(future(saved.fork(freeze_seasons=True)).query("step >= 30")["season"]) == {1}


def test_genomes_only_forgets_brains_and_skills():
    original = grown()
    saved, alive = SavedWorld.of(original), np.flatnonzero(original.world.alive)
    for genomes_only in (False, True):
        fork = saved.fork(genomes_only=genomes_only)
        brains, living = fork.learner.get_brains(alive), fork.world.individuals()
        assert (brains["genome"] == original.learner.get_brains(alive)["genome"]).all()
        assert (brains["weights"].ravel() == brains["genome"].ravel()).all() == genomes_only
        assert (living["skill"] == living["aptitude"]).all() == genomes_only


def test_a_seed_gives_other_luck_and_repeats():
    saved = SavedWorld.of(grown())
    first, again, other = (future(saved.fork(seed=seed)) for seed in (5, 5, 6))
    assert first.equals(again)
    assert not first.equals(other)
    assert first.head(3).equals(other.head(3))


def test_your_own_learner_must_be_named_and_can_be_silenced(tmp_path):
    settings = {"folder": tmp_path}
    original = grown(Watched, learner_settings=settings)
    with pytest.raises(ValueError, match="learner_settings must be given"):
        SavedWorld.of(grown(lambda spec: Watched(spec, **settings)))
    saved = SavedWorld.from_bytes(SavedWorld.of(original).to_bytes())
    with pytest.raises(ValueError, match="pass learner='study_learners:Watched'"):
        saved.fork()
    assert future(saved.fork(learner=Watched)).equals(future(original))
    fork = saved.fork(learner=Watched, learning=False, world={"immortal": True})
    again = SavedWorld.of(fork, learner_settings=settings).fork(learner=Watched)
    assert learns(fork) == learns(again) == (False, False)


EDITED = """\
from handaxe.agents import Brain, Memory
from handaxe.envs.foraging.parts import Part, Trait
def make():
    class Marking(Part):
        level: float = {0}
        mark = Trait()
        def each_step(self, me, world):
            me.mark = self.level
    return Marking
Marking = make()
class Mine(Brain):
    levels: tuple[float, float] = (0.0, {0})
    kept = Memory()
    def act(self, me, seen, rng):
        me.kept = self.levels[1]
        return 4
"""


def edited_module(monkeypatch, default):
    module = types.ModuleType("edited")
    monkeypatch.setitem(sys.modules, "edited", module)
    exec(EDITED.format(default), vars(module))
    return module


@pytest.mark.parametrize("mixed", [False, True])
def test_a_file_keeps_the_defaults_that_your_part_and_brain_had(mixed, monkeypatch):
    first = edited_module(monkeypatch, 1.0)
    config = ForagingConfig(parts={first.Marking: {}}, immortal=True)
    mixture = {"learner": "mixture", "learner_settings": {"shares": {first.Mine: 1}}}
    evolution = Evolution(config, seed=1, **mixture if mixed else {"learner": first.Mine})
    evolution.advance(2)
    content = SavedWorld.of(evolution).to_bytes()

    later = edited_module(monkeypatch, 2.0)
    fork = SavedWorld.from_bytes(content).fork(learner=None if mixed else later.Mine)
    for run in (evolution, fork):
        run.advance(2)
    np.testing.assert_equal(fork.get_state(), evolution.get_state())
    assert fork.result().seed == 1

    later.Another = later.make()
    with pytest.raises(ValueError, match="2 such classes"):
        SavedWorld.from_bytes(content)


def test_a_learner_that_is_not_portable_is_refused():
    with pytest.raises(ValueError, match="Wanderer cannot be saved"):
        SavedWorld.of(grown(Wanderer), learner_settings={})
    with pytest.raises(ValueError, match="keep cannot hold 'worlds' for learner"):
        run_study({"learner": Wanderer, "keep": ["worlds"]}, "never made")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"world": {"size": 9}}, "size cannot change in a running world, from 8 to 9"),
        ({"world": {"season_lenght": 9}}, "did you mean 'season_length'"),
        ({"learner_settings": {"epsilom": 0}}, "did you mean 'epsilon'"),
        ({"learning": "no"}, "learning must be true or false"),
        ({"learning": False, "world": {"skill_gain": 0.3}}, "skill_gain would have no effect"),
        ({"learning": True, "learner_settings": {"learning": False}}, "contradicts"),
        ({"learning": False, "learner_settings": {"discount": 0.1}}, "discount would have no"),
        ({"freeze_seasons": True, "world": {"fixed_season": 0}}, "contradicts"),
        ({"freeze_seasons": True, "schedule": {50: {"season_length": 9}}}, "contradicts"),
        ({"schedule": {29: {"max_age": 9}}}, "step 29, but it is step 30"),
        ({"world": {"immortal": True, "max_age": 9}}, "max_age would have no effect"),
        ({"learner": "tabular"}, "learner 'tabular' cannot take over"),
    ],
)
def test_an_impossible_change_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        SavedWorld.of(grown()).fork(**keywords)


def test_damaged_and_pickled_files_are_refused():
    content = SavedWorld.of(grown()).to_bytes()
    arrays = dict(np.load(io.BytesIO(content)))
    np.savez(pickled := io.BytesIO(), **arrays | {"world.age": np.array([{}])})
    np.savez(edited := io.BytesIO(), **arrays | {"world.row": arrays["world.row"] + 99})
    for wrong in (content[:-30], b"", pickled.getvalue(), edited.getvalue()):
        with pytest.raises(ValueError, match="is damaged"):
            SavedWorld.from_bytes(wrong)


def test_a_study_keeps_worlds_to_fork(tmp_path):
    run_study({"steps": 30, "world": WORLD, "keep": ["worlds"]}, tmp_path)
    summary = load(tmp_path, "summary").iloc[0]
    straight = Evolution(ForagingConfig(**WORLD), seed=int(summary["seed"]))
    assert future(load_world(tmp_path, summary["run"]).fork()).equals(future(straight, 70))
