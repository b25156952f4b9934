import io
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from handaxe.experiments import Verdicts, load, report, reproduce
from handaxe.experiments.cli import app, main
from handaxe.experiments.reporting import reproducing
from handaxe.experiments.reproduction import running
from handaxe.experiments.reproduction.catalogue import REPRODUCTIONS, named
from handaxe.experiments.reproduction.papers import chains, seasons
from handaxe.experiments.reproduction.plan import FULL, QUICK, Lab
from handaxe.experiments.reproduction.records import figure_path, read_record
from handaxe.experiments.studies import Cluster, Study, run_study

pytestmark = pytest.mark.xdist_group("reproductions")

TINY = replace(QUICK, batches=1, most_runs=2, shortening=0.02)
RELEASED = Path(__file__).parent / "fixtures" / "reproduction-1"


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproductions")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reproducing, "QUICK", TINY)
        return folder, reproduce("all", folder, workers=1)


def verdict(verdicts, name, words):
    (found,) = verdicts[(verdicts["name"] == name) & verdicts["claim"].str.contains(words)].index
    return verdicts.loc[found, "verdict"]


def test_every_reproduction_gives_figures_and_verdicts(everything):
    folder, verdicts = everything
    assert list(verdicts["name"].unique()) == list(REPRODUCTIONS)
    page = verdicts.attrs["report"].read_text("utf-8")
    figures = 0
    for name in REPRODUCTIONS:
        record = read_record(folder / name)
        assert [claim.verdict for claim in record.claims] == list(
            verdicts.loc[verdicts["name"] == name, "verdict"]
        )
        assert figure_path(folder / name, 0).read_bytes().startswith(b"\x89PNG")
        assert len(pd.read_csv(folder / name / "figure-1.png.csv")) > 1
        figures += len(record.captions)
    assert page.count("data:image/png") == figures
    assert "partial" not in page


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("fig3", "caption", "fails"),
        ("fig5", "More traits", "holds"),
        ("fig6", "Eq. 4", "unclear"),  # true, but these runs are too short to show it
        ("fig7", "underestimates", "holds"),
        ("fig8", "much insight", "fails"),
        ("diffusion", "also gives their size", "fails"),
        ("comparisons", "Blind copiers beat", "holds"),
        ("appendix-d", "for good", "fails"),
        ("aptitudes", "RQL appears", "not testable"),
        ("fitness", "least plastic", "holds"),
        ("fitness", "wherever", "fails"),
        ("hinton-nowlan", "removes the wrong", "holds"),
    ],
)
def test_verdicts_that_even_tiny_runs_must_give(everything, name, words, expected):
    assert verdict(everything[1], name, words) == expected


def test_sources_and_groups_are_counted_apart(everything):
    verdicts = everything[1]
    extensions = verdicts[verdicts["group"] == "extensions"]
    assert set(extensions["source"]) == {"ours"}
    assert list(extensions["name"].unique()) == [own.name for own in named("Extensions")]
    assert not {own.name for own in named("papers")} & set(extensions["name"])

    two = verdicts[verdicts["name"].isin(["fig3", "fitness"]) & (verdicts["source"] != "ours")]
    assert two.tally() == [
        "The papers' claims: 4 hold, 1 not testable.",
        "Suspected misprints, tested as printed: 3 fail.",
    ]
    page = verdicts.attrs["report"].read_text("utf-8").replace("&#39;", "'")
    assert len(verdicts.tally()) == 5
    assert all(sentence in page for sentence in verdicts.tally())


def test_a_table_of_verdicts_draws_a_mark_for_each_claim(everything):
    folder, verdicts = everything
    pd.testing.assert_frame_equal(Verdicts.read(folder), verdicts)
    for table in (verdicts, verdicts.query("source == 'paper'"), verdicts.iloc[:0]):
        panel = Figure().subplots()
        assert table.plot(ax=panel) is panel
        marks = {line.get_label(): line.get_xydata().tolist() for line in panel.lines}
        assert {name: len(own) for name, own in marks.items()} == dict(
            table["verdict"].value_counts()
        )
        assert len({tuple(place) for own in marks.values() for place in own}) == len(table)
    assert type(verdicts[["claim", "value"]]) is pd.DataFrame


