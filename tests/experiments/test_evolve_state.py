"""State that comes from outside, and calls that are cut short."""

import copy
import pickle
import re
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import SMALL, assert_same_run, richest

from handaxe.envs.core import checks
from handaxe.experiments import Evolution
from handaxe.experiments.evolution import pacing, running
from handaxe.experiments.evolution.pacing import Pace

EVERYTHING = {"seed": 1, "diets": True, "genealogy": True, "measures": {"top": richest}}
# Of two arrays that contradict each other, either may be named.
PARTNERS = {
    "alive": ("aptitude",),  # of a slot that was never used
    "id": ("genealogy", "obituaries"),
    "counts": ("histogram",),
    "last_counts": ("last_histogram",),
    "total_edges": ("total_counts",),
}


def grown(steps=33, **keywords):
    evolution = Evolution(SMALL, **EVERYTHING | keywords)
    evolution.advance(steps)
    return evolution


@pytest.fixture(scope="module")
def state():
    return grown().get_state()


def damaged(array, how, place):
    if how == "shorter":
        return array[1:]
    if how == "type":
        return array.astype(np.float16 if array.dtype.kind != "f" else np.int8)
    changed = array.copy().ravel()
    if changed.size:
        value = {
            "nan": np.nan,
            "low": -2,
            "high": 2**30,
            "one more": changed[place % array.size] + 1,
        }
        changed[place % array.size] = np.array(value[how]).astype(array.dtype)
    return changed.reshape(array.shape)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of the casts that do the damage
@pytest.mark.parametrize("how", ["missing", "shorter", "type", "nan", "low", "high", "one more"])
def test_a_damaged_array_is_refused_by_name_or_does_no_harm(state, how):
    evolution, rng = grown(5), np.random.default_rng(list(how.encode()))
    before = evolution.get_state()
    for name, array in state.items():
        arrays = {other: own for other, own in state.items() if other != name}
        arrays |= {} if how == "missing" else {name: damaged(array, how, rng.integers(10**6))}
        try:
            evolution.set_state(arrays)
        except ValueError as error:
            named = set(re.findall(r"\w+", str(error)))
            assert named & {short := name.partition(".")[2], *PARTNERS.get(short, ())}, name
            np.testing.assert_equal(evolution.get_state(), before)
            continue
        try:
            evolution.advance(3)
        except FloatingPointError:
            assert name.startswith("learner.")
        run = evolution.result()
        assert run.history.step.is_monotonic_increasing
        assert (run.aptitude_histogram.sum(axis=1).to_numpy() == run.history.population).all()
        assert run.history.mean_aptitude.between(0, 1).all()
        assert run.diets.id.is_unique
        assert run.tree_sequence().num_samples == len(run.individuals)
        evolution.set_state(before)


def test_a_state_lacks_nothing_that_the_run_must_tell(state):
    with pytest.raises(ValueError, match=r"records\.obituaries must tell of all the dead"):
        grown(0).set_state(grown(diets=False).get_state())
    with pytest.raises(ValueError, match=r"lacks records\.genealogy"):
        grown(0).set_state(grown(genealogy=False).get_state())
    with pytest.raises(ValueError, match="adds junk"):
        grown(0).set_state(state | {"junk": np.zeros(1)})


def test_copies_go_on_alike_even_from_read_only_buffers():
    original, buffers = grown(schedule={40: {"max_age": 90}}), []
    content = pickle.dumps(original, protocol=5, buffer_callback=buffers.append)
    copies = pickle.loads(content, buffers=[*map(bytes, buffers)]), copy.deepcopy(original)
    original.advance(30)
    for other in copies:
        other.advance(30)
        assert_same_run(other.result(), original.result())
        assert other.result().seed == 1


def test_ctrl_c_in_compiled_code_loses_nothing(monkeypatch):
    def interrupted(*arguments, live=running.live, **keywords):
        live(*arguments, **keywords)
        raise KeyboardInterrupt  # which Python raises once the kernel has returned

    evolution = grown(measures={})
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(running, "live", interrupted)
        evolution.advance(100)
    evolution.advance(200 - evolution.world.time)
    assert_same_run(evolution.result(), grown(200, measures={}).result())


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("where", ["measure", "census", "learner"])
def test_ctrl_c_stops_between_two_steps_and_loses_no_measure(where, ctrl_c, monkeypatch):
    def pressing(function):
        calls = []

        def wrapped(*arguments):
            calls.append(None)
            if len(calls) == 3:
                ctrl_c()
            return function(*arguments)

        return wrapped

    evolution = grown(0, measures={"top": pressing(richest) if where == "measure" else richest})
    if where == "census":
        monkeypatch.setattr(evolution.world, "individuals", pressing(evolution.world.individuals))
    if where == "learner":
        monkeypatch.setattr(evolution.learner, "act", pressing(evolution.learner.act), False)
    with pytest.raises(KeyboardInterrupt):
        evolution.advance(60)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert 0 < evolution.world.time < 30
    assert evolution.result().history.top.notna().all()
    evolution.advance(60 - evolution.world.time)
    assert_same_run(evolution.result(), grown(60).result())
    assert evolution.result().seed == 1


def test_a_run_goes_on_if_the_programs_handler_of_ctrl_c_returns(ctrl_c):
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    evolution = grown(0)
    evolution.advance(60, lambda steps: heard or ctrl_c())
    assert heard
    assert_same_run(evolution.result(), grown(60).result())


def test_a_second_ctrl_c_stops_code_that_hangs(ctrl_c):
    def hanging(living):
        ctrl_c(), ctrl_c()
        pytest.fail("it went on")

    with pytest.raises(KeyboardInterrupt):
        grown(5, measures={"top": hanging})


def test_diets_count_toward_the_memory_limit_beforehand_and_as_they_grow(monkeypatch):
    with pytest.raises(ValueError, match=r"diets=True .* memory limit"):
        Evolution(seed=1, diets=True, record_every=10**6).advance(10**8, pytest.fail)
    # The culled are not foreseen, and here they are nearly all of the dead.
    crowded = SMALL.changed({"max_age": 10**9, "max_energy": 1})
    evolution = Evolution(crowded, seed=1, diets=True, record_every=10**6)
    monkeypatch.setattr(checks, "MEMORY_LIMIT", 2**23)
    with pytest.raises(ValueError, match=r"diets=True .* memory limit"):
        evolution.advance(10**5)
    assert 2**21 < evolution.result().diets.memory_usage().sum() < 2**25


@given(st.floats(1e-7, 0.5), st.integers(1, 10**6), st.integers(1, 10**6))
def test_no_stretch_takes_long_even_while_a_population_doubles(full_step, founders, slots):
    stretches, population = Pace(), min(founders, slots)
    for _ in range(30):
        sizes = np.minimum(population * 2.0 ** np.arange(min(stretches.steps, 30)), slots)
        acted = sizes.sum() + slots * (stretches.steps - sizes.size)
        seconds, population = full_step * acted / slots, min(2 * sizes[-1], slots)
        assert seconds < max(10 * pacing._SECONDS, full_step * 1.001)
        stretches.note(stretches.steps, seconds, acted / (stretches.steps * slots))
    assert stretches.steps * full_step > pacing._SECONDS / 4
