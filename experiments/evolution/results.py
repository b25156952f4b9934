"""The result of `evolve`, as tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import choice
from handaxe.envs.foraging import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.census import COUNTS
from handaxe.experiments.analysis.windows import late_start
from handaxe.experiments.evolution.averages import Columns, Totals, by_trait, emptied, mean_between
from handaxe.experiments.evolution.lineage import fork_steps
from handaxe.experiments.evolution.plots import plot_histogram, plot_run
from handaxe.experiments.evolution.records import STEP, Records, joined
from handaxe.experiments.evolution.selection import price_tables, without_ledger
from handaxe.experiments.evolution.trees import tree_sequence
from handaxe.experiments.storage.keys import flatten

if TYPE_CHECKING:
    import tskit
    from matplotlib.axes import Axes

    from handaxe.experiments.analysis.predictions import GivenTheory


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `evolve` returns.

    Attributes:
        config: The world with which the run, or its latest fork, began. Its `skill_gain` is 0 for
            non-learners.
        learner: The learner's name.
        schedule: The changes that were planned from there on.
        seed: Repeats the run, also when none was given. A fork that changed anything has None.
        lineage: What was in force at the start, and after each fork, as plain data.
        steps: How many were taken.
        agent_steps: How many actions were taken.
        extinct_at: The step in which the last agent died, if it did.
        history: A row for every `record_every` steps, and one for the last step.
        histograms: For aptitude and each trait with a histogram, the agents in each bin at the
            same steps. A bin is named by its middle.
        individuals: Those alive at the end.
        brains: The learner's arrays by name, with a row for each of `individuals`.
        diets: Everyone who ever lived, if that was asked for.
        genealogy: The living and the ancestors in whom their lines meet, if that was asked for.
    """

    config: ForagingConfig
    learner: str
    schedule: dict[int, dict[str, Any]]
    seed: object
    lineage: list[dict[str, Any]]
    steps: int
    agent_steps: int
    extinct_at: int | None
    history: pd.DataFrame
    histograms: dict[str, pd.DataFrame]
    individuals: pd.DataFrame
    brains: Arrays
    diets: pd.DataFrame | None
    genealogy: pd.DataFrame | None
    _selection: dict[str, pd.DataFrame]
    _totals: Totals
    _averaged: tuple[str, ...]
    _until: int  # the step that a run which died out was meant to reach

    def __repr__(self) -> str:
        ending = f"died out in step {self.extinct_at or 0:,}"
        if self.extinct_at is None:
            ending = f"{len(self.individuals):,} alive after {self.steps:,} steps"
            if pd.notna(late := self.late["specialization"]):
                ending += f", late specialization {late:.3f}"
        forks = ", ".join(f"{stage['step']:,}" for stage in self.lineage[1:])
        return f"<Run of {self.learner!r}{f', forked at {forks}' * bool(forks)}: {ending}>"

    @property
    def aptitude_histogram(self) -> pd.DataFrame:
        return self.histograms["aptitude"]

    @cached_property
    def averages(self) -> pd.DataFrame:
        """The means over every step, in about 1,000 blocks of steps at most."""
        blocks = without_ledger(self._totals.means(self._averaged))
        return pd.DataFrame(emptied(blocks, self._until, ["population"]))

    @cached_property
    def aptitude_averages(self) -> pd.DataFrame:
        """For the same blocks, the mean number of agents in each bin of aptitude."""
        return self._bin_averages("aptitude")

    @property
    def late(self) -> "pd.Series[float]":
        """The means over every step of the last fifth of the run, but none before a fork."""
        return self.mean()

    @property
    def late_aptitudes(self) -> "pd.Series[float]":
        """The share of agents in each bin of aptitude, over the last fifth of the run."""
        return self.aptitude_shares()

    def mean(self, start: int | None = None, stop: int | None = None) -> "pd.Series[float]":
        """The means over every step from `start` up to `stop`, by default the last fifth.

        After extinction the population counts as 0, and the other columns have no value.
        """
        return mean_between(self.averages, *self._window(start, stop))

    def aptitude_shares(
        self, start: int | None = None, stop: int | None = None
    ) -> "pd.Series[float]":
        """The share of agents in each bin of aptitude, over the same steps as `mean`."""
        return self.shares("aptitude", start, stop)

    def shares(
        self, trait: str, start: int | None = None, stop: int | None = None
    ) -> "pd.Series[float]":
        """The same for any of `histograms`."""
        trait = choice("trait", trait, self.histograms)
        agents = mean_between(self._bin_averages(trait), *self._window(start, stop))
        return (agents / agents.sum()).set_axis(self.histograms[trait].columns)

    def selection(self, trait: str) -> pd.DataFrame:
        """Price's equation for one of the traits that were named in `selection`.

        A row covers the `steps` from one `step` of the history to the next. The `change` of the
        trait's mean is `selection` + `transmission`, and `selection` is `survival` + `fecundity` +
        `cull`. An allele's or a kind's share is named as in the history, such as "gene_1".
        """
        if not (followed := self._selection):
            raise ValueError(f"this run did not follow selection; it needs selection=[{trait!r}]")
        if f"{trait}_1" in followed and not {trait, f"{trait}_0"} & {*followed}:
            trait += "_1"  # a locus with two alleles
        return followed[choice("trait", trait, followed)].copy()

    def tree_sequence(self) -> "tskit.TreeSequence":
        """The genealogy for tskit: one tree, with the living as samples and traits as metadata.

        A node's time is the number of steps since its birth. Under `sex` the tree follows the
        parents who bore the children, as mitochondria do.
        """
        if self.genealogy is None:
            raise ValueError("this run kept no genealogy; it needs genealogy=True")
        return tree_sequence(
            self.genealogy, self.individuals, self.steps, {"lineage": self.lineage}
        )

    def plot(
        self,
        ax: "Axes | None" = None,
        column: str = "specialization",
        *,
        theory: "GivenTheory" = None,
    ) -> "Axes":
        """Draw one column of the history, and by default our theory if that applies to the run.

        `theory=True` insists on it, or raises `NotModelled` with the reason. False leaves it out.
        A function `(settings, steps)`, or its "module:name", draws the columns that it returns.
        The name of one of `histograms` draws that, over time.
        """
        if column in self.histograms and column not in self.history:
            if theory:
                raise ValueError(f"no theory can be drawn over the histogram of {column}")
            return plot_histogram(ax, column, self._bin_averages(column))
        stage = self.lineage[-1]
        settings = {key: stage[key] for key in ("world", "learner", "learner_settings", "schedule")}
        return plot_run(
            ax,
            column,
            theory,
            history=self.history,
            averages=self.averages,
            settings=flatten(settings | {"steps": self.steps}),
            scheduled=self.schedule,
            forks=[fork["step"] for fork in self.lineage[1:]],
        )

    def _bin_averages(self, trait: str) -> pd.DataFrame:
        middles = {name: table.columns.to_numpy() for name, table in self.histograms.items()}
        blocks = self._totals.bins(middles, trait)
        return pd.DataFrame(emptied(blocks, self._until, middles[trait].tolist()))

    def _window(self, start: int | None, stop: int | None) -> tuple[int, int]:
        forks = [step for step in fork_steps(self.lineage) if stop is None or step < stop]
        if stop is None:
            stop = max(self.steps, self._until)
        if start is None:
            start = max([late_start(stop), *forks])
        return start, stop


