"""Agreement with the authors' simulator. The figures and their source are in the JSON file."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from handaxe.envs import ForagingConfig
from handaxe.experiments import evolve

CASES = json.loads(Path(__file__).with_name("authors_evolution.json").read_text())["cases"]
COLUMNS = ["population", "mean_aptitude", "mean_skill", "specialization", "mean_energy", "mean_age"]
SEEDS = 12
COMPARISONS = sum(len(case["windows"]) for case in CASES) * (len(COLUMNS) + 10)
FALSE_ALARM = 0.01 / COMPARISONS
# Their simulator has a round of births before step 0, and sometimes stacks food.
MODEL_GAP = 0.005
DECILE_ROUNDING = 0.0005


def disagreements(case, settings=None, **changes):
    config = ForagingConfig(**case["world"] | changes)
    runs = [
        evolve(config, case["learner"], steps=case["steps"], seed=seed, learner_settings=settings)
        for seed in range(SEEDS)
    ]
    extinct = sum(run.extinct_at is not None for run in runs)
    fates = [[extinct, SEEDS - extinct], [case["extinct"], case["seeds"] - case["extinct"]]]
    assert stats.fisher_exact(fates).pvalue > 0.01
    found = []

    def compare(name, ours, theirs, spread, freedom, slack=0.0):
        error = spread * np.sqrt(1 / ours.size + 1 / case["seeds"])
        allowed = stats.t.isf(FALSE_ALARM / 2, freedom) * error + MODEL_GAP * theirs + slack
        if abs(ours.mean() - theirs) > allowed:
            found.append(f"{name}: {ours.mean():.4f}, against {theirs} ± {allowed:.4f}")

    for window in case["windows"]:
        first, last = window["steps"]
        runs = [run for run in runs if run.steps > last]  # as in the figures, the extinct drop out
        for column in COLUMNS:
            ours = np.array(
                [r.history.set_index("step")[column].loc[first:last].mean() for r in runs]
            )
            mean, deviation = window[column]
            freedom = ours.size + case["seeds"] - 2
            squares = (ours.size - 1) * ours.var(ddof=1) + (case["seeds"] - 1) * deviation**2
            compare(f"{column} from {first}", ours, mean, np.sqrt(squares / freedom), freedom)
        counts = np.array([run.aptitude_histogram.loc[first:last] for run in runs])
        shares = counts / counts.sum(axis=2, keepdims=True)
        deciles = shares.mean(axis=1).reshape(len(runs), 10, -1).sum(axis=2)
        for decile, (ours, share) in enumerate(zip(deciles.T, window["deciles"], strict=True)):
            # No deviation is given for these. If the engines agree, theirs is the same as ours.
            name = f"decile {decile} from {first}"
            compare(name, ours, share, ours.std(ddof=1), ours.size - 1, DECILE_ROUNDING)
    return found


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['name']}, {case['learner']}")
def test_evolution_agrees_with_the_authors_simulator(case):
    assert disagreements(case) == []


@pytest.mark.parametrize(
    "fault", [{"skill_gain": 0.15}, {"max_energy": 950}, {"settings": {"epsilon": 0.15}}]
)
def test_the_comparison_notices_a_small_fault(fault):
    assert disagreements(CASES[0], **fault)
