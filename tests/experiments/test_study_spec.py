"""Reading a study, refusing a wrong one, and the seeds that it gives."""

import math
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from study_learners import Wanderer
from study_tools import EVOLVE, IMPROVE

from handaxe.experiments.storage.keys import section
from handaxe.experiments.studies import Cluster, Study, run_study

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("study*.toml"))
RANGE = {"start": 1, "stop": 10, "count": 4}
CLEAN = """\
seed = 1
replicates = 10
steps = 1000
[world]
max_population = 2000
[sweep]
learner = ["reactive", "perceptron"]
world.season_length = [50, 3000]
"""


def seeds(study):
    return {
        (name, replicate): study.seed_of(name, replicate)
        for name in study.conditions
        for replicate in range(study.replicates)
    }


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "study.toml").write_bytes(text.encode(encoding))
    return Study.read(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("= 1000", "= 1e3").replace("= 10\n", "= 1e1\n").replace("3000", "3e3"),
        CLEAN.replace("world.season_length", '"world.season_length"'),
        CLEAN.replace("world.season_length", "[sweep.world]\nseason_length"),
        CLEAN.replace("[world]\nmax_population", '"world.max_population"'),
        CLEAN.replace("max_population = 2000", "food_energy = 10"),  # both are defaults
        CLEAN + "[learner_settings]\nepsilon = 0.1\n[islands]\ncount = 1\n",
        CLEAN.replace("[50, 3000]", "[3000, 50]"),
        CLEAN.replace("[50, 3000]", "{start = 50, stop = 3000, count = 2}"),
        'experiment = "Evolve"\n' + CLEAN.replace("reactive", "REACTIVE"),
        CLEAN + "[learner_settings]\n[islands]\n[world.parts]\n",
    ],
)
def test_every_spelling_gives_the_same_runs(text, tmp_path):
    clean, other = read(tmp_path, CLEAN), read(tmp_path, text)
    assert seeds(other) == seeds(clean)
    assert other.conditions == clean.conditions


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_run_when_shortened(path, tmp_path):
    text = path.read_text().replace("5000", "60").replace("1e5", "100")
    study = read(tmp_path, text.replace("replicates = 16", "replicates = 1"))
    assert run_study(study, tmp_path / "out").runs > 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"replicate": 3}, "unknown key 'replicate'; did you mean 'replicates'"),
        ({"Steps": 3}, "'Steps'; did you mean 'steps'"),
        ({"wrold": {"size": 9}}, "'wrold.size'; did you mean 'world.size'"),
        ({"world": {"season_lenght": 9}}, "'world.season_lenght'.*'world.season_length'"),
        ({"world": {"steps": 9}}, "'world.steps'; did you mean 'steps'"),
        ({"sweep": {"season_length": [1]}}, "'season_length'; did you mean 'world.season_length'"),
        ({"swep": {"steps": [1]}}, "'swep.steps'; did you mean 'sweep.steps'"),
        ({"trials": 1}, "unknown key 'trials'; it needs experiment = 'improve'"),
        ({"banana": 1}, "unknown key 'banana'$"),
        ({"world": {"colour": 1}}, "unknown key 'world.colour'$"),
        ({"sweep": {"steps": {"from": 1, "to": 9}}}, "sweep.steps needs start, stop and count"),
        ({"sweep": {"steps": RANGE | {"scale": "logg"}}}, "sweep.steps: scale .* mean 'log'"),
        ({"sweep": {"steps": RANGE | {"start": 0, "scale": "log"}}}, "must be above 0"),
        ({"sweep": {"steps": RANGE | {"count": 1e9}}}, "count must be a whole number from 2"),
        ({"sweep": {"steps": RANGE | {"count": 50}}}, "sweep.steps has under 50 whole numbers"),
        ({"world": 3}, "world must be a table"),
        ({"world": {"size": 9}, "world.size": 9}, "world.size is given twice"),
        ({"steps": "many"}, "steps must be a whole number"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"steps": [1, 2]}, "steps must be a whole number"),
        ({"seed": True}, "seed must be a whole number"),
        ({"world": {"immortal": "yes"}}, "world.immortal must be true or false"),
        ({"world": {"food_energy": math.nan}}, "world.food_energy must not be nan"),
        ({"learner": "perceptorn"}, "did you mean 'perceptron'"),
        ({"learner": 3}, "learner must be a name"),
        ({"learner": "no_such_module:Mine"}, "'no_such_module:Mine' cannot be imported"),
        ({"learner_settings": {"epsilom": 0.2}}, "'epsilom'; did you mean 'epsilon'"),
        ({"learner": Wanderer, "learner_settings": {"apetite": 1}}, "'learner_settings.appetite'"),
        ({"learner": Wanderer, "islands": {"count": 2}}, "islands.count must be 1 for learner"),
        ({"islands": {"topology": "rign"}}, "islands.topology must be .* did you mean 'ring'"),
        ({"islands": {"migration_rate": 0.1}}, "islands.count is missing"),
        ({"islands": {"count": 2}, "keep": ["worlds"]}, "keep cannot hold 'worlds'"),
        ({"experiment": "evolv"}, "did you mean 'evolve'"),
        ({"keep": ["diet"]}, "did you mean 'diets'"),
        ({"sweep": {}}, "sweep is empty"),
        ({"sweep": {"steps": []}}, "sweep.steps is empty"),
        ({"sweep": {"steps": 5}}, "sweep.steps must be a list"),
        ({"sweep": {"steps": [5, 5.0]}}, "sweep repeats the condition steps=5"),
        ({"sweep": {"seed": [1, 2]}}, "seed cannot be swept"),
        ({"sweep": {"world.size": [20, 0]}}, "world.size must be a whole number"),
        ({"sweep": {"steps": [5]}, "cases": [{"steps": 6}]}, "steps is in both"),
        ({"cases": []}, "cases must be a list of one or more tables"),
        ({"replicates": 1e12}, "replicates must be a whole number from 1 to 100,000"),
        ({"replicates": 1e5, "sweep": {"steps": [1, 2]}}, "200,000 runs; the limit is 100,000"),
        ({"sweep": {"steps": range(10**12)}}, "sweep.steps has .* the limit is 10,000"),
        ({"sweep": dict.fromkeys(["steps", "world.size"], range(999))}, "the limit is 10,000"),
        ({"steps": 1e9, "record_every": 1}, "steps=1000000000, record_every=1 .* memory limit"),
        ({"world": {"max_population": 1e9}}, "max_population=1000000000 .* memory limit"),
        ({"islands": {"count": 1e6}}, "islands.count must be a whole number from 1 to 1,024"),
        ({"islands.count": 999, "world.size": 5000}, "islands.count=999, workers=1 .* memory"),
        ({"experiment": "improve"}, "trials is missing"),
        (IMPROVE | {"dimension": 3}, "did you mean 'dimensions'"),
        (IMPROVE | {"world": {"dimensions": 3}}, "did you mean 'dimensions'"),
        (IMPROVE | {"learner": "social"}, "did you mean 'process'"),
        (IMPROVE | {"accuracy": 3}, "trial_and_error .* 'accuracy'"),
        (IMPROVE | {"trials": 1e12, "record_every": 1}, "memory limit"),
    ],
)
def test_a_wrong_study_is_refused_in_one_line_before_any_work(spec, message, tmp_path):
    with pytest.raises(ValueError, match=message) as caught:
        run_study(spec, tmp_path / "out")
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (CLEAN, "utf-16", "study.toml is not UTF-8"),
        ("seed = 1\nsteps 5", "utf-8", "study.toml is not valid TOML.*line 2.*'steps 5'"),
        ("seed =\u00a01\r\nsteps = 5", "utf-8", r"line 1.*'seed =\\xa01'$"),
        ("# nothing", "utf-8", "study.toml holds no settings"),
        ("#" * (2**22 + 1), "utf-8", "4 MiB limit"),
    ],
    ids=["utf-16", "syntax", "no-break space", "empty", "huge"],
)
def test_a_wrong_file_is_named(text, encoding, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, encoding)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"workers": 0}, "workers must be"), ({"address": "ray://localhost:1"}, "Ray Client")],
)
def test_a_wrong_cluster_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        Cluster(**keywords)


