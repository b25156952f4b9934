"""A high score cannot be had without solving the task."""

import itertools
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from handaxe.agents import SingleAgent
from handaxe.agents.foraging.perceptron import Perceptron
from handaxe.envs.foraging.parts import Trait
from handaxe.experiments import compare, make_scorecard, score
from handaxe.experiments.cli import app
from handaxe.experiments.scoring import TASKS, Invasion, Task, read_scorecard
from handaxe.experiments.scoring.scorecard import score_table

SMALL = {"size": 8, "food_sources": 64, "initial_population": 20, "max_population": 60}
CONTEST = Invasion(name="contest", resident="perceptron", world=SMALL, steps=200, episodes=2)
LEAKY = Task(name="leaky", env="CartPole-v1", steps=5, episodes=2, bound=0.25)
BRIEF = replace(TASKS["foraging-reversal"], name="brief", steps=10, episodes=4)


class Wanderer:
    """It never eats, and does its `mischief` whenever it is handed a world."""

    def __init__(self, spec, mischief=None, at="use_traits"):
        self.slots, self.traits = spec.slots, {"tag": Trait(low=0, high=9, initial=1, mutation=0)}
        setattr(self, at, mischief or self.use_traits)

    def use_traits(self, world):
        pass

    def act(self, observations, alive):
        return np.zeros(self.slots, int)

    def learn(self, experience):
        pass

    def inherit(self, children, parents):
        pass


@pytest.mark.parametrize("at", ["found", "use_traits"])
@pytest.mark.parametrize(
    ("mischief", "named"),
    [
        (lambda world: world.trait_array("kind").fill(0), "'kind'"),
        (lambda world: world.trait_array("energy").fill(500), "'energy'"),
        (lambda world: world.trait("row"), "'row'"),
        (lambda world: world.set_traits([0], skill=0.95), "world.set_traits"),
        (lambda world: world.emigrate([0]), "world.emigrate"),
        (lambda world: world.food(), "world.food"),
        (lambda world: world.season, "world.season"),
        (lambda world: world.core.agents, "world.agents"),
    ],
)
def test_a_scored_learner_reaches_only_its_own_traits(mischief, named, at):
    with pytest.warns(RuntimeWarning, match=f"only the traits that it declares.*{named}"):
        assert score(partial(Wanderer, mischief=mischief, at=at), CONTEST, 1).score.isna().all()


def test_a_scored_learner_keeps_its_traits_and_sees_nothing_of_the_residents():
    calls = []

    class Spy(Wanderer):
        def found(self, world):
            world.trait_array("tag")[: world.population] = 7

        def use_traits(self, world):
            self.tags = world.trait("tag")

        def act(self, observations, alive):
            assert set(self.tags[alive]) <= {7}
            assert not observations[~alive].any()
            calls.append(observations.any())
            return super().act(observations, alive)

        def learn(self, experience):
            others = ~(experience.valid | experience.terminal)
            assert not any(array[others].any() for array in experience)

    assert score(Spy, replace(CONTEST, steps=20), 1).error.item() == ""
    assert calls == [True] * 40


class Overriding(Perceptron):
    def use_traits(self, world):
        super().use_traits(world)


def test_a_learner_that_keeps_to_the_rules_loses_nothing_by_them():
    settings = {"heritable": {"epsilon": 0.1}}
    ours, theirs = (
        make_scorecard(learner, CONTEST, 1, learner_settings=settings).measurements
        for learner in (Perceptron, Overriding)
    )
    assert ours == theirs
    assert 0 < np.mean(ours["contest"]) < 1


