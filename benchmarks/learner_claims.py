"""Measures what the supplement of Aguilar et al. (2019) says of its four learners.

It takes about eight minutes of one core, mostly for `deep`. docs/learners.md has the findings.
"""

import numpy as np
import pandas as pd
import torch
from scipy import stats
from timing import print_table

from handaxe.envs import ForagingConfig
from handaxe.experiments import evolve
from handaxe.experiments.learning_curves import learning_curves

LEARNERS = ("perceptron", "tabular", "rbm", "deep")
SEED = 1
STEPS, SETTLED = 1500, 1000  # of evolution


def with_interval(samples: pd.Series, digits: int = 2) -> str:
    half = stats.t.ppf(0.975, len(samples) - 1) * samples.sem()
    return f"{samples.mean():.{digits}f} ± {half:.{digits}f}"


def learning(learner: str) -> dict[str, str]:
    curves = learning_curves(learner, replicates=16, seed=SEED)
    table = curves.pivot(index="replicate", columns="steps")
    old, new, intake = table["would_eat_type_0"], table["would_eat_type_1"], table["intake"]
    return {
        "would eat type 0: at birth": with_interval(old[0]),
        "after 300 steps": with_interval(old[300]),
        "after 1,000": with_interval(old[1000]),
        "change in it over the second season": with_interval(old[2000] - old[1000], 3),
        "would eat type 1: after 300 steps": with_interval(new[300]),
        "at the turn of the season": with_interval(new[1000]),
        "gain in it 200 steps later": with_interval(new[1200] - new[1000]),
        "500 steps later": with_interval(new[1500] - new[1000]),
        "1,000 steps later": with_interval(new[2000] - new[1000]),
        "intake: first season": with_interval(intake.loc[:, 100:1000].mean(axis=1), 3),
        "second season": with_interval(intake.loc[:, 1100:2000].mean(axis=1), 3),
    }


def evolved(learner: str, replicates: int, **world: bool) -> list[object]:
    shares = []
    for seed in np.random.SeedSequence(SEED).spawn(replicates):
        run = evolve(ForagingConfig(**world), learner, steps=STEPS, seed=seed)
        if run.extinct_at is None:
            agents = run.aptitude_histogram.loc[SETTLED:].sum()
            shares.append(agents / agents.sum())
    table = pd.DataFrame(shares)
    fifths = table.T.groupby((table.columns * 5).astype(int)).sum().T
    return [
        " with ".join([learner, *world]),
        f"{len(table)} of {replicates}",
        f"{table.mean().idxmax():.2f}",
        *(with_interval(fifths[fifth]) for fifth in fifths),
    ]


def main() -> None:
    torch.set_num_threads(1)
    measures = pd.DataFrame({learner: learning(learner) for learner in LEARNERS})
    print_table("Learning, with 95% intervals", ["", *LEARNERS], measures.itertuples())
    rows = [evolved(learner, 4 if learner == "deep" else 12) for learner in LEARNERS]
    rows += [evolved("reactive", 12), evolved("perceptron", 12, neutral_aptitude=True)]
    fifths = ["under 0.2", "0.2 to 0.4", "0.4 to 0.6", "0.6 to 0.8", "over 0.8"]
    print_table("Shares of agents by aptitude", ["learner", "runs alive", "mode", *fifths], rows)


if __name__ == "__main__":
    main()
