"""No setting of the artifact world is ignored, and no state that comes back is trusted."""

import inspect
import itertools
import math
import pickle
from dataclasses import fields

import gymnasium
import numpy as np
import pettingzoo
import pytest
from artifact_laws import bowl
from matplotlib.figure import Figure

from handaxe.agents.artifact import LEARNERS
from handaxe.agents.artifact.gym_agents import LogitAgent, TrialAndErrorAgent
from handaxe.envs.artifact import ArtifactConfig, ArtifactWorld
from handaxe.experiments import improve
from handaxe.experiments.improvement import Improvement, ImprovementPlan


def nearest(individuals):
    return individuals["distance"].min()


# Another value for each setting, and what else it may need in order to apply.
OTHER = {
    "dimensions": (3, {}),
    "sensitivity": (9.0, {}),
    "landscape": ("squared_norm", {"landscape": "norm", "shape": 1.5}),
    "shape": (0.3, {"landscape": "weighted", "shape": 0.8}),
    "exponentiated": (True, {}),
    "max_payoff": (0.5, {"landscape": bowl, "max_payoff": 0}),
    "optimum_drift": (0.05, {}),
    "step_size": (0.3, {}),
    "insight": (0.2, {}),
    "accuracy": (3.0, {}),
    "radius": (0.4, {}),
    "population": (4, {}),
    "copying": ("random", {}),
    "network": ("star", {}),
    "models": (3, {}),
    "copy_error": (0.1, {}),
    "innovation_rate": (0.6, {}),
    "trials": (201, {}),
    "chains": (3, {}),
    "seed": (2, {}),
    "record_every": (3, {}),
    "start": (2.0, {}),
    "radial": (False, {}),
    "measures": ({"nearest": nearest}, {}),
    "tier": ("easy", {}),
    "optimum_spread": (1.0, {}),
    "start_distance": (1.0, {}),
    "max_step": (0.2, {}),
    "scaled": (True, {}),
}


def refused_among(names, run):
    """The settings that are refused by name. All the others must change what `run` returns."""
    refused = set()
    for name in names:
        value, needs = OTHER[name]
        try:
            changed = run(**needs | {name: value})
        except ValueError as error:
            refused |= {name} if name in str(error) else {error}
        else:
            assert changed != run(**needs), name
    return refused


@pytest.mark.parametrize(
    ("process", "base", "refused"),
    [
        ("trial_and_error", {}, {"max_payoff"}),
        ("fictitious", {"radius": 0.2}, set()),
        ("social", {}, {"max_payoff", "network", "models", "copy_error"}),
        ("social", {"innovation_rate": 0.3}, {"max_payoff"}),
    ],
)
def test_each_setting_of_improve_changes_the_run_or_is_refused(process, base, refused):
    def run(**settings):
        common = {"trials": 200, "chains": 2, "seed": 1, "dimensions": 2}
        return improve(process, **common | base | settings).history.to_numpy().tolist()

    own = {field.name for field in fields(LEARNERS[process])}
    others = {field.name for kind in LEARNERS.values() for field in fields(kind)} - own
    names = {"seed", *inspect.signature(ImprovementPlan).parameters} - {"process", "keywords"}
    names.remove("compiled")  # which must not change the run
    names |= {field.name for field in fields(ArtifactConfig)} | own | others
    assert refused_among(names, run) == refused | others


@pytest.mark.parametrize("name", ["Artifact", "ArtifactDiscrete", "ArtifactPopulation"])
def test_each_setting_of_an_environment_changes_the_run_or_is_refused(name):
    def make(**options):
        if name == "ArtifactPopulation":
            return pettingzoo.make("parallel", f"handaxe/{name}-v0", **options)
        return gymnasium.make(f"handaxe/{name}-v0", **options)

    def run(**options):
        env, generator = make(**{"dimensions": 2} | options), np.random.default_rng(1)
        env.reset(seed=1)
        if name == "ArtifactPopulation":
            rows = [{agent: generator.integers(2) for agent in env.agents} for _ in range(10)]
        else:
            env.action_space.seed(1)
            rows = [env.action_space.sample() for _ in range(10)]
        return repr([env.step(row) for row in rows])

    assert refused_among(make().unwrapped.keywords.names, run) == {"max_payoff"}


