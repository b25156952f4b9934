"""What all three Gymnasium environments promise, singly and as native vectors."""

import subprocess
import sys

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics
from view_helpers import (
    assert_nothing_is_shared,
    assert_refused,
    assert_same_future,
    every_copier,
    every_single,
    play,
    same,
    single,
    vector,
)


@every_single
@pytest.mark.filterwarnings("error::UserWarning")
def test_gymnasium_accepts_it_without_a_warning(case):
    check_env(single(case).unwrapped)


@every_single
def test_observations_stay_in_their_space(case):
    env = single(case, max_episode_steps=50)
    env.reset(seed=1)
    assert all(result[0] in env.observation_space for result in play(env, 200))


@every_single
def test_the_time_limit_truncates_and_nothing_terminates(case):
    env = single(case, max_episode_steps=5)
    env.reset(seed=1)
    steps = [result for result in play(env, 10) if len(result) == 5]
    assert [step[2:4] for step in steps] == ([(False, False)] * 4 + [(False, True)]) * 2


@every_single
def test_episodes_differ_unless_the_seed_is_the_same(case):
    env = single(case)

    def episode(seed):
        return [env.reset(seed=seed), *play(env, 20)]

    first, second = episode(1), episode(None)
    assert not same(first, second)
    assert not same(first, episode(2))
    assert same([first, second], [episode(1), episode(None)])
    assert not same(single(case).reset(), single(case).reset())


@every_single
@pytest.mark.kernels
@pytest.mark.parametrize("mode", AutoresetMode)
def test_native_vectors_agree_with_sync_ones_across_episode_ends(case, mode):
    native = vector(case, 3, max_episode_steps=6, autoreset_mode=mode)
    sync = vector(
        case,
        3,
        max_episode_steps=6,
        vectorization_mode="sync",
        vector_kwargs={"autoreset_mode": mode},
    )
    assert type(native).__module__.startswith("handaxe")
    assert native.metadata["autoreset_mode"] is mode
    assert (native.observation_space, native.action_space) == (
        sync.observation_space,
        sync.action_space,
    )

    def reset_some(mask, seed=None):
        assert same(*(env.reset(seed=seed, options={"reset_mask": mask}) for env in (native, sync)))

    assert same(native.reset(seed=5), sync.reset(seed=5))
    native.action_space.seed(1)
    endings = 0
    for step in range(40):
        actions = native.action_space.sample()
        result = native.step(actions)
        assert same(result, sync.step(actions))
        endings += result[3].sum()
        if mode is AutoresetMode.DISABLED and result[3].any():
            reset_some(result[3])
        if step == 8:  # from here on the episodes are out of step
            reset_some(np.array([False, True, False]), [None, 77, None])
    assert endings >= 14


def test_without_autoreset_a_finished_world_must_be_reset():
    env = vector("forager", 2, max_episode_steps=1, autoreset_mode="Disabled")
    env.reset(seed=1)
    env.step([0, 0])
    with pytest.raises(ResetNeeded, match="env 0 is over"):
        env.step([0, 0])


def test_the_ignored_action_after_an_ending_may_be_anything():
    env = vector("artifact", 2, max_episode_steps=1)
    env.reset(seed=1)
    env.step(np.zeros((2, 3)))
    assert not env.step(np.full((2, 3), np.nan))[1].any()


def test_vector_wrappers_see_whole_episodes():
    env = RecordEpisodeStatistics(NormalizeObservation(vector("artifact", 4, max_episode_steps=5)))
    _, first = env.reset(seed=1)
    *_, last = play(env, 5)[-1]
    assert last["episode"]["l"].tolist() == [5] * 4
    assert last["episode"]["r"] == pytest.approx(last["payoff"] - first["payoff"])


@every_single
@every_copier
def test_a_copy_has_the_same_future(case, copier):
    assert_same_future(single(case, max_episode_steps=15), copier)
    assert_same_future(vector(case, 3, max_episode_steps=15), copier)


@every_single
def test_nothing_returned_is_shared(case):
    assert_nothing_is_shared(lambda: single(case, max_episode_steps=15))
    for mode in (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP):
        assert_nothing_is_shared(
            lambda mode=mode: vector(case, 3, max_episode_steps=15, autoreset_mode=mode)
        )


