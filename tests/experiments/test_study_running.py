"""Studies in one process: what is stored, and what it survives."""

import errno
import json
import math
import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import study_learners
import study_tools as tools
from study_tools import EVOLVE, IMPROVE, WORLD, assert_same, contents, take_log, watched

from handaxe.envs.foraging import ForagingConfig
from handaxe.experiments import evolve, improve, load, run_study
from handaxe.experiments.studies import (
    PartialStudyWarning,
    RunsFailed,
    Study,
    load_world,
    read_manifest,
)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run_study(EVOLVE, tmp_path_factory.mktemp("whole")).folder


@pytest.fixture
def out(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "out")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_the_manifest_alone_repeats_a_run(tmp_path):
    run_study(EVOLVE | {"keep": ["individuals", "diets"]}, tmp_path)
    manifest = read_manifest(tmp_path)
    assert manifest["version"] == 3
    assert manifest["environments"][0]["packages"]["numpy"] == np.__version__
    settings, seeds = (manifest["conditions"][-1][key] for key in ("settings", "seeds"))
    world = {key[6:]: value for key, value in settings.items() if key.startswith("world.")}
    run = evolve(ForagingConfig(**world), settings["learner"], steps=60, seed=seeds[1], diets=True)

    def stored(table):
        frame = load(tmp_path, table)
        assert list(frame.columns[:3]) == ["learner", "world.season_length", "replicate"]
        last = frame.query("learner == 'perceptron' & `world.season_length` == 50 & replicate == 1")
        return last.iloc[:, 3:].reset_index(drop=True)

    for table in ("history", "individuals", "diets"):
        pd.testing.assert_frame_equal(stored(table), getattr(run, table), check_exact=True)
    histogram = stored("aptitude_histogram").pivot(index="step", columns="aptitude")["agents"]
    pd.testing.assert_frame_equal(histogram, run.aptitude_histogram)
    summary = stored("summary").iloc[0]
    assert (summary["seed"], summary["agent_steps"]) == (seeds[1], run.agent_steps)
    assert summary["extinct_at"] is pd.NA
    assert summary["seconds"] > 0


def test_an_improve_study_keeps_its_floats_exactly(tmp_path):
    run_study(IMPROVE | {"checkpoint_seconds": 0}, tmp_path)
    history, summary = load(tmp_path), load(tmp_path, "summary")
    assert summary["sensitivity"].tolist() == [0.1 + 0.2] * 2 + [math.inf] * 2
    seed = int(summary["seed"].iloc[-1])
    run = improve(
        "trial_and_error", trials=300, chains=3, record_every=100, sensitivity=math.inf, seed=seed
    )
    assert history["distance"].tail(12).tolist() == run.distances.ravel().tolist()
    assert load(tmp_path, "individuals")["distance"].tail(3).tolist() == list(run.distances[:, -1])
    json.loads((tmp_path / "manifest.json").read_text(), parse_constant=pytest.fail)
    assert run_study(IMPROVE, tmp_path).reused == 4


def test_a_run_that_dies_out_keeps_its_rows(tmp_path):
    world = WORLD | {"food_sources": 0, "max_age": 5, "max_energy": 1e9}
    run_study({"steps": 500, "record_every": 1, "world": world}, tmp_path)
    sizes = load(tmp_path).set_index("step")["population"]
    assert load(tmp_path, "summary")["extinct_at"].item() == sizes[sizes > 0].index[-1] < 10
    assert len(sizes) == 500


def test_a_finished_study_is_left_as_it_is(out):
    before = contents(out)
    assert run_study(EVOLVE, out).reused == 8
    assert contents(out) == before


def test_more_replicates_and_values_extend_a_study_in_any_order(whole, tmp_path):
    sweep = {"world.season_length": [50], "learner": ["perceptron", "reactive"]}
    run_study(EVOLVE | {"replicates": 1, "sweep": sweep}, tmp_path)
    assert run_study(EVOLVE, tmp_path).reused == 2
    assert_same(whole, tmp_path)