def late_rows(table):
    return table.iloc[len(table) * 4 // 5 :]


def test_names_may_come_in_any_letter_case():
    settings = {"trials": 30, "seed": 1, "shape": 0.3, "innovation_rate": 0.5}
    loud = improve("Social", landscape="COUPLED", copying="Random", **settings)
    plain = improve("social", landscape="coupled", copying="random", **settings)
    np.testing.assert_equal(loud.get_state(), plain.get_state())


MEASURED = {"trials": 50, "chains": 2, "record_every": 4, "dimensions": 2, "population": 3}
MEASURED |= {"innovation_rate": 0.4, "measures": {"nearest": nearest}}
VALUES = [-1, 0, 3, 49, 10**9, 2**62, -1e300, 0.5, math.inf, math.nan]


@pytest.mark.parametrize("drift", [0, 0.1])
@pytest.mark.parametrize("done", [0, 13, 45, 50])
def test_a_damaged_state_is_refused_by_name_or_is_still_sound(drift, done):
    plan = ImprovementPlan("social", optimum_drift=drift, **MEASURED)
    source, run = Improvement(plan, seed=1), Improvement(plan, seed=2)
    source.advance(done)
    untouched = run.get_state()
    for name, damage in itertools.product(untouched, ["drop", "grow", "retype", *VALUES]):
        state = source.get_state()
        array = state[name]
        if damage == "drop":
            del state[name]
        elif damage in ("grow", "retype"):
            state[name] = np.stack([array] * 2) if damage == "grow" else array.astype(str)
        elif array.size:
            with np.errstate(invalid="ignore"):
                state[name].flat[-1] = np.array(damage).astype(array.dtype)
        try:
            run.set_state(state)
        except ValueError as error:
            # Of two arrays that contradict each other, either may be named.
            related = "saved" if name in ("trials", "last", "measured") else name
            assert name in str(error) or related in str(error)  # noqa: PT017
            assert all(np.array_equal(own, untouched[k]) for k, own in run.get_state().items())
            continue
        run.advance(50)
        assert run.finished
        assert (run.distances >= 0).all()
        assert np.isfinite([run.distances, run.payoffs]).all()
        assert ((run.acceptance >= 0) & (run.acceptance <= 1)).all()
        assert run.payoffs[:, -1] == pytest.approx(-(run.individual_distances**2).mean(axis=1))
        run.set_state(untouched)


def test_a_state_of_another_world_is_refused():
    state = improve("social", trials=5, dimensions=3).get_state()
    for settings, name in [({"dimensions": 4}, "dimensions"), ({"exponentiated": True}, "payoffs")]:
        run = improve("social", trials=5, **{"dimensions": 3} | settings)
        with pytest.raises(ValueError, match=name):
            run.set_state(state)


@pytest.mark.parametrize("name", ["streams", "positions", "payoffs"])
@pytest.mark.parametrize("value", [math.nan, 1e200, 0.5])
def test_a_world_refuses_a_damaged_state(name, value):
    world, twin = (ArtifactWorld(ArtifactConfig(dimensions=2), np.ones((9, 2)), s) for s in (1, 2))
    state = world.get_state()
    with pytest.raises(ValueError, match=name):
        twin.set_state(state | {name: np.full(state[name].shape, value)})
    twin.set_state(state)
    np.testing.assert_array_equal(twin.step(np.ones((9, 2))), world.step(np.ones((9, 2))))


def through_read_only_buffers(thing):
    buffers = []
    data = pickle.dumps(thing, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])


