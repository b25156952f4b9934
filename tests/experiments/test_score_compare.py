"""`compare`: paired differences, training seeds, and what is never compared."""

import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from short_scoring import short_tasks  # noqa: F401
from typer.testing import CliRunner

from handaxe.envs import ForagingConfig
from handaxe.experiments import compare, make_scorecard, score
from handaxe.experiments.cli import app
from handaxe.experiments.scoring import TASKS, Invasion, Scorecard, Task, read_scorecard

STORED = Path(__file__).parent / "fixtures" / "scorecard-1"
USUAL = {"method": "", "deterministic": False, "learner_settings": {}}


def card(agent, values, seed=1, scale="own", code=None, privilege="", **task):
    task = {"version": 1, "scale": scale, "zero": 0.0, "one": 1.0} | task
    return Scorecard(
        scores=pd.DataFrame({"task": ["toy"], "score": [0], "error": ["no" * (values is None)]}),
        agent=agent,
        settings={"seed": seed, "privilege": privilege, "tasks": {"toy": task}} | USUAL,
        failures=[],
        provenance={"code": code or {}},
        measurements={} if values is None else {"toy": list(values)},
    )


def only_row(*cards):
    (row,) = compare(*cards).differences.itertuples()
    return row


def test_shared_episodes_give_students_paired_interval():
    generator = np.random.default_rng(1)
    first = generator.normal(0, 10, 20)
    second = first[:12] + generator.normal(1, 0.5, 12)
    row = only_row(card("a", first, one=2.0), card("b", second, one=2.0))
    expected = stats.ttest_rel(first[:12] / 2, second / 2).confidence_interval()
    assert (row.low, row.high) == pytest.approx(expected)
    assert (row.method, row.against, row.paired, row.episodes) == ("a", "b", True, 12)
    assert row.difference == pytest.approx(row.score - row.score_against)


def test_other_seeds_are_not_paired():
    first, second = np.random.default_rng(1).normal(0, 10, 20) + np.array([[0], [1]])
    row = only_row(card("a", first), card("b", second, seed=2))
    assert not row.paired
    assert row.high - row.difference == pytest.approx(
        stats.t.ppf(0.975, 19) * np.hypot(stats.sem(first), stats.sem(second))
    )


@pytest.mark.parametrize(
    ("scale", "runs", "seed_of"),
    [("barrier", 1, lambda run: 1), ("own", 4, lambda run: 1), ("own", 4, lambda run: run)],
    ids=["ratios", "training seeds", "each on its own worlds"],
)
def test_intervals_cover_the_true_difference(scale, runs, seed_of):
    generator, trials, covered = np.random.default_rng(1), 150, 0
    truth = 1 / 5 - 1 / 10 if scale == "barrier" else 5 - 10
    for _ in range(trials):
        worlds = generator.gamma(4, 1, (runs + 1, 32))

        def trained(run, mean, worlds=worlds):
            luck = generator.normal(0, 1.0 * (runs > 1)) + generator.gamma(mean - 4, 1, 32)
            return card("", worlds[seed_of(run)] + luck, seed_of(run), scale)

        row = only_row({mean: [trained(run, mean) for run in range(runs)] for mean in (5, 10)})
        covered += row.low <= truth <= row.high
    assert covered >= stats.binom(trials, 0.95).ppf(1e-4)
    # Power: were the episodes of all runs pooled, the intervals would cover under 70%.
    assert stats.binom(trials, 0.75).sf(stats.binom(trials, 0.95).ppf(1e-4) - 1) < 0.01
    assert not row.low <= 0 <= row.high


def test_scorecards_are_grouped_only_where_that_is_known_to_be_right():
    def model(weights, seed=1):
        return card("model.zip", [weights, 2, 3], seed, code={"file m": weights}, privilege="was")

    other = card("other", [1, 2, 3])
    with pytest.raises(ValueError, match=r"2 different agents are called model\.zip"):
        compare(model(1), model(2), other)
    assert only_row(model(1), model(2)).method == "model.zip (scorecard 1)"
    assert only_row({"ppo": [model(1), model(2), model(2, seed=5)]}, other).runs == 2
    edited = card("other", [2, 3, 5], code={"code other": "new"})
    assert len(compare(other, edited, model(1)).differences) == 3
    again = only_row(other, card("other", [4, 5], seed=2), model(1), model(1, seed=2))
    assert (again.runs, again.runs_against, again.episodes, again.privileged) == (1, 1, 5, True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([card("a", [1, 2]), card("b", [1, 2], version=2)], "versions 1 and 2 are never compared"),
        ([card("a", [1, 2]), card("b", [1, 2], code=None, steps=5)], "with different steps"),
        ([{"a": [card("a", [1, 2]), card("a", None)]}, card("b", [1, 2])], "for a: it failed"),
        ([card("a", [1, 2], env="A"), card("b", [1, 2], env="B")], "with different env"),
        ([card("a", [1, 2]), card("a", [1, 3]), STORED], "different agents are called a"),
        ([card("a", [1, 2])], "needs two methods"),
        ([STORED, STORED / "."], "given twice"),
        ([{"a": []}, STORED], "has no scorecards"),
        ([pd.DataFrame(), STORED], "make_scorecard"),
    ],
)
def test_what_cannot_be_compared_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        compare(*given)


