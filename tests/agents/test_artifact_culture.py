"""Networks, several models, copy errors and a drifting optimum, against their rules and theory."""

import io
import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from artifact_laws import FALSE_ALARM, follows, has_chance, has_mean, same_law
from scipy import sparse, stats

from handaxe import theory
from handaxe.experiments import improve
from handaxe.experiments.improvement import Improvement, ImprovementPlan


def copied(distances, trials, chains, **settings):
    """Everyone's distance after copying alone, from these."""
    settings |= {"population": len(distances), "innovation_rate": 0, "record_every": trials}
    run = Improvement(ImprovementPlan("social", trials=trials, chains=chains, **settings), seed=1)
    state = run.get_state()
    state["positions"][..., 0], state["payoffs"][:] = distances, -np.square(distances)
    run.set_state(state)
    run.advance(trials)
    return run.individual_distances


def has_shares(sample, values, shares):
    counts = (sample[:, None] == values).sum(axis=0)
    assert counts.sum() == sample.size
    return stats.chisquare(counts, sample.size * np.array(shares)).pvalue > FALSE_ALARM


@pytest.mark.kernels
@pytest.mark.parametrize("models", [1, 2, 3])
@pytest.mark.parametrize("sensitivity", [0, 0.7])
def test_a_copier_chooses_among_its_own_and_different_models_by_the_logit_rule(models, sensitivity):
    distances = np.array([1.0, 0.2, 1.5, 0.8])
    strengths, shares = np.exp(-sensitivity * distances**2), np.zeros(4)
    groups = [[0, *(np.flatnonzero(g) + 1)] for g in np.ndindex(2, 2, 2) if sum(g) == models]
    for group in groups:
        shares[group] += strengths[group] / strengths[group].sum() / len(groups) / 4
    shares[0] += 3 / 4  # it was somebody else's turn
    after = copied(distances, 1, 40_000, models=models, sensitivity=sensitivity)
    assert has_shares(after[:, 0], distances, shares)


def test_a_faultless_copier_takes_the_best_of_its_models_however_far_out():
    after = copied([900, 700, 800, 700], 1, 4000, models=3, sensitivity=math.inf)
    assert has_shares(after[:, 0], [900, 700], [3 / 4, 1 / 4])


@pytest.mark.kernels
def test_links_have_directions_and_weights_and_a_lone_node_copies_nobody():
    graph = nx.DiGraph([(0, 1, {"weight": 3}), (0, 2), (0, 0), (1, 2)])
    graph.add_node(3)
    distances = np.array([1.0, 2, 3, 4])
    after = copied(distances, 1, 20_000, network=graph, copying="random")
    assert has_shares(after[:, 0], [1, 2, 3], [12 / 16, 3 / 16, 1 / 16])
    assert (after[:, 2:] == [3, 4]).all()
    # With two models out of two, weights no longer matter.
    after = copied(distances, 1, 20_000, network=graph, models=2, sensitivity=0)
    assert has_shares(after[:, 0], [1, 2, 3], [10 / 12, 1 / 12, 1 / 12])


def test_the_parts_of_a_disconnected_network_stay_apart():
    graph = nx.disjoint_union(nx.path_graph(2), nx.path_graph(2))
    after = copied([1, 2, 3, 4], 200, 50, network=graph)
    assert set(after[:, :2].flat) == {1, 2}
    assert set(after[:, 2:].flat) == {3, 4}


@pytest.mark.parametrize(
    ("settings", "holds"),
    [
        ({"network": "ring"}, True),
        ({"network": "lattice"}, True),
        ({"models": 3}, True),
        ({"network": "star"}, False),
    ],
)
def test_equation_c3_holds_where_all_are_looked_at_alike(settings, holds):
    starts = np.where(np.eye(6), 0, 1.0)
    ends = np.vstack([copied(row, 900, 250, sensitivity=0.6, **settings) for row in starts])
    assert np.mean(np.ptp(ends, axis=1) == 0) > 0.999
    chance = theory.fixation_probability(1, sensitivity=0.6, population=6)
    assert has_chance(ends[:, 0] == 0, chance) == holds