@pytest.mark.parametrize(("spec", "length"), [(EVOLVE, "steps"), (IMPROVE, "trials")])
def test_a_study_that_grew_longer_is_the_same_file_run_afresh(spec, length, tmp_path):
    short, longer = spec | {"replicates": 1}, spec | {length: 2 * spec[length]}
    run_study(longer, tmp_path / "fresh")
    for stage in [short, short | {length: spec[length] + 1}, longer]:
        assert run_study(stage, tmp_path / "grown").reused == 0
    assert_same(tmp_path / "fresh", tmp_path / "grown")
    (tmp_path / "grown" / "manifest.json").unlink()
    outcome = run_study(longer, tmp_path / "grown")
    assert outcome.reused == outcome.runs


def test_longer_runs_replace_the_finished_ones_only_once_all_are_stored(tmp_path):
    spec, out = watched(tmp_path, steps=20, replicates=2), tmp_path / "out"
    run_study(spec, out)
    (tmp_path / "fail-30").touch()
    with pytest.raises(RunsFailed):
        run_study(spec | {"steps": 40}, out)
    with pytest.warns(PartialStudyWarning, match="being redone with steps = 40"):
        assert load(out, "summary")["steps"].tolist() == [20, 20]
    assert run_study(spec | {"steps": 40}, out).reused == 1
    assert load(out, "summary")["steps"].tolist() == [40, 40]


@pytest.mark.parametrize("interrupted", [True, False])
@pytest.mark.parametrize(
    "typo", [{"steps": 40}, {"replicates": 4}, {"sweep": {"world.max_food": [50, 5]}}], ids=str
)
def test_an_extension_can_be_taken_back(typo, interrupted, tmp_path):
    spec = watched(tmp_path, steps=20, replicates=2, sweep={"world.max_food": [50]})
    run_study(spec, out := tmp_path / "out")
    before = load(out)
    if interrupted:
        (tmp_path / "interrupt-15").touch()
    with pytest.raises(KeyboardInterrupt) if interrupted else nullcontext():
        run_study(spec | typo, out)
    assert run_study(spec, out).reused == 2
    assert load(out).equals(before)
    again = run_study(spec | typo, out)  # nothing was deleted
    assert interrupted or again.reused == again.runs


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_without_locks_is_named_and_holds_no_stale_marker(number, out, monkeypatch, capsys):
    def flock(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    (out / ".lock").write_text("123\nanother-node\n")
    assert run_study(EVOLVE, out).reused == 8
    assert "has no locks" in capsys.readouterr().err


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch, capsys):
    from handaxe.experiments.cli.run import run

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    tools.write_study(tmp_path / "study.toml", {"steps": 5, "world": WORLD, "keep": ["worlds"]})
    for dry_run in (False, True):
        run(Path("~/study.toml"), Path("~/out"), dry_run=dry_run)
    assert "holds 1 of these runs" in capsys.readouterr().out
    assert load_world("~/out", load("~/out", "summary")["run"].item()).config.size == 8
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "study.toml"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "seed is 1 there, and 2 here"),
        ({"steps": 50}, "steps is 60 there, and 50 here"),
        ({"steps": 70, "record_every": 5}, "record_every is 10 there"),
        ({"record_every": 5}, "record_every is 10 there, and 5 here"),
        ({"replicates": 1}, "replicates is 2 there"),
        ({"keep": ["diets"]}, "keep is"),
        ({"world": WORLD | {"max_food": 9}}, "world.max_food is 50 there, and 9 here"),
        ({"learner_settings": {"epsilon": 0.2}}, "learner_settings.epsilon is 0.1 there"),
        ({"islands": {"count": 2}}, "islands.count is 1 there"),
        ({"sweep": EVOLVE["sweep"] | {"learner": ["reactive"]}}, "'perceptron', which this sweep"),
        ({"sweep": EVOLVE["sweep"] | {"steps": [60]}}, "its sweep is over"),
    ],
)
def test_any_other_change_is_refused(change, message, out):
    before = contents(out)
    with pytest.raises(ValueError, match=message):
        run_study(EVOLVE | change, out)
    assert contents(out) == before


