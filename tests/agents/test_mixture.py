import pickle

import numpy as np
import pytest
from brains import assert_same_arrays, through_python
from worlds import assert_binomial

from handaxe.agents import Portable
from handaxe.agents.engine.compiled import runs_compiled
from handaxe.agents.foraging.mixture import Mixture
from handaxe.agents.population import live, populate
from handaxe.agents.registry import outside_inputs, with_learning
from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Trait
from handaxe.envs.foraging.state import EAT
from handaxe.experiments import load, run_study
from handaxe.experiments.evolution import Evolution, evolve
from handaxe.experiments.forks import SavedWorld

SMALL = ForagingConfig(size=8, food_sources=50, initial_population=60, max_population=90)
HALVES = {"shares": {"reactive": 0.5, "perceptron": 0.5}}
ALIKE = {"a": {"learner": "perceptron"}, "b": {"learner": "perceptron"}}


class Eater:
    """Always eats, and counts what it is shown."""

    def __init__(self, spec):
        self.slots, self.acted, self.taught, self.ended, self.born = spec.slots, 0, 0, 0, 0

    def act(self, observations, alive):
        self.acted += alive.sum()
        observations[:] = 0  # which must not reach the other members
        return np.full(self.slots, EAT)

    def learn(self, experience):
        assert (experience.actions[experience.valid | experience.terminal] == EAT).all()
        self.taught += experience.valid.sum()
        self.ended += experience.terminal.sum()

    def inherit(self, children, parents):
        self.born += len(children)


def test_kinds_are_inherited_and_counted_and_only_learners_gain_skill():
    settings = {"shares": {"REACTIVE": "rest", "perceptron": 0.25}}
    run = evolve(SMALL, "Mixture", steps=60, seed=1, learner_settings=settings, diets=True)
    assert run.history.share_perceptron[0] == 0.25
    np.testing.assert_allclose(run.history.share_perceptron + run.history.share_reactive, 1)
    everyone = run.diets.set_index("id")
    children = everyone[everyone.parent >= 0]
    assert len(children) > 30
    assert (children.kind.to_numpy() == everyone.kind[children.parent].to_numpy()).all()
    changed = (everyone.skill != everyone.aptitude).groupby(everyone.kind).any()
    assert changed.tolist() == [True, False]


@pytest.mark.parametrize("parts", [{}, {"sex": {}}])
def test_each_of_two_alike_kinds_fixes_as_often_as_its_starting_share(parts):
    config = ForagingConfig(
        size=7, food_sources=49, initial_population=10, max_population=10, min_population=10
    ).changed({"max_age": 60, "parts": parts})
    settings, runs, fixed = {"shares": {"a": 0.25, "b": 0.75}, "members": ALIKE}, 600, 0
    for seed in range(runs):
        world, learner = populate(config, "mixture", seed, seed + runs, settings)
        while np.ptp(kinds := world.trait("kind")[world.alive]):
            live(learner, world, world.blank_censuses(200))
        fixed += kinds[0] == 0
    assert_binomial(fixed, runs, 0.25, not_chance=0.45)


@pytest.mark.kernels
@pytest.mark.parametrize("world", [{}, {"parts": {"sex": {}}, "lamarckian": True}])
def test_the_compiled_loop_and_the_protocol_give_one_run(world):
    settings = {
        "shares": {"perceptron": 0.4, "reactive": 0.3, "script": 0.3},
        "members": {
            "perceptron": {"discount": 0.3, "epsilon": 0.2},
            "script": {"learner": "frozen", "policy": [0.1] * 4 + [0.6]},
        },
        "heritable": {"epsilon": 0.05},
    }
    states = []
    for kind in (Mixture, through_python(Mixture)):
        run = Evolution(SMALL.changed(world), kind, seed=1, learner_settings=settings)
        assert runs_compiled(run.learner) == (kind is Mixture)
        run.advance(50)
        assert np.unique(run.world.individuals()["kind"]).size == 3
        run = pickle.loads(pickle.dumps(run)) if kind is Mixture else run
        run.advance(50)
        living = run.world.individuals()
        states.append(run.world.get_state())
        for index, member in enumerate(run.learner.members.values()):
            brains = member.get_brains(living["slot"][living["kind"] == index])
            states[-1] |= {f"{index}.{name}": array for name, array in brains.items()}
    assert_same_arrays(*states)


