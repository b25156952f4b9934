"""A study never mixes the results of different code, or of different input files."""

import importlib
import os
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import study_tools as tools
from study_tools import FIXED, WORLD, contents

from handaxe.experiments import load, run_study
from handaxe.experiments.storage import code, provenance
from handaxe.experiments.studies import RunsFailed, read_manifest

lab = tools.lab
SMALL = {"steps": 5, "world": WORLD}


def forget(module):
    """As a new process would have."""
    del sys.modules[module]


def assert_refused_unless_allowed(spec, cause):
    before = contents(Path("out"))
    for replicates in (read_manifest("out")["replicates"], 5):
        with pytest.raises(ValueError, match=f"work done with {cause}.* has changed"):
            run_study(spec | {"replicates": replicates}, "out")
    assert contents(Path("out")) == before
    assert run_study(spec | {"replicates": 5}, "out", allow_new_code=True).reused > 0


@pytest.mark.parametrize("importing", ["from helper import ACTION", "def f(): import helper"])
def test_an_edit_to_a_module_beside_the_learner(importing, lab):
    (helper := lab / "helper.py").write_text("ACTION = 4\n")
    (lab / "mine.py").write_text(importing + FIXED.format(action="__import__('helper').ACTION"))
    spec = SMALL | {"learner": "mine:Fixed"}
    run_study(spec, "out")
    helper.write_text("# a comment\r\nACTION = (4)\r\n")
    assert run_study(spec | {"replicates": 2}, "out").reused == 1
    helper.write_text("ACTION = 3\n")
    assert_refused_unless_allowed(spec, "module mine")


def test_a_module_that_was_edited_after_its_import(lab):
    (lab / "mine.py").write_text(FIXED.format(action=4))
    __import__("mine")
    (lab / "mine.py").write_text(FIXED.format(action=0))
    run_study(spec := SMALL | {"learner": "mine:Fixed"}, "out")
    forget("mine")
    assert_refused_unless_allowed(spec, "code mine:Fixed")


@pytest.mark.parametrize(
    "edit", [FIXED.format(action="1 + ACTION"), "ACTION = 2"], ids=["class", "variable"]
)
def test_a_learner_in_a_notebook(edit, lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := type(sys)("__main__"))
    cell = "ACTION = 3" + FIXED.format(action="ACTION")
    exec(cell, vars(notebook))
    run_study(SMALL | {"learner": notebook.Fixed}, "out")
    exec("\n\n" + cell, vars(notebook))
    assert run_study(SMALL | {"learner": notebook.Fixed, "replicates": 2}, "out").reused == 1
    exec(edit, vars(notebook))
    assert_refused_unless_allowed(SMALL | {"learner": notebook.Fixed}, "code __main__:Fixed")


@pytest.mark.parametrize(
    "value",
    [
        "pandas.DataFrame({'a': [%d], 'b': ['text']})",
        "torch.nn.Parameter(torch.ones(2) * %d)",
        "pathlib.Path('%d.npy')",
        "numpy.random.default_rng(%d)",
        "collections.deque([%d])",
        "handaxe.envs.ForagingConfig(max_food=%d)",
    ],
)
def test_the_contents_of_a_librarys_object_count(value, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := type(sys)("__main__"))

    def digest(number):
        cell = f"import {value.partition('.')[0]}\nVALUE = {value % number}\nf = lambda: VALUE"
        exec(cell, vars(notebook))
        return code.user_code("__main__:f")

    assert digest(1) == digest(1) != digest(2)


def test_a_module_that_a_notebook_imports_inside_a_function(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := type(sys)("__main__"))
    exec("def f():\n import json, numpy, helper\n return helper.ACTION", vars(notebook))
    found = []
    for action in (1, 2):
        (lab / "helper.py").write_text(f"ACTION = {action}")
        importlib.invalidate_caches()
        found.append(code.user_code("__main__:f"))
    assert found[0] != found[1]
    assert list(code.source_files("__main__:f")) == ["helper.py"]


