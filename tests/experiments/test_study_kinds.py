"""A user's own kind of experiment, and what the settings of a study itself do."""

import inspect
import shutil
import sys
from pathlib import Path

import pytest
import study_tools as tools
from hypothesis import given
from hypothesis import strategies as st
from study_tools import WORLD

from handaxe.experiments import load, report, run_study
from handaxe.experiments.kinds import built_in, find_kind
from handaxe.experiments.storage.keys import flatten, section
from handaxe.experiments.studies import Study, read_manifest, spec
from handaxe.experiments.studies.store import Store

lab = tools.lab
EXAMPLE = Path(__file__).parents[2] / "examples" / "own_experiment.py"


def test_a_kind_in_one_file_is_checked_swept_extended_loaded_and_reported(lab):
    shutil.copy(EXAMPLE, lab)
    study = {"experiment": "own_experiment:Drift", "replicates": 3, "sweep": {"size": [5, 50]}}
    for wrong, message in [({"step": 3}, "mean 'steps'"), ({"steps": 0}, "steps must be a whole")]:
        with pytest.raises(ValueError, match=message):
            Study(study | wrong)
    run_study(study | {"steps": 10}, "out")
    short = load("out")
    run_study(study, "out")  # at the default of 100 steps
    (lab / "own_experiment.py").unlink()  # reading needs none of the user's code
    del sys.modules["own_experiment"]
    assert list(short) == ["size", "replicate", "step", "heterozygosity"]
    assert len(short) == 6 * 11
    assert len(load("out")) == 6 * 101
    assert "heterozygosity" in report("out").read_text()


BASE = {"steps": 20, "world": WORLD, "learner": "reactive", "checkpoint_seconds": 1000}
ANOTHER = {
    "experiment": "improve",
    "seed": 1,
    "replicates": 2,
    "keep": ["diets"],
    "checkpoint_seconds": 0,
    "sweep.*": {"world.food_energy": [20]},
    "cases": [{"world.food_energy": 20}],
}


@pytest.mark.parametrize("key", spec.OF_STUDY)
def test_each_setting_of_a_study_changes_what_is_stored_or_is_refused(key, tmp_path, monkeypatch):
    def stored(study, out):
        checkpoints = []
        monkeypatch.setattr(Store, "write_checkpoint", lambda *own: checkpoints.append(own))
        run_study(study, out)
        tables = [load(out, name) for name in ("history", *read_manifest(out)["keep"])]
        return [table["id" if "id" in table else "mean_skill"].tolist() for table in tables], bool(
            checkpoints
        )

    changed = BASE | {key.removesuffix(".*"): ANOTHER[key]}
    if key == "experiment":
        with pytest.raises(ValueError, match="unknown key 'steps'"):
            Study(changed)
    else:
        assert stored(changed, tmp_path / "changed") != stored(BASE, tmp_path / "base")


@pytest.mark.parametrize(
    "keyword",
    [own for own in inspect.signature(run_study).parameters if own not in ("study", "out")],
)
def test_each_keyword_of_run_study_refuses_what_it_cannot_use(keyword, tmp_path):
    with pytest.raises(ValueError, match=keyword):
        run_study(BASE, tmp_path / "out", **{keyword: "no"})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", built_in())
def test_each_key_of_a_kind_reaches_the_run_and_its_name_or_is_refused(name):
    base = {"experiment": name, find_kind(name).length: 20}
    if name == "invade":  # with seasons, it would round its steps
        base |= {"mutant.aptitude": 0.5, "world.fixed_season": 0}
    ((base_id, plain),) = Study(base).conditions.items()
    taken = 0
    for key in [key for key in find_kind(name).keys() if not key.endswith("*")]:  # noqa: SIM118
        now = plain.settings.get(key)
        for value in [own for own in (not now, 0.25, 3, 120) if own != now]:
            try:
                ((own_id, condition),) = Study(base | {key: value}).conditions.items()
            except ValueError as error:
                assert any(word in str(error) for word in key.split("."))  # noqa: PT017
                continue
            assert condition.settings[key] == value
            assert own_id != base_id
            taken += 1
    assert taken > 20


@pytest.mark.parametrize(
    ("study", "name", "seed"),
    [
        ({"experiment": "improve", "trials": 10}, "c12a35efc51c", 1421185765768674),
        ({"steps": 10}, "a41d2ae63029", 6906200628119078),
    ],
)
def test_a_new_setting_changes_no_released_name_or_seed(study, name, seed):
    assert list(Study(study).conditions) == [name]
    for compiled in (True, False):
        checked = Study(study | {"compiled": compiled})
        assert [checked.seed_of(condition, 0) for condition in checked.conditions] == [seed]


words = st.sampled_from(["a", "b", "world"])
names = st.sampled_from(["mixing", "mine:Part", "lab.parts.mine:Part", "parts.mine:Part"])
tables = st.recursive(st.integers(), lambda inner: st.dictionaries(words, inner), max_leaves=6)


@given(st.dictionaries(names, st.dictionaries(words, tables)), tables)
def test_flat_keys_give_the_same_tables_back(parts, other):
    nested = {"world": {"parts": parts, "other": other}}
    assert section(flatten(nested)) == nested
    assert section(flatten(nested), "world.parts") == parts