@pytest.mark.parametrize("case", ["forager", "accompanied", "discrete"])
@pytest.mark.parametrize(
    ("action", "named"),
    [
        *[(bad, f"action .* got {bad}") for bad in (-1, 7, 1.5, np.nan, np.inf, None, 2**70)],
        (np.array([1]), r"action must have shape \(\), got \(1,\)"),
        ("eat", "action .* got 'eat'"),
    ],
)
def test_a_bad_choice_is_named_and_changes_nothing(case, action, named):
    assert_refused(lambda: single(case, max_episode_steps=9), lambda env: action, named)


@pytest.mark.parametrize(
    ("action", "named"),
    [
        *[([0, bad, 0], f"action .* got {bad} at index 1") for bad in (1.01, -3.0, np.nan, np.inf)],
        ([0, 0], r"action must have shape \(3,\), got \(2,\)"),
        (0.5, r"got \(\)"),
        ([0, [0, 0], 0], "action must be numbers"),
        ([0, 1j, 0], "action must be numbers"),
        (None, "action .* got None"),
    ],
)
def test_a_bad_change_is_named_and_changes_nothing(action, named):
    assert_refused(lambda: single("artifact", max_episode_steps=9), lambda env: action, named)


@every_single
@pytest.mark.parametrize("bad", [-2, 9, np.nan])
def test_one_bad_action_stops_a_whole_vector(case, bad):
    def spoiled(env):
        actions = np.zeros(env.action_space.shape, type(bad))
        actions[2] = bad
        return actions

    def make():
        return vector(case, 4, max_episode_steps=9)

    assert_refused(make, spoiled, f"the action of env 2 .* got {bad}")
    assert_refused(make, lambda env: np.zeros(5), r"actions must have shape \(4,.*got \(5,\)")


@pytest.mark.parametrize("action", [4, np.uint8(4), np.array(4), 4.0])
def test_any_whole_number_will_do(action):
    env, twin = single("forager"), single("forager")
    assert same(*[(each.reset(seed=1), each.step(a)) for each, a in [(env, action), (twin, 4)]])


@every_single
def test_a_step_before_reset_is_a_clear_error(case):
    for env in (single(case), single(case).unwrapped, vector(case, 2)):
        with pytest.raises(ResetNeeded, match="reset"):
            env.step(env.action_space.sample())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Forager", {"season_lenght": 3}, "did you mean 'season_length'"),
        ("Forager", {"max_population": 9}, "max_population cannot be 9.*companions"),
        ("Forager", {"immortal": False}, "immortal cannot be False"),
        ("Forager", {"learner": "tabular"}, "need companions"),
        ("Forager", {"companions": 3, "learner": "tabluar"}, "did you mean 'tabular'"),
        ("Forager", {"size": 30_000}, "memory limit"),
        ("Artifact", {"tier": "medium"}, "tier must be one of"),
        ("Artifact", {"max_step": 0}, "max_step"),
        ("Artifact", {"max_steps": 1}, "did you mean 'max_step'"),
        ("Artifact", {"start_distance": 1, "optimum_spread": 1}, "not both"),
        ("ArtifactDiscrete", {"start_distance": np.nan}, "start_distance"),
    ],
)
def test_bad_options_are_named(name, options, message):
    for make in (single, lambda name, **options: vector(name, 2, **options)):
        with pytest.raises(ValueError, match=message):
            make(name, **options)


@every_single
@pytest.mark.parametrize(("count", "message"), [(0, "num_envs"), (10**9, "memory limit")])
def test_a_vector_of_a_bad_size_is_refused(case, count, message):
    with pytest.raises(ValueError, match=message):
        vector(case, count)


def test_stepping_loads_no_heavy_library_and_a_second_process_compiles_nothing():
    script = """
import sys, gymnasium, pettingzoo
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    for name in ("Artifact", "Forager"):
        env = gymnasium.make(f"handaxe.envs:handaxe/{name}-v0")
        env.reset(), env.step(env.action_space.sample())
    for name in ("ArtifactPopulation", "Foraging"):
        env = pettingzoo.make("parallel", f"handaxe/{name}-v0")
        env.reset(), env.step(dict.fromkeys(env.agents, 0))
print(len(compiled.buffer), *{"torch", "ray", "pandas", "matplotlib"} & set(sys.modules))
"""
    outputs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert outputs[1].split() == ["0"]