def test_what_a_learner_notes_in_its_module_is_no_edit(lab):
    (lab / "mine.py").write_text("SEEN = []" + FIXED.format(action="SEEN.append(spec.seed) or 4"))
    for replicates in (1, 2, 3):
        spec = SMALL | {"learner": "mine:Fixed", "replicates": replicates}
        assert run_study(spec, "out").reused == replicates - 1
        if replicates == 2:
            forget("mine")


def test_code_is_found_wherever_settings_name_it(lab):
    (lab / "kit").mkdir()
    (lab / "kit" / "__init__.py").touch()
    for name in "abcd":
        (lab / "kit" / f"{name}.py").write_text("def f(): pass")
    settings = {
        "world.parts.kit.a:f.cost": 1,
        "measures.mine": "kit.b:f",
        "learner_settings": {"members": [{"policy": "kit.c:f"}], "note": "at:noon"},
        "schedule.9.parts.kit.d:f": {},
    }
    found = code.user_code(settings)
    assert {key for key in found if "code" in key} == {f"code kit.{n}:f" for n in "abcd"}


@pytest.mark.parametrize(
    ("opening", "settings"),
    [
        ("file", {"file": "data/action.txt"}),
        ("file + '/action.txt'", {"file": "data"}),
        ("'data/action.txt'", {}),
    ],
    ids=["named", "in a named folder", "not named"],
)
def test_a_file_that_the_learner_reads(opening, settings, lab):
    (lab / "data").mkdir()
    (lab / "data/action.txt").write_text("4")
    (lab / "mine.py").write_text(FIXED.format(action=f"int(open({opening}).read())"))
    spec = SMALL | {"learner": "mine:Fixed", "learner_settings": settings}
    run_study(spec, "out")
    (lab / "data/notes.txt").write_text("nobody reads these")
    assert run_study(spec | {"replicates": 2}, "out").reused == 1
    (lab / "data/action.txt").write_text("0")
    assert_refused_unless_allowed(spec, "file data/action.txt")


def test_a_file_that_the_learner_writes_is_no_input(lab):
    (lab / "mine.py").write_text(FIXED.format(action="open(file, 'a').write('more')"))
    spec = SMALL | {"learner": "mine:Fixed", "learner_settings": {"file": "log.txt"}}
    for replicates in (2, 4):
        assert run_study(spec | {"replicates": replicates}, "out").reused == replicates - 2


def test_a_file_that_is_replaced_while_the_study_runs(lab, monkeypatch):
    (action := lab / "action.txt").write_text("4")
    (lab / "mine.py").write_text(FIXED.format(action="int(open('action.txt').read())"))
    monkeypatch.setattr(
        "handaxe.experiments.studies.run_jobs.RunJob.store", lambda *_: action.write_text("0")
    )
    with pytest.raises(RunsFailed, match=r"1 of 2 runs.*action\.txt is not the file that it was"):
        run_study(SMALL | {"learner": "mine:Fixed", "replicates": 2}, "out")


@pytest.mark.parametrize("name", ["~/policy.npz", "policy"])
def test_a_frozen_policy_that_is_saved_again(name, lab, monkeypatch):
    from gymnasium import spaces

    from handaxe.agents import SingleAgent

    def save(seed):
        agent = SingleAgent("perceptron", spaces.Box(0, 1, (6,)), spaces.Discrete(5), seed=seed)
        agent.save(lab / Path(name).name)

    monkeypatch.setenv("HOME", str(lab))
    save(1)
    spec = SMALL | {"learner": "frozen", "learner_settings": {"policy": name}}
    run_study(spec, "out")
    save(2)
    assert_refused_unless_allowed(spec, f"file .*{Path(name).name}")


