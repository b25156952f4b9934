"""`vary=` draws settings for each episode, and `scaled=True` loses nothing."""

import copy

import gymnasium
import numpy as np
import pytest
from scipy import stats

from handaxe.envs.artifact.views.scaled import onto_ball, onto_cube, unsquashed
from handaxe.envs.foraging.parts import Part
from handaxe.envs.tasks import HELD_OUT, TASK_IDS

FAMILIES = [
    ("foraging-reversal", {"season_length": (2, 9), "reliability": (0.5, 1)}),
    ("artifact-2", {"sensitivity": (0.1, 9), "optimum_drift": (0, 1), "max_step": (0.1, 2)}),
    ("ArtifactDiscrete", {"optimum_spread": (1, 30)}),
    ("foraging-dense", {"food_sources": (300, 400), "food_energy": (1, 2)}),
]


@pytest.mark.parametrize(("name", "vary"), FAMILIES)
def test_each_world_of_a_native_vector_draws_what_a_single_one_would(name, vary):
    native, looped = (
        gymnasium.make_vec(f"handaxe/{name}", 3, mode, max_episode_steps=4, vary=vary)
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_equal(native.reset(seed=1), looped.reset(seed=1))
    drawn = set()
    for step in range(14):
        native = copy.deepcopy(native) if step == 6 else native
        actions = native.action_space.sample()
        np.testing.assert_equal(ours := native.step(actions), looped.step(actions))
        drawn |= set(ours[4][[*vary][-1]])
    assert len(drawn) == 9


@pytest.mark.parametrize(("name", "vary"), FAMILIES[:3])
def test_an_episode_is_that_of_the_settings_which_it_reports(name, vary):
    varied = gymnasium.make(f"handaxe/{name}", vary=vary)
    first, info = varied.reset(seed=1)
    fixed = gymnasium.make(f"handaxe/{name}", **{key: info[key] for key in vary})
    np.testing.assert_array_equal(first, fixed.reset(seed=1)[0])
    for _ in range(100):
        action = fixed.action_space.sample()
        np.testing.assert_equal(varied.step(action)[:2], fixed.step(action)[:2])


@pytest.mark.kernels
def test_each_forager_of_a_vector_lives_as_it_would_alone_with_its_settings():
    vary = {"season_length": (3, 30), "food_sources": (50, 300), "max_food": (1, 4)}
    vary |= {"food_energy": (1, 3), "view_radius": (1, 3), "initial_aptitude": (0.3, 0.7)}
    envs = gymnasium.make_vec("handaxe/Forager-v0", 20, vary=vary)
    seen, drawn = envs.reset(seed=1)
    fixed = {name: drawn[name].item(17) for name in vary}
    env = gymnasium.make("handaxe/Forager-v0", **fixed)
    np.testing.assert_equal(env.reset(seed=18)[0], seen[17])
    for time, action in enumerate(np.random.default_rng(1).integers(5, size=200)):
        envs = copy.deepcopy(envs) if time == 100 else envs
        seen, rewards, _, _, info = envs.step(np.full(20, action))
        alone, reward, _, _, told = env.step(action)
        np.testing.assert_equal((alone, reward), (seen[17], rewards[17]))
        assert told == {name: info[name][17] for name in told}
    assert told["skill"] != fixed["initial_aptitude"]


class Levy(Part):
    def after_eating(self, me, world):
        me.reward -= world.food_energy / 4


@pytest.mark.parametrize("options", [{"parts": {Levy: {}}}, {"observation": "grid"}])
def test_parts_and_grids_share_a_vector_with_settings_that_they_do_not_read(options):
    vary = {"season_length": (3, 30), "food_sources": (50, 300), "initial_aptitude": (0.3, 0.7)}
    envs = gymnasium.make_vec("handaxe/Forager-v0", 20, vary=vary, **options)
    seen, drawn = envs.reset(seed=1)
    fixed = {name: drawn[name].item(17) for name in vary}
    env = gymnasium.make("handaxe/Forager-v0", **fixed, **options)
    np.testing.assert_equal(env.reset(seed=18)[0], seen[17])
    for time, action in enumerate(np.random.default_rng(1).integers(5, size=200)):
        envs = copy.deepcopy(envs) if time == 100 else envs
        seen, rewards, _, _, info = envs.step(np.full(20, action))
        alone, reward, _, _, told = env.step(action)
        np.testing.assert_equal((alone, reward), (seen[17], rewards[17]))
        assert told == {name: info[name][17] for name in told}
    assert told["skill"] != fixed["initial_aptitude"]


def test_parts_and_grids_see_the_settings_of_their_own_world():
    sure = {"food_sources": 400, "success_exponent": 0}
    envs = gymnasium.make_vec(
        "handaxe/Forager-v0", 5, vary={"food_energy": (1, 3)}, parts={Levy: {}}, **sure
    )
    energies = envs.reset(seed=1)[1]["food_energy"]
    np.testing.assert_allclose(envs.step(np.full(5, 4))[1], 0.75 * energies, rtol=1e-6)
    envs = gymnasium.make_vec(
        "handaxe/Forager-v0", 5, vary={"max_food": (1, 3)}, observation="grid", **sure
    )
    assert envs.reset(seed=1)[0].max(axis=(1, 2, 3)).tolist() == [1] * 5


def test_foragers_get_their_own_settings_and_whole_ones_stay_whole():
    vary = {"food_energy": (1, 3), "fixed_season": (0, 1)}
    envs = gymnasium.make_vec("handaxe/foraging-dense", 40, success_exponent=0, vary=vary)
    seen, info = envs.reset(seed=1)
    assert set(info["fixed_season"]) == {0, 1}
    np.testing.assert_array_equal(seen[:, 1], info["fixed_season"])
    np.testing.assert_allclose(envs.step(np.full(40, 4))[1], info["food_energy"], rtol=1e-6)
    assert stats.kstest(info["food_energy"], stats.uniform(1, 2).cdf).pvalue > 1e-4


def test_of_a_value_and_a_range_the_later_holds():
    env = gymnasium.make("handaxe/reversal-easy", reliability=0.5).unwrapped
    assert (list(env.vary), env.reliability) == (["season_length"], 0.5)
    assert env.season_length == (50, 150), "and not a default that no world has"
    env.vary = {"reliability": (0.6, 0.7)}
    assert 0.6 < env.reset(seed=1)[1]["reliability"] < 0.7
    assert "reliability" not in env.reset(options={"reliability": 1})[1]


@pytest.mark.parametrize(
    ("name", "vary", "message"),
    [
        ("foraging-reversal", ["season_length"], "vary must be a dict"),
        ("foraging-reversal", {"season_length": 5}, r"a range \(low, high\)"),
        ("foraging-reversal", {"season_length": (9, 5)}, "the high end of season_length"),
        ("foraging-reversal", {"season_length": (1, np.nan)}, "the high end of season_length"),
        ("foraging-reversal", {"reliability": (0.2, 1)}, "reliability must be"),
        ("foraging-reversal", {"season_lenght": (1, 2)}, "only season_length, reliability"),
        ("artifact-2", {"dimensions": (2, 5)}, "cannot draw dimensions"),
        ("Artifact", {"max_step": (0.1, 0.5)}, "would change the spaces"),
        ("Forager", {"food_sources": (1.5, 3)}, "food_sources must be a whole number"),
        ("foraging-sparse", {"season_length": (5, 50)}, "no effect, since the season is fixed"),
        ("Forager", {"food_source": (1, 3)}, "did you mean 'food_sources'"),
    ],
)
def test_bad_ranges_are_refused_at_once(name, vary, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make(f"handaxe/{name}", vary=vary)


@pytest.mark.parametrize("name", HELD_OUT)
def test_any_range_of_a_ladder_can_be_pinned(name):
    for key, (low, _) in HELD_OUT[name].items():
        assert key not in gymnasium.make(TASK_IDS[name], **{key: low}).unwrapped.vary


@pytest.mark.parametrize("name", HELD_OUT)
def test_no_held_out_range_overlaps_its_range_for_training(name):
    training = gymnasium.spec(TASK_IDS[name]).kwargs["vary"]
    assert training.keys() == HELD_OUT[name].keys()
    for key, (low, high) in HELD_OUT[name].items():
        assert high <= training[key][0] or training[key][1] <= low


def test_each_scaled_action_is_another_change_and_all_changes_can_be_made():
    actions = np.random.default_rng(1).uniform(-1, 1, (500, 7))
    onto_ball(actions, changes := np.empty_like(actions))
    np.testing.assert_allclose(np.linalg.norm(changes, axis=1), np.abs(actions).max(axis=1))
    np.testing.assert_allclose(onto_cube(changes), actions)


@pytest.mark.parametrize("tier", ["hard", "standard", "easy"])
def test_the_scaled_interface_shows_the_same_world_within_bounds(tier):
    scaled, plain = (
        gymnasium.make("handaxe/Artifact-v0", dimensions=3, tier=tier, scaled=flag)
        for flag in (True, False)
    )
    scaled.reset(seed=1), plain.reset(seed=1)
    moved, change = np.zeros(3), np.empty((1, 3))
    for action in np.random.default_rng(2).uniform(-1, 1, (100, 3)):
        onto_ball(action[None], change)
        shown, reward, _, _, info = scaled.step(action)
        seen = plain.step(change[0])[0]
        moved += shown[:3] / 2
        assert shown in scaled.observation_space
        assert reward == pytest.approx(-(info["distance"] ** 2) / 12)
        np.testing.assert_allclose([*moved, *shown[3:6]], [*seen[:3], *action], atol=1e-5)
        assert shown[6] == 2 * seen[6] - 1
        np.testing.assert_allclose(unsquashed(shown[7:]), seen[7:], rtol=1e-4)


def test_an_old_id_names_its_successor():
    with (
        pytest.warns(DeprecationWarning, match="v3"),
        pytest.raises(gymnasium.error.Error, match="10-v3"),
    ):
        gymnasium.make("handaxe/artifact-10-v2")