def test_every_form_of_a_network_gives_the_same_run():
    def run(network):
        settings = {"population": 6, "innovation_rate": 0.3, "network": network}
        return improve("social", trials=200, chains=2, seed=1, **settings).distances.tolist()

    graph = nx.cycle_graph(6)
    matrix = nx.to_numpy_array(graph)
    named = nx.relabel_nodes(graph, dict(enumerate("fedcba")))
    forms = ["RING", graph, named, matrix > 0, 2 * matrix + np.eye(6), matrix.tolist()]
    for form in [*forms, sparse.coo_matrix(matrix), nx.cycle_graph, "networkx:cycle_graph"]:
        assert run(form) == run("ring")
    assert run(None) == run("complete") == run(nx.complete_graph(6)) != run("ring")


def test_a_labelled_matrix_is_read_by_its_labels():
    graph = nx.DiGraph([(0, 1), (0, 2), (1, 2), (2, 3), (3, 0)])
    expected = nx.to_numpy_array(graph)
    table = nx.to_pandas_adjacency(graph)
    shuffled = table[[2, 0, 3, 1]]
    saved = pd.read_csv(io.StringIO(shuffled.to_csv()), index_col=0)
    without_row_labels = table.set_axis(list("dcba"), axis=1)
    settings = {"population": 4, "innovation_rate": 0.3}
    for network in (table, shuffled, saved, shuffled.astype("Int64"), without_row_labels):
        plan = ImprovementPlan("social", trials=1, network=network, **settings)
        for weights in (
            plan.learner.weights,
            theory.social(network=network, **settings).network.weights,
        ):
            np.testing.assert_array_equal(weights.toarray(), expected)
    with pytest.raises(ValueError, match="same labels"):
        theory.social(network=without_row_labels.set_axis(list("abce")), **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "rign"}, "did you mean 'ring'"),
        ({"network": nx.path_graph(9)}, "9 nodes, but population is 10"),
        ({"network": nx.Graph()}, "0 nodes"),
        ({"network": np.ones((10, 9))}, "square"),
        ({"network": -np.ones((10, 10))}, "weights"),
        ({"network": np.full((10, 10), np.nan)}, "weights"),
        ({"network": [[1], [1, 2]]}, "network must be"),
        ({"network": 3}, "network must be"),
        ({"network": "nowhere:graph"}, "network"),
        ({"network": lambda n: nx.gnp_random_graph(n, 0.5)}, "seed"),
        ({"network": "lattice", "population": 13}, "prime"),
        ({"network": "ring", "population": 10**9}, "memory"),
        ({"network": "ring", "innovation_rate": None}, "network needs an innovation_rate"),
        ({"models": 2, "innovation_rate": None}, "models needs an innovation_rate"),
        ({"copy_error": 1, "innovation_rate": None}, "copy_error needs an innovation_rate"),
        ({"models": 10}, "models"),
        ({"models": 2, "copying": "random"}, "models"),
        ({"copy_error": -1}, "copy_error"),
        ({"optimum_drift": math.inf}, "optimum_drift"),
        ({"optimum_drift": 0.1, "radial": True}, "radial.*optimum_drift"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        improve("social", trials=1, **{"innovation_rate": 0.1} | settings)


@pytest.mark.kernels
def test_a_copy_is_the_model_plus_noise_and_is_judged_before_the_noise():
    settings = {"population": 2, "innovation_rate": 0, "copy_error": 0.5, "sensitivity": 50}
    run = improve("social", trials=1, chains=4000, seed=1, start=np.ones(10), **settings)
    assert has_chance(run.acceptance, 0.5)
    moved = run.individual_distances[run.acceptance > 0]
    law = stats.ncx2(10, 10 / 0.25, scale=0.25)
    assert follows(moved[moved != math.sqrt(10)] ** 2, law.cdf)


@pytest.mark.kernels
def test_a_population_shares_the_steps_of_its_optimum():
    settings = {"dimensions": 2, "population": 3, "innovation_rate": 0, "optimum_drift": 0.1}
    run = improve("social", trials=25, chains=1000, seed=1, start=[1, 2], **settings)
    np.testing.assert_allclose(run.positions[:, 0], run.positions[:, 2])
    assert follows((run.positions[:, 0] - [1, 2]).ravel(), stats.norm(0, 0.5).cdf)
    np.testing.assert_allclose(run.payoffs[:, -1], -(run.individual_distances[:, 0] ** 2))


@pytest.mark.parametrize(
    ("process", "settings"),
    [
        ("trial_and_error", {"optimum_drift": 0.2}),
        ("social", {"population": 3, "innovation_rate": 0.2, "copy_error": 0.4, "models": 2}),
    ],
)
def test_the_distance_alone_has_the_law_of_the_full_simulation(process, settings):
    alone, full = (
        improve(process, trials=12, chains=5000, seed=2 + radial, radial=radial, **settings)
        for radial in (True, False)
    )
    assert same_law(alone.distances[:, -1], full.distances[:, -1])
    assert not same_law(alone.distances[:, 6], full.distances[:, -1])


def settled(process, chains, **settings):
    """The prediction, and a distance from each chain after five relaxation times of z²."""
    prediction = getattr(theory, process)(dimensions=2, **settings)
    trials = round(2.5 / (prediction.variance() * prediction.effective_sensitivity))
    run = improve(
        process, trials=trials, chains=chains, seed=1, record_every=trials,
        start=prediction.diffusion.mean(), dimensions=2, **settings,
    )  # fmt: skip
    return prediction, run.individual_distances[:, 0]


MORAN = {"population": 4, "innovation_rate": 0.05}


@pytest.mark.parametrize(
    ("process", "settings", "change"),
    [
        ("trial_and_error", {"step_size": 0.05}, {"optimum_drift": 0.035}),
        ("trial_and_error", {"step_size": 0.05, "insight": 0.005}, {"optimum_drift": 0.035}),
        ("fictitious", {"radius": 0.08}, {"optimum_drift": 0.03}),
        ("social", {"step_size": 0.04, "population": 4}, {"optimum_drift": 0.014}),
        ("social", {"step_size": 0.07, **MORAN}, {"optimum_drift": 0.005, "network": "ring"}),
        ("social", {"step_size": 0.1, **MORAN, "copying": "random"}, {"copy_error": 0.02}),
        ("social", {"step_size": 0.02, **MORAN, "population": 2}, {"copy_error": 0.04}),
        ("social", {"step_size": 0.07, **MORAN, "population": 8}, {"network": "star"}),
    ],
)
def test_the_diffusion_holds_for_small_steps(process, settings, change):
    prediction, distances = settled(process, 500, **settings, **change)
    fit = theory.fit_sensitivity(distances, 2, confidence=1 - FALSE_ALARM)
    assert fit.low < prediction.effective_sensitivity < fit.high
    assert getattr(theory, process)(**settings).effective_sensitivity > fit.high
    with pytest.raises(ValueError, match="no exact law"):
        prediction.exact  # noqa: B018


def test_the_diffusion_fails_for_large_errors_and_says_so():
    prediction, distances = settled("social", 500, **MORAN, copy_error=0.5)
    assert prediction.effective_sensitivity > theory.fit_sensitivity(distances, 2, 0.99999).high
    assert not prediction.mean_distance(1, 100).in_range


@pytest.mark.parametrize(
    ("process", "settings", "trials", "method"),
    [
        ("trial_and_error", {"step_size": 0.3}, 30, "radial solver"),
        ("social", {"step_size": 0.3, "copying": "random", "network": "star", **MORAN}, 2000,
         "radial solver"),
        ("social", {"step_size": 0.1, **MORAN, "network": "ring"}, 2000, "radial solver"),
        ("trial_and_error", {"step_size": 0.02, "optimum_drift": 0.02}, 2000, "diffusion"),
    ],
)  # fmt: skip
def test_the_forecast_is_the_mean_distance(process, settings, trials, method):
    run = improve(process, trials=trials, chains=400, seed=1, dimensions=3, start=3, **settings)
    forecast = run.plan.forecast(run.trials)
    assert (forecast.method, forecast.in_range) == (method, True)
    assert has_mean(run.distances[:, -1], forecast.distances[-1])
    assert not has_mean(run.distances[:, -1], forecast.distances[trials // 2])


@pytest.mark.parametrize("start", [30, 1e-8])
@pytest.mark.parametrize(
    ("process", "settings"),
    [("trial_and_error", {}), ("social", {}), ("social", {"innovation_rate": 0.5, "models": 2})],
)
def test_a_faultless_chooser_is_not_misled_where_exp_u_rounds_alike(process, settings, start):
    settings |= {"trials": 300, "seed": 1, "sensitivity": math.inf, "step_size": start / 300}
    steep = improve(process, exponentiated=True, start=start, **settings)
    np.testing.assert_array_equal(
        steep.distances, improve(process, start=start, **settings).distances
    )


def test_theory_is_not_misled_there_either():
    plain, steep = (
        theory.mean_change([30, 0], sensitivity=math.inf, exponentiated=e) for e in (False, True)
    )
    assert steep == plain == pytest.approx(-0.1 / math.sqrt(2 * math.pi), rel=0.01)