@pytest.mark.parametrize("held", [0, 2**18], ids=["large", "small"])
@pytest.mark.parametrize("damage", ["flipped", "emptied", "swapped"])
def test_a_damaged_file_is_named_and_redone(damage, held, whole, out, capsys, monkeypatch):
    monkeypatch.setattr("handaxe.experiments.studies.folder._MOST_HELD", held)
    path, other, *_ = sorted((out / "runs").iterdir())
    if damage == "flipped":
        content = bytearray(path.read_bytes())
        content[content.index(b"history.arrowARROW") + 3000] ^= 1
        path.write_bytes(content)
    else:
        path.write_bytes(other.read_bytes() if damage == "swapped" else b"")
    with pytest.warns(PartialStudyWarning, match=f"7 of 8 runs.*{path.name}"):
        table = load(out)
    assert table.attrs == {"partial": True, "runs": 8, "finished": 7}
    assert run_study(EVOLVE, out).reused == 7
    assert str(path) in capsys.readouterr().err
    assert_same(whole, out)


def test_a_damaged_manifest_is_written_anew_but_only_by_its_own_study(whole, out, capsys):
    flip_a_bit(out / "manifest.json")
    with pytest.raises(ValueError, match=r"manifest\.json is damaged"):
        load(out)
    for change in ({"seed": 2}, {"steps": 5}, {"replicates": 1}, {"keep": ["diets"]}):
        with pytest.raises(ValueError, match="not this study's"):
            run_study(EVOLVE | change, out)
    assert run_study(EVOLVE, out).reused == 8
    assert "manifest.json is damaged" in capsys.readouterr().err
    assert_same(whole, out)


@pytest.mark.parametrize("name", ["manifest.json", "runs/mine.json", "checkpoints/model.pt"])
def test_someone_elses_files_are_never_overwritten(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(ValueError, match="use another folder"):
        run_study(EVOLVE, tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b'{"mine": 1}'}


@pytest.mark.parametrize("islands", [1, 3])
@pytest.mark.parametrize("damaged", [False, True])
def test_an_interrupted_run_goes_on_from_its_checkpoint(islands, damaged, tmp_path, capsys):
    apart = {"count": islands, "interval": 20} if islands > 1 else {}
    spec = watched(tmp_path, keep=["diets"], islands=apart)
    run_study(spec | {"checkpoint_seconds": 1000}, tmp_path / "whole")
    (tmp_path / "interrupt-50").touch()
    with pytest.raises(KeyboardInterrupt):
        run_study(spec, tmp_path / "out")
    take_log(tmp_path)
    saved = sorted(tmp_path.glob("out/checkpoints/*/*.npz"))
    assert len(saved) == islands
    done = int(saved[0].name.split("-")[0])  # summed over the islands
    assert done >= 8
    if damaged:
        flip_a_bit(saved[-1])
    run_study(spec, tmp_path / "out")
    assert (str(saved[-1]) in capsys.readouterr().err) == damaged
    assert len(take_log(tmp_path)) == 80 * islands - (0 if damaged else done)
    assert_same(tmp_path / "whole", tmp_path / "out")


@pytest.mark.parametrize(
    "spec", [IMPROVE | {"trials": 100}, tools.ISLANDS | {"steps": 25}], ids=["improve", "islands"]
)
def test_a_study_survives_an_error_at_any_write(spec, tmp_path, monkeypatch):
    spec = spec | {"replicates": 1, "checkpoint_seconds": 0}
    run_study(spec, tmp_path / "whole")
    writes_left = math.inf

    def fsync(file):
        nonlocal writes_left
        if (writes_left := writes_left - 1) < 0:
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fsync)
    for failing in range(100):
        writes_left, out = failing, tmp_path / str(failing)
        try:
            run_study(spec, out)
            break
        except OSError:
            writes_left = math.inf
            run_study(spec, out)
        assert_same(tmp_path / "whole", out)
    assert 4 < failing < 99


def test_a_full_disk_loses_nothing_that_was_stored(whole, tmp_path):
    script = 'mount -t tmpfs -o size=80k none disk || exit; "$@"; s=$?; cp -r disk/out .; exit $s'
    (tmp_path / "disk").mkdir()
    tools.need("unshare", "-rm", "mount", "-t", "tmpfs", "none", str(tmp_path / "disk"))
    study = tools.write_study(tmp_path / "study.toml", EVOLVE)
    small_disk = ["unshare", "-rm", "sh", "-c", script, "sh"]
    driver = tools.start(study, "--out", "disk/out", before=small_disk, cwd=tmp_path)
    status, output = tools.finish(driver)
    assert status == 1
    assert "cannot write disk/out/" in output
    assert "No space left on device" in output
    assert "Traceback" not in output
    assert 0 < run_study(EVOLVE, tmp_path / "out").reused < 8
    assert_same(whole, tmp_path / "out")