def test_everything_goes_on_after_arriving_in_read_only_buffers():
    env = gymnasium.make("handaxe/Artifact-v0", dimensions=2)
    makers = pettingzoo.make("parallel", "handaxe/ArtifactPopulation-v0", network="ring", models=2)
    seen, _ = env.reset(seed=1)
    makers.reset(seed=1)
    for thing, act in [
        (
            Improvement(ImprovementPlan("social", network="ring", **MEASURED)),
            lambda run: run.advance(50) or run.history.to_numpy(),
        ),
        (ArtifactWorld(env.unwrapped.config, np.ones((9, 2))), lambda w: w.step(np.ones((9, 2)))),
        (TrialAndErrorAgent(env.observation_space, env.action_space), lambda a: a.act(seen)),
        (env, lambda env: env.step([1, 0])),
        (makers, lambda env: env.step(dict.fromkeys(env.agents, 1))),
    ]:
        np.testing.assert_equal(act(through_read_only_buffers(thing)), act(thing))


def test_an_agent_is_saved_at_home_and_whole_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    env = gymnasium.make("handaxe/Artifact-v0")
    spaces = env.observation_space, env.action_space
    TrialAndErrorAgent(*spaces, step_size=0.3).save("~/agent.json")

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"agent\.json"):
        TrialAndErrorAgent(*spaces).save(tmp_path / "agent.json")
    assert LogitAgent.load("~/agent.json").learner.step_size == 0.3


def test_measures_are_columns_and_change_nothing():
    measures = {"nearest": nearest, "mean": lambda individuals: individuals["payoff"].mean()}
    settings = MEASURED | {"seed": 1, "optimum_drift": 0.1}
    run, bare = (improve("social", **settings | {"measures": own}) for own in (measures, None))
    assert run.history.drop(columns=list(measures)).equals(bare.history)
    np.testing.assert_allclose(run.history["mean"], run.history.payoff)
    last = run.history.query("trial == 50").nearest
    np.testing.assert_array_equal(last, run.individual_distances.min(axis=1))
    with pytest.raises(ValueError, match="'payoff' needs another name"):
        improve("social", trials=1, measures={"payoff": nearest})


@pytest.mark.parametrize("trials", [0, 1, 9, 100])
def test_late_means_take_every_trial_whatever_is_recorded(trials):
    settings = {"trials": trials, "chains": 3, "seed": 1, "measures": {"nearest": nearest}}
    history = improve("trial_and_error", **settings).history.drop(columns="trial")
    expected = [late_rows(rows).mean().iloc[1:] for _, rows in history.groupby("chain")]
    for every in (1, 7, 1000):
        late = improve("trial_and_error", record_every=every, **settings).late
        np.testing.assert_allclose(late, expected)


@pytest.mark.parametrize(("longer", "known"), [(100, True), (55, False)])
def test_a_state_goes_on_in_a_longer_plan_and_keeps_its_seed(longer, known):
    run = Improvement(ImprovementPlan("social", **MEASURED | {"trials": longer}), seed=2)
    run.set_state(improve("social", seed=1, **MEASURED).get_state())
    run.advance(longer)
    whole = improve("social", seed=run.seed, **MEASURED | {"trials": longer})
    assert run.history.equals(whole.history)
    assert run.late.equals(whole.late) if known else run.late.isna().all(axis=None)


def test_a_run_shows_itself_with_its_prediction():
    run = improve("trial_and_error", trials=300, chains=100, seed=1, sensitivity=10)
    assert "100 chains of 300 trials" in repr(run)
    simulated, forecast, level = run.plot(Figure().subplots()).lines
    np.testing.assert_allclose(simulated.get_ydata(), run.distances.mean(axis=0))
    errors = 5 * run.distances.std(axis=0) / 10 + 1e-9
    assert (abs(forecast.get_ydata() - simulated.get_ydata()) < errors).all()
    assert level.get_ydata()[0] == pytest.approx(0.690, abs=1e-3)
    assert len(improve("social", trials=5, landscape=bowl).plot(Figure().subplots()).lines) == 1
