"""No setting of a learner is ignored, and no state from outside is trusted."""

import pickle
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pytest
from brains import assert_same_arrays, founded

from handaxe.agents import LEARNERS, RecordedSettings, make_learner
from handaxe.agents.population import live, populate
from handaxe.agents.registry import BRAINS, find_learner
from handaxe.envs import ForagingConfig

TINY = ForagingConfig(
    size=7, food_sources=49, initial_population=4, max_population=5, max_energy=60, min_population=4
)
NEEDED = {
    "frozen": {"policy": [0.1] * 4 + [0.6]},
    "mixture": {"shares": {"reactive": 0.5, "perceptron": 0.5}},
}
OTHER_VALUES = {
    "learning": False,
    "learning_rate": 0.004,
    "discount": 0.9,
    "exploration": "softmax",
    "epsilon": 0.9,
    "temperature": 1e-8,
    "heritable": {"epsilon": 0.9},
    "mutations": 3,
    "mutation": "training",
    "mutation_size": 0.2,
    "zero_scale": 0.5,
    "weight_limit": 1e-6,
    "iterations": 7,
    "weight_decay": 0.1,
    "initial_weight": 1,
    "hidden": [4],
    "activation": "sigmoid",
    "memory": 2,
    "batch_size": 2,
    "optimizer": "sgd",
    "max_gradient_norm": 0.01,
    "target_interval": 2,
    "loss": "huber",
    "max_value": 0.001,
    "device": "abacus",
    "policy": [0.2] * 5,
    "deterministic": True,
    "gains_skill": False,
    "shares": {"reactive": 0.1, "perceptron": 0.9},
    "members": {"perceptron": {"epsilon": 0.9}},
}
CONTEXTS = [{}, {"learning": False}, {"exploration": "softmax"}, {"mutation": "training"}]


def lived(name, settings, steps=8):
    world, learner = populate(TINY, name, 1, 1, NEEDED.get(name, {}) | settings)
    while world.time < steps:
        live(learner, world, world.blank_censuses(1))
    return world, learner


def outcome(name, settings):
    """What a run shows of itself. The mere shape of a memory or of moments does not count."""
    world, learner = lived(name, settings, steps=5 if name == "sb3-dqn" else 8)
    weights = [array for key, array in learner.get_state().items() if key.endswith("weights")]
    shown = [world.trait(trait) for trait in ("row", "column", "energy", "skill")]
    shown += [learner.values(np.ones((5, 6)))] if name != "frozen" else []
    return [array.tobytes() for array in weights + shown]


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in BRAINS])
def test_every_setting_changes_the_run_or_is_refused_by_name(name):
    names = {field.name for field in fields(lived(name, {}, 0)[1].settings)}
    for context in (own for own in CONTEXTS if own.keys() <= names):
        plain = outcome(name, context)
        # `stateless` is a promise about the policy, which changes the speed alone.
        for setting in names - {"stateless", *context, "learning" if name == "reactive" else ""}:
            try:
                changed = outcome(name, context | {setting: OTHER_VALUES[setting]})
            except ValueError as error:
                assert setting in str(error), (context, setting)  # noqa: PT017
            else:
                assert changed != plain, (context, setting)


@pytest.mark.parametrize("name", ["reactive", "rbm", "deep", "sb3-dqn-shared"])
def test_settings_that_spell_out_every_default_are_taken(name):
    for context in CONTEXTS[:3]:
        settings = founded(name, 1, **context).settings
        assert founded(name, 1, **asdict(settings)).settings == settings


@pytest.mark.parametrize(
    ("switch", "setting"),
    [("learning_rate", "discount"), ("mutations", "mutation_size"), ("mutations", "weight_limit")],
)
def test_a_setting_that_a_zero_switches_off_is_refused(switch, setting):
    with pytest.raises(ValueError, match=f"{setting} would have no effect, since {switch} is 0"):
        founded("tabular", 1, **{switch: 0, setting: 0.3})


def test_of_recorded_settings_only_the_changes_must_have_an_effect():
    spec, recorded = founded("rbm", 1).spec, {"temperature": 2.0, "learning_rate": 0.5}
    stopped = make_learner("RBM", spec, RecordedSettings(recorded, {"learning": False}))
    assert stopped.settings.learning_rate == 0.5
    for change in ({"temperature": 3.0}, {"initial_weight": 1.0}):
        with pytest.raises(ValueError, match=f"{next(iter(change))} would have no effect"):
            make_learner("rbm", spec, RecordedSettings(recorded, change))


