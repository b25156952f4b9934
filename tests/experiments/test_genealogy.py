"""The genealogy, against the table of everyone who lived and against the coalescent."""

import json
import sys
from pathlib import Path

import msprime
import numpy as np
import pytest
import tskit
from runs import SMALL
from scipy.stats import norm
from study_tools import ISLANDS

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Part, Trait
from handaxe.experiments import Evolution, evolve, load, run_study
from handaxe.experiments.evolution import genealogy
from handaxe.experiments.evolution.trees import from_bytes
from handaxe.experiments.studies import load_tree_sequence


@pytest.fixture
def simplified_often(monkeypatch):
    monkeypatch.setattr(genealogy, "_BATCH", 1)


def born_at(diets, steps):
    return (diets.died_at + 1).fillna(steps).to_numpy(int) - diets.age.to_numpy()


def assert_follows_from(diets, trees, steps):
    """The whole pedigree, simplified once by tskit, must be the same tree."""
    diets = diets.sort_values("id", ignore_index=True)
    tables, alive = tskit.TableCollection(1), diets.died_at.isna().to_numpy()
    tables.nodes.set_columns(alive.astype(np.uint32), (steps - born_at(diets, steps)).astype(float))
    for child in np.flatnonzero(diets.parent >= 0):
        tables.edges.add_row(0, 1, np.searchsorted(diets.id, diets.parent[child]), child)
    tables.sort()
    nodes = tables.simplify(keep_input_roots=True)
    ids = dict(zip(nodes, diets.id, strict=True))
    expected = {(ids[e.parent], ids[e.child], tables.nodes[e.child].time) for e in tables.edges}
    ours = [node.metadata["id"] for node in trees.nodes()]
    assert expected == {
        (ours[e.parent], ours[e.child], trees.node(e.child).time) for e in trees.edges()
    }
    assert [ours[node] for node in trees.samples()] == diets.id[alive].tolist()
    rows = diets.set_index("id")
    for node in trees.nodes():
        assert trees.individual(node.individual).metadata == node.metadata
        for trait in ("aptitude", "skill", "age", "parent"):
            assert node.metadata[trait] == rows[trait][node.metadata["id"]]


@pytest.mark.kernels
@pytest.mark.usefixtures("simplified_often")
@pytest.mark.parametrize("steps", [0, 30, 300])
@pytest.mark.parametrize("world", [{}, {"min_population": 30, "max_age": 5}])
def test_the_tree_is_the_pedigree_of_the_living(world, steps):
    run = evolve(SMALL.changed(world), steps=steps, seed=1, diets=True, genealogy=True)
    assert_follows_from(run.diets, run.tree_sequence(), steps)


def test_under_sex_it_follows_the_bearing_parent_and_names_the_other():
    config = SMALL.changed({"parts": {"sex": {}}})
    run = evolve(config, steps=100, seed=1, diets=True, genealogy=True)
    assert_follows_from(run.diets, trees := run.tree_sequence(), 100)
    mates = [trees.node(node).metadata["mate"] for node in trees.samples()]
    assert mates == run.individuals.mate.tolist() != run.individuals.parent.tolist()


@pytest.mark.usefixtures("simplified_often")
def test_a_study_joins_the_trees_of_its_islands(tmp_path):
    spec = ISLANDS | {"replicates": 1, "steps": 150, "genealogy": True, "checkpoint_seconds": 0}
    run_study(spec, tmp_path)
    trees = load_tree_sequence(tmp_path, load(tmp_path, "summary").run[0])
    assert_follows_from(load(tmp_path, "diets"), trees, 150)
    births = trees.nodes_population
    assert (births[trees.edges_parent] != births[trees.edges_child]).any()
    assert np.isfinite(trees.individuals_location[trees.samples()]).all()
    made_from = json.loads(trees.provenance(0).record)["parameters"]
    assert made_from["seed"] == load(tmp_path, "summary").seed[0]


def test_individuals_have_their_parents_and_places_and_the_tree_its_provenance():
    run = evolve(SMALL.changed({"parts": {"sex": {}}}), steps=60, seed=7, genealogy=True)
    trees = run.tree_sequence()
    ids = [individual.metadata["id"] for individual in trees.individuals()]
    for individual in trees.individuals():
        named = [individual.metadata[name] for name in ("parent", "mate")]
        assert list(individual.parents) == [ids.index(id) if id in ids else -1 for id in named]
    assert (trees.tables.individuals.parents.reshape(-1, 2).max(axis=0) >= 0).all()
    places = trees.individuals_location[trees.samples()]
    np.testing.assert_array_equal(places, run.individuals[["row", "column"]])
    assert trees.dump_tables().individuals.add_row() == trees.num_individuals
    record = json.loads(trees.provenance(0).record)
    tskit.validate_provenance(record)
    assert record["parameters"]["lineage"][0]["seed"] == 7


