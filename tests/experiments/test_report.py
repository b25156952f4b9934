import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from typer.testing import CliRunner

from handaxe import theory
from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Locus, Part, Trait
from handaxe.experiments import evolve, load, report, reproduce, run_study
from handaxe.experiments.analysis.intervals import margin_text
from handaxe.experiments.analysis.numbers import numbers_in
from handaxe.experiments.analysis.plots import styled
from handaxe.experiments.cli import app
from handaxe.experiments.reporting.study_figures import pictures
from handaxe.experiments.scoring.scorecard import Scorecard, score_table, write_scorecard
from handaxe.experiments.studies import RunsFailed
from handaxe.experiments.studies.drawing import draw_curves
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.summaries import _in_step, summarise

pytestmark = pytest.mark.xdist_group("reports")

# Markup to HTML, to Jinja and to matplotlib, and a letter that matplotlib's font lacks.
ODD = r"<b>x</b> & {{7*7}} $\nope$ 斧"
WORLD = {"size": 8, "food_sources": 64, "initial_population": 30, "max_population": 60}


class Eater:
    def __init__(self, spec, label=""):
        self.slots, self.label = spec.slots, label

    def act(self, observations, alive):
        if self.label == "raises":
            raise RuntimeError(ODD)
        return np.full(self.slots, 0 if self.label == "starves" else 4)

    def learn(self, experience):
        pass

    def inherit(self, children, parents):
        pass


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One condition ends well, one dies out, and one fails."""
    folder = tmp_path_factory.mktemp("study") / "<i>mine"
    spec = {"learner": f"{__name__}:Eater", "steps": 200, "replicates": 3}
    spec |= {"world": WORLD | {"max_age": 100, "max_food": 10**6}}
    with pytest.raises(RunsFailed):
        run_study(spec | {"sweep": {"learner_settings.label": [ODD, "starves", "raises"]}}, folder)
    return folder


@pytest.fixture(scope="module")
def scorecard(tmp_path_factory):
    row = {"episodes": 8, "steps": 100, "version": 1, "agent": ODD, "privileged": False}
    row |= {"seed": 1, "error": "", "scale": "barrier"}
    foraging = row | {"scale": "script"}
    rows = [
        row | {"task": "artifact-2", "score": 18, "low": 17, "high": 19},
        row | {"task": "artifact-10", "score": 1.01, "low": 0.9, "high": 1.1},
        row | {"task": "artifact-50", "error": ODD},
        foraging | {"task": "foraging-a", "score": 0.5, "low": 0.4, "high": 0.6, "ceiling": 1.2},
        foraging | {"task": "foraging-b", "score": -0.2, "low": -0.3, "high": -0.1},
    ]
    card = Scorecard(
        scores=score_table(rows),
        agent=ODD,
        settings={"seed": 1, "tasks": {"artifact-2": {"dimensions": 2}}},
        failures=[{"task": "artifact-50", "traceback": ODD}],
        provenance={"packages": {"handaxe": "0.1.0"}},
        measurements={},
    )
    write_scorecard(card, folder := tmp_path_factory.mktemp("scorecard"))
    return folder


def rows_of(path):
    rows = re.findall(r"<tr>(.*?)</tr>", path.read_text("utf-8"), re.DOTALL)
    return [[html.unescape(cell) for cell in re.findall(r"<td>(.*?)</td>", row)] for row in rows]


def row_of(path, start):
    return next(row for row in rows_of(path) if row and row[0] == start)


def cell(path, start, column):
    header = re.search(r"<thead><tr><th>condition</th>.*", path.read_text("utf-8"))[0]
    return row_of(path, start)[re.findall(r"<th>(.*?)</th>", header).index(column)]


def figures_of(folder, **options):
    """The numbers of each figure."""
    report(folder, formats="svg", **options)
    files = (folder / "report-figures").glob("*.csv")
    return {path.name.partition(".")[0]: pd.read_csv(path) for path in files}


def drawn(numbers, panel, mark):
    return numbers[numbers["panel"].str.contains(panel) & (numbers["mark"] == mark)]


@pytest.mark.filterwarnings("ignore:.*partial study")
def test_a_studys_table_gives_means_over_every_step_and_counts_the_dead(study):
    path, runs = report(study), load(study, "summary")
    energy = runs[runs["learner_settings.label"] == ODD]["late_mean_energy"]
    margin = stats.ttest_1samp(energy, 0).confidence_interval().high - energy.mean()
    assert row_of(path, "1")[:4] == ["1", ODD, "3/3", "0"]
    shown_mean, shown_margin = map(float, cell(path, "1", "mean_energy").split("±"))
    assert shown_mean == pytest.approx(energy.mean(), abs=margin / 20)
    assert shown_margin == pytest.approx(margin, rel=0.05)
    assert row_of(path, "2")[1:4] == ["starves", "3/3", "3"]
    assert cell(path, "2", "mean_age") == "–"
    assert cell(path, "2", "population").split() == ["0", "±", "0"]
    assert row_of(path, "3")[2:5] == ["0/3", "0", "–"]
    assert "partial: 6 of 9 runs are in this report, and 3 failed" in path.read_text("utf-8")


def test_a_mean_over_the_survivors_says_how_many_they_are(tmp_path):
    world = {"size": 10, "food_sources": 100, "max_population": 100, "initial_population": 3}
    run_study({"learner": "reactive", "steps": 600, "replicates": 12, "world": world}, tmp_path)
    path, late = report(tmp_path, theory=False), load(tmp_path, "summary")["late_population"]
    assert 0 < (lived := (late > 0).sum()) < 12
    mean = float(cell(path, "1", "population").split("±")[0])
    assert mean == pytest.approx(late.mean(), abs=0.5)
    assert " ".join(cell(path, "1", "mean_age").split()).endswith(f"({lived} of 12 runs)")


def test_nothing_that_is_shown_depends_on_record_every(tmp_path):
    world, pages = WORLD | {"season_length": 3, "immortal": True}, []
    for every in (1, 6):
        run_study({"steps": 120, "record_every": every, "world": world}, tmp_path / str(every))
        summary = summarise(Folder.open(tmp_path / str(every)))
        pages.append(row_of(report(tmp_path / str(every), theory=False), "1"))
        by_cycle = load(tmp_path / "1")["mean_skill"].to_numpy().reshape(20, 6).mean(axis=1)
        np.testing.assert_allclose(summary.conditions[0].curves["mean_skill"].mean, by_cycle)
    assert pages[0] == pages[1]


def test_stored_records_that_cannot_give_a_mean_over_time_give_none(tmp_path):
    shutil.copytree(Path(__file__).with_name("fixtures") / "format-1" / "evolve", tmp_path / "old")
    path = report(tmp_path / "old", theory=False)
    assert cell(path, "1", "mean_aptitude") == "–"
    assert "no late means" in path.read_text("utf-8")
    late = np.arange(800, 1000)
    assert [_in_step(late[::every], 1000, 100) for every in (1, 10, 50, 100, 101)] == [
        *(False, False, False, True, True)
    ]


def test_wide_bands_do_not_stretch_axes_past_what_is_possible_and_text_stays_text(study):
    summary = summarise(Folder.open(study))
    curves = summary.conditions[0].curves
    curves |= {name: band._replace(margin=1e4, few=()) for name, band in curves.items()}
    with styled():
        drawn = pictures(summary, ["specialization", "mean_skill"], maps=True)
        endings, over_time, _ = (picture.figure for picture in drawn)
    limits = [panel.get_ylim() for panel in over_time.axes]
    np.testing.assert_allclose(limits, [(0, 0.5), (0, 1)], atol=0.04)
    for labels in (over_time.legends[0].get_texts(), endings.axes[0].get_xticklabels()):
        assert labels[0].get_text().endswith(ODD)
        assert not labels[0].get_parse_math()


def oldest(living):
    return living["age"].max()


def test_columns_of_parts_and_measures_are_drawn_and_theory_is_laid_over(tmp_path):
    spec = {"learner": "frozen", "learner_settings": {"policy": [0.02] * 4 + [0.92]}, "steps": 50}
    spec |= {"replicates": 2, "measures": {"oldest": oldest}, "world": {"max_population": 200}}
    sweep = {"world.parts": [{}, {"plasticity": {"initial": 0.3}}], "world.fixed_season": [None]}
    run_study(spec | {"sweep": sweep}, tmp_path)
    leading = figures_of(tmp_path)["late-means"]["panel"].unique()[:2]
    assert {title.split()[1] for title in leading} == {"(oldest", "(mean_plasticity"}
    curves = figures_of(tmp_path, measures=["mean_skill"])["curves"]
    assert curves["panel"].nunique() == 1
    with pytest.raises(ValueError, match="did you mean 'oldest'"):
        report(tmp_path, measures="oldst")
    lines = drawn(curves, "mean skill", "line").groupby("series", sort=False)["y"]
    course = theory.foraging(max_population=200, move_chance=0.08).course(50)
    label = "parts=none"
    predicted = next(rows for name, rows in lines if "theory" in name and label in name)
    np.testing.assert_allclose(predicted.dropna(), course.mean_skill)
    shown = cell(tmp_path / "report.html", "1", "specialization in theory")
    assert float(shown) == pytest.approx(course.specialization[40:].mean(), rel=1e-3)


def test_every_condition_of_a_large_sweep_is_drawn(tmp_path):
    sweep = {"step_size": [0.1 * own for own in range(1, 9)], "sensitivity": list(range(1, 10))}
    run_study({"experiment": "improve", "trials": 20, "chains": 2, "sweep": sweep}, tmp_path)
    numbers, runs = figures_of(tmp_path), load(tmp_path, "summary")
    assert drawn(numbers["curves"], "sensitivity", "line")["series"].nunique() >= 72
    cells = drawn(numbers["late-means"], "distance", "cell")
    table = runs.pivot_table("late_distance", index="step_size", columns="sensitivity")
    np.testing.assert_allclose(cells["value"], table.to_numpy().ravel())
    assert cells["x_name"].tolist() == sweep["sensitivity"] * 8
    assert "--theory draws it" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("replicates", [2, 5])
def test_few_replicates_are_points_and_more_have_an_interval(tmp_path, replicates):
    spec = {"learner": "reactive", "steps": 30, "replicates": replicates, "world": WORLD}
    results = run_study(spec | {"sweep": {"world.food_energy": [9, 5, 7]}}, tmp_path).results
    points = numbers_in(results.plot("mean_energy", late=True, ax=Figure().subplots()).figure)
    means, each = (points[points["series"] == name] for name in ("simulation", "simulation, each"))
    table = results.summarise("mean_energy").sort_values("world.food_energy")
    np.testing.assert_allclose(means[["x", "y"]], table[["world.food_energy", "mean"]])
    if replicates == 2:
        runs = load(tmp_path, "summary")[["world.food_energy", "late_mean_energy"]]
        assert sorted(each[["x", "y"]].values.tolist()) == sorted(runs.values.tolist())
        assert means["low"].isna().all()
    else:
        assert each.empty
        np.testing.assert_allclose(means["low"], table["low"])


def test_a_condition_that_died_out_keeps_its_place_on_the_axis(tmp_path):
    spec = {"learner": "reactive", "steps": 200, "world": WORLD | {"max_age": 100}}
    results = run_study(spec | {"sweep": {"world.food_energy": [0.01, 30, 40]}}, tmp_path).results
    assert results.summarise("mean_age")["died_out"][0] == 1
    assert results.plot("mean_age", late=True, ax=Figure().subplots()).get_xlim()[0] < 0.01
    points = numbers_in(results.plot("population", late=True, ax=Figure().subplots()).figure)
    assert points[points["series"] == "runs died out"][["x", "y"]].values.tolist() == [[0.01, 0]]


class Sweep(Part):
    advantage: float = 0.1
    gene = Locus(initial=0.1)
    x = Trait(0, 1, 0.5, mutation=0.1, histogram=10)

    def fitness(self, me, world, fitness):
        return 1 + self.advantage * me.gene


def test_a_model_without_food_shows_its_own_traits_once_and_their_histograms(tmp_path):
    world = {"life_cycle": "wright_fisher", "generation_steps": 1, "food_sources": 0}
    spec = {"steps": 30, "world": world | {"parts": {Sweep: {}}}}
    run_study(spec | {"sweep": {"world.max_population": [50, 200]}}, tmp_path)
    figures = figures_of(tmp_path)
    panels = " ".join(figures["late-means"]["panel"].unique())
    assert "(share_gene_1 " in panels
    assert "(share_gene_0 " not in panels
    assert "(split " not in panels

    config = ForagingConfig(**world, max_population=50, parts={Sweep: {}})
    run = evolve(config, steps=30, seed=int(load(tmp_path, "summary")["seed"][0]))
    shares = figures["distribution"].query("series == 'max_population=50' and mark == 'line'")
    np.testing.assert_allclose(shares[["x", "y"]], run.shares("x").reset_index())


def test_a_population_that_only_repeats_its_cap_gets_no_panel(tmp_path):
    spec = {"learner": "reactive", "steps": 50, "replicates": 3}
    spec |= {"world": {"initial_population": 60, "max_age": 10**6, "max_energy": 10}}
    sweep = {"world.max_population": [60, 120], "world.food_energy": [10, 20]}
    run_study(spec | {"sweep": sweep}, tmp_path)
    late = load(tmp_path, "summary")
    np.testing.assert_allclose(late["late_population"], late["world.max_population"])
    panels = " ".join(figures_of(tmp_path)["late-means"]["panel"].unique())
    assert "mean energy" in panels
    assert "(population " not in panels


def test_a_theory_is_not_offered_for_a_part_that_it_does_not_model(tmp_path):
    spec = {"learner": "frozen", "learner_settings": {"policy": [0.02] * 4 + [0.92]}}
    run_study(spec | {"steps": 20_000, "world": WORLD | {"parts": {"sex": {}}}}, tmp_path)
    page = report(tmp_path).read_text("utf-8")
    assert "There is no theory to draw" in page
    assert "--theory draws it" not in page


def test_an_invasions_report_has_no_course_and_no_last_fifth(tmp_path):
    spec = {"experiment": "invade", "learner": "reactive", "settle": 20, "steps": 20}
    spec |= {"world": WORLD | {"min_population": 60, "initial_population": 60}}
    run_study(spec | {"sweep": {"mutant.aptitude": [0.6, 0.8]}}, tmp_path)
    assert list(figures_of(tmp_path)) == ["late-means"]
    assert "fifth" not in (tmp_path / "report.html").read_text("utf-8")


def test_round_off_is_not_shown_as_a_margin():
    assert margin_text(-1e-17, 3e-16).split() == ["0", "±", "0"]


def test_a_lone_run_has_few_digits_and_no_round_off():
    texts = [margin_text(mean, np.nan) for mean in (5e-17, 0.123456, 12345.0)]
    assert texts == ["0", "0.1235", "12345"]


def test_panels_share_their_time_axis_though_the_runs_of_one_died_out(tmp_path):
    sweep = {"world.food_energy": [0.01, 30, 40], "world.max_food": [40, 50]}
    run_study({"learner": "reactive", "steps": 200, "world": WORLD, "sweep": sweep}, tmp_path)
    summary = summarise(Folder.open(tmp_path))
    assert [each.extinct for each in summary.conditions].count(1) == 2
    axes = Figure().subplots(1, 3)
    draw_curves(axes, summary.design.over_time(), summary, "mean_age")
    assert len({ax.get_xlim() for ax in axes}) == 1


def test_an_artifact_study_is_set_beside_theory_and_survives_damage(tmp_path):
    spec = {"experiment": "improve", "trials": 4000, "record_every": 7, "step_size": 0.3}
    run_study(spec | {"replicates": 2, "sweep": {"sensitivity": [2, 3]}}, tmp_path)
    path = report(tmp_path)
    mean, margin = map(float, cell(path, "1", "distance").split("±"))
    exact = theory.trial_and_error(sensitivity=2).exact.mean()
    assert float(cell(path, "1", "distance in theory")) == pytest.approx(exact, abs=1e-3)
    assert abs(mean - exact) < 2 * margin < 0.05 * exact  # 2 margins are 4 standard errors

    for path in tmp_path.glob("runs/*"):
        path.write_bytes(b"")
    page = report(tmp_path).read_text("utf-8")
    assert "partial: 0 of 4 runs" in page
    assert page.count("is damaged") == 4


def test_a_scorecard_says_where_each_interval_lies(scorecard):
    assert [row[4] for row in rows_of(report(scorecard))[1:6]] == [
        "18× the barrier ±5.7%",
        "at the barrier",
        "failed",
        "above random",
        "below random",
    ]


def test_the_command_replaces_only_its_own_pages(scorecard, tmp_path):
    out = tmp_path / "new" / "page.html"
    for _ in range(2):
        result = CliRunner().invoke(app, ["report", str(scorecard), "--out", str(out)])
        assert (result.exit_code, result.stdout) == (0, f"The report is in {out}\n")
    stored = (scorecard / "scorecard.json").read_bytes()
    for arguments, error, words in [
        ((scorecard, scorecard / "scorecard.json"), FileExistsError, "no handaxe report"),
        ((scorecard, tmp_path), IsADirectoryError, "name a file"),
        ((tmp_path,), FileNotFoundError, "holds no study, scorecard or reproduction"),
        ((tmp_path / "missing",), NotADirectoryError, "is not a folder"),
    ]:
        with pytest.raises(error, match=words):
            report(*arguments)
    assert (scorecard / "scorecard.json").read_bytes() == stored


# A report runs no script, so a page around it says what the browser made of it.
VIEWER = """<meta charset="utf-8"><pre id="seen"></pre>FRAMES<script>
onload = () => seen.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  ({contentDocument: page}) => ({
    title: page.title,
    text: page.body.textContent,
    pictures: [...page.images].map(image => image.naturalWidth),
    foreign: page.querySelectorAll("b, i, script, link, :not([src^='data:'])[src]").length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  })));