def damaged(array):
    """Copies with one entry, or all, at each extreme of the type; and of another shape or type."""
    extremes = [np.nan, np.inf, -1, 1e30]
    if array.dtype.kind != "f":
        extremes = [np.iinfo(array.dtype).min, np.iinfo(array.dtype).max, 0, 7]
    for value in extremes:
        for place in (0, slice(None)):
            copy = array.copy()
            copy.reshape(-1)[place] = value
            yield copy
    yield from (array[1:], array.astype(np.float16))


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in ("sb3-dqn", *BRAINS)])
def test_a_damaged_array_is_refused_by_name_or_leaves_a_learner_that_works(name):
    small = {"memory": 3, "batch_size": 4, "target_interval": 2, "hidden": [3]}
    world, learner = lived(name, small if name.startswith(("deep", "sb3")) else {})
    sound, moment, slots = learner.get_state(), world.get_state(), np.arange(5)
    brains = learner.get_brains(slots)
    for put, arrays in [
        (learner.set_state, sound),
        (lambda given: learner.set_brains(slots, given), brains),
    ]:
        for key in arrays:
            for array in damaged(arrays[key]):
                world.set_state(moment)
                learner.set_state(sound)
                try:
                    put(arrays | {key: array})
                except ValueError as error:
                    assert key.split(".")[-1] in str(error)  # noqa: PT017
                    assert_same_arrays(learner.get_state(), sound)
                    continue
                assert np.isfinite(array).all()
                try:
                    for _ in range(2):
                        live(learner, world, world.blank_censuses(1))
                except FloatingPointError:
                    assert array.max() > 1e29 or key in ("genome", "weights", "target"), key
                else:
                    world.set_state(world.get_state())  # which checks the world's invariants


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_goes_on_after_arriving_in_read_only_buffers(name):
    heritable = (
        {} if "-" in name or name in ("recurrent", "hebbian") else {"heritable": {"epsilon": 0.1}}
    )
    buffers, original = [], lived(name, heritable, steps=3)
    data = pickle.dumps(original, protocol=5, buffer_callback=buffers.append)
    copy = pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])
    for world, learner in (original, copy):
        learner.forget([0])
        while world.time < 8:
            live(learner, world, world.blank_censuses(1))
    for own, other in zip(original, copy, strict=True):
        assert_same_arrays(own.get_state(), other.get_state())


@pytest.mark.parametrize("name", ["perceptron", "deep", "mixture", "deep-torch"])
def test_learning_is_switched_off_and_on_in_a_running_learner(name):
    world, learner = populate(TINY.changed({"immortal": True}), name, 1, 1, NEEDED.get(name))
    for learning in (False, True, False):
        before = learner.values(np.ones((5, 6)))
        for _ in range(30):
            live(learner, world, world.blank_censuses(1), learning)
        assert (learner.values(np.ones((5, 6))) != before).any() == learning


@pytest.mark.parametrize("name", ["perceptron", "deep", "deep-torch"])
def test_a_subclass_can_add_to_the_state(name):
    class Counting(find_learner(name)):
        def get_state(self):
            return super().get_state() | {"count": np.zeros(1)}

        def set_state(self, arrays):
            super().set_state({key: arrays[key] for key in arrays if key != "count"})

    source, target = founded(Counting, 2), founded(Counting, 2, seed=2)
    target.set_state(source.get_state())
    assert_same_arrays(target.get_state(), source.get_state())


def test_states_that_hold_a_numpy_generator_open_whole_and_go_on():
    small = {"hidden": [2], "memory": 2}
    members = dict.fromkeys(("deep", "deep-torch", "sb3-dqn"), small)
    members["frozen"] = {"policy": [0.2] * 5}
    settings = {"shares": dict.fromkeys(members, 0.25), "members": members}
    config = ForagingConfig(initial_population=4, max_population=4)
    saved = dict(np.load(Path(__file__).with_name("fixtures") / "mixture-0.2.0.npz"))
    kept = {name: array for name, array in saved.items() if not name.endswith(".generator")}
    assert len(saved) - len(kept) == 4
    futures = []
    for seed in (1, 2):
        world, learner = populate(config, "mixture", 1, seed, settings)
        world.set_traits(range(4), kind=saved["acted"])
        learner.set_state(saved)
        assert_same_arrays({name: learner.get_state()[name] for name in kept}, kept)
        for _ in range(3):
            live(learner, world, world.blank_censuses(1))
        futures.append(learner.get_state())
    assert_same_arrays(*futures)