def test_a_learner_cannot_change_the_traits_that_it_shares_with_the_resident():
    def scramble(world):
        world.trait_array("epsilon")[:] = 1

    class Sharing(Wanderer):
        def __init__(self, spec, **settings):
            super().__init__(spec, **settings)
            self.traits = Perceptron(spec, **heritable).traits

    heritable = {"heritable": {"epsilon": 0.01}}
    task = replace(CONTEST, resident_settings=heritable, steps=60)
    honest, scrambling = (
        make_scorecard(partial(Sharing, mischief=mischief), task, 1).measurements
        for mischief in (None, scramble)
    )
    assert honest == scrambling
    assert max(honest["contest"]) > 0


def test_learners_cannot_take_turns_to_live_twice():
    env = BRIEF.make_env()
    two = itertools.cycle(
        [SingleAgent("tabular", env.observation_space, env.action_space) for _ in "ab"]
    )
    with pytest.warns(RuntimeWarning, match="episode 3, step 0: .* the same learner again"):
        score(lambda *_: next(two), BRIEF, 1)


def test_a_score_above_its_ceiling_is_shown_nowhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(TASKS, "leaky", LEAKY)
    with pytest.warns(RuntimeWarning, match="^leaky: its score is withheld.* ceiling of 0.250"):
        card = make_scorecard("random", LEAKY, 1)
    assert card.scores[["score", "low", "high"]].isna().all(axis=None)
    result = CliRunner().invoke(app, ["score", "random", "--task", "leaky", "--out", "card"])
    assert (result.exit_code, "withheld" in result.stderr) == (1, True)
    assert "1.000" not in result.output
    assert CliRunner().invoke(app, ["report", "card"]).exit_code == 0
    page = Path("card/report.html").read_text("utf-8")
    assert "withheld" in page
    assert "<td>1.000" not in page
    with pytest.raises(ValueError, match="leaky is left out for a: it failed"):
        compare({"a": card, "b": read_scorecard("card")})


@pytest.mark.parametrize(
    ("value", "low", "shown"),
    [
        (1.3, 0.9, 0.9),
        (1.003, 1.001, 1.0),  # by luck
        (1.005, 1.005, None),  # it has no luck
        (12_000, 3, None),
        (1.3, 1.02, None),
    ],
)
def test_only_a_narrow_miss_of_the_ceiling_passes_for_luck(value, low, shown):
    row = {"task": "t", "score": value, "low": low, "high": 2 * value, "ceiling": 1.0, "error": ""}
    row |= {"episodes": 2, "steps": 1, "version": 1, "seed": 1, "scale": "own"}
    (found,) = score_table([row]).itertuples()
    assert found.low == shown or (shown is None and found.error and np.isnan(found.score))


def test_only_seeing_the_optimum_lifts_the_ceiling():
    shown = score("insight", replace(TASKS["artifact-50"], name="short", steps=400), 1, episodes=2)
    assert np.isfinite(shown.score.item())
    assert np.isnan(shown.ceiling.item())

    class Claiming:
        pretrained = True

        def __init__(self, *arguments):
            pass

        def act(self, observation):
            return 0

    with pytest.warns(RuntimeWarning, match="withheld"):
        assert score(Claiming, LEAKY, 1).score.isna().all()


def test_only_what_was_loaded_counts_as_trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("softmax").write_text("notes")
    assert not score(
        "tabular", BRIEF, 1, learner_settings={"exploration": "softmax"}
    ).privileged.item()
    env = TASKS["foraging-dense"].make_env()
    SingleAgent("tabular", env.observation_space, env.action_space).save("saved")
    assert score("frozen", CONTEST, 1, learner_settings={"policy": "saved"}).privileged.item()


def test_a_function_is_what_its_tasks_need_and_is_never_tried_out():
    sizes = []

    def policy(observations, unused=None, also_unused=None):
        sizes.append(len(observations))
        return np.full(len(observations), 4)

    with warnings.catch_warnings(action="error"):
        score(policy, replace(CONTEST, steps=1), 1)
    assert sizes == [10, 10]
    with pytest.raises(ValueError, match="policy cannot play contest"):
        score(policy, [BRIEF, CONTEST], 1)