def recorded(records: Records) -> tuple[Columns, Columns]:
    """The columns of the history and the ledger, and each trait's histogram, as [row, bin]."""
    rows = records.rows()
    if records.last.counts[:, STEP].tolist() != rows.counts[-1:, STEP].tolist():
        rows = joined([rows, records.last])
    counts = dict(zip(COUNTS, rows.counts.T, strict=False))
    means = dict(zip(records.columns, rows.means.T, strict=True))
    measured = {name: means.pop(name) for name in records.measured}
    history = {name: counts[name] for name in COUNTS[:2]} | means | counts | measured
    return history, by_trait(records.histograms, rows.histogram)


def averaged(records: Records) -> tuple[str, ...]:
    """The columns of the averages."""
    unaveraged = () if records.average_measures else records.measured
    return tuple(name for name in records.averaged if name not in unaveraged)


def tabulate(world: ForagingWorld, records: Records, until: int) -> dict[str, Any]:
    """The fields of a `Run` that tell what happened. It was meant to last `until` that step."""
    history, agents = recorded(records)
    histograms = {
        trait: pd.DataFrame(
            agents[trait],
            index=pd.Index(history["step"], name="step", copy=True),
            columns=pd.Index(middles, name=trait, copy=True),
            copy=True,
        )
        for trait, middles in records.histograms.items()
    }
    living = world.individuals()
    order = np.argsort(living["id"])
    individuals = pd.DataFrame({name: array[order] for name, array in living.items()}, copy=False)
    return {
        "steps": world.time,
        "agent_steps": world.agent_steps,
        "extinct_at": None if world.population else world.time - 1,
        "history": pd.DataFrame(without_ledger(history)),
        "histograms": histograms,
        "individuals": individuals,
        "_selection": price_tables(history),
        "_totals": records.totals,
        "_averaged": averaged(records),
        "_until": until,
    }