def test_an_edit_to_handaxe_itself(lab, monkeypatch):
    (lab / "agents").mkdir()
    (source := lab / "agents" / "variant.py").write_text("GAIN = 0.2\n")
    monkeypatch.setattr(code, "_ROOTS", [source.parent])
    run_study(SMALL, "out")
    source.write_text("# a comment\r\n\r\nGAIN = 0.2\r\n")
    assert run_study(SMALL | {"replicates": 2}, "out").reused == 1
    source.write_text("GAIN = 0.3\n")
    assert_refused_unless_allowed(SMALL, "handaxe's source")

    known = code.our_source()
    monkeypatch.setitem(sys.modules, "handaxe.variant", loaded := type(sys)("variant"))
    loaded.__file__ = str(source)
    os.utime(source, (time.time() + 1,) * 2)
    assert code.our_source() != known  # what runs is older than the file


def test_another_numpy_is_refused_only_if_it_would_be_mixed_in(lab, monkeypatch):
    run_study(SMALL, "out")
    monkeypatch.setitem(provenance.packages(), "numpy", "99.0")
    assert run_study(SMALL, "out").reused == 1
    with pytest.raises(ValueError, match=r"numpy .* has changed \(99.0\)"):
        run_study(SMALL | {"replicates": 2}, "out")
    run_study(SMALL | {"replicates": 2}, "out", allow_new_code=True)
    assert read_manifest("out")["environments"][1]["packages"]["numpy"] == "99.0"
    assert len(load("out", "summary")) == 2


READ = "int(open('action.txt').read())"
CACHED = {
    "functools": f"import functools\n@functools.cache\ndef action(): return {READ}",
    "dict": f"SEEN = {{}}\ndef action(): return SEEN.get(0) or SEEN.setdefault(0, {READ})",
}


@pytest.mark.parametrize("cache", CACHED)
def test_a_file_behind_a_cache_that_an_earlier_study_filled(cache, lab):
    (lab / "action.txt").write_text("4")
    (lab / "mine.py").write_text(CACHED[cache] + FIXED.format(action="action()"))
    run_study(spec := SMALL | {"learner": "mine:Fixed"}, "earlier")
    run_study(spec, "out")
    (lab / "action.txt").write_text("3")
    forget("mine")
    assert_refused_unless_allowed(spec, "file action.txt")


@pytest.mark.parametrize("name", ["action.parquet", "action"])
def test_a_named_file_that_a_library_opens_unseen(name, lab):
    (lab / name).write_text("4")
    reading = "int(__import__('pyarrow').OSFile(file).read())"
    (lab / "mine.py").write_text(FIXED.format(action=reading))
    run_study(spec := SMALL | {"learner": "mine:Fixed", "learner_settings": {"file": name}}, "out")
    (lab / name).write_text("3")
    assert_refused_unless_allowed(spec, f"file {name}")


def test_a_word_of_ours_is_no_file(lab):
    spec = SMALL | {"learner": "tabular", "learner_settings": {"exploration": "softmax"}}
    for replicates in (1, 2):
        for word in ("tabular", "softmax"):
            (lab / word).write_text(str(replicates))
        assert run_study(spec | {"replicates": replicates}, "out").reused == replicates - 1
    assert code.user_code(spec) == {}


def in_a_new_process(program):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_a_study_without_brains_goes_on_in_another_process(lab):
    spec = {"steps": 5, "world": {"life_cycle": "wright_fisher", "food_sources": 0}}
    in_a_new_process(f"from handaxe.experiments import run_study; run_study({spec}, 'out')")
    assert run_study(spec | {"replicates": 2}, "out").reused == 1


def test_our_own_learners_parts_and_kinds_have_one_digest_in_every_process():
    packages = "agents", "envs.foraging.parts", "experiments.kinds"
    names = [
        f"{found.name}:{name}"
        for package in map(importlib.import_module, (f"handaxe.{name}" for name in packages))
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for name, thing in vars(importlib.import_module(found.name)).items()
        if isinstance(thing, type) and thing.__module__ == found.name and name == thing.__name__
    ]
    assert "handaxe.agents.foraging.perceptron:Perceptron" in names
    digests = (
        "from handaxe.experiments.storage.code import loaded_digest; "
        f"print({{name: loaded_digest(name) for name in {names}}})"
    )
    a_run = "from handaxe.experiments import evolve; evolve(steps=5); "
    assert in_a_new_process(digests) == in_a_new_process(a_run + digests)
