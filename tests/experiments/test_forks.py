"""Saving a world, and going on from it under other conditions."""

import io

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
EVERYONE = np.arange(CONFIG.max_population)


def grown(learner="perceptron", **keywords):
    evolution = Evolution(CONFIG, learner, seed=1, **keywords)
    evolution.advance(30)
    return evolution


def future(evolution, steps=40):
    evolution.advance(steps)
    return evolution.result().history


def learns(evolution):
    """Whether brains, and whether skills, change when nobody is born."""
    brains, skills = evolution.learner.get_brains(EVERYONE), evolution.world.trait("skill")
    evolution.advance(10)
    return (
        (evolution.learner.get_brains(EVERYONE)["weights"] != brains["weights"]).any(),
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
    assert learns(SavedWorld.of(fork).fork()) == (False, False)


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
        SavedWorld.of(original)
    saved = SavedWorld.from_bytes(SavedWorld.of(original, learner_settings=settings).to_bytes())
    with pytest.raises(ValueError, match="pass learner='study_learners:Watched'"):
        saved.fork()
    assert future(saved.fork(learner=Watched)).equals(future(original))
    fork = saved.fork(learner=Watched, learning=False, world={"immortal": True})
    again = SavedWorld.of(fork, learner_settings=settings).fork(learner=Watched)
    assert learns(fork) == learns(again) == (False, False)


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
        ({"learning": False, "world": {"skill_gain": 0.3}}, "contradicts"),
        ({"freeze_seasons": True, "world": {"fixed_season": 0}}, "contradicts"),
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