def test_numpy_values_and_classes_stand_for_plain_ones():
    typed = {"learner": Wanderer, "seed": np.int64(3), "sweep": {"steps": np.arange(1, 3)}}
    plain = {"learner": "study_learners:Wanderer", "seed": 3, "sweep": {"steps": [1, 2]}}
    assert seeds(Study(typed)) == seeds(Study(plain))


@pytest.mark.parametrize(
    ("key", "span", "values"),
    [
        ("world.skill_gain", (0, 1, 6), [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ("world.skill_gain", (0.3, 0, 4), [0.3, 0.2, 0.1, 0]),
        ("learner_settings.learning_rate", (1e-4, 0.1, 4, "LOG"), [1e-4, 1e-3, 0.01, 0.1]),
        ("world.season_length", (10, 1000, 4, "log"), [10, 46, 215, 1000]),
        ("islands.count", (1, 3, 3), [1, 2, 3]),
    ],
)
def test_a_range_gives_the_runs_of_its_list(key, span, values):
    ranged = Study({"sweep": {key: dict(zip([*RANGE, "scale"], span, strict=False))}})
    assert list(seeds(ranged).items()) == list(seeds(Study({"sweep": {key: values}})).items())


def stride(position, rng, length=1):
    return position + length * rng.normal(size=position.size)


def test_a_range_keeps_its_fractions_where_the_default_happens_to_be_whole():
    sweep = {"length": {"start": 1, "stop": 2, "count": 3}}
    study = Study({"experiment": "improve", "trials": 5, "process": stride, "sweep": sweep})
    assert [varied["length"] for varied in study.varied.values()] == [1, 1.5, 2]


def test_every_form_of_a_network_gives_the_same_runs():
    class Band(nx.Graph):
        pass

    graph = nx.path_graph("abcd")
    table = nx.to_pandas_adjacency(graph)
    forms = [Band(graph), table, table[list("cadb")], nx.to_scipy_sparse_array(graph), table.values]
    spec = {"experiment": "improve", "trials": 5, "process": "social", "population": 4}
    spec |= {"innovation_rate": 0.5}
    expected = seeds(Study(spec | {"network": graph}))
    assert [seeds(Study(spec | {"network": form})) for form in forms] == [expected] * len(forms)


def test_tables_are_swept_beside_the_studys_own():
    parts = {"world.parts.plasticity.cost": 2, "sweep": {"world.parts": [{}, {"mixing": {}}]}}
    found = [section(own.settings, "world.parts") for own in Study(parts).conditions.values()]
    assert [set(own) for own in found] == [{"plasticity"}, {"plasticity", "mixing"}]
    assert {own["plasticity"]["cost"] for own in found} == {2}


def test_cases_are_crossed_with_the_sweep():
    cases = [{"process": "fictitious", "radius": 2}, {"process": "social", "population": 5}]
    study = Study(IMPROVE | {"cases": cases})
    assert study.swept == ["process", "radius", "population", "sensitivity"]
    found = [(c.settings["process"], c.settings["sensitivity"]) for c in study.conditions.values()]
    assert found == [(p, s) for p in ("fictitious", "social") for s in (0.1 + 0.2, math.inf)]


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=5, unique=True), st.integers(0, 2**70))
def test_a_seed_does_not_depend_on_the_rest_of_the_study(lengths, seed):
    whole = Study({"seed": seed, "replicates": 3, "sweep": {"world.season_length": lengths}})
    alone = Study({"seed": seed, "replicates": 2, "world": {"season_length": lengths[-1]}})
    assert seeds(alone).items() <= seeds(whole).items()
    assert len(set(seeds(whole).values())) == whole.runs


def test_a_seed_depends_on_the_study_seed_but_not_on_what_is_recorded():
    values = set(seeds(Study(EVOLVE)).values())
    assert not values & set(seeds(Study(EVOLVE | {"seed": 2})).values())
    assert values == set(seeds(Study(EVOLVE | {"record_every": 3, "keep": ["diets"]})).values())


def blocks(language):
    manual = (Path(__file__).parents[2] / "docs" / "studies.md").read_text()
    found = re.findall(f"```{language}\n(.*?)```", manual, re.DOTALL)
    assert found
    return found


def test_the_study_files_in_the_manual_are_valid(tmp_path):
    assert [read(tmp_path, text).runs for text in blocks("toml")] == [64, 2, 30]
