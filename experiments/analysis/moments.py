"""Means with intervals, of samples that come a few at a time and need not be kept."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handaxe.experiments.analysis.intervals import margin_of

Floats = NDArray[np.float64]
_MOST_WAITING = 50_000  # numbers; small samples are far quicker to sum together
FEW = 4  # samples, whose interval would be so wide that they are better shown themselves


class Band(NamedTuple):
    """Means, half of their 95% intervals, and the numbers of samples behind them."""

    mean: Any
    margin: Any
    samples: Any
    few: Any = ()  # [sample, ...] the samples themselves, if there are from 2 to `FEW`

    def at(self, index: Any) -> "Band":
        return Band(self.mean[index], self.margin[index], self.samples[index], self.few[:, index])


class Moments:
    """Sums over samples of one shape. An entry that is not finite is missing from its sample."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        # Sums are taken about one of an entry's values, so that no variance is lost to round-off.
        self._origin = np.full(shape, np.nan)
        self._count, self._sum, self._squares = np.zeros((3, *shape))
        self._waiting: list[Floats] = []
        self._first = np.zeros((0, *shape))

    def add(self, samples: Floats) -> None:
        """The first axis counts the samples."""
        self._waiting.append(samples)
        if len(self._first) <= FEW:
            self._first = np.concatenate([self._first, samples[: FEW + 1]])
        if len(self._waiting) * samples.size > _MOST_WAITING:
            self._take_in()

    def _take_in(self) -> None:
        samples, self._waiting = np.concatenate(self._waiting), []
        present = np.isfinite(samples)
        if (unset := np.isnan(self._origin)).any():
            self._origin[unset] = np.fmax.reduce(np.where(present, samples, np.nan))[unset]
        offsets = np.where(present, samples - self._origin, 0)
        self._count += present.sum(axis=0)
        self._sum += offsets.sum(axis=0)
        self._squares += (offsets * offsets).sum(axis=0)

    def band(self) -> Band:
        if self._waiting:
            self._take_in()
        with np.errstate(invalid="ignore", divide="ignore"):
            offset = self._sum / self._count
            variance = np.maximum(self._squares - offset * self._sum, 0) / (self._count - 1)
            margin = margin_of(np.sqrt(variance / self._count), self._count)
        few = self._first if 1 < len(self._first) <= FEW else self._first[:0].copy()
        return Band(self._origin + offset, margin, self._count.astype(np.int64), few)


def means_within(edges: Floats, starts: Floats, widths: Floats, values: Floats) -> Floats:
    """The mean between each pair of `edges`, of rows that each hold for a stretch of time.

    `values` is [sample, row, column], and the result [sample, pair, column]. A row that lies partly
    between two edges counts by that part.
    """
    overlaps, time = _overlaps(*(np.asarray(a, float).tobytes() for a in (edges, starts, widths)))
    samples, rows, columns = values.shape
    table = values.swapaxes(0, 1).reshape(rows, -1)
    if not (present := np.isfinite(table)).all():
        table, time = np.where(present, table, 0), overlaps @ present
    means: Floats = overlaps @ table / np.where(time > 0, time, np.nan)
    return means.reshape(edges.size - 1, samples, columns).swapaxes(0, 1)


@lru_cache(maxsize=2)  # one run is mostly recorded at the same times as the last
def _overlaps(*packed: bytes) -> tuple[Any, Floats]:
    """How long each row lasts between each pair of edges, as [pair, row], and the sum of those."""
    edges, starts, widths = map(np.frombuffer, packed)
    ends = starts + widths
    first = np.searchsorted(edges[1:], starts, side="right")
    counts = np.maximum(np.searchsorted(edges[:-1], ends) - first, 0)
    rows = np.repeat(np.arange(starts.size), counts)
    pairs = first[rows] + np.arange(rows.size) - (np.cumsum(counts) - counts)[rows]
    spans = np.minimum(ends[rows], edges[pairs + 1]) - np.maximum(starts[rows], edges[pairs])
    overlaps = csr_array((spans, (pairs, rows)), shape=(edges.size - 1, starts.size))
    return overlaps, overlaps.sum(axis=1)[:, None]