def test_no_verdict_depends_on_how_often_a_census_is_recorded(tmp_path):
    size, claims = replace(TINY, shortening=0.1), []
    for every in (100, 7):  # the first is in step with the seasons
        for name, spec in seasons.veering.studies(size).items():
            run_study(spec | {"record_every": every}, tmp_path / str(every) / name)
        seasons.veering.analyse(lab := Lab(tmp_path / str(every), size, 0))
        claims.append(lab.claims)
    assert claims[0] == claims[1]


def test_runs_that_died_out_are_named_beside_the_verdicts(tmp_path, monkeypatch):
    def starving(size):
        specs = seasons.veering.studies(size)
        return specs | {"reactive": specs["reactive"] | {"world.max_age": 3}}

    monkeypatch.setitem(REPRODUCTIONS, "veering", replace(seasons.veering, studies=starving))
    monkeypatch.setattr(reproducing, "QUICK", TINY)
    verdicts = reproduce("veering", tmp_path, workers=1)
    assert verdicts.attrs["notes"] == [
        "veering: Left out because they died out: 2 of 2 runs of “reactive”."
    ]
    assert verdict(verdicts, "veering", "into specialists") == "unclear"


def test_the_command_takes_any_case_home_and_encoding(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    screen = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", screen)
    arguments = ["FIG3", "--out", "~/mine", "--format", "SVG", "--format", "pdf", "--workers", "1"]
    monkeypatch.setattr(sys, "argv", ["handaxe", "reproduce", *arguments])
    with pytest.raises(SystemExit, match="0"):
        main()
    screen.flush()
    assert b"Suspected misprints, tested as printed: 2 fail." in screen.buffer.getvalue()
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["mine"]
    figure = tmp_path / "mine" / "fig3" / "figure-1"
    assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert b"<svg" in figure.with_suffix(".svg").read_bytes()
    points = pd.read_csv(figure.with_suffix(".svg.csv")).query("mark == 'point'")
    assert len(points) == 21
    assert points.query("x == 0")["y"].tolist() == pytest.approx([0.5] * 3, abs=0.006)  # 4 SE


def test_what_the_first_release_stored_opens_and_goes_on(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "old")
    stored = json.loads((folder / "fig3" / "reproduction.json").read_bytes())
    verdicts = Verdicts.read(folder)
    assert stored["version"] == 1
    assert verdicts["claim"].tolist() == [claim["statement"] for claim in stored["claims"]]
    assert verdicts["verdict"].tolist() == ["holds", "holds", "fails"]
    assert "data:image/png" in report(folder).read_text("utf-8")
    assert reproduce("fig3", folder, workers=1)["value"].tolist()[:3] == verdicts["value"].tolist()


def test_a_stored_reproduction_of_version_2_opens_with_its_study(tmp_path):
    folder = shutil.copytree(RELEASED.with_name("reproduction-2"), tmp_path / "old")
    stored = json.loads((folder / "invasion" / "reproduction.json").read_bytes())
    assert stored["version"] == 2
    values = [claim["cases"][0][1] for claim in stored["claims"]]
    assert Verdicts.read(folder)["value"].tolist() == values
    assert "data:image/png" in report(folder).read_text("utf-8")
    # The study still finds its kind, and the same settings still get the same seeds.
    seeds = load(folder / "invasion" / "meetings", "summary")["seed"]
    study = Study(REPRODUCTIONS["invasion"].studies(TINY)["meetings"] | {"seed": 1})
    assert seeds.tolist() == [study.seed_of(c, run) for c in study.conditions for run in range(2)]


def test_an_interrupted_reproduction_says_so_and_resumes(everything, tmp_path, monkeypatch):
    monkeypatch.setattr(reproducing, "QUICK", TINY)
    clusters = []

    def once(study, out, **options):
        clusters.append(options["cluster"])
        if len(clusters) == 2:
            raise KeyboardInterrupt
        run_study(study, out, **options)

    arguments = ["reproduce", "fig6", "fig7", "--out", str(tmp_path), "--workers", "1"]
    monkeypatch.setattr(running, "run_study", once)
    assert CliRunner().invoke(app, arguments).exit_code == 130
    assert clusters[0] is clusters[1]  # so the workers start once
    page = report(tmp_path).read_text("utf-8")
    assert "This report is partial. Not finished: fig7." in page
    assert "with 0 of 5 runs" in page
    with pytest.raises(ValueError, match="no verdicts yet for fig7"):
        Verdicts.read(tmp_path)

    stored = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/chains/runs/*")}
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0
    assert "underestimates" in result.stdout
    assert len(stored) == 4
    assert stored == {path: path.stat().st_mtime_ns for path in stored}
    assert read_record(tmp_path / "fig7").claims == read_record(everything[0] / "fig7").claims


def test_a_law_that_is_off_by_three_percent_fails(tmp_path):
    true = {"dimensions": 10, "sensitivity": 1, "step_size": 0.3}
    size = replace(QUICK, batches=2)
    study = chains.ChainStudy("trial_and_error", {"": true}, 2500)
    run_study(study.specs(size)["chains"], tmp_path / "chains")
    for sensitivity, expected in [(1, "holds"), (1.06, "fails")]:
        believed = study._replace(conditions={"": true | {"sensitivity": sensitivity}})
        settled = believed.read(lab := Lab(tmp_path, size, 0))
        chains.judge_mean(lab, settled)
        chains.judge_spread(lab, settled)
        assert [claim.verdict for claim in lab.claims] == [expected] * 2


def test_the_full_size_is_the_papers_and_no_run_is_made_twice(tmp_path):
    runs = {}
    for reproduction in named(["veering", "long-season", "aptitudes", "diversity"]):
        for name, spec in reproduction.studies(FULL).items():
            study = Study(spec)
            for condition in study.conditions:
                folder = (tmp_path / reproduction.name / name).resolve()
                assert runs.setdefault(study.seed_of(condition, 0), folder) == folder
    specs = REPRODUCTIONS["aptitudes"].studies(FULL)
    assert {(spec["replicates"], spec["steps"]) for spec in specs.values()} == {(300, 5000)}
    assert specs["../veering/perceptron"] == seasons.veering.studies(FULL)["perceptron"]
    assert specs["DRL"]["learner_settings"]["optimizer"] == "sgd"


def test_bad_requests_are_refused_before_any_work(everything, tmp_path):
    folder = everything[0]
    (tmp_path / "report.html").write_text("mine")
    for arguments, error, words in [
        ({"names": "fig55", "out": tmp_path / "new"}, ValueError, "did you mean 'fig5'"),
        ({"out": tmp_path / "new", "formats": "jpg"}, ValueError, "format must be"),
        ({"out": tmp_path / "new", "seed": -1}, ValueError, "seed must be"),
        ({"out": folder, "full": True}, ValueError, "holds quick reproductions with seed 1"),
        ({"out": folder, "seed": 2}, ValueError, "these are quick with seed 2"),
        ({"out": folder / "fig5"}, ValueError, "holds one reproduction"),
        ({"out": folder / "fig5" / "chains"}, ValueError, "holds a study"),
        ({"out": tmp_path / "report.html"}, ValueError, "is a file"),
        ({"out": tmp_path}, FileExistsError, "no handaxe report"),
    ]:
        with pytest.raises(error, match=words):
            reproduce(**{"names": "fig3", "workers": 1} | arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_a_damaged_record_is_made_anew(tmp_path):
    (tmp_path / "fitness").mkdir()
    (tmp_path / "fitness" / "reproduction.json").write_text("{")
    with pytest.raises(ValueError, match="damaged"):
        report(tmp_path)
    running.run_reproductions([REPRODUCTIONS["fitness"]], tmp_path, TINY, 1, Cluster())
    assert read_record(tmp_path / "fitness").finished


def test_without_a_name_the_command_lists_them():
    listed = CliRunner().invoke(app, ["reproduce"]).stdout.splitlines()
    groups = ["papers", "classics", "extensions", "all"]
    assert [line.split()[0] for line in listed] == [*REPRODUCTIONS, *groups]
