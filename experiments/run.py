"""The result of `evolve`, as tables."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from handaxe.envs.foraging import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.census import COUNTS, MEANS, MIDDLES, Censuses
from handaxe.envs.foraging.state import OBITUARY


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    config: ForagingConfig  # as it was run: skill_gain is 0 for non-learners
    seed: object  # repeats the run, also when none was given
    steps: int  # taken
    agent_steps: int  # actions taken
    extinct_at: int | None  # the step in which the last agent died
    history: pd.DataFrame = field(repr=False)  # a row for each census
    aptitude_histogram: pd.DataFrame = field(repr=False)  # agents, by step and middle of the bin
    individuals: pd.DataFrame = field(repr=False)  # those alive at the end
    diets: pd.DataFrame | None = field(repr=False)  # everyone who ever acted or is alive


def tabulate(
    world: ForagingWorld, seed: object, censuses: Censuses, obituaries: NDArray[np.float64] | None
) -> Run:
    counts = dict(zip(COUNTS, censuses.counts.T, strict=True))
    means = dict(zip(MEANS, censuses.means.T, strict=True))
    history = pd.DataFrame({name: counts[name] for name in COUNTS[:2]} | means | counts)
    histogram = pd.DataFrame(
        censuses.histogram,
        index=pd.Index(counts["step"], name="step", copy=True),
        columns=pd.Index(MIDDLES, name="aptitude", copy=True),
        copy=True,
    )
    individuals = pd.DataFrame(world.individuals()).sort_values("id", ignore_index=True)
    return Run(
        world.config,
        seed,
        steps=world.time,
        agent_steps=world.agent_steps,
        extinct_at=None if world.population else world.time - 1,
        history=history,
        aptitude_histogram=histogram,
        individuals=individuals,
        diets=None if obituaries is None else _diets(obituaries, individuals),
    )


def _diets(obituaries: NDArray[np.float64], living: pd.DataFrame) -> pd.DataFrame:
    dead = pd.DataFrame(obituaries, columns=list(OBITUARY))
    everyone = pd.concat([dead, living.reindex(columns=list(OBITUARY))])
    whole = dict.fromkeys(("id", "parent", "age", "eaten_0", "eaten_1"), "int64")
    return everyone.astype(whole | {"died_at": "Int64"}).sort_values("id", ignore_index=True)