</script>"""


def test_a_browser_shows_each_kind_of_page(study, scorecard, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not browser:
        pytest.skip("needs chromium on PATH")
    reproduce("fitness", tmp_path / "reproduced", workers=1)
    frames = ""
    for number, folder in enumerate([study, scorecard, tmp_path / "reproduced"]):
        report(folder, tmp_path / f"{number}.html")  # away from the folder's files
        frames += f'<iframe src="{number}.html" width="420"></iframe>'
    (tmp_path / "viewer.html").write_text(VIEWER.replace("FRAMES", frames), "utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    command = [browser, *flags, "--dump-dom", (tmp_path / "viewer.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    pages = json.loads(html.unescape(re.search(r'id="seen">(.*?)</pre>', dom.stdout)[1]))

    titles = ["Study <i>mine", f"Scorecard of {ODD}", "Reproduction fitness"]
    assert [page["title"] for page in pages] == titles
    assert [len(page["pictures"]) for page in pages] == [3, 1, 1]
    for page, words in zip(
        pages, [f"RuntimeError: {ODD}", f"no score: {ODD}", "fails"], strict=True
    ):
        assert words in page["text"]
        assert "Provenance" in page["text"]
        assert min(page["pictures"]) > 500
        assert (page["foreign"], page["overflows"]) == (0, False)