def test_a_users_member_is_shown_its_own_kind_alone():
    shares = {Eater: 0.5, "perceptron": 0.5}
    run = Evolution(SMALL, "mixture", seed=1, learner_settings={"shares": shares}, diets=True)
    run.advance(80)
    lives, eater = run.result().diets.query("kind == 0"), run.learner.members["Eater"]
    assert eater.acted == lives.age.sum()
    assert eater.born == SMALL.initial_population + (lives.parent >= 0).sum()
    assert eater.ended == (lives.died_at < 79).sum() > 0
    assert 0 < eater.taught < eater.acted - eater.ended
    assert run.result().history.share_Eater.iloc[-1] > 0
    assert not isinstance(run.learner, Portable)
    with pytest.raises(ValueError, match=r"member Eater: .* needs the method recombine"):
        evolve(
            SMALL.changed({"parts": {"sex": {}}}), "mixture", learner_settings={"shares": shares}
        )


def test_brains_move_between_mixtures_and_a_refusal_changes_nothing():
    home, abroad = (
        Evolution(SMALL, "mixture", seed=1, learner_settings={"shares": shares})
        for shares in ({"reactive": 0, "perceptron": 1}, {"reactive": 1, "perceptron": 0})
    )
    home.advance(20)
    slots = np.flatnonzero(home.world.alive)[:5]
    seen, brains = np.ones((90, 6)), home.learner.get_brains(slots)
    values = home.learner.values(seen)[slots]
    places, before = abroad.world.immigrate(home.world.emigrate(slots)), abroad.learner.get_state()
    with pytest.raises(ValueError, match="member reactive: the saved genome must hold finite"):
        abroad.learner.set_brains(places, brains | {"1.genome": brains["1.genome"] * np.nan})
    assert_same_arrays(abroad.learner.get_state(), before)
    abroad.learner.set_brains(places, brains)
    np.testing.assert_array_equal(abroad.learner.values(seen)[places], values)


def test_a_fork_can_change_a_members_settings_but_not_the_founders_shares():
    run = Evolution(SMALL, "mixture", seed=1, learner_settings=HALVES)
    run.advance(5)
    saved = SavedWorld.of(run)
    fork = saved.fork(learner_settings={"members": {"perceptron": {"epsilon": 0.5}}})
    assert fork.learner.members["perceptron"].settings.epsilon == 0.5
    with pytest.raises(ValueError, match=r"shares.* would have no effect"):
        saved.fork(learner_settings={"shares": {"reactive": 0.2, "perceptron": 0.8}})
    machines = Evolution(SMALL, "mixture", learner_settings={"shares": {"rbm": 1}})
    with pytest.raises(ValueError, match="initial_weight would have no effect"):
        SavedWorld.of(machines).fork(learner_settings={"members": {"rbm": {"initial_weight": 1}}})


def test_the_order_of_the_shares_makes_no_difference():
    first, second = (
        evolve(
            SMALL, "mixture", steps=30, seed=1, learner_settings={"shares": dict(shares)}
        ).history
        for shares in (HALVES["shares"].items(), reversed(HALVES["shares"].items()))
    )
    assert first.equals(second)


