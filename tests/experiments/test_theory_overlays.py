"""A theory is drawn where it applies and nowhere else, and a user's can take its place."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from runs import SMALL
from study_tools import WORLD
from typer.testing import CliRunner

from handaxe import theory
from handaxe.envs import ForagingConfig
from handaxe.experiments import Evolution, evolve, improve, report, run_study
from handaxe.experiments.cli import app
from handaxe.experiments.evolution import plots
from handaxe.experiments.forks import SavedWorld

BLIND = {"policy": [0.02] * 4 + [0.92]}
MIXED = ForagingConfig(max_population=300, parts={"mixing": {}})


def lines(result, *arguments, **keywords):
    axes = result.plot(*arguments, ax=Figure().subplots(), **keywords)
    return {line.get_label(): line.get_ydata() for line in axes.lines}


def growth(settings, steps):
    return {"population": settings["world.max_age"] + 2 * steps, "mean_age": 7}


@pytest.mark.parametrize(
    ("settings", "assumed"),
    [
        (BLIND, {}),
        ({"policy": [0, 0, 0, 0, 1], "epsilon": 0.5}, {"move_chance": 0.4}),
        (BLIND | {"gains_skill": False}, {"skill_gain": 0}),
    ],
)
def test_a_blind_policy_gets_the_theory_of_its_moves_and_skill(settings, assumed):
    run = evolve(MIXED, "frozen", steps=30, seed=1, learner_settings=settings)
    drawn = lines(run, column="mean_skill")
    course = theory.foraging(max_population=300, well_mixed=True, **assumed).course(30)
    np.testing.assert_array_equal(drawn["frozen"], run.averages.mean_skill)
    np.testing.assert_allclose(drawn["theory"], course.mean_skill)
    assert list(lines(run, theory=False)) == ["frozen"]
    with pytest.raises(theory.NotModelled, match="not mean_age"):
        lines(run, column="mean_age", theory=True)
    with pytest.raises(ValueError, match="did you mean 'population'"):
        lines(run, column="populaton")


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"learner": "perceptron", "learner_settings": {}}, "'perceptron'"),
        ({"learner": "reactive", "learner_settings": {}}, "'reactive'"),
        ({"learner_settings": {"policy": [0.1, 0, 0, 0, 0.9]}}, "every move equally often"),
        ({"learner_settings": BLIND | {"heritable": {"epsilon": {"mutation": 0.1}}}}, "heritable"),
        ({"schedule": {3: {"max_age": 99}}}, "schedule"),
        ({"config": MIXED.changed({"lamarckian": True})}, "lamarckian"),
        (
            {"config": MIXED.changed({"skill_gain": 0, "parts.plasticity": {}})},
            "no skill",
        ),
    ],
)
def test_what_is_not_modelled_gets_no_theory_and_says_why(keywords, reason):
    keywords = {"config": MIXED, "learner": "frozen", "learner_settings": BLIND} | keywords
    run = evolve(keywords.pop("config"), steps=6, seed=1, **keywords)
    assert not [label for label in lines(run) if "theory" in label]
    with pytest.raises(theory.NotModelled, match=reason):
        lines(run, theory=True)


def test_a_run_without_learning_gets_the_theory_of_no_skill_gain():
    run = evolve(MIXED, "frozen", steps=30, seed=1, learner_settings=BLIND, learning=False)
    drawn = lines(run, column="mean_skill")["theory"]
    course = theory.foraging(max_population=300, well_mixed=True, skill_gain=0).course(30)
    np.testing.assert_allclose(drawn, course.mean_skill)


def test_a_fork_gets_no_theory():
    saved = SavedWorld.of(Evolution(MIXED, "frozen", seed=1, learner_settings=BLIND))
    fork = saved.fork(seed=2)
    fork.advance(5)
    with pytest.raises(theory.NotModelled, match="fork"):
        lines(fork.result(), theory=True)


def test_outside_its_range_a_theory_is_drawn_only_when_asked_for():
    few = SMALL.changed({"initial_population": 10})
    run = evolve(few, "frozen", steps=5, seed=1, learner_settings=BLIND)
    assert list(lines(run)) == ["frozen"]
    assert list(lines(run, theory=True)) == ["frozen", "theory (outside its range)"]
    leaps = improve("trial_and_error", trials=5, chains=2, seed=1, step_size=2, optimum_drift=0.1)
    assert len(lines(leaps)) == 1
    assert "theory (diffusion, outside its range)" in lines(leaps, theory=True)
    with pytest.raises(theory.NotModelled, match="quadratic"):
        lines(improve("trial_and_error", trials=5, chains=2, exponentiated=True), theory=True)


def test_a_users_theory_is_averaged_over_the_same_steps_as_a_run():
    run = evolve(SMALL.changed({"max_age": 500}), "reactive", steps=1500, seed=1)
    middles = run.averages.step + (run.averages.steps - 1) / 2
    assert run.averages.steps.min() > 1
    for given in (growth, f"{__name__}:growth"):
        drawn = lines(run, column="population", theory=given)
        np.testing.assert_allclose(drawn["growth"], 500 + 2 * middles)
    assert set(lines(run, column="mean_age", theory=growth)["growth"]) == {7}
    for wrong, words in [
        (growth, "predicts population, mean_age, and not specialization"),
        (lambda settings, steps: None, "no prediction"),
        (lambda settings, steps: steps, "dict of columns"),
        (lambda settings, steps: {"specialization": [1, 2]}, "each of the 1,500 times"),
        ("growth", "module:name"),
        (3, "theory must be"),
    ]:
        with pytest.raises(ValueError, match=words):
            lines(run, theory=wrong)


def test_in_a_long_run_a_users_theory_is_asked_about_a_sample_of_each_block(monkeypatch):
    monkeypatch.setattr(plots, "_MOST_PREDICTED", 1000)
    run = evolve(SMALL.changed({"max_age": 500}), "reactive", steps=3000, seed=1)
    drawn = lines(run, column="population", theory=growth)["growth"]
    first, last = run.averages.step, run.averages.step + run.averages.steps - 1
    assert ((500 + 2 * first < drawn) & (drawn < 500 + 2 * last)).all()
    assert list(lines(evolve(SMALL, steps=0), column="population", theory=growth))[-1] == "growth"


def test_a_users_theory_of_improve_is_given_the_settings():
    def flat(settings, trials):
        return pd.DataFrame(
            {"distance": settings["dimensions"] * settings["step_size"] + 0 * trials}
        )

    run = improve("trial_and_error", trials=5, chains=2, seed=1, step_size=0.5)
    assert lines(run, theory=flat)["flat"].tolist() == [5] * 6


def test_a_study_and_its_report_take_a_users_theory_and_say_why_ours_is_missing(tmp_path):
    spec = {"learner": "reactive", "steps": 20, "world": WORLD}
    results = run_study(spec | {"sweep": {"world.max_age": [100, 200, 300]}}, tmp_path).results
    late = lines(results, "population", late=True, theory=growth)["growth: simulation"]
    np.testing.assert_allclose(late, np.array([100, 200, 300]) + 2 * np.arange(16, 20).mean())
    curve = lines(results, "population", theory=growth)["growth: max_age=200"]
    np.testing.assert_allclose(curve[:20], 200 + 2 * np.arange(20))
    assert not [label for label in lines(results) if "theory" in label]
    with pytest.raises(theory.NotModelled, match="'reactive'"):
        lines(results, theory=True)

    assert "models no learner but" in report(tmp_path).read_text("utf-8")
    CliRunner().invoke(app, ["report", str(tmp_path), "--theory-from", f"{__name__}:growth"])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "population in theory" in page
    assert ">335<" in page


def test_dollar_signs_in_a_users_labels_stay_text(tmp_path):
    def priced(settings, steps):
        table = pd.DataFrame({"population": steps})
        table.attrs["label"] = r"from $\no$"
        return table

    spec = {"learner": "reactive", "steps": 5, "world": WORLD}
    results = run_study(spec | {"sweep": {"world.max_age": [100, 200]}}, tmp_path).results
    run = evolve(SMALL, "reactive", steps=5, seed=1)
    for axes in (
        run.plot(Figure().subplots(), "population", theory=priced),
        results.plot("population", theory=priced, ax=Figure().subplots()),
        results.plot("population", late=True, theory=priced, ax=Figure().subplots()),
    ):
        axes.figure.draw_without_rendering()  # as maths, the label would raise
        assert r"from $\no$" in [text.get_text() for text in axes.get_legend().get_texts()]
