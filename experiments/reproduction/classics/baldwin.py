"""Hinton & Nowlan's model of the Baldwin effect, beside Stojić's replication."""

import pandas as pd

from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import COLOURS, draw_band, log_axis, panels
from handaxe.experiments.reproduction.claims import above, below, near
from handaxe.experiments.reproduction.classics.models import RIGHT, UNDECIDED, WRONG
from handaxe.experiments.reproduction.drawing import draw_points, key_above
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction

MODELS = "world.parts.handaxe.experiments.reproduction.classics.models"  # begins a key of a study
GENERATIONS = {"world.life_cycle": "wright_fisher", "world.generation_steps": 1}
GENERATIONS |= {"world.food_sources": 0, "record_every": 1000}

_PART = f"{MODELS}:HintonNowlan"
_ALLELES = {"wrong": WRONG, "right": RIGHT, "undecided": UNDECIDED}
# The mean share of undecided alleles and its standard error, by generation, over the 100 runs in
# data/simulation.csv of github.com/ReScience-Archives/Stojic-2017 (CC0). The founders are 1.
_STOJIC = {10: (0.4429, 0.0049), 20: (0.3392, 0.0043), 30: (0.2884, 0.0028), 50: (0.2392, 0.0024)}
_STOJIC |= {100: (0.1905, 0.0024), 200: (0.1544, 0.0024), 1000: (0.0988, 0.0034)}


def _studies(size: Size) -> Specs:
    spec = GENERATIONS | {"world.initial_population": 1000, "replicates": size.runs(100, 300)}
    return {
        "learning": spec | {"steps": 50, _PART: {}},
        "no-learning": spec | {"steps": 50, f"{_PART}.shares": [0.5, 0.5, 0.0]},
        "stojic": spec | {"steps": size.length(1000, 10), f"{_PART}.born_right": 1.0},
    }


def _shares(lab: Lab, study: str) -> dict[str, pd.DataFrame]:
    """For each allele, a row for each run and a column for each generation."""
    tables = [run.table for run in lab.runs(study, "averages")]
    return {
        name: pd.DataFrame([t[f"share_gene_{allele}"].set_axis(t["step"] + 1) for t in tables])
        for name, allele in _ALLELES.items()
    }


@reproduction(
    name="hinton-nowlan",
    title="How learning can guide evolution",
    paper="Hinton & Nowlan (1987)",
    classic=True,
    method="1,000 haploids have 20 loci, each wrong, right or undecided, in shares of ¼, ¼ and ½. "
    "One with no wrong allele guesses at the undecided loci up to 1,000 times, and has fitness "
    "1 + 19·n/1000 with n guesses left; the others have 1. Both parents are drawn by fitness, and "
    "there is one crossover. Without learning, half of the alleles are wrong and half are right.",
    studies=_studies,
)
def hinton_nowlan(lab: Lab) -> None:
    learning, innate, replica = (_shares(lab, study) for study in _studies(lab.size))
    published = {
        generation: Estimate(*_STOJIC[generation], 99)
        for generation in _STOJIC
        if generation in replica["undecided"]
    }

    figure, three = panels(3, columns=3, height=3.4, sharey=True)
    titles = "with learning", "without learning", "as in Stojić's replication"
    for panel, title, shares in zip(three, titles, (learning, innate, replica), strict=True):
        for (name, table), colour in zip(shares.items(), COLOURS[1:], strict=False):
            draw_band(panel, table.columns, table, colour, name)
        panel.set(title=title, xlabel="generation", ylim=(-0.02, 1))
    draw_points(three[2], published, "0.2", label="Stojić's undecided")
    log_axis(three[2], "x")
    three[0].set_ylabel("share of alleles")
    key_above(figure, three[2])
    lab.show(figure, "Means over runs, with 95% intervals.")

    wrong = "share of wrong alleles in generation 50"
    lab.judge(
        "With learning, evolution removes the wrong alleles.",
        wrong,
        below(0.05),
        {"with learning": mean_of(learning["wrong"][50])},
    )
    lab.judge(
        "Without learning it does not, in that time.",
        wrong,
        above(0.4),
        {"without learning": mean_of(innate["wrong"][50])},
    )
    lab.judge(
        "Undecided alleles stay common, at about 0.46.",
        "their share in generation 50",
        near(0.46, 0.05),
        {"with learning": mean_of(learning["undecided"][50])},
    )
    lab.judge(
        "Undecided alleles go on declining, just as in Stojić's replication.",
        "their share, less Stojić's",
        near(0, 0.03),
        {
            f"generation {n}": mean_of(replica["undecided"][n]).minus(published[n])
            for n in published
        },
    )
    lab.note(
        "Stojić (2017) did not find the paper's plateau either, whose code is lost. In his code a "
        "genome that is all right from birth has fitness 1, which the third panel copies. It "
        "matters only after about 100 generations."
    )