def test_a_scorecard_of_release_0_1_0_is_compared_on_the_versions_that_remain():
    new = make_scorecard("random", ["artifact-2", "foraging-dense"], seed=1, episodes=2)
    comparison = compare(STORED, new)
    (row,) = comparison.differences.itertuples()
    assert (row.task, row.paired) == ("foraging-dense", True)
    assert row.difference == pytest.approx(
        read_scorecard(STORED).scores.score[2] - new.scores.score[1]
    )
    assert "artifact-2 is left out" in repr(comparison)
    first = only_row(STORED, STORED.with_name("scorecard-2") / "random")
    assert first.score == pytest.approx(read_scorecard(STORED).scores.score[0])
    axes = Figure().subplots()
    assert comparison.plot(axes) is axes
    assert [row.low, row.high] in [list(line.get_xdata()) for line in axes.lines]


def test_a_scorecard_of_format_2_is_not_compared_unless_its_task_is_known_to_be_the_same():
    barren = Invasion(
        name="barren", resident="perceptron", world={"food_sources": 0, "max_age": 20}, steps=100
    )
    pole = Task(name="pole", env="CartPole-v1", steps=20)
    new = make_scorecard(
        "random", ["artifact-10", "foraging-reversal", "invasion", barren, pole], 1, episodes=3
    )
    with pytest.raises(ValueError, match="no two methods have a task in common") as refusal:
        compare({"old": STORED.with_name("scorecard-2") / "random", "new": new})
    assert str(refusal.value).count("are never compared") == 3
    assert "different score_of_extinction" in str(refusal.value)
    assert "different gives_rewards" in str(refusal.value)


class Prize(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, rules=None):
        pass

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, action, False, False, {}


def always(answer):
    return lambda *_: answer


def of_prize(**changes):
    return Task(name="prize", env=Prize, steps=2, episodes=2, **changes)


def against_policy(action):
    settings = {"policy": lambda observations: np.full(len(observations), action)}
    world = {"size": 8, "food_sources": 4, "initial_population": 2, "max_population": 4}
    return Invasion(
        name="prize",
        resident="frozen",
        resident_settings=settings,
        world=world,
        steps=2,
        episodes=2,
    )


@pytest.mark.parametrize(
    ("make", "one", "other", "key"),
    [
        (lambda given: of_prize(gives_rewards=given), True, False, "gives_rewards"),
        (lambda given: of_prize(bound=given), 2, 3, "bound"),
        (lambda given: of_prize(zero=given), 0, -1, "zero"),
        (lambda given: of_prize(unmeasured_share=given), 0, 0.5, "unmeasured_steps"),
        (lambda given: of_prize(measure=always(given)), 1, 2, "code"),
        (lambda given: of_prize(options={"rules": given}), 0, None, "options"),
        (lambda given: of_prize(options={"rules": {"pay": [always(given)]}}), 1, 2, "code"),
        (lambda given: of_prize(options={"rules": {always(given): 1}}), 1, 2, "code"),
        (lambda given: of_prize(options={"rules": Fraction(given)}), 1, 2, "code"),
        (lambda given: of_prize(options={"rules": ForagingConfig(size=given)}), 30, 31, "code"),
        (against_policy, 0, 4, "code"),
        (
            lambda given: replace(TASKS["artifact-2"], name="mine", steps=2, measure=given),
            TASKS["artifact-2"].measure,
            TASKS["artifact-rugged"].measure,
            "measure",
        ),
    ],
)
def test_any_difference_between_two_tasks_is_noticed(make, one, other, key):
    first, again, changed = (
        make_scorecard("random", make(given), 1) for given in (one, one, other)
    )
    assert only_row({"a": first, "b": again}).difference == 0
    with pytest.raises(ValueError, match=f"with different .*{key}"):
        compare({"a": first, "b": changed})


@pytest.mark.usefixtures("short_tasks")
def test_the_command_groups_training_seeds_and_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("handaxe.experiments.analysis.figures.as_png", lambda figure: b"")
    task = replace(TASKS["artifact-2"], name="[mine]")
    for agent, folder in [("random", "runs/seed=1"), ("memoryless", "runs/seed=2")]:
        score(agent, task, seed=1, out=folder, method="moving")
    score("still", task, seed=1, out="still")

    def command(line):
        return CliRunner().invoke(app, ["compare", *line.split()], catch_exceptions=False).stdout

    assert "[mine] v3  moving - still" in command("runs/seed=1 runs/seed=2 still")
    assert Path("comparison.png").exists()
    (row,) = json.loads(command("a=runs b=still --json --out d.pdf"))["differences"]
    assert (row["method"], row["runs"], row["runs_against"]) == ("a", 2, 1)
    assert pd.read_csv("d.pdf.csv").difference.item() == pytest.approx(row["difference"])
    with pytest.raises(FileExistsError):
        command("a=runs/seed=1,runs/seed=2 still --out d.pdf")
