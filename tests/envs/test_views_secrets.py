"""The artifact views tell of the optimum only through noisy comparisons."""

import gymnasium
import numpy as np
import pytest
from scipy import special, stats

from handaxe.envs.artifact.views.population import COPY, INNOVATE, ArtifactPopulationEnv
from handaxe.envs.artifact.views.rugged import PERIOD
from handaxe.envs.artifact.views.scaled import unsquashed
from handaxe.envs.interfaces.drawing import BOARD, MARGIN, TOP
from handaxe.envs.streams import bits_at
from handaxe.envs.tasks import TASK_IDS


@pytest.mark.parametrize("options", [{}, {"optimum_drift": 0.01}, {"tier": "hard"}])
@pytest.mark.parametrize("size", [1e-30, 3e-16, 1e-11])
def test_the_displacement_is_the_sum_of_the_adopted_changes_however_small(options, size):
    envs = gymnasium.make_vec("handaxe/Artifact-v0", 8, dimensions=2, **options)
    envs.reset(seed=1)
    adoptions = np.zeros((8, 1))
    for _ in range(6):
        seen = envs.step(np.full((8, 2), size))[0]
        adoptions += seen[:, 4, None]
    assert adoptions.any()
    np.testing.assert_allclose(seen[:, :2], np.tile(adoptions * size / 2, 2), rtol=1e-6)


@pytest.mark.parametrize("name", ["tracking-10", "artifact-10-hard", "artifact-rugged"])
@pytest.mark.parametrize("size", [1e-30, 3e-16, 1e-11])
def test_a_scaled_move_is_the_adopted_change_however_small(name, size):
    envs = gymnasium.make_vec(TASK_IDS[name], 8)
    envs.reset(seed=1)
    traits = envs.single_action_space.shape[0]
    seen = envs.step(np.full((8, traits), size))[0]
    moves = (seen[:, 2 * traits, None] > 0) * np.full(traits, size / np.sqrt(traits))
    assert moves.any()
    np.testing.assert_allclose(seen[:, :traits], moves, rtol=1e-6)


@pytest.mark.parametrize("copy_error", [0, 1e-17])
def test_what_a_population_sees_of_its_moves_is_the_same_wherever_the_optimum_is(copy_error):
    def moves(spread):
        env = ArtifactPopulationEnv(
            dimensions=3, step_size=1e-12, copy_error=copy_error, optimum_spread=spread, tier="hard"
        )
        env.reset(seed=1)
        for step in range(6):
            seen = env.step(dict.fromkeys(env.agents, (INNOVATE, COPY)[step % 2]))[0]
        return np.array(list(seen.values()))

    assert moves(1.0)[:, :3].any()
    np.testing.assert_array_equal(moves(1.0), moves(100.0))


def test_a_copys_errors_show_in_the_displacement():
    env = ArtifactPopulationEnv(dimensions=3, copy_error=0.3)
    env.reset(seed=1)
    start = env.state()
    for step in range(6):
        seen = env.step(dict.fromkeys(env.agents, (INNOVATE, COPY)[step % 2]))[0]
    np.testing.assert_allclose(np.array(list(seen.values()))[:, :3], env.state() - start, atol=1e-5)


@pytest.mark.parametrize("name", ["artifact-2", "artifact-rugged"])
def test_a_perceived_gain_has_its_logistic_error_but_shows_no_draw_of_the_stream(name):
    count = 20_000 if name == "artifact-2" else 300
    envs = gymnasium.make_vec(TASK_IDS[name], count)
    envs.reset(seed=1)
    seen = envs.step(np.zeros((count, 2)))[0]
    seen[:, 4], seen[:, 5] = seen[:, 4] > 0, unsquashed(seen[:, 5])
    np.testing.assert_array_equal(seen[:, 4], seen[:, 5] > 0)
    assert stats.kstest(seen[:, 5], "logistic").pvalue > 1e-4
    states = envs.unwrapped.batch._streams[:300, 0, 0]
    draws = bits_at(states, np.uint64(0)) / 2**64
    np.testing.assert_array_equal(seen[:300, 4], draws < 0.5)
    # Beyond the side of one half, the luck that is shown is independent of the draw.
    shown = special.expit(-seen[:300, 5])
    assert stats.pearsonr(shown % 0.5, draws % 0.5).pvalue > 1e-4


def test_the_picture_of_a_rugged_landscape_is_as_light_as_each_place_pays():
    env = gymnasium.make(TASK_IDS["artifact-rugged"], render_mode="rgb_array").unwrapped
    env.reset(seed=3)
    first = env.render()
    payoffs, greys = [], []
    for _ in range(200):
        payoffs.append(env.step(np.array([0.8, 0.5]))[4]["payoff"])
        across, up = (env.batch.offsets[0] / PERIOD + 0.5) % 1 * BOARD
        greys.append(first[TOP + BOARD - 1 - int(up), MARGIN + int(across), 1])
    assert np.ptp(payoffs) > 3
    assert np.median(np.abs(np.array(greys) - (250 + 9 * np.ceil(payoffs)))) == 0