def test_a_failed_run_is_reported_and_tried_again_next_time(tmp_path):
    spec, out = watched(tmp_path, replicates=2), tmp_path / "out"
    (tmp_path / "fail-30").touch()
    with pytest.raises(RunsFailed, match=r"1 of 2 runs failed.*replicate=0.*told to fail"):
        run_study(spec, out)
    (report,) = out.glob("failures/*")
    assert "in obey" in report.read_text()
    with pytest.warns(PartialStudyWarning, match="1 of 2 runs are in this table; 1 failed"):
        assert set(load(out)["replicate"]) == {1}
    assert run_study(spec, out).reused == 1
    assert not report.exists()


def test_the_command_reports_a_failure_of_a_learner_from_its_folder(tmp_path):
    shutil.copy(study_learners.__file__, tmp_path / "mine.py")
    spec = {"steps": 20, "world": WORLD, "learner": "mine:Wanderer", "checkpoint_seconds": 0}
    tools.write_study(tmp_path / "s.toml", spec | {"sweep": {"learner_settings.fail_at": [3, 99]}})
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    status, output = tools.finish(tools.start("s.toml", "--out", "λ", cwd=tmp_path, env=ascii_only))
    assert status == 1
    assert "fail_at=3, replicate=0) failed: RuntimeError: [bold]lost[/bold] my way" in output
    with pytest.warns(PartialStudyWarning):
        assert set(load(tmp_path / "λ")["learner_settings.fail_at"]) == {99}


def test_a_dry_run_prints_the_size_and_writes_nothing(out, tmp_path, capsys):
    from handaxe.experiments.cli.run import run

    before = contents(out)
    run(tools.write_study(tmp_path / "study.toml", EVOLVE | {"replicates": 3}), out, dry_run=True)
    printed = capsys.readouterr().out
    assert "12 runs of evolve: 4 conditions x 3 replicates" in printed
    assert f"{12 * 60 * 120:,} agent-steps at most, 84 rows" in printed
    assert "holds 8 of these runs" in printed
    assert contents(out) == before


@pytest.mark.parametrize("terminal", [True, False])
def test_the_time_left_shows_in_a_terminal_and_not_in_a_pipe(
    terminal, monkeypatch, capsys, tmp_path
):
    spec = {"steps": 5, "world": WORLD, "replicates": 5}
    run_study(spec, tmp_path)
    monkeypatch.setattr("time.monotonic", lambda: 20 * len(list(tmp_path.glob("runs/*"))))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("COLUMNS", "100")
    run_study(spec | {"replicates": 10}, tmp_path)  # by this clock, each run takes 20 seconds
    shown = capsys.readouterr().err
    assert "7 of 10 runs, 70% of the work, about 0:01:00 left" in shown if terminal else not shown


def test_a_study_with_no_finished_run_loads_as_an_empty_table(tmp_path):
    spec = {"learner": study_learners.Wanderer, "sweep": {"learner_settings.fail_at": [0]}}
    with pytest.raises(RunsFailed):
        run_study(spec, tmp_path)
    with pytest.warns(PartialStudyWarning, match="0 of 1 runs"):
        assert load(tmp_path).empty


@pytest.mark.parametrize(
    ("table", "message"),
    [("diets", "did not keep diets"), ("islands", "no islands"), ("sumary", "mean 'summary'")],
)
def test_a_table_that_is_not_there_is_explained(table, message, whole):
    with pytest.raises(ValueError, match=message):
        load(whole, table)


def test_a_learner_gets_one_torch_thread_and_the_caller_keeps_its_own(tmp_path):
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        run_study(Study(watched(tmp_path, steps=3)), tmp_path / "out")
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    assert set(take_log(tmp_path)["threads"]) == {1}