def test_the_code_and_files_of_members_are_listed():
    members = {"a": {"learner": "frozen", "policy": "a.zip"}, "b": {"learner": "mine:B"}}
    settings = {"shares": {"a": 0.5, "b": 0.25, "mine:C": 0.25}, "members": members}
    code, files = outside_inputs("mixture", settings)
    assert (code, list(map(str, files))) == (["mine:B", "mine:C"], ["a.zip"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "shares must name from 1"),
        ({"shares": {"reactive": 0.5, "perceptron": 0.6}}, "shares must sum to 1"),
        ({"shares": {"reactive": "rest", "perceptron": "rest"}}, "shares must sum to 1"),
        ({"shares": {"reactive": 1.5, "perceptron": -0.5}}, "shares.reactive must be"),
        ({"shares": {"reactive": 0.5, "Reactive": 0.5}}, "each member once"),
        ({"shares": {"perceptrn": 1}}, "did you mean 'perceptron'"),
        ({"shares": {"mixture": 1}, "members": {"mixture": HALVES}}, "cannot be a mixture"),
        (HALVES | {"members": {"tabular": {}}}, "a key of members must be one of"),
        (HALVES | {"members": {"reactive": {"discount": 0.1}}}, "reactive: .* no effect"),
        (HALVES | {"members": {"perceptron": {"epsilon": 2}}}, "perceptron: epsilon must be"),
        (
            HALVES
            | {
                "heritable": {"epsilon": 0.1},
                "members": {"reactive": {"heritable": {"epsilon": 0}}},
            },
            "must give epsilon the low, high and mutation",
        ),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Evolution(SMALL, "mixture", learner_settings=settings)


class Selective(Eater):
    """Only those of its individuals in even slots gain skill. It founds them all as rich."""

    traits = {"mark": Trait(0, 1, 0, 0)}  # noqa: RUF012

    def use_traits(self, world): ...

    def found(self, world):
        world.trait_array("energy")[:] = 900

    def who_gains_skill(self, world):
        return np.arange(world.slots) % 2 == 0


def test_a_member_decides_about_its_own_kind_and_no_other():
    settings = {"shares": {"a": 0.5, "perceptron": 0.5}, "members": {"a": {"learner": Selective}}}
    world, _ = populate(SMALL, "mixture", 1, 1, settings)
    living = world.individuals()
    gains = world.get_state()["gains_skill"][living["slot"]]
    assert (gains == (living["kind"] == 1) | (living["slot"] % 2 == 0)).all()
    assert ((living["energy"] == 900) == (living["kind"] == 0)).all()


def test_a_heritable_setting_is_counted_and_passed_on_only_by_the_kinds_that_use_it():
    members = ALIKE | {"b": {"learner": "perceptron", "heritable": {"epsilon": 0}}}
    settings = {"shares": {"a": 0.5, "b": 0.5}, "members": members}
    config = SMALL.changed({"parts.sex": {}, "max_energy": 100})
    world, learner = populate(config, "mixture", 1, 1, settings, obituaries=True)
    users = np.flatnonzero(world.trait("kind") == 1)
    world.set_traits(users, epsilon=0.3 + 0.1 * (users % 2))
    live(learner, world, world.blank_censuses(10))
    dead = dict(zip(world.obituary_columns, world.take_obituaries().T, strict=True))
    for table in (dead, living := world.individuals()):
        assert set(table["kind"]) == {0, 1}
        assert np.isnan(table["epsilon"][table["kind"] == 0]).all()
        assert set(table["epsilon"][table["kind"] == 1]) == {0.3, 0.4}
    means = dict(zip(world.means, world.census().means[0], strict=True))
    assert means["mean_epsilon"] == pytest.approx(np.nanmean(living["epsilon"]))
    assert means["sd_epsilon"] == pytest.approx(np.nanstd(living["epsilon"]))


def test_a_share_of_less_than_one_founder_is_refused():
    def founders(share):
        settings = {"shares": {"perceptron": share, "reactive": "rest"}}
        return populate(SMALL, "mixture", 1, 1, settings)[0].individuals()["kind"]

    assert [(founders(share) == 0).sum() for share in (0, 1 / 60)] == [0, 1]
    with pytest.raises(ValueError, match=r"shares.perceptron=0.016 is less than one of the 60"):
        founders(0.016)


def test_traits_that_no_method_would_read_are_refused():
    with pytest.raises(ValueError, match="needs the method use_traits"):
        populate(SMALL, type("Unread", (Eater,), {"traits": Selective.traits}), 1, 1)


def test_with_learning_reaches_every_member():
    members = {"a": {"learner": "tabular", "learning": False}, "frozen": {"gains_skill": False}}
    shares = dict.fromkeys(("a", "frozen", "reactive", "rbm"), 0.25)
    assert with_learning("mixture", {"shares": shares, "members": members})[1]["members"] == {
        "a": {"learner": "tabular", "learning": True},
        "frozen": {"gains_skill": True},
        "reactive": {"learner": "perceptron"},
    }


def test_islands_pool_a_setting_by_the_numbers_that_have_it(tmp_path):
    members = ALIKE | {"b": {"learner": "perceptron", "heritable": {"epsilon": 0.05}}}
    study = {"learner": "mixture", "steps": 40, "seed": 1, "keep": ["individuals"]}
    study |= {"learner_settings": {"shares": {"a": 0.7, "b": 0.3}, "members": members}}
    study |= {"islands": {"count": 3, "migration_rate": 0}, "world.max_population": 150}
    # Nobody is born or dies in the last step, so its census counts the individuals that are kept.
    run_study(study | {"schedule.39.immortal": True}, tmp_path, progress=False)
    last, epsilons = load(tmp_path).iloc[-1], load(tmp_path, "individuals").epsilon
    assert epsilons.isna().any()
    assert last.mean_epsilon == pytest.approx(epsilons.mean(), rel=1e-9)
    assert last.sd_epsilon == pytest.approx(epsilons.std(ddof=0), rel=1e-9)