@pytest.mark.filterwarnings("ignore::msprime.TimeUnitsMismatchWarning")
@pytest.mark.parametrize("stored", [False, True])
def test_msprime_and_tskit_can_work_on_the_tree(stored):
    if stored:
        trees = from_bytes((Path(__file__).parent / "fixtures" / "genealogy-2.trees").read_bytes())
    else:
        trees = evolve(SMALL, "reactive", steps=20, seed=1, genealogy=True).tree_sequence()
    assert trees.first().num_roots > 1
    past = msprime.Demography.from_tree_sequence(trees, initial_size=500)
    whole = msprime.sim_ancestry(initial_state=trees, demography=past, ploidy=1, random_seed=1)
    assert whole.first().num_roots == 1
    assert [node.metadata for node in whole.nodes()][trees.num_nodes :] == [None] * (
        whole.num_nodes - trees.num_nodes
    )
    mutated = msprime.sim_mutations(whole, rate=0.01, discrete_genome=False, random_seed=1)
    assert mutated.simplify().diversity() == pytest.approx(mutated.diversity())
    assert mutated.diversity() > 0
    for changed in (trees.split_edges(10.5), trees.decapitate(10.5)):
        assert 10.5 in [node.time for node in changed.nodes() if node.metadata is None]
    assert whole.individuals_metadata["id"].tolist() == [n.metadata["id"] for n in trees.nodes()]


class Birthday(Part):
    born_at = Trait(low=0, high=9, initial=3.5, mutation=0)


class Totem(Part):
    ancestor = Trait()


def test_a_trait_is_never_overwritten_by_a_column_of_the_tree():
    run = evolve(SMALL.changed({"parts": {Birthday: {}}}), steps=30, seed=1, genealogy=True)
    trees = run.tree_sequence()
    assert {node.metadata["born_at"] for node in trees.nodes()} == {3.5}
    assert trees.nodes_time[trees.samples()].tolist() == run.individuals.age.tolist()
    with pytest.raises(ValueError, match="ancestor"):
        Evolution(SMALL.changed({"parts": {Totem: {}}}), genealogy=True)


def test_memory_follows_the_living(monkeypatch):
    monkeypatch.setattr(genealogy, "_BATCH", 2000)
    evolution = Evolution(SMALL, seed=1, genealogy=True)
    evolution.advance(3000)
    assert len(evolution.lives._genealogy.rows) < 3 * SMALL.max_population  # with no call of result
    assert evolution.lives._genealogy._waiting < 2000 < evolution.result().history.births.max() / 2


def test_in_a_neutral_world_lines_meet_as_the_offspring_variance_says():
    # Everyone always eats and always gives birth, so only age and the cull decide.
    world = {"success_exponent": 0, "max_food": 10**9, "max_energy": 1, "max_age": 12}
    config = ForagingConfig(initial_population=60, max_population=60, **world)
    keywords = {"learner_settings": {"policy": [0, 0, 0, 0, 1]}, "record_every": 10**6}
    diets = evolve(config, "frozen", steps=3000, seed=1, diets=True, **keywords).diets
    born = born_at(diets, 3000)
    cohorts = (born >= 100) & (born < 2900)
    variance = np.bincount(diets.parent[60:], minlength=len(diets))[cohorts].var()
    generation = (born - born[diets.parent])[cohorts].mean()
    # Hill's size for overlapping generations, times a generation. A node stands at its birth.
    expected = cohorts.sum() / 2800 * generation**2 / variance + generation

    evolution, times = Evolution(config, "frozen", seed=2, genealogy=True, **keywords), []
    evolution.advance(1000)
    for _ in range(150):
        evolution.advance(round(4 * expected))  # which leaves 2% of the last tree's pairs
        trees = evolution.result().tree_sequence()
        times.append(trees.diversity(mode="branch") / 2 + trees.nodes_time[trees.samples()].mean())
    margin = norm.isf(1e-4 / 2) * np.std(times) / len(times) ** 0.5
    assert np.mean(times) == pytest.approx(expected, abs=margin)
    assert margin < 0.2 * expected


def test_an_extinct_run_has_an_empty_tree():
    run = evolve(SMALL.changed({"food_sources": 0, "max_age": 9}), seed=1, genealogy=True)
    assert run.tree_sequence().num_nodes == 0


def test_what_is_missing_is_named(monkeypatch):
    with pytest.raises(ValueError, match="needs genealogy=True"):
        evolve(SMALL, steps=1).tree_sequence()
    monkeypatch.setitem(sys.modules, "tskit", None)
    with pytest.raises(ModuleNotFoundError, match=r"handaxe\[genealogy\]"):
        Evolution(SMALL, genealogy=True)
