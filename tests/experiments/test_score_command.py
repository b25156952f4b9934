"""`handaxe score`, and the scorecard that it stores."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from short_scoring import short_tasks  # noqa: F401
from typer.testing import CliRunner

from handaxe.experiments import score
from handaxe.experiments.cli import app
from handaxe.experiments.scoring import TASKS, draw_scores, read_scorecard
from handaxe.experiments.scoring.tasks import definition_of
from handaxe.experiments.scoring.wording import verdict

STORED = Path(__file__).parent / "fixtures" / "scorecard-1"
AGENTS = """
class Sampler:
    def __init__(self, observation_space, action_space, seed):
        print("hello")
        self.space = action_space

    def act(self, observation):
        return self.space.sample()


class Tiring(Sampler):
    def act(self, observation):
        if self.space.shape == (10,):
            raise KeyboardInterrupt
        return self.space.sample()
"""


@pytest.fixture
def command(tmp_path, monkeypatch, short_tasks):  # noqa: F811
    (tmp_path / "scored_agents.py").write_text(AGENTS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda line: CliRunner().invoke(app, ["score", *line.split()])
    sys.modules.pop("scored_agents", None)


def test_the_installed_command_scores_the_agent_of_the_docs_and_keeps_what_worked(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "scorecard.md").read_text("utf-8")
    (tmp_path / "mine.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    line = "score mine:Blind --task foraging-dense,artifact-10 --episodes 3 --seed 1 --out card"
    done = subprocess.run(
        [Path(sys.executable).with_name("handaxe"), *line.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "error: foraging-dense, episode 1, step 1: act returned a bad action" in done.stderr
    assert "Traceback" not in done.stderr
    card = read_scorecard(tmp_path / "card")
    assert list(card.scores.score.isna()) == [True, False]
    assert re.search(rf"artifact-10 v3 +{card.scores.score[1]:.3f} .* 3×5,000", done.stdout)
    assert list(card.provenance["code"]) == ["code mine:Blind", "module mine"]
    assert len(card.measurements["artifact-10"]) == 3
    with Image.open(tmp_path / "card" / "scorecard.png") as picture:
        assert picture.width > 500


def test_json_and_the_folder_hold_what_python_returns(command):
    result = command("scored_agents.py:Sampler --seed 1 --json --out card")
    assert result.exit_code == 0
    expected = score("scored_agents.py:Sampler", seed=1)
    assert [row["score"] for row in json.loads(result.stdout)["scores"]] == list(expected.score)
    pd.testing.assert_frame_equal(read_scorecard("card").scores, expected)
    assert "hello" in result.stderr


def test_an_earlier_scorecard_is_replaced_only_when_asked(command):
    assert command("random --task artifact-2 --seed 1 --out card").exit_code == 0
    refused = command("scored_agents:Sampler --out card")
    assert isinstance(refused.exception, FileExistsError)
    assert "hello" not in refused.output, "refused before any work"
    with pytest.raises(FileExistsError, match="overwrite"):
        score("still", out="card")
    assert command("scored_agents:Tiring --out card --overwrite").exit_code == 130
    assert read_scorecard("card").agent == "random"
    assert command("still --out card --overwrite").exit_code == 0
    assert read_scorecard("card").agent == "still"


def test_paths_may_start_at_home_and_a_figure_comes_with_its_numbers(command, monkeypatch):
    monkeypatch.setenv("HOME", str(home := Path("home").resolve()))
    home.mkdir()
    Path("scored_agents.py").rename(home / "scored_agents.py")
    line = "~/scored_agents.py:Sampler --task artifact --out ~/card --figure ~/scores.svg"
    assert command(line).exit_code == 0
    assert not Path("~").exists()
    assert "<svg" in (home / "scores.svg").read_text("utf-8")
    numbers = pd.read_csv(home / "scores.svg.csv")
    assert list(numbers.score) == pytest.approx(list(read_scorecard("~/card").scores.score))


def test_the_scorecard_is_stored_before_anything_is_drawn_or_printed(command, monkeypatch):
    monkeypatch.setattr("handaxe.experiments.scoring.figure.draw_scores", lambda _: 1 / 0)
    assert isinstance(command("still --out card").exception, ZeroDivisionError)
    assert read_scorecard("card").agent == "still"


def test_a_scorecard_draws_itself_in_the_place_of_the_axes_given():
    card, figure = read_scorecard(STORED), Figure()
    left, right = figure.subplots(1, 2)
    assert card.plot(right) is right
    assert [bool(axes.lines) for axes in figure.axes] == [False, True, True]
    assert all(axes.get_position().x0 > left.get_position().x1 for axes in figure.axes[1:])
    assert repr(card).startswith("<Scorecard of mine:Uneven: artifact-2 1.034, artifact-10 failed")


def test_an_interrupt_keeps_the_finished_tasks(command):
    with pytest.raises(KeyboardInterrupt):
        score("scored_agents:Tiring", out="from_python")
    assert list(read_scorecard("from_python").scores.task) == ["artifact-2"]
    assert command("scored_agents:Tiring --out card").exit_code == 130
    assert list(read_scorecard("card").scores.task) == ["artifact-2"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\nraise RuntimeError('no weights')", r"no weights .*broken_agent.py., line 2"),
        ("def make(:", r"SyntaxError: .*broken_agent.py, line 1"),
        ("import not_installed", r"No module named 'not_installed' .*broken_agent.py., line 1"),
    ],
)
def test_a_module_that_cannot_be_imported_is_named_with_its_line(command, source, message):
    Path("broken_agent.py").write_text(source)
    result = command("broken_agent:make --out card")
    assert isinstance(result.exception, ValueError)
    assert re.match(
        f"agent 'broken_agent:make' cannot be imported.*{message}", str(result.exception)
    )
    assert not Path("card").exists()


def test_a_scorecard_of_format_1_opens_whole():
    card = read_scorecard(STORED)
    assert (card.agent, card.settings["seed"]) == ("mine:Uneven", 1)
    assert list(card.scores.task) == ["artifact-2", "artifact-10", "foraging-dense"]
    assert list(card.scores.score.isna()) == [False, True, False]
    assert card.scores.score[0] == pytest.approx(2 / sum(card.measurements["artifact-2"]))
    assert card.scores.error[1] == card.failures[0]["message"]
    assert card.settings["tasks"]["artifact-2"]["options"]["dimensions"] == 2
    assert card.provenance["packages"]["handaxe"] == "0.1.0"


def test_scorecards_of_format_2_open_whole_but_for_impossible_scores():
    folder = STORED.with_name("scorecard-2")
    card = read_scorecard(folder / "random")
    stored = json.loads((folder / "random" / "scorecard.json").read_bytes())
    assert card.measurements == stored["measurements"]
    for row, old in zip(card.scores.itertuples(), stored["scores"], strict=True):
        if row.task == "low-bound":
            assert pd.isna(row.score)
            assert "above the ceiling of 0.500" in row.error
        else:
            assert (row.score, row.low, row.version) == (old["score"], old["low"], old["version"])
    (shown,) = read_scorecard(folder / "insight").scores.itertuples()
    assert (round(shown.score, 2), pd.isna(shown.ceiling)) == (21.47, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"seed": 1', '"seed": 2', "damaged"), ('"version": 1', '"version": 99', "upgrade handaxe")],
)
def test_a_changed_or_newer_scorecard_is_refused(tmp_path, old, new, message):
    text = (STORED / "scorecard.json").read_text().replace(old, new, 1)
    (tmp_path / "scorecard.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_scorecard(tmp_path)


def test_the_figure_shows_each_interval_and_failure_and_keeps_names_as_text():
    scores = read_scorecard(STORED).scores.assign(agent=r"$\nosuch{$")
    for table in (scores, pd.concat([scores, scores.assign(agent="other", privileged=True)])):
        figure = draw_scores(table)
        figure.savefig(io.BytesIO(), dpi=30)  # mathtext would fail here
        artifact, foraging = figure.axes
        for axes, row in [(artifact, scores.iloc[0]), (foraging, scores.iloc[2])]:
            assert [row.low, row.high] in [list(line.get_xdata()) for line in axes.lines]
            assert axes.get_xlim()[0] < row.low < row.high < axes.get_xlim()[1]
        assert "failed" in [text.get_text() for text in artifact.texts]


@pytest.mark.parametrize(
    ("task", "low", "high", "expected"),
    [
        ("artifact-2", 18 / 1.02, 18 * 1.02, "18× the barrier ±2.0%"),
        ("artifact-2", 0.99, 1.05, "at the barrier"),
        ("artifact-2", 0.9, 0.99, "short of the barrier"),
        ("artifact-2", 0.1, 30, "unclear"),
        ("foraging-dense", -0.2, -0.1, "below random"),
        ("foraging-dense", -0.01, 0.01, "as random"),
        ("foraging-dense", -0.1, 0.8, "unclear"),
        ("foraging-dense", 0.1, 0.9, "above random"),
        ("foraging-dense", 0.98, 1.01, "as scripted"),
        ("foraging-dense", 1.01, 1.2, "above scripted"),
        ("foraging-reversal", 0.1, 0.2, "above random"),
        ("invasion", 0.4, 0.6, "as the resident"),
        ("invasion", 0.0, 0.1, "below the resident"),
    ],
)
def test_the_verdict_follows_the_interval(task, low, high, expected):
    row = pd.Series(
        {"scale": definition_of(TASKS[task])["scale"], "score": 18, "low": low, "high": high}
    )
    assert verdict(row) == expected
