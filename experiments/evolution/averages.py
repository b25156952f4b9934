"""Means over time, from a census in every step.

The rows of a history will not do for these, since they can fall in step with the seasons.
"""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import kernel
from handaxe.envs.core.checks import whole
from handaxe.envs.foraging.state import APTITUDE_BINS

MOST_BLOCKS = 1000

Columns = dict[Any, NDArray[Any]]  # a table. As a DataFrame, it would cost more than a short run.


def block_edges(first: int, time: int) -> NDArray[np.int64]:
    """Blocks are 1, 2, 10, 20, 100... steps long, so round steps are edges, and blocks nest."""
    width, factors = 1, cycle((2, 5))
    while time > MOST_BLOCKS * width:
        width *= next(factors)
    inner = np.arange((first // width + 1) * width, time, width)
    return np.concatenate([[first], inner, [time]])[: inner.size + 1 + (time > first)]


class Totals(NamedTuple):
    """Running totals, up to each edge of a block."""

    edges: NDArray[np.int64]
    sums: NDArray[np.float64]  # [edge, column]
    counts: NDArray[np.int64]  # [edge, column] the steps in which it had a value
    agents: NDArray[np.int64]  # [edge, bin] as in a census

    @classmethod
    def starting(cls, step: int, columns: int, bins: int = APTITUDE_BINS) -> Self:
        counts, agents = (np.zeros((1, size), np.int64) for size in (columns, bins))
        return cls(np.array([step]), np.zeros((1, columns)), counts, agents)

    def extended(
        self,
        steps: NDArray[np.int64],
        values: NDArray[np.float64],
        histogram: NDArray[np.int32],
        fixed_edge: int,
    ) -> Self:
        """With some later steps added. How they are grouped into calls changes no digit.

        As the blocks grow longer, none is merged across `fixed_edge`.
        """
        edges = block_edges(self.edges[0], steps[-1] + 1)
        edges = np.union1d(edges, self.edges[self.edges == fixed_edge])
        if steps[0] < self.edges[-1] or (np.diff(steps) <= 0).any():
            raise ValueError("the world went back in time; go back with the run's set_state")
        kept = np.searchsorted(self.edges, edges[edges <= self.edges[-1]])
        # The arrays have room for the most blocks, so that a run's memory stays level.
        totals: list[Any] = [
            np.empty((MOST_BLOCKS + 2, old.shape[1]), old.dtype) for old in self[1:]
        ]
        for old, new in zip(self[1:], totals, strict=True):
            old.take(kept, axis=0, out=new[: kept.size], mode="clip")  # unbuffered in this mode
            new[kept.size] = old[-1]
        _add_up(steps, values, histogram, edges, kept.size, *totals)
        return type(self)(edges, *(new[: edges.size] for new in totals))

    def means(self, columns: Sequence[str]) -> Columns:
        """For each block, the means of the first columns."""
        return self._table(self.sums[:, : len(columns)], self.counts[:, : len(columns)], columns)

    def bins(self, histograms: Columns, trait: str) -> Columns:
        """For each block, the mean number of agents in every bin of one of `world.histograms`."""
        agents = by_trait(histograms, self.agents)[trait]
        return self._table(agents, self.counts[:, :1], histograms[trait].tolist())

    def _table(self, sums: NDArray[Any], counts: NDArray[Any], names: Sequence[Any]) -> Columns:
        with np.errstate(invalid="ignore"):
            means = np.diff(sums, axis=0) / np.diff(counts, axis=0)
        blocks = {"step": self.edges[:-1], "steps": np.diff(self.edges)}
        return blocks | dict(zip(names, means.T, strict=True))


@kernel
def _add_up(
    steps: NDArray[np.int64],
    values: NDArray[np.float64],
    histogram: NDArray[np.int32],
    edges: NDArray[np.int64],
    edge: int,
    sums: NDArray[np.float64],
    counts: NDArray[np.int64],
    agents: NDArray[np.int64],
) -> None:
    for row in range(steps.size):
        while steps[row] >= edges[edge]:
            edge += 1
            for column in range(sums.shape[1]):
                sums[edge, column] = sums[edge - 1, column]
                counts[edge, column] = counts[edge - 1, column]
            for place in range(agents.shape[1]):
                agents[edge, place] = agents[edge - 1, place]
        for column in range(sums.shape[1]):
            if math.isfinite(values[row, column]):
                sums[edge, column] += values[row, column]
                counts[edge, column] += 1
        for place in range(agents.shape[1]):
            agents[edge, place] += histogram[row, place]


def by_trait(histograms: Columns, agents: NDArray[Any]) -> Columns:
    """Split [row, bin] into the `world.histograms` that lie side by side in it."""
    ends = np.cumsum([middles.size for middles in histograms.values()])
    return dict(zip(histograms, np.split(agents, ends[:-1], axis=1), strict=True))


def emptied(blocks: Columns, until: int, zero: Sequence[object]) -> Columns:
    """With one more block, in which nobody lives, if they end before step `until`."""
    ends = blocks["step"] + blocks["steps"]
    if not ends.size or ends[-1] >= until:
        return blocks
    last = {"step": ends[-1], "steps": until - ends[-1]} | dict.fromkeys(zero, 0.0)
    return {name: np.append(column, last.get(name, np.nan)) for name, column in blocks.items()}


def mean_between(averages: pd.DataFrame, start: int, stop: int) -> "pd.Series[float]":
    """The mean of each column of one run's averages, over the steps from `start` up to `stop`.

    A block that lies partly within counts by that part. The result is NaN where nothing is known.
    """
    numbers = averages.select_dtypes("number")
    values = numbers.to_numpy(float, na_value=np.nan)
    blocks = dict(zip(numbers.columns, values.T, strict=True))
    return pd.Series(column_means(blocks, whole("start", start), whole("stop", stop)), dtype=float)


def column_means(blocks: Columns, start: int, stop: int) -> dict[Any, float]:
    """`mean_between`, without pandas."""
    begins = blocks["step"].astype(np.int64)
    ends = begins + blocks["steps"].astype(np.int64)
    if not start <= stop <= (end := ends.max(initial=0) if ends.size else stop):
        raise ValueError(f"start and stop must be in order, up to {end:,}, got {start} and {stop}")
    weights = np.clip(ends, start, stop) - np.clip(begins, start, stop)
    if weights.sum() < stop - start:  # the averages begin after `start`
        weights[:] = 0
    names = [name for name in blocks if name not in ("step", "steps")]
    values = np.array([blocks[name] for name in names], float).reshape(len(names), begins.size)
    with np.errstate(invalid="ignore"):
        means = np.nansum(values * weights, axis=1) / (~np.isnan(values) * weights).sum(axis=1)
    return dict(zip(names, means.tolist(), strict=True))
